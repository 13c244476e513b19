"""All samples in k clusters: on which genes, by which method, and in how many."""

from typing import NamedTuple

import numpy as np

from microarray.clustering.consensus import FRACTION
from microarray.clustering.kmeans import by_size, mean_silhouette
from microarray.clustering.spectral import Graph, squared_distances
from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.algebra import centred, nearest_class, unit_length
from microarray.discovery.arrays import Arrays
from microarray.discovery.likeness import (
    LEAST_GENES,
    evening,
    most_clusters,
    variable_genes,
    weighted,
)
from microarray.discovery.markers import Markers
from microarray.discovery.partitions import adjusted_rand, filled, members
from microcore.kmeans import hartigan

_MARKERS_PER_PARTITION = 20
# Markers were picked for sharp classes, so their clusters must be this many times as sharp to win.
_HANDICAP = 2
# Clusterings with this adjusted Rand index are the same but for strays.
_CONFIRMED = 0.9
_KMEANS_STARTS = 20
# Silhouettes differ little: at this power, a tenth less about halves a clustering's say.
_SILHOUETTE_POWER = 8


class Division(NamedTuple):
    """A class for every sample, and how it came about."""

    labels: Ints  # from 0 for the largest class
    rows: Floats  # genes × samples
    odd: Bools
    is_spectral: bool  # else by k-means

    @property
    def k(self) -> int:
        """The number of classes."""
        return int(self.labels.max()) + 1

    def resampled(self, rng: np.random.Generator) -> Ints:
        """The labels by the same method, from most of the samples and half of the genes."""
        usable = rng.permutation(np.flatnonzero(~self.odd))
        clustered = np.isin(np.arange(len(self.odd)), usable[: int(FRACTION * len(usable))])
        rows = self.rows[rng.permutation(len(self.rows))[::2]]
        own = rows[:, clustered]
        clusters = (
            Graph(own.T @ own, self.k).clusters(self.k)
            if self.is_spectral
            else _k_means(own, self.k)
        )
        return _called(rows, clustered, clusters, self.k)


def divided(arrays: Arrays, splits: Bools, k: int | None, *, markers_only: bool) -> Division:
    """On the variable genes, or on the markers of partitions × samples `splits`.

    Markers show only the classes that were found. But gradients can drown classes in the variable
    genes, or pass for further ones, and then the markers' clusters are far sharper.
    """
    values, odd = arrays.values, arrays.odd
    variable = centred(values[variable_genes(values[:, ~odd])])
    if len(variable) >= LEAST_GENES:
        variable = unit_length(weighted(variable).T).T
    if len(splits) == 0:
        return _Clusterings(variable, odd, k).division(k)
    markers = Markers(values[:, ~odd])
    rows = centred(values[markers.of(splits[:, ~odd], _MARKERS_PER_PARTITION)])
    marked = _Clusterings(rows * evening((rows**2).sum(axis=0)), odd, k)
    if markers_only:
        return marked.division(k)
    broad, count = _Clusterings(variable, odd, k), max(marked.count, k or 0)
    ours, theirs = marked.labels[count], broad.labels[count]
    # A class with no markers of its own has a poor silhouette among the variable genes.
    if k is None and count > broad.count and adjusted_rand(ours, theirs) >= _CONFIRMED:
        return marked.division(count)
    rivals = [theirs] if k else [theirs, broad.labels[broad.count]]
    to_beat = _HANDICAP * min(markers.sharpness(rival[~odd]) for rival in rivals)
    return (marked if markers.sharpness(ours[~odd]) > to_beat else broad).division(k)


class _Clusterings:
    """Spectral clusterings for each count from 2, and for `k`; and the count that they suggest."""

    def __init__(self, rows: Floats, odd: Bools, k: int | None) -> None:
        self._rows, self._odd, own = rows, odd, rows[:, ~odd]
        products, counts = own.T @ own, range(2, most_clusters(own.shape[1]) + 1)
        graph = Graph(products, max(counts[-1] + 1, k or 0))
        self.labels = {
            count: _called(rows, ~odd, graph.clusters(count), count) for count in {*counts, k or 2}
        }
        tried = [self.labels[count][~odd] for count in counts]
        self.count = counts[_likeliest(tried, products, graph.eigenvalues)]

    def division(self, k: int | None) -> Division:
        """Asked for fewer clusters than it has, a graph would only give up its tightest ones."""
        rows, odd = self._rows, self._odd
        if k is None or k >= self.count:
            return Division(by_size(self.labels[k or self.count]), rows, odd, is_spectral=True)
        labels = _called(rows, ~odd, _k_means(rows[:, ~odd], k), k)
        return Division(by_size(labels), rows, odd, is_spectral=False)


def _likeliest(tried: list[Ints], products: Floats, eigenvalues: Floats) -> int:
    """Of clusterings into 2, 3, ..., the place of the one that the good ones agree with most.

    Silhouettes and the gaps between eigenvalues both say which are good, but each on its own is
    too flat or too erratic to be followed to its peak.
    """
    distances = np.sqrt(squared_distances(products))
    classes = [members(labels[None], count)[0].T for count, labels in enumerate(tried, 2)]
    silhouettes = np.array([mean_silhouette(distances @ own, own) for own in classes])
    relative = silhouettes.clip(1e-9) / silhouettes.max(initial=1e-9)
    gaps = -np.diff(eigenvalues)[1 : len(tried) + 1]
    agreements = np.array([[adjusted_rand(a, b) for b in tried] for a in tried])
    return int((agreements @ (gaps * relative**_SILHOUETTE_POWER)).round(9).argmax())


def _k_means(rows: Floats, k: int) -> Ints:
    """The samples are sorted first, so that their order has no say."""
    order, rng = np.argsort(np.abs(rows).sum(axis=0), kind="stable"), np.random.default_rng(k)
    samples = np.ascontiguousarray(rows.T[order])
    fits = (hartigan(samples, k, rng) for _ in range(_KMEANS_STARTS))
    return min(fits, key=lambda fit: fit[1])[0][order.argsort()]


def _called(rows: Floats, clustered: Bools, clusters: Ints, k: int) -> Ints:
    """Every sample at the nearest mean of the `clusters` of the `clustered` ones."""
    labels = np.full(len(clustered), -1)
    labels[clustered] = filled(clusters, k, 1, np.random.default_rng(0))
    nearest = nearest_class(rows, members(labels[None], k)[0])
    empties_a_class = len(np.unique(nearest[clustered])) < k
    return np.where(clustered & empties_a_class, labels, nearest)
