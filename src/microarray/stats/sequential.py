"""Tests by simulation that stop once their answer is plain."""

import math
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats

USUAL_DRAWS = 99
# A test stops once its p-value is sure to be above this.
HOPELESS = 0.1
# So many draws, of which none is as good as the data, give p = 0.025.
_UNBEATEN = 39


class SequentialTest(NamedTuple):
    """Up to `planned` draws. They end once p is hopeless (Besag and Clifford 1991).

    With `ends_unbeaten`, they also end if the first 39 all do worse than the data.
    """

    planned: int
    ends_unbeaten: bool = False

    @property
    def enough(self) -> int:
        """With this many draws as good, p is above `HOPELESS` whatever the others bring."""
        return max(5, int(HOPELESS * self.planned) + 1)

    def has_ended(self, as_good: Bools) -> bool:
        """For draws × findings, of which each stands only if those before it do."""
        for column in as_good.T:
            if not self._ends(column).any():
                return False
            if self.p_value(column) > HOPELESS:
                break
        return True

    def p_values(self, as_good: Bools) -> Floats:
        """Of draws × findings. None is less than an earlier finding's."""
        return np.maximum.accumulate([self.p_value(column) for column in as_good.T])

    def p_value(self, as_good: Bools) -> float:
        """The chance of a run with as few good draws, or of one that ends unbeaten."""
        ends = self._ends(as_good)
        drawn = int(ends.argmax()) + 1 if ends.any() else len(as_good)
        good = int(as_good[:drawn].sum())
        if good == self.enough:  # The last draw was bound to be good, so it tells nothing.
            good, drawn = good - 1, drawn - 1
        # Under the null hypothesis all counts are equally likely, and so are all their places.
        later = max(drawn - _UNBEATEN, 0) * self.ends_unbeaten
        more_but_late = math.comb(later, good + 1) / math.comb(drawn + 1, good + 1)
        return (good + 1) / (drawn + 1) + more_but_late / (_UNBEATEN + 1)

    def _ends(self, as_good: Bools) -> Bools:
        good, drawn = np.cumsum(as_good), np.arange(1, len(as_good) + 1)
        return (good >= self.enough) | (self.ends_unbeaten & (good == 0) & (drawn >= _UNBEATEN))
