"""limma's statistic under permutation, for the designs on which its p-values do not hold.

The tested columns, freed of the covariates, are permuted (Smith's scheme in Winkler et al.
2014). The covariates are fitted once, so that a batch of permutations is a matrix product.
"""

import math
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.parallel import map_chunks, map_slices
from microarray.differential.findings import Criterion
from microarray.stats.contingency import cross_counts
from microarray.stats.distributions import f_upper, f_with_upper
from microarray.stats.least_squares import least_squares
from microarray.stats.linear_model import LinearModel
from microarray.stats.moments import quotient
from microarray.stats.multiple_testing import benjamini_hochberg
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
from microarray.stats.variance_prior import (
    fit_prior,
    log_moments,
    priors_by_row,
    variance_floor,
)
from microcore.least_squares import Fits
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
# A direction that keeps less than this share of its squared length is aliased.
_ALIASED = 1e-10
# Up to so many nuisance terms, loops along the genes beat a matrix product for each gene.
_FEW_TERMS = 6
# A list's strength counts the genes up to this q-value, among those up to about this p-value.
_STRONG_Q, _STRONG_P = 0.05, 0.01
# What an on/off gene adds to a list's strength, against any other gene.
_ON_OFF_SHARE = 0.1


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


def _weights(model: LinearModel, genes: Bools | Ints) -> Floats:
    """Samples × genes, with 0 where a value is missing."""
    present = ~np.isnan(model.study.matrix.values[:, genes])
    return present * (1.0 if model.weights is None else np.nan_to_num(model.weights[:, genes]))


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
        weights = _weights(model, places[some])
        weights /= weights.max(axis=0)
        values = np.where(weights > 0, values, np.nanmean(values, axis=0))
        fitted = fit(values)
        for _ in range(_REWEIGHTINGS if weights.min() < 1 else 0):  # towards the weighted fit
            fitted += fit(weights * (values - fitted))
        squares[:, some], used[:, some] = weights * (values - fitted) ** 2, weights > 0

    map_slices(fill, len(places), len(df), 1)
    # The df are those of a complete gene, so the emptier genes are left out.
    n_present = np.count_nonzero(used, axis=0)
    used &= (n_present >= np.median(n_present)) & squares.any(axis=0)
    used &= (df > 1e-9)[:, None]
    variances, gene_df = np.ones(len(df)), np.einsum("s,sg->g", df, used)
    for _ in range(2):  # the second time, noisy samples no longer set each gene's scale
        scales = np.nan_to_num(quotient(gene_df, 1 / variances @ squares), posinf=0)
        variances = quotient(np.einsum("sg,sg,g->s", squares, used, scales), df * used.sum(axis=1))
        variances = np.where(variances > 1e-9, variances, 1)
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
    codes = model.study.codes if model.study.labels[1:] else _distinct_rows(model)[1]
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
    """The tested `genes`, ready for any permutation of the design.

    `noise` is each sample's relative variance, where the design is unbalanced.
    """

    def __init__(
        self, model: LinearModel, genes: Bools, trend: bool, robust: bool, noise: Any, run: Draws
    ) -> None:
        self.model, self.noise, self.run = model, noise, run
        self.nuisance, tested = np.split(model.basis, [-model.n_tested])
        self.rows, self.codes = _distinct_rows(model)
        self.variance_ratio = 1.0 if noise is None else float(_variance_ratio(tested, noise))
        self.adjustment = "permutations" if least_p_value(model) <= _PERMUTABLE_P else "checked BH"
        self.adjustment = "BH" if noise is None else self.adjustment

        fits = Fits._make(field[genes] for field in model.fit(run.n_jobs))
        self.coefficients, self.residual_df = fits.coefficients, fits.residual_df
        df = fits.residual_df[has_df := fits.residual_df > 0]
        squares = fits.residual_squares[has_df]
        self.floor, self.log_moments = variance_floor(squares / df), log_moments(df)
        # A prior with a trend or outliers is too slow to fit again for each permutation.
        given = fits.residual_squares, fits.residual_df, fits.mean if trend else None, robust
        self.prior = fit_prior(*given) if trend or robust or len(df) < 2 else None

        values = model.study.matrix.values.T[genes]
        self.is_on_off = _is_on_off(values)
        # Only the genes with weights or missing values need equations of their own.
        self.weighted = np.flatnonzero((_weights(model, genes) != 1).any(axis=0))
        self.weights = _weights(model, np.flatnonzero(genes)[self.weighted]).T
        terms = self.nuisance.T
        gram = np.tensordot(self.weights, terms[:, :, None] * terms[:, None], 1)
        # A term that a gene has no samples for would make its equations singular.
        gram += 1e-13 * self.weights.max(axis=1)[:, None, None] * np.eye(len(self.nuisance))
        whitening = np.linalg.inv(np.linalg.cholesky(gram))  # makes the nuisance orthonormal again
        self.whitening = np.asarray(whitening, order="F" if len(terms.T) <= _FEW_TERMS else "C")
        self.values = np.nan_to_num(values, copy=False)
        self._fit_nuisance()

    def _fit_nuisance(self) -> None:
        """Set the residuals, multiplied by their weights, and their weighted sums of squares."""
        rows, coefficients = self.weighted, self.values @ self.nuisance.T
        coefficients[rows] = least_squares(self.values[rows], self.nuisance.T, self.weights)
        fitted = coefficients @ self.nuisance
        self.values = np.subtract(self.values, fitted, out=fitted)
        self.residuals = self.values.copy() if rows.size else self.values
        self.residuals[rows] *= self.weights
        self.squares = np.einsum("gs,gs->g", self.values, self.residuals)

    def serves(self, fdr: float) -> bool:
        """Whether the q-values of the usual FDR are those of this one too."""
        count = self.run.permutations
        return self.adjustment == "permutations" and enough_permutations(count, fdr) == count

    def without(self, least: float) -> "PermutedModel":
        """With up to `least` taken off each gene's effect, as a test of a fold change allows.

        Left in, that effect would stand in for the noise, and hide its tails from the null.
        """
        rest, most = copy(self), least / abs(self.model.to_effects[0, 0])
        rest.values = self.values - self.coefficients.clip(-most, most) * self.model.basis[-1]
        rest._fit_nuisance()
        return rest

    def adjusted(self, sizes: Floats, criterion: Criterion) -> Floats:
        """Each gene's least error rate, given its |t| or √F.

        The FDR pools all genes' false calls, and the FWER is Westfall and Young's step-down maxT.
        """
        plan = self._plan(enough_permutations(self.run.permutations, criterion.level))
        rising = np.argsort(sizes)
        bars, back = rising_bars(sizes[rising]), np.argsort(rising)
        if criterion.error_rate == "FWER":
            reaching = sum(self._map(plan, _count_maxima, rising, bars), np.zeros(len(bars) + 1))
            p = plan.p_value(reaching[1:].clip(plan.exact)) / plan.p_value(reaching[0])
            return step_down(p)[back]
        reaching = sum(self._map(plan, _count, bars), np.zeros(len(bars) + 1))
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
        real = self.strengths(self.codes[None])[0]
        gains = np.concatenate(list(self._map(plan, _strengths, real))) - real
        gains, rounding = gains[~np.isnan(gains)], 1e-6 * (1 + abs(real))
        p = plan.p_value(np.sum(gains >= -rounding)) / plan.p_value(len(gains))
        return float(p), not (gains > rounding).any()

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
            weighted = products.take(self.weighted, axis=2)
            explained[:, self.weighted] = self._explained_with_weights(tested, weighted)
        explained[aliased] = np.nan

        residual, df = np.subtract(self.squares, explained, out=products[0]), self.residual_df
        np.fmin(residual, self.squares, out=residual)  # drops a NaN
        np.maximum(residual, 0, out=residual)
        if (prior := self.prior) is None:
            used = slice(None) if df.all() else df > 0
            prior = priors_by_row(residual[:, used], df[used], self.log_moments, self.floor)
        explained /= len(tested)
        if self.noise is not None:
            explained /= _variance_ratio(tested, self.noise)[:, None]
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
        least_pivots = 100 * _ALIASED * self.weights.max(axis=1)
        while len(products):
            pivot = np.where(gram[0, 0] > least_pivots, gram[0, 0], np.nan)
            explained += products[0] ** 2 / pivot
            factors = gram[1:, 0] / pivot
            products = products[1:] - factors * products[0]
            gram = gram[1:, 1:] - factors[:, None] * gram[0, 1:]
        return explained

    def _plan(self, permutations: int) -> PermutationPlan:
        return plan_permutations(self.codes, permutations, self.run.rng, self.model.blocks)

    def _map(self, plan: PermutationPlan, work: Callable[..., Any], *given: Any) -> Iterator[Any]:
        k = self.rows.shape[1]
        numbers = k * (len(self.residuals) + len(self.weighted) * (len(self.nuisance) + k))
        size = int(np.clip(_NUMBERS_PER_CHUNK // numbers, _LEAST_PER_CHUNK, _MOST_PER_CHUNK))
        shared, chunks = (self, plan, *given), plan.chunks(size)
        return map_chunks(work, shared, chunks, self.run.n_jobs, self.run.progress, "limma")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"run": self.run._replace(progress=None)}  # it may not pickle


def _variance_ratio(tested: Floats, noise: Floats) -> Floats:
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


def _distinct_rows(model: LinearModel) -> tuple[Floats, Ints]:
    """The distinct rows of the tested columns, and which of them each sample has."""
    tested = model.basis[-model.n_tested :].T
    rounded = tested.round(10) + 0.0  # the sum turns -0 into 0
    _, first, codes = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return tested[first], codes.ravel()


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
    null, plan, real = shared
    strengths, groups = null.strengths(drawn := plan.draw(chunk)), null.model.study.codes
    group_of_row = groups[np.unique(null.codes, return_index=True)[1]]
    if not groups.any() or (group_of_row[null.codes] != groups).any():
        return np.asarray(strengths)
    _, firsts, which = np.unique(groups, return_index=True, return_inverse=True)
    keeps_groups = (group_of_row[drawn] == group_of_row[drawn][:, firsts[which]]).all(axis=1)
    return np.where(keeps_groups, np.minimum(strengths, real), strengths)
