"""P-values that allow for the search: the same search, on rotations that hold no classes."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from microarray.core.arrays import Bools, Floats
from microarray.core.parallel import Progress, map_chunks
from microarray.discovery.peeling import Finding, Plan, Pool
from microarray.discovery.score import in_sample_order
from microarray.stats.permutations import stream
from microcore.sorting import sort_rows
from microcore.tnom import SortedGenes

_IMPUTING_SWEEPS = 5


@dataclass(frozen=True, eq=False)
class Rotations:
    """Random rotations of the samples that fix the mean (Langsrud 2005)."""

    loadings: Floats  # genes × dimensions, with the inner products of the genes' normal scores
    sorted_values: Floats  # genes × samples, with the missing values last
    missing: Bools | None

    @classmethod
    def of(cls, genes: SortedGenes, normal_scores: Floats) -> Self:
        """`normal_scores` are by place in each gene's sorted values."""
        from scipy.linalg import helmert

        scores, missing = in_sample_order(genes, normal_scores), np.isnan(genes.values)
        if missing.any():
            scores = _imputed(scores, missing)
        n_genes, n = scores.shape
        if n_genes >= n - 1:
            loadings = scores @ helmert(n).T
        else:
            # With few genes and many samples, only a few directions need turning.
            squares, axes = np.linalg.eigh(scores @ scores.T)
            loadings = axes * np.sqrt(squares * (squares > 1e-10)) @ axes.T
        sorted_values = np.take_along_axis(genes.values, genes.order, axis=1)
        return cls(loadings, sorted_values, missing if missing.any() else None)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Each gene's own values and missing values, with the values in the order of a rotation."""
        n_genes, n = self.sorted_values.shape
        noise = rng.standard_normal((n, self.loadings.shape[1]))
        frame, triangle = np.linalg.qr(noise - noise.mean(axis=0))
        rotated = self.loadings @ (frame * np.sign(np.diag(triangle))).T
        if self.missing is not None:
            rotated[self.missing] = np.nan
        order = sort_rows(rotated)[0]
        rotated.ravel()[order + n * np.arange(n_genes)[:, None]] = self.sorted_values
        return rotated


def _imputed(scores: Floats, missing: Bools) -> Floats:
    """Fill each sample's missing values by ridge regression on the other samples, again and again.

    Filling with the mean would weaken the correlations, and so the replicates' best partitions.
    """
    n_genes, n = scores.shape
    for _ in range(_IMPUTING_SWEEPS):
        covariance = scores.T @ scores * (n / n_genes)
        # The constant leaves each gene's mean free.
        precision = np.linalg.inv(covariance + (0.05 + n / n_genes) * np.eye(n) + 1e3)
        for sample in np.flatnonzero(missing.any(axis=0)):
            rows = np.flatnonzero(missing[:, sample])
            scores[rows, sample] -= scores[rows] @ precision[sample] / precision[sample, sample]
        scores -= scores.mean(axis=1, keepdims=True)
    return scores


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
    observed = np.array([plan.merit(finding.optimum) for finding in findings])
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
    pool = Pool(null.plan, SortedGenes(null.rotations.draw(rng)), rng)
    rounds = (pool.optima(used) for used in null.gene_sets)
    return np.array([null.plan.merit(optima[0]) if optima else -np.inf for optima in rounds])
