"""All tables in one xlsx workbook, in which text stays text.

XlsxWriter makes the workbook with its headers. It takes a few microseconds for a cell, or seconds
for a table of all genes, so the rows are written here, a column at a time (ECMA-376, 18.3.1).
"""

import io
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache, partial
from html import escape
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name, xl_range

from microarray.core.arrays import Floats
from microcore.text_table import number_lines

_ROWS_PER_SHEET = 1_048_576 - 1  # Excel's limit, less the header
_ROWS_AT_ONCE = 2000
_SMALLEST_PLAIN = 0.001
_LONGEST_NAME = 31
_LONGEST_CELL = 32_767
_CUT = " … [cut at Excel's limit; the TSV file has it all]"
# What XML can't hold is written as _x0001_, and so is the start of a text that looks like that.
_UNFIT = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_FORMATS = {"text": "@", "small": "0.00E+00"}


def workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table, or several for one that is too long. The bytes are repeatable."""
    outline, content = io.BytesIO(), io.BytesIO()
    sheets: dict[str, pd.DataFrame] = {}  # by their paths in the zip file
    with Workbook(outline, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        header = book.add_format({"bold": True, "bottom": 1, "num_format": "@"})
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
        for name, table in tables.items():
            flat = table.reset_index(allow_duplicates=True)
            for part, start in enumerate(range(0, max(1, len(flat)), _ROWS_PER_SHEET), start=1):
                rows = flat.iloc[start : start + _ROWS_PER_SHEET]
                sheets[f"xl/worksheets/sheet{len(sheets) + 1}.xml"] = rows
                title = _sheet_name(name if part == 1 else f"{name} {part}", len(sheets))
                _outline(sheet := book.add_worksheet(title), rows, header)
                # A format is kept only if it is in use. These rows are replaced below.
                for row, own in enumerate(formats.values(), start=1):
                    sheet.write_blank(row, 0, None, own)
    styles = {kind: own.xf_index for kind, own in formats.items()}
    with ZipFile(outline) as source, ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as target:
        for path in source.namelist():
            xml = source.read(path).decode()
            with target.open(path, "w") as stream:
                for piece in _filled(xml, sheets[path], styles) if path in sheets else [xml]:
                    stream.write(piece.encode())
    return content.getvalue()


def _sheet_name(name: str, number: int) -> str:
    """Excel's limit on length must not make two names alike."""
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 5]}…{number}"


def _outline(sheet: Any, table: pd.DataFrame, header: Any) -> None:
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    for column, title in enumerate(table.columns):
        sheet.set_column(
            column, column, 20 if column == 0 else min(40, max(12, len(str(title)) + 4))
        )
        sheet.write_string(0, column, str(title), header)


def _filled(xml: str, table: pd.DataFrame, styles: dict[str, int]) -> Iterator[str]:
    """A sheet's XML in pieces, with the table's rows under its header."""
    top, end_of_header, _ = xml.partition("</row>")
    extent = xl_range(0, 0, len(table), table.shape[1] - 1)
    yield re.sub(r'(?<=<dimension ref=")[^"]*', extent, top) + end_of_header
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = table.iloc[start : start + _ROWS_AT_ONCE]
        rows = [str(start + row + 2) for row in range(len(part))]
        columns = [
            _cells(column, xl_col_to_name(number), rows, **styles)
            for number, (_, column) in enumerate(part.items())
        ]
        starts, ends = [f'<row r="{row}">' for row in rows], ["</row>"] * len(rows)
        yield "".join(map("".join, zip(starts, *columns, ends, strict=True)))
    yield xml[xml.index("</sheetData>") :]


def _cells(column: pd.Series, letter: str, rows: list[str], text: int, small: int) -> list[str]:
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(float, na_value=np.nan)
        if not np.isinf(numbers).any():
            pairs = zip(rows, _number_endings(numbers, small), strict=True)
            return [f'<c r="{letter}{row}"{ending}' if ending else "" for row, ending in pairs]
    # Typed, since True equals 1.
    ending_of = lru_cache(None, typed=True)(partial(_ending, text=text, small=small))
    values = column.tolist()
    if column.dtype == object:
        values = [value if isinstance(value, float | int) else str(value) for value in values]
    return [
        "" if is_missing else f'<c r="{letter}{row}"{ending_of(value)}'
        for row, value, is_missing in zip(rows, values, column.isna().tolist(), strict=True)
    ]


def _number_endings(numbers: Floats, small: int) -> list[str]:
    """Each cell's XML from its style on; none for NaN."""
    are_small = ((numbers != 0) & (np.abs(numbers) < _SMALLEST_PLAIN)).tolist()
    pairs = zip(number_lines(numbers[:, None], ",", "", 16), are_small, strict=True)
    style = f' s="{small}"'
    return [n and f"{style if is_small else ''}><v>{n}</v></c>" for n, is_small in pairs]


def _ending(value: object, text: int, small: int) -> str:
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v></c>'
    if isinstance(value, float | int) and np.isfinite(float(value)):
        return _number_endings(np.array([value], float), small)[0]
    return (
        f' s="{text}" t="inlineStr"><is><t xml:space="preserve">{_fitting(str(value))}</t></is></c>'
    )


def _fitting(text: str) -> str:
    if len(text) > _LONGEST_CELL:
        text = text[: _LONGEST_CELL - len(_CUT)] + _CUT
    return escape(_UNFIT.sub(lambda found: f"_x{ord(found[0]):04X}_", text), quote=False)
