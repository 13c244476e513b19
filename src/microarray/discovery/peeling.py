"""Take the best local optimum, remove the genes that support it, and search again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.markers import Assessment, Assessor
from microarray.discovery.partitions import NEAR_COPY, comparisons, is_new, unlike
from microarray.discovery.score import Scoring, normal_scores
from microarray.discovery.search import (
    MOST_SAMPLES_TO_ENUMERATE,
    SEARCHES,
    Modules,
    Route,
    SearchSpace,
    ascend,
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


@dataclass(eq=False)
class Plan:
    """What the search of the real data and those of the replicates have in common."""

    values: Floats  # genes × samples
    n_classes: int
    least_size: int
    search: str
    score: str
    by_strength: bool  # else local optima are ranked by their score
    origin: str | Ints  # "data", "random" or a partition

    def __post_init__(self) -> None:
        genes, n, is_sharp = SortedGenes(self.values), self.values.shape[1], self.score == "sharp"
        kind = self.origin if isinstance(self.origin, str) else "given"
        self.reassigns = self.by_strength and is_sharp  # the samples, by the best genes
        self.modules = Modules.of(self.values) if kind == "data" else None
        self.scoring = Scoring.of(self.score, n, genes.present)
        # Climbed first from random starts, where `scoring` is flat.
        is_flat = is_sharp and kind == "random"
        self.approach = Scoring.of("plain", n, genes.present) if is_flat else self.scoring
        self.normal_scores = normal_scores(genes.cuts, genes.present)
        self.variances = np.nanvar(self.values, axis=1)
        self.variances /= np.median(self.variances)
        self.all_genes = np.ones(len(self.values), dtype=bool)


class Finding(NamedTuple):
    """A partition: a local optimum, which no single move improves, or else a loose class."""

    assessment: Assessment
    strength: float
    merit: float  # what it is ranked and tested by
    used: Bools  # the genes that peeling had left
    route: Route | None = None
    rivals: Sequence[Floats] = ()  # the traces of the round's other local optima
    p_value: float = np.nan
    gap_p_value: float = np.nan
    null: Floats = np.empty(0)


class Pool:
    """Holds a pool of partitions, and searches on from them as genes are peeled away."""

    def __init__(self, plan: Plan, values: Floats, rng: np.random.Generator) -> None:
        self.genes, self._plan, self._rng = SortedGenes(values), plan, rng
        self._ranked = RankedGenes(self.genes)
        self.assessor = Assessor(self.genes, plan.normal_scores, plan.variances)
        self._assessed: dict[bytes, Assessment] = {}
        self._partitions = self._starts()

    def optima(self, used: Bools) -> list[Finding]:
        """Search on the `used` genes, which must be among those of the last call. Best first."""
        if len(self._partitions) == 0:
            return []
        plan = self._plan
        space = self._space(plan.scoring, used, plan.n_classes)
        return self._ranking(SEARCHES[plan.search](space, self._partitions, self._rng), used)

    def _space(self, scoring: Scoring, used: Bools, n_classes: int) -> SearchSpace:
        shape = n_classes, self._plan.least_size
        chances = scoring.log_chances(used)
        landscape = Landscape(
            self._ranked, used, scoring.caps, chances, *shape, scoring.least_genes
        )
        return SearchSpace(landscape, *shape)

    def _starts(self) -> Ints:
        plan, values, rng = self._plan, self.genes.values, self._rng
        shape = plan.n_classes, plan.least_size
        if not isinstance(plan.origin, str):
            return plan.origin
        if plan.modules is None:
            drawn = random_starts(values.shape[1], *shape, rng)
            if plan.approach is not plan.scoring:
                sharp, plain = (
                    self._space(scoring, plan.all_genes, plan.n_classes).landscape
                    for scoring in (plan.scoring, plan.approach)
                )
                flat = sharp.scores(drawn) == 0
                drawn[flat] = plain.climb(drawn[flat])[0]
            return drawn
        if values.shape[1] <= MOST_SAMPLES_TO_ENUMERATE:
            splits = best_local_optima(self.genes, plan.scoring, plan.least_size)
        else:
            splits = data_starts(values, plan.modules, plan.least_size)
        if plan.n_classes == 2:
            return splits
        routes = ascend(self._space(plan.scoring, plan.all_genes, 2), splits)
        ranked = [best.route.labels for best in self._ranking(routes, plan.all_genes) if best.route]
        splits = np.array(ranked, np.uint8).reshape(-1, values.shape[1])
        splits = unlike(splits, NEAR_COPY, _SPLITS_COMBINED + plan.n_classes)
        self._assessed.clear()
        return combined_starts(splits, values[plan.modules.genes], *shape, rng)

    def _ranking(self, routes: list[Route], used: Bools) -> list[Finding]:
        # A partition that no genes support gains none when genes are peeled.
        routes = [route for route in routes if route.score > 0]
        self._partitions = np.array([route.labels for route in routes])
        # An assessment stands for as long as the genes that it rests on have not been peeled.
        known = self._assessed = {
            key: assessment
            for key, assessment in self._assessed.items()
            if all(used[genes].all() for genes in assessment.best_genes)
        }
        if new := [route.labels for route in routes if route.labels.tobytes() not in known]:
            least_size = self._plan.least_size if self._plan.reassigns else None
            assessments = self.assessor.assess(np.array(new), used, least_size)
            known.update(zip((labels.tobytes() for labels in new), assessments, strict=True))
        optima = []
        for route in routes:
            seen = known[route.labels.tobytes()]
            # Among thousands of genes a few part any small study cleanly, so the score counts too.
            # In full, it would put loose cuts that many genes follow above small, sharp classes.
            strength = seen.separation * seen.weight * route.score**0.5
            merit = strength if self._plan.by_strength else route.score
            optima.append(Finding(seen, strength, merit, used, route))
        return sorted(optima, key=lambda optimum: -optimum.merit)


def peel(plan: Plan, pool: Pool) -> Iterator[Finding]:
    """Partitions, for as long as genes support one that is unlike the earlier ones."""
    used = plan.all_genes
    found: list[Ints] = []
    while used.any():
        optima = pool.optima(used)
        new = (each for each in optima if is_new(each.assessment.labels, found, plan.n_classes))
        if (best := next(new, None)) is None or best.route is None:
            return
        yield best._replace(rivals=[o.route.trace for o in optima if o.route and o is not best])
        found.append(best.assessment.labels)
        classes = comparisons(best.route.labels[None], plan.n_classes)[0]
        supports = [
            plan.scoring.support(tnom, used, in_class).genes
            for tnom, in_class in zip(pool.genes.scores(classes), classes, strict=True)
        ]
        used = used & ~np.any(supports, axis=0)
