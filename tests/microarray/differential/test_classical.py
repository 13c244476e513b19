import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference.differential.frozen import INCOMPLETE, SAMPLES, answers
from scipy import stats

import microarray as ma
from microarray.classification import selection
from microarray.differential import rank_tests

VALUES = INCOMPLETE.iloc[:, :40]
A, B = (VALUES[SAMPLES["two"] == label].to_numpy() for label in "ab")
LEFT, RIGHT = np.split(VALUES.to_numpy(), 2)
THREE = [VALUES[SAMPLES["three"] == label].round(1).to_numpy() for label in "uvw"]
OMIT = {"nan_policy": "omit", "axis": 0}


@pytest.mark.parametrize(
    ("ours", "scipy"),
    [
        (
            lambda: ma.t_test(VALUES, SAMPLES["two"]),
            lambda: stats.ttest_ind(B, A, equal_var=False, **OMIT),
        ),
        (
            lambda: ma.t_test(VALUES, SAMPLES["two"], equal_var=True),
            lambda: stats.ttest_ind(B, A, **OMIT),
        ),
        (
            lambda: ma.t_test(VALUES, SAMPLES["side"], pair=SAMPLES["patient"]),
            lambda: stats.ttest_rel(RIGHT, LEFT, **OMIT),
        ),
        (lambda: ma.t_test(A - 8), lambda: stats.ttest_1samp(A - 8, 0, **OMIT)),
        (
            lambda: ma.anova(VALUES.round(1), SAMPLES["three"]),
            lambda: stats.f_oneway(*THREE, **OMIT),
        ),
        (
            lambda: ma.kruskal(VALUES.round(1), SAMPLES["three"]),
            lambda: stats.kruskal(*THREE, **OMIT),
        ),
    ],
)
def test_equals_scipy_with_missing_values(ours, scipy):
    table, expected = ours(), scipy()
    assert_allclose(table["statistic"], expected.statistic, rtol=1e-9, atol=1e-12)
    assert_allclose(table["p_value"], expected.pvalue, rtol=1e-7)
    assert_allclose(table["q_value"], stats.false_discovery_control(expected.pvalue), rtol=1e-7)


def tied(n_samples):
    rng = np.random.default_rng(n_samples)
    values = rng.integers(-np.arange(1, 31), np.arange(2, 32), (n_samples, 30)).astype(float)
    values[0, ::3] = np.nan
    return values


@pytest.mark.parametrize(("n", "size"), [(7, 3), (11, 8), (12, 6)])
def test_rank_sum_is_exact_with_ties_and_missing_values(n, size):
    values, y = tied(n), np.arange(n) < size
    for gene, p in zip(values.T, ma.wilcoxon(values, y)["p_value"], strict=True):
        present = ~np.isnan(gene)
        ranks = stats.rankdata(gene[present]) - (present.sum() + 1) / 2
        sums = np.sum(list(itertools.combinations(ranks, y[present].sum())), axis=1)
        assert p == pytest.approx(np.mean(np.abs(sums) >= abs(ranks[y[present]].sum())))


def test_signed_rank_is_exact_with_ties_zeros_and_missing_values():
    values = tied(10)
    for gene, p in zip(values.T, ma.wilcoxon(values)["p_value"], strict=True):
        gene = gene[np.abs(gene) > 0]
        ranks = stats.rankdata(np.abs(gene))
        sums = np.array(list(itertools.product([1, -1], repeat=len(gene)))) @ ranks
        assert p == pytest.approx(np.mean(np.abs(sums) >= abs(np.sign(gene) @ ranks)))


def test_rank_sum_is_exact_far_into_the_tail():
    y = np.arange(128) >= 95
    values = np.random.default_rng(0).normal(size=(128, 4)) + np.outer(y, [0, 1, 3, 20])
    expected = stats.mannwhitneyu(values[y], values[~y], method="exact")
    table = ma.wilcoxon(values, y)
    assert_allclose(table["p_value"], expected.pvalue, rtol=1e-9)
    assert_allclose(table["w"], expected.statistic)


def test_large_samples_get_the_corrected_normal_approximation():
    values, y = tied(rank_tests._MOST_SIGNED_RANKS[0] + 1)[1:], np.arange(1000) % 3 == 0
    assert_allclose(ma.wilcoxon(values, y)["p_value"], stats.mannwhitneyu(values[y], values[~y])[1])
    assert_allclose(ma.wilcoxon(values)["p_value"], stats.wilcoxon(values, correction=True)[1])


def test_fold_change_states_its_direction_and_base():
    values = pd.DataFrame({"up": [1, 2, 4, 6, 0, 0], "flat": 0.1, "gone": [np.nan] * 2 + [1] * 4})
    table = ma.fold_change(values, list("aabbcc"), contrast=("b", "a"), scale="log10")
    assert_allclose(table["log2_fold_change"], [3.5 * np.log2(10), 0, np.nan])
    assert table["higher_in"].tolist() == ["b", None, None]
    assert (table.attrs["direction"], table.attrs["scale"]) == ("b minus a", "log10")
    widest = ma.fold_change(values, list("aabbcc"), scale="log2").loc["up"]
    assert widest.tolist() == [1.5, 5, 0, 5, "b", 6]
    paired = ma.fold_change(VALUES, SAMPLES["side"], pair=SAMPLES["patient"])
    assert_allclose(paired["log2_fold_change"], np.nanmean(RIGHT - LEFT, axis=0))


@pytest.mark.parametrize("reports_changes", [ma.fold_change, ma.limma, ma.power])
def test_linear_values_are_refused(reports_changes):
    with pytest.raises(ma.InputError, match=r"ma\.log2"):
        reports_changes(2**VALUES, SAMPLES["two"])


@pytest.mark.parametrize("column", ["two", "three"])
def test_scores_are_the_tests_statistics(column):
    values, codes = INCOMPLETE.to_numpy(), pd.factorize(SAMPLES[column], sort=True)[0]
    classical = ma.t_test if column == "two" else ma.anova
    for score, table in [
        (selection.t_score, classical(values, codes)),
        (selection.f_score, ma.anova(values, codes)),
        (selection.moderated_score, ma.limma(values, codes).table),
        (selection.sam_score, ma.sam(values, codes, permutations=1, rng=0).table),
    ]:
        assert_allclose(score(values, codes), table["statistic"], atol=1e-10)


P = (np.arange(1, 601) * 0.6180339887 % 1) ** 2


@pytest.mark.parametrize(
    ("method", "divisor"),
    [("bonferroni", 500), ("holm", 500), ("bh", 1), ("by", 50), ("storey", 1)],
)
def test_adjust_equals_r_and_skips_nan(method, divisor):
    adjusted = ma.adjust(np.append(np.nan, P / divisor), method)
    assert np.isnan(adjusted[0])
    # R finds the smoother's 3 degrees of freedom only to about 1e-4.
    assert_allclose(
        adjusted[1:31], answers("adjust")[method], 1e-4 if method == "storey" else 1e-11
    )
    assert ma.adjust([], method).shape == (0,)


def test_adjust_keeps_shape_and_labels():
    frame = pd.DataFrame(P.reshape(200, 3), columns=list("xyz"))
    assert_allclose(ma.adjust(frame).to_numpy().ravel(), ma.adjust(P))
    assert ma.adjust(frame).columns.tolist() == list("xyz")
    assert ma.adjust(pd.Series([0.1, None], ["g", "h"], "Float64")).index.tolist() == ["g", "h"]
    assert ma.adjust(0.2) == 0.2


def test_storey_falls_back_on_bh_where_pi0_is_unknown():
    for p in P[:20], P / 2:
        assert_allclose(ma.adjust(p, "storey"), ma.adjust(p))


@pytest.mark.parametrize(("p", "method"), [([1.2], "bh"), (["x"], "bh"), ([0.1], "sidak")])
def test_adjust_refuses(p, method):
    with pytest.raises(ma.InputError):
        ma.adjust(p, method)
