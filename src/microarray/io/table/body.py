"""The rows of a matrix, read in blocks straight into their place. Every text format ends here."""

import math
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from microarray.core.errors import InputError, counted, note
from microarray.io import limits
from microarray.io.options import Found, Options
from microarray.io.table.numbers import Notation, is_number
from microarray.io.table.rows import Row, Rows, cell_name, clean, clean_all, commonest
from microcore.text_table import Table


@dataclass(frozen=True)
class TableColumns:
    """What a table's columns are. Those that are neither `numbers` nor `texts` are skipped."""

    header: list[str]
    numbers: list[int]  # ascending
    texts: list[int]  # the first holds the rows' names
    advice: str = ""  # what to do about text among the numbers
    is_standard: bool = True  # a format's rules, unlike a person, never write 1.234 for 1234
    most_rows: int | None = None  # if the file has other tables too

    def of_samples(self, cells: list[str]) -> list[str]:
        """Of a row above the values, the cells that stand over the samples."""
        return [cells[i] if i < len(cells) else "" for i in self.numbers]


_Stray = tuple[int, int, str]
"""A cell outside the table: its line, column and text."""


def read_body(
    rows: Rows, layout: TableColumns, options: Options, end_marks: tuple[str, ...] = ()
) -> Found:
    """Read rows to the end, or to a mark. No mark starts with a letter or a digit."""
    width, n_numbers = len(layout.header), len(layout.numbers)
    most_rows = min(rows.text.most_lines, rows.text.size // max(1, width - 1) + 1)
    most_rows = min(most_rows, layout.most_rows or most_rows)
    limits.check_shape(most_rows, n_numbers)
    ahead = rows.head(min(1000, 25 + 10_000 // width))
    head = list(takewhile(lambda row: not row.has_mark(end_marks), ahead))
    raw = map(Row.raw_cells, head)
    cells = [row[i].strip() for row in raw for i in layout.numbers if i < len(row)]
    has_point = layout.is_standard or rows.text.sheet_column is not None
    notation = Notation.of(cells, rows.separator, options.decimal, has_point)
    usual_width = commonest(row.text.count(row.separator) + 1 for row in head)

    values = np.empty((most_rows, n_numbers))
    table = Table(values, width, layout.numbers, layout.texts, notation.decimal, options.missing)
    strays: list[_Stray] = []
    for row in rows.until(end_marks):
        if _belongs(row, layout, usual_width, strays):
            limits.check_limit(table.n_rows + 1, most_rows, "rows")
            for column, cell in table.add(row.text, row.separator):
                if cell.strip() not in options.missing:
                    values[table.n_rows - 1, column] = _number(cell, row, column, layout, notation)
        rows.add_plain_to(table, spare=usual_width - width)
    _report_strays(strays, layout, table.n_rows, rows.text.sheet_column or 0)
    genes, *texts = map(clean_all, table.texts)
    annotations = [(layout.header[i], c) for i, c in zip(layout.texts[1:], texts, strict=True)]
    return Found(values[: table.n_rows], genes, layout.of_samples(layout.header), annotations)


def _number(cell: str, row: Row, column: int, layout: TableColumns, notation: Notation) -> float:
    cell = cell.replace("\n", " ")
    value = notation.number(cell)
    if value is not None and not math.isinf(value):
        return value
    if value is not None:
        problem = "is infinite. If it is the logarithm of 0, set a floor or write NA."
    elif is_number(cell):
        problem = (
            f"is not a number with {notation.decimal!r} as the decimal mark. Correct it, or "
            "give the mark with --decimal (in Python, decimal=)."
        )
    else:
        problem = (
            "is not a number. Correct it or, if it marks a missing value, pass "
            f"--missing {cell.strip()[:60]!r} (in Python, missing=).{layout.advice}"
        )
    gene = clean(row.raw_cells()[layout.texts[0]])
    raise InputError(
        f"Line {row.line}, gene {gene[:60]!r}, column "
        f"{layout.header[layout.numbers[column]]!r}: {cell.strip()[:60]!r} {problem}"
    )


def _belongs(row: Row, layout: TableColumns, usual_width: int, strays: list[_Stray]) -> bool:
    """Whether a row is one of the table's. Its cells outside the table are added to `strays`."""
    line, _, separator = row
    width, text = len(layout.header), _fitted(row, layout, usual_width, strays)
    if text and text[0] != separator:
        return True
    filled = [(line, i, cell) for i, cell in enumerate(text.split(separator)) if cell.strip()]
    is_lone = len(filled) == 1 and filled[0][1] != layout.texts[0] and width > 3
    strays += filled if is_lone else []
    return bool(filled) and not is_lone


def _fitted(row: Row, layout: TableColumns, usual_width: int, strays: list[_Stray]) -> str:
    """The row without its trailing separators and stray cells, if nothing else is wrong with it."""
    width, found = len(layout.header), row.text.count(row.separator) + 1
    text, *spare = row.text.rsplit(row.separator, max(0, found - width))
    beyond = [(row.line, i, cell) for i, cell in enumerate(spare, width) if cell.strip()]
    has_gap = bool(beyond) and "" in text.split(row.separator)[layout.numbers[0] :]
    header = f"the header has {width:,}."
    if found < width:
        problem = f"{header} The file is truncated, or cells were lost."
    elif beyond and found > usual_width:
        # A spreadsheet makes all rows as wide as the widest; a row that is wider was cut wrongly.
        problem = (
            f"{header} Name every column, and put quotes around text that holds the separator."
        )
    elif has_gap and is_number(spare[0]) and row.first():
        problem = f"{header} Its values seem shifted to the right."
    elif found < usual_width and text.endswith(row.separator):
        # Where all rows end in a separator, a lost cell would pass for a missing last value.
        problem = f"the other rows have {usual_width:,}. A cell was lost."
    else:
        strays += beyond[:1]
        return text
    name = row.first()[:60]
    raise InputError(f"Line {row.line} ({name!r}) has {counted(found, 'cell')}, but {problem}")


def _report_strays(
    strays: list[_Stray], layout: TableColumns, n_rows: int, first_column: int
) -> None:
    width = len(layout.header)
    adjacent = [line for line, column, text in strays if column == width and is_number(text)]
    if len(adjacent) > n_rows / 4:
        raise InputError(
            f"Line {adjacent[0]} and others have a number in column {width + 1}, but the "
            f"header has {counted(width, 'cell')}. Name every column."
        )
    if strays:
        shown = ", ".join(
            f"{cell_name(line, first_column + column)} ({text.strip()[:30]!r})"
            for line, column, text in strays[:3]
        )
        more = " and others" if len(strays) > 3 else ""
        note(f"Cells outside the table were left out: {shown}{more}.")
