"""Quantile normalisation of one sample, after NumPy has sorted it."""

from cython cimport floating
from libc.math cimport fabs, rint


cdef double at(const floating* ascending, Py_ssize_t n, double place) noexcept nogil:
    # Rounding must not part what is tied across samples, so near-whole places are made whole.
    if fabs(place - rint(place)) < 1e-8:
        return ascending[min(<Py_ssize_t>rint(place), n - 1)]
    cdef Py_ssize_t below = min(<Py_ssize_t>place, n - 2)
    cdef double low = ascending[below]
    return (ascending[below + 1] - low) * (place - below) + low


def add_quantiles(const floating[::1] ascending not None, double[::1] total not None):
    """Add a sample's sorted values to `total`, stretched to its length."""
    cdef Py_ssize_t i, n = ascending.shape[0], size = total.shape[0]
    if n == 0:
        raise ValueError("there must be at least one value")
    cdef double step = (n - 1) / <double>max(size - 1, 1)
    with nogil:
        for i in range(size):
            total[i] += at(&ascending[0], n, i * step)


def assign_quantiles(
    floating[::1] values not None,
    const Py_ssize_t[::1] order not None,
    const double[::1] target not None,
):
    """Replace the values that `order` sorts by the `target`'s quantile of their mean rank."""
    cdef Py_ssize_t i, first = 0, last, n = order.shape[0], size = target.shape[0]
    cdef double share
    cdef floating quantile
    if size == 0:
        raise ValueError("there must be at least one quantile")
    for i in range(n):
        if not 0 <= order[i] < values.shape[0]:
            raise ValueError("order must hold positions of values")
    with nogil:
        while first < n:
            last = first
            while last + 1 < n and values[order[last + 1]] == values[order[first]]:
                last += 1
            share = (first + last) / 2.0 / (n - 1) if n > 1 else 0.5
            quantile = <floating>at(&target[0], size, share * (size - 1))
            for i in range(first, last + 1):
                values[order[i]] = quantile
            first = last + 1
