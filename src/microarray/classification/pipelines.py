"""Looking into any scikit-learn classifier, through pipelines and searches."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from microarray.core.arrays import Bools, Ints
from microarray.preprocessing.step import Step
from microarray.preprocessing.transformers import ProbeCollapser


def steps_of(model: Any) -> Iterator[Any]:
    """The estimators that data passes through, in order."""
    if isinstance(model, Pipeline | list):
        for step in model:
            yield from steps_of(step)
    elif hasattr(model, "best_estimator_"):
        yield from steps_of(model.best_estimator_)
    elif hasattr(model, "fit"):
        yield model


def seeded(estimator: Any, seed: int) -> Any:
    """A copy in which whatever would draw from NumPy's global generator has a seed."""
    copy = clone(estimator)
    for name, value in copy.get_params().items():
        own_name = name.rpartition("__")[2]
        if own_name == "random_state" and value is None:
            copy.set_params(**{name: seed})
        elif own_name == "cv" and getattr(value, "random_state", 0) is None:
            value.random_state = seed
    return copy


def may_use_names(estimator: Any, genes: pd.Index) -> bool:
    """Whether some part may look genes up by name. scikit-learn takes only unique text for that.

    The others are better off with arrays: scikit-learn checks a DataFrame column by column,
    which takes several times as long as fitting our classifiers.
    """
    parts = [part for part in (estimator, *estimator.get_params().values()) if hasattr(part, "fit")]
    return (
        genes.inferred_type == "string"
        and genes.is_unique
        and any(
            isinstance(part, ColumnTransformer | FunctionTransformer)
            or type(part).__module__.partition(".")[0] not in ("microarray", "sklearn")
            for part in parts
        )
    )


def split_preparation(model: Any) -> tuple[list[Any], Any]:
    """The steps of preparation with which a pipeline begins, and the rest of it."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else []
    preparation = list(takewhile(lambda step: isinstance(step, Step), steps))
    if not preparation:
        return [], model
    return preparation, model[len(preparation) :] if steps[len(preparation) + 1 :] else steps[-1]


def fit_arguments(model: Any, **given: Ints | None) -> dict[str, Ints]:
    """The arguments of `model.fit` that take `groups` and `batch` to each part that makes folds."""
    if isinstance(model, Pipeline):
        return {
            f"{name}__{argument}": codes
            for name, step in model.steps
            for argument, codes in fit_arguments(step, **given).items()
        }
    splits_by_group = any(
        "Group" in kind.__name__ for kind in type(getattr(model, "cv", None)).__mro__
    )
    return {
        name: codes
        for name, codes in given.items()
        if codes is not None and hasattr(model, "fit")
        if has_fit_parameter(model, name) or (name == "groups" and splits_by_group)
    }


def chosen_genes(model: Any, genes: pd.Index) -> pd.Series:
    """Whether a fitted model uses each of the `genes` that it was given.

    Genes are followed until a step, such as PCA, makes something else of them. Where probes are
    collapsed, the answer is for the genes that they become.
    """
    kept: Ints = np.arange(len(genes))
    for step in steps_of(model):
        if isinstance(step, ProbeCollapser):
            genes = pd.Index(step.get_feature_names_out(), name=genes.name)
            kept = np.arange(len(genes))
        elif isinstance(step, Step):
            kept = kept if (sources := step.sources()) is None else kept[sources]
        elif (used := _used_inputs(step, len(kept))) is not None:
            kept = kept[used]
        elif hasattr(step, "get_feature_names_out"):
            if (passed := _passed_on(step, len(kept))) is None:
                break
            kept = kept[passed]
    return pd.Series(np.bincount(kept, minlength=len(genes)) > 0, genes)


def _passed_on(step: Any, n_inputs: int) -> Ints | None:
    """The positions of a transformer's outputs among its inputs, if they are among them."""
    if getattr(step, "n_features_in_", None) != n_inputs:
        return None
    given = getattr(step, "feature_names_in_", None)
    given = np.array([f"x{i}" for i in range(n_inputs)], dtype=object) if given is None else given
    passed = pd.Index(given).get_indexer_for(step.get_feature_names_out(given))
    return None if (passed < 0).any() else passed


def _used_inputs(step: Any, n_inputs: int) -> Bools | None:
    mask: Any = (
        step.get_support() if hasattr(step, "get_support") else getattr(step, "support_", None)
    )
    if not (isinstance(mask, np.ndarray) and mask.dtype == bool):
        weights = getattr(step, "coef_", getattr(step, "feature_importances_", None))
        mask = np.atleast_2d(weights).any(axis=0) if isinstance(weights, np.ndarray) else None
    return mask if mask is not None and mask.shape == (n_inputs,) else None
