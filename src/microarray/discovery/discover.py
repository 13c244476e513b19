"""Search for classes among samples that have no labels, and tabulate the evidence for each."""

from dataclasses import replace
from itertools import islice, repeat
from typing import Any, cast

import numpy as np
import pandas as pd

from microarray.clustering.items import centred, unit_length
from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, as_study
from microarray.core.matrix import Expression, Matrix, as_matrix, warn_if_labels_leaked
from microarray.core.options import check_choice, check_count
from microarray.core.parallel import Progress, waiting, worker_count
from microarray.discovery.arrays import SEARCHED_SAMPLES, Arrays, without
from microarray.discovery.associations import associations
from microarray.discovery.loose import LEAST_GENES, LooseSearch
from microarray.discovery.markers import Markers
from microarray.discovery.partitions import comparisons, is_new, members
from microarray.discovery.peeling import Finding, Plan, Pool, peel
from microarray.discovery.result import (
    LEAST_SAMPLES_TO_TELL,
    LEAST_SAMPLES_TO_TRUST,
    LEVEL,
    Discovery,
    Evidence,
)
from microarray.discovery.score import SCORES, Scoring, Support
from microarray.discovery.search import SEARCHES, most_variable
from microarray.discovery.significance import (
    Null,
    Rotations,
    gap_p_values,
    listing_order,
    rotation_test,
)
from microarray.stats.permutations import Draws, Seed, root_seed, stream
from microarray.stats.sequential import USUAL_DRAWS, SequentialTest
from microcore.landscape import MOST_CLASSES
from microcore.tnom import SortedGenes

_PARTITIONS, MOST_PARTITIONS = 5, 100
MOST_REPLICATES = 100_000
RANKINGS = ("strength", "score")
# The sharp search takes this many variable genes. The others weigh too little to mark a class.
_MOST_GENES = 3000
# Of a class's 20 best genes. With fewer, it is marked by what it lacks.
_LEAST_RAISED = 3
_COLUMNS: dict[str, Any] = {
    "sizes": object,
    "surprise": float,
    "threshold": int,
    "n_genes": int,
    "score": float,
    "separation": float,
    "strength": float,
    "p_value": float,
    "gap_p_value": float,
}


def discover(
    X: Expression | Arrays,
    *,
    n_partitions: int = _PARTITIONS,
    n_classes: int = 2,
    search: str = "ascent",
    replicates: int | None = None,
    score: str = "sharp",
    rank_by: str | None = None,
    starts: Labels = "data",
    min_size: int | None = None,
    max_samples: int = SEARCHED_SAMPLES,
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
    replicates : int, optional
        Rotations for the p-values; 0 skips the test. It stops early once p is plainly over 0.1.
        By default there are up to 99, and a partition that beats the first 39 gets p = 0.025.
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
    max_samples : int
        Of a larger study, so many random samples are searched and tested. Each of the others then
        joins the class that it is nearest to. Raise it, up to 5,000, to find very rare classes.
        With `min_size` or a starting partition, all samples are searched.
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
    matrix = X.whole if isinstance(X, Arrays) else as_matrix(X)
    warn_if_labels_leaked(matrix)
    n_partitions = check_count(n_partitions, "n_partitions", 1, MOST_PARTITIONS)
    stopping = SequentialTest(USUAL_DRAWS, ends_unbeaten=True)
    if replicates is not None:
        stopping = SequentialTest(check_count(replicates, "replicates", 0, MOST_REPLICATES))
    n_classes = check_count(n_classes, "n_classes", 2, MOST_CLASSES)
    least_size = _least_size(min_size, len(matrix.samples), n_classes)
    is_sharp = check_choice(score, "score", SCORES) == "sharp"
    default_ranking = "strength" if is_sharp else "score"
    ranking = check_choice(default_ranking if rank_by is None else rank_by, "rank_by", RANKINGS)
    worker_count(n_jobs)
    check_choice(search, "search", SEARCHES)
    origin = _starts(starts, matrix, n_classes, least_size)
    size = check_count(max_samples, "max_samples", max(LEAST_SAMPLES_TO_TRUST, 3 * n_classes))
    if needs_all := min_size is not None or not isinstance(origin, str):
        size = len(matrix.samples)
    is_tested = stopping.planned and len(matrix.samples) >= LEAST_SAMPLES_TO_TELL
    test = Draws(stopping.planned if is_tested else 0, root_seed(rng), n_jobs, progress)
    with waiting(progress, "Normalising"):
        is_ready = isinstance(X, Arrays) and is_sharp and (X.searched.all() or not needs_all)
        arrays = cast(Arrays, X) if is_ready else Arrays.of(matrix, size, as_given=not is_sharp)
        if np.count_nonzero(~arrays.odd) < n_classes * least_size or not isinstance(origin, str):
            arrays = replace(arrays, odd=np.zeros_like(arrays.odd))
        values = without(arrays.values, arrays.odd)
        genes = most_variable(values, _MOST_GENES if is_sharp else len(values))
        by_strength = ranking == "strength"
        plan = Plan(values[genes], n_classes, least_size, search, score, by_strength, origin)
        del values

    found = splits = _search(arrays, genes, plan, n_partitions, stopping, test)
    if n_classes > 2 and is_tested:
        # Whether there are classes at all is one question, with one answer.
        two = replace(
            plan,
            n_classes=2,
            least_size=_least_size(min_size, len(matrix.samples), 2),
            origin=origin if isinstance(origin, str) else "data",
        )
        splits = _search(arrays, genes, two, _PARTITIONS, stopping, test)
        least = min((split.p_value for split in splits), default=1.0)
        found = [finding._replace(p_value=max(finding.p_value, least)) for finding in found]
    with waiting(progress, "Describing"):
        return Discovery(
            **summarised(found, arrays, score, test.rng),
            p_value=min((split.p_value for split in splits), default=np.nan),
            has_gap=any(split.p_value <= LEVEL and split.gap_p_value <= LEVEL for split in splits),
            search=search,
            replicates=stopping.planned,
            n_searched=len(arrays.matrix.samples),
        )


def _search(
    arrays: Arrays, genes: Ints, plan: Plan, most: int, stopping: SequentialTest, test: Draws
) -> list[Finding]:
    """Both kinds of class in one list without near-copies, with a class for every array."""
    with waiting(test.progress, "Searching"):
        pool, loose = Pool(plan, plan.values, stream(test.rng, 0)), None
        findings = list(islice(peel(plan, pool), most))
        n_rounds = len(findings)
        # Loose classes are sought with the default score, ranking and starts.
        if plan.reassigns and plan.modules and len(arrays.values) >= LEAST_GENES:
            loose = LooseSearch.of(
                without(arrays.values, arrays.odd), plan.n_classes, plan.least_size
            )
            clusters, strengths = loose.partitions()
            seen = pool.assessor.assess(clusters, plan.all_genes, None) if len(clusters) else []
            findings += map(Finding, seen, strengths, strengths, repeat(plan.all_genes))

    p_values, nulls = np.full(len(findings), np.nan), np.empty((0, len(findings)))
    if findings and test.permutations:
        gene_sets = [finding.used for finding in findings[:n_rounds]]
        null = Null(plan, Rotations.of(pool.genes), gene_sets, loose)
        p_values, nulls = rotation_test(findings, null, stopping, test)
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


def summarised(found: list[Finding], arrays: Arrays, score: str, root: int) -> dict[str, Any]:
    """The tables of a `Discovery`, from the partitions in their final order."""
    matrix, genes = arrays.whole, SortedGenes(arrays.values)
    everything = left = np.ones(len(arrays.values), dtype=bool)
    partitions = np.empty((len(found), len(matrix.samples)), np.int64)
    firmness, rows, evidence = np.empty(partitions.shape), [], []
    for number, finding in enumerate(found):
        (labels, separation, _, best_genes), route = finding.assessment, finding.route
        best = pd.unique(np.concatenate(best_genes))
        every, values = arrays.labels_of_all(labels), arrays.values_of_all(best)
        places = [pd.Index(best).get_indexer(own) for own in best_genes]
        firmness[number] = _firmness(every, places, values)
        every = partitions[number] = _by_size(every, values[places[0][:1]])
        labels = every[arrays.searched]
        kind = score if route else "loose"
        supports = _supports(genes, labels, kind, left if route else everything)
        supporting = np.any([support.genes for support in supports], axis=0)
        left = left & ~supporting if route else left
        surprise = np.mean([support.surprise for support in supports])
        trace = route.trace if route else np.array([surprise])
        sizes, threshold = np.bincount(every), max(support.threshold for support in supports)
        support = " + ".join(map(str, sizes)), surprise, threshold, supporting.sum()
        scores = route.score if route else surprise, separation, finding.strength
        rows.append((*support, *scores, finding.p_value, finding.gap_p_value, None, kind))
        markers = _markers(every, best, values, arrays)
        table = _gene_table(labels, supports, arrays)
        evidence.append(Evidence(table, *markers, trace, list(finding.rivals)))

    numbers = pd.RangeIndex(len(found), name="partition")
    links = associations(partitions, matrix.sheet, arrays.traits, root)
    closest = links[links["follows"]].drop_duplicates("partition").set_index("partition")
    table = pd.DataFrame(rows, numbers, [*_COLUMNS, "follows", "kind"]).astype(_COLUMNS)
    return {
        "labels": pd.DataFrame(partitions.T, matrix.samples, numbers),
        "table": table.assign(follows=closest["column"].reindex(numbers)),
        "firmness": pd.DataFrame(firmness.T, matrix.samples, numbers),
        "associations": links,
        "null": pd.DataFrame(dict(enumerate(finding.null for finding in found)), columns=numbers),
        "known": pd.concat([matrix.sheet, arrays.traits], axis=1),
        "evidence": tuple(evidence),
        "odd_arrays": arrays.matrix.samples[arrays.odd],
    }


def class_markers(labels: Ints, arrays: Arrays) -> list[pd.DataFrame]:
    """For each class, the genes that tell it from the rest; the raised ones, if it has such."""
    genes, everything = SortedGenes(arrays.values), np.ones(len(arrays.values), dtype=bool)
    tables = []
    for code in range(labels.max() + 1):
        in_class = labels == code
        supporting = ~everything
        if not in_class.all():
            supporting = _supports(genes, in_class.astype(int), "plain", everything)[0].genes
        table = _best_first(_genes_of(in_class, supporting, [f"not {code}", code], arrays), arrays)
        is_raised = (table["higher_in"] == code).to_numpy()
        tables.append(table[is_raised] if is_raised[:20].sum() >= _LEAST_RAISED else table)
    return tables


def _by_size(labels: Ints, marker: Floats) -> Ints:
    """Number the classes from the largest. Among equals, the one lower in `marker` is first."""
    sizes = np.bincount(labels)
    levels = np.bincount(labels, np.nansum(marker, axis=0))
    return np.lexsort((levels, -sizes)).argsort()[labels]


def _classes(labels: Ints) -> Bools:
    return comparisons(labels[None], int(labels.max()) + 1)[0]


def _supports(genes: SortedGenes, labels: Ints, kind: str, used: Bools) -> list[Support]:
    """For each class. All thresholds count, but for a sharp class that has genes within its cap."""
    classes, n, supports = _classes(labels), len(labels), []
    for tnom, in_class in zip(genes.scores(classes), classes, strict=True):
        size = int(min(in_class.sum(), n - in_class.sum()))
        for score in ("sharp", "plain") if kind == "sharp" else ("plain",):
            support = Scoring.of(score, n, genes.present, size).support(tnom, used, in_class)
            if support.surprise > 0:
                break
        supports.append(support)
    return supports


def _markers(
    labels: Ints, genes: Ints, values: Floats, arrays: Arrays
) -> tuple[pd.DataFrame, Ints]:
    """Samples × those genes, and the class that each is highest in."""
    names = arrays.matrix.genes[arrays.genes[genes]]
    classes = members(labels[None], int(labels.max()) + 1)[0]
    highest = (centred(values, 0) @ classes.T / classes.sum(axis=1)).argmax(axis=1)
    return pd.DataFrame(values.T, arrays.whole.samples, names), highest


def _firmness(labels: Ints, markers: list[Ints], logs: Floats) -> Floats:
    """By sample: the share of the best genes, among those that it has, that call it right.

    With more than two classes, these are the genes of the sample's own class against the rest.
    """
    classes, shares = _classes(labels), np.full(len(labels), np.nan)
    for in_class, genes in zip(classes, markers, strict=True):
        values = logs[genes]
        _, threshold, higher, _ = SortedGenes(values).scan(in_class)
        votes = ~np.isnan(values - threshold[:, None])
        right = ((values > threshold[:, None]) == (higher[:, None] == in_class)) & votes
        judged = votes.any(axis=0) & (in_class | (len(classes) == 1))
        np.divide(right.sum(axis=0), votes.sum(axis=0), out=shares, where=judged)
    return shares


def _gene_table(labels: Ints, supports: list[Support], arrays: Arrays) -> pd.DataFrame:
    classes = _classes(labels)
    if len(classes) == 1:
        return _best_first(_genes_of(classes[0], supports[0].genes, [0, 1], arrays), arrays)
    parts = [
        _genes_of(in_class, support.genes, [f"not {code}", code], arrays).assign(target=code)
        for code, (in_class, support) in enumerate(zip(classes, supports, strict=True))
    ]
    return _best_first(pd.concat(parts), arrays)


def _genes_of(in_class: Bools, genes: Bools, sides: list[Any], arrays: Arrays) -> pd.DataFrame:
    scan = SortedGenes(arrays.in_given_units(genes)).scan(in_class)
    columns = {
        "tnom": scan.score.astype(np.int64),
        "threshold": scan.threshold,
        "higher_in": np.array([*sides, None], dtype=object)[scan.higher],
        "log_p": scan.log_p.round(9),  # Equal p-values differ in their last bits, by system.
        "closeness": np.abs(unit_length(centred(arrays.values[genes], 0)) @ in_class),
    }
    return pd.DataFrame(columns, arrays.genes[genes])


def _best_first(table: pd.DataFrame, arrays: Arrays) -> pd.DataFrame:
    """TNoM ties a lot, so the correlation with the class decides among equals."""
    table = table.sort_values(["log_p", "closeness"], ascending=[True, False])
    table = table[~table.index.duplicated()].drop(columns=["log_p", "closeness"])
    return table.set_axis(arrays.matrix.genes[table.index.to_numpy()])
