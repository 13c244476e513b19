"""Fitted estimators as plain data, and back. Stored names are a format: never change one."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from microarray.classification.centroids import ShrunkenCentroids
from microarray.classification.centroids_cv import ShrunkenCentroidsCV
from microarray.classification.profile import Profile
from microarray.classification.selection import SelectGenes
from microarray.classification.svm import KERNELS, MOST_DEGREE, SVM
from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.core.labels import is_numbering
from microarray.core.options import check_choice, check_count

KINDS = {
    "select_genes": SelectGenes,
    "shrunken_centroids": ShrunkenCentroids,
    "shrunken_centroids_cv": ShrunkenCentroidsCV,
    "svm": SVM,
}
_PATH = ["threshold", "n_genes", "error", "balanced_error"]
_TUNING = ["C", "gamma", "degree", "error"]

# Gives the step's array of a name, if it has the shape; None stands for any length.
ReadArray = Callable[[str, tuple[int | None, ...]], Floats]


def describe(step: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A fitted step's fields, in JSON's types, and its arrays."""
    kind = next((name for name, known in KINDS.items() if type(step) is known), None)
    if kind is None:
        raise InputError(
            f"A {type(step).__name__} can't be saved. A model is ShrunkenCentroids, "
            "ShrunkenCentroidsCV or SVM, perhaps after SelectGenes. To save preprocessing, fit "
            "on ma.prepare(dataset).dataset and pass its recipe."
        )
    check_is_fitted(step)
    genes = step.genes_in_
    names = genes.tolist() if genes.dtype.kind in "iu" else [str(gene) for gene in genes]
    fields = {
        "kind": kind,
        "options": _options(step),
        "genes": None if is_numbering(genes) else names,
    }
    arrays: dict[str, Any] = {"used": step.support_}
    if profile := step._profile:
        limits = profile.most_level, profile.most_distance, profile.least_correlation
        arrays["profile"] = np.array(
            [profile.genes, profile.centre, profile.spread, profile.steady]
        )
        arrays["limits"] = np.array(limits)
    if isinstance(step, SelectGenes):
        return fields, arrays | {"scores": step.scores_}
    fields["classes"] = _names(step.classes_.tolist(), "classes")
    arrays |= {"priors": step.priors_, "centre": step.centre_, "scale": step.scale_}
    if isinstance(step, SVM):
        fields |= {
            "kernel": step.kernel_,
            "C": step.C_,
            "gamma": step.gamma_,
            "degree": step.degree_,
        }
        return fields, arrays | {
            "vectors": step.support_vectors_,
            "vector_rows": step.support_samples_,
            "dual": step.dual_coef_,
            "intercept": step.intercept_,
            "tuning": step.tuning_[_TUNING],
        }
    if isinstance(step, ShrunkenCentroidsCV):
        arrays["path"] = step.path_.reset_index()[_PATH]
    return fields | {"threshold": step.threshold_}, arrays | {"scores": step.scores_}


def rebuild(fields: dict[str, Any], read: ReadArray) -> Any:
    """The step that `describe` described. Whatever does not fit raises."""
    step = KINDS[check_choice(fields["kind"], "kind", KINDS)](**fields["options"])
    step.support_ = _finite(read("used", (None,))) != 0
    n_genes = len(step.support_)
    names = fields["genes"]
    step._set_genes(pd.RangeIndex(n_genes) if names is None else pd.Index(_names(names, "genes")))
    _require(step.n_features_in_ == n_genes > 0, "its genes do not fit its arrays")
    if "profile" in fields["arrays"]:
        genes, centre, spread, steady = _finite(read("profile", (4, None)))
        _require(np.isin(genes, range(n_genes)).all() and genes.size, "its profile has other genes")
        limits = _finite(read("limits", (3,))).tolist()
        step._profile = Profile(
            genes.astype(np.intp), centre, _positive(spread), steady != 0, *limits
        )
    if isinstance(step, SelectGenes):
        step.scores_ = read("scores", (n_genes,))
        return step
    step.classes_ = pd.Series(_names(fields["classes"], "classes")).to_numpy()
    _require(len(set(step.classes_)) == len(step.classes_) > 1, "it needs two distinct classes")
    step.priors_ = _positive(read("priors", (len(step.classes_),)))
    step.centre_, step.scale_ = read("centre", (n_genes,)), read("scale", (n_genes,))
    _finite(step.centre_[step.support_])
    _positive(step.scale_[step.support_])
    (_rebuild_svm if isinstance(step, SVM) else _rebuild_centroids)(step, fields, read)
    return step


def _rebuild_centroids(step: Any, fields: dict[str, Any], read: ReadArray) -> None:
    step.threshold_ = _finite(float(fields["threshold"]))
    step.scores_ = _finite(read("scores", (len(step.classes_), step.n_features_in_)))
    _require((step.scores_.any(axis=0) == step.support_).all(), "its scores do not fit its genes")
    if isinstance(step, ShrunkenCentroidsCV):
        path = pd.DataFrame(_finite(read("path", (None, len(_PATH)))), columns=_PATH)
        step.path_ = path.astype({"n_genes": np.intp}).set_index("threshold")


def _rebuild_svm(step: Any, fields: dict[str, Any], read: ReadArray) -> None:
    step.kernel_ = check_choice(fields["kernel"], "kernel", KERNELS)
    step.C_, step.gamma_ = _positive(float(fields["C"])), _positive(float(fields["gamma"]))
    step.degree_ = check_count(fields["degree"], "degree", most=MOST_DEGREE)
    step.support_samples_ = _finite(read("vector_rows", (None,))).astype(np.intp)
    n_vectors, n_classes = len(step.support_samples_), len(step.classes_)
    n_pairs = n_classes * (n_classes - 1) // 2
    step.support_vectors_ = _finite(read("vectors", (n_vectors, int(step.support_.sum()))))
    step.dual_coef_ = _finite(read("dual", (n_pairs, n_vectors)))
    step.intercept_ = _finite(read("intercept", (n_pairs,)))
    tuning = pd.DataFrame(read("tuning", (None, len(_TUNING))), columns=_TUNING)
    step.tuning_ = tuning.astype({"degree": np.int64})


def _options(step: Any) -> dict[str, Any]:
    """The options, which matter only to a new `fit`. Those that JSON can't hold are reset."""
    options = type(step)().get_params()
    for name, value in step.get_params(deep=False).items():
        if name == "priors" and value is not None and not isinstance(value, str):
            value = step.priors_
        try:
            options[name] = json.loads(json.dumps(value, default=lambda array: array.tolist()))
        except (AttributeError, TypeError):
            continue  # a splitter or a generator
    return options


def _names(names: Any, what: str) -> list[Any]:
    kinds = {type(name) for name in names}
    fits = isinstance(names, list) and len(kinds) == 1 and kinds <= {str, int, float, bool}
    _require(fits, f"The {what} of a saved model must be all text or all numbers")
    return names


def _finite(numbers: Any) -> Any:
    _require(np.isfinite(numbers).all(), "a number in it is missing or infinite")
    return numbers


def _positive(numbers: Any) -> Any:
    _require(np.all(_finite(numbers) > 0), "a number in it should be positive")
    return numbers


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise InputError(problem)
