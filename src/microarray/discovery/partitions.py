"""Partitions as rows of class codes, whose names mean nothing."""

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.stats.contingency import cramers_v

# Classes that are as correlated as this are taken for the same finding.
NEAR_COPY = 0.75


def members(partitions: Ints | Bools, n_classes: int) -> Bools:
    """Partitions × classes × samples."""
    return partitions[:, None, :] == np.arange(n_classes)[:, None]


def comparisons(partitions: Ints, n_classes: int) -> Bools:
    """Each class against the rest, as partitions × comparisons × samples. Two classes make one."""
    return members(partitions, n_classes)[:, 1 if n_classes == 2 else 0 :]


def distinct(partitions: Ints, n_classes: int) -> Ints:
    """The positions of the first of each set of rows that differ only in their classes' names."""
    first_member = members(partitions, n_classes).argmax(axis=2)
    renamed = np.take_along_axis(first_member, partitions, axis=1)
    return np.flatnonzero(~pd.Index([row.tobytes() for row in renamed]).duplicated())


def agreement(partitions: Ints | Bools, other: Ints | Bools, n_classes: int) -> Floats:
    """Cramér's V of each row with `other`, from 0 to 1. For two classes it is |correlation|."""
    return cramers_v(_overlaps(partitions, other, n_classes))


def adjusted_rand(first: Ints, second: Ints) -> float:
    """Hubert and Arabie's (1985) agreement on pairs of samples: 0 by chance, and 1 at most."""
    table = _overlaps(first[None], second, int(max(first.max(), second.max())) + 1)[0]
    both, one, other, every = (
        np.sum(counts * (counts - 1)) for counts in (table, table.sum(0), table.sum(1), table.sum())
    )
    chance = one * other / every
    return float((both - chance) / ((one + other) / 2 - chance))


def is_new(partition: Ints, earlier: list[Ints], n_classes: int) -> bool:
    """Whether none of the classes is a near-copy of an earlier class, or of the rest beside it."""
    if not earlier:
        return True
    known = np.concatenate(comparisons(np.array(earlier), n_classes))
    classes = comparisons(partition[None], n_classes)[0]
    return all(agreement(known, in_class, 2).max() < NEAR_COPY for in_class in classes)


def unlike(cuts: Ints, alike: float, most: int) -> Ints:
    """The first `most` two-class rows whose correlation with those kept is under `alike`."""
    n, sizes = cuts.shape[1], cuts.sum(axis=1, dtype=float)
    rows, spreads = cuts.astype(np.float32), np.sqrt(sizes * (n - sizes))
    kept: list[np.intp] = []
    left = np.ones(len(cuts), dtype=bool)
    while left.any() and len(kept) < most:
        kept.append(last := left.argmax())
        covariances = n * (rows @ rows[last]) - sizes * sizes[last]
        left &= np.abs(covariances) < (alike - 1e-9) * spreads * spreads[last]
    return cuts[kept]


def aligned(partition: Ints, model: Ints, n_classes: int) -> Ints:
    """`partition` with its classes renamed so that most samples have the code that `model` has."""
    from scipy.optimize import linear_sum_assignment

    overlaps = _overlaps(partition[None], model, n_classes)[0]
    return linear_sum_assignment(overlaps, maximize=True)[1][partition].astype(partition.dtype)


def filled(partition: Ints, n_classes: int, least_size: int, rng: np.random.Generator) -> Ints:
    """`partition` with its classes topped up to `least_size` from the largest one."""
    partition = partition.copy()
    while (sizes := np.bincount(partition, minlength=n_classes)).min() < least_size:
        partition[rng.choice(np.flatnonzero(partition == sizes.argmax()))] = sizes.argmin()
    return partition


def _overlaps(partitions: Ints | Bools, other: Ints | Bools, n_classes: int) -> Floats:
    return members(partitions, n_classes) @ members(other[None], n_classes)[0].T.astype(float)
