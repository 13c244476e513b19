"""Distances between rows, a strip of the matrix at a time: pairwise-complete, or given."""

import math
import warnings
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from microarray.clustering.items import Items, centred, row_means, unit_length
from microarray.core.arrays import ArrayLike, Bools, Floats
from microarray.core.errors import InputError, counted, listed
from microarray.core.options import check_choice
from microarray.core.parallel import map_slices, worker_count
from microcore.distances import LEAST_SHARED, Rows, correlations_to_distances
from microcore.linkage import LARGEST_DISTANCE
from microcore.shared_columns import ALIGNMENT, SharedColumns
from microcore.sorting import mid_ranks

CORRELATIONS = ("correlation", "uncentered", "absolute", "spearman")
METRICS = (*CORRELATIONS, "euclidean", "manhattan")

_STRIP_HEIGHT = 128
# A difference this far below its terms has lost digits, and is measured directly instead.
_CANCELLED = 2.0**-5
# How far a square matrix may be from symmetric, as a share of its largest distance.
_TOLERANCE = 1e-6
_ITEMS_FOR_EUCLIDEAN_CHECK = 300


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
        self._counts = np.count_nonzero(~np.isnan(items.values), axis=1)
        self.points = self._placed()  # rows whose products give the distances
        self._squares = np.vecdot(self.points, self.points)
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
        space = np.empty(min(self.n, _STRIP_HEIGHT) * self.n)
        for first in reversed(range(0, self.n - 1, _STRIP_HEIGHT)):
            shape = min(_STRIP_HEIGHT, self.n - first), self.n - first
            yield first, self._filled(space[: shape[0] * shape[1]].reshape(shape), first)

    def later_rows(self) -> Iterator[Floats]:
        """For i = n − 2, ..., 0, the distances from row i to the rows after it, as in `strips`."""
        for first, strip in self.strips():
            for row in reversed(range(min(len(strip), self.n - 1 - first))):
                yield strip[row, row + 1 :]

    def square(self) -> Floats:
        """The whole symmetric matrix."""
        matrix = np.zeros((self.n, self.n))
        for first, strip in self.strips():
            height = len(strip)
            matrix[first : first + height, first:] = strip
            matrix[first:, first : first + height] += strip.T
        return matrix

    def _placed(self) -> Floats:
        """With 0 for a missing value; of length 1 or 0 for a correlation."""
        rows = np.divide(self.items.values, self.items.unit, order="C")
        if self.metric == "spearman":
            ranks = mid_ranks(rows)
            rows = np.where(ranks > 0, ranks, np.nan)
        if self.metric == "euclidean":
            # A median that is one of the values: outliers don't move it, and integers stay exact.
            few = np.sort(np.nan_to_num(rows[:: -(-self.n // 9)]), axis=0)
            rows -= few[len(few) // 2]
        elif self.metric in ("correlation", "absolute", "spearman"):
            rows = centred(centred(rows))  # The second pass takes off what rounding has left.
        rows[np.isnan(rows)] = 0
        return unit_length(rows) if self.metric in CORRELATIONS else rows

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
        np.matmul(self.points[rows], self.points[columns].T, out=strip)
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
            one, other = np.argwhere(np.isnan(strip)).T + first
            self._blamed[np.where(self._counts[one] <= self._counts[other], one, other)] = True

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
            return float(np.sqrt(2 * width * row_means(centred(columns) ** 2).mean()))
        # Gini's mean difference, from the sorted values.
        counts = np.count_nonzero(~np.isnan(columns), axis=1)[:, None]
        weights = (2 * np.arange(self.n) + 1 - counts) / counts
        return float(2 * width * row_means(np.sort(centred(columns), axis=1) * weights).mean())


class Precomputed:
    """A square matrix, or a condensed one as SciPy's `pdist` gives. It is not copied."""

    unit = 1.0

    def __init__(self, distances: ArrayLike | pd.DataFrame) -> None:
        try:
            cells = self._cells = np.asarray(distances)
        except ValueError:
            raise InputError("The rows of the distance matrix differ in length.") from None
        self.n = len(cells) if cells.ndim == 2 else math.isqrt(2 * cells.size) + 1
        shapes = (self.n, self.n), (self.n * (self.n - 1) // 2,)
        if self.n < 2 or cells.shape not in shapes or cells.dtype.kind not in "biuf":
            raise InputError(
                "Precomputed distances must be numbers for two items or more, in a square matrix "
                f"or a condensed one, not {cells.dtype} of shape {cells.shape}."
            )
        self.names = distances.index if isinstance(distances, pd.DataFrame) else range(self.n)
        self._slack = _TOLERANCE * float(np.fmax.reduce(cells, None))
        if cells.ndim == 2 and (off_zero := ~(np.abs(cells.diagonal()) <= self._slack)).any():
            first = int(off_zero.argmax())
            raise self._refusal(
                first, first, "An item is at distance 0 from itself; for correlations, pass 1 − r."
            )

    def later_rows(self) -> Iterator[Floats]:
        """For i = n − 2, ..., 0, the distances from item i to the items after it."""
        for row in reversed(range(self.n - 1)):
            later = self._later(row).astype(np.float64)
            # 1 − r can round to just under 0.
            if not (valid := (later >= -self._slack) & (later <= LARGEST_DISTANCE)).all():
                column = row + 1 + int(valid.argmin())
                raise self._refusal(row, column, f"It must be from 0 to {LARGEST_DISTANCE:g}.")
            if self._cells.ndim == 2:
                alike = np.abs(later - self._cells[row + 1 :, row]) <= self._slack
                if not alike.all():
                    column = row + 1 + int(alike.argmin())
                    back = self._cells[column, row]
                    raise self._refusal(row, column, f"The way back is {back}; they must agree.")
            yield np.maximum(later, 0)

    def is_euclidean(self) -> bool:
        """False if some of the items are such that no points have their distances."""
        chosen = np.arange(0, self.n, -(-self.n // _ITEMS_FOR_EUCLIDEAN_CHECK))
        squares = np.zeros((len(chosen), len(chosen)))
        for k, row in enumerate(chosen[:-1]):
            squares[k, k + 1 :] = self._later(row)[chosen[k + 1 :] - row - 1]
        squares = (squares + squares.T) ** 2
        squares -= squares.mean(axis=0)
        spectrum = np.linalg.eigvalsh(squares.mean(axis=1, keepdims=True) - squares)
        return bool(spectrum[0] >= -1e-3 * spectrum[-1])  # Distances may have been rounded.

    def _later(self, row: int) -> np.ndarray:
        if self._cells.ndim == 2:
            return self._cells[row, row + 1 :]
        start = row * (2 * self.n - row - 1) // 2
        return self._cells[start : start + self.n - 1 - row]

    def _refusal(self, row: int, column: int, problem: str) -> InputError:
        value = self._cells[row, row] if row == column else self._later(row)[column - row - 1]
        return InputError(
            f"The distance from {str(self.names[row])!r} to {str(self.names[column])!r} is "
            f"{value}. {problem}"
        )
