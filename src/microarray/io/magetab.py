"""MAGE-TAB: the data matrix with its two header rows, and the SDRF that describes samples."""

import re
from dataclasses import replace

from microarray.core.errors import InputError, listed, note
from microarray.io.options import MISSING, Columns, Found, Options
from microarray.io.table import titles
from microarray.io.table.body import TableColumns, read_body
from microarray.io.table.numbers import is_number
from microarray.io.table.rows import Rows, padded
from microarray.io.text import Text

_NODES = "Hybridi[sz]ation|Assay|Scan|Normali[sz]ation|Sample|Source|Extract|Labeled ?Extract"
_BRACKETS = re.compile(
    r"(?:Characteristics|Factor ?Value|Comment|Parameter ?Value) *\[(.+)\]", re.I
)


def recognises(start: list[str]) -> bool:
    """A table that kept the corner, but has values on its second line, is a plain one."""
    types = {cell.strip('" ') for cell in re.split("[\t,;]", "".join(start[1:2]))[1:]} - MISSING
    has_types = bool(types) and not any(map(is_number, types))
    return has_types and re.match(rf'"?({_NODES}) ?REF\b', start[0], re.I) is not None


def read(text: Text, options: Options) -> Found:
    rows = Rows(text)
    names = rows.take("its header").cells()
    line = rows.take("its quantitation types")
    types = line.cells()
    if len(types) != len(names) or len(names) < 2 or all(map(is_number, types[1:])):
        raise InputError(f"Line {line.line} should give a quantitation type for each column.")
    first = next(i for i in range(1, len(names)) if names[i])
    head = [padded(row.cells(), len(names)) for row in rows.head(30)]
    worded = {
        types[i]
        for i in range(first, len(names))
        if (cells := [row[i] for row in head if row[i] not in options.missing])
        and not any(map(is_number, cells))
    }
    chosen = _quantitation(list(dict.fromkeys(types[first:])), worded, options.quantitation)
    numbers = [i for i in range(first, len(names)) if types[i] == chosen]
    if lacking := set(names[first:]) - {names[i] for i in numbers}:
        raise InputError(f"There is no {chosen!r} for {listed(sorted(lacking))}.")
    layout = TableColumns(types[:first] + names[first:], numbers, list(range(first)))
    key_title = re.sub(" ?REF.*", " Name", names[0], flags=re.I)
    return replace(read_body(rows, layout, options), key_title=key_title, processing=chosen)


def _quantitation(types: list[str], worded: set[str], wanted: str | None) -> str:
    if wanted is None:
        usable = [t for t in types if t not in worded and not titles.is_companion(t)]
    else:
        usable = [
            t for t in types if wanted.casefold() in (t.casefold(), t.casefold().split(":")[-1])
        ]
    if len(usable) != 1 and not (wanted is None and len(types) == 1):
        problem = "can't be told" if wanted is None else f"is not {wanted!r}"
        raise InputError(
            f"Which of each sample's columns holds its expression {problem}. Choose one of "
            f"{listed(types, 30)} with --quantitation (in Python, quantitation=)."
        )
    chosen = (usable or types)[0]
    if wanted is None and set(types) - worded - {chosen}:
        note(
            f"Of the quantitation types {listed(types, 12)}, {chosen!r} was read. Choose another "
            "with --quantitation (in Python, quantitation=)."
        )
    return chosen


def is_sdrf(header: list[str]) -> bool:
    return bool(re.fullmatch(rf"({_NODES}) ?Name", header[0], re.I)) and (
        header[0].casefold().startswith("source") or any(map(_BRACKETS.match, header))
    )


def sdrf_columns(header: list[str], key: int, samples: list[list[list[str]]]) -> Columns:
    """A column for each of an SDRF's but `key`, given each sample's rows: one for each channel.

    ``Characteristics[age]`` is ``age``. References to protocols and ontologies are left out.
    """
    dye = next((i for i, title in enumerate(header) if title.casefold() == "label"), None)
    if dye is not None:
        samples = [sorted(rows, key=lambda row: row[dye].casefold()) for rows in samples]
    columns = []
    for index, title in enumerate(header):
        if index != key and not re.match(r"Protocol ?REF|Term ?Source|Term ?Acc", title, re.I):
            cells = _with_units(header, index, samples)
            name = match[1].strip() if (match := _BRACKETS.match(title)) else title
            columns.append((name, _joined(cells, by_dye=dye is not None)))
    return columns


def _with_units(header: list[str], index: int, samples: list[list[list[str]]]) -> list[list[str]]:
    """Each sample's cells. Where the units differ, 1 hour must not be 1 day."""
    if index + 1 < len(header) and re.match(r"Unit\b", header[index + 1], re.I):
        units = {row[index + 1].casefold().removesuffix("s") for rows in samples for row in rows}
        if len(units - {""}) > 1:
            return [
                [row[index] and f"{row[index]} {row[index + 1]}".strip() for row in rows]
                for rows in samples
            ]
    return [[row[index] for row in rows] for rows in samples]


def _joined(samples: list[list[str]], by_dye: bool) -> list[str]:
    """An empty channel is spelt out if it changes places, unless that would spoil an amount."""
    empty = {cells.index("") for cells in samples if len(cells) == 2 and cells.count("") == 1}
    kinds = {cell for cells in samples for cell in cells} - {""}
    is_amount = len(kinds) > 2 and all(map(is_number, kinds))
    if by_dye and len(empty) == 2 and not is_amount:
        samples = [[cell or "none" for cell in cells] if any(cells) else [] for cells in samples]
    return [" / ".join(filter(None, dict.fromkeys(cells))) for cells in samples]
