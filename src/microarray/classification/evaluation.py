"""What cross-validation found of a classifier. Drawing it does not load scikit-learn."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.classification.roc import Roc, class_rocs
from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted
from microarray.core.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """How a classifier did on samples that it had not seen.

    Attributes
    ----------
    error : float
        The share of wrong predictions.
    balanced_error : float
        The mean of the classes' errors. Chance is 1 − 1 / classes, whatever their sizes.
    baseline : float
        The error of always calling the largest class.
    weights : Series
        Each tested sample's weight in these errors: 1, unless batches differ in their classes.
    uncorrected_error : float
        The error if held-out samples keep their batch's effect, as a saved model's samples do.
    confusion : DataFrame
        Predictions counted by true class (rows) and predicted class, over all repeats.
    labels, predictions, sample_errors : Series
        Each tested sample's class, its most frequent prediction, and its share of wrong ones.
    probabilities : DataFrame or None
        Each tested sample's mean probability of each class, if the classifier gives them.
    gene_frequency : Series
        For each gene, the share of folds whose model used it.
    p_value : float or None
        The chance of so low a balanced error if labels had nothing to do with expression.
        None without permutations.
    tested_error, null_errors : float, ndarray
        What the p-value compares, for the real labels and for each permutation: the balanced
        error or, with ``nested=False``, the least one of the path.
    exact : bool
        Whether every possible permutation was used.
    too_few_samples : bool
        Whether even a perfect classifier could not have reached p < 0.05.
    n_folds, repeats, n_unlabelled : int
    """

    error: float
    balanced_error: float
    baseline: float
    weights: pd.Series
    uncorrected_error: float
    confusion: pd.DataFrame
    labels: pd.Series
    predictions: pd.Series
    sample_errors: pd.Series
    probabilities: pd.DataFrame | None
    gene_frequency: pd.Series
    n_folds: int
    repeats: int
    n_unlabelled: int
    tested_error: float
    null_errors: Floats
    p_value: float | None = None
    exact: bool = False
    too_few_samples: bool = False

    @property
    def table(self) -> pd.DataFrame:
        """By sample: ``class``, ``predicted``, ``error``, and ``probability_<class>`` if known."""
        table = pd.DataFrame(
            {"class": self.labels, "predicted": self.predictions, "error": self.sample_errors}
        )
        if not np.allclose(self.weights, 1):
            table["weight"] = self.weights.to_numpy()
        if self.probabilities is not None:
            table[[f"probability_{label}" for label in self.probabilities]] = (
                self.probabilities.to_numpy()
            )
        return table

    def roc(self) -> dict[Hashable, Roc]:
        """Each class's ROC curve against the rest; of two classes, the second's alone.

        A curve has ``auc``, with ``low`` and ``high`` of its 95% interval. That takes the samples
        as independent, so it is too narrow if a patient gave several of one class.
        """
        if self.probabilities is None:
            raise InputError("This classifier gives no probabilities, so it has no ROC curve.")
        return class_rocs(self.probabilities, self.labels, self.weights.to_numpy())

    def _headline(self) -> str:
        repeated = f", drawn {self.repeats} times" if self.repeats > 1 else ""
        lines = [
            f"Error {self.error:.1%} on {counted(len(self.labels), 'held-out sample')} "
            f"({counted(self.n_folds, 'fold')}{repeated}), against {self.baseline:.1%} for always "
            "predicting the largest class.",
            f"Balanced error {self.balanced_error:.1%}, against "
            f"{1 - 1 / len(self.confusion):.1%} by chance.",
        ]
        if not np.allclose(self.weights, 1):
            lines.append("Samples are weighted to give every batch the same mix of classes.")
        if self.p_value is not None:
            tried = f"{'all ' * self.exact}{counted(len(self.null_errors), 'permutation')}"
            caution = " There are too few samples to tell." * self.too_few_samples
            lines.append(f"p = {self.p_value:.3g}, from {tried}.{caution}")
        if self.n_unlabelled:
            lines.append(f"Left out: {counted(self.n_unlabelled, 'sample')} without a label.")
        return "\n".join(lines)

    def _preview(self) -> pd.DataFrame:
        return self.confusion
