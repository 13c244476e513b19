"""Incomplete rows against prototypes, for k-means and self-organising maps."""

import numpy as np

from libc.math cimport INFINITY
from libc.string cimport memcpy

from microcore.distances cimport squared_distance


cdef class ZeroFilled:
    """ZeroFilled(rows, origin): the rows less the origin, as `values`, with 0 in place of NaN.

    It lists the few cells that were missing, and corrects sums over all cells for them.
    """

    cdef readonly object values, counts
    cdef const double[:, ::1] x
    cdef const Py_ssize_t[::1] starts, lacking  # Row i lacks the columns from starts[i] on.

    def __cinit__(self, rows, origin):
        values = np.subtract(rows, origin, dtype=np.float64, order="C")
        if values.ndim != 2 or not values.size:
            raise ValueError(f"rows must be a matrix with cells, not of shape {values.shape}")
        missing = np.flatnonzero(np.isnan(values))
        values.put(missing, 0)
        starts = np.searchsorted(missing, np.arange(len(values) + 1) * values.shape[1])
        self.x, self.starts, self.lacking = values, starts, missing % values.shape[1]
        self.values, self.counts = values, values.shape[1] - np.diff(starts)

    def nearest(
        self, double[:, ::1] block not None, Py_ssize_t first, const double[::1] lengths not None,
        const double[:, ::1] squares not None,
    ):
        """For the rows from `first` on, the nearest prototype on the columns that each has.

        `block` has −2 times their products with the prototypes, and is left with their squared
        distances less their own squares. `squares` has the prototypes' squares, a column for
        each, and `lengths` the sums of those.
        """
        cdef Py_ssize_t i, j, unit, best, n = block.shape[0], k = block.shape[1]
        fits = (squares.shape[0], squares.shape[1], lengths.shape[0]) == (self.x.shape[1], k, k)
        if not fits or not k or not 0 <= first <= self.x.shape[0] - n:
            raise ValueError("block, first, lengths and squares must fit the rows and each other")
        nearest = np.empty(n, np.intp)
        cdef Py_ssize_t[::1] out = nearest
        cdef double* cells
        cdef const double* lost
        cdef double least
        with nogil:
            for i in range(n):
                cells, least, best = &block[i, 0], INFINITY, 0
                for unit in range(k):
                    cells[unit] += lengths[unit]
                for j in range(self.starts[first + i], self.starts[first + i + 1]):
                    lost = &squares[self.lacking[j], 0]
                    for unit in range(k):
                        cells[unit] -= lost[unit]
                for unit in range(k):
                    best += (unit - best) * (cells[unit] < least)
                    least = min(least, cells[unit])
                out[i] = best
        return nearest

    def add(
        self, rows, labels, double sign, double[:, ::1] sums not None,
        double[:, ::1] counts not None,
    ):
        """Add `rows`, times `sign`, to the sums of their clusters and to the counts of values."""
        cdef const Py_ssize_t[::1] chosen = checked_positions(rows, self.x.shape[0])
        cdef const Py_ssize_t[::1] own = checked_positions(labels, sums.shape[0])
        cdef Py_ssize_t i, j, k = sums.shape[0], width = self.x.shape[1]
        shapes = own.shape[0], sums.shape[1], counts.shape[0], counts.shape[1]
        if shapes != (chosen.shape[0], width, k, width):
            raise ValueError(f"labels must fit rows, and sums and counts have {width} columns")
        cdef double[::1] sizes = np.zeros(k)
        cdef double* total
        cdef const double* row
        with nogil:
            for i in range(chosen.shape[0]):
                total, row = &sums[own[i], 0], &self.x[chosen[i], 0]
                for j in range(width):
                    total[j] += sign * row[j]
                for j in range(self.starts[chosen[i]], self.starts[chosen[i] + 1]):
                    counts[own[i], self.lacking[j]] -= sign
                sizes[own[i]] += sign
            for i in range(k):
                for j in range(width):
                    counts[i, j] += sizes[i]
                    sums[i, j] = sums[i, j] if counts[i, j] else 0  # not what rounding has left

    def residual_squares(self, prototypes, labels):
        """Each row's squared distance from its prototype, on the columns that it has."""
        cdef double[:, ::1] centres = np.array(prototypes, np.float64, order="C")
        cdef const Py_ssize_t[::1] own = checked_positions(labels, centres.shape[0])
        cdef Py_ssize_t i, j, n = self.x.shape[0], width = self.x.shape[1]
        if own.shape[0] != n or centres.shape[1] != width:
            raise ValueError(f"labels must be {n}, and prototypes have {width} columns")
        squares = np.empty(n)
        cdef double[::1] out = squares, row = np.empty(width)
        with nogil:
            for i in range(n):
                memcpy(&row[0], &self.x[i, 0], width * sizeof(double))
                for j in range(self.starts[i], self.starts[i + 1]):
                    row[self.lacking[j]] = centres[own[i], self.lacking[j]]
                out[i] = squared_distance(&row[0], &centres[own[i], 0], width)
        return squares

    def filled(self):
        """`values` with each row's mean for its missing values."""
        if not self.lacking.shape[0]:
            return self.values
        rows = self.values.copy()
        cdef double[:, ::1] out = rows
        cdef const double[::1] means = rows.sum(axis=1) / np.maximum(self.counts, 1)
        cdef Py_ssize_t i, j
        for i in range(out.shape[0]):
            for j in range(self.starts[i], self.starts[i + 1]):
                out[i, self.lacking[j]] = means[i]
        return rows


cdef checked_positions(given, Py_ssize_t n):
    positions = np.asarray(given)
    if positions.ndim != 1 or positions.dtype.kind not in "iu":
        raise ValueError("rows and labels must be lists of whole numbers")
    if positions.size and not 0 <= positions.min() <= positions.max() < n:
        raise ValueError(f"rows or labels must be from 0 and under {n}")
    return np.ascontiguousarray(positions, np.intp)
