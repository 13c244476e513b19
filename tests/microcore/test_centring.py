import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microcore.centring import centre
from microcore.simd import simd_levels


def incomplete(shape):
    rng = np.random.default_rng(shape)
    values = 5 + rng.normal(size=shape)
    values[:, :-1][rng.random((shape[0], shape[1] - 1)) < 0.2] = np.nan
    return values


@pytest.mark.parametrize("shape", [(1, 1), (3, 130), (17, 9), (530, 16)])
def test_rows_follow_the_definition_in_every_order_and_at_every_level(shape):
    values = incomplete(shape)
    found = centre(values)
    expected = values - np.nanmean(values, axis=1, keepdims=True)
    assert_allclose(found[0], expected, atol=1e-13)
    assert_array_equal(found[1], (~np.isnan(values)).sum(axis=1))
    assert_allclose(found[2], np.nanmean(values, axis=1))
    assert_allclose(found[3], np.nansum(expected**2, axis=1))
    for level in simd_levels():
        for given in np.asfortranarray(values), np.repeat(values, 2, axis=1)[:, ::2]:
            for own, first in zip(centre(given, simd=level), found, strict=True):
                assert_array_equal(own, first)


def test_options():
    values = incomplete((20, 30)) * 1e-200
    rows, _, _, squares = centre(values, 0, 1e200, normalise=True, at_mean=False)
    expected = np.nan_to_num(values * 1e200)
    assert_allclose(squares, (expected**2).sum(axis=1))
    assert_allclose(rows, expected / np.linalg.norm(expected, axis=1, keepdims=True))


def test_constant_empty_and_far_rows():
    values = [[np.nan, 0.1, 0.1, 0.1], [np.nan] * 4, [2.0**52, 2.0**52 + 1, np.nan, np.nan]]
    rows, counts, means, _ = centre(values, 0, normalise=True)
    assert_array_equal(rows[:2], 0)
    assert_allclose(rows[2], [-(0.5**0.5), 0.5**0.5, 0, 0])
    assert_array_equal(counts, [3, 0, 2])
    assert_array_equal(means[:2], [0.1, np.nan])
