"""Finding the header of a table that follows no standard."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from microarray.core.errors import InputError, listed, note
from microarray.io import limits
from microarray.io.options import Columns, NoTableError, Options
from microarray.io.table import titles
from microarray.io.table.numbers import MISSING, is_number, is_whole
from microarray.io.table.rows import Row, Rows, commonest, padded


@dataclass(frozen=True)
class Header:
    """The titles of all columns, and any further header rows, each as wide."""

    line: int
    titles: list[str]
    others: Columns


def take_header(rows: Rows, options: Options) -> Header:
    """Use up the rows above the data: titles, notes, and one header row or several."""
    head = rows.head()
    if not head:
        raise NoTableError("The file is empty.")

    @cache
    def cells_at(place: int) -> list[str]:
        cells = head[place].cells() if place < len(head) else []
        return [cell and ("NA" if cell in options.missing else cell) for cell in cells]

    last = [cells_at(place) for place in range(len(head) // 2, len(head))[-30:]]
    width = commonest(map(len, last))
    if not options.transposed and width > 2 * limits.MOST_SAMPLES:
        limits.check_limit(width, limits.MOST_SAMPLES, "columns")
    numeric = _numeric_columns(last)
    start = next((i for i in range(len(head)) if _spans(cells_at(i), numeric)), None)
    if start is None or len(head) == 1:
        raise NoTableError(
            f"No table of numbers was found. Line {head[0].line} starts with "
            f"{listed((cell[:40] for cell in cells_at(0)[:3]), 3)}; below a header of sample "
            "names, each row should hold a gene's name and its values."
        )
    # A comment is a header only if no other header follows it.
    plain = next((i for i in range(start, len(head)) if cells_at(i)[0][:1] != "#"), start)
    if _is_header(cells_at(plain), numeric):
        start = plain
    end = start + 1
    while _is_header(cells_at(end), numeric, labels_too=True):
        end += 1
    # More than a few rows without names are genes, which sorting has brought to the top.
    n_unnamed = next((n for n in range(4) if not _are_codes(cells_at(end + n), numeric)), 0)
    end += n_unnamed
    if end == len(head):
        raise NoTableError(f"There are no rows below the header on line {head[end - 1].line}.")
    for _ in range(end):
        rows.take("its first gene")
    is_adjacent = start > 0 and head[start - 1].line == head[start].line - 1
    above = cells_at(start - 1) if is_adjacent else []
    block = [_aligned(head[i], head[end:]) for i in range(start, end)]
    header = _combined([row.line for row in head[start:end]], block, above, numeric, options)
    if not options.named_in_sheet(header.titles):
        _check_is_no_gene(header, cells_at(end), numeric)
    return header


def _numeric_columns(table: list[list[str]]) -> list[int]:
    """Columns with numbers. The first is taken for names, unless there is no other."""
    found: set[int] = set()
    for cells in table:
        found |= {i for i, cell in enumerate(cells) if i not in found and is_number(cell)}
    return sorted(found - {0} or found)


def _spans(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row has something above most numbers, as no title has; it may be a cell short."""
    short = ["", *cells] if len(cells) == max(numeric, default=0) > 1 else cells
    return any(
        sum(i < len(row) and bool(row[i]) for i in numeric) > len(numeric) / 2
        for row in (cells, short)
    )


def _is_header(cells: list[str], numeric: list[int], labels_too: bool = False) -> bool:
    if not cells:
        return False
    filled = [cells[i] for i in numeric if i < len(cells) and cells[i] not in MISSING]
    if titles.is_name(cells[0]) and (not cells[0].isupper() or cells[0] in ("ID", "ID_REF")):
        return not any("." in cell and is_number(cell) for cell in filled)
    if titles.is_label(cells[0]) and labels_too:
        return True
    # One mistyped number does not make a header of a gene.
    return len(filled) > len(numeric) / 2 and not any(map(_is_nearly_number, filled))


def _are_codes(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row has no name, and numbers that are whole or repeat, as classes and doses do."""
    codes = [cells[i] for i in numeric if i < len(cells) and cells[i]]
    is_unnamed = len(codes) == sum(map(bool, cells)) > len(numeric) / 2 and not cells[0]
    return is_unnamed and (all(map(is_whole, codes)) or len(set(codes)) <= len(codes) / 2)


def _is_nearly_number(cell: str) -> bool:
    return is_number(cell) or re.fullmatch(r"\W?\d+[.,]\d\S*", cell) is not None


def _aligned(row: Row, data: list[Row]) -> list[str]:
    """A header row with a cell for each column: R leaves out the one above the row names."""
    cells = row.cells()
    if not cells or not cells[0] or titles.is_name(cells[0]):
        return cells
    has_fewer = commonest(r.text.count(r.separator) for r in data) > row.text.count(row.separator)
    is_short = has_fewer and commonest(len(r.cells()) for r in data) == len(cells) + 1
    return ["", *cells] if is_short else cells


def _combined(
    lines: list[int], block: list[list[str]], above: list[str], numeric: list[int], options: Options
) -> Header:
    """The row that names the samples is the header, and the others are labels."""
    width = max(map(len, block))
    block = [padded(cells, width) for cells in block]
    columns = [i for i in numeric if i < width]

    def merit(index: int) -> tuple[bool, bool, int, int, bool]:
        names = [block[index][i] for i in columns if block[index][i]]
        in_sheet = len(options.named_in_sheet(names))
        is_full = len(names) > 0.7 * len(columns)
        corner = block[index][0]
        return (
            is_full,
            not titles.is_label(corner),
            len(set(names)),
            in_sheet,
            titles.is_name(corner),
        )

    best = max(range(len(block)), key=merit)
    names = block[best]
    others = [(cells[0] or f"line {n}", cells) for n, cells in zip(lines, block, strict=True)]
    del others[best]
    filled = [names[i] for i in columns if names[i]]
    if len(set(filled)) < len(filled):
        upper = others[0][1] if others else padded(above, width)[:width]
        # Merged cells leave a name in the first column that they span.
        carried = ["", *accumulate(upper[1:], _filled_from_left)]
        joined = [f"{a} {b}".strip() for a, b in zip(carried, names, strict=True)]
        if len({joined[i] for i in columns if carried[i]}) == len(columns):
            parts = [(upper[0] or "upper header", carried), (names[0] or "header", names)]
            # A last column may have its title in the upper row alone.
            names, others = joined + above[width:], parts + others[1:]
    return _noted(Header(lines[best], names, others))


def _filled_from_left(left: str, cell: str) -> str:
    return cell or left


def _noted(header: Header) -> Header:
    if header.others:
        note(
            f"The header around line {header.line} has several rows. These were read as sample "
            f"labels: {listed(title for title, _ in header.others)}."
        )
    return header


def _check_is_no_gene(header: Header, first_gene: list[str], numeric: list[int]) -> None:
    corner = header.titles[0]
    names = [header.titles[i] for i in numeric if i < len(header.titles)]
    if not corner or titles.is_annotation(corner) or titles.is_sample(corner):
        return
    if not all(is_number(name) or name in MISSING for name in names):
        return
    alike = titles.shape(corner) == titles.shape(first_gene[0])
    if alike or len(set(names)) < len(names) or not all(map(is_whole, names)):
        raise InputError(
            f"Line {header.line} ({corner!r}) holds values where the samples' names should be. "
            "Add a header row or, if these are the names, write 'gene' in its first cell."
        )
