import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from planted_classes import in_classes, one_class

import microarray as ma

QUICK = {"replicates": 19, "resamples": 20, "rng": 0}


@pytest.fixture(scope="module")
def three():
    X, truth = in_classes([20, 12, 8])
    X[0, :40] += 2 * np.repeat([-1, 1], 20)  # halfway to the second class
    sheet = pd.DataFrame({"kind": np.array(list("abc"))[truth]})
    return ma.subtypes(ma.Dataset(pd.DataFrame(X), sheet), **QUICK), truth


def test_classes_are_counted_and_given_their_markers(three):
    found, truth = three
    assert found.k == 3
    assert_array_equal(found.labels[1:], truth[1:])
    for label in range(3):
        assert set(found.genes(label).index[:10] // 20) == {label}
        assert set(found.genes(label)["higher_in"]) == {label}
    assert "3 subtypes" in repr(found) and found.follows == "kind"


def test_a_sample_between_two_classes_is_the_least_sure(three):
    found, _ = three
    assert found.confidence[0] < found.confidence[1:].min()
    assert found.confidence.median() > 0.9
    together = found.consensus.matrices[3]
    assert together.loc[1, 2] > 0.9 and together.loc[1, 39] < 0.1


@pytest.mark.parametrize("sizes", [[25, 15], [12, 12, 12, 12]])
def test_other_numbers_of_classes(sizes):
    X, truth = in_classes(sizes)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    assert_array_equal(ma.subtypes(X, **QUICK).labels, truth)


def test_classes_are_found_under_gradients_that_drown_them():
    rng, (X, truth) = np.random.default_rng(0), in_classes([16, 14, 12], 600)
    X[:, 60:] += rng.normal(size=(42, 2)) @ rng.normal(0, 2, (2, 540))
    assert_array_equal(ma.subtypes(X, **QUICK).labels, truth)


def test_three_levels_of_the_same_genes_are_three_classes():
    truth, X = np.repeat([0, 1, 2], [17, 15, 13]), one_class(np.random.default_rng(0), 45, 300)
    X[:, :30] += 4 * truth[:, None]
    assert_array_equal(ma.subtypes(X, **QUICK).labels, truth)


def test_asked_for_fewer_classes_than_there_are_it_keeps_the_large_ones_apart():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [50, 40, 10])
    X = rng.normal(size=(100, 90)) + rng.normal(0, [[0.6], [0.6], [1.5]], (3, 90))[truth]
    labels = ma.subtypes(X, 2, **QUICK).labels
    assert labels[:50].nunique() == labels[50:90].nunique() == 1 and labels[0] != labels[50]


def test_two_genes_are_enough():
    truth = np.repeat([0, 1, 2], [20, 15, 10])
    X = np.random.default_rng(0).normal(size=(45, 2)) + 12 * truth[:, None]
    assert_array_equal(ma.subtypes(X, 3, **QUICK).labels, truth)


def test_a_class_without_raised_genes_is_marked_by_those_that_it_lacks():
    X = one_class(np.random.default_rng(0), 30, 99)
    X[20:, :25] += 4
    markers = ma.subtypes(X, **QUICK).genes(0).head(20)
    assert markers.index.max() < 25 and set(markers["higher_in"]) == {"not 0"}


def test_one_class_is_left_whole_unless_k_is_given():
    X = one_class(np.random.default_rng(1))
    found, forced = ma.subtypes(X, **QUICK), ma.subtypes(X, 3, **QUICK)
    assert (found.k, set(found.labels), found.consensus) == (1, {0}, None)
    assert found.genes(0).empty and "no evidence" in found.answer
    assert set(forced.labels) == {0, 1, 2} and "no evidence" in forced.answer


def test_a_seed_gives_one_result_on_any_cores():
    X = one_class(np.random.default_rng(1), 12, 40)
    one, two = (ma.subtypes(X, 2, n_jobs=jobs, **QUICK) for jobs in (1, 2))
    assert one.labels.equals(two.labels) and one.confidence.equals(two.confidence)


@pytest.mark.parametrize(("n_samples", "k"), [(4, None), (4, 2), (7, 3), (9, None)])
def test_a_few_samples(n_samples, k):
    found = ma.subtypes(one_class(np.random.default_rng(0), n_samples), k, **QUICK)
    assert found.k == (k or 1) and "too few" in found.answer


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 16}, {"k": 2.5}, {"replicates": 5}, {"resamples": 1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ma.InputError):
        ma.subtypes(one_class(np.random.default_rng(0)), **options)
