"""GenePattern's CLS: labels in the order of a matrix's samples."""

import math
import re

from microarray.core.errors import InputError, counted, listed, note
from microarray.io.options import Columns
from microarray.io.table.numbers import Notation


def recognises(start: list[str]) -> bool:
    counts = re.fullmatch(r"\d+\s+\d+(\s+1)?\s*", start[0].strip())
    has_names = len(start) < 3 or start[1].lstrip().startswith("#")
    return (counts is not None and has_names) or _is_numeric(start[0])


def read(lines: list[str]) -> Columns:
    """The column ``class`` or, from a numeric file, a column for each profile."""
    if _is_numeric(lines[0]):
        profiles = [block.partition("\n") for block in "\n".join(lines).split("\n#")[1:]]
        return [(name.strip(), [*map(_number, values.split())]) for name, _, values in profiles]
    n_samples, n_classes = (int(word[:18]) for word in lines[0].split()[:2])
    has_names = len(lines) > 1 and lines[1].lstrip().startswith("#")
    names = _words(lines[1].strip()[1:], n_classes) if has_names else []
    labels = _words("\t".join(lines[1 + has_names :]), n_samples)
    if len(labels) != n_samples:
        raise InputError(
            f"Line 1 says there are {counted(n_samples, 'sample')}, but there are "
            f"{counted(len(labels), 'label')}. The file is truncated, or the count is wrong."
        )
    used = list(dict.fromkeys(labels))
    if len(used) > n_classes or len(names) not in (0, n_classes):
        raise InputError(
            f"Line 1 says there are {counted(n_classes, 'class', 'classes')}, but line 2 names "
            f"{len(names)} and the labels are {listed(used)}."
        )
    meaning = _meaning(used, names or used)
    return [("class", [meaning[label] for label in labels])]


def text(labels: list[str]) -> str:
    """A CLS file that GenePattern and GSEA read alike: classes are numbered as they appear."""
    numbers = {label: str(number) for number, label in enumerate(dict.fromkeys(labels))}
    names = ["_".join(label.split()) for label in numbers]
    if set(names) == set(numbers.values()) and names != list(numbers.values()):
        # Some readers would take the numbers of the classes for their names.
        names = [f"{name}.0" for name in names]
    codes = " ".join(numbers[label] for label in labels)
    return f"{len(labels)} {len(names)} 1\n# {' '.join(names)}\n{codes}\n"


def _is_numeric(first_line: str) -> bool:
    return first_line.strip().lower() == "#numeric"


def _number(word: str) -> str:
    """In the one spelling that a sample column takes for a number."""
    value = Notation("," if "," in word else ".").number(word)
    if value is None or math.isinf(value):
        raise InputError(f"A numeric CLS file holds numbers, not {word[:40]!r}.")
    return repr(value)


def _words(line: str, expected: int) -> list[str]:
    between_tabs = [cell.strip() for cell in line.split("\t") if cell.strip()]
    return between_tabs if len(between_tabs) == expected else line.split()


def _meaning(used: list[str], names: list[str]) -> dict[str, str]:
    """GenePattern counts line 2's names from 0; GSEA gives them out as labels first appear."""
    in_order = dict(zip(used, names, strict=False))
    by_spelling = {name.casefold(): name for name in names}
    if used == [str(number) for number in range(len(names))]:
        return in_order  # both agree, even where the names are numbers too
    if set(used) <= set(names):
        return {label: label for label in used}
    if len(by_spelling) == len(names) and all(label.casefold() in by_spelling for label in used):
        return {label: by_spelling[label.casefold()] for label in used}
    for first in 0, 1:
        by_number = {str(number): name for number, name in enumerate(names, start=first)}
        if set(used) <= set(by_number):
            if by_number | in_order != by_number:
                note(
                    f"In the CLS file, {used[0]} was read as {by_number[used[0]]!r}, counting line "
                    f"2's names from {first} as GenePattern does. GSEA would give out the names in "
                    "the order that the labels appear: check which is meant."
                )
            return by_number
    if len(used) < len(names) or set(used) & set(names):
        raise InputError(f"The labels {listed(used)} don't fit line 2's classes, {listed(names)}.")
    return in_order
