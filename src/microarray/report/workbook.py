"""All tables in one xlsx workbook, in which text stays text."""

import io
import math
import tempfile
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

_ROWS_PER_SHEET = 1_048_576 - 1  # Excel's limit, less the header
_SMALLEST_PLAIN = 0.001
_LONGEST_NAME = 31
_LONGEST_CELL = 32_767
_CUT = " … [cut at Excel's limit; the TSV file has it all]"


def workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A sheet for each table, or several for one that is too long. The bytes are repeatable."""
    content = io.BytesIO()
    with tempfile.TemporaryDirectory() as spill:
        book = Workbook(content, {"constant_memory": True, "tmpdir": spill})
        book.set_properties({"created": datetime(2000, 1, 1)})
        formats = {
            "header": book.add_format({"bold": True, "bottom": 1, "num_format": "@"}),
            "text": book.add_format({"num_format": "@"}),
            "small": book.add_format({"num_format": "0.00E+00"}),
        }
        for name, table in tables.items():
            flat = table.reset_index(allow_duplicates=True)
            for part, start in enumerate(range(0, max(1, len(flat)), _ROWS_PER_SHEET), start=1):
                sheet = book.add_worksheet(
                    _sheet_name(book, name if part == 1 else f"{name} {part}")
                )
                _fill(sheet, flat.iloc[start : start + _ROWS_PER_SHEET], formats)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError of a full disk
    return content.getvalue()


def _sheet_name(book: Any, name: str) -> str:
    """Excel's limit on length must not make two names alike."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 5]}…{len(book.worksheets()) + 1}"


def _fill(sheet: Any, table: pd.DataFrame, formats: dict[str, Any]) -> None:
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    for column, title in enumerate(table.columns):
        sheet.set_column(
            column, column, 20 if column == 0 else min(40, max(12, len(str(title)) + 4))
        )
        sheet.write_string(0, column, str(title), formats["header"])
    columns = [column.astype(object).where(column.notna(), None) for _, column in table.items()]
    for row, cells in enumerate(zip(*columns, strict=True), start=1):
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, int | float) and math.isfinite(cell):
                small = 0 < abs(cell) < _SMALLEST_PLAIN
                sheet.write_number(row, column, cell, formats["small"] if small else None)
            elif cell is not None:
                sheet.write_string(row, column, _fitting(str(cell)), formats["text"])


def _fitting(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - len(_CUT)] + _CUT
