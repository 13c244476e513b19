"""How many genes random labels would give each score."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from microarray.core.arrays import Floats, Ints
from microcore.tnom_null import log_cdf_with_gaps

# Shuffled labels peak at loose thresholds, and would drown real signal there.
SHARP_P = 0.001
# Values missing at random seldom make a score more than twice as likely as it is on average.
_LOG_LEEWAY = np.log(2)


class SharpScores(NamedTuple):
    """The scores that the test statistic counts. They do not depend on the labels."""

    handicaps: Ints  # by gene: errors added to its score, since a sparse gene makes few anyway
    log_p: Floats  # by score: ln of the expected share of genes that do as well, so handicapped


@dataclass(frozen=True, eq=False)
class Expectation:
    """The tie-free null of TNoM for two class sizes. Ties only lower it, so it is safe."""

    sizes: Ints  # the distinct numbers of values that genes have
    log_cdfs: Floats  # sizes × scores: ln P(TNoM ≤ score, and both classes have a value)

    @classmethod
    def of(cls, n_ones: int, n_zeros: int, present: Ints) -> Self:
        """For genes that have `present` values each, two at least."""
        sizes = np.unique(present)
        return cls(sizes, np.stack([log_cdf_with_gaps(n_ones, n_zeros, size) for size in sizes]))

    def log_chance(self, present: Ints) -> Floats:
        """ln of the expected share, among these testable genes, with TNoM ≤ each score."""
        return self._average(self.log_cdfs - self.log_cdfs[:, -1:], present)

    def sharp(self, present: Ints) -> SharpScores:
        """Line the genes up so that each one's last counted score has a chance of `SHARP_P`.

        In a small study no score is that rare; a typical gene's score of 0 then sets the limit.
        """
        testable = self.log_cdfs - self.log_cdfs[:, -1:]
        typical = np.searchsorted(self.sizes, np.median(present))
        limit = max(np.log(SHARP_P), testable[typical, 0]) + 1e-9
        n_sharp = np.count_nonzero(testable <= limit, axis=1)
        handicaps = n_sharp.max() - n_sharp
        own_scores = np.arange(n_sharp.max()) - handicaps[:, None]
        shifted = np.take_along_axis(self.log_cdfs, own_scores.clip(0), axis=1)
        return SharpScores(
            handicaps[np.searchsorted(self.sizes, present)],
            self._average(np.where(own_scores < 0, -np.inf, shifted), present),
        )

    def earned(self, present: Ints, log_p: Floats) -> Ints:
        """The least score that each gene's p-value would go with, were values missing at random.

        A class that lacks most of a gene's values gives it a low score for nothing.
        """
        scores = np.empty(len(present), dtype=np.intp)
        for size, log_cdf in zip(self.sizes, self.log_cdfs, strict=True):
            own = present == size
            scores[own] = np.searchsorted(log_cdf - log_cdf[-1] + _LOG_LEEWAY, log_p[own])
        return scores

    def _average(self, log_cdfs: Floats, present: Ints) -> Floats:
        genes = np.bincount(np.searchsorted(self.sizes, present), minlength=len(self.sizes))
        terms = log_cdfs[genes > 0] + np.log(genes[genes > 0] / len(present))[:, None]
        return np.minimum(0, np.logaddexp.reduce(terms, axis=0))
