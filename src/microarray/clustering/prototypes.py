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

    def two_nearest(self, prototypes: Floats) -> tuple[Ints, Ints]:
        """Each row's nearest prototype, and the next."""
        firsts, seconds = [], []
        for nearest, block in self._blocks(prototypes):
            block[np.arange(len(block)), nearest] = np.inf
            firsts.append(nearest)
            seconds.append(block.argmin(axis=1))
        return np.concatenate(firsts), np.concatenate(seconds)

    def distances(self, prototypes: Floats) -> Floats:
        """Rows × prototypes, scaled up from a row's columns to all."""
        squares = np.concatenate([block for _, block in self._blocks(prototypes)])
        squares += np.vecdot(self.values, self.values)[:, None]
        return np.sqrt(np.maximum(squares, 0) * self._scale_up[:, None])

    def mean_distance(self, prototypes: Floats, labels: Ints) -> float:
        """How far a row is from its own prototype on average, scaled up in the same way."""
        squares = self.rows.residual_squares(prototypes, labels)
        return float(np.sqrt(squares * self._scale_up).mean())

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


class Totals:
    """Each cluster's `sums` by column, and the `counts` of their values, as rows come and go."""

    def __init__(self, points: Points, labels: Ints, n_clusters: int) -> None:
        self._rows, self.labels = points.rows, labels
        self.sums, self.counts = np.zeros((2, n_clusters, points.values.shape[1]))
        self._rows.add(np.arange(len(labels)), labels, 1, self.sums, self.counts)

    def move(self, labels: Ints) -> int:
        """Give the rows new labels, and return how many have moved."""
        moved = np.flatnonzero(labels != self.labels)
        self._rows.add(moved, self.labels[moved], -1, self.sums, self.counts)
        self._rows.add(moved, labels[moved], 1, self.sums, self.counts)
        self.labels = labels
        return len(moved)


def summary(rows: Floats, labels: Ints, n_clusters: int) -> tuple[Floats, Floats, float]:
    """Each cluster's means and standard deviations by column, and the sum of squares within all.

    The first two are NaN without enough values.
    """
    counts, means, squares = moments_by_group(rows.T, labels)
    found = np.full((2, n_clusters, rows.shape[1]), np.nan)
    found[:, : len(means)] = means, np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
    return found[0], found[1], float(squares.sum())
