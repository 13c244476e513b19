"""RMA's background correction and median polish (Irizarry et al. 2003; Bolstad 2004).

The density's kernel, bandwidth and grid, and the polish's order and stopping rule, are those that
make the values equal R's.
"""

import numpy as np

from libc.math cimport M_PI, M_SQRT2, erfc, exp, fabs, log2, pow, sqrt
from libc.string cimport memcpy, memset

from microcore.quantiles cimport at

cdef enum:
    GRID = 16384
    MOST_SWEEPS = 10
    MOST_FOR_INSERTION = 20

cdef double SETTLED = 0.01  # the change in the residuals' sum that ends the polish
cdef double HUBER = 1.345
cdef double MAD_OF_NORMAL = 0.6745


cdef double bandwidth(const float* x, Py_ssize_t n) noexcept nogil:
    """Silverman's rule of thumb."""
    cdef Py_ssize_t i
    cdef double mean = 0, squares = 0, sd, spread
    for i in range(n):
        mean += x[i]
    mean /= n
    for i in range(n):
        squares += (x[i] - mean) * (x[i] - mean)
    sd = sqrt(squares / (n - 1))
    spread = min(sd, (at(x, n, 0.75 * (n - 1)) - at(x, n, 0.25 * (n - 1))) / 1.34)
    return 0.9 * (spread if spread > 0 else sd) * pow(n, -0.2)


cdef double mode(const float* x, Py_ssize_t n, double* work) noexcept nogil:
    """The peak of an Epanechnikov density of the ascending `x`. `work` has room for 4 grids."""
    if x[0] == x[n - 1]:
        return x[0]
    cdef double width = bandwidth(x, n)
    cdef double low = x[0] - 7 * width, high = x[n - 1] + 7 * width
    cdef double step = (high - low) / (GRID - 1), place, height, peak = -1, best = 0, centre
    cdef double* mass = work
    cdef double* sums = work + GRID  # of mass times 1, its place, and its square
    cdef Py_ssize_t i, bin, first, last
    memset(mass, 0, GRID * sizeof(double))
    for i in range(n):
        place = (x[i] - low) / step
        bin = min(<Py_ssize_t>place, GRID - 2)
        mass[bin] += 1 - (place - bin)
        mass[bin + 1] += place - bin
    # The kernel is a parabola, so three running sums give the convolution. As in R, it is
    # sampled at a step that is slightly shorter than the grid's.
    cdef double reach = sqrt(5) * width / (2 * (high - low) / (2 * GRID - 1))
    cdef double total = 0, moment = 0, square = 0
    for i in range(GRID):
        total, moment, square = total + mass[i], moment + mass[i] * i, square + mass[i] * i * i
        sums[3 * i], sums[3 * i + 1], sums[3 * i + 2] = total, moment, square
    cdef double* density = mass
    for i in range(GRID):
        first, last = i - <Py_ssize_t>reach - 1, min(i + <Py_ssize_t>reach, GRID - 1)
        total, moment, square = sums[3 * last], sums[3 * last + 1], sums[3 * last + 2]
        if first >= 0:
            total -= sums[3 * first]
            moment -= sums[3 * first + 1]
            square -= sums[3 * first + 2]
        density[i] = total - (square - 2 * i * moment + total * i * i) / (reach * reach)
    for i in range(GRID):
        centre = low + 4 * width + i * (high - low - 8 * width) / (GRID - 1)
        place = (centre - low) / step
        bin = min(<Py_ssize_t>place, GRID - 2)
        height = density[bin] + (place - bin) * (density[bin + 1] - density[bin])
        if height > peak:
            peak, best = height, centre
    return best


cdef Py_ssize_t count_below(const float* x, Py_ssize_t n, double limit) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n and x[i] < limit:
        i += 1
    return i


def background(const float[::1] ascending not None):
    """Fit normal noise plus exponential signal to one array's sorted intensities.

    Returns the noise's mean and SD, and the signal's rate.
    """
    cdef Py_ssize_t i, below = 0, above, n = ascending.shape[0]
    values = np.asarray(ascending)
    if n == 0 or not (np.isfinite(values).all() and (values[1:] >= values[: n - 1]).all()):
        raise ValueError("the intensities must be finite, in ascending order")
    cdef double[::1] work = np.empty(4 * GRID)
    cdef const float* x = &ascending[0]
    cdef double mean = 0, squares = 0, signal = 0
    with nogil:
        below = count_below(x, n, mode(x, n, &work[0]))
        if below > 0:
            mean = mode(x, below, &work[0])
            above = below = count_below(x, n, mean)
            for i in range(below):
                squares += (x[i] - mean) * (x[i] - mean)
            while above < n and x[above] == mean:
                above += 1
            if above < n:
                signal = mode(x + above, n - above, &work[0]) - mean
    if below < 2 or not signal > 0:
        raise ValueError("its intensities are too few or too alike to show a background")
    return mean, sqrt(2 * squares / (below - 1)), 1 / signal


def subtract_background(float[::1] values not None, double mean, double sd, double rate):
    """Replace each intensity by its expected signal. Runs of equal values are worked out once."""
    cdef Py_ssize_t i
    cdef double z, previous = -1
    cdef float signal = 0
    with nogil:
        for i in range(values.shape[0]):
            if i == 0 or values[i] != previous:
                previous = values[i]
                z = (previous - mean - rate * sd * sd) / sd
                if z < -30:  # where the ratio's terms underflow
                    z = -(1 - (2 - 10 / (z * z)) / (z * z)) / z
                else:
                    z += sqrt(2 / M_PI) * exp(-z * z / 2) / erfc(-z / M_SQRT2)
                signal = <float>(sd * z)
            values[i] = signal


cdef double median(double* x, Py_ssize_t n) noexcept nogil:
    """Quickselect, then insertion. Neither has a branch on the values, to be mispredicted."""
    cdef Py_ssize_t i, j, less, same, low = 0, high = n, middle = n // 2
    cdef double moving, pivot, lower
    while high - low > MOST_FOR_INSERTION:
        pivot = x[(low + high) // 2]
        pivot = max(min(x[low], pivot), min(max(x[low], pivot), x[high - 1]))
        less = low
        for i in range(low, high):
            moving, x[i] = x[i], x[less]
            x[less] = moving
            less += moving < pivot
        if middle < less:
            high = less
        elif less > low:
            low = less
        else:  # the pivot is the least, so set its equals aside
            same = low
            for i in range(low, high):
                moving, x[i] = x[i], x[same]
                x[same] = moving
                same += not moving > pivot
            low, high = (same, high) if middle >= same else (middle, middle)
    for i in range(low + 1, high):
        moving = x[i]
        for j in range(low, i):
            lower = x[j]
            x[j] = lower if lower < moving else moving
            moving = moving if moving > lower else lower
        x[i] = moving
    if n % 2:
        return x[middle]
    lower = x[middle - 1]
    if low == middle:
        for i in range(middle):
            lower = x[i] if x[i] > lower else lower
    return (lower + x[middle]) / 2


cdef void polish(
    double* z, Py_ssize_t n_arrays, Py_ssize_t n_probes, double* levels, double* effects,
    double* work,
) noexcept nogil:
    cdef Py_ssize_t a, p, _
    cdef double shift, total, previous = 0
    memset(levels, 0, n_arrays * sizeof(double))
    memset(effects, 0, n_probes * sizeof(double))
    for _ in range(MOST_SWEEPS):
        for p in range(n_probes):
            for a in range(n_arrays):
                work[a] = z[a * n_probes + p]
            shift = median(work, n_arrays)
            effects[p] += shift
            for a in range(n_arrays):
                z[a * n_probes + p] -= shift
        total = 0
        for a in range(n_arrays):
            memcpy(work, z + a * n_probes, n_probes * sizeof(double))
            shift = median(work, n_probes)
            levels[a] += shift
            for p in range(a * n_probes, (a + 1) * n_probes):
                z[p] -= shift
                total += fabs(z[p])
        if total == 0 or fabs(1 - previous / total) < SETTLED:
            break
        previous = total
    memcpy(work, effects, n_probes * sizeof(double))
    shift = median(work, n_probes)
    for p in range(n_probes):
        effects[p] -= shift
    for a in range(n_arrays):
        levels[a] += shift


cdef void relative_errors(
    const double* z, Py_ssize_t n_arrays, Py_ssize_t n_probes, double* errors, double* work
) noexcept nogil:
    """Each array's standard error by Huber's weights of the residuals, over the arrays' median."""
    cdef Py_ssize_t a, p
    cdef double weight, limit, usual
    for p in range(n_arrays * n_probes):
        work[p] = fabs(z[p])
    limit = HUBER * median(work, n_arrays * n_probes) / MAD_OF_NORMAL
    for a in range(n_arrays):
        weight = 0
        for p in range(a * n_probes, (a + 1) * n_probes):
            weight += limit / max(fabs(z[p]), limit) if limit > 0 else 1
        errors[a] = work[a] = 1 / sqrt(weight)
    usual = median(work, n_arrays)
    for a in range(n_arrays):
        errors[a] /= usual


def summarize(
    const float[:, ::1] values not None, const Py_ssize_t[::1] starts not None, known_effects=None
):
    """Median polish of the log2 of each probe set, in O(arrays * probes).

    `values` is arrays × probes, and positive. Set i has the probes from ``starts[i]`` to
    ``starts[i + 1]``. With `known_effects`, each array's level is its median given those.

    Returns
    -------
    levels : float64, sets × arrays
    effects : float64, by probe
    errors : float64, sets × arrays
        Normalised unscaled standard errors (NUSE).
    """
    cdef Py_ssize_t n_arrays = values.shape[0], n_sets = starts.shape[0] - 1
    sizes, given = np.diff(starts), np.asarray(values)
    if n_sets < 1 or starts[0] != 0 or starts[n_sets] != values.shape[1] or (
        np.min(starts) < 0 or sizes.min() < 1
    ):
        raise ValueError("starts must rise from 0 to the number of probes")
    if n_arrays < 1 or not 0 < given.min() <= given.max() < np.inf:
        raise ValueError("values must be positive and finite")
    cdef bint is_known = known_effects is not None
    effects = np.array(known_effects, np.float64) if is_known else np.empty(values.shape[1])
    if effects.shape != (values.shape[1],) or (is_known and not np.isfinite(effects).all()):
        raise ValueError("known_effects must have a finite number for each probe")
    levels, errors = np.empty((n_sets, n_arrays)), np.empty((n_sets, n_arrays))
    cdef double[:, ::1] level = levels, error = errors, room = np.empty((2, sizes.max() * n_arrays))
    cdef double[::1] effect = effects
    cdef double* z = &room[0, 0]
    cdef double* work = &room[1, 0]
    cdef Py_ssize_t i, a, p, first, n
    with nogil:
        for i in range(n_sets):
            first, n = starts[i], starts[i + 1] - starts[i]
            for a in range(n_arrays):
                for p in range(n):
                    z[a * n + p] = log2(values[a, first + p])
                if is_known:
                    for p in range(n):
                        work[p] = z[a * n + p] - effect[first + p]
                    level[i, a] = median(work, n)
                    for p in range(n):
                        z[a * n + p] -= effect[first + p] + level[i, a]
            if not is_known:
                polish(z, n_arrays, n, &level[i, 0], &effect[first], work)
            relative_errors(z, n_arrays, n, &error[i, 0], work)
    return levels, effects, errors
