"""limma: linear models with moderated variances (Smyth 2004)."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Bools, Floats
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.options import check_count, check_fraction
from microarray.core.parallel import Progress
from microarray.differential.contrasts import Contrasts
from microarray.differential.findings import (
    USUAL_LEVEL,
    Criterion,
    check_ratio,
    per_gene,
)
from microarray.differential.limma_log_odds import log_odds
from microarray.differential.limma_permutations import Run, permuted, variance_ratio
from microarray.differential.limma_result import Limma, for_all_genes, treat
from microarray.differential.method_choice import PERMUTABLE_P, least_p_of, noise_to_permute
from microarray.differential.voom import in_log2
from microarray.stats.contrasts import Contrast, SeveralContrasts
from microarray.stats.covariates import Covariates
from microarray.stats.design import DesignOptions, Response, as_design
from microarray.stats.distributions import distinct_df, f_upper, f_with_upper, t_two_sided
from microarray.stats.linear_model import LinearModel, fit_each
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.permutations import MOST_PERMUTATIONS, Seed, enough_permutations, root_seed
from microarray.stats.subjects import moderated_by_stratum
from microarray.stats.variance_prior import Prior, fit_prior
from microcore.least_squares import Between, Fits

_ROUNDING = 1e-13


def limma(
    X: Expression,
    y: Labels | None = None,
    *,
    formula: str | None = None,
    reference: Hashable | list[Hashable] | None = None,
    contrast: Contrast | SeveralContrasts | Hashable | None = None,
    covariates: Covariates | None = None,
    pair: Labels | None = None,
    subject: Labels | None = None,
    batch: Labels | None = None,
    correlation: float | None = None,
    response: Response = "auto",
    design: ArrayLike | pd.DataFrame | None = None,
    weights: ArrayLike | pd.Series | pd.DataFrame | None = None,
    trend: bool | None = None,
    robust: bool = False,
    least_fold_change: float | None = None,
    confidence: float = 0.95,
    scale: str | None = None,
    permutations: int = 1000,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Any:
    """Test each gene in a linear model, with its variance shrunk towards all genes'.

    The statistics and p-values are R's. They assume normal errors of equal spread, which matters
    where groups are unequal in size, so there the q-values and the list come from permutations.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Logarithms of expression, or read counts. A gene uses the samples that it has.
    y : array_like of shape (n_samples,), or a column's name, optional
        Two groups give the moderated t, more give the moderated F, and a numeric response
        gives the t of its slope. With neither `y` nor `design`, each mean is tested against 0.
    formula : str, optional
        A model of sample columns, such as ``"~ genotype * treatment + age"``. It is run as code.
        `y` may name the column to test.
    reference : label, optional
        The group that is subtracted; by default the first. A formula takes a list of them.
    contrast : tuple, mapping or str, optional
        ``("a", "b")`` tests a minus b, a mapping gives each label's weight, and text may be a
        sum such as ``"(a + b) / 2 - c"``. With `formula`, it may also be a term or a coefficient.
        With `design`, it names columns in the same ways, or is a list of them for an F.
        For several, give ``"pairwise"``, a list of contrasts, or a mapping of names to them.
    covariates : column names, array_like, DataFrame or mapping of names to values, optional
        Variables to adjust for. Text, categoricals and numbered batches are categories;
        floats and whole amounts, such as ages, get a slope.
    pair : array_like of shape (n_samples,), or a column's name, optional
        The patient or block of each sample: a covariate that is always categorical.
    subject : array_like of shape (n_samples,), or a column's name, optional
        The patient or animal of each sample, where some gave several, within groups or across.
    batch : array_like of shape (n_samples,), or a column's name, optional
        The batch of each sample, which is adjusted for.
    correlation : float, optional
        Take every gene to have this correlation within subjects, as R does with its consensus.
        By default the consensus only weighs the samples, and each gene has variances of its own.
    response : {"auto", "groups", "numeric"}
        By default, `y` is numeric if it holds amounts, such as doses, rather than a numbering.
    design : array_like of shape (n_samples, n_coefficients), optional
        A design matrix in place of `y`. No intercept is added.
    weights : array_like of shape (n_samples,) or (n_samples, n_genes), optional
        Inverse relative variances. A weight of 0 leaves the value out.
    trend : bool, optional
        Let the prior variance follow the genes' average expression. By default it does for
        values from sequencing that are not counts, such as log2 TPM.
    robust : bool
        Keep genes with outlying variances from distorting the prior (Phipson et al. 2016).
    least_fold_change : float, optional
        Test that the fold change exceeds this ratio, such as 1.5 (McCarthy and Smyth 2009).
        There are then no log-odds.
    confidence : float
        The level of the intervals.
    scale : {"log2", "ln", "log10", "counts", "log2-counts"}, optional
        What `X` is; by default, its own scale. Linear values are refused.
        Counts go through a filter, TMM and voom; a gene with too few reads is not tested.
    permutations : int
        How many give the q-values of an unbalanced design. 0 gives R's q-values on any design.
    rng : int or Generator
        The seed of the permutations.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    Limma
        Or, for several contrasts, `Contrasts`: a mapping of names such as "B - A" to one each.

    Examples
    --------
    >>> import microarray as ma
    >>> result = limma(ma.datasets.golub(), "class")
    >>> result.direction, len(result.genes(fdr=0.05)), round(result.prior_df, 4)
    ('AML minus ALL', 691, 5.802)
    """
    options = DesignOptions(
        y,
        formula=formula,
        design=design,
        reference=reference,
        contrast=contrast,
        covariates=covariates,
        pair=pair,
        subject=subject,
        batch=batch,
        response=response,
        weights=weights,
        correlation=correlation,
    )
    made = as_design(X, options, n_jobs=n_jobs)
    if check_fraction(confidence, "confidence") == 1:
        raise InputError("confidence must be below 1.")
    made, base = in_log2(made, scale)
    if least_fold_change is not None:
        least_fold_change = check_ratio(least_fold_change, "least_fold_change")
    fit = partial(
        moderate,
        n_jobs=n_jobs,
        base=base,
        trend=trend,
        robust=robust,
        least_fold_change=least_fold_change,
        confidence=confidence,
        permutations=check_count(permutations, "permutations", least=0, most=MOST_PERMUTATIONS),
        rng=root_seed(rng),
        progress=progress,
    )
    if models := made.models():
        each = zip(models.items(), fit_each([*models.values()], n_jobs), strict=True)
        return Contrasts({name: fit(model, fitted=fitted) for (name, model), fitted in each})
    return fit(made.model())


def moderate(
    model: LinearModel,
    n_jobs: int | None,
    base: str = "log2",
    trend: bool | None = None,
    robust: bool = False,
    least_fold_change: float | None = None,
    confidence: float = 0.95,
    *,
    permutations: int = 1000,
    keep_null: bool = False,
    fitted: tuple[Fits, Between | None] | None = None,
    rng: int = 0,
    progress: Progress = None,
) -> Limma:
    """Fit each gene by least squares, and moderate its test.

    `keep_null` readies the permutations even where the q-values have no need of them.
    `fitted` is the model's `fit_by_stratum`, if that is known.
    """
    fits, between = fitted or model.fit_by_stratum(n_jobs)
    genes = model.study.matrix.genes
    trend = model.study.whole.scale.needs_trend if trend is None else trend
    effects = np.einsum("gj,ij->gi", fits.coefficients, model.to_effects)
    average = fits.mean
    tested = ~fits.constant & ~np.isnan(fits.tested_squares)
    if model.study.labels[1:]:
        # Equal means leave rounding error, whose sign would name a group as the higher.
        effects[fits.constant[:, None] | (abs(effects) <= _ROUNDING * abs(average[:, None]))] *= 0
    # All contrasts among several groups share a prior, even if a gene lacks one of the groups.
    informative = ~fits.constant if model.n_tested == 1 and model.study.labels[2:] else tested
    moderated = partial(_moderated, trend=trend, robust=robust)
    strata = None if model.trusts_correlation else between
    variance, df, prior = moderated(fits, strata, informative, tested)
    variance[variance == 0] = np.nan

    errors = None
    if model.n_tested == 1:
        unscaled = fits.last_variance[tested] * model.to_effects[0, 0] ** 2
        error = np.sqrt(unscaled * variance)
        errors, sizes = for_all_genes(error, tested), {"log2_fold_change": effects[:, 0]}
        # The prior can't hold more information than all genes together.
        df = np.minimum(df, fits.residual_df[informative].sum())
        tests = _t_tests(effects[tested, 0], error, unscaled, df, prior, confidence)
    else:
        sizes = _effect_columns(model, effects)
        f = fits.tested_squares[tested] / model.n_tested / variance
        p = f_upper(f, model.n_tested, df)
        tests = {"statistic": f, "p_value": p, "q_value": benjamini_hochberg(p), "df": df}
    columns = sizes | {name: for_all_genes(values, tested) for name, values in tests.items()}
    prior_df, prior_variance = (
        pd.Series(for_all_genes(field, tested), genes) if np.ndim(field) else float(field)
        for field in prior
    )
    present = ~np.isnan(model.study.matrix.values) & (model.weights is None or model.weights > 0)
    columns |= {"average": average, "n_samples": np.count_nonzero(present, axis=0)}
    table = per_gene(model.study.matrix, columns)
    if least_fold_change is not None:
        table = treat(table, errors, least_fold_change)

    adjustment, ratio, null, usable = "BH", 1.0, None, ~np.isnan(columns["p_value"])
    noise = noise_to_permute(model, usable) if permutations and usable.any() else None
    if noise is not None or (keep_null and usable.any()):
        plain = model.independent
        if (least_p := least_p_of(plain)) < 1:
            fits = fits if plain is model else plain.fit(n_jobs)
            is_fixed = trend or robust or np.count_nonzero(fits.residual_df[usable]) < 2
            fixed_prior = moderated(fits, None, usable, usable)[2] if is_fixed else None
            count = enough_permutations(permutations, USUAL_LEVEL)
            run = Run(count, rng, n_jobs, progress)
            null = permuted(plain, fits, usable, fixed_prior, noise, run)
            if noise is not None:
                ratio = float(variance_ratio(plain.basis[-plain.n_tested :], noise))
                adjustment = "permutations" if least_p <= PERMUTABLE_P else "checked BH"
    result = Limma(
        table,
        prior_df,
        prior_variance,
        "t" if model.n_tested == 1 else "F",
        model.direction,
        model.adjusted_for,
        base,
        model.study.n_unlabelled,
        adjustment,
        ratio,
        least_fold_change,
        model,
        null,
        errors,
    )
    if adjustment != "BH":
        table["q_value"] = result._adjusted(table, Criterion(fold_change=least_fold_change))
    return result


def _moderated(
    fits: Fits,
    between: Between | None,
    used: Bools,
    tested: Bools,
    trend: bool,
    robust: bool,
) -> tuple[Floats, Floats, Prior]:
    """The `tested` genes' posterior variances, their df, and the prior that the `used` give."""
    squares, df = fits.residual_squares[used], fits.residual_df[used]
    fit = partial(fit_prior, intensity=fits.mean[used] if trend else None, robust=robust)
    if between is None or not df.any():
        prior = fit(squares, df)
        variance, df = prior.posterior(squares, df), df + prior.df
    else:
        own = Between(between.squares[used], between.df[used], between.share[used])
        variance, df, prior = moderated_by_stratum(squares, df, own, fit)
    kept = tested[used]
    return variance[kept], df[kept], Prior(*(f[kept] if np.ndim(f) else f for f in prior))


def _t_tests(
    effect: Floats, error: Floats, unscaled: Floats, df: Floats, prior: Prior, confidence: float
) -> dict[str, Floats]:
    which, distinct = distinct_df(df)
    margin = error * np.sqrt(f_with_upper(1 - confidence, 1, distinct))[which]
    t = effect / error
    p = t_two_sided(t, df)
    return {
        "ci_low": effect - margin,
        "ci_high": effect + margin,
        "statistic": t,
        "p_value": p,
        "q_value": benjamini_hochberg(p),
        "log_odds": log_odds(t, p, df, unscaled, prior),
        "df": df,
    }


def _effect_columns(model: LinearModel, effects: Floats) -> dict[str, Floats]:
    each = {f"log2_fold_change_{name}": e for name, e in zip(model.effects, effects.T, strict=True)}
    # The greatest difference that the tested columns make between two groups or samples.
    rows = np.unique(model.hypothesis.tested, axis=0)
    if model.study.labels[1:]:
        rows = np.eye(model.n_tested + 1, model.n_tested)
    return {"log2_range": np.ptp(rows @ effects.T, axis=0)} | each
