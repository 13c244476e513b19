"""Counts of genes by score under permuted labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.parallel import Progress, map_chunks
from microarray.stats.permutations import PermutationPlan
from microcore.tnom import SortedGenes

# The band comes from an even subset of the permutations that holds about this many counts.
_COUNTS_FOR_BAND = 200_000
_LEAST_PERMUTATIONS_FOR_BAND = 2_000


class CriticalCounts(NamedTuple):
    """What a permutation must show, in one class, to do as well as the real labels."""

    code: int
    n_scores: int
    handicaps: Ints  # by gene
    counts: Ints  # by sharp score: the least cumulative count that is as surprising


class PermutedCounts(NamedTuple):
    """Cumulative counts by score, for one class."""

    mean: Floats
    low: Floats  # 2.5% of the permutations lie below
    high: Floats


@dataclass(frozen=True, eq=False)
class _Job:
    strata: Sequence[tuple[SortedGenes, int]]  # genes of like handicaps, and one of their rows
    plan: PermutationPlan
    criticals: Sequence[CriticalCounts]
    stride: int


def permutation_test(
    genes: SortedGenes,
    plan: PermutationPlan,
    criticals: Sequence[CriticalCounts],
    n_jobs: int | None,
    progress: Progress,
) -> tuple[float, list[PermutedCounts]]:
    """The permutation p-value of reaching any class's critical counts, and each class's counts."""
    width = sum(critical.n_scores for critical in criticals)
    kept = max(_LEAST_PERMUTATIONS_FOR_BAND, _COUNTS_FOR_BAND // width)
    # Odd, since an enumeration of pairs repeats with even periods.
    job = _Job(_strata(genes, criticals), plan, criticals, stride=(plan.count // kept) | 1)
    # A chunk takes a fraction of a second, and is a multiple of every SIMD width.
    chunks = plan.chunks(2048 if genes.order.size * len(criticals) < 10_000_000 else 256)

    as_extreme, total, samples = 0, np.zeros(width, dtype=np.int64), []
    for own_as_extreme, own_total, sample in map_chunks(
        _count, job, chunks, n_jobs, progress, "Permuting labels"
    ):
        as_extreme += own_as_extreme
        total += own_total
        samples.append(sample)
    band = np.quantile(np.concatenate(samples), [0.025, 0.975], axis=0, method="inverted_cdf")
    ends = np.cumsum([critical.n_scores for critical in criticals])[:-1]
    by_class = np.split(np.vstack([total / plan.count, band]), ends, axis=1)
    return plan.p_value(as_extreme), [PermutedCounts(*rows) for rows in by_class]


def _strata(
    genes: SortedGenes, criticals: Sequence[CriticalCounts]
) -> list[tuple[SortedGenes, int]]:
    handicaps = np.stack([critical.handicaps for critical in criticals], axis=1)
    if not handicaps.any():
        return [(genes, 0)]
    _, firsts, stratum = np.unique(handicaps, axis=0, return_index=True, return_inverse=True)
    return [(SortedGenes(genes.values[stratum.ravel() == k]), row) for k, row in enumerate(firsts)]


def _count(job: _Job, chunk: range) -> tuple[int, Ints, Ints]:
    permutations = job.plan.draw(chunk)
    as_extreme = np.zeros(len(chunk), dtype=bool)
    by_class = []
    for critical in job.criticals:
        members = permutations == critical.code
        plain = np.zeros((len(chunk), critical.n_scores), dtype=np.int32)
        sharp = np.zeros((len(chunk), len(critical.counts)), dtype=np.int32)
        for genes, row in job.strata:
            counts = genes.count_scores(members)
            plain += counts[:, : critical.n_scores]
            handicapped = sharp[:, critical.handicaps[row] :]
            handicapped += counts[:, : handicapped.shape[1]]
        as_extreme |= (sharp.cumsum(axis=1) >= critical.counts).any(axis=1)
        by_class.append(plain.cumsum(axis=1))
    cumulative = np.hstack(by_class)
    sample = cumulative[-chunk.start % job.stride :: job.stride].copy()
    return int(as_extreme.sum()), cumulative.sum(axis=0), sample
