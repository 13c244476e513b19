"""Folding sets that hold much the same genes under the best of them."""

import numpy as np
import pandas as pd

from microarray.enrichment.gene_sets import Membership

# Shared genes over the geometric mean of two sets' sizes: two of one size share half.
_LEAST_SIMILARITY = 0.5


def leaders(members: Membership, directions: pd.Series) -> pd.Series:
    """For sets that come best first, the first earlier one that each is a near copy of, if any."""
    rows = members.sets.get_indexer(directions.index)
    matrix, sizes = members.matrix[rows], members.sizes[rows]
    sides = pd.factorize(directions)[0]
    leader = np.full(len(rows), -1)
    for row, name in enumerate(directions.index):
        if leader[row] < 0:
            genes = np.bincount(members.of(name), minlength=len(members.genes))
            is_like = matrix @ genes >= _LEAST_SIMILARITY * np.sqrt(sizes * sizes[row])
            leader[is_like & (sides == sides[row]) & (leader < 0)] = row
    names = pd.Series(directions.index[leader], directions.index, dtype=object)
    return names.where(leader != np.arange(len(rows)))
