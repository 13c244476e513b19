"""Every per-gene result has `table` and `genes`, with the same rules."""

import pickle
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import microarray as ma

PERMUTED = {"permutations": 200, "rng": 0}
TESTS = {
    "limma": ma.limma,
    "compare_methods": partial(ma.compare_methods, rng=0),
    "sam": partial(ma.sam, **PERMUTED),
    "max_t": partial(ma.max_t, **PERMUTED),
    "overabundance": partial(ma.overabundance, **PERMUTED),
    "t_test": ma.t_test,
    "wilcoxon": ma.wilcoxon,
    "anova": ma.anova,
    "kruskal": ma.kruskal,
    "tnom": ma.tnom,
}
EVEN, UNEVEN = (14, 14), (40, 7)


def study(changes, sizes=EVEN, n_genes=40, seed=0, skewed=False):
    rng = np.random.default_rng(seed)
    y = np.repeat(["a", "b"], sizes)
    shape = len(y), n_genes
    values = 7 + (rng.lognormal(-2, 0.8, shape) if skewed else rng.normal(0, 0.1, shape))
    values[y == "b", : len(changes)] += changes
    X = pd.DataFrame(values).add_prefix("g")
    symbols = pd.DataFrame({"symbol": X.columns.str.upper()}, X.columns)
    return ma.Dataset(X, pd.DataFrame({"y": y}), symbols)


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("sizes", [EVEN, UNEVEN])
def test_lists_by_each_criterion_best_first_with_symbols(name, sizes):
    result = TESTS[name](study([0.6, 2, -4, -0.6], sizes), "y")
    assert isinstance(result.table, pd.DataFrame)
    strict = 0.03 if name == "max_t" else 0.001
    for level in {"fdr": 0.06 if name == "max_t" else strict}, {"fwer": 0.01}:
        found = result.genes(**level)
        assert {"G0", "G1", "G2", "G3"} == set(found["symbol"][:4])
        assert len(found) <= 5
    beyond = result.genes(fwer=0.01, fold_change=2)
    assert beyond["symbol"].tolist() == ["G2", "G1"]
    assert_allclose(beyond["log2_fold_change"], [-4, 2], atol=0.15)
    assert (beyond["fwer"] <= 0.01).all()
    assert_frame_equal(pickle.loads(pickle.dumps(result)).table, result.table)


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 0.05, "fwer": 0.05}, "one (of|error rate)"),
        ({"fwer": 5}, "fwer must be above 0"),
        ({"fold_change": 0.58}, "a ratio of at least 1"),
    ],
)
def test_a_faulty_criterion_is_refused(name, options, message):
    with pytest.raises(ma.InputError, match=message):
        TESTS[name](study([], (4, 4), 5), "y").genes(**options)


@pytest.mark.parametrize("name", TESTS)
def test_several_groups_have_no_single_fold_change(name):
    if name not in ("t_test", "wilcoxon"):
        result = TESTS[name](study([]), np.arange(28) % 3)
        with pytest.raises(ma.InputError, match="pairwise"):
            result.genes(fold_change=2)


def test_the_fold_change_of_a_t_test_is_a_shifted_t_test():
    data = study([1.2, -1.3, 1.01])
    a, b = data.X.to_numpy()[:14, :2], data.X.to_numpy()[14:, :2]
    found = ma.t_test(data, "y").genes(fold_change=2).sort_index()
    assert_allclose(found["p_value"], stats.ttest_ind(b - [1, -1], a, equal_var=False).pvalue)
    paired = ma.t_test(data, "y", pair=np.arange(28) % 14).genes(fold_change=2).sort_index()
    assert_allclose(paired["p_value"], stats.ttest_rel(b - [1, -1], a).pvalue)


def test_ranks_that_point_the_other_way_are_no_evidence():
    data = study([-1])
    data.X.iloc[-1, 0] += 30  # One outlier lifts the mean by more than twofold.
    for test in ma.wilcoxon, ma.tnom:
        assert test(data, "y").genes(fold_change=2).empty


def test_a_presorted_matrix_is_sorted_again_for_a_fold_change():
    found = ma.tnom(ma.presort(study([1.02, 3])), "y").genes(fold_change=2)
    assert found["symbol"].tolist() == ["G1"]


def test_a_table_is_still_a_data_frame():
    table = ma.t_test(study([2]), "y")
    assert type(table.table) is type(table.head()) is pd.DataFrame
    assert table.table.attrs["direction"] == "b minus a"
    assert table.listed(fwer=0.001).tolist() == [True] + [False] * 39
    assert_allclose(
        table.genes(fwer=1).sort_index()["fwer"], ma.adjust(table["p_value"], "holm").sort_index()
    )
    with pytest.raises(ma.InputError, match="no p-values"):
        ma.fold_change(study([2]), "y").genes()


def test_sam_lists_by_its_delta_until_a_level_is_given():
    result = ma.sam(study([2, 3]), "y", delta=0, **PERMUTED)
    assert len(result.genes()) == result.table["significant"].sum() > 2
    assert result.genes(fdr=0.001).index.tolist() == ["g1", "g0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes"),
    [("t_test", (6, 6)), *product(["limma", "sam", "wilcoxon", "tnom"], [(8, 8), (40, 4)])],
)
def test_error_rates_hold_where_every_gene_changes_by_just_the_ratio(name, sizes):
    outcomes = []
    for seed in range(60):
        changes = np.resize([1.0, -1.0], 100)
        result = TESTS[name](study(changes, sizes, 100, seed, skewed=name != "t_test"), "y")
        outcomes.append(
            [len(result.genes(**{rate: 0.05}, fold_change=2)) > 0 for rate in ("fdr", "fwer")]
        )
    assert (np.mean(outcomes, axis=0) <= 0.1).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["limma", "sam"])
def test_the_family_wise_rate_holds_on_uneven_groups(name):
    results = (TESTS[name](study([], (60, 3), 100, seed, True), "y") for seed in range(150))
    assert 0 < np.mean([len(result.genes(fwer=0.05)) > 0 for result in results]) <= 0.1


@pytest.mark.parametrize("name", TESTS)
def test_top_gives_the_best_genes_and_an_error_rate_still_holds(name):
    X, y = np.random.default_rng(0).normal(8, 1, (16, 60)), [0] * 8 + [1] * 8
    X[8:, :3] += 6
    X[:, -1] = np.nan
    result = TESTS[name](X, y)
    assert len(best := result.genes(top=20)) == 20
    assert set(best.index[:3]) == {0, 1, 2}
    assert len(result.genes(top=100)) == 59
    assert result.genes(0.05, top=20).index.equals(result.genes(0.05).index)
    with pytest.raises(ma.InputError, match="top"):
        result.genes(top=0)
