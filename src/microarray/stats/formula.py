"""A formula's variables and columns, through formulaic.

The formula is the user's code, and is run. The sheet reaches it only as columns of numbers and of
categories, so no title or cell is ever parsed.
"""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, SimpleFormula
from formulaic.parser import DefaultFormulaParser
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval, stateful_transform

from microarray.core.arrays import Floats
from microarray.core.columns import amounts, finite_numbers
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels, Study, encode, per_sample, ungrouped
from microarray.core.matrix import Matrix
from microarray.stats.formula_contrasts import QUOTED, FormulaModel, python_spelling
from microarray.stats.hypotheses import too_many_coefficients
from microarray.stats.smoothing import natural_spline_basis

_EXAMPLE = 'such as "~ genotype * treatment + age"'
_SPELLINGS = (
    "A formula may use factor(x), relevel(x, ref='a'), I(x^2), I((x > 1) & (y == 'a')), log(x), "
    "sqrt(x), scale(x), ns(x, 3), bs(x, 4) and poly(x, 2)."
)
_NAME = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*(?:\(|=[^=]))""")
_FACTOR_OF_A_COLUMN = re.compile(r"((C|factor|relevel)\()+(`[^`]+`|\w+)[,)]")
_CURVES = "ns", "bs", "cr", "cs", "cc", "poly"
_MOST_TERMS = 1000
# A nested design has empty columns, so it can be fitted with more columns than samples.
_MOST_SPARE_COLUMNS = 1000


def as_formula(
    formula: str, matrix: Matrix, y: Labels | None, reference: Any
) -> tuple[FormulaModel, Study, list[str]]:
    """The model, the samples with their groups, and the sample columns that are used.

    `y` names the variable of interest.
    """
    if matrix.sheet is None:
        raise InputError("A formula names sample columns, so X must be a Dataset or an AnnData.")
    parsed = _parsed(formula, matrix.sheet.columns)
    factors = {
        f.expr: f for term in parsed for f in term.factors if f.eval_method.name != "LITERAL"
    }
    uses = {expr: _columns_in(factor, matrix.sheet.columns) for expr, factor in factors.items()}
    titles = list(dict.fromkeys(title for used in uses.values() for title in used))
    if not titles:
        raise InputError(f"The formula {formula!r} names no sample column. Write one {_EXAMPLE}.")
    if y is not None and not (isinstance(y, str) and y in titles):
        raise InputError(
            f"Beside a formula, the group must be one of its columns: {listed(titles)}."
        )
    study = ungrouped(matrix, True if y is None else per_sample(y, matrix).notna().to_numpy())
    sheet = {title: study.column(title, "formula") for title in titles}
    with _running(formula):
        values = {expr: _evaluated(factors[expr], sheet, uses[expr]) for expr in factors}
        _check_factors(parsed, values, len(study.codes))
    variables, names = _variables(values, uses, sheet)
    if y is not None and y not in variables:
        y = next(name for expr, name in names.items() if y in uses[expr])
    uses |= {expr: [name] for expr, name in names.items()}
    for factor in (factor for term in parsed for factor in term.factors if factor.expr in names):
        factor.eval_method = "lookup"
    codings = {expr: getattr(values[expr], "attrs", {}).get("contrasts") for expr in names}

    def columns_of(spec: Any, table: pd.DataFrame, **options: Any) -> Any:
        coded = {expr: TRANSFORMS["C"](table[names[expr]], codings[expr]) for expr in names}
        with _running(formula):
            return spec.get_model_matrix(table, context=_FUNCTIONS | coded, **options)

    table = _with_references(variables, reference)
    columns = columns_of(parsed, table, output="numpy", na_action="ignore")
    model = FormulaModel(columns.model_spec, table, uses, np.array(columns, float), y, columns_of)
    if (wrong := ~np.isfinite(model.columns)).any():
        raise InputError(
            f"In the formula, {model.spec.column_names[wrong.any(axis=0).argmax()]} is not a "
            f"finite number for {listed(study.matrix.samples[np.flatnonzero(wrong.any(axis=1))])}."
        )
    return model, model.main_groups(study), titles


def _parsed(formula: Any, titles: pd.Index) -> SimpleFormula:
    if not isinstance(formula, str):
        raise InputError(f"A formula is text, {_EXAMPLE}, not {formula!r}.")
    if random := re.search(r"(?:(?:^|[~+])\s*\([^()|]*\|+|\bError\()\s*([^()]*?)\s*\)", formula):
        raise InputError(
            f"A formula has no random terms. Take {random[0].lstrip('~+ ')} out, and give "
            f"--subject {random[1]} (in Python, subject={random[1]!r})."
        )
    # Python would take R's age.years for an attribute.
    text = _NAME.sub(
        lambda m: f"`{m[2]}`" if "." in (m[2] or "") and m[2] in titles else m[0],
        python_spelling(formula),
    )
    try:
        is_small = _count_terms(DefaultFormulaParser().get_ast(text)) <= _MOST_TERMS
        parsed = Formula(text) if is_small else None
    except RecursionError:
        parsed = None
    except Exception as error:
        has_signs = any(
            str(t) in re.sub(QUOTED, "", text) for t in titles if not str(t).isidentifier()
        )
        advice = (
            "Put `backticks` around a name that has spaces or signs." if has_signs else _SPELLINGS
        )
        raise InputError(
            f"The formula {formula!r} can't be read. {_first(error)} {advice}"
        ) from error
    if parsed is None:
        raise InputError(
            f"The formula has too many terms (the limit is {_MOST_TERMS:,}, with its interactions "
            "written out). Keep the interactions that matter, and join the other columns with +."
        )
    if not isinstance(parsed, SimpleFormula):
        raise InputError(f"A formula has one part, with nothing left of the ~, {_EXAMPLE}.")
    return parsed


def _count_terms(node: Any) -> int:
    """How many terms formulaic would write out, before it drops those that repeat."""
    if not hasattr(node, "operator"):
        return 1
    counts = [_count_terms(part) for part in node.args]
    if node.operator.symbol == "**":
        return counts[0] ** min(int(str(node.args[1])), _MOST_TERMS)
    crossed = {":": math.prod(counts), "*": math.prod(counts) + sum(counts)}
    return crossed.get(node.operator.symbol, sum(counts))


def _first(error: Exception) -> str:
    """formulaic goes on with the formula in a terminal's colours."""
    return str(error).partition("\n")[0].rstrip(".") + "."


@contextmanager
def _running(formula: str) -> Iterator[None]:
    """Run the user's code, which can raise anything. `np.errstate` holds for this thread only."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The formula {formula!r} can't be evaluated: {_first(error)} {_SPELLINGS}"
        ) from error


def _columns_in(factor: Any, titles: pd.Index) -> list[str]:
    """The sample columns that a factor uses. One that the sheet lacks is refused later."""
    if factor.eval_method.name == "LOOKUP":
        return [factor.expr]
    names = [quoted or bare for quoted, bare in _NAME.findall(factor.expr) if quoted or bare]
    return list(dict.fromkeys(name for name in names if name in titles)) or names[:1]


def _evaluated(factor: Any, sheet: dict[str, pd.Series], used: list[str]) -> Any:
    """A bare column is numeric or not by the one rule; any other factor is what it computes."""
    if factor.eval_method.name == "LOOKUP":
        numbers = amounts(column := sheet[factor.expr])
        return _factor(column) if numbers is None else numbers
    for node in ast.walk(ast.parse(re.sub("`[^`]*`", "x", factor.expr))):
        _check_syntax(node, min((len(sheet[title]) for title in used), default=0))
    is_plain = _FACTOR_OF_A_COLUMN.match(factor.expr)
    columns = {title: sheet[title] if is_plain else _as_argument(sheet[title]) for title in used}
    return stateful_eval(factor.expr, TRANSFORMS | _FUNCTIONS | columns, None, None, None)


def _check_syntax(node: ast.AST, n_samples: int) -> None:
    """Refuse what Python reads differently from R, and a curve that is too large to compute."""
    sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
    if any(isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr) for side in sides):
        raise ValueError("each comparison beside & or | needs brackets")
    if isinstance(node, ast.Call) and ast.unparse(node.func) in _CURVES:
        for size in [*node.args, *(k.value for k in node.keywords if k.arg in ("df", "degree"))]:
            if (
                isinstance(size, ast.Constant)
                and isinstance(n := size.value, int)
                and n > n_samples
            ):
                raise too_many_coefficients(n, n_samples)


def _as_argument(column: pd.Series) -> pd.Series:
    """A column inside a function: its numbers, 1 and 0 for true and false, or its categories."""
    plain = column.astype(object).infer_objects()
    if (words := plain.astype(str).str.casefold()).isin(["true", "false"]).all():
        plain = words == "true"
    if (numbers := plain if plain.dtype.kind in "biuf" else amounts(column)) is None:
        return _factor(column)
    return pd.Series(finite_numbers(numbers, f"Column {column.name!r}"), name=column.name)


def _has_categories(value: Any) -> bool:
    return np.ndim(value) == 1 and np.asarray(value).dtype.kind in "OUT"


def _check_factors(parsed: SimpleFormula, values: dict[str, Any], n_samples: int) -> None:
    """Refuse a factor that adjusts for nothing, and a huge model before its columns are made."""
    widths, n_references = {}, {}
    for expr, value in values.items():
        table = np.column_stack(list(value.values()) if isinstance(value, dict) else [value])
        if (table == table[0]).all():
            raise InputError(
                f"In the formula, {expr!r} is {str(table[0, 0])!r} for all samples, so it has no "
                "effect. Check it against the sample sheet, or take it out."
            )
        n_references[expr] = _has_categories(value)
        widths[expr] = len(set(value)) if n_references[expr] else table.shape[1]
    terms = [[f.expr for f in term.factors if f.expr in values] for term in parsed]
    cells = max(math.prod(widths[expr] for expr in term) for term in terms)
    least = sum(math.prod(widths[expr] - n_references[expr] for expr in term) for term in terms)
    if max(cells, least) > n_samples + _MOST_SPARE_COLUMNS:
        raise too_many_coefficients(max(cells, least), n_samples)


def _variables(
    values: dict[str, Any], uses: dict[str, list[str]], sheet: dict[str, pd.Series]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The model's variables, and the name among them of each factor that has categories.

    A numeric factor is worked out from its columns, so that it can be had at their means too.
    """
    numeric = {
        title for expr in values if not _has_categories(values[expr]) for title in uses[expr]
    }
    variables: dict[str, pd.Series] = {}
    names = {}
    for expr, value in values.items():
        if expr in numeric or not _has_categories(value):
            variables |= {title: _as_argument(sheet[title]) for title in uses[expr]}
        else:
            is_column = _FACTOR_OF_A_COLUMN.match(expr) and uses[expr][0] not in numeric
            names[expr] = uses[expr][0] if is_column else expr
            variables[names[expr]] = _factor(value)
    return pd.DataFrame(variables), names


def _with_references(variables: pd.DataFrame, reference: Any) -> pd.DataFrame:
    """Put first each label that is named, in its own column or in all that have it."""
    labels = reference if isinstance(reference, list | tuple) else [reference]
    wanted = [(None, label) for label in labels if label is not None]
    levels = {
        name: list(c.cat.categories) for name, c in variables.select_dtypes("category").items()
    }
    for only, label in reference.items() if isinstance(reference, Mapping) else wanted:
        homes = [name for name in levels if only in (None, name) and str(label) in levels[name]]
        if not homes:
            known = listed((level for each in levels.values() for level in each), 20)
            raise InputError(f"The reference {str(label)!r} is not one of the classes: {known}.")
        for name in homes:
            variables[name] = _relevel(variables[name], str(label))
    return variables


def _factor(x: Any, levels: Any = None) -> pd.Series:
    """R's factor(): categories whose labels are text."""
    column = pd.Series(x)
    codes, found = encode(column, "A factor")
    labels = [str(label) for label in found]
    made = pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object)))
    if (codes < 0).any():
        raise ValueError("a factor has no value for some samples")
    if levels is None:
        return made
    order = [str(level) for level in levels if str(level) in labels]
    if lacking := [label for label in labels if label not in order]:
        raise InputError(f"In the formula, the levels that are given lack {listed(lacking)}.")
    return made.cat.reorder_categories(order)


def _coded(x: Any, contrasts: Any = None, *, levels: Any = None) -> pd.Series:
    """formulaic's C(), which may name a coding such as ``contr.sum``."""
    made = _factor(x, levels)
    made.attrs["contrasts"] = contrasts
    return made


def _relevel(x: Any, ref: str) -> pd.Series:
    made = _factor(x)
    if ref not in (levels := list(made.cat.categories)):
        raise InputError(f"relevel() takes one of {listed(levels, 20)}, in quotes, not {ref!r}.")
    return made.cat.reorder_categories(list(dict.fromkeys([ref, *levels])))


@stateful_transform  # type: ignore[untyped-decorator]
def _natural_spline(x: Any, df: int = 3, _state: Any = None) -> dict[str, Floats]:
    """The curves of R's ns(). A coefficient is the change from the first knot to its own."""
    x = np.asarray(x, dtype=float)
    knots = np.array(_state.setdefault("knots", np.quantile(x, np.linspace(0, 1, df + 1)).tolist()))
    if df < 1 or not np.diff(knots).all():
        raise ValueError(f"it has too few distinct values for a spline with df={df}")
    curves = natural_spline_basis(x, knots) @ np.linalg.inv(natural_spline_basis(knots, knots))
    return {f"{knot:.10g}": curve for knot, curve in zip(knots[1:], curves.T[1:], strict=True)}


_FUNCTIONS = {
    "C": _coded,
    "factor": _factor,
    "relevel": _relevel,
    "ns": _natural_spline,
    "sqrt": np.sqrt,
    "ifelse": np.where,
    "c": lambda *values: list(values),
    "as_numeric": lambda x: x * 1.0,
}
