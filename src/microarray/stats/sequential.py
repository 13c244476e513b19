"""Tests by simulation that stop once their result is plainly not significant."""

import numpy as np

from microarray.core.arrays import Bools, Floats

# A test stops once its p-value is sure to be above this.
HOPELESS = 0.1


def sequential_p_values(as_good: Bools, replicates: int) -> Floats:
    """Besag and Clifford's (1991) p-value for each column, then their running maximum.

    A column stops at its h-th replicate that is as good, the l-th of all, with p = h / l.
    """
    enough = enough_to_stop(replicates)
    counts = as_good.cumsum(axis=0)
    stopped = enough / ((counts >= enough).argmax(axis=0) + 1)
    p_values = np.where(counts[-1] >= enough, stopped, (counts[-1] + 1) / (len(counts) + 1))
    return np.maximum.accumulate(p_values)


def enough_to_stop(replicates: int) -> int:
    """With this many replicates as good, p is above `HOPELESS` whatever the others bring."""
    return max(5, int(HOPELESS * replicates) + 1)
