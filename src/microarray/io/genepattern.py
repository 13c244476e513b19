"""GenePattern's files: matrices as GCT 1.2, GCT 1.3 and RES, and their labels as CLS."""

import math
import re
from dataclasses import replace

from microarray.core.errors import InputError, counted, listed, note
from microarray.io import limits
from microarray.io.options import Columns, Found, Options
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.numbers import Notation
from microarray.io.table.rows import Row, Rows
from microarray.io.text import Text

_SYMBOL = re.compile(r"(?=.*[A-Z])[A-Za-z0-9][-A-Za-z0-9.@]{0,19}( ?///.*)?")


def is_gct(start: list[str]) -> bool:
    return re.match(r'"?#1\.\d"?[\s,;"]*$', start[0]) is not None


def read_gct(text: Text, options: Options) -> Found:
    rows = Rows(text)
    version = rows.take("its version").first()
    if version not in ("#1.2", "#1.3"):
        raise InputError(f"A GCT file starts with #1.2 or #1.3, not {version[:40]!r}.")
    line = rows.take("its counts")
    counts = _stated_counts(line, 2 if version == "#1.2" else 4)
    n_genes, n_samples, n_gene_fields, n_sample_fields = [*counts, 1, 0][:4]
    limits.check_shape(n_genes, n_samples)
    header = rows.take("its header").cells()
    first = 1 + n_gene_fields
    _check_stated(line, n_samples, max(0, len(header) - first), "sample")
    layout = TableColumns(header, list(range(first, len(header))), list(range(first)))
    labels = []
    for _ in range(n_sample_fields):
        row = rows.take("the end of its sample metadata")
        if len(row.raw_cells()) < len(header) or len(row.cells()) > len(header):
            raise InputError(f"Line {row.line} does not have a cell for each sample.")
        labels.append((row.first(), _known(layout.of_samples(row.cells()))))
    found = read_body(rows, layout, options)
    _check_stated(line, n_genes, len(found.genes), "gene")
    annotations = [(title, _known(cells)) for title, cells in found.gene_columns]
    if version == "#1.2":
        ((_, about),) = annotations
        annotations = [("symbol", about)] if _are_symbols(about, found.genes) else []
        annotations += [("description", about)] if any(about) else []
    return replace(found, gene_columns=annotations, sample_columns=labels)


def _known(cells: list[str]) -> list[str]:
    """For missing metadata, GenePattern writes "na" and cmapPy −666."""
    return ["" if cell in ("na", "NA", "-666", "-666.0") else cell for cell in cells]


def _are_symbols(descriptions: list[str], names: list[str]) -> bool:
    """GCT 1.2 has no other place for symbols, so GTEx and `write` put them here."""
    given = [text for text, name in zip(descriptions, names, strict=True) if text and text != name]
    symbols = {text for text in given if _SYMBOL.fullmatch(text)}
    return len(symbols) > 0.8 * len(set(given)) and len(symbols) > len(given) / 10


def _stated_counts(row: Row, how_many: int) -> list[int]:
    words = " ".join(row.cells()).split()
    if len(words) != how_many or not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        found = " ".join(words)[:40]
        raise InputError(
            f"Line {row.line} should hold {counted(how_many, 'count')}, not {found!r}."
        )
    return [int(word) for word in words]


def _check_stated(row: Row, stated: int, found: int, noun: str) -> None:
    if stated != found or not found:
        cause = "The file is truncated, or the count" if found < stated else "The count"
        raise InputError(
            f"Line {row.line} says there are {counted(stated, noun)}, but there are {found:,}. "
            f"{cause} is wrong."
        )


def is_res(start: list[str]) -> bool:
    has_count = any(re.fullmatch(r'"?\d+[\s,;"]*', line) for line in start[1:3])
    return has_count and re.match(r'"?description\W+accession\W', start[0], re.I) is not None


def read_res(text: Text, options: Options) -> Found:
    """A description, a name, and a value and a call for each sample."""
    rows = Rows(text)
    top = rows.take("its header")
    header = ["description", *top.cells()[1:], ""]
    samples = header[2::2]
    if not samples or not all(samples) or any(header[3::2]):
        raise InputError(f"Line {top.line} should name each sample above its value, not its call.")
    # The line of scale factors may be blank.
    line = rows.take("its count of genes")
    if len(line.cells()) != 1:
        line = rows.take("its count of genes")
    (n_genes,) = _stated_counts(line, 1)
    found = read_body(rows, TableColumns(header, list(range(2, len(header), 2)), [1, 0]), options)
    _check_stated(line, n_genes, len(found.genes), "gene")
    return found


def is_cls(start: list[str]) -> bool:
    counts = re.fullmatch(r"\d+\s+\d+(\s+1)?\s*", start[0].strip())
    has_names = len(start) < 3 or start[1].lstrip().startswith("#")
    return (counts is not None and has_names) or _is_numeric(start[0])


def read_cls(lines: list[str]) -> Columns:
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


def cls_text(labels: list[str]) -> str:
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
