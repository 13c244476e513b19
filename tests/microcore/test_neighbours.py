import numpy as np
import pytest
from numpy.testing import assert_array_equal

from microcore.neighbours import Neighbours
from microcore.simd import simd_levels


def by_definition(values, row, k, least):
    squares = (values - values[row]) ** 2
    shared = (~np.isnan(squares)).sum(axis=1)
    distances = np.nansum(squares, axis=1) / np.maximum(shared, 1)
    usable = (shared > 0) & ((~np.isnan(values)).sum(axis=1) >= least)
    others = [other for other in np.argsort(distances, kind="stable") if usable[other]]
    return sorted(([other for other in others if other != row] + [row] * k)[:k])


KINDS = {
    "levels": lambda rng, shape: rng.normal(size=shape) + 3 * rng.normal(size=(shape[0], 1)),
    "ties": lambda rng, shape: rng.integers(3, size=shape) / 4,
    "alike in single precision": lambda rng, shape: 1 + 1e-7 * rng.normal(size=shape),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (70, 12), (131, 37)])
@pytest.mark.parametrize("share", [0.05, 0.5])
def test_neighbours_follow_the_definition_at_every_level(kind, shape, share):
    rng = np.random.default_rng(shape)
    values = np.where(rng.random(shape) < share, np.nan, KINDS[kind](rng, shape))
    rows, k, least = rng.permutation(shape[0]), min(7, shape[0]), shape[1] / 2
    expected = [by_definition(values, row, k, least) for row in rows]
    for level in simd_levels():
        assert_array_equal(np.sort(Neighbours(values, least, level).nearest(rows, k)), expected)


@pytest.mark.parametrize("outlier", [1e9, 1e25, 1e90])
def test_an_outlier_does_not_blur_the_rest(outlier):
    values = np.random.default_rng(0).normal(size=(90, 20))
    values[0, 0] = outlier
    found = np.sort(Neighbours(values, 1).nearest(np.arange(1, 90), 5))
    assert_array_equal(found, [by_definition(values, row, 5, 1) for row in range(1, 90)])


def test_rows_stand_in_for_themselves_where_there_is_no_candidate():
    assert Neighbours(np.ones((3, 2)), 5).nearest([2, 0], 2).tolist() == [[2, 2], [0, 0]]
