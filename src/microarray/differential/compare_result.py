"""The result of `compare_methods`, with the rule for which list is presented."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.features import counted_features
from microarray.core.results import Result
from microarray.differential.contrasts import Contrasts
from microarray.differential.findings import Criterion, GeneResult
from microarray.differential.fold_change import higher_in
from microarray.differential.gene_tests import GeneTests
from microarray.differential.limma_result import Limma
from microarray.differential.method_choice import MOST_VARIANCE_RATIO
from microarray.differential.sam import Sam

_ADJUSTMENTS = {
    "BH": "",
    "checked BH": " The groups are unbalanced, but too small for q-values from permutations.",
    "permutations": " The design is unbalanced, so the q-values come from permutations.",
}


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison(GeneResult, Result):
    """The result of `compare_methods`.

    Attributes
    ----------
    table : DataFrame
        One row per gene. ``q_value`` and ``significant`` are those of the presented list.
    method : {"limma", "SAM", "TNoM"}
        Whose list is presented; `reason` says how it was made.
    direction : str
        What ``log2_fold_change`` is, such as "T minus B".
    criterion : Criterion
        The presented list's ``error_rate``, ``level`` and ``fold_change``; `fdr` is its level.
    too_small : bool
        Whether nothing was found in a study so small that this says little.
    n_withheld : int
        The length of limma's list if it failed its check against permutations, else 0.
    notes : dict
        For "fold change", "SAM" and "TNoM": what the method could not honour, or why
        it could not run. A method with nothing to say has no entry.
    fold_change, limma, sam, tnom
        Each method's own result. The last two are None if they could not run.
    sides : Series
        Each sample's group as SAM and TNoM saw it; missing outside a contrast, and for a slope.
    """

    table: pd.DataFrame
    method: str
    reason: str
    direction: str
    criterion: Criterion
    too_small: bool
    n_withheld: int
    notes: dict[str, str]
    fold_change: pd.DataFrame
    limma: Limma
    sam: Sam | None
    tnom: GeneTests | None
    sides: pd.Series

    @property
    def fdr(self) -> float:
        """The level of the presented list."""
        return self.criterion.level

    @property
    def order(self) -> Ints:
        """The rows' positions, best first by the presented method."""
        return np.lexsort(self._sort_keys(self.table, self.criterion)[::-1])

    def ranked(self) -> pd.DataFrame:
        """All rows, in that order."""
        return self.table.iloc[self.order]

    def _own_criterion(self) -> Criterion:
        return self.criterion

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        if criterion == self.criterion:
            return self.table
        listing = presented(self.limma, getattr(self, self.method.lower()), criterion)
        table = side_by_side(self.fold_change, listing, self.sam, self.tnom, self.sides.array)
        return self.table.drop(columns="fwer", errors="ignore").assign(**table)

    def _sort_keys(self, table: pd.DataFrame, criterion: Criterion) -> list[Floats]:
        by_sam = [-table["sam_d"].abs()] if self.method == "SAM" else []
        by_limma = [table["limma_p_value"], -table[f"limma_{self.limma.test.lower()}"].abs()]
        return [key.to_numpy() for key in (table[criterion.column], *by_sam, *by_limma)]

    def _headline(self) -> str:
        found = counted_features(self.table, self.listed())
        answer = "Too few samples to tell" if self.too_small else f"{found} at {self.criterion}"
        notes = (f"{method}: {note}" for method, note in self.notes.items())
        return "\n".join([f"{answer} ({self.method}; {self.direction}).", self.reason, *notes])

    def _preview(self) -> pd.DataFrame:
        columns = ["symbol", "log2_fold_change", "log2_range", "higher_in", self.criterion.column]
        return self.genes().head(5).filter([*columns, "tnom"])


class Listing(NamedTuple):
    """One criterion's list, and how it came about."""

    reason: str
    limma_rows: pd.DataFrame
    columns: dict[str, Any]  # q_value, significant and, if it was asked for, fwer
    n_withheld: int = 0


def beyond_in_any(
    overall: MethodComparison, contrasts: Contrasts[MethodComparison]
) -> MethodComparison:
    """An F test has no fold change, so it lists the genes that exceed it in any contrast.

    The contrasts share the error rate equally, which holds it for the union of their lists.
    """
    first, *_ = each = list(contrasts.values())
    criterion, table = first.criterion, overall.table.copy()
    for column in dict.fromkeys(["q_value", criterion.column]):
        least = np.fmin.reduce([own.table[column].to_numpy() for own in each])
        table[column] = np.minimum(len(each) * least, 1)
    table["significant"] = table[criterion.column] <= criterion.level
    reason = (
        f"A gene is listed if it exceeds the fold change in any of the {len(each)} contrasts, "
        "with Bonferroni's correction for their number."
    )
    return replace(
        overall,
        table=table,
        reason=reason,
        criterion=criterion,
        too_small=overall.too_small and not table["significant"].any(),
        n_withheld=0,
    )


def protected(own: MethodComparison, overall: MethodComparison) -> MethodComparison:
    """A contrast that nobody asked for: its list is withheld if the overall test has none."""
    if overall.listed().any() or not (n_listed := int(own.listed().sum())):
        return own
    column = own.criterion.column
    raised = own.table[column].clip(np.fmin(overall.table[column].min(), 1))
    table = own.table.assign(**{column: raised.array}, significant=False)
    reason = f"{own.reason} It is withheld, since the overall test finds no gene."
    return replace(own, table=table, reason=reason, n_withheld=n_listed)


def presented(linear: Limma, chosen: GeneResult, criterion: Criterion) -> Listing:
    """The `chosen` method's list. The fold changes are always limma's."""
    rows, level, n_withheld = linear._tested(criterion), criterion.level, 0
    tested = rows if chosen is linear else chosen._tested(criterion)
    columns = {name: tested[name].to_numpy() for name in ("q_value", criterion.column)}
    reason = f"Genes were tested with limma's moderated {linear.test}-test."
    reason += _ADJUSTMENTS[linear.adjustment]
    if linear.variance_ratio > MOST_VARIANCE_RATIO:
        reason += " The smaller group's greater variance was allowed for."
    if chosen is not linear:
        reason = f"Genes were tested with {'SAM' if isinstance(chosen, Sam) else 'TNoM'}, as asked."
    elif linear.adjustment != "permutations" and linear.null is not None:
        adjusted = criterion.adjusted(linear.corrected_p(rows))
        # An outlying array can give limma a list by itself, and gives one to permuted labels too.
        columns[criterion.column] = linear.null.checked(adjusted, level)
        if (columns[criterion.column] <= level).any():
            few = "No" if linear.null.check.unbeaten else "Hardly any"
            reason += f" {few} permutation of the labels gave a stronger list."
        elif n_withheld := int(np.sum(adjusted <= level)):
            p = linear.null.check.p_value
            reason += f" The list is withheld, since {p:.0%} of permutations gave one as strong."
    columns["significant"] = columns[criterion.column] <= level
    return Listing(reason, rows, columns, n_withheld)


def side_by_side(
    changes: pd.DataFrame,
    listing: Listing,
    by_sam: Sam | None,
    thresholds: pd.DataFrame | None,
    sides: pd.Categorical,
) -> pd.DataFrame:
    """The table, with each method's columns after those of the presented list."""
    fitted, listed = listing.limma_rows.reset_index(drop=True), pd.DataFrame(listing.columns)
    if is_t := "ci_low" in fitted:
        # A test of a fold change has no log-odds, but the columns are always the same.
        fitted["log_odds"] = fitted.get("log_odds", np.nan)
    own = {name: f"limma_{name}" for name in ("p_value", "q_value", "log_odds")}
    cut = {name: f"tnom_{name}" for name in ("threshold", "higher_in", "p_value", "q_value")}
    target = {"target": "tnom_target"} if len(sides.categories) > 2 else {}
    parts = [
        changes.filter(regex="^(symbol$|mean_)").reset_index(drop=True),
        fitted.filter(regex="^(log2_|ci_)"),
        _higher_in(fitted, sides).rename("higher_in"),
        listed[["q_value", "significant"]],
        _renamed(fitted, {"statistic": "limma_t" if is_t else "limma_f"} | own),
        _renamed(
            None if by_sam is None else by_sam.table,
            {"statistic": "sam_d", "q_value": "sam_q_value"},
        ),
        _renamed(thresholds, {"tnom": "tnom"} | target | cut),
        fitted["n_samples"],
        listed.filter(["fwer"]),
    ]
    return pd.concat(parts, axis=1).set_axis(listing.limma_rows.index)


def _renamed(table: pd.DataFrame | None, names: dict[str, str]) -> pd.DataFrame:
    """Some columns under new names; empty ones for a method that could not run."""
    if table is None:
        return pd.DataFrame(np.nan, index=pd.RangeIndex(1), columns=list(names.values()))
    return table.filter(list(names)).rename(columns=names).reset_index(drop=True)


def _higher_in(fitted: pd.DataFrame, sides: pd.Categorical) -> pd.Series:
    """The group or side that the model puts highest."""
    change = fitted["log2_range" if "log2_range" in fitted else "log2_fold_change"].to_numpy()
    if sides.categories.empty:
        return pd.Series(None, fitted.index, dtype=object)
    each = fitted.filter(regex="^log2_fold_change_").to_numpy()
    levels = np.column_stack([np.zeros(len(change)), each if each.size else change])
    return higher_in(list(sides.categories), levels.argmax(axis=1), change)
