"""The one rule for matching values to samples or genes by name."""

from typing import Any

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, counted, listed


def by_name(
    column: pd.Series, names: pd.Index, what: str, noun: str = "sample", hint: str = ""
) -> pd.Series | None:
    """`column` in the order of `names`, or None where a side is only numbered."""
    if column.index.equals(names):
        return column
    given, wanted = as_text(column.index), as_text(names)
    absent = ~wanted.isin(given)
    # pandas numbers unnamed rows from 0; such numbers are names only where they match.
    if absent.any() and (is_numbering(column.index) or is_numbering(names)):
        return None
    if absent.any():
        raise InputError(
            f"{what} does not name {counted(int(absent.sum()), noun)}: "
            f"{listed(wanted[absent])}. It names {listed(given, 3)}.{hint}"
        )
    needed = given.isin(wanted)
    for own, side in (wanted, "X"), (given[needed], "it"):
        if own.has_duplicates:
            raise InputError(
                f"{what} can't be matched by name, since {side} repeats the {noun} "
                f"{listed(own[own.duplicated()].unique())}."
            )
    return column[needed].iloc[given[needed].get_indexer(wanted)].set_axis(names)


def as_list(names: Any) -> list[Any]:
    """Arrays and indexes make their own lists many times as fast as `list` does."""
    return names.tolist() if hasattr(names, "tolist") else list(names)


def as_text(index: pd.Index) -> pd.Index:
    return pd.Index([str(name) for name in index], dtype=object)


def label_text(label: object) -> str:
    """A label as text, in which 1.0 is 1, since each file's columns get their own type."""
    return str(label).removesuffix(".0")


def is_numbering(index: pd.Index) -> bool:
    """Whether an index is just 0, 1, 2, ..., as pandas gives to rows without names."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def as_plain(column: pd.Series) -> Any:
    """Its array, which can take other values. AnnData makes categories of any repeated text."""
    return (column.astype(object) if column.dtype == "category" else column).array
