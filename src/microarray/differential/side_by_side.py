"""Fold change, limma, SAM and TNoM on one comparison, and the list to present."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from microarray.arrays import Floats, Ints
from microarray.differential.design import Covariates, Model, group_model
from microarray.differential.effects import fold_change
from microarray.differential.method_choice import can_permute, is_even, least_p_value
from microarray.differential.moderated import Limma, moderate
from microarray.differential.permuted_model import permutation_q
from microarray.differential.responses import Contrast, group_weights, side_name
from microarray.differential.significance_analysis import Sam, sam
from microarray.differential.tnom_table import tnom
from microarray.differential.variance_prior import Prior
from microarray.errors import InputError, counted, listed
from microarray.inputs import Expression, Labels, Study, as_matrix, as_study, check_fraction
from microarray.parallel import Progress
from microarray.permutations import Seed, root_seed
from microarray.results import Result

_SAM_PERMUTATIONS = 1000
_MODEL_PERMUTATIONS = 400
_MOST_PERMUTATIONS = 100_000
# With fewer samples than this in a group, finding nothing says little.
_FEW_SAMPLES = 5

_UNEVEN = "The groups are too uneven for limma's p-values, which assume normal errors, so "
_REASONS = {
    "even": "The design is even enough for limma's p-values to hold.",
    "small": (
        "There are too few samples for a permutation test, so the list is limma's, which "
        "borrows strength across genes and assumes normal errors."
    ),
    "SAM": f"{_UNEVEN}the list is SAM's, which rests on permuting the labels.",
    "permuted limma": f"{_UNEVEN}its statistic is set against permutations of the design.",
}


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Result):
    """The result of `compare_methods`.

    Attributes
    ----------
    table : DataFrame
        One row per gene. ``q_value`` and ``significant`` are those of `method`.
    method : {"limma", "SAM", "permuted limma"}
        What gives the presented list; `reason` says why it is valid for this design.
    direction : str
        What ``log2_fold_change`` is, such as "T minus B".
    too_small : bool
        Whether nothing was found in a study so small that this says little.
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
    notes: dict[str, str]
    fold_change: pd.DataFrame
    limma: Limma
    sam: Sam | None
    tnom: pd.DataFrame | None
    sides: pd.Series

    def ranked(self) -> pd.DataFrame:
        """All rows, best first by the presented method."""
        own = self.table["sam_d"].abs() if self.method == "SAM" else -self.table["limma_p_value"]
        return self.table.iloc[np.lexsort((-own.to_numpy(), self.table["q_value"].to_numpy()))]

    def genes(self) -> pd.DataFrame:
        """The findings, best first."""
        return self.ranked().loc[lambda table: table["significant"]]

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
    limma's list. Others get SAM's or, where SAM can't answer the same question, limma's
    statistic against permutations.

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
    fdr, seed, whole = check_fraction(fdr, "fdr"), root_seed(rng), as_matrix(X)
    raw = whole if unfloored is None else as_matrix(unfloored)
    if not (raw.samples.equals(whole.samples) and raw.genes.equals(whole.genes)):
        raise InputError("`unfloored` must have the samples and genes of X, in the same order.")
    study = as_study(whole, y, reference=reference, least_size=2 if contrast is None else 1)
    model = group_model(study, contrast, covariates, pair)
    weights, blocks = group_weights(study, contrast), study.block_codes(pair, "pair")
    sides = _sides(study, weights)
    run: dict[str, Any] = {"n_jobs": n_jobs, "progress": progress}

    changes = fold_change(
        whole, y, reference=reference, contrast=contrast, scale="log2", n_jobs=n_jobs
    )
    linear = moderate(model, model.fit(None, n_jobs))
    permutations = _enough(_SAM_PERMUTATIONS, fdr)
    damped, sam_note = _sam(study, sides, pair, fdr=fdr, permutations=permutations, rng=seed, **run)
    try:
        thresholds, tnom_note = tnom(raw, sides, n_jobs=n_jobs), ""
    except InputError as error:
        thresholds, tnom_note = None, f"It could not run. {error}"

    covariate_names = model.adjusted_for[pair is not None :]
    pooled = weights is not None and np.count_nonzero(weights) > 2
    least_p = least_p_value(study, blocks, weights)
    if is_even(model):
        choice = "even"
    elif damped and not (covariate_names or pooled or sam_note) and can_permute(least_p, fdr):
        choice = "SAM"
    else:
        choice = "permuted limma" if can_permute(least_p_value(study, blocks), fdr) else "small"

    q = linear.table["q_value"].to_numpy()
    if damped and choice == "SAM":
        q = damped.table["q_value"].to_numpy()
    elif choice == "permuted limma":
        prior = Prior(linear.prior_df, linear.prior_variance)
        q = permutation_q(model, prior, blocks, _enough(_MODEL_PERMUTATIONS, fdr), seed, **run)

    notes = _notes(model, sides, covariate_names, pooled, least_p, fdr, choice)
    if pair is not None:
        notes["TNoM"].append("It can't honour the pairing, and takes the samples as independent.")
    for method, result, note in ("SAM", damped, sam_note), ("TNoM", thresholds, tnom_note):
        notes[method] = [note] if result is None else [*notes[method], note]
    compared = study.sizes if weights is None else study.sizes[weights != 0]
    return SideBySide(
        _table(changes, linear, damped, thresholds, sides, q, fdr),
        "limma" if choice in ("even", "small") else choice,
        _REASONS[choice],
        model.direction,
        fdr,
        not (q <= fdr).any() and bool(least_p > fdr or compared.min() < _FEW_SAMPLES),
        {method: text for method, said in notes.items() if (text := " ".join(said).strip())},
        changes,
        linear,
        damped,
        thresholds,
        pd.Series(sides, whole.samples),
    )


def _enough(usual: int, fdr: float) -> int:
    """No q-value is below 1 / permutations, so a strict FDR needs more of them."""
    return min(max(usual, math.ceil(10 / fdr)), _MOST_PERMUTATIONS)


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


def _sam(
    study: Study, sides: pd.Categorical, pair: Labels | None, **options: Any
) -> tuple[Sam | None, str]:
    """SAM, honouring the pairs as far as it can, and what it has to say."""
    note = ""
    if pair is not None:
        places = pd.Series(sides[study.labelled].codes * 1.0).where(lambda code: code >= 0)
        cells = pd.DataFrame({"side": places, "pair": study.block_codes(pair)}).dropna()
        if len(sides.categories) == 2 and not cells.duplicated().any():
            options["pair"] = pair
        else:
            options["blocks"] = pair
            note = "It permutes labels inside the pairs, but its statistic is not a paired one."
    try:
        return sam(study.whole, sides, **options), note
    except InputError as error:
        return None, f"It could not run. {error}"


def _notes(
    model: Model,
    sides: pd.Categorical,
    covariates: tuple[str, ...],
    pooled: bool,
    least_p: float,
    fdr: float,
    choice: str,
) -> dict[str, list[str]]:
    notes: dict[str, list[str]] = {"fold change": [], "limma": [], "SAM": [], "TNoM": []}
    if model.adjusted_for:
        notes["fold change"].append(
            f"It is limma's estimate, adjusted for {', '.join(model.adjusted_for)}; "
            "the group means are not adjusted."
        )
    if choice != "even":
        notes["limma"].append("With groups this uneven, its own p-values may be too small.")
    for method in "SAM", "TNoM":
        if covariates:
            notes[method].append(f"It can't adjust for {', '.join(covariates)}, and ignores that.")
        if pooled:
            notes[method].append(
                f"It ignores the weights, and compares {listed(sides.categories)}."
            )
    unpaired = least_p_value(model.study, None, _inside(model.study, sides))
    for method, least in ("SAM", least_p), ("TNoM", unpaired):
        if least > fdr:
            notes[method].append(
                f"There are too few samples for it to tell: it can't go below {least:.2g}."
            )
    return notes


def _inside(study: Study, sides: pd.Categorical) -> Floats:
    """1 for each group that is on a side."""
    return np.bincount(study.codes, sides.codes[study.labelled] >= 0).clip(max=1)


def _table(
    changes: pd.DataFrame,
    linear: Limma,
    damped: Sam | None,
    thresholds: pd.DataFrame | None,
    sides: pd.Categorical,
    q: Floats,
    fdr: float,
) -> pd.DataFrame:
    def taken(table: pd.DataFrame | None, names: dict[str, str]) -> dict[str, Any]:
        if table is None:
            return dict.fromkeys(names.values(), np.nan)
        return {new: table[old].array for old, new in names.items() if old in table}

    def prefixed(prefix: str, *names: str) -> dict[str, str]:
        return {name: f"{prefix}_{name}" for name in names}

    fitted = linear.table
    columns = taken(changes, {name: name for name in changes.columns[:-2]})
    columns |= taken(fitted, {n: n for n in fitted.filter(regex="^(log2_fold_change|ci_)").columns})
    columns["higher_in"] = _higher_in(fitted, sides)
    columns |= {"q_value": q, "significant": q <= fdr}
    columns |= taken(fitted, {"statistic": f"limma_{linear.test.lower()}"})
    columns |= taken(fitted, prefixed("limma", "p_value", "q_value", "log_odds"))
    columns |= taken(damped and damped.table, {"statistic": "sam_d", "q_value": "sam_q_value"})
    own = prefixed("tnom", "target", "threshold", "higher_in", "p_value", "q_value")
    columns |= taken(thresholds, {"tnom": "tnom"} | own)
    return pd.DataFrame(columns, index=fitted.index)


def _higher_in(fitted: pd.DataFrame, sides: pd.Categorical) -> Any:
    """The group or side that the model puts highest."""
    change = fitted["log2_fold_change"].to_numpy()
    each = fitted.filter(regex="^log2_fold_change_").to_numpy()
    levels = np.column_stack([np.zeros(len(change)), each if each.size else change])
    codes = np.where(np.abs(change) > 0, levels.argmax(axis=1), -1)
    return np.asarray(pd.Categorical.from_codes(codes, dtype=sides.dtype).astype(object))
