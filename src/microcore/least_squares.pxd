# Factor the lower triangle of the p x p matrix `gram` in place, and return its rank. A column whose
# pivot is not above its `floor` is aliased. The diagonal then holds reciprocals: 0 where aliased.
cdef Py_ssize_t cholesky(double* gram, const double* floor, Py_ssize_t p) noexcept nogil

# Replace b by the solution for that factor, and for its transpose. Aliased columns get 0.
cdef void solve_forward(const double* factor, Py_ssize_t p, double* b) noexcept nogil
cdef void solve_backward(const double* factor, Py_ssize_t p, double* b) noexcept nogil
