"""The surprise of a count of genes, were the genes independent."""

import numpy as np

from microarray.core.arrays import ArrayLike, Floats, Ints
from microarray.core.errors import InputError
from microcore.binomial import log_tail


def binomial_surprise(observed: ArrayLike, n: ArrayLike, p: ArrayLike) -> Floats:
    """−log10 P(Binomial(n, p) ≥ observed), broadcast, and finite however small the tail is.

    For genes this is a score, never a p-value, since genes are not independent.

    Examples
    --------
    >>> round(float(binomial_surprise(293, 7129, 1e-4)), 2)
    643.18
    """
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            log_p = np.log(np.asarray(p, dtype=float))
        return surprise(observed, n, log_p)[()]
    except (TypeError, ValueError) as error:
        raise InputError(f"In binomial_surprise, {error}.") from None


def surprise(observed: ArrayLike, n: ArrayLike, log_p: ArrayLike) -> Floats:
    """`binomial_surprise` for a probability given as its natural logarithm."""
    return np.asarray(np.abs(log_tail(observed, n, log_p)) / np.log(10))


def least_counts(target: float, n: int, log_p: Floats) -> Ints:
    """For each probability, the least count with a surprise of `target`; n + 1 if none has."""
    low, high = np.zeros(len(log_p), dtype=np.int64), np.full(len(log_p), n + 1)
    while (low < high).any():
        middle = (low + high) // 2
        # The margin keeps rounding from breaking a tie against the null.
        enough = surprise(middle, n, log_p) >= target * (1 - 1e-10)
        low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
    return high
