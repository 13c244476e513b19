import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import microarray as ma

CRITERIA = ["tnom", "t", "moderated_t", "sam", "f"]


@pytest.mark.parametrize("by", CRITERIA)
@pytest.mark.parametrize("sizes", [(12, 12), (10, 10, 10)])
def test_finds_the_planted_genes(planted, by, sizes):
    X, y = planted(sizes, shift=5, missing=0.05)
    chosen = ma.SelectGenes(by, k=3 * len(sizes)).fit_transform(X, y)
    assert chosen.equals(X.iloc[:, : 3 * len(sizes)])


def test_scores_are_the_statistics(planted):
    X, y = planted((12, 8), shift=1)
    a, b = X[y == "a"], X[y == "b"]
    expected = {
        "tnom": np.log10(ma.tnom(X, y)["p_value"]),
        "t": stats.ttest_ind(a, b, equal_var=False).statistic,
        "f": stats.f_oneway(a, b).statistic,
        "moderated_t": ma.limma(X, y).table["statistic"],
    }
    for by, statistic in expected.items():
        selector = ma.SelectGenes(by, k=5).fit(X, y)
        assert_allclose(selector.scores_, np.abs(statistic), atol=1e-8)
        assert_allclose(selector.genes_["score"], np.sort(np.abs(statistic))[::-1][:5], atol=1e-8)


def test_ties_in_tnom_go_to_the_wider_gap_whatever_the_order(planted):
    X, y = planted(shift=10)
    X.loc[y == "b", "g4"] += 20
    for table in X, X.iloc[:, ::-1]:
        assert ma.SelectGenes(k=1).fit(table, y).genes_.index.tolist() == ["g4"]


@pytest.mark.parametrize("by", CRITERIA)
def test_untestable_genes_are_never_kept(planted, by):
    X, y = planted()
    X["g8"], X["g9"] = 1.0, np.nan
    kept = ma.SelectGenes(by, k=100).fit(X, y).get_feature_names_out()
    assert set(X.columns) - set(kept) == {"g8", "g9"}
    with pytest.raises(ma.InputError, match="All 40 genes are constant"):
        ma.SelectGenes(by).fit(X * 0, y)


@pytest.mark.parametrize("options", [{"by": "chi2"}, {"k": 0}, {"k": 0.5}])
def test_bad_options_are_named(planted, options):
    with pytest.raises(ma.InputError, match=f"{next(iter(options))} must"):
        ma.SelectGenes(**options).fit(*planted())


def test_genes_that_tie_are_listed_by_their_f():
    X = [[1, 1], [2, 2], [3, 3], [4, 14], [5, 15], [6, 16]]
    assert ma.SelectGenes(k=2).fit(X, list("aaabbb")).genes_.index.tolist() == [1, 0]
