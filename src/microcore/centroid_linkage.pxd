cdef enum:
    LANES = 256
    LISTED = 16
    SEARCHES_PER_PRODUCT = 128
    MOST_THREADS = 8  # Each has a product of its own in memory.
    RUN = 16  # bounds that are ruled out at once
    WAITING = 64  # clusters that are gathered before they are measured
    # Where all clusters have the same nearest, each merge spoils what all know. So a merge pays
    # for only so much work that may be in vain, which keeps the time quadratic.
    SEARCHES_PER_MERGE = 4
    REVIEWS_PER_MERGE = 64

ctypedef struct Cluster:
    Py_ssize_t node  # an item's number, or n + the number of the merge that made it
    Py_ssize_t item  # the first of its items
    Py_ssize_t nearest  # a node; once that is merged, `distance` is still a lower bound
    double distance, height, size, spread

ctypedef struct Shortlist:
    double floor  # No cluster is nearer than this unless it holds one of `nodes`.
    Py_ssize_t count
    Py_ssize_t[2 * LISTED] nodes  # A union starts with both its parts' lists.
    double[2 * LISTED] distances  # to the nodes; -1 where not known

ctypedef struct Ranking:
    double floor
    Py_ssize_t count
    Py_ssize_t[LISTED + 1] names
    double[LISTED + 1] values
