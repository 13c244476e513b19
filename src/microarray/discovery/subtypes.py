"""A class for every sample, and the number of classes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.clustering.consensus import Consensus, consensus_of
from microarray.core.arrays import Ints
from microarray.core.errors import InputError, counted
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_count
from microarray.core.parallel import Progress, map_chunks, waiting
from microarray.core.results import Result
from microarray.discovery.arrays import Arrays
from microarray.discovery.associations import array_traits, associations
from microarray.discovery.discover import MOST_REPLICATES, discover
from microarray.discovery.division import Division, divided
from microarray.discovery.evidence import class_markers
from microarray.discovery.gap import gap_p_values
from microarray.discovery.partitions import aligned
from microarray.discovery.result import LEVEL, Discovery, odd_note
from microarray.stats.permutations import Seed, root_seed, stream
from microcore.landscape import MOST_CLASSES

RESAMPLES = 50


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
        How often each two samples fell together, for `plot.consensus`. None if k is 1.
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
            text += f" They follow {self.follows!r}."
        gapless = [pair for pair, p_value in self.gap_p_values.items() if p_value > LEVEL]
        if gapless and found.verdict == "classes":
            pairs = ", ".join(f"{first} from {second}" for first, second in gapless)
            text += f" No clear gap divides subtype {pairs}, so those may be parts of a gradient."
        return text

    def _headline(self) -> str:
        return f"{self.answer} {odd_note(self.discovery.odd_arrays)}".strip()

    def _preview(self) -> pd.DataFrame | None:
        return self.table if self.k > 1 else None


def subtypes(
    X: Expression,
    k: int | None = None,
    *,
    replicates: int = 99,
    resamples: int = RESAMPLES,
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
    replicates : int
        Rotations for that test, 19 at least.
    resamples : int
        For the confidence. Each takes 80% of the samples and half of the genes.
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
    replicates = check_count(replicates, "replicates", 19, MOST_REPLICATES)
    resamples = check_count(resamples, "resamples", 2, MOST_REPLICATES)
    found = discover(X, replicates=replicates, rng=rng, n_jobs=n_jobs, progress=progress)
    significant = found.table.index[: found.n_significant if k or found.has_gap else 0]
    return subtypes_from(
        X, found, significant, k, resamples, rng=rng, n_jobs=n_jobs, progress=progress
    )


def subtypes_from(
    X: Expression,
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
    matrix, root = as_matrix(X), root_seed(rng)
    samples, division = matrix.samples, None
    with waiting(progress, "Clustering"):
        arrays = Arrays.of(matrix)
        if k != 1 and (k or len(chosen)):
            splits = found.labels[chosen].to_numpy(bool).T
            division = divided(arrays, splits, k, markers_only=len(chosen) < found.n_significant)

    labels: Ints = np.zeros(len(samples), np.intp)
    k, confidence, consensus = 1, np.ones(len(samples)), None
    if division:
        labels, k = division.labels, division.k
        shared = division, root
        work = map_chunks(_resampled, shared, range(resamples), n_jobs, progress, "Resampling")
        drawn = np.array(list(work))
        confidence = np.mean([aligned(own, labels, k) == labels for own in drawn], axis=0)
        consensus = consensus_of(drawn[:, None], [labels], [k], samples)

    with waiting(progress, "Markers"):
        markers = class_markers(labels, arrays)
    sizes = np.bincount(labels)
    columns = {
        "size": sizes,
        "confidence": np.bincount(labels, confidence) / sizes,
        "n_genes": [len(table) for table in markers],
    }
    traits = array_traits(arrays.logs, samples)
    links = associations(labels[None][: k - 1], matrix.sheet, traits, root)
    return Subtypes(
        labels=pd.Series(labels, samples, name="subtype"),
        confidence=pd.Series(confidence, samples, name="confidence"),
        table=pd.DataFrame(columns).rename_axis("subtype"),
        associations=links.drop(columns="partition"),
        consensus=consensus,
        gap_p_values=gap_p_values(arrays.values[:, ~arrays.odd], labels[~arrays.odd]),
        discovery=found,
        markers=tuple(markers),
    )


def _resampled(shared: tuple[Division, int], number: int) -> Ints:
    division, root = shared
    return division.resampled(stream(root, 4, number))
