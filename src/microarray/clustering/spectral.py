"""Spectral clustering with local scales (Ng et al. 2002; Zelnik-Manor and Perona 2004).

Unlike k-means alone, it does not split a large class to make clusters of one size.
"""

import numpy as np

from microarray.clustering.items import unit_length
from microarray.clustering.kmeans import best_of_starts
from microarray.core.arrays import Bools, Floats, Ints

# A sample's scale is its distance to this neighbour, as in Zelnik-Manor and Perona.
_NEIGHBOUR = 7
# Distances over many genes are much alike, so the affinity must fall faster than theirs.
_SHARPNESS = 4
_STARTS = 3
# Past this many samples, iterating for a few eigenvectors beats finding them directly.
_LARGEST_FOR_DIRECT = 400


def squared_distances(products: Floats) -> Floats:
    """Between rows, from their inner products."""
    squares = products.diagonal()
    return (squares[:, None] + squares - 2 * products).clip(0)


class Graph:
    """Samples, each joined most strongly to its nearest, from the inner products of their rows."""

    def __init__(self, products: Floats, most_clusters: int) -> None:
        n, squares = len(products), squared_distances(products)
        neighbour = min(_NEIGHBOUR, n // 2)
        scales = np.partition(squares, neighbour, axis=1)[:, neighbour]
        scales = np.sqrt(np.maximum(scales, 1e-9 * squares.mean()) + np.finfo(float).tiny)
        # The limit leaves no sample without an edge, and no cut at 0.
        self.affinities = np.exp(-np.minimum(_SHARPNESS * squares / scales / scales[:, None], 25))
        np.fill_diagonal(self.affinities, 0)
        self._degrees = self.affinities.sum(axis=1)
        weights = self._degrees**-0.5
        normalised = self.affinities * weights * weights[:, None]
        self.eigenvalues, self._vectors = _leading(normalised, most_clusters)

    def clusters(self, k: int) -> Ints:
        """Each sample's cluster, from 0. The order of the samples has no say."""
        return best_of_starts(unit_length(self._vectors[:, :k]), k, _STARTS, self._degrees)

    def cuts(self, sides: Bools) -> Floats:
        """Each row's normalised cut (Shi and Malik 2000): 0 if it stands apart, 1 by chance."""
        inside = sides @ self._degrees
        crossing = (sides @ self.affinities * ~sides).sum(axis=1)
        return crossing / inside + crossing / (~sides @ self._degrees)

    def ranked_cuts(self, sides: Bools, alike: float) -> tuple[Ints, Floats]:
        """The rows from the cheapest cut, each with its cut of what those before it leave whole.

        Else half of a class would be cheap to cut off only because all of it is. A row that those
        before it predict with a correlation of `alike` adds nothing, and keeps its own cut.
        """
        degrees, alone = self._degrees, self.cuts(sides)
        rows = sides - np.average(sides, axis=1, weights=degrees)[:, None]
        # A normalised cut is the ratio of these two quadratic forms, on their diagonals.
        volumes = rows * degrees @ rows.T
        forms = np.array([volumes, volumes - rows @ self.affinities @ rows.T])
        least = (1 - alike**2) * volumes.diagonal()
        order, cuts = np.empty(len(sides), np.intp), np.empty(len(sides))
        for place in range(len(sides)):
            volume, crossing = forms.diagonal(0, 1, 2)
            now = np.where(volume > least, np.maximum(alone, crossing / volume.clip(least)), alone)
            now[order[:place]] = np.inf
            best = order[place] = now.round(12).argmin()
            cuts[place] = now[best]
            if volume[best] > least[best]:  # Each row loses its regression on the best one.
                slopes = forms[0, best] / volume[best]
                forms -= slopes[:, None] * forms[:, None, best]
                forms -= forms[:, :, best, None] * slopes
        return order, np.maximum.accumulate(cuts)


def _leading(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues in falling order, and their eigenvectors as columns."""
    from scipy.linalg import eigh
    from scipy.sparse.linalg import eigsh

    n = len(matrix)
    if n > max(_LARGEST_FOR_DIRECT, 10 * count):
        start = np.random.default_rng(0).normal(size=n)
        values, vectors = eigsh(matrix, count, which="LA", v0=start, tol=1e-6)
    else:
        values, vectors = eigh(matrix, subset_by_index=(n - count, n - 1), check_finite=False)
    return values[::-1], vectors[:, ::-1]
