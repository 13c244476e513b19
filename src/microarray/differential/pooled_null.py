"""False discovery rates from the statistics of all genes under relabelling, pooled."""

import numpy as np

from microarray.arrays import Floats, Ints
from microarray.permutations import Relabellings


def count_reaching(null: Floats, bars: Floats) -> Ints:
    """How many of the `null` statistics reach each bar in size. NaN reaches none."""
    sizes = np.abs(null).ravel()
    sizes.sort()
    return np.searchsorted(sizes, np.inf, side="right") - np.searchsorted(sizes, bars)


def expected_false(reaching: Floats | Ints, called: Ints, plan: Relabellings) -> Floats:
    """The mean count per labelling. The real labels are one of them, so it is never 0."""
    return reaching / plan.count if plan.exact else (reaching + called) / (plan.count + 1)
