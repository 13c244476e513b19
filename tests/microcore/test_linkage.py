import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linkage_oracle import assert_closest_pairs, later_rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from microcore.linkage import (
    METHODS,
    condensed_subset,
    farthest_distances,
    linkage_matrix,
    matrix_linkage,
    single_linkage,
)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [2, 3, 26, 257, 600])
def test_matrix_linkage_equals_scipy(method, n):
    distances = pdist(np.random.default_rng(n).normal(size=(n, 4)))
    expected = hierarchy.linkage(distances, method)
    assert_allclose(matrix_linkage(distances.copy(), method), expected, rtol=1e-12)
    if method == "single":
        assert_array_equal(single_linkage(n, later_rows(squareform(distances))), expected)


@given(st.integers(2, 40), st.integers(1, 5), st.integers(0, 999), st.sampled_from(METHODS))
def test_tied_merges_are_of_closest_pairs(n, levels, seed, method):
    distances = pdist(np.random.default_rng(seed).integers(levels, size=(n, 3)))
    assert_closest_pairs(matrix_linkage(distances.copy(), method), squareform(distances), method)


@given(st.integers(2, 60), st.integers(1, 40), st.integers(0, 999))
def test_tied_single_merges_are_of_closest_pairs(n, levels, seed):
    square = squareform(np.random.default_rng(seed).integers(levels, size=n * (n - 1) // 2))
    assert_closest_pairs(single_linkage(n, later_rows(square)), square, "single")


@given(st.lists(st.integers(1, 5), min_size=2, max_size=8))
def test_farthest_distances_follow_the_definition(sizes):
    square = squareform(pdist(np.random.default_rng(0).normal(size=(sum(sizes), 2))))
    groups = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    expected = [square[np.ix_(a, b)].max() for k, a in enumerate(groups) for b in groups[k + 1 :]]
    assert_array_equal(farthest_distances(sizes, later_rows(square)), expected)


def test_a_subset_has_the_distances_of_its_items_in_their_order():
    points, items = np.random.default_rng(0).normal(size=(9, 2)), [7, 0, 8, 3]
    assert_array_equal(condensed_subset(squareform(pdist(points)), items), pdist(points[items]))


def test_an_exception_in_the_report_stops_the_work():
    def report(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        matrix_linkage(np.ones(6), "average", report)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_distances_that_change_under_way_raise(value):
    distances = pdist(np.random.default_rng(0).normal(size=(600, 2)))
    with pytest.raises(ValueError, match="changed"):
        matrix_linkage(distances, "complete", lambda done: distances.fill(value))


@pytest.mark.parametrize(
    "call",
    [
        lambda: matrix_linkage(None, "single"),
        lambda: matrix_linkage(np.ones(0), "single"),
        lambda: matrix_linkage(np.ones(4), "single"),
        lambda: matrix_linkage(np.ones(3, np.float32), "single"),
        lambda: matrix_linkage(np.ones(3), "median"),
        *(
            lambda bad=bad: matrix_linkage(np.array([1, bad, 1.0]), "ward")
            for bad in (np.nan, np.inf, -1, 1e200)
        ),
        lambda: single_linkage(1, []),
        lambda: single_linkage(3, None),
        lambda: single_linkage(3, [[1]]),
        lambda: single_linkage(3, [[1], [1]]),
        lambda: single_linkage(2, [[1], [1, 2]]),
        lambda: single_linkage(3, [[np.nan], [np.nan, np.nan]]),
        lambda: farthest_distances([], []),
        lambda: farthest_distances([2, 0], [[1]]),
        lambda: farthest_distances([2, 1], [[1]]),
        lambda: farthest_distances([1, 1], [[1], [1, 2]]),
        lambda: linkage_matrix([[0, 2]], [1]),
        lambda: linkage_matrix([[0, -1]], [1]),
        lambda: linkage_matrix([[0, 1], [1, 0]], [1, 2]),
        lambda: linkage_matrix(None, None),
    ],
)
def test_bad_arguments_raise(call):
    with pytest.raises((ValueError, TypeError)):
        call()
