"""Take the best local optimum, remove the genes that support it, and search again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.partitions import comparisons, is_new, unlike
from microarray.discovery.score import (
    Scoring,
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
from microarray.discovery.strength import Assessment, Assessor
from microcore.flips import RankedGenes
from microcore.landscape import Landscape
from microcore.tnom import SortedGenes

# Starts for more than two classes combine this many two-class local optima, and one more a class.
_SPLITS_COMBINED = 8


@dataclass(frozen=True, eq=False)
class Plan:
    """What the search of the real data and those of the replicates have in common."""

    n_classes: int
    least_size: int
    search: str
    by_strength: bool  # else local optima are ranked by their score
    calls_anew: bool  # each local optimum's samples are called again from its best genes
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
    assessment: Assessment

    @property
    def strength(self) -> float:
        """Among thousands of genes a few part any small study cleanly, so the score counts too.

        In full, it would put loose cuts that many genes follow above small, sharp classes.
        """
        return self.assessment.separation * self.assessment.weight * self.route.score**0.5


class Pool:
    """Holds a pool of partitions, and searches on from them as genes are peeled away."""

    def __init__(self, plan: Plan, genes: SortedGenes, rng: np.random.Generator) -> None:
        self.genes = genes
        self._plan, self._rng = plan, rng
        self._ranked = RankedGenes(self.genes)
        self.assessor = Assessor(genes, plan.normal_scores, plan.variances)
        self._assessed: dict[bytes, Assessment] = {}
        self._partitions = self._starts()

    def optima(self, used: Bools) -> list[LocalOptimum]:
        """Search on the `used` genes, which must be among those of the last call. Best first."""
        if len(self._partitions) == 0:
            return []
        plan = self._plan
        space = self._space(plan.scoring, used, plan.n_classes)
        routes = _supported(SEARCHES[plan.search](space, self._partitions, self._rng))
        self._partitions = np.array([route.labels for route in routes])
        return self._ranking(routes, used)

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
        splits = np.array([best.route.labels for best in self._ranking(routes, everything)])
        splits = splits[unlike(splits, 2, _SPLITS_COMBINED + plan.n_classes)]
        self._assessed.clear()
        seeds = values[plan.starts.genes]
        return combined_starts(splits, seeds, plan.n_classes, plan.least_size, self._rng)

    def _random_starts(self, used: Bools) -> Ints:
        plan = self._plan
        starts = random_starts(
            self.genes.order.shape[1], plan.n_classes, plan.least_size, self._rng
        )
        if plan.approach is not None:
            flat = self._space(plan.scoring, used, plan.n_classes).landscape.scores(starts) == 0
            slopes = self._space(plan.approach, used, plan.n_classes).landscape
            starts[flat] = slopes.climb(starts[flat])[0]
        return starts

    def _ranking(self, routes: list[Route], used: Bools) -> list[LocalOptimum]:
        # An assessment stands for as long as the genes that it rests on have not been peeled.
        known = self._assessed = {
            key: assessment
            for key, assessment in self._assessed.items()
            if all(used[genes].all() for genes in assessment.best_genes)
        }
        if new := [route.labels for route in routes if route.labels.tobytes() not in known]:
            least_size = self._plan.least_size if self._plan.calls_anew else None
            assessments = self.assessor.assess(np.array(new), used, least_size)
            known.update(zip((labels.tobytes() for labels in new), assessments, strict=True))
        optima = [LocalOptimum(route, known[route.labels.tobytes()]) for route in routes]
        return sorted(optima, key=self._plan.merit, reverse=True)


def _supported(routes: list[Route]) -> list[Route]:
    """A partition that no genes support gains none when genes are peeled."""
    return [route for route in routes if route.score > 0]


class Finding(NamedTuple):
    """A partition of the arrays that were searched."""

    assessment: Assessment
    merit: float  # what it is ranked and tested by
    # A loose class has none of these, since it is not found by a round of peeling.
    optimum: LocalOptimum | None = None
    used: Bools | None = None  # the genes that were left
    rivals: Sequence[Floats] = ()  # the traces of the round's other local optima


def peel(plan: Plan, pool: Pool) -> Iterator[Finding]:
    """Partitions, for as long as genes support one that is unlike the earlier ones."""
    used = np.ones(len(plan.variances), dtype=bool)
    found: list[Ints] = []
    while used.any():
        optima = pool.optima(used)
        new = (each for each in optima if is_new(each.assessment.labels, found, plan.n_classes))
        if (best := next(new, None)) is None:
            return
        rivals = [other.route.trace for other in optima if other is not best]
        yield Finding(best.assessment, plan.merit(best), best, used, rivals)
        found.append(best.assessment.labels)
        classes = comparisons(best.route.labels[None], plan.n_classes)[0]
        supports = [
            plan.scoring.support(tnom, used, in_class).genes
            for tnom, in_class in zip(pool.genes.scores(classes), classes, strict=True)
        ]
        used = used & ~np.any(supports, axis=0)
