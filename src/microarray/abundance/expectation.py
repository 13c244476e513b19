"""How many genes random labels would give each score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from microarray.arrays import Floats, Ints
from microcore.tnom_null import log_cdf_with_gaps

# Shuffled labels peak at loose thresholds, and would drown real signal there.
SHARP_P = 0.001


@dataclass(frozen=True, eq=False)
class Expectation:
    """The tie-free null of TNoM for two class sizes. Ties only lower it, so it is safe."""

    sizes: Ints  # the distinct numbers of values that genes have
    log_cdfs: Floats  # sizes × scores: ln P(TNoM ≤ score, and both classes have a value)

    @classmethod
    def of(cls, n_ones: int, n_zeros: int, present: Ints) -> Self:
        """For genes that have `present` values each."""
        sizes = np.unique(present)
        return cls(sizes, np.stack([log_cdf_with_gaps(n_ones, n_zeros, size) for size in sizes]))

    def log_chance(self, present: Ints, *, given_testable: bool) -> Floats:
        """ln of the expected share, among these genes, of those with TNoM ≤ each score."""
        share = np.bincount(np.searchsorted(self.sizes, present), minlength=len(self.sizes))
        used = share > 0
        terms = self.log_cdfs[used] + np.log(share[used] / len(present))[:, None]
        if given_testable:
            terms -= self.log_cdfs[used, -1:]
        return np.minimum(0, np.logaddexp.reduce(terms, axis=0))

    def n_sharp(self, present: Ints) -> int:
        """How many scores, from 0, a typical gene reaches with a chance of `SHARP_P` at most."""
        typical = self.log_cdfs[np.searchsorted(self.sizes, np.median(present))]
        return max(1, int(np.count_nonzero(typical - typical[-1] <= np.log(SHARP_P))))
