"""How many genes have each TNoM score after each single-sample flip of the labels.

A flip takes one error from each threshold rule that had the sample wrong, and adds one to the
others. So a gene of score t goes to t - 1 for the samples that a rule of t errors has wrong, stays
at t for those that a rule of t + 1 has wrong, and goes to t + 1 for the rest. Each of these sets
is two ranges of ranks, and the loops over samples and genes are plain enough to be vectorised.

Most genes are never walked, since two lower bounds put them out of reach: a gene makes at least
as many errors as a class of m has members outside its m most extreme values, and its score falls
by at most one a flip.
"""

import numpy as np

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memchr, memset

from microcore.tnom import SortedGenes

MOST_SAMPLES = 16_000

cdef enum:
    FAR = 0x7FFF  # the rank of a missing value, and the errors of a rule that does not exist
    RISES = 0x8000
    BLOCK = 64  # genes that are transposed together

# The rules of one direction whose thresholds have first..last values below them.
ctypedef struct Walk:
    int first, last
    int16_t* errors

# The samples that some rule has wrong: those of a rank under `below`, or from `above` on.
ctypedef struct Ranges:
    int16_t member_below, member_above, other_below, other_above


cdef class RankedGenes:
    """Each gene's ranks, laid out for flips.

    Parameters
    ----------
    genes : SortedGenes

    Attributes
    ----------
    testable : ndarray of bool
        The genes that have two different values. The others are never counted.
    """

    def __cinit__(self, genes):
        if type(genes) is not SortedGenes:
            raise TypeError(f"genes must be a SortedGenes, not {type(genes).__name__}")
        cdef const int32_t[:, ::1] samples = genes.order
        cdef const uint8_t[:, ::1] cuts = genes.cuts
        if cuts.shape[0] < 1 or not 2 <= cuts.shape[1] <= MOST_SAMPLES:
            raise ValueError(
                f"there must be a gene or more and 2 to {MOST_SAMPLES:,} samples, not "
                f"{cuts.shape[0]} and {cuts.shape[1]}"
            )
        cdef Py_ssize_t g, i, block, n_genes = cuts.shape[0], n = cuts.shape[1]
        cdef uint16_t[:, ::1] order = np.empty((n_genes, n), np.uint16)
        cdef int16_t[:, ::1] ranks = np.empty((n_genes, n), np.int16)
        cdef int16_t[:, ::1] by_sample = np.empty((n, n_genes), np.int16)
        cdef int16_t[::1] present = genes.present.astype(np.int16)
        cdef uint8_t[::1] varies = np.empty(n_genes, np.uint8)
        with nogil:
            for block in range((n_genes + BLOCK - 1) // BLOCK):
                for g in range(block * BLOCK, min(n_genes, (block + 1) * BLOCK)):
                    varies[g] = lay_out(
                        &samples[g, 0], &cuts[g, 0], present[g], n, &order[g, 0], &ranks[g, 0]
                    )
                for i in range(n):
                    for g in range(block * BLOCK, min(n_genes, (block + 1) * BLOCK)):
                        by_sample[i, g] = ranks[g, i]
        self.arrays = order, ranks, by_sample, present
        self.genes = Genes(n_genes, n, &order[0, 0], &ranks[0, 0], &by_sample[0, 0], &present[0])
        self.testable = np.asarray(varies).view(np.bool_)
        self.testable.flags.writeable = False

    def flip_counts(self, labels, int most):
        """How many genes have TNoM ≤ s, for s = 0..most, once each sample alone changes class.

        Returns an array of samples × (most + 1). A gene that lacks a class is not counted.
        """
        cdef Py_ssize_t n = self.genes.n_samples
        if np.shape(labels) != (n,) or not np.isin(labels, (0, 1)).all():
            raise ValueError(f"labels must be {n} values, each 0 or 1")
        cdef TallySpace space = TallySpace(self, self.testable, most)
        cdef const uint8_t[::1] codes = np.array(labels, np.uint8)
        with nogil:
            set_labels(&space.tally, &codes[0], 1)
            count_genes(&space.tally, most, True)
        return np.array(space.arrays[0][: most + 1]).T


cdef class TallySpace:
    """The memory of one `Tally`, for scores up to `most`."""

    def __cinit__(self, RankedGenes ranked not None, used, int most):
        cdef Py_ssize_t n_genes = ranked.genes.n_genes, n = ranked.genes.n_samples
        if np.shape(used) != (n_genes,):
            raise ValueError(f"used must have shape ({n_genes},), not {np.shape(used)}")
        if not 0 <= most <= n // 2:
            raise ValueError(f"the highest score must be from 0 to {n // 2}, not {most}")
        cdef int32_t[:, ::1] wide = np.empty((most + 4, n), np.int32)
        cdef int16_t[:, ::1] by_gene = np.empty((5, n_genes), np.int16)
        cdef int16_t[:, ::1] by_sample = np.empty((3, n + 1), np.int16)
        np.asarray(by_gene)[0] = np.logical_and(used, ranked.testable)
        self.arrays = np.asarray(wide), by_gene, by_sample, ranked
        self.tally = Tally(
            genes=&ranked.genes,
            used=&by_gene[0, 0],
            member=&by_sample[0, 0],
            size=0,
            anchor=0,
            low_misses=&by_gene[1, 0],
            high_misses=&by_gene[2, 0],
            floor=&by_gene[3, 0],
            near=<uint8_t*>&by_gene[4, 0],
            errors=&by_sample[1, 0],
            lost=&wide[most + 1, 0],
            counts=&wide[most + 2, 0],
            flip_counts=&wide[0, 0],
        )


cdef bint lay_out(
    const int32_t* samples, const uint8_t* cuts, Py_ssize_t present, Py_ssize_t n,
    uint16_t* order, int16_t* ranks,
) noexcept nogil:
    """Return whether the gene has two different values."""
    cdef Py_ssize_t i
    for i in range(n):
        order[i] = <uint16_t>(samples[i] | cuts[i] * RISES)
    for i in range(present):
        ranks[samples[i]] = <int16_t>i
    for i in range(present, n):
        ranks[samples[i]] = FAR
    return present > 1 and memchr(cuts, 1, present - 1) != NULL


cdef void add_misses(Tally* tally, Py_ssize_t sample, int16_t sign) noexcept nogil:
    cdef Py_ssize_t g, n_genes = tally.genes.n_genes
    cdef const int16_t* ranks = tally.genes.by_sample + sample * n_genes
    cdef const int16_t* present = tally.genes.present
    cdef int16_t* low = tally.low_misses
    cdef int16_t* high = tally.high_misses
    cdef int16_t rank, anchor = <int16_t>tally.anchor
    for g in range(n_genes):
        rank = ranks[g]
        low[g] += sign & -((rank >= anchor) & (rank != FAR))
        high[g] += sign & -(rank < <int16_t>(present[g] - anchor))


cdef void set_anchor(Tally* tally) noexcept nogil:
    cdef Py_ssize_t i, n = tally.genes.n_samples
    if 2 * tally.size > n:
        tally.size = <int>n - tally.size
        for i in range(n):
            tally.member[i] = ~tally.member[i]
    tally.anchor = tally.size
    memset(tally.low_misses, 0, tally.genes.n_genes * sizeof(int16_t))
    memset(tally.high_misses, 0, tally.genes.n_genes * sizeof(int16_t))
    for i in range(n):
        if tally.member[i]:
            add_misses(tally, i, 1)


cdef void set_labels(Tally* tally, const uint8_t* labels, uint8_t marked) noexcept nogil:
    cdef Py_ssize_t i, g, n_genes = tally.genes.n_genes
    cdef int16_t* floor = tally.floor
    cdef const int16_t* used = tally.used
    tally.size = 0
    for i in range(tally.genes.n_samples):
        tally.member[i] = -(labels[i] == marked)
        tally.size += labels[i] == marked
    for g in range(n_genes):
        floor[g] = 0 if used[g] else FAR
    set_anchor(tally)


cdef void flip(Tally* tally, Py_ssize_t sample) noexcept nogil:
    cdef Py_ssize_t g, n_genes = tally.genes.n_genes
    cdef int16_t* floor = tally.floor
    cdef const int16_t* used = tally.used
    cdef int16_t sign = -1 if tally.member[sample] else 1
    tally.member[sample] = ~tally.member[sample]
    tally.size += sign
    for g in range(n_genes):
        floor[g] -= used[g] & (floor[g] > 0)
    # The misses bound the errors more loosely the further the size is from the anchor.
    if 12 * max(tally.size - tally.anchor, tally.anchor - tally.size) > tally.size:
        set_anchor(tally)
    else:
        add_misses(tally, sample, sign)


cdef inline int walk_rules(
    const Tally* tally, Py_ssize_t gene, int members, bint high, int reach, Walk* walk
) noexcept nogil:
    """Fill in the errors of the rules "members are high", or low, that could be within `reach`.

    Return the least errors of all such rules or, if that is over `reach`, a lower bound that is.
    """
    cdef Py_ssize_t i, n = tally.genes.n_samples
    cdef const int16_t* ranks = tally.genes.ranks + gene * n
    cdef const uint16_t* order = tally.genes.order + gene * n
    cdef const int16_t* member = tally.member
    cdef int16_t* out = walk.errors
    cdef int present = tally.genes.present[gene]
    cdef int centre = present - members if high else members
    cdef int cut, first = max(0, centre - reach), last = min(present, centre + reach)
    cdef int16_t below = 0, start = <int16_t>first
    for i in range(n):
        below -= member[i] & -(ranks[i] < start)

    cdef int errors = first + members - 2 * below, sign = -1 if high else 1, here, least = FAR
    if high:
        errors = present - errors
    # Past either end of the walk, the errors on the far side of the threshold remain.
    if first > 0:
        least = max(reach + 1, (errors + centre - first) // 2)
    out[first] = <int16_t>(errors if first == 0 or order[first - 1] & RISES else FAR)
    least = min(least, out[first])
    for cut in range(first, last):
        errors += sign * (1 + 2 * member[order[cut] & FAR])
        here = errors if order[cut] & RISES else FAR
        out[cut + 1] = <int16_t>here
        least = min(least, here)
    if last < present:
        least = min(least, max(reach + 1, (errors + last - centre) // 2))
    walk.first, walk.last = first, last
    return least


cdef inline void span(const Walk* walk, int most, int16_t* first, int16_t* last) noexcept nogil:
    """The lowest and the highest threshold with at most `most` errors; FAR and 0 if none."""
    cdef int cut, lowest = FAR, highest = 0
    cdef bint good
    for cut in range(walk.first, walk.last + 1):
        good = walk.errors[cut] <= most
        lowest = min(lowest, cut if good else FAR)
        highest = cut if good else highest
    first[0], last[0] = <int16_t>lowest, <int16_t>highest


cdef inline void add_wrong(
    const Tally* tally, Py_ssize_t gene, const Walk* low, const Walk* high, int errors
) noexcept nogil:
    """Count the gene under errors - 1 for each sample that a rule of `errors` or less has wrong.

    Missing samples count as wrong.
    """
    cdef Py_ssize_t i, n = tally.genes.n_samples
    cdef const int16_t* ranks = tally.genes.ranks + gene * n
    cdef const int16_t* member = tally.member
    cdef int32_t* counts = tally.flip_counts + (errors - 1) * n
    cdef Ranges wrong
    span(low, errors, &wrong.member_above, &wrong.other_below)
    span(high, errors, &wrong.other_above, &wrong.member_below)
    cdef int16_t below = wrong.other_below, below_change = wrong.member_below ^ below
    cdef int16_t above = wrong.other_above, above_change = wrong.member_above ^ above
    for i in range(n):
        counts[i] += (
            (ranks[i] < <int16_t>(below ^ (below_change & member[i])))
            | (ranks[i] >= <int16_t>(above ^ (above_change & member[i])))
        )


cdef void add_gene(Tally* tally, Py_ssize_t gene, int most, bint with_flips) noexcept nogil:
    cdef Py_ssize_t i, n = tally.genes.n_samples, present = tally.genes.present[gene]
    cdef const uint16_t* order = tally.genes.order + gene * n
    cdef int members = tally.size, reach = most + with_flips
    cdef int slack = max(0, tally.size - tally.anchor)
    for i in range(present, n):
        members += tally.member[order[i] & FAR]

    cdef Walk low = Walk(0, -1, tally.errors), high = Walk(0, -1, tally.errors + n + 1)
    cdef int low_errors = tally.low_misses[gene] - slack
    cdef int high_errors = tally.high_misses[gene] - slack
    if low_errors <= reach:
        low_errors = walk_rules(tally, gene, members, False, reach, &low)
    if high_errors <= reach:
        high_errors = walk_rules(tally, gene, members, True, reach, &high)
    cdef int score = min(low_errors, high_errors)
    tally.floor[gene] = <int16_t>score
    if score > reach:
        return

    if score <= most:
        tally.counts[score] += 1
        if members == 0 or members == present:
            tally.counts[most + 1] += 1
    if not with_flips:
        return
    if score <= most:
        add_wrong(tally, gene, &low, &high, score + 1)
    if score > 0:
        add_wrong(tally, gene, &low, &high, score)
        for i in range(present, n):
            tally.flip_counts[(score - 1) * n + (order[i] & FAR)] -= 1
    if min(members, present - members) <= 1:
        add_lost(tally, gene, members)


cdef void add_lost(Tally* tally, Py_ssize_t gene, int members) noexcept nogil:
    """Note the flips that leave the gene with one class, where its score of 0 means nothing."""
    cdef Py_ssize_t i, n = tally.genes.n_samples
    cdef int after
    for i in range(n):
        after = members
        if tally.genes.ranks[gene * n + i] != FAR:
            after += 1 + 2 * tally.member[i]
        tally.lost[i] += after == 0 or after == tally.genes.present[gene]


cdef void count_genes(Tally* tally, int most, bint with_flips) noexcept nogil:
    cdef Py_ssize_t g, i, score, n_genes = tally.genes.n_genes, n = tally.genes.n_samples
    cdef const int16_t* low = tally.low_misses
    cdef const int16_t* high = tally.high_misses
    cdef const int16_t* floor = tally.floor
    cdef uint8_t* near = tally.near
    cdef int16_t reach = <int16_t>(most + with_flips)
    cdef int16_t misses = <int16_t>(reach + max(0, tally.size - tally.anchor))
    for g in range(n_genes):
        near[g] = ((low[g] <= misses) | (high[g] <= misses)) & (floor[g] <= reach)

    # Until the end, counts[most + 1] is the number of genes that lack a class.
    memset(tally.counts, 0, (most + 2) * sizeof(int32_t))
    if with_flips:
        memset(tally.lost, 0, n * sizeof(int32_t))
        memset(tally.flip_counts, 0, (most + 1) * n * sizeof(int32_t))
    cdef uint8_t* found = <uint8_t*>memchr(near, 1, n_genes)
    while found != NULL:
        g = found - near
        add_gene(tally, g, most, with_flips)
        found = <uint8_t*>memchr(found + 1, 1, n_genes - g - 1)

    cdef int32_t lower = 0
    for score in range(most + 1):
        if with_flips:
            for i in range(n):
                tally.flip_counts[score * n + i] += lower - tally.lost[i]
        lower += tally.counts[score]
        tally.counts[score] = lower - tally.counts[most + 1]
