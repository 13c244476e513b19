"""Agglomerative clustering from distances. Results are in SciPy's linkage format."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memmove

cdef extern from "rows.h" nogil:
    void prefetch(const void* start, Py_ssize_t n_bytes)

METHODS = ("single", "complete", "average", "ward")  # in the order of Method
LARGEST_DISTANCE = 1e100  # Ward's squares can't overflow
cdef str CHANGED = "distances were changed while they were in use"

cdef enum:
    AHEAD = 24  # Each cell of a column is a cache miss, so ask for it this many rows early.
    STEPS_PER_REPORT = 256


cdef inline Py_ssize_t row_start(Py_ssize_t n, Py_ssize_t i) noexcept nogil:
    return i * (2 * n - i - 3) // 2 - 1


cdef Py_ssize_t pair_index(Py_ssize_t n, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return row_start(n, i) + j if i < j else row_start(n, j) + i


cdef inline double updated(
    Method method, double to_a, double to_b, double between, double a, double b, double other
) noexcept nogil:
    cdef double result, nearer = min(to_a, to_b)
    if method == SINGLE:
        return nearer
    if method == COMPLETE:
        return max(to_a, to_b)
    if method == AVERAGE:
        result = (a * to_a + b * to_b) / (a + b)
    else:
        result = (a + other) * to_a * to_a + (b + other) * to_b * to_b - other * between * between
        result = sqrt(result / (a + b + other))
    # Not even rounding may bring a union nearer than both its parts: the chain rests on that.
    return result if result > nearer else nearer


cdef double merged_distance(
    Method method,
    double to_a,
    double to_b,
    double between,
    double size_a,
    double size_b,
    double size_other,
) noexcept nogil:
    return updated(method, to_a, to_b, between, size_a, size_b, size_other)


cdef Neighbor nearest_cluster(
    const double* distances, Py_ssize_t n, const Py_ssize_t* alive, Py_ssize_t n_alive, Py_ssize_t a
) noexcept nogil:
    cdef Neighbor best = Neighbor(-1, INFINITY)
    cdef Py_ssize_t k = 0, own = row_start(n, a)
    cdef double distance
    while alive[k] < a:
        if k + AHEAD < n_alive and alive[k + AHEAD] < a:
            prefetch(&distances[row_start(n, alive[k + AHEAD]) + a], 1)
        distance = distances[row_start(n, alive[k]) + a]
        if distance < best.distance:
            best = Neighbor(alive[k], distance)
        k += 1
    for k in range(k + 1, n_alive):
        distance = distances[own + alive[k]]
        if distance < best.distance:
            best = Neighbor(alive[k], distance)
    return best


cdef Neighbor merge_clusters(
    Method method,
    double* distances,
    Py_ssize_t n,
    Py_ssize_t* alive,
    Py_ssize_t n_alive,
    double* sizes,
    Py_ssize_t a,
    Py_ssize_t b,
) noexcept nogil:
    cdef Neighbor best = Neighbor(-1, INFINITY)
    cdef Py_ssize_t k, other, at_a, at_b, place_of_b = 0
    cdef Py_ssize_t row_a = row_start(n, a), row_b = row_start(n, b)
    cdef double distance, between = distances[row_a + b], size_a = sizes[a], size_b = sizes[b]
    for k in range(n_alive):
        if k + AHEAD < n_alive and alive[k + AHEAD] < b:
            other = alive[k + AHEAD]
            prefetch(&distances[row_start(n, other) + b], 1)
            if other < a:
                prefetch(&distances[row_start(n, other) + a], 1)
        other = alive[k]
        if other == b:
            place_of_b = k
        elif other != a:
            at_a = row_start(n, other) + a if other < a else row_a + other
            at_b = row_start(n, other) + b if other < b else row_b + other
            distance = updated(
                method, distances[at_a], distances[at_b], between, size_a, size_b, sizes[other]
            )
            distances[at_a] = distance
            if distance < best.distance:
                best = Neighbor(other, distance)
    sizes[a], sizes[b] = size_a + size_b, 0
    memmove(
        alive + place_of_b, alive + place_of_b + 1, (n_alive - place_of_b - 1) * sizeof(Py_ssize_t)
    )
    return best


ctypedef struct Known:
    Neighbor nearest
    Py_ssize_t found  # how many merges had been made when `nearest` was found
    Py_ssize_t changed  # and when this cluster last took part in one


cdef bint scan_row(
    const double* distances, Py_ssize_t n, Py_ssize_t i, Known* known, double largest
) noexcept nogil:
    """Offer each distance in row i to both its items. False if one is no distance."""
    cdef Py_ssize_t j, own = row_start(n, i)
    cdef Neighbor best = known[i].nearest
    cdef double distance
    for j in range(i + 1, n):
        distance = distances[own + j]
        if not 0 <= distance <= largest:
            return False
        if distance < best.distance:
            best = Neighbor(j, distance)
        if distance < known[j].nearest.distance:
            known[j].nearest = Neighbor(i, distance)
    known[i].nearest = best
    return True


def matrix_linkage(double[::1] distances not None, method, report=None):
    """Cluster on a condensed matrix, which is overwritten, in O(n²).

    This is the nearest-neighbour chain (Murtagh 1983). A cluster's nearest is looked for
    again only once that one has been merged. `report` is called with the merges made so far.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    cdef Method rule = <Method><int>METHODS.index(method)
    cdef Py_ssize_t n = <Py_ssize_t>(sqrt(2.0 * distances.shape[0])) + 1
    if n < 2 or n * (n - 1) // 2 != distances.shape[0]:
        raise ValueError(f"{distances.shape[0]} distances are not those of all pairs of items")

    cdef unsigned char[::1] space = np.zeros(n * sizeof(Known), np.uint8)
    cdef Known* known = <Known*>&space[0]
    cdef Py_ssize_t[::1] alive = np.arange(n, dtype=np.intp), chain = np.empty(n, np.intp)
    cdef double[::1] sizes = np.ones(n), heights = np.empty(n - 1)
    cdef Py_ssize_t[:, ::1] pairs = np.empty((n - 1, 2), np.intp)
    cdef double* d = &distances[0]
    cdef double largest = LARGEST_DISTANCE
    cdef Py_ssize_t i, first, tip, before, a, b, length = 0
    cdef Neighbor nearest
    cdef bint valid = True

    for i in range(n):
        known[i].nearest = Neighbor(-1, INFINITY)
    for first in range(0, n - 1, STEPS_PER_REPORT):
        with nogil:
            for i in range(first, min(first + STEPS_PER_REPORT, n - 1)):
                valid = valid and scan_row(d, n, i, known, largest)
        PyErr_CheckSignals()
    if not valid:
        raise ValueError(f"distances must lie between 0 and {LARGEST_DISTANCE:g}")

    for first in range(0, n - 1, STEPS_PER_REPORT):
        with nogil:
            for i in range(first, min(first + STEPS_PER_REPORT, n - 1)):
                if length == 0:
                    chain[0], length = alive[0], 1
                while True:
                    tip, before = chain[length - 1], chain[max(0, length - 2)]
                    if sizes[tip] == 0 or sizes[before] == 0:
                        raise ValueError(CHANGED)
                    nearest = known[tip].nearest
                    if nearest.cluster < 0 or known[nearest.cluster].changed > known[tip].found:
                        nearest = known[tip].nearest = nearest_cluster(d, n, &alive[0], n - i, tip)
                        known[tip].found = i
                    if before != tip:
                        heights[i] = d[pair_index(n, tip, before)]
                        if heights[i] <= nearest.distance:
                            break
                    if nearest.cluster < 0 or length == n:
                        raise ValueError(CHANGED)
                    chain[length] = nearest.cluster
                    length += 1
                a, b = min(tip, before), max(tip, before)
                length -= 2
                pairs[i, 0], pairs[i, 1] = a, b
                known[a].nearest = merge_clusters(rule, d, n, &alive[0], n - i, &sizes[0], a, b)
                known[a].found = known[a].changed = known[b].changed = i + 1
        PyErr_CheckSignals()
        if report is not None:
            report(i + 1)
    return linkage_matrix(pairs, heights)


ctypedef struct Edges:
    double* lengths
    int64_t* ends  # first item * n + second item; it also breaks ties


cdef inline bint shorter(double length, int64_t ends, Edges other, Py_ssize_t k) noexcept nogil:
    return length <= other.lengths[k] and (length < other.lengths[k] or ends < other.ends[k])


cdef void add_item(
    Py_ssize_t new, Py_ssize_t n, const double* row, Py_ssize_t* parent, Edges kept, Edges offered
) noexcept nogil:
    """Each item keeps the shorter of its edges to its parent and to the new item, and offers
    the other to its parent. Parents come before their children, so one sweep is enough."""
    cdef Py_ssize_t j, above, root = new + 1
    cdef double length
    cdef int64_t ends, first = <int64_t>new * n
    memcpy(&offered.lengths[root], row, (n - root) * sizeof(double))
    for j in range(root, n):
        offered.ends[j] = first + j
    for j in range(n - 1, root, -1):
        length, ends, above = offered.lengths[j], offered.ends[j], parent[j]
        # Skip to the root past a parent that joined it lower down. That changes no height, but
        # gives a few parents most children, and so branches that the processor can foresee.
        above += (root - above) & -<Py_ssize_t>(kept.lengths[above] < kept.lengths[j])
        parent[j] = above
        if shorter(length, ends, kept, j):
            length, kept.lengths[j] = kept.lengths[j], length
            ends, kept.ends[j] = kept.ends[j], ends
            parent[j] = new
        if shorter(length, ends, offered, above):
            offered.lengths[above], offered.ends[above] = length, ends
    kept.lengths[root], kept.ends[root] = offered.lengths[root], offered.ends[root]
    parent[root] = new


def single_linkage(Py_ssize_t n, rows):
    """Single linkage of n items in O(n²) time and O(n) memory.

    `rows` yields the rows of the condensed matrix from the last to the first: for
    i = n − 2, ..., 0, the distances from item i to the items after it. This is Sibson's (1973)
    SLINK. Each height carries the pair that it came from, so that tied merges are true ones.
    """
    if not 2 <= n < 2**31:
        raise ValueError(f"n must be at least 2 and under 2**31, not {n}")
    cdef double[:, ::1] lengths = np.full((2, n), np.inf)
    cdef int64_t[:, ::1] ends = np.zeros((2, n), np.int64)
    cdef Edges kept = Edges(&lengths[0, 0], &ends[0, 0])
    cdef Edges offered = Edges(&lengths[1, 0], &ends[1, 0])
    cdef Py_ssize_t[::1] parent = np.zeros(n, np.intp)
    cdef const double[::1] row
    cdef Py_ssize_t new = n - 1
    for given in rows:
        new -= 1
        row = checked_row(given, new, n)
        with nogil:
            add_item(new, n, &row[0], &parent[0], kept, offered)
    if new != 0:
        raise ValueError(f"rows must be {n - 1}, not fewer")
    return linkage_matrix(np.column_stack(np.divmod(ends[0, 1:], n)), lengths[0, 1:])


def condensed_subset(const double[:, ::1] square not None, items):
    """The condensed matrix of some of the items of a square one, in the order given."""
    given = np.asarray(items)
    if given.ndim != 1 or given.dtype.kind not in "iu" or len(given) < 2:
        raise ValueError("items must be two positions or more")
    if given.min() < 0 or given.max() >= min(square.shape[0], square.shape[1]):
        raise ValueError("items must be positions in square")
    cdef const Py_ssize_t[::1] chosen = given.astype(np.intp)
    cdef Py_ssize_t i, j, n = chosen.shape[0]
    result = np.empty(n * (n - 1) // 2)
    cdef double[::1] condensed = result
    with nogil:
        for i in range(n):
            for j in range(i + 1, n):
                condensed[row_start(n, i) + j] = square[chosen[i], chosen[j]]
    return result


def farthest_distances(sizes, rows):
    """The condensed matrix of the greatest distances between clusters of consecutive items.

    `sizes` counts each cluster's items, and `rows` is as for `single_linkage`.
    """
    counts = np.array(sizes, dtype=np.int32)
    if counts.ndim != 1 or counts.size < 2 or counts.min() < 1:
        raise ValueError("sizes must be those of two clusters or more, none of them empty")
    cdef const Py_ssize_t[::1] cluster_of = np.repeat(np.arange(counts.size, dtype=np.intp), counts)
    cdef Py_ssize_t j, own, n = cluster_of.shape[0], m = counts.size, item = n - 1
    result = np.zeros(m * (m - 1) // 2)
    cdef double[::1] condensed = result, most = np.zeros(n)
    cdef const double[::1] row
    for given in rows:
        item -= 1
        row = checked_row(given, item, n)
        own = cluster_of[item]
        with nogil:
            raise_to(&most[item + 1], &row[0], n - 1 - item)
            if item == 0 or cluster_of[item - 1] != own:
                for j in range(item + 1, n):
                    if cluster_of[j] != own:
                        raise_to(&condensed[row_start(m, own) + cluster_of[j]], &most[j], 1)
                    most[j] = 0
    if item != 0:
        raise ValueError(f"rows must be {n - 1}, not fewer")
    return result


cdef inline void raise_to(double* most, const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        most[k] = most[k] if most[k] > values[k] else values[k]


cdef checked_row(given, Py_ssize_t item, Py_ssize_t n):
    PyErr_CheckSignals()
    row = np.ascontiguousarray(given, dtype=np.float64)
    if item < 0 or row.shape != (n - 1 - item,):
        raise ValueError(f"rows must have the lengths 1, 2, ..., {n - 1}")
    return row


cdef Py_ssize_t root_of(Py_ssize_t* parent, Py_ssize_t node) noexcept nogil:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def linkage_matrix(pairs, heights):
    """SciPy's format for merges that are given by one item of each side.

    They are put in order of height. Merges of the same height keep their order.
    """
    levels = np.array(heights, dtype=np.float64)
    items = np.array(pairs, dtype=np.intp)
    cdef Py_ssize_t i, a, b, n = levels.size + 1
    if levels.ndim != 1 or items.shape != (n - 1, 2) or ((items < 0) | (items >= n)).any():
        raise ValueError("pairs must hold two of the items 0..len(heights) for each height")
    if np.isnan(levels).any():
        raise ValueError("heights must not be NaN")
    order = np.argsort(levels, kind="stable")
    result = np.empty((n - 1, 4))
    result[:, 2] = levels[order]
    cdef double[:, ::1] merges = result
    cdef const Py_ssize_t[:, ::1] ends = np.ascontiguousarray(items[order])
    cdef Py_ssize_t[::1] parent = np.arange(2 * n - 1, dtype=np.intp)
    cdef double[::1] sizes = np.ones(2 * n - 1)
    with nogil:
        for i in range(n - 1):
            a, b = root_of(&parent[0], ends[i, 0]), root_of(&parent[0], ends[i, 1])
            if a == b:
                raise ValueError("pairs must not join items that are already joined")
            parent[a] = parent[b] = n + i
            sizes[n + i] = sizes[a] + sizes[b]
            merges[i, 0], merges[i, 1], merges[i, 3] = min(a, b), max(a, b), sizes[n + i]
    return result
