"""What permuted labels make of SAM's statistic. Only a number is kept of each."""

from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.parallel import Progress, map_chunks
from microarray.stats.permutations import expected_false, rising_bars
from microarray.stats.simple_design import Relabellings
from microcore.permutations import count_reaching
from microcore.relabelled import Packed, effects_and_variances

_STATISTICS_PER_CHUNK = 320_000
_LEAST_PER_CHUNK = 8
_MOST_PER_CHUNK = 1000


class Null(NamedTuple):
    """By gene, but for `pi0`. The counts are of a cut at the gene's own d."""

    observed: Floats
    expected: Floats
    eligible: Bools  # whether it has the least fold change
    called: Ints
    false_calls: Floats
    fwer: Floats
    pi0: float


class _Job(NamedTuple):
    packed: Packed
    permuted: Relabellings
    s0: float
    least_effect: float
    bars: Floats  # rising


class _Sums(NamedTuple):
    """Of a chunk of permutations."""

    ordered: Floats  # the order statistics
    reaching: Ints  # the scores that reach each bar
    largest: Floats  # each permutation's greatest size of a score
    n_defined: int


def permutation_null(
    packed: Packed,
    permuted: Relabellings,
    s0: float,
    least_effect: float,
    n_jobs: int | None,
    progress: Progress,
) -> Null:
    """Run the permutations."""
    m, plan = packed.n_genes, permuted.plan
    least_effect *= 1 - 1e-12
    effect, d = (rows[0] for rows in _scores(packed, permuted.observed[None], s0))
    eligible = np.abs(effect) >= least_effect
    by_size = np.argsort(np.abs(d))
    job = _Job(packed, permuted, s0, least_effect, rising_bars(d[by_size]))

    size = int(np.clip(_STATISTICS_PER_CHUNK // max(m, 1), _LEAST_PER_CHUNK, _MOST_PER_CHUNK))
    ordered, reaching, largest, defined = np.zeros(m), np.zeros(m, np.intp), [], 0
    # A permutation's mirror image has the opposite scores, so half of them tell all.
    is_mirrored = packed.kind in ("pooled", "signs") and plan.is_mirrored
    chunks = plan.chunks(size, plan.count // 2 if is_mirrored else None)
    for sums in map_chunks(_permute, job, chunks, n_jobs, progress, "SAM"):
        ordered += sums.ordered
        reaching += sums.reaching
        largest.append(sums.largest)
        defined += sums.n_defined
    if is_mirrored:
        ordered, reaching, defined = ordered - ordered[::-1], 2 * reaching, 2 * defined
        largest *= 2
    expected, false_calls, fwer = np.empty((3, m))
    called = np.empty(m, dtype=np.intp)
    expected[np.argsort(d, kind="stable")] = ordered / plan.count
    expected = _shared_by_ties(d, expected)
    called[by_size] = count_reaching(d[eligible], job.bars)
    false_calls[by_size] = expected_false(reaching, defined, called[by_size], plan)
    fwer[by_size] = plan.p_value(count_reaching(np.concatenate(largest), job.bars))
    pi0 = _pi0(d, ordered / plan.count, packed)
    return Null(d, expected, eligible, called, false_calls, fwer, pi0)


def _scores(packed: Packed, permutations: Ints, s0: float) -> tuple[Floats, Floats]:
    effect, d = effects_and_variances(packed, permutations)
    np.sqrt(d, out=d)
    d += s0
    return effect, np.divide(effect, d, out=d)


def _permute(job: _Job, chunk: range) -> _Sums:
    effect, d = _scores(job.packed, job.permuted.draw(chunk), job.s0)
    large = d[np.abs(effect) >= job.least_effect] if job.least_effect else None
    undefined = np.isnan(d)
    n_undefined = int(np.count_nonzero(undefined))
    d[undefined] = 0
    d.sort(axis=1)
    if large is None:  # counting is quicker in order
        reaching = count_reaching(d, job.bars)
        reaching[job.bars == 0] -= n_undefined
    else:
        reaching = count_reaching(large, job.bars)
    largest = np.maximum(-d[:, :1], d[:, -1:])
    return _Sums(d.sum(axis=0), reaching, largest, d.size - n_undefined)


def _shared_by_ties(d: Floats, expected: Floats) -> Floats:
    """Equal statistics share the mean of their places, so that the genes' order is immaterial."""
    _, which, counts = np.unique(d, return_inverse=True, return_counts=True)
    return (np.bincount(which, expected) / counts)[which]


def _pi0(d: Floats, ordered: Floats, packed: Packed) -> float:
    """Twice the share of genes that lie in the null's quiet half."""
    if not len(d):
        return np.nan
    low, high = np.quantile(ordered, [0.25, 0.75])
    if packed.kind == "multiclass":
        low, high = 0, np.median(ordered)
    return min(1.0, 2 * float(np.mean((d >= low) & (d <= high))))
