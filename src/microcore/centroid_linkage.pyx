"""Average and Ward linkage without a distance matrix.

A cluster is its centre c, its size n and its spread v, the mean squared distance of its items
from c. The mean squared distance between two clusters' items is |c - c'|² + v + v', and Ward's
squared distance is |c - c'|² / (1/2n + 1/2n').

Clusters that are each other's nearest are merged round by round. A search for the nearest
screens with single-precision matrix products, which give a lower bound on each distance, and
measures in double precision every cluster that the bound does not rule out.
"""

import numpy as np

from microcore.linkage import linkage_matrix

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport FLT_EPSILON, FLT_MAX
from libc.math cimport INFINITY
from libc.string cimport memcpy

from microcore.distances cimport squared_distance

cdef enum:
    LANES = 64
    SEARCHES_PER_PRODUCT = 256
    # Where all clusters have the same nearest, each merge spoils every search. So a merge pays
    # for only this many searches that it may not need, which keeps the time quadratic.
    SEARCHES_PER_MERGE = 8

ctypedef struct Cluster:
    Py_ssize_t node  # an item's number, or n + the number of the merge that made it
    Py_ssize_t item  # one of its items
    Py_ssize_t nearest  # a node; once that is merged, `distance` is still a lower bound
    double distance, height, size, spread


cdef inline float lower_bound(
    bint ward, float product, float square, float other_square, float share, float other_share
) noexcept nogil:
    cdef float apart = (square + other_square) - (product + product)
    return apart / (share + other_share) if ward else apart


cdef inline void lane_minima(
    bint ward, const float* products, const float* squares, const float* shares,
    Py_ssize_t count, Py_ssize_t own, float* out,
) noexcept nogil:
    """The least bound among the clusters k, k + LANES, ..., for each k. This vectorises."""
    cdef float[LANES] least
    cdef float bound, square = squares[own], share = shares[own]
    cdef Py_ssize_t block, j, k
    for k in range(LANES):
        least[k] = FLT_MAX
    for block in range(count // LANES):
        for k in range(LANES):
            j = block * LANES + k
            bound = lower_bound(ward, products[j], square, squares[j], share, shares[j])
            least[k] = least[k] if least[k] < bound else bound
    memcpy(out, least, sizeof(least))
    for j in range(count - count % LANES, count):
        bound = lower_bound(ward, products[j], square, squares[j], share, shares[j])
        out[j % LANES] = min(out[j % LANES], bound)


@cython.final
@cython.internal
cdef class Forest:
    """The `count` clusters that are left fill the first slots of each array."""

    cdef bint ward
    cdef Py_ssize_t n, width, count
    cdef double[:, ::1] centres
    cdef float[:, ::1] rounded
    cdef float[::1] squares, shares
    cdef unsigned char[::1] space
    cdef Cluster* clusters
    cdef Py_ssize_t[::1] slot_of  # by node; -1 once merged, and for the last node, "none yet"
    cdef Py_ssize_t[:, ::1] pairs
    cdef double[::1] heights

    cdef plant(self, centres, const double[::1] spreads, bint ward):
        cdef Py_ssize_t i, n = len(centres)
        self.ward, self.n, self.count, self.width = ward, n, n, centres.shape[1]
        self.centres, self.rounded = centres, np.empty(centres.shape, np.float32)
        self.squares, self.shares = np.empty(n, np.float32), np.empty(n, np.float32)
        self.space = np.empty(n * sizeof(Cluster), np.uint8)
        self.clusters = <Cluster*>&self.space[0]
        self.slot_of = np.full(2 * n, -1, np.intp)
        self.pairs, self.heights = np.empty((n - 1, 2), np.intp), np.empty(n - 1)
        with nogil:
            for i in range(n):
                self.clusters[i] = Cluster(i, i, 2 * n - 1, -1, 0, 1, spreads[i])
                self.settle(i)

    cdef void settle(self, Py_ssize_t slot) noexcept nogil:
        """Derive what the screen needs. Squares are lowered by more than all its rounding."""
        cdef Py_ssize_t k
        cdef double square = self.clusters[slot].spread
        for k in range(self.width):
            self.rounded[slot, k] = <float>self.centres[slot, k]
            square += self.centres[slot, k] * self.centres[slot, k]
        self.squares[slot] = <float>(square * (1 - (self.width + 16.0) * FLT_EPSILON) - 1e-30)
        self.shares[slot] = <float>(0.5 / self.clusters[slot].size)
        self.slot_of[self.clusters[slot].node] = slot

    cdef inline double distance(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef double apart = squared_distance(&self.centres[i, 0], &self.centres[j, 0], self.width)
        if self.ward:
            return apart / (0.5 / self.clusters[i].size + 0.5 / self.clusters[j].size)
        return apart + (self.clusters[i].spread + self.clusters[j].spread)

    cdef void search(self, Py_ssize_t own, float* products) noexcept nogil:
        """Find a cluster's nearest; of several, the one in the first slot."""
        cdef float[LANES] least
        cdef const float* squares = &self.squares[0]
        cdef const float* shares = &self.shares[0]
        cdef Py_ssize_t j, k, lane, first = 0, best = 1 if own == 0 else 0
        cdef double distance, limit = self.distance(own, best)
        products[own] = -INFINITY
        if self.ward:
            lane_minima(True, products, squares, shares, self.count, own, least)
        else:
            lane_minima(False, products, squares, shares, self.count, own, least)
        for k in range(LANES):
            if least[k] < least[first]:
                first = k
        for k in range(LANES):
            lane = (first + k) % LANES
            j = lane if least[lane] <= limit else self.count
            while j < self.count:
                if limit >= lower_bound(
                    self.ward, products[j], squares[own], squares[j], shares[own], shares[j]
                ):
                    distance = self.distance(own, j)
                    if distance < limit or (distance == limit and j < best):
                        best, limit = j, distance
                j += LANES
        self.clusters[own].nearest, self.clusters[own].distance = self.clusters[best].node, limit

    cdef void merge(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """The union takes the lower slot, and the last cluster moves to the other."""
        cdef Py_ssize_t k, low = min(i, j), high = max(i, j), step = self.n - self.count
        cdef Cluster a = self.clusters[low], b = self.clusters[high]
        cdef double* centre = &self.centres[low, 0]
        cdef double* other = &self.centres[high, 0]
        cdef double size = a.size + b.size, part = b.size / size, spread = 0
        # Rounding must not put a merge below those of its parts.
        cdef double height = max(self.distance(low, high), a.height, b.height)
        if not self.ward:
            spread = a.spread + part * (b.spread - a.spread)
            spread += part * (a.size / size) * squared_distance(centre, other, self.width)
        for k in range(self.width):
            centre[k] += part * (other[k] - centre[k])
        self.pairs[step, 0], self.pairs[step, 1], self.heights[step] = a.item, b.item, height
        self.slot_of[a.node] = self.slot_of[b.node] = -1
        self.clusters[low] = Cluster(self.n + step, a.item, a.node, -1, height, size, spread)
        self.settle(low)
        self.count -= 1
        if high < self.count:
            self.clusters[high] = self.clusters[self.count]
            memcpy(other, &self.centres[self.count, 0], self.width * sizeof(double))
            self.settle(high)

    cdef void merge_mutual(self) noexcept nogil:
        """Merge each cluster with its nearest, where that one has none nearer."""
        cdef Py_ssize_t j, i = 0
        while i < self.count:
            j = self.slot_of[self.clusters[i].nearest]
            if j >= 0 and self.clusters[j].distance >= self.clusters[i].distance:
                self.merge(i, j)
            else:
                i += 1

    cdef Py_ssize_t choose(self, Py_ssize_t most, Py_ssize_t* chosen) noexcept nogil:
        """List clusters whose nearest is not known: `most` of them, and the one that holds up
        the closest known pair. That one extends a nearest-neighbour chain or ends it."""
        cdef Py_ssize_t i, j, tip = -1, n_chosen = 0
        cdef double closest = INFINITY
        for i in range(self.count):
            j = self.slot_of[self.clusters[i].nearest]
            if j >= 0 and self.clusters[i].distance < closest:
                tip, closest = j, self.clusters[i].distance
        for i in range(self.count):
            if self.slot_of[self.clusters[i].nearest] < 0 and (n_chosen < most or i == tip):
                chosen[n_chosen] = i
                n_chosen += 1
        return n_chosen

    cdef merge_copies(self):
        """Equal rows are each other's nearest, and no search could tell them apart."""
        rows = np.asarray(self.centres).view(f"V{self.width * sizeof(double)}").ravel()
        cdef const Py_ssize_t[::1] order = np.argsort(rows, kind="stable")
        cdef Py_ssize_t k, i, j, node = order[0]
        with nogil:
            for k in range(1, self.n):
                i, j = self.slot_of[node], self.slot_of[order[k]]
                node = order[k]
                if self.clusters[i].spread == self.clusters[j].spread and (
                    squared_distance(&self.centres[i, 0], &self.centres[j, 0], self.width) == 0
                ):
                    node = 2 * self.n - self.count
                    self.merge(i, j)


cdef grow(Forest forest, report):
    rounded, slots = np.asarray(forest.rounded), np.empty(forest.n, np.intp)
    space = np.empty(SEARCHES_PER_PRODUCT * forest.n, np.float32)
    cdef float[::1] products = space
    cdef Py_ssize_t[::1] chosen = slots
    cdef Py_ssize_t k, first, size, n_chosen, allowed, searches = 0
    forest.merge_copies()
    while forest.count > 1:
        allowed = 2 * forest.n + SEARCHES_PER_MERGE * (forest.n - forest.count) - searches
        n_chosen = forest.choose(max(1, allowed), &chosen[0])
        searches += n_chosen
        for first in range(0, n_chosen, SEARCHES_PER_PRODUCT):
            size = min(SEARCHES_PER_PRODUCT, n_chosen - first)
            out = space[: size * forest.count].reshape(size, forest.count)
            np.matmul(rounded[slots[first : first + size]], rounded[: forest.count].T, out=out)
            with nogil:
                for k in range(size):
                    forest.search(chosen[first + k], &products[k * forest.count])
            PyErr_CheckSignals()
        with nogil:
            forest.merge_mutual()
        if report is not None:
            report(forest.n - forest.count)
    return linkage_matrix(forest.pairs, forest.heights)


cdef checked_copy(rows):
    centres = np.array(rows, dtype=np.float64, order="C")
    if centres.ndim != 2 or len(centres) < 2 or centres.shape[1] < 1:
        raise ValueError(f"rows must be a matrix of two rows or more, not of shape {centres.shape}")
    if not -1e9 <= centres.min() <= centres.max() <= 1e9:
        raise ValueError("rows must hold numbers within ±1e9")
    return centres


def ward_linkage(rows, report=None):
    """Ward's linkage of the rows, in O(n² · columns) time and O(n · columns) memory.

    It is fastest on rows that are centred near 0. `report` is called with the merges so far.
    """
    centres = checked_copy(rows)
    cdef Forest forest = Forest()
    forest.plant(centres, np.zeros(len(centres)), True)
    merges = grow(forest, report)
    merges[:, 2] = np.sqrt(merges[:, 2])
    return merges


def cosine_linkage(rows, report=None):
    """Average linkage on 1 − x·y, for rows of length 1 or 0, at the cost of `ward_linkage`.

    A row of zeros is at distance 1 from every other row.
    """
    centres = checked_copy(rows)
    squares = np.einsum("ij,ij->i", centres, centres)
    if ((squares != 0) & (abs(squares - 1) > 1e-9)).any():
        raise ValueError("each row must have length 1 or 0")
    cdef Forest forest = Forest()
    forest.plant(centres, (squares == 0).astype(np.float64), False)
    merges = grow(forest, report)
    merges[:, 2] /= 2
    return merges
