"""From the partitions that were found to their tables, on all genes and all samples."""

from typing import Any

import numpy as np
import pandas as pd

from microarray.clustering.items import centred, unit_length
from microarray.core.arrays import Bools, Floats, Ints
from microarray.discovery.arrays import Arrays
from microarray.discovery.associations import associations
from microarray.discovery.partitions import comparisons, members
from microarray.discovery.peeling import Finding
from microarray.discovery.result import Evidence
from microarray.discovery.score import Scoring, Support
from microcore.tnom import SortedGenes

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


def summarised(found: list[Finding], arrays: Arrays, score: str, root: int) -> dict[str, Any]:
    """The tables of a `Discovery`, from the partitions in their final order."""
    matrix, genes = arrays.matrix, SortedGenes(arrays.values)
    everything = left = np.ones(len(arrays.values), dtype=bool)
    partitions = np.empty((len(found), len(matrix.samples)), np.int64)
    firmness, rows, evidence = np.empty(partitions.shape), [], []
    for number, finding in enumerate(found):
        (labels, separation, _, best_genes), route = finding.assessment, finding.route
        firmness[number] = _firmness(labels, best_genes, arrays.values)
        labels = partitions[number] = _by_size(labels, arrays.values[best_genes[0][:1]])
        kind = score if route else "loose"
        supports = _supports(genes, labels, kind, left if route else everything)
        supporting = np.any([support.genes for support in supports], axis=0)
        left = left & ~supporting if route else left
        surprise = np.mean([support.surprise for support in supports])
        trace = route.trace if route else np.array([surprise])
        sizes, threshold = np.bincount(labels), max(support.threshold for support in supports)
        support = " + ".join(map(str, sizes)), surprise, threshold, supporting.sum()
        scores = route.score if route else surprise, separation, finding.strength
        rows.append((*support, *scores, finding.p_value, finding.gap_p_value, None, kind))
        markers = _markers(labels, pd.unique(np.concatenate(best_genes)), arrays)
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
        "odd_arrays": matrix.samples[arrays.odd],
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


def _markers(labels: Ints, genes: Ints, arrays: Arrays) -> tuple[pd.DataFrame, Ints]:
    """Samples × those genes, and the class that each is highest in."""
    values, names = arrays.values[genes], arrays.matrix.genes[arrays.genes[genes]]
    classes = members(labels[None], int(labels.max()) + 1)[0]
    highest = (centred(values, 0) @ classes.T / classes.sum(axis=1)).argmax(axis=1)
    return pd.DataFrame(values.T, arrays.matrix.samples, names), highest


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
