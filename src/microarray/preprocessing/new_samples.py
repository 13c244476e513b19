"""New samples beside the training samples: their scale, and their genes on any platform."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.gene_names import current_symbols
from microarray.core.matrix import Matrix
from microarray.core.names import as_text
from microarray.core.scale import LOG2_PER_UNIT, apparent_scale, value_range
from microarray.stats.moments import in_blocks, quantiles, quotient

# Past this share of absent genes, a sample's quantiles and library size are no longer its own.
_MOST_ABSENT = 0.1
_LEAST_STANDARDIZED = 10  # samples
STANDARDIZED = (
    "Each gene was standardised over the new samples. This assumes that they are the same mix of "
    "patients as the training samples, and each result depends on the other samples in the file."
)


class OtherScaleError(InputError):
    """Some new samples, which `which` marks, are not in the training samples' units."""

    which: Bools | bool = True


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
        error = OtherScaleError(
            f"The values of {listed(samples[odd])} ({value_range(values[odd])}) are on "
            f"another scale than the training samples, which were {scale}, with 95th "
            f"percentiles from {low:.3g} to {high:.3g}. Give them in the same units."
        )
        error.which = odd
        raise error


def genes_of(matrix: Matrix) -> pd.Series:
    """Each probe's gene, by the probe's name: today's symbol or, without symbols, that name."""
    names = as_text(matrix.genes)
    symbols = [] if matrix.symbols is None else current_symbols(matrix.symbols)
    return pd.Series(symbols if any(symbols) else current_symbols(names), names, dtype=object)


def matched_values(matrix: Matrix, training: pd.Series, wanted: pd.Index) -> Floats:
    """Samples × the `wanted` genes, from any platform; NaN where a gene is not measured.

    `training` is `genes_of` the training samples, by which the same probes need no symbols.
    Of a gene's probes each sample takes its own highest, so that no other sample has a say.
    """
    distinct = wanted.dropna().unique()
    by_probe = pd.Index(training[~training.index.duplicated()].reindex(as_text(matrix.genes)))
    by_symbol, by_name = map(distinct.get_indexer, (pd.Index(genes_of(matrix)), by_probe))
    n_by_symbol, n_by_name = (np.unique(found[found >= 0]).size for found in (by_symbol, by_name))
    # Two platforms may give the same numbers to different probes, so stated symbols come first.
    is_stated = matrix.symbols is not None and n_by_symbol > n_by_name / 10
    places = by_symbol if is_stated or n_by_symbol > n_by_name else by_name
    probes = np.argsort(places)[np.count_nonzero(places < 0) :]
    found, starts = np.unique(places[probes], return_index=True)
    values = np.full((len(matrix.samples), len(distinct) + 1), np.nan)
    values[:, found] = np.fmax.reduceat(matrix.values[:, probes], starts, axis=1)
    return values[:, distinct.get_indexer(wanted)]


def standardized(values: Floats) -> Floats:
    """Each gene's z-scores over the new samples; NaN if it is constant. See `STANDARDIZED`."""
    if len(values) < _LEAST_STANDARDIZED:
        raise InputError(
            f"Standardising needs at least {_LEAST_STANDARDIZED} new samples, not {len(values)}."
        )
    table = pd.DataFrame(values)
    return ((table - table.mean()) / table.std().where(table.max() > table.min())).to_numpy()


def _marks(values: Floats) -> Floats:
    """Samples × the two marks of `Levels`."""
    marks = []
    for rows in in_blocks(values):
        negative = quotient(np.sum(rows < 0, axis=1), np.sum(~np.isnan(rows), axis=1))
        marks.append(np.column_stack([quantiles(abs(rows), [0.95])[:, 0], negative]))
    return np.vstack(marks)
