"""Tails and quantiles of t and F that stay accurate far out, and at infinite df."""

from typing import Any

import numpy as np
from scipy import special

from microarray.core.arrays import Floats

LEAST_P = float(np.finfo(float).tiny)
"""p-values stop here rather than at 0."""


def t_two_sided(t: Floats, df: Floats) -> Floats:
    """P(|T| ≥ |t|)."""
    return np.maximum(2 * special.stdtr(df, -np.abs(t)), LEAST_P)


def f_upper(f: Any, df1: Any, df2: Any) -> Floats:
    """P(F ≥ f). An infinite `df2` gives the limit, a scaled chi-square."""
    endless = np.isinf(df2)
    p = np.nan if np.all(endless) else special.fdtrc(df1, np.where(endless, 1, df2), f)
    if np.any(endless):
        p = np.where(endless, special.chdtrc(df1, f * df1), p)
    return np.maximum(np.where(np.isinf(f), 0, p), LEAST_P)


def log_f_upper(f: Floats, df1: float, df2: float) -> Floats:
    """log P(F ≥ f), also where, for finite `df2`, the probability underflows."""
    log_p = np.log(f_upper(f, df1, df2))
    if np.isinf(df2):
        return log_p
    far = log_p < -600
    a, b, x = df2 / 2, df1 / 2, df2 / (df2 + df1 * f[far])
    # The incomplete beta function as a hypergeometric series (DLMF 8.17.8).
    leading = a * np.log(x) + b * np.log1p(-x) - np.log(a) - special.betaln(a, b)
    log_p[far] = leading + np.log(special.hyp2f1(a + b, 1, a + 1, x))
    return log_p


def f_with_upper(p: Any, df1: float, df2: Any) -> Floats:
    """The f with P(F ≥ f) = p."""
    a, b = df1 / 2, df2 / 2
    if np.ndim(df2) == 0 and np.isinf(df2):
        return special.gammainccinv(a, p) / a
    return b * special.betainccinv(a, b, p) / (a * special.betaincinv(b, a, p))


def f_with_lower(p: Any, df1: float, df2: float) -> Floats:
    """The f with P(F ≤ f) = p."""
    a, b = df1 / 2, df2 / 2
    if np.isinf(df2):
        return special.gammaincinv(a, p) / a
    return b * special.betaincinv(a, b, p) / (a * special.betainccinv(b, a, p))


def log_f_density(z: Floats, df1: float, df2: float) -> Floats:
    """The density of log F at z."""
    a, b = df1 / 2, df2 / 2
    if np.isinf(df2):
        return np.exp(a * (z + np.log(a)) - a * np.exp(z) - special.gammaln(a))
    odds = z + np.log(a / b)
    return np.exp(a * odds - (a + b) * np.logaddexp(0, odds) - special.betaln(a, b))
