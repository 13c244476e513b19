"""Nearest shrunken centroids (Tibshirani et al. 2002): all folds and all thresholds at once.

Values are genes × samples in any memory order, and NaN is missing. `folds` says in which
fold each sample is held out, or −1 for none.
"""

from collections import namedtuple

import numpy as np

from libc.stdint cimport uint8_t

from microcore.simd cimport level_code

Moments = namedtuple("Moments", "counts centres differences deviations")


cdef inline Genes block_of(const double[:, :] x, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t start = block * BLOCK, width = min(<Py_ssize_t>BLOCK, x.shape[0] - start)
    return Genes(
        <const char*>&x[start, 0], x.strides[0], x.strides[1], x.shape[1], start, width, x.shape[0]
    )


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


def fold_moments(values, classes, Py_ssize_t n_classes, folds, Py_ssize_t n_folds, *, simd=None):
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
    cdef const ptrdiff_t[::1] label = _codes(classes, "classes", n, n_classes)
    cdef const ptrdiff_t[::1] fold = _codes(folds, "folds", n, n_folds)
    made = Moments(
        np.empty((n_classes, n_genes)),
        np.empty((n_folds, n_genes)),
        np.empty((n_folds, n_classes, n_genes)),
        np.empty((n_folds, n_genes)),
    )
    cdef double[:, ::1] counts = made.counts, centres = made.centres, deviations = made.deviations
    cdef double[:, :, ::1] differences = made.differences
    cdef uint8_t[::1] cells = np.empty((2 * n_folds + 1) * n_classes * sizeof(Cell), np.uint8)
    cdef Folding folding = Folding(
        &label[0], &fold[0], n_classes, n_folds, <Cell*>&cells[0],
        &counts[0, 0], &centres[0, 0], &differences[0, 0, 0], &deviations[0, 0],
    )
    cdef int level = level_code(simd)
    cdef Genes genes
    cdef Py_ssize_t block
    with nogil:
        for block in range((n_genes + BLOCK - 1) // BLOCK):
            genes = block_of(x, block)
            block_moments(level, &genes, &folding)
    return made


def _places(folds, n_folds):
    """The held-out samples' places, fold by fold in whole runs; and where each fold starts."""
    runs = -(-np.bincount(folds + 1, minlength=n_folds + 1)[1:] // RUN)
    starts = RUN * np.append(0, runs.cumsum()).astype(np.intp)
    order = np.argsort(folds, kind="stable")
    in_fold = np.arange(len(folds)) - np.searchsorted(folds[order], folds[order])
    places = np.empty(len(folds), np.intp)
    places[order] = np.where(folds[order] < 0, -1, starts[folds[order]] + in_fold)
    return places, starts


def path_scores(values, folds, centres, differences, scales, errors, thresholds, *, simd=None):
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
    cdef const ptrdiff_t[::1] fold = held_in, places, starts
    places, starts = _places(held_in, n_folds)
    cdef Py_ssize_t n_places = starts[n_folds]
    scores = np.zeros((n_steps, n_classes, n))
    if n_places == 0:
        return scores
    # A gene adds z u − u² / 2, where u grows by `error` for each unit that the threshold drops.
    # Both terms are kept as polynomials in that drop. The second is the same for a whole fold,
    # but for the samples that lack the gene.
    cdef double[:, :, ::1] products = np.zeros((n_steps, n_classes, 2 * n_places))
    cdef double[:, :, :, ::1] squares = np.zeros((n_steps, n_classes, n_folds, 3))
    cdef double[:, :, :, ::1] refunds = np.zeros((n_steps, n_classes, n_places, 3))
    cdef double[::1] by_gene = np.zeros(BLOCK * n_places)
    cdef Path path = Path(
        &centre[0, 0], &difference[0, 0, 0], &scale[0, 0], &error[0, 0], &steps[0],
        n_classes, n_folds, n_steps, &places[0], &starts[0],
        &by_gene[0], &products[0, 0, 0], &squares[0, 0, 0, 0], &refunds[0, 0, 0, 0],
    )
    cdef int level = level_code(simd)
    cdef Genes genes
    cdef double[:, :, ::1] out = scores
    cdef double value, slope, curve, drop
    cdef Py_ssize_t block, f, i, k, t, p, at
    with nogil:
        for block in range((n_genes + BLOCK - 1) // BLOCK):
            genes = block_of(x, block)
            block_path(level, &genes, &path)
        for k in range(n_classes):
            for i in range(n):
                if fold[i] < 0:
                    continue
                f, p, value, slope, curve = fold[i], places[i], 0, 0, 0
                at = 2 * p - p % RUN
                for t in range(n_steps - 1, -1, -1):
                    drop = steps[min(t + 1, n_steps - 1)] - steps[t]
                    value += drop * (slope + drop * curve)
                    slope += 2 * drop * curve
                    value += products[t, k, at] + (squares[t, k, f, 0] + refunds[t, k, p, 0])
                    slope += products[t, k, at + RUN] + (squares[t, k, f, 1] + refunds[t, k, p, 1])
                    curve += squares[t, k, f, 2] + refunds[t, k, p, 2]
                    out[t, k, i] = value
    return scores
