"""The one rule for whether a sample column holds amounts or names categories."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.errors import InputError


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


SUBJECT_WORDS = word_set(
    "subject subj patient pt donor individual participant person volunteer animal mouse rat "
    "pair twin mrn"
)
BATCH_WORDS = word_set(
    "batch plate chip slide array run lane flowcell lot kit block site center centre lab "
    "laboratory hospital operator technician scanner machine instrument date cohort experiment "
    "study litter cage"
)
_CATEGORY_WORDS = (
    SUBJECT_WORDS
    | BATCH_WORDS
    | word_set("id code barcode sample replicate rep group class cluster type subtype family line")
    | word_set("point timepoint visit")
)
_AMOUNT_WORDS = word_set(
    "age dose dosage concentration weight mass height length size volume bmi rin pmi ph score "
    "count percent purity temperature pressure duration time years months weeks days hours minutes"
)
# Numbers this large that repeat are barcodes or dates, such as 20190312.
_LEAST_CODE = 10_000
_NUMBER = r"[-+]?(?:(?:0|[1-9]\d*)(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"


def title_words(title: Hashable) -> list[str]:
    """The words of a column's title, in lower case.

    >>> title_words("scanDate_2")
    ['scan', 'date']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][A-Za-z])", " ", "" if title is None else str(title))
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def head_word(title: Hashable) -> str:
    """The word that says what a column holds.

    >>> [head_word(t) for t in ("patient_age", "Age of donor (y)", "age group", "Batch No.")]
    ['age', 'age', 'group', 'batch']
    """
    words = title_words(None if title is None else re.sub(r"[(\[:].*", "", str(title)))
    ends = (i for i, word in enumerate(words) if i and word in ("at", "of", "in", "per"))
    words = words[: next(ends, None)]
    while words[1:] and words[-1] in ("id", "no", "nr", "num", "number", "code", "name", "ch"):
        words.pop()
    return words[-1] if words else ""


def is_amount(column: pd.Series) -> bool:
    """Whether a column's numbers measure something, rather than name batches or groups.

    The title decides where it can. Otherwise numbers are names if they are whole, repeat, and
    look like a numbering or like codes.

    >>> [is_amount(pd.Series(2 * numbers)) for numbers in ([1, 2, 4], [34, 47, 58])]
    [False, True]
    """
    if column.dtype.kind not in "iuf" or head_word(column.name) in _CATEGORY_WORDS:
        return False
    distinct, counts = np.unique(column.dropna().to_numpy(float), return_counts=True)
    if len(distinct) <= 2:
        return False
    if names_an_amount(column.name) or (distinct % 1).any() or np.sum(counts == 1) > 1:
        return True
    is_numbering = np.ptp(distinct) < 3 * len(distinct)
    return not (is_numbering or distinct[0] >= _LEAST_CODE)


def amounts(column: pd.Series) -> pd.Series | None:
    """A variable's numbers, or None if it names categories.

    One stray cell, such as ">89", makes a whole column text, but does not make it categories.
    """
    if column.dtype.kind == "f" and head_word(column.name) not in _CATEGORY_WORDS:
        return column  # floats are how a caller asks for a slope
    if column.dtype.kind in "iuf":
        return column if is_amount(column) else None
    if isinstance(column.dtype, pd.CategoricalDtype) or not column.notna().any():
        return None
    text = column.dropna().astype(str)
    if not any(re.match(_NUMBER, cell) for cell in text.unique()):
        return None
    unit = r"\s*([^\W\d_]+\.?|%)?" if names_an_amount(column.name) else "()"
    parts = text.str.extract(f"^({_NUMBER}){unit}$").set_axis(["number", "unit"], axis=1)
    is_number = parts["number"].notna().to_numpy()
    numbers = parts["number"].str.replace(",", ".").astype(float)
    numbers.name = column.name
    if is_number.mean() <= 0.5 or not is_amount(numbers):
        return None
    units = parts["unit"].fillna("").str.casefold().str.rstrip("s.")
    if (stray := np.flatnonzero(~is_number | (units != units[is_number].mode()[0]))).size:
        cells = ", ".join(f"{text.iloc[i]!r} for {str(text.index[i])!r}" for i in stray[:4])
        title = "A covariate" if column.name is None else f"Column {str(column.name)!r}"
        raise InputError(
            f"{title} is numeric, but has {cells}{' and more' if stray[4:].size else ''}. "
            "Write each as a number like the others, or leave those samples out."
        )
    filled = np.full(len(column), np.nan)
    filled[column.notna().to_numpy()] = numbers
    return pd.Series(filled, column.index, name=column.name)


def finite_numbers(column: pd.Series, what: str) -> Floats:
    """The column as doubles, or an error that names the first cell that is none."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    parsed = column if is_plain else pd.to_numeric(column.astype(object), errors="coerce")
    numbers = parsed.to_numpy(float, copy=True)
    if (wrong := np.flatnonzero(~np.isfinite(numbers))).size:
        raise InputError(
            f"{what} must hold finite numbers, but it is {str(column.iloc[wrong[0]])!r} for "
            f"{str(column.index[wrong[0]])!r}."
        )
    return numbers


def names_an_amount(title: Hashable) -> bool:
    return not _AMOUNT_WORDS.isdisjoint(title_words(title))
