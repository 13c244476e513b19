"""Background correction by the normal-exponential model, and the quantiles that follow it.

An intensity is normal noise (mean mu, SD sigma) plus an exponential signal (mean alpha).
"""

from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microcore.quantiles import add_quantiles, assign_quantiles


class Normexp(NamedTuple):
    mu: float
    sigma: float
    alpha: float

    def signal(self, intensities: Floats) -> Floats:
        """The expected signal, given each intensity (Ritchie et al. 2007)."""
        from scipy.special import erfcx

        z = (intensities - self.mu) / self.sigma - self.sigma / self.alpha
        # Rounding leaves nothing of the sum far below the noise.
        return np.maximum(self.sigma * (z + np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))), 1e-6)


def check_range(intensities: Floats) -> None:
    if (np.abs(intensities) > 1e12).any():
        raise InputError("The file is damaged: its intensities are out of all range.")


def fit_normexp(intensities: Floats) -> Normexp:
    """By the saddle-point approximation to the likelihood (Silver et al. 2009)."""
    from scipy.optimize import minimize

    x = intensities[~np.isnan(intensities)]
    if not len(x) or x.min() == x.max():
        raise InputError("All its spots have the same intensity, or none.")
    # The search starts from the lowest twentieth, and works in units of their spread.
    start = max(np.quantile(x, 0.05), x[x > x.min()].min())
    unit = np.sqrt(np.mean((x[x < start] - start) ** 2))
    x, counts = np.unique((x - start) / unit, return_counts=True)  # most scanners give integers
    shares = counts / counts.sum()
    mean, bounds = (shares * x).sum(), [(None, None), (-15, 15)]
    given = x, shares, mean
    best = minimize(
        _misfit, np.zeros(2), given, jac=True, bounds=bounds, options={"ftol": 1e-12, "gtol": 1e-6}
    ).x
    edge, sigma = best[0], np.exp(best[1])
    alpha = _best_alpha(mean - edge, sigma)
    return Normexp(start + unit * (edge - sigma**2 / alpha), unit * sigma, unit * alpha)


def _misfit(parameters: Floats, x: Floats, shares: Floats, mean: float) -> tuple[float, Floats]:
    """Minus the mean log-likelihood and its gradient, in mu + sigma² / alpha and log sigma.

    With z = (x − edge) / sigma, the saddle point is at sigma / alpha − t standard units, where
    1 / t − t = z. The terms in t stand for the exact likelihood's log Φ(z), and hold no alpha.
    """
    edge, sigma = parameters[0], np.exp(parameters[1])
    alpha, z = _best_alpha(mean - edge, sigma), (x - edge) / sigma
    root = (np.abs(z) + np.sqrt(z * z + 4)) / 2
    t = np.where(z > 0, 1 / root, root)
    w = 1 / (1 + t * t)
    tail = shares * (np.log(w) / 2 - t * t / 2 + w * w * (3 / 4 - 5 / 6 * w))
    slope = shares * t * t * t * w * (1 + w + w * w * w * (3 - 5 * w))  # of `tail`, by z
    misfit = np.log(alpha) + (mean - edge) / alpha + (sigma / alpha) ** 2 / 2 - tail.sum()
    gradient = slope.sum() / sigma - 1 / alpha, (slope * z).sum() + (sigma / alpha) ** 2
    return misfit, np.array(gradient)


def _best_alpha(excess: float, sigma: float) -> float:
    """The positive root of alpha² − excess × alpha − sigma²."""
    root = (abs(excess) + np.hypot(excess, 2 * sigma)) / 2
    return float(root if excess > 0 else sigma**2 / root)


def log_quantiles(arrays: Floats) -> Floats:
    """log2 of arrays × probes after quantile normalisation, which is done in place."""
    total = np.zeros(arrays.shape[1])
    for array in arrays:
        add_quantiles(np.sort(array[~np.isnan(array)]), total)
    for array in arrays:
        known = array[present := ~np.isnan(array)]
        assign_quantiles(known, np.argsort(known), total / len(arrays))
        array[present] = known
    return np.log2(arrays, out=arrays)
