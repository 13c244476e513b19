"""An exact argsort of each row, at the speed of a plain sort of 32-bit integers.

A key holds a value's coarse place in its row's range, with its index in the low bits.
NumPy sorts the keys with SIMD, and the few values that share a place are then put right.
"""

import numpy as np

from libc.float cimport DBL_MAX
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t

MOST_SAMPLES = 1_000_000


cdef Py_ssize_t pack_keys(const double* x, Py_ssize_t n, int bits, int32_t* keys) noexcept nogil:
    """Return the number of values present. Missing ones get the last place to themselves."""
    cdef Py_ssize_t i, missing = 0
    cdef int32_t last = (1 << (31 - bits)) - 1
    cdef double low = DBL_MAX, high = -DBL_MAX, place, scale, top = last - 1
    for i in range(n):
        low = x[i] if x[i] < low else low
        high = x[i] if x[i] > high else high
    # Each step is monotonic in x. With an infinite range or scale, places merely coincide.
    scale = top / (high - low)
    if not 0 < scale <= DBL_MAX:
        scale = 0
    for i in range(n):
        place = (x[i] - low) * scale
        place = place if place > 0 else 0
        place = place if place < top else top
        keys[i] = (<int32_t>place) << bits | <int32_t>i
    for i in range(n):
        if isnan(x[i]):
            keys[i] = last << bits | <int32_t>i
            missing += 1
    return n - missing


cdef void sort_run(const double* x, int32_t* order, Py_ssize_t n) noexcept nogil:
    """Shell's sort: an insertion sort on the usual run of two, and not quadratic on a long one."""
    cdef Py_ssize_t i, j, gap = 1
    cdef int32_t moving
    while gap < n // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, n):
            moving, j = order[i], i
            while j >= gap and x[order[j - gap]] > x[moving]:
                order[j] = order[j - gap]
                j -= gap
            order[j] = moving
        gap //= 3


cdef void unpack_keys(
    const double* x, Py_ssize_t n, Py_ssize_t present, int bits, int32_t* keys, uint8_t* cuts
) noexcept nogil:
    cdef Py_ssize_t i, start
    cdef int32_t mask = (1 << bits) - 1
    cdef uint8_t all_apart = 1, all_tied = 1
    for i in range(present - 1):
        cuts[i] = (keys[i] ^ keys[i + 1]) > mask
        all_apart &= cuts[i]
    if present > 0:
        cuts[present - 1] = 1
    for i in range(n):
        keys[i] &= mask
    if all_apart:
        return
    # Values that share a place are mostly ties, which are in order as they are.
    for i in range(present - 1):
        all_tied &= (x[keys[i]] == x[keys[i + 1]]) | cuts[i]
    i = present if all_tied else 0
    while i < present:
        start = i
        while not cuts[i]:
            i += 1
        if i > start:
            sort_run(x, keys + start, i + 1 - start)
            while start < i:
                cuts[start] = x[keys[start]] != x[keys[start + 1]]
                start += 1
        i += 1


def sort_rows(values):
    """Sort each row of a genes × samples matrix, in which NaN is missing.

    Returns
    -------
    order : int32, genes × samples
        Each gene's samples by rising value, then the missing ones.
    cuts : uint8, genes × samples
        1 where the value rises after that place in `order`, and after the last value.
    present : int32, by gene
        The number of values that are not missing.
    """
    matrix = np.ascontiguousarray(values, dtype=np.float64)
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= MOST_SAMPLES:
        raise ValueError(
            f"values must be genes × samples with 1 to {MOST_SAMPLES:,} samples, "
            f"not of shape {matrix.shape}"
        )
    cdef const double[:, ::1] x = matrix
    cdef Py_ssize_t g, n_genes = x.shape[0], n = x.shape[1]
    cdef int bits = max(1, int(n - 1).bit_length())
    order, cuts = np.empty((n_genes, n), np.int32), np.zeros((n_genes, n), np.uint8)
    present = np.empty(n_genes, np.int32)
    cdef int32_t[:, ::1] keys = order
    cdef uint8_t[:, ::1] rises = cuts
    cdef int32_t[::1] counts = present
    with nogil:
        for g in range(n_genes):
            counts[g] = <int32_t>pack_keys(&x[g, 0], n, bits, &keys[g, 0])
    order.sort(axis=1)
    with nogil:
        for g in range(n_genes):
            unpack_keys(&x[g, 0], n, counts[g], bits, &keys[g, 0], &rises[g, 0])
    return order, cuts, present


def mid_ranks(values):
    """Ranks from 1 along each row. Equal values share their mean rank, and a missing one gets 0."""
    order, cuts, present = sort_rows(values)
    cdef const int32_t[:, ::1] samples = order
    cdef const uint8_t[:, ::1] rises = cuts
    cdef const int32_t[::1] counts = present
    ranks = np.zeros(order.shape)
    cdef double[:, ::1] out = ranks
    cdef Py_ssize_t g, i, edge
    with nogil:
        for g in range(samples.shape[0]):
            edge = 0
            for i in range(counts[g]):  # half of the first place among equals, then of the last
                out[g, samples[g, i]] = 0.5 * (edge + 1)
                edge += (i + 1 - edge) * rises[g, i]
            for i in range(counts[g] - 1, -1, -1):
                edge += (i + 1 - edge) * rises[g, i]
                out[g, samples[g, i]] += 0.5 * edge
    return ranks
