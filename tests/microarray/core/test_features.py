import pandas as pd
import pytest

from microarray.core.features import counted_features


@pytest.mark.parametrize(
    ("ids", "symbols", "words"),
    [
        (["1_at", "2_s_at", "3_at", "4_at"], ["A", "A", None, "B"], "3 probe sets, of 1 gene"),
        (["1_at", "2_s_at", "3_at", "4_at"], None, "3 probe sets"),
        (["ILMN_1", "ILMN_2", "ILMN_3", "ILMN_4"], ["A", "B", "---", "C"], "3 probes, of 2 genes"),
        ([7, 8, 9, 10], ["A", "B", "B", "C"], "3 probes, of 2 genes"),
        (["A", "B", "B", "C"], None, "3 probes, of 2 genes"),
        ([7, 8, 9, 10], ["A", "B", None, None], "3 genes"),
        (["ENSG01", "ENSG02", "ENSG03", "ENSG04"], ["Y_RNA", "Y_RNA", "A", "B"], "3 genes"),
        (["A", "B", "C", "D"], None, "3 genes"),
    ],
)
def test_only_genes_are_called_genes(ids, symbols, words):
    table = pd.DataFrame({} if symbols is None else {"symbol": symbols}, ids)
    assert counted_features(table, [0, 1, 2]) == words
