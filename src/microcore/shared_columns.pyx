"""From products of rows with 0 for their missing values, to distances on the columns they share.

A row's sum over the shared columns is its whole sum less that over the few that the other lacks.
"""

import numpy as np

from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, uint8_t

from microcore.simd cimport level_code

cdef extern from "rows.h" nogil:
    enum:
        PANEL

    ctypedef struct PanelSums:
        double values[PANEL]
        double squares[PANEL]
        double counts[PANEL]

    void panel_sums(
        int level, const double* panel, const uint8_t* present, const int32_t* columns,
        Py_ssize_t n, PanelSums* out
    )

MEASURES = ("correlation", "cosine", "sqeuclidean")
ALIGNMENT = PANEL

cdef enum Measure:
    CORRELATION
    COSINE
    SQEUCLIDEAN

cdef enum:
    RUN = 32  # columns that are packed at a time, which suits either memory order
    TILE = 256  # rows that are paired with a strip's at a time

# A difference this far below its terms has lost digits.
cdef double CANCELLED = 2.0**-7


cdef class SharedColumns:
    """SharedColumns(points, values, measure, least): for rows that are NaN in `values`.

    `points` are the rows whose products are taken, with 0 for those cells; for a "correlation",
    with a mean of 0. A pair needs `least` shared columns. "sqeuclidean" is scaled up to all.
    """

    cdef double[:, :, ::1] panels  # PANEL rows at a time, column by column
    cdef uint8_t[:, :, ::1] present  # in the same order
    cdef double[::1] squares
    cdef Py_ssize_t[::1] starts
    cdef int32_t[::1] lacking  # the columns that row i lacks, from starts[i] on
    cdef Py_ssize_t n, width, least
    cdef Measure measure
    cdef int level

    def __cinit__(self, points, values, measure, Py_ssize_t least, simd=None):
        if measure not in MEASURES:
            raise ValueError(f"measure must be one of {', '.join(MEASURES)}, not {measure!r}")
        cdef const double[:, :] x = np.asarray(points, np.float64)
        cdef const double[:, :] given = np.asarray(values, np.float64)
        cdef Py_ssize_t i, j, run, n = x.shape[0], width = x.shape[1], total = 0
        if (n, width) != (given.shape[0], given.shape[1]) or not n or not 0 < width < 2**31:
            raise ValueError("points and values must be matrices of one shape, with cells")
        self.n, self.width, self.least, self.level = n, width, least, level_code(simd)
        self.measure = <Measure><int>MEASURES.index(measure)
        shape = (n + PANEL - 1) // PANEL, width, PANEL
        self.present = np.zeros(shape, np.uint8)
        space = np.zeros(self.present.size + PANEL)  # Each column is to fill one cache line.
        self.panels = space[-space.ctypes.data % 64 // 8 :][: self.present.size].reshape(shape)
        self.squares, self.starts = np.zeros(n), np.zeros(n + 1, np.intp)
        with nogil:
            for run in range((width + RUN - 1) // RUN):
                for i in range(n):
                    total += self.pack(x, given, i, run * RUN, min((run + 1) * RUN, width))
        self.lacking = np.empty(total + 1, np.int32)
        cdef int32_t* lacking = &self.lacking[0]
        cdef const uint8_t* present
        with nogil:
            for i in range(n):
                present, total = &self.present[i // PANEL, 0, i % PANEL], self.starts[i]
                for j in range(width):
                    lacking[total] = <int32_t>j
                    total += 1 - present[j * PANEL]
                self.starts[i + 1] = total

    cdef inline Py_ssize_t pack(
        self, const double[:, :] x, const double[:, :] given, Py_ssize_t i, Py_ssize_t start,
        Py_ssize_t stop,
    ) noexcept nogil:
        """Put some columns of a row in their panel, and return how many it lacks."""
        cdef double* panel = &self.panels[i // PANEL, 0, i % PANEL]
        cdef uint8_t* present = &self.present[i // PANEL, 0, i % PANEL]
        cdef Py_ssize_t j, n_lacking = 0
        cdef double value, squares = 0
        cdef uint8_t has
        for j in range(start, stop):
            value, has = x[i, j], given[i, j] == given[i, j]
            panel[j * PANEL], present[j * PANEL] = value, has
            squares, n_lacking = squares + value * value, n_lacking + 1 - has
        self.squares[i] += squares
        return n_lacking

    cdef inline Py_ssize_t n_lacking(self, Py_ssize_t row) noexcept nogil:
        return self.starts[row + 1] - self.starts[row]

    cdef inline void sum_lacking(
        self, Py_ssize_t first, Py_ssize_t row, PanelSums* out
    ) noexcept nogil:
        """The sums of the rows from `first` on, over the columns that `row` lacks."""
        panel_sums(
            self.level, &self.panels[first // PANEL, 0, 0], &self.present[first // PANEL, 0, 0],
            &self.lacking[self.starts[row]], self.n_lacking(row), out,
        )

    cdef inline double on_shared(
        self, double xy, Py_ssize_t i, Py_ssize_t j, const PanelSums* own, const PanelSums* other
    ) noexcept nogil:
        cdef Py_ssize_t a = i % PANEL, b = j % PANEL
        cdef double shared = self.width - self.n_lacking(j) - other.counts[b]
        cdef double xx = self.squares[i] - own.squares[a], yy = self.squares[j] - other.squares[b]
        cdef double apart, share = 1 / shared
        if shared < self.least:
            return NAN
        if self.measure == SQEUCLIDEAN:
            apart = xx + yy - 2 * xy
            if apart > CANCELLED * (self.squares[i] + self.squares[j]):
                return apart * self.width * share
            return NAN
        if self.measure == CORRELATION:
            xy -= own.values[a] * other.values[b] * share
            xx -= own.values[a] * own.values[a] * share
            yy -= other.values[b] * other.values[b] * share
        if xx > CANCELLED * self.squares[i] and yy > CANCELLED * self.squares[j]:
            return xy / sqrt(xx * yy)
        return NAN

    def correct(self, double[:, ::1] strip not None, Py_ssize_t first):
        """Turn the products in `strip` into the measure, or NaN where that is in doubt.

        The strip's rows are those from `first` on, and its columns are the matrix's last rows.
        Both start at a multiple of ALIGNMENT. Only a row's products with later rows are changed.
        """
        cdef Py_ssize_t n = self.n, height = strip.shape[0], skipped = n - strip.shape[1]
        if not 0 <= skipped <= first <= n - height or first % PANEL or skipped % PANEL:
            raise ValueError(f"strip and first must fit a matrix of {n} rows, and be aligned")
        cdef Py_ssize_t n_panels = (height + PANEL - 1) // PANEL
        cdef Py_ssize_t start = first, stop, i, j, k, panel
        cdef double[::1] space = np.empty((n_panels * TILE + 1) * 3 * PANEL)
        cdef PanelSums* own = <PanelSums*>&space[0]
        cdef PanelSums other
        with nogil:
            while start < n:
                stop = min(start + TILE, n)
                for panel in range(n_panels):
                    i = first + panel * PANEL
                    for j in range(max(start, i + 1), stop):
                        self.sum_lacking(i, j, &own[panel * TILE + j - start])
                for panel in range(start // PANEL, (stop + PANEL - 1) // PANEL):
                    k = panel * PANEL
                    for i in range(first, min(first + height, k + PANEL - 1)):
                        self.sum_lacking(k, i, &other)
                        for j in range(max(k, i + 1), min(k + PANEL, n)):
                            strip[i - first, j - skipped] = self.on_shared(
                                strip[i - first, j - skipped], i, j,
                                &own[(i - first) // PANEL * TILE + j - start], &other,
                            )
                start = stop
