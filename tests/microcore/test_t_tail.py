import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from microcore.t_tail import two_sided

SIZES = np.array([1e-9, 0.01, 0.5, 0.82, 1, 2, 2.64, 2.65, 3, 5, 12, 30])


@pytest.mark.parametrize("df", [0.1, 1, 2, 3.7, 10, 10.5, 31.9, 32, 126, 2000.5, 1e5])
def test_matches_mpmath(df):
    t = np.append(SIZES, [1e3, 1e4] if df < 50 else [])
    with mpmath.workdps(60):
        places = [df / (df + mpmath.mpf(own) ** 2) for own in t]
        expected = [float(mpmath.betainc(df / 2, 0.5, 0, x, regularized=True)) for x in places]
    assert_allclose(two_sided(-t, np.full(len(t), float(df))), expected, rtol=5e-13)


def test_matches_scipy_when_each_has_its_own_df():
    rng = np.random.default_rng(0)
    t, df = rng.normal(0, 4, 20_000), 10 ** rng.uniform(-1, 7, 20_000)
    assert_allclose(two_sided(t, df), 2 * special.stdtr(df, -abs(t)), rtol=1e-8)


@pytest.mark.parametrize("df", [1e17, 1e300, np.inf])
def test_very_many_df_give_the_normal(df):
    assert_allclose(two_sided(SIZES, np.full(len(SIZES), df)), 2 * special.ndtr(-SIZES), rtol=1e-11)


def test_edges():
    t = np.array([0, np.inf, -np.inf, np.nan, 1, 1, 1, 1e100])
    df = np.array([5, 5, np.inf, 5, 0, -1, np.nan, 50])
    assert_array_equal(two_sided(t, df), [1, 0, 0, np.nan, np.nan, np.nan, np.nan, 0])
