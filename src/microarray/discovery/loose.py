"""Classes that many genes mark loosely: clusters that stand apart in the graph of the samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from microarray.clustering.items import centred
from microarray.clustering.pca import gram_eigenpairs
from microarray.clustering.spectral import Graph
from microarray.core.arrays import Floats, Ints
from microarray.discovery.algebra import random_frame
from microarray.discovery.partitions import NEAR_COPY, comparisons, distinct, members
from microarray.discovery.score import untied_scores
from microcore.tnom import SortedGenes

# Puts a loose class in one order with the sharp ones: a cut of half the chance one counts as 3.
_STRENGTH_PER_HALVING = 3
_REFERENCE_ROTATIONS = 4
# Smaller clusters are mostly repeated arrays. A rare class is for the sharp search to find.
_LEAST_SIZE = 5
_MOST_CLUSTERS = 12
# With fewer genes, a sample's mean says more of its class than of its array.
LEAST_GENES = 10
# Any count of genes between these does about as well, so each doubling gets the same weight.
_FULLY_WEIGHTED, _MOST_WEIGHTED = 100, 800
# A gene's range leaves out this share of the samples at each end, lest a few arrays make it wide.
_TRIMMED = 1 / 15


def _made_normal(values: Floats) -> Floats:
    """Each gene's normal scores, at its own spread.

    A rotation makes all genes normal. Skew, heavy tails or a floor would else pass for classes.
    """
    scores = untied_scores(SortedGenes(values))
    return scores * np.linalg.norm(centred(values, 0), axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class LooseSearch:
    """The search of the real samples, and of their rotations."""

    products: Floats  # samples × samples
    squares: Floats
    n_classes: int
    least_size: int

    @classmethod
    def of(cls, values: Floats, n_classes: int, least_size: int) -> Self:
        """From genes × samples."""
        if n_classes == 2:
            least_size = max(least_size, _LEAST_SIZE)
        rows = weighted(_made_normal(values[variable_genes(values)]))
        squares = gram_eigenpairs(rows)[0][: rows.shape[1] - 1]
        return cls(rows.T @ rows, squares, n_classes, least_size)

    def partitions(self) -> tuple[Ints, Floats]:
        """The distinct partitions and their strengths, best first."""
        graph, partitions = self._search(self.products)
        partitions = partitions[distinct(partitions, self.n_classes)]
        if self.n_classes > 2:
            return partitions, self._strength(self._cuts(graph, partitions))
        order, cuts = graph.ranked_cuts(partitions == 1, NEAR_COPY)
        return partitions[order], self._strength(cuts)

    def best_of_replicate(self, rng: np.random.Generator) -> float:
        """The greatest strength in a rotation of the samples."""
        return float(self._strength(self._least_cut(rng)))

    def _strength(self, cuts: Floats | float) -> Floats:
        return _STRENGTH_PER_HALVING * np.log2(self._chance_cut / np.asarray(cuts))

    @cached_property
    def _chance_cut(self) -> float:
        """A strong gradient can be cut cheaply too. The seed is fixed, so that the ranking is."""
        rng = np.random.default_rng(0)
        return float(np.median([self._least_cut(rng) for _ in range(_REFERENCE_ROTATIONS)]))

    def _least_cut(self, rng: np.random.Generator) -> float:
        """Of a rotation: samples of one class, with the same sums of squares along its axes."""
        frame = random_frame(len(self.products), len(self.squares), rng)
        return float(self._cuts(*self._search(frame * self.squares @ frame.T)).min(initial=1))

    def _search(self, products: Floats) -> tuple[Graph, Ints]:
        n, k, factors = len(products), self.n_classes, length_factors(products.diagonal())
        products = products * factors * factors[:, None]
        if k == 2:
            counts = range(2, most_clusters(n) + 1)
            graph = Graph(products, counts[-1])
            found = np.concatenate([members(graph.clusters(c)[None], c)[0] for c in counts])
        else:
            graph = Graph(products, k)
            found = graph.clusters(k)[None]
        is_allowed = members(found, k).sum(axis=2).min(axis=1) >= self.least_size
        return graph, found[is_allowed].astype(np.uint8)

    def _cuts(self, graph: Graph, partitions: Ints) -> Floats:
        """Of each partition's least distinct class."""
        classes = comparisons(partitions, self.n_classes)
        cuts = graph.cuts(classes.reshape(-1, classes.shape[2]))
        return cuts.reshape(classes.shape[:2]).max(axis=1)


def variable_genes(values: Floats) -> Ints:
    """The rows of genes × samples with the widest ranges, widest first."""
    trimmed = int(_TRIMMED * values.shape[1])
    rows = centred(values, 0)
    rows.sort()
    ranges = rows[:, -1 - trimmed] - rows[:, trimmed]
    return np.argsort(-ranges.round(9), kind="stable")[:_MOST_WEIGHTED]


def weighted(rows: Floats) -> Floats:
    """The centred rows of `variable_genes`, less each sample's mean, at their weights."""
    weights = 1 / np.arange(1, len(rows) + 1).clip(_FULLY_WEIGHTED)
    return (rows - np.average(rows, axis=0, weights=weights)) * np.sqrt(weights)[:, None]


def length_factors(squares: Floats) -> Floats:
    """Factors that bring samples with these sums of squares about halfway to one length.

    A class's samples differ more in how far from the mean they lie than in which direction. But
    all at one length, the two ends of a strong gradient would be two tight clusters.
    """
    return (squares + np.median(squares) + 1e-100) ** -0.5


def most_clusters(n_samples: int) -> int:
    """The largest number of clusters that is tried."""
    return max(2, min(_MOST_CLUSTERS, n_samples // 3))
