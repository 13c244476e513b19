"""k-means, and silhouettes to choose k."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

import numpy as np
import pandas as pd

from microarray.clustering.distances import Distances
from microarray.clustering.items import Items, as_items, row_means, unit_length, z_scores
from microarray.clustering.prototypes import Points, summary
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress, map_chunks
from microarray.core.results import Result
from microarray.stats.permutations import Seed, root_seed, stream
from microcore.distances import LEAST_SHARED
from microcore.kmeans import hartigan

MOST_ROWS_FOR_SILHOUETTES = 3000
# Kaufman and Rousseeuw read a mean silhouette up to this as no substantial structure.
WEAK_SILHOUETTE = 0.25
_MOST_STEPS = 300


@dataclass(frozen=True, eq=False, repr=False)
class KMeans(Result):
    """A partition of samples or genes into k clusters.

    Attributes
    ----------
    labels : Series
        Each one's cluster, from 0 for the largest. It is −1 where there is no distance to go
        by: without values or, for correlation, with constant values or fewer than three.
    centroids, deviations : DataFrame of shape (k, n_columns)
        Each cluster's mean and standard deviation; for correlation, of standardised rows.
    table : DataFrame
        For each k that was tried, the mean ``silhouette`` and the ``inertia``, which is the
        sum of squares within clusters.
    of, metric : str
        What was clustered, and on which distance.
    """

    labels: pd.Series
    centroids: pd.DataFrame
    deviations: pd.DataFrame
    table: pd.DataFrame
    of: str
    metric: str

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.centroids)

    @property
    def sizes(self) -> pd.Series:
        """The number of members of each cluster."""
        return pd.Series(np.bincount(self.labels[self.labels >= 0]), self.centroids.index)

    @property
    def silhouette(self) -> float:
        """The mean silhouette: near 1 for well-separated clusters, and near 0 for none."""
        return float(self.table["silhouette"].loc[self.k])

    def _headline(self) -> str:
        weak = ", so they are not well separated" if self.silhouette <= WEAK_SILHOUETTE else ""
        return (
            f"k-means of {len(self.labels):,} {self.of} on {self.metric} distance: "
            f"{counted(self.k, 'cluster')} of {self.sizes.min():,} to {self.sizes.max():,}. "
            f"The mean silhouette is {self.silhouette:z.2f}{weak}."
        )

    def _preview(self) -> pd.DataFrame | None:
        return self.table if len(self.table) > 1 else None


def kmeans(
    X: Expression,
    k: int | Iterable[int],
    *,
    of: str = "samples",
    metric: str = "euclidean",
    starts: int = 10,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> KMeans:
    """Split the samples or the genes into k clusters around their means.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, usually as logarithms. A row with missing values uses the values that it has.
    k : int, or several
        The number of clusters. Of several, the one with the highest mean silhouette is kept.
        Past 3,000 rows, silhouettes are those of a random 3,000.
    of : {"samples", "genes"}
        What to cluster.
    metric : {"euclidean", "correlation"}
        With correlation, each row joins the centroid with which it correlates best.
    starts : int
        The best of this many k-means++ starts is kept.
    rng : int or Generator, optional
        The seed.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        Show a bar, or call this with (done, total).

    Returns
    -------
    KMeans

    Examples
    --------
    >>> found = kmeans([[0, 0], [9, 9], [0, 1], [9, 8], [1, 0]], range(2, 5), rng=0)
    >>> found.k, found.labels.tolist()
    (2, [0, 1, 0, 1, 0])
    """
    check_choice(metric, "metric", ("euclidean", "correlation"))
    starts, root = check_count(starts, "starts", most=10_000), root_seed(rng)
    items = as_items(X, of)
    usable, rows, points = _placed(items, metric)
    counts = cluster_counts(k, least=1, most=len(points.values))
    _check_distinct(points, counts[-1], items.noun)

    tries = [(count, start) for count in counts for start in range(starts)]
    shared = _coordinates(points, metric), metric, root
    fits = map_chunks(_fit, shared, tries, n_jobs, progress, "k-means")
    by_count = groupby(zip(fits, tries, strict=True), key=lambda pair: pair[1][0])
    best = {count: _best(fit for fit, _ in pairs) for count, pairs in by_count}
    partitions = [by_size(_settled(points, best[count], count, metric)) for count in counts]
    summaries = [summary(rows, *partition) for partition in zip(partitions, counts, strict=True)]
    silhouettes = _silhouettes(items.take(usable), metric, partitions, root, n_jobs)
    table = pd.DataFrame(
        {"silhouette": silhouettes, "inertia": [inertia for *_, inertia in summaries]},
        pd.Index(counts, name="k"),
    )
    chosen = int(np.nan_to_num(silhouettes, nan=-1).argmax())
    labels = np.full(len(usable), -1)
    labels[usable] = partitions[chosen]
    means, deviations, _ = summaries[chosen]
    clusters = pd.RangeIndex(counts[chosen], name="cluster")
    return KMeans(
        pd.Series(labels, items.names, name="cluster"),
        pd.DataFrame(means, clusters, items.columns),
        pd.DataFrame(deviations, clusters, items.columns),
        table,
        of,
        metric,
    )


def cluster_counts(k: int | Iterable[int], least: int, most: int) -> list[int]:
    """The numbers of clusters to try, in rising order."""
    given = k if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    counts = sorted({check_count(count, "k", least, most) for count in given})
    if not counts:
        raise InputError("k must hold at least one number of clusters.")
    return counts


def _placed(items: Items, metric: str) -> tuple[Bools, Floats, Points]:
    """Which rows can be clustered, and those rows as they are reported and as they are measured."""
    counts = np.count_nonzero(~np.isnan(items.values), axis=1)
    if metric == "correlation":
        rows, origin = z_scores(items.values), np.zeros(len(items.columns))
        usable = (counts >= LEAST_SHARED) & (np.abs(rows) > 0).any(axis=1)
        problem = f"constant values or fewer than {LEAST_SHARED}"
    else:
        rows, origin = items.values, row_means(items.values.T)[:, 0]
        usable, problem = counts > 0, "no values"
    if not usable.any():
        raise InputError(f"Each {items.noun} has {problem}, so there is no {metric} distance.")
    if not usable.all():
        left_out = items.names[~usable]
        warnings.warn(
            f"No cluster (label -1) for {counted(len(left_out), items.noun)} with {problem}: "
            f"{listed(left_out)}.",
            stacklevel=3,
        )
        rows = rows[usable]
    return usable, rows, Points(rows, origin)


def _check_distinct(points: Points, k: int, noun: str) -> None:
    """Rows that differ only by rounding count as one."""
    direction = np.random.default_rng(0).normal(size=points.values.shape[1])
    places = np.sort(points.values @ direction)
    distinct = 1 + np.count_nonzero(np.diff(places) > 1e-12 * np.abs(places).max())
    if distinct < k:
        raise InputError(f"k is {k:,}, but there are only {distinct:,} distinct {noun}s.")


def _coordinates(points: Points, metric: str) -> Floats:
    """The rows as the kernel takes them, in no more dimensions than there are rows."""
    rows = unit_length(points.rows.filled()) if metric == "correlation" else points.rows.filled()
    if rows.shape[1] <= len(rows):
        return rows
    # The ridge outweighs rounding, and adds the same to all distances, which moves no row.
    products = rows @ rows.T
    ridge = max(1e-13 * len(rows) * products.diagonal().max(), 1e-300)
    return np.linalg.cholesky(products + ridge * np.eye(len(rows)))


def _fit(shared: tuple[Floats, str, int], attempt: tuple[int, int]) -> tuple[Ints, float]:
    (coordinates, metric, root), k = shared, attempt[0]
    return hartigan(coordinates, k, stream(root, *attempt), spherical=metric == "correlation")


def _best(fits: Iterable[tuple[Ints, float]]) -> Ints:
    """The labels of least inertia. Among equals but for rounding, the first."""
    return reduce(lambda best, fit: fit if fit[1] < best[1] * (1 - 1e-12) else best, fits)[0]


def best_of_starts(rows: Floats, k: int, starts: int, sort_key: Floats) -> Ints:
    """Seeded k-means. The rows are sorted by `sort_key` first, so that their order has no say."""
    order, rng = np.argsort(sort_key, kind="stable"), np.random.default_rng(k)
    ordered = np.ascontiguousarray(rows[order])
    return _best(hartigan(ordered, k, rng) for _ in range(starts))[order.argsort()]


def _settled(points: Points, labels: Ints, k: int, metric: str) -> Ints:
    """Lloyd's steps on the values that each row has: the kernel was given the row's mean."""
    if not points.has_missing:
        return labels
    for _ in range(_MOST_STEPS):
        sums, counts = points.totals(labels, k)
        means = sums / np.maximum(counts, 1)
        moved = points.nearest(z_scores(means) if metric == "correlation" else means)
        if np.bincount(moved, minlength=k).min() == 0 or (moved == labels).all():
            break
        labels = moved
    return labels


def by_size(labels: Ints) -> Ints:
    """Number the clusters from the largest; among equals, by their first members."""
    _, firsts, codes, sizes = np.unique(labels, True, True, True)
    return np.argsort(np.lexsort((firsts, -sizes)))[codes]


def _silhouettes(
    items: Items, metric: str, partitions: list[Ints], root: int, n_jobs: int | None
) -> Floats:
    chosen = np.sort(stream(root, 0).permutation(len(items.names))[:MOST_ROWS_FOR_SILHOUETTES])
    distances = Distances(items.take(chosen), metric, n_jobs)
    square = distances.square()
    distances.warn_of_undefined(stacklevel=3)
    return np.array([mean_silhouette(square, labels[chosen]) for labels in partitions])


def mean_silhouette(distances: Floats, labels: Ints) -> float:
    """From a square matrix of distances. NaN for one cluster, or for one to each row."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if not 1 < len(sizes) < len(codes):
        return np.nan
    is_member = codes[:, None] == np.arange(len(sizes))
    totals = distances @ is_member
    within = totals[is_member] / (sizes[codes] - 1).clip(1)
    between = np.where(is_member, np.inf, totals / sizes).min(axis=1)
    scores = (between - within) / np.maximum(within, between).clip(np.finfo(float).tiny)
    return float(np.mean(scores * (sizes[codes] > 1)))
