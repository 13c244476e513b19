"""Robust locally weighted lines (Cleveland 1979)."""

import numpy as np

from libc.math cimport fabs


cdef inline double tricube(double share) noexcept nogil:
    cdef double rest = 1 - share * share * share
    return 1 if share <= 0.001 else 0 if share > 0.999 else rest * rest * rest


cdef double local_line(
    const double* x, const double* y, const double* trust,
    Py_ssize_t n, Py_ssize_t anchor, Py_ssize_t first, double radius,
) noexcept nogil:
    """The height at x[anchor] of the line through the points within `radius`, from `first` on."""
    cdef double total = 0, centre = 0, square = 0, mean = 0, product = 0, weight, apart, spread
    cdef double per_radius = 1 / radius if radius > 0 else 0
    cdef Py_ssize_t i
    for i in range(first, n):
        apart = x[i] - x[anchor]
        if apart > radius:
            break
        weight = trust[i] * tricube(fabs(apart) * per_radius)
        total += weight
        centre += weight * apart
        square += weight * apart * apart
        mean += weight * y[i]
        product += weight * apart * y[i]
    if total <= 0:
        return y[anchor]
    centre, mean = centre / total, mean / total
    spread = square / total - centre * centre
    if spread <= (0.001 * (x[n - 1] - x[0])) ** 2:
        return mean
    return mean - centre * (product / total - centre * mean) / spread


cdef void local_lines(
    const double* x, const double* y, const double* trust, Py_ssize_t n, Py_ssize_t neighbours,
    const Py_ssize_t* anchors, Py_ssize_t n_anchors, double* heights,
) noexcept nogil:
    cdef Py_ssize_t k, low = 0, first
    cdef double at, radius
    for k in range(n_anchors):
        at = x[anchors[k]]
        while low + neighbours < n and at - x[low] > x[low + neighbours] - at:
            low += 1
        radius = max(at - x[low], x[low + neighbours - 1] - at)
        first = low
        while first > 0 and x[first - 1] == at:
            first -= 1
        heights[k] = local_line(x, y, trust, n, anchors[k], first, radius)


cdef Py_ssize_t find_anchors(const double* x, Py_ssize_t n, Py_ssize_t* anchors) noexcept nogil:
    """From each anchor, the last point within 1% of the range, or else the next greater one."""
    cdef Py_ssize_t i = 0, count = 1
    cdef double here, step = 0.01 * (x[n - 1] - x[0])
    anchors[0] = 0
    while x[i] < x[n - 1]:
        here = x[i]
        while i + 1 < n and (x[i] == here or x[i + 1] <= here + step):
            i += 1
        anchors[count] = i
        count += 1
    return count


def lowess_points(x, y, double span, int reweightings=3):
    """The x and y of the points between which the curve runs straight, in O(n log n).

    As in Cleveland's program, lines are fitted about every 1% of the range, and weights
    within a thousandth of either end of their range are rounded to it.
    """
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    if x.ndim != 1 or x.shape != y.shape or not len(x) or not np.isfinite(x).all():
        raise ValueError("x and y must be equally long and not empty, and x must be finite")
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    misses = np.empty(len(x))
    cdef const double[::1] xs = x, ys = y
    cdef double[::1] trust = np.ones(len(x)), miss = misses
    cdef double limit, total, share
    cdef Py_ssize_t i, n = len(x), neighbours = min(n, max(2, int(span * n + 1e-7)))
    cdef Py_ssize_t[::1] anchors = np.empty(n, np.intp)
    cdef Py_ssize_t count = find_anchors(&xs[0], n, &anchors[0])
    knots, heights = x[np.asarray(anchors[:count])], np.empty(count)
    cdef double[::1] out = heights
    for turn in range(max(reweightings, 0) + 1):
        if turn:
            np.abs(y - np.interp(x, knots, heights), out=misses)
            total = 0
            for i in range(n):
                total += miss[i]
            ascending = np.sort(misses)
            limit = 3 * (ascending[n // 2] + ascending[(n - 1) // 2])  # six times the median
            if limit <= 1e-7 * total / n:
                break
            for i in range(n):
                share = miss[i] / limit
                trust[i] = 1 if share <= 0.001 else 0 if share > 0.999 else (1 - share**2) ** 2
        with nogil:
            local_lines(&xs[0], &ys[0], &trust[0], n, neighbours, &anchors[0], count, &out[0])
    return knots, heights
