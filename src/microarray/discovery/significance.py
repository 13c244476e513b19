"""Tests of a partition: the same search on rotations that hold no classes, and the gap test."""

from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.parallel import map_chunks, progress_reporter
from microarray.discovery.algebra import components, precision, random_frame
from microarray.discovery.loose import LooseSearch
from microarray.discovery.markers import Markers
from microarray.discovery.peeling import Finding, Plan, Pool
from microarray.discovery.score import untied_scores
from microarray.stats.moments import medians
from microarray.stats.permutations import Draws, stream
from microarray.stats.sequential import HOPELESS, SequentialTest
from microcore.sorting import sort_rows
from microcore.tnom import SortedGenes

_IMPUTING_SWEEPS = 5
# In median absolute residuals, which makes it the usual 1.345 standard deviations.
_HUBER_LIMIT, _ROBUST_ROUNDS = 2, 5
_SIMULATIONS = 999
_LEAST_SIZE = 2  # of a side, to have a variance


@dataclass(frozen=True, eq=False)
class Rotations:
    """Random rotations of the samples that fix the mean (Langsrud 2005).

    A rotation makes all noise normal. Genes with heavy-tailed noise follow a gradient more closely
    in most samples than that allows, so each gene then gets its own residuals back.
    """

    factors: Floats  # genes × the leading axes of the normal scores
    rest: Floats  # genes × the other axes
    sorted_residuals: Floats  # genes × samples: what the factors leave; missing values last
    sorted_values: Floats
    missing: Bools

    @classmethod
    def of(cls, genes: SortedGenes) -> Self:
        """Of the genes' normal scores."""
        scores, missing = untied_scores(genes), np.isnan(genes.values)
        if missing.any():
            scores = _imputed(scores, missing)
        loadings, axes = components(scores)
        factors = _robust_loadings(scores, axes)
        residuals = scores - factors @ axes
        return cls(
            factors,
            loadings[:, len(axes) :].copy(),
            np.sort(np.where(missing, np.nan, residuals)),
            np.sort(genes.values),
            missing,
        )

    def draw(self, rng: np.random.Generator) -> Floats:
        """Each gene's own values, in the order of a rotation, and its own missing ones."""
        count = self.factors.shape[1]
        frame = random_frame(self.sorted_values.shape[1], count + self.rest.shape[1], rng).T
        rotated = self.rest @ frame[count:]
        rotated[self.missing] = np.nan
        _replace_in_order(rotated, self.sorted_residuals)
        rotated += self.factors @ frame[:count]
        _replace_in_order(rotated, self.sorted_values)
        return rotated


def _robust_loadings(scores: Floats, axes: Floats) -> Floats:
    """Huber's regression of each gene on orthonormal axes.

    Least squares would let a gene's wild values flatten its slope, and so blur its replicates.
    """
    loadings = scores @ axes.T
    for _ in range(_ROBUST_ROUNDS):
        residuals = scores - loadings @ axes
        limits = _HUBER_LIMIT * medians(np.abs(residuals), axis=1)[:, None]
        loadings += residuals.clip(-limits, limits) @ axes.T
    return loadings


def _replace_in_order(rows: Floats, sorted_values: Floats) -> None:
    """Twice as fast as `np.put_along_axis`, which saves a tenth of the test's time."""
    order = sort_rows(rows)[0]
    rows.ravel()[order + rows.shape[1] * np.arange(len(rows))[:, None]] = sorted_values


def _imputed(scores: Floats, missing: Bools) -> Floats:
    """Fill each sample's missing values by ridge regression on the other samples, again and again.

    Filling with the mean would weaken the correlations, and so the replicates' best partitions.
    """
    for _ in range(_IMPUTING_SWEEPS):
        inverse = precision(scores)
        for sample in np.flatnonzero(missing.any(axis=0)):
            rows = np.flatnonzero(missing[:, sample])
            scores[rows, sample] -= scores[rows] @ inverse[sample] / inverse[sample, sample]
        scores -= scores.mean(axis=1, keepdims=True)
    return scores


class Null(NamedTuple):
    """What a replicate's search needs."""

    plan: Plan
    rotations: Rotations
    gene_sets: list[Bools]  # the genes that were left in each round of peeling
    loose: LooseSearch | None


def rotation_test(
    findings: list[Finding], null: Null, test: SequentialTest, run: Draws
) -> tuple[Floats, Floats]:
    """Each finding's p-value, and replicates × findings of the merit that it was compared with.

    The findings are the rounds of peeling, then the loose classes from the best.
    """
    observed = np.array([finding.merit for finding in findings])
    n_rounds = len(null.gene_sets)
    table = _replicates(observed, null, test, run)
    p_values = map(test.p_values, _by_kind(table, observed, n_rounds))
    return np.concatenate(list(p_values)), table[:, _merit_columns(len(findings), n_rounds)]


def _merit_columns(n_findings: int, n_rounds: int) -> Ints:
    """Each round has a column of merits, and all loose classes share the last."""
    return np.minimum(np.arange(n_findings), n_rounds)


def _by_kind(table: Floats, observed: Floats, n_rounds: int) -> list[Bools]:
    """For the rounds and for the loose classes: which replicates did as well as each."""
    columns = _merit_columns(len(observed), n_rounds)
    as_good = _is_rival(table[:, columns], observed)
    if 0 < n_rounds < len(observed):
        # A finding must also beat the other kind's best, each on the scale of its own replicates.
        pooled = np.vstack([observed[: n_rounds + 1], table])
        pooled = np.maximum(pooled, np.min(pooled, axis=0, where=pooled > -np.inf, initial=0) - 1)
        middle = np.nanmedian(pooled, axis=0)
        spread = np.nanmean(np.abs(pooled - middle), axis=0) + 1e-12
        rivals = ((pooled[1:] - middle) / spread)[:, np.where(columns < n_rounds, n_rounds, 0)]
        as_good |= _as_good(rivals, (observed - middle[columns]) / spread[columns])
    return np.hsplit(as_good, [n_rounds])


def _replicates(observed: Floats, null: Null, test: SequentialTest, run: Draws) -> Floats:
    """Replicates × the rounds' merits and the loose one, NaN where a test had already stopped.

    No p-value is under an earlier one of its kind, so a hopeless round ends those after it too.
    """
    drawn: list[Floats] = []
    n_rounds = n_open = len(null.gene_sets)
    best = observed[: n_rounds + 1]
    beaten, firsts = np.zeros(len(best)), [0, n_rounds % len(best)]
    with progress_reporter(run.progress, test.planned, "Replicates") as report:
        while left := range(len(drawn), test.planned):
            shared = null, n_open, run.rng
            with closing(map_chunks(_best_merits, shared, left, run.n_jobs)) as work:
                for merits in work:
                    drawn.append(merits)
                    report(len(drawn))
                    beaten += _is_rival(merits[: len(best)], best)
                    is_hopeless = beaten >= test.enough
                    if is_hopeless[firsts].all() or (
                        test.ends_unbeaten
                        and all(map(test.has_ended, _by_kind(np.array(drawn), observed, n_rounds)))
                    ):
                        return np.array(drawn)
                    # The first round always goes on, since the loose classes must beat it.
                    if n_open > 1 and is_hopeless[:n_open].any():
                        n_open = max(1, int(is_hopeless.argmax()))
                        break
    return np.array(drawn)


def _is_rival(merits: Floats, observed: Floats) -> Bools:
    """Without a gap there are no classes, however much worse the replicates do."""
    return _as_good(merits, observed) | (observed <= 0)


def listing_order(p_values: Floats, merits: Floats, n_rounds: int) -> Ints:
    """By p-value, then by merit. After the first, the hopeless rounds of peeling come last.

    Far from significance, a cluster is more often a class than the cut of a few genes is.
    """
    order = np.lexsort((-merits, np.nan_to_num(p_values)))
    is_last = (p_values[order] > HOPELESS) & (order < n_rounds)
    is_last[:1] = False
    return order[np.argsort(is_last, kind="stable")]


def _as_good(merits: Floats, observed: Floats) -> Bools:
    # The margin keeps rounding from breaking a tie against the null.
    return merits >= observed - 1e-9 * (1 + np.abs(observed))


def _best_merits(shared: tuple[Null, int, int], replicate: int) -> Floats:
    null, n_open, root = shared
    rng, merits = stream(root, 1, replicate), []
    if null.gene_sets:
        pool = Pool(null.plan, null.rotations.draw(rng), rng)
        rounds = (pool.optima(used) for used in null.gene_sets[:n_open])
        merits = [optima[0].merit if optima else -np.inf for optima in rounds]
        merits += [np.nan] * (len(null.gene_sets) - n_open)
    if null.loose:
        merits.append(null.loose.best_of_replicate(stream(root, 3, replicate)))
    return np.array(merits)


def gap_p_values(values: Floats, labels: Ints) -> dict[tuple[int, int], float]:
    """For each two classes, on the axis of their markers among genes × samples."""
    p_values = {}
    for first, second in combinations(np.unique(labels).tolist(), 2):
        in_pair = np.isin(labels, [first, second])
        in_class = labels[in_pair] == second
        positions = Markers(values if in_pair.all() else values[:, in_pair]).axis(in_class)
        p_values[first, second] = gap_p_value(positions, in_class)
    return p_values


def gap_p_value(positions: Floats, in_class: Bools) -> float:
    """How often a gradient's best cut is as clean as that between the class and the lower samples.

    The p-value is the largest under a uniform, a normal and an exponential gradient.
    """
    n, n_lower = len(positions), np.count_nonzero(~in_class)
    if min(n_lower, n - n_lower) < _LEAST_SIZE:
        return 1.0
    # A few samples may lie on the other side of the gap than their class does.
    is_near = np.abs(_cuts(n) - n_lower) <= min(n_lower, n - n_lower) // 4
    observed = _distances(positions)
    as_clean = max(
        np.count_nonzero(best >= ((observed - mean) / sd)[:, is_near].max())
        for mean, sd, best in _gradients(n)
    )
    return (int(as_clean) + 1) / (_SIMULATIONS + 1)


def _cuts(n: int) -> Floats:
    return np.arange(_LEAST_SIZE, n - _LEAST_SIZE + 1.0)


def _distances(positions: Floats) -> Floats:
    """For each cut, two distances between its sides, in the larger SD, on a nearly normal scale.

    That between the means (Ashman, Bird and Zepf 1994) sees classes whose edges touch. That between
    the edges sees a gap where one side holds several classes.
    """
    ordered, sizes = np.sort(positions), _cuts(positions.shape[-1])
    inner = slice(_LEAST_SIZE - 1, -_LEAST_SIZE)
    sides = np.array([ordered, ordered[..., ::-1]])
    means = sides.cumsum(axis=-1)[..., inner] / sizes
    variances = ((sides**2).cumsum(axis=-1)[..., inner] - sizes * means**2) / (sizes - 1)
    sd = np.sqrt(np.maximum(variances[0], variances[1, ..., ::-1]).clip(1e-12))
    between_means = (means[1, ..., ::-1] - means[0]).clip(1e-12) / sd
    between_edges = np.diff(ordered)[..., 1:-1] / sd
    return np.stack([np.log(between_means), np.cbrt(between_edges)], axis=-2)


@lru_cache(maxsize=16)
def _gradients(n: int) -> list[tuple[Floats, Floats, Floats]]:
    """By shape: the mean and SD of each cut's distances, and each simulation's best z-score."""
    rng, size, nulls = np.random.default_rng(0), (_SIMULATIONS, n), []
    skewed = rng.exponential(size=size)
    for positions in rng.random(size), rng.normal(size=size), skewed, -skewed:
        distances = _distances(positions)
        mean, sd = distances.mean(axis=0), distances.std(axis=0)
        nulls.append((mean, sd, ((distances - mean) / sd).max(axis=(1, 2))))
    return nulls
