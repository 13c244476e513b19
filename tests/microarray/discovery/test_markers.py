import numpy as np
import pytest
from numpy.testing import assert_array_equal
from planted_classes import one_class
from scipy.spatial.distance import cdist
from scipy.stats import f_oneway, gmean, pearsonr, zscore
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from microarray.discovery.markers import Markers, left_out_classes


@pytest.mark.parametrize(("n_classes", "n_genes"), [(2, 8), (3, 60)])
def test_calls_are_those_of_ridge_regression_refitted_without_each_sample(n_classes, n_genes):
    labels = np.arange(30) % n_classes
    X = one_class(np.random.default_rng(0), 30, n_genes) + 0.7 * np.eye(n_classes, n_genes)[labels]
    X -= X.mean(axis=0)
    classes = np.eye(n_classes)[labels]
    predicted = cross_val_predict(Ridge(3 * np.sum(X**2) / 30), X, classes, cv=LeaveOneOut())
    means = [predicted[labels == code].mean(axis=0) for code in range(n_classes)]
    expected = cdist(predicted, means).argmin(axis=1)
    assert (expected != labels).any()
    assert_array_equal(left_out_classes(X.T, classes.T == 1), expected)


def test_a_core_with_strays_becomes_the_whole_class():
    truth = (np.arange(60) < 20).astype(int)
    X = one_class(np.random.default_rng(0), 60, 500)
    X[:20, :150] += 1.5
    guess = np.isin(np.arange(60), [*range(15), 40, 41]).astype(int)
    assert_array_equal(Markers(X.T).reassigned(guess, 3), truth)


def test_a_few_sharp_markers_are_not_outvoted_by_chance_ones():
    truth = (np.arange(60) < 15).astype(int)
    for seed in range(5):
        X = one_class(np.random.default_rng(seed), 60, 2000)
        X[:15, :5] += 8
        assert_array_equal(Markers(X.T).reassigned(truth, 3), truth)


def test_sharpness_is_a_ratio_of_sums_of_squares():
    labels = np.repeat([0, 1, 2], [15, 10, 5])
    X, ratios = one_class(np.random.default_rng(0)) + 2 * np.eye(3, 120)[labels], []
    for code in range(3):
        r = np.array([pearsonr(gene, labels == code)[0] for gene in X.T])
        best = np.argsort(-abs(r))[:10]
        profile = zscore(X[:, best]) @ np.sign(r[best])
        ratios.append(f_oneway(*(profile[labels == c] for c in range(3))).statistic * 2 / 27)
    assert Markers(X.T).sharpness(labels) == pytest.approx(gmean(ratios, weights=[15, 10, 5]))
