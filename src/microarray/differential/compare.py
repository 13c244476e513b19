"""Fold change, limma, SAM and TNoM on one comparison, and the list to present."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.parallel import Progress
from microarray.core.results import Result
from microarray.differential.contrasts import Contrasts
from microarray.differential.findings import Criterion, GeneResult
from microarray.differential.fold_change import group_means, higher_in
from microarray.differential.layouts import as_layout
from microarray.differential.limma import Limma, moderate
from microarray.differential.method_choice import (
    PERMUTABLE_P,
    is_even,
    least_p_of,
    least_p_value,
)
from microarray.differential.sam import Sam, sam
from microarray.differential.tnom import tnom
from microarray.differential.voom import counts_in, voom
from microarray.stats.contrasts import Contrast, SeveralContrasts
from microarray.stats.covariates import Covariates
from microarray.stats.design import as_design
from microarray.stats.linear_model import Model
from microarray.stats.permutation_fdr import enough_permutations
from microarray.stats.permutations import Seed, root_seed

_SAM_PERMUTATIONS = 1000
# With fewer samples than this in a group, finding nothing says little.
_FEW_SAMPLES = 5
# Past this many samples × coefficients, an even design's p-values hold without a check.
_LARGEST_CHECKED = 1000
_EVEN = "The list is limma's, whose p-values suit a design as even as this."
_TOO_FEW = (
    "There are too few samples for a permutation test, so the list is limma's, which borrows "
    "strength across genes and assumes normal errors."
)
_UNEVEN = "The groups are too uneven for limma's p-values, which assume normal errors, so"


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison(GeneResult, Result):
    """The result of `compare_methods`.

    Attributes
    ----------
    table : DataFrame
        One row per gene. ``q_value`` and ``significant`` are those of the presented list.
    method : {"limma", "SAM", "permuted limma"}
        What gives the presented list; `reason` says why it is valid for this design.
    direction : str
        What ``log2_fold_change`` is, such as "T minus B".
    criterion : Criterion
        The presented list's ``error_rate``, ``level`` and ``fold_change``; `fdr` is its level.
    too_small : bool
        Whether nothing was found in a study so small that this says little.
    n_withheld : int
        The length of limma's list if it failed its check against permutations, else 0.
    notes : dict
        For "fold change", "limma", "SAM" and "TNoM": what the method could not honour, or why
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
    tnom: pd.DataFrame | None
    sides: pd.Series
    _sam_serves: bool

    @property
    def fdr(self) -> float:
        """The level of the presented list."""
        return self.criterion.level

    def ranked(self) -> pd.DataFrame:
        """All rows, best first by the presented method."""
        return self.table.iloc[self._best_first(self.table, self.criterion)]

    def _own_criterion(self) -> Criterion:
        return self.criterion

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        if criterion == self.criterion:
            return self.table
        listing = _listing(self.limma, self.sam if self._sam_serves else None, criterion)
        table = _table(self.fold_change, listing, self.sam, self.tnom, self.sides.array)
        return self.table.drop(columns="fwer", errors="ignore").assign(**table)

    def _best_first(self, table: pd.DataFrame, criterion: Criterion) -> Ints:
        keys = [-table[f"limma_{self.limma.test.lower()}"].abs(), table["limma_p_value"]]
        if self._sam_serves and _is_plain(criterion):
            keys.append(-table["sam_d"].abs())
        return np.lexsort((*keys, table[criterion.column]))

    def _headline(self) -> str:
        found = counted(int(self.table["significant"].sum()), "gene")
        answer = "Too few samples to tell" if self.too_small else f"{found} at {self.criterion}"
        notes = (f"{method}: {note}" for method, note in self.notes.items())
        return "\n".join([f"{answer} ({self.method}; {self.direction}).", self.reason, *notes])

    def _preview(self) -> pd.DataFrame:
        columns = ["symbol", "log2_fold_change", "higher_in", self.criterion.column, "tnom"]
        return self.genes().head(5).filter(columns)


class _Listing(NamedTuple):
    """One criterion's list, and how it came about."""

    method: str
    reason: str
    limma_rows: pd.DataFrame
    columns: dict[str, Any]  # q_value, significant and, if it was asked for, fwer
    n_withheld: int = 0


def compare_methods(
    X: Expression,
    y: Labels | None = None,
    *,
    formula: str | None = None,
    unfloored: Expression | None = None,
    reference: Hashable | list[Hashable] | None = None,
    contrast: Contrast | SeveralContrasts | None = None,
    covariates: Covariates | None = None,
    pair: Labels | None = None,
    subject: Labels | None = None,
    batch: Labels | None = None,
    fdr: float | None = None,
    fwer: float | None = None,
    fold_change: float | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Any:
    """Run fold change, limma, SAM and TNoM, and present the list of one that suits the design.

    The choice rests on the design alone. Even designs, and those too small to permute, get
    limma's list, provided that shuffled labels do not do as well. Others get SAM's or, where
    SAM can't answer the same question, limma's statistic against permutations.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression as log2, which is not checked; or read counts, which go through voom.
    y : array_like of shape (n_samples,), or a column's name
        Labels of two groups or more, or amounts. SAM and TNoM run only where groups are compared.
    unfloored : array_like, optional
        The same cells before any floor, on any scale, for TNoM.
    formula, reference, contrast, covariates, pair, subject, batch
        As in `limma`.
    fdr, fwer : float, optional
        The presented list's false discovery rate (by default 0.05), or its family-wise error rate.
    fold_change : float, optional
        Present the genes that change by significantly more than this ratio. With this or `fwer`,
        the list is limma's, set against permutations if the design is uneven.
    rng, n_jobs, progress
        As in `sam`.

    Returns
    -------
    MethodComparison
        Or, for several contrasts, `Contrasts`: a mapping of their names to one each.

    Examples
    --------
    >>> import microarray as ma
    >>> result = compare_methods(ma.datasets.golub(), "class", rng=0)
    >>> result.method, len(result.genes())
    ('limma', 691)
    """
    criterion = Criterion().given(fdr, fwer, fold_change)
    if y is None and formula is None:
        raise InputError("Give y or a formula, to say what is compared.")
    design = as_design(
        X,
        y,
        formula=formula,
        reference=reference,
        contrast=contrast,
        covariates=covariates,
        pair=pair,
        subject=subject,
        batch=batch,
        n_jobs=n_jobs,
    )
    if (counts := counts_in(design.study.whole, None)) is not None:
        design, unfloored = voom(design, counts), None
    run: dict[str, Any] = {"rng": rng, "n_jobs": n_jobs, "progress": progress}
    if models := design.models():
        return compare_each(models, unfloored, criterion, **run)
    return compare(design.model(), unfloored, criterion, **run)


def compare_each(
    models: dict[str, Model], unfloored: Expression | None, criterion: Criterion, **run: Any
) -> Contrasts[MethodComparison]:
    """`compare` for each of several contrasts."""
    return Contrasts({name: compare(m, unfloored, criterion, **run) for name, m in models.items()})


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
    is_permuted = all(own.method == "permuted limma" for own in each)
    return replace(
        overall,
        table=table,
        method="permuted limma" if is_permuted else "limma",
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


def compare(
    model: Model,
    unfloored: Expression | None,
    criterion: Criterion,
    *,
    rng: Seed,
    n_jobs: int | None,
    progress: Progress,
) -> MethodComparison:
    """`compare_methods` for one model of a design."""
    study, whole, level = model.study, model.study.whole, criterion.level
    raw = whole if unfloored is None else as_matrix(unfloored)
    if not (raw.samples.equals(whole.samples) and raw.genes.equals(whole.genes)):
        raise InputError("`unfloored` must have the samples and genes of X, in the same order.")
    weights, sides = model.hypothesis.group_weights, model.sides
    run: dict[str, Any] = {"rng": root_seed(rng), "n_jobs": n_jobs, "progress": progress}

    checked = model.basis.size <= _LARGEST_CHECKED
    linear = moderate(model, least_fold_change=criterion.fold_change, keep_null=checked, **run)
    changes = linear.table.filter(["symbol", "log2_fold_change"])
    if study.labels[1:]:
        changes = group_means(study, weights, "log2", n_jobs)
    notes = _limits(model)
    by_sam = thresholds = None
    if sides is None:
        sides = pd.Categorical([None] * len(whole.samples))
    else:
        by_sam, thresholds = _sam_and_tnom(model, raw, level, notes, run)

    plain = model.independent
    least_p = (
        least_p_of(plain)
        if weights is None
        else least_p_value(plain.study.codes, plain.blocks, weights)
    )
    sam_serves = not (is_even(model) or notes["SAM"]) and least_p <= PERMUTABLE_P
    listing = _listing(linear, by_sam if sam_serves else None, criterion)
    if by_sam is not None and least_p > level:
        notes["SAM"].append(_too_few("q", least_p))
    if (
        thresholds is not None
        and (unpaired := least_p_value(plain.study.codes, None, weights)) > level
    ):
        notes["TNoM"].append(_too_few("p", unpaired))
    if criterion.fold_change is not None:
        for own in notes["SAM"], notes["TNoM"]:
            own.append("Its q-values are for a change of any size.")
    compared = plain.study.sizes if weights is None else plain.study.sizes[weights != 0]
    is_small = bool(least_p > level or compared.min() < _FEW_SAMPLES)
    return MethodComparison(
        _table(changes, listing, by_sam, thresholds, sides),
        listing.method,
        listing.reason,
        model.direction,
        criterion,
        is_small and not listing.columns["significant"].any(),
        listing.n_withheld,
        {method: " ".join(sentences) for method, sentences in notes.items() if sentences},
        changes,
        linear,
        by_sam,
        thresholds,
        pd.Series(sides, whole.samples),
        sam_serves,
    )


def _is_plain(criterion: Criterion) -> bool:
    return criterion == Criterion(level=criterion.level)


def _listing(linear: Limma, by_sam: Sam | None, criterion: Criterion) -> _Listing:
    """`by_sam` is given if the design is uneven, and SAM answers the same question as limma."""
    rows, level, n_withheld = linear._tested(criterion), criterion.level, 0
    columns = {name: rows[name].to_numpy() for name in ("q_value", criterion.column)}
    if by_sam is not None and _is_plain(criterion):
        method, reason = "SAM", f"{_UNEVEN} the list is SAM's, which rests on permuting the labels."
        columns["q_value"] = by_sam._tested(criterion)["q_value"].to_numpy()
    elif linear.adjustment == "permutations":
        method = "permuted limma"
        reason = f"{_UNEVEN} its statistic is set against permutations of the design."
    else:
        method, reason = "limma", _EVEN if linear.adjustment == "BH" else _TOO_FEW
        adjusted = criterion.adjusted(rows["p_value"].to_numpy())
        if linear.null is not None and (passing := int(np.sum(adjusted <= level))):
            # An odd array can give limma a list by itself, and gives one to shuffled labels too.
            columns[criterion.column] = linear.null.checked(adjusted, level)
            p, unbeaten = linear.null.check
            if (columns[criterion.column] <= level).any():
                reason += (
                    f" {'No' if unbeaten else 'Hardly any'} shuffling of the labels did better."
                )
            else:
                reason += f" It is withheld, since {p:.0%} of shuffled labels did as well."
                n_withheld = passing
    columns["significant"] = columns[criterion.column] <= level
    return _Listing(method, reason, rows, columns, n_withheld)


def _sam_and_tnom(
    model: Model, raw: Matrix, level: float, notes: dict[str, list[str]], run: dict[str, Any]
) -> tuple[Sam | None, pd.DataFrame | None]:
    """Their results for the model's two sides or its groups; None for one that can't run."""
    study, sides = model.study, model.sides
    assert sides is not None
    subjects, pairs = (
        None if codes is None else study.for_all(codes) for codes in (model.subjects, model.blocks)
    )
    by_sam = thresholds = None
    try:
        pairing = _sam_pairing(sides, pairs, notes["SAM"])
        permutations = enough_permutations(_SAM_PERMUTATIONS, level)
        by_sam = sam(
            study.whole,
            sides,
            fdr=level,
            permutations=permutations,
            subject=subjects,
            **pairing,
            **run,
        )
    except InputError as error:
        notes["SAM"] = [f"It could not run. {error}"]
    try:
        if subjects is not None:
            means = as_layout(raw, sides, subject=subjects, unpaired=True).study
            raw, sides = means.matrix, pd.Categorical.from_codes(means.codes, dtype=sides.dtype)
        thresholds = tnom(raw, sides, n_jobs=run["n_jobs"])
    except InputError as error:
        notes["TNoM"] = [f"It could not run. {error}"]
    return by_sam, thresholds


def _limits(model: Model) -> dict[str, list[str]]:
    """What each method can't honour of the design."""
    notes: dict[str, list[str]] = {"fold change": [], "limma": [], "SAM": [], "TNoM": []}
    weights, sides, paired = model.hypothesis.group_weights, model.sides, model.blocks is not None
    if model.adjusted_for and model.study.labels[1:]:
        notes["fold change"].append(
            f"It is limma's estimate, adjusted for {', '.join(model.adjusted_for)}; "
            "the group means are not adjusted."
        )
    if not is_even(model):
        notes["limma"].append(
            "With groups this uneven its p-values may be too small, so permutations have the "
            "last word on its q-values."
        )
    for own in notes["SAM"], notes["TNoM"]:
        if sides is None:
            own.append("It only sets groups against each other, so it was not run.")
            continue
        if model.subjects is not None:
            own.append("It takes the mean of a subject's samples in each group.")
        if covariates := ", ".join(model.adjusted_for[paired:]):
            own.append(f"It can't honour a covariate, so it is not adjusted for {covariates}.")
        if weights is not None and np.count_nonzero(weights) > 2:
            own.append(f"It can't honour weights, so it compares {listed(sides.categories)}.")
    if model.weights is not None and sides is not None:
        notes["SAM"].append("It can't honour the values' precision weights.")
    if paired and sides is not None:
        notes["TNoM"].append("It can't honour the pairing, so it takes samples as independent.")
    return notes


def _sam_pairing(sides: pd.Categorical, pair: Ints | None, notes: list[str]) -> dict[str, Any]:
    """SAM's paired test needs two sides with one sample each; other pairs are just blocks."""
    if pair is None:
        return {}
    cells = pd.DataFrame({"side": sides, "pair": pair})
    if len(sides.categories) == 2 and not cells.dropna().duplicated().any():
        return {"pair": pair}
    notes.append("It permutes labels inside the pairs, but its statistic is not a paired one.")
    return {"blocks": pair}


def _too_few(letter: str, least: float) -> str:
    return f"It has too few samples to tell: no {letter}-value can be below {least:.2g}."


def _table(
    changes: pd.DataFrame,
    listing: _Listing,
    by_sam: Sam | None,
    thresholds: pd.DataFrame | None,
    sides: pd.Categorical,
) -> pd.DataFrame:
    fitted, listed = listing.limma_rows.reset_index(drop=True), pd.DataFrame(listing.columns)
    if is_t := "ci_low" in fitted:
        # A test of a fold change has no log-odds, but the columns are always the same.
        fitted["log_odds"] = fitted.get("log_odds", np.nan)
    own = {name: f"limma_{name}" for name in ("p_value", "q_value", "log_odds")}
    cut = {name: f"tnom_{name}" for name in ("threshold", "higher_in", "p_value", "q_value")}
    target = {"target": "tnom_target"} if len(sides.categories) > 2 else {}
    parts = [
        changes.filter(regex="^(symbol$|mean_)").reset_index(drop=True),
        fitted.filter(regex="^(log2_fold_change|ci_)"),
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
    change = fitted["log2_fold_change"].to_numpy()
    if sides.categories.empty:
        return pd.Series(None, fitted.index, dtype=object)
    each = fitted.filter(regex="^log2_fold_change_").to_numpy()
    levels = np.column_stack([np.zeros(len(change)), each if each.size else change])
    return higher_in(list(sides.categories), levels.argmax(axis=1), change)
