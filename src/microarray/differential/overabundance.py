"""Overabundance: observed against expected counts of informative genes."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.parallel import Progress
from microarray.differential.gene_tests import gene_tests
from microarray.differential.overabundance_expected import SHARP_P, Expectation
from microarray.differential.overabundance_null import (
    CriticalCounts,
    PermutedCounts,
    permutation_test,
)
from microarray.differential.overabundance_result import LEVEL, Overabundance, Verdict
from microarray.differential.presort import sorted_genes
from microarray.differential.surprise import least_counts, surprise
from microarray.differential.tnom import Comparison, comparisons, probability, tnom_rows, tnom_table
from microarray.stats.design import DesignOptions
from microarray.stats.multiple_testing import adjust, benjamini_hochberg
from microarray.stats.permutations import PermutationPlan, Seed, plan_permutations
from microarray.stats.simple_design import simple_design
from microcore.tnom import Scan, SortedGenes

# In a smaller class, TNoM misses differences that a test of means finds with ease.
_LEAST_CLASS_TO_TELL = 7


class _Curve(NamedTuple):
    """One class against the rest, by score."""

    scan: Scan
    observed: Ints
    log_p: Floats  # for the genes that the real labels can test
    handicaps: Ints
    sharp_log_p: Floats  # for all that vary, so that it is the same under any labels
    statistic: float
    n_lopsided: int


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
    best = int(np.argmax([curve.statistic for curve in curves]))
    criticals = [
        CriticalCounts(
            comparison.code,
            len(curve.observed),
            curve.handicaps,
            least_counts(curves[best].statistic, int(varying.sum()), curve.sharp_log_p),
        )
        for comparison, curve in zip(compared, curves, strict=True)
    ]
    p_value, permuted = permutation_test(genes, plan, criticals, n_jobs, progress)
    tables = {
        comparison.label: _table(curve, counts)
        for comparison, curve, counts in zip(compared, curves, permuted, strict=True)
    }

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
        target=compared[best].label,
        others=compared[best].others,
        tnom=gene_tests(design, lambda other: adjusted(tnom_rows(other, target, n_jobs)), rows),
        permutations=plan.count,
        exact=plan.exact,
        n_lopsided=curves[best].n_lopsided,
        n_unlabelled=study.n_unlabelled,
    )


def _curve(genes: SortedGenes, varying: Bools, comparison: Comparison) -> _Curve:
    scan = genes.scan(comparison.members)
    testable = ~np.isnan(scan.log_p)
    if not testable.any():
        raise InputError(
            f"No gene can be tested for class {str(comparison.label)!r}: each one is constant, "
            "or has no value in that class or in the rest."
        )
    present, n_ones = genes.present[varying], int(comparison.members.sum())
    expectation = Expectation.of(n_ones, len(comparison.members) - n_ones, present)
    log_p = expectation.log_chance(genes.present[testable])
    observed = np.bincount(scan.score[testable], minlength=len(log_p)).cumsum()
    handicaps = np.zeros(len(varying), dtype=np.intp)
    handicaps[varying], sharp_log_p = expectation.sharp(present)
    # Only the real labels are held to this, which can only raise the p-value.
    earned = expectation.earned(genes.present[testable], scan.log_p[testable])
    scores, n_sharp = scan.score[testable] + handicaps[testable], len(sharp_log_p)
    counted = np.maximum(scores, earned + handicaps[testable])
    sharp = np.bincount(counted, minlength=n_sharp)[:n_sharp].cumsum()
    statistic = float(surprise(sharp, len(present), sharp_log_p).max())
    n_lopsided = int(np.count_nonzero(scores < n_sharp) - sharp[-1])
    return _Curve(scan, observed, log_p, handicaps, sharp_log_p, statistic, n_lopsided)


def _table(curve: _Curve, permuted: PermutedCounts) -> pd.DataFrame:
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
        "permuted_mean": permuted.mean,
        "permuted_low": permuted.low,
        "permuted_high": permuted.high,
    }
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
        own = (rows["target"] == label).to_numpy() if len(tables) > 1 else slice(None)
        score = rows["tnom"].to_numpy()[own]
        with np.errstate(over="ignore"):
            inflation[own] = np.maximum(1, mean[score] / table["expected"].to_numpy()[score])
    return inflation


def _verdict(p_value: float, plan: PermutationPlan, smallest_class: float) -> Verdict:
    if p_value <= LEVEL:
        return "signal"
    # A perfect gene is 2 of the permutations: itself and its mirror image.
    if smallest_class < _LEAST_CLASS_TO_TELL or plan.distinct < 2 / SHARP_P:
        return "too few samples"
    return "too few permutations" if plan.p_value(0) > LEVEL else "no evidence"
