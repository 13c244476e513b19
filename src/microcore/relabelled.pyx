"""t-like statistics of all genes under many permutations, for SAM and for step-down maxT.

Genes are packed in blocks that stay in the first-level cache while the permutations go by. A
permutation then costs one vector addition for each sample of its smaller group.
"""

from collections import namedtuple

import numpy as np

from libc.stdint cimport int32_t, int64_t

from microcore.simd cimport level_code

# In the order of the Kind codes.
KINDS = ("pooled", "welch", "anova", "multiclass", "signs", "slope", "cox")

Packed = namedtuple("Packed", "values n_genes kind scores")

# Genes are scored this many blocks at a time, so that their statistics stay in the cache.
cdef enum: TILE = 4


cdef object aligned_zeros(blocks, samples):
    """On a cache line's edge: otherwise every other vector load would straddle two lines."""
    size = blocks * samples * WIDTH
    spare = np.zeros(size + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + size].reshape(blocks, samples, WIDTH)


def pack(const double[:, :] values not None, kind, scores=None, genes=None):
    """Lay out genes × samples, or its rows `genes`, for one kind of statistic. NaN is missing.

    "pooled" and "welch" give group 1's mean minus group 0's. "anova" gives the root mean
    square between groups, and "multiclass" SAM's form of it. "signs" gives the mean once the
    samples coded 1 have changed sign, and "slope" the slope on ``scores[code]``. "cox"
    gives the score of Cox's model and its information: codes rise as the time falls, censored
    before dead at one time, and ``scores[code]`` is 1 for deaths and 0 for the censored.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    rows = np.arange(values.shape[0], dtype=np.intp)
    try:
        rows = rows if genes is None else rows[np.asarray(genes)]
    except IndexError as error:
        raise ValueError(f"genes must be rows of values: {error}") from None
    cdef const Py_ssize_t[::1] chosen = rows
    cdef Py_ssize_t block, i, lane, first, m = chosen.shape[0], n = values.shape[1]
    cdef int level = level_code(None)
    cdef bint centred = kind != "signs"
    blocks = aligned_zeros((m + WIDTH - 1) // WIDTH, n)
    cdef double[:, :, ::1] out = blocks
    with nogil:
        for block in range(out.shape[0]):
            first = block * WIDTH
            for i in range(n):
                for lane in range(min(<Py_ssize_t>WIDTH, m - first)):
                    out[block, i, lane] = values[chosen[first + lane], i]
            if centred:
                centre_genes(level, &out[block, 0, 0], n)
    return Packed(blocks, m, kind, None if scores is None else np.array(scores, float))


cdef class Scorer:
    """Packed genes and labellings, checked against each other."""

    cdef const double[:, :, ::1] values
    cdef const int32_t[:, ::1] codes, members, starts
    cdef const double[::1] scores
    cdef Permutations permutations
    cdef Py_ssize_t n_genes
    cdef Kind kind
    cdef int level

    def __cinit__(self, packed, labellings, simd):
        values, self.n_genes, kind, scores = packed
        self.kind, self.level = <Kind><int>KINDS.index(kind), level_code(simd)
        self.values = np.asarray(values)
        n = self.values.shape[1]
        shape = ((self.n_genes + WIDTH - 1) // WIDTH, n, WIDTH)
        if self.n_genes < 0 or np.shape(self.values) != shape:
            raise ValueError("packed must come from pack()")
        given = np.array(labellings)
        if given.shape[1:] != (n,) or given.dtype.kind not in "biu" or not given.size:
            raise ValueError(f"labellings must be integers, in one or more rows of {n}")
        self.scores = np.array(scores if self.kind in (SLOPE, COX) else [0], float)
        n_scores = len(self.scores)
        groups = {SLOPE: n_scores, COX: n_scores, ANOVA: n, MULTICLASS: n}.get(self.kind, 2)
        if given.min() < 0 or given.max() >= groups or n >= 2**31:
            raise ValueError(f"codes must be from 0 to {groups - 1}")
        if self.kind in (ANOVA, MULTICLASS):
            groups = int(given.max()) + 1

        self.codes = np.ascontiguousarray(given, np.int32)
        narrow = given.astype(np.min_scalar_type(groups))  # so that NumPy sorts by radix
        self.members = np.ascontiguousarray(np.argsort(narrow, axis=1, kind="stable"), np.int32)
        cells = self.codes + (groups + 1) * np.arange(len(given))[:, None] + 1
        sizes = np.bincount(cells.ravel(), minlength=len(given) * (groups + 1))
        self.starts = sizes.reshape(len(given), -1).cumsum(axis=1, dtype=np.int32)
        self.permutations = Permutations(
            &self.codes[0, 0], &self.members[0, 0], &self.starts[0, 0], &self.scores[0],
            len(given), groups,
        )

    cdef void score(
        self, Py_ssize_t first, Py_ssize_t stop, double* effects, double* variances,
        Py_ssize_t stride,
    ) noexcept nogil:
        cdef Py_ssize_t block
        for block in range(first, stop):
            score_genes(
                self.level, &self.values[block, 0, 0], self.values.shape[1], &self.permutations,
                self.kind, effects + (block - first) * WIDTH, variances + (block - first) * WIDTH,
                stride,
            )


def effects_and_variances(packed, labellings, simd=None):
    """Two arrays of permutations × genes. NaN marks a group with too few values.

    A variance that cancels is raised to 1e-12 of the gene's, so that equal splits stay equal.
    """
    cdef Scorer scorer = Scorer(packed, labellings, simd)
    cdef Py_ssize_t blocks = scorer.values.shape[0]
    both = np.empty((2, scorer.permutations.count, blocks * WIDTH))
    cdef double[:, :, ::1] out = both
    if blocks:
        with nogil:
            scorer.score(0, blocks, &out[0, 0, 0], &out[1, 0, 0], blocks * WIDTH)
    return both[0, :, : scorer.n_genes], both[1, :, : scorer.n_genes]


def step_down_counts(packed, labellings, const double[::1] bars not None, simd=None):
    """Westfall and Young's counts, for genes that are packed from the weakest to the strongest.

    The three rows count the permutations in which effect² / variance reaches the gene's bar, in
    which that of the gene or of an earlier one does, and in which the gene's is defined.
    """
    cdef Scorer scorer = Scorer(packed, labellings, simd)
    cdef Py_ssize_t m = scorer.n_genes, count = scorer.permutations.count, b, first, tile
    if bars.shape[0] != m:
        raise ValueError(f"bars must have one value for each of the {m} genes")
    counts = np.zeros((3, m), dtype=np.int64)
    cdef int64_t[:, ::1] out = counts
    cdef Py_ssize_t size = TILE * WIDTH, stride = size + WIDTH  # off a power of 2, for the cache
    cdef double[:, :, ::1] scores = np.empty((2, count, stride))
    cdef double[::1] best = np.full(count, -np.inf)
    with nogil:
        for tile in range((m + size - 1) // size):
            first = tile * size
            scorer.score(tile * TILE, min((tile + 1) * TILE, scorer.values.shape[0]),
                         &scores[0, 0, 0], &scores[1, 0, 0], stride)
            for b in range(count):
                best[b] = tally(scorer.level, &scores[0, b, 0], &scores[1, b, 0], &bars[first],
                                min(size, m - first), best[b],
                                &out[0, first], &out[1, first], &out[2, first])
    return counts
