"""The result of limma, and its lists: by FDR, by FWER, and beyond a fold change."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, counted
from microarray.core.features import feature_noun
from microarray.core.results import Result
from microarray.differential.findings import (
    USUAL_LEVEL,
    Criterion,
    GeneResult,
)
from microarray.differential.limma_permutations import PermutedModel
from microarray.stats.distributions import f_upper, t_two_sided
from microarray.stats.linear_model import LinearModel
from microarray.stats.multiple_testing import benjamini_hochberg

_PREVIEWED = ["symbol", "log2_fold_change", "log2_range", "statistic", "p_value", "q_value"]
_HOW_ADJUSTED = {
    "BH": "",
    "checked BH": "The design is unbalanced, so the list had to outdo those of permuted labels.",
    "permutations": "The design is unbalanced, so the q-values come from permutations.",
}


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

    def _own_criterion(self) -> Criterion:
        return Criterion(fold_change=self.least_fold_change)

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        table, ratio = self.table, criterion.fold_change
        fdr = criterion.level if criterion.error_rate == "FDR" else USUAL_LEVEL
        if ratio is not None and ratio != self.least_fold_change:
            table = treat(table, self.standard_errors, ratio)
        is_current = self.null is None or (
            self.adjustment == "permutations" and self.null.suffices(fdr)
        )
        if table is not self.table or not is_current:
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
        ratio = criterion.fold_change
        null = self.null if ratio is None else self.null.without(math.log2(ratio))
        permuted = null.q_values if criterion.error_rate == "FDR" else null.fwer
        return for_all_genes(permuted(np.sqrt(f[tested]), criterion.level), tested)

    def _headline(self) -> str:
        adjusted = f", adjusted for {', '.join(self.adjusted_for)}" if self.adjusted_for else ""
        if self.correlation is not None:
            adjusted += f", with a correlation of {self.correlation:.2f} within subjects"
        left_out = f"\nLeft out: {counted(self.n_unlabelled, 'sample')} without a label."
        scale = "counts, through TMM and voom" if self.scale == "counts" else self.scale
        tested = counted(int(self.table["p_value"].count()), f"tested {feature_noun(self.table)}")
        how = _HOW_ADJUSTED[self.adjustment]
        uneven = f"\n{how} permutations=0 gives R's." if how else ""
        return (
            f"limma's moderated {self.test}: {len(self.genes()):,} of {tested} at "
            f"{self._own_criterion()}.\n"
            f"Effects are {self.direction}{adjusted}; values were taken as {scale}."
            f"{uneven}{left_out if self.n_unlabelled else ''}"
        )

    def _preview(self) -> pd.DataFrame:
        return self.genes().head(5).filter(_PREVIEWED)


def treat(table: pd.DataFrame, errors: Floats | None, ratio: float) -> pd.DataFrame:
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


def for_all_genes(values: Floats, tested: Bools) -> Floats:
    """The tested genes' values in their places, and NaN for the others."""
    column = np.full(len(tested), np.nan)
    column[tested] = values
    return column
