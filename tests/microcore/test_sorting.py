import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from microcore.sorting import mid_ranks, sort_rows


def check(values):
    order, cuts, present = sort_rows(values)
    expected = np.sort(values, axis=1)
    assert (np.sort(order, axis=1) == np.arange(values.shape[1])).all()
    assert_array_equal(np.take_along_axis(values, order, axis=1), expected)
    assert_array_equal(present, (~np.isnan(values)).sum(axis=1))
    following = np.c_[expected[:, 1:], np.full(len(values), np.nan)]
    assert_array_equal(cuts, (expected != following) & ~np.isnan(expected))


@given(arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_any_doubles(values):
    check(values)


def test_an_outlier_that_crowds_the_rest_together():
    values = np.random.default_rng(0).normal(size=(3, 5000)).round(3)
    values[:, 0] = 1e300, -1e12, np.inf
    check(values)


def test_values_that_differ_in_the_last_bit():
    values = 1 + np.random.default_rng(0).integers(4, size=(5, 200)) * np.finfo(float).eps
    values[:, :3] = 0.0, -0.0, 9
    check(values)


@pytest.mark.parametrize("values", [None, [1, 2], np.empty((3, 0)), np.empty((0, 1_000_001))])
def test_bad_shapes_are_refused(values):
    with pytest.raises(ValueError, match="genes × samples"):
        sort_rows(values)


@pytest.mark.parametrize("n", [1, 2, 9, 300])
def test_mid_ranks_match_scipy(n):
    rng = np.random.default_rng(n)
    values = rng.choice([np.nan, -np.inf, *range(n // 2)], (40, n))
    expected = np.nan_to_num(rankdata(values, axis=1, nan_policy="omit"))
    assert mid_ranks(values).tolist() == expected.tolist()
