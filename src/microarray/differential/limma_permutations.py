"""Which designs need permutations for limma's error rates, and those rates."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.parallel import map_chunks, map_slices
from microarray.differential.findings import Criterion
from microarray.differential.permuted_f import PermutedF, distinct_rows, variance_ratio, weights_of
from microarray.stats.contingency import cross_counts
from microarray.stats.linear_model import LinearModel
from microarray.stats.moments import quotient
from microarray.stats.permutations import (
    Draws,
    PermutationPlan,
    enough_permutations,
    expected_false,
    plan_permutations,
    rising_bars,
    step_down,
)
from microarray.stats.subjects import means_by
from microcore.permutations import count_reaching

_MOST_SKEW = 0.16
_MOST_KURTOSIS = 0.02
# Up to this much more variance than pooling gives, p = 0.001 is less than twice too small.
MOST_VARIANCE_RATIO = 1.1
_REWEIGHTINGS = 5
# Permutations give the q-values if they can reach half of the usual FDR.
_PERMUTABLE_P = 0.025
_CHECK_PERMUTATIONS = 199
_NUMBERS_PER_CHUNK = 500_000
_LEAST_PER_CHUNK, _MOST_PER_CHUNK = 4, 250


def permuted(
    model: LinearModel, genes: Bools, trend: bool, robust: bool, run: Draws, always: bool
) -> "PermutedModel | None":
    """The permutations of a design that needs them or, if `always`, of any that has some."""
    plain, is_balanced, noise = model.independent, _is_balanced(model.independent), None
    if not is_balanced or np.ptp(model.study.sizes):
        noise = _sample_variances(plain, genes)
        ratio = np.mean(plain.basis[-plain.n_tested :] ** 2 @ noise)
        noise = None if is_balanced and ratio <= MOST_VARIANCE_RATIO else noise
    if (noise is None and not always) or least_p_value(plain) == 1:
        return None
    return PermutedModel(plain, genes, trend, robust, noise, run)


def _sample_variances(model: LinearModel, genes: Bools) -> Floats:
    """Each sample's variance against the pooled one, if it is the same multiple in all genes."""
    places, df = np.flatnonzero(genes), 1 - np.einsum("ps,ps->s", model.basis, model.basis)
    basis, groups = model.absorbed
    squares = np.empty((len(df), len(places)), order="F")
    used = np.empty_like(squares, dtype=bool)

    def fit(values: Floats) -> Floats:
        fitted = basis.T @ (basis @ values)
        return fitted if groups is None else fitted + means_by(values, groups)[groups]

    def fill(some: slice) -> None:
        values = model.study.matrix.values[:, places[some]]
        if model.weights is None and not np.isnan(values).any():
            squares[:, some], used[:, some] = (values - fit(values)) ** 2, True
            return
        weights = weights_of(model, places[some])
        weights /= weights.max(axis=0)
        values = np.where(weights > 0, values, np.nanmean(values, axis=0))
        fitted = fit(values)
        for _ in range(_REWEIGHTINGS if weights.min() < 1 else 0):  # towards the weighted fit
            fitted += fit(weights * (values - fitted))
        squares[:, some], used[:, some] = weights * (values - fitted) ** 2, weights > 0

    map_slices(fill, len(places), len(df), 1)
    # The df are those of a complete gene, so the emptier genes are left out.
    n_present = np.count_nonzero(used, axis=0)
    is_counted = (n_present >= np.median(n_present)) & squares.any(axis=0)
    gene_df = np.full(len(places), df.sum())
    sample_df = df * (df > 1e-9) * np.count_nonzero(is_counted)
    if not used.all():
        used &= is_counted
        gene_df, sample_df = np.einsum("s,sg->g", df, used), df * (df > 1e-9) * used.sum(axis=1)
    variances = np.ones(len(df))
    for _ in range(2):  # the second time, noisy samples no longer set each gene's scale
        scales = np.where(is_counted, quotient(gene_df, 1 / variances @ squares), 0)
        variances = quotient(squares @ scales, sample_df)
        variances = np.where((sample_df > 0) & (variances > 1e-9), variances, 1)
    return variances * (df.sum() / (df @ variances))


def _is_balanced(model: LinearModel) -> bool:
    """Whether t and F keep their tails when the errors are skewed or heavy-tailed.

    An effect is a weighted sum of samples. With the weights a of unit length, the errors'
    skewness enters t's distribution in proportion to Σa³, and their kurtosis to Σa⁴ − 3/n
    (the first terms of its Edgeworth expansion). For equal groups neither is above 0.
    """
    weights = model.basis[-1]
    # A sample that is fitted exactly, such as one without its partner, adds nothing.
    n = np.count_nonzero((model.basis**2).sum(axis=0) < 1 - 1e-9)
    if model.n_tested > 1:
        weights = _least_balanced_comparison(model)
        weights /= np.linalg.norm(weights)
        n = np.count_nonzero(np.abs(weights) > 1e-9)
    skew, kurtosis = abs(np.sum(weights**3)), np.sum(weights**4) - 3 / n
    return bool(skew <= _MOST_SKEW and kurtosis <= _MOST_KURTOSIS)


def _least_balanced_comparison(model: LinearModel) -> Floats:
    """The samples' weights in the comparison of an F's smallest group with its largest."""
    codes, sizes = model.study.codes, model.study.sizes
    if len(sizes) > 1:
        smallest, largest = np.argsort(sizes, kind="stable")[[0, -1]]
        return (codes == smallest) / sizes[smallest] - (codes == largest) / sizes[largest]
    # Where no groups are named, a sample's leverage tells how small its group is.
    tested = model.basis[-model.n_tested :]
    leverage = (tested**2).sum(axis=0)
    rarest = tested[:, leverage.argmax()]
    other = np.where(rarest @ tested < 1e-9, leverage, np.inf).argmin()
    return (rarest - tested[:, other]) @ tested


def least_p_value(model: LinearModel, weights: Floats | None = None, free: bool = False) -> float:
    """The least p-value of permuting the groups that have a weight, in blocks unless `free`."""
    codes = model.study.codes if model.study.labels[1:] else distinct_rows(model)[1]
    blocks = np.zeros_like(codes) if model.blocks is None or free else model.blocks
    if weights is not None:
        codes, blocks = codes[weights[codes] != 0], blocks[weights[codes] != 0]
    counts = cross_counts(codes, blocks)
    mixed = counts[np.unique(codes)][:, np.count_nonzero(counts, axis=0) > 1]
    if not mixed.size:
        return 1.0
    # Groups of the same sizes can trade names without changing a two-sided statistic.
    alike = np.unique(mixed[mixed.any(axis=1)], axis=0, return_counts=True)[1]
    return math.prod(map(math.factorial, alike)) / plan_permutations(codes, 1, 0, blocks).distinct


class PermutedModel:
    """The error rates of the tested `genes`, from permutations of the design.

    `noise` is each sample's relative variance, where the design is unbalanced.
    """

    def __init__(
        self, model: LinearModel, genes: Bools, trend: bool, robust: bool, noise: Any, run: Draws
    ) -> None:
        self.model, self.noise, self.run = model, noise, run
        self._fitted, tested = (genes, trend, robust), model.basis[-model.n_tested :]
        self.codes = distinct_rows(model)[1]
        self.variance_ratio = 1.0 if noise is None else float(variance_ratio(tested, noise))
        self.adjustment = "permutations" if least_p_value(model) <= _PERMUTABLE_P else "checked BH"
        self.adjustment = "BH" if noise is None else self.adjustment

    @cached_property
    def statistic(self) -> PermutedF:
        return PermutedF(self.model, *self._fitted, self.noise, self.run.n_jobs)

    def release(self) -> None:
        """Free the copy of the values. Another criterion makes it anew."""
        vars(self).pop("statistic", None)

    def serves(self, fdr: float) -> bool:
        """Whether the q-values of the usual FDR are those of this one too."""
        count = self.run.permutations
        return self.adjustment == "permutations" and enough_permutations(count, fdr) == count

    def adjusted(self, sizes: Floats, criterion: Criterion) -> Floats:
        """Each gene's least error rate, given its |t| or √F.

        The FDR pools all genes' false calls, and the FWER is Westfall and Young's step-down maxT.
        """
        plan = self._plan(enough_permutations(self.run.permutations, criterion.level))
        null, rising = self.statistic, np.argsort(sizes)
        if criterion.fold_change is not None:
            null = null.without(math.log2(criterion.fold_change))
        bars, back = rising_bars(sizes[rising]), np.argsort(rising)
        if criterion.error_rate == "FWER":
            reaching = sum(
                self._map(null, plan, _count_maxima, rising, bars), np.zeros(len(bars) + 1)
            )
            p = plan.p_value(reaching[1:].clip(plan.exact)) / plan.p_value(reaching[0])
            return step_down(p)[back]
        reaching = sum(self._map(null, plan, _count, bars), np.zeros(len(bars) + 1))
        called = count_reaching(sizes, bars)
        # All permutations include the real labels, whatever rounding makes of them.
        false = np.maximum(reaching[1:], called) if plan.exact else reaching[1:]
        false_share = expected_false(false, reaching[0], called, plan) / called
        return np.minimum.accumulate(np.minimum(false_share, 1))[back]

    def checked(self, adjusted: Floats, level: float) -> Floats:
        """Adjusted p-values, raised to the check's own if their list at this level fails it."""
        # A small study has too few permutations to reach the level, so being unbeaten is enough.
        p, is_unbeaten = self.check if (adjusted <= level).any() else (0, True)
        return adjusted if is_unbeaten or p <= level else np.maximum(adjusted, p)

    @cached_property
    def check(self) -> tuple[float, bool]:
        """The p-value of the real list's strength, and whether no permutation's is greater."""
        plan = self._plan(_CHECK_PERMUTATIONS)
        real, groups = self.statistic.strengths(self.codes[None])[0], self.model.study.codes
        parts = self._map(self.statistic, plan, _strengths, real, groups)
        gains = np.concatenate(list(parts)) - real
        gains, rounding = gains[~np.isnan(gains)], 1e-6 * (1 + abs(real))
        p = plan.p_value(np.sum(gains >= -rounding)) / plan.p_value(len(gains))
        return float(p), not (gains > rounding).any()

    def _plan(self, permutations: int) -> PermutationPlan:
        return plan_permutations(self.codes, permutations, self.run.rng, self.model.blocks)

    def _map(
        self, null: PermutedF, plan: PermutationPlan, work: Callable[..., Any], *given: Any
    ) -> Iterator[Any]:
        k = len(null.tested)
        numbers = k * (len(null.residuals) + len(null.weighted) * (len(null.nuisance) + k))
        size = int(np.clip(_NUMBERS_PER_CHUNK // numbers, _LEAST_PER_CHUNK, _MOST_PER_CHUNK))
        shared, chunks = (null, plan, *given), plan.chunks(size)
        return map_chunks(work, shared, chunks, self.run.n_jobs, self.run.progress, "limma")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"run": self.run._replace(progress=None)}  # it may not pickle


def _count(shared: Any, chunk: range) -> Ints:
    """How many statistics are defined, then how many reach each bar."""
    null, plan, bars = shared
    return count_reaching(null.moderated_f(plan.draw(chunk))[0], np.append(0, bars**2))


def _count_maxima(shared: Any, chunk: range) -> Ints:
    """How many permutations are defined, then in how many a gene or a weaker one is at its bar."""
    null, plan, rising, bars = shared
    maxima = np.fmax.accumulate(null.moderated_f(plan.draw(chunk))[0].take(rising, axis=1), axis=1)
    return np.append(np.sum(maxima[:, -1] >= 0), np.sum(maxima >= bars**2, axis=0))


def _strengths(shared: Any, chunk: range) -> Floats:
    """Covariates make a group's rows differ. To reorder those is no way to beat the real list."""
    null, plan, real, groups = shared
    strengths = null.strengths(drawn := plan.draw(chunk))
    group_of_row = groups[np.unique(plan.codes, return_index=True)[1]]
    if not groups.any() or (group_of_row[plan.codes] != groups).any():
        return np.asarray(strengths)
    _, firsts, which = np.unique(groups, return_index=True, return_inverse=True)
    keeps_groups = (group_of_row[drawn] == group_of_row[drawn][:, firsts[which]]).all(axis=1)
    return np.where(keeps_groups, np.minimum(strengths, real), strengths)
