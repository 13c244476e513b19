"""Take the best partition, remove the genes that support it, and search again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.explorer import Explorer, Plan, Summit
from microarray.discovery.partitions import comparisons, is_new
from microarray.discovery.score import Support


class Finding(NamedTuple):
    """One round of the search."""

    labels: Ints
    summit: Summit
    used: Bools  # the genes that were left
    supports: list[Support]  # for each class against the rest
    rivals: list[Floats]  # the traces of the round's other summits


def peel(plan: Plan, explorer: Explorer) -> Iterator[Finding]:
    """Partitions, for as long as genes support one that is unlike the earlier ones."""
    used = np.ones(len(plan.variances), dtype=bool)
    found: list[Ints] = []
    while used.any():
        summits = explorer.summits(used)
        best = next((s for s in summits if is_new(s.route.labels, found, plan.n_classes)), None)
        if best is None:
            return
        labels = _by_size(best.route.labels, explorer.genes.values[best.best_genes[0][:1]])
        classes = comparisons(labels[None], plan.n_classes)[0]
        supports = [
            plan.scoring.support(tnom, used, in_class)
            for tnom, in_class in zip(explorer.genes.scores(classes), classes, strict=True)
        ]
        yield Finding(
            labels, best, used, supports, [s.route.trace for s in summits if s is not best]
        )
        found.append(labels)
        used = used & ~np.any([support.genes for support in supports], axis=0)


def _by_size(labels: Ints, marker: Floats) -> Ints:
    """Number the classes from the largest. Among equals, the one lower in `marker` is first."""
    sizes = np.bincount(labels)
    levels = np.bincount(labels, np.nansum(marker, axis=0))
    return np.lexsort((levels, -sizes)).argsort()[labels]
