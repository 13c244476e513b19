"""Folding redundant sets, which hold much the same genes, under the best of them."""

import numpy as np
import pandas as pd

from microarray.enrichment.gene_sets import Membership

# Shared genes over the geometric mean of two sets' sizes: two of one size share half.
_LEAST_SIMILARITY = 0.5


def leaders(members: Membership, directions: pd.Series, most: int | None = None) -> pd.Series:
    """For sets that come best first, the first earlier one that makes each redundant, if any.

    The search ends once it has `most` that are not redundant.
    """
    rows = members.sets.get_indexer(directions.index)
    matrix, sizes = members.matrix[rows], members.sizes[rows]
    sides = pd.factorize(directions)[0]
    leader = np.full(len(rows), -1)
    by_gene = matrix.T.tocsr()
    for _ in range(len(rows) if most is None else most):
        if not len(free := np.flatnonzero(leader < 0)):
            break
        row = free[0]
        genes = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
        shared = np.bincount(by_gene[genes].indices, minlength=len(rows))[free]
        is_like = shared >= _LEAST_SIMILARITY * np.sqrt(sizes[free] * sizes[row])
        leader[free[is_like & (sides[free] == sides[row])]] = row
    names = pd.Series(directions.index[leader], directions.index, dtype=object)
    return names.where((leader >= 0) & (leader != np.arange(len(rows))))
