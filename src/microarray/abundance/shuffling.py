"""Counts of genes by score under permuted labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from microarray.arrays import Floats, Ints
from microarray.parallel import Progress, map_chunks
from microarray.permutations import Relabellings
from microcore.tnom import SortedGenes

# The band comes from an even subset of the labellings that holds about this many counts.
_COUNTS_FOR_BAND = 200_000
_LEAST_LABELLINGS_FOR_BAND = 2_000


class Hurdle(NamedTuple):
    """What a labelling must show, in one class, to do as well as the real labels."""

    code: int
    n_scores: int
    counts: Ints  # by sharp score: the least cumulative count that is as surprising


class Shuffled(NamedTuple):
    """Cumulative counts by score, for one class."""

    mean: Floats
    low: Floats  # 2.5% of the labellings lie below
    high: Floats


@dataclass(frozen=True, eq=False)
class _Job:
    genes: SortedGenes
    plan: Relabellings
    hurdles: Sequence[Hurdle]
    stride: int


def shuffle(
    genes: SortedGenes,
    plan: Relabellings,
    hurdles: Sequence[Hurdle],
    n_jobs: int | None,
    progress: Progress,
) -> tuple[float, list[Shuffled]]:
    """The permutation p-value for clearing any hurdle, and each class's counts."""
    width = sum(hurdle.n_scores for hurdle in hurdles)
    kept = max(_LEAST_LABELLINGS_FOR_BAND, _COUNTS_FOR_BAND // width)
    # Odd, since an enumeration of pairs repeats with even periods.
    job = _Job(genes, plan, hurdles, stride=(plan.count // kept) | 1)
    # A chunk takes a fraction of a second, and is a multiple of every SIMD width.
    chunks = plan.chunks(2048 if genes.order.size * len(hurdles) < 10_000_000 else 256)

    cleared, total, samples = 0, np.zeros(width, dtype=np.int64), []
    for own_cleared, own_total, sample in map_chunks(
        _count, job, chunks, n_jobs, progress, "Permuting labels"
    ):
        cleared += own_cleared
        total += own_total
        samples.append(sample)
    band = np.quantile(np.concatenate(samples), [0.025, 0.975], axis=0, method="inverted_cdf")
    ends = np.cumsum([hurdle.n_scores for hurdle in hurdles])[:-1]
    by_class = np.split(np.vstack([total / plan.count, band]), ends, axis=1)
    return plan.p_value(cleared), [Shuffled(*rows) for rows in by_class]


def _count(job: _Job, chunk: range) -> tuple[int, Ints, Ints]:
    labellings = job.plan.draw(chunk)
    cleared = np.zeros(len(chunk), dtype=bool)
    by_class = []
    for code, n_scores, needed in job.hurdles:
        counts = job.genes.count_scores(labellings == code)[:, :n_scores].cumsum(axis=1)
        cleared |= (counts[:, : len(needed)] >= needed).any(axis=1)
        by_class.append(counts)
    counts = np.hstack(by_class)
    sample = counts[-chunk.start % job.stride :: job.stride].copy()
    return int(cleared.sum()), counts.sum(axis=0), sample
