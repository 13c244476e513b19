"""Nearest shrunken centroids (Tibshirani et al. 2002): all folds and all thresholds at once.

Values are genes × samples in any memory order, and NaN is missing. `folds` says in which
fold each sample is held out, or −1 for none.
"""

from collections import namedtuple

import numpy as np

from libc.math cimport NAN, copysign, fabs, sqrt
from libc.string cimport memset

Moments = namedtuple("Moments", "counts centres differences deviations")

cdef enum:
    BLOCK = 64  # genes that go through the vector lanes together

cdef double TINY = 1e-300  # Added to a count, it changes nothing but 0 / 0, and spares a branch.

cdef struct Cell:  # some samples of one class
    double n[BLOCK]
    double mean[BLOCK]
    double squares[BLOCK]


cdef inline void add_sample(
    Cell* cell, const char* first, Py_ssize_t stride, Py_ssize_t width
) noexcept nogil:
    """Welford's update. Like `merge`, it leaves a constant gene's squares exactly 0."""
    cdef Py_ssize_t j
    cdef double step, shift
    cdef double x[BLOCK]
    # A gap is given the mean, and no count. With the branch apart, the second loop vectorises.
    for j in range(width):
        x[j] = (<const double*>(first + j * stride))[0]
        if x[j] != x[j]:
            x[j] = cell.mean[j]
            cell.n[j] -= 1
    for j in range(width):
        cell.n[j] += 1
        step = x[j] - cell.mean[j]
        shift = step / (cell.n[j] + TINY)
        cell.mean[j] += shift
        cell.squares[j] += step * (step - shift)


cdef inline void merge(Cell* into, const Cell* other) noexcept nogil:
    """Chan's update. Taking a fold away from the whole instead would cancel digits."""
    cdef Py_ssize_t j
    cdef double step, share
    for j in range(BLOCK):
        step = other.mean[j] - into.mean[j]
        share = other.n[j] / (into.n[j] + other.n[j] + TINY)
        into.squares[j] += other.squares[j] + step * step * share * into.n[j]
        into.mean[j] += step * share
        into.n[j] += other.n[j]


cdef void pool_classes(
    const Cell* classes, Py_ssize_t n_classes, Py_ssize_t width, Py_ssize_t n_genes,
    double* centres, double* differences, double* deviations,
) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef Cell whole
    cdef double squares[BLOCK]
    cdef double df[BLOCK]
    cdef double difference
    memset(&whole, 0, sizeof(Cell))
    for j in range(BLOCK):
        squares[j] = df[j] = 0
    for k in range(n_classes):
        merge(&whole, &classes[k])
        for j in range(BLOCK):
            squares[j] += classes[k].squares[j]
            df[j] += classes[k].n[j] - (1.0 if classes[k].n[j] != 0 else 0.0)
    for j in range(width):
        centres[j] = whole.mean[j] if whole.n[j] > 0 else NAN
        deviations[j] = sqrt(squares[j] / df[j]) if df[j] > 0 else NAN
    for k in range(n_classes):
        for j in range(width):
            difference = classes[k].mean[j] - whole.mean[j]
            differences[k * n_genes + j] = difference if classes[k].n[j] != 0 else 0.0


def _matrix(values):
    matrix = np.require(values, np.float64, ["A"])
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(f"values must be genes × samples, not of shape {matrix.shape}")
    return matrix


def _codes(codes, name, n_samples, count):
    given = np.asarray(codes)
    if given.shape != (n_samples,) or given.dtype.kind not in "iu":
        raise ValueError(f"{name} must be {n_samples} integers")
    own = given.astype(np.intp)
    if own.min() < -1 or own.max() >= count:
        raise ValueError(f"{name} must lie from -1 to {count - 1}")
    return own


def _shaped(array, name, shape):
    checked = np.require(array, np.float64, ["C", "A"])
    if checked.shape != shape:
        raise ValueError(f"{name} must be of shape {shape}, not {checked.shape}")
    return checked


def fold_moments(values, classes, Py_ssize_t n_classes, folds, Py_ssize_t n_folds):
    """Each fold's training statistics, in O(genes × (samples + folds × classes)).

    Samples of class −1 are ignored. One fold that holds no sample out gives the plain fit.

    Returns
    -------
    counts : classes × genes
        The values present, held out or not.
    centres : folds × genes
        The mean of all classes.
    differences : folds × classes × genes
        A class's mean less the centre; 0 where it has no value.
    deviations : folds × genes
        The pooled standard deviation within classes; NaN where no class has two values.
    """
    cdef const double[:, :] x = _matrix(values)
    cdef Py_ssize_t n_genes = x.shape[0], n = x.shape[1]
    if not (1 <= n_classes <= n and 1 <= n_folds <= n):
        raise ValueError(f"n_classes and n_folds must lie from 1 to {n}")
    cdef const Py_ssize_t[::1] label = _codes(classes, "classes", n, n_classes)
    cdef const Py_ssize_t[::1] fold = _codes(folds, "folds", n, n_folds)
    made = Moments(
        np.empty((n_classes, n_genes)),
        np.empty((n_folds, n_genes)),
        np.empty((n_folds, n_classes, n_genes)),
        np.empty((n_folds, n_genes)),
    )
    cdef double[:, ::1] counts = made.counts, centres = made.centres, deviations = made.deviations
    cdef double[:, :, ::1] differences = made.differences
    cdef double[:, :, ::1] scratch = np.empty((2 * n_folds + 1, n_classes, 3 * BLOCK))
    # Rows of n_classes cells: the folds so far (at first, the samples in none); each fold; and
    # for each fold all later ones.
    cdef Cell* earlier = <Cell*>&scratch[0, 0, 0]
    cdef Cell* own = earlier + n_classes
    cdef Cell* later = own + n_folds * n_classes
    cdef Cell* cell
    cdef Py_ssize_t block, start, width, i, j, f, k
    with nogil:
        for block in range((n_genes + BLOCK - 1) // BLOCK):
            start = block * BLOCK
            width = min(<Py_ssize_t>BLOCK, n_genes - start)
            memset(earlier, 0, (2 * n_folds + 1) * n_classes * sizeof(Cell))
            for i in range(n):
                if label[i] >= 0:
                    cell = &earlier[(fold[i] + 1) * n_classes + label[i]]
                    add_sample(cell, <const char*>&x[start, i], x.strides[0], width)
            for i in range((n_folds - 1) * n_classes - 1, -1, -1):
                later[i] = later[i + n_classes]
                merge(&later[i], &own[i + n_classes])
            for f in range(n_folds):
                for k in range(n_classes):
                    merge(&later[f * n_classes + k], &earlier[k])
                    merge(&earlier[k], &own[f * n_classes + k])
                pool_classes(
                    &later[f * n_classes], n_classes, width, n_genes,
                    &centres[f, start], &differences[f, 0, start], &deviations[f, start],
                )
            for k in range(n_classes):
                for j in range(width):
                    counts[k, start + j] = earlier[k].n[j]
    return made


cdef inline Py_ssize_t last_below(
    const double* thresholds, Py_ssize_t n, double score, double per_unit
) noexcept nogil:
    """The last threshold under `score`, given that the first is. Even steps need no search."""
    cdef double guess = (score - thresholds[0]) * per_unit
    cdef Py_ssize_t t = <Py_ssize_t>guess if 0 <= guess < n else n - 1
    while t + 1 < n and thresholds[t + 1] < score:
        t += 1
    while t > 0 and thresholds[t] >= score:
        t -= 1
    return t


cdef inline void add_square(double* sums, double u, double error, double sign) noexcept nogil:
    sums[0] += sign * u * u / 2
    sums[1] += sign * u * error
    sums[2] += sign * error * error / 2


cdef inline void add_products(
    double* sums, const double* z, Py_ssize_t n, double u, double error
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value, slope
    for i in range(n):
        value, slope = sums[2 * i] + z[i] * u, sums[2 * i + 1] + z[i] * error
        sums[2 * i], sums[2 * i + 1] = value, slope


def path_scores(values, folds, centres, differences, scales, errors, thresholds):
    """Each held-out sample's log likelihood for each class, less that for the centre.

    A gene's score for a class is ``differences / scales / errors``. Between two thresholds its
    share of the likelihood is a parabola, so it is added once, at the last threshold that it
    survives: O(genes × samples × classes), however many thresholds there are.

    Parameters
    ----------
    centres, differences
        From `fold_moments`.
    scales : folds × genes
        What standardises each gene; NaN leaves it out.
    errors : classes × genes
        The standard error of a standardised difference; NaN leaves it out.
    thresholds
        In rising order.

    Returns
    -------
    thresholds × classes × samples
        0 for samples that are not held out.
    """
    cdef const double[:, :] x = _matrix(values)
    cdef Py_ssize_t n_genes = x.shape[0], n = x.shape[1]
    if np.ndim(differences) != 3 or np.size(differences) == 0 or np.size(thresholds) == 0:
        raise ValueError("differences must be folds × classes × genes, and thresholds not empty")
    cdef Py_ssize_t n_folds, n_classes, n_steps = np.size(thresholds)
    n_folds, n_classes, _ = np.shape(differences)
    cdef const double[:, :, ::1] difference = _shaped(
        differences, "differences", (n_folds, n_classes, n_genes)
    )
    cdef const double[:, ::1] centre = _shaped(centres, "centres", (n_folds, n_genes))
    cdef const double[:, ::1] scale = _shaped(scales, "scales", (n_folds, n_genes))
    cdef const double[:, ::1] error = _shaped(errors, "errors", (n_classes, n_genes))
    rising = _shaped(thresholds, "thresholds", (n_steps,))
    if not np.isfinite(rising).all() or rising[0] < 0 or (np.diff(rising) < 0).any():
        raise ValueError("thresholds must be finite, from 0, and in rising order")
    cdef const double[::1] steps = rising
    held_in = _codes(folds, "folds", n, n_folds)
    by_fold = np.argsort(held_in, kind="stable")
    cdef const Py_ssize_t[::1] order = by_fold, fold = held_in
    cdef const Py_ssize_t[::1] starts = np.searchsorted(held_in[by_fold], np.arange(n_folds + 1))
    # A gene adds z u − u² / 2, where u grows by `error` for each unit that the threshold drops.
    # Both terms are kept as polynomials in that drop. The second is the same for a whole fold,
    # but for the samples that lack the gene.
    cdef double[:, :, :, ::1] products = np.zeros((n_steps, n_classes, n, 2))
    cdef double[:, :, :, ::1] squares = np.zeros((n_steps, n_classes, n_folds, 3))
    cdef double[:, :, :, ::1] refunds = np.zeros((n_steps, n_classes, n, 3))
    cdef double[::1] z = np.empty(n)
    cdef Py_ssize_t[::1] gaps = np.empty(n, np.intp)
    cdef double span = steps[n_steps - 1] - steps[0]
    cdef double per_unit = (n_steps - 1) / span if span > 0 else 0, score, inverse, middle, u, unit
    cdef Py_ssize_t block, f, g, i, k, t, first, size, n_gaps
    with nogil:
        for block in range((n_genes + BLOCK - 1) // BLOCK):
            for f in range(n_folds):
                first, size = starts[f], starts[f + 1] - starts[f]
                if size == 0:
                    continue
                for g in range(block * BLOCK, min((block + 1) * BLOCK, n_genes)):
                    inverse, middle, n_gaps = 1 / scale[f, g], centre[f, g], 0
                    for i in range(size):
                        z[i] = (x[g, order[first + i]] - middle) * inverse
                        if z[i] != z[i]:
                            z[i], gaps[n_gaps] = 0, first + i
                            n_gaps += 1
                    for k in range(n_classes):
                        score = difference[f, k, g] * inverse / error[k, g]
                        if not fabs(score) > steps[0]:
                            continue
                        t = last_below(&steps[0], n_steps, fabs(score), per_unit)
                        unit = copysign(error[k, g], score)
                        u = unit * (fabs(score) - steps[t])
                        add_products(&products[t, k, first, 0], &z[0], size, u, unit)
                        add_square(&squares[t, k, f, 0], u, unit, -1)
                        for i in range(n_gaps):
                            add_square(&refunds[t, k, gaps[i], 0], u, unit, 1)
    scores = np.zeros((n_steps, n_classes, n))
    cdef double[:, :, ::1] out = scores
    cdef double value, slope, curve, drop
    with nogil:
        for k in range(n_classes):
            for i in range(starts[0], n):
                f, value, slope, curve = fold[order[i]], 0, 0, 0
                for t in range(n_steps - 1, -1, -1):
                    drop = steps[min(t + 1, n_steps - 1)] - steps[t]
                    value += drop * (slope + drop * curve)
                    slope += 2 * drop * curve
                    value += products[t, k, i, 0] + (squares[t, k, f, 0] + refunds[t, k, i, 0])
                    slope += products[t, k, i, 1] + (squares[t, k, f, 1] + refunds[t, k, i, 1])
                    curve += squares[t, k, f, 2] + refunds[t, k, i, 2]
                    out[t, k, order[i]] = value
    return scores
