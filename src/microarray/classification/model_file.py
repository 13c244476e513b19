"""The saved model: a zip of JSON and raw numbers, in which nothing can run."""

import itertools
import json
import zipfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from microarray.classification.centroids import ShrunkenCentroids, ShrunkenCentroidsCV
from microarray.classification.choices import KERNELS
from microarray.classification.model import Model
from microarray.classification.pair_rule import PairRule
from microarray.classification.pairs import TopScoringPairs
from microarray.classification.pipelines import steps_of
from microarray.classification.profile import Profile
from microarray.classification.risk_model import RiskModel
from microarray.classification.risk_score import RiskScore
from microarray.classification.selection import SelectGenes
from microarray.classification.svm import MOST_DEGREE, SVM
from microarray.classification.transfer import MOST_AXES, Transfer, spaced
from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.core.names import as_text, is_numbering
from microarray.core.options import check_choice, check_count
from microarray.io.replacing import replaced_whole
from microarray.preprocessing.pipeline import Recipe

FORMAT = "microarray-model"
VERSION = 3

_HEADER = "model.json"
_NUMBERS = "<f8"
_MOST_STEPS = 10
# What zipfile, json and the checks raise on a file that is not what it claims.
_DAMAGE = zipfile.BadZipFile, EOFError, LookupError, OSError, OverflowError, RuntimeError
KINDS = {
    "select_genes": SelectGenes,
    "shrunken_centroids": ShrunkenCentroids,
    "shrunken_centroids_cv": ShrunkenCentroidsCV,
    "svm": SVM,
    "top_scoring_pairs": TopScoringPairs,
    "risk_score": RiskScore,
}
SVM_SETTINGS = "kernel", "C", "gamma", "degree"
_PATH = ["threshold", "n_genes", "error", "balanced_error"]
_TUNING = ["C", "gamma", "degree", "error"]

# Gives the step's array of a name, if it has the shape; None stands for any length.
ReadArray = Callable[[str, tuple[int | None, ...]], Floats]


def save_model(estimator: Any, path: str | PathLike[str], *, recipe: Recipe | None = None) -> None:
    """Save a fitted classifier or risk score in a versioned file that holds no pickle.

    It carries a rule of gene pairs for other platforms, learned from the samples that `fit` saw.
    To give that rule the probes' symbols, fit on a `Dataset` that has them.

    The file appears whole or not at all, and the same model gives the same bytes. An SVM's file
    holds its support vectors, which are training samples' expression values.

    Parameters
    ----------
    estimator : ShrunkenCentroids, ShrunkenCentroidsCV, SVM, TopScoringPairs or RiskScore
        Or a ``Pipeline`` of `SelectGenes` and a classifier, a fitted search over either, or a
        loaded model.
    path : str or path
        By custom it ends in ``.zip``.
    recipe : Recipe, optional
        The ``recipe`` of the `prepare` whose ``dataset`` the estimator was fitted on. New samples
        are then prepared in the same way.
    """
    if isinstance(estimator, Model):
        estimator, recipe = estimator.estimator, recipe or estimator.recipe
    if not isinstance(recipe, Recipe | None):
        raise InputError(f"recipe must be ma.prepare(...).recipe, not a {type(recipe).__name__}.")
    steps = list(steps_of(estimator)) or [estimator]
    described = [_describe(step) for step in steps]
    _check_chain(steps, recipe)
    if transfer := steps[0]._transfer:
        fields, arrays = described[0]
        fields["symbols"] = [gene if isinstance(gene, str) else None for gene in transfer.probes]
        limits = *transfer.levels, transfer.least_correlation, transfer.usual_correlation
        arrays["patterns"] = transfer.patterns
        arrays["pattern_limits"] = np.array([*limits, transfer.is_relative])
        arrays |= _describe_pairs(transfer.rule, "transfer")
    members = {}
    for number, (fields, arrays) in enumerate(described):
        fields["arrays"] = {name: list(array.shape) for name, array in arrays.items()}
        for name, array in arrays.items():
            members[f"{number}/{name}"] = np.asarray(array, _NUMBERS).tobytes()
    header = {
        "format": FORMAT,
        "format_version": VERSION,
        "microarray_version": version("microarray-core"),
        "array_layout": "STEP/NAME: little-endian float64, row by row",
        "steps": [fields for fields, _ in described],
        "recipe": recipe and recipe.to_json(),
    }
    text = json.dumps(header, allow_nan=False).encode()
    with replaced_whole([Path(path)]) as (draft,), zipfile.ZipFile(draft, "w") as archive:
        for name, content in {_HEADER: text, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model that `save_model` or ``microarray classify`` saved, in any release so far.

    A stranger's file is safe to open: nothing in it runs, every shape is checked, and it takes
    memory in proportion to its size.

    Returns
    -------
    Model
        With ``predict``, ``predict_proba`` and ``table``, and the fitted ``estimator``.
    """
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                _check_members(archive, Path(path).stat().st_size)
                return _read(archive)
        except (*_DAMAGE, TypeError, ValueError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise InputError(f"{str(path)!r} can't be opened as a model: {problem}.") from error


def _check_members(archive: zipfile.ZipFile, size: int) -> None:
    members = archive.infolist()
    if _HEADER not in archive.namelist():
        raise ValueError(f"it holds no {_HEADER}")
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it was repacked with compression")
    if sum(max(member.file_size, member.compress_size) for member in members) > size:
        raise ValueError("it claims to hold more than it does")


def _read(archive: zipfile.ZipFile) -> Model:
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT:
        raise ValueError("it is of another format")
    if header["format_version"] not in range(1, VERSION + 1):
        raise ValueError(
            f"its format is version {header['format_version']!r}, and this release reads "
            f"versions 1 to {VERSION}. Upgrade microarray"
        )
    steps = [
        _rebuild(fields, partial(_array, archive, number, fields["arrays"]))
        for number, fields in enumerate(header["steps"][: _MOST_STEPS + 1])
    ]
    recipe = None if header["recipe"] is None else Recipe.from_json(header["recipe"])
    _check_chain(steps, recipe)
    if "patterns" in (first := header["steps"][0])["arrays"]:
        read = partial(_array, archive, 0, first["arrays"])
        steps[0]._transfer = _rebuild_transfer(steps, first["symbols"], read)
    estimator = steps[0] if len(steps) == 1 else make_pipeline(*steps)
    kind = RiskModel if isinstance(estimator, RiskScore) else Model
    return kind(estimator, recipe, str(header["microarray_version"]))


def _array(
    archive: zipfile.ZipFile, number: int, shapes: Any, name: str, wanted: tuple[int | None, ...]
) -> Floats:
    array = np.frombuffer(archive.read(f"{number}/{name}"), _NUMBERS).reshape(shapes[name])
    if array.ndim != len(wanted) or any(
        length not in (None, found) for length, found in zip(wanted, array.shape, strict=True)
    ):
        raise ValueError(f"its array {name!r} has the wrong shape")
    return array.astype(np.float64)


def _check_chain(steps: list[Any], recipe: Recipe | None) -> None:
    """Each step must take the genes that the one before it gives."""
    selects = [isinstance(step, SelectGenes) for step in steps]
    if not 1 <= len(steps) <= _MOST_STEPS or selects[-1] or not all(selects[:-1]):
        raise InputError(f"A model is one classifier, after up to {_MOST_STEPS - 1} SelectGenes.")
    _require(len(steps) == 1 or not isinstance(steps[-1], RiskScore), "A RiskScore stands alone")
    if recipe and [str(gene) for gene in steps[0].genes_in_] != recipe.genes.tolist():
        raise InputError("The estimator was not fitted on the genes that the recipe gives.")
    for selector, step in itertools.pairwise(steps):
        given, taken = selector.get_feature_names_out().tolist(), step.genes_in_
        if len(given) != len(taken) or not (is_numbering(taken) or given == taken.tolist()):
            raise InputError("A step was not fitted on the genes that the one before it chooses.")


def _describe(step: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A fitted step's fields, in JSON's types, and its arrays. Their names are a format."""
    kind = next((name for name, known in KINDS.items() if type(step) is known), None)
    if kind is None:
        raise InputError(
            f"A {type(step).__name__} can't be saved. A model is ShrunkenCentroids, "
            "ShrunkenCentroidsCV, SVM or TopScoringPairs, perhaps after SelectGenes; or RiskScore. "
            "To save preprocessing, fit on ma.prepare(dataset).dataset and pass its recipe."
        )
    check_is_fitted(step)
    genes = step.genes_in_
    names = genes.tolist() if genes.dtype.kind in "iu" else list(map(str, genes.tolist()))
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
        arrays["limits"] = np.array([*limits, profile.linear])
    if isinstance(step, SelectGenes):
        return fields, arrays | {"scores": step.scores_}
    if isinstance(step, RiskScore):
        arrays["weights"] = np.array([step.coef_, step.centre_, step.spread_])
        return fields, arrays | {"tuned": np.array([step.cut_, step.score_spread_, step.penalty_])}
    fields["classes"] = _names(step.classes_.tolist(), "classes")
    if isinstance(step, TopScoringPairs):
        return fields, arrays | {"scores": step.scores_} | _describe_pairs(step.rule_, "own")
    arrays |= {"priors": step.priors_, "centre": step.centre_, "scale": step.scale_}
    if isinstance(step, SVM):
        fields |= {name: getattr(step, f"{name}_") for name in SVM_SETTINGS}
        return fields, arrays | {
            "vectors": step.support_vectors_,
            "vector_rows": step.support_samples_,
            "dual": step.dual_coef_,
            "intercept": step.intercept_,
            "tuning": step.tuning_[_TUNING],
        }
    if isinstance(step, ShrunkenCentroidsCV):
        arrays["path"] = step.path_.reset_index()[_PATH]
    arrays |= {"scores": step.scores_, "calibration": np.array([step.calibration_])}
    return fields | {"threshold": step.threshold_}, arrays


def _describe_pairs(rule: PairRule, name: str) -> dict[str, Floats]:
    return {
        f"{name}_pairs": np.vstack([rule.pairs, rule.orders]),
        f"{name}_ranks": np.array([rule.centre, rule.spread]),
        f"{name}_tested": np.array([rule.calibration, rule.error, rule.balanced_error]),
    }


def _rebuild_pairs(read: ReadArray, name: str, n_classes: int, n_genes: int) -> PairRule:
    pairs, orders = np.split(_finite(read(f"{name}_pairs", (2 + n_classes, None))), [2])
    _require(pairs.size and np.isin(pairs, np.arange(n_genes)).all(), "its pairs have other genes")
    ranks, tested = _finite(read(f"{name}_ranks", (2, n_genes))), read(f"{name}_tested", (3,))
    return PairRule(pairs.astype(np.intp), orders, *ranks, *_finite(tested).tolist())


def _rebuild_transfer(steps: list[Any], symbols: Any, read: ReadArray) -> Transfer:
    _require(all(isinstance(name, str | None) for name in symbols), "its symbols are not text")
    probes = pd.Series(list(symbols), as_text(steps[0].genes_in_), dtype=object)
    n_classes = 2 if isinstance(steps[-1], RiskScore) else len(steps[-1].classes_)
    rule = _rebuild_pairs(read, "transfer", n_classes, probes.nunique())
    patterns = _finite(read("patterns", (None, spaced(rule.centre[None]).size)))
    _require(1 < len(patterns) <= 1 + MOST_AXES, "its patterns have the wrong shape")
    *levels, least, usual, is_relative = _finite(read("pattern_limits", (5,))).tolist()
    return Transfer(probes, rule, patterns, levels, least, usual, is_relative != 0)


def _rebuild(fields: dict[str, Any], read: ReadArray) -> Any:
    """The step that `_describe` described. Whatever does not fit raises."""
    step = KINDS[check_choice(fields["kind"], "kind", KINDS)](**fields["options"])
    step.support_ = _finite(read("used", (None,))) != 0
    n_genes = len(step.support_)
    names = fields["genes"]
    step._set_genes(pd.RangeIndex(n_genes) if names is None else pd.Index(_names(names, "genes")))
    _require(step.n_features_in_ == n_genes > 0, "its genes do not fit its arrays")
    if "profile" in fields["arrays"]:
        genes, centre, spread, steady = _finite(read("profile", (4, None)))
        is_position = (genes >= 0) & (genes < n_genes) & (genes % 1 == 0)
        _require(is_position.all() and genes.size, "its profile has other genes")
        level, distance, correlation, linear = _finite(read("limits", (4,))).tolist()
        limits = level, distance, correlation, linear != 0
        step._profile = Profile(
            genes.astype(np.intp), centre, _positive(spread), steady != 0, *limits
        )
    if isinstance(step, SelectGenes):
        step.scores_ = read("scores", (n_genes,))
        return step
    if isinstance(step, RiskScore):
        step.coef_, step.centre_, step.spread_ = _finite(read("weights", (3, n_genes)))
        step.cut_, step.score_spread_, step.penalty_ = _finite(read("tuned", (3,))).tolist()
        return step
    step.classes_ = pd.Series(_names(fields["classes"], "classes")).to_numpy()
    _require(len(set(step.classes_)) == len(step.classes_) > 1, "it needs two distinct classes")
    if isinstance(step, TopScoringPairs):
        step.scores_ = _finite(read("scores", (len(step.classes_), n_genes)))
        step.rule_ = _rebuild_pairs(read, "own", *step.scores_.shape)
        return step
    step.priors_ = _positive(read("priors", (len(step.classes_),)))
    step.centre_, step.scale_ = read("centre", (n_genes,)), read("scale", (n_genes,))
    _finite(step.centre_[step.support_])
    _positive(step.scale_[step.support_])
    (_rebuild_svm if isinstance(step, SVM) else _rebuild_centroids)(step, fields, read)
    return step


def _rebuild_centroids(step: Any, fields: dict[str, Any], read: ReadArray) -> None:
    step.threshold_ = _finite(float(fields["threshold"]))
    is_calibrated = "calibration" in fields["arrays"]
    step.calibration_ = _positive(read("calibration", (1,))).item() if is_calibrated else 1.0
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
