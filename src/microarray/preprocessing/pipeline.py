"""The whole preparation of a data set: its options, its result, and a record of both."""

import warnings
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.dataset import Dataset
from microarray.core.errors import counted
from microarray.core.kinds import like
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice, check_count
from microarray.core.results import Result
from microarray.core.scale import LOG2_PER_UNIT, apparent_scale
from microarray.preprocessing.collapse import COLLAPSE_METHODS, Collapse, symbols_of
from microarray.preprocessing.filter import Filters
from microarray.preprocessing.impute import Neighbours, genes_with_gaps
from microarray.preprocessing.learned import Levels, Recipe
from microarray.preprocessing.log import (
    SCALES,
    Logarithm,
    UnknownScaleError,
    tell_scale,
    value_range,
)
from microarray.preprocessing.normalize import mean_quantiles, quantile_normalize, to_quantiles

__all__ = ["Preparation", "Prepared", "Recipe", "UnknownScaleError", "prepare"]

SCALE_WORDS = {
    "linear": "unlogged",
    "counts": "read counts",
    "log2": "base-2 logarithms",
    "ln": "natural logarithms",
    "log10": "base-10 logarithms",
}


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """What to do to values before analysis. By default, only take logs if they are linear.

    The steps run in the order of the parameters.

    Parameters
    ----------
    scale : {"linear", "counts", "log2", "ln", "log10"}, optional
        What the values are. By default it is told from them, or `UnknownScaleError` is raised.
    floor, ceiling : float, optional
        As for `log2`, in the input's units.
    normalize : {"quantile"}, optional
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
        options = {"scale": SCALES, "normalize": ["quantile"], "collapse": list(COLLAPSE_METHODS)}
        for name, choices in options.items():
            if getattr(self, name) is not None:
                check_choice(getattr(self, name), name, choices)
        check_count(self.neighbours, "neighbours")
        self._filters("log2")

    def sklearn_steps(self, dataset: Dataset) -> list[tuple[str, Any]]:
        """Unfitted steps for a ``Pipeline`` that takes the unprepared values of `dataset`.

        Only the scale and the gene symbols are taken from `dataset`; the rest is learned by `fit`.
        """
        from microarray.preprocessing import transformers

        scale = self.scale or tell_scale(as_matrix(dataset).values)
        steps: dict[str, Any] = {"log2": transformers.Log2(self.floor, self.ceiling, scale)}
        if self.normalize:
            steps["normalize"] = transformers.QuantileNormalizer()
        if self.collapse:
            symbols = np.array(symbols_of(dataset), dtype=object)
            steps["collapse"] = transformers.ProbeCollapser(symbols, self.collapse)
        if filters := self._filters(scale):
            steps["filter"] = transformers.GeneFilter(**asdict(filters))
        if self.impute:
            steps["impute"] = transformers.Imputer(self.neighbours)
        return list(steps.items())

    def _filters(self, scale: str) -> Filters | None:
        """The filters as they apply to log2 values that were on `scale`."""
        width = self.min_range and self.min_range * LOG2_PER_UNIT.get(scale, 1)
        limits = self.max_missing, width, self.min_fold, self.min_sd, self.top
        if all(limit is None for limit in limits):
            return None
        return Filters(*limits, scale="log2", unlogged_range=scale not in LOG2_PER_UNIT)


@dataclass(frozen=True, eq=False, repr=False)
class Prepared(Result):
    """A data set that is ready for analysis, and what was done to it.

    Attributes
    ----------
    dataset : Dataset
        On the log2 scale.
    unfloored : Dataset
        The same samples and genes for TNoM and rank tests: before any floor or ceiling, which
        would only add ties, and with gaps left open.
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
    """

    dataset: Dataset
    unfloored: Dataset
    unfloored_units: str
    scale: str
    steps: list[dict[str, Any]]
    notes: list[str]
    _recipe: Recipe
    _to_impute: tuple[Floats, int] | None

    @cached_property
    def recipe(self) -> Recipe:
        if self._to_impute is None:
            return self._recipe
        # A new sample may lack any gene, so here every gene needs its neighbours.
        return replace(self._recipe, neighbours=Neighbours.learn(*self._to_impute))

    def _headline(self) -> str:
        return "\n".join([repr(self.dataset).splitlines()[0], *self.notes])


def prepare(dataset: Dataset, preparation: Preparation | None = None) -> Prepared:
    """Bring a data set to the log2 scale and run the other steps of `preparation`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame([[256.0, 1024], [512, 4096]])
    >>> prepare(Dataset(table)).dataset.X.to_numpy().tolist()
    [[8.0, 10.0], [9.0, 12.0]]
    """
    options = preparation or Preparation()
    raw = as_matrix(dataset).values
    log = _Log([], [])
    logarithm = _logarithm(raw, options, log)
    unchanged = logarithm == Logarithm("log2", None, None, None)
    values = raw if unchanged else logarithm.apply(raw)
    recipe = Recipe([str(gene) for gene in dataset.X.columns], Levels.of(raw), logarithm)
    if options.normalize:
        target = mean_quantiles(values)
        values, recipe = to_quantiles(values, target), replace(recipe, target=target)
        log.add("normalize", "The samples were quantile-normalised.", method=options.normalize)
    recipe = _with_selection(recipe, dataset, values, options, log)
    ready = unfloored = dataset if values is raw else like(dataset, values)
    if recipe.collapse or recipe.kept is not None:
        ready = unfloored = _selected(recipe, dataset, values)
    if clipped := any(logarithm.clipped(raw)):
        plain = logarithm.unclipped(raw)
        plain = quantile_normalize(plain) if options.normalize else plain
        unfloored = _selected(recipe, dataset, plain)
    to_impute = (as_matrix(ready).values, options.neighbours) if options.impute else None
    if to_impute:
        ready = like(ready, _imputed(*to_impute, log))
    units = logarithm.scale if clipped else "log2"
    return Prepared(
        ready, unfloored, units, logarithm.scale, log.steps, log.notes, recipe, to_impute
    )


@dataclass(frozen=True)
class _Log:
    steps: list[dict[str, Any]]
    notes: list[str]

    def add(self, step: str, note: str, **facts: Any) -> None:
        self.steps.append({"step": step, **facts})
        if note:
            self.notes.append(note)


def _logarithm(raw: Floats, options: Preparation, log: _Log) -> Logarithm:
    scale = options.scale or tell_scale(raw)
    if options.scale:
        note = f"The values were stated to be {SCALE_WORDS[scale]}."
        looks = apparent_scale(raw)
        if looks == ("linear" if scale in LOG2_PER_UNIT else "log"):
            doubt = f"{note[:-1]}, but they look {looks} ({value_range(raw)})."
            warnings.warn(doubt.replace("look log ", "look logged "), stacklevel=3)
    elif scale == "log2":
        note = f"The values look like logarithms ({value_range(raw)}) and were taken as log2."
    else:
        kind = "like read counts" if scale == "counts" else "unlogged"
        note = f"The values look {kind} ({value_range(raw)})."
    log.add("scale", note, scale=scale, stated=options.scale is not None)
    step = Logarithm.learn(raw, scale, options.floor, options.ceiling)
    if said := step.sentences(raw):
        raised, lowered = step.clipped(raw)
        facts = asdict(step) | {"floor": step.floor if raised else options.floor}
        log.add("log2", " ".join(said), **facts, n_floored=raised, n_capped=lowered)
    return step


def _with_selection(
    recipe: Recipe, dataset: Dataset, values: Floats, options: Preparation, log: _Log
) -> Recipe:
    if options.collapse:
        collapse = Collapse.learn(values, symbols_of(dataset), options.collapse)
        before, after = values.shape[1], len(collapse.names)
        note = (
            f"{counted(before, 'probe')} became {counted(after, 'gene')}, each "
            f"{COLLAPSE_METHODS[options.collapse]}; probes with no symbol or several were dropped."
        )
        log.add("collapse", note, method=options.collapse, n_before=before, n_after=after)
        recipe = replace(recipe, collapse=collapse)
    if filters := options._filters(recipe.logarithm.scale):
        values = recipe.select(values)
        kept = filters.passing(values)
        as_given = replace(filters, min_range=options.min_range)
        before, after = values.shape[1], len(kept)
        note = (
            f"{after:,} of {counted(before, 'gene')} were kept, each with {as_given.conditions()}."
        )
        limits = {key: value for key, value in asdict(as_given).items() if key != "scale"}
        log.add("filter", note, **limits, n_before=before, n_after=after)
        recipe = replace(recipe, kept=kept)
    return recipe


def _selected(recipe: Recipe, dataset: Dataset, values: Floats) -> Dataset:
    """The genes of `values` that `recipe` keeps, with their annotations."""
    if recipe.collapse is None:
        return like(dataset, recipe.select(values), recipe.kept)
    probes = recipe.collapse.first_probes
    kept = probes if recipe.kept is None else probes[recipe.kept]
    return like(dataset, recipe.select(values), kept, recipe.genes)


def _imputed(values: Floats, k: int, log: _Log) -> Floats:
    gaps = int(np.count_nonzero(np.isnan(values)))
    note = f"Missing values ({gaps:,}) were imputed from each gene's {k} nearest genes."
    log.add("impute", note if gaps else "", neighbours=k, n_imputed=gaps)
    return Neighbours.learn(values, k, genes_with_gaps(values)).apply(values)
