"""A fitted classifier together with the preparation of its training data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from microarray.arrays import Floats
from microarray.classification.base import Classes, checked_matrix
from microarray.classification.inspection import steps_of
from microarray.dataset import Dataset
from microarray.errors import InputError, counted, listed
from microarray.inputs import Expression, Matrix, as_matrix
from microarray.inputs.labels import is_numbering
from microarray.inputs.scale import apparent_scale
from microarray.preprocessing.recipe import Recipe
from microarray.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    """What `load_model` returns. It takes new samples in the units of the training file.

    Genes are matched by name. Its methods refuse samples on plainly another scale, and those
    that lack genes of the model, unless `allow_absent` lets these count as missing values.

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
        if self._is_positional(given):
            return self.genes[:0]
        given = given.map(str)
        if self.recipe is not None:
            measured = np.where(pd.Index(self.recipe.input_genes).isin(given), 1, np.nan)
            given = self.recipe.genes[~np.isnan(self.recipe.select(measured[None])[0])]
        return self.genes[~self.genes.map(str).isin(given)]

    def predict(self, X: Expression, *, allow_absent: bool = False) -> Classes:
        """Each sample's class."""
        return self.estimator.predict(self._prepared(X, allow_absent))

    def predict_proba(self, X: Expression, *, allow_absent: bool = False) -> Floats:
        """Each sample's probability of each of ``classes_``. An SVM has none."""
        return self.estimator.predict_proba(self._prepared(X, allow_absent))

    def decision_function(self, X: Expression, *, allow_absent: bool = False) -> Floats:
        """Scores by sample and class; with two classes, the second's lead over the first."""
        return self.estimator.decision_function(self._prepared(X, allow_absent))

    def table(self, X: Expression, *, allow_absent: bool = False) -> pd.DataFrame:
        """By sample: ``predicted``, its probabilities or scores, and its ``missing_genes``.

        A sample that has no value for any of the model's genes gets no prediction.
        """
        prepared = self._prepared(X, allow_absent)
        if hasattr(self.estimator, "predict_proba"):
            kind, numbers = "probability", self.estimator.predict_proba(prepared)
        else:
            kind, numbers = "score", self.estimator.decision_function(prepared)
        numbers = np.column_stack([-numbers, numbers]) if numbers.ndim == 1 else numbers
        table = pd.DataFrame(numbers, prepared.samples, [f"{kind}_{c}" for c in self.classes_])
        table.insert(0, "predicted", self.classes_[numbers.argmax(axis=1)].astype(object))
        measured = prepared
        if self.recipe is not None and self.recipe.neighbours is not None:
            # An imputed value is still a missing one.
            unfilled = replace(self, recipe=replace(self.recipe, neighbours=None))
            measured = unfilled._prepared(X, allow_absent)
        missing = np.isnan(self._used_values(measured)).sum(axis=1)
        table.loc[(missing == len(self.genes)) & (missing > 0)] = np.nan
        return table.assign(missing_genes=missing)

    def _prepared(self, X: Expression, allow_absent: bool) -> Matrix:
        matrix = checked_matrix(X)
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
        table = pd.DataFrame(matrix.values, matrix.samples, matrix.genes, copy=False)
        if self.recipe is not None:
            return as_matrix(self.recipe.apply(Dataset(table)))
        if not self._is_positional(matrix.genes):
            first = next(steps_of(self.estimator))
            wanted = first.genes_in_[first.support_]
            lacking = wanted[~wanted.map(str).isin(matrix.genes.map(str))]
            matrix = as_matrix(
                pd.concat([table, pd.DataFrame(np.nan, table.index, lacking)], axis=1)
            )
        self._check_scale(matrix)
        return matrix

    def _is_positional(self, given: pd.Index) -> bool:
        known = next(steps_of(self.estimator)).genes_in_
        return self.recipe is None and (is_numbering(known) or is_numbering(given))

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
