"""Several samples of one subject, by a consensus correlation (Smyth, Michaud and Scott 2005)."""

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.parallel import map_slices
from microarray.stats.hypotheses import orthonormal
from microcore.least_squares import subject_correlations

_TRIM = 0.15
_MARGIN = 0.01  # kept from the correlations at which the samples' covariance is singular


def consensus_correlation(
    values: Floats, basis: Floats, subjects: Ints, weights: Floats | None, n_jobs: int | None
) -> float:
    """The trimmed mean of the genes' REML correlations on the atanh scale; 0 if none has one."""
    least = _MARGIN - 1 / (np.bincount(subjects).max() - 1)

    def of_some(genes: slice) -> Floats:
        own = None if weights is None else weights[:, genes].T
        return subject_correlations(values[:, genes].T, basis, subjects, least, 1 - _MARGIN, own)

    parts = map_slices(of_some, values.shape[1], len(values), n_jobs, rows_per_slice=500)
    each = np.concatenate(list(parts))
    each = np.sort(np.arctanh(each[~np.isnan(each)]))
    cut = int(_TRIM * len(each))
    return float(np.tanh(each[cut : len(each) - cut].mean())) if len(each) else 0.0


def means_by(table: Floats, codes: Ints) -> Floats:
    """The mean of the rows that share each code, over the values that they have."""
    return pd.DataFrame(table).groupby(codes).mean().to_numpy()


def whiten(table: Floats, subjects: Ints, correlation: float) -> Floats:
    """Rows that are independent and of equal variance, if a subject's had this correlation."""
    means = means_by(table, subjects)[subjects]
    between = 1 + (np.bincount(subjects)[subjects, None] - 1) * correlation
    return (table - means) / np.sqrt(1 - correlation) + means / np.sqrt(between)


def between_share(basis: Floats, n_tested: int, subjects: Ints, correlation: float) -> float:
    """How much of the variance of the last rows' coefficients lies between subjects."""
    tested = orthonormal(whiten(basis.T, subjects, correlation))[-n_tested:].T
    return float(np.sum(means_by(tested, subjects)[subjects] ** 2) / n_tested)
