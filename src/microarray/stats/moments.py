"""Each group's count, mean and sum of squares, and the statistics that are made of them.

Nothing here checks its input or computes a p-value, so it is cheap inside cross-validation.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.parallel import map_slices
from microcore.moments import moments_by_group

Rows = TypeVar("Rows", Floats, Ints)

_VALUES_PER_BLOCK = 1_000_000


class Moments(NamedTuple):
    """Each field is groups × genes. A group without values has a NaN mean."""

    count: Floats  # type: ignore[assignment]
    mean: Floats
    squares: Floats  # about the mean

    @property
    def n_samples(self) -> Ints:
        return self.count.sum(axis=0).astype(np.intp)

    @property
    def within_df(self) -> Floats:
        return np.maximum(self.count - 1, 0).sum(axis=0)

    @property
    def pooled_variance(self) -> Floats:
        return quotient(self.squares.sum(axis=0), self.within_df)

    @property
    def between_squares(self) -> Floats:
        offsets = self.mean - self.mean[0]  # exactly 0 for a constant gene
        centre = quotient((self.count * offsets).sum(axis=0), self.count.sum(axis=0))
        return (self.count * (offsets - centre) ** 2).sum(axis=0)


def group_moments(values: Floats, codes: Ints | None = None, n_jobs: int | None = 1) -> Moments:
    """Summarise samples × genes by `codes` from 0, or as one group. NaN is missing."""

    def summarise(genes: slice) -> Floats:
        return moments_by_group(values[:, genes].T, codes)

    # The kernel takes genes 16 at a time, and is quick enough to want large slices.
    step = 16 * (1 + 125_000 // len(values))
    parts = map_slices(summarise, values.shape[1], len(values), n_jobs, rows_per_slice=step)
    return Moments(*(np.concatenate(parts, axis=2)))


def in_blocks(rows: Rows) -> list[Rows]:
    """Views of consecutive rows, few enough that a copy of them takes little memory."""
    step = 1 + _VALUES_PER_BLOCK // max(1, rows.shape[1])
    return [rows[start : start + step] for start in range(0, max(1, len(rows)), step)]


def quantiles(rows: Floats, shares: Sequence[float]) -> Floats:
    """Rows × shares. `np.nanquantile` would loop over the rows, and warn of an empty one."""
    if len(blocks := in_blocks(rows)) > 1:
        return np.vstack([quantiles(block, shares) for block in blocks])
    ordered = np.array(rows, order="C")
    ordered.sort()  # NaN goes last
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1, 0)
    part, place = np.modf(last * np.array(shares))
    low, high = (np.take_along_axis(ordered, place.astype(np.intp) + up, 1) for up in (0, part > 0))
    return np.where(part == 0.5, (low + high) / 2, low + part * (high - low))


def medians(values: Floats, axis: int) -> Floats:
    """Of a matrix's columns or rows, without missing values; NaN where there is none."""
    return quantiles(values if axis else values.T, [0.5])[:, 0]


def quotient(above: Floats | Ints, below: Floats | Ints | float) -> Floats:
    """Division without warnings: 0/0 is NaN, and anything else over 0 is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return above / below


def welch_t(moments: Moments) -> tuple[Floats, Floats]:
    """The second group minus the first, and Satterthwaite's degrees of freedom."""
    parts = quotient(moments.squares, moments.count * (moments.count - 1))  # each mean's variance
    total = parts.sum(axis=0)
    df = quotient(total**2, quotient(parts**2, moments.count - 1).sum(axis=0))
    t = quotient(moments.mean[1] - moments.mean[0], np.sqrt(total))
    return t, np.where(total == 0, moments.within_df, df)


def pooled_t(moments: Moments) -> tuple[Floats, Floats]:
    """Student's t of the second group minus the first, or of one group's mean; and its df."""
    effect, error = effect_and_error(moments)
    return quotient(effect, error), moments.within_df


def f_ratio(moments: Moments) -> Floats:
    """The F of a one-way analysis of variance."""
    return quotient(moments.between_squares / (len(moments.count) - 1), moments.pooled_variance)


def effect_and_error(moments: Moments) -> tuple[Floats, Floats]:
    """SAM's r and s: a mean or a difference with its standard error, or their multiclass forms."""
    count, mean, _ = moments
    reciprocals = quotient(np.ones(1), np.where(count > 0, count, np.nan))
    error = np.sqrt(moments.pooled_variance * reciprocals.sum(axis=0))
    if len(count) <= 2:
        return mean[-1] - mean[:-1].sum(axis=0), error
    return np.sqrt(count.sum(axis=0) * reciprocals.prod(axis=0) * moments.between_squares), error
