"""The whole preparation of a data set: its options, its result, and a record of both."""

import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted
from microarray.core.kinds import as_dataset, like, take_genes
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_choice, check_count
from microarray.core.results import Result
from microarray.core.scale import COUNTS, LOG2_PER_UNIT, SCALES, Scale, apparent_scale, value_range
from microarray.core.scans import RmaFit
from microarray.io.affymetrix.rma import as_fitted
from microarray.preprocessing.collapse import COLLAPSE_METHODS, Collapse, symbols_of
from microarray.preprocessing.filter import Filter
from microarray.preprocessing.impute import Impute
from microarray.preprocessing.level import Level
from microarray.preprocessing.log import Logarithm
from microarray.preprocessing.new_samples import Levels, check_scale, find_genes
from microarray.preprocessing.normalize import Quantiles, quantile_normalize
from microarray.preprocessing.step import Description, Step, stored_numbers
from microarray.stats.counts import as_counts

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
VERSION = 3  # earlier ones lack some keys

NORMALIZATIONS = ("none", "level", "quantile")


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """What to do to values before analysis.

    By default they are brought to log2, and normalised if the arrays need it. The steps run
    in the order of the parameters.

    Parameters
    ----------
    scale : {"linear", "counts", "log2", "ln", "log10", "z-score", "ct", "beta", ...}, optional
        What the values are. By default it is told from them, or `UnknownScaleError` is raised.
    floor, ceiling : float, optional
        As for `log2`, in the input's units.
    normalize : {"none", "level", "quantile"}, optional
        By default "level" where the arrays need it, and else "none".
    collapse : {"max_mean", "mean", "median"}, optional
        How to make genes of probes, as for `collapse`.
    max_missing, min_range, min_fold, min_sd, top : optional
        As for `filter_genes`. `min_range` is in the input's units, and `min_sd` in log2.
    impute : bool, default False
    neighbours : int, default 10
        The `k` of `impute`.
    """

    scale: str | None = None
    floor: float | None = None
    ceiling: float | None = None
    normalize: str | None = None
    collapse: str | None = None
    max_missing: float | None = None
    min_range: float | None = None
    min_fold: float | None = None
    min_sd: float | None = None
    top: int | None = None
    impute: bool = False
    neighbours: int = 10

    def __post_init__(self) -> None:
        options = {"scale": SCALES, "normalize": NORMALIZATIONS, "collapse": list(COLLAPSE_METHODS)}
        for name, choices in options.items():
            if getattr(self, name) is not None:
                check_choice(getattr(self, name), name, choices)
        check_count(self.neighbours, "neighbours")
        self._filter("log2").check()

    def sklearn_steps(self, dataset: Expression) -> list[tuple[str, Any]]:
        """Unfitted steps for a ``Pipeline`` that takes the unprepared values of `dataset`.

        Only the scale and the gene symbols are taken from `dataset`. The rest is learned by `fit`,
        whose `y` serves as in `prepare`.
        """
        from microarray.preprocessing.transformers import as_transformer

        steps = self._steps(dataset, self._scale(as_matrix(dataset)))
        return [(STEPS[type(step)], as_transformer(step)) for step in steps]

    def _steps(self, X: Expression, scale: Scale) -> list[Step]:
        """Unfitted, and in order: the one plan of `prepare`, its recipe and `sklearn_steps`."""
        name = scale.settled()
        steps: list[Step] = [Logarithm(self.floor, self.ceiling, name)]
        # RMA has normalised the probes, and counts are scaled as libraries. Most of a genome's
        # methylation can truly change, and z-scores give each gene a unit of its own.
        is_rma = isinstance(X, Dataset) and X.scans is not None
        is_exempt = is_rma or name in (*COUNTS, "beta") or scale.kind == "z-score"
        if self.normalize == "level" or not (self.normalize or is_exempt):
            steps.append(Level(if_needed=not self.normalize))
        if self.normalize == "quantile":
            steps.append(Quantiles())
        if self.collapse:
            symbols = symbols_of(X, as_matrix(X).genes)
            steps.append(Collapse(np.array(symbols, dtype=object), self.collapse))
        if {self.max_missing, self.min_range, self.min_fold, self.min_sd, self.top} != {None}:
            steps.append(self._filter(name))
        if self.impute:
            steps.append(Impute(self.neighbours))
        return sorted(steps, key=lambda step: list(STEPS).index(type(step)))

    def _scale(self, matrix: Matrix) -> Scale:
        apparent = apparent_scale(matrix.values) if self.scale else ""
        looks = {"linear": "linear", "log": "logged"}.get(apparent)
        if looks == ("logged" if self.scale in ("linear", "counts") else "linear"):
            stated = f"The values were stated to be {SCALES[str(self.scale)]}"
            doubt = f"{stated}, but they look {looks} ({value_range(matrix.values)})."
            warnings.warn(doubt, stacklevel=3)
        return matrix.scale_as(self.scale)

    def _filter(self, scale: str) -> Filter:
        """The filters as they apply to log2 values that were on `scale`."""
        return Filter(
            max_missing=self.max_missing,
            min_range=self.min_range and self.min_range * abs(LOG2_PER_UNIT.get(scale, 1)),
            min_fold=self.min_fold,
            min_sd=self.min_sd,
            top=self.top,
            scale="log2",
            unlogged_range=scale not in LOG2_PER_UNIT,
        )


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    """The steps of one preparation with all that they learned, in the order that they run."""

    input_genes: list[str]
    levels: Levels
    steps: list[Step]
    rma: RmaFit | None = None  # if the training values were read from scans

    @property
    def logarithm(self) -> Logarithm:
        return cast(Logarithm, self.steps[0])

    @property
    def scale(self) -> str:
        """What the training values were."""
        return self.logarithm.scale_

    @property
    def imputes(self) -> bool:
        return self.has(Impute)

    def has(self, *kinds: type[Step]) -> bool:
        return any(isinstance(step, kinds) for step in self.steps)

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
        matrix = as_matrix(as_fitted(dataset, self.rma))
        needs_most = any(step.needs_most_genes() for step in self.steps)
        positions = find_genes(self.input_genes, matrix.genes, needs_most)
        values = take_genes(matrix.values, positions)
        values[:, positions < 0] = np.nan
        check_scale(values, matrix.samples, self.levels, self.scale)
        for step in self.steps:
            if impute or not isinstance(step, Impute):
                values = step.transform(values)
        table = pd.DataFrame(values, index=matrix.samples, columns=self.genes, copy=False)
        return Dataset(table, matrix.sheet, scale="log2")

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
            "rma": self.rma and self.rma.store(),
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
            rma = RmaFit.restore(stored["rma"]) if stored.get("rma") else None
            return cls(genes, levels, steps, rma)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The stored preparation can't be read: {error}") from error

    def __repr__(self) -> str:
        return (
            f"Recipe: from {counted(len(self.input_genes), 'gene')} ({self.scale}) "
            f"to {len(self.genes):,} (log2)"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Prepared(Result):
    """A data set that is ready for analysis, and what was done to it.

    Attributes
    ----------
    dataset : Dataset
        On the log2 scale.
    unfloored : Dataset
        The same samples and genes for TNoM and rank tests: before any floor or ceiling, which
        would only add ties, and not imputed.
    unfloored_units : str
        "log2" if no value met a floor or a ceiling, else the input's scale.
    scale : str
        The input's scale.
    steps : list of dict
        Each step with its settings and counts, in JSON's types.
    notes : list of str
        The same in sentences.
    recipe : Recipe
        All that was learned, for new samples.
    uneven, levelled : bool
        Whether the arrays were found to need normalising, and whether `level` was applied.
    counts, library_sizes : ndarray or None
        For voom: the read counts of the genes in `dataset`, unless a step changed their values;
        and each sample's effective library size, if these are not all of its genes.
    raw, preparation : Dataset, Preparation
        What `prepare` was given.
    """

    dataset: Dataset
    unfloored: Dataset
    unfloored_units: str
    scale: str
    steps: list[dict[str, Any]]
    notes: list[str]
    recipe: Recipe
    uneven: bool
    counts: Floats | None
    library_sizes: Floats | None
    raw: Dataset
    preparation: Preparation

    @property
    def levelled(self) -> bool:
        return self.recipe.has(Level)

    def _headline(self) -> str:
        n_samples, n_genes = self.dataset.X.shape
        size = f"Dataset: {counted(n_samples, 'sample')} × {counted(n_genes, 'gene')}"
        return "\n".join([size, *self.notes])


def prepare(
    dataset: Expression, preparation: Preparation | None = None, *, y: Labels | None = None
) -> Prepared:
    """Bring a data set to the log2 scale and run the other steps of `preparation`.

    Parameters
    ----------
    dataset : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
    preparation : Preparation, optional
    y : str or array_like, optional
        The groups that will be compared. With them, normalisation can tell a brighter group from
        genes that truly change. To assess a classifier, use `Preparation.sklearn_steps` instead.

    Examples
    --------
    >>> prepare([[256.0, 1024], [512, 4096]]).dataset.X.to_numpy().tolist()
    [[8.0, 10.0], [9.0, 12.0]]
    """
    given, preparation = as_dataset(dataset), preparation or Preparation()
    raw = as_matrix(given)
    scale, rma = preparation._scale(raw), given.scans.fit if given.scans else None
    ready = given = given.with_values(given.X, scale=scale)
    stated = bool(preparation.scale)
    said: list[Description] = [
        (scale.reason, {"step": "scale", "scale": scale.name, "stated": stated})
    ]
    if rma is not None:
        note = (
            "The scans' perfect-match probes were corrected for background, quantile-normalised "
            "and summarised by RMA (Irizarry et al. 2003)."
        )
        said.insert(0, (note, {"step": "rma", "chip": rma.chip, "n_probes": len(rma.cells)}))
    steps, uneven = preparation._steps(given, scale), False
    for step in steps.copy():
        matrix = as_matrix(ready)
        if isinstance(step, Level):
            step.fit(matrix.values, None if y is None else pd.factorize(per_sample(y, matrix))[0])
            _check_panel(step)
            uneven = bool(step.finding_)
            if not step.applies_:
                steps.remove(step)
        else:
            step.fit(matrix.values)
        said.append(step.describe(matrix.values))
        ready = step.apply(ready, matrix) if said[-1][1] else ready
        ready = ready.with_values(ready.X, scale=scale.in_log2())
        if not isinstance(step, Impute):
            measured = ready
    recipe = Recipe([str(gene) for gene in raw.genes], Levels.of(raw.values), steps, rma)
    facts, notes = [facts for _, facts in said if facts], [note for note, _ in said if note]
    logarithm, units, counts, sizes = recipe.logarithm, "log2", None, None
    if not recipe.has(Level) and any(logarithm.clipped(raw.values)):
        plain, units = logarithm.unclipped(raw.values), recipe.scale
        if units == "ct":  # ranks must run as expression does
            plain, units, scale = -plain, "log2", scale.in_log2()
        plain = quantile_normalize(plain) if recipe.has(Quantiles) else plain
        measured = like(measured, recipe.select(plain), scale=scale)
    is_plain = logarithm.floor is logarithm.ceiling is None and not recipe.has(Level, Quantiles)
    if logarithm.tmm_ and is_plain:
        counts = recipe.select(all_counts := as_counts(raw.values, recipe.scale))
        sizes = None if counts is all_counts else logarithm.tmm_.library_sizes(all_counts)
    done = ready, measured, units, recipe.scale, facts, notes, recipe, uneven, counts, sizes
    return Prepared(*done, given, preparation)


def _check_panel(step: Level) -> None:
    if step.finding_ and step.explains_groups_ and not step.applies_:
        raise InputError(
            f"Nearly all {len(step.reference_)} genes are higher in one group. In so small a panel "
            "it is unclear whether they truly change or those arrays are brighter. Use "
            "--normalize none if the values are normalised, and else --normalize level, or "
            "--scale counts for read counts."
        )
