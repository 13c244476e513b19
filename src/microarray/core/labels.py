"""The one place that matches labels to samples and encodes them."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from typing_extensions import TypeAliasType

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression, Matrix, as_matrix, warn_if_labels_leaked
from microarray.core.names import by_name, is_numbering

Labels = TypeAliasType("Labels", ArrayLike | pd.Series | pd.Categorical | Mapping[Any, Any] | str)


@dataclass(frozen=True, eq=False)
class Study:
    """A matrix and its groups. Samples without a label are left out of `matrix`."""

    matrix: Matrix
    codes: Ints  # each sample's position in `labels`
    labels: tuple[Hashable, ...]  # the reference comes first
    whole: Matrix  # with the unlabelled samples
    labelled: Bools  # which samples of `whole` are in `matrix`
    lone: tuple[tuple[Hashable, Hashable], ...] = ()  # each class of one, and its sample: left out

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes)

    @property
    def n_unlabelled(self) -> int:
        return int(np.count_nonzero(~self.labelled))

    def with_values(self, values: Floats, rows: Ints | None = None) -> "Study":
        """The study with other values: for all samples, or for the `rows` that stand for them."""
        matrix, codes = self.matrix, self.codes
        about = {
            name: getattr(matrix, name) for name in ("samples", "genes", "sheet", "named", "known")
        }
        if rows is not None:
            about["samples"], codes = matrix.samples[rows], codes[rows]
            about["sheet"] = None if matrix.sheet is None else matrix.sheet.iloc[rows]
        return replace(self, matrix=replace(as_matrix(values), **about), codes=codes)

    def for_all(self, codes: Ints) -> Ints:
        """The labelled samples' codes for all samples, with −1 for the others."""
        spread = np.full(len(self.labelled), -1)
        spread[self.labelled] = codes
        return spread

    def code_of(self, label: Hashable, what: str) -> int:
        """The code of the group that the option `what` names."""
        return _position(label, self.labels, what)

    def column(self, values: Labels, what: str) -> pd.Series:
        """Another variable, such as a batch, for the labelled samples. None may lack it."""
        matched = None
        # By name, the unlabelled samples need no value.
        if isinstance(values, pd.Series | Mapping) and self.n_unlabelled:
            given = pd.Series(values)
            if not is_numbering(given.index):
                matched = _by_name(given, self.matrix, what)
        if matched is None:
            matched = per_sample(values, self.whole, what)[self.labelled]
        column = _tidied(matched)
        if (absent := column.isna().to_numpy()).any():
            raise InputError(
                f"{_title(column, what)} has no value for {listed(column.index[absent])}. "
                "Give those samples a value, or leave them out."
            )
        return column

    def block_codes(self, blocks: Labels | None, what: str = "blocks") -> Ints | None:
        """Each labelled sample's block, as a number from 0."""
        return None if blocks is None else encode(self.column(blocks, what), what)[0]


def as_study(
    X: Expression,
    y: Labels,
    *,
    reference: Hashable | None = None,
    least_size: int = 2,
    two_groups: bool = False,
) -> Study:
    """Match the labels `y` to the samples of `X`, and check that they make groups."""
    whole = as_matrix(X)
    warn_if_labels_leaked(whole)
    column = per_sample(y, whole)
    title = _title(column, "y")
    codes, labels = encode(column, "y")
    if len(labels) < 2:
        found = f"only the class {listed(labels)}" if labels else "no labels"
        if labels and (codes < 0).any():
            found += f", and no label for {listed(whole.samples[codes < 0])} (NA is no label)"
        raise InputError(f"{title} has {found}; at least two classes are needed.")
    lone = _lone_classes(codes, labels, reference) if least_size == 2 else np.array([], np.intp)
    left_out = tuple((labels[code], whole.samples[codes == code][0]) for code in lone)
    if left_out:
        warnings.warn(lone_note(left_out), stacklevel=1)
        codes = np.where(np.isin(codes, lone), -1, codes - np.searchsorted(lone, codes))
        labels = tuple(label for code, label in enumerate(labels) if code not in lone)
    labelled = codes >= 0
    codes = codes[labelled]
    sizes = np.bincount(codes)
    if (small := np.flatnonzero(sizes < least_size)).size:
        first = int(small[0])
        others = f" (as do {listed(labels[i] for i in small[1:])})" if small.size > 1 else ""
        raise InputError(
            f"Class {str(labels[first])!r} of {title[0].lower() + title[1:]} has only "
            f"{counted(int(sizes[first]), 'sample')}, "
            f"{listed(whole.samples[labelled][codes == first])}{others}. "
            f"Each class needs at least {least_size}: leave it out, or merge it with another."
        )
    if two_groups and len(labels) > 2:
        raise InputError(
            f"{title} has {len(labels)} classes ({listed(labels)}), but this compares two. "
            "Keep the samples of two classes."
        )
    if reference is not None:
        first = _position(reference, labels, "reference")
        labels = (labels[first], *labels[:first], *labels[first + 1 :])
        codes = np.where(codes == first, 0, codes + (codes < first))
    matrix = whole if labelled.all() else whole.take_samples(labelled)
    return Study(matrix, codes, labels, whole, labelled, left_out)


def ungrouped(matrix: Matrix, kept: Any = True) -> Study:
    """A study of one group: all samples, or those in the mask `kept`."""
    kept = np.broadcast_to(kept, len(matrix.samples))
    part = matrix if kept.all() else matrix.take_samples(kept)
    return Study(part, np.zeros(len(part.samples), dtype=np.intp), ("all",), matrix, kept)


def _lone_classes(codes: Ints, labels: tuple[Hashable, ...], reference: Hashable | None) -> Ints:
    """The classes of one sample, if a comparison of most samples is left without them."""
    sizes = np.bincount(codes[codes >= 0])
    is_lone = sizes == 1
    is_needed = reference is not None and is_lone[_position(reference, labels, "reference")]
    can_go = np.sum(~is_lone) >= 2 and 3 * is_lone.sum() <= sizes.sum() and not is_needed
    return np.flatnonzero(is_lone & can_go)


def lone_note(lone: tuple[tuple[Hashable, Hashable], ...]) -> str:
    """Says which classes were left out for having one sample."""
    names = listed(f"{label} ({sample})" for label, sample in lone)
    return f"Left out of the comparisons, since a group of one sample has no variance: {names}."


def per_sample(values: Labels, matrix: Matrix, what: str = "y") -> pd.Series:
    """One value per sample, in the matrix's order: by name if both have names. Blanks are NA."""
    if isinstance(values, str):
        return _tidied(_sheet_column(values, matrix, what))
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series | Mapping) and np.asarray(values, object).ndim != 1:
        raise InputError(f"{what} must hold one value per sample, in one dimension.")
    column = pd.Series(values, copy=True)
    matched = _by_name(column, matrix, what) if isinstance(values, pd.Series | Mapping) else None
    if matched is not None:
        return _tidied(matched)
    if len(column) != len(matrix.samples):
        turned = f" {_TURNED}" if len(column) == len(matrix.genes) else ""
        raise InputError(
            f"{what} has {counted(len(column), 'value')}, but X has "
            f"{counted(len(matrix.samples), 'sample')} (rows).{turned}"
        )
    column.index = matrix.samples
    return _tidied(column)


def encode(column: pd.Series, what: str) -> tuple[Ints, tuple[Hashable, ...]]:
    """Codes (−1 for NA) and their labels: in a categorical's order, else sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        used = column.cat.remove_unused_categories()
        return used.cat.codes.to_numpy(np.intp), tuple(used.cat.categories.tolist())
    # Given a Series of integers, pandas would switch off RuntimeWarnings in all threads.
    codes, found = pd.factorize(column.to_numpy(object), sort=True)
    labels = tuple(found.tolist())
    spellings = defaultdict(list)
    for label in labels:
        spellings[str(label).casefold()].append(label)
    for alike in spellings.values():
        if len(alike) > 1:
            raise InputError(
                f"{_title(column, what)} has labels that differ only in letter case or type: "
                f"{listed(alike)}. Spell them alike or, if they are different groups, rename "
                "them (in Python, a pandas Categorical is taken as it is)."
            )
    return codes, labels


_TURNED = "That matches the columns of X, which must be samples × genes: pass X.T."


def _sheet_column(name: str, matrix: Matrix, what: str) -> pd.Series:
    if matrix.sheet is None:
        raise InputError(
            f"{what}={name!r} can name a column only if X is a Dataset or an AnnData. "
            "Pass one value per sample."
        )
    columns = matrix.sheet.columns
    if (columns == name).sum() > 1:
        raise InputError(f"Several sample columns are called {name!r}.")
    if name not in columns:
        known = f"The columns are {listed(columns, 30)}." if len(columns) else "There are none."
        raise InputError(f"No sample column is called {name!r}. {known}")
    return matrix.sheet[name]


def _by_name(column: pd.Series, matrix: Matrix, what: str) -> pd.Series | None:
    """`column` in the order of the samples, or None where a side has no names."""
    if not matrix.named:
        return None
    is_turned = len(column) >= len(matrix.genes) and matrix.genes.isin(column.index).all()
    return by_name(column, matrix.samples, what, hint=f" {_TURNED}" if is_turned else "")


def _tidied(column: pd.Series) -> pd.Series:
    """Outer spaces never make a group of their own, and a blank is no label."""

    def tidy(label: Any) -> Any:
        return (label.strip() or None) if isinstance(label, str) else label

    if isinstance(column.dtype, pd.CategoricalDtype):
        order = [tidy(label) for label in column.cat.categories]
        if order == column.cat.categories.tolist():
            return column
        kept = pd.CategoricalDtype([label for label in dict.fromkeys(order) if label is not None])
        return column.astype(object).map(tidy).astype(kept)
    if column.dtype.kind not in "OUT":
        return column
    is_tidy = all(type(label) is str and tidy(label) == label for label in column.tolist())
    return column if is_tidy else column.map(tidy)


def _position(label: Hashable, labels: tuple[Hashable, ...], what: str) -> int:
    if label in labels:
        return labels.index(label)
    # The command line knows every label as text.
    if str(label) in (texts := [str(known) for known in labels]):
        return texts.index(str(label))
    raise InputError(f"The {what} {str(label)!r} is not one of the classes: {listed(labels, 20)}.")


def _title(column: pd.Series, what: str) -> str:
    return what if column.name is None else f"Column {str(column.name)!r}"
