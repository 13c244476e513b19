# The squared Euclidean distance between two rows of n values, none of them missing.
cdef double squared_distance(const double* x, const double* y, Py_ssize_t n) noexcept nogil
