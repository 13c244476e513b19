"""Which genes go with survival: a Cox model for each."""

from collections.abc import Hashable

import numpy as np
from scipy.special import erfc

from microarray.core.labels import Labels
from microarray.core.matrix import Expression, as_matrix
from microarray.core.parallel import Progress, map_slices
from microarray.differential.findings import per_gene
from microarray.differential.gene_tests import GeneTests
from microarray.stats.covariates import Covariates
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.survival import Z_95, as_survival
from microcore.cox import CoxFits, fit_cox

# With fewer events, the likelihood ratio's far tail is too heavy for a list of many genes.
FEW_EVENTS = 30


def cox(
    X: Expression,
    *,
    time: Labels,
    event: Labels,
    event_value: Hashable | None = None,
    covariates: Covariates | None = None,
    batch: Labels | None = None,
    subject: Labels | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> GeneTests:
    """Fit a proportional-hazards model to each gene, as R's ``coxph`` does, with Efron's ties.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, best in log2: a hazard ratio is then that of a doubling. A gene uses the
        samples that it has.
    time : array_like of shape (n_samples,), or a column's name
        The time to the event, or to the end of follow-up. A sample without one is left out. Two
        columns' names give the time of the event and that of the last follow-up.
    event : array_like of shape (n_samples,), or a column's name
        1, yes or dead where the event was seen; 0, no or alive where the time is censored.
    event_value : optional
        The value of `event` that marks the event; all others are censored. It is needed for other
        codes, and where the column's title casts doubt, as "censored" or "relapse_free" do.
    covariates, batch : optional
        What to adjust for, as in `limma`. A sample that lacks one is left out, and counted in the
        result's ``attrs["n_incomplete"]``.
    subject : array_like of shape (n_samples,), or a column's name, optional
        The samples of one patient are averaged, so that each patient counts once.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    DataFrame
        One row per gene, with ``genes(fdr=...)`` for the list. ``log_hazard_ratio`` is a natural
        logarithm, positive if more of the gene means an earlier event, with its 95% interval from
        ``ci_low`` to ``ci_high``. It is infinite for a gene that orders the events perfectly.
        ``p_value`` is the likelihood-ratio test's, and ``statistic`` the signed root of its
        chi-squared. With under 30 events, ``q_value`` needs the score test to agree.

    Examples
    --------
    >>> X = [[3.1], [2.0], [2.4], [1.1], [1.5], [0.2]]
    >>> table = cox(X, time=[1, 2, 3, 4, 5, 6], event=[1, 1, 1, 1, 0, 1])
    >>> bool(table["log_hazard_ratio"].iloc[0] > 0)
    True
    """
    X = as_matrix(X).as_expression()
    survival = as_survival(X, time, event, subject, event_value, covariates=covariates, batch=batch)
    study, columns = survival.study, survival.columns
    values = survival.per_subject(study.matrix.values)

    def fit_some(genes: slice) -> CoxFits:
        return fit_cox(values[:, genes].T, survival.time, survival.event, columns.T)

    work = len(values) * (1 + columns.shape[1])
    parts = map_slices(fit_some, len(values.T), work, n_jobs, progress=progress, description="Cox")
    fits = CoxFits(*np.hstack(parts))
    root, margin = np.sqrt(fits.likelihood_ratio), Z_95 * fits.standard_error
    is_few = fits.n_events < FEW_EVENTS
    agreed = np.where(is_few, np.minimum(root, np.abs(fits.score)), root)
    statistics = {
        "log_hazard_ratio": fits.coefficient,
        "ci_low": fits.coefficient - margin,
        "ci_high": fits.coefficient + margin,
        "statistic": np.copysign(root, fits.coefficient),
        "p_value": erfc(root / np.sqrt(2)),
        "q_value": benjamini_hochberg(erfc(agreed / np.sqrt(2))),
        "n_samples": fits.n_samples.astype(np.intp),
        "n_events": fits.n_events.astype(np.intp),
    }
    table = GeneTests(per_gene(study.matrix, statistics))
    table.attrs.update(
        adjusted_for=[term.described for term in survival.terms],
        n_unlabelled=study.n_unlabelled,
        n_incomplete=survival.n_incomplete,
    )
    return table
