"""Where the searches start: cuts of gene modules, branches of a sample tree, or chance."""

from dataclasses import dataclass
from itertools import combinations, islice
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from microarray.clustering.items import centred, unit_length
from microarray.clustering.pca import principal_axes
from microarray.clustering.spectral import squared_distances
from microarray.core.arrays import Floats, Ints
from microarray.discovery.partitions import filled, unlike
from microarray.discovery.score import Scoring
from microcore.sorting import sort_rows
from microcore.tnom import SortedGenes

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
