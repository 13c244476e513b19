import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import rankdata

import microarray as ma
from microarray.classification.calibration import calibration_factor
from microarray.classification.pair_rule import ranks_within


def test_ranks_equal_scipy_s_with_ties_and_gaps():
    values = np.random.default_rng(0).integers(5, size=(6, 30)).astype(float)
    values[values == 2] = np.nan
    ranks, counts = rankdata(values, axis=1, nan_policy="omit"), (values >= 0).sum(axis=1)
    assert_allclose(ranks_within(values), (ranks - 0.5) / counts[:, None])


@pytest.mark.parametrize("sizes", [(12, 8), (8, 8, 8)])
def test_the_call_is_the_class_whose_pairs_are_in_the_nearest_order(planted, sizes):
    (X, y), (new, truth) = planted(sizes), planted(sizes, missing=0.1, seed=1)
    model = ma.TopScoringPairs().fit(X, y)

    def signs(table):
        return np.sign([table.iloc[:, a] - table.iloc[:, b] for a, b in model.rule_.pairs.T]).T

    usual = [signs(X[y == label]).mean(axis=0) for label in model.classes_]
    distances = np.array([np.nansum((signs(new) - own) ** 2, axis=1) for own in usual]).T
    expected = softmax(-distances / 2 * model.rule_.calibration, axis=1)
    assert_allclose(model.predict_proba(new), expected)
    assert model.score(new, truth) > 0.8


def test_only_the_order_within_a_sample_counts_and_genes_may_be_absent(planted):
    (X, y), (new, _) = planted(), planted(seed=1)
    model, factors = ma.TopScoringPairs().fit(X, y), np.arange(1, 25)[:, None]
    refitted = ma.TopScoringPairs().fit(2**X * factors, y)
    assert_allclose(refitted.predict_proba(new**3 + factors), model.predict_proba(new))
    gaps = new.assign(g0=np.nan, g4=np.nan)
    assert_allclose(model.predict_proba(gaps.dropna(axis=1)), model.predict_proba(gaps))
    with pytest.raises(ma.InputError, match="lack"):
        model.predict(new.add_prefix("other_"))


def test_its_own_error_and_p_value_find_nothing_in_noise(planted):
    studies = [planted(shift=0, seed=seed) for seed in range(20)]
    errors = [ma.TopScoringPairs(cv=4).fit(*study).rule_.balanced_error for study in studies]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.07)
    options = {"cv": 2, "permutations": 19, "nested": False, "rng": 0, "n_jobs": 1}
    found = [ma.evaluate(ma.TopScoringPairs(cv=2), *s, **options).p_value for s in studies[:8]]
    assert np.mean(found) > 0.3
    assert ma.evaluate(ma.TopScoringPairs(cv=2), *planted(), **options).p_value == 0.05


def test_calibration_finds_the_factor_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 10, (5000, 3))
    codes = (scores / 8 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert calibration_factor(scores, codes) == pytest.approx(1 / 8, rel=0.05)
    assert calibration_factor(scores, scores.argmin(axis=1)) < 1e-6
    assert calibration_factor(scores / 100, codes) == 1


def test_confident_calls_are_right_although_genes_are_correlated():
    rng, y = np.random.default_rng(0), np.arange(1060) % 2
    X = rng.normal(size=(1060, 100))
    X[:, :40] += (1.5 * y + rng.normal(size=1060))[:, None]
    model = ma.ShrunkenCentroidsCV([1]).fit(X[:60], y[:60])
    plain = ma.ShrunkenCentroids(1).fit(X[:60], y[:60])
    assert_array_equal(model.predict(X), plain.predict(X))
    right = np.mean(model.predict(X[60:]) == y[60:])
    assert model.predict_proba(X[60:]).max(axis=1).mean() == pytest.approx(right, abs=0.07)
    assert plain.predict_proba(X[60:]).max(axis=1).mean() > right + 0.1
