"""TNoM: the fewest errors that one threshold on a gene makes (Ben-Dor et al. 2000)."""

from collections import namedtuple

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN
from libc.stdint cimport INT64_MAX, int8_t, int32_t, int64_t, uint8_t

from microcore.simd cimport level_code

from microcore.sorting import sort_rows
from microcore.tnom_null import log_p_values

cdef extern from "tnom.h" nogil:
    ctypedef struct Batch:
        const int32_t* order
        const uint8_t* cuts
        const int32_t* present
        Py_ssize_t n_genes, n_samples
        const uint8_t* permutations
        Py_ssize_t n_permutations
        int32_t* counts
        int32_t* scores

    Py_ssize_t batch_scratch_bytes(Py_ssize_t n_samples, Py_ssize_t n_permutations)
    void score_batch(const Batch* batch, void* scratch, int level)

# A call of the batch kernel takes this many permutations, which bounds its scratch space.
cdef Py_ssize_t PERMUTATIONS_PER_CALL = 2048
# It looks for Ctrl-C after about this many steps of all lanes together.
cdef Py_ssize_t STEPS_PER_CALL = 2_000_000_000

Scan = namedtuple("Scan", "score threshold higher log_p")


cdef Split best_split(
    const int32_t* order, const uint8_t* cuts, Py_ssize_t present, const uint8_t* labels
) noexcept nogil:
    cdef Split split
    cdef Py_ssize_t i
    cdef int64_t ones = 0, height, key, shut
    # Heights are relative to the start, with the position in the low bits: a minimum then
    # finds the first best cut with no branch.
    cdef int64_t lowest = INT64_MAX, highest = INT64_MAX, unit = (<int64_t>1) << 32
    height = present * unit
    for i in range(present - 1):
        height += (2 * <int64_t>labels[order[i]] - 1) * unit
        shut = (<int64_t>(cuts[i] == 0)) << 62
        lowest = min(lowest, (height + i) | shut)
        highest = min(highest, (2 * present * unit - height + i) | shut)
    if present > 0:
        ones = (height // unit - 1) // 2 + labels[order[present - 1]]
    # From heights to errors: of "class 1 is higher", and of "class 0 is higher".
    lowest -= ones * unit
    highest -= (present - ones) * unit
    key = min(lowest, highest)

    split.n_ones = <int32_t>ones
    split.errors = <int32_t>min(ones, present - ones)
    split.below, split.higher = 0, -1
    if split.errors > 0 and key // unit <= split.errors and lowest != highest:
        split.errors = <int32_t>(key // unit)
        split.below = <int32_t>(key % unit + 1)
        split.higher = lowest < highest
    return split


cdef inline double between(double low, double high) noexcept nogil:
    cdef double middle = low / 2 + high / 2
    return middle if low <= middle < high else low


cdef class SortedGenes:
    """Each gene's samples in order of value: sort once, then score any number of permutations.

    Parameters
    ----------
    values : array_like of shape (n_genes, n_samples)
        NaN is missing. C-ordered doubles are not copied, and must not change afterwards.

    Attributes
    ----------
    order, cuts, present : ndarray
        As `microcore.sorting.sort_rows` returns them, read-only.
    """

    cdef readonly object values, order, cuts, present
    cdef const double[:, ::1] _values
    cdef const int32_t[:, ::1] _order
    cdef const uint8_t[:, ::1] _cuts
    cdef const int32_t[::1] _present

    def __cinit__(self, values):
        self.values = np.ascontiguousarray(values, dtype=np.float64)
        self.order, self.cuts, self.present = sort_rows(self.values)
        for array in self.order, self.cuts, self.present:
            array.flags.writeable = False
        self._values, self._order = self.values, self.order
        self._cuts, self._present = self.cuts, self.present

    def __reduce__(self):
        return SortedGenes, (self.values,)

    def scan(self, labels):
        """Score one row of 0s and 1s, in O(genes × samples) but for tied genes' p-values.

        Returns
        -------
        Scan
            Arrays by gene. ``score`` is TNoM. Class ``higher`` lies above ``threshold``, the
            lowest of the best ones; they are -1 and NaN where no threshold does as well as
            calling all samples alike. ``log_p`` is ln P(TNoM ≤ score) under random labels,
            and NaN for a gene that is constant or lacks a class.
        """
        cdef const uint8_t[::1] codes = self._checked(labels, 1)
        cdef Py_ssize_t g, n_genes = self._order.shape[0]
        cdef Split split
        score, n_ones = np.empty(n_genes, np.int32), np.empty(n_genes, np.int32)
        threshold, higher = np.empty(n_genes), np.empty(n_genes, np.int8)
        cdef int32_t[::1] scores = score, ones = n_ones
        cdef double[::1] thresholds = threshold
        cdef int8_t[::1] directions = higher
        with nogil:
            for g in range(n_genes):
                split = best_split(
                    &self._order[g, 0], &self._cuts[g, 0], self._present[g], &codes[0]
                )
                scores[g], ones[g], directions[g] = split.errors, split.n_ones, split.higher
                thresholds[g] = NAN if split.below == 0 else between(
                    self._values[g, self._order[g, split.below - 1]],
                    self._values[g, self._order[g, split.below]],
                )
        return Scan(score, threshold, higher, log_p_values(score, n_ones, self.present, self.cuts))

    def scores(self, labellings, *, simd=None):
        """TNoM for rows of 0s and 1s: permutations × genes, with -1 where a gene is untestable."""
        return self._score_many(labellings, simd, False)

    def count_scores(self, labellings, *, simd=None):
        """How many testable genes have each score: permutations × (samples // 2 + 1).

        Memory does not grow with permutations × genes.
        """
        return self._score_many(labellings, simd, True)

    cdef object _score_many(self, labellings, simd, bint counting):
        cdef int level = level_code(simd)
        cdef const uint8_t[:, ::1] codes = self._checked(labellings, 2)
        cdef Py_ssize_t n_genes = self._order.shape[0], n = self._order.shape[1]
        cdef Py_ssize_t first, start, total = codes.shape[0]
        cdef Py_ssize_t most = max(1, min(total, PERMUTATIONS_PER_CALL))
        cdef Py_ssize_t genes_per_call = max(64, STEPS_PER_CALL // (max(most, 256) * n))
        cdef uint8_t[::1] scratch = np.empty(batch_scratch_bytes(n, most), np.uint8)
        cdef int32_t[:, ::1] part
        cdef Batch batch
        result = np.empty((total, n // 2 + 1 if counting else n_genes), np.int32)
        batch.n_samples = n
        for first in range(0, total, most):
            batch.permutations, batch.n_permutations = &codes[first, 0], min(most, total - first)
            part = np.zeros((result.shape[1], batch.n_permutations), np.int32)
            for start in range(0, n_genes, genes_per_call):
                batch.order, batch.cuts = &self._order[start, 0], &self._cuts[start, 0]
                batch.present = &self._present[start]
                batch.n_genes = min(genes_per_call, n_genes - start)
                batch.counts = &part[0, 0] if counting else NULL
                batch.scores = NULL if counting else &part[start, 0]
                with nogil:
                    score_batch(&batch, &scratch[0], level)
                PyErr_CheckSignals()
            result[first : first + most] = np.asarray(part).T
        return result

    cdef object _checked(self, labels, int ndim):
        labels = np.asarray(labels)
        if labels.ndim != ndim or labels.shape[ndim - 1] != self._order.shape[1]:
            raise ValueError(
                f"labels must have {ndim} dimension(s), the last of {self._order.shape[1]} "
                f"samples, not shape {labels.shape}"
            )
        ones = labels == 1
        if labels.dtype != np.bool_ and not (ones | (labels == 0)).all():
            raise ValueError("labels must be 0 or 1")
        return np.ascontiguousarray(ones).view(np.uint8)
