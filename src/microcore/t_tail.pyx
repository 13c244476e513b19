"""Two-sided p-values of Student's t, as the incomplete beta function I(df / 2, 1/2).

Both expansions have positive terms only, so the far tail keeps its digits.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, erfc, exp, fabs, log1p, sqrt

cdef double PI = 3.141592653589793
cdef double LAST_BIT = 1e-17


cdef double reciprocal_beta(double a) noexcept nogil:
    """1 / B(a, 1/2), by Stirling's series, from an argument that is large enough for it."""
    cdef double above = 1, below = 1
    while a < 16:
        above, below, a = above * a, below * (a + 0.5), a + 1
    cdef double r = 1 / (a * a)
    cdef double rest = 1 / 192.0 - r * (1 / 640.0 - r * (17 / 14336.0 - r * (31 / 18432.0)))
    return above / below * sqrt(a / PI) * exp((r * rest - 0.125) / a)


cdef double central_series(double a, double y) noexcept nogil:
    """F(a + 1/2, 1; 3/2; y), of DLMF 8.17.8."""
    cdef double term = 1, total = 1, n = 0.5
    while term > LAST_BIT * total:
        term *= (a + n) * y / (n + 1)
        total += term
        n += 1
    return total


cdef double tail_fraction(double a, double z) noexcept nogil:
    """F(1/2, 1; a + 1; -z), of DLMF 8.17.9, by Gauss's continued fraction."""
    cdef double above = 1, below = 1, last_above = 0, last_below = 1, change = 1, m = 0, odd, even
    while change > LAST_BIT * below * last_above:
        odd = (m + 0.5) * z / (a + 2 * m + 1) * ((a + m) / (a + 2 * m))
        even = (m + 1) * z / (a + 2 * m + 1) * ((a + m + 0.5) / (a + 2 * m + 2))
        last_above, last_below = above + odd * last_above, below + odd * last_below
        above, below = last_above + even * above, last_below + even * below
        change *= odd * even
        m += 1
    return above / below


def two_sided(const double[:] t not None, const double[:] df not None):
    """P(|T| ≥ |t|) for each t and its df, which may be infinite. NaN unless df > 0."""
    if t.shape[0] != df.shape[0]:
        raise ValueError("t and df must have the same length")
    result = np.empty(t.shape[0])
    cdef double[::1] p = result
    cdef Py_ssize_t i
    cdef double a = 0, scale = 0, square, y, front
    with nogil:
        for i in range(t.shape[0]):
            square = t[i] * t[i]
            if not (df[i] > 0 and square >= 0):
                p[i] = NAN
            elif df[i] == INFINITY or square == INFINITY:
                p[i] = erfc(fabs(t[i]) * sqrt(0.5))
            else:
                if a != df[i] / 2:
                    a = df[i] / 2
                    scale = reciprocal_beta(a)
                y = square / (df[i] + square)
                front = scale * sqrt(y) * exp(-a * log1p(square / df[i]))
                if square < 7 and y < 0.4:  # p is then above 0.008, and little cancels
                    p[i] = 1 - 2 * front * central_series(a, y)
                else:
                    p[i] = front / (a * y) * tail_fraction(a, df[i] / square)
    return result
