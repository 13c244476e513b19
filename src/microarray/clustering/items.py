"""The rows to cluster, be they samples or genes, and the means of the values that they have."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_choice
from microcore.moments import moments_by_group

LARGEST_VALUE = 1e100  # sums of squares can't overflow


@dataclass(frozen=True, eq=False)
class Items:
    """Rows with their names, and what messages call them."""

    values: Floats
    names: pd.Index
    columns: pd.Index
    noun: str
    column_noun: str
    has_missing: bool

    def take(self, rows: Ints | Bools) -> "Items":
        """Some of the rows, chosen by position or by mask."""
        return replace(self, values=self.values[rows], names=self.names[rows])


def as_items(X: Expression, of: str, *, center: bool = False) -> Items:
    """The samples or the genes of `X` as rows; with `center`, less each gene's mean."""
    check_choice(of, "of", ("samples", "genes"))
    matrix = as_matrix(X)
    values = matrix.values
    if magnitude(values) > LARGEST_VALUE:
        raise InputError(f"Values beyond ±{LARGEST_VALUE:g} can't be clustered. Rescale them.")
    by_gene = centered(values.T) if center else values.T
    if of == "genes":
        items = Items(by_gene, matrix.genes, matrix.samples, "gene", "sample", matrix.has_missing)
    else:
        items = Items(by_gene.T, matrix.samples, matrix.genes, "sample", "gene", matrix.has_missing)
    if len(items.names) < 2:
        raise InputError(f"There is only one {items.noun}; clustering needs two or more.")
    return items


def magnitude(values: Floats) -> float:
    """The largest absolute value; 0 if all are missing."""
    low, high = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    return float(max(-low, high))


def binary_unit(values: Floats) -> float:
    """A power of two above all values. Dividing by it is exact, and keeps squares in range."""
    return math.ldexp(1, math.frexp(magnitude(values))[1])


def row_means(rows: Floats) -> Floats:
    """Each row's mean over the values that it has, as a column; NaN if it has none."""
    return moments_by_group(rows)[1].T


def centered(rows: Floats) -> Floats:
    """Rows less their means. A constant row becomes exactly 0."""
    shifted = rows - row_means(rows)
    shifted -= row_means(shifted)  # what rounding took off a mean that is far from 0
    return shifted


def zero_filled(rows: Floats) -> tuple[Floats, Bools]:
    """The rows with 0 for their missing values, and where they have values."""
    present = ~np.isnan(rows)
    return (rows if present.all() else np.where(present, rows, 0)), present
