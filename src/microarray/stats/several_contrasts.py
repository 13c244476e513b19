"""Several contrasts of one design: their names, and the test of them all at once."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted
from microarray.core.labels import Study
from microarray.stats.hypotheses import Hypothesis, orthonormal

PAIRWISE = "pairwise"
_MOST_CONTRASTS = 300

_Test = Callable[[Any], Hypothesis]


def several_contrasts(contrast: Any, study: Study, test: _Test) -> dict[str, Hypothesis]:
    """Each hypothesis by name; none if `contrast` is a single one. `test` makes a hypothesis."""
    if isinstance(contrast, str) and contrast == PAIRWISE:
        if len(study.labels) < 2:
            raise InputError('"pairwise" needs groups. Name the column that has them as well.')
        contrast = [(later, earlier) for earlier, later in combinations(study.labels, 2)]
    if not _is_several(contrast, test):
        return {}
    if len(contrast) > _MOST_CONTRASTS:
        raise InputError(
            f"That is {counted(len(contrast), 'contrast')}, and {_MOST_CONTRASTS} is the limit. "
            "Name the ones that matter."
        )
    if isinstance(contrast, Mapping):
        return {str(name): test(item) for name, item in contrast.items()}
    return {_name(item, made := test(item)): made for item in contrast}


def _is_several(contrast: Any, test: _Test) -> bool:
    if isinstance(contrast, Mapping):
        return not any(isinstance(weight, Number) for weight in contrast.values())
    if not isinstance(contrast, list | tuple) or not contrast:
        return False
    # Two labels, or the columns of a design matrix, already make one test.
    try:
        test(contrast)
    except (InputError, TypeError):
        is_pair = len(contrast) == 2 and all(np.isscalar(item) for item in contrast)
        return not is_pair or any(_is_contrast(item, test) for item in contrast)
    return False


def _is_contrast(contrast: Any, test: _Test) -> bool:
    try:
        test(contrast)
    except InputError:
        return False
    return True


def _name(contrast: Any, hypothesis: Hypothesis) -> str:
    if isinstance(contrast, Mapping | pd.Series):
        return hypothesis.direction.replace(" minus ", " - ").replace(" plus ", " + ")
    return str(contrast) if np.isscalar(contrast) else " - ".join(map(str, contrast))


def jointly(hypotheses: Mapping[str, Hypothesis], study: Study) -> Hypothesis:
    """That all of these are 0, with a coefficient for each effect that the earlier leave open."""
    first, *_ = each = list(hypotheses.values())
    columns = orthonormal(np.hstack([first.nuisance, first.tested]))
    names: list[str] = []
    estimators: list[Floats] = []
    for name, hypothesis in hypotheses.items():
        for place, row in enumerate(_estimators(hypothesis)):
            if len(orthonormal(np.column_stack([*estimators, row]))) > len(estimators):
                names.append(name if hypothesis.tested.shape[1] == 1 else f"{name} {place + 1}")
                estimators.append(row)
    if len(estimators) == first.tested.shape[1]:
        return first
    tested = np.linalg.pinv(estimators).astype(float)
    nuisance = orthonormal(columns.T, orthonormal(tested))[len(estimators) :].T
    ungrouped = replace(study, codes=np.zeros_like(study.codes), labels=("all",))
    words = f"any of the {len(hypotheses)} contrasts"
    variables = tuple(name for part in each for name in part.variables)
    others = tuple(other for other in first.others if other.name not in variables)
    return Hypothesis(
        ungrouped, nuisance, tested, words, words, tuple(names), others=others, variables=variables
    )


def _estimators(hypothesis: Hypothesis) -> Floats:
    """For each tested coefficient, the samples' weights in its estimate."""
    base = orthonormal(hypothesis.nuisance)
    return np.linalg.pinv(hypothesis.tested - base.T @ (base @ hypothesis.tested)).astype(float)
