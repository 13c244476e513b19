"""Each gene's standardised difference in several studies, combined with random effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted
from microarray.core.results import Result
from microarray.differential.findings import USUAL_LEVEL, Criterion, GeneResult
from microarray.stats.distributions import t_two_sided
from microarray.stats.moments import Moments, quotient
from microarray.stats.variance_prior import fit_prior

METHODS = ("moderated", "dl")
_NORMAL_DF = 1e12


def hedges_g(moments: Moments) -> tuple[Floats, Floats]:
    """The second group minus the first in standard deviations, and its variance (Hedges 1981)."""
    is_usable = (moments.count >= 2).all(axis=0) & (moments.pooled_variance > 0)
    sizes = np.where(is_usable, moments.count, np.nan)
    half_df = sizes.sum(axis=0) / 2 - 1
    unbiasing = np.exp(special.gammaln(half_df) - special.gammaln(half_df - 0.5)) / np.sqrt(half_df)
    g = quotient(unbiasing * (moments.mean[1] - moments.mean[0]), np.sqrt(moments.pooled_variance))
    return g, (1 / sizes).sum(axis=0) + g**2 / (2 * sizes.sum(axis=0))


def random_effects(effects: Floats, variances: Floats, method: str, least: int) -> pd.DataFrame:
    """Combine studies × genes, with NaN where a study lacks a gene (DerSimonian and Laird 1986)."""
    is_known = ~np.isnan(effects)
    n_studies = is_known.sum(axis=0)
    df = np.where(n_studies >= least, n_studies - 1.0, np.nan)
    effects, weights = np.nan_to_num(effects), np.nan_to_num(1 / variances)
    total = weights.sum(axis=0)
    q = (weights * (effects - quotient((weights * effects).sum(axis=0), total)) ** 2).sum(axis=0)
    excess = quotient(q - df, total - quotient((weights**2).sum(axis=0), total))
    tau2 = np.where(df == 0, 0, np.maximum(excess, 0))
    weights = np.where(is_known, 1 / (variances + tau2), 0)
    variance = 1 / np.where(np.isnan(df), np.nan, weights.sum(axis=0))
    effect, test_df = (weights * effects).sum(axis=0) * variance, np.full(len(q), _NORMAL_DF)
    if method == "moderated" and (df > 0).any():
        # A few studies say little of one gene's heterogeneity, so all genes' is drawn on.
        prior = fit_prior(q, np.nan_to_num(df))
        sampling = np.nansum((weights * variance) ** 2 * variances, axis=0)
        variance = np.maximum(variance, prior.posterior(q, df) * sampling)
        test_df = np.minimum(prior.df + df, _NORMAL_DF)
    error = np.sqrt(variance)
    margin = special.stdtrit(test_df, 0.975) * error
    p = t_two_sided(effect / error, test_df)
    columns = {"effect": effect, "ci_low": effect - margin, "ci_high": effect + margin}
    columns |= {"standard_error": error, "p_value": p, "q_value": Criterion().adjusted(p)}
    columns |= {"tau2": tau2, "i2": np.maximum(1 - quotient(df, np.where(df > 0, q, np.nan)), 0)}
    columns |= {"heterogeneity_p_value": special.chdtrc(np.where(df > 0, df, np.nan), q)}
    return pd.DataFrame(columns | {"n_studies": n_studies})


@dataclass(frozen=True, eq=False, repr=False)
class MetaAnalysis(GeneResult, Result):
    """What `ma.meta_analysis` found.

    Attributes
    ----------
    table : DataFrame
        For each gene, the combined ``effect`` in standard deviations, its 95% interval,
        ``standard_error``, ``p_value`` and ``q_value``; the heterogeneity, as ``tau2``, ``i2`` and
        ``heterogeneity_p_value``; and ``n_studies``. ``carried_by`` names the study without which
        a gene's p-value would rise from under 0.05 to over it.
    effects, variances : DataFrame
        Hedges' g and its variance, genes × studies.
    sizes : DataFrame
        Each study's samples in the two groups, the reference first.
    notes : dict
        How each study was prepared.
    """

    effects: pd.DataFrame
    variances: pd.DataFrame
    sizes: pd.DataFrame
    notes: dict[str, list[str]]
    method: str
    min_studies: int

    @property
    def direction(self) -> str:
        return " minus ".join(map(str, self.sizes.columns[::-1]))

    @cached_property
    def table(self) -> pd.DataFrame:  # type: ignore[override]
        table = self._combined(self.effects.columns, self.min_studies)
        # A study that lacks a gene can't carry it.
        without = pd.DataFrame({name: rest["p_value"] for name, rest in self._without.items()})
        without = without.fillna(1).where(self.effects.notna(), 0)
        is_carried = (table["p_value"] <= USUAL_LEVEL) & (without.max(axis=1) > USUAL_LEVEL)
        return table.assign(carried_by=without.idxmax(axis=1).where(is_carried))

    def replication(self, fdr: float = USUAL_LEVEL) -> pd.DataFrame:
        """How well the list from all other studies holds in each study.

        ``n_genes`` of that list are measured in it. Of those, the share ``same_direction`` goes
        the same way (by chance, a half), and ``replicated`` also has p ≤ 0.05 (by chance, 0.025).
        """
        criterion, rows = Criterion().given(fdr, None, None), {}
        for name, rest in self._without.items():
            z = self.effects[name] / np.sqrt(self.variances[name]) * np.sign(rest["effect"])
            z = z[criterion.is_met(rest)].dropna()
            rows[name] = len(z), (z > 0).mean(), (z > special.ndtri(0.975)).mean()
        columns = ["n_genes", "same_direction", "replicated"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("study")

    @cached_property
    def _without(self) -> dict[str, pd.DataFrame]:
        studies, least = self.effects.columns, max(1, self.min_studies - 1)
        return {name: self._combined(studies.drop(name), least) for name in studies}

    def _combined(self, studies: pd.Index, least: int) -> pd.DataFrame:
        effects, variances = (part[studies].to_numpy().T for part in (self.effects, self.variances))
        return random_effects(effects, variances, self.method, least).set_axis(self.effects.index)

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        if criterion.fold_change is not None:
            raise InputError("Effects are in standard deviations, so they have no fold change.")
        adjusted = criterion.adjusted(self.table["p_value"].to_numpy())
        return self.table.assign(**{criterion.column: adjusted})

    def answer(self, fdr: float = USUAL_LEVEL) -> str:
        """The finding, in sentences."""
        found, first, second = self.genes(fdr), *self.sizes.columns
        text = (
            f"Across {len(self.sizes)} studies, {len(found):,} of "
            f"{counted(self.table['p_value'].count(), 'gene')} "
            f"{'differs' if len(found) == 1 else 'differ'} between {second} and {first} "
            f"at FDR {fdr:g}."
        )
        if n_carried := found["carried_by"].count():
            text += (
                f" For {n_carried:,} of them, the evidence rests on one study, without which "
                "p > 0.05 (see the column carried_by)."
            )
        return text

    def _headline(self) -> str:
        return self.answer()

    def _preview(self) -> pd.DataFrame:
        return self.genes().head()[["effect", "ci_low", "ci_high", "q_value", "i2", "n_studies"]]
