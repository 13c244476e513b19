# The height at x[anchor] of the weighted line through the points within `radius`. x ascends.
cdef double local_line(
    const double* x, const double* y, const double* trust,
    Py_ssize_t n, Py_ssize_t anchor, Py_ssize_t first, double radius,
) noexcept nogil
