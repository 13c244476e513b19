"""The exact distribution of a rank sum, with any ties."""

import numpy as np

from libc.stdint cimport int64_t

MOST_CELLS = 50_000_000


cdef void count_subsets(
    const int64_t* before, Py_ssize_t n, Py_ssize_t size, Py_ssize_t width, double* ways
) noexcept nogil:
    """Row j of `ways` counts the subsets of j scores, by their sum's excess over the least."""
    cdef Py_ssize_t i, j, s, shift, reach
    cdef const double* fewer
    cdef double* more
    ways[0] = 1
    for i in range(n):
        # Subsets too small to be completed from the scores that are left are not kept up.
        for j in range(min(i, size - 1), max(0, size - (n - i)) - 1, -1):
            shift = (before[i + 1] - before[i]) - (before[j + 1] - before[j])
            reach = before[i] - before[i - j] - before[j]
            fewer, more = ways + j * width, ways + (j + 1) * width + shift
            for s in range(reach + 1):
                more[s] += fewer[s]


def subset_sum_counts(scores, Py_ssize_t size):
    """The least sum of `size` of the integer `scores`, and how many subsets give each sum from it.

    Only additions are used, so the far tails are as accurate as the middle. For ranks it takes
    O((size × (n − size))²) steps.
    """
    given = np.asarray(scores)
    if given.ndim != 1 or given.dtype.kind not in "iu" or not 0 <= size <= len(given):
        raise ValueError("scores must be a vector of at least `size` >= 0 integers")
    if len(given) and not 0 <= given.min() <= given.max() <= MOST_CELLS:
        raise ValueError(f"scores must be from 0 to {MOST_CELLS}")
    cdef int64_t[::1] before = np.append(0, np.sort(given).cumsum(dtype=np.int64))
    cdef Py_ssize_t n = before.shape[0] - 1
    cdef Py_ssize_t width = before[n] - before[n - size] - before[size] + 1
    if width > MOST_CELLS // (size + 1):
        raise ValueError(f"the table would have more than {MOST_CELLS} cells")
    table = np.zeros((size + 1, width))
    cdef double[:, ::1] ways = table
    with nogil:
        count_subsets(&before[0], n, size, width, &ways[0, 0])
    return before[size], table[size].copy()
