"""Nearest-neighbour imputation (Troyanskaya et al. 2001)."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError
from microarray.core.kinds import Kind
from microarray.core.options import check_count
from microarray.core.parallel import Progress, map_slices
from microarray.preprocessing.filter import gene_means
from microarray.preprocessing.step import Description, Step, stored_numbers, stored_positions
from microcore.neighbours import Neighbours

_GENES_PER_SEARCH = 128


def impute(X: Kind, *, k: int = 10, n_jobs: int | None = None, progress: Progress = None) -> Kind:
    """Fill each missing value with the mean, in that sample, of the gene's `k` nearest genes.

    Distance is the mean squared difference over the samples that two genes share. A gene that
    lacks over half of its values is no one's neighbour. Where no neighbour has a value, the
    gene's own mean is used.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
        Best on a log scale.
    k : int, default 10
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional

    Returns
    -------
    The kind of thing that `X` is, without missing values.

    Examples
    --------
    >>> float(impute([[1, 1, 9], [2, 2, 9], [np.nan, 3, 9]], k=1)[2, 0])
    3.0
    """
    step = Impute(k)
    step.n_jobs, step.progress = n_jobs, progress
    return step.fit_apply(X)


@dataclass(eq=False, repr=False)
class Impute(Step):
    """Fills each sample from its own values, for genes that were near in the training samples."""

    key = "neighbours"

    k: int = 10
    progress: Progress = field(default=None, init=False)

    def fit(self, values: Floats) -> Self:
        check_count(self.k, "k")
        means = gene_means(values)
        if np.isnan(means).all():
            raise InputError("All values are missing, so there is nothing to impute from.")
        self.means_ = np.where(np.isnan(means), np.nanmean(means), means)
        # Neighbours are dear, so they are sought only for genes that turn out to need them.
        self.nearest_: Ints | None = None
        self.training_ = values.T.copy()
        return self

    def transform(self, values: Floats) -> Floats:
        filled, missing = np.array(values, order="F"), np.isnan(values, order="C")
        nearest = self._nearest(np.flatnonzero(missing.any(axis=0)))
        for sample in np.flatnonzero(missing.any(axis=1)):
            genes = np.flatnonzero(missing[sample])
            found = gene_means(values[sample][nearest[genes]].T)
            filled[sample, genes] = np.where(np.isnan(found), self.means_[genes], found)
        return filled

    def describe(self, values: Floats) -> Description:
        count = int(np.count_nonzero(np.isnan(values)))
        note = f"Missing values ({count:,}) were imputed from each gene's {self.k} nearest genes."
        return note if count else "", {"step": "impute", "neighbours": self.k, "n_imputed": count}

    def store(self) -> Any:
        nearest = self._nearest(np.arange(len(self.means_)))
        return {"nearest": nearest.tolist(), "means": self.means_.tolist()}

    @classmethod
    def restore(cls, stored: Any, n_genes: int) -> Self:
        nearest = stored_positions(stored["nearest"], n_genes, dimensions=2)
        if len(nearest) != n_genes:
            raise ValueError("its neighbours do not fit its genes")
        step = cls(nearest.shape[1])
        step.nearest_, step.means_ = nearest, stored_numbers(stored["means"], n_genes)
        return step

    def _nearest(self, wanted: Ints) -> Ints:
        """Genes × k, right for the genes at `wanted`. A gene stands in for neighbours it lacks."""
        if self.nearest_ is not None:
            return self.nearest_
        n_genes = len(self.means_)
        nearest = np.repeat(np.arange(n_genes)[:, None], min(self.k, n_genes), axis=1)
        if wanted.size:
            genes = Neighbours(self.training_, least=self.training_.shape[1] / 2)
            alike = wanted[np.argsort(self.means_[wanted])]

            def search(some: slice) -> None:
                nearest[alike[some]] = np.sort(genes.nearest(alike[some], nearest.shape[1]))

            map_slices(
                search,
                len(alike),
                self.training_.size,
                self.n_jobs,
                rows_per_slice=_GENES_PER_SEARCH,
                progress=self.progress,
                description="Imputing",
            )
        return nearest
