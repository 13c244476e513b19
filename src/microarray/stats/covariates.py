"""The variables that a model adjusts for, however they are given."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from typing_extensions import TypeAliasType

from microarray.core.arrays import Floats, Ints
from microarray.core.columns import amounts, finite_numbers, names_an_amount
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, encode

Covariates = TypeAliasType(
    "Covariates", Labels | Sequence[str] | pd.DataFrame | Mapping[str, Labels]
)
_MOST_CODES = 10


class Covariate(NamedTuple):
    """A categorical covariate has `codes`, and a numeric one centred `numbers`."""

    name: str
    codes: Ints | None = None
    numbers: Floats | None = None

    @property
    def columns(self) -> Floats:
        """Samples × coefficients, beside an intercept."""
        if self.codes is not None:
            return np.eye(self.codes.max() + 1)[self.codes, 1:]
        return np.reshape(self.numbers, (-1, 1))  # type: ignore[arg-type]

    @property
    def described(self) -> str:
        kind = "numeric" if self.codes is None else counted(int(self.codes.max()) + 1, "level")
        return f"{self.name} ({kind})"


def as_categories(study: Study, values: Labels | None, what: str) -> Covariate | None:
    """A variable that names things, such as patients or batches, whatever its type."""
    if values is None:
        return None
    column = study.column(values, what)
    return Covariate(what if column.name is None else str(column.name), encode(column, what)[0])


def as_covariates(study: Study, covariates: Covariates | None) -> list[Covariate]:
    """Each as numeric or as categorical, by the one rule."""
    found = []
    for key, values in named_covariates(covariates, len(study.labelled)).items():
        column = study.column(values, "covariate" if key is None else f"covariate {key}")
        column = column if key is None else column.rename(str(key))
        name = "covariate" if column.name is None else str(column.name)
        if _may_be_codes(column) or (measured := amounts(column)) is None:
            found.append(Covariate(name, encode(column, name)[0]))
        else:
            numbers = finite_numbers(measured, f"The covariate {name!r}")
            centred = numbers - numbers.mean() if np.ptp(numbers) else np.zeros(len(numbers))
            found.append(Covariate(name, numbers=centred))
    return found


def _may_be_codes(column: pd.Series) -> bool:
    """Whether a few integers, such as 10, 20 and 30, may number batches as well as measure.

    A mean for each is right under either reading; a slope would leave a batch in the results.
    """
    is_few = column.nunique() <= min(_MOST_CODES, len(column) / 3)
    return column.dtype.kind in "iu" and is_few and not names_an_amount(column.name)


def named_covariates(covariates: Any, n_samples: int) -> dict[Hashable, Any]:
    """None names a lone covariate that came as values."""
    if covariates is None:
        return {}
    if isinstance(covariates, str):
        return {covariates: covariates}
    if isinstance(covariates, Mapping):
        return {None: covariates} if len(covariates) >= n_samples else dict(covariates)
    if isinstance(covariates, list | tuple) and len(covariates) < n_samples:
        if all(isinstance(v, str) for v in covariates):
            return {name: name for name in covariates}
        if all(np.ndim(v) == 1 for v in covariates):
            return {getattr(v, "name", None) or i: v for i, v in enumerate(covariates)}
    return {None: covariates} if np.ndim(covariates) < 2 else table_columns(covariates)


def table_columns(table: Any) -> dict[Hashable, Any]:
    """The columns of a table of samples × variables, with the samples' names if it has them."""
    if not isinstance(table, pd.DataFrame) and np.ndim(table) not in (1, 2):
        raise InputError("The design and the covariates must be tables of samples × variables.")
    frame = pd.DataFrame(table)
    if frame.columns.has_duplicates:
        repeated = listed(frame.columns[frame.columns.duplicated()])
        raise InputError(f"Several columns of the design or the covariates are called {repeated}.")
    has_names = isinstance(table, pd.DataFrame | pd.Series)
    return {name: column if has_names else column.to_numpy() for name, column in frame.items()}


def combined(*codes: Ints | None) -> Ints | None:
    """A code for each combination of several variables' codes; None if there are none."""
    if not (given := [variable for variable in codes if variable is not None]):
        return None
    return np.unique(np.column_stack(given), axis=0, return_inverse=True)[1].ravel()
