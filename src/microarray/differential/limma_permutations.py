"""limma's statistic under permutation, for inference that does not rest on normal errors.

The tested columns, freed of the covariates, are permuted (Smith's scheme in Winkler et al.
2014). The covariates are fitted once, so that a batch of permutations is a matrix product.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.parallel import Progress, map_chunks
from microarray.stats.distributions import f_upper, f_with_upper
from microarray.stats.linear_model import LinearModel
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.permutations import (
    PermutationPlan,
    enough_permutations,
    expected_false,
    just_below,
    plan_permutations,
    rising_bars,
    step_down,
)
from microarray.stats.variance_prior import Prior, log_moments, priors_by_row, variance_floor
from microcore.least_squares import Fits
from microcore.permutations import count_reaching

_CHECK_PERMUTATIONS = 199
_NUMBERS_PER_CHUNK = 500_000
_LEAST_PER_CHUNK, _MOST_PER_CHUNK = 4, 250
# A direction that keeps less than this share of its squared length is aliased.
_ALIASED = 1e-10
# Up to so many nuisance terms, loops along the genes beat a matrix product for each gene.
_FEW_TERMS = 6
# A list's strength counts the genes up to this q-value, among those up to about this p-value.
_STRONG_Q, _STRONG_P = 0.05, 0.01
# What an on/off gene adds to a list's strength, against any other gene.
_ON_OFF_SHARE = 0.1


class Check(NamedTuple):
    """How the strength of limma's list compares with that of the permutations' lists."""

    p_value: float
    unbeaten: bool


class Run(NamedTuple):
    permutations: int
    rng: int
    n_jobs: int | None
    progress: Progress


@dataclass(frozen=True, eq=False)
class PermutedModel:
    """The tested genes, ready for any permutation of the design."""

    residuals: Floats  # genes × samples: free of the nuisance, and multiplied by the weights
    squares: Floats  # their weighted sums of squares
    is_on_off: Bools
    weighted: Ints  # the genes that have weights or missing values
    weights: Floats  # theirs, with 0 where a value is missing
    whitening: Floats  # for each of those, what makes the nuisance orthonormal again
    nuisance: Floats
    rows: Floats  # the distinct rows of the tested columns
    codes: Ints  # each sample's row
    groups: Ints | None  # each sample's group, if the model names any
    blocks: Ints | None
    unit_effect: float  # the effect of a coefficient of 1, where one column is tested
    residual_df: Floats
    fixed_prior: Prior | None  # one with a trend or outliers, which is too slow to fit again
    floor: float  # of the variances
    noise: Floats | None  # each sample's relative variance, if the statistics allow for it
    run: Run

    def suffices(self, level: float) -> bool:
        """Whether the usual number of permutations can give a list at this level."""
        return enough_permutations(self.run.permutations, level) == self.run.permutations

    def without(self, least: float) -> "PermutedModel":
        """With up to `least` taken off each gene's effect, as a test of a fold change allows.

        Left in, that effect would stand in for the noise, and hide its tails from the null.
        """
        column = self.rows[self.codes, 0]
        whitened = self.whitening @ ((self.weights * column) @ self.nuisance.T)[:, :, None]
        fitted = (self.whitening * whitened).sum(axis=1) @ self.nuisance
        own = np.tile(column, (len(self.residuals), 1))
        own[self.weighted] = self.weights * (column - fitted)
        products, lengths = self.residuals @ column, own @ column
        taken = np.clip(products / lengths, -least / self.unit_effect, least / self.unit_effect)
        squares = self.squares - taken * (2 * products - taken * lengths)
        return replace(self, residuals=self.residuals - taken[:, None] * own, squares=squares)

    def q_values(self, sizes: Floats, fdr: float) -> Floats:
        """Each gene's least FDR, given its |t| or √F. All genes' false calls are pooled."""
        plan = self._plan(enough_permutations(self.run.permutations, fdr))
        rising = np.argsort(sizes)
        bars = rising_bars(sizes[rising])
        reaching = sum(self._map(_count, np.append(0, bars**2), plan), np.zeros(len(bars) + 1))
        called = count_reaching(sizes, bars)
        # All permutations include the real labels, whatever rounding makes of them.
        false = np.maximum(reaching[1:], called) if plan.exact else reaching[1:]
        false_share = expected_false(false, reaching[0], called, plan) / called
        q = np.empty(len(sizes))
        q[rising] = np.minimum.accumulate(np.minimum(false_share, 1))
        return q

    def fwer(self, sizes: Floats, level: float) -> Floats:
        """Each gene's least family-wise error rate, by Westfall and Young's step-down maxT."""
        plan = self._plan(enough_permutations(self.run.permutations, level))
        rising = np.argsort(sizes)
        counts = self._map(_count_maxima, (rising, just_below(sizes[rising])), plan)
        reaching = sum(counts, np.zeros(len(sizes) + 1))
        fwer = np.empty(len(sizes))
        fwer[rising] = step_down(
            plan.p_value(reaching[1:].clip(plan.exact)) / plan.p_value(reaching[0])
        )
        return fwer

    def checked(self, adjusted: Floats, level: float) -> Floats:
        """Adjusted p-values, raised to the check's own if their list at this level fails it."""
        # A small study has too few permutations to reach the level, so being unbeaten is enough.
        if not (adjusted <= level).any() or self.check.unbeaten or self.check.p_value <= level:
            return adjusted
        return np.maximum(adjusted, self.check.p_value)

    @cached_property
    def check(self) -> Check:
        """Whether permuted labels give lists as strong as the real one."""
        plan = self._plan(_CHECK_PERMUTATIONS)
        own = self.strengths(self.codes[None])[0]
        gains = np.concatenate(list(self._map(_strengths, own, plan))) - own
        gains, rounding = gains[~np.isnan(gains)], 1e-6 * (1 + abs(own))
        p = plan.p_value(np.sum(gains >= -rounding)) / plan.p_value(len(gains))
        return Check(float(p), not (gains > rounding).any())

    def strengths(self, permutations: Ints) -> Floats:
        """Σ ln(0.05 / q) over each permutation's list; for an empty list, the best gene's term.

        An on/off gene has a tiny q-value whenever a permutation happens to match its pattern. So
        the least q-value alone would not do, and such genes count for less.
        """
        k, (moderated, prior_df) = self.rows.shape[1], self.moderated_f(permutations)
        prior_df = np.broadcast_to(prior_df, moderated.shape)
        strengths = np.full(len(permutations), np.nan)
        least_f = f_with_upper(_STRONG_P, k, np.inf)
        for row, f in enumerate(moderated):
            if (leading := np.flatnonzero(f >= min(least_f, np.fmax.reduce(f)))).size:
                df = self.residual_df[leading] + prior_df[row, leading]
                p = f_upper(f[leading], k, df)
                terms = np.log(_STRONG_Q / (benjamini_hochberg(p) * len(f) / len(p)))
                shares = np.where(self.is_on_off[leading], _ON_OFF_SHARE, 1)
                strengths[row] = terms.clip(0) @ shares or terms.max()
        return strengths

    def keep_groups(self, permutations: Ints) -> Bools:
        """Which permutations part the samples into the real groups, under whatever names."""
        if self.groups is None:
            return np.zeros(len(permutations), dtype=bool)
        group_of_row = self.groups[np.unique(self.codes, return_index=True)[1]]
        _, firsts, own = np.unique(self.groups, return_index=True, return_inverse=True)
        given = group_of_row[permutations]
        is_told = (group_of_row[self.codes] == self.groups).all()
        return np.asarray(is_told & (given == given[:, firsts[own]]).all(axis=1))

    def moderated_f(self, permutations: Ints) -> tuple[Floats, Floats]:
        """F as permutations × genes, NaN where it can't be estimated; and the prior's df."""
        tested = self.rows[permutations]
        tested, triangle = np.linalg.qr(tested - self.nuisance.T @ (self.nuisance @ tested))
        aliased = (np.diagonal(triangle, axis1=1, axis2=2) ** 2 < _ALIASED).any(axis=1)
        # Genes come last in every array, since NumPy is slow along a few permutations.
        tested = np.ascontiguousarray(tested.transpose(2, 0, 1))  # columns × permutations × samples
        products = np.tensordot(tested, self.residuals.T, 1)
        explained = np.einsum("kbg,kbg->bg", products, products)
        if self.weighted.size:
            own = self._explained_with_weights(tested, products.take(self.weighted, axis=2))
            for row, values in zip(explained, own, strict=True):
                row[self.weighted] = values
        explained[aliased] = np.nan

        residual, df = np.subtract(self.squares, explained, out=products[0]), self.residual_df
        np.fmin(residual, self.squares, out=residual)  # drops a NaN
        np.maximum(residual, 0, out=residual)
        if (prior := self.fixed_prior) is None:
            used = slice(None) if df.all() else df > 0
            prior = priors_by_row(residual[:, used], df[used], self._log_moments, self.floor)
        explained /= len(tested)
        if self.noise is not None:
            explained /= variance_ratio(tested, self.noise)[:, None]
        return prior.moderated_f(explained, residual, df if np.ptp(df) else df[:1]), prior.df

    def _explained_with_weights(self, tested: Floats, products: Floats) -> Floats:
        """Each gene has its own normal equations, which are all eliminated at once."""
        shared = np.tensordot(self.nuisance[:, None, None] * tested, self.weights.T, 1)
        if len(self.nuisance) <= _FEW_TERMS:
            shared = np.einsum("gqp,pibg->qibg", self.whitening, shared)
        else:
            by_gene = shared.reshape(len(shared), -1, len(self.weights)).transpose(2, 0, 1)
            by_gene = self.whitening @ np.ascontiguousarray(by_gene)
            shared = np.ascontiguousarray(by_gene.transpose(1, 2, 0)).reshape(shared.shape)
        gram = np.tensordot(tested[:, None] * tested, self.weights.T, 1)
        gram -= np.einsum("pibg,pjbg->ijbg", shared, shared)
        explained = np.zeros(products.shape[1:])
        while len(products):
            pivot = np.where(gram[0, 0] > self._least_pivots, gram[0, 0], np.nan)
            explained += products[0] ** 2 / pivot
            factors = gram[1:, 0] / pivot
            products = products[1:] - factors * products[0]
            gram = gram[1:, 1:] - factors[:, None] * gram[0, 1:]
        return explained

    @cached_property
    def _log_moments(self) -> tuple[Floats, float]:
        return log_moments(self.residual_df[self.residual_df > 0])

    @cached_property
    def _least_pivots(self) -> Floats:
        return 100 * _ALIASED * self.weights.max(axis=1)

    def _plan(self, permutations: int) -> PermutationPlan:
        return plan_permutations(self.codes, permutations, self.run.rng, self.blocks)

    def _map(self, work: Callable[..., Any], given: Any, plan: PermutationPlan) -> Iterator[Any]:
        k = self.rows.shape[1]
        numbers = k * (len(self.residuals) + len(self.weighted) * (len(self.nuisance) + k))
        size = int(np.clip(_NUMBERS_PER_CHUNK // numbers, _LEAST_PER_CHUNK, _MOST_PER_CHUNK))
        shared = self, plan, given
        return map_chunks(
            work, shared, plan.chunks(size), self.run.n_jobs, self.run.progress, "limma"
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"run": self.run._replace(progress=None)}  # it may not pickle


def permuted(
    model: LinearModel,
    fits: Fits,
    genes: Bools,
    fixed_prior: Prior | None,
    noise: Floats | None,
    run: Run,
) -> PermutedModel:
    """Fit the nuisance to the chosen `genes`."""
    nuisance, values = model.basis[: -model.n_tested], model.study.matrix.values.T[genes]
    missing, is_on_off = np.isnan(values), _is_on_off(values)
    values[missing] = 0
    if model.weights is None:
        weighted = np.flatnonzero(missing.any(axis=1))
        weights = 1.0 - missing[weighted]
    else:
        weighted = np.arange(len(values))
        weights = np.where(missing, 0, np.nan_to_num(model.weights.T[genes]))
    gram = np.tensordot(weights, nuisance.T[:, :, None] * nuisance.T[:, None], 1)
    # A term that a gene has no samples for would make its equations singular.
    gram += 1e-13 * weights.max(axis=1)[:, None, None] * np.eye(len(nuisance))
    whitening = np.linalg.inv(np.linalg.cholesky(gram))
    if len(nuisance) <= _FEW_TERMS:
        whitening = np.asfortranarray(whitening)

    coefficients = values @ nuisance.T
    whitened = np.einsum("gij,gj->gi", whitening, (weights * values[weighted]) @ nuisance.T)
    coefficients[weighted] = np.einsum("gij,gi->gj", whitening, whitened)
    values -= coefficients @ nuisance
    squares = np.einsum("gs,gs->g", values, values)
    squares[weighted] = np.einsum("gs,gs->g", weights, values[weighted] ** 2)
    values[weighted] *= weights
    rows, codes = distinct_rows(model)
    df = fits.residual_df[genes]
    floor = variance_floor(fits.residual_squares[genes][df > 0] / df[df > 0])
    by_gene = values, squares, is_on_off, weighted, weights, whitening
    groups = model.study.codes if len(model.study.labels) > 1 else None
    design = nuisance, rows, codes, groups, model.blocks
    return PermutedModel(
        *by_gene, *design, abs(model.to_effects[0, 0]), df, fixed_prior, floor, noise, run
    )


def variance_ratio(tested: Floats, noise: Floats) -> Floats:
    """How many times pooling understates the variance along orthonormal `tested` rows; at least 1.

    For two groups it is Welch's variance over Student's, and for an F the worst contrast's.
    Permutations assume equal spread, unless each one's statistic is divided by this (Janssen 1997).
    """
    covariance = np.einsum("i...s,j...s->...ij", tested * noise, tested)
    return np.maximum(np.linalg.eigvalsh(covariance)[..., -1], 1)


def _is_on_off(values: Floats) -> Bools:
    """Whether several samples share a gene's least value, and all others have over twice that."""
    above = values - np.nanmin(values, axis=1, keepdims=True)
    n_off = np.count_nonzero(above == 0, axis=1)
    return (n_off > 1) & (np.count_nonzero(above <= 1, axis=1) == n_off)


def distinct_rows(model: LinearModel) -> tuple[Floats, Ints]:
    """The distinct rows of the tested columns, and which of them each sample has."""
    tested = model.basis[-model.n_tested :].T
    rounded = tested.round(10) + 0.0  # the sum turns -0 into 0
    _, first, codes = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return tested[first], codes.ravel()


def _count(shared: tuple[PermutedModel, PermutationPlan, Floats], chunk: range) -> Ints:
    """How many statistics reach each bar. A bar of 0 counts those that are defined."""
    model, plan, bars = shared
    return count_reaching(model.moderated_f(plan.draw(chunk))[0], bars)


def _count_maxima(
    shared: tuple[PermutedModel, PermutationPlan, tuple[Ints, Floats]], chunk: range
) -> Ints:
    """How many permutations are defined, then in how many a gene or a weaker one is at its bar."""
    model, plan, (rising, bars) = shared
    maxima = np.fmax.accumulate(model.moderated_f(plan.draw(chunk))[0].take(rising, axis=1), axis=1)
    return np.append(np.sum(maxima[:, -1] >= 0), np.sum(maxima >= bars**2, axis=0))


def _strengths(shared: tuple[PermutedModel, PermutationPlan, float], chunk: range) -> Floats:
    """Covariates make a group's rows differ. To reorder those is no way to beat the real list."""
    model, plan, own = shared
    permutations = plan.draw(chunk)
    strengths = model.strengths(permutations)
    return np.where(model.keep_groups(permutations), np.minimum(strengths, own), strengths)
