"""SAM's s0, which keeps genes with tiny variances from leading the list."""

import numpy as np

from microarray.core.arrays import Floats

_CANDIDATES = np.linspace(0, 1, 21)
_WINDOWS = 100
# With fewer genes the windows are too thin to compare, and samr takes the 5th percentile.
_LEAST_GENES = 500


def choose_s0(effect: Floats, error: Floats) -> float:
    """The percentile of `error` at which the spread of d depends least on `error`."""
    if not error.any():
        return 0.0
    order = np.argsort(error)
    effect, error = effect[order], error[order]
    edges = np.unique(np.quantile(error, np.linspace(0, 1, _WINDOWS + 1)))
    if len(error) < _LEAST_GENES or len(edges) < 3:
        return float(np.quantile(error, 0.05) or np.quantile(error[error > 0], 0.05))

    offsets = np.quantile(error, _CANDIDATES)
    offsets[0] = 0
    with np.errstate(divide="ignore"):
        scores = effect / (error + offsets[:, None])
    windows = np.split(scores, np.searchsorted(error, edges[1:-1], side="right"), axis=1)
    with np.errstate(invalid="ignore"):
        spreads = np.array([_median_deviation(window) for window in windows if window.size])
        variation = spreads.std(axis=0) / spreads.mean(axis=0)
    best = np.where(np.isnan(variation), np.inf, variation).argmin()
    return float(np.quantile(error[error > 0], _CANDIDATES[best]))


def _median_deviation(rows: Floats) -> Floats:
    return _median(np.abs(rows - _median(rows)[:, None]))


def _median(rows: Floats) -> Floats:
    """On short rows, several times as fast as `np.median`."""
    rising, n = np.sort(rows, axis=1), rows.shape[1]
    return (rising[:, (n - 1) // 2] + rising[:, n // 2]) / 2
