import numpy as np
import pandas as pd
import pytest
from made_studies import made_study
from sklearn.model_selection import KFold

import microarray as ma
from microarray.core.copies import originals

rng = np.random.default_rng(0)


def with_missing(array):
    return np.where(np.arange(len(array)) % 9 == 0, np.nan, array)


@pytest.mark.parametrize(
    "change",
    [
        lambda array: array,
        lambda array: array.round(1),
        lambda array: 1.1 * array - 0.4,
        lambda array: np.linspace(4, 12, len(array))[array.argsort().argsort()],
        lambda array: 2**array,
        lambda array: array + 0.01 * np.sin(np.arange(len(array))),
        with_missing,
    ],
)
def test_a_changed_copy_is_found(change):
    X = made_study().X.to_numpy(copy=True)
    X[7] = change(X[2])
    assert originals(X).tolist() == [2 if i == 7 else i for i in range(20)]
    assert "copy of 2" in ma.array_quality(X)["outlying"][7]


@pytest.mark.parametrize(
    "X",
    [
        rng.normal(8, 3, 500) + rng.normal(0, 0.01, (6, 500)),
        np.linspace(4, 14, 60) + rng.normal(0, 0.03, (6, 60)),
        rng.normal(size=(200, 3)),
        rng.poisson(0.01, (30, 200)),
        rng.poisson(np.r_[1e9, 1e8, rng.lognormal(4, 1, 300)], (6, 302)),
        np.full((3, 200), np.nan),
        np.c_[2 ** rng.normal(np.linspace(-20, -12, 47), 0.3, (8, 47)), np.ones(8)],
    ],
    ids=[
        "tight replicates",
        "spaced genes",
        "few genes",
        "sparse",
        "bright genes",
        "empty",
        "qPCR",
    ],
)
def test_real_replicates_are_no_copies(X):
    assert originals(X).tolist() == list(range(len(X)))


def test_tiny_values_make_no_copies():
    X = 1e-100 * np.random.default_rng(0).normal(8, 1, (6, 200))
    X[5] = X[2]
    assert originals(X).tolist() == [0, 1, 2, 3, 4, 2]


def test_a_copied_pair_is_named_and_counts_once():
    data = made_study()
    without = data.take_samples(np.arange(20) != 5)
    data.X.iloc[5] = data.X.iloc[1]
    analysis = ma.analyze(data, "group", only="genes")
    assert "'s5' of 's1'" in repr(analysis)
    assert analysis.summary["copies"] == {"s5": "s1"}
    expected = ma.analyze(without, "group", only="genes").tables["genes"]
    pd.testing.assert_frame_equal(analysis.tables["genes"], expected)


def test_the_labelled_one_of_two_copies_is_kept():
    data = made_study()
    data.X.iloc[5] = data.X.iloc[1]
    data.samples.loc["s1", "group"] = None
    assert ma.analyze(data, "group", only="data").summary["copies"] == {"s1": "s5"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [([0, 0, 0, 3, 3, 3], "'s1' of 's0'.*too few replicates"), ([0, 1, 2, 3, 4, 0], "differ in")],
)
def test_copies_that_settle_nothing_are_refused(rows, message):
    data = made_study((3, 3), n_genes=40)
    data.X[:] = data.X.to_numpy()[rows]
    with pytest.raises(ma.InputError, match=message):
        ma.analyze(data, "group")


@pytest.mark.parametrize("cv", [None, "loo", 5, KFold(5), [(np.arange(20, 90), np.arange(20))]])
def test_cross_validation_does_not_leak_through_copies(cv):
    noise = np.random.default_rng(1).normal(size=(30, 300))
    X, y = np.tile(noise, (3, 1)), np.tile(np.arange(30) % 2, 3)
    assert ma.evaluate(ma.ShrunkenCentroids(0), X, y, cv=cv, rng=0).error > 0.3
