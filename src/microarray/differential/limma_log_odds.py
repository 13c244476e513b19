"""The posterior log-odds that a gene differs: Smyth (2004), sections 5 and 6.3."""

import math

import numpy as np

from microarray.core.arrays import Floats
from microarray.stats.distributions import LEAST_P, f_with_upper
from microarray.stats.variance_prior import Prior

_DIFFERING = 0.01  # the share of genes that is assumed to differ
_EFFECT_SD_LIMITS = np.array([0.1, 4.0])  # of their log2 fold changes


def log_odds(t: Floats, p: Floats, df: Floats, unscaled: Floats, prior: Prior) -> Floats:
    """`unscaled` is the variance of each gene's effect at a residual variance of 1."""
    if np.isnan(t).all():
        return np.full(len(t), np.nan)
    limits = _EFFECT_SD_LIMITS**2 / np.median(prior.variance)
    ratio = 1 + _effect_variance(t, p, df, unscaled, limits) / unscaled
    gain = t**2 * (1 - 1 / ratio)
    evidence = np.where(
        prior.df > 1e6, gain / 2, (1 + df) / 2 * np.log1p(gain / (t**2 / ratio + df))
    )
    return math.log(_DIFFERING / (1 - _DIFFERING)) - np.log(ratio) / 2 + evidence


def _effect_variance(t: Floats, p: Floats, df: Floats, unscaled: Floats, limits: Floats) -> float:
    """The unscaled variance of true effects that puts the top genes' t at their ranks."""
    tested = np.flatnonzero(~np.isnan(t))
    count = math.ceil(_DIFFERING / 2 * len(tested))
    share = max(count / len(tested), _DIFFERING)
    leading = tested[p[tested] <= np.partition(p[tested], count - 1)[count - 1]]
    top = leading[np.lexsort((-np.abs(t[leading]), p[leading]))[:count]]

    common = float(df[tested].max())
    as_is = (df[top] == common) | (p[top] <= LEAST_P)
    squares = np.where(as_is, t[top] ** 2, f_with_upper(p[top], 1, common))
    wanted = ((np.arange(count) + 0.5) / len(tested) - (1 - share) * p[top]) / share
    beyond = wanted > p[top]
    variances = np.zeros(count)
    variances[beyond] = unscaled[top[beyond]] * (
        squares[beyond] / f_with_upper(wanted[beyond], 1, common) - 1
    )
    return float(np.clip(variances, *limits).mean())
