"""What the genes are tested against: groups, a contrast of them, pairs or a number."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.columns import is_amount
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels, Study, encode, per_sample
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_choice

Contrast = Sequence[Hashable] | Mapping[Any, float]
Response = Literal["auto", "groups", "numeric"]


def numeric_response(
    matrix: Matrix, y: Labels, response: Response, names_a_group: bool = False
) -> tuple[Study, pd.Series] | None:
    """The samples that have a number, and their numbers; None if `y` names groups.

    Doses that repeat are groups to a caller who `names_a_group`, as a reference or in a contrast.
    """
    check_choice(response, "response", ("auto", "groups", "numeric"))
    column = per_sample(y, matrix)
    are_groups = not is_amount(column) or (names_a_group and (column.value_counts() == 1).sum() < 2)
    if response == "groups" or (response == "auto" and are_groups):
        return None
    known = column.notna().to_numpy()
    numbers = finite_numbers(column[known], "A numeric response")
    if len(numbers) < 3 or np.ptp(numbers) == 0:
        raise InputError("A numeric response needs at least 3 samples, with differing values.")
    name = "y" if column.name is None else column.name
    return ungrouped(matrix, known), pd.Series(numbers, name=name)


def ungrouped(matrix: Matrix, kept: Any = True) -> Study:
    """A study of one group: all samples, or those in the mask `kept`."""
    kept = np.broadcast_to(kept, len(matrix.samples))
    part = matrix if kept.all() else matrix.take_samples(kept)
    return Study(part, np.zeros(len(part.samples), dtype=np.intp), ("all",), matrix, kept)


def finite_numbers(column: pd.Series, what: str) -> Floats:
    """The column as doubles, or an error that names the first cell that is none."""
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
    if (wrong := np.flatnonzero(~np.isfinite(numbers))).size:
        raise InputError(
            f"{what} must hold finite numbers, but it is {str(column.iloc[wrong[0]])!r} for "
            f"{str(column.index[wrong[0]])!r}."
        )
    return numbers


def named_weights(contrast: Contrast) -> dict[Hashable, float]:
    """A contrast as weights by name: ``(a, b)`` is a minus b."""
    if isinstance(contrast, Mapping | pd.Series):
        given = dict(contrast)
        numbers = finite_numbers(pd.Series(list(given.values()), list(given)), "The contrast")
        if not numbers.any():
            raise InputError("The contrast needs a weight other than 0.")
        return dict(zip(given, numbers.tolist(), strict=True))
    pair = () if isinstance(contrast, str) or not np.iterable(contrast) else tuple(contrast)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(
            'A contrast is two different labels, such as ("treated", "control"), or a mapping '
            f"of labels to weights, not {contrast!r}."
        )
    return {pair[0]: 1.0, pair[1]: -1.0}


def group_weights(study: Study, contrast: Contrast | None) -> Floats | None:
    """Each group's weight in the effect; None where more than two are compared at once."""
    if contrast is None:
        return np.array([-1.0, 1.0]) if len(study.labels) == 2 else None
    weights = np.zeros(len(study.labels))
    for label, weight in named_weights(contrast).items():
        weights[study.code_of(label, "contrast's label")] += weight
    if abs(weights.sum()) >= 1e-9 * np.abs(weights).sum():
        raise InputError(
            f"A contrast's weights must add up to 0, not {weights.sum():g}. To set two groups "
            'against one, average them: {"a": 0.5, "b": 0.5, "c": -1}.'
        )
    return weights


def in_words(labels: Sequence[Hashable], weights: Floats | None) -> str:
    """Which way an effect points.

    >>> in_words("abc", np.array([-1, 0.5, 0.5]))
    '0.5 × b plus 0.5 × c minus a'
    """
    if weights is None:
        return f"the highest minus the lowest of {len(labels)} groups"
    terms = [
        f"{'plus' if weight > 0 else 'minus'} "
        f"{'' if abs(weight) == 1 else f'{abs(weight):.4g} × '}{label}"
        for label, weight in sorted(zip(labels, weights, strict=True), key=lambda t: t[1] < 0)
        if weight
    ]
    return " ".join(terms).removeprefix("plus ")


def side_name(labels: Sequence[Hashable], chosen: Bools) -> Hashable:
    """The label of the groups on one side of a contrast."""
    names = list(compress(labels, chosen))
    return names[0] if len(names) == 1 else " and ".join(map(str, names))


def partners(study: Study, pair: Labels) -> tuple[Ints, Ints]:
    """Pair by pair, the positions of the reference's sample and of the other group's.

    A sample without a partner tells nothing about a paired difference, and is left out.
    """
    codes, names = encode(study.column(pair, "pair"), "pair")
    counts = np.zeros((len(names), 2), dtype=np.intp)
    np.add.at(counts, (codes, study.codes), 1)
    if (crowded := np.flatnonzero((counts > 1).any(axis=1))).size:
        raise InputError(
            f"A pair holds one sample of each group, but {listed(names[i] for i in crowded)} "
            "has several of one group. Average those, or use ma.limma."
        )
    places = np.zeros_like(counts)
    places[codes, study.codes] = np.arange(len(codes))
    places = places[counts.all(axis=1)]
    if len(places) < 2:
        raise InputError("At least 2 pairs must have a sample in each group.")
    return places[:, 0], places[:, 1]


def differences(study: Study, pair: Labels) -> Floats:
    """Pairs × genes: the other group's value minus the reference's."""
    first, second = partners(study, pair)
    return study.matrix.values[second] - study.matrix.values[first]


def one_sample(X: Expression, **unusable: object) -> Matrix:
    """The matrix of a test without labels, which has no use for the options given."""
    refuse_options("Without y, each gene is tested against 0", **unusable)
    matrix = as_matrix(X)
    if len(matrix.samples) < 2:
        raise InputError("A one-sample test needs at least 2 samples (rows of X).")
    return matrix


def refuse_options(reason: str, **options: object) -> None:
    """Raise if an option is given that would be ignored."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{reason}, so `{name}` can't be used.")
