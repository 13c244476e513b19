import mpmath
import numpy as np
import pytest

from microcore.binomial import log_tail


def by_mpmath(observed, n, log_p):
    """Sum the side that lies away from the mean, until its terms stop counting."""
    with mpmath.workdps(60):
        p = mpmath.exp(log_p)
        upper = observed > n * p
        total = mpmath.mpf(0)
        for k in range(observed, n + 1) if upper else range(observed - 1, -1, -1):
            term = mpmath.binomial(n, k) * p**k * (1 - p) ** (n - k)
            total += term
            if term < total * 1e-18:
                break
        return float(mpmath.log(total) if upper else mpmath.log1p(-total))


@pytest.mark.parametrize("n", [1, 2, 29, 31, 7129, 1_000_000])
@pytest.mark.parametrize("log_p", [-2000, -30, -9.2, -3, -0.69, -0.01, -1e-12])
def test_tails_match_mpmath(n, log_p):
    mean = n * np.exp(log_p)
    near = mean + np.array([-5, -1, 0, 1, 3, 30]) * np.sqrt(mean * -np.expm1(log_p) + 1)
    if n > 10_000 and mean > 1000:
        near = near[[0, -1]]
    for observed in {1, 2, 293, n // 3, n - 1, n, *near.astype(int).tolist()}:
        if 1 <= observed <= n:
            expected = by_mpmath(observed, n, log_p)
            assert log_tail(observed, n, log_p) == pytest.approx(expected, rel=1e-10, abs=1e-300)


def test_certain_and_impossible_counts():
    tails = log_tail([0, 0, 6, 1, 5], 5, [-1, -np.inf, -1, -np.inf, 0])
    assert tails.tolist() == [0, 0, -np.inf, -np.inf, 0]


@pytest.mark.parametrize(
    "arguments",
    [(-1, 5, -1), (1.5, 5, -1), (1, 1e15, -1), (1, 5, 0.1), (1, 5, np.nan), (None,) * 3],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError):
        log_tail(*arguments)
