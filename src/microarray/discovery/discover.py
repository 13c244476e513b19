"""Search for classes among samples that have no labels."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, as_study
from microarray.core.matrix import Expression, Matrix, as_matrix, warn_if_labels_leaked
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress, waiting, worker_count
from microarray.discovery.arrays import Arrays
from microarray.discovery.evidence import Partition, summarised
from microarray.discovery.gap import gap_p_values
from microarray.discovery.likeness import LEAST_GENES
from microarray.discovery.loose import LooseSearch
from microarray.discovery.markers import Markers
from microarray.discovery.partitions import is_new
from microarray.discovery.peeling import Finding, Plan, Pool, peel
from microarray.discovery.result import LEAST_SAMPLES_TO_TELL, LEVEL, Discovery
from microarray.discovery.score import SCORES, Scoring, normal_scores
from microarray.discovery.search import SEARCHES
from microarray.discovery.significance import Null, Rotations, listing_order, rotation_test
from microarray.discovery.starts import Modules, most_variable
from microarray.stats.permutations import Seed, root_seed, stream
from microcore.landscape import MOST_CLASSES
from microcore.tnom import SortedGenes

_PARTITIONS, MOST_PARTITIONS = 5, 100
MOST_REPLICATES = 100_000
RANKINGS = ("strength", "score")
# The sharp search takes this many variable genes. The others weigh too little to mark a class.
_MOST_GENES = 3000


def discover(
    X: Expression,
    *,
    n_partitions: int = _PARTITIONS,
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

    A search raises the surprise of the genes' TNoM scores from many starts, takes the local
    optimum whose classes stand apart best, removes its genes, and goes on. A second one finds
    classes that many genes mark loosely. The p-values come from both searches on rotations of the
    data, which keep the correlation between genes and can hold no classes. A significant partition
    counts as classes only if there is a gap between its sides. Each array's level and spread are
    taken out first, and outlying arrays are named and take no part.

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
        It takes the values as they are, and looks for no loose classes.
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
    is_sharp = check_choice(score, "score", SCORES) == "sharp"
    default_ranking = "strength" if is_sharp else "score"
    ranking = check_choice(default_ranking if rank_by is None else rank_by, "rank_by", RANKINGS)
    worker_count(n_jobs)
    settings = _Settings(
        n_partitions=n_partitions,
        n_classes=n_classes,
        least_size=least_size,
        search=check_choice(search, "search", SEARCHES),
        score=score,
        by_strength=ranking == "strength",
        starts=_starts(starts, matrix, n_classes, least_size),
        replicates=replicates if len(matrix.samples) >= LEAST_SAMPLES_TO_TELL else 0,
        root=root_seed(rng),
        n_jobs=n_jobs,
        progress=progress,
    )
    with waiting(progress, "Levelling"):
        arrays = Arrays.of(matrix, as_given=not is_sharp)
    has_room = np.count_nonzero(~arrays.odd) >= n_classes * least_size
    if not has_room or not isinstance(settings.starts, str):
        arrays = replace(arrays, odd=np.zeros_like(arrays.odd))

    found = splits = _search(arrays, settings)
    if n_classes > 2 and settings.replicates:
        # Whether there are classes at all is one question, with one answer.
        origin = settings.starts if isinstance(settings.starts, str) else "data"
        default = _least_size(min_size, len(matrix.samples), 2)
        two = settings._replace(n_classes=2, least_size=default, starts=origin)
        splits = _search(arrays, two._replace(n_partitions=_PARTITIONS))
        least = min((split.p_value for split in splits), default=1.0)
        found = [partition._replace(p_value=max(partition.p_value, least)) for partition in found]
    with waiting(progress, "Describing"):
        tables = summarised(found, arrays, settings.root)
    return Discovery(
        **tables,
        p_value=min((split.p_value for split in splits), default=np.nan),
        has_gap=any(split.p_value <= LEVEL and split.gap_p_value <= LEVEL for split in splits),
        search=search,
        replicates=replicates,
    )


class _Settings(NamedTuple):
    n_partitions: int
    n_classes: int
    least_size: int
    search: str
    score: str
    by_strength: bool
    starts: str | Ints
    replicates: int
    root: int
    n_jobs: int | None
    progress: Progress


def _search(arrays: Arrays, settings: _Settings) -> list[Partition]:
    """Both kinds of class in one list without near-copies."""
    values, is_sharp = arrays.values[:, ~arrays.odd], settings.score == "sharp"
    with waiting(settings.progress, "Searching"):
        searched = most_variable(values, _MOST_GENES) if is_sharp else np.arange(len(values))
        genes = SortedGenes(values[searched])
        plan = _plan(genes, settings)
        pool = Pool(plan, genes, stream(settings.root, 0))
        rounds = list(islice(peel(plan, pool), settings.n_partitions))
        loose, clusters = _loose_classes(values, plan, pool)
        findings = rounds + clusters
        is_tested = findings and settings.replicates
        rotations = Rotations.of(genes, plan.normal_scores) if is_tested else None

    p_values, nulls = np.full(len(findings), np.nan), np.empty((0, len(findings)))
    if rotations:
        gene_sets = [finding.used for finding in rounds if finding.used is not None]
        null = Null(plan, rotations, gene_sets, loose, settings.root)
        p_values, nulls = rotation_test(
            null, findings, settings.replicates, settings.n_jobs, settings.progress
        )
    merits = np.array([finding.merit for finding in findings])
    # Peeling's order stands, since each round's test rests on the rounds before it.
    merits[: len(rounds)] = np.minimum.accumulate(merits[: len(rounds)])
    order = listing_order(p_values, merits, len(rounds))
    p_values[order] = np.maximum.accumulate(p_values[order])

    caller = Markers(genes.values)
    ranked: list[Partition] = []
    for number in order:
        finding = findings[number]
        markers = [searched[best] for best in finding.assessment.best_genes]
        labels = finding.assessment.labels
        if plan.calls_anew:
            labels = caller.called_anew(labels, plan.least_size)
        labels = arrays.with_odd(labels, np.concatenate(markers))
        if is_new(labels, [partition.labels for partition in ranked], plan.n_classes):
            kind = "loose" if finding.used is None else settings.score
            gap = max(gap_p_values(genes.values, labels[~arrays.odd]).values())
            ranked.append(
                Partition(labels, kind, markers, finding, p_values[number], gap, nulls[:, number])
            )
        if len(ranked) == settings.n_partitions:
            break
    return ranked


def _loose_classes(
    values: Floats, plan: Plan, pool: Pool
) -> tuple[LooseSearch | None, list[Finding]]:
    """They are sought with the default score, ranking and starts."""
    if not (plan.calls_anew and isinstance(plan.starts, Modules) and len(values) >= LEAST_GENES):
        return None, []
    search = LooseSearch.of(values, plan.n_classes, plan.least_size)
    partitions, strengths = search.partitions()
    if len(partitions) == 0:
        return search, []
    everything = np.ones(len(plan.variances), dtype=bool)
    return search, list(map(Finding, pool.assessor.assess(partitions, everything, None), strengths))


def _plan(genes: SortedGenes, settings: _Settings) -> Plan:
    n_samples, variances = genes.order.shape[1], np.nanvar(genes.values, axis=1)
    starts: Modules | Ints | None
    if isinstance(settings.starts, str):
        starts = Modules.of(genes.values) if settings.starts == "data" else None
    else:
        starts = settings.starts
    needs_approach = settings.score == "sharp" and starts is None
    return Plan(
        n_classes=settings.n_classes,
        least_size=settings.least_size,
        search=settings.search,
        by_strength=settings.by_strength,
        calls_anew=settings.by_strength and settings.score == "sharp",
        starts=starts,
        scoring=Scoring.of(settings.score, n_samples, genes.present),
        approach=Scoring.of("plain", n_samples, genes.present) if needs_approach else None,
        normal_scores=normal_scores(genes.cuts, genes.present),
        variances=variances / np.median(variances),
    )


def _least_size(min_size: int | None, n_samples: int, n_classes: int) -> int:
    default = 3 if n_samples >= 3 * n_classes else 2
    least_size = default if min_size is None else check_count(min_size, "min_size", 2)
    if n_samples < n_classes * least_size:
        raise InputError(
            f"{counted(n_samples, 'sample is', 'samples are')} too few for {n_classes} classes "
            f"of at least {least_size} each."
        )
    return least_size


def _starts(starts: Labels, matrix: Matrix, n_classes: int, least_size: int) -> str | Ints:
    if isinstance(starts, str) and starts in ("data", "random"):
        return starts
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
