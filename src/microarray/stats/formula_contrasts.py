"""What a formula can test: a term, a coefficient or a sum of group means, each put in words."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, permutations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.errors import InputError, listed
from microarray.core.labels import Study
from microarray.stats.contrasts import balanced, group_weights, in_words, named_weights
from microarray.stats.covariates import Covariate, combined
from microarray.stats.hypotheses import (
    Hypothesis,
    confounded,
    is_estimable,
    split,
    too_many_coefficients,
)
from microarray.stats.subjects import means_by

Cell = dict[str, str]  # a level for each of some variables

_MOST_CELLS = 500
QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_R_SPELLINGS = {
    "^": "**",
    "as.factor": "factor",
    "as.character": "factor",
    "as.numeric": "as_numeric",
    "splines::": "",
    "TRUE": "True",
    "FALSE": "False",
}


class _Part(NamedTuple):
    """What one factor gives to a coefficient's name."""

    text: str
    r_text: str
    variable: str
    level: str | None = None  # None for a numeric factor
    base: str | None = None  # what the level is set against, if anything


@dataclass(frozen=True, eq=False)
class FormulaModel:
    spec: Any  # formulaic's
    variables: pd.DataFrame
    uses: dict[str, list[str]]  # the variables of each factor
    columns: Floats
    focus: Any  # the variable of interest, if one was named
    columns_of: Callable[[Any, pd.DataFrame], Any]  # for other values of the variables

    def main_groups(self, study: Study) -> Study:
        """The study with the groups of the variable of interest, or of the widest term."""
        sets = [self._variables_of(term) for term in self.terms]
        sets = [names for names in sets if self._are_categories(names)]
        widest = [names for names in sets if len(names) == max(map(len, sets))]
        chosen = widest if self.focus is None else [[self.focus]]
        is_clear = len(chosen) == 1 and self._are_categories(chosen[0])
        return self._grouped(study, chosen[0] if is_clear else [])[0]

    def hypothesis(self, study: Study, contrast: Any) -> Hypothesis:
        contrast = self.focus if contrast is None else contrast
        if contrast is None and len(self.terms) > 1:
            raise InputError(
                f"Say with --contrast (in Python, contrast=) what to test: one of the terms "
                f"{listed(self.terms, 12)}, a coefficient, or two groups."
            )
        if (term := self.terms[0] if contrast is None else self._term_called(contrast)) is not None:
            return self._of_term(study, term)
        names = self._meanings
        weights = named_weights(contrast, [*names, *map(str, self.terms)])
        keys = [".".join(map(str, k)) if isinstance(k, tuple) else str(k) for k in weights]
        if unknown := [key for key in keys if key not in names]:
            raise InputError(
                f"In the contrast, {listed(unknown)} is not a group or coefficient of the formula. "
                f"The names are {listed(names, 24)}."
            )
        meant: list[Any] = [names[key] for key in keys]
        numbers = np.array(list(weights.values()))
        if all(isinstance(meaning, dict) for meaning in meant):
            return self._of_cells(study, meant, balanced(numbers))
        if any(isinstance(meaning, dict) for meaning in meant):
            raise InputError("A contrast sums either group means or coefficients, not both.")
        if numbers.tolist() == [1]:
            return self._of_coefficient(study, meant[0])
        row = numbers @ np.eye(self.columns.shape[1])[meant]
        about = [name for j in meant for name in self._variables_of(self._term_of(j))]
        return self._tested(study, row[None], about, in_words(keys, numbers))

    def _of_term(self, study: Study, term: Any) -> Hypothesis:
        positions, about = list(self.spec.term_indices[term]), self._variables_of(term)
        if len(positions) == 1:
            return self._of_coefficient(study, positions[0])
        rows, held = np.eye(self.columns.shape[1])[positions], self._held(term)
        # Without an intercept, a term's coefficients are means: the question is if they differ.
        are_means = np.allclose(self.columns[:, positions].sum(axis=1), 1)
        is_named = self._are_categories(about) and all(j in self._parts for j in positions)
        if not (is_named and (are_means or len(about) == 1)):
            kind = "interaction" if len(about) > 1 else "effect"
            words = (
                f"the {kind} of {' and '.join(about)} ({len(positions)} coefficients){_where(held)}"
            )
            made = self._tested(study, rows, about, words)
            return made._replace(effects=tuple(self.spec.column_names[j] for j in positions))
        grouped, cells = self._grouped(study, about)
        named = [{part.variable: part.level for part in self._parts[j]} for j in positions]
        means = np.array([[cell == other for other in named] for cell in cells]) @ rows
        weights = group_weights(grouped, None)
        words = in_words(grouped.labels, weights) + _where(held)
        return self._tested(study, means[1:] - means[0], about, words)._replace(
            study=grouped, effects=grouped.labels[1:], group_weights=weights, has_sides=not held
        )

    def _of_coefficient(self, study: Study, j: int) -> Hypothesis:
        term, row = self._term_of(j), np.eye(self.columns.shape[1])[[j]]
        about, parts = self._variables_of(term), self._parts.get(j, ())
        changes = [part for part in parts if part.level is None or part.base is not None]
        if not changes:
            return self._tested(study, row, about, f"the coefficient {self.spec.column_names[j]}")
        first, *others = sorted(changes, key=lambda part: part.level is not None)
        words = f"{first.level} minus {first.base}"
        if first.level is None:
            words = f"the change per unit of {first.text}"
        for part in others:
            across = f"in {part.level}, minus the same in {part.base}"
            words = f"({words}) {f'per unit of {part.text}' if part.level is None else across}"
        if others:
            words = f"the interaction of {' and '.join(about)}: {words}"
        held = {p.variable: str(p.level) for p in parts if p not in changes} | self._held(term)
        if others or not self._are_categories([first.variable, *held]) or first.level is None:
            return self._tested(study, row, about, words + _where(held))
        cells = [held | {first.variable: str(level)} for level in (first.level, first.base)]
        made = self._tested(study, row, [*about, *held], words + _where(held))
        return self._with_sides(made, cells, np.array([1.0, -1.0]))

    def _of_cells(self, study: Study, cells: list[Cell], weights: Floats) -> Hypothesis:
        about = list(dict.fromkeys(chain(*cells)))
        partners = [name for name in self._interacting(about) if name not in about]
        words = in_words([".".join(cell.values()) for cell in cells], weights)
        for name in partners:
            words += (
                f", averaged over {name}"
                if self._are_categories([name])
                else f", at the mean {name}"
            )
        made = self._tested(study, (weights @ self._means(cells))[None], about, words)
        is_interaction = len(about) > 1 and min(np.sum(weights > 0), np.sum(weights < 0)) > 1
        return self._with_sides(made, cells, weights)._replace(has_sides=not is_interaction)

    def _with_sides(self, made: Hypothesis, cells: list[Cell], weights: Floats) -> Hypothesis:
        about = [name for name in self.names if any(name in cell for cell in cells)]
        grouped, groups = self._grouped(made.study, about)
        inside = np.array([[cell.items() <= group.items() for group in groups] for cell in cells])
        if not inside.any(axis=1).all():
            return made  # an additive model has a mean even for a group without samples
        spread = weights @ (inside / inside.sum(axis=1, keepdims=True))
        has_sides = bool((spread > 0).any() and (spread < 0).any())
        return made._replace(study=grouped, group_weights=spread, has_sides=has_sides)

    def _tested(self, study: Study, rows: Floats, about: list[str], words: str) -> Hypothesis:
        """The hypothesis that these sums of the coefficients are 0."""
        rows = np.where(np.abs(rows) > 1e-12, rows, 0)
        if np.linalg.matrix_rank(rows) < len(rows):
            raise InputError(f"The formula makes that contrast 0 for every gene: {words}.")
        nuisance, tested = split(self.columns, rows)
        subject_matter = " and ".join(map(repr, dict.fromkeys(about))) or "the intercept"
        if not is_estimable(tested, nuisance):
            raise self._at_fault(rows, about, subject_matter)
        others = tuple(
            Covariate(name, column.cat.codes.to_numpy(np.intp))
            if self._are_categories([name])
            else Covariate(name, numbers=column.to_numpy())
            for name, column in dict(self.variables).items()
            if name not in about
        )
        plain = self._grouped(study, [])[0]
        return Hypothesis(
            plain, nuisance, tested, words, subject_matter, others=others, variables=tuple(about)
        )

    def _at_fault(self, rows: Floats, about: list[str], subject_matter: str) -> InputError:
        if self.columns.shape[1] > len(self.columns):
            return too_many_coefficients(self.columns.shape[1], len(self.columns))
        apart = [term for term in self.terms if set(self._variables_of(term)) - set(about)]
        kept = np.ones(self.columns.shape[1], dtype=bool)
        for term in apart[::-1]:
            positions = list(self.spec.term_indices[term])
            kept[positions] = rows[:, positions].any(axis=0)
            nuisance, tested = split(self.columns[:, kept], rows[:, kept])
            if len(self._variables_of(term)) == 1 and is_estimable(tested, nuisance):
                return confounded(self._variables_of(term)[0], [], subject_matter)
        for names in map(self._variables_of, self.terms):
            if self._are_categories(names) and set(names) & set(about):
                seen = set(self.variables[names].itertuples(index=False, name=None))
                for cell in self._cells(names):
                    if tuple(cell.values()) not in seen:
                        return InputError(
                            f"The effect of {subject_matter} can't be estimated, since there is "
                            f"no sample{_where(cell)[1:]}. Compare the groups that there are."
                        )
        return InputError(
            f"The formula has more coefficients for {subject_matter} than its distinct values can "
            "support. Give it fewer, such as a spline with a smaller df."
        )

    @property
    def names(self) -> list[str]:
        """Of the variables."""
        return self.variables.columns.tolist()

    @cached_property
    def terms(self) -> list[Any]:
        return [term for term in self.spec.formula if self._variables_of(term)]

    def _variables_of(self, term: Any) -> list[str]:
        return list(dict.fromkeys(n for f in term.factors for n in self.uses.get(f.expr, ())))

    def _term_of(self, j: int) -> Any:
        return next(term for term, positions in self.spec.term_indices.items() if j in positions)

    def _term_called(self, text: Any) -> Any:
        """The term with these factors or, failing that, the only one with these variables."""
        if not isinstance(text, str):
            return None
        wanted = _squeezed(python_spelling(text).split(":"))
        exact = [t for t in self.terms if _squeezed(f.expr for f in t.factors) == wanted]
        loose = [t for t in self.terms if _squeezed(self._variables_of(t)) == wanted]
        loose = loose or [t for t in self.terms if self._variables_of(t) == [text]]
        if not exact and len(loose) > 1:
            raise InputError(f"{text!r} is in the terms {listed(loose)}. Name one as the contrast.")
        return next(iter(exact + loose), None)

    def _are_categories(self, names: list[str]) -> bool:
        return all(isinstance(self.variables.dtypes.get(n), pd.CategoricalDtype) for n in names)

    def _cells(self, names: Iterable[str]) -> Iterator[Cell]:
        levels = {name: self.variables[name].cat.categories for name in names}
        return (dict(zip(levels, cell, strict=True)) for cell in product(*levels.values()))

    def _interacting(self, about: list[str]) -> list[str]:
        sets = (self._variables_of(term) for term in self.terms)
        return list(
            dict.fromkeys(name for names in sets if set(names) & set(about) for name in names)
        )

    def _held(self, term: Any) -> Cell:
        """Where a term's coefficients hold: at the base of each factor that it interacts with."""
        inside = set(term.factors)
        factors = (f for wider in self.terms if inside < set(wider.factors) for f in wider.factors)
        held: Cell = {}
        for factor in dict.fromkeys(f for f in factors if f not in inside):
            name, parts = self.uses[factor.expr][0], self._factor_parts(factor)
            if self._are_categories([name]):
                held |= {part.variable: part.base for part in parts if part.base is not None}
            else:
                held[factor.expr] = "0"
        return held

    def _means(self, cells: list[Cell]) -> Floats:
        """Each cell's mean as a sum of coefficients, with equal weights for what is left open."""
        usual = {
            name: column.iloc[0] if self._are_categories([str(name)]) else column.mean()
            for name, column in self.variables.items()
        }
        open_names = self._interacting(list(chain(*cells)))
        open_names = [n for n in open_names if self._are_categories([n])]
        grid = [
            (i, usual | rest | cell)
            for i, cell in enumerate(cells)
            for rest in self._cells(name for name in open_names if name not in cell)
        ]
        frame = pd.DataFrame([row for _, row in grid]).astype(self.variables.dtypes.to_dict())
        rows = np.array(self.columns_of(self.spec, frame), dtype=float)
        return means_by(rows, np.array([i for i, _ in grid]))

    def _grouped(self, study: Study, names: list[str]) -> tuple[Study, list[Cell]]:
        codes = combined(*(self.variables[name].cat.codes.to_numpy(np.intp) for name in names))
        if codes is None:
            return replace(study, codes=np.zeros_like(study.codes), labels=("all",)), []
        first = np.unique(codes, return_index=True)[1]
        cells = [{name: self.variables[name].iloc[i] for name in names} for i in first]
        labels: tuple[Hashable, ...] = tuple(".".join(cell.values()) for cell in cells)
        return replace(study, codes=codes, labels=labels), cells

    def _factor_parts(self, factor: Any) -> list[_Part]:
        expr, name = factor.expr, self.uses[factor.expr][0]
        if not self._are_categories([name]):
            return [_Part(expr, expr, name)]
        levels = self.variables[name].cat.categories
        written = ":".join(self.spec.column_names)
        bases = [level for level in levels if f"{expr}[T.{level}]" not in written]
        parts = [_Part(f"{expr}[{level}]", expr + level, name, level) for level in levels]
        return parts + [
            _Part(f"{expr}[T.{level}]", expr + level, name, level, bases[0])
            for level in levels
            if len(bases) == 1
        ]

    @cached_property
    def _parts(self) -> dict[int, tuple[_Part, ...]]:
        """What each coefficient is made of, where its name tells."""
        found = {}
        for term in self.terms:
            position_of = {self.spec.column_names[j]: j for j in self.spec.term_indices[term]}
            for parts in product(
                *(self._factor_parts(f) for f in term.factors if f.expr in self.uses)
            ):
                if (name := ":".join(part.text for part in parts)) in position_of:
                    found[position_of[name]] = parts
        return found

    @cached_property
    def _meanings(self) -> dict[str, Cell | int]:
        """Every way to name a group or a coefficient. A name that could mean two things is none."""
        factors = [str(name) for name in self.variables.select_dtypes("category")]
        cells = [
            cell
            for count in range(1, min(len(factors), 3) + 1)
            for names in permutations(factors, count)
            if count == 1 or math.prod(self.variables[n].nunique() for n in names) <= _MOST_CELLS
            for cell in self._cells(names)
        ]
        meanings: list[tuple[str, Cell | int]] = [(".".join(c.values()), c) for c in cells]
        meanings += [(name, j) for j, name in enumerate(self.spec.column_names)]
        meanings += [(":".join(p.r_text for p in parts), j) for j, parts in self._parts.items()]
        meanings += [(",".join(f"{n}={level}" for n, level in c.items()), c) for c in cells]
        meanings += [(joint.join(c.values()), c) for joint in ":_" for c in cells]
        names = dict(meanings)
        twofold = {name for name, meaning in meanings if names[name] != meaning}
        return {name: meaning for name, meaning in names.items() if name not in twofold}


def _where(held: Cell) -> str:
    conditions = " and ".join(f"{name} is {level}" for name, level in held.items())
    return f", where {conditions}" if held else ""


def _squeezed(names: Iterable[str]) -> set[str]:
    return {re.sub(r"""[\s`'"]""", "", python_spelling(name)) for name in names}


def python_spelling(text: str) -> str:
    """A formula or a term as R users type it, as formulaic reads it.

    >>> python_spelling("as.factor(x) + I(age^2) + `a^b`")
    'factor(x) + I(age**2) + `a^b`'
    """
    return re.sub(rf"{QUOTED}|\^|[\w.]+(::)?", lambda m: _R_SPELLINGS.get(m[0], m[0]), text)
