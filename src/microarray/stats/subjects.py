"""Several samples of one subject, by a consensus correlation (Smyth, Michaud and Scott 2005)."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.matrix import Matrix
from microarray.core.parallel import map_slices
from microarray.stats.hypotheses import orthonormal
from microarray.stats.moments import quotient
from microarray.stats.variance_prior import Prior
from microcore.least_squares import Between, subject_correlations

_TRIM = 0.15
_COLUMNS_AT_ONCE = 2000  # so that no copy is of the whole matrix
_LEAST_DF = 0.25
# With two subjects in a group, a gene's variance is nearly all the prior's, whose shape is only
# assumed. So the prior is widened: this is added to 1 over its degrees of freedom.
_FEW_DF, _DOUBT = 3, 0.05
_MARGIN = 0.01  # kept from the correlations at which the samples' covariance is singular
_means: WeakKeyDictionary[Matrix, dict[bytes, Floats]] = WeakKeyDictionary()


def consensus_correlation(
    values: Floats, basis: Floats, subjects: Ints, weights: Floats | None, n_jobs: int | None
) -> float:
    """The trimmed mean of the genes' REML correlations on the atanh scale; 0 if none has one."""
    least = _MARGIN - 1 / (np.bincount(subjects).max() - 1)

    def of_some(genes: slice) -> Floats:
        gene_weights = None if weights is None else weights[:, genes].T
        return subject_correlations(
            values[:, genes].T, basis, subjects, least, 1 - _MARGIN, gene_weights
        )

    parts = map_slices(of_some, values.shape[1], len(values), n_jobs, rows_per_slice=500)
    each = np.concatenate(parts)
    each = np.sort(np.arctanh(each[~np.isnan(each)]))
    cut = int(_TRIM * len(each))
    return float(np.tanh(each[cut : len(each) - cut].mean())) if len(each) else 0.0


def moderated_by_stratum(
    squares: Floats, df: Floats, between: Between, fit_prior: Callable[[Floats, Floats], Prior]
) -> tuple[Floats, Floats, Prior]:
    """Each gene's variance for the tested effect, its degrees of freedom, and the main prior.

    Genes depart from the consensus, so a gene's pooled variance would be too small for one kind
    of effect. Its variances between and within subjects are moderated apart, and added in the
    shares that the effect has of them. The degrees of freedom are the harmonic mean in those
    shares: Satterthwaite's are more, and too many for the far tail that a gene list is cut in.
    """
    rest = np.maximum(squares - between.squares, 0), df - between.df, 1 - between.share
    strata = []
    for stratum_squares, stratum_df, share in between, rest:
        stratum_df = np.where(stratum_df > _LEAST_DF, stratum_df.round(9), 0)
        if stratum_df.any():
            # A posterior takes fewer than one degree of freedom for one.
            stratum_squares = stratum_squares / np.where(
                stratum_df > 0, np.minimum(stratum_df, 1), 1
            )
            prior = fit_prior(stratum_squares, stratum_df)
            if np.median(stratum_df) < _FEW_DF:
                prior = prior._replace(df=1 / (_DOUBT + 1 / np.maximum(prior.df, 1e-9)))
            total_df = np.clip(stratum_df + prior.df, _LEAST_DF, stratum_df.sum())
            strata.append(
                (share.clip(1e-15), prior.posterior(stratum_squares, stratum_df), total_df, prior)
            )
    shares = sum(share for share, *_ in strata)
    variance = np.sum([share * posterior for share, posterior, _, _ in strata], axis=0) / shares
    total_df = shares / np.sum([share / stratum_df for share, _, stratum_df, _ in strata], axis=0)
    return variance, total_df, max(strata, key=lambda stratum: stratum[0].sum())[-1]


def means_by(table: Floats, codes: Ints) -> Floats:
    """The mean of the rows that share each code, over the values that they have."""
    if table.ndim == 2 and table.shape[1] > _COLUMNS_AT_ONCE:
        means = np.empty((codes.max() + 1, table.shape[1]), order="F")
        for at in range(0, table.shape[1], _COLUMNS_AT_ONCE):
            some = slice(at, at + _COLUMNS_AT_ONCE)
            means[:, some] = means_by(table[:, some], codes)
        return means
    rows, sizes = np.ascontiguousarray(table)[np.argsort(codes, kind="stable")], np.bincount(codes)
    firsts, known = sizes.cumsum() - sizes, ~np.isnan(rows)
    counts = np.add.reduceat(known, firsts, dtype=np.intp)
    return quotient(np.add.reduceat(np.where(known, rows, 0), firsts), counts)


def shared_means(matrix: Matrix, codes: Ints) -> Floats:
    """`means_by`, made once for all tests of one matrix. Each test's result keeps its values."""
    known = _means.setdefault(matrix, {})
    if (key := codes.tobytes()) not in known:
        known[key] = means_by(matrix.values, codes)
    return known[key]


def whiten(table: Floats, subjects: Ints, correlation: float) -> Floats:
    """Rows that are independent and of equal variance, if a subject's had this correlation."""
    means = means_by(table, subjects)[subjects]
    between = 1 + (np.bincount(subjects)[subjects, None] - 1) * correlation
    return (table - means) / np.sqrt(1 - correlation) + means / np.sqrt(between)


def has_mean_for_each(basis: Floats, codes: Ints) -> bool:
    """Whether the orthonormal rows of a model span a mean for each code."""
    means = means_by(basis.T, codes)[codes]
    return bool(np.sum(means**2) > codes.max() + 1 - 1e-7)


def between_share(basis: Floats, n_tested: int, subjects: Ints, correlation: float) -> float:
    """How much of the variance of the last rows' coefficients lies between subjects."""
    tested = orthonormal(whiten(basis.T, subjects, correlation))[-n_tested:].T
    return float(np.sum(means_by(tested, subjects)[subjects] ** 2) / n_tested)
