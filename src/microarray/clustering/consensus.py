"""Consensus clustering: how well sample clusters hold when samples are left out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.clustering.distances import METRICS, Distances
from microarray.clustering.hierarchical import check_memory, check_method
from microarray.clustering.items import as_items
from microarray.clustering.kmeans import cluster_counts
from microarray.clustering.tree import cuts
from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError
from microarray.core.matrix import Expression
from microarray.core.options import check_choice, check_count, check_fraction
from microarray.core.parallel import Progress, map_chunks, waiting
from microarray.core.results import Result
from microarray.stats.permutations import Seed, root_seed, stream
from microcore.linkage import condensed_subset, matrix_linkage

FRACTION = 0.8
_AMBIGUOUS = (0.1, 0.9)
_PAIRS_PER_CHUNK = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Result):
    """How often samples cluster together, for each number of clusters k.

    Attributes
    ----------
    table : DataFrame
        For each k, ``ambiguous`` is the share of pairs that were together in more than 10% but
        less than 90% of their resamples, and ``smallest`` is the size of the smallest cluster.
    labels : DataFrame of shape (n_samples, n_k)
        The clusters of the tree of all samples, for each k.
    stability : DataFrame of shape (n_samples, n_k)
        Each sample's mean consensus with the rest of its cluster; NaN if it is alone.
    matrices : dict of DataFrame
        For each k and pair, the share of their resamples in which they were together; NaN if
        they were never drawn together.
    resamples : int
    """

    table: pd.DataFrame
    labels: pd.DataFrame
    stability: pd.DataFrame
    matrices: dict[int, pd.DataFrame]
    resamples: int

    def clusters(self, k: int) -> pd.DataFrame:
        """Each cluster's ``size``, and its ``stability``: the mean consensus of its pairs."""
        if k not in self.matrices:
            raise InputError(f"k must be one of those tried, {list(self.matrices)}, not {k!r}.")
        members = self.stability[k].groupby(self.labels[k].to_numpy())
        table = pd.DataFrame({"size": members.size(), "stability": members.mean()})
        return table.rename_axis("cluster")

    def _headline(self) -> str:
        return (
            f"Consensus of {len(self.labels):,} samples over {self.resamples:,} resamples. Few "
            "ambiguous pairs mean stable clusters; this does not test whether classes exist."
        )

    def _preview(self) -> pd.DataFrame:
        return self.table


def consensus(
    X: Expression,
    k: int | Iterable[int] | None = None,
    *,
    method: str = "average",
    metric: str = "correlation",
    center: bool = False,
    resamples: int = 500,
    fraction: float = FRACTION,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Consensus:
    """Measure how stable the clusters of the sample tree are (Monti et al. 2003).

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
    k : int or several, optional
        The numbers of clusters; by default 2 to 6, as far as the samples allow.
    method, metric, center
        As for `cluster`.
    resamples : int
        How many subsets of the samples are clustered.
    fraction : float
        The share of the samples in each subset.
    rng : int or Generator, optional
        The seed.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        Show a bar, or call this with (done, total).

    Returns
    -------
    Consensus

    Examples
    --------
    >>> X = [[0], [1], [2], [50], [51], [52]]
    >>> consensus(X, 2, metric="euclidean", rng=0).clusters(2)["stability"].tolist()
    [1.0, 1.0]
    """
    check_method(method, check_choice(metric, "metric", METRICS))
    resamples, root = check_count(resamples, "resamples", 2, 1_000_000), root_seed(rng)
    items = as_items(X, "samples", center=center)
    n = len(items.names)
    size = math.floor(check_fraction(fraction, "fraction") * n + 1e-9)
    if not 3 <= size < n:
        raise InputError(
            f"A fraction of {fraction:g} draws {size} of the {n} samples. Resampling must draw "
            "at least 3, and leave some out."
        )
    counts = cluster_counts(range(2, min(7, size)) if k is None else k, least=2, most=size - 1)
    check_memory(
        8 * n * (n * (len(counts) + 5) + resamples * len(counts)),
        f"The consensus of {n:,} samples needs matrices",
        lambda _: "Try fewer values of k, resamples or samples.",
    )
    distances = Distances(items, metric, n_jobs)
    with waiting(progress, "Distances"):
        matrix = distances.square()
    distances.warn_of_undefined(stacklevel=2)
    del distances  # Its copy of the values makes room for the tallies.

    step = max(1, _PAIRS_PER_CHUNK // size**2)
    chunks = [range(start, min(start + step, resamples)) for start in range(0, resamples, step)]
    shared = matrix, method, counts, size, root
    work = map_chunks(_resampled, shared, chunks, n_jobs, progress, "Resampling")
    whole = _clusters(matrix, np.arange(n), method, counts)
    return consensus_of(np.concatenate(list(work)), whole, counts, items.names)


def _clusters(matrix: Floats, chosen: Ints, method: str, counts: list[int]) -> list[Ints]:
    return cuts(matrix_linkage(condensed_subset(matrix, chosen), method), counts)


def _resampled(shared: tuple[Floats, str, list[int], int, int], numbers: range) -> Ints:
    """Labels by resample, k and sample; −1 for the samples that were left out."""
    matrix, method, counts, size, root = shared
    labels = np.full((len(numbers), len(counts), len(matrix)), -1, np.int32)
    for by_k, number in zip(labels, numbers, strict=True):
        chosen = stream(root, number).permutation(len(matrix))[:size]
        by_k[:, chosen] = _clusters(matrix, chosen, method, counts)
    return labels


def _together(labels: Ints) -> Floats:
    """The resamples in which each two samples have one label. Single precision counts exactly."""
    members = ((labels == label).astype(np.float32) for label in range(labels.max() + 1))
    return sum((member.T @ member for member in members), np.zeros((labels.shape[1],) * 2))


def consensus_of(
    resampled: Ints, partitions: list[Ints], ks: list[int], names: pd.Index
) -> Consensus:
    """From labels by resample, k and sample, with −1 for left out, and those of the whole."""
    counts, drawn = pd.Index(ks, name="k"), _together(np.minimum(resampled[:, 0], 0))
    is_pair = (drawn > 0) & ~np.eye(len(names), dtype=bool)
    drawn[drawn == 0] = np.nan
    shares = [_together(labels) / drawn for labels in resampled.swapaxes(0, 1)]
    stability, ambiguous = [], []
    for share, labels in zip(shares, partitions, strict=True):
        mates = is_pair & (labels[:, None] == labels)
        n_mates = np.count_nonzero(mates, axis=1)
        stability.append(share.sum(axis=1, where=mates) / np.where(n_mates, n_mates, np.nan))
        ambiguous.append(((share > _AMBIGUOUS[0]) & (share < _AMBIGUOUS[1])).sum() / is_pair.sum())
    smallest = [np.bincount(labels).min() for labels in partitions]
    return Consensus(
        pd.DataFrame({"ambiguous": ambiguous, "smallest": smallest}, counts),
        pd.DataFrame(np.transpose(partitions), names, counts),
        pd.DataFrame(np.transpose(stability), names, counts),
        {
            int(k): pd.DataFrame(share, names, names, copy=False)
            for k, share in zip(counts, shares, strict=True)
        },
        len(resampled),
    )
