import numpy as np
import pandas as pd
import pytest
from planted_classes import misplaced, one_class, planted

import microarray as ma
from microarray.core.matrix import as_matrix
from microarray.discovery.arrays import Arrays

FAULTS = {
    "brighter": lambda X, rng: X + 4,
    "wider": lambda X, rng: 3 * X,
    "noisier": lambda X, rng: X + rng.normal(0, 3, X.shape),
    "alike": lambda X, rng: X + rng.normal(0, 3, X.shape[1]),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_odd_arrays_are_named_and_use_up_no_partition(fault):
    X, truth = planted(n_samples=40, n_genes=300)
    X[-3:] = fault(X[-3:], np.random.default_rng(0))
    found = ma.discover(pd.DataFrame(X).rename(index="s{}".format), replicates=0)
    assert found.odd_arrays.tolist() == ["s37", "s38", "s39"]
    assert repr(found).count("'s38'") == 1
    assert (found.labels[0][:37] == truth[:37]).all()
    assert found.labels[:37].sum().min() >= 3


def test_an_odd_array_is_given_its_class():
    X, truth = planted(n_samples=40, n_genes=300)
    X[[0, 39]] += 5
    found = ma.discover(X, n_partitions=1, replicates=0)
    assert found.odd_arrays.tolist() == [0, 39]
    assert misplaced(found, truth)[0] == 0


@pytest.mark.parametrize("n_markers", [15, 150])
def test_a_rare_class_is_not_taken_for_odd_arrays(n_markers):
    X = one_class(np.random.default_rng(0), 100, 400)
    X[:5, :n_markers] += 5 * (-1) ** np.arange(n_markers)
    found = ma.discover(X, n_partitions=1, replicates=0)
    assert not found.odd_arrays.isin(range(5)).any()
    assert misplaced(found, np.arange(100) < 5)[0] == 0


def test_a_class_is_found_under_the_arrays_levels_and_spreads():
    rng = np.random.default_rng(0)
    X, truth = planted(n_samples=40, n_genes=400)
    X = (X + rng.normal(0, 3, 400)) * rng.uniform(0.7, 1.3, (40, 1)) + rng.normal(0, 3, (40, 1))
    assert misplaced(ma.discover(X, n_partitions=1, replicates=0), truth)[0] == 0


def test_values_at_a_floor_stay_tied():
    """Else thousands of silent genes would rank the arrays by the shift that each was given."""
    rng = np.random.default_rng(0)
    X = (one_class(rng, 30, 400) + rng.normal(0, 3, 400) + rng.normal(0, 0.5, (30, 1))).clip(-1)
    arrays = Arrays.of(as_matrix(X))
    assert len(np.unique(arrays.values[arrays.logs == -1])) == 1


def test_thresholds_are_in_the_given_units():
    X = 2 ** (planted(n_genes=300)[0] + 8)
    found = ma.discover(X, n_partitions=1, replicates=0)
    expected = ma.tnom(X, found.labels[0])["threshold"][found.genes(0).index]
    assert np.median(found.genes(0)["threshold"] / expected) == pytest.approx(1, abs=0.2)


def test_a_class_that_shifts_every_ratio_is_not_taken_for_spread():
    X, truth = one_class(np.random.default_rng(0), 40, 400), np.arange(40) < 15
    X[truth] += 2 * (-1) ** np.arange(400)
    assert misplaced(ma.discover(X, n_partitions=1, replicates=0), truth)[0] == 0


def test_the_ends_of_a_gradient_are_not_shrunk_as_noisy():
    """That would pile them up, as if they were two classes."""
    rng, gradient = np.random.default_rng(0), np.linspace(-1, 1, 20) ** 3
    X = np.outer(gradient, rng.normal(0, 3, 2000)) + rng.normal(size=(20, 2000))
    arrays = Arrays.of(as_matrix(X))
    shrinkage = arrays.values.std(axis=0) / arrays.logs.std(axis=0)
    assert shrinkage[[0, -1]].min() > 0.96
