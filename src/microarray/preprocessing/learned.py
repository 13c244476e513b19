"""What preparation learned, to be stored with a model and applied to new samples."""

import warnings
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.kinds import take_genes
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice
from microarray.core.scale import LOG2_PER_UNIT, apparent_scale
from microarray.preprocessing.collapse import COLLAPSE_METHODS, Collapse
from microarray.preprocessing.impute import Neighbours
from microarray.preprocessing.log import SCALES, Logarithm, value_range
from microarray.preprocessing.normalize import to_quantiles

FORMAT = "microarray-recipe"
VERSION = 1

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
    logarithm: Logarithm
    target: Floats | None = None  # of quantile normalisation
    collapse: Collapse | None = None
    kept: Ints | None = None  # positions of the genes that passed the filters
    neighbours: Neighbours | None = None

    @property
    def genes(self) -> pd.Index:
        """The names of the genes that come out."""
        names = pd.Index(self.collapse.names if self.collapse else self.input_genes, name="gene")
        return names if self.kept is None else names[self.kept]

    def apply(self, dataset: Dataset) -> Dataset:
        """Treat new samples, even a single one, as the training samples were treated.

        Genes are matched by name. Absent ones count as missing, with a warning, and values on
        plainly another scale are refused.
        """
        matrix = as_matrix(dataset)
        positions = self._positions(matrix.genes)
        values = take_genes(matrix.values, positions)
        values[:, positions < 0] = np.nan
        self._check_scale(values, matrix.samples)
        values = self.logarithm.apply(values)
        if self.target is not None:
            values = to_quantiles(values, self.target)
        values = self.select(values)
        if self.neighbours:
            values = self.neighbours.apply(values)
        table = pd.DataFrame(values, index=matrix.samples, columns=self.genes, copy=False)
        return Dataset(table, matrix.sheet)

    def select(self, values: Floats) -> Floats:
        """Collapse and filter the input genes."""
        values = self.collapse.apply(values) if self.collapse else values
        return values if self.kept is None else take_genes(values, self.kept)

    def to_json(self) -> dict[str, Any]:
        """The recipe in JSON's own types, for `json.dump`."""

        def plain(fields: list[tuple[str, Any]]) -> dict[str, Any]:
            return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in fields}

        return {"format": FORMAT, "version": VERSION, **asdict(self, dict_factory=plain)}

    @classmethod
    def from_json(cls, stored: Any) -> "Recipe":
        """Read what `to_json` gave. A damaged recipe is an `InputError`."""
        try:
            if (stored["format"], stored["version"]) != (FORMAT, VERSION):
                raise ValueError(f"it is not version {VERSION} of {FORMAT}")
            return _parsed(stored)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The stored preparation can't be read: {error}") from error

    def __repr__(self) -> str:
        return (
            f"Recipe: from {counted(len(self.input_genes), 'gene')} ({self.logarithm.scale}) "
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
            uses_all = self.target is not None or self.neighbours or self.logarithm.library_size
            if uses_all and len(absent) > _MOST_ABSENT * len(wanted):
                raise InputError(f"{lack}. That is too many to prepare them in the same way.")
            warnings.warn(f"{lack}. They count as missing.", stacklevel=3)
        return positions

    def _check_scale(self, values: Floats, samples: pd.Index) -> None:
        scale = self.logarithm.scale
        gaps = np.isnan(values)
        # A few chosen genes say little of a sample's level, so they must be far off.
        whole = gaps.mean(axis=1) < 0.5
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


def _parsed(stored: Any) -> Recipe:
    genes = [str(gene) for gene in stored["input_genes"]]
    count = len(genes)
    high, negative = (_numbers(stored["levels"][key], 2).tolist() for key in ("high", "negative"))
    target = None if stored["target"] is None else _numbers(stored["target"], count)
    collapse = kept = neighbours = None
    if (part := stored["collapse"]) is not None:
        names = [str(name) for name in part["names"]]
        probes, gene_of = _indices(part["probes"], count), _indices(part["gene_of"], len(names))
        method = check_choice(part["method"], "method", COLLAPSE_METHODS)
        count = len(names)
        one_each = method != "max_mean" or len(probes) == count
        if len(probes) != len(gene_of) or np.unique(gene_of).size != count or not one_each:
            raise ValueError("its probes do not fit its genes")
        collapse = Collapse(method, names, probes, gene_of)
    if stored["kept"] is not None:
        kept = _indices(stored["kept"], count)
        count = len(kept)
    if (part := stored["neighbours"]) is not None:
        neighbours = Neighbours(_indices(part["nearest"], count, 2), _numbers(part["means"], count))
        if len(neighbours.nearest) != count:
            raise ValueError("its neighbours do not fit its genes")
    levels = Levels(tuple(high), tuple(negative))
    return Recipe(
        genes, levels, _logarithm(stored["logarithm"]), target, collapse, kept, neighbours
    )


def _logarithm(part: Any) -> Logarithm:
    floor, ceiling, size = (
        None if part[key] is None else float(_numbers([part[key]], 1)[0])
        for key in ("floor", "ceiling", "library_size")
    )
    scale = check_choice(part["scale"], "scale", SCALES)
    needed = {"linear": floor, "counts": size}.get(scale, 1)
    if needed is None or needed <= 0 or (ceiling is not None and ceiling <= (floor or -np.inf)):
        raise ValueError("its floor, ceiling or library size is out of range")
    return Logarithm(scale, floor, ceiling, size)


def _numbers(items: Any, count: int) -> Floats:
    numbers = np.array(items, dtype=np.float64)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError(f"a list of {count:,} numbers is damaged")
    return numbers


def _indices(items: Any, limit: int, dimensions: int = 1) -> Ints:
    indices = np.array(items, dtype=np.intp)
    if indices.ndim != dimensions or indices.min() < 0 or indices.max() >= limit:
        raise ValueError("a gene's position is out of range")
    return indices
