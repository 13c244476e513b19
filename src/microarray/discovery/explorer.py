"""The search of one matrix, the real one or a replicate: from starts to ranked summits."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.enumeration import MOST_SAMPLES_TO_ENUMERATE, highest_summits
from microarray.discovery.partitions import comparisons, is_new
from microarray.discovery.score import Scoring
from microarray.discovery.search import SEARCHES, Route, Terrain, ascend
from microarray.discovery.separation import best_genes, in_sample_order, mean_profiles, separation
from microarray.discovery.starts import Modules, combined_starts, data_starts, random_starts
from microcore.flips import RankedGenes
from microcore.landscape import Landscape
from microcore.tnom import SortedGenes

# Starts for more than two classes combine this many two-class summits, and one more a class.
_SPLITS_COMBINED = 8
_WEIGHED_GENES = 10


@dataclass(frozen=True, eq=False)
class Plan:
    """What the search of the real data and those of the replicates have in common."""

    n_classes: int
    least_size: int
    search: str
    by_strength: bool  # else summits are ranked by their score
    starts: Modules | Ints | None  # None for random ones
    scoring: Scoring
    approach: Scoring | None  # climbed first from random starts, where `scoring` is flat
    normal_scores: Floats  # genes × places in their sorted values
    variances: Floats  # by gene, as multiples of the median

    def merit(self, summit: "Summit") -> float:
        """What summits are ranked and tested by."""
        return summit.strength if self.by_strength else summit.route.score


class Summit(NamedTuple):
    """A partition that no single move improves."""

    route: Route
    separation: float
    weight: float  # the best genes' variance, as a multiple of the median gene's
    best_genes: list[Ints]  # for each class against the rest

    @property
    def strength(self) -> float:
        """Among thousands of genes a few part any small study cleanly, so the score counts too.

        In full, it would put loose cuts that many genes follow above small, sharp classes.
        """
        return self.separation * self.weight * self.route.score**0.5


class Explorer:
    """Holds a pool of partitions, and searches on from them as genes are peeled away."""

    def __init__(self, plan: Plan, genes: SortedGenes, rng: np.random.Generator) -> None:
        self.genes = genes
        self._plan, self._rng = plan, rng
        self._ranked = RankedGenes(self.genes)
        self._scores = in_sample_order(self.genes, plan.normal_scores)
        self._gaps = genes.order.shape[1] - genes.present
        self._judged: dict[bytes, Summit] = {}
        self._pool = self._starts()

    def summits(self, used: Bools) -> list[Summit]:
        """Search on the `used` genes, which must be among those of the last call. Best first."""
        if len(self._pool) == 0:
            return []
        plan = self._plan
        terrain = self._terrain(plan.scoring, used, plan.n_classes)
        routes = _supported(SEARCHES[plan.search](terrain, self._pool, self._rng))
        self._pool = np.array([route.labels for route in routes])
        return self._ranking(routes, used, plan.n_classes)

    def _terrain(self, scoring: Scoring, used: Bools, n_classes: int) -> Terrain:
        shape = n_classes, self._plan.least_size
        chances = scoring.log_chances(used)
        landscape = Landscape(
            self._ranked, used, scoring.caps, chances, *shape, scoring.least_genes
        )
        return Terrain(landscape, *shape)

    def _starts(self) -> Ints:
        plan, values = self._plan, self.genes.values
        if isinstance(plan.starts, np.ndarray):
            return plan.starts
        everything = np.ones(len(values), dtype=bool)
        if plan.starts is None:
            return self._random_starts(everything)
        if values.shape[1] <= MOST_SAMPLES_TO_ENUMERATE:
            splits = highest_summits(self.genes, plan.scoring, plan.least_size)
        else:
            splits = data_starts(values, plan.starts, plan.least_size)
        if plan.n_classes == 2:
            return splits
        routes = _supported(ascend(self._terrain(plan.scoring, everything, 2), splits))
        splits = _unlike(self._ranking(routes, everything, 2), _SPLITS_COMBINED + plan.n_classes)
        self._judged.clear()
        seeds = values[plan.starts.genes]
        return combined_starts(splits, seeds, plan.n_classes, plan.least_size, self._rng)

    def _random_starts(self, used: Bools) -> Ints:
        plan = self._plan
        starts = random_starts(self._scores.shape[1], plan.n_classes, plan.least_size, self._rng)
        if plan.approach is not None:
            flat = self._terrain(plan.scoring, used, plan.n_classes).landscape.scores(starts) == 0
            slopes = self._terrain(plan.approach, used, plan.n_classes).landscape
            starts[flat] = slopes.climb(starts[flat])[0]
        return starts

    def _ranking(self, routes: list[Route], used: Bools, n_classes: int) -> list[Summit]:
        # A verdict stands for as long as the genes that it rests on have not been peeled.
        self._judged = {
            key: summit
            for key, summit in self._judged.items()
            if all(used[genes].all() for genes in summit.best_genes)
        }
        if new := [route for route in routes if route.labels.tobytes() not in self._judged]:
            classes = comparisons(np.array([route.labels for route in new]), n_classes)
            tnom = self.genes.scores(np.concatenate(classes)).reshape(*classes.shape[:2], -1)
            for route, own_classes, own_tnom in zip(new, classes, tnom, strict=True):
                self._judged[route.labels.tobytes()] = self._judge(
                    route, own_classes, own_tnom, used
                )
        summits = [self._judged[route.labels.tobytes()]._replace(route=route) for route in routes]
        return sorted(summits, key=self._plan.merit, reverse=True)

    def _judge(self, route: Route, classes: Bools, tnom: Ints, used: Bools) -> Summit:
        """Two classes are as far apart as any class's genes put them; the closest two count."""
        variances = self._plan.variances
        best = [
            best_genes(errors, used, self._gaps, self._scores, variances, in_class)
            for errors, in_class in zip(tnom, classes, strict=True)
        ]
        # Technical faults shift many genes a little; classes shift their markers a lot.
        views = [
            (
                mean_profiles(self._scores[genes], in_class),
                float(np.sqrt(variances[genes[:_WEIGHED_GENES]]).mean() ** 2),
            )
            for genes, in_class in zip(best, classes, strict=True)
            if len(genes)
        ]
        pairs = combinations([route.labels == code for code in np.unique(route.labels)], 2)
        apart, weight = min(
            max((round(separation(profiles, *pair), 9), weight) for profiles, weight in views)
            for pair in pairs
        )
        return Summit(route, apart, weight, best)


def _supported(routes: list[Route]) -> list[Route]:
    """A partition that no genes support gains none when genes are peeled."""
    return [route for route in routes if route.score > 0]


def _unlike(summits: list[Summit], most: int) -> Ints:
    kept: list[Ints] = []
    for summit in summits:
        if len(kept) < most and is_new(summit.route.labels, kept, 2):
            kept.append(summit.route.labels)
    return np.array(kept)
