"""The result of an overabundance analysis: its verdict and its gene lists."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from microarray.core.errors import InputError, about, counted
from microarray.core.features import feature_noun
from microarray.core.options import check_choice, refuse_options
from microarray.core.results import Result
from microarray.differential.gene_tests import GeneTests

Verdict = Literal["signal", "no evidence", "too few samples", "too few permutations"]

LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Overabundance(Result):
    """What `ma.overabundance` found.

    Attributes
    ----------
    p_value : float
        The permutation p-value for "no gene is related to the labels".
    verdict : {"signal", "no evidence", "too few samples", "too few permutations"}
        Signal is ``p_value`` ≤ 0.05.
    tables : mapping of label to DataFrame
        The `table` of each class that was scored against the rest.
    target : label
        The class of `table`: with several, the one that gave the test statistic.
    others : label
        What `target` is set against.
    tnom : DataFrame
        Every gene's row, as from `ma.tnom`. With ``blocks=``, q-values allow for the blocks.
    permutations : int
        The permutations that were scored.
    exact : bool
        Whether those were all the permutations that there are.
    n_lopsided : int
        Genes that score low only since a class lacks many of their values. They are in `table`,
        but the test does not count them.
    n_unlabelled : int
        Samples left out for want of a label.
    """

    p_value: float
    verdict: Verdict
    tables: Mapping[Hashable, pd.DataFrame]
    target: Hashable
    others: Hashable
    tnom: GeneTests
    permutations: int
    exact: bool
    n_lopsided: int
    n_unlabelled: int

    @property
    def table(self) -> pd.DataFrame:
        """By score s, for the genes with TNoM ≤ s.

        ``p_value`` is one gene's chance of such a score, ``expected`` and ``observed`` are
        counts of genes, ``excess`` their difference and ``fdr`` their ratio. ``surprise`` is a
        score, not a p-value. ``permuted_mean``, ``permuted_low`` and ``permuted_high`` are the
        mean and the central 95% of the count under permuted labels.
        """
        return self.tables[self.target]

    @property
    def threshold(self) -> int:
        """The score of greatest surprise."""
        return int(self.table["surprise"].argmax())

    @property
    def surprise(self) -> float:
        """The greatest surprise."""
        return float(self.table["surprise"].max())

    def genes(
        self,
        fdr: float | None = None,
        *,
        fwer: float | None = None,
        fold_change: float | None = None,
        bonferroni: float | None = None,
        at: Literal["least_fdr", "surprise"] | None = None,
    ) -> pd.DataFrame:
        """Rows of `tnom`, best first, chosen by each gene's own p-value. Give one rule.

        Parameters
        ----------
        fdr : float
            The genes at this false discovery rate. With no rule given, 0.05.
        fwer, bonferroni : float
            The genes at this family-wise error rate.
        fold_change : float
            With an error rate: the genes that change by significantly more than this ratio.
        at : {"least_fdr", "surprise"}
            The genes with the least q-value, or those of `target` whose p-value is no more than
            that of `threshold`. These two lists are descriptive: noise gives them too.
        """
        if sum(rule is not None for rule in (fdr, fwer, bonferroni, at)) > 1:
            raise InputError("Choose genes by one of fdr=, fwer= and at=.")
        if at is None:
            fwer = fwer if bonferroni is None else bonferroni
            return self.tnom.genes(fdr, fwer=fwer, fold_change=fold_change)
        refuse_options("`at` describes the curve", fold_change=fold_change)
        rows = self.tnom.genes(fdr=1)
        if check_choice(at, "at", ("least_fdr", "surprise")) == "least_fdr":
            return rows[rows["q_value"] <= rows["q_value"].min() * (1 + 1e-9)]
        most = self.table["log10_p"][self.threshold] + np.log10(len(self.tables))
        rows = rows[rows["log10_p"] <= most + 1e-9]
        return rows[rows["target"] == self.target] if len(self.tables) > 1 else rows

    @property
    def sentence(self) -> str:
        """The verdict in words, with its number."""
        source = f"{'all ' if self.exact else ''}{counted(self.permutations, 'permutation')}"
        evidence = f"permutation p = {self.p_value:.2g}, from {source}"
        opening = {
            "signal": "There is signal: more genes separate the groups than chance would give",
            "no evidence": "No evidence of signal: shuffled labels often separate as well",
            "too few samples": "Too few samples to tell whether there is signal",
            "too few permutations": "Too few permutations to tell whether there is signal",
        }
        return f"{opening[self.verdict]} ({evidence})."

    @property
    def caveat(self) -> str:
        """What missing values add to the curve, if anything."""
        if not self.n_lopsided:
            return ""
        return (
            f"The curve includes {counted(self.n_lopsided, feature_noun(self.tnom))} with a low "
            "score only because one group lacks many of their values. "
            "The test does not count those."
        )

    def _headline(self) -> str:
        peak, noun = self.table.iloc[self.threshold], feature_noun(self.tnom)
        lines = [
            self.sentence,
            f"{self.target} against {self.others}: at TNoM ≤ {self.threshold}, "
            f"{counted(int(peak['observed']), noun)} where chance gives "
            f"{about(peak['expected'])} (surprise score {self.surprise:.1f}).",
            f"{counted(len(self.genes()), noun)} at FDR {LEVEL}.",
        ]
        if self.caveat:
            lines.append(self.caveat)
        if self.n_unlabelled:
            lines.append(f"Left out for want of a label: {counted(self.n_unlabelled, 'sample')}.")
        return "\n".join(lines)
