"""The exact tails of a rank sum or a signed-rank sum, with any ties.

Subsets are counted by additions alone, so the far tails are as accurate as the middle.
"""

import numpy as np

from libc.math cimport ldexp
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

from microcore.simd cimport level_code

cdef extern from "rows.h" nogil:
    const int LEVEL_PLAIN
    void add_row(int level, double* to, const double* other, Py_ssize_t n)

cdef enum:
    MOST_CELLS = 50000000
    MOST_SIGNED = 1000  # 2 to this power is a double

# Rising scores, less the least and in units of the step that they share.
ctypedef struct Scores:
    const int64_t* before  # the sum of the scores before each, from any origin
    Py_ssize_t n

# Row j counts the subsets of j scores, by their sum's excess over the least.
ctypedef struct Table:
    Scores scores
    Py_ssize_t width
    double* ways

# The subsets of any size of the first n scores, by their sum in steps.
ctypedef struct Signs:
    const int32_t* scores
    Py_ssize_t n
    int64_t step, reach, width
    double* ways

# Genes with the same scores.
ctypedef struct Run:
    Py_ssize_t n_genes
    const int64_t* bounds  # two for each
    double* chances


cdef inline int64_t least_sum(Scores scores, Py_ssize_t size) noexcept nogil:
    return scores.before[size] - scores.before[0]


cdef inline int64_t spread(Scores scores, Py_ssize_t size) noexcept nogil:
    return scores.before[scores.n] - scores.before[scores.n - size] - least_sum(scores, size)


cdef inline int64_t floored(int64_t above, int64_t below) noexcept nogil:
    return above // below - (above % below < 0)


cdef int64_t common_step(const int32_t* scores, Py_ssize_t n, int64_t origin) noexcept nogil:
    cdef int64_t step = 0, rest
    cdef Py_ssize_t i
    for i in range(n):
        rest = scores[i] - origin
        while rest and step != 1:
            step, rest = rest, step % rest
    return max(step, 1)


cdef Table counted(Scores scores, Py_ssize_t fewest, Py_ssize_t most, int level) noexcept nogil:
    """Enough rows for subsets of these sizes: those past half mirror their complements."""
    cdef Py_ssize_t n = scores.n
    cdef Py_ssize_t low = min(fewest, n - most), high = min(most, n - fewest, n // 2)
    cdef Table table = Table(scores, spread(scores, high) + 1, NULL)
    if table.width <= MOST_CELLS // (high + 1):
        table.ways = <double*>calloc((high + 1) * table.width, sizeof(double))
    if table.ways:
        fill(table, low, high, level)
    return table


cdef void fill(Table table, Py_ssize_t low, Py_ssize_t high, int level) noexcept nogil:
    cdef Py_ssize_t i, j, shift, n = table.scores.n
    cdef const int64_t* before = table.scores.before
    cdef double* fewer
    table.ways[0] = 1
    for i in range(n):
        # Subsets too small to be completed from the scores that are left are not kept up.
        for j in range(min(i, high - 1), max(0, low - (n - i)) - 1, -1):
            shift = (before[i + 1] - before[i]) - (before[j + 1] - before[j])
            fewer = table.ways + j * table.width
            add_row(level, fewer + table.width + shift, fewer, spread(Scores(before, i), j) + 1)


cdef void count_subsets(
    const int64_t* before, Py_ssize_t n, Py_ssize_t size, Py_ssize_t width, double* ways
) noexcept nogil:
    fill(Table(Scores(before, n), width, ways), size, size, LEVEL_PLAIN)


cdef Py_ssize_t copy_row(Table table, Py_ssize_t size, bint falling, double* out) noexcept nogil:
    cdef Py_ssize_t s, stored = min(size, table.scores.n - size)
    cdef Py_ssize_t length = spread(table.scores, stored) + 1
    cdef const double* row = table.ways + stored * table.width
    if falling == (stored != size):
        memcpy(out, row, length * sizeof(double))
    else:
        for s in range(length):
            out[s] = row[length - 1 - s]
    return length


cdef double products(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double[8] sums
    cdef double total = 0
    cdef Py_ssize_t block, k
    for k in range(8):
        sums[k] = 0
    for block in range(n // 8):
        for k in range(8):
            sums[k] += a[8 * block + k] * b[8 * block + k]
    for k in range(n - n % 8, n):
        total += a[k] * b[k]
    for k in range(8):
        total += sums[k]
    return total


cdef bint subset_tails(
    const int32_t* given, Py_ssize_t n, Py_ssize_t size, Run run, int64_t* before, int level
) noexcept nogil:
    """Counting the lower and the upper half of the scores apart takes an eighth of the steps, but
    each gene must then join them (Horowitz and Sahni 1974). So many genes share one whole table."""
    cdef int64_t origin = given[0] if n else 0, step = common_step(given, n, origin), base, place
    cdef Py_ssize_t g, i, j, s, wide, length, split = n // 2 if run.n_genes < n // 16 else 0
    before[0] = 0
    for i in range(n):
        before[i + 1] = before[i] + (given[i] - origin) // step
    cdef Py_ssize_t fewest = max(0, size - (n - split)), most = min(size, split)
    cdef Table low = counted(Scores(before, split), fewest, most, level)
    cdef Table high = counted(Scores(before + split, n - split), size - most, size - fewest, level)
    cdef double* space = NULL
    if low.ways and high.ways:
        space = <double*>calloc(3 * (high.width + low.width), sizeof(double))
    cdef bint fits = space != NULL
    cdef double* ways = space
    cdef double* below = ways + low.width if fits else NULL
    cdef double* above = below + high.width if fits else NULL
    cdef double* own = above + high.width if fits else NULL
    cdef double* own_below = own + high.width if fits else NULL
    cdef double* own_above = own_below + low.width if fits else NULL
    cdef double total = 0, up, down, others
    for j in range(fewest, most + 1 if fits else 0):
        # The upper half's row runs backwards, so that both halves are read in one direction.
        wide, length = copy_row(low, j, False, ways), copy_row(high, size - j, True, own)
        up = down = 0
        for s in range(length):
            up, down = up + own[s], down + own[length - 1 - s]
            above[s], below[length - 1 - s] = up, down
        others, up, down = up, 0, 0
        for s in range(wide):
            up, down = up + ways[s], down + ways[wide - 1 - s]
            own_below[s], own_above[wide - 1 - s] = up, down
        total += up * others
        # Place s of `ways` and place t of `own` make a sum of base + s − t.
        base = least_sum(low.scores, j) + least_sum(high.scores, size - j) + length - 1
        for g in range(run.n_genes):
            place = floored(run.bounds[2 * g] - size * origin, step) - base
            run.chances[g] += overlap(ways, wide, below, length, place)
            if place > 0:
                run.chances[g] += own_below[min(place, wide) - 1] * others
            place = -floored(size * origin - run.bounds[2 * g + 1], step) - base
            run.chances[g] += overlap(ways, wide, above, length, place)
            if place + length < wide:
                run.chances[g] += own_above[max(place + length, 0)] * others
    for g in range(run.n_genes):
        run.chances[g] /= total
    free(low.ways)
    free(high.ways)
    free(space)
    return fits


cdef inline double overlap(
    const double* a, Py_ssize_t n_a, const double* b, Py_ssize_t n_b, int64_t shift
) noexcept nogil:
    """The sum of a[s] × b[s − shift]."""
    cdef int64_t start = max(shift, 0), stop = min(n_a, n_b + shift)
    return products(a + start, b + start - shift, stop - start) if start < stop else 0


cdef bint signed_tails(
    const int32_t* given, Py_ssize_t n, Run run, Signs* table, int level
) noexcept nogil:
    """The upper tail is the lower one of the scores that are left out.

    Counting goes on from the last run's table if its scores are the first of these.
    """
    cdef int64_t step = common_step(given, n, 0), total = 0, width = 1, shift, start, stop
    cdef Py_ssize_t g, i
    for i in range(n):
        total += given[i]
    for g in range(run.n_genes):
        width = max(width, min(total, max(run.bounds[2 * g], total - run.bounds[2 * g + 1])) + 1)
    width = (width - 1) // step + 1
    if n > MOST_SIGNED or width > MOST_CELLS:
        return False
    cdef bint continues = 0 < table.n <= n and step == table.step
    continues = continues and memcmp(given, table.scores, table.n * sizeof(int32_t)) == 0
    if not continues or width > table.width:
        # Where one run continues another, more are likely to: leave room for them.
        width = width + width // 2 if continues else width
        free(table.ways)
        table[0] = Signs(given, 0, step, 1, width, <double*>calloc(2 * width, sizeof(double)))
        if table.ways == NULL:
            return False
        table.ways[0] = 1
    cdef double* ways = table.ways
    cdef double* below = ways + table.width
    for i in range(table.n, n):
        shift = given[i] // step
        stop = table.reach = min(table.reach + shift, table.width)
        while stop > shift:  # in pieces that do not overlap what they add
            start = max(shift, stop - shift)
            add_row(level, ways + start, ways + start - shift, stop - start)
            stop = start
    table.scores, table.n = given, n
    below[0] = ways[0]
    for i in range(1, width):
        below[i] = below[i - 1] + ways[i]
    for g in range(run.n_genes):
        for i in range(2):
            stop = total - run.bounds[2 * g + 1] if i else run.bounds[2 * g]
            if stop >= 0:
                run.chances[g] += ldexp(below[min(stop, total) // step], -<int>n)
    return True


def tail_chances(scores, sizes, bounds, *, simd=None):
    """For each gene, the chance that a random subset of its scores has a sum in either tail.

    For ranks it takes O((size × (n − size))²) steps, once for genes in a row that are alike.

    Parameters
    ----------
    scores : whole numbers of shape (n_genes, n)
        Rising along each row. A 0 stands for no score.
    sizes : whole numbers by gene, or None
        The subsets' size. With None, each score is in the subset with a chance of one half.
    bounds : whole numbers of shape (n_genes, 2)
        The result is P(sum ≤ first) + P(sum ≥ second).
    """
    given, limits = np.asarray(scores), np.asarray(bounds)
    if given.ndim != 2 or not given.shape[1] or limits.shape != (len(given), 2):
        raise ValueError("scores must be a matrix, with two bounds for each of its rows")
    wanted = np.zeros(len(given), int) if sizes is None else np.asarray(sizes)
    if any([array.dtype.kind != "i" for array in (given, limits, wanted)]):
        raise ValueError("scores, sizes and bounds must be whole numbers")
    if (np.diff(given, prepend=0) < 0).any() or (given[:, given.shape[1] - 1] > MOST_CELLS).any():
        raise ValueError(f"scores must rise along each row, from 0 to {MOST_CELLS} at most")
    counts = np.count_nonzero(given, axis=1)
    if wanted.shape != counts.shape or ((wanted < 0) | (wanted > counts)).any():
        raise ValueError("sizes must be from 0 to the number of each gene's scores")
    cdef const int32_t[:, ::1] x = np.ascontiguousarray(given, np.int32)
    cdef const int64_t[:, ::1] ends = np.ascontiguousarray(limits, np.int64).clip(-1, 2**60)
    cdef const int64_t[::1] size = wanted.astype(np.int64), n = counts.astype(np.int64)
    cdef Py_ssize_t first = 0, stop, width = x.shape[1], row_bytes = width * sizeof(int32_t)
    cdef int64_t[::1] before = np.empty(width + 1, np.int64)
    chances = np.zeros(len(given))
    cdef double[::1] out = chances
    cdef int level = level_code(simd)
    cdef bint fits = True, is_signed = sizes is None
    cdef const int32_t* own
    cdef Run run
    cdef Signs signs = Signs(NULL, 0, 0, 0, 0, NULL)
    with nogil:
        while fits and first < x.shape[0]:
            stop = first + 1
            while (
                stop < x.shape[0]
                and size[stop] == size[first]
                and memcmp(&x[stop, 0], &x[first, 0], row_bytes) == 0
            ):
                stop += 1
            own, run = &x[first, width - n[first]], Run(stop - first, &ends[first, 0], &out[first])
            if is_signed:
                fits = signed_tails(own, n[first], run, &signs, level)
            else:
                fits = subset_tails(own, n[first], size[first], run, &before[0], level)
            first = stop
        free(signs.ways)
    if not fits:
        raise ValueError("there are too many scores to count their subsets")
    return chances


def subset_sum_counts(scores, Py_ssize_t size):
    """The least sum of `size` of the integer `scores`, and how many subsets give each sum from it.

    For ranks it takes O((size × (n − size))²) steps.
    """
    given = np.asarray(scores)
    if given.ndim != 1 or given.dtype.kind not in "iu" or not 0 <= size <= len(given):
        raise ValueError("scores must be a vector of at least `size` >= 0 integers")
    if len(given) and not 0 <= given.min() <= given.max() <= MOST_CELLS:
        raise ValueError(f"scores must be from 0 to {MOST_CELLS}")
    cdef int64_t[::1] before = np.append(0, np.sort(given).cumsum(dtype=np.int64))
    cdef Py_ssize_t n = before.shape[0] - 1
    cdef Py_ssize_t width = before[n] - before[n - size] - before[size] + 1
    if width > MOST_CELLS // (size + 1):
        raise ValueError(f"the table would have more than {MOST_CELLS} cells")
    table = np.zeros((size + 1, width))
    cdef double[:, ::1] ways = table
    with nogil:
        count_subsets(&before[0], n, size, width, &ways[0, 0])
    return before[size], table[size].copy()
