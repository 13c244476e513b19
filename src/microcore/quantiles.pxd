from cython cimport floating

# The value at a place from 0 to n - 1 among n ascending ones, interpolated.
cdef double at(const floating* ascending, Py_ssize_t n, double place) noexcept nogil
