# Agglomerative clustering of n items on a condensed matrix, as SciPy's pdist lays it out.
# A cluster goes by the number of one of its items. `alive` lists the n_alive clusters that are
# left, in rising order, and sizes[c] counts the items of cluster c. Nothing here is checked.

ctypedef enum Method:
    SINGLE
    COMPLETE
    AVERAGE
    WARD  # on Euclidean distances, not on their squares

ctypedef struct Neighbor:
    Py_ssize_t cluster  # -1 if there is no other cluster
    double distance

# Where the distance between items i and j lies in the condensed matrix, for i != j.
cdef Py_ssize_t pair_index(Py_ssize_t n, Py_ssize_t i, Py_ssize_t j) noexcept nogil

# Lance and Williams's update: the distance from another cluster to the union of a and b, which
# are each other's nearest and lie `between` apart.
cdef double merged_distance(
    Method method,
    double to_a,
    double to_b,
    double between,
    double size_a,
    double size_b,
    double size_other,
) noexcept nogil

# The cluster nearest to a; of several, the first. O(n_alive).
cdef Neighbor nearest_cluster(
    const double* distances, Py_ssize_t n, const Py_ssize_t* alive, Py_ssize_t n_alive, Py_ssize_t a
) noexcept nogil

# Merge b into a, where a < b are each other's nearest: update a's distances and both sizes, and
# take b out of `alive`, which then holds n_alive - 1. Returns the union's nearest. O(n_alive).
cdef Neighbor merge_clusters(
    Method method,
    double* distances,
    Py_ssize_t n,
    Py_ssize_t* alive,
    Py_ssize_t n_alive,
    double* sizes,
    Py_ssize_t a,
    Py_ssize_t b,
) noexcept nogil

# The root above `node` in a forest whose roots are their own parents. It shortens the path.
cdef Py_ssize_t root_of(Py_ssize_t* parent, Py_ssize_t node) noexcept nogil
