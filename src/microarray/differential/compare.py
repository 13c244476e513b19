"""Fold change, limma, SAM and TNoM on one comparison, and the list to present."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, as_study
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_fraction
from microarray.core.parallel import Progress
from microarray.core.results import Result
from microarray.differential.fold_change import fold_change, higher_in
from microarray.differential.limma import Limma, moderate
from microarray.differential.method_choice import (
    PERMUTABLE_P,
    is_even,
    least_p_value,
)
from microarray.differential.sam import Sam, sam
from microarray.differential.tnom import tnom
from microarray.stats.design import Covariates, Model, group_model
from microarray.stats.multiple_testing import benjamini_hochberg
from microarray.stats.permutation_fdr import enough_permutations
from microarray.stats.permutations import Seed, root_seed
from microarray.stats.responses import Contrast, group_weights, side_name

_SAM_PERMUTATIONS = 1000
# With fewer samples than this in a group, finding nothing says little.
_FEW_SAMPLES = 5
# Past this many samples × coefficients, an even design's p-values hold without a check.
_LARGEST_CHECKED = 1000
_UNEVEN = "The groups are too uneven for limma's p-values, which assume normal errors, so"


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Result):
    """The result of `compare_methods`.

    Attributes
    ----------
    table : DataFrame
        One row per gene. ``q_value`` and ``significant`` are those of the presented list.
    method : {"limma", "SAM", "permuted limma"}
        What gives the presented list; `reason` says why it is valid for this design.
    direction : str
        What ``log2_fold_change`` is, such as "T minus B".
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
        Each sample's group as SAM and TNoM saw it; missing outside a contrast.
    """

    table: pd.DataFrame
    method: str
    reason: str
    direction: str
    fdr: float
    too_small: bool
    n_withheld: int
    notes: dict[str, str]
    fold_change: pd.DataFrame
    limma: Limma
    sam: Sam | None
    tnom: pd.DataFrame | None
    sides: pd.Series

    def ranked(self) -> pd.DataFrame:
        """All rows, best first by the presented method."""
        table = self.table
        keys = [-self.limma.table["statistic"].abs(), table["limma_p_value"]]
        if self.method == "SAM":
            keys.append(-table["sam_d"].abs())
        return table.iloc[np.lexsort((*keys, table["q_value"]))]

    def genes(self) -> pd.DataFrame:
        """The findings, best first."""
        ranked = self.ranked()
        return ranked[ranked["significant"]]

    def _headline(self) -> str:
        found = counted(int(self.table["significant"].sum()), "gene")
        answer = "Too few samples to tell" if self.too_small else f"{found} at FDR {self.fdr:g}"
        notes = (f"{method}: {note}" for method, note in self.notes.items())
        return "\n".join([f"{answer} ({self.method}; {self.direction}).", self.reason, *notes])

    def _preview(self) -> pd.DataFrame:
        return self.genes().head(5).filter(["log2_fold_change", "higher_in", "q_value", "tnom"])


def compare_methods(
    X: Expression,
    y: Labels,
    *,
    unfloored: Expression | None = None,
    reference: Hashable | None = None,
    contrast: Contrast | None = None,
    covariates: Covariates | None = None,
    pair: Labels | None = None,
    fdr: float = 0.05,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> SideBySide:
    """Run fold change, limma, SAM and TNoM, and present the list of one that suits the design.

    The choice rests on the design alone. Even designs, and those too small to permute, get
    limma's list, provided that shuffled labels do not do as well. Others get SAM's or, where
    SAM can't answer the same question, limma's statistic against permutations.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression as log2. Its scale is not checked.
    y : array_like of shape (n_samples,), or a column's name
        Labels of two groups or more.
    unfloored : array_like, optional
        The same cells before any floor, on any scale, for TNoM.
    reference, contrast, covariates, pair
        As in `limma`.
    fdr : float
        The level of the presented list.
    rng, n_jobs, progress
        As in `sam`.

    Returns
    -------
    SideBySide

    Examples
    --------
    >>> import microarray as ma
    >>> result = compare_methods(ma.datasets.golub(), "class", rng=0)
    >>> result.method, len(result.genes())
    ('limma', 691)
    """
    fdr, whole = check_fraction(fdr, "fdr"), as_matrix(X)
    raw = whole if unfloored is None else as_matrix(unfloored)
    if not (raw.samples.equals(whole.samples) and raw.genes.equals(whole.genes)):
        raise InputError("`unfloored` must have the samples and genes of X, in the same order.")
    study = as_study(whole, y, reference=reference, least_size=2 if contrast is None else 1)
    model = group_model(study, contrast, covariates, pair)
    weights, blocks = group_weights(study, contrast), study.block_codes(pair, "pair")
    sides = _sides(study, weights)
    run: dict[str, Any] = {"rng": root_seed(rng), "n_jobs": n_jobs, "progress": progress}

    changes = fold_change(
        whole, y, reference=reference, contrast=contrast, scale="log2", n_jobs=n_jobs
    )
    checked = model.basis.size <= _LARGEST_CHECKED
    linear = moderate(model, blocks=blocks, fdr=fdr, keep_null=checked, **run)
    notes = _limits(model, weights, sides, pair is not None)
    pairing = _sam_pairing(study, sides, pair, notes["SAM"])
    damped = thresholds = None
    try:
        permutations = enough_permutations(_SAM_PERMUTATIONS, fdr)
        damped = sam(whole, sides, fdr=fdr, permutations=permutations, **pairing, **run)
    except InputError as error:
        notes["SAM"] = [f"It could not run. {error}"]
    try:
        thresholds = tnom(raw, sides, n_jobs=n_jobs)
    except InputError as error:
        notes["TNoM"] = [f"It could not run. {error}"]

    least_p = least_p_value(study.codes, blocks, weights)
    usable_sam = None if notes["SAM"] or least_p > PERMUTABLE_P else damped
    method, reason, q = _presented(linear, is_even(model), usable_sam, fdr)
    passing = benjamini_hochberg(linear.table["p_value"].to_numpy()) <= fdr
    if damped is not None and least_p > fdr:
        notes["SAM"].append(_too_few("q", least_p))
    if thresholds is not None and (unpaired := least_p_value(study.codes, None, weights)) > fdr:
        notes["TNoM"].append(_too_few("p", unpaired))
    compared = study.sizes if weights is None else study.sizes[weights != 0]
    return SideBySide(
        _table(changes, linear, damped, thresholds, sides, q, fdr),
        method,
        reason,
        model.direction,
        fdr,
        not (q <= fdr).any() and bool(least_p > fdr or compared.min() < _FEW_SAMPLES),
        int(passing.sum()) if method == "limma" and not (q <= fdr).any() else 0,
        {method: " ".join(sentences) for method, sentences in notes.items() if sentences},
        changes,
        linear,
        damped,
        thresholds,
        pd.Series(sides, whole.samples),
    )


def _presented(
    linear: Limma, even: bool, damped: Sam | None, fdr: float
) -> tuple[str, str, Floats]:
    """The method, the reason and the q-values. `damped` is SAM's result if that can serve."""
    if even:
        reason = "The list is limma's, whose p-values suit a design as even as this."
    elif damped is not None:
        reason = f"{_UNEVEN} the list is SAM's, which rests on permuting the labels."
        return "SAM", reason, damped.table["q_value"].to_numpy()
    elif linear.adjustment == "permutations":
        reason = f"{_UNEVEN} its statistic is set against permutations of the design."
        return "permuted limma", reason, linear.q_values(fdr)
    else:
        reason = (
            "There are too few samples for a permutation test, so the list is limma's, which "
            "borrows strength across genes and assumes normal errors."
        )
    q = benjamini_hochberg(linear.table["p_value"].to_numpy())
    if linear.null is not None and (q <= fdr).any():
        # An odd array can give limma a list by itself, and gives one to shuffled labels too.
        q, (p, unbeaten) = linear.null.checked(q, fdr), linear.null.check
        if (q <= fdr).any():
            reason += f" {'No' if unbeaten else 'Hardly any'} shuffling of the labels did better."
        else:
            reason += f" It is withheld, since {p:.0%} of shuffled labels did as well."
    return "limma", reason, q


def _sides(study: Study, weights: Floats | None) -> pd.Categorical:
    """Every sample's group or, in a contrast, its side; the side that is subtracted is first."""
    names: list[Hashable] = list(study.labels)
    side_of: Ints = np.arange(len(names))
    if weights is not None:
        side_of = np.select([weights < 0, weights > 0], [0, 1], -1)
        names = [side_name(study.labels, side_of == side) for side in (0, 1)]
    codes = np.full(len(study.labelled), -1)
    codes[study.labelled] = side_of[study.codes]
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object, tupleize_cols=False))


def _limits(
    model: Model, weights: Floats | None, sides: pd.Categorical, paired: bool
) -> dict[str, list[str]]:
    """What each method can't honour of the design."""
    notes: dict[str, list[str]] = {"fold change": [], "limma": [], "SAM": [], "TNoM": []}
    if model.adjusted_for:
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
        if covariates := ", ".join(model.adjusted_for[paired:]):
            own.append(f"It can't honour a covariate, so it is not adjusted for {covariates}.")
        if weights is not None and np.count_nonzero(weights) > 2:
            own.append(f"It can't honour weights, so it compares {listed(sides.categories)}.")
    if paired:
        notes["TNoM"].append("It can't honour the pairing, so it takes samples as independent.")
    return notes


def _sam_pairing(
    study: Study, sides: pd.Categorical, pair: Labels | None, notes: list[str]
) -> dict[str, Any]:
    """SAM's paired test needs two sides with one sample each; other pairs are just blocks."""
    if pair is None:
        return {}
    cells = pd.DataFrame({"side": sides[study.labelled], "pair": study.block_codes(pair)})
    if len(sides.categories) == 2 and not cells.dropna().duplicated().any():
        return {"pair": pair}
    notes.append("It permutes labels inside the pairs, but its statistic is not a paired one.")
    return {"blocks": pair}


def _too_few(letter: str, least: float) -> str:
    return f"It has too few samples to tell: no {letter}-value can be below {least:.2g}."


def _table(
    changes: pd.DataFrame,
    linear: Limma,
    damped: Sam | None,
    thresholds: pd.DataFrame | None,
    sides: pd.Categorical,
    q: Floats,
    fdr: float,
) -> pd.DataFrame:
    fitted = linear.table.reset_index(drop=True)
    own = {name: f"limma_{name}" for name in ("p_value", "q_value", "log_odds")}
    cut = {name: f"tnom_{name}" for name in ("threshold", "higher_in", "p_value", "q_value")}
    target = {"target": "tnom_target"} if len(sides.categories) > 2 else {}
    parts = [
        changes.filter(regex="^mean_").reset_index(drop=True),
        fitted.filter(regex="^(log2_fold_change|ci_)"),
        pd.DataFrame(
            {"higher_in": _higher_in(fitted, sides), "q_value": q, "significant": q <= fdr}
        ),
        _renamed(fitted, {"statistic": f"limma_{linear.test.lower()}"} | own),
        _renamed(
            None if damped is None else damped.table,
            {"statistic": "sam_d", "q_value": "sam_q_value"},
        ),
        _renamed(thresholds, {"tnom": "tnom"} | target | cut),
        fitted["n_samples"],
    ]
    return pd.concat(parts, axis=1).set_axis(linear.table.index)


def _renamed(table: pd.DataFrame | None, names: dict[str, str]) -> pd.DataFrame:
    """Some columns under new names; empty ones for a method that could not run."""
    if table is None:
        return pd.DataFrame(np.nan, index=pd.RangeIndex(1), columns=list(names.values()))
    return table.filter(list(names)).rename(columns=names).reset_index(drop=True)


def _higher_in(fitted: pd.DataFrame, sides: pd.Categorical) -> pd.Series:
    """The group or side that the model puts highest."""
    change = fitted["log2_fold_change"].to_numpy()
    each = fitted.filter(regex="^log2_fold_change_").to_numpy()
    levels = np.column_stack([np.zeros(len(change)), each if each.size else change])
    return higher_in(list(sides.categories), levels.argmax(axis=1), change)
