"""Read counts: which genes have enough of them, and how large each library effectively is."""

import math
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, counted
from microarray.core.scale import LOGGED_COUNTS, value_range
from microarray.stats.moments import in_blocks, quantiles

# The filter of Chen, Lun and Smyth (2016).
LEAST_READS, LEAST_TOTAL = 10, 15
_MANY_SAMPLES, _SHARE_OF_MORE = 10, 0.7
# What TMM trims from each end of the log ratios, and of the mean log counts.
_RATIO_TRIM, _LEVEL_TRIM = 0.3, 0.05


def as_counts(values: Floats, scale: str) -> Floats:
    """The counts of values on one of the scales of `COUNTS`."""
    if (values < 0).any():
        raise InputError(f"Counts can't be negative, but these run {value_range(values)}.")
    if scale not in LOGGED_COUNTS:
        return values
    counts = np.expm1(values * (LOGGED_COUNTS[scale] * math.log(2)))
    return np.where(abs(counts - counts.round()) < 0.01, counts.round(), counts)


def totals(counts: Floats) -> Floats:
    """Each sample's reads."""
    sizes = np.sum(counts, axis=1, where=~np.isnan(counts))
    if not sizes.all():
        raise InputError(f"Sample number {sizes.argmin() + 1} has no counts at all: leave it out.")
    return sizes


def expressed(counts: Floats, leverages: Floats, sizes: Floats | None = None) -> Bools:
    """The genes with about 10 reads in as many samples as the smallest group has.

    In any design, that group's size is 1 over the greatest of the samples' `leverages`. The
    libraries' `sizes` are by default their totals.
    """
    needed = 1 / leverages.max()
    if needed > _MANY_SAMPLES:
        needed = _MANY_SAMPLES + (needed - _MANY_SAMPLES) * _SHARE_OF_MORE
    sizes = totals(counts) if sizes is None else sizes
    enough = counts >= (LEAST_READS * (1 - 1e-12) * sizes / np.median(sizes))[:, None]
    reads = np.sum(counts, axis=0, where=counts > 0)
    kept = (enough.sum(axis=0) >= needed - 1e-9) & (reads >= LEAST_TOTAL)
    if kept.sum() < 2:
        raise InputError(
            f"Only {counted(int(kept.sum()), 'gene')} reached {LEAST_READS} reads in "
            f"{counted(math.ceil(needed - 1e-9), 'sample')}: too few to model the counts."
        )
    return kept


class TMM(NamedTuple):
    """The trimmed mean of M-values (Robinson and Oshlack 2010), against one reference sample."""

    reference: Floats  # its counts
    centre: float  # the geometric mean of the training samples' factors

    @classmethod
    def fit(cls, counts: Floats) -> tuple["TMM", Floats]:
        """Choose the sample with the most typical upper quartile. Also gives `library_sizes`."""
        seen, reads = (counts > 0).any(axis=0), totals(counts)
        blocks = (np.nan_to_num(rows[:, seen], copy=False) for rows in in_blocks(counts))
        quartiles = np.vstack([quantiles(block, [0.75]) for block in blocks])[:, 0] / reads
        if np.median(quartiles) > 0:
            chosen = abs(quartiles - quartiles.mean()).argmin()
        else:
            chosen = np.nansum(np.sqrt(counts), axis=1).argmax()
        reference = np.nan_to_num(counts[chosen])
        sizes = cls(reference, 1.0).library_sizes(counts)
        centre = math.exp(np.log(sizes / reads).mean())
        return cls(reference, centre), sizes / centre

    def library_sizes(self, counts: Floats) -> Floats:
        """The totals, corrected for genes that take much of some libraries and not of others."""
        sizes, reference_size = totals(counts), self.reference.sum()
        seen = self.reference > 0
        rows = (row for block in in_blocks(counts) for row in np.ascontiguousarray(block[:, seen]))
        reference = self.reference[seen]
        factors = [
            _factor(row, size, reference, reference_size)
            for row, size in zip(rows, sizes, strict=True)
        ]
        return sizes * factors / self.centre


def _factor(counts: Floats, size: float, reference: Floats, reference_size: float) -> float:
    seen = counts > 0
    counts, reference = counts[seen], reference[seen]
    shares, reference_shares = counts / size, reference / reference_size
    ratios = np.log2(shares / reference_shares)
    if ratios.size == 0 or abs(ratios).max() < 1e-6:
        return 1.0
    levels = np.log2(shares) + np.log2(reference_shares)
    kept = np.flatnonzero(_untrimmed(ratios, _RATIO_TRIM) & _untrimmed(levels, _LEVEL_TRIM))
    # Binomial, by the delta method.
    variances = 1 / counts[kept] - 1 / size + 1 / reference[kept] - 1 / reference_size
    if kept.size == 0 or not variances.all():
        return 1.0
    return float(2 ** np.average(ratios[kept], weights=1 / variances))


def _untrimmed(values: Floats, share: float) -> Bools:
    """Tied values stay or go together, by their mean rank."""
    ascending, cut = np.sort(values), math.floor(len(values) * share)
    low, high = ends = ascending[[cut, -1 - cut]]
    ranks = (ascending.searchsorted(ends) + ascending.searchsorted(ends, "right") - 1) / 2
    above = values >= low if ranks[0] >= cut else values > low
    below = values <= high if ranks[1] <= len(values) - 1 - cut else values < high
    return above & below
