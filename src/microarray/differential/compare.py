"""Fold change, limma, SAM and TNoM on one comparison, and the list to present."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Ints
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_choice
from microarray.core.parallel import Progress
from microarray.differential.compare_result import (
    MethodComparison,
    presented,
    side_by_side,
)
from microarray.differential.contrasts import Contrasts
from microarray.differential.findings import Criterion
from microarray.differential.fold_change import group_means
from microarray.differential.gene_tests import GeneTests
from microarray.differential.limma import moderate
from microarray.differential.method_choice import MOST_VARIANCE_RATIO, least_p_of, least_p_value
from microarray.differential.sam import Sam, sam
from microarray.differential.tnom import tnom
from microarray.differential.voom import in_log2
from microarray.stats.contrasts import Contrast, SeveralContrasts
from microarray.stats.covariates import Covariates
from microarray.stats.design import DesignOptions, as_design
from microarray.stats.linear_model import LinearModel
from microarray.stats.permutations import Seed, enough_permutations, root_seed
from microarray.stats.simple_design import simple_design

_METHODS = {"limma": "limma", "sam": "SAM", "tnom": "TNoM"}
_SAM_PERMUTATIONS = 1000
# With fewer samples than this in a group, finding nothing says little.
_FEW_SAMPLES = 5
# Past this many samples × coefficients, a balanced design's p-values hold without a check.
_LARGEST_CHECKED = 1000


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
    run: dict[str, Any] = {"rng": rng, "n_jobs": n_jobs, "progress": progress}
    run |= {"method": method}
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
    raw = whole if unfloored is None else as_matrix(unfloored)
    if not (raw.samples.equals(whole.samples) and raw.genes.equals(whole.genes)):
        raise InputError("`unfloored` must have the samples and genes of X, in the same order.")
    weights, sides = model.hypothesis.group_weights, model.sides
    run: dict[str, Any] = {"rng": root_seed(rng), "n_jobs": n_jobs, "progress": progress}

    checked = model.basis.size <= _LARGEST_CHECKED
    linear = moderate(model, least_fold_change=criterion.fold_change, keep_null=checked, **run)
    changes = linear.table.filter(["symbol", "log2_fold_change", "log2_range"])
    if study.labels[1:]:
        changes = group_means(study, weights, "log2", n_jobs)
    notes = _limits(model, linear.variance_ratio)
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
    if (chosen := {"limma": linear, "SAM": by_sam, "TNoM": thresholds}[method]) is None:
        raise InputError(f"{method} can't give the list. {notes[method][0]}")
    listing = presented(linear, chosen, criterion)
    if by_sam is not None and least_p > level:
        notes["SAM"].append(_too_few("q", least_p))
    if (
        thresholds is not None
        and (unpaired := least_p_value(plain.study.codes, None, weights)) > level
    ):
        notes["TNoM"].append(_too_few("p", unpaired))
    if criterion.fold_change is not None:
        for own in notes["SAM"], notes["TNoM"]:
            own.append("Its own column of q-values is for a change of any size.")
    compared = plain.study.sizes if weights is None else plain.study.sizes[weights != 0]
    is_small = bool(least_p > level or compared.min() < _FEW_SAMPLES)
    return MethodComparison(
        side_by_side(changes, listing, by_sam, thresholds, sides),
        method,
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
    )


def _sam_and_tnom(
    model: LinearModel, raw: Matrix, level: float, notes: dict[str, list[str]], run: dict[str, Any]
) -> tuple[Sam | None, GeneTests | None]:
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
            means = simple_design(raw, DesignOptions(sides, subject=subjects), unpaired=True).study
            raw, sides = means.matrix, pd.Categorical.from_codes(means.codes, dtype=sides.dtype)
        thresholds = tnom(raw, sides, n_jobs=run["n_jobs"])
    except InputError as error:
        notes["TNoM"] = [f"It could not run. {error}"]
    return by_sam, thresholds


def _covariates(model: LinearModel) -> str:
    """What is adjusted for, other than the pairs."""
    return ", ".join(model.adjusted_for[model.blocks is not None :])


def _limits(model: LinearModel, variance_ratio: float) -> dict[str, list[str]]:
    """What each method can't honour of the design."""
    notes: dict[str, list[str]] = {"fold change": [], "SAM": [], "TNoM": []}
    weights, sides, paired = model.hypothesis.group_weights, model.sides, model.blocks is not None
    if model.adjusted_for and model.study.labels[1:]:
        notes["fold change"].append(
            f"It is limma's estimate, adjusted for {', '.join(model.adjusted_for)}; "
            "the group means are not adjusted."
        )
    for own in notes["SAM"], notes["TNoM"]:
        if sides is None:
            own.append("It only sets groups against each other, so it was not run.")
            continue
        if model.subjects is not None:
            own.append("It takes the mean of a subject's samples in each group.")
        if covariates := _covariates(model):
            own.append(f"It can't honour a covariate, so it is not adjusted for {covariates}.")
        if variance_ratio > MOST_VARIANCE_RATIO:
            own.append("It assumes equal spread, but the smaller group is the noisier.")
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
