"""A formula's variables and columns, through formulaic.

The formula is the user's code, and is run. The sheet reaches it only as columns of numbers and of
categories, so no title or cell is ever parsed.
"""

import re
import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform

from microarray.core.arrays import Floats
from microarray.core.columns import amounts, finite_numbers
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels, Study, encode, per_sample, ungrouped
from microarray.core.matrix import Matrix
from microarray.stats.formula_contrasts import FormulaModel
from microarray.stats.smoothing import natural_spline_basis

_EXAMPLE = 'such as "~ genotype * treatment + age"'
_NAME = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*(?:\(|=[^=]))""")


def as_formula(
    formula: str, matrix: Matrix, y: Labels | None, reference: Any
) -> tuple[FormulaModel, Study]:
    """The model, and the samples with their groups. `y` names the variable of interest."""
    if matrix.sheet is None:
        raise InputError("A formula names sample columns, so X must be a Dataset or an AnnData.")
    parsed = _parsed(formula, matrix.sheet.columns)
    uses = {
        factor.expr: _columns_in(factor, matrix)
        for term in parsed
        for factor in term.factors
        if factor.eval_method.name != "LITERAL"
    }
    names = list(dict.fromkeys(name for own in uses.values() for name in own))
    if not names:
        raise InputError(f"The formula {formula!r} names no sample column. Write one {_EXAMPLE}.")
    if y is not None and not (isinstance(y, str) and y in names):
        raise InputError(
            f"Beside a formula, the group must be one of its columns: {listed(names)}."
        )
    study = ungrouped(matrix, True if y is None else per_sample(y, matrix).notna().to_numpy())
    variables = pd.DataFrame({name: _variable(study, name, uses) for name in names})
    variables = _with_references(variables, reference)
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            columns = parsed.get_model_matrix(
                variables, context=_CONTEXT, output="numpy", na_action="ignore"
            )
        spec, numbers = columns.model_spec, np.array(columns, dtype=float)
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"The formula {formula!r} can't be worked out. {_first(error)}") from error
    if (wrong := ~np.isfinite(numbers)).any():
        raise InputError(
            f"In the formula, {spec.column_names[wrong.any(axis=0).argmax()]} is not a finite "
            f"number for {listed(study.matrix.samples[wrong.any(axis=1)])}."
        )
    model = FormulaModel(spec, variables, uses, numbers, y, _CONTEXT)
    return model, model.main_groups(study)


def _parsed(formula: Any, titles: pd.Index) -> SimpleFormula:
    if not isinstance(formula, str):
        raise InputError(f"A formula is text, {_EXAMPLE}, not {formula!r}.")
    if re.search(r"\(\s*1\s*\|", formula):
        raise InputError("A formula has no random terms: give --subject (in Python, subject=).")
    # Python would take R's age.years for an attribute.
    quoted = _NAME.sub(
        lambda m: f"`{m[2]}`" if "." in (m[2] or "") and m[2] in titles else m[0], formula
    )
    try:
        parsed = Formula(quoted)
    except Exception as error:
        raise InputError(
            f"The formula {formula!r} can't be read. {_first(error)} Put `backticks` around a "
            "column's name that has spaces or signs."
        ) from error
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"A formula has one part, with nothing left of the ~, {_EXAMPLE}.")
    return parsed


def _first(error: Exception) -> str:
    """formulaic goes on with the formula in a terminal's colours."""
    return str(error).partition("\n")[0]


def _columns_in(factor: Any, matrix: Matrix) -> list[str]:
    """The sample columns that a factor uses. One that the sheet lacks is refused later."""
    if factor.eval_method.name == "LOOKUP":
        return [factor.expr]
    names = [quoted or bare for quoted, bare in _NAME.findall(factor.expr) if quoted or bare]
    known = [name for name in names if matrix.sheet is not None and name in matrix.sheet]
    return list(dict.fromkeys(known)) or names[:1]


def _variable(study: Study, name: str, uses: dict[str, list[str]]) -> Any:
    """Categories inside C(), numbers inside any other function, and else by the one rule."""
    column = study.column(name, "formula")
    calls = [expr for expr, own in uses.items() if name in own and expr != name]
    as_levels = [bool(re.match(r"(C|factor)\(", expr)) for expr in calls]
    if not calls or not all(as_levels):
        is_forced = bool(calls) and column.dtype.kind in "iuf"
        if (measured := column if is_forced else amounts(column)) is not None:
            return finite_numbers(measured, f"Column {name!r}")
    codes, levels = encode(column, name)
    if len(levels) < 2:
        raise InputError(
            f"Column {name!r} is {str(levels[0])!r} for all samples, so it has no effect."
        )
    return pd.Categorical.from_codes(
        codes, pd.Index([str(level) for level in levels], dtype=object)
    )


def _with_references(variables: pd.DataFrame, reference: Any) -> pd.DataFrame:
    """Put first each label that is named, in its own column or in all that have it."""
    wanted: list[tuple[Hashable, Any]]
    if isinstance(reference, Mapping):
        wanted = list(reference.items())
    else:
        labels = reference if isinstance(reference, list | tuple) else [reference]
        wanted = [(None, label) for label in labels if label is not None]
    factors = variables.select_dtypes("category")
    for only, label in wanted:
        label = str(label)
        homes = [n for n, c in factors.items() if only in (None, n) and label in c.cat.categories]
        if not homes:
            known = [level for _, column in factors.items() for level in column.cat.categories]
            raise InputError(
                f"The reference {label!r} is none of the classes: {listed(known, 20)}."
            )
        for name in homes:
            order = list(dict.fromkeys([label, *factors[name].cat.categories]))
            variables[name] = variables[name].cat.reorder_categories(order)
    return variables


@stateful_transform  # type: ignore[untyped-decorator]
def _natural_spline(x: Any, df: int = 3, _state: Any = None) -> dict[str, Floats]:
    """The curves of R's ns(). A coefficient is the change from the first knot to its own."""
    x = np.asarray(x, dtype=float)
    knots = np.array(_state.setdefault("knots", np.quantile(x, np.linspace(0, 1, df + 1)).tolist()))
    if df < 1 or not np.diff(knots).all():
        raise ValueError(f"it has too few distinct values for a spline with df={df}")
    curves = natural_spline_basis(x, knots) @ np.linalg.inv(natural_spline_basis(knots, knots))
    return {f"{knot:.10g}": curve for knot, curve in zip(knots[1:], curves.T[1:], strict=True)}


_CONTEXT = {"ns": _natural_spline, "factor": TRANSFORMS["C"], "sqrt": np.sqrt}
