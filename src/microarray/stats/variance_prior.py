"""The scaled inverse chi-square prior of the genes' variances, fitted to all genes.

Smyth (2004), section 6.2, matches the moments of the log variances. Phipson et al. (2016)
match Winsorised moments instead, and shrink genes with outlying variances less.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError
from microarray.stats.distributions import (
    LEAST_P,
    f_upper,
    f_with_lower,
    f_with_upper,
    log_f_density,
    log_f_upper,
)
from microarray.stats.moments import quotient
from microarray.stats.smoothing import lowess, natural_spline_basis

# The shares of the lowest and the highest variances that the robust fit Winsorises.
_TAILS = np.array([0.05, 0.1])
_LOWESS_SPAN = 0.4


class Prior(NamedTuple):
    """Each field is one number, or one per gene, or one per permutation."""

    df: Any
    variance: Any

    def posterior(self, squares: Floats, df: Floats) -> Floats:
        """Each gene's variance, from its residual sum of squares, shrunk towards the prior's."""
        with np.errstate(invalid="ignore"):
            gene_share = df / (df + self.df)
        return gene_share / np.maximum(df, 1) * squares + (1 - gene_share) * self.variance

    def moderated_f(self, mean_square: Floats, squares: Floats, df: Floats) -> Floats:
        """The tested mean square over the posterior variance. Of one effect, it is t²."""
        return quotient(mean_square, self.posterior(squares, df))


def fit_prior(
    squares: Floats, df: Floats, intensity: Floats | None = None, robust: bool = False
) -> Prior:
    """Fit to the residual sums of squares that have df > 0; follow `intensity` if it is given."""
    variance = squares / np.maximum(df, 1)
    informative = df > 0
    if np.count_nonzero(informative) < 2:
        return Prior(0.0, float(variance[informative][0]) if informative.any() else np.nan)
    if intensity is not None and np.ptp(intensity[informative]) == 0:
        intensity = None
    if robust and np.count_nonzero(informative) > 1 / _TAILS.max() - 1:
        return _robust_prior(variance, df, intensity, informative)
    return _moment_prior(variance, df, intensity, informative)


def priors_by_row(
    squares: Floats, df: Floats, moments: tuple[Floats, float], floor: float
) -> Prior:
    """`fit_prior` for each row of permutations × genes, as columns.

    Every gene has df > 0, and `moments` are their `log_moments`.
    """
    variance = squares / df
    common = np.maximum(variance, floor, out=variance).mean(axis=1)
    bias, noise = moments
    logs = np.log(variance, out=variance)
    logs -= bias
    centre = logs.mean(axis=1)
    logs -= centre[:, None]
    spread = np.einsum("bg,bg->b", logs, logs) / (len(df) - 1)
    return Prior(*(field[:, None] for field in _matching_prior(centre, spread - noise, common)))


def variance_floor(variance: Floats) -> float:
    """Variances are raised to this, so that one of 0 has a logarithm."""
    return 1e-5 * float(np.median(variance) or 1)


def _moment_prior(variance: Floats, df: Floats, intensity: Floats | None, used: Bools) -> Prior:
    floored = np.maximum(variance[used], variance_floor(variance[used]))
    bias, noise = log_moments(df[used])
    unbiased = np.log(floored) - bias
    if intensity is None:
        return _matching_prior(unbiased.mean(), unbiased.var(ddof=1) - noise, floored.mean())
    centre, spread = _spline_trend(intensity, used, unbiased)
    return _matching_prior(centre, spread - noise, np.exp(centre))


def log_moments(df: Floats) -> tuple[Floats, float]:
    """The bias of each log variance, and their mean sampling variance."""
    which, distinct = pd.factorize(df, use_na_sentinel=False)
    halves = distinct / 2
    return (special.digamma(halves) - np.log(halves))[which], special.zeta(2, halves)[which].mean()


def _matching_prior(centre: Any, excess: Any, common: Any) -> Prior:
    """`excess` is the log variances' spread beyond sampling; without any, all are `common`."""
    varies = excess > 0
    half = _inverse_trigamma(np.where(varies, excess, 1))
    variance = np.exp(centre + special.digamma(half) - np.log(half))
    return Prior(np.where(varies, 2 * half, np.inf)[()], np.where(varies, variance, common)[()])


def _spline_trend(intensity: Floats, used: Bools, y: Floats) -> tuple[Any, float]:
    """The curve at every gene, and the variance about it."""
    x = intensity[used]
    n_knots = min(1 + sum(len(x) >= least for least in (3, 6, 30)), len(np.unique(x)))
    if n_knots < 2:
        return y.mean(), y.var(ddof=1)
    basis = natural_spline_basis(intensity, np.unique(np.quantile(x, np.linspace(0, 1, n_knots))))
    coefficients, _, rank, _ = np.linalg.lstsq(basis[used], y)
    curve = basis @ coefficients
    return curve, np.sum((y - curve[used]) ** 2) / (len(y) - rank)


def _inverse_trigamma(value: Floats) -> Floats:
    """Newton's method on 1 / trigamma, which is nearly straight (Smyth 2004, appendix)."""
    x = 0.5 + 1 / value
    for _ in range(100):
        trigamma = special.zeta(2, x)
        step = trigamma * (trigamma / value - 1) / (2 * special.zeta(3, x))
        x = x + step
        if (np.abs(step) <= 1e-9 * x).all():
            break
    return x


def _bisect(rising: Callable[[float], Any], low: float, high: float) -> float:
    """A root to the last bits. Importing scipy.optimize would take longer than the whole fit."""
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return float(middle)


def _robust_prior(variance: Floats, df: Floats, intensity: Floats | None, used: Bools) -> Prior:
    floored, used_df = variance[used], df[used]
    if (typical := np.median(floored)) == 0:
        raise InputError("Most genes have no variance within groups, so `robust` can't be used.")
    floored = np.maximum(floored, 1e-12 * typical)
    x = None if intensity is None else intensity[used]
    plain = _moment_prior(floored, used_df, x, np.ones(len(floored), dtype=bool))
    df1 = float(used_df.max())
    z = np.log(plain.variance * _at_common_df(floored / plain.variance, used_df, df1, plain.df))

    trimmed = int(_TAILS[1] * len(z))
    trend = np.sort(z)[trimmed:-trimmed].mean() if x is None else lowess(x, z, _LOWESS_SPAN)
    clipped = np.clip(z - trend, *np.quantile(z - trend, [_TAILS[0], 1 - _TAILS[1]]))
    df2 = _matching_df(clipped.var(ddof=1), df1, plain.df)
    if df2 is None:
        df2 = shrunk_df = np.inf
        level = np.log(plain.variance)
    else:
        level = trend + clipped.mean() - _winsorised_moments(df1, df2)[0]
        shrunk_df = _df_of_outliers(np.exp(z - level), df1, df2)

    prior_df = np.full(len(df), df2)
    prior_df[used] = shrunk_df
    if intensity is not None and x is not None:
        order = np.argsort(x)
        level = np.interp(intensity, x[order], level[order])
    return Prior(prior_df, np.exp(level))


def _at_common_df(f: Floats, df: Floats, common: float, df2: float) -> Floats:
    """The F values that would have the same tail probabilities at the `common` df."""
    fewer = df < common
    given, given_df = f[fewer], df[fewer]
    upper = f_upper(given, given_df, df2)
    lower = (
        special.chdtr(given_df, given * given_df)
        if np.isinf(df2)
        else special.fdtr(given_df, df2, given)
    )
    moved = f.copy()
    moved[fewer] = np.where(
        upper < lower,
        f_with_upper(np.minimum(upper, 0.5), common, df2),
        f_with_lower(np.clip(lower, LEAST_P, 0.5), common, df2),
    )
    return moved


def _matching_df(spread: float, df1: float, least: float) -> float | None:
    """The prior df, at least `least`, that gives this Winsorised variance; None if none does."""
    if spread <= _winsorised_moments(df1, np.inf)[1]:
        return np.inf
    if np.isinf(least):
        return None
    if spread >= _winsorised_moments(df1, least)[1]:
        return least
    return 1 / _bisect(lambda r: _winsorised_moments(df1, 1 / r)[1] - spread, 1e-9, 1 / least)


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)


def _winsorised_moments(df1: float, df2: float) -> tuple[float, float]:
    """The mean and variance of log F, with both tails moved in to their quantiles."""
    ends = np.log([f_with_lower(_TAILS[0], df1, df2), f_with_upper(_TAILS[1], df1, df2)])
    half = (ends[1] - ends[0]) / 2
    inside = ends.mean() + half * _NODES
    z = np.append(inside, ends)
    mass = np.append(half * _WEIGHTS * log_f_density(inside, df1, df2), _TAILS)
    mean = mass @ z
    return mean, mass @ (z - mean) ** 2


def _df_of_outliers(f: Floats, df1: float, df2: float) -> Any:
    """Each gene's prior df: less than `df2` as far as its variance is too large to belong."""
    n = len(f)
    order = np.argsort(-f, kind="stable")
    falling = f[order]
    ranks = (np.searchsorted(-falling, -falling) + np.searchsorted(-falling, -falling, "right")) / 2
    log_tail = log_f_upper(falling, df1, df2)
    belongs = np.exp(np.minimum(log_tail - np.log(ranks / n), 0))
    if (belongs == 1).all():
        return df2
    if np.isinf(df2):
        df = np.where(belongs < 1, belongs * n * df1, np.inf)
    else:
        # Two steps towards the df at which the largest variance would be the median.
        outlier_df = df2
        for _ in range(2):
            outlier_df *= np.log(0.5) / log_f_upper(falling[:1], df1, outlier_df)[0]
        df = belongs * df2 + (1 - belongs) * outlier_df
        running_mean = df.cumsum() / np.arange(1, n + 1)
        df[: running_mean.argmin() + 1] = running_mean.min()
    by_gene = np.empty(n)
    by_gene[order] = np.maximum.accumulate(df)
    return by_gene
