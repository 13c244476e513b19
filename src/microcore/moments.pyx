"""Each gene's count, mean and sum of squares in each group of samples."""

import numpy as np

from libc.math cimport INFINITY, NAN

from microcore.simd cimport level_code

cdef extern from "moments.h" nogil:
    enum: WIDTH  # genes that are summed side by side
    void summarise(
        int level, const double* block, Py_ssize_t n, double* counts, double* means, double* squares
    )
    Py_ssize_t find_extremes(
        int level, const double* x, Py_ssize_t n, double* least, double* greatest
    )


def extremes(values, *, simd=None):
    """The least and the greatest value, both NaN if there is none, and how many are missing."""
    cdef const double[::1] x = np.asarray(values, np.float64).ravel("K")
    cdef double least = INFINITY, greatest = -INFINITY
    cdef Py_ssize_t n_missing = 0
    cdef int level = level_code(simd)
    if x.shape[0]:
        with nogil:
            n_missing = find_extremes(level, &x[0], x.shape[0], &least, &greatest)
    if least > greatest:
        least = greatest = NAN
    return least, greatest, n_missing


def split_missing(values):
    """1 where a value is present and else 0, and the values with 0 for NaN: for matrix products."""
    given = np.asarray(values, np.float64)
    order = "F" if given.flags.f_contiguous else "C"
    cdef const double[::1] x = given.ravel(order)
    flat = np.empty((2, x.shape[0]))
    cdef double[::1] present = flat[0], filled = flat[1]
    cdef Py_ssize_t i
    with nogil:
        for i in range(x.shape[0]):
            present[i], filled[i] = 1.0 if x[i] == x[i] else 0.0, x[i] if x[i] == x[i] else 0.0
    return flat[0].reshape(given.shape, order=order), flat[1].reshape(given.shape, order=order)


def moments_by_group(values, codes=None, *, simd=None):
    """Counts, means and sums of squares about them, as 3 × groups × genes.

    Parameters
    ----------
    values : array_like of shape (n_genes, n_samples)
        In any memory order. NaN is missing, and a group without values has a NaN mean.
    codes : whole numbers from 0 by sample, optional
        A negative code leaves a sample out. By default there is one group.
    """
    cdef const double[:, :] x = np.asarray(values, np.float64)
    cdef Py_ssize_t n_genes = x.shape[0], piece, first, group, i, k
    cdef int level = level_code(simd)
    labels = np.zeros(x.shape[1], np.intp) if codes is None else np.asarray(codes)
    if labels.shape != (x.shape[1],) or labels.dtype.kind not in "iub":
        raise ValueError(f"codes must be {x.shape[1]} whole numbers")
    # Each sample's row in a block: by group, after those that are left out.
    groups = np.maximum(labels.astype(np.intp) + 1, 0)
    sizes = np.bincount(groups, minlength=2)
    places = np.empty(len(groups), np.intp)
    places[np.argsort(groups, kind="stable")] = np.arange(len(groups))
    cdef const Py_ssize_t[::1] place = places, starts = sizes.cumsum(dtype=np.intp)
    spare = np.zeros((len(groups) + 2) * WIDTH)
    cdef double[::1] aligned = spare[-spare.ctypes.data % 64 // 8 :]  # on a cache line's edge
    cdef double* block = &aligned[0]
    cdef double* row
    result = np.empty((3, len(sizes) - 1, n_genes + WIDTH))
    cdef double[:, :, ::1] out = result
    with nogil:
        for piece in range((n_genes + WIDTH - 1) // WIDTH):
            first = piece * WIDTH
            for i in range(x.shape[1]):
                row = block + place[i] * WIDTH
                if first + WIDTH <= n_genes:  # a fixed count, which compilers unroll
                    for k in range(WIDTH):
                        row[k] = x[first + k, i]
                else:
                    for k in range(n_genes - first):
                        row[k] = x[first + k, i]
            for group in range(out.shape[1]):
                summarise(
                    level, block + starts[group] * WIDTH, starts[group + 1] - starts[group],
                    &out[0, group, first], &out[1, group, first], &out[2, group, first],
                )
    return result[:, :, :n_genes]
