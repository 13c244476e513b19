"""What is tested, as columns whose coefficients are 0 under the null, beside the nuisance."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Study
from microarray.stats.contrasts import Contrast, group_weights, in_words, named_weights
from microarray.stats.covariates import Covariate

PAIRWISE = "pairwise"
_MOST_CONTRASTS = 300
_COLUMNS_AT_ONCE = 100
# A column that keeps less than this share of its length, given earlier ones, is aliased.
_ALIASED = 1e-7


class Hypothesis(NamedTuple):
    study: Study  # with the groups that are compared, or with none
    nuisance: Floats  # samples × coefficients
    tested: Floats
    direction: str  # the effect, in words
    subject_matter: str  # for messages, such as "the groups"
    effects: tuple[Hashable, ...] = ()  # the tested columns' names
    group_weights: Floats | None = None
    has_sides: bool = False  # whether it sets samples against samples, as an interaction does not
    others: tuple[Covariate, ...] = ()  # a formula's other variables, which are in the nuisance
    variables: tuple[str, ...] = ()  # those of a formula that are tested


_Test = Callable[[Any], Hypothesis]


def about_groups(study: Study, contrast: Contrast | None) -> Hypothesis:
    """A mean for each group; tests a contrast of them, or that all are equal."""
    members = np.eye(len(study.labels))[study.codes]
    if (weights := group_weights(study, contrast)) is None:
        nuisance, tested = np.ones((len(members), 1)), members[:, 1:]
    else:
        nuisance, tested = split(members, weights[None])
    direction = in_words(study.labels, weights)
    return Hypothesis(
        study, nuisance, tested, direction, "the groups", study.labels[1:], weights, True
    )


def about_slope(response: pd.Series, study: Study, contrast: None) -> Hypothesis:
    """A straight line in a numeric response; tests its slope."""
    centred = (response - response.mean()).to_numpy()[:, None]
    direction = f"the change per unit of {response.name}"
    return Hypothesis(study, np.ones_like(centred), centred, direction, "the response")


def about_columns(design: pd.DataFrame, study: Study, contrast: Any) -> Hypothesis:
    """The user's design matrix; tests a column, a list of columns or a contrast of them."""
    names, columns = design.columns.tolist(), design.to_numpy()

    def position(name: Any) -> int:
        if name not in names:
            raise InputError(f"The design has no column {name!r}. It has {listed(names, 20)}.")
        return names.index(name)

    if contrast is None and len(names) > 1:
        raise InputError(f"Say with `contrast` which of {listed(names, 20)} to test.")
    if isinstance(contrast, list) and contrast:
        chosen = list(dict.fromkeys(position(name) for name in contrast))
        nuisance, effects = np.delete(columns, chosen, axis=1), tuple(names[i] for i in chosen)
        direction = " and ".join(map(str, effects))
        return Hypothesis(study, nuisance, columns[:, chosen], direction, "the design", effects)
    weights = np.zeros(len(names))
    is_sum = isinstance(contrast, str) and contrast not in names and not contrast.isidentifier()
    if is_sum or isinstance(contrast, tuple | Mapping | pd.Series):
        for name, weight in named_weights(contrast, names).items():
            weights[position(name)] = weight
    else:
        weights[0 if contrast is None else position(contrast)] = 1
    return Hypothesis(study, *split(columns, weights[None]), in_words(names, weights), "the design")


def split(columns: Floats, contrasts: Floats) -> tuple[Floats, Floats]:
    """The same model as nuisance columns and those whose coefficients are the `contrasts`."""
    free, pivots = np.ones(columns.shape[1], dtype=bool), []
    for row in range(len(contrasts)):
        weights = contrasts[row]
        pivots.append(pivot := int((np.abs(weights) * free).argmax()))
        free[pivot] = False
        # The pivot's coefficient becomes the contrast, in the columns and in the later rows.
        both = np.vstack([columns, contrasts])
        scaled = both[:, [pivot]] / weights[pivot]
        rest = both - scaled * weights
        rest[np.abs(rest) < 1e-12 * np.abs(both)] = 0  # what cancels must not pass for a column
        rest[:, [pivot]] = scaled
        columns, contrasts = np.split(rest, [len(columns)])
    return columns[:, free], columns[:, pivots]


def orthonormal(columns: Floats, before: Floats | None = None) -> Floats:
    """Extend the orthonormal rows `before` by Gram–Schmidt, skipping aliased columns."""
    count = 0 if before is None else len(before)
    basis = np.empty((count + columns.shape[1], len(columns)))
    if before is not None:
        basis[:count] = before
    for start in range(0, columns.shape[1], _COLUMNS_AT_ONCE):
        # With a mean for each of thousands of subjects, a matrix product is ten times as fast.
        block, done = columns.T[start : start + _COLUMNS_AT_ONCE], count if start else 0
        for column, part in zip(block, _less_projection(block, basis[:done]), strict=True):
            rest = _less_projection(part, basis[done:count])
            if (length := np.linalg.norm(rest)) > _ALIASED * np.linalg.norm(column):
                basis[count] = rest / length
                count += 1
    return basis[:count]


def _less_projection(rows: Floats, basis: Floats) -> Floats:
    rest = rows - rows @ basis.T @ basis
    return rest - rest @ basis.T @ basis  # a second pass removes rounding error


def is_estimable(tested: Floats, nuisance: Floats) -> bool:
    """Whether each tested column adds something to the nuisance columns and the other tested."""
    base = orthonormal(nuisance)
    return len(orthonormal(tested, base)) == len(base) + tested.shape[1]


def confounded(name: str, company: list[str], subject_matter: str) -> InputError:
    """The refusal of a variable that leaves nothing of what is to be tested."""
    together = f", together with {listed(company)}," if company else ""
    return InputError(
        f"The column {name!r}{together} is confounded with {subject_matter}: their effects can't "
        "be separated. If it names subjects that each gave several samples, give it as "
        "--subject (in Python, subject=). Otherwise the design cannot separate them."
    )


def too_many_coefficients(
    count: int, n_samples: int, adjusted_for: Sequence[str] = ()
) -> InputError:
    """The refusal of a model that leaves no degree of freedom for the variance."""
    more = "more coefficients than samples: " if count > n_samples else ""
    covariates = f" Adjusted for: {', '.join(adjusted_for)}." if adjusted_for else ""
    return InputError(
        f"The model has {more}{counted(count, 'coefficient')} for {counted(n_samples, 'sample')}, "
        "which leaves none to estimate the variance. It needs more samples or fewer terms."
        + covariates
    )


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
