"""False discovery rates from the statistics of all genes under relabelling, pooled."""

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.stats.permutations import Relabellings


def count_reaching(null: Floats, bars: Floats) -> Ints:
    """How many of the `null` statistics reach each bar in size. NaN reaches none."""
    sizes = np.abs(null).ravel()
    sizes.sort()
    return np.searchsorted(sizes, np.inf, side="right") - np.searchsorted(sizes, bars)


def expected_false(
    reaching: Floats | Ints, defined: float, called: Ints, plan: Relabellings
) -> Floats:
    """The mean count per labelling at each gene's bar, out of `defined` null statistics.

    The real labels are one of the labellings, so it is never 0. Labellings that leave a gene
    without values in a group do not thin the null out.
    """
    total = reaching * (plan.count * len(called) / max(defined, 1))
    return total / plan.count if plan.exact else (total + called) / (plan.count + 1)
