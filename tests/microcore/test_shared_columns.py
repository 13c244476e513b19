import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microcore.shared_columns import MEASURES, SharedColumns
from microcore.simd import simd_levels


def by_definition(x, y, measure):
    both = ~np.isnan(x + y)
    x, y = x[both], y[both]
    if measure == "sqeuclidean":
        return ((x - y) ** 2).sum() / both.mean()
    if measure == "correlation":
        x, y = x - x.mean(), y - y.mean()
    return x @ y / np.sqrt((x @ x) * (y @ y))


def corrected(values, measure, first=0, simd=None):
    points = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    points = points if measure == "correlation" else np.nan_to_num(values)
    strip = points[first : first + 11] @ points[first:].T
    SharedColumns(points, values, measure, 3, simd).correct(strip, first)
    return strip


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("shape", "first"), [((2, 40), 0), ((13, 900), 0), ((275, 33), 8)])
def test_measures_follow_their_definitions_at_every_level(measure, shape, first):
    rng = np.random.default_rng(shape)
    values = np.where(rng.random(shape) < 0.35, np.nan, rng.normal(size=shape))
    strip = corrected(values, measure, first)
    later = np.triu_indices(len(strip), 1, strip.shape[1])
    pairs = values[first + np.transpose(later)]
    assert_allclose(strip[later], [by_definition(x, y, measure) for x, y in pairs], atol=1e-13)
    for level in simd_levels():
        assert_array_equal(corrected(values, measure, first, level), strip)


@pytest.mark.parametrize("measure", MEASURES)
def test_hidden_outliers_and_too_few_shared_columns_are_left_in_doubt(measure):
    nan = np.nan
    values = np.array([[1e9, 1, 2, 4, 3], [nan, 3, 1, 2, 5], [nan, nan, nan, 7, 1]])
    assert np.isnan(corrected(values, measure)[np.triu_indices(3, 1)]).all()


def test_a_strip_that_is_not_aligned_is_refused():
    shared = SharedColumns(np.ones((9, 3)), np.ones((9, 3)), "cosine", 2)
    with pytest.raises(ValueError, match="aligned"):
        shared.correct(np.ones((2, 8)), 1)
