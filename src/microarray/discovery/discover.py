"""Search for classes among samples that have no labels."""

from itertools import islice

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, as_study
from microarray.core.matrix import Expression, Matrix, as_matrix, warn_if_labels_leaked
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress, worker_count
from microarray.core.scale import apparent_scale
from microarray.discovery.associations import array_traits, associations
from microarray.discovery.peeling import Plan, Pool, peel
from microarray.discovery.result import (
    LEAST_SAMPLES_TO_TELL,
    Discovery,
    evidence,
    firmness,
    partition_table,
)
from microarray.discovery.score import SCORES, Scoring, normal_scores
from microarray.discovery.search import SEARCHES
from microarray.discovery.significance import Rotations, rotation_test
from microarray.discovery.starts import Modules
from microarray.stats.permutations import Seed, root_seed, stream
from microcore.landscape import MOST_CLASSES
from microcore.tnom import SortedGenes

MOST_SAMPLES = 5_000
MOST_PARTITIONS = 100
MOST_REPLICATES = 100_000
RANKINGS = ("strength", "score")
_MOST_MISSING = 0.2


def discover(
    X: Expression,
    *,
    n_partitions: int = 5,
    n_classes: int = 2,
    search: str = "ascent",
    replicates: int = 99,
    score: str = "sharp",
    rank_by: str | None = None,
    starts: Labels = "data",
    min_size: int | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Discovery:
    """Find partitions of the samples that have an overabundance of informative genes.

    A search raises the surprise of the genes' TNoM scores from many starts. Of the local optima,
    the one whose classes stand apart best is taken, its genes are removed, and the search goes on.
    The p-values come from the same search on rotations of the data, which keep the correlation
    between genes and can hold no classes.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, best as logarithms; NaN is missing. The partitions are compared with the
        sample sheet of a Dataset or an AnnData, which the search itself never sees.
    n_partitions : int
        Fewer come back if no genes support a further one.
    n_classes : int
        Classes in each partition. With more than two, the score is the mean over the classes of
        the score of each against the rest.
    search : {"ascent", "annealing", "genetic"}
    replicates : int
        Rotations for the p-values; 0 skips the test. It stops early once p is plainly over 0.1.
    score : {"sharp", "plain"}
        "sharp" counts only thresholds up to about 0.15 of the smaller class. "plain" counts all, as
        `overabundance` does, and on real data tends to cut the strongest gradient in half.
    rank_by : {"strength", "score"}, optional
        What picks a partition among the local optima, and is tested. By default it is the strength
        of the classes' separation, and with the plain score the score itself.
    starts : "data", "random", or a partition
        A partition is one label per sample, or the name of a sample column.
    min_size : int, optional
        The least size of a class: by default 3, or 2 if there are too few samples for that.
    rng : int or Generator, optional
        A seed gives the same result on any number of cores. Ascent from the data draws nothing
        but the replicates.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        True shows a bar; a function is called with (done, total).

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 200))
    >>> X[:12, :20] += 3
    >>> found = discover(X, n_partitions=2, replicates=19, rng=0)
    >>> found.table["sizes"][0], found.n_significant
    ('18 + 12', 1)
    """
    matrix = as_matrix(X)
    warn_if_labels_leaked(matrix)
    n_partitions = check_count(n_partitions, "n_partitions", 1, MOST_PARTITIONS)
    replicates = check_count(replicates, "replicates", 0, MOST_REPLICATES)
    n_classes = check_count(n_classes, "n_classes", 2, MOST_CLASSES)
    least_size = _least_size(min_size, len(matrix.samples), n_classes)
    check_choice(search, "search", SEARCHES)
    is_sharp = check_choice(score, "score", SCORES) == "sharp"
    default_ranking = "strength" if is_sharp else "score"
    ranking = check_choice(default_ranking if rank_by is None else rank_by, "rank_by", RANKINGS)
    worker_count(n_jobs)
    root = root_seed(rng)

    n_samples = len(matrix.samples)
    searched = _searchable(matrix, with_sparse=not is_sharp)
    logs = _on_log_scale(matrix.by_gene[searched])
    genes = SortedGenes(logs)
    chosen = _starts(starts, matrix, logs, n_classes, least_size)
    needs_approach = is_sharp and chosen is None
    variances = np.nanvar(logs, axis=1)
    plan = Plan(
        n_classes=n_classes,
        least_size=least_size,
        search=search,
        by_strength=ranking == "strength",
        starts=chosen,
        scoring=Scoring.of(score, n_samples, genes.present),
        approach=Scoring.of("plain", n_samples, genes.present) if needs_approach else None,
        normal_scores=normal_scores(genes.cuts, genes.present),
        variances=variances / np.median(variances),
    )
    findings = list(islice(peel(plan, Pool(plan, genes, stream(root, 0))), n_partitions))

    p_values, null = np.full(len(findings), np.nan), np.empty((0, len(findings)))
    if findings and replicates and n_samples >= LEAST_SAMPLES_TO_TELL:
        rotations = Rotations.of(genes, plan.normal_scores)
        p_values, null = rotation_test(
            plan, rotations, findings, replicates, root, n_jobs, progress
        )

    labels = np.array([finding.labels for finding in findings], np.int64).reshape(-1, n_samples)
    traits = array_traits(logs, matrix.samples)
    links = associations(labels, matrix.sheet, traits, root)
    table = partition_table(findings, p_values, links)
    shares = np.reshape([firmness(finding, logs) for finding in findings], labels.shape)
    return Discovery(
        labels=pd.DataFrame(labels.T, matrix.samples, table.index),
        table=table,
        firmness=pd.DataFrame(shares.T, matrix.samples, table.index),
        associations=links,
        null=pd.DataFrame(null, columns=table.index),
        known=traits if matrix.sheet is None else pd.concat([matrix.sheet, traits], axis=1),
        evidence=tuple(evidence(finding, matrix, searched, logs) for finding in findings),
        search=search,
        replicates=replicates,
    )


def _least_size(min_size: int | None, n_samples: int, n_classes: int) -> int:
    if n_samples > MOST_SAMPLES:
        raise InputError(
            f"Class discovery takes {MOST_SAMPLES:,} samples at most, but X has {n_samples:,} "
            "rows. If those are genes, pass X.T."
        )
    default = 3 if n_samples >= 3 * n_classes else 2
    least_size = default if min_size is None else check_count(min_size, "min_size", 2)
    if n_samples < n_classes * least_size:
        raise InputError(
            f"{counted(n_samples, 'sample is', 'samples are')} too few for {n_classes} classes "
            f"of at least {least_size} each."
        )
    return least_size


def _searchable(matrix: Matrix, with_sparse: bool) -> Ints:
    """The genes that vary. Sparse ones separate classes by chance, and would drown the others."""
    values = matrix.by_gene
    searched = np.flatnonzero(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))
    if searched.size == 0:
        raise InputError("No gene varies between the samples, so they can't form classes.")
    missing = np.isnan(values)
    if not with_sparse:
        shares = missing.mean(axis=1)[searched]
        searched = searched[shares <= max(_MOST_MISSING, np.median(shares))]
    if (empty := np.flatnonzero(missing[searched].all(axis=0))).size:
        raise InputError(
            f"No gene that can be searched has a value in {listed(matrix.samples[empty])}. "
            f"Leave {'that sample' if empty.size == 1 else 'those samples'} out."
        )
    return searched


def _on_log_scale(values: Floats) -> Floats:
    """Scores rest on ranks, but starts and weights use variances, which need logarithms."""
    looks = apparent_scale(values)
    if looks == "ratios":
        return np.log(values)
    if looks == "linear":
        # Unlike a floor, this makes no ties of faint and negative intensities.
        return np.arcsinh(values / np.quantile(values[values > 0], 0.25))
    return values


def _starts(
    starts: Labels, matrix: Matrix, logs: Floats, n_classes: int, least_size: int
) -> Modules | Ints | None:
    if isinstance(starts, str) and starts in ("data", "random"):
        return Modules.of(logs) if starts == "data" else None
    if isinstance(starts, str) and (matrix.sheet is None or starts not in matrix.sheet):
        raise InputError(
            f"starts must be 'data', 'random', a partition or a sample column, not {starts!r}."
        )
    study = as_study(matrix, starts, least_size=least_size)
    if study.n_unlabelled:
        raise InputError(
            f"The starting partition has no class for {listed(matrix.samples[~study.labelled])}. "
            "Give those samples a class, or leave them out."
        )
    if len(study.labels) != n_classes:
        raise InputError(
            f"The starting partition has {len(study.labels)} classes ({listed(study.labels)}), "
            f"but n_classes is {n_classes}."
        )
    return study.codes[None].astype(np.uint8)
