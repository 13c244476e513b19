"""Overabundance: observed against expected counts of informative genes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Bools, Floats, Ints
from microarray.core.errors import InputError, about, counted
from microarray.core.features import feature_noun
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.options import check_choice, refuse_options
from microarray.core.parallel import Progress, map_chunks
from microarray.core.results import Result
from microarray.differential.findings import USUAL_LEVEL
from microarray.differential.gene_tests import GeneTests, gene_tests
from microarray.differential.tnom import (
    Comparison,
    comparisons,
    probability,
    sorted_genes,
    tnom_rows,
    tnom_table,
)
from microarray.stats.design import DesignOptions
from microarray.stats.multiple_testing import adjust, benjamini_hochberg
from microarray.stats.permutations import PermutationPlan, Seed, plan_permutations
from microarray.stats.simple_design import simple_design
from microcore.binomial import log_tail
from microcore.tnom import Scan, SortedGenes
from microcore.tnom_null import log_cdf_with_gaps

Verdict = Literal["signal", "no evidence", "too few samples", "too few permutations"]

# In a smaller class, TNoM misses differences that a test of means finds with ease.
_LEAST_CLASS_TO_TELL = 7
# Shuffled labels peak at loose thresholds, and would drown real signal there.
_SHARP_P = 0.001
# Values missing at random seldom make a score more than twice as likely as it is on average.
_LOG_LEEWAY = np.log(2)
# The band comes from an even subset of the permutations that holds about this many counts.
_COUNTS_FOR_BAND = 200_000
_LEAST_PERMUTATIONS_FOR_BAND = 2_000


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
        top: int | None = None,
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
        top : int
            At most so many. Without an error rate, they need not be significant.
        at : {"least_fdr", "surprise"}
            The genes with the least q-value, or those of `target` whose p-value is no more than
            that of `threshold`. These two lists are descriptive: noise gives them too.
        """
        if sum(rule is not None for rule in (fdr, fwer, bonferroni, at)) > 1:
            raise InputError("Choose genes by one of fdr=, fwer= and at=.")
        if at is None:
            fwer = fwer if bonferroni is None else bonferroni
            return self.tnom.genes(fdr, fwer=fwer, fold_change=fold_change, top=top)
        refuse_options("`at` describes the curve", fold_change=fold_change, top=top)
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
            "no evidence": "No evidence of signal: permuted labels often separate as well",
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
            f"{counted(int(peak['observed']), noun)} against "
            f"{about(peak['expected'])} by chance (surprise score {self.surprise:z.1f}).",
            f"{counted(len(self.genes()), noun)} at FDR {USUAL_LEVEL}.",
        ]
        if self.caveat:
            lines.append(self.caveat)
        if self.n_unlabelled:
            lines.append(
                f"Left out because they have no label: {counted(self.n_unlabelled, 'sample')}."
            )
        return "\n".join(lines)


def overabundance(
    X: Expression,
    y: Labels,
    *,
    permutations: int = 10_000,
    subject: Labels | None = None,
    blocks: Labels | None = None,
    target: Hashable | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Overabundance:
    """Ask whether more genes separate the classes than chance would give.

    The test statistic is the greatest surprise over the scores that a gene reaches with a chance
    of 0.001 at most, and score 0. Its p-value comes from permuting the labels, which keeps the
    correlation between genes.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression on any scale.
    y : array_like of shape (n_samples,), or a column's name
        Labels of two classes or more.
    permutations : int
        If there are no more distinct permutations than this, all are used and p is exact.
    subject : array_like of shape (n_samples,), or a column's name, optional
        Each sample's patient or animal. Its samples are averaged within each group.
    blocks : array_like of shape (n_samples,), or a column's name, optional
        Permute labels only inside these blocks, such as batches.
    target : label, optional
        Score this class against the rest. Without it, and with more than two classes, the
        statistic is the greatest over the classes, under the real and the permuted labels alike.
    rng : int or Generator, optional
        A seed gives the same result on any number of cores.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        True shows a bar; a function is called with (done, total).

    Examples
    --------
    >>> import microarray as ma
    >>> result = overabundance(ma.datasets.golub(), "class", rng=0)
    >>> result.verdict, len(result.genes(fdr=0.05)) > 100
    ('signal', True)
    """
    design = simple_design(X, DesignOptions(y, subject=subject, blocks=blocks), unpaired=True)
    study = design.study
    compared = comparisons(study, target)
    codes = study.codes
    if len(compared) == 1:
        # One class against the rest: the other classes' labels are interchangeable.
        compared = [compared[0]._replace(code=1)]
        codes = compared[0].members.astype(np.intp)
    plan = plan_permutations(codes, permutations, rng, design.blocks)

    genes = sorted_genes(study.matrix)
    varying = np.count_nonzero(genes.cuts, axis=1) > 1
    curves = [_curve(genes, varying, comparison) for comparison in compared]
    best = max(curves, key=lambda curve: curve.statistic)
    # What a permutation must show, in any class, to do as well as the real labels.
    critical = [_least_counts(best.statistic, int(varying.sum()), c.sharp_log_p) for c in curves]
    p_value, permuted = _permutation_test(genes, plan, curves, critical, n_jobs, progress)
    tables = {c.comparison.label: _table(c, p) for c, p in zip(curves, permuted, strict=True)}

    def adjusted(rows: pd.DataFrame) -> pd.DataFrame:
        p = rows["p_value"].to_numpy()
        if design.blocks is not None:
            p = np.minimum(1, p * _inflation_by_blocks(rows, tables, plan))
            rows["q_value"] = benjamini_hochberg(p)
        rows.insert(rows.shape[1] - 1, "fwer", adjust(p, "bonferroni"))
        return rows

    rows = adjusted(tnom_table(design, compared, [curve.scan for curve in curves]))
    completeness = np.median(genes.present[varying]) / len(codes)
    return Overabundance(
        p_value=p_value,
        verdict=_verdict(p_value, plan, np.bincount(codes).min() * completeness),
        tables=tables,
        target=best.comparison.label,
        others=best.comparison.others,
        tnom=gene_tests(design, lambda other: adjusted(tnom_rows(other, target, n_jobs)), rows),
        permutations=plan.count,
        exact=plan.exact,
        n_lopsided=best.n_lopsided,
        n_unlabelled=study.n_unlabelled,
    )


class _Curve(NamedTuple):
    """One class against the rest, by score."""

    comparison: Comparison
    scan: Scan
    observed: Ints
    log_p: Floats  # for the genes that the real labels can test
    handicaps: Ints  # by gene: errors added to its score, since a sparse gene makes few anyway
    sharp_log_p: Floats  # for all that vary, so that it is the same under any labels
    statistic: float
    n_lopsided: int


def _curve(genes: SortedGenes, varying: Bools, comparison: Comparison) -> _Curve:
    """Expected counts are those of the tie-free null. Ties only lower them, so that is safe."""
    scan = genes.scan(comparison.members)
    testable = ~np.isnan(scan.log_p)
    if not testable.any():
        raise InputError(
            f"No gene can be tested for class {str(comparison.label)!r}: each one is constant, "
            "or has no value in that class or in the rest."
        )
    n_zeros, n_ones = np.bincount(comparison.members).tolist()
    sizes, rows = np.unique(genes.present[varying], return_inverse=True)
    tested_rows = rows[testable[varying]]
    # For each number of values: ln P(TNoM ≤ score, and both classes have a value).
    log_cdfs = np.stack([log_cdf_with_gaps(n_ones, n_zeros, size) for size in sizes])
    if_testable = log_cdfs - log_cdfs[:, -1:]
    log_p = _log_mean(if_testable, tested_rows)
    observed = np.bincount(scan.score[testable], minlength=len(log_p)).cumsum()

    # Line the genes up so that each one's last counted score has a chance of `_SHARP_P`.
    # In a small study no score is that rare; a typical gene's score of 0 then sets the limit.
    typical = np.searchsorted(sizes, np.median(sizes[rows]))
    is_sharp = if_testable <= max(np.log(_SHARP_P), if_testable[typical, 0]) + 1e-9
    n_sharp = is_sharp.sum(axis=1).max()
    shifts, handicaps = n_sharp - is_sharp.sum(axis=1), np.zeros(len(varying), dtype=np.intp)
    handicaps[varying], unshifted = shifts[rows], np.arange(n_sharp) - shifts[:, None]
    shifted = np.take_along_axis(log_cdfs, unshifted.clip(0), axis=1)
    sharp_log_p = _log_mean(np.where(unshifted < 0, -np.inf, shifted), rows)

    # A class that lacks most of a gene's values gives it a low score for nothing, so a gene counts
    # at no lower score than its p-value earns. Only the real labels are held to this.
    earned = (if_testable[tested_rows] + _LOG_LEEWAY < scan.log_p[testable, None]).sum(axis=1)
    scores = scan.score[testable] + handicaps[testable]
    held = np.maximum(scores, earned + handicaps[testable])
    sharp = np.bincount(held, minlength=n_sharp)[:n_sharp].cumsum()
    statistic = float(surprise(sharp, len(rows), sharp_log_p).max())
    n_lopsided = int(np.count_nonzero(scores < n_sharp) - sharp[-1])
    return _Curve(comparison, scan, observed, log_p, handicaps, sharp_log_p, statistic, n_lopsided)


def _log_mean(log_chances: Floats, rows: Ints) -> Floats:
    """ln of the mean chance of each score, over genes that have these `rows`."""
    distinct, counts = np.unique(rows, return_counts=True)
    terms = log_chances[distinct] + np.log(counts / len(rows))[:, None]
    return np.minimum(0, np.logaddexp.reduce(terms, axis=0))


def _table(curve: _Curve, permuted: Floats) -> pd.DataFrame:
    observed, n_genes = curve.observed, int(curve.observed[-1])
    expected = probability(curve.log_p) * n_genes
    columns = {
        "p_value": probability(curve.log_p),
        "expected": expected,
        "observed": observed,
        "excess": observed - expected,
        "fdr": expected / np.maximum(observed, expected),
        "surprise": surprise(observed, n_genes, curve.log_p),
        "log10_p": curve.log_p / np.log(10),
    }
    columns |= zip(["permuted_mean", "permuted_low", "permuted_high"], permuted, strict=True)
    return pd.DataFrame(columns).rename_axis("score")


def _inflation_by_blocks(
    rows: pd.DataFrame, tables: dict[Hashable, pd.DataFrame], plan: PermutationPlan
) -> Floats:
    """How many times likelier each gene's score is inside blocks than under free labels.

    A gene's own p-value knows nothing of blocks, so a batch that goes with the classes would
    fill the gene lists.
    """
    inflation = np.ones(len(rows))
    for label, table in tables.items():
        mean = table["permuted_mean"].to_numpy()
        if not plan.exact:  # As in a sampled p-value, the real labels count too.
            mean = (mean * plan.count + table["observed"].to_numpy()) / (plan.count + 1)
        in_class = (rows["target"] == label).to_numpy() if len(tables) > 1 else slice(None)
        score = rows["tnom"].to_numpy()[in_class]
        with np.errstate(over="ignore"):
            inflation[in_class] = np.maximum(1, mean[score] / table["expected"].to_numpy()[score])
    return inflation


def _verdict(p_value: float, plan: PermutationPlan, smallest_class: float) -> Verdict:
    if p_value <= USUAL_LEVEL:
        return "signal"
    # A perfect gene is 2 of the permutations: itself and its mirror image.
    if smallest_class < _LEAST_CLASS_TO_TELL or plan.distinct < 2 / _SHARP_P:
        return "too few samples"
    return "too few permutations" if plan.p_value(0) > USUAL_LEVEL else "no evidence"


def _permutation_test(
    genes: SortedGenes,
    plan: PermutationPlan,
    curves: list[_Curve],
    critical: list[Ints],
    n_jobs: int | None,
    progress: Progress,
) -> tuple[float, list[Floats]]:
    """The p-value of reaching any class's critical counts, and each class's mean count and band."""
    widths, strata = [len(curve.observed) for curve in curves], [(genes, [0] * len(curves))]
    if (handicaps := np.stack([curve.handicaps for curve in curves], axis=1)).any():
        shifts, which = np.unique(handicaps, axis=0, return_inverse=True)
        strata = [(SortedGenes(genes.values[which.ravel() == k]), s) for k, s in enumerate(shifts)]
    kept = max(_LEAST_PERMUTATIONS_FOR_BAND, _COUNTS_FOR_BAND // sum(widths))
    stride = (plan.count // kept) | 1  # odd, since an enumeration of pairs has even periods
    # A chunk takes a fraction of a second, and is a multiple of every SIMD width.
    chunks = plan.chunks(2048 if genes.order.size * len(curves) < 10_000_000 else 256)
    job = strata, plan, curves, critical, stride
    parts = map_chunks(_count, job, chunks, n_jobs, progress, "Permuting labels")
    as_extreme, totals, samples = zip(*parts, strict=True)
    band = np.quantile(np.concatenate(samples), [0.025, 0.975], axis=0, method="inverted_cdf")
    counts = np.vstack([sum(totals) / plan.count, band])
    return plan.p_value(sum(as_extreme)), np.split(counts, np.cumsum(widths)[:-1], axis=1)


def _count(job: Any, chunk: range) -> tuple[int, Ints, Ints]:
    """How many permutations do as well, their total counts by score, and some for the band."""
    strata, plan, curves, critical, stride = job
    permutations, as_extreme, by_class = plan.draw(chunk), np.zeros(len(chunk), dtype=bool), []
    for place, (curve, least) in enumerate(zip(curves, critical, strict=True)):
        plain = np.zeros((len(chunk), len(curve.observed)), dtype=np.int32)
        sharp = np.zeros((len(chunk), len(least)), dtype=np.int32)
        for genes, handicaps in strata:
            counts = genes.count_scores(permutations == curve.comparison.code)
            plain += counts[:, : plain.shape[1]]
            handicapped = sharp[:, handicaps[place] :]
            handicapped += counts[:, : handicapped.shape[1]]
        as_extreme |= (sharp.cumsum(axis=1) >= least).any(axis=1)
        by_class.append(plain.cumsum(axis=1))
    cumulative = np.hstack(by_class)
    sample = cumulative[-chunk.start % stride :: stride].copy()
    return int(as_extreme.sum()), cumulative.sum(axis=0), sample


def binomial_surprise(observed: ArrayLike, n: ArrayLike, p: ArrayLike) -> Floats:
    """−log10 P(Binomial(n, p) ≥ observed), broadcast, and finite however small the tail is.

    For genes this is a score, never a p-value, since genes are not independent.

    Examples
    --------
    >>> round(float(binomial_surprise(293, 7129, 1e-4)), 2)
    643.18
    """
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            log_p = np.log(np.asarray(p, dtype=float))
        return surprise(observed, n, log_p)[()]
    except (TypeError, ValueError) as error:
        raise InputError(f"In binomial_surprise, {error}.") from None


def surprise(observed: ArrayLike, n: ArrayLike, log_p: ArrayLike) -> Floats:
    """`binomial_surprise` for a probability given as its natural logarithm."""
    return np.asarray(np.abs(log_tail(observed, n, log_p)) / np.log(10))


def _least_counts(target: float, n: int, log_p: Floats) -> Ints:
    """For each probability, the least count with a surprise of `target`; n + 1 if none has."""
    low, high = np.zeros(len(log_p), dtype=np.int64), np.full(len(log_p), n + 1)
    while (low < high).any():
        middle = (low + high) // 2
        # The margin keeps rounding from breaking a tie against the null.
        enough = surprise(middle, n, log_p) >= target * (1 - 1e-10)
        low, high = np.where(enough, low, middle + 1), np.where(enough, middle, high)
    return high
