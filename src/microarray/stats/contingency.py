"""Tables of counts, and how closely their rows and columns go together."""

import numpy as np

from microarray.core.arrays import Floats, Ints


def cramers_v(tables: Floats | Ints) -> Floats:
    """Cramér's V, from 0 to 1, of a table or of each in a stack. Empty margins do not count.

    Pearson's chi-square is V² × the total × (the lesser of the rows and the columns − 1).

    Examples
    --------
    >>> float(cramers_v(np.array([[9, 1], [1, 9]])))
    0.8
    """
    rows, columns = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    excess = (tables**2 / (rows * columns).clip(1)).sum(axis=(-2, -1)) - 1
    levels = np.minimum((rows > 0).sum(axis=(-2, -1)), (columns > 0).sum(axis=(-2, -1)))
    return np.sqrt(excess.round(12).clip(0) / (levels - 1).clip(1)).round(12)


def cross_counts(rows: Ints, columns: Ints) -> Ints:
    """How many samples have each pair of two variables' codes."""
    counts = np.zeros((rows.max() + 1, columns.max() + 1), dtype=np.intp)
    np.add.at(counts, (rows, columns), 1)
    return counts
