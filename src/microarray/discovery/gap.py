"""Whether classes lie further apart than the two sides of a cut through a gradient do."""

from functools import lru_cache
from itertools import combinations

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.markers import Markers

_SIMULATIONS = 999
_LEAST_SIZE = 2  # of a side, to have a variance


def gap_p_values(values: Floats, labels: Ints) -> dict[tuple[int, int], float]:
    """For each two classes, on the axis of their markers among genes × samples."""
    p_values = {}
    for first, second in combinations(np.unique(labels).tolist(), 2):
        in_pair = np.isin(labels, [first, second])
        in_class = labels[in_pair] == second
        p_values[first, second] = gap_p_value(Markers(values[:, in_pair]).axis(in_class), in_class)
    return p_values


def gap_p_value(positions: Floats, in_class: Bools) -> float:
    """How often a gradient's best cut is as clean as that between the class and the lower samples.

    The p-value is the largest under a uniform, a normal and an exponential gradient.
    """
    n, n_lower = len(positions), np.count_nonzero(~in_class)
    if min(n_lower, n - n_lower) < _LEAST_SIZE:
        return 1.0
    # A few samples may lie on the other side of the gap than their class does.
    is_near = np.abs(_cuts(n) - n_lower) <= min(n_lower, n - n_lower) // 4
    observed = _distances(positions)
    as_clean = max(
        np.count_nonzero(best >= ((observed - mean) / sd)[:, is_near].max())
        for mean, sd, best in _gradients(n)
    )
    return (int(as_clean) + 1) / (_SIMULATIONS + 1)


def _cuts(n: int) -> Floats:
    return np.arange(_LEAST_SIZE, n - _LEAST_SIZE + 1.0)


def _distances(positions: Floats) -> Floats:
    """For each cut, two distances between its sides, in the larger SD, on a nearly normal scale.

    That between the means (Ashman, Bird and Zepf 1994) sees classes whose edges touch. That between
    the edges sees a gap where one side holds several classes.
    """
    ordered, sizes = np.sort(positions), _cuts(positions.shape[-1])
    inner = slice(_LEAST_SIZE - 1, -_LEAST_SIZE)
    sides = np.array([ordered, ordered[..., ::-1]])
    means = sides.cumsum(axis=-1)[..., inner] / sizes
    variances = ((sides**2).cumsum(axis=-1)[..., inner] - sizes * means**2) / (sizes - 1)
    sd = np.sqrt(np.maximum(variances[0], variances[1, ..., ::-1]).clip(1e-12))
    between_means = (means[1, ..., ::-1] - means[0]).clip(1e-12) / sd
    between_edges = np.diff(ordered)[..., 1:-1] / sd
    return np.stack([np.log(between_means), np.cbrt(between_edges)], axis=-2)


@lru_cache(maxsize=16)
def _gradients(n: int) -> list[tuple[Floats, Floats, Floats]]:
    """By shape: the mean and SD of each cut's distances, and each simulation's best z-score."""
    rng, size, nulls = np.random.default_rng(0), (_SIMULATIONS, n), []
    skewed = rng.exponential(size=size)
    for positions in rng.random(size), rng.normal(size=size), skewed, -skewed:
        distances = _distances(positions)
        mean, sd = distances.mean(axis=0), distances.std(axis=0)
        nulls.append((mean, sd, ((distances - mean) / sd).max(axis=(1, 2))))
    return nulls
