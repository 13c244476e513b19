from libc.stdint cimport int64_t

# before[i] is the sum of the i least of n scores. `ways` is (size + 1) x width zeros; its last row
# then counts the subsets of `size` scores, by their sum's excess over the least.
cdef void count_subsets(
    const int64_t* before, Py_ssize_t n, Py_ssize_t size, Py_ssize_t width, double* ways
) noexcept nogil
