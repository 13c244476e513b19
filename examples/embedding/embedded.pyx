# cython: language_level=3, boundscheck=False, wraparound=False
"""microcore's C functions, called from another extension with the GIL released."""

import numpy as np

from libc.math cimport log
from libc.stdint cimport int32_t, uint8_t

from microcore.binomial cimport log_upper_tail
from microcore.linkage cimport AVERAGE, Neighbor, merge_clusters, nearest_cluster
from microcore.tnom cimport Split, best_split
from microcore.tnom_null cimport fill_log_factorials, log_tail

from microcore.sorting import sort_rows


def surprise(values, const uint8_t[::1] labels not None, int limit):
    """The genes with TNoM <= limit, and the surprise of that count. No value may be missing."""
    sorted_order, sorted_cuts, _ = sort_rows(values)
    cdef const int32_t[:, ::1] order = sorted_order
    cdef const uint8_t[:, ::1] cuts = sorted_cuts
    cdef Py_ssize_t g, count = 0, n_genes = order.shape[0], n = order.shape[1]
    # The C functions check nothing.
    if n_genes == 0 or labels.shape[0] != n or np.max(labels) > 1:
        raise ValueError("there must be a gene, and a 0 or 1 for each sample")
    cdef double[::1] factorials = np.empty(n + 1)
    cdef double log_p
    cdef Split split
    with nogil:
        for g in range(n_genes):
            split = best_split(&order[g, 0], &cuts[g, 0], n, &labels[0])
            count += split.errors <= limit
        fill_log_factorials(&factorials[0], n)
        log_p = log_tail(limit, split.n_ones, n - split.n_ones, &factorials[0])
    return count, -log_upper_tail(count, n_genes, log_p) / log(10)


def average_heights(condensed, Py_ssize_t n):
    """The heights of average linkage on n items, by merging the closest pair each time."""
    if n < 2 or np.shape(condensed) != (n * (n - 1) // 2,):
        raise ValueError("condensed must hold the distances of n items, two at least")
    cdef double[::1] distances = np.array(condensed, dtype=np.float64)
    cdef double[::1] sizes = np.ones(n), heights = np.empty(n - 1)
    cdef Py_ssize_t[::1] alive = np.arange(n, dtype=np.intp)
    cdef Py_ssize_t step, k, a
    cdef Neighbor best, near
    with nogil:
        for step in range(n - 1):
            for k in range(n - step):
                near = nearest_cluster(&distances[0], n, &alive[0], n - step, alive[k])
                if k == 0 or near.distance < best.distance:
                    a, best = alive[k], near
            heights[step] = best.distance
            merge_clusters(
                AVERAGE, &distances[0], n, &alive[0], n - step, &sizes[0], a, best.cluster
            )
    return np.asarray(heights)
