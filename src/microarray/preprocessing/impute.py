"""Nearest-neighbour imputation (Troyanskaya et al. 2001)."""

from dataclasses import dataclass

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError
from microarray.core.kinds import Kind, like
from microarray.core.matrix import as_matrix
from microarray.core.options import check_count
from microarray.core.parallel import Progress, progress_reporter
from microarray.preprocessing.filter import gene_means

_DISTANCES_AT_ONCE = 4_000_000


def impute(X: Kind, *, k: int = 10, progress: Progress = None) -> Kind:
    """Fill each gap with the mean, in that sample, of the gene's `k` nearest genes.

    Distance is the mean squared difference over the samples that two genes share. A gene that
    lacks over half of its values is no one's neighbour. Where no neighbour has a value, the
    gene's own mean is used.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)
        Best on a log scale.
    k : int, default 10
    progress : bool or callable, optional

    Returns
    -------
    The kind of thing that `X` is, without missing values.

    Examples
    --------
    >>> float(impute([[1, 1, 9], [2, 2, 9], [np.nan, 3, 9]], k=1)[2, 0])
    3.0
    """
    values = as_matrix(X).values  # type: ignore[arg-type]
    return like(X, Neighbours.learn(values, k, genes_with_gaps(values), progress).apply(values))


def genes_with_gaps(values: Floats) -> Ints:
    return np.flatnonzero(np.isnan(values).any(axis=0))


@dataclass(frozen=True, eq=False)
class Neighbours:
    """All that imputation learns. It fills each sample from that sample's own values."""

    nearest: Ints  # genes × k; a gene stands in for the neighbours that it lacks
    means: Floats

    @classmethod
    def learn(
        cls, values: Floats, k: int, wanted: Ints | None = None, progress: Progress = None
    ) -> "Neighbours":
        """Find the neighbours of the genes at `wanted`, by default of all."""
        n_genes = values.shape[1]
        k = min(check_count(k, "k"), n_genes)
        means = gene_means(values)
        if np.isnan(means).all():
            raise InputError("All values are missing, so there is nothing to impute from.")
        centre = np.nanmean(means)
        nearest = np.repeat(np.arange(n_genes)[:, None], k, axis=1)
        wanted = np.arange(n_genes) if wanted is None else wanted
        if wanted.size:
            # Centred, the squares below cancel less.
            _search(values.T - centre, wanted, nearest, progress)
        return cls(nearest, np.where(np.isnan(means), centre, means))

    def apply(self, values: Floats) -> Floats:
        filled = np.array(values, order="F")
        for sample, out in zip(values, filled, strict=True):
            gaps = np.flatnonzero(np.isnan(sample))
            found = gene_means(sample[self.nearest[gaps]].T)
            out[gaps] = np.where(np.isnan(found), self.means[gaps], found)
        return filled


def _search(by_gene: Floats, wanted: Ints, nearest: Ints, progress: Progress) -> None:
    """Fill the `wanted` rows of `nearest`. Three matrix products give a block's distances."""
    present = ~np.isnan(by_gene)
    by_gene[~present] = 0
    unfit = present.mean(axis=1) < 0.5
    has, squares, k = present.astype(float), by_gene**2, nearest.shape[1]
    step = max(1, _DISTANCES_AT_ONCE // len(by_gene))
    with progress_reporter(progress, wanted.size, "Imputing") as report:
        for start in range(0, wanted.size, step):
            rows = wanted[start : start + step]
            distances = (-2 * by_gene[rows]) @ by_gene.T
            distances += squares[rows] @ has.T
            distances += has[rows] @ squares.T
            with np.errstate(invalid="ignore"):
                distances /= has[rows] @ has.T
            distances[:, unfit] = np.inf
            distances[np.arange(rows.size), rows] = np.inf
            best = np.sort(np.argpartition(distances, k - 1, axis=1)[:, :k], axis=1)
            usable = np.isfinite(np.take_along_axis(distances, best, axis=1))
            nearest[rows] = np.where(usable, best, rows[:, None])
            report(start + rows.size)
