import io

import format_examples as ex
import numpy as np
import openpyxl
import pytest
import xlsxwriter
from format_examples import saved
from numpy.testing import assert_array_equal

import microarray as ma

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.arange(160).reshape(40, 4) + 0.25


def sheet_with(cell, value, left=0):
    sheet = openpyxl.Workbook().active
    for row in [["gene", *ex.SAMPLES], *([f"g{i}", *row] for i, row in enumerate(VALUES.tolist()))]:
        sheet.append([None] * left + row)
    sheet[cell] = value
    return sheet


def as_xlsx(sheet):
    stream = io.BytesIO()
    sheet.parent.save(stream)
    return stream.getvalue()


def as_csv(sheet):
    return ex.joined((["" if c is None else str(c) for c in row] for row in sheet.values), ",")


@pytest.mark.parametrize("save", [as_xlsx, as_csv])
@pytest.mark.parametrize("value", [3.5, "check"])
@pytest.mark.parametrize(
    ("cell", "left", "note"),
    [
        *((cell, 0, cell) for cell in ["H5", "F5", "H41", "H60", "C60"]),
        ("K5", 2, "K5"),
        ("H1", 0, "right of the header"),
        ("A5", 2, "Column 1 has no title"),
    ],
)
def test_a_stray_cell_is_left_out_and_named(tmp_path, save, value, cell, left, note):
    with pytest.warns(UserWarning, match=note):
        data = ma.read(saved(tmp_path, save(sheet_with(cell, value, left))))
    assert_array_equal(data.X.T, VALUES)
    assert data.X.columns[-1] == "g39"


def test_a_row_that_was_pushed_to_the_right_is_refused(tmp_path):
    sheet = sheet_with("F5", 3.5)
    sheet["C5"] = None
    with pytest.raises(ma.InputError, match=r"Line 5 .* shifted"):
        ma.read(saved(tmp_path, as_xlsx(sheet)))


@pytest.mark.parametrize(("value", "note"), [("#NUM!", "failed"), ("=LOG(8,2)", "never computed")])
def test_a_formula_without_a_value_is_missing_and_named(tmp_path, value, note):
    with pytest.warns(UserWarning, match=f"{note}.*cell C3"):
        data = ma.read(saved(tmp_path, as_xlsx(sheet_with("C3", value))))
    assert np.argwhere(data.X.isna()).tolist() == [[1, 1]]


def test_formulas_left_at_zero_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["gene", "S1", "S2"])
        for row in range(1, 9):
            sheet.write_row(row, 0, [f"g{row}", "=LOG(8,2)", "=LOG(4,2)"])
    with pytest.raises(ma.InputError, match="never computed"):
        ma.read(tmp_path / "a.xlsx")


def test_a_cell_with_three_decimals_is_no_thousand(tmp_path):
    rows = [
        ["gene", "S1", "S2"],
        *([f"g{i}", *[[20, 12.345], [12.345, 20]][i % 2]] for i in range(20)),
    ]
    assert ma.read(saved(tmp_path, ex.workbook(data=rows))).X.iloc[1, 0] == 12.345


def test_formulas_at_zero_on_another_sheet_do_no_harm(tmp_path):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("QC").write_column(0, 0, ["=COUNTBLANK(data!B2:E2)"] * 12)
        sheet = book.add_worksheet("data")
        for row, cells in enumerate(sheet_with("A1", "gene").values):
            sheet.write_row(row, 0, cells)
    assert_array_equal(ma.read(path, worksheet="data").X.T, VALUES)
    with pytest.raises(ma.InputError, match=r"'QC'.*never computed"):
        ma.read(path, worksheet="QC")
