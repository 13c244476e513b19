import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from microarray.stats.distributions import LEAST_P, t_two_sided

SIZES = np.array([0.01, 0.5, 1, 2, 5, 12, 30])


@pytest.mark.parametrize("df", [1, 3.7, 126, 2000.5])
def test_the_tail_of_t_matches_mpmath(df):
    with mpmath.workdps(60):
        places = [df / (df + mpmath.mpf(t) ** 2) for t in SIZES]
        expected = [float(mpmath.betainc(df / 2, 0.5, 0, x, regularized=True)) for x in places]
    assert_allclose(t_two_sided(-SIZES, np.full(len(SIZES), df)), expected, rtol=1e-10)


def test_the_tail_of_t_at_its_limits():
    assert_allclose(t_two_sided(SIZES, np.inf), 2 * special.ndtr(-SIZES))
    assert_allclose(t_two_sided(np.array([0, np.inf, np.nan]), 5), [1, LEAST_P, np.nan])
