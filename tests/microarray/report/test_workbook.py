import io

import numpy as np
import openpyxl
import pandas as pd

from microarray.report.workbook import workbook


def test_a_cell_past_excels_limit_says_that_it_was_cut():
    content = workbook({"sets": pd.DataFrame({"genes": ["x" * 32_767, "x" * 32_768]})})
    _, whole, cut = (
        cell.value for cell in openpyxl.load_workbook(io.BytesIO(content))["sets"]["B"]
    )
    assert whole == "x" * 32_767
    assert len(cut) == 32_767
    assert cut.endswith("the TSV file has it all]")


def test_every_kind_of_cell_reads_back_in_two_readers():
    table = pd.DataFrame(
        {
            "number": [1.5, -2.5e-300, np.nan, np.inf],
            "count": pd.array([1, None, 3, 0], "Int64"),
            "flag": [True, False, True, False],
            "text": ["=1+1", " <r>&amp;</r>\n", None, "1e5"],
        },
        pd.Index(["SEPT2", "IFNγ", "007", "TRUE"], name="gene"),
    )
    content = workbook({"empty": table[:0], "genes": table})
    expected = [
        ["gene", "number", "count", "flag", "text"],
        ["SEPT2", 1.5, 1, True, "=1+1"],
        ["IFNγ", -2.5e-300, None, False, " <r>&amp;</r>\n"],
        ["007", None, 3, True, None],
        ["TRUE", "inf", 0, False, "1e5"],
    ]
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    assert [list(row) for row in book["genes"].values] == expected
    assert [list(row) for row in book["empty"].values] == expected[:1]
    shown = [book["genes"][cell].number_format for cell in ("A2", "B2", "B3")]
    assert shown == ["@", "General", "0.00E+00"]
    assert book["genes"]["E2"].data_type == "s"
    assert rows_of(content, "genes") == [["" if c is None else c for c in row] for row in expected]


def test_letters_that_xml_cannot_hold_survive():
    texts = ["a\x01b", "_x0041_", "a\rb"]
    content = workbook({"sheet": pd.DataFrame({"text": texts})})
    assert [text for _, text in rows_of(content, "sheet")[1:]] == texts


def test_a_long_table_goes_on_in_further_sheets(monkeypatch):
    monkeypatch.setattr("microarray.report.workbook._ROWS_PER_SHEET", 5)
    monkeypatch.setattr("microarray.report.workbook._ROWS_AT_ONCE", 2)
    content = workbook({"t": pd.DataFrame({"x": range(10, 17)})})
    parts = [[x for _, x in rows_of(content, name)] for name in ("t", "t 2")]
    assert parts == [["x", 10, 11, 12, 13, 14], ["x", 15, 16]]


def rows_of(content, sheet):
    options = {"engine": "calamine", "header": None, "dtype": object, "na_filter": False}
    return pd.read_excel(io.BytesIO(content), sheet, **options).to_numpy().tolist()
