# The median of n >= 1 values, none of them NaN. Reorders them.
cdef double median(double* x, Py_ssize_t n) noexcept nogil

# Median polish of z, arrays × probes, which is left with the residuals. `work` has room for the
# larger of the two counts.
cdef void polish(
    double* z, Py_ssize_t n_arrays, Py_ssize_t n_probes, double* levels, double* effects,
    double* work,
) noexcept nogil
