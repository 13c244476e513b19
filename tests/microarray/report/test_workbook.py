import io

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
