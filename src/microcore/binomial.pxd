# ln P(Binomial(n, p) >= observed), for whole numbers observed and n >= 0, and log_p <= 0.
cdef double log_upper_tail(double observed, double n, double log_p) noexcept nogil
