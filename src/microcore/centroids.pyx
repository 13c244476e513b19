"""Nearest shrunken centroids (Tibshirani et al. 2002): all folds and all thresholds at once.

Values are genes × samples in any memory order, and NaN is missing. `folds` says in which
fold each sample is held out, or −1 for none.
"""

from collections import namedtuple

import numpy as np

from libc.math cimport NAN, fabs, sqrt
from libc.string cimport memset

Moments = namedtuple("Moments", "counts centres differences deviations")

cdef enum:
    BLOCK = 64  # genes that go through the vector lanes together

cdef struct Cell:  # some samples of one class
    double n[BLOCK]
    double mean[BLOCK]
    double squares[BLOCK]


cdef inline void add_sample(Cell* cell, const double* x) noexcept nogil:
    """Welford's update. Like `merge`, it leaves a constant gene's squares exactly 0."""
    cdef Py_ssize_t j
    cdef double value, step, mean, n
    for j in range(BLOCK):
        value, mean = x[j], cell.mean[j]
        n = cell.n[j] + 1
        cell.n[j] += 1.0 if value == value else 0.0
        step = value - mean
        step = step if value == value else 0.0
        mean = step / n
        cell.mean[j] += mean
        cell.squares[j] += step * (step - mean)


cdef inline void merge(Cell* into, const Cell* other) noexcept nogil:
    """Chan's update. Taking a fold away from the whole instead would cancel digits."""
    cdef Py_ssize_t j
    cdef double step, share
    for j in range(BLOCK):
        step = other.mean[j] - into.mean[j]
        # The addend changes no count, and spares a branch for 0 / 0.
        share = other.n[j] / (into.n[j] + other.n[j] + 1e-300)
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
    matrix = np.require(values, np.float64, "A")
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
    checked = np.require(array, np.float64, "CA")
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
    cdef double row[BLOCK]
    cdef Py_ssize_t block, start, width, i, j, f, k
    with nogil:
        memset(row, 0, sizeof(row))
        for block in range((n_genes + BLOCK - 1) // BLOCK):
            start = block * BLOCK
            width = min(<Py_ssize_t>BLOCK, n_genes - start)
            memset(earlier, 0, (2 * n_folds + 1) * n_classes * sizeof(Cell))
            for i in range(n):
                if label[i] >= 0:
                    for j in range(width):
                        row[j] = x[start + j, i]
                    add_sample(&earlier[(fold[i] + 1) * n_classes + label[i]], row)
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


cdef inline void add_gene(
    const double* z, const double* present, Py_ssize_t n, double sign, double error, double excess,
    double* value, double* slope, double* curve,
) noexcept nogil:
    """A gene adds z u − u² / 2, where u = ±error × (excess + how far the threshold is lowered)."""
    cdef Py_ssize_t i
    cdef double u = error * excess, rest, signed_z
    for i in range(n):
        signed_z = sign * z[i]
        rest = u * present[i]
        value[i] += u * (signed_z - 0.5 * rest)
        slope[i] += error * (signed_z - rest)
        curve[i] += error * error * present[i]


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
    cdef const Py_ssize_t[::1] order = by_fold
    cdef const Py_ssize_t[::1] starts = np.searchsorted(held_in[by_fold], np.arange(n_folds + 1))
    parabolas = np.zeros((n_steps, n_classes, 3, n))
    cdef double[:, :, :, ::1] sums = parabolas
    cdef double[::1] z = np.empty(n), present = np.empty(n)
    cdef double span = steps[n_steps - 1] - steps[0]
    cdef double per_unit = (n_steps - 1) / span if span > 0 else 0, score, value, inverse, drop
    cdef Py_ssize_t block, f, g, i, k, t, first, size
    with nogil:
        for block in range((n_genes + BLOCK - 1) // BLOCK):
            for f in range(n_folds):
                first, size = starts[f], starts[f + 1] - starts[f]
                if size == 0:
                    continue
                for g in range(block * BLOCK, min((block + 1) * BLOCK, n_genes)):
                    inverse = 1 / scale[f, g]
                    for i in range(size):
                        value = (x[g, order[first + i]] - centre[f, g]) * inverse
                        z[i] = value if value == value else 0.0
                        present[i] = 1.0 if value == value else 0.0
                    for k in range(n_classes):
                        score = difference[f, k, g] * inverse / error[k, g]
                        if fabs(score) > steps[0]:
                            t = last_below(&steps[0], n_steps, fabs(score), per_unit)
                            add_gene(
                                &z[0], &present[0], size, 1 - 2 * (score < 0), error[k, g],
                                fabs(score) - steps[t], &sums[t, k, 0, first],
                                &sums[t, k, 1, first], &sums[t, k, 2, first],
                            )
        for t in range(n_steps - 1, 0, -1):
            drop = steps[t] - steps[t - 1]
            for k in range(n_classes):
                for i in range(n):
                    value = drop * sums[t, k, 2, i]
                    sums[t - 1, k, 0, i] += sums[t, k, 0, i] + drop * (sums[t, k, 1, i] - value / 2)
                    sums[t - 1, k, 1, i] += sums[t, k, 1, i] - value
                    sums[t - 1, k, 2, i] += sums[t, k, 2, i]
    return parabolas[:, :, 0].take(np.argsort(by_fold), axis=2)
