"""The surprise of partitions of the samples, and walks over it by single moves.

A two-class partition scores the greatest binomial surprise of its genes over the counted
thresholds (Ben-Dor, Friedman and Yakhini 2001). With more classes the score is the mean, over
classes, of the score of each class against the rest, so a move changes two terms.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from microcore.binomial cimport log_upper_tail
from microcore.flips cimport RankedGenes, Tally, TallySpace, count_genes, flip, set_labels

MOST_CLASSES = CLASS_LIMIT

cdef double LN_10 = 2.302585092994045684
# A rise of less than this share of the score is rounding.
cdef double ROUNDING = 1e-12


cdef inline int smaller(const Rules* rules, int size) noexcept nogil:
    return <int>min(size, rules.n_samples - size)


cdef inline int highest(const Rules* rules, int size) noexcept nogil:
    """The highest threshold that the score of a class of this size depends on."""
    return <int>ceil(rules.caps[smaller(rules, size)])


cdef inline double surprise(const Position* at, int size, int s, int32_t count) noexcept nogil:
    cdef int64_t cell = size * at.rules.n_thresholds + s, key = cell << 32 | count
    cdef Tail* tail = &at.tails[(cell * 97 + count) % TAILS_KEPT]
    if tail.key != key:
        tail.key = key
        tail.surprise = -log_upper_tail(count, at.rules.n_genes, at.rules.log_p[cell]) / LN_10
    return tail.surprise


cdef double greatest(
    const Position* at, int size, const int32_t* counts, Py_ssize_t stride
) noexcept nogil:
    size = smaller(at.rules, size)
    cdef int s
    cdef int32_t last = at.rules.least_genes - 1
    cdef double best = 0, cap = at.rules.caps[size]
    for s in range(highest(at.rules, size) + 1):
        # A looser threshold with no more genes is less surprising.
        if counts[s * stride] > last:
            last = counts[s * stride]
            best += max(0.0, surprise(at, size, s, last) - best) * min(1.0, cap + 1 - s)
    return best


cdef double flipped_term(const Position* at, int term, Py_ssize_t sample) noexcept nogil:
    cdef const Tally* tally = at.tallies[term]
    cdef int size = tally.size + 1 + 2 * tally.member[sample]
    return greatest(at, size, tally.flip_counts + sample, at.rules.n_samples)


cdef void rescore(Position* at, int term, bint with_moves) noexcept nogil:
    cdef const Rules* rules = at.rules
    cdef Tally* tally = at.tallies[term]
    cdef int other, most = highest(rules, tally.size)
    if with_moves:
        most = max(most, highest(rules, tally.size - 1), highest(rules, tally.size + 1))
    count_genes(tally, most, with_moves)
    at.terms[term] = greatest(at, tally.size, tally.counts, 1)
    at.score = 0
    for other in range(at.n_terms):
        at.score += at.terms[other] / at.n_terms


cdef void stand(Position* at, uint8_t* labels, bint with_moves) noexcept nogil:
    """Start from `labels`, which moves then change in place."""
    cdef Py_ssize_t i
    cdef int term
    at.labels = labels
    for term in range(at.rules.n_classes):
        at.sizes[term], at.terms[term] = 0, 0
    for i in range(at.rules.n_samples):
        at.sizes[labels[i]] += 1
    for term in range(at.n_terms):
        set_labels(at.tallies[term], labels, <uint8_t>term)
        rescore(at, term, with_moves)


cdef inline bint may_leave(const Position* at, Py_ssize_t sample) noexcept nogil:
    return at.sizes[at.labels[sample]] > at.rules.least_size


cdef double score_after(const Position* at, Py_ssize_t sample, int target) noexcept nogil:
    cdef int term, source = at.labels[sample]
    cdef double score = 0
    if target == source:
        return at.score
    if not may_leave(at, sample):
        return -INFINITY
    for term in range(at.n_terms):
        if term == source or term == target:
            score += flipped_term(at, term, sample) / at.n_terms
        else:
            score += at.terms[term] / at.n_terms
    return score


cdef void make_move(Position* at, Py_ssize_t sample, int target) noexcept nogil:
    cdef int term, source = at.labels[sample]
    at.labels[sample] = <uint8_t>target
    at.sizes[source] -= 1
    at.sizes[target] += 1
    for term in range(at.n_terms):
        if term == source or term == target:
            flip(at.tallies[term], sample)
            rescore(at, term, True)


cdef Move best_move(const Position* at) noexcept nogil:
    cdef Move best = Move(-1, 0, -INFINITY)
    cdef Py_ssize_t i
    cdef int target
    cdef double score
    for i in range(at.rules.n_samples):
        for target in range(at.rules.n_classes):
            if target != at.labels[i]:
                score = score_after(at, i, target)
                if score > best.score:
                    best = Move(i, target, score)
    return best


cdef class Landscape:
    """The scores of the partitions of one set of genes into `n_classes`.

    Parameters
    ----------
    ranked : RankedGenes
    used : array_like of bool, by gene
        The genes that count. Those that are not testable never do.
    caps : array_like, by size of the smaller class from 0 to samples // 2
        The highest TNoM threshold that counts. A cap between two whole numbers gives a score
        between theirs, in proportion.
    log_p : array_like of shape (samples // 2 + 1, ceil(max(caps)) + 1)
        ln of the chance that a gene has TNoM ≤ s, by size of the smaller class and s. It must
        not fall as s rises.
    n_classes, least_size : int
        A partition is a row of labels from 0, with at least `least_size` samples in each class.
    least_genes : int
        A threshold that fewer genes meet does not count.
    """

    cdef Rules rules
    cdef object ranked, used, arrays

    def __cinit__(
        self,
        RankedGenes ranked not None,
        used,
        caps,
        log_p,
        int n_classes=2,
        int least_size=1,
        int least_genes=1,
    ):
        cdef Py_ssize_t n = ranked.genes.n_samples
        if np.shape(used) != (ranked.genes.n_genes,):
            raise ValueError(f"used must have one entry for each of {ranked.genes.n_genes} genes")
        limits, table = np.array(caps, np.float64), np.array(log_p, np.float64, order="C")
        if limits.shape != (n // 2 + 1,) or not 0 <= limits.min() <= limits.max() <= n // 2:
            raise ValueError(f"caps must be {n // 2 + 1} scores from 0 to {n // 2}")
        shape = n // 2 + 1, int(np.ceil(limits.max())) + 1
        if table.shape != shape or not (table <= 0).all():
            raise ValueError(f"log_p must be logarithms of probabilities, of shape {shape}")
        if not (2 <= n_classes <= CLASS_LIMIT and 1 <= least_size <= n // n_classes):
            raise ValueError(
                f"{n} samples can't make {n_classes} classes (2 to {MOST_CLASSES}) of at least "
                f"{least_size} (1 or more)"
            )
        cdef const double[::1] ends = limits
        cdef const double[:, ::1] chances = table
        self.ranked, self.used = ranked, np.logical_and(used, ranked.testable)
        self.arrays = limits, table
        self.rules = Rules(
            n_samples=n,
            n_thresholds=chances.shape[1],
            n_classes=n_classes,
            least_size=least_size,
            least_genes=max(1, least_genes),
            n_genes=self.used.sum(),
            caps=&ends[0],
            log_p=&chances[0, 0],
        )

    def scores(self, partitions):
        """The score of each row of `partitions`."""
        cdef uint8_t[:, ::1] labels = self._checked(partitions)
        cdef Position at
        spaces = self._prepare(&at)
        cdef double[::1] scores = np.empty(labels.shape[0])
        cdef Py_ssize_t row
        for row in range(labels.shape[0]):
            with nogil:
                stand(&at, &labels[row, 0], False)
            scores[row] = at.score
            PyErr_CheckSignals()
        return np.asarray(scores)

    def moves(self, partition):
        """Samples × classes: the score once that sample alone is in that class.

        It is -inf where the sample's own class would become too small.
        """
        cdef uint8_t[:, ::1] labels = self._checked([partition])
        cdef Position at
        spaces = self._prepare(&at)
        cdef double[:, ::1] scores = np.empty((self.rules.n_samples, self.rules.n_classes))
        cdef Py_ssize_t i
        cdef int target
        with nogil:
            stand(&at, &labels[0, 0], True)
            for i in range(scores.shape[0]):
                for target in range(self.rules.n_classes):
                    scores[i, target] = score_after(&at, i, target)
        return np.asarray(scores)

    def climb(self, starts):
        """From each row of `starts`, make the best move until none raises the score.

        Returns the local optima, one per row, and each climb's scores from its start on.
        """
        cdef uint8_t[:, ::1] labels = self._checked(starts)
        cdef Position at
        spaces = self._prepare(&at)
        cdef double[::1] trail = np.empty(MOVES_PER_CALL)
        cdef Py_ssize_t row, made
        cdef Move move
        traces = []
        for row in range(labels.shape[0]):
            trace, move.sample = [], 0
            while move.sample >= 0:
                made = len(trace)
                with nogil:
                    if made == 0:
                        stand(&at, &labels[row, 0], True)
                    for made in range(1, MOVES_PER_CALL + 1):
                        trail[made - 1] = at.score
                        move = best_move(&at)
                        if move.score <= at.score * (1 + ROUNDING):
                            move.sample = -1
                            break
                        make_move(&at, move.sample, move.target)
                trace.extend([trail[i] for i in range(made)])
                PyErr_CheckSignals()
            traces.append(trace)
        return np.asarray(labels), traces

    def anneal(self, start, temperatures, rng):
        """Propose one random move at each temperature T, with the Generator `rng`.

        A move is accepted with probability min(1, exp((new - current) / T)). Returns the best
        partition met, and the current score at the start and after each proposal.
        """
        cdef uint8_t[:, ::1] labels = self._checked([start, start])
        heat = np.asarray(temperatures, np.float64)
        if heat.ndim != 1 or not ((heat >= 0) & (heat < np.inf)).all():
            raise ValueError("temperatures must be a list of finite numbers from 0")
        if type(rng) is not np.random.Generator:
            raise TypeError("rng must be a NumPy Generator")
        cdef Py_ssize_t step = 0, total = len(heat), n = self.rules.n_samples
        cdef int made, target, k = self.rules.n_classes
        cdef const int64_t[::1] samples = rng.integers(n, size=total)
        cdef const int64_t[::1] shifts = rng.integers(1, k, size=total)
        # P(T * Exponential >= loss) is exp(-loss / T).
        cdef const double[::1] allowed = heat * rng.standard_exponential(total)
        cdef double[::1] trace = np.empty(total + 1)
        cdef Position at
        spaces = self._prepare(&at)
        with nogil:
            stand(&at, &labels[0, 0], True)
        cdef double best = at.score
        trace[0] = best
        while step < total:
            with nogil:
                made = 0
                while step < total and made < MOVES_PER_CALL:
                    target = (at.labels[samples[step]] + <int>shifts[step]) % k
                    if may_leave(&at, samples[step]) and (
                        score_after(&at, samples[step], target) >= at.score - allowed[step]
                    ):
                        make_move(&at, samples[step], target)
                        made += 1
                        if at.score > best:
                            best = at.score
                            memcpy(&labels[1, 0], at.labels, n)
                    step += 1
                    trace[step] = at.score
            PyErr_CheckSignals()
        return np.array(labels[1]), np.asarray(trace)

    cdef list _prepare(self, Position* at):
        """Give `at` its memory, which lasts as long as the returned list."""
        cdef TallySpace space
        at.rules = &self.rules
        at.n_terms = 1 if self.rules.n_classes == 2 else self.rules.n_classes
        cdef int64_t[::1] tails = np.zeros(2 * TAILS_KEPT, np.int64)
        at.tails = <Tail*>&tails[0]
        spaces = [tails]
        for term in range(at.n_terms):
            space = TallySpace(self.ranked, self.used, self.rules.n_thresholds - 1)
            at.tallies[term] = &space.tally
            spaces.append(space)
        return spaces

    cdef object _checked(self, partitions):
        """A copy of the partitions."""
        given = np.asarray(partitions)
        if given.ndim != 2 or given.shape[1] != self.rules.n_samples:
            raise ValueError(f"a partition must have {self.rules.n_samples} labels")
        sizes = np.stack([(given == c).sum(axis=1) for c in range(self.rules.n_classes)])
        if (sizes.sum(axis=0) != given.shape[1]).any() or (sizes < self.rules.least_size).any():
            raise ValueError(
                f"a partition must have at least {self.rules.least_size} of each label from 0 "
                f"to {self.rules.n_classes - 1}, and no other"
            )
        return np.array(given, np.uint8, order="C")
