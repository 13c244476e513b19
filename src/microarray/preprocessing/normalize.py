"""Quantile normalisation (Bolstad et al. 2003)."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.kinds import Kind
from microarray.core.matrix import as_matrix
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
    matrix = as_matrix(X)  # type: ignore[arg-type]
    return step.fit(matrix.values).apply(X, matrix)


@dataclass(eq=False, repr=False)
class Quantiles(Step):
    """Gives each sample the training samples' mean distribution."""

    key = "target"

    n_jobs: int | None = field(default=None, init=False)

    def fit(self, values: Floats) -> Self:
        self.target_ = _mean_quantiles(values, self.n_jobs)
        return self

    def transform(self, values: Floats) -> Floats:
        return _to_quantiles(values, self.target_, self.n_jobs)

    def describe(self, values: Floats) -> Description:
        return "The samples were quantile-normalised.", {"step": "normalize", "method": "quantile"}

    def store(self) -> Any:
        return self.target_.tolist()

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        step = cls()
        step.target_ = stored_numbers(stored, n_genes)
        return step


def _mean_quantiles(values: Floats, n_jobs: int | None = None) -> Floats:
    """The target distribution: one ascending value per gene. Empty samples have no say."""
    n_samples, n_genes = values.shape

    def add_up(rows: slice) -> tuple[Floats, int]:
        total, count = np.zeros(n_genes), 0
        for sample in values[rows]:
            present = np.sort(sample[~np.isnan(sample)])
            if present.size:
                add_quantiles(present, total)
                count += 1
        return total, count

    parts = map_slices(add_up, n_samples, n_genes, n_jobs, rows_per_slice=16)
    return np.sum([total for total, _ in parts], axis=0) / max(1, sum(n for _, n in parts))


def _to_quantiles(values: Floats, target: Floats, n_jobs: int | None = None) -> Floats:
    """Map each sample, on its own, to the `target` distribution."""
    result = np.full(values.shape, np.nan, order="F")

    def fill(rows: slice) -> None:
        for sample, out in zip(values[rows], result[rows], strict=True):
            present = ~np.isnan(sample)
            known = sample[present]
            assign_quantiles(known, np.argsort(known), target)
            out[present] = known

    map_slices(fill, len(values), values.shape[1], n_jobs, rows_per_slice=16)
    return result
