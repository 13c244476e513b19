"""Linear models, written so that the hypothesis is "the last coefficients are 0"."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from microarray.core.arrays import Floats
from microarray.core.columns import amounts
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, encode
from microarray.core.matrix import Matrix
from microarray.core.parallel import map_slices
from microarray.stats.responses import (
    Contrast,
    finite_numbers,
    group_weights,
    in_words,
    named_weights,
    ungrouped,
)
from microcore.least_squares import Fits, fit_rows

Covariates = Labels | Sequence[str] | pd.DataFrame | Mapping[str, Labels]

# A column that keeps less than this share of its length, given earlier ones, is aliased.
_ALIASED = 1e-7
_WORK_PER_SLICE = 600_000


@dataclass(frozen=True, eq=False)
class Model:
    """A design as orthonormal rows: the nuisance first, then what is tested."""

    study: Study
    basis: Floats  # terms × samples
    to_effects: Floats  # turns the tested rows' coefficients into the effects asked for
    effects: tuple[Hashable, ...]  # their names, where there are several
    direction: str
    adjusted_for: tuple[str, ...]

    @property
    def n_tested(self) -> int:
        return len(self.to_effects)

    def fit(self, weights: Floats | None, n_jobs: int | None) -> Fits:
        """Fit every gene. `weights` is samples × genes."""
        values = self.study.matrix.values

        def fit_some(genes: slice) -> Fits:
            own = None if weights is None else weights[:, genes].T
            return fit_rows(values[:, genes].T, self.basis, self.n_tested, own)

        step = 1 + _WORK_PER_SLICE // self.basis.size
        parts = map_slices(fit_some, values.shape[1], len(values), n_jobs, rows_per_slice=step)
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))


def group_model(
    study: Study, contrast: Contrast | None, covariates: Covariates | None, pair: Labels | None
) -> Model:
    """A mean for each group; tests a contrast of them, or that all are equal."""
    members = np.eye(len(study.labels))[study.codes]
    weights = group_weights(study, contrast)
    if weights is None:
        nuisance, tested, effects = np.ones((len(members), 1)), members[:, 1:], study.labels[1:]
    else:
        (nuisance, tested), effects = _split(members, weights), ()
    terms = _terms(study, covariates, pair)
    direction = in_words(study.labels, weights)
    return _model(study, nuisance, terms, tested, effects, direction, "the groups")


def slope_model(
    study: Study, response: pd.Series, covariates: Covariates | None, pair: Labels | None
) -> Model:
    """A straight line in a numeric response; tests its slope."""
    centred = (response - response.mean()).to_numpy()[:, None]
    terms = _terms(study, covariates, pair)
    direction = f"the change per unit of {response.name}"
    return _model(study, np.ones_like(centred), terms, centred, (), direction, "the response")


def own_model(
    matrix: Matrix,
    design: ArrayLike | pd.DataFrame,
    contrast: Contrast | Hashable | None,
    covariates: Covariates | None,
    pair: Labels | None,
) -> Model:
    """The user's design matrix; tests a column, a list of columns or a contrast of them."""
    study = ungrouped(matrix)
    named = _columns(design)
    if not named:
        raise InputError("The design has no columns.")
    names = list(named)
    columns = np.column_stack(
        [finite_numbers(study.column(named[name], "design"), "The design") for name in names]
    )
    for last, name in enumerate(names):
        if len(orthonormal(columns[:, : last + 1])) <= last:
            raise InputError(
                f"Column {str(name)!r} of the design is a combination of those before it. Drop it."
            )

    def position(name: Any) -> int:
        if name not in names:
            raise InputError(f"The design has no column {name!r}. It has {listed(names, 20)}.")
        return names.index(name)

    if contrast is None and len(names) > 1:
        raise InputError(f"Say with `contrast` which of {listed(names, 20)} to test.")
    terms = _terms(study, covariates, pair)
    if isinstance(contrast, list) and contrast:
        chosen = list(dict.fromkeys(position(name) for name in contrast))
        nuisance, effects = np.delete(columns, chosen, axis=1), tuple(names[i] for i in chosen)
        direction = " and ".join(map(str, effects))
        return _model(study, nuisance, terms, columns[:, chosen], effects, direction, "the design")
    weights = np.zeros(len(names))
    if isinstance(contrast, tuple | Mapping | pd.Series):
        for name, weight in named_weights(contrast).items():
            weights[position(name)] = weight
    else:
        weights[0 if contrast is None else position(contrast)] = 1
    nuisance, tested = _split(columns, weights)
    return _model(study, nuisance, terms, tested, (), in_words(names, weights), "the design")


def orthonormal(columns: Floats, before: Floats | None = None) -> Floats:
    """Extend the orthonormal rows `before` by Gram–Schmidt, skipping aliased columns."""
    count = 0 if before is None else len(before)
    basis = np.empty((count + columns.shape[1], len(columns)))
    if before is not None:
        basis[:count] = before
    for column in columns.T:
        rest = column - (basis[:count] @ column) @ basis[:count]
        rest -= (basis[:count] @ rest) @ basis[:count]  # a second pass removes rounding error
        if (length := np.linalg.norm(rest)) > _ALIASED * np.linalg.norm(column):
            basis[count] = rest / length
            count += 1
    return basis[:count]


def _split(columns: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The same model as nuisance columns and one whose coefficient is the contrast."""
    pivot = int(np.abs(weights).argmax())
    tested = columns[:, [pivot]] / weights[pivot]
    return np.delete(columns - tested * weights, pivot, axis=1), tested


def _model(
    study: Study,
    nuisance: Floats,
    terms: list[tuple[str, str, Floats]],
    tested: Floats,
    effects: tuple[Hashable, ...],
    direction: str,
    what: str,
) -> Model:
    base = orthonormal(nuisance)
    basis = orthonormal(tested, base)
    for done, (name, _, columns) in enumerate(terms):
        base = orthonormal(columns, base)
        basis = orthonormal(tested, base)
        if len(basis) < len(base) + tested.shape[1]:
            company = f", together with {listed(term[0] for term in terms[:done])}," if done else ""
            raise InputError(
                f"The column {name!r}{company} is confounded with {what}: their effects can't be "
                "told apart. If it names subjects, each in one group, average each subject's "
                "samples, which are no independent replicates. Otherwise only samples that cross "
                "the two can tell."
            )
    if len(basis) >= len(tested):
        raise InputError(
            f"The model has {counted(len(basis), 'coefficient')} for "
            f"{counted(len(tested), 'sample')}, which leaves none to estimate the variance. "
            "It needs more samples or fewer covariates."
        )
    to_effects = np.linalg.inv(basis[len(base) :] @ tested).astype(float)
    described = tuple(f"{name} ({kind})" for name, kind, _ in terms)
    return Model(
        study, basis, to_effects, effects if len(effects) > 1 else (), direction, described
    )


def _terms(
    study: Study, covariates: Covariates | None, pair: Labels | None
) -> list[tuple[str, str, Floats]]:
    """Each covariate's name, how it was taken, and its columns."""
    terms = [] if pair is None else [_categories(study.column(pair, "pair"), "pair")]
    for key, values in _covariates(covariates, study.whole).items():
        name = "covariate" if key is None else str(key)
        column = study.column(values, f"covariate {name}".removesuffix(" covariate"))
        column = column if key is None else column.rename(name)
        if (measured := amounts(column)) is not None:
            name = name if column.name is None else str(column.name)
            numbers = finite_numbers(measured, f"The covariate {name!r}")
            centred = numbers - numbers.mean() if np.ptp(numbers) else np.zeros(len(numbers))
            terms.append((name, "numeric", centred[:, None]))
        else:
            terms.append(_categories(column, name))
    return terms


def _categories(column: pd.Series, name: str) -> tuple[str, str, Floats]:
    codes, levels = encode(column, name)
    name = name if column.name is None else str(column.name)
    return name, counted(len(levels), "level"), np.eye(len(levels))[codes, 1:]


def _covariates(covariates: Any, matrix: Matrix) -> dict[Hashable, Any]:
    """Each covariate by name; None names a lone one that came as values."""
    if covariates is None:
        return {}
    if isinstance(covariates, str):
        return {covariates: covariates}
    if isinstance(covariates, Mapping):
        by_sample = len(covariates) >= len(matrix.samples)
        return {None: covariates} if by_sample else dict(covariates)
    if isinstance(covariates, list | tuple):
        if all(isinstance(v, str) for v in covariates) and len(covariates) < len(matrix.samples):
            return {name: name for name in covariates}
        if all(np.ndim(v) == 1 for v in covariates) and len(covariates) < len(matrix.samples):
            return {getattr(v, "name", None) or i: v for i, v in enumerate(covariates)}
    return {None: covariates} if np.ndim(covariates) < 2 else _columns(covariates)


def _columns(table: Any) -> dict[Hashable, Any]:
    if not isinstance(table, pd.DataFrame) and np.ndim(table) not in (1, 2):
        raise InputError("The design and the covariates must be tables of samples × variables.")
    frame = pd.DataFrame(table)
    if frame.columns.has_duplicates:
        repeated = listed(frame.columns[frame.columns.duplicated()])
        raise InputError(f"Several columns of the design or the covariates are called {repeated}.")
    has_names = isinstance(table, pd.DataFrame | pd.Series)
    return {name: column if has_names else column.to_numpy() for name, column in frame.items()}
