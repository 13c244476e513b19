"""Excel workbooks. A sheet becomes tab-separated text, which every reader of text can take."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from microarray.core.errors import InputError, listed, note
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
) -> Iterator[tuple[str, Callable[[], Text], list[str]]]:
    """The sheets that hold anything, small and hidden ones last, each with its rivals' names."""
    with _damage_reported():
        # An xls sheet ends at 65,536 × 256, and its formulas have results.
        uncomputed = _survey(content) if content.start().startswith(_XLSX) else {}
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
        load = partial(_as_text, sheet, *uncomputed.get(sheet.name, ("", "")))
        yield sheet.name, load, [s.name for s in sheets if s is not sheet and not any(rank(s))]


def text_of(content: Content) -> Text:
    """The file's text or, if it is a workbook, that of its main sheet."""
    return next(worksheets(content))[1]() if recognises(content.start()) else Text.of(content)


def _as_text(sheet: Any, left_at_zero: str, left_empty: str) -> Text:
    advice = "Open the workbook in a spreadsheet, and save it."
    if left_at_zero:
        raise InputError(f"Its formulas, as in cell {left_at_zero}, were never computed. {advice}")
    if left_empty:
        note(
            "Formulas that were never computed count as missing, such as that in cell "
            f"{left_empty}. {advice}"
        )
    stream = io.BytesIO()
    encoder = io.TextIOWrapper(stream, "utf-8", newline="")
    encoder.write("\n" * sheet.start[0])  # so that a line's number is its row's
    writer = csv.writer(encoder, delimiter="\t", lineterminator="\n")
    with _damage_reported():
        rows = sheet.to_python(preserve_errors=True)
    writer.writerows(map(_cell_text, row) for row in rows)
    failed = (
        f"{cell.value} in cell {cell_name(line, column)}"
        for line, cells in enumerate(rows, sheet.start[0] + 1)
        if CellError in map(type, cells)
        for column, cell in enumerate(cells, sheet.start[1])
        if isinstance(cell, CellError) and cell.value != "#N/A"
    )
    if first := next(failed, None):
        note(f"Formulas that failed count as missing, such as {first}.")
    encoder.detach()
    return Text(stream, "utf-8", stream.tell(), sheet.height + 1, sheet.start[1])


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return ""
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return re.sub(r"[\r\n]+", " ", str(cell))


def _survey(content: Content) -> dict[str, tuple[str, str]]:
    """For each sheet, a cell whose formula was left at 0, and one left without a result.

    Sizes are checked too: the library makes room for all the rectangle, and dies if there is none.
    """
    with zipfile.ZipFile(content.stream) as archive:
        if "xl/workbook.xml" not in (names := archive.namelist()):
            raise InputError(f"It is not an xlsx workbook but an archive of {listed(names)}.")
        limits.check_unpacked(sum(p.file_size for p in archive.infolist()), content.packed_size)
        n_cells, uncomputed = 0, {}
        for part in archive.infolist():
            if part.compress_type > zipfile.ZIP_DEFLATED:  # which would be unpacked without bound
                raise zipfile.BadZipFile("a part is packed in a way that workbooks never are")
            with archive.open(part) as stream:
                area, formulas = _area(stream)
            limits.check_limit(n_cells := n_cells + area, limits.MOST_WORKBOOK_CELLS, "cells")
            # A program that writes formulas leaves their results out or, as XlsxWriter does, at 0.
            are_zero = len(formulas) > 10 and all(result == b"0" for _, _, result in formulas)
            empty = (cell for cell, kind, result in formulas if not result and b"str" not in kind)
            cells = formulas[0][0] if are_zero else b"", next(empty, b"")
            uncomputed[part.filename.rpartition("/")[2]] = cells[0].decode(), cells[1].decode()
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): link.get("Target", "").rpartition("/")[2] for link in links}
    # A spreadsheet that has computed its formulas does not ask for that to be done on loading.
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad]") is not None
    return {
        sheet.get("name", ""): (zero if is_stale else "", empty)
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
        for zero, empty in [uncomputed.get(parts.get(link, ""), ("", ""))]
    }


def _area(stream: IO[bytes]) -> tuple[int, list[tuple[bytes, bytes, bytes]]]:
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
    area = n_rows * n_columns
    if area > limits.MOST_WORKBOOK_CELLS / 10 and n_filled < _LEAST_SHARE_FILLED * area:
        raise InputError(
            f"A sheet reaches to row {n_rows:,} and column {n_columns:,}, past the limit for one "
            "that is almost empty. Delete the stray cells."
        )
    return area, formulas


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
