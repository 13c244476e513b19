"""What `discover` returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted, listed
from microarray.core.features import feature_noun
from microarray.core.options import check_count
from microarray.core.results import Result

LEVEL = 0.05
# With fewer samples the test has no power to speak of.
LEAST_SAMPLES_TO_TELL = 10
# With fewer, it misses even a class as plain as a cell lineage about half the time.
LEAST_SAMPLES_TO_TRUST = 20


class Evidence(NamedTuple):
    """What lies behind one partition."""

    genes: pd.DataFrame  # those that support it
    markers: pd.DataFrame  # samples × its best genes
    marker_classes: Ints  # the class that each marker is highest in
    trace: Floats  # the score over time, on the way to it
    rivals: list[Floats]  # and on the way to the other local optima of its round


@dataclass(frozen=True, eq=False, repr=False)
class Discovery(Result):
    """Partitions of the samples, numbered from 0 in the order of their p-values.

    Attributes
    ----------
    labels : DataFrame of shape (n_samples, n_partitions)
        Each sample's class. Class 0 is the largest.
    table : DataFrame
        One row per partition, of the ``kind`` "sharp", "loose" or "plain".
        ``n_genes`` genes make ``threshold`` errors or fewer, which has
        the binomial ``surprise``. ``score`` is what the search raised. ``separation`` is under 0
        for a cut of a smooth gradient; ``strength`` weighs it by score and variance.
        ``p_value`` allows for the search and never falls down the table; it is NaN without a
        test. ``gap_p_value`` is how often a cut through a gradient is as clean. ``follows`` names
        the known column that the partition is closest to, if one is close.
    firmness : DataFrame of shape (n_samples, n_partitions)
        The share of the partition's best genes whose threshold puts the sample in its class.
    associations : DataFrame
        Each partition against each column of the sample sheet, and against the arrays'
        brightness, spread and missing values: ``association`` from 0 to 1, ``p_value``,
        ``follows`` and a ``detail`` in words.
    null : DataFrame of shape (replicates run, n_partitions)
        The best strength, or score if partitions are ranked by that, in each replicate. It is NaN
        once the partition's p-value was plainly over 0.1.
    odd_arrays : Index
        The samples that are unlike all others. They took no part in the search, and were given
        their classes afterwards.
    p_value : float
        Of the test for structure of any kind.
    has_gap : bool
        Whether a significant split has a gap. Without one, the structure may be a gradient.
    n_searched : int
        The samples that were searched. If they are not all, the p-values, scores and genes are
        theirs, and only the labels, sizes, firmness and associations are of all samples.
    """

    labels: pd.DataFrame
    table: pd.DataFrame
    firmness: pd.DataFrame
    associations: pd.DataFrame
    null: pd.DataFrame
    known: pd.DataFrame  # the columns that `associations` speaks of
    evidence: tuple[Evidence, ...]
    odd_arrays: pd.Index
    p_value: float
    has_gap: bool
    search: str
    replicates: int
    n_searched: int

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
    def classes(self) -> pd.Index:
        """The significant partitions that have a gap. The others may be cuts through a gradient."""
        has_gap = self.has_gap & (self.table["gap_p_value"] <= LEVEL)
        return self.table.index[has_gap & (self.table["p_value"] <= LEVEL)]

    @property
    def verdict(self) -> str:
        """One of "classes", "possible gradient", "no classes", "too few samples", "not tested"."""
        if self.p_value <= LEVEL:
            return "classes" if self.has_gap else "possible gradient"
        if len(self.labels) < LEAST_SAMPLES_TO_TELL:
            return "too few samples"
        if 1 / (self.replicates + 1) > LEVEL:
            return "not tested"
        return "too few samples" if len(self.labels) < LEAST_SAMPLES_TO_TRUST else "no classes"

    @property
    def verdict_in_words(self) -> str:
        """The verdict as a sentence."""
        samples = f"{len(self.labels):,} samples"
        p_value = "" if np.isnan(self.p_value) else f" (p = {self.p_value:.2g})"
        return {
            "classes": f"The {samples} fall into classes{p_value}.",
            "possible gradient": f"The {samples} have structure{p_value}, but no clear gap "
            "divides them, so it may be a continuum.",
            "too few samples": f"{samples} are too few to tell whether they form classes.",
            "not tested": "Classes were not tested, which needs 19 replicates or more.",
            "no classes": f"There is no evidence that the {samples} form classes{p_value}.",
        }[self.verdict]

    @property
    def answer(self) -> str:
        """The verdict, and what it makes of the partitions."""
        text = self.verdict_in_words
        if len(self.classes):
            text = self.classes_in_words(self.classes)
            if n_others := self.n_significant - len(self.classes):
                text += f" {n_others} more had no clear gap, and may divide a continuum."
        elif self.verdict == "classes":
            text += " However, no partition into the requested number of classes had clear gaps."
        if len(self.table) and not self.n_significant:
            text += " The listed partitions are not significant."
        return text

    @property
    def subsample_note(self) -> str:
        """A sentence if not all samples were searched, or none."""
        if self.n_searched == len(self.labels):
            return ""
        return (
            f"The search and its tests used a random subsample of {self.n_searched:,} samples, and "
            "the others were assigned to the nearest class."
        )

    def classes_in_words(self, classes: pd.Index) -> str:
        """The sentence for those partitions that count as classes."""
        return (
            f"The {len(self.labels):,} samples fall into classes: {len(classes)} of "
            f"{counted(len(self.table), 'partition')} {'is' if len(classes) == 1 else 'are'} "
            f"significant (p ≤ {LEVEL}, allowing for the search), with a clear gap."
        )

    def describe(self, partition: int) -> str:
        """One partition in a sentence or two."""
        genes = self.evidence_for(partition).genes
        n_genes = counted(len(genes), feature_noun(genes))
        row = self.table.iloc[partition]
        tested = "" if np.isnan(row["p_value"]) else f", p = {row['p_value']:.2g}"
        text = f"Partition {partition}: {row['sizes']} samples, {n_genes}{tested}."
        if partition < self.n_significant and partition not in self.classes:
            text += " It has no clear gap, and may divide a continuum."
        rows = self.associations
        for _, link in rows[(rows["partition"] == partition) & rows["follows"]].head(2).iterrows():
            text += f" It is associated with {link['column']} ({link['detail']})."
        return text

    def _headline(self) -> str:
        return " ".join(filter(None, [self.answer, self.subsample_note, odd_note(self.odd_arrays)]))

    def _preview(self) -> pd.DataFrame:
        shown = ["sizes", "kind", "surprise", "n_genes", "p_value", "gap_p_value", "follows"]
        return self.table[shown].assign(follows=self.table["follows"].where(pd.notna, ""))


def followed(found: Discovery, partition: int) -> list[pd.Series]:
    """The known columns that a partition is closest to, at most two."""
    links = found.associations
    names = links.loc[(links["partition"] == partition) & links["follows"], "column"]
    columns = {str(name): column for name, column in found.known.items()}
    return [columns[name] for name in names if name in columns][:2]


def odd_note(odd_arrays: pd.Index) -> str:
    """A sentence that names the odd arrays, or none."""
    if odd_arrays.empty:
        return ""
    which = counted(len(odd_arrays), "outlying array was", "outlying arrays were")
    return f"{which} left out of the search for classes: {listed(odd_arrays, 12)}."
