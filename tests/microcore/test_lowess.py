import numpy as np
import pytest
from numpy.testing import assert_allclose

from microcore.lowess import lowess_points


@pytest.mark.parametrize("decimals", [1, 8])
def test_each_height_is_that_of_a_tricube_weighted_line(decimals):
    rng = np.random.default_rng(decimals)
    x = rng.normal(size=300).round(decimals)
    y = np.sin(2 * x) + rng.normal(0, 0.2, 300)
    for at, height in zip(*lowess_points(x, y, 0.3, 0), strict=True):
        apart = np.abs(x - at)
        weights = np.clip(1 - (apart / np.sort(apart)[89]) ** 3, 0, 1) ** 3
        assert_allclose(height, np.polyfit(x - at, y, 1, w=np.sqrt(weights))[1], atol=1e-6)


def test_points_at_one_place_give_their_mean():
    assert_allclose(lowess_points([2, 2, 2], [1, 2, 6], 0.3, 0), [[2], [3]])


@pytest.mark.parametrize(("x", "y"), [([], []), ([1, 2], [1]), ([1, np.nan], [1, 2])])
def test_bad_points_are_refused(x, y):
    with pytest.raises(ValueError, match="equally long"):
        lowess_points(x, y, 0.3)
