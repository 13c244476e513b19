"""Average, Ward and complete linkage without a distance matrix.

A cluster is its centre c, its size n and its spread v, the mean squared distance of its items
from c. The mean squared distance between two clusters' items is |c - c'|² + v + v', and the
greatest is no less. Ward's squared distance is |c - c'|² / (1/2n + 1/2n').

Clusters that are each other's nearest are merged round by round. A search screens with
single-precision matrix products, which give a lower bound on each distance, and measures in
double precision every cluster that the bound does not rule out. It leaves a shortlist. No union
is nearer than both its parts, so a cluster needs no new search while its shortlist lasts.
"""

from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport FLT_EPSILON, FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from microcore.distances cimport squared_distance
from microcore.linkage cimport AVERAGE, COMPLETE, WARD, Method, root_of
from microcore.simd cimport level_code

cdef extern from "rows.h" nogil:
    float rounded_product(int level, const float* a, const float* b, Py_ssize_t n)
    void prefetch(const void* start, Py_ssize_t n_bytes)


cdef inline void offer(Ranking* best, Py_ssize_t name, double value) noexcept nogil:
    """Keep the LISTED least values, whatever order they come in; the floor falls to the next."""
    cdef Py_ssize_t k = best.count
    if value > best.floor:
        return
    while k > 0 and (
        value < best.values[k - 1] or (value == best.values[k - 1] and name < best.names[k - 1])
    ):
        best.names[k], best.values[k] = best.names[k - 1], best.values[k - 1]
        k -= 1
    best.names[k], best.values[k] = name, value
    if best.count < LISTED:
        best.count += 1
    else:
        best.floor = best.values[LISTED]


cdef inline float lower_bound(
    bint ward, float product, float square, float other_square, float share, float other_share
) noexcept nogil:
    cdef float apart = (square + other_square) - (product + product)
    return apart / (share + other_share) if ward else apart


cdef inline void lane_minima(
    bint ward, float* products, const float* squares, const float* shares,
    Py_ssize_t count, Py_ssize_t own, float* out,
) noexcept nogil:
    """Turn the products into bounds, and find the least at k, k + LANES, ... for each k."""
    cdef float[LANES] least
    cdef float bound, square = squares[own], share = shares[own]
    cdef Py_ssize_t block, j, k
    for k in range(LANES):
        least[k] = FLT_MAX
    for block in range((count + LANES - 1) // LANES):
        for k in range(min(<Py_ssize_t>LANES, count - block * LANES)):
            j = block * LANES + k
            bound = lower_bound(ward, products[j], square, squares[j], share, shares[j])
            products[j], least[k] = bound, least[k] if least[k] < bound else bound
    memcpy(out, least, sizeof(least))


cdef inline bint all_above(const float* bounds, double floor) noexcept nogil:
    cdef float limit = <float>floor  # Rounding to nearest passes no other float.
    cdef int k, n_below = 0
    for k in range(RUN):
        n_below += bounds[k] <= limit
    return n_below == 0


@cython.final
@cython.internal
cdef class Forest:
    """The `count` clusters that are left fill the first slots. Distances are squared."""

    cdef Method method
    cdef Py_ssize_t n, width, count, reviews, searches
    cdef int level
    # By item:
    cdef const float[:, ::1] rounded_items  # for complete linkage, padded with zeros
    cdef const float[::1] item_squares
    cdef const double[:, ::1] items
    cdef const double[::1] item_spreads
    cdef Py_ssize_t[::1] next_item  # a ring through each cluster
    cdef Shortlist* shortlists
    cdef int64_t[::1] pairs_measured  # Searches run side by side, so each counts its own.
    # By slot:
    cdef Cluster* clusters
    cdef double[:, ::1] centres
    cdef float[:, ::1] rounded
    cdef float[::1] squares, shares
    # By node:
    cdef Py_ssize_t[::1] slot_of  # -1 once merged, and for the last node, which means "none"
    cdef Py_ssize_t[::1] parent
    # By merge:
    cdef Py_ssize_t[:, ::1] pairs
    cdef double[::1] heights
    cdef unsigned char[::1] cluster_space, shortlist_space

    cdef plant(self, items, spreads, Method method):
        cdef Py_ssize_t i, n = len(items)
        self.method, self.n, self.count, self.width = method, n, n, items.shape[1]
        self.items, self.item_spreads = items, spreads
        self.centres = items.copy() if method == COMPLETE else items
        self.rounded = np.empty(items.shape, np.float32)
        self.squares, self.shares = np.empty(n, np.float32), np.empty(n, np.float32)
        self.cluster_space = np.empty(n * sizeof(Cluster), np.uint8)
        self.shortlist_space = np.zeros(n * sizeof(Shortlist), np.uint8)
        self.clusters = <Cluster*>&self.cluster_space[0]
        self.shortlists = <Shortlist*>&self.shortlist_space[0]
        self.next_item, self.parent = np.arange(n, dtype=np.intp), np.arange(2 * n, dtype=np.intp)
        self.slot_of, self.pairs_measured = np.full(2 * n, -1, np.intp), np.zeros(n, np.int64)
        self.pairs, self.heights = np.empty((n - 1, 2), np.intp), np.empty(n - 1)
        with nogil:
            for i in range(n):
                self.clusters[i] = Cluster(i, i, 2 * n - 1, -1, 0, 1, self.item_spreads[i])
                self.settle(i)
        if method == COMPLETE:
            self.rounded_items = np.pad(self.rounded, [(0, 0), (0, (16 - self.width % 16) % 16)])
            self.item_squares, self.level = np.array(self.squares), level_code(None)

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

    cdef inline bint goes_by_items(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return self.method == COMPLETE and self.clusters[i].size + self.clusters[j].size > 2

    cdef inline double distance(self, Py_ssize_t i, Py_ssize_t j, double limit) noexcept nogil:
        """Exact if it is at most `limit`."""
        if self.goes_by_items(i, j):
            return self.farthest(self.clusters[i].item, self.clusters[j].item, limit)
        cdef double apart = squared_distance(&self.centres[i, 0], &self.centres[j, 0], self.width)
        if self.method == WARD:
            return apart / (0.5 / self.clusters[i].size + 0.5 / self.clusters[j].size)
        return apart + (self.clusters[i].spread + self.clusters[j].spread)

    cdef inline double least_apart(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef const float* x = &self.rounded_items[a, 0]
        cdef const float* y = &self.rounded_items[b, 0]
        cdef float product = rounded_product(self.level, x, y, self.rounded_items.shape[1])
        return lower_bound(False, product, self.item_squares[a], self.item_squares[b], 0, 0)

    cdef inline double slack(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        """How far two items' distance may lie above `least_apart`."""
        cdef double squares = self.item_squares[a] + self.item_squares[b]
        return 4 * FLT_EPSILON * (self.width + 16.0) * squares + 1e-29

    cdef inline double apart(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef double square = squared_distance(&self.items[a, 0], &self.items[b, 0], self.width)
        return square + (self.item_spreads[a] + self.item_spreads[b])

    cdef inline bint next_pair(
        self, Py_ssize_t* a, Py_ssize_t* b, Py_ssize_t first_a, Py_ssize_t first_b
    ) noexcept nogil:
        a[0] = self.next_item[a[0]]
        if a[0] == first_a:
            b[0] = self.next_item[b[0]]
            return b[0] != first_b
        return True

    cdef double farthest(self, Py_ssize_t first_a, Py_ssize_t first_b, double limit) noexcept nogil:
        """Single precision rules most clusters out, and of the rest most pairs of items."""
        cdef Py_ssize_t a = first_a, b = first_b, top_a = a, top_b = b, n_pairs = 0
        cdef double bound, least = -INFINITY, top = -INFINITY, second = -INFINITY, most = 0
        cdef bint more = True
        while more and least <= limit:
            bound = self.least_apart(a, b)
            least, n_pairs = max(least, bound), n_pairs + 1
            bound += self.slack(a, b)
            second = max(second, min(top, bound))
            top_a, top_b = a if bound > top else top_a, b if bound > top else top_b
            top = max(top, bound)
            more = self.next_pair(&a, &b, first_a, first_b)
        self.pairs_measured[first_a] += n_pairs
        if least > limit:
            return least
        if second < least:
            return self.apart(top_a, top_b)
        while True:
            if self.least_apart(a, b) + self.slack(a, b) >= least:
                most = max(most, self.apart(a, b))
            if not self.next_pair(&a, &b, first_a, first_b):
                return most

    cdef void adopt(self, Py_ssize_t own, const Ranking* best) noexcept nogil:
        cdef Cluster* cluster = &self.clusters[own]
        cdef Shortlist* shortlist = &self.shortlists[cluster.item]
        shortlist.floor, shortlist.count = best.floor, best.count
        memcpy(shortlist.nodes, best.names, best.count * sizeof(Py_ssize_t))
        memcpy(shortlist.distances, best.values, best.count * sizeof(double))
        if best.count:
            cluster.nearest, cluster.distance = best.names[0], best.values[0]
        else:
            cluster.distance = max(cluster.distance, best.floor)

    cdef void search(self, Py_ssize_t own, float* products) noexcept nogil:
        """Make a cluster's shortlist, from the products of its centre with all."""
        cdef float[LANES] least
        cdef Ranking lanes, best
        cdef Py_ssize_t[WAITING + RUN] slots
        cdef Py_ssize_t j, k, run, n_slots = 0
        products[own] = -INFINITY
        if self.method == WARD:
            lane_minima(True, products, &self.squares[0], &self.shares[0], self.count, own, least)
        else:
            lane_minima(False, products, &self.squares[0], &self.shares[0], self.count, own, least)
        lanes.count, lanes.floor, best.count, best.floor = 0, INFINITY, 0, INFINITY
        for k in range(LANES):
            offer(&lanes, k, least[k])
        # Each promising lane's best comes first, and brings the floor down for the rest.
        for k in range(min(<Py_ssize_t>LISTED + 1, self.count - 1)):
            j = lanes.names[k]
            while products[j] != lanes.values[k]:
                j += LANES
            slots[n_slots], n_slots = j, n_slots + 1
        self.measure(own, products, slots, n_slots, &best)
        n_slots = 0
        for run in range((self.count + RUN - 1) // RUN):
            if (run + 1) * RUN <= self.count and all_above(products + run * RUN, best.floor):
                continue
            for j in range(run * RUN, min((run + 1) * RUN, self.count)):
                slots[n_slots] = j
                n_slots += products[j] <= min(best.floor, FLT_MAX)
            if n_slots >= WAITING:
                self.measure(own, products, slots, n_slots, &best)
                n_slots = 0
        self.measure(own, products, slots, n_slots, &best)
        self.adopt(own, &best)

    cdef void measure(
        self, Py_ssize_t own, float* bounds, const Py_ssize_t* slots, Py_ssize_t n, Ranking* best
    ) noexcept nogil:
        cdef Py_ssize_t j, k
        for k in range(n):
            j = slots[min(k + 2, n - 1)]
            if self.goes_by_items(own, j):
                prefetch(&self.rounded_items[self.clusters[j].item, 0], self.width * sizeof(float))
            else:
                prefetch(&self.centres[j, 0], self.width * sizeof(double))
            j = slots[k]
            if bounds[j] <= best.floor:
                offer(best, self.clusters[j].node, self.distance(own, j, best.floor))
            bounds[j] = INFINITY  # It is not measured twice.

    cdef void review(self, Py_ssize_t own) noexcept nogil:
        """Bring a shortlist up to date with the merges."""
        cdef Shortlist* old = &self.shortlists[self.clusters[own].item]
        cdef Py_ssize_t k, earlier, node
        cdef double distance
        cdef Ranking best
        best.count, best.floor = 0, old.floor
        for k in range(old.count):
            node, earlier = root_of(&self.parent[0], old.nodes[k]), 0
            distance = old.distances[k] if node == old.nodes[k] else -1
            old.nodes[k] = node
            while old.nodes[earlier] != node:
                earlier += 1
            if earlier == k and node != self.clusters[own].node:
                if distance < 0:
                    distance = self.distance(own, self.slot_of[node], best.floor)
                offer(&best, node, distance)
        self.adopt(own, &best)

    cdef void merge(self, Py_ssize_t i, Py_ssize_t j, double distance) noexcept nogil:
        """The union takes the lower slot, and the last cluster moves to the other."""
        cdef Py_ssize_t k, low = min(i, j), high = max(i, j), step = self.n - self.count
        cdef Cluster a = self.clusters[low], b = self.clusters[high]
        cdef double* centre = &self.centres[low, 0]
        cdef double* other = &self.centres[high, 0]
        cdef double size = a.size + b.size, part = b.size / size, spread = 0
        # Rounding must not put a merge below those of its parts.
        cdef double height = max(distance, a.height, b.height)
        if self.method != WARD:
            spread = a.spread + part * (b.spread - a.spread)
            spread += part * (a.size / size) * squared_distance(centre, other, self.width)
        for k in range(self.width):
            centre[k] += part * (other[k] - centre[k])
        self.join_shortlists(&self.shortlists[a.item], &self.shortlists[b.item], part)
        self.pairs[step, 0], self.pairs[step, 1], self.heights[step] = a.item, b.item, height
        self.slot_of[a.node] = self.slot_of[b.node] = -1
        self.parent[a.node] = self.parent[b.node] = self.n + step
        self.clusters[low] = Cluster(self.n + step, a.item, a.node, -1, height, size, spread)
        self.settle(low)
        self.count -= 1
        if high < self.count:
            self.clusters[high] = self.clusters[self.count]
            memcpy(other, &self.centres[self.count, 0], self.width * sizeof(double))
            self.settle(high)

    cdef void join_shortlists(self, Shortlist* a, const Shortlist* b, double part) noexcept nogil:
        """The floor follows from Lance and Williams's update."""
        cdef Py_ssize_t k
        memcpy(&a.nodes[a.count], b.nodes, b.count * sizeof(Py_ssize_t))
        a.count += b.count
        for k in range(a.count):
            a.distances[k] = -1
        if self.method == COMPLETE:
            a.floor = max(a.floor, b.floor)
        else:
            a.floor = (1 - part) * a.floor + part * b.floor

    cdef bint merge_mutual(self) noexcept nogil:
        """Merge each cluster with its nearest, where that one has none nearer. True if any."""
        cdef Py_ssize_t a, b, j, i = 0, before = self.count
        while i < self.count:
            j = self.slot_of[self.clusters[i].nearest]
            if j < 0 and self.shortlists[self.clusters[i].item].count:
                if self.reviews < REVIEWS_PER_MERGE * (2 * self.n - self.count):
                    self.reviews += 1
                    self.review(i)
                    j = self.slot_of[self.clusters[i].nearest]
            if j >= 0 and self.clusters[j].distance >= self.clusters[i].distance:
                a, b = self.clusters[i].item, self.clusters[j].item
                self.next_item[a], self.next_item[b] = self.next_item[b], self.next_item[a]
                self.merge(i, j, self.clusters[i].distance)
            else:
                i += 1
        return self.count < before

    cdef Py_ssize_t choose(self, Py_ssize_t* chosen) noexcept nogil:
        """List clusters whose nearest is not known: as many as are paid for, and the one that
        holds up the closest known pair. That one extends a nearest-neighbour chain or ends it."""
        cdef Py_ssize_t i, j, tip = -1, n_chosen = 0
        cdef Py_ssize_t paid = self.n + SEARCHES_PER_MERGE * (self.n - self.count)
        cdef double closest = INFINITY
        for i in range(self.count):
            j = self.slot_of[self.clusters[i].nearest]
            if j >= 0 and self.clusters[i].distance < closest:
                tip, closest = j, self.clusters[i].distance
        for i in range(self.count):
            if self.slot_of[self.clusters[i].nearest] < 0:
                if n_chosen == 0 or self.searches < paid or i == tip:
                    chosen[n_chosen] = i
                    n_chosen += 1
                    self.searches += 1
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
                if squared_distance(&self.centres[i, 0], &self.centres[j, 0], self.width) == 0:
                    node = 2 * self.n - self.count
                    self.merge(i, j, self.distance(i, j, INFINITY))

    cdef search_all(self, slots, spaces, pool, report):
        """Search for the clusters in `slots`, in parts that do not depend on the threads."""
        rounded = np.asarray(self.rounded)[: self.count]

        def search_part(part):
            cdef const Py_ssize_t[::1] chosen = part
            cdef float[:, ::1] products
            cdef Py_ssize_t k
            space = spaces.get()
            try:
                out = space[: len(part) * self.count].reshape(len(part), self.count)
                products = np.matmul(rounded[part], rounded.T, out=out)
                with nogil:
                    for k in range(chosen.shape[0]):
                        self.search(chosen[k], &products[k, 0])
            finally:
                spaces.put(space)

        n_parts = 1 if len(slots) < 32 else 2 + (len(slots) - 1) // (2 * SEARCHES_PER_PRODUCT) * 2
        in_turn = map if pool is None or n_parts == 1 else pool.map
        for _ in in_turn(search_part, np.array_split(slots, n_parts)):
            self.tell(report)

    cdef tell(self, report):
        PyErr_CheckSignals()
        if report is not None:
            report(self.n - self.count)

    cdef bint is_slower_than_a_matrix(self):
        return self.method == COMPLETE and np.sum(self.pairs_measured) > self.n * (self.n / 8 + 1e3)

    cdef grow(self, Py_ssize_t until, report, int threads):
        slots, spaces = np.empty(self.n, np.intp), SimpleQueue()
        cdef Py_ssize_t[::1] chosen = slots
        cdef Py_ssize_t n_chosen
        for _ in range(threads):
            spaces.put(np.empty(SEARCHES_PER_PRODUCT * self.n, np.float32))
        self.merge_copies()
        with ThreadPoolExecutor(threads) as pool:
            while self.count > until and not self.is_slower_than_a_matrix():
                with nogil:
                    n_chosen = 0 if self.merge_mutual() else self.choose(&chosen[0])
                if n_chosen:
                    self.search_all(slots[:n_chosen], spaces, pool if threads > 1 else None, report)
                self.tell(report)


def centroid_merges(rows, method, metric, Py_ssize_t until=1, report=None, int threads=1):
    """Merge rows in O(n² · columns) time and O(n · columns) memory.

    Parameters
    ----------
    rows : n × columns
        Within ±1e9. The screen works best where they are centred near 0.
    method, metric : str
        "average" with "cosine", "ward" with "euclidean", or "complete" with either. For the
        cosine distance, rows have length 1, or length 0 to be at distance 1 from all others.
    until : int
        Stop once no more clusters than this are left. Complete linkage has to compare large
        clusters item by item, and stops early when a matrix of what is left would be faster.
    report : callable, optional
        Called with the number of merges so far.
    threads : int
        For the searches, which are fastest with BLAS held to one thread. The result does not
        depend on it.

    Returns
    -------
    pairs, heights
        One item of each side of each merge, and its height, as `linkage_matrix` takes them.
    """
    cdef Method rule
    if (method, metric) == ("average", "cosine"):
        rule = AVERAGE
    elif (method, metric) == ("ward", "euclidean"):
        rule = WARD
    elif method == "complete" and metric in ("cosine", "euclidean"):
        rule = COMPLETE
    else:
        raise ValueError(f"{method!r} linkage on {metric!r} distance can't be had from centroids")
    items = np.array(rows, dtype=np.float64, order="C")
    if items.ndim != 2 or len(items) < 2 or not 1 <= items.shape[1] <= 10**6:
        raise ValueError(f"rows must be two or more, of 1 to 10⁶ columns, not {items.shape}")
    if not -1e9 <= items.min() <= items.max() <= 1e9:
        raise ValueError("rows must hold numbers within ±1e9")
    squares, is_cosine = np.einsum("ij,ij->i", items, items), metric == "cosine"
    if is_cosine and ((squares != 0) & (abs(squares - 1) > 1e-9)).any():
        raise ValueError("each row must have length 1 or 0")

    cdef Forest forest = Forest()
    forest.plant(items, ((squares == 0) & is_cosine).astype(np.float64), rule)
    forest.grow(max(1, until), report, min(threads, MOST_THREADS))
    made = forest.n - forest.count
    heights = np.asarray(forest.heights)[:made]
    return np.asarray(forest.pairs)[:made], heights / 2 if is_cosine else np.sqrt(heights)
