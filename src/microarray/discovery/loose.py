"""Classes that many genes mark loosely: clusters that stand apart in the graph of the samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from microarray.clustering.spectral import Graph
from microarray.core.arrays import Floats, Ints
from microarray.discovery.algebra import centred, random_frame
from microarray.discovery.likeness import evening, most_clusters, variable_genes, weighted
from microarray.discovery.partitions import NEAR_COPY, comparisons, distinct, members
from microarray.discovery.score import normal_scores, untied
from microcore.tnom import SortedGenes

# Puts a loose class in one order with the sharp ones: a cut of half the chance one counts as 3.
_STRENGTH_PER_HALVING = 3
_REFERENCE_ROTATIONS = 4
# Smaller clusters are mostly repeated arrays. A rare class is for the sharp search to find.
_LEAST_SIZE = 5


def _rotated(squares: Floats, n_samples: int, rng: np.random.Generator) -> Floats:
    """The inner products of samples of one class, with these sums of `squares` along its axes."""
    frame = random_frame(n_samples, len(squares), rng)
    return frame * squares @ frame.T


def _principal_squares(rows: Floats) -> Floats:
    """The sums of squares along the principal axes of centred genes × samples."""
    short = rows if len(rows) < rows.shape[1] else rows.T
    return np.linalg.eigvalsh(short @ short.T)[::-1][: rows.shape[1] - 1].clip(0)


def _made_normal(values: Floats) -> Floats:
    """Each gene's normal scores, at its own spread.

    A rotation makes all genes normal. Skew, heavy tails or a floor would else pass for classes.
    """
    genes = SortedGenes(values)
    scores = untied(genes, normal_scores(genes.cuts, genes.present))
    return scores * np.linalg.norm(centred(values), axis=1, keepdims=True)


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
        return cls(rows.T @ rows, _principal_squares(rows), n_classes, least_size)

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
        cuts = self._cuts(*self._search(_rotated(self.squares, len(self.products), rng)))
        return float(cuts.min(initial=1))

    def _search(self, products: Floats) -> tuple[Graph, Ints]:
        n, k, factors = len(products), self.n_classes, evening(products.diagonal())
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
