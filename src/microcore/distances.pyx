"""Distances from their definitions, pair by pair, on the columns that both rows have.

Matrix products give most distances far faster. This serves where they can't, or would cancel.
"""

import numpy as np

from libc.math cimport NAN, fabs, isnan, sqrt
from libc.stdint cimport int32_t, uint8_t

METRICS = ("sqeuclidean", "manhattan", "correlation", "absolute", "uncentered", "spearman")

cdef enum Metric:
    SQEUCLIDEAN
    MANHATTAN
    CORRELATION
    ABSOLUTE
    UNCENTERED
    SPEARMAN

cdef enum:
    WAYS = 8  # Separate sums let the compiler use vectors without reordering any sum.
    FEWEST_FOR_CORRELATION = 3  # Any two points lie on a line.

LEAST_SHARED = FEWEST_FOR_CORRELATION


cdef inline double sum_of_differences(
    const double* x, const double* y, Py_ssize_t n, bint squared
) noexcept nogil:
    cdef double[WAYS] sums
    cdef double apart, total = 0
    cdef Py_ssize_t block, k
    for k in range(WAYS):
        sums[k] = 0
    for block in range(n // WAYS):
        for k in range(WAYS):
            apart = x[block * WAYS + k] - y[block * WAYS + k]
            sums[k] += apart * apart if squared else fabs(apart)
    for k in range(n - n % WAYS, n):
        apart = x[k] - y[k]
        total += apart * apart if squared else fabs(apart)
    for k in range(WAYS):
        total += sums[k]
    return total


cdef double squared_distance(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    return sum_of_differences(x, y, n, True)


cdef Py_ssize_t shared_values(
    const double* x, const double* y, Py_ssize_t n, double* own_x, double* own_y
) noexcept nogil:
    cdef Py_ssize_t k, shared = 0
    for k in range(n):
        own_x[shared], own_y[shared] = x[k], y[k]
        shared += not isnan(x[k] - y[k])
    return shared


cdef void shared_ranks(
    const double* x, const int32_t* order, const double* other, Py_ssize_t n, double* ranks
) noexcept nogil:
    """Twice the mid-ranks of x among the columns that `other` has too, less 1; NaN elsewhere."""
    cdef Py_ssize_t k, start = 0, stop, below = 0, tied
    while start < n:
        stop, tied = start + 1, not isnan(x[order[start]] - other[order[start]])
        while stop < n and x[order[stop]] == x[order[start]]:
            tied += not isnan(other[order[stop]])
            stop += 1
        for k in range(start, stop):
            ranks[order[k]] = 2 * below + tied + 0 * x[order[k]]  # 0 * NaN stays missing.
        start, below = stop, below + tied


cdef void centre(double* x, Py_ssize_t n) noexcept nogil:
    """Taking the first value off first leaves a constant row at exactly 0."""
    cdef Py_ssize_t k
    cdef double first = x[0], mean = 0
    for k in range(n):
        x[k] -= first
        mean += x[k]
    mean /= n
    for k in range(n):
        x[k] -= mean


cdef double cosine(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    cdef double xx = 0, yy = 0, xy = 0
    for k in range(n):
        xx += x[k] * x[k]
        yy += y[k] * y[k]
        xy += x[k] * y[k]
    return max(-1.0, min(1.0, xy / sqrt(xx * yy))) if xx * yy > 0 else NAN


cdef double distance(
    Metric metric, const double* x, const double* y, Py_ssize_t n, double* work
) noexcept nogil:
    """`work` holds 2n values, and may be where x and y lie."""
    cdef double* own_x = work
    cdef double* own_y = work + n
    cdef Py_ssize_t shared = shared_values(x, y, n, own_x, own_y)
    if shared == 0:
        return NAN
    if metric == SQEUCLIDEAN:
        return sum_of_differences(own_x, own_y, shared, True) * (<double>n / shared)
    if metric == MANHATTAN:
        return sum_of_differences(own_x, own_y, shared, False) * (<double>n / shared)
    if metric == UNCENTERED:
        return 1 - cosine(own_x, own_y, shared) if shared > 1 else NAN
    if shared < FEWEST_FOR_CORRELATION:
        return NAN
    centre(own_x, shared)
    centre(own_y, shared)
    if metric == ABSOLUTE:
        return 1 - fabs(cosine(own_x, own_y, shared))
    return 1 - cosine(own_x, own_y, shared)


cdef class Rows:
    """Rows(values, metric): a copy of a matrix, in which NaN is missing, to measure within.

    "sqeuclidean" and "manhattan" sums are scaled up from the shared columns to all columns.
    "correlation" is 1 − r, "absolute" 1 − |r|, "uncentered" 1 − cosine, and "spearman" ranks
    each pair anew on the columns that it shares.
    """

    cdef const double[:, ::1] x
    cdef const int32_t[:, ::1] order
    cdef const uint8_t[::1] whole
    cdef Metric metric

    def __cinit__(self, values, metric):
        if metric not in METRICS:
            raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}")
        matrix = np.array(values, dtype=np.float64, order="C")
        if matrix.ndim != 2 or matrix.size == 0 or matrix.shape[1] >= 2**31:
            raise ValueError(f"values must be a matrix with cells, not of shape {matrix.shape}")
        self.x, self.metric = matrix, <Metric><int>METRICS.index(metric)
        self.whole = (~np.isnan(matrix).any(axis=1)).view(np.uint8)
        if self.metric == SPEARMAN:
            self.order = np.argsort(matrix, axis=1).astype(np.int32)

    cdef inline double between(self, Py_ssize_t i, Py_ssize_t j, double* work) noexcept nogil:
        cdef Py_ssize_t n = self.x.shape[1]
        cdef const double* x = &self.x[i, 0]
        cdef const double* y = &self.x[j, 0]
        if self.metric == SPEARMAN:
            shared_ranks(x, &self.order[i, 0], y, n, work)
            shared_ranks(y, &self.order[j, 0], x, n, work + n)
            return distance(CORRELATION, work, work + n, n, work)
        if self.whole[i] and self.whole[j]:
            if self.metric == SQEUCLIDEAN:
                return sum_of_differences(x, y, n, True)
            if self.metric == MANHATTAN:
                return sum_of_differences(x, y, n, False)
        return distance(self.metric, x, y, n, work)

    def complete(
        self, double[:, ::1] strip not None, Py_ssize_t first, const double[::1] floors not None
    ):
        """Measure each cell of `strip` that is NaN, or not above its row's entry in `floors`.

        The strip's rows are those from `first` on, and its columns are the matrix's last rows.
        Only a row's distances to later rows are looked at. Returns how many are undefined and
        so NaN: too few columns are shared, or a correlation is with a constant.
        """
        cdef Py_ssize_t n = self.x.shape[0], height = strip.shape[0]
        cdef Py_ssize_t r, j, skipped = n - strip.shape[1], undefined = 0
        if not 0 <= skipped <= first <= n - height or floors.shape[0] != height:
            raise ValueError(f"strip, first and floors must fit a matrix of {n} rows")
        cdef double[::1] work = np.empty(2 * self.x.shape[1])
        cdef double* cells
        cdef double floor
        with nogil:
            for r in range(height):
                cells, floor = &strip[r, 0], floors[r]
                for j in range(first + r + 1 - skipped, n - skipped):
                    if not cells[j] > floor:
                        cells[j] = self.between(first + r, skipped + j, &work[0])
                        undefined += isnan(cells[j]) != 0
        return undefined


def correlations_to_distances(double[:, ::1] strip not None, bint absolute):
    """Turn each r into 1 − r or 1 − |r|, in place. What is within rounding of 0 becomes 0."""
    cdef Py_ssize_t k, size = strip.shape[0] * strip.shape[1]
    cdef double* cells = &strip[0, 0] if size else NULL
    cdef double apart
    with nogil:
        for k in range(size):
            apart = 1 - (fabs(cells[k]) if absolute else cells[k])
            cells[k] = 0 if apart < 1e-14 else apart
