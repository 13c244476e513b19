"""Take the best local optimum, remove the genes that support it, and search again."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.partitions import comparisons, is_new
from microarray.discovery.score import (
    Scoring,
    Support,
    best_genes,
    in_sample_order,
    mean_profiles,
    separation,
)
from microarray.discovery.search import SEARCHES, Route, SearchSpace, ascend
from microarray.discovery.starts import (
    MOST_SAMPLES_TO_ENUMERATE,
    Modules,
    best_local_optima,
    combined_starts,
    data_starts,
    random_starts,
)
from microcore.flips import RankedGenes
from microcore.landscape import Landscape
from microcore.tnom import SortedGenes

# Starts for more than two classes combine this many two-class local optima, and one more a class.
_SPLITS_COMBINED = 8
_WEIGHED_GENES = 10


@dataclass(frozen=True, eq=False)
class Plan:
    """What the search of the real data and those of the replicates have in common."""

    n_classes: int
    least_size: int
    search: str
    by_strength: bool  # else local optima are ranked by their score
    starts: Modules | Ints | None  # None for random ones
    scoring: Scoring
    approach: Scoring | None  # climbed first from random starts, where `scoring` is flat
    normal_scores: Floats  # genes × places in their sorted values
    variances: Floats  # by gene, as multiples of the median

    def merit(self, optimum: "LocalOptimum") -> float:
        """What local optima are ranked and tested by."""
        return optimum.strength if self.by_strength else optimum.route.score


class LocalOptimum(NamedTuple):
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


class Pool:
    """Holds a pool of partitions, and searches on from them as genes are peeled away."""

    def __init__(self, plan: Plan, genes: SortedGenes, rng: np.random.Generator) -> None:
        self.genes = genes
        self._plan, self._rng = plan, rng
        self._ranked = RankedGenes(self.genes)
        self._scores = in_sample_order(self.genes, plan.normal_scores)
        self._n_missing = genes.order.shape[1] - genes.present
        self._judged: dict[bytes, LocalOptimum] = {}
        self._partitions = self._starts()

    def optima(self, used: Bools) -> list[LocalOptimum]:
        """Search on the `used` genes, which must be among those of the last call. Best first."""
        if len(self._partitions) == 0:
            return []
        plan = self._plan
        space = self._space(plan.scoring, used, plan.n_classes)
        routes = _supported(SEARCHES[plan.search](space, self._partitions, self._rng))
        self._partitions = np.array([route.labels for route in routes])
        return self._ranking(routes, used, plan.n_classes)

    def _space(self, scoring: Scoring, used: Bools, n_classes: int) -> SearchSpace:
        shape = n_classes, self._plan.least_size
        chances = scoring.log_chances(used)
        landscape = Landscape(
            self._ranked, used, scoring.caps, chances, *shape, scoring.least_genes
        )
        return SearchSpace(landscape, *shape)

    def _starts(self) -> Ints:
        plan, values = self._plan, self.genes.values
        if isinstance(plan.starts, np.ndarray):
            return plan.starts
        everything = np.ones(len(values), dtype=bool)
        if plan.starts is None:
            return self._random_starts(everything)
        if values.shape[1] <= MOST_SAMPLES_TO_ENUMERATE:
            splits = best_local_optima(self.genes, plan.scoring, plan.least_size)
        else:
            splits = data_starts(values, plan.starts, plan.least_size)
        if plan.n_classes == 2:
            return splits
        routes = _supported(ascend(self._space(plan.scoring, everything, 2), splits))
        splits = _unlike(self._ranking(routes, everything, 2), _SPLITS_COMBINED + plan.n_classes)
        self._judged.clear()
        seeds = values[plan.starts.genes]
        return combined_starts(splits, seeds, plan.n_classes, plan.least_size, self._rng)

    def _random_starts(self, used: Bools) -> Ints:
        plan = self._plan
        starts = random_starts(self._scores.shape[1], plan.n_classes, plan.least_size, self._rng)
        if plan.approach is not None:
            flat = self._space(plan.scoring, used, plan.n_classes).landscape.scores(starts) == 0
            slopes = self._space(plan.approach, used, plan.n_classes).landscape
            starts[flat] = slopes.climb(starts[flat])[0]
        return starts

    def _ranking(self, routes: list[Route], used: Bools, n_classes: int) -> list[LocalOptimum]:
        # A verdict stands for as long as the genes that it rests on have not been peeled.
        self._judged = {
            key: optimum
            for key, optimum in self._judged.items()
            if all(used[genes].all() for genes in optimum.best_genes)
        }
        if new := [route for route in routes if route.labels.tobytes() not in self._judged]:
            classes = comparisons(np.array([route.labels for route in new]), n_classes)
            tnom = self.genes.scores(np.concatenate(classes)).reshape(*classes.shape[:2], -1)
            for route, own_classes, own_tnom in zip(new, classes, tnom, strict=True):
                self._judged[route.labels.tobytes()] = self._judge(
                    route, own_classes, own_tnom, used
                )
        optima = [self._judged[route.labels.tobytes()]._replace(route=route) for route in routes]
        return sorted(optima, key=self._plan.merit, reverse=True)

    def _judge(self, route: Route, classes: Bools, tnom: Ints, used: Bools) -> LocalOptimum:
        """Two classes are as far apart as any class's genes put them; the closest two count."""
        variances = self._plan.variances
        best = [
            best_genes(errors, used, self._n_missing, self._scores, variances, in_class)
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
        return LocalOptimum(route, apart, weight, best)


def _supported(routes: list[Route]) -> list[Route]:
    """A partition that no genes support gains none when genes are peeled."""
    return [route for route in routes if route.score > 0]


def _unlike(optima: list[LocalOptimum], most: int) -> Ints:
    kept: list[Ints] = []
    for optimum in optima:
        if len(kept) < most and is_new(optimum.route.labels, kept, 2):
            kept.append(optimum.route.labels)
    return np.array(kept)


class Finding(NamedTuple):
    """One round of the search."""

    labels: Ints
    optimum: LocalOptimum
    used: Bools  # the genes that were left
    supports: list[Support]  # for each class against the rest
    rivals: list[Floats]  # the traces of the round's other local optima


def peel(plan: Plan, pool: Pool) -> Iterator[Finding]:
    """Partitions, for as long as genes support one that is unlike the earlier ones."""
    used = np.ones(len(plan.variances), dtype=bool)
    found: list[Ints] = []
    while used.any():
        optima = pool.optima(used)
        best = next((s for s in optima if is_new(s.route.labels, found, plan.n_classes)), None)
        if best is None:
            return
        labels = _by_size(best.route.labels, pool.genes.values[best.best_genes[0][:1]])
        classes = comparisons(labels[None], plan.n_classes)[0]
        supports = [
            plan.scoring.support(tnom, used, in_class)
            for tnom, in_class in zip(pool.genes.scores(classes), classes, strict=True)
        ]
        yield Finding(
            labels, best, used, supports, [s.route.trace for s in optima if s is not best]
        )
        found.append(labels)
        used = used & ~np.any([support.genes for support in supports], axis=0)


def _by_size(labels: Ints, marker: Floats) -> Ints:
    """Number the classes from the largest. Among equals, the one lower in `marker` is first."""
    sizes = np.bincount(labels)
    levels = np.bincount(labels, np.nansum(marker, axis=0))
    return np.lexsort((levels, -sizes)).argsort()[labels]
