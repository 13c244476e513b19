"""k-means: greedy k-means++ seeds (Arthur and Vassilvitskii 2007), then Hartigan's (1975) moves.

A row moves as soon as that lowers the sum of squares, counting the shift of both means. That ends
in fewer passes than Lloyd's steps, and in an optimum that none of them would change.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

cdef enum:
    LANES = 4  # centroids that are measured together
    MOST_PASSES = 10000

# A gain of less than this share of a squared distance is rounding.
cdef double ROUNDING = 1e-12


cdef inline Py_ssize_t cell(const Fit* fit, Py_ssize_t cluster) noexcept nogil:
    return cluster // LANES * LANES * fit.d + cluster % LANES


cdef inline void measure(const Fit* fit, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
    """Fill `squares` for the first `count` centroids."""
    cdef const double* x = fit.rows + row * fit.d
    cdef const double* centroid = fit.centroids
    cdef double total[LANES]
    cdef Py_ssize_t block, j, lane
    for block in range((count + LANES - 1) // LANES):
        for lane in range(LANES):
            total[lane] = 0
        for j in range(fit.d):
            for lane in range(LANES):
                total[lane] += (x[j] - centroid[lane]) * (x[j] - centroid[lane])
            centroid += LANES
        for lane in range(LANES):
            fit.squares[block * LANES + lane] = total[lane]


cdef void place(Fit* fit, Py_ssize_t cluster, const double* values, double scale) noexcept nogil:
    cdef Py_ssize_t j
    cdef double* centroid = fit.centroids + cell(fit, cluster)
    for j in range(fit.d):
        centroid[j * LANES] = values[j] * scale


cdef void add(Fit* fit, Py_ssize_t row, Py_ssize_t cluster, double sign) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(fit.d):
        fit.sums[cluster * fit.d + j] += sign * fit.rows[row * fit.d + j]
    fit.sizes[cluster] += sign


cdef void centre(Fit* fit, Py_ssize_t cluster) noexcept nogil:
    cdef const double* sums = fit.sums + cluster * fit.d
    cdef double length = 0, size = fit.sizes[cluster]
    cdef Py_ssize_t j
    if fit.spherical:
        for j in range(fit.d):
            length += sums[j] * sums[j]
        place(fit, cluster, sums, 1 / sqrt(length) if length > 0 else 0)
    else:
        place(fit, cluster, sums, 1 / max(size, 1.0))
    fit.joining[cluster] = 1 if fit.spherical and size > 0 else size / (size + 1)


cdef void seed(Fit* fit, const double* draws, double* tried) noexcept nogil:
    """Of LANES rows drawn by their squared distance from the seeds, the most useful is the next."""
    cdef double* nearest = fit.margins
    cdef double left[LANES]
    cdef double total = fit.n, target
    cdef Py_ssize_t cluster, i, lane, best
    for i in range(fit.n):
        nearest[i] = INFINITY
    for cluster in range(fit.k):
        for lane in range(LANES):
            # The first seed is any row, or else all starts would share it.
            i, target = 0, draws[cluster * LANES + (lane if cluster else 0)] * total
            while i < fit.n - 1:
                target -= nearest[i] if cluster else 1
                if target < 0:
                    break
                i += 1
            place(fit, lane, fit.rows + i * fit.d, 1)
            left[lane] = 0
        for i in range(fit.n):
            measure(fit, i, LANES)
            for lane in range(LANES):
                tried[i * LANES + lane] = min(nearest[i], fit.squares[lane])
                left[lane] += tried[i * LANES + lane]
        best = 0
        for lane in range(LANES):
            best = lane if left[lane] < left[best] else best
        total = left[best]
        for i in range(fit.n):
            if tried[i * LANES + best] < nearest[i]:
                nearest[i], fit.labels[i] = tried[i * LANES + best], cluster
    for i in range(fit.n):
        add(fit, i, fit.labels[i], 1)
    for cluster in range(fit.k):
        centre(fit, cluster)


cdef double greatest_shift(const Fit* fit) noexcept nogil:
    cdef Py_ssize_t cluster, j, at
    cdef double square, most = 0
    for cluster in range(fit.k):
        square = 0
        for j in range(fit.d):
            at = cell(fit, cluster) + j * LANES
            square += (fit.centroids[at] - fit.earlier[at]) ** 2
        most = max(most, square)
    return sqrt(most)


cdef Py_ssize_t sweep(Fit* fit, double drift) noexcept nogil:
    cdef Py_ssize_t i, cluster, own, best, moves = 0
    cdef double size, stay, cost, least
    for i in range(fit.n):
        fit.margins[i] -= drift
        own = fit.labels[i]
        if fit.margins[i] > 0 or fit.sizes[own] < 2:
            continue
        measure(fit, i, fit.k)
        size = fit.sizes[own]
        stay = fit.squares[own] * (1 if fit.spherical else size / (size - 1))
        fit.squares[own] = INFINITY
        best, least = own, INFINITY
        for cluster in range(fit.k):
            cost = fit.squares[cluster] * fit.joining[cluster]
            if cost < least:
                best, least = cluster, cost
        fit.margins[i] = abs(sqrt(least) - sqrt(stay))
        if least < stay * (1 - ROUNDING):
            add(fit, i, own, -1)
            add(fit, i, best, 1)
            centre(fit, own)
            centre(fit, best)
            fit.labels[i] = best
            moves += 1
    return moves


def hartigan(rows, Py_ssize_t k, rng, *, bint spherical=False):
    """One start of k-means, in O(rows * columns * k) a pass.

    Parameters
    ----------
    rows : array_like of shape (n, d)
        Finite values.
    k : int
        From 1 to n. A cluster stays empty only if there are fewer distinct rows.
    rng : numpy.random.Generator
    spherical : bool
        For rows of length 1: keep the centroids at length 1 too.

    Returns
    -------
    labels : ndarray of shape (n,)
    inertia : float
        The sum of squared distances from the clusters' means.
    """
    values = np.ascontiguousarray(rows, np.float64)
    if values.ndim != 2 or not values.size or not 1 <= k <= len(values):
        raise ValueError(f"rows of shape {values.shape} can't make {k} clusters")
    cdef const double[:, ::1] x = values
    cdef Py_ssize_t n = x.shape[0], d = x.shape[1], room = (k + LANES - 1) // LANES * LANES
    if type(rng) is not np.random.Generator:
        raise TypeError("rng must be a NumPy Generator")
    cdef const double[::1] draws = rng.random(k * LANES)
    labels = np.zeros(n, np.intp)
    cdef Py_ssize_t[::1] codes = labels
    cdef double[::1] space = np.zeros(3 * room * (d + 1) + n * (1 + LANES))
    cdef double* by_cluster = &space[3 * room * d]
    cdef Fit fit = Fit(
        n=n, d=d, k=k, spherical=spherical, rows=&x[0, 0], labels=&codes[0],
        margins=by_cluster + 3 * room, sums=&space[0], sizes=by_cluster,
        joining=by_cluster + room, centroids=&space[room * d], earlier=&space[2 * room * d],
        squares=by_cluster + 2 * room,
    )
    cdef double drift = INFINITY, inertia = 0, residual, share
    cdef Py_ssize_t passes = 0, i, j
    cdef bint settled = k == 1
    with nogil:
        seed(&fit, &draws[0], fit.margins + n)
    while not settled and passes < MOST_PASSES:
        with nogil:
            for i in range(1 + 1000000 // (n * d * k)):  # between looks for Ctrl-C
                passes += 1
                memcpy(fit.earlier, fit.centroids, room * d * sizeof(double))
                if sweep(&fit, drift):
                    # Only a likely share of a shift is towards a row, so this is no strict bound:
                    # the search ends on a pass over all rows.
                    drift = greatest_shift(&fit) / sqrt(d)
                elif drift < INFINITY:
                    drift = INFINITY
                else:
                    settled = True
                    break
        PyErr_CheckSignals()
    with nogil:
        for i in range(n):
            share = 1 / fit.sizes[codes[i]]
            for j in range(d):
                residual = x[i, j] - fit.sums[codes[i] * d + j] * share
                inertia += residual * residual
    return labels, inertia
