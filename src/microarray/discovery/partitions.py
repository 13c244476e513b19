"""Partitions as rows of class codes, whose names mean nothing."""

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints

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
    seen: dict[bytes, int] = {}
    for position, row in enumerate(renamed):
        seen.setdefault(row.tobytes(), position)
    return np.array(list(seen.values()), dtype=np.intp)


def agreement(partitions: Ints | Bools, other: Ints | Bools, n_classes: int) -> Floats:
    """Cramér's V of each row with `other`, from 0 to 1. For two classes it is |correlation|."""
    tables = _overlaps(partitions, other, n_classes)
    margins = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True)
    excess = (tables**2 / margins).sum(axis=(1, 2)) - 1
    return np.sqrt(excess.clip(0) / (n_classes - 1)).round(12)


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
    own = comparisons(partition[None], n_classes)[0]
    return all(agreement(known, in_class, 2).max() < NEAR_COPY for in_class in own)


def unlike(partitions: Ints, n_classes: int, most: int) -> list[int]:
    """The positions of the first `most` rows that are no near-copies of those kept before them."""
    kept: list[int] = []
    for number, partition in enumerate(partitions):
        if len(kept) < most and is_new(partition, list(partitions[kept]), n_classes):
            kept.append(number)
    return kept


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
