"""How alike samples are: their correlation on the most variable genes."""

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.discovery.algebra import centred

_MOST_CLUSTERS = 12
# With fewer genes, a sample's mean says more of its class than of its array.
LEAST_GENES = 10
# Any count of genes between these does about as well, so each doubling gets the same weight.
_FULLY_WEIGHTED, _MOST_GENES = 100, 800
# A gene's range leaves out this share of the samples at each end, lest a few arrays make it wide.
_TRIMMED = 1 / 15


def variable_genes(values: Floats) -> Ints:
    """The rows of genes × samples with the widest ranges, widest first."""
    trimmed = int(_TRIMMED * values.shape[1])
    rows = np.sort(centred(values))
    ranges = rows[:, -1 - trimmed] - rows[:, trimmed]
    return np.argsort(-ranges.round(9), kind="stable")[:_MOST_GENES]


def weighted(rows: Floats) -> Floats:
    """The centred rows of `variable_genes`, less each sample's mean, at their weights."""
    weights = 1 / np.arange(1, len(rows) + 1).clip(_FULLY_WEIGHTED)
    return (rows - np.average(rows, axis=0, weights=weights)) * np.sqrt(weights)[:, None]


def evening(squares: Floats) -> Floats:
    """Factors that bring samples with these sums of squares about halfway to one length.

    A class's samples differ more in how far from the mean they lie than in which direction. But
    all at one length, the two ends of a strong gradient would be two tight clusters.
    """
    return (squares + np.median(squares) + 1e-100) ** -0.5


def most_clusters(n_samples: int) -> int:
    """The largest number of clusters that is tried."""
    return max(2, min(_MOST_CLUSTERS, n_samples // 3))
