"""The exact distribution of TNoM under random labels, as natural logarithms.

The sorted labels are a uniform lattice path, and TNoM ≤ s when it touches one of two barriers.
Every function adds up the mass that touches, so small probabilities keep their digits.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, exp, lgamma, log
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memchr

from microcore.sorting import MOST_SAMPLES

# With more values, nearly every gene has a chance tie and its recurrence takes too long.
MOST_SAMPLES_FOR_TIES = 1000

# A term this far below a sum, in ln, is under the sum's last bit.
cdef double NEGLIGIBLE = -45

ctypedef struct LogSum:
    double shift  # the sum is exp(shift) * scaled
    double scaled


cdef inline void add_term(LogSum* total, double log_term, double factor) noexcept nogil:
    if log_term > total.shift:
        total.scaled = total.scaled * exp(total.shift - log_term) + factor
        total.shift = log_term
    else:
        total.scaled += factor * exp(log_term - total.shift)


cdef inline double log_probability(LogSum total) noexcept nogil:
    return min(0.0, total.shift + log(total.scaled)) if total.scaled > 0 else -INFINITY


cdef inline double log_choose(Py_ssize_t n, Py_ssize_t k, const double* table) noexcept nogil:
    return table[n] - (table[k] + table[n - k]) if 0 <= k <= n else -INFINITY


cdef void fill_log_factorials(double* table, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n + 1):
        table[k] = lgamma(k + 1.0)


cdef double log_tail(
    Py_ssize_t score, Py_ssize_t n_ones, Py_ssize_t n_zeros, const double* log_factorials
) noexcept nogil:
    if score < 0:
        return -INFINITY
    if score >= min(n_ones, n_zeros):
        return 0
    # Reflect in the barriers, which lie `width` apart, again and again. The terms shrink.
    cdef Py_ssize_t n = n_ones + n_zeros, width = n - 2 * score, shift = width
    cdef double first = log_choose(n, score, log_factorials), total = 2, ones, zeros
    while True:
        ones = log_choose(n, n_ones - shift, log_factorials) - first
        zeros = log_choose(n, n_zeros - shift, log_factorials) - first
        if max(ones, zeros) < NEGLIGIBLE:
            break
        total += 2 * exp(log_choose(n, score - shift, log_factorials) - first)
        total -= exp(ones) + exp(zeros)
        shift += width
    return min(0.0, first + log(total) - log_choose(n, n_ones, log_factorials))


cdef double log_tail_with_ties(
    Py_ssize_t score,
    Py_ssize_t n_ones,
    Py_ssize_t n_zeros,
    const uint8_t* cuts,
    const double* log_factorials,
    double* work,
) noexcept nogil:
    if score < 0 or score >= min(n_ones, n_zeros):
        return log_tail(score, n_ones, n_zeros, log_factorials)
    # clear[a] is the share of the paths with `a` ones so far that have not yet touched. Shares
    # can't overflow, and one that underflows is dwarfed by the mass already counted.
    cdef double* clear = work + 1
    cdef double* before = work + n_ones + 3
    cdef Py_ssize_t i, n = n_ones + n_zeros
    cdef int a, low = 0, high = 0
    cdef double inverse, all_paths = log_choose(n, n_ones, log_factorials)
    cdef LogSum touched = LogSum(-INFINITY, 0)
    clear[0] = 1
    for i in range(1, n):
        clear, before = before, clear
        before[low - 1] = 0
        if high < n_ones:
            high += 1
            before[high] = 0
        low = <int>max(low, i - n_zeros)
        inverse = 1.0 / i
        for a in range(low, high + 1):
            clear[a] = (a * before[a - 1] + (<int>i - a) * before[a]) * inverse
        # With `a` ones under the cut, one rule makes n_zeros - i + 2a errors, its mirror the rest.
        while cuts[i - 1] and low <= high:
            if n_zeros - i + 2 * low <= score:
                a, low = low, low + 1
            elif n_ones + i - 2 * high <= score:
                a, high = high, high - 1
            else:
                break
            add_term(
                &touched,
                log_choose(i, a, log_factorials) + log_choose(n - i, n_ones - a, log_factorials),
                clear[a],
            )
        if low > high:
            return 0
    touched.shift -= all_paths
    return log_probability(touched)


cdef double[::1] log_factorial_table(Py_ssize_t n):
    cdef double[::1] table = np.empty(n + 1)
    fill_log_factorials(&table[0], n)
    return table


cdef int check_sizes(Py_ssize_t n_ones, Py_ssize_t n_zeros) except -1:
    if not (0 <= n_ones <= MOST_SAMPLES and 0 <= n_zeros <= MOST_SAMPLES - n_ones):
        raise ValueError(f"class sizes must be from 0, and {MOST_SAMPLES:,} at most in all")
    return 0


def log_cdf(Py_ssize_t n_ones, Py_ssize_t n_zeros, cuts=None):
    """ln P(TNoM ≤ s) for s = 0, ..., min(n_ones, n_zeros).

    Without `cuts` the gene has no ties, and the cost is O(n log n). Otherwise ``cuts[i]`` says
    whether the value rises after the i-th smallest; the cost is then O(n³), and a score that
    the ties rule out has -inf.
    """
    check_sizes(n_ones, n_zeros)
    cdef Py_ssize_t score, n = n_ones + n_zeros
    cdef double[::1] table = log_factorial_table(n), work = np.empty(2 * (n_ones + 2))
    cdef const uint8_t[::1] rises
    result = np.zeros(min(n_ones, n_zeros) + 1)
    cdef double[::1] out = result
    if cuts is None:
        with nogil:
            for score in range(out.shape[0]):
                out[score] = log_tail(score, n_ones, n_zeros, &table[0])
        return result
    if np.shape(cuts) != (n,):
        raise ValueError(f"cuts must have shape ({n},), not {np.shape(cuts)}")
    rises = np.ascontiguousarray(cuts, dtype=np.bool_).view(np.uint8)
    for score in range(out.shape[0] - 1):
        with nogil:
            out[score] = log_tail_with_ties(score, n_ones, n_zeros, &rises[0], &table[0], &work[0])
        PyErr_CheckSignals()
    return result


def log_cdf_with_gaps(Py_ssize_t n_ones, Py_ssize_t n_zeros, Py_ssize_t present, most=None):
    """ln P(TNoM ≤ s, and both classes have a value) for a tie-free gene with `present` values.

    It averages over how random labels split the samples that the gene has. As in `log_cdf`, s
    runs to min(n_ones, n_zeros), so the last entry is the chance that the gene is testable.
    `most` stops it at a lower score.
    """
    check_sizes(n_ones, n_zeros)
    if not 0 <= present <= n_ones + n_zeros:
        raise ValueError(f"present must be from 0 to {n_ones + n_zeros}, not {present}")
    cdef double[::1] factorials = log_factorial_table(n_ones + n_zeros)
    cdef const double* table = &factorials[0]
    result = np.empty(min(n_ones, n_zeros, n_ones if most is None else most) + 1)
    cdef double[::1] out = result
    cdef Py_ssize_t score, ones, low = max(1, present - n_zeros), high = min(n_ones, present - 1)
    cdef double[::1] weight = np.empty(present + 1), paths = np.empty(present + 1)
    cdef double largest, reach
    cdef LogSum total
    with nogil:
        for ones in range(low, high + 1):
            paths[ones] = log_choose(present, ones, table)
            weight[ones] = (
                log_choose(n_ones, ones, table)
                + log_choose(n_zeros, present - ones, table)
                - log_choose(n_ones + n_zeros, present, table)
            )
        for score in range(out.shape[0]):
            # reach - paths is within a factor of 2 of the tail, so most splits need no sum.
            reach, largest = log_choose(present, min(score, present // 2), table), -INFINITY
            for ones in range(low, high + 1):
                largest = max(largest, weight[ones] + min(0.0, reach - paths[ones]))
            total = LogSum(-INFINITY, 0)
            for ones in range(low, high + 1):
                if weight[ones] + min(0.0, reach - paths[ones]) > largest + NEGLIGIBLE:
                    add_term(&total, weight[ones] + log_tail(score, ones, present - ones, table), 1)
            out[score] = log_probability(total)
    return result


def log_p_values(
    const int32_t[::1] scores not None,
    const int32_t[::1] n_ones not None,
    const int32_t[::1] present not None,
    const uint8_t[:, ::1] cuts not None,
):
    """Each gene's ln P(TNoM ≤ score), given its class sizes and ties; NaN if it is untestable.

    A gene with more than `MOST_SAMPLES_FOR_TIES` values gets the tie-free figure, which can
    only be too high.
    """
    cdef Py_ssize_t g, ones, zeros, size, n_genes = cuts.shape[0], n = cuts.shape[1]
    cdef Py_ssize_t most_for_ties = MOST_SAMPLES_FOR_TIES
    if not scores.shape[0] == n_ones.shape[0] == present.shape[0] == n_genes:
        raise ValueError(f"scores, n_ones and present must each have {n_genes} entries")
    for g in range(n_genes):
        if not 0 <= n_ones[g] <= present[g] <= n:
            raise ValueError(f"gene {g} does not have 0 <= n_ones <= present <= {n}")
    cdef double[::1] table = log_factorial_table(n), work = np.empty(2 * (n + 2))
    result = np.empty(n_genes)
    cdef double[::1] out = result
    with nogil:
        for g in range(n_genes):
            size = present[g]
            ones = n_ones[g]
            zeros = size - ones
            if ones == 0 or zeros == 0 or memchr(&cuts[g, 0], 1, size - 1) == NULL:
                out[g] = NAN
            elif size > most_for_ties or memchr(&cuts[g, 0], 0, size - 1) == NULL:
                out[g] = log_tail(scores[g], ones, zeros, &table[0])
            else:
                out[g] = log_tail_with_ties(
                    scores[g], ones, zeros, &cuts[g, 0], &table[0], &work[0]
                )
    return result
