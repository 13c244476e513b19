"""The checks of new samples against those that a recipe was learned from."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.names import as_text
from microarray.core.scale import LOG2_PER_UNIT, apparent_scale, value_range
from microarray.stats.moments import quantiles, quotient

# Past this share of absent genes, a sample's quantiles and library size are no longer its own.
_MOST_ABSENT = 0.1


@dataclass(frozen=True)
class Levels:
    """The least and the greatest, over the training samples, of two marks of a scale."""

    high: tuple[float, float]  # the 95th percentile of the absolute values
    negative: tuple[float, float]  # the share of negative values

    @classmethod
    def of(cls, values: Floats) -> "Levels":
        marks = _marks(values)
        low, high = np.nan_to_num([np.fmin.reduce(marks), np.fmax.reduce(marks)]).tolist()
        return cls((low[0], high[0]), (low[1], high[1]))

    def exclude(self, marks: Floats, scale: str) -> Bools:
        """Which samples, by their marks, are plainly on another scale."""
        high, negative = marks.T
        if scale not in LOG2_PER_UNIT:
            leeway = 20.0  # scanners and sequencing depths differ that much
        elif self.negative[1] < 0.01:
            leeway = 1.3  # log intensities are steady, and ln is log2 / 1.44
        else:
            leeway = 4.0
        odd = (high < self.high[0] / leeway) | (high > self.high[1] * leeway)
        if scale in LOG2_PER_UNIT and self.negative[0] > 0.05:
            return odd | (negative == 0)
        return odd | ((negative > 0.25) & (self.negative[1] == 0))


def find_genes(input_genes: list[str], genes: pd.Index, needs_most: bool) -> Ints:
    """Where each input gene is among `genes`, or −1."""
    wanted, given = pd.Index(input_genes), as_text(genes)
    useful = np.flatnonzero(given.isin(wanted))
    if given[useful].equals(wanted):
        return useful
    if useful.size == 0:
        raise InputError(
            f"The new samples have none of the training genes: they have {listed(given, 3)}, "
            f"not {listed(wanted, 3)}."
        )
    found = given[useful]
    repeated = found[found.duplicated() | found.isin(wanted[wanted.duplicated()])]
    if len(repeated):
        raise InputError(
            f"The gene names {listed(repeated.unique())} are repeated, so they can be matched "
            "only if the new samples have the training genes in the same order."
        )
    positions = np.append(useful, -1)[found.get_indexer(wanted)]
    if len(absent := wanted[positions < 0]):
        lack = f"The new samples lack {counted(len(absent), 'training gene')}: {listed(absent)}"
        if needs_most and len(absent) > _MOST_ABSENT * len(wanted):
            raise InputError(f"{lack}. That is too many to prepare them in the same way.")
        warnings.warn(f"{lack}. They count as missing.", stacklevel=3)
    return positions


def check_scale(values: Floats, samples: pd.Index, levels: Levels, scale: str) -> None:
    """Refuse samples that are plainly not on `scale`, as the training samples were."""
    # A few chosen genes say little of a sample's level, so they must be far off.
    whole = np.isnan(values).sum(axis=1) < values.shape[1] / 2
    far = Levels((levels.high[0] / 4, levels.high[1] * 4), (0, 1))
    marks = _marks(values)
    odd = np.where(whole, levels.exclude(marks, scale), far.exclude(marks, scale))
    if scale not in LOG2_PER_UNIT and levels.high[0] > 100:
        odd |= [apparent_scale(sample[None]) == "log" for sample in values]
    if odd.any():
        low, high = levels.high
        raise InputError(
            f"The values of {listed(samples[odd])} ({value_range(values[odd])}) are on "
            f"another scale than the training samples, which were {scale}, with 95th "
            f"percentiles from {low:.3g} to {high:.3g}. Give them in the same units."
        )


def _marks(values: Floats) -> Floats:
    """Samples × the two marks of `Levels`."""
    negative = quotient(np.sum(values < 0, axis=1), np.sum(~np.isnan(values), axis=1))
    return np.column_stack([quantiles(abs(values), [0.95])[:, 0], negative])
