"""Each row's nearest rows, by the mean squared difference over the columns that both have.

Rows are screened in single precision, from those with the most similar mean outwards, and all that
the screen can't rule out are measured in double precision.
"""

import numpy as np

from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from microcore.moments import moments_by_group
from microcore.simd cimport level_code

cdef extern from "neighbours.h" nogil:
    enum:
        QUERIES
        CANDIDATES

    ctypedef struct Apart:
        float sums[QUERIES][CANDIDATES]
        int32_t counts[QUERIES][CANDIDATES]

    bint screen_panel(
        int level, const float* queries, const float* panel, Py_ssize_t width, const float* limits,
        Apart* out,
    )

cdef enum:
    WAYS = 8  # Separate sums let the compiler use vectors without reordering any sum.

ctypedef struct Found:
    double distance
    Py_ssize_t row


cdef inline bint is_nearer(Found a, Found b) noexcept nogil:
    return a.distance < b.distance or (a.distance == b.distance and a.row < b.row)


cdef void replace_farthest(Found* heap, Py_ssize_t k, Found new) noexcept nogil:
    cdef Py_ssize_t place = 0, child = 1
    while child < k:
        child += child + 1 < k and is_nearer(heap[child], heap[child + 1])
        if not is_nearer(new, heap[child]):
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = new


cdef inline double square_or_0(double difference) noexcept nogil:
    cdef double square = difference * difference
    return square if square > 0 else 0  # NaN is not.


cdef double shared_squares(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef double[WAYS] sums
    cdef double total = 0
    cdef Py_ssize_t block, k
    for k in range(WAYS):
        sums[k] = 0
    for block in range(n // WAYS):
        for k in range(WAYS):
            sums[k] += square_or_0(x[block * WAYS + k] - y[block * WAYS + k])
    for k in range(n % WAYS):
        sums[k] += square_or_0(x[n - 1 - k] - y[n - 1 - k])
    for k in range(WAYS):
        total += sums[k]
    return total


cdef class Neighbours:
    """Neighbours(values, least): a copy of a matrix, in which NaN is missing, to search within.

    A row with fewer than `least` values is no one's neighbour.
    """

    cdef const double[:, ::1] x  # within ±1
    cdef const double[::1] counts, means, candidate_means
    cdef const Py_ssize_t[::1] candidates  # in the order of their means
    cdef const float[:, :, ::1] panels
    cdef int level

    def __cinit__(self, values, double least, simd=None):
        matrix = np.array(values, dtype=np.float64, order="C")
        if matrix.ndim != 2 or not matrix.size or matrix.shape[1] >= 2**22:
            raise ValueError(f"values must be a matrix of under 2²² columns, not {matrix.shape}")
        largest = max(np.fmax.reduce(matrix, None, initial=0), -np.fmin.reduce(matrix, None))
        if np.isinf(largest):
            raise ValueError("values must be finite or NaN")
        self.x = np.ldexp(matrix, -np.frexp(largest)[1], out=matrix)
        counts, means, _ = moments_by_group(matrix)[:, 0]
        order = np.argsort(means)
        self.candidates = order = order[counts[order] >= max(least, 1)]
        self.counts, self.means, self.candidate_means = counts, means, means[order]
        self.level = level_code(simd)
        self.panels = self.rounded(order, CANDIDATES)

    cdef rounded(self, const Py_ssize_t[::1] rows, Py_ssize_t height):
        """`height` rows at a time, column by column, from a cache line on. The last fills up."""
        cdef Py_ssize_t i, j, row, n = rows.shape[0], n_panels = (n + height - 1) // height
        cdef Py_ssize_t size = n_panels * self.x.shape[1] * height
        space = np.empty(size + 16, np.float32)
        panels = space[-space.ctypes.data % 64 // 4 :][:size].reshape(-1, self.x.shape[1], height)
        cdef float[:, :, ::1] out = panels
        with nogil:
            for i in range(n_panels * height):
                row = rows[min(i, n - 1)]
                for j in range(self.x.shape[1]):
                    out[i // height, j, i % height] = <float>self.x[row, j]
        return panels

    cdef void offer(
        self, Py_ssize_t row, Py_ssize_t panel, const float* sums, const int32_t* counts,
        double rounding, Found* heap, Py_ssize_t k, float* limit,
    ) noexcept nogil:
        """Measure those of a panel that may be among a row's nearest, and lower its limit."""
        cdef Py_ssize_t lane, first = panel * CANDIDATES, width = self.x.shape[1]
        cdef double reach
        cdef Found new
        for lane in range(min(<Py_ssize_t>CANDIDATES, self.candidates.shape[0] - first)):
            if not counts[lane] or sums[lane] * self.counts[row] > <double>limit[0] * counts[lane]:
                continue
            new = Found(0, self.candidates[first + lane])
            if new.row != row and is_nearer(new, heap[0]):
                new.distance = shared_squares(&self.x[row, 0], &self.x[new.row, 0], width)
                new.distance /= counts[lane]
                if is_nearer(new, heap[0]):
                    replace_farthest(heap, k, new)
                    reach = sqrt(heap[0].distance) * (1 + (width + 16) * FLT_EPSILON) + rounding
                    limit[0] = <float>(reach * reach * self.counts[row])

    def nearest(self, rows, Py_ssize_t k):
        """For each of `rows`, its k nearest other rows, in O(all rows * columns) at worst.

        They are in no order. Of equally near rows the earlier are taken, and a row stands in for
        the neighbours that it lacks. It is fastest for a few dozen rows with similar means.
        """
        given = np.asarray(rows)
        cdef Py_ssize_t n = given.size, width = self.x.shape[1], n_panels = self.panels.shape[0]
        if given.ndim != 1 or given.dtype.kind not in "iu" or not n or not 1 <= k <= len(self.x):
            raise ValueError(f"rows must be some positions, and k from 1 to {len(self.x)}")
        if given.min() < 0 or given.max() >= len(self.x):
            raise ValueError(f"rows must be positions among {len(self.x)}")
        cdef const Py_ssize_t[::1] own = given.astype(np.intp)
        cdef const float[:, :, ::1] queries = self.rounded(own, QUERIES)
        found = np.empty((n, k), np.dtype([("distance", float), ("row", np.intp)], align=True))
        found["distance"], found["row"] = np.inf, given[:, None]
        cdef Found[:, ::1] heaps = found
        cdef float[::1] limits = np.full(queries.shape[0] * QUERIES, -1, np.float32)
        # Rounding moves a difference by no more than this, beside a share of itself.
        cdef double[::1] rounding = np.fmax.reduce(np.abs(queries), 1, float, initial=0).ravel()
        cdef Py_ssize_t middle = np.searchsorted(self.candidate_means, self.means[own[n // 2]])
        cdef Py_ssize_t i, step, panel, group
        cdef Apart apart
        with nogil:
            for i in range(n):
                rounding[i] = 2 * FLT_EPSILON * rounding[i] + 1e-18
                limits[i] = INFINITY if self.counts[own[i]] else -1
            for step in range(2 * n_panels + 1):
                panel = middle // CANDIDATES + (step // 2 if step % 2 == 0 else -(step + 1) // 2)
                if not 0 <= panel < n_panels:
                    continue
                for group in range(queries.shape[0]):
                    if screen_panel(
                        self.level, &queries[group, 0, 0], &self.panels[panel, 0, 0], width,
                        &limits[group * QUERIES], &apart,
                    ):
                        for i in range(group * QUERIES, min((group + 1) * QUERIES, n)):
                            self.offer(
                                own[i], panel, apart.sums[i % QUERIES], apart.counts[i % QUERIES],
                                rounding[i], &heaps[i, 0], k, &limits[i],
                            )
        return found["row"]
