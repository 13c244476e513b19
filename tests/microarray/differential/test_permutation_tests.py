import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from reference.differential.frozen import INCOMPLETE, SAMPLES, UNTIED, X, assert_equals_r
from scipy import stats

import microarray as ma

DATA = ma.Dataset(X, SAMPLES)


def planted(seed, sizes=(8, 8), n_genes=500, n_planted=50, shift=2.5):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(y), n_genes))
    values[y == 1, :n_planted] += shift
    return values * rng.lognormal(0, 0.3, n_genes), y


@pytest.mark.parametrize(
    ("case", "values", "y", "pair"),
    [
        ("sam_two", X, SAMPLES["two"], None),
        ("sam_few_genes", X.iloc[:, :200], SAMPLES["two"], None),
        ("sam_paired", X, SAMPLES["side"], SAMPLES["patient"]),
        ("sam_one", X.to_numpy()[6:] - X.to_numpy()[:6], None, None),
        ("sam_three", X, SAMPLES["batch"], None),
        ("sam_slope", X, SAMPLES["age"], None),
    ],
)
def test_sam_statistic_and_s0_equal_samr(case, values, y, pair):
    assert_equals_r(case, ma.sam(values, y, pair=pair, permutations=5, rng=0))


@pytest.mark.parametrize(
    ("case", "values", "y", "options"),
    [
        ("max_t_welch", DATA, "two", {}),
        ("max_t_pooled", UNTIED, SAMPLES["side"], {"equal_var": True}),
        ("max_t_missing", INCOMPLETE, SAMPLES["two"], {}),
        ("max_t_paired", DATA, "side", {"pair": "patient"}),
        ("max_t_f", X.iloc[3:], list("aabbbcccc"), {}),
    ],
)
def test_max_t_equals_multtest_under_complete_enumeration(case, values, y, options):
    table = ma.max_t(values, y, **options)
    assert table.attrs["exact"]
    assert_equals_r(case, table)


def test_max_t_counts_tied_permutations():
    rng = np.random.default_rng(0)
    whole = rng.integers(3, size=(8, 60))
    whole[:, 0] = [0, 0, 0, 0, 1, 1, 1, 1]
    splits = [np.isin(range(8), chosen) for chosen in itertools.combinations(range(8), 4)]
    # With equal groups, t rises with the distance between the sums, which integers give exactly.
    distances = np.abs([whole[split].sum(axis=0) - whole[~split].sum(axis=0) for split in splits])
    table = ma.max_t(7.3 + 0.1 * whole, splits[0])
    assert_allclose(table["p_value"], (distances >= distances[0]).mean(axis=0))


@pytest.mark.parametrize("least", [None, 3])
@pytest.mark.parametrize("size", [4, 5])  # equal groups need only half of the permutations
def test_sam_null_matches_its_definition(least, size):
    values, y = planted(1, (size, 5), 120, 20)
    result = ma.sam(values, y, fdr=0.2, fold_change_filter=least, scale="log2")

    def score(members):
        change = values[members].mean(axis=0) - values[~members].mean(axis=0)
        error = change / stats.ttest_ind(values[members], values[~members]).statistic
        return change / (error + result.s0), np.abs(change) >= np.log2(least or 1)

    samples = range(len(y))
    splits = [np.isin(samples, chosen) for chosen in itertools.combinations(samples, 5)]
    null, large = map(np.array, zip(*map(score, splits), strict=True))
    d, eligible = score(y == 1)
    assert_allclose(
        result.table["expected"].iloc[d.argsort()], np.sort(null).mean(axis=0), atol=1e-12
    )
    for row in result.delta_table.itertuples():
        cut = row.cut * (1 - 1e-9)
        assert row.called == np.sum((np.abs(d) >= cut) & eligible)
        assert row.false_calls == pytest.approx(np.sum((np.abs(null) >= cut) & large) / len(null))
    assert_array_equal(
        result.table["significant"], (np.abs(d) >= result.cut * (1 - 1e-9)) & eligible
    )
    assert result.table["significant"].any()


def test_sam_list_by_fdr_is_that_of_its_delta_and_of_its_q_values():
    values, y = planted(2)
    result = ma.sam(values, y, permutations=100, rng=0)
    again = ma.sam(values, y, delta=result.delta, permutations=100, rng=0)
    assert_frame_equal(result.table, again.table)
    assert_array_equal(result.table["significant"], result.table["q_value"] <= 0.05)
    assert result.table["q_value"].min() >= 1 / 101
    assert result.delta_table["called"].is_monotonic_decreasing
    assert result.delta_table.loc[result.delta, "called"] == len(result.genes()) > 30
    assert result.pi0 == pytest.approx(0.9, abs=0.1)
    assert ma.sam(values, y, delta=100, permutations=20, rng=0).genes().empty


@pytest.mark.slow
@pytest.mark.parametrize("design", ["two", "three", "paired", "one", "numeric"])
def test_sam_and_max_t_are_quiet_on_noise(design):
    y = {"three": np.arange(16) % 3, "one": None, "numeric": np.linspace(0, 1, 16)}
    labels = y.get(design, np.arange(16) % 2)
    options = {"permutations": 99, "pair": np.arange(16) // 2 if design == "paired" else None}
    lists, errors = [], []
    for seed in range(60):
        noise = np.random.default_rng(seed).normal(size=(16, 150))
        lists.append(
            ma.sam(noise, labels, rng=seed, n_jobs=1, **options).table["significant"].any()
        )
        if design != "numeric":
            errors.append(ma.max_t(noise, labels, rng=seed, n_jobs=1, **options)["fwer"].min())
    assert np.mean(lists) <= 0.1
    assert not errors or stats.kstest(errors, "uniform").pvalue > 0.001


def test_sam_holds_its_fdr_with_planted_genes():
    found = [ma.sam(*planted(seed), permutations=100, rng=seed).genes().index for seed in range(25)]
    assert np.mean([np.mean(genes >= 50) for genes in found]) <= 0.05
    assert np.mean([np.sum(genes < 50) for genes in found]) > 40


@pytest.mark.parametrize("test", [ma.sam, ma.max_t])
def test_a_seed_gives_one_result_on_any_cores(test):
    values, y = planted(3)
    steps = []
    one = test(values, y, permutations=2000, rng=5, n_jobs=1, progress=lambda *at: steps.append(at))
    two = test(values, y, permutations=2000, rng=5, n_jobs=3)
    assert_frame_equal(getattr(one, "table", one), getattr(two, "table", two), check_exact=True)
    assert steps[-1][0] == steps[-1][1] > 1


def test_blocks_keep_a_batch_effect_out():
    batch = np.repeat([0, 1], 12)
    y = np.repeat([0, 1, 0, 1], [11, 1, 1, 11])
    values = np.random.default_rng(0).normal(size=(24, 50)) + 5 * batch[:, None]
    assert ma.max_t(values, y, rng=0, permutations=200)["fwer"].min() < 0.01
    assert ma.max_t(values, y, blocks=batch)["fwer"].min() > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 0.1, "delta": 1}, "`delta` can't be used"),
        ({"delta": -1}, "delta must be"),
        ({"s0": np.nan}, "s0 must be"),
        ({"fold_change_filter": 0.5}, "ratio of at least 1"),
        ({"permutations": 0}, "permutations must be"),
        ({"pair": "batch"}, "several of one group"),
        ({"pair": "patient", "blocks": "batch"}, "`blocks` can't be used"),
        ({"pair": pd.Series(range(12), X.index)}, "At least 2 pairs"),
    ],
)
def test_sam_refuses(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.sam(DATA, "side", **options)
