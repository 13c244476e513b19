"""Folding sets that hold much the same genes under the best of them."""

from itertools import pairwise

import numpy as np
import pandas as pd

from microarray.enrichment.gene_sets import Membership

# Shared genes over the geometric mean of two sets' sizes: two of one size share half.
_LEAST_SIMILARITY = 0.5
_SETS_AT_ONCE = 200


def leaders(members: Membership, directions: pd.Series, most: int | None = None) -> pd.Series:
    """For sets that come best first, the first earlier one that makes each redundant, if any.

    The search ends once it has `most` that are not redundant.
    """
    rows = members.sets.get_indexer(directions.index)
    matrix, sizes = members.matrix[rows], members.sizes[rows]
    sides = pd.factorize(directions)[0]
    leader = np.full(len(rows), -1)
    by_gene, n_left = matrix.T.tocsr(), len(rows) if most is None else most
    while n_left and len(block := np.flatnonzero(leader < 0)[: min(n_left, _SETS_AT_ONCE)]):
        shared = matrix[block] @ by_gene
        for row, (start, stop) in zip(block, pairwise(shared.indptr), strict=True):
            if leader[row] < 0:
                least = _LEAST_SIMILARITY * np.sqrt(sizes[shared.indices[start:stop]] * sizes[row])
                alike = shared.indices[start:stop][shared.data[start:stop] >= least]
                leader[alike[(leader[alike] < 0) & (sides[alike] == sides[row])]] = row
                n_left -= 1
    names = pd.Series(directions.index[leader], directions.index, dtype=object)
    return names.where((leader >= 0) & (leader != np.arange(len(rows))))
