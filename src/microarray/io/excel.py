"""Excel workbooks. A sheet becomes tab-separated text, which every reader of text can take."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from python_calamine import (
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from microarray.core.errors import InputError, listed
from microarray.io import limits
from microarray.io.table.rows import cell_name
from microarray.io.text import Content, Text

_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d{1,12})["'][^>/]*>""")
_FORMULA = re.compile(
    rb"""\br=["'](\w+)["']([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*</(?:\w+:)?f>)\s*"""
    rb"(?:<(?:\w+:)?v>([^<]*))?"
)
_XLS, _XLSX = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
_LEAST_SHARE_FILLED = 0.01


def recognises(start: bytes) -> bool:
    return start.startswith((_XLS, _XLSX))


def worksheets(
    content: Content, wanted: str | None = None
) -> Iterator[tuple[str, Text, list[str]]]:
    """The sheets that hold anything, small and hidden ones last, each with its rivals' names."""
    with _damage_reported():
        if content.start().startswith(_XLSX):  # an xls sheet ends at 65,536 × 256
            _check_sizes(content)
        content.stream.seek(0)
        book = CalamineWorkbook.from_filelike(content.stream)
        about = {s.name: s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet}
        if wanted is not None and wanted not in about:
            raise InputError(f"It has no sheet {wanted!r}, only {listed(about, 20)}.")
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([wanted] if wanted else about)
        ]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise InputError("The sheet is empty." if wanted else "The workbook is empty.")
    largest = max(sheet.height * sheet.width for sheet in sheets)

    def rank(sheet: Any) -> tuple[bool, bool]:
        hidden = about[sheet.name].visible != SheetVisibleEnum.Visible
        return hidden, sheet.height * sheet.width < largest / 10

    for sheet in sorted(sheets, key=rank):
        with _damage_reported():
            text = _as_text(sheet)
        yield sheet.name, text, [s.name for s in sheets if s is not sheet and not any(rank(s))]


def text_of(content: Content) -> Text:
    """The file's text or, if it is a workbook, that of its main sheet."""
    return next(worksheets(content))[1] if recognises(content.start()) else Text.of(content)


def _as_text(sheet: Any) -> Text:
    stream = io.BytesIO()
    encoder = io.TextIOWrapper(stream, "utf-8", newline="")
    encoder.write("\n" * sheet.start[0])  # so that a line's number is its row's
    writer = csv.writer(encoder, delimiter="\t", lineterminator="\n")
    rows = sheet.to_python(preserve_errors=True)
    writer.writerows(map(_cell_text, row) for row in rows)
    _note_failed(rows, sheet.start)
    encoder.detach()
    return Text(stream, "utf-8", stream.tell(), sheet.height + 1, sheet.start[1])


def _note_failed(rows: list[list[Any]], start: tuple[int, int]) -> None:
    for row, cells in enumerate(rows, start[0]):
        if CellError not in map(type, cells):
            continue
        for column, cell in enumerate(cells, start[1]):
            if isinstance(cell, CellError) and cell.value != "#N/A":
                warnings.warn(
                    f"Formulas that failed count as missing, such as {cell.value} in cell "
                    f"{cell_name(row + 1, column)}.",
                    stacklevel=2,
                )
                return


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return ""
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return re.sub(r"[\r\n]+", " ", str(cell))


def _check_sizes(content: Content) -> None:
    """The library makes room for the whole rectangle of cells, and dies if there is none."""
    with zipfile.ZipFile(content.stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"It is no xlsx workbook but an archive of {listed(archive.namelist())}."
            )
        limits.check_unpacked(
            sum(part.file_size for part in archive.infolist()), content.packed_size
        )
        n_cells = 0
        for part in archive.infolist():
            with archive.open(part) as stream:
                n_cells += _area(stream)
            limits.check_limit(n_cells, limits.MOST_WORKBOOK_CELLS, "cells")


def _area(stream: IO[bytes]) -> int:
    n_rows = n_columns = n_filled = 0
    tail = b""
    formulas: list[tuple[bytes, bytes, bytes]] = []
    while chunk := stream.read(1 << 22):
        text, tail = tail + chunk, chunk[-256:]
        if cells := _CELL.findall(text):
            n_filled += len(cells)
            n_rows = max(n_rows, *map(int, {row for _, row in cells}))
            n_columns = max(n_columns, *map(_column_number, {letters for letters, _ in cells}))
        if len(formulas) < 1000 and re.search(rb"[<:]f[ >]", text):
            formulas += _FORMULA.findall(text.rpartition(b"c>")[0])
    _check_computed(formulas)
    area = n_rows * n_columns
    if area > limits.MOST_WORKBOOK_CELLS / 10 and n_filled < _LEAST_SHARE_FILLED * area:
        raise InputError(
            f"A sheet reaches to row {n_rows:,} and column {n_columns:,}, past the limit for one "
            "that is almost empty. Delete the stray cells."
        )
    return area


def _check_computed(formulas: list[tuple[bytes, bytes, bytes]]) -> None:
    """A program that writes formulas leaves their results out or, as XlsxWriter does, at 0."""
    if len(formulas) > 10 and all(result == b"0" for _, _, result in formulas):
        raise InputError(
            f"Its formulas, as in cell {formulas[0][0].decode()}, were never computed. Open the "
            "workbook in a spreadsheet, and save it."
        )
    if empty := [cell for cell, kind, result in formulas if not result and b"str" not in kind]:
        warnings.warn(
            f"Formulas that were never computed count as missing, such as that in cell "
            f"{empty[0].decode()}. Open the workbook in a spreadsheet, and save it.",
            stacklevel=2,
        )


def _column_number(letters: bytes) -> int:
    return sum((c - ord("A") + 1) * 26**place for place, c in enumerate(letters.upper()[:-9:-1]))


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError, Warning):
        raise
    except PasswordError as error:
        raise InputError("The workbook is encrypted. Save it without a password.") from error
    except BaseException as error:  # a panic in the library's Rust is no Exception
        raise InputError(f"The workbook is damaged or truncated ({error}).") from error
