"""Keeping the genes that vary and that were measured. No filter looks at labels."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted
from microarray.core.kinds import Kind, take_genes
from microarray.core.matrix import as_matrix
from microarray.core.options import check_choice, check_count
from microarray.core.scale import LOG2_PER_UNIT, LOGGED_COUNTS, SCALES
from microarray.preprocessing.step import Description, Step, stored_positions
from microcore.moments import moments_by_group

# A gene exactly at a limit stays there, though its values went to logarithms and back.
_SLACK = 1 + 1e-12
# Each filter's least and greatest limit, and what it asks of a gene.
_LIMITS = {
    "max_missing": (0, 1, "at most {:.0%} of its values missing"),
    "min_range": (0, math.inf, "a range above {:g}"),
    "min_fold": (1, math.inf, "a more than {:g}-fold range"),
    "min_sd": (0, math.inf, "a standard deviation above {:g}"),
    "top": (1, math.inf, "one of the {:,} greatest standard deviations"),
}


def filter_genes(
    X: Kind,
    *,
    max_missing: float | None = None,
    min_range: float | None = None,
    min_fold: float | None = None,
    min_sd: float | None = None,
    top: int | None = None,
    scale: str | None = None,
) -> Kind:
    """Keep the genes that pass every filter given, in their order.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
    max_missing : float, optional
        The greatest share of a gene's values, from 0 to 1, that may be missing.
    min_range : float, optional
        Its greatest value minus its least must exceed this, in the units of `X`.
    min_fold : float, optional
        Its greatest value over its least, unlogged, must exceed this.
    min_sd : float, optional
        Its standard deviation must exceed this, so 0 drops constant genes.
    top : int, optional
        Of the genes that are left, keep so many with the greatest standard deviation.
    scale : {"linear", "counts", "log2", "ln", "log10"}, optional
        What the values are, for `min_fold`. By default it is told from them.

    Returns
    -------
    The kind of thing that `X` is.

    Examples
    --------
    >>> filter_genes([[1, 5, 2], [9, 5, 3]], top=1).tolist()
    [[1.0], [9.0]]
    """
    matrix = as_matrix(X)  # type: ignore[arg-type]
    if scale is None and min_fold is not None:
        scale = matrix.scale.settled()
    step = Filter(
        max_missing=max_missing,
        min_range=min_range,
        min_fold=min_fold,
        min_sd=min_sd,
        top=top,
        scale=scale,
    )
    return step.fit(matrix.values).apply(X, matrix)


@dataclass(eq=False, repr=False, kw_only=True)
class Filter(Step):
    """Keeps the genes that pass. With `unlogged_range`, `min_range` is of unlogged values."""

    key = "kept"
    selects = True

    max_missing: float | None = None
    min_range: float | None = None
    min_fold: float | None = None
    min_sd: float | None = None
    top: int | None = None
    scale: str | None = None
    unlogged_range: bool = False

    def check(self) -> None:
        if self.top is not None:
            check_count(self.top, "top")
        for name, (least, most, _) in _LIMITS.items():
            value = getattr(self, name)
            if not (value is None or (isinstance(value, Real) and least <= float(value) <= most)):
                span = f"from {least} to {most}" if most == 1 else f"of at least {least}"
                raise InputError(f"{name} must be a number {span}, not {value!r}.")
        if self.scale is not None:
            check_choice(self.scale, "scale", SCALES)

    def fit(self, values: Floats) -> Self:
        self.check()
        count, _, squares = moments_by_group(values.T)[:, 0]
        passes = self._wide_enough(values)
        if self.max_missing is not None:
            passes &= (len(values) - count) / len(values) <= self.max_missing * _SLACK
        spread = np.sqrt(squares / np.maximum(count - 1, 1))
        kept = np.flatnonzero(passes if self.min_sd is None else passes & (spread > self.min_sd))
        if self.top is not None:
            kept = np.sort(kept[np.argsort(-spread[kept], kind="stable")[: self.top]])
        if kept.size == 0:
            raise InputError(f"No gene has {self._conditions()}. Loosen the filters.")
        self.kept_: Ints = kept
        return self

    def transform(self, values: Floats) -> Floats:
        return take_genes(values, self.kept_)

    def sources(self) -> Ints:
        return self.kept_

    def describe(self, values: Floats) -> Description:
        before, after = values.shape[1], len(self.kept_)
        note = f"{after:,} of {counted(before, 'gene')} were kept, each with {self._conditions()}."
        limits = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "scale"}
        return note, {"step": "filter", **limits, "n_before": before, "n_after": after}

    def store(self) -> Any:
        return self.kept_.tolist()

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        step = cls()
        step.kept_ = stored_positions(stored, n_genes)
        return step

    def _conditions(self) -> str:
        """What a gene must have, in words."""
        limits = ((getattr(self, name), words) for name, (_, _, words) in _LIMITS.items())
        return " and ".join(words.format(limit) for limit, words in limits if limit is not None)

    def _wide_enough(self, values: Floats) -> Bools:
        passes = np.ones(values.shape[1], dtype=bool)
        if self.min_fold is None and self.min_range is None:
            return passes
        plain = ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        if self.min_fold is not None or self.unlogged_range:
            scale = self.scale or as_matrix(values).scale.settled()
            if unit := (LOG2_PER_UNIT | LOGGED_COUNTS).get(scale):
                with np.errstate(over="ignore"):
                    plain = np.exp2(ends * abs(unit))
            elif self.min_fold is not None and (ends <= 0).any():
                raise InputError("min_fold needs values above 0: use ma.log2(X, floor=...) first.")
        if self.min_fold is not None:
            passes &= plain[1] > plain[0] * self.min_fold * _SLACK
        if self.min_range is not None:
            passes &= np.ptp(plain if self.unlogged_range else ends, 0) > self.min_range * _SLACK
        return passes


def gene_means(values: Floats) -> Floats:
    """Each gene's mean over the samples that it has; NaN if it has none."""
    return moments_by_group(values.T)[1, 0]
