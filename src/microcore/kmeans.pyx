"""k-means: greedy k-means++ seeds (Arthur and Vassilvitskii 2007), then Hartigan's (1975) moves.

A row moves as soon as that lowers the sum of squares, counting the shift of both means. That ends
in fewer passes than Lloyd's steps, and in an optimum that none of them would change.
Each pass screens the rows in single precision, and the last looks at all of them exactly.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint32_t

from microcore.simd cimport level_code

cdef extern from "kmeans.h" nogil:
    enum:
        ROWS
        LANES "CENTROIDS"

    ctypedef struct Screen:
        Py_ssize_t d, k
        float* rows
        float* centroids
        float* joining
        float* leaving
        int32_t* labels

    uint32_t restless_rows(int level, const Screen* screen, Py_ssize_t block)
    void try_seeds(
        int level, const Screen* screen, Py_ssize_t blocks, const float* nearest, float* tried,
        double* left,
    )

ctypedef struct Fit:
    Py_ssize_t n, d, k, blocks
    bint spherical
    int level
    const double* rows  # n x d
    int32_t* labels
    double* sums        # k x d
    double* sizes
    double* joining     # by cluster: what a squared distance to it costs a new member
    double* centroids   # blocks x d x LANES
    double* squares     # one row's squared distance to each centroid
    double unit         # what the screen's values are multiplied by, to fit single precision
    Screen screen

cdef enum:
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
    cdef float* rounded = fit.screen.centroids + cell(fit, cluster)
    for j in range(fit.d):
        centroid[j * LANES] = values[j] * scale
        rounded[j * LANES] = <float>(values[j] * scale * fit.unit)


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
    fit.screen.joining[cluster] = <float>fit.joining[cluster]
    fit.screen.leaving[cluster] = 1 if fit.spherical or size < 2 else <float>(size / (size - 1))


cdef void round_rows(Fit* fit) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef float* rounded
    for i in range(fit.n):
        rounded = fit.screen.rows + i // ROWS * ROWS * fit.d + i % ROWS
        for j in range(fit.d):
            rounded[j * ROWS] = <float>(fit.rows[i * fit.d + j] * fit.unit)


cdef Py_ssize_t row_at(const float* weights, Py_ssize_t n, double target) noexcept nogil:
    """The row at which the running sum of the weights passes `target`."""
    cdef Py_ssize_t i = 0, j
    cdef float[4] sums
    while i + 64 < n:
        sums[0] = sums[1] = sums[2] = sums[3] = 0
        for j in range(64):
            sums[j % 4] += weights[i + j]
        if target < (sums[0] + sums[1]) + (sums[2] + sums[3]):
            break
        i, target = i + 64, target - ((sums[0] + sums[1]) + (sums[2] + sums[3]))
    while i < n - 1 and target >= weights[i]:
        i, target = i + 1, target - weights[i]
    return i


cdef void seed(Fit* fit, const double* draws, float* nearest) noexcept nogil:
    """Of LANES rows drawn by their squared distance from the seeds, the most useful is the next."""
    cdef float* tried = nearest + fit.blocks * ROWS
    cdef const float* chosen
    cdef double left[LANES]
    cdef int32_t* labels = fit.labels
    cdef int32_t cluster
    cdef Py_ssize_t i, lane, best = 0
    for i in range(fit.n):
        nearest[i] = FLT_MAX
    for cluster in range(fit.k):
        for lane in range(LANES):
            if cluster:
                i = row_at(nearest, fit.n, draws[cluster * LANES + lane] * left[best])
            else:  # The first seed is any row, or else all starts would share it.
                i = min(<Py_ssize_t>(draws[0] * fit.n), fit.n - 1)
            place(fit, lane, fit.rows + i * fit.d, 1)
        try_seeds(fit.level, &fit.screen, fit.blocks, nearest, tried, left)
        best = 0
        for lane in range(LANES):
            best = lane if left[lane] < left[best] else best
        chosen = tried + best * fit.blocks * ROWS
        for i in range(fit.n):
            labels[i] += (cluster - labels[i]) * (chosen[i] < nearest[i])
            nearest[i] = chosen[i]
    for i in range(fit.n):
        add(fit, i, fit.labels[i], 1)
    for cluster in range(fit.k):
        centre(fit, cluster)


cdef double offer_move(Fit* fit, Py_ssize_t row) noexcept nogil:
    """Move a row to where it costs least, and return the gain."""
    cdef Py_ssize_t cluster, own = fit.labels[row], best = own
    cdef double stay, cost, least = INFINITY, size = fit.sizes[own]
    if size < 2:
        return 0
    measure(fit, row, fit.k)
    stay = fit.squares[own] * (1 if fit.spherical else size / (size - 1))
    fit.squares[own] = INFINITY
    for cluster in range(fit.k):
        cost = fit.squares[cluster] * fit.joining[cluster]
        best = cluster if cost < least else best
        least = cost if cost < least else least
    if not least < stay * (1 - ROUNDING):
        return 0
    add(fit, row, own, -1)
    add(fit, row, best, 1)
    centre(fit, own)
    centre(fit, best)
    fit.labels[row] = <int32_t>best
    return stay - least


cdef double sweep(Fit* fit, bint screened) noexcept nogil:
    """Offer a move to each row, or to those that the screen picks, and return the gain."""
    cdef Py_ssize_t block, row
    cdef uint32_t chosen
    cdef double gain = 0
    for block in range(fit.blocks):
        chosen = restless_rows(fit.level, &fit.screen, block) if screened else (1 << ROWS) - 1
        row = block * ROWS
        while chosen and row < fit.n:
            if chosen & 1:
                gain += offer_move(fit, row)
            chosen, row = chosen >> 1, row + 1
    return gain


cdef double sum_of_squares(const Fit* fit) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double residual, share, own, total = 0
    for i in range(fit.n):
        share, own = 1 / fit.sizes[fit.labels[i]], 0
        for j in range(fit.d):
            residual = fit.rows[i * fit.d + j] - fit.sums[fit.labels[i] * fit.d + j] * share
            own += residual * residual
        total += own
    return total


def hartigan(rows, Py_ssize_t k, rng, *, bint spherical=False, simd=None):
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
    simd : str, optional
        The level of vector instructions, on which the result does not depend.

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
    cdef Py_ssize_t blocks = (n + ROWS - 1) // ROWS, passes = 0, i
    labels = np.zeros(blocks * ROWS, np.int32)
    cdef int32_t[::1] codes = labels
    cdef double[::1] space = np.zeros(room * (2 * d + 3))
    cdef double* by_cluster = &space[2 * room * d]
    cdef float[::1] rounded = np.zeros(blocks * ROWS * d + ROWS, np.float32)
    cdef float[::1] small = np.zeros(room * (d + 2), np.float32)
    cdef float[::1] nearest = np.zeros(blocks * ROWS * (1 + LANES), np.float32)
    cdef Fit fit = Fit(
        n=n, d=d, k=k, blocks=blocks, spherical=spherical, level=level_code(simd), rows=&x[0, 0],
        labels=&codes[0], sums=&space[0], sizes=by_cluster, joining=by_cluster + room,
        centroids=&space[room * d], squares=by_cluster + 2 * room,
        unit=1 / max(values.max(), -values.min(), 1e-300),
        screen=Screen(  # Its rows start on a cache line.
            d=d, k=k, rows=&rounded[-(<size_t>&rounded[0] // sizeof(float)) % ROWS],
            centroids=&small[2 * room], joining=&small[0], leaving=&small[room], labels=&codes[0],
        ),
    )
    cdef bint settled = k == 1
    with nogil:
        round_rows(&fit)
        seed(&fit, &draws[0], &nearest[0])
    while not settled and passes < MOST_PASSES:
        with nogil:
            for i in range(1 + 100000000 // (n * d * k)):  # between looks for Ctrl-C
                passes += 1
                settled = sweep(&fit, True) == 0 and sweep(&fit, False) == 0
                if settled or passes == MOST_PASSES:
                    break
        PyErr_CheckSignals()
    with nogil:
        inertia = sum_of_squares(&fit)
    return labels[:n].astype(np.intp), inertia
