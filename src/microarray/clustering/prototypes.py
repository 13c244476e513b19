"""What k-means and self-organising maps share: incomplete rows, measured against prototypes."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csc_array

from microarray.clustering.items import zero_filled
from microarray.core.arrays import Floats, Ints

_CELLS_PER_BLOCK = 200_000


class Points:
    """Rows that lie near 0, since products of far ones would cancel. NaN is missing."""

    def __init__(self, rows: Floats) -> None:
        self.values, present = zero_filled(np.ascontiguousarray(rows))
        self._mask = None if present.all() else present.astype(np.float64)
        self.counts = np.count_nonzero(present, axis=1)

    def filled(self) -> Floats:
        """The rows with their own means for their missing values."""
        if self._mask is None:
            return self.values
        means = self.values.sum(axis=1) / np.maximum(self.counts, 1)
        return np.where(self._mask, self.values, means[:, None])

    def nearest(self, prototypes: Floats) -> Ints:
        """Each row's nearest prototype, on the columns that the row has."""
        return np.concatenate([block.argmin(axis=1) for block in self._partial(prototypes)])

    def two_nearest(self, prototypes: Floats) -> tuple[Ints, Ints]:
        """Each row's nearest prototype, and the next."""
        firsts, seconds = [], []
        for block in self._partial(prototypes):
            firsts.append(block.argmin(axis=1))
            block[np.arange(len(block)), firsts[-1]] = np.inf
            seconds.append(block.argmin(axis=1))
        return np.concatenate(firsts), np.concatenate(seconds)

    def distances(self, prototypes: Floats) -> Floats:
        """Rows × prototypes, scaled up from a row's columns to all."""
        own = np.einsum("ij,ij->i", self.values, self.values)[:, None]
        squares = np.maximum(np.concatenate(list(self._partial(prototypes))) + own, 0)
        return np.sqrt(squares * self.scale_up[:, None])

    @property
    def scale_up(self) -> Floats:
        """What takes a sum over a row's columns to one over all."""
        return self.values.shape[1] / np.maximum(self.counts, 1)

    def squared_residuals(self, prototypes: Floats, labels: Ints) -> Floats:
        """Each cell's squared distance from its row's prototype; 0 where it is missing."""
        residuals = prototypes[labels]
        residuals -= self.values
        residuals *= residuals if self._mask is None else residuals * self._mask
        return residuals

    def totals(self, labels: Ints, n_clusters: int) -> tuple[Floats, Floats]:
        """Each cluster's sums by column, and how many values are in each (broadcastable)."""
        members = _membership(labels, n_clusters)
        if self._mask is None:
            return members @ self.values, members @ np.ones((len(labels), 1))
        return members @ self.values, members @ self._mask

    def summary(self, labels: Ints, n_clusters: int) -> tuple[Floats, Floats]:
        """Each cluster's means and standard deviations by column; NaN without enough values."""
        sums, counts = self.totals(labels, n_clusters)
        means = sums / np.maximum(counts, 1)
        squares = _membership(labels, n_clusters) @ self.squared_residuals(means, labels)
        deviations = np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
        return np.where(counts > 0, means, np.nan), deviations

    def _partial(self, prototypes: Floats) -> Iterator[Floats]:
        """Squared distances less the row's own square, for some rows at a time."""
        doubled, squares = -2 * prototypes.T, prototypes.T**2
        lengths, step = squares.sum(axis=0), max(1, _CELLS_PER_BLOCK // len(prototypes))
        for start in range(0, len(self.values), step):
            block = self.values[start : start + step] @ doubled
            block += lengths if self._mask is None else self._mask[start : start + step] @ squares
            yield block


def _membership(labels: Ints, n_clusters: int) -> csc_array:
    n = len(labels)
    return csc_array((np.ones(n), labels, np.arange(n + 1)), shape=(n_clusters, n))
