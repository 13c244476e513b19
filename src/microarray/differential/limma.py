"""limma: linear models with moderated variances (Smyth 2004)."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from microarray.core.arrays import ArrayLike, Bools, Floats
from microarray.core.errors import InputError, counted
from microarray.core.features import feature_noun
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.options import check_count, check_fraction
from microarray.core.parallel import Progress
from microarray.core.results import Result
from microarray.differential.findings import (
    NONE_TESTED,
    USUAL_LEVEL,
    Contrasts,
    Criterion,
    GeneResult,
    check_ratio,
    per_gene,
)
from microarray.differential.limma_permutations import MOST_VARIANCE_RATIO, PermutedModel, permuted
from microarray.differential.voom import in_log2
from microarray.stats.contrasts import Contrast, SeveralContrasts
from microarray.stats.covariates import Covariates
from microarray.stats.design import DesignOptions, Response, as_design
from microarray.stats.distributions import LEAST_P, f_upper, f_with_upper, t_two_sided
from microarray.stats.linear_model import LinearModel
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.permutations import (
    MOST_PERMUTATIONS,
    Draws,
    Seed,
    enough_permutations,
    root_seed,
)
from microarray.stats.subjects import moderated_by_stratum
from microarray.stats.variance_prior import Prior, fit_prior
from microcore.least_squares import Between, Fits

_PREVIEWED = ["symbol", "log2_fold_change", "log2_range", "statistic", "p_value", "q_value"]
_ROUNDING = 1e-13
_DIFFERING = 0.01  # the share of genes that is assumed to differ
_EFFECT_SD_LIMITS = np.array([0.1, 4.0])  # of their log2 fold changes


@dataclass(frozen=True, eq=False, repr=False)
class Limma(GeneResult, Result):
    """The result of `limma`.

    Attributes
    ----------
    table : DataFrame
        One row per gene: ``log2_fold_change``, ``ci_low``, ``ci_high``, ``statistic``,
        ``p_value``, ``q_value``, ``log_odds``, ``df``, ``average`` and the ``n_samples`` used.
        An F test has no interval and no log-odds. It has a ``log2_fold_change_<name>`` for each
        effect, and ``log2_range``: the highest fitted value minus the lowest.
    prior_df, prior_variance : float or Series
        The prior of the variances, in log2 units: per gene with ``robust`` and ``trend``.
    test : {"t", "F"}
    direction : str
        What ``log2_fold_change`` is, such as "AML minus ALL".
    adjusted_for : tuple of str
        The covariates, and how each was taken.
    scale : str
        The base that the values were taken to have, or "counts".
    n_unlabelled : int
        Samples that were left out for want of a label.
    adjustment : {"BH", "permutations", "checked BH"}
        What gives the q-values. A balanced design gets Benjamini and Hochberg's, as in R, and
        any other gets permutations. If there are too few of those, they only check the list.
    variance_ratio : float
        Where the smaller groups are the noisier, how many times the pooled variance understates
        the effect's; otherwise 1. The q-values allow for it.
    least_fold_change : float or None
        The ratio that the table's tests are against.
    """

    table: pd.DataFrame
    prior_df: Any
    prior_variance: Any
    test: str
    direction: str
    adjusted_for: tuple[str, ...]
    scale: str
    n_unlabelled: int
    adjustment: str
    variance_ratio: float
    least_fold_change: float | None
    model: LinearModel
    null: PermutedModel | None
    standard_errors: Floats | None

    @property
    def correlation(self) -> float | None:
        """The genes' consensus correlation between the samples of a subject, if there are any."""
        return None if self.model.subjects is None else self.model.correlation

    @property
    def how_adjusted(self) -> str:
        """Sentences on the q-values, each after a space; none where they are R's."""
        noisier = " The test allowed for the smaller group's larger variance."
        return {
            "BH": "",
            "checked BH": " The design is unbalanced, so the list was checked by permutations.",
            "permutations": " The design is unbalanced, so the q-values come from permutations.",
        }[self.adjustment] + noisier * (self.variance_ratio > MOST_VARIANCE_RATIO)

    def _own_criterion(self) -> Criterion:
        return Criterion(fold_change=self.least_fold_change)

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        table, ratio = self.table, criterion.fold_change
        fdr = criterion.level if criterion.error_rate == "FDR" else USUAL_LEVEL
        if ratio is not None and ratio != self.least_fold_change:
            table = _treat(table, self.standard_errors, ratio)
        is_stricter = self.null is not None and not self.null.serves(fdr)
        if self.adjustment != "BH" and (table is not self.table or is_stricter):
            table = table.assign(q_value=self._adjusted(table, Criterion("FDR", fdr, ratio)))
        if criterion.error_rate == "FWER":
            table = table.assign(fwer=self._adjusted(table, criterion))
        return table

    def corrected_p(self, table: pd.DataFrame) -> Floats:
        """The p-values of one of this fit's tables, allowing for `variance_ratio`."""
        if self.variance_ratio == 1:
            return table["p_value"].to_numpy()
        return f_upper(self._corrected_f(table), self.model.n_tested, table["df"].to_numpy())

    def _corrected_f(self, table: pd.DataFrame) -> Floats:
        return table["statistic"].to_numpy() ** (2 if self.test == "t" else 1) / self.variance_ratio

    def _adjusted(self, table: pd.DataFrame, criterion: Criterion) -> Floats:
        if self.null is None or self.adjustment == "BH":
            return criterion.adjusted(table["p_value"].to_numpy())
        if self.adjustment == "checked BH":
            return self.null.checked(criterion.adjusted(self.corrected_p(table)), criterion.level)
        f, tested = self._corrected_f(table), table["p_value"].notna().to_numpy()
        return _for_all_genes(self.null.adjusted(np.sqrt(f[tested]), criterion), tested)

    def _headline(self) -> str:
        if self.table["q_value"].isna().all():
            return NONE_TESTED
        adjusted = f", adjusted for {', '.join(self.adjusted_for)}" if self.adjusted_for else ""
        if self.correlation is not None:
            adjusted += f", with a correlation of {self.correlation:z.2f} within subjects"
        left_out = f"\nLeft out: {counted(self.n_unlabelled, 'sample')} without a label."
        scale = "counts, through TMM and voom" if self.scale == "counts" else self.scale
        tested = counted(int(self.table["p_value"].count()), f"tested {feature_noun(self.table)}")
        how = self.how_adjusted and f"\n{self.how_adjusted.strip()} permutations=0 gives R's."
        return (
            f"limma's moderated {self.test}: {len(self.genes()):,} of {tested} at "
            f"{self._own_criterion()}.\n"
            f"Effects are {self.direction}{adjusted}; values were taken as {scale}."
            f"{how}{left_out if self.n_unlabelled else ''}"
        )

    def _preview(self) -> pd.DataFrame:
        return self.genes().head(5).filter(_PREVIEWED)


def _treat(table: pd.DataFrame, errors: Floats | None, ratio: float) -> pd.DataFrame:
    """The table of McCarthy and Smyth's (2009) test that the fold change exceeds `ratio`."""
    if errors is None:
        raise InputError(
            "An F test has no single effect, so it has no fold change to test. Give a contrast, "
            'or contrast="pairwise".'
        )
    effect, df = table["log2_fold_change"].to_numpy(), table["df"].to_numpy()
    near, far = ((np.abs(effect) + sign * math.log2(ratio)) / errors for sign in (-1, 1))
    beyond_near, beyond_far = (t_two_sided(t, df) / 2 for t in (near, far))
    p = np.minimum(np.where(near > 0, beyond_near, 1 - beyond_near) + beyond_far, 1)
    return table.drop(columns="log_odds", errors="ignore").assign(
        statistic=np.sign(effect) * np.maximum(near, 0), p_value=p, q_value=benjamini_hochberg(p)
    )


def _for_all_genes(values: Floats, tested: Bools) -> Floats:
    """The tested genes' values in their places, and NaN for the others."""
    column = np.full(len(tested), np.nan)
    column[tested] = values
    return column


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
    count = check_count(permutations, "permutations", least=0, most=MOST_PERMUTATIONS)
    run = Draws(count, root_seed(rng), n_jobs, progress)
    tests = trend, robust, least_fold_change, confidence
    if models := made.models():
        return Contrasts({name: moderate(one, run, base, *tests) for name, one in models.items()})
    return moderate(made.model(), run, base, *tests)


def moderate(
    model: LinearModel,
    run: Draws,
    base: str = "log2",
    trend: bool | None = None,
    robust: bool = False,
    least_fold_change: float | None = None,
    confidence: float = 0.95,
    keep_null: bool = False,
) -> Limma:
    """Fit each gene by least squares, and moderate its test.

    `keep_null` readies the permutations even where the q-values have no need of them.
    """
    fits, between = model.fit_by_stratum(run.n_jobs)
    trend = model.study.whole.scale.needs_trend if trend is None else trend
    effects = np.einsum("gj,ij->gi", fits.coefficients, model.to_effects)
    tested = ~fits.constant & ~np.isnan(fits.tested_squares)
    if model.study.labels[1:]:
        # Equal means leave rounding error, whose sign would name a group as the higher.
        effects[fits.constant[:, None] | (abs(effects) <= _ROUNDING * abs(fits.mean)[:, None])] *= 0
    # All contrasts among several groups share a prior, even if a gene lacks one of the groups.
    informative = ~fits.constant if model.n_tested == 1 and model.study.labels[2:] else tested
    strata = None if model.trusts_correlation else between
    variance, df, prior = _moderated(fits, strata, informative, tested, trend, robust)
    variance[variance == 0] = np.nan

    errors = None
    if model.n_tested == 1:
        unscaled = fits.last_variance[tested] * model.to_effects[0, 0] ** 2
        error = np.sqrt(unscaled * variance)
        errors, sizes = _for_all_genes(error, tested), {"log2_fold_change": effects[:, 0]}
        # The prior can't hold more information than all genes together.
        df = np.minimum(df, fits.residual_df[informative].sum())
        tests = _t_tests(effects[tested, 0], error, unscaled, df, prior, confidence)
    else:
        sizes = _effect_columns(model, effects)
        f = fits.tested_squares[tested] / model.n_tested / variance
        p = f_upper(f, model.n_tested, df)
        tests = {"statistic": f, "p_value": p, "q_value": benjamini_hochberg(p), "df": df}
    columns = sizes | {name: _for_all_genes(values, tested) for name, values in tests.items()}
    present = ~np.isnan(model.study.matrix.values) & (model.weights is None or model.weights > 0)
    columns |= {"average": fits.mean, "n_samples": np.count_nonzero(present, axis=0)}
    table = per_gene(model.study.matrix, columns)
    if least_fold_change is not None:
        table = _treat(table, errors, least_fold_change)

    null, usable = None, table["p_value"].notna().to_numpy()
    if run.permutations and usable.any():
        run = run._replace(permutations=enough_permutations(run.permutations, USUAL_LEVEL))
        null = permuted(model, usable, trend, robust, run, keep_null)
    prior_df, prior_variance = (
        pd.Series(_for_all_genes(field, tested), table.index) if np.ndim(field) else float(field)
        for field in prior
    )
    result = Limma(
        table,
        prior_df,
        prior_variance,
        "t" if model.n_tested == 1 else "F",
        model.direction,
        model.adjusted_for,
        base,
        model.study.n_unlabelled,
        "BH" if null is None else null.adjustment,
        1.0 if null is None else null.variance_ratio,
        least_fold_change,
        model,
        null,
        errors,
    )
    if result.adjustment != "BH":
        table["q_value"] = result._adjusted(table, Criterion(fold_change=least_fold_change))
    return result


def _moderated(
    fits: Fits, between: Between | None, used: Bools, tested: Bools, trend: bool, robust: bool
) -> tuple[Floats, Floats, Prior]:
    """The `tested` genes' posterior variances, their df, and the prior that the `used` give."""
    squares, df = fits.residual_squares[used], fits.residual_df[used]
    fit = partial(fit_prior, intensity=fits.mean[used] if trend else None, robust=robust)
    if between is None or not df.any():
        prior = fit(squares, df)
        variance, df = prior.posterior(squares, df), df + prior.df
    else:
        between = Between(*(field[used] for field in between))
        variance, df, prior = moderated_by_stratum(squares, df, between, fit)
    kept = tested[used]
    return variance[kept], df[kept], Prior(*(f[kept] if np.ndim(f) else f for f in prior))


def _t_tests(
    effect: Floats, error: Floats, unscaled: Floats, df: Floats, prior: Prior, confidence: float
) -> dict[str, Floats]:
    margin = -error * special.stdtrit(df, (1 - confidence) / 2)
    t = effect / error
    p = t_two_sided(t, df)
    return {
        "ci_low": effect - margin,
        "ci_high": effect + margin,
        "statistic": t,
        "p_value": p,
        "q_value": benjamini_hochberg(p),
        "log_odds": _log_odds(t, p, df, unscaled, prior),
        "df": df,
    }


def _effect_columns(model: LinearModel, effects: Floats) -> dict[str, Floats]:
    each = {f"log2_fold_change_{name}": e for name, e in zip(model.effects, effects.T, strict=True)}
    # The greatest difference that the tested columns make between two groups or samples.
    rows = np.unique(model.hypothesis.tested, axis=0)
    if model.study.labels[1:]:
        rows = np.eye(model.n_tested + 1, model.n_tested)
    return {"log2_range": np.ptp(rows @ effects.T, axis=0)} | each


def _log_odds(t: Floats, p: Floats, df: Floats, unscaled: Floats, prior: Prior) -> Floats:
    """Smyth (2004), sections 5 and 6.3. `unscaled` is each effect's variance if σ² is 1."""
    if np.isnan(t).all():
        return np.full(len(t), np.nan)
    limits = _EFFECT_SD_LIMITS**2 / np.median(prior.variance)
    ratio = 1 + _effect_variance(t, p, df, unscaled, limits) / unscaled
    gain = t**2 * (1 - 1 / ratio)
    evidence = np.where(
        prior.df > 1e6, gain / 2, (1 + df) / 2 * np.log1p(gain / (t**2 / ratio + df))
    )
    return math.log(_DIFFERING / (1 - _DIFFERING)) - np.log(ratio) / 2 + evidence


def _effect_variance(t: Floats, p: Floats, df: Floats, unscaled: Floats, limits: Floats) -> float:
    """The unscaled variance of true effects that puts the top genes' t at their ranks."""
    tested = np.flatnonzero(~np.isnan(t))
    count = math.ceil(_DIFFERING / 2 * len(tested))
    share = max(count / len(tested), _DIFFERING)
    leading = tested[p[tested] <= np.partition(p[tested], count - 1)[count - 1]]
    top = leading[np.lexsort((-np.abs(t[leading]), p[leading]))[:count]]

    common = float(df[tested].max())
    as_is = (df[top] == common) | (p[top] <= LEAST_P)
    squares = np.where(as_is, t[top] ** 2, f_with_upper(p[top], 1, common))
    wanted = ((np.arange(count) + 0.5) / len(tested) - (1 - share) * p[top]) / share
    beyond = wanted > p[top]
    variances = np.zeros(count)
    variances[beyond] = unscaled[top[beyond]] * (
        squares[beyond] / f_with_upper(wanted[beyond], 1, common) - 1
    )
    return float(np.clip(variances, *limits).mean())
