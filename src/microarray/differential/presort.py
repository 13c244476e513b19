"""A matrix that is sorted once, for scripts that score many sets of labels."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Bools, Ints
from microarray.core.errors import InputError, counted
from microarray.core.labels import per_sample
from microarray.core.matrix import Expression, Matrix, as_matrix
from microcore.sorting import MOST_SAMPLES
from microcore.tnom import SortedGenes


@dataclass(frozen=True, eq=False, repr=False)
class Presorted(Matrix):
    """What `ma.presort` returns. Every function takes it in the place of ``X``."""

    sorted: SortedGenes

    def scores(self, labellings: ArrayLike | pd.DataFrame) -> pd.DataFrame:
        """TNoM of every gene under many sets of labels at once, in SIMD lanes.

        Parameters
        ----------
        labellings : array_like of shape (n_labellings, n_samples)
            0s and 1s, or booleans. A DataFrame's columns are matched to the samples by name.

        Returns
        -------
        DataFrame of shape (n_labellings, n_genes)
            −1 where a gene is constant, or has no value in one of the classes.
        """
        index = None
        if isinstance(labellings, pd.DataFrame):
            positions = pd.Series(range(labellings.shape[1]), index=labellings.columns)
            index = labellings.index
            labellings = labellings.to_numpy()[:, per_sample(positions, self, "labellings")]
        try:
            scores = self.sorted.scores(labellings)
        except ValueError as error:
            raise InputError(f"In labellings, {error}.") from None
        return pd.DataFrame(scores, index=index, columns=self.genes, copy=False)

    def take_samples(self, rows: Ints | Bools) -> Matrix:
        """A plain matrix, since the order is that of all samples."""
        return Matrix(**_fields(self)).take_samples(rows)

    def __repr__(self) -> str:
        n_samples, n_genes = self.values.shape
        return f"Presorted: {counted(n_samples, 'sample')} × {counted(n_genes, 'gene')}"


def presort(X: Expression) -> Presorted:
    """Sort each gene once, so that `ma.tnom` and `ma.overabundance` need not.

    It holds its own copy of the values. Labels that leave samples out are sorted anew.

    Examples
    --------
    >>> presort([[1, 4], [2, 1], [8, 3], [9, 2]]).scores([[0, 0, 1, 1], [0, 1, 0, 1]])
       0  1
    0  0  1
    1  1  0
    """
    matrix = as_matrix(X)
    check_size(matrix)
    by_gene = np.array(matrix.values.T, order="C")
    by_gene.flags.writeable = False
    return Presorted(**_fields(matrix) | {"values": by_gene.T}, sorted=SortedGenes(by_gene))


def _fields(matrix: Matrix) -> dict[str, Any]:
    return {field.name: getattr(matrix, field.name) for field in fields(Matrix)}


def sorted_genes(matrix: Matrix) -> SortedGenes:
    """The matrix's genes in order, sorted now if they have not been."""
    return matrix.sorted if isinstance(matrix, Presorted) else SortedGenes(matrix.by_gene)


def check_size(matrix: Matrix) -> None:
    if len(matrix.samples) > MOST_SAMPLES:
        raise InputError(
            f"TNoM takes {MOST_SAMPLES:,} samples at most, not {len(matrix.samples):,}."
        )
