"""Adjustment of p-values for the number of genes tested."""

import numpy as np

from microarray.arrays import Floats


def benjamini_hochberg(p: Floats) -> Floats:
    """q-values for a vector of p-values. A NaN stays NaN and is not counted as a test."""
    tested = np.flatnonzero(~np.isnan(p))
    falling = tested[np.argsort(p[tested])[::-1]]
    q = np.full(len(p), np.nan)
    q[falling] = np.minimum.accumulate(p[falling] * (len(tested) / np.arange(len(tested), 0, -1)))
    return q
