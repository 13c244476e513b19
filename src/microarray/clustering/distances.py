"""Pairwise-complete distances between rows, a strip of the matrix at a time."""

import warnings
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from microarray.clustering.items import Items, centered, row_means
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.options import check_choice
from microarray.core.parallel import blas_threads, map_slices, worker_count
from microcore.centring import centre
from microcore.distances import LEAST_SHARED, Rows, correlations_to_distances
from microcore.shared_columns import ALIGNMENT, SharedColumns
from microcore.sorting import mid_ranks

CORRELATIONS = ("correlation", "uncentered", "absolute", "spearman")
METRICS = (*CORRELATIONS, "euclidean", "manhattan")

_STRIP_HEIGHT, _TALLEST_STRIP = 128, 2048
# BLAS shares the product of so few rows badly among its threads, so ours take it piece by piece.
_ROWS_FOR_PIECES, _COLUMNS_PER_PIECE = range(32, 257), 1600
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
        self.unit = 1.0 if metric in CORRELATIONS else items.unit
        self._least = {"euclidean": 1, "manhattan": 1, "uncentered": 2}.get(metric, LEAST_SHARED)
        if len(items.columns) < self._least:
            raise InputError(
                f"The {metric!r} distance between {items.noun}s needs {self._least} "
                f"{items.column_noun}s or more, not {len(items.columns)}. Use 'euclidean'."
            )
        width, is_pearson = len(items.columns), metric in ("correlation", "absolute")
        is_wide = self.n in _ROWS_FOR_PIECES and width > _COLUMNS_PER_PIECE
        self._in_pieces = is_wide and is_pearson and not items.has_missing
        if self._in_pieces:
            self._products = _centred_products(items, self.workers)
            self._counts, self._squares = np.full(self.n, width), self._products.diagonal()
        else:
            self.points, self._counts, _, self._squares = self._placed()
            """Rows whose products give the distances: of length 1 or 0 for a correlation."""
        self._blank: Bools = self._counts < self._least
        if metric in CORRELATIONS:
            self._blank |= self._squares == 0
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
        height = _STRIP_HEIGHT
        # The product of a matrix with itself takes half the time, so long rows get tall strips.
        if self.metric not in ("manhattan", "spearman"):
            height *= min(max(1, len(self.items.columns) // (2 * height)), _TALLEST_STRIP // height)
        space = np.empty(min(self.n, height) * self.n)
        for first in reversed(range(0, self.n - 1, height)):
            shape = min(height, self.n - first), self.n - first
            yield first, self._filled(space[: shape[0] * shape[1]].reshape(shape), first)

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

    def _placed(self) -> tuple[Floats, Floats, Floats, Floats]:
        values, factor = self.items.values, 1 / self.items.unit
        if self.metric == "spearman":
            ranks = mid_ranks(np.ascontiguousarray(values))
            values, factor = np.where(ranks > 0, ranks, np.nan), 1
        elif self.metric == "euclidean":
            # A median that is one of the values: outliers don't move it, and integers stay exact.
            few = np.sort(np.nan_to_num(values[:: -(-self.n // 9)]), axis=0)
            values = values - few[len(few) // 2]
        is_correlation = self.metric in CORRELATIONS
        at_mean = is_correlation and self.metric != "uncentered"
        return centre(values, 0, factor, normalise=is_correlation, at_mean=at_mean)

    def _filled(self, strip: Floats, first: int) -> Floats:
        """Products give most cells. The kernel measures those that they leave in doubt."""
        rows, is_squared = slice(first, first + len(strip)), self.metric == "euclidean"
        self._from_products(strip, rows)
        if self._blank.any():
            strip[self._blank[rows]] = strip[:, self._blank[first:]] = np.inf
        earlier = np.tri(len(strip), dtype=bool)
        if self.items.has_missing or self.metric not in CORRELATIONS:
            np.copyto(strip[:, : len(strip)], np.inf, where=earlier)
            floors = self._squares[rows] * _CANCELLED if is_squared else np.full(len(strip), -1.0)
            if not (strip.min(axis=1) > floors).all():
                self._measure(strip, first, floors)
        np.copyto(strip[:, : len(strip)], 0, where=earlier)
        if is_squared:
            np.sqrt(strip, out=strip)
        if self._blamed.any():
            strip[~np.isfinite(strip)] = self._unrelated
        return strip

    def _from_products(self, strip: Floats, rows: slice) -> None:
        if self.metric == "manhattan":
            strip.fill(np.nan)
            return
        columns = slice(rows.start, None)
        if self._in_pieces:
            lengths = np.sqrt(np.where(self._blank, np.inf, self._squares))
            strip[:] = self._products[rows, columns] / lengths[rows, None] / lengths[columns]
        else:
            own = self.points[rows]
            np.matmul(own, own.T, out=strip[:, : len(own)])
            np.matmul(own, self.points[rows.stop :].T, out=strip[:, len(own) :])
        if self.items.has_missing and self.metric == "spearman":
            is_short = self._counts < len(self.items.columns)
            strip[is_short[rows]] = strip[:, is_short[columns]] = np.nan
        elif self.items.has_missing:
            shared, step = self._shared, ALIGNMENT * max(8, len(strip) // 64)

            def correct(some: slice) -> None:
                shared.correct(strip[some], rows.start + some.start)

            map_slices(correct, len(strip), strip.shape[1], self.workers, rows_per_slice=step)
        elif self.metric == "euclidean":
            strip *= -2
            strip += self._squares[rows, None]
            strip += self._squares[columns]
        if self.metric in CORRELATIONS:
            correlations_to_distances(strip, self.metric == "absolute")

    def _measure(self, strip: Floats, first: int, floors: Floats) -> None:
        kernel, cells = self._kernel, strip.shape[1] * len(self.items.columns)

        def complete(some: slice) -> int:
            return kernel.complete(strip[some], first + some.start, floors[some])

        if sum(map_slices(complete, len(strip), cells, self.workers, rows_per_slice=8)):
            self._blame(np.argwhere(np.isnan(strip)) + first)

    def _blame(self, pairs: np.ndarray) -> None:
        first, second = pairs.T
        self._blamed[np.where(self._counts[first] <= self._counts[second], first, second)] = True

    @cached_property
    def _kernel(self) -> Rows:
        metric = "sqeuclidean" if self.metric == "euclidean" else self.metric
        return Rows(self.items.values / self.items.unit, metric)

    @cached_property
    def _shared(self) -> SharedColumns:
        measures = {"euclidean": "sqeuclidean", "uncentered": "cosine"}
        measure = measures.get(self.metric, "correlation")
        return SharedColumns(self.points, self.items.values, measure, self._least)

    @cached_property
    def _unrelated(self) -> float:
        """The distance of two rows whose values are drawn at random from each column."""
        if self.metric in CORRELATIONS:
            return 1.0
        values = self.items.values
        columns = values.T[~np.isnan(values).all(axis=0)] / self.unit
        width = len(self.items.columns)
        if self.metric == "euclidean":
            return float(np.sqrt(2 * width * row_means(centered(columns) ** 2).mean()))
        # Gini's mean difference, from the sorted values.
        counts = np.count_nonzero(~np.isnan(columns), axis=1)[:, None]
        weights = (2 * np.arange(self.n) + 1 - counts) / counts
        return float(2 * width * row_means(np.sort(centered(columns), axis=1) * weights).mean())


def _centred_products(items: Items, workers: int) -> Floats:
    """The products of the rows less their means: those within pieces, plus those between."""

    def within(columns: slice) -> tuple[Floats, Floats, float]:
        rows, counts, means, _ = centre(items.values[:, columns], factor=1 / items.unit)
        return rows @ rows.T, means, counts[0]

    with blas_threads():
        pieces = map_slices(
            within, len(items.columns), len(items.names), workers, rows_per_slice=_COLUMNS_PER_PIECE
        )
    products, means, widths = map(np.array, zip(*pieces, strict=True))
    means = (means - means[0]) / items.unit
    means -= widths @ means / widths.sum()
    return products.sum(axis=0) + (means.T * widths) @ means
