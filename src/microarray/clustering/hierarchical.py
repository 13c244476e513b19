"""Hierarchical clustering: the choice of a path for each method and distance."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from microarray.clustering.distances import METRICS, Distances, Precomputed
from microarray.clustering.items import as_items
from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError
from microarray.core.matrix import Expression
from microarray.core.options import check_choice
from microarray.core.parallel import Progress, blas_threads, progress_reporter
from microcore.centroid_linkage import centroid_merges
from microcore.linkage import (
    METHODS,
    farthest_distances,
    linkage_matrix,
    matrix_linkage,
    single_linkage,
)

# Up to this many rows for each column, the distance matrix is small and the faster way.
_ROWS_PER_COLUMN_FOR_MATRIX = 4
# Complete linkage turns to a matrix once its clusters have this mean size.
_ROWS_PER_CLUSTER_FOR_MATRIX = 4
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_NOT_WORTH_ASKING = 2**24  # bytes

Report = Callable[[int], object]


def linkage(
    rows: Expression,
    method: str = "average",
    metric: str = "correlation",
    *,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Floats:
    """Cluster the rows of a matrix hierarchically, exactly.

    Parameters
    ----------
    rows : array_like of shape (n_rows, n_columns)
        NaN is missing: each pair of rows uses the columns that both have. With
        ``metric="precomputed"``, a square or a condensed matrix of distances.
    method : {"average", "complete", "single", "ward"}
        Ward's needs Euclidean distances.
    metric : {"correlation", "uncentered", "absolute", "spearman", "euclidean", "manhattan", \
"precomputed"}
        The first four are 1 − r, 1 − cosine, 1 − \\|r\\| and 1 − r of the ranks.
    n_jobs : int, optional
        Cores to use; by default, all. Matrix products use the threads of NumPy's BLAS.
    progress : bool or callable, optional
        Show a bar, or call this with (done, total).

    Returns
    -------
    ndarray of shape (n_rows − 1, 4)
        SciPy's linkage matrix: each merge's two clusters, its height and its size.

    Warns
    -----
    UserWarning
        Naming the rows that are constant or share too few columns with another. Such a pair
        is taken as unrelated: for a correlation, at distance 1.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "complete", "euclidean")
    array([[0., 1., 1., 2.],
           [2., 3., 5., 3.]])
    """
    check_method(method, check_choice(metric, "metric", (*METRICS, "precomputed")))
    if metric == "precomputed":
        given = Precomputed(rows)  # type: ignore[arg-type]
        return agglomerate(given, method, progress)
    items = replace(as_items(rows, "samples"), noun="row", column_noun="column")
    distances = Distances(items, metric, n_jobs)
    merges = agglomerate(distances, method, progress)
    distances.warn_of_undefined(stacklevel=2)
    return merges


def check_method(method: str, metric: str) -> None:
    """Refuse an unknown method, and Ward's where it has no meaning."""
    check_choice(method, "method", METHODS)
    if method == "ward" and metric not in ("euclidean", "precomputed"):
        raise InputError(
            f"Ward linkage minimises variance, which has no meaning for the {metric!r} distance. "
            "Use the metric 'euclidean' (on standardised rows, it follows their correlation), or "
            "another method."
        )


def agglomerate(distances: Distances | Precomputed, method: str, progress: Progress) -> Floats:
    """The linkage matrix, without a distance matrix where the mathematics allows."""
    n = distances.n
    with progress_reporter(progress, n - 1, "Clustering") as report:
        if method == "single":
            merges = single_linkage(n, _reported(distances, report))
        elif not isinstance(distances, Distances) or not _has_centroids(distances, method):
            merges = _on_matrix(distances, method, report)
        elif method == "complete":
            merges = _complete_in_two_stages(distances, report)
        else:
            merges = linkage_matrix(*_centroid_merges(distances, method, 1, report))
        report(n - 1)
    merges[:, 2] *= distances.unit
    return merges


def _has_centroids(distances: Distances, method: str) -> bool:
    items = distances.items
    if items.has_missing or distances.n <= _ROWS_PER_COLUMN_FOR_MATRIX * len(items.columns):
        return False
    if distances.metric == "euclidean":
        return method != "average"
    return distances.metric in ("correlation", "uncentered", "spearman")


def _centroid_merges(
    distances: Distances, method: str, until: int, report: Report
) -> tuple[Ints, Floats]:
    metric = "euclidean" if distances.metric == "euclidean" else "cosine"
    with blas_threads():
        return centroid_merges(distances.points, method, metric, until, report, distances.workers)


def _on_matrix(distances: Distances | Precomputed, method: str, report: Report) -> Floats:
    n = distances.n
    _check_room(n, n, method)
    condensed = _condensed(n, _reported(distances, lambda done: report(done // 2)))
    if method == "ward" and isinstance(distances, Precomputed) and not distances.is_euclidean():
        raise InputError(
            "Ward linkage has a meaning only for Euclidean distances, and no points have these. "
            "Use another method or, if they are 1 − r, pass their square roots."
        )
    return matrix_linkage(condensed, method, lambda done: report((n - 1 + done) // 2))


def _complete_in_two_stages(distances: Distances, report: Report) -> Floats:
    """Small clusters need no matrix, and that of the clusters that they leave is far smaller."""
    n, until = distances.n, distances.n // _ROWS_PER_CLUSTER_FOR_MATRIX
    _check_room(n, 2 * until, "complete")  # The first stage may stop early; refuse before it.
    pairs, heights = _centroid_merges(distances, "complete", until, lambda done: report(done // 2))
    if (left := n - len(pairs)) > 1:
        _check_room(n, left, "complete")
        # A merge names each side by its first item, and the first side's stays first.
        firsts = np.arange(n)
        for kept, absorbed in pairs[::-1].tolist():
            firsts[absorbed] = firsts[kept]
        order = np.argsort(firsts, kind="stable")
        leaders, sizes = np.unique(firsts, return_counts=True)
        by_cluster = Distances(distances.items.take(order), distances.metric, distances.workers)
        rows = _reported(by_cluster, lambda done: report((n - 1 + done) // 2))
        later = matrix_linkage(farthest_distances(sizes, rows), "complete")
        items, sides = leaders.tolist(), later[:, :2].astype(int)
        for side in sides[:, 0].tolist():
            items.append(items[side])
        pairs, heights = np.r_[pairs, np.take(items, sides)], np.r_[heights, later[:, 2]]
    return linkage_matrix(pairs, heights)


def _reported(distances: Distances | Precomputed, report: Report) -> Iterator[Floats]:
    for later in distances.later_rows():
        yield later
        if len(later) % 256 == 0:
            report(len(later) ** 2 // (distances.n - 1))


def _condensed(n: int, later_rows: Iterator[Floats]) -> Floats:
    condensed = np.empty(stop := n * (n - 1) // 2)
    for later in later_rows:
        condensed[stop - len(later) : stop] = later
        stop -= len(later)
    return condensed


def _check_room(n_items: int, n_clusters: int, method: str) -> None:
    check_memory(
        4 * n_clusters * (n_clusters - 1),
        f"{method.capitalize()} linkage of these {n_items:,} items needs a distance matrix",
        lambda available: (
            f"Keep at most {math.isqrt(available // 4) * n_items // n_clusters:,} of them, or use "
            "settings that need no matrix: single linkage with any metric or, without missing "
            "values (impute them), average linkage with 'correlation', 'uncentered' or "
            "'spearman', or Ward linkage with 'euclidean'."
        ),
    )


def available_bytes() -> int:
    """The memory that is free, or a container's limit if that is less: psutil sees the host's."""
    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss)


def check_memory(needed: int, job: str, advice: Callable[[int], str]) -> None:
    """Refuse `job` unless `needed` bytes are available. `advice` gets the bytes that are."""
    if needed > _NOT_WORTH_ASKING and needed > (available := max(0, available_bytes())):
        raise InputError(
            f"{job} of {needed / 2**30:,.2f} GiB, but only {available / 2**30:,.2f} GiB of memory "
            f"is available. {advice(available)}"
        )
