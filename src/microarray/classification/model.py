"""A fitted classifier together with the preparation of its training data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from microarray.classification.base import Classes, checked_matrix
from microarray.classification.pipelines import steps_of
from microarray.core.arrays import Bools, Floats
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.names import as_text
from microarray.core.results import Result
from microarray.core.scale import LOG2_PER_UNIT, apparent_scale
from microarray.io.affymetrix.rma import as_fitted
from microarray.preprocessing.pipeline import Recipe


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    """What `load_model` returns. It takes new samples in the units of the training file.

    Genes are matched by name, and a sample that is brighter or dimmer throughout is brought to
    the training samples' level. Samples on plainly another scale are refused. So are those that
    lack genes of the model, unless `allow_absent` lets these count as missing values, and those
    that are unlike the training samples, unless `allow_unlike` is set.

    Attributes
    ----------
    estimator : the fitted classifier or pipeline
        It takes prepared values.
    recipe : Recipe or None
    version : str
        The release of microarray that saved it.
    """

    estimator: Any
    recipe: Recipe | None
    version: str

    @property
    def classes_(self) -> Classes:
        return self.estimator.classes_

    @property
    def genes(self) -> pd.Index:
        """The genes that predictions depend on."""
        steps = list(steps_of(self.estimator))
        genes = steps[0].genes_in_
        for step in steps:
            genes = genes[step.support_]
        return genes

    def absent_genes(self, X: Expression) -> pd.Index:
        """Those of `genes` that `X` does not measure."""
        given = checked_matrix(X).genes
        if self.recipe is None:
            found = self._first_step.genes_in_[self._first_step._positions(given) >= 0]
        else:
            measured = np.where(pd.Index(self.recipe.input_genes).isin(as_text(given)), 1, np.nan)
            found = self.recipe.genes[~np.isnan(self.recipe.select(measured[None])[0])]
        return self.genes[~as_text(self.genes).isin(as_text(found))]

    def predict(
        self, X: Expression, *, allow_absent: bool = False, allow_unlike: bool = False
    ) -> Classes:
        """Each sample's class."""
        return self.estimator.predict(self._accepted(X, allow_absent, allow_unlike))

    def predict_proba(
        self, X: Expression, *, allow_absent: bool = False, allow_unlike: bool = False
    ) -> Floats:
        """Each sample's probability of each of ``classes_``. An SVM has none."""
        return self.estimator.predict_proba(self._accepted(X, allow_absent, allow_unlike))

    def decision_function(
        self, X: Expression, *, allow_absent: bool = False, allow_unlike: bool = False
    ) -> Floats:
        """Scores by sample and class; with two classes, the second's lead over the first."""
        return self.estimator.decision_function(self._accepted(X, allow_absent, allow_unlike))

    def table(
        self, X: Expression, *, allow_absent: bool = False, allow_unlike: bool = False
    ) -> pd.DataFrame:
        """By sample: ``predicted``, its probabilities or scores, and what was found of it.

        ``missing_genes`` counts the model's genes that it has no value for. ``level_shift`` is how
        much brighter it was than the training samples, in log2, if that was taken away. A sample
        that is ``unlike_training``, or has none of the model's genes, gets no prediction.
        """
        raw, prepared, shifts, unlike = self._new_samples(X, allow_absent)
        if hasattr(self.estimator, "predict_proba"):
            kind, numbers = "probability", self.estimator.predict_proba(prepared)
        else:
            kind, numbers = "score", self.estimator.decision_function(prepared)
        numbers = np.column_stack([-numbers, numbers]) if numbers.ndim == 1 else numbers
        table = pd.DataFrame(numbers, prepared.samples, [f"{kind}_{c}" for c in self.classes_])
        table.insert(0, "predicted", self.classes_[numbers.argmax(axis=1)].astype(object))
        measured = prepared
        if self.recipe is not None and self.recipe.imputes:
            # An imputed value is still a missing one.
            measured = as_matrix(self.recipe.apply(raw, impute=False))
        missing = np.isnan(self._used_values(measured)).sum(axis=1)
        empty = (missing == len(self.genes)) & (missing > 0)
        table.loc[empty if allow_unlike else empty | unlike] = np.nan
        table["missing_genes"] = missing
        if self._first_step._profile is None:
            return table
        return table.assign(level_shift=shifts, unlike_training=unlike)

    @property
    def _first_step(self) -> Any:
        return next(steps_of(self.estimator))

    def _accepted(self, X: Expression, allow_absent: bool, allow_unlike: bool) -> Matrix:
        _, prepared, _, unlike = self._new_samples(X, allow_absent)
        if unlike.any() and not allow_unlike:
            raise InputError(
                f"The values of {listed(prepared.samples[unlike])} are unlike the training "
                "samples', or on another level, so the model says nothing of them. Use "
                "model.table(X) for the others, or allow_unlike=True."
            )
        return prepared

    def _new_samples(
        self, X: Expression, allow_absent: bool
    ) -> tuple[Matrix, Matrix, Floats, Bools]:
        """The samples before and after preparation, their `level_shift`, and which are unlike."""
        raw = checked_matrix(as_fitted(X, self.recipe.rma if self.recipe else None))
        self._check_genes(raw, allow_absent)
        prepared, shifts = self._prepared(raw), np.zeros(len(raw.samples))
        if (profile := self._first_step._profile) is None:
            return raw, prepared, shifts, shifts != 0
        # Without a recipe the units are unknown, so another level can be told but not undone.
        if self.recipe is not None:
            shifts = profile.excess_level(prepared.values[:, profile.genes])
            if shifts.any():
                raw = replace(raw, values=_dimmed(raw.values, shifts, self.recipe))
                prepared = self._prepared(raw)
        return raw, prepared, shifts, profile.unlike(prepared.values[:, profile.genes])

    def _check_genes(self, matrix: Matrix, allow_absent: bool) -> None:
        if len(absent := self.absent_genes(matrix)) and len(absent) == len(self.genes):
            raise InputError(
                f"The new samples have none of the model's genes: they have "
                f"{listed(matrix.genes, 3)}, not {listed(absent, 3)}."
            )
        if len(absent) and not allow_absent:
            raise InputError(
                f"The new samples lack {len(absent):,} of the model's "
                f"{counted(len(self.genes), 'gene')}: {listed(absent)}. To predict from the "
                "others, less reliably, use --allow-absent (in Python, allow_absent=True)."
            )

    def _prepared(self, matrix: Matrix) -> Matrix:
        """The samples as the estimator takes them: its genes in its order, NaN if absent."""
        if self.recipe is not None:
            table = pd.DataFrame(matrix.values, matrix.samples, matrix.genes, copy=False)
            return as_matrix(self.recipe.apply(Dataset(table)))
        positions, genes = self._first_step._positions(matrix.genes), self._first_step.genes_in_
        aligned = as_matrix(np.where(positions < 0, np.nan, matrix.values[:, positions]))
        matrix = replace(aligned, samples=matrix.samples, genes=genes, named=matrix.named)
        self._check_scale(matrix)
        return matrix

    def _used_values(self, prepared: Expression) -> Floats:
        *selectors, classifier = steps_of(self.estimator)
        for selector in selectors:
            prepared = selector.transform(prepared)
        return classifier._used_values(prepared)

    def _check_scale(self, matrix: Matrix) -> None:
        """Without a recipe, the genes' training means are all that is known of the scale."""
        *_, classifier = steps_of(self.estimator)
        trained = apparent_scale(classifier.centre_[classifier.support_][None])
        given = apparent_scale(self._used_values(matrix))
        if {trained, given} == {"log", "linear"}:
            raise InputError(
                f"The new samples are on another scale ({given}) than the training samples "
                f"({trained}). Prepare them in the same way, or save the model with its recipe."
            )

    def _headline(self) -> str:
        steps = " then ".join(type(step).__name__ for step in steps_of(self.estimator))
        text = (
            f"{steps}: tells {listed(self.classes_, 12)} apart "
            f"by {counted(len(self.genes), 'gene')}."
        )
        return text if self.recipe is None else f"{text}\n{self.recipe!r}"


def _dimmed(raw: Floats, shifts: Floats, recipe: Recipe) -> Floats:
    """Unprepared values, lowered by `shifts` in log2. That is done before any floor."""
    if per_unit := LOG2_PER_UNIT.get(recipe.scale):
        return raw - shifts[:, None] / per_unit
    # Libraries are scaled anyway, and proportions have no brightness.
    return raw / 2 ** shifts[:, None] if recipe.scale == "linear" else raw
