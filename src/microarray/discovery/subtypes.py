"""A class for every sample, and the number of classes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from microarray.clustering.consensus import FRACTION, Consensus, consensus_of
from microarray.clustering.items import centred, unit_length
from microarray.clustering.kmeans import best_of_starts, by_size, mean_silhouette
from microarray.clustering.spectral import Graph, squared_distances
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_count
from microarray.core.parallel import Progress, map_chunks, waiting
from microarray.core.results import Result
from microarray.discovery.algebra import nearest_class
from microarray.discovery.arrays import SEARCHED_SAMPLES, Arrays, without
from microarray.discovery.associations import associations
from microarray.discovery.discover import MOST_REPLICATES, class_markers, discover
from microarray.discovery.loose import (
    LEAST_GENES,
    length_factors,
    most_clusters,
    variable_genes,
    weighted,
)
from microarray.discovery.markers import Markers
from microarray.discovery.partitions import adjusted_rand, aligned, filled, members
from microarray.discovery.result import LEAST_SAMPLES_TO_TRUST, LEVEL, Discovery, odd_note
from microarray.discovery.significance import gap_p_values
from microarray.stats.permutations import Seed, root_seed, stream
from microcore.landscape import MOST_CLASSES

RESAMPLES = 50
_MARKERS_PER_PARTITION = 20
# Markers were picked for sharp classes, so their clusters must be this many times as sharp to win.
_HANDICAP = 2
# Clusterings with this adjusted Rand index are the same but for strays.
_CONFIRMED = 0.9
_KMEANS_STARTS = 20
# Silhouettes differ little: at this power, a tenth less about halves a clustering's say.
_SILHOUETTE_POWER = 8


@dataclass(frozen=True, eq=False, repr=False)
class Subtypes(Result):
    """The samples in k classes.

    Attributes
    ----------
    labels : Series
        Each sample's class, from 0 for the largest.
    confidence : Series
        The share of resamples in which the sample fell in its class.
    table : DataFrame
        Each class's ``size``, mean ``confidence`` and ``n_genes``.
    associations : DataFrame
        The classes against each sample column and array trait, as in `Discovery`.
    consensus : Consensus or None
        How often each two searched samples fell together, for `plot.consensus`. None if k is 1.
    gap_p_values : dict
        For each two classes, how often a cut through a gradient is as clean, as in `Discovery`.
    discovery : Discovery
        The search and the test that say whether there are classes at all.
    """

    labels: pd.Series
    confidence: pd.Series
    table: pd.DataFrame
    associations: pd.DataFrame
    consensus: Consensus | None
    gap_p_values: dict[tuple[int, int], float]
    discovery: Discovery
    markers: tuple[pd.DataFrame, ...]

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(self.table)

    @property
    def follows(self) -> str | None:
        """The known column that the classes are closest to, if one is close."""
        return next(iter(self.associations.loc[self.associations["follows"], "column"]), None)

    def genes(self, label: int) -> pd.DataFrame:
        """A class's markers against the other samples, best first, as in `Discovery.genes`.

        They are higher in the class, unless nearly all of its best genes are lower.
        """
        return self.markers[check_count(label, "label", 0, self.k - 1)].copy()

    @property
    def answer(self) -> str:
        """The classes in a sentence or two."""
        found, sizes = self.discovery, " + ".join(map(str, self.table["size"]))
        if self.k == 1:
            return f"{found.verdict_in_words} They are left in one class."
        text = f"The samples form {self.k} subtypes, of {sizes}."
        if found.verdict != "classes":
            text = f"The samples were divided into {sizes}, as asked. {found.verdict_in_words}"
        if self.follows is not None:
            text += f" They are associated with {self.follows!r}."
        gapless = [pair for pair, p_value in self.gap_p_values.items() if p_value > LEVEL]
        if gapless and found.verdict == "classes":
            pairs = ", ".join(f"{first} from {second}" for first, second in gapless)
            text += f" No clear gap divides subtype {pairs}, so those may be parts of a continuum."
        return text

    def _headline(self) -> str:
        notes = self.discovery.subsample_note, odd_note(self.discovery.odd_arrays)
        return " ".join(filter(None, [self.answer, *notes]))

    def _preview(self) -> pd.DataFrame | None:
        return self.table if self.k > 1 else None


def subtypes(
    X: Expression,
    k: int | None = None,
    *,
    replicates: int | None = None,
    resamples: int = RESAMPLES,
    max_samples: int = SEARCHED_SAMPLES,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Subtypes:
    """Give every sample a class, with its confidence and each class's marker genes.

    `discover` says whether there are classes. The samples are then clustered by their correlation
    on the most variable genes, or on the partitions' markers if those give far sharper classes.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, best as logarithms; NaN is missing.
    k : int, optional
        The number of classes. By default it is chosen, up to 12, and is 1 where `discover` finds
        no classes, or only structure that may be a gradient.
    replicates : int, optional
        Rotations for that test, as in `discover`; 19 at least.
    resamples : int
        For the confidence. Each takes 80% of the samples and half of the genes.
    max_samples : int
        As in `discover`: a larger study's subtypes are found in so many, and given to all.
    rng : int or Generator, optional
        The seed.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        True shows a bar; a function is called with (done, total).

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 200))
    >>> X[:12, :20] += 3
    >>> X[12:20, 20:40] += 3
    >>> subtypes(X, replicates=19, rng=0).table["size"].tolist()
    [12, 10, 8]
    """
    matrix = as_matrix(X)
    if k is not None and check_count(k, "k", 1, MOST_CLASSES) > len(matrix.samples) / 2:
        raise InputError(f"{counted(len(matrix.samples), 'sample')} can't make {k} subtypes.")
    if replicates is not None:
        check_count(replicates, "replicates", 19, MOST_REPLICATES)
    resamples = check_count(resamples, "resamples", 2, MOST_REPLICATES)
    size = check_count(max_samples, "max_samples", max(LEAST_SAMPLES_TO_TRUST, 2 * (k or 1)))
    arrays = Arrays.of(matrix, size)
    found = discover(arrays, replicates=replicates, rng=rng, n_jobs=n_jobs, progress=progress)
    significant = found.table.index[: found.n_significant if k or found.has_gap else 0]
    return subtypes_from(
        arrays, found, significant, k, resamples, rng=rng, n_jobs=n_jobs, progress=progress
    )


def subtypes_from(
    arrays: Arrays,
    found: Discovery,
    chosen: pd.Index,
    k: int | None = None,
    resamples: int = RESAMPLES,
    *,
    rng: Seed,
    n_jobs: int | None,
    progress: Progress = None,
) -> Subtypes:
    """Subtypes, where only the `chosen` of the significant partitions count as classes."""
    matrix, root = arrays.whole, root_seed(rng)
    samples, searched, division = matrix.samples, arrays.searched, None
    with waiting(progress, "Clustering"):
        if k != 1 and (k or len(chosen)):
            splits = found.labels[chosen].to_numpy(bool)[searched].T
            division = divided(arrays, splits, k, markers_only=len(chosen) < found.n_significant)

    labels: Ints = np.zeros(len(samples), np.intp)
    k, confidence, consensus = 1, np.ones(len(samples)), None
    if division:
        labels, k = division.labels, division.k
        seeds = [(root, 4, number) for number in range(resamples)]
        work = map_chunks(Division.resampled, division, seeds, n_jobs, progress, "Resampling")
        drawn = np.array(list(work))
        labels, redrawn = _given_to_all(arrays, labels, drawn, stream(root, 5))
        confidence = np.mean([aligned(row, labels, k) == labels for row in redrawn], axis=0)
        consensus = consensus_of(drawn[:, None], [labels[searched]], [k], samples[searched])

    with waiting(progress, "Markers"):
        markers = class_markers(labels[searched], arrays)
    sizes = np.bincount(labels)
    columns = {
        "size": sizes,
        "confidence": np.bincount(labels, confidence) / sizes,
        "n_genes": [len(table) for table in markers],
    }
    links = associations(labels[None][: k - 1], matrix.sheet, arrays.traits, root)
    return Subtypes(
        labels=pd.Series(labels, samples, name="subtype"),
        confidence=pd.Series(confidence, samples, name="confidence"),
        table=pd.DataFrame(columns).rename_axis("subtype"),
        associations=links.drop(columns="partition"),
        consensus=consensus,
        gap_p_values=gap_p_values(
            without(arrays.values, arrays.odd), labels[searched][~arrays.odd]
        ),
        discovery=found,
        markers=tuple(markers),
    )


def _given_to_all(
    arrays: Arrays, labels: Ints, drawn: Ints, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Every sample's class, and its class in each resample, there by half of the markers."""
    if arrays.searched.all():
        return labels, drawn
    markers = arrays.markers_of_all(labels)
    redrawn = [arrays.labels_of_all(row, rng.permutation(markers)[::2]) for row in drawn]
    return by_size(arrays.labels_of_all(labels, markers)), np.array(redrawn)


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

    def resampled(self, seed: tuple[int, int, int]) -> Ints:
        """The labels by the same method, from most of the samples and half of the genes."""
        rng = stream(*seed)
        usable = rng.permutation(np.flatnonzero(~self.odd))
        clustered = np.isin(np.arange(len(self.odd)), usable[: int(FRACTION * len(usable))])
        rows = self.rows[rng.permutation(len(self.rows))[::2]]
        kept, k = rows[:, clustered], self.k
        clusters = Graph(kept.T @ kept, k).clusters(k) if self.is_spectral else _k_means(kept, k)
        return _assigned(rows, clustered, clusters, k)


def divided(arrays: Arrays, splits: Bools, k: int | None, *, markers_only: bool) -> Division:
    """On the variable genes, or on the markers of partitions × samples `splits`.

    Markers show only the classes that were found. But gradients can drown classes in the variable
    genes, or pass for further ones, and then the markers' clusters are far sharper.
    """
    values, odd = arrays.values, arrays.odd
    variable = centred(values[variable_genes(without(values, odd))], 0)
    if len(variable) >= LEAST_GENES:
        variable = unit_length(weighted(variable).T).T
    if len(splits) == 0:
        return _Clusterings(variable, odd, k).division(k)
    markers = Markers(without(values, odd))
    rows = centred(values[markers.of(splits[:, ~odd], _MARKERS_PER_PARTITION)], 0)
    marked = _Clusterings(rows * length_factors((rows**2).sum(axis=0)), odd, k)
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
        self._rows, self._odd, kept = rows, odd, rows[:, ~odd]
        products, counts = kept.T @ kept, range(2, most_clusters(kept.shape[1]) + 1)
        graph = Graph(products, max(counts[-1] + 1, k or 0))
        self.labels = {
            count: _assigned(rows, ~odd, graph.clusters(count), count)
            for count in {*counts, k or 2}
        }
        tried = [self.labels[count][~odd] for count in counts]
        self.count = counts[_likeliest(tried, products, graph.eigenvalues)]

    def division(self, k: int | None) -> Division:
        """Asked for fewer clusters than it has, a graph would only give up its tightest ones."""
        rows, odd = self._rows, self._odd
        if k is None or k >= self.count:
            return Division(by_size(self.labels[k or self.count]), rows, odd, is_spectral=True)
        labels = _assigned(rows, ~odd, _k_means(rows[:, ~odd], k), k)
        return Division(by_size(labels), rows, odd, is_spectral=False)


def _likeliest(tried: list[Ints], products: Floats, eigenvalues: Floats) -> int:
    """Of clusterings into 2, 3, ..., the place of the one that the good ones agree with most.

    Silhouettes and the gaps between eigenvalues both say which are good, but each on its own is
    too flat or too erratic to be followed to its peak.
    """
    distances = np.sqrt(squared_distances(products))
    silhouettes = np.array([mean_silhouette(distances, labels) for labels in tried])
    relative = silhouettes.clip(1e-9) / silhouettes.max(initial=1e-9)
    gaps = -np.diff(eigenvalues)[1 : len(tried) + 1]
    agreements = np.array([[adjusted_rand(a, b) for b in tried] for a in tried])
    return int((agreements @ (gaps * relative**_SILHOUETTE_POWER)).round(9).argmax())


def _k_means(rows: Floats, k: int) -> Ints:
    return best_of_starts(rows.T, k, _KMEANS_STARTS, np.abs(rows).sum(axis=0))


def _assigned(rows: Floats, clustered: Bools, clusters: Ints, k: int) -> Ints:
    """Every sample at the nearest mean of the `clusters` of the `clustered` ones."""
    labels = np.full(len(clustered), -1)
    labels[clustered] = filled(clusters, k, 1, np.random.default_rng(0))
    nearest = nearest_class(rows, members(labels[None], k)[0])
    empties_a_class = len(np.unique(nearest[clustered])) < k
    return np.where(clustered & empties_a_class, labels, nearest)
