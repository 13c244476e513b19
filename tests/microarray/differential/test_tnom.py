import math

import numpy as np
import pandas as pd
import pytest
import tnom_oracle as oracle
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from public_data import load
from scipy.stats import false_discovery_control

import microarray as ma


def test_table_equals_enumeration():
    rng = np.random.default_rng(0)
    labels = rng.permutation(10) < 4
    values = oracle.awkward_matrix(rng, 40, labels)
    table = ma.tnom(values.T, np.where(labels, "sick", "well"))
    p = np.array([oracle.p_value(row, labels) for row in values])
    assert_array_equal(table["tnom"], [oracle.score(row, labels) for row in values])
    assert_allclose(table["p_value"], p)
    assert_allclose(table["q_value"].dropna(), false_discovery_control(p[~np.isnan(p)]))
    assert table["higher_in"][:5].tolist() == [None, None, None, "sick", "well"]


def test_known_markers_point_the_right_way():
    table = ma.tnom(ma.datasets.golub(), "class")
    zyxin, cyclin_d3 = "X95735_at", "M92287_at"
    assert table.loc[[zyxin, cyclin_d3], "higher_in"].tolist() == ["AML", "ALL"]
    assert table.loc[zyxin, "p_value"] == pytest.approx(2 / math.comb(38, 11))


def test_sample_order_and_cores_change_nothing():
    rng = np.random.default_rng(1)
    y = pd.Series(np.arange(60) % 2, index=[f"s{i}" for i in range(60)])
    X = pd.DataFrame(oracle.awkward_matrix(rng, 4000, y.to_numpy()).T, index=y.index)
    assert_frame_equal(ma.tnom(X, y, n_jobs=1), ma.tnom(X.sample(frac=1, random_state=0), y))


def test_tiny_p_values_keep_their_order():
    y = np.arange(2000) < 1000
    X = np.tile(np.arange(2000.0), (2, 1)).T
    X[0, 1] = 5000
    table = ma.tnom(X, y)
    assert table["log10_p"][0] == pytest.approx(math.log10(2) - math.log10(math.comb(2000, 1000)))
    assert table["log10_p"][0] < table["log10_p"][1]
    assert (table[["p_value", "q_value"]] > 0).all(axis=None)


@pytest.fixture
def three_classes():
    y = np.repeat(["a", "b", "c"], [8, 10, 12])
    X = np.random.default_rng(2).normal(size=(30, 5000))
    X[y == "b", 0] += 9
    X[y == "c", 1] -= 9
    return X, y


def test_target_is_scored_against_the_rest(three_classes):
    X, y = three_classes
    table = ma.tnom(X, y, target="c")
    assert_array_equal(table["p_value"], ma.tnom(X, y == "c")["p_value"])
    assert table["higher_in"][1] == "not c"
    with pytest.raises(ValueError, match="target 'd' is not one of the classes"):
        ma.tnom(X, y, target="d")


def test_best_class_pays_for_the_choice(three_classes):
    X, y = three_classes
    table = ma.tnom(X, y)
    least = np.min([ma.tnom(X, y, target=label)["p_value"] for label in "abc"], axis=0)
    assert table["target"][:2].tolist() == ["b", "c"]
    assert_allclose(table["p_value"], np.minimum(1, 3 * least))
    for level in 0.01, 0.05, 0.2:
        assert level / 4 < np.mean(table["p_value"][2:] <= level) <= level * 1.2


def test_p_values_are_calibrated_with_ties_and_missing_values():
    rng = np.random.default_rng(3)
    X = rng.integers(12, size=(80, 20_000)).astype(float)
    X[rng.random(X.shape) < 0.15] = np.nan
    p = ma.tnom(X, np.arange(80) < 35)["p_value"]
    for level in 0.01, 0.05, 0.2:
        assert level / 2 < np.mean(p <= level) <= level * 1.1


def test_alizadeh_lists_genes_by_their_own_p_values():
    assert 86 <= (ma.tnom(load("alizadeh"), "class")["q_value"] <= 0.05).sum() <= 92


def test_a_presorted_matrix_gives_the_same_and_owns_its_values(three_classes):
    X, y = three_classes
    X = np.asfortranarray(X)
    unlabelled = np.where(y == "a", None, y)
    expected = ma.tnom(X, y), ma.tnom(X, unlabelled)
    presorted = ma.presort(X)
    X[:] = 0
    assert_frame_equal(ma.tnom(presorted, y), expected[0])
    assert_frame_equal(ma.tnom(presorted, unlabelled), expected[1])


def test_presorted_scores_match_labels_by_name():
    golub = ma.datasets.golub()
    aml = (golub.samples["class"] == "AML")[::-1].to_frame("aml").T
    scores = ma.presort(golub).scores(aml)
    assert_array_equal(scores.loc["aml"], ma.tnom(golub, "class")["tnom"])
    with pytest.raises(ma.InputError, match="0 or 1"):
        ma.presort(golub).scores(aml * 2)
