"""Quantile normalisation (Bolstad et al. 2003)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.kinds import Kind
from microarray.core.parallel import map_slices
from microarray.preprocessing.step import Description, Step, stored_numbers
from microcore.quantiles import add_quantiles, assign_quantiles


def quantile_normalize(X: Kind, *, n_jobs: int | None = None) -> Kind:
    """Give every sample the same distribution: the mean of the samples' quantiles.

    Equal to limma's ``normalizeQuantiles``. Tied values get the quantile of their mean rank. A
    sample with missing values is stretched over the whole distribution, and they stay missing.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
    n_jobs : int, optional
        Cores to use; by default all.

    Returns
    -------
    The kind of thing that `X` is.

    Examples
    --------
    >>> quantile_normalize([[1, 2, 3], [30, 10, 20]]).tolist()
    [[5.5, 11.0, 16.5], [16.5, 5.5, 11.0]]
    """
    step = Quantiles()
    step.n_jobs = n_jobs
    return step.fit_apply(X)


@dataclass(eq=False, repr=False)
class Quantiles(Step):
    """Gives each sample the training samples' mean distribution."""

    key = "target"

    def fit(self, values: Floats) -> Self:
        def add_up(rows: slice) -> Floats:
            total = np.zeros(values.shape[1])
            for sample in measured[rows]:
                add_quantiles(np.sort(values[sample][~np.isnan(values[sample])]), total)
            return total

        measured = np.flatnonzero(~np.isnan(values).all(axis=1))  # empty samples have no say
        totals = map_slices(add_up, len(measured), values.shape[1], self.n_jobs, rows_per_slice=16)
        self.target_ = sum(totals, np.zeros(values.shape[1])) / max(1, len(measured))
        return self

    def transform(self, values: Floats) -> Floats:
        def assign(rows: slice) -> None:
            for sample in normalised[rows]:
                known = sample[present := ~np.isnan(sample)]
                assign_quantiles(known, np.argsort(known), self.target_)
                sample[present] = known

        normalised = np.array(values, order="F")
        map_slices(assign, len(values), values.shape[1], self.n_jobs, rows_per_slice=16)
        return normalised

    def describe(self, values: Floats) -> Description:
        return "The samples were quantile-normalised.", {"step": "normalize", "method": "quantile"}

    def store(self) -> Any:
        return self.target_.tolist()

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        step = cls()
        step.target_ = stored_numbers(stored, n_genes)
        return step
