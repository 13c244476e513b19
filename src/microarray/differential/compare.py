"""Fold change, limma, SAM and TNoM on one comparison, and the list to present."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, listed
from microarray.core.features import counted_features
from microarray.core.labels import Labels
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_choice
from microarray.core.parallel import Progress
from microarray.core.results import Result
from microarray.differential.findings import NONE_TESTED, Contrasts, Criterion, GeneResult
from microarray.differential.fold_change import group_means, higher_in
from microarray.differential.gene_tests import GeneTests, gene_tests
from microarray.differential.limma import Limma, moderate
from microarray.differential.limma_permutations import MOST_VARIANCE_RATIO, least_p_value
from microarray.differential.sam import Sam, sam
from microarray.differential.tnom import tnom_rows
from microarray.differential.voom import in_log2
from microarray.stats.contrasts import Contrast, SeveralContrasts
from microarray.stats.covariates import Covariates
from microarray.stats.design import DesignOptions, as_design
from microarray.stats.linear_model import LinearModel
from microarray.stats.permutations import Draws, Seed, enough_permutations, root_seed
from microarray.stats.simple_design import simple_design

_TNOM_COLUMNS = "threshold", "higher_in", "p_value", "q_value"
_METHODS = {"limma": "limma", "sam": "SAM", "tnom": "TNoM"}
_PERMUTATIONS = 1000
# With fewer samples than this in a group, finding nothing says little.
_FEW_SAMPLES = 5
# Past this many samples × coefficients, a balanced design's p-values hold without a check.
_LARGEST_CHECKED = 1000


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
        results = {
            "means": self.fold_change,
            "limma": self.limma,
            "SAM": self.sam,
            "TNoM": self.tnom,
        }
        table = _side_by_side(results, self.method, criterion, self.sides)[0]
        return self.table.drop(columns="fwer", errors="ignore").assign(**table)

    def _sort_keys(self, table: pd.DataFrame, criterion: Criterion) -> list[Floats]:
        by_sam = [-table["sam_d"].abs()] if self.method == "SAM" else []
        by_limma = [table["limma_p_value"], -table[f"limma_{self.limma.test.lower()}"].abs()]
        return [key.to_numpy() for key in (table[criterion.column], *by_sam, *by_limma)]

    def _headline(self) -> str:
        if self.table["q_value"].isna().all():
            return NONE_TESTED
        found = counted_features(self.table, self.listed())
        answer = "Too few samples to tell" if self.too_small else f"{found} at {self.criterion}"
        notes = (f"{method}: {note}" for method, note in self.notes.items())
        return "\n".join([f"{answer} ({self.method}; {self.direction}).", self.reason, *notes])

    def _preview(self) -> pd.DataFrame:
        columns = ["symbol", "log2_fold_change", "log2_range", "higher_in", self.criterion.column]
        return self.genes().head(5).filter([*columns, "tnom"])


def beyond_in_any(
    overall: MethodComparison, contrasts: Contrasts[MethodComparison]
) -> MethodComparison:
    """An F test has no fold change, so it lists the genes that exceed it in any contrast.

    The contrasts share the error rate equally, which holds it for the union of their lists.
    """
    first, *_ = each = list(contrasts.values())
    criterion, table = first.criterion, overall.table.copy()
    for column in dict.fromkeys(["q_value", criterion.column]):
        least = np.fmin.reduce([result.table[column].to_numpy() for result in each])
        table[column] = np.minimum(len(each) * least, 1)
    table["significant"] = table[criterion.column] <= criterion.level
    reason = (
        f"A gene is listed if it exceeds the fold change in any of the {len(each)} contrasts, "
        "with Bonferroni's correction for their number."
    )
    overall = replace(overall, table=table, reason=reason, criterion=criterion, n_withheld=0)
    return replace(overall, too_small=overall.too_small and not overall.listed().any())


def protected(contrast: MethodComparison, overall: MethodComparison) -> MethodComparison:
    """A contrast that nobody asked for: its list is withheld if the overall test has none."""
    if overall.listed().any() or not (n_listed := int(contrast.listed().sum())):
        return contrast
    column = contrast.criterion.column
    raised = contrast.table[column].clip(np.fmin(overall.table[column].min(), 1))
    table = contrast.table.assign(**{column: raised.array}, significant=False)
    reason = f"{contrast.reason} The list is withheld, since the overall F test finds no gene."
    return replace(contrast, table=table, reason=reason, n_withheld=n_listed)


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
    method: str = "limma",
    fdr: float | None = None,
    fwer: float | None = None,
    fold_change: float | None = None,
    scale: str | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Any:
    """Run fold change, limma, SAM and TNoM side by side, and present one method's list.

    By default it is limma's, with q-values from permutations where the design needs them. In a
    small study, it is withheld if permuted labels give lists as strong.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Logarithms of expression, or read counts, which go through voom.
    y : array_like of shape (n_samples,), or a column's name
        Labels of two groups or more, or amounts. SAM and TNoM run only where groups are compared.
    unfloored : array_like, optional
        The same cells before any floor, on any scale, for TNoM.
    formula, reference, contrast, covariates, pair, subject, batch, scale
        As in `limma`.
    method : {"limma", "sam", "tnom"}
        Whose list is presented. SAM and TNoM are refused for a slope, a batch or a covariate.
    fdr, fwer : float, optional
        The presented list's false discovery rate (by default 0.05), or its family-wise error rate.
    fold_change : float, optional
        Present the genes that change by significantly more than this ratio.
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
    options = DesignOptions(
        y,
        formula=formula,
        reference=reference,
        contrast=contrast,
        covariates=covariates,
        pair=pair,
        subject=subject,
        batch=batch,
    )
    design, base = in_log2(as_design(X, options, n_jobs=n_jobs), scale)
    unfloored = None if base == "counts" else unfloored
    run: dict[str, Any] = {"method": method, "rng": rng, "n_jobs": n_jobs, "progress": progress}
    if models := design.models():
        return Contrasts({n: compare(m, unfloored, criterion, **run) for n, m in models.items()})
    return compare(design.model(), unfloored, criterion, **run)


def check_method(method: str, model: LinearModel) -> str:
    """The method's usual name. One that would answer another question than the model is refused."""
    name = _METHODS[check_choice(str(method).lower(), "method", _METHODS)]
    if name != "limma" and (model.sides is None or _covariates(model)):
        fault = "only compares groups" if model.sides is None else "can't adjust for "
        raise InputError(f"{name} {fault}{_covariates(model)}. Use the default method, limma.")
    return name


def compare(
    model: LinearModel,
    unfloored: Expression | None,
    criterion: Criterion,
    method: str,
    *,
    rng: Seed,
    n_jobs: int | None,
    progress: Progress,
) -> MethodComparison:
    """`compare_methods` for one model of a design."""
    study, whole, level = model.study, model.study.whole, criterion.level
    method = check_method(method, model)
    needs_log2 = method == "TNoM" and criterion.fold_change is not None
    raw = whole if unfloored is None or needs_log2 else as_matrix(unfloored)
    if not (raw.samples.equals(whole.samples) and raw.genes.equals(whole.genes)):
        raise InputError("`unfloored` must have the samples and genes of X, in the same order.")
    weights, sides, plain = model.hypothesis.group_weights, model.sides, model.independent
    run = Draws(_PERMUTATIONS, root_seed(rng), n_jobs, progress)
    checked = model.basis.size <= _LARGEST_CHECKED
    linear = moderate(model, run, least_fold_change=criterion.fold_change, keep_null=checked)
    changes = linear.table.filter(["symbol", "log2_fold_change", "log2_range"])
    if study.labels[1:]:
        changes = group_means(study, weights, "log2", n_jobs)

    notes = _notes(model, linear.variance_ratio, criterion)
    results: dict[str, Any] = {"means": changes, "limma": linear, "SAM": None, "TNoM": None}
    for name, test in () if sides is None else (("SAM", _sam), ("TNoM", _tnom)):
        try:
            results[name] = test(model, raw, level, run)
        except InputError as error:
            notes[name] = f"It could not run. {error}"
    if results[method] is None:
        raise InputError(f"{method} can't give the list. {notes[method]}")
    groups = pd.Series(sides, whole.samples, dtype="category")
    table, reason, n_withheld = _side_by_side(results, method, criterion, groups)
    compared = plain.study.sizes if weights is None else plain.study.sizes[weights != 0]
    is_small = least_p_value(plain, weights) > level or compared.min() < _FEW_SAMPLES
    too_small = bool(is_small and not table["significant"].any())
    listing = table, method, reason, model.direction, criterion, too_small, n_withheld
    each = changes, linear, results["SAM"], results["TNoM"]
    return MethodComparison(*listing, notes, *each, groups)


def _sam(model: LinearModel, raw: Matrix, level: float, run: Draws) -> Sam:
    study = model.study
    subjects, pairs = (
        None if codes is None else study.for_all(codes) for codes in (model.subjects, model.blocks)
    )
    options: dict[str, Any] = run._asdict() | {"pair" if _is_paired(model) else "blocks": pairs}
    options["permutations"] = enough_permutations(run.permutations, level)
    return sam(study.whole, model.sides, fdr=level, subject=subjects, **options)


def _tnom(model: LinearModel, raw: Matrix, level: float, run: Draws) -> GeneTests:
    subjects = None if model.subjects is None else model.study.for_all(model.subjects)
    design = simple_design(raw, DesignOptions(model.sides, subject=subjects), unpaired=True)
    return gene_tests(design, partial(tnom_rows, target=None, n_jobs=run.n_jobs))


def _is_paired(model: LinearModel) -> bool:
    """SAM's paired test needs two sides with one sample each; other pairs are just blocks."""
    if model.blocks is None or (sides := model.sides) is None or len(sides.categories) > 2:
        return False
    cells = pd.DataFrame({"side": sides, "pair": model.study.for_all(model.blocks)})
    return not cells.dropna().duplicated().any()


def _covariates(model: LinearModel) -> str:
    """What is adjusted for, other than the pairs."""
    return ", ".join(model.adjusted_for[model.blocks is not None :])


def _notes(model: LinearModel, variance_ratio: float, criterion: Criterion) -> dict[str, str]:
    """What each method can't honour of the design."""
    notes, weights, sides = {}, model.hypothesis.group_weights, model.sides
    if model.adjusted_for and model.study.labels[1:]:
        notes["fold change"] = (
            f"It is limma's estimate, adjusted for {', '.join(model.adjusted_for)}; "
            "the group means are not adjusted."
        )
    if sides is None:
        return notes | dict.fromkeys(["SAM", "TNoM"], "It only compares groups, so it was not run.")
    for name, is_sam in ("SAM", True), ("TNoM", False):
        least = least_p_value(model.independent, weights, free=not is_sam)
        sentences = []
        if model.subjects is not None:
            sentences.append("It takes the mean of a subject's samples in each group.")
        if covariates := _covariates(model):
            sentences.append(f"It is not adjusted for {covariates}.")
        if variance_ratio > MOST_VARIANCE_RATIO:
            sentences.append("It assumes equal variances, but the smaller group's is larger.")
        if weights is not None and np.count_nonzero(weights) > 2:
            sentences.append(f"It can't use weights, so it compares {listed(sides.categories)}.")
        if is_sam and model.weights is not None:
            sentences.append("It can't use the precision weights.")
        if model.blocks is not None and not (is_sam and _is_paired(model)):
            sentences.append("Its statistic ignores the pairing.")
        if least > criterion.level:
            sentences.append(f"With these group sizes, its p-values can't be below {least:.2g}.")
        if criterion.fold_change is not None:
            sentences.append("Its q-values test for a change of any size.")
        if sentences:
            notes[name] = " ".join(sentences)
    return notes


def _side_by_side(
    results: dict[str, Any], method: str, criterion: Criterion, sides: pd.Series
) -> tuple[pd.DataFrame, str, int]:
    """The table, with each method's columns after the list's; its `reason`; and `n_withheld`."""
    linear, level, n_withheld = results["limma"], criterion.level, 0
    rows = linear._tested(criterion)
    tested = rows if method == "limma" else results[method]._tested(criterion)
    rates = {name: tested[name].to_numpy() for name in ("q_value", criterion.column)}
    reason = f"Genes were tested with limma's moderated {linear.test}-test.{linear.how_adjusted}"
    if method != "limma":
        reason = f"Genes were tested with {method}, as asked."
    elif linear.adjustment != "permutations" and linear.null is not None:
        adjusted = criterion.adjusted(linear.corrected_p(rows))
        # An outlying array can give limma a list by itself, and gives one to permuted labels too.
        rates[criterion.column] = linear.null.checked(adjusted, level)
        if n_passing := int(np.sum(adjusted <= level)):
            p, is_unbeaten = linear.null.check
            n_withheld = 0 if (rates[criterion.column] <= level).any() else n_passing
            withheld = f" The list is withheld, since {p:.0%} of permutations gave one as strong."
            stands = f" {'No' if is_unbeaten else 'Hardly any'} permutation gave a stronger list."
            reason += withheld if n_withheld else stands

    table = results["means"].filter(regex="^(symbol$|mean_)").copy()
    columns = dict(rows.filter(regex="^(log2_|ci_)")) | {"higher_in": _higher_in(rows, sides)}
    columns |= {"q_value": rates["q_value"], "significant": rates[criterion.column] <= level}
    beside = {
        "limma": ["statistic", "p_value", "q_value", *["log_odds"] * (linear.test == "t")],
        "SAM": ["statistic", "q_value"],
        "TNoM": ["tnom", *["target"] * (sides.nunique() > 2), *_TNOM_COLUMNS],
    }
    titles = {"limma_statistic": f"limma_{linear.test.lower()}", "sam_statistic": "sam_d"}
    for name, wanted in beside.items():
        source = rows if name == "limma" else getattr(results[name], "table", {})
        # The columns are the same even if a method could not run, or gives no log-odds.
        columns |= {f"{name.lower()}_{column}": source.get(column, np.nan) for column in wanted}
    for name, column in (columns | {"n_samples": rows["n_samples"]} | rates).items():
        table[name] = column.set_axis(table.index) if isinstance(column, pd.Series) else column
    return table.rename(columns=titles | {"tnom_tnom": "tnom"}), reason, n_withheld


def _higher_in(rows: pd.DataFrame, sides: pd.Series) -> pd.Series:
    """The group or side that the model puts highest."""
    if sides.isna().all():
        return pd.Series(None, rows.index, dtype=object)
    changes = rows.filter(regex="^log2_fold_change").to_numpy()
    levels = np.column_stack([np.zeros(len(rows)), changes])
    return higher_in(list(sides.cat.categories), levels.argmax(axis=1), np.ptp(levels, axis=1))
