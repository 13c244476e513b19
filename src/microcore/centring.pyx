"""Rows less their means, in either memory order and with the same result in both."""

import numpy as np

from libc.math cimport NAN

from microcore.simd cimport level_code

cdef extern from "centring.h" nogil:
    enum:
        MOST_ROWS

    ctypedef struct Centring:
        Py_ssize_t n_columns
        bint at_mean, normalise
        double factor, missing
        double* counts
        double* means
        double* squares

    void centre_rows(
        int level, const Centring* job, Py_ssize_t first, Py_ssize_t n, Py_ssize_t step,
        const double* x, double* out,
    )

cdef enum:
    TURNED = 16  # rows that are put side by side, where they lie one after another
    TILE = 8


cdef inline void turn(
    const double* x, double* out, Py_ssize_t n, Py_ssize_t width, bint back
) noexcept nogil:
    """Copy n rows to lie side by side, or back."""
    cdef Py_ssize_t tile, j, k
    for tile in range(width // TILE):
        for k in range(n):
            for j in range(TILE):
                move(x, out, k * width + tile * TILE + j, (tile * TILE + j) * n + k, back)
    for j in range(width - width % TILE, width):
        for k in range(n):
            move(x, out, k * width + j, j * n + k, back)


cdef inline void move(
    const double* x, double* out, Py_ssize_t by_row, Py_ssize_t by_column, bint back
) noexcept nogil:
    out[by_row if back else by_column] = x[by_column if back else by_row]


def centre(
    values, double missing=NAN, double factor=1, bint normalise=False, bint at_mean=True, simd=None
):
    """Take each row's mean off, in O(rows * columns).

    Parameters
    ----------
    values : array_like of shape (n_rows, n_columns)
        NaN is missing.
    missing : float
        What stands for a missing value in the result: NaN or 0.
    factor : float
        What the rows are multiplied by before they are squared.
    normalise : bool
        Bring each row to length 1 at the end, unless it has length 0.
    at_mean : bool
        If False, the rows keep their means.
    simd : str, optional
        The level of vector instructions, on which the result does not depend.

    Returns
    -------
    rows : ndarray
        In the memory order of `values`.
    counts, means, squares : ndarray of shape (n_rows,)
        The sums of squares are those before `normalise`. A row without values has a NaN mean.
    """
    matrix = np.asarray(values, np.float64)
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"values must be a matrix with cells, not of shape {matrix.shape}")
    cdef bint interleaved = abs(matrix.strides[0]) < abs(matrix.strides[1])
    matrix = np.require(matrix, requirements="FA" if interleaved else "CA")
    rows, summary = np.empty_like(matrix), np.empty((3, len(matrix)))
    cdef const double[:, :] x = matrix
    cdef double[:, :] out = rows
    cdef double[:, ::1] by_row = summary
    cdef Py_ssize_t i = 0, height, n = x.shape[0], width = x.shape[1]
    cdef double[:, ::1] turned = np.empty((2, 1 if interleaved else min(n, TURNED) * width))
    cdef Centring job = Centring(
        width, at_mean, normalise, factor, missing, &by_row[0, 0], &by_row[1, 0], &by_row[2, 0]
    )
    cdef int level = level_code(simd)
    with nogil:
        while i < n:
            if interleaved:
                height = min(<Py_ssize_t>MOST_ROWS, n - i)
                centre_rows(level, &job, i, height, n, &x[i, 0], &out[i, 0])
            else:
                height = min(<Py_ssize_t>TURNED, n - i)
                turn(&x[i, 0], &turned[0, 0], height, width, False)
                centre_rows(level, &job, i, height, height, &turned[0, 0], &turned[1, 0])
                turn(&turned[1, 0], &out[i, 0], height, width, True)
            i += height
    return rows, *summary
