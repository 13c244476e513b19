"""The rotation test of gene sets (Wu et al. 2010), over all rotations at once.

With the nuisance terms removed, a gene is a vector: its tested coordinates and its residuals.
Under the null, turning all genes' vectors together changes nothing, and keeps their correlation.
A weighted sum of a set's vectors turns with them, if the weights depend only on their lengths.
So the share of rotations that beat the observed sum is exactly the tail of its t or F.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.parallel import map_slices
from microarray.stats.distributions import f_upper
from microarray.stats.hypotheses import orthonormal
from microarray.stats.linear_model import LinearModel
from microarray.stats.moments import group_moments, in_blocks
from microarray.stats.subjects import consensus_correlation
from microarray.stats.variance_prior import fit_prior
from microcore.least_squares import Fits, fit_rows

_GENES_AT_ONCE = 1000


class Vectors(NamedTuple):
    """Each gene's values without the nuisance terms."""

    tested: Floats  # genes × tested terms
    residuals: Floats  # genes × samples, scaled so that their squares add up to the variance
    df: Floats  # of the residuals
    fitted: Bools


def gene_vectors(model: LinearModel, genes: Ints, members: sparse.csr_array) -> Vectors:
    """The vectors of some genes. A gene that can't be fitted gets zeros."""
    if model.subjects is not None:
        model = replace(model, correlation=_correlation_of_sets(model, genes, members))
    model = model.independent
    values, weights, (basis, groups) = model.study.matrix.values, model.weights, model.absorbed
    residuals = np.empty((len(genes), len(values)))

    def fit(some: slice) -> Fits:
        rows, own = values.T[genes[some]], None if weights is None else weights.T[genes[some]]
        return fit_rows(rows, basis, model.n_tested, own, groups, residuals[some])

    parts = map_slices(fit, len(genes), len(values), 1, rows_per_slice=_GENES_AT_ONCE)
    fits = Fits(*map(np.concatenate, zip(*parts, strict=True)))
    usable = ((fits.residual_df > 0) & (fits.tested_squares >= 0))[:, None]
    lengths = np.sqrt(np.where(usable, fits.tested_squares[:, None], 0))
    tested, df = lengths * _unit(np.nan_to_num(fits.coefficients)), np.maximum(fits.residual_df, 1)
    # What a perfect fit leaves is rounding error, which would pass for a correlation.
    residuals *= usable * ((fits.residual_squares > 0) / np.sqrt(df))[:, None]
    return Vectors(tested, residuals, df, usable[:, 0])


def rotation_test(vectors: Vectors, members: sparse.csr_array) -> tuple[Floats, Floats]:
    """Each set's t, or F for several terms, and its p-value.

    The plain sum of a set's genes sees a few large changes best, and the standardised sum many
    small ones among noisy genes. Simes' rule pays for taking the better of the two.
    """
    tested, residuals, df, fitted = vectors
    n_terms = tested.shape[1]
    total_df = df + n_terms
    variance = (_squares(tested) + df * _squares(residuals)) / total_df
    prior = fit_prior(variance[fitted], total_df[fitted])
    set_df = (members @ df) / np.diff(members.indptr)

    statistics, p_values = [], []
    for weights in np.ones_like(df), prior.posterior(variance, total_df) ** -0.5:
        weighted = members * weights
        sums, noise = weighted @ tested, _squares(weighted @ residuals)
        with np.errstate(divide="ignore", invalid="ignore"):
            f = _squares(sums) / n_terms / noise
        statistics.append(np.copysign(np.sqrt(f), sums[:, 0]) if n_terms == 1 else f)
        p_values.append(f_upper(f, n_terms, set_df))
    statistic = np.where(p_values[0] <= p_values[1], *statistics)
    return statistic, np.minimum(2 * np.minimum(*p_values), np.maximum(*p_values))


def _correlation_of_sets(model: LinearModel, genes: Ints, members: sparse.csr_array) -> float:
    """Between a subject's samples. A sum sheds its genes' own noise, so it has more than they."""
    assert model.subjects is not None
    means = group_moments(values := model.study.matrix.values).mean[0, genes]
    blocks = (np.nan_to_num(rows[:, genes] - means) for rows in in_blocks(values))
    sums = np.hstack([members @ block.T for block in blocks])
    basis = orthonormal(np.ones((len(values), 1)), model.basis)
    return max(model.correlation, consensus_correlation(sums.T, basis, model.subjects, None, 1))


def _squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _unit(rows: Floats) -> Floats:
    lengths = np.sqrt(_squares(rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)
