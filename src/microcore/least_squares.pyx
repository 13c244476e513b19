"""A weighted least-squares fit of one design to each gene, on the samples that it has.

The design comes as orthonormal columns, so the normal equations are well conditioned, and
for a gene without gaps or weights they are the identity. Residuals are formed, not inferred
from sums of squares, which would cancel.
"""

from collections import namedtuple

import numpy as np

from libc.math cimport NAN, isnan, sqrt

cdef extern from "least_squares_dot.h" nogil:
    double dot(const double* a, const double* b, Py_ssize_t n)

Fits = namedtuple(
    "Fits", "coefficients last_variance tested_squares residual_squares residual_df mean constant"
)

# A pivot this much smaller than its scale is rounding error: the column is aliased.
cdef double ALIASED = 1e-10
cdef double ROUNDING = 1e-26


cdef void gram_of_gaps(
    const double* basis, Py_ssize_t p, Py_ssize_t n, const double* w, double* gram, double* floor
) noexcept nogil:
    """The identity, less each missing sample's share."""
    cdef Py_ssize_t i, j, k
    for j in range(p):
        floor[j] = ALIASED
        for k in range(j + 1):
            gram[j * p + k] = j == k
    for i in range(n):
        if w[i] == 0:
            for j in range(p):
                for k in range(j + 1):
                    gram[j * p + k] -= basis[j * n + i] * basis[k * n + i]


cdef void gram_of_weights(
    const double* basis, Py_ssize_t p, Py_ssize_t n, const double* w,
    double* gram, double* floor, double* scratch,
) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef double heaviest = 0
    for i in range(n):
        heaviest = max(heaviest, w[i])
    for j in range(p):
        for i in range(n):
            scratch[i] = w[i] * basis[j * n + i]
        for k in range(j + 1):
            gram[j * p + k] = dot(scratch, basis + k * n, n)
        floor[j] = ALIASED * gram[j * p + j] + ROUNDING * heaviest


cdef Py_ssize_t cholesky(double* gram, const double* floor, Py_ssize_t p) noexcept nogil:
    """Factor in place and return the rank. The diagonal holds reciprocals: 0 where aliased."""
    cdef Py_ssize_t j, k, rank = 0
    cdef double pivot
    cdef double* row
    for j in range(p):
        row = gram + j * p
        for k in range(j):
            row[k] = (row[k] - dot(row, gram + k * p, k)) * gram[k * p + k]
        pivot = row[j] - dot(row, row, j)
        row[j] = 1 / sqrt(pivot) if pivot > floor[j] else 0
        rank += row[j] != 0
    return rank


cdef void solve_forward(const double* factor, Py_ssize_t p, double* b) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(p):
        b[j] = (b[j] - dot(factor + j * p, b, j)) * factor[j * p + j]


cdef void solve_backward(const double* factor, Py_ssize_t p, double* b) noexcept nogil:
    cdef Py_ssize_t j, k
    for j in range(p - 1, -1, -1):
        b[j] *= factor[j * p + j]
        for k in range(j):
            b[k] -= factor[j * p + k] * b[j]


cdef void subtract_fit(
    const double* basis, Py_ssize_t p, Py_ssize_t n, const double* b, double* y
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double coefficient
    for j in range(p):
        coefficient = b[j]
        for i in range(n):
            y[i] -= coefficient * basis[j * n + i]


cdef double* times(const double* w, const double* y, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = w[i] * y[i]
    return out


cdef Py_ssize_t close_gaps(double* y, double* w, Py_ssize_t n) noexcept nogil:
    """Give missing values the value and the weight 0, and return how many are present."""
    cdef Py_ssize_t i, present = n
    for i in range(n):
        if isnan(y[i]):
            y[i] = w[i] = 0
            present -= 1
    return present


cdef bint is_constant(const double* y, const double* w, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, last = -1
    for i in range(n):
        if w[i] != 0:
            if last >= 0 and y[i] != y[last]:
                return False
            last = i
    return True


def fit_rows(
    const double[:, :] values not None,
    const double[:, ::1] basis not None,
    Py_ssize_t tested,
    const double[:, :] weights=None,
):
    """Regress each row of `values` on the orthonormal rows of `basis`; test the last `tested`.

    A NaN value, or a weight that is not positive, leaves that sample out. Returns, per gene,
    the tested ``coefficients``, the unscaled variance of the last one, their extra sum of
    squares (all NaN where they can't be estimated), the residual sum of squares and degrees
    of freedom, the plain ``mean``, and whether the values used are ``constant``.
    """
    cdef Py_ssize_t m = values.shape[0], n = values.shape[1], p = basis.shape[0]
    cdef bint weighted = weights is not None
    if basis.shape[1] != n or not 1 <= tested <= p <= n:
        raise ValueError(f"basis must have {n} columns and from `tested` >= 1 to {n} rows")
    if weighted and (weights.shape[0] != m or weights.shape[1] != n):
        raise ValueError(f"weights must have the shape ({m}, {n})")

    fits = Fits(np.empty((m, tested)), *np.empty((5, m)), np.empty(m, dtype=bool))
    cdef double[:, ::1] coefficients = fits.coefficients
    cdef double[::1] last_variance = fits.last_variance, extra = fits.tested_squares
    cdef double[::1] left = fits.residual_squares, df = fits.residual_df, mean = fits.mean
    cdef unsigned char[::1] constant = fits.constant.view(np.uint8)
    cdef double[:, ::1] by_sample = np.empty((3, n)), by_column = np.empty((p + 2, p))
    cdef double* y = &by_sample[0, 0]
    cdef double* w = &by_sample[1, 0]
    cdef double* scratch = &by_sample[2, 0]
    cdef double* b = &by_column[0, 0]
    cdef double* floor = &by_column[1, 0]
    cdef double* gram = &by_column[2, 0]
    cdef const double* q = &basis[0, 0]
    cdef Py_ssize_t g, i, j, used, present, rank
    cdef double total, squares
    cdef const double* weighed
    cdef bint estimable, plain = False

    with nogil:
        for g in range(m):
            for i in range(n):
                y[i] = values[g, i]
            if not plain:  # else the last gene has left them at 1
                for i in range(n):
                    w[i] = 1
            total, present = dot(y, w, n), n
            if isnan(total):
                present = close_gaps(y, w, n)
                total = dot(y, w, n)
            mean[g] = total / present if present else NAN

            used, rank, plain = present, p, present == n and not weighted
            if weighted:
                used = 0
                for i in range(n):
                    w[i] = weights[g, i] if w[i] and weights[g, i] > 0 else 0
                    used += w[i] > 0
                gram_of_weights(q, p, n, w, gram, floor, scratch)
            elif not plain:
                gram_of_gaps(q, p, n, w, gram, floor)
            constant[g] = is_constant(y, w, n)
            weighed = times(w, y, n, scratch) if weighted else y
            for j in range(p):
                b[j] = dot(weighed, q + j * n, n)
            estimable, last_variance[g] = True, 1
            if not plain:
                rank = cholesky(gram, floor, p)
                solve_forward(gram, p, b)
                for j in range(p - tested, p):
                    estimable &= gram[j * p + j] != 0
                last_variance[g] = gram[p * p - 1] * gram[p * p - 1] if estimable else NAN
            extra[g] = dot(b + p - tested, b + p - tested, tested) if estimable else NAN
            total = dot(b, b, p)
            if not plain:
                solve_backward(gram, p, b)
            for j in range(tested):
                coefficients[g, j] = b[p - tested + j] if estimable else NAN
            df[g] = max(used - rank, 0)
            subtract_fit(q, p, n, b, y)
            squares = dot(y if plain else times(w, y, n, scratch), y, n)
            # A fit that is perfect but for rounding leaves 0.
            left[g] = squares if df[g] and squares > ROUNDING * total else 0
    return fits
