from libc.stdint cimport int32_t, uint8_t

# Write a key for each of n <= 2 ** bits values, and return how many are not missing.
cdef Py_ssize_t pack_keys(const double* x, Py_ssize_t n, int bits, int32_t* keys) noexcept nogil

# Turn the keys, once sorted, into the values' exact order, and fill cuts[:present].
cdef void unpack_keys(
    const double* x, Py_ssize_t n, Py_ssize_t present, int bits, int32_t* keys, uint8_t* cuts
) noexcept nogil
