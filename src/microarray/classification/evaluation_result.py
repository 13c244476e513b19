"""What `evaluate` returns."""

from dataclasses import dataclass

import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.errors import counted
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
    null_errors : ndarray
        The balanced error of each relabelling.
    exact : bool
        Whether every possible relabelling was used.
    too_few_samples : bool
        Whether even a perfect classifier could not have reached p < 0.05.
    n_folds, repeats, n_unlabelled : int
    """

    error: float
    balanced_error: float
    baseline: float
    confusion: pd.DataFrame
    labels: pd.Series
    predictions: pd.Series
    sample_errors: pd.Series
    probabilities: pd.DataFrame | None
    gene_frequency: pd.Series
    p_value: float | None
    null_errors: Floats
    exact: bool
    too_few_samples: bool
    n_folds: int
    repeats: int
    n_unlabelled: int

    @property
    def table(self) -> pd.DataFrame:
        """By sample: ``class``, ``predicted``, ``error``, and ``probability_<class>`` if known."""
        table = pd.DataFrame(
            {"class": self.labels, "predicted": self.predictions, "error": self.sample_errors}
        )
        if self.probabilities is not None:
            for label, column in self.probabilities.items():
                table[f"probability_{label}"] = column.to_numpy()
        return table

    def _headline(self) -> str:
        repeated = f", drawn {self.repeats} times" if self.repeats > 1 else ""
        lines = [
            f"Error {self.error:.1%} on {counted(len(self.labels), 'held-out sample')} "
            f"({counted(self.n_folds, 'fold')}{repeated}), against {self.baseline:.1%} for always "
            "calling the largest class.",
            f"Balanced error {self.balanced_error:.1%}, against "
            f"{1 - 1 / len(self.confusion):.1%} by chance.",
        ]
        if self.p_value is not None:
            tried = f"{'all ' * self.exact}{counted(len(self.null_errors), 'relabelling')}"
            caution = " There are too few samples to tell." * self.too_few_samples
            lines.append(f"p = {self.p_value:.3g}, from {tried}.{caution}")
        if self.n_unlabelled:
            lines.append(f"Left out: {counted(self.n_unlabelled, 'sample')} without a label.")
        return "\n".join(lines)

    def _preview(self) -> pd.DataFrame:
        return self.confusion
