"""The rows to cluster, be they samples or genes, and how they are centred and standardised."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.kinds import Kind, like
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_choice
from microarray.core.scale import Scale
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
    unit: float  # A power of two near the largest value. Dividing by it keeps squares in range.

    def take(self, rows: Ints | Bools) -> "Items":
        """Some of the rows, chosen by position or by mask."""
        return replace(self, values=self.values[rows], names=self.names[rows])


def as_items(X: Expression, of: str, *, center: bool = False) -> Items:
    """The samples or the genes of `X` as rows; with `center`, less each gene's mean."""
    check_choice(of, "of", ("samples", "genes"))
    matrix = as_matrix(X)
    if matrix.magnitude > LARGEST_VALUE:
        raise InputError(f"Values beyond ±{LARGEST_VALUE:g} can't be clustered. Rescale them.")
    by_gene = centred(matrix.values.T) if center else matrix.values.T
    rest = matrix.has_missing, math.ldexp(1, max(-1000, math.frexp(matrix.magnitude)[1]))
    if of == "genes":
        items = Items(by_gene, matrix.genes, matrix.samples, "gene", "sample", *rest)
    else:
        items = Items(by_gene.T, matrix.samples, matrix.genes, "sample", "gene", *rest)
    if len(items.names) < 2:
        raise InputError(f"There is only one {items.noun}; clustering needs two or more.")
    return items


def row_means(rows: Floats) -> Floats:
    """Each row's mean over the values that it has, as a column; NaN if it has none."""
    return moments_by_group(rows)[1].T


def centred(rows: Floats, missing: float = np.nan) -> Floats:
    """Rows less their means, with `missing` for NaN. A constant row becomes exactly 0."""
    deviations = rows - row_means(rows)
    deviations[np.isnan(deviations)] = missing
    return deviations


def unit_length(rows: Floats) -> Floats:
    """Each row at length 1, or at 0 if it was."""
    return rows / np.sqrt(np.vecdot(rows, rows)).clip(np.finfo(float).tiny)[:, None]


def standardize(X: Kind) -> Kind:
    """Give each gene a mean of 0 and a standard deviation of 1, as R's ``scale`` does.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)

    Returns
    -------
    The kind of thing that `X` is. A constant gene is 0, and missing values stay missing.

    Examples
    --------
    >>> standardize([[1, 7], [2, 7], [3, 7]]).T.tolist()
    [[-1.0, 0.0, 1.0], [0.0, 0.0, 0.0]]
    """
    return like(X, z_scores(as_matrix(X).values.T).T, scale=Scale("z-score"))  # type: ignore[arg-type]


def z_scores(rows: Floats) -> Floats:
    """Rows with mean 0 and standard deviation 1. Constant rows are 0, and NaN stays NaN."""
    counts, means, squares = moments_by_group(rows)
    return (rows - means.T) / np.where(squares > 0, np.sqrt(squares / (counts - 1).clip(1)), 1).T


GENE_SCALINGS: dict[str, Callable[[Floats], Floats]] = {
    "center": centred,
    "standardize": z_scores,
    "none": np.asarray,
}
