"""In a small study, scoring every partition is quicker than climbing, and misses none."""

import numpy as np

from microarray.core.arrays import Ints
from microarray.discovery.score import Scoring
from microcore.tnom import SortedGenes

MOST_SAMPLES_TO_ENUMERATE = 14
_N_SUMMITS = 40


def highest_summits(genes: SortedGenes, scoring: Scoring, least_size: int) -> Ints:
    """The best of the two-class partitions that no single flip improves."""
    n = genes.order.shape[1]
    # Bit i of a number is the class of sample i. The last sample stays in class 0.
    numbers = np.arange(2 ** (n - 1))
    partitions = (numbers[:, None] >> np.arange(n) & 1).astype(bool)
    sizes = np.minimum(partitions.sum(axis=1), n - partitions.sum(axis=1))
    allowed = sizes >= least_size
    scores = np.full(len(numbers), -1.0)
    counts = genes.count_scores(partitions[allowed]).cumsum(axis=1)
    scores[allowed] = scoring.scores(counts, sizes[allowed])
    flips = np.append(1 << np.arange(n - 1), numbers[-1])
    summits = np.flatnonzero(allowed & (scores >= scores[numbers[:, None] ^ flips].max(axis=1)))
    best = summits[np.argsort(-scores[summits], kind="stable")[:_N_SUMMITS]]
    return partitions[best].astype(np.uint8)
