"""What preparation learned, to be stored with a model and applied to new samples."""

import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.kinds import take_genes
from microarray.core.matrix import Expression, as_matrix
from microarray.core.scale import LOG2_PER_UNIT, PREPARED, apparent_scale, value_range
from microarray.preprocessing.collapse import Collapse
from microarray.preprocessing.filter import Filter
from microarray.preprocessing.impute import Impute
from microarray.preprocessing.level import Level
from microarray.preprocessing.log import Logarithm
from microarray.preprocessing.normalize import Quantiles
from microarray.preprocessing.step import Step, stored_numbers

# Every step, in the order in which they run, by its name in a scikit-learn pipeline.
STEPS: dict[type[Step], str] = {
    Logarithm: "log2",
    Level: "level",
    Quantiles: "normalize",
    Collapse: "collapse",
    Filter: "filter",
    Impute: "impute",
}

FORMAT = "microarray-recipe"
VERSION = 2  # version 1 lacks some keys

# Past this share of absent genes, a sample's quantiles and library size are no longer its own.
_MOST_ABSENT = 0.1


@dataclass(frozen=True)
class Levels:
    """The least and the greatest, over the training samples, of two marks of a scale."""

    high: tuple[float, float]  # the 95th percentile of the absolute values
    negative: tuple[float, float]  # the share of negative values

    @classmethod
    def of(cls, values: Floats) -> "Levels":
        marks = np.array([_marks(sample) for sample in values])
        low, high = np.nan_to_num([np.fmin.reduce(marks), np.fmax.reduce(marks)]).tolist()
        return cls((low[0], high[0]), (low[1], high[1]))

    def exclude(self, sample: Floats, scale: str) -> bool:
        """Whether `sample` is plainly on another scale."""
        high, negative = _marks(sample)
        if scale not in LOG2_PER_UNIT:
            leeway = 20.0  # scanners and sequencing depths differ that much
        elif self.negative[1] < 0.01:
            leeway = 1.3  # log intensities are steady, and ln is log2 / 1.44
        else:
            leeway = 4.0
        return (
            high < self.high[0] / leeway
            or high > self.high[1] * leeway
            or (self.negative[1] == 0 and negative > 0.25)
            or (scale in LOG2_PER_UNIT and self.negative[0] > 0.05 and negative == 0)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    """The steps of one preparation with all that they learned, in the order that they run."""

    input_genes: list[str]
    levels: Levels
    steps: list[Step]

    @property
    def scale(self) -> str:
        """What the training values were."""
        logarithm = self.steps[0]
        assert isinstance(logarithm, Logarithm)
        return logarithm.scale_

    @property
    def imputes(self) -> bool:
        return any(isinstance(step, Impute) for step in self.steps)

    @cached_property
    def genes(self) -> pd.Index:
        """The names of the genes that come out."""
        names = pd.Index(self.input_genes, name="gene")
        for step in self.steps:
            names = step.names(names)
        return names

    def apply(self, dataset: Expression, *, impute: bool = True) -> Dataset:
        """Treat new samples, even a single one, as the training samples were treated.

        Genes are matched by name. Absent ones count as missing, with a warning, and values on
        plainly another scale are refused. Without `impute`, missing values stay missing.
        """
        matrix = as_matrix(dataset)
        positions = self._positions(matrix.genes)
        values = take_genes(matrix.values, positions)
        values[:, positions < 0] = np.nan
        self._check_scale(values, matrix.samples)
        for step in self.steps:
            if impute or not isinstance(step, Impute):
                values = step.transform(values)
        table = pd.DataFrame(values, index=matrix.samples, columns=self.genes, copy=False)
        return Dataset(table, matrix.sheet, processing=PREPARED)

    def select(self, values: Floats) -> Floats:
        """Collapse and filter the input genes."""
        for step in self.steps:
            values = step.transform(values) if step.selects else values
        return values

    def to_json(self) -> dict[str, Any]:
        """The recipe in JSON's own types, for `json.dump`."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "input_genes": self.input_genes,
            "levels": asdict(self.levels),
            **dict.fromkeys(kind.key for kind in STEPS),
            **{step.key: step.store() for step in self.steps},
        }

    @classmethod
    def from_json(cls, stored: Any) -> "Recipe":
        """Read what `to_json` gave, in any release so far. A damaged recipe is an `InputError`."""
        try:
            if stored["format"] != FORMAT or stored["version"] not in range(1, VERSION + 1):
                raise ValueError(f"it is not {FORMAT} of a version up to {VERSION}")
            genes = [str(gene) for gene in stored["input_genes"]]
            marks = (stored_numbers(stored["levels"][key], 2) for key in ("high", "negative"))
            levels = Levels(*(tuple(mark.tolist()) for mark in marks))
            names, steps = pd.Index(genes), []
            for kind in STEPS:
                part = stored.get(kind.key) if stored["version"] == 1 else stored[kind.key]
                if part is not None or kind is Logarithm:
                    steps.append(kind.restore(part, len(names)))
                    names = steps[-1].names(names)
            return cls(genes, levels, steps)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The stored preparation can't be read: {error}") from error

    def __repr__(self) -> str:
        return (
            f"Recipe: from {counted(len(self.input_genes), 'gene')} ({self.scale}) "
            f"to {len(self.genes):,} (log2)"
        )

    def _positions(self, genes: pd.Index) -> Ints:
        """Where each input gene is among `genes`, or −1."""
        wanted, given = pd.Index(self.input_genes), pd.Index([str(gene) for gene in genes])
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
            uses_all = any(step.needs_most_genes() for step in self.steps)
            if uses_all and len(absent) > _MOST_ABSENT * len(wanted):
                raise InputError(f"{lack}. That is too many to prepare them in the same way.")
            warnings.warn(f"{lack}. They count as missing.", stacklevel=3)
        return positions

    def _check_scale(self, values: Floats, samples: pd.Index) -> None:
        scale = self.scale
        # A few chosen genes say little of a sample's level, so they must be far off.
        whole = np.isnan(values).mean(axis=1) < 0.5
        far = Levels((self.levels.high[0] / 4, self.levels.high[1] * 4), (0, 1))
        odd = np.array(
            [
                (self.levels if is_whole else far).exclude(sample, scale)
                for sample, is_whole in zip(values, whole, strict=True)
            ]
        )
        if scale not in LOG2_PER_UNIT and self.levels.high[0] > 100:
            odd |= [apparent_scale(sample[None]) == "log" for sample in values]
        if odd.any():
            low, high = self.levels.high
            raise InputError(
                f"The values of {listed(samples[odd])} ({value_range(values[odd])}) are on "
                f"another scale than the training samples, which were {scale}, with 95th "
                f"percentiles from {low:.3g} to {high:.3g}. Give them in the same units."
            )


def _marks(sample: Floats) -> tuple[float, float]:
    present = sample[~np.isnan(sample)]
    if present.size == 0:
        return np.nan, np.nan
    return float(np.quantile(np.abs(present), 0.95)), float(np.mean(present < 0))
