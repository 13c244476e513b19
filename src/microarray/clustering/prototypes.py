"""What k-means and self-organising maps share: incomplete rows, measured against prototypes."""

from collections.abc import Iterator

import numpy as np

from microarray.core.arrays import Floats, Ints
from microcore.moments import moments_by_group
from microcore.prototypes import ZeroFilled

_CELLS_PER_BLOCK = 100_000


class Points:
    """Rows less an origin in their midst, since products of far ones would cancel."""

    def __init__(self, rows: Floats, origin: Floats) -> None:
        self.rows = ZeroFilled(rows, origin)
        self.values = self.rows.values
        self.has_missing = bool(self.rows.counts.min() < rows.shape[1])

    def nearest(self, prototypes: Floats) -> Ints:
        """Each row's nearest prototype, on the columns that the row has."""
        return np.concatenate([nearest for nearest, _ in self._blocks(prototypes)])

    def two_nearest(self, prototypes: Floats) -> Ints:
        """Each row's nearest prototype, and the next, as 2 × rows."""
        pairs = []
        for nearest, block in self._blocks(prototypes):
            block[np.arange(len(block)), nearest] = np.inf
            pairs.append([nearest, block.argmin(axis=1)])
        return np.concatenate(pairs, axis=1)

    def distances(self, prototypes: Floats) -> Floats:
        """Rows × prototypes, scaled up from a row's columns to all."""
        squares = np.concatenate([block for _, block in self._blocks(prototypes)])
        squares += np.vecdot(self.values, self.values)[:, None]
        return np.sqrt(np.maximum(squares, 0) * self._scale_up[:, None])

    def mean_distance(self, prototypes: Floats, labels: Ints) -> float:
        """How far a row is from its own prototype on average, scaled up in the same way."""
        squares = self.rows.residual_squares(prototypes, labels)
        return float(np.sqrt(squares * self._scale_up).mean())

    def totals(self, labels: Ints, n_clusters: int) -> Floats:
        """Each cluster's sums by column, and the counts of their values."""
        totals = np.zeros((2, n_clusters, self.values.shape[1]))
        self.rows.add(np.arange(len(labels)), labels, 1, *totals)
        return totals

    @property
    def _scale_up(self) -> Floats:
        return self.values.shape[1] / np.maximum(self.rows.counts, 1)

    def _blocks(self, prototypes: Floats) -> Iterator[tuple[Ints, Floats]]:
        """For some rows at a time, the nearest, and the squared distances less the rows' own."""
        doubled, squares = -2 * prototypes.T, np.square(prototypes.T, order="C")
        lengths = np.vecdot(prototypes, prototypes)
        step = max(1, _CELLS_PER_BLOCK // len(prototypes))
        for start in range(0, len(self.values), step):
            block = self.values[start : start + step] @ doubled
            yield self.rows.nearest(block, start, lengths, squares), block


def summary(rows: Floats, labels: Ints, n_clusters: int) -> tuple[Floats, Floats, float]:
    """Each cluster's means and standard deviations by column, and the sum of squares within all.

    The first two are NaN without enough values.
    """
    counts, means, squares = moments_by_group(rows.T, labels)
    found = np.full((2, n_clusters, rows.shape[1]), np.nan)
    found[:, : len(means)] = means, np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
    return found[0], found[1], float(squares.sum())
