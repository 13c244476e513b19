"""Hierarchical clustering: the choice of a path for each method and distance."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from microarray.arrays import Floats
from microarray.clustering.distances import METRICS, Distances
from microarray.clustering.items import as_items
from microarray.clustering.memory import check_memory
from microarray.clustering.precomputed import Precomputed
from microarray.errors import InputError
from microarray.inputs import Expression, check_choice
from microarray.parallel import Progress, progress_reporter
from microcore.centroid_linkage import cosine_linkage, ward_linkage
from microcore.linkage import METHODS, matrix_linkage, single_linkage

# Up to this many rows for each column, the distance matrix is small and the faster way.
_ROWS_PER_COLUMN_FOR_MATRIX = 4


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
        elif isinstance(distances, Distances) and _has_centroids(distances, method):
            merges = (ward_linkage if method == "ward" else cosine_linkage)(
                distances.points, report
            )
        else:
            condensed = _condensed(distances, method, lambda done: report(done // 2))
            merges = matrix_linkage(condensed, method, lambda done: report((n + done) // 2))
    merges[:, 2] *= distances.unit
    return merges


def _has_centroids(distances: Distances, method: str) -> bool:
    items = distances.items
    if items.has_gaps or distances.n <= _ROWS_PER_COLUMN_FOR_MATRIX * len(items.columns):
        return False
    is_product = distances.metric in ("correlation", "uncentered", "spearman")
    return method == "ward" or (method == "average" and is_product)


def _reported(distances: Distances | Precomputed, report: Callable[[int], Any]) -> Iterator[Floats]:
    for later in distances.later_rows():
        yield later
        if len(later) % 256 == 0 or len(later) == distances.n - 1:
            report(len(later) ** 2 // (distances.n - 1))


def _condensed(
    distances: Distances | Precomputed, method: str, report: Callable[[int], Any]
) -> Floats:
    n = distances.n
    stop = n * (n - 1) // 2
    check_memory(
        8 * stop,
        f"{method.capitalize()} linkage of these {n:,} items needs a distance matrix",
        lambda available: (
            f"Keep at most {math.isqrt(available // 4):,} of them, or use settings that need no "
            "matrix: single linkage with any metric or, without missing values (see ma.impute), "
            "average linkage with 'correlation', 'uncentered' or 'spearman', or Ward linkage "
            "with 'euclidean'."
        ),
    )
    condensed = np.empty(stop)
    for later in _reported(distances, report):
        condensed[stop - len(later) : stop] = later
        stop -= len(later)
    if method == "ward" and isinstance(distances, Precomputed) and not distances.is_euclidean():
        raise InputError(
            "Ward linkage has a meaning only for Euclidean distances, and no points have these. "
            "Use another method or, if they are 1 − r, pass their square roots."
        )
    return condensed
