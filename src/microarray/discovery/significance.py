"""P-values that allow for the search: the same search, on replicates without classes."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats
from microarray.core.parallel import Progress, map_chunks
from microarray.discovery.explorer import Explorer, Plan
from microarray.discovery.peeling import Finding
from microarray.discovery.rotation import Rotations
from microarray.stats.permutations import stream
from microcore.tnom import SortedGenes


class _Null(NamedTuple):
    plan: Plan
    rotations: Rotations
    gene_sets: list[Bools]  # the genes that were left for each partition
    root: int


def rotation_test(
    plan: Plan,
    rotations: Rotations,
    findings: Sequence[Finding],
    replicates: int,
    root: int,
    n_jobs: int | None,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """Each finding's p-value, and replicates × findings of the best merit in each replicate."""
    observed = np.array([plan.merit(finding.summit) for finding in findings])
    null = _Null(plan, rotations, [finding.used for finding in findings], root)
    enough = _enough_to_stop(replicates)
    drawn, beaten = [], 0
    work = map_chunks(_best_merits, null, range(replicates), n_jobs, progress, "Replicates")
    with closing(work):
        for merits in work:
            drawn.append(merits)
            # No later p-value can be under the first one.
            if (beaten := beaten + int(_as_good(merits, observed)[0])) == enough:
                break
    return sequential_p_values(_as_good(np.array(drawn), observed), replicates), np.array(drawn)


def sequential_p_values(as_good: Bools, replicates: int) -> Floats:
    """Besag and Clifford's (1991) p-value for each column, then their running maximum.

    A column stops at its h-th replicate that is as good, the l-th of all, with p = h / l.
    """
    enough = _enough_to_stop(replicates)
    counts = as_good.cumsum(axis=0)
    stopped = enough / ((counts >= enough).argmax(axis=0) + 1)
    p_values = np.where(counts[-1] >= enough, stopped, (counts[-1] + 1) / (len(counts) + 1))
    return np.maximum.accumulate(p_values)


def _enough_to_stop(replicates: int) -> int:
    """With this many replicates as good, p is above 0.1 whatever the others bring."""
    return max(5, replicates // 10 + 1)


def _as_good(merits: Floats, observed: Floats) -> Bools:
    # The margin keeps rounding from breaking a tie against the null.
    return merits >= observed - 1e-9 * (1 + np.abs(observed))


def _best_merits(null: _Null, replicate: int) -> Floats:
    rng = stream(null.root, 1, replicate)
    explorer = Explorer(null.plan, SortedGenes(null.rotations.draw(rng)), rng)
    rounds = (explorer.summits(used) for used in null.gene_sets)
    return np.array([null.plan.merit(summits[0]) if summits else -np.inf for summits in rounds])
