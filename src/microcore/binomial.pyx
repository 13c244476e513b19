"""Binomial tails in log space, accurate where the probability underflows a double."""

import numpy as np

from libc.math cimport INFINITY, exp, expm1, fabs, lgamma, log, log1p, sqrt

# A tail near the mean sums about 9 * sqrt(n) terms.
MOST_TRIALS = 10**12

cdef double LOG_2PI = 1.8378770664093454836
cdef double[30] SMALL_ERRORS
for small in range(1, 30):
    SMALL_ERRORS[small] = lgamma(small + 1) - (small + 0.5) * log(small) + small - LOG_2PI / 2


cdef double stirling_error(double k) noexcept nogil:
    """ln k! less Stirling's approximation of it, for a whole k from 1."""
    if k < 30:
        return SMALL_ERRORS[<int>k]
    cdef double r = 1 / (k * k)
    return (1 / 12.0 - r * (1 / 360.0 - r * (1 / 1260.0 - r / 1680.0))) / k


cdef double deviance(double k, double n, double p, double log_p) noexcept nogil:
    """k ln(k / np) + np - k, by the series of atanh where the terms would cancel."""
    cdef double mean = n * p, v = (k - mean) / (k + mean), series = 0
    cdef int odd
    if fabs(v) > 0.1:
        return k * (log(k / n) - log_p) + mean - k
    for odd in range(19, 1, -2):
        series = (series + 1.0 / odd) * v * v
    return v * (k - mean + 2 * k * series)


cdef double log_falling_tail(
    double k, double n, double p, double q, double log_p, double log_q
) noexcept nogil:
    """ln P(X >= k) for k above the mean, where the terms only fall."""
    if k == n:
        return n * log_p
    # The first term in Loader's saddle-point form, which subtracts no large log-factorials.
    cdef double first = (
        stirling_error(n) - stirling_error(k) - stirling_error(n - k)
        - deviance(k, n, p, log_p) - deviance(n - k, n, q, log_q) - LOG_2PI / 2
    )
    cdef double factor = sqrt(n / (k * (n - k))), odds = p / q, term = 1, total = 1
    while k < n and term > 1e-20 * total:
        term *= odds * (n - k) / (k + 1)
        total += term
        k += 1
    return first + log(factor * total)


cdef double log_upper_tail(double observed, double n, double log_p) noexcept nogil:
    if observed <= 0:
        return 0
    if observed > n or log_p == -INFINITY:
        return -INFINITY
    if log_p == 0:
        return 0
    cdef double p = exp(log_p), q = 1 - p if log_p < -0.7 else -expm1(log_p)
    cdef double log_q = log1p(-p) if log_p < -0.7 else log(q)
    if observed > n * p:
        return log_falling_tail(observed, n, p, q, log_p, log_q)
    # Few successes are many failures.
    return log1p(-exp(log_falling_tail(n - observed + 1, n, q, p, log_q, log_p)))


def log_tail(observed, n, log_p):
    """ln P(Binomial(n, p) ≥ observed), broadcast. `log_p` is ln p, so p itself may underflow."""
    given = [np.asarray(a, dtype=np.float64) for a in (observed, n, log_p)]
    for name, counts in zip(("observed", "n"), given):
        if not ((counts >= 0) & (counts <= MOST_TRIALS) & (counts == np.floor(counts))).all():
            raise ValueError(f"{name} must hold whole numbers from 0 to {MOST_TRIALS:,}")
    if not (given[2] <= 0).all():
        raise ValueError("the probability must be from 0 to 1")
    arrays = np.empty((3, *np.broadcast(*given).shape))
    arrays[0], arrays[1], arrays[2] = given
    cdef const double[:, ::1] cases = arrays.reshape(3, arrays.size // 3)
    result = np.empty(cases.shape[1])
    cdef double[::1] out = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            out[i] = log_upper_tail(cases[0, i], cases[1, i], cases[2, i])
    return result.reshape(arrays[0].shape)
