"""Each gene's count, mean and sum of squares in each group of samples."""

import numpy as np

from libc.math cimport INFINITY

cdef enum:
    WIDTH = 16  # genes that are summed side by side


cdef void summarise(
    const double* block, Py_ssize_t n, double* counts, double* means, double* squares
) noexcept nogil:
    """Measured from one of its own values, a constant gene has no rounding error."""
    cdef double[WIDTH] origin, count, shift, total
    cdef double offset
    cdef Py_ssize_t i, k
    for k in range(WIDTH):
        origin[k], count[k], shift[k], total[k] = -INFINITY, 0, 0, 0
    for i in range(n):
        for k in range(WIDTH):
            origin[k] = block[i * WIDTH + k] if block[i * WIDTH + k] > origin[k] else origin[k]
    for i in range(n):
        for k in range(WIDTH):
            offset = block[i * WIDTH + k] - origin[k]
            count[k] += 1.0 if offset == offset else 0.0
            shift[k] += offset if offset == offset else 0.0
    for k in range(WIDTH):
        shift[k] /= count[k]
    for i in range(n):
        for k in range(WIDTH):
            offset = (block[i * WIDTH + k] - origin[k]) - shift[k]
            total[k] += offset * offset if offset == offset else 0.0
    for k in range(WIDTH):
        counts[k], means[k], squares[k] = count[k], origin[k] + shift[k], total[k]


def moments_by_group(values, codes=None):
    """Counts, means and sums of squares about them, as 3 × groups × genes.

    Parameters
    ----------
    values : array_like of shape (n_genes, n_samples)
        In any memory order. NaN is missing, and a group without values has a NaN mean.
    codes : whole numbers from 0 by sample, optional
        A negative code leaves a sample out. By default there is one group.
    """
    cdef const double[:, :] x = np.asarray(values, np.float64)
    cdef Py_ssize_t n_genes = x.shape[0], piece, first, group, i, k, sample
    labels = np.zeros(x.shape[1], np.intp) if codes is None else np.asarray(codes)
    if labels.shape != (x.shape[1],) or labels.dtype.kind not in "iub":
        raise ValueError(f"codes must be {x.shape[1]} whole numbers")
    used = np.flatnonzero(labels >= 0)
    sizes = np.bincount(labels[used].astype(np.intp), minlength=1)
    cdef const Py_ssize_t[::1] order = used[np.argsort(labels[used], kind="stable")]
    cdef const Py_ssize_t[::1] starts = np.append(0, sizes.cumsum()).astype(np.intp)
    cdef double[:, ::1] block = np.zeros((len(used) + 1, WIDTH))
    result = np.empty((3, len(sizes), n_genes + WIDTH))
    cdef double[:, :, ::1] out = result
    with nogil:
        for piece in range((n_genes + WIDTH - 1) // WIDTH):
            first = piece * WIDTH
            for i in range(order.shape[0]):
                sample = order[i]
                for k in range(min(<Py_ssize_t>WIDTH, n_genes - first)):
                    block[i, k] = x[first + k, sample]
            for group in range(out.shape[1]):
                summarise(
                    &block[starts[group], 0], starts[group + 1] - starts[group],
                    &out[0, group, first], &out[1, group, first], &out[2, group, first],
                )
    return result[:, :, :n_genes]
