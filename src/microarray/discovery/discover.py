"""Search for classes among samples that have no labels."""

from dataclasses import replace
from itertools import islice, repeat
from typing import cast

import numpy as np

from microarray.core.arrays import Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, as_study
from microarray.core.matrix import Expression, Matrix, as_matrix, warn_if_labels_leaked
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress, waiting, worker_count
from microarray.discovery.arrays import Arrays
from microarray.discovery.evidence import summarised
from microarray.discovery.gap import gap_p_values
from microarray.discovery.loose import LEAST_GENES, LooseSearch
from microarray.discovery.markers import Markers
from microarray.discovery.partitions import is_new
from microarray.discovery.peeling import Finding, Plan, Pool, peel
from microarray.discovery.result import LEAST_SAMPLES_TO_TELL, LEVEL, Discovery
from microarray.discovery.score import SCORES
from microarray.discovery.search import SEARCHES
from microarray.discovery.significance import Null, Rotations, listing_order, rotation_test
from microarray.discovery.starts import most_variable
from microarray.stats.permutations import Draws, Seed, root_seed, stream
from microcore.landscape import MOST_CLASSES

_PARTITIONS, MOST_PARTITIONS = 5, 100
MOST_REPLICATES = 100_000
RANKINGS = ("strength", "score")
# The sharp search takes this many variable genes. The others weigh too little to mark a class.
_MOST_GENES = 3000


def discover(
    X: Expression | Arrays,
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
    matrix = X.matrix if isinstance(X, Arrays) else as_matrix(X)
    warn_if_labels_leaked(matrix)
    n_partitions = check_count(n_partitions, "n_partitions", 1, MOST_PARTITIONS)
    replicates = check_count(replicates, "replicates", 0, MOST_REPLICATES)
    n_classes = check_count(n_classes, "n_classes", 2, MOST_CLASSES)
    least_size = _least_size(min_size, len(matrix.samples), n_classes)
    is_sharp = check_choice(score, "score", SCORES) == "sharp"
    default_ranking = "strength" if is_sharp else "score"
    ranking = check_choice(default_ranking if rank_by is None else rank_by, "rank_by", RANKINGS)
    worker_count(n_jobs)
    check_choice(search, "search", SEARCHES)
    origin = _starts(starts, matrix, n_classes, least_size)
    is_tested = replicates and len(matrix.samples) >= LEAST_SAMPLES_TO_TELL
    test = Draws(replicates if is_tested else 0, root_seed(rng), n_jobs, progress)
    with waiting(progress, "Normalising"):
        is_ready = isinstance(X, Arrays) and is_sharp
        arrays = cast(Arrays, X) if is_ready else Arrays.of(matrix, as_given=not is_sharp)
        if np.count_nonzero(~arrays.odd) < n_classes * least_size or not isinstance(origin, str):
            arrays = replace(arrays, odd=np.zeros_like(arrays.odd))
        values = arrays.values[:, ~arrays.odd]
        genes = most_variable(values, _MOST_GENES if is_sharp else len(values))
        by_strength = ranking == "strength"
        plan = Plan(values[genes], n_classes, least_size, search, score, by_strength, origin)

    found = splits = _search(arrays, genes, plan, n_partitions, test)
    if n_classes > 2 and is_tested:
        # Whether there are classes at all is one question, with one answer.
        two = replace(
            plan,
            n_classes=2,
            least_size=_least_size(min_size, len(matrix.samples), 2),
            origin=origin if isinstance(origin, str) else "data",
        )
        splits = _search(arrays, genes, two, _PARTITIONS, test)
        least = min((split.p_value for split in splits), default=1.0)
        found = [finding._replace(p_value=max(finding.p_value, least)) for finding in found]
    with waiting(progress, "Describing"):
        return Discovery(
            **summarised(found, arrays, score, test.rng),
            p_value=min((split.p_value for split in splits), default=np.nan),
            has_gap=any(split.p_value <= LEVEL and split.gap_p_value <= LEVEL for split in splits),
            search=search,
            replicates=replicates,
        )


def _search(arrays: Arrays, genes: Ints, plan: Plan, most: int, test: Draws) -> list[Finding]:
    """Both kinds of class in one list without near-copies, with a class for every array."""
    with waiting(test.progress, "Searching"):
        pool, loose = Pool(plan, plan.values, stream(test.rng, 0)), None
        findings = list(islice(peel(plan, pool), most))
        n_rounds = len(findings)
        # Loose classes are sought with the default score, ranking and starts.
        if plan.reassigns and plan.modules and len(arrays.values) >= LEAST_GENES:
            loose = LooseSearch.of(arrays.values[:, ~arrays.odd], plan.n_classes, plan.least_size)
            clusters, strengths = loose.partitions()
            seen = pool.assessor.assess(clusters, plan.all_genes, None) if len(clusters) else []
            findings += map(Finding, seen, strengths, strengths, repeat(plan.all_genes))

    p_values, nulls = np.full(len(findings), np.nan), np.empty((0, len(findings)))
    if findings and test.permutations:
        gene_sets = [finding.used for finding in findings[:n_rounds]]
        null = Null(plan, Rotations.of(pool.genes), gene_sets, loose)
        p_values, nulls = rotation_test(findings, null, test)
    merits = np.array([finding.merit for finding in findings])
    # Peeling's order stands, since each round's test rests on the rounds before it.
    merits[:n_rounds] = np.minimum.accumulate(merits[:n_rounds])
    order = listing_order(p_values, merits, n_rounds)
    p_values[order] = np.maximum.accumulate(p_values[order])

    markers = Markers(plan.values)
    ranked: list[Finding] = []
    for number in order:
        found = findings[number].assessment
        labels = found.labels
        if plan.reassigns:
            labels = markers.reassigned(labels, plan.least_size)
        best_genes = [genes[best] for best in found.best_genes]
        labels = arrays.with_odd(labels, np.concatenate(best_genes))
        if is_new(labels, [finding.assessment.labels for finding in ranked], plan.n_classes):
            finding = findings[number]._replace(
                assessment=found._replace(labels=labels, best_genes=best_genes),
                p_value=p_values[number],
                gap_p_value=max(gap_p_values(plan.values, labels[~arrays.odd]).values()),
                null=nulls[:, number],
            )
            ranked.append(finding)
        if len(ranked) == most:
            break
    return ranked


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
