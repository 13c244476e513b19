ctypedef struct Fit:
    Py_ssize_t n, d, k
    bint spherical
    const double* rows  # n x d
    Py_ssize_t* labels
    double* margins     # by row: how much nearer its own centroid is than the next
    double* sums        # k x d
    double* sizes
    double* joining     # by cluster: what a squared distance to it costs a new member
    double* centroids   # blocks x d x 4
    double* earlier     # the same, before the pass
    double* squares     # one row's squared distance to each centroid


# Offer a move to each row whose margin `drift` has used up, and return the number of moves.
cdef Py_ssize_t sweep(Fit* fit, double drift) noexcept nogil
