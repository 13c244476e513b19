"""q-values for limma's statistic that rest on permutations rather than on normal errors.

The tested columns, freed of the covariates, are permuted and the model is fitted again
(Smith's scheme in Winkler et al. 2014). It serves any contrast, covariate and gap.
"""

from typing import NamedTuple

import numpy as np

from microarray.arrays import Floats, Ints
from microarray.differential.design import Model, orthonormal
from microarray.differential.layouts import just_below
from microarray.differential.moments import quotient
from microarray.differential.pooled_null import count_reaching, expected_false
from microarray.differential.variance_prior import Prior
from microarray.parallel import Progress, map_chunks
from microarray.permutations import Relabellings, Seed, relabellings
from microcore.least_squares import fit_rows

_WORK_PER_CHUNK = 100_000_000


class _Job(NamedTuple):
    values: Floats  # genes × samples
    nuisance: Floats
    rows: Floats  # the distinct rows of the tested columns, which the codes stand for
    prior: Prior
    plan: Relabellings


def permutation_q(
    model: Model,
    prior: Prior,
    blocks: Ints | None,
    permutations: int,
    rng: Seed,
    n_jobs: int | None,
    progress: Progress,
) -> Floats:
    """Each gene's least FDR, with false calls counted over all genes and permutations."""
    nuisance, tested = np.split(model.basis, [-model.n_tested])
    _, first, codes = np.unique(
        tested.T.round(10) + 0.0, axis=0, return_index=True, return_inverse=True
    )
    codes = codes.ravel()
    plan = relabellings(codes, permutations, rng, blocks)
    job = _Job(model.study.matrix.by_gene, nuisance, tested.T[first], prior, plan)
    observed = _statistic(job, codes)
    rising = np.argsort(observed)[: np.count_nonzero(~np.isnan(observed))]
    bars = just_below(observed[rising])

    chunks = plan.chunks(min(50, 1 + _WORK_PER_CHUNK // (job.values.size * len(model.basis))))
    reaching = sum(map_chunks(_count, (job, bars), chunks, n_jobs, progress, "limma"), 0 * bars)
    called = count_reaching(observed, bars)
    q = np.full(len(observed), np.nan)
    q[rising] = np.minimum.accumulate(
        np.minimum(expected_false(reaching, called, plan) / called, 1)
    )
    return q


def _statistic(job: _Job, codes: Ints) -> Floats:
    """The root of the moderated F, times a constant."""
    basis = orthonormal(job.rows[codes], job.nuisance)
    if len(basis) < len(job.nuisance) + job.rows.shape[1]:
        # The permutation is confounded with a covariate. Counting it as extreme is safe.
        return np.full(len(job.values), np.inf)
    fits = fit_rows(job.values, basis, job.rows.shape[1])
    variance = fits.residual_squares / np.maximum(fits.residual_df, 1)
    f = quotient(fits.tested_squares, job.prior.posterior(variance, fits.residual_df))
    return np.where(fits.constant, np.nan, np.sqrt(f))


def _count(shared: tuple[_Job, Floats], chunk: range) -> Ints:
    job, bars = shared
    return count_reaching(
        np.stack([_statistic(job, codes) for codes in job.plan.draw(chunk)]), bars
    )
