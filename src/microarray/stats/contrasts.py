"""A contrast as the user gives it, as weights, and in words."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from typing_extensions import TypeAliasType

from microarray.core.arrays import Bools, Floats
from microarray.core.columns import finite_numbers
from microarray.core.errors import InputError, listed
from microarray.core.labels import Study

Contrast = TypeAliasType("Contrast", str | Sequence[Hashable] | Mapping[Any, float])
SeveralContrasts = TypeAliasType("SeveralContrasts", Sequence[Contrast] | Mapping[Any, Contrast])

_MOST_SIGNS = 300
_FORMS = (
    'A contrast is two different labels, such as ("treated", "control"), a mapping of labels to '
    'weights, or a sum such as "(a + b) / 2 - c"'
)


def named_weights(contrast: Any, names: Collection[Hashable]) -> dict[Hashable, float]:
    """A contrast as weights by name: ``(a, b)`` is a minus b. A sum may use the `names`."""
    if isinstance(contrast, str):
        contrast = _parsed_sum(contrast, {str(name): name for name in names})
    if isinstance(contrast, Mapping | pd.Series):
        given = dict(contrast)
        cells = pd.Series(list(given.values()), [str(name) for name in given])
        if not (numbers := finite_numbers(cells, "The contrast")).any():
            raise InputError("The contrast needs a weight other than 0.")
        return dict(zip(given, numbers.tolist(), strict=True))
    pair = tuple(contrast) if np.iterable(contrast) else ()
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"{_FORMS}, not {contrast!r}.")
    return {pair[0]: 1.0, pair[1]: -1.0}


def _parsed_sum(text: str, names: dict[str, Hashable]) -> dict[Hashable, float]:
    """Names are only looked up, so they may hold any character, and none is ever run."""
    from formulaic.errors import FormulaicError
    from formulaic.utils.constraints import LinearConstraints

    if len(re.findall("[-+*/(]", text)) > _MOST_SIGNS:
        raise InputError(
            f"The contrast is too long: a sum may have {_MOST_SIGNS} signs and brackets. In "
            "Python, give a mapping of names to weights."
        )
    used: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        before, after = text[: match.start()].rstrip(), text[match.end() :].lstrip()
        if match[0].isdigit() and (before.endswith(("/", "*")) or after.startswith("*")):
            return match[0]
        used.append(match[1])
        return f" x{len(used) - 1} "

    present = sorted((name for name in names if name in text), key=len, reverse=True)
    pattern = rf"(?<![\w.])`?({'|'.join(map(re.escape, present)) or '(?!)'})`?(?![\w.])"
    plain = re.sub(pattern, stand_in, text)
    problem = f"{_FORMS}, not {text!r}. The names are {listed(names, 24)}."
    if not used or not re.fullmatch(r"( x\d+ |[-+*/().\d\s])+", plain):
        raise InputError(problem)
    try:
        parsed = LinearConstraints.from_spec(plain, [f"x{i}" for i in range(len(used))])
    except (FormulaicError, RuntimeError, ValueError, KeyError, ZeroDivisionError, SyntaxError):
        raise InputError(problem) from None
    if parsed.constraint_values.any():
        raise InputError(problem)
    weights = pd.Series(parsed.constraint_matrix[0], used).groupby(level=0, sort=False).sum()
    return {names[str(name)]: weight for name, weight in weights.items()}


def group_weights(study: Study, contrast: Contrast | None) -> Floats | None:
    """Each group's weight in the effect; None where more than two are compared at once."""
    if contrast is None:
        return np.array([-1.0, 1.0]) if len(study.labels) == 2 else None
    weights = np.zeros(len(study.labels))
    for label, weight in named_weights(contrast, study.labels).items():
        weights[study.code_of(label, "contrast's label")] += weight
    return balanced(weights)


def balanced(weights: Floats) -> Floats:
    """The weights of group means, which must compare them."""
    if abs(weights.sum()) >= 1e-9 * np.abs(weights).sum():
        raise InputError(
            f"A contrast's weights must add up to 0, not {weights.sum():g}. Name two groups or, to "
            'set two against one, average them: "(a + b) / 2 - c".'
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


def sides_of(study: Study, weights: Floats | None) -> pd.Categorical:
    """Every sample's group or, in a contrast, its side; the side that is subtracted is first."""
    names: list[Hashable] = list(study.labels)
    side_of = np.arange(len(names))
    if weights is not None:
        side_of = np.select([weights < 0, weights > 0], [0, 1], -1)
        names = [side_name(study.labels, side_of == side) for side in (0, 1)]
    codes = study.for_all(side_of[study.codes])
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object, tupleize_cols=False))
