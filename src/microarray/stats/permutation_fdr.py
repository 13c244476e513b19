"""Error rates from the statistics of all genes under permutation."""

import math

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.stats.permutations import PermutationPlan

_MOST_FOR_A_LEVEL = 100_000


def expected_false(
    reaching: Floats | Ints, defined: float, called: Ints, plan: PermutationPlan
) -> Floats:
    """The mean count per permutation at each gene's bar, out of `defined` null statistics.

    The real labels are one of the permutations, so it is never 0. Permutations that leave a gene
    without values in a group do not thin the null out.
    """
    total = reaching * (plan.count * len(called) / max(defined, 1))
    return total / plan.count if plan.exact else (total + called) / (plan.count + 1)


def step_down(p: Floats) -> Floats:
    """Raise each gene's family-wise p-value to those of stronger genes, which come after it."""
    return np.maximum.accumulate(p[::-1])[::-1]


def enough_permutations(usual: int, level: float) -> int:
    """No adjusted p-value is below 1 / permutations, so a strict level needs more of them."""
    return max(usual, min(math.ceil(10 / level), _MOST_FOR_A_LEVEL))
