import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microarray.stats.moments import medians, quantiles


@pytest.mark.parametrize("width", [1, 2, 7, 1500, 9001])
@pytest.mark.parametrize("shares", [[0], [0.5], [0.95], [1], [0.05, 0.5, 0.75]])
def test_quantiles_match_numpy(width, shares):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(20, width))
    rows[::2] = rows[::2].round(1)
    rows[rng.random(rows.shape) < np.linspace(-0.5, 1, 20)[:, None]] = np.nan
    with warnings.catch_warnings(action="ignore"):  # of rows without a value
        expected, middle = np.nanquantile(rows, shares, axis=1).T, np.nanmedian(rows, axis=1)
    assert_allclose(quantiles(rows, shares), expected, atol=1e-14)
    assert_array_equal(medians(rows, axis=1), middle)
    assert_array_equal(medians(rows.T.copy(), axis=0), middle)
