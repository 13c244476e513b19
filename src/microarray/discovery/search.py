"""Three searches over one score, and their starts: cuts of gene modules, branches, or chance.

Each search takes its starts to local optima, where no single move gains.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from microarray.clustering.items import centred, unit_length
from microarray.clustering.pca import principal_axes
from microarray.clustering.spectral import squared_distances
from microarray.core.arrays import Floats, Ints
from microarray.discovery.partitions import agreement, aligned, distinct, filled, unlike
from microarray.discovery.score import Scoring
from microcore.landscape import Landscape
from microcore.sorting import sort_rows
from microcore.tnom import SortedGenes

# Annealing proposes each move this many times, on average, while the temperature falls tenfold.
_SWEEPS = 20
# It starts at the temperature at which a sweep from the local optimum would take this many losses.
_LOSSES_PER_SWEEP = 3
_GENERATIONS = 8
_SUITORS = 4
N_STARTS = 100
# A cut that is more correlated than this with a cleaner one would climb to the same local optimum.
_ALIKE = 0.8
_N_BRANCHES = 20
_N_SEEDS = 1000
_MODULE_SIZE = 10
# Genes of a strong gradient can be all of the most variable ones, so seeds are also taken by the
# variance that is left without the first principal components.
_COMPONENTS_REMOVED = (0, 1, 3)
MOST_SAMPLES_TO_ENUMERATE = 14
_N_OPTIMA = 40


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


@dataclass(frozen=True, eq=False)
class Modules:
    """Variable genes, each with the genes that are most correlated with it.

    A rotation of the samples keeps variances and correlations, so replicates share these.
    """

    genes: Ints  # the seeds
    signs: csr_array  # seeds × seeds: of each neighbour's correlation with the seed

    @classmethod
    def of(cls, values: Floats) -> Self:
        """From genes × samples on a log scale."""
        genes = most_variable(values, _N_SEEDS)
        unit = unit_length(centred(values[genes], 0))
        correlations = (unit @ unit.T).round(9)
        neighbours = sort_rows(-np.abs(correlations))[0][:, :_MODULE_SIZE]
        signs = np.sign(np.take_along_axis(correlations, neighbours, 1))
        starts = np.arange(0, signs.size + 1, signs.shape[1])
        return cls(
            genes, csr_array((signs.ravel(), neighbours.ravel(), starts), correlations.shape)
        )


def data_starts(values: Floats, modules: Modules, least_size: int) -> Ints:
    """Two-class partitions that the data suggest, the cleanest first."""
    unit = unit_length(centred(values[modules.genes], 0))
    cuts = unlike(_two_means(modules.signs @ unit, least_size), _ALIKE, N_STARTS)
    return np.concatenate([cuts, _branches(unit.T, least_size)])


def random_starts(
    n_samples: int, n_classes: int, least_size: int, rng: np.random.Generator
) -> Ints:
    """Partitions whose class sizes are random too."""
    shares = rng.dirichlet(np.full(n_classes, 2.0), N_STARTS)
    spare = rng.multinomial(n_samples - n_classes * least_size, shares)
    codes = np.arange(n_classes, dtype=np.uint8)
    return rng.permuted([np.repeat(codes, least_size + extra) for extra in spare], axis=1)


def combined_starts(
    splits: Ints, values: Floats, n_classes: int, least_size: int, rng: np.random.Generator
) -> Ints:
    """Partitions into more classes, from two-class `splits` (best first) and a sample tree."""
    from scipy.cluster.hierarchy import cut_tree

    # All sets of the first few splits come before any set with a later one.
    sets = (
        (*earlier, last)
        for last in range(len(splits))
        for earlier in combinations(range(last), n_classes - 2)
    )
    cells = [
        np.unique(splits[list(chosen)], axis=1, return_inverse=True)[1].ravel()
        for chosen in islice(sets, N_STARTS // 3)
    ]
    tree = _tree(unit_length(centred(values, 0)).T)
    cells += list(cut_tree(tree, range(n_classes, min(2 * n_classes, len(tree)) + 1)).T)
    return np.array([filled(_largest(row, n_classes), n_classes, least_size, rng) for row in cells])


def _largest(cells: Ints, n_classes: int) -> Ints:
    """The largest cells as classes; the others join the first."""
    by_size = np.argsort(-np.bincount(cells), kind="stable").argsort()[cells]
    return np.where(by_size < n_classes, by_size, 0).astype(np.uint8)


def most_variable(values: Floats, count: int) -> Ints:
    """The `count` genes that vary most, with or without the first principal components."""
    if len(values) <= count:
        return np.arange(len(values))
    rows = centred(values, 0)
    components = principal_axes(rows, max(_COMPONENTS_REMOVED))[1].T
    total = np.einsum("gs,gs->g", rows, rows)
    places = []
    for removed in _COMPONENTS_REMOVED:
        left = total - ((rows @ components[:, :removed]) ** 2).sum(axis=1)
        places.append(np.argsort(-(left / total.max()).round(9), kind="stable").argsort())
    return np.sort(np.argsort(np.min(places, axis=0), kind="stable")[:count])


def _two_means(profiles: Floats, least_size: int) -> Ints:
    """Each centred profile's best cut, in falling order of the variance that it explains."""
    n = profiles.shape[1]
    order = sort_rows(profiles.round(9))[0]
    below = np.arange(least_size, n - least_size + 1)
    sums = np.take_along_axis(unit_length(profiles), order, axis=1).cumsum(axis=1)[:, below - 1]
    explained = (sums**2 * n / (below * (n - below))).round(9)
    cuts = np.empty(order.shape, np.uint8)
    np.put_along_axis(cuts, order, np.arange(n) >= below[explained.argmax(axis=1), None], axis=1)
    return cuts[np.argsort(-explained.max(axis=1), kind="stable")]


def _tree(samples: Floats) -> Floats:
    from scipy.cluster.hierarchy import linkage

    squares = squared_distances(samples @ samples.T)[np.triu_indices(len(samples), 1)]
    return linkage(np.sqrt(squares).round(9), "ward")


def _branches(samples: Floats, least_size: int) -> Ints:
    """The highest branches of Ward's tree, each against the other samples."""
    n = len(samples)
    nodes = list(np.eye(n, dtype=np.uint8))
    for left, right in _tree(samples)[:, :2].astype(int):
        nodes.append(nodes[left] | nodes[right])
    allowed = (node for node in reversed(nodes) if least_size <= node.sum() <= n - least_size)
    return np.array(list(islice(allowed, _N_BRANCHES)), np.uint8).reshape(-1, n)


def best_local_optima(genes: SortedGenes, scoring: Scoring, least_size: int) -> Ints:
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
    optima = np.flatnonzero(allowed & (scores >= scores[numbers[:, None] ^ flips].max(axis=1)))
    best = optima[np.argsort(-scores[optima], kind="stable")[:_N_OPTIMA]]
    return partitions[best].astype(np.uint8)
