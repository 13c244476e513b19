from libc.stdint cimport uint8_t

# Whether a probe's middle base pairs with the target's, in either letter case.
cdef bint is_perfect_match(uint8_t probe, uint8_t target) noexcept nogil
