"""limma's moderated F for any permutation of the design.

The tested columns, freed of the covariates, are permuted (Smith's scheme in Winkler et al.
2014). The covariates are fitted once, so that a batch of permutations is a matrix product.
"""

from copy import copy
from typing import Any

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.stats.distributions import f_upper, f_with_upper
from microarray.stats.least_squares import least_squares
from microarray.stats.linear_model import LinearModel
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.variance_prior import fit_prior, log_moments, priors_by_row, variance_floor
from microcore.least_squares import Fits

# A direction that keeps less than this share of its squared length is aliased.
_ALIASED = 1e-10
# Up to so many nuisance terms, loops along the genes beat a matrix product for each gene.
_FEW_TERMS = 6
# A list's strength counts the genes up to this q-value, among those up to about this p-value.
_STRONG_Q, _STRONG_P = 0.05, 0.01
# What an on/off gene adds to a list's strength, against any other gene.
_ON_OFF_SHARE = 0.1


class PermutedF:
    """The tested `genes`, ready for any permutation. It holds a copy of their values.

    `noise` is each sample's relative variance, where the design is unbalanced.
    """

    def __init__(
        self, model: LinearModel, genes: Bools, trend: bool, robust: bool, noise: Any, n_jobs: Any
    ) -> None:
        self.noise, self.rows = noise, distinct_rows(model)[0]
        self.nuisance, self.tested = np.split(model.basis, [-model.n_tested])
        self.to_effect = abs(model.to_effects[0, 0])

        fits = Fits._make(field[genes] for field in model.fit(n_jobs))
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
        self.weighted = np.flatnonzero((weights_of(model, genes) != 1).any(axis=0))
        self.weights = weights_of(model, np.flatnonzero(genes)[self.weighted]).T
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

    def without(self, least: float) -> "PermutedF":
        """With up to `least` taken off each gene's effect, as a test of a fold change allows.

        Left in, that effect would stand in for the noise, and hide its tails from the null.
        """
        rest, most = copy(self), least / self.to_effect
        rest.values = self.values - self.coefficients.clip(-most, most) * self.tested[-1]
        rest._fit_nuisance()
        return rest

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
        least_pivots = 100 * _ALIASED * self.weights.max(axis=1)
        while len(products):
            pivot = np.where(gram[0, 0] > least_pivots, gram[0, 0], np.nan)
            explained += products[0] ** 2 / pivot
            factors = gram[1:, 0] / pivot
            products = products[1:] - factors * products[0]
            gram = gram[1:, 1:] - factors[:, None] * gram[0, 1:]
        return explained


def weights_of(model: LinearModel, genes: Bools | Ints) -> Floats:
    """Samples × genes, with 0 where a value is missing."""
    present = ~np.isnan(model.study.matrix.values[:, genes])
    return present * (1.0 if model.weights is None else np.nan_to_num(model.weights[:, genes]))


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
