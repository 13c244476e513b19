"""Counting the statistics that permutations give."""

import numpy as np

from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.string cimport memcpy

cdef enum:
    CELLS_PER_BAR = 4


cdef inline int64_t size_bits(double x) noexcept nogil:
    """As integers, the bits of doubles without their sign are in order, with NaN last."""
    cdef int64_t bits
    memcpy(&bits, &x, sizeof(double))
    return bits & INT64_MAX


def count_reaching(statistics, bars):
    """How many of the `statistics` are as large in size as each bar. NaN reaches none.

    The `bars` rise in size, with NaN last. A grid on their leading bits says where to look among
    them, so the usual cost is O(statistics + bars).
    """
    limits = np.abs(bars, dtype=np.float64).view(np.int64)
    if limits.ndim != 1 or len(limits) >= 2**29 or (np.diff(limits) < 0).any():
        raise ValueError("bars must be a vector that never falls in size")
    cdef const double[::1] x = np.asarray(statistics, np.float64).ravel("K")
    cdef Py_ssize_t i, at, stop, middle, m = len(limits), n = x.shape[0]
    cdef const int64_t[::1] bar = np.append(limits, [INT64_MAX] * 3)
    # The grid leaves out the outermost bars, which would stretch it, as would many of 0.
    cdef int64_t quartile = bar[3 * m // 4], octave = (<int64_t>1) << 52, bits
    cdef int64_t low = max(bar[m // 256], quartile - 12 * octave)
    cdef int64_t span = quartile - low + min(bar[255 * m // 256] - quartile, 8 * octave)
    cdef int64_t infinity = size_bits(np.inf)
    cdef int shift = int(span // (1 + min(n // 2, CELLS_PER_BAR * m))).bit_length()
    cdef int64_t last = span >> shift
    cdef int32_t[::1] before = np.zeros(last + 2, np.int32)
    passed = np.zeros(m + 1, np.int64)
    cdef int64_t[::1] counts = passed
    with nogil:
        for i in range(m):
            before[min(max(bar[i] - low, 0) >> shift, last) + 1] += 1
        for i in range(last + 1):
            before[i + 1] += before[i]
        for i in range(n):
            bits = size_bits(x[i])
            if bits > infinity:
                continue
            middle = min(max(bits - low, 0) >> shift, last)
            at, stop = before[middle], before[middle + 1]
            if bar[at + 2] > bits:
                at += (bar[at] <= bits) + (bar[at + 1] <= bits)
            else:
                while at < stop:
                    middle = (at + stop) // 2
                    at, stop = (middle + 1, stop) if bar[middle] <= bits else (at, middle)
            counts[at] += 1
        for i in range(m, 0, -1):
            counts[i - 1] += counts[i]
    return passed[1:]
