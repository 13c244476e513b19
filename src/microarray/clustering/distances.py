"""Pairwise-complete distances between rows, a strip of the matrix at a time."""

import warnings
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from microarray.clustering.items import Items, binary_unit, centered, row_means, zero_filled
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.options import check_choice
from microarray.core.parallel import map_slices, worker_count
from microcore.distances import LEAST_SHARED, Rows, correlations_to_distances
from microcore.sorting import mid_ranks

CORRELATIONS = ("correlation", "uncentered", "absolute", "spearman")
METRICS = (*CORRELATIONS, "euclidean", "manhattan")

_STRIP_HEIGHT = 128
# A difference this far below its terms has lost digits, and is measured directly instead.
_CANCELLED = 2.0**-5


class Distances:
    """The distances between `items`, in multiples of `unit`.

    A pair without a defined distance is as far apart as unrelated rows are, and its sparser
    row is noted in `undefined`.
    """

    def __init__(self, items: Items, metric: str, n_jobs: int | None = None) -> None:
        self.items, self.n = items, len(items.names)
        self.metric = check_choice(metric, "metric", METRICS)
        self.workers = worker_count(n_jobs)
        scale = binary_unit(items.values)
        self._values = np.divide(items.values, scale, order="C")
        self.unit = 1.0 if metric in CORRELATIONS else scale
        self._least = {"euclidean": 1, "manhattan": 1, "uncentered": 2}.get(metric, LEAST_SHARED)
        if len(items.columns) < self._least:
            raise InputError(
                f"The {metric!r} distance between {items.noun}s needs {self._least} "
                f"{items.column_noun}s or more, not {len(items.columns)}. Use 'euclidean'."
            )
        self.points, self._present = zero_filled(self._placed())
        """Rows whose products give the distances: of length 1 or 0 for a correlation."""
        self._squares = np.einsum("ij,ij->i", self.points, self.points)
        self._counts = self._present.sum(axis=1, dtype=np.int32)
        self._blank: Bools = self._counts < self._least
        if metric in CORRELATIONS:
            self._blank |= self._squares == 0
            self.points /= np.sqrt(np.where(self._blank, np.inf, self._squares))[:, None]
        if self._blank.all():
            raise InputError(
                f"No two {items.noun}s have a {metric!r} distance: each is constant or has too "
                "few values."
            )
        self._blamed = self._blank.copy()

    @property
    def undefined(self) -> pd.Index:
        """The rows to blame for the undefined distances that have been met so far."""
        return self.items.names[self._blamed]

    def warn_of_undefined(self, stacklevel: int) -> None:
        """Name the rows in `undefined`, if there are any."""
        if self._blamed.any():
            noun, columns = self.items.noun, f"{self.items.column_noun}s"
            if self.metric in CORRELATIONS:
                cause = f"constant values, or fewer than {self._least} shared {columns}"
                treatment = "uncorrelated (distance 1)"
            else:
                cause = f"no shared {columns}"
                treatment = f"unrelated (distance {self._unrelated * self.unit:.4g})"
            warnings.warn(
                f"Some distances are undefined ({cause}) for {counted(len(self.undefined), noun)}: "
                f"{listed(self.undefined)}. Those pairs are taken as {treatment}.",
                stacklevel=stacklevel + 1,
            )

    def strips(self) -> Iterator[tuple[int, Floats]]:
        """From the last rows back: a row's number, and the distances from it and the next few
        to all from it on. With 0 below the diagonal. Each is overwritten by the next.
        """
        space = np.empty(min(self.n, _STRIP_HEIGHT) * self.n)
        for first in reversed(range(0, self.n - 1, _STRIP_HEIGHT)):
            strip = self._strip(slice(first, first + _STRIP_HEIGHT), slice(first, None), space)
            strip[:, : len(strip)] = np.triu(strip[:, : len(strip)], 1)
            yield first, strip

    def later_rows(self) -> Iterator[Floats]:
        """For i = n − 2, ..., 0, the distances from row i to the rows after it, as in `strips`."""
        for first, strip in self.strips():
            for row in reversed(range(min(len(strip), self.n - 1 - first))):
                yield strip[row, row + 1 :]

    def times(self, weights: Floats) -> Floats:
        """``square() @ weights``, without room for the square."""
        product = np.zeros(weights.shape)
        for first, strip in self.strips():
            height = len(strip)
            product[first : first + height] += strip @ weights[first:]
            product[first:] += strip.T @ weights[first : first + height]
        return product

    def reordered(self, order: Ints) -> "Distances":
        """The distances between the same rows in another order."""
        return Distances(self.items.take(order), self.metric, self.workers)

    def square(self) -> Floats:
        """The whole symmetric matrix."""
        matrix = np.zeros((self.n, self.n))
        for first, strip in self.strips():
            height = len(strip)
            matrix[first : first + height, first:] = strip
            matrix[first:, first : first + height] += strip.T
        return matrix

    def _placed(self) -> Floats:
        if self.metric == "spearman":
            ranks = mid_ranks(self._values)
            return centered(np.where(ranks > 0, ranks, np.nan))
        if self.metric in ("correlation", "absolute"):
            return centered(self._values)
        if self.metric == "euclidean":
            # A median that is one of the values: outliers don't move it, and integers stay exact.
            few = np.sort(np.nan_to_num(self._values[:: -(-self.n // 9)]), axis=0)
            return self._values - few[len(few) // 2]
        return self._values.copy()

    def _strip(self, rows: slice, columns: slice, space: Floats) -> Floats:
        """Products give most cells. The kernel measures those that they leave in doubt."""
        strip = self._from_products(rows, columns, space)
        is_squared = self.metric == "euclidean"
        floors = self._squares[rows] * _CANCELLED if is_squared else np.full(len(strip), -1.0)
        if self._blank.any():
            strip[self._blank[rows]] = strip[:, self._blank[columns]] = np.inf

        if self.items.has_missing or self.metric not in CORRELATIONS:
            kernel = self._kernel

            def complete(some: slice) -> int:
                return kernel.complete(strip[some], rows.start + some.start, floors[some])

            cells, workers = strip.shape[1] * len(self.items.columns), self.workers
            if sum(map_slices(complete, len(strip), cells, workers, rows_per_slice=8)):
                self._blame(np.argwhere(np.triu(np.isnan(strip), 1)) + rows.start)
        if is_squared:
            np.sqrt(np.abs(strip, out=strip), out=strip)
        if self._blamed.any():
            strip[~np.isfinite(strip)] = self._unrelated
        return strip

    def _from_products(self, rows: slice, columns: slice, space: Floats) -> Floats:
        x, y = self.points[rows], self.points[columns]
        if self.metric == "manhattan":
            return np.full((len(x), len(y)), np.nan)
        strip = np.matmul(x, y.T, out=space[: len(x) * len(y)].reshape(len(x), len(y)))
        if self.items.has_missing:
            with np.errstate(divide="ignore", invalid="ignore"):
                strip = self._on_shared_columns(strip, rows, columns)
        elif self.metric == "euclidean":
            strip *= -2
            strip += self._squares[rows, None]
            strip += self._squares[columns]
        if self.metric in CORRELATIONS:
            correlations_to_distances(strip, self.metric == "absolute")
        return strip

    def _on_shared_columns(self, xy: Floats, rows: slice, columns: slice) -> Floats:
        """Squared distances or correlations from sums over shared columns; NaN where in doubt."""
        if self.metric == "spearman":
            whole = self._counts == len(self.items.columns)
            return np.where(whole[rows, None] & whole[columns], xy, np.nan)
        mask, squared = self._mask_and_squares
        shared = mask[rows] @ mask[columns].T

        def on_shared(terms: Floats) -> tuple[Floats, Floats]:
            own = terms[rows] @ mask[columns].T
            return own, own.T.copy() if len(own) == len(own.T) else mask[rows] @ terms[columns].T

        xx, yy = on_shared(squared)
        sound = shared >= self._least
        if self.metric == "euclidean":
            apart = xx + yy - 2 * xy
            sound &= apart > _CANCELLED * (xx + yy)
            return np.where(sound, apart * (mask.shape[1] / shared), np.nan)
        if self.metric != "uncentered":
            x, y = on_shared(self.points)
            xy -= x * y / shared
            for squares, sums in (xx, x), (yy, y):
                of_mean = sums * sums / shared
                squares -= of_mean
                sound &= squares > _CANCELLED * of_mean
        return np.where(sound, xy / np.sqrt(xx * yy), np.nan)

    def _blame(self, pairs: np.ndarray) -> None:
        first, second = pairs.T
        self._blamed[np.where(self._counts[first] <= self._counts[second], first, second)] = True

    @cached_property
    def _kernel(self) -> Rows:
        return Rows(self._values, "sqeuclidean" if self.metric == "euclidean" else self.metric)

    @cached_property
    def _mask_and_squares(self) -> tuple[Floats, Floats]:
        return self._present.astype(np.float64), self.points**2

    @cached_property
    def _unrelated(self) -> float:
        """The distance of two rows whose values are drawn at random from each column."""
        if self.metric in CORRELATIONS:
            return 1.0
        columns = self._values.T[self._present.any(axis=0)]
        width = len(self.items.columns)
        if self.metric == "euclidean":
            return float(np.sqrt(2 * width * row_means(centered(columns) ** 2).mean()))
        # Gini's mean difference, from the sorted values.
        counts = np.count_nonzero(~np.isnan(columns), axis=1)[:, None]
        weights = (2 * np.arange(self.n) + 1 - counts) / counts
        return float(2 * width * row_means(np.sort(centered(columns), axis=1) * weights).mean())
