"""What `discover` returns, and its tables from the rounds of the search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted
from microarray.core.matrix import Matrix
from microarray.core.options import check_count
from microarray.core.results import Result
from microarray.discovery.partitions import comparisons, members
from microarray.discovery.peeling import Finding
from microcore.tnom import SortedGenes

LEVEL = 0.05
# With fewer samples the test has no power to speak of.
LEAST_SAMPLES_TO_TELL = 10
# With fewer, it misses even a class as plain as a cell lineage about half the time.
LEAST_SAMPLES_TO_TRUST = 20
_COLUMNS: dict[str, Any] = {
    "sizes": object,
    "surprise": float,
    "threshold": int,
    "n_genes": int,
    "score": float,
    "separation": float,
    "strength": float,
}


class Evidence(NamedTuple):
    """What lies behind one partition."""

    genes: pd.DataFrame  # those that support it
    markers: pd.DataFrame  # samples × its best genes
    marker_classes: Ints  # the class that each marker is highest in
    trace: Floats  # the score over time, on the way to it
    rivals: list[Floats]  # and on the way to the other local optima of its round


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(Result):
    """Partitions of the samples, numbered from 0 in the order in which they were found.

    Attributes
    ----------
    labels : DataFrame of shape (n_samples, n_partitions)
        Each sample's class. Class 0 is the largest.
    table : DataFrame
        One row per partition. ``n_genes`` genes make ``threshold`` errors or fewer, which has
        the binomial ``surprise``. ``score`` is what the search raised. ``separation`` is under 0
        for a cut of a smooth gradient; ``strength`` weighs it by score and variance.
        ``p_value`` allows for the search and never falls down the table; it is NaN without a
        test. ``follows`` names the known column that the partition is closest to, if one is close.
    firmness : DataFrame of shape (n_samples, n_partitions)
        The share of the partition's best genes whose threshold puts the sample in its class.
    associations : DataFrame
        Each partition against each column of the sample sheet, and against the arrays'
        brightness, spread and missing values: ``association`` from 0 to 1, ``p_value``,
        ``follows`` and a ``detail`` in words.
    null : DataFrame of shape (replicates run, n_partitions)
        The best strength, or score if partitions are ranked by that, in each replicate.
    """

    labels: pd.DataFrame
    table: pd.DataFrame
    firmness: pd.DataFrame
    associations: pd.DataFrame
    null: pd.DataFrame
    known: pd.DataFrame  # the columns that `associations` speaks of
    evidence: tuple[Evidence, ...]
    search: str
    replicates: int

    def genes(self, partition: int = 0) -> pd.DataFrame:
        """The genes that support a partition, best first: ``tnom``, ``threshold``, ``higher_in``.

        They have no p-values, since the partition was chosen to suit them. With more than two
        classes, ``target`` is the class that the gene tells from the rest.
        """
        return self.evidence_for(partition).genes.copy()

    def evidence_for(self, partition: int) -> Evidence:
        """The genes and the traces of a partition."""
        if not self.evidence:
            raise InputError("The search found no partition.")
        return self.evidence[check_count(partition, "partition", 0, len(self.evidence) - 1)]

    @property
    def n_significant(self) -> int:
        """How many partitions, which are the first ones, have p ≤ 0.05."""
        return int(np.count_nonzero(self.table["p_value"] <= LEVEL))

    @property
    def verdict(self) -> str:
        """One of "classes", "no classes", "too few samples" and "not tested"."""
        if self.n_significant:
            return "classes"
        if len(self.labels) < LEAST_SAMPLES_TO_TELL:
            return "too few samples"
        if 1 / (self.replicates + 1) > LEVEL:
            return "not tested"
        return "too few samples" if len(self.labels) < LEAST_SAMPLES_TO_TRUST else "no classes"

    @property
    def answer(self) -> str:
        """The verdict in a sentence or two."""
        n_samples, n_found = len(self.labels), len(self.table)
        caution = " The partitions listed are candidates, not findings." if n_found else ""
        if self.verdict == "classes":
            return (
                f"The {n_samples:,} samples fall into classes: {self.n_significant} of "
                f"{counted(n_found, 'partition')} stood out from data without classes "
                f"(p ≤ {LEVEL}, allowing for the search)."
            )
        if self.verdict == "too few samples":
            return f"{n_samples} samples are too few to tell whether they form classes.{caution}"
        if self.verdict == "not tested":
            return f"There was no test for classes, which takes 19 replicates or more.{caution}"
        least = f" (p = {self.table['p_value'].iloc[0]:.2g})" if n_found else ""
        return f"There is no evidence that the {n_samples:,} samples form classes{least}.{caution}"

    def describe(self, partition: int) -> str:
        """One partition in a sentence or two."""
        n_genes = counted(len(self.evidence_for(partition).genes), "gene")
        row = self.table.iloc[partition]
        tested = "" if np.isnan(row["p_value"]) else f", p = {row['p_value']:.2g}"
        text = f"Partition {partition}: {row['sizes']} samples, {n_genes}{tested}."
        rows = self.associations
        for _, link in rows[(rows["partition"] == partition) & rows["follows"]].head(2).iterrows():
            text += f" It follows {link['column']} ({link['detail']})."
        return text

    def _headline(self) -> str:
        return self.answer

    def _preview(self) -> pd.DataFrame:
        shown = ["sizes", "surprise", "threshold", "n_genes", "separation", "p_value", "follows"]
        return self.table[shown].assign(follows=self.table["follows"].where(pd.notna, ""))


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
            finding.optimum.route.score,
            finding.optimum.separation,
            finding.optimum.strength,
        )
        for finding in findings
    ]
    numbers = pd.RangeIndex(len(rows), name="partition")
    table = pd.DataFrame(rows, numbers, list(_COLUMNS)).astype(_COLUMNS)
    closest = links[links["follows"]].drop_duplicates("partition").set_index("partition")
    return table.assign(p_value=p_values, follows=closest["column"].reindex(numbers))


def evidence(finding: Finding, matrix: Matrix, searched: Ints, logs: Floats) -> Evidence:
    """`searched` are the columns of `matrix` that the rows of `logs` were made from."""
    markers = pd.unique(np.concatenate(finding.optimum.best_genes))
    classes = members(finding.labels[None], int(finding.labels.max()) + 1)[0]
    centred = np.nan_to_num(logs[markers] - np.nanmean(logs[markers], axis=1, keepdims=True))
    return Evidence(
        _gene_table(finding, matrix, searched),
        pd.DataFrame(logs[markers].T, matrix.samples, matrix.genes[searched[markers]]),
        (centred @ classes.T / classes.sum(axis=1)).argmax(axis=1),
        finding.optimum.route.trace,
        finding.rivals,
    )


def firmness(finding: Finding, logs: Floats) -> Floats:
    """By sample: the share of the best genes, among those that it has, that call it right.

    With more than two classes, these are the genes of the sample's own class against the rest.
    """
    labels = finding.optimum.route.labels
    classes = comparisons(labels[None], int(labels.max()) + 1)[0]
    shares = np.full(len(labels), np.nan)
    for in_class, genes in zip(classes, finding.optimum.best_genes, strict=True):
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
