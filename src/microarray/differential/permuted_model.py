"""limma under permutation, for inference that does not rest on normal errors.

The tested columns, freed of the covariates, are permuted and the model is fitted again
(Smith's scheme in Winkler et al. 2014). It serves any contrast, covariate and gap.
"""

from dataclasses import dataclass

import numpy as np

from microarray.arrays import Floats, Ints
from microarray.differential.design import Model, orthonormal
from microarray.differential.distributions import f_upper
from microarray.differential.layouts import just_below
from microarray.differential.moments import quotient
from microarray.differential.multiple_testing import benjamini_hochberg
from microarray.differential.pooled_null import count_reaching, expected_false
from microarray.differential.variance_prior import fit_prior
from microarray.parallel import Progress, map_chunks
from microarray.permutations import Relabellings, Seed, relabellings
from microcore.least_squares import fit_rows

_WORK_PER_CHUNK = 100_000_000
_MOST_PER_CHUNK = 25


@dataclass(frozen=True, eq=False)
class PermutedModel:
    values: Floats  # genes × samples
    nuisance: Floats
    rows: Floats  # the distinct rows of the tested columns, which the plan's codes stand for
    plan: Relabellings

    def q_values(self, n_jobs: int | None, progress: Progress) -> Floats:
        """Each gene's least FDR, with false calls counted over all genes and permutations."""
        observed = np.sqrt(self.moderated_f(self.plan.codes)[0])
        rising = np.argsort(observed)[: np.count_nonzero(~np.isnan(observed))]
        bars = just_below(observed[rising])
        counts = map_chunks(_count, (self, bars), self._chunks(), n_jobs, progress, "limma")
        reaching = sum(counts, np.zeros(len(bars) + 1))
        called = count_reaching(observed, bars)
        fdr = expected_false(reaching[1:], reaching[0], called, self.plan) / called
        q = np.full(len(observed), np.nan)
        q[rising] = np.minimum.accumulate(np.minimum(fdr, 1))
        return q

    def standing(self, n_jobs: int | None, progress: Progress) -> tuple[float, bool]:
        """The permutation p-value of limma's least q-value, and whether no labelling beats it."""
        parts = map_chunks(_least_q_of_each, self, self._chunks(), n_jobs, progress, "limma")
        ratios = np.concatenate(list(parts)) / self.least_q(self.plan.codes)
        p = self.plan.p_value(np.sum(ratios <= 1 + 1e-6)) / self.plan.p_value(np.sum(ratios >= 0))
        return float(p), not (ratios < 1 - 1e-6).any()

    def least_q(self, codes: Ints) -> float:
        f, df = self.moderated_f(codes)
        q = benjamini_hochberg(f_upper(f, self.rows.shape[1], df))
        return float(np.fmin.reduce(q))

    def moderated_f(self, codes: Ints) -> tuple[Floats, Floats]:
        """F and its second df: all NaN for a permutation that a covariate is confounded with."""
        f, total_df = np.full((2, len(self.values)), np.nan)
        basis, n_tested = orthonormal(self.rows[codes], self.nuisance), self.rows.shape[1]
        if len(basis) == len(self.nuisance) + n_tested:
            fits = fit_rows(self.values, basis, n_tested)
            tested = ~fits.constant & ~np.isnan(fits.tested_squares)
            df = fits.residual_df[tested]
            variance = fits.residual_squares[tested] / np.maximum(df, 1)
            prior = fit_prior(variance, df)
            f[tested] = quotient(fits.tested_squares[tested], prior.posterior(variance, df))
            total_df[tested] = df + prior.df
        return f / n_tested, total_df

    def _chunks(self) -> list[range]:
        work = self.values.size * (len(self.nuisance) + self.rows.shape[1])
        return self.plan.chunks(min(_MOST_PER_CHUNK, 1 + _WORK_PER_CHUNK // work))


def permuted(model: Model, blocks: Ints | None, permutations: int, rng: Seed) -> PermutedModel:
    """Plan permutations of the model's tested columns, inside `blocks` if given."""
    nuisance, tested = np.split(model.basis, [-model.n_tested])
    rounded = tested.T.round(10) + 0.0  # the sum turns -0 into 0
    _, first, codes = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    plan = relabellings(codes.ravel(), permutations, rng, blocks)
    return PermutedModel(model.study.matrix.by_gene, nuisance, tested.T[first], plan)


def _count(shared: tuple[PermutedModel, Floats], chunk: range) -> Ints:
    """How many statistics are defined, and then how many reach each bar."""
    model, bars = shared
    null = np.sqrt([model.moderated_f(codes)[0] for codes in model.plan.draw(chunk)])
    return count_reaching(null, np.append(0, bars))


def _least_q_of_each(model: PermutedModel, chunk: range) -> list[float]:
    return [model.least_q(codes) for codes in model.plan.draw(chunk)]
