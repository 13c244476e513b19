"""From the rounds of a search to named tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.matrix import Matrix
from microarray.discovery.partitions import comparisons, members
from microarray.discovery.peeling import Finding
from microarray.discovery.result import Evidence
from microcore.tnom import SortedGenes

_COLUMNS: dict[str, Any] = {
    "sizes": object,
    "surprise": float,
    "threshold": int,
    "n_genes": int,
    "score": float,
    "separation": float,
    "strength": float,
}


def partition_table(
    findings: Sequence[Finding], p_values: Floats, links: pd.DataFrame
) -> pd.DataFrame:
    """One row per partition."""
    rows = [
        (
            " + ".join(map(str, np.bincount(finding.labels))),
            np.mean([support.surprise for support in finding.supports]),
            max(support.threshold for support in finding.supports),
            np.any([support.genes for support in finding.supports], axis=0).sum(),
            finding.summit.route.score,
            finding.summit.separation,
            finding.summit.strength,
        )
        for finding in findings
    ]
    numbers = pd.RangeIndex(len(rows), name="partition")
    table = pd.DataFrame(rows, numbers, list(_COLUMNS)).astype(_COLUMNS)
    closest = links[links["follows"]].drop_duplicates("partition").set_index("partition")
    return table.assign(p_value=p_values, follows=closest["column"].reindex(numbers))


def evidence(finding: Finding, matrix: Matrix, searched: Ints, logs: Floats) -> Evidence:
    """`searched` are the columns of `matrix` that the rows of `logs` were made from."""
    markers = pd.unique(np.concatenate(finding.summit.best_genes))
    classes = members(finding.labels[None], int(finding.labels.max()) + 1)[0]
    centred = np.nan_to_num(logs[markers] - np.nanmean(logs[markers], axis=1, keepdims=True))
    return Evidence(
        _gene_table(finding, matrix, searched),
        pd.DataFrame(logs[markers].T, matrix.samples, matrix.genes[searched[markers]]),
        (centred @ classes.T / classes.sum(axis=1)).argmax(axis=1),
        finding.summit.route.trace,
        finding.rivals,
    )


def firmness(finding: Finding, logs: Floats) -> Floats:
    """By sample: the share of the best genes, among those that it has, that call it right.

    With more than two classes, these are the genes of the sample's own class against the rest.
    """
    labels = finding.summit.route.labels
    classes = comparisons(labels[None], int(labels.max()) + 1)[0]
    shares = np.full(len(labels), np.nan)
    for in_class, genes in zip(classes, finding.summit.best_genes, strict=True):
        values = logs[genes]
        _, threshold, higher, _ = SortedGenes(values).scan(in_class)
        votes = ~np.isnan(values - threshold[:, None])
        right = ((values > threshold[:, None]) == (higher[:, None] == in_class)) & votes
        judged = votes.any(axis=0) & (in_class | (len(classes) == 1))
        np.divide(right.sum(axis=0), votes.sum(axis=0), out=shares, where=judged)
    return shares


def _gene_table(finding: Finding, matrix: Matrix, searched: Ints) -> pd.DataFrame:
    classes = comparisons(finding.labels[None], int(finding.labels.max()) + 1)[0]
    parts = []
    for code, (in_class, support) in enumerate(zip(classes, finding.supports, strict=True)):
        genes = searched[support.genes]
        scan = SortedGenes(matrix.values[:, genes].T).scan(in_class)
        sides = [0, 1, None] if len(classes) == 1 else [f"not {code}", code, None]
        columns = {
            "tnom": scan.score.astype(np.int64),
            "threshold": scan.threshold,
            "higher_in": np.array(sides, dtype=object)[scan.higher],
            "log_p": scan.log_p,
        }
        parts.append(pd.DataFrame(columns | ({"target": code} if len(classes) > 1 else {}), genes))
    table = pd.concat(parts).sort_values("log_p", kind="stable").drop(columns="log_p")
    table = table[~table.index.duplicated()]
    return table.set_axis(matrix.genes[table.index.to_numpy()])
