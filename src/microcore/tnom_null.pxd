from libc.stdint cimport uint8_t

# Fill table[0..n] with ln k!. The functions below need it up to n = n_ones + n_zeros.
cdef void fill_log_factorials(double* table, Py_ssize_t n) noexcept nogil

# ln P(TNoM <= score) for a gene without ties, under random labels.
cdef double log_tail(
    Py_ssize_t score, Py_ssize_t n_ones, Py_ssize_t n_zeros, const double* log_factorials
) noexcept nogil

# The same where a threshold can only follow the sorted values whose entry in cuts is nonzero.
# work holds 2 * (n_ones + 2) doubles. O(n_ones * n_zeros) at most.
cdef double log_tail_with_ties(
    Py_ssize_t score,
    Py_ssize_t n_ones,
    Py_ssize_t n_zeros,
    const uint8_t* cuts,
    const double* log_factorials,
    double* work,
) noexcept nogil
