"""Three searches over one score. Each takes starts to local optima, where no single move gains."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.discovery.partitions import agreement, aligned, distinct, filled
from microcore.landscape import Landscape

# Annealing proposes each move this many times, on average, while the temperature falls tenfold.
_SWEEPS = 20
# It starts at the temperature at which a sweep from the local optimum would take this many losses.
_LOSSES_PER_SWEEP = 3
_GENERATIONS = 8
_SUITORS = 4


class Route(NamedTuple):
    """Where a search from one start ended, and its score over time."""

    labels: Ints
    score: float
    trace: Floats


class SearchSpace(NamedTuple):
    """A landscape, with the partitions that it allows."""

    landscape: Landscape
    n_classes: int
    least_size: int


def ascend(space: SearchSpace, starts: Sequence[Ints] | Ints) -> list[Route]:
    """Steepest ascent from each start."""
    optima, traces = space.landscape.climb(starts)
    return [
        Route(optimum, trace[-1], np.array(trace))
        for optimum, trace in zip(optima, traces, strict=True)
    ]


def _distinct_ends(routes: Sequence[Route], n_classes: int) -> list[Route]:
    """The first route to each local optimum."""
    return [routes[i] for i in distinct(np.array([route.labels for route in routes]), n_classes)]


def crossover(first: Ints, second: Ints, n_classes: int, rng: np.random.Generator) -> Ints:
    """Each sample's class from either parent, once the parents' classes have been matched.

    Without the matching, a partition and its mirror image would have random children.
    """
    return np.where(rng.random(len(first)) < 0.5, first, aligned(second, first, n_classes))


def first_temperature(losses: Floats) -> float:
    """The temperature at which `_LOSSES_PER_SWEEP` of the moves, or half of them, are accepted."""
    losses = losses[(losses > 0) & np.isfinite(losses)]
    if losses.size == 0:
        return 0.0
    tried = np.geomspace(losses.min() / 20, losses.max() * 2, 200)
    accepted = np.exp(-losses / tried[:, None]).sum(axis=1)
    return float(tried[np.searchsorted(accepted, min(_LOSSES_PER_SWEEP, losses.size / 2))])


def _ascent(space: SearchSpace, starts: Ints, rng: np.random.Generator) -> list[Route]:
    return _distinct_ends(ascend(space, starts), space.n_classes)


def _annealing(space: SearchSpace, starts: Ints, rng: np.random.Generator) -> list[Route]:
    """Heat each optimum by the size of its own slopes, cool it, and keep the best that was met."""
    cooling = np.geomspace(1, 0.1, _SWEEPS * starts.shape[1] * (space.n_classes - 1))
    routes = []
    for route in _ascent(space, starts, rng):
        heat = first_temperature(route.score - space.landscape.moves(route.labels).ravel())
        best, trace = space.landscape.anneal(route.labels, heat * cooling, rng)
        (last,) = ascend(space, [best])
        accepted = trace[1:][np.diff(trace) != 0]
        routes.append(last._replace(trace=np.concatenate([route.trace, accepted, last.trace])))
    return _distinct_ends(routes, space.n_classes)


def _genetic(space: SearchSpace, starts: Ints, rng: np.random.Generator) -> list[Route]:
    """Breed the local optima. A child climbs, then competes with the member that it is most like.

    That keeps the population spread over many local optima, where plain selection would leave one.
    """
    population = _ascent(space, starts, rng)
    labels = np.array([member.labels for member in population])
    scores = np.array([member.score for member in population])
    history = [scores.copy()]
    for _ in range(_GENERATIONS):
        children = [_child(space, parent, labels, rng) for parent in labels]
        for child in ascend(space, children):
            rival = agreement(labels, child.labels, space.n_classes).argmax()
            if child.score > scores[rival]:
                labels[rival], scores[rival] = child.labels, child.score
        history.append(scores.copy())
    return [
        Route(optimum, trace[-1], trace)
        for optimum, trace in zip(labels, np.transpose(history), strict=True)
    ]


def _child(space: SearchSpace, parent: Ints, population: Ints, rng: np.random.Generator) -> Ints:
    """Unrelated parents have children that no gene supports, so the likest suitor is taken."""
    _, n_classes, least_size = space
    suitors = population[rng.integers(len(population), size=_SUITORS)]
    mate = suitors[agreement(suitors, parent, n_classes).argmax()]
    child = crossover(parent, mate, n_classes, rng)
    mutated = np.flatnonzero(rng.random(len(child)) < 1 / len(child))
    child[mutated] = (child[mutated] + rng.integers(1, n_classes, len(mutated))) % n_classes
    return filled(child, n_classes, least_size, rng)


SEARCHES: dict[str, Callable[[SearchSpace, Ints, np.random.Generator], list[Route]]] = {
    "ascent": _ascent,
    "annealing": _annealing,
    "genetic": _genetic,
}
