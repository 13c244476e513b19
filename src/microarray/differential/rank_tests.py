"""Wilcoxon's tests, exact also with ties, and the Kruskal–Wallis test."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from microarray.core.arrays import Floats, Ints
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.parallel import Progress, map_slices
from microarray.differential.gene_tests import GeneTests, gene_tests, usual_table
from microarray.stats.design import DesignOptions
from microarray.stats.distributions import LEAST_P, f_upper
from microarray.stats.moments import quotient
from microarray.stats.simple_design import SimpleDesign, simple_design
from microcore.sorting import mid_ranks
from microcore.subset_sums import tail_chances

# Where exact p-values stop: (without ties, with them). Genes without ties share their null
# distributions, while each pattern of ties needs its own.
_MOST_PRODUCT_OF_SIZES = (20_000, 5_000)
_MOST_SIGNED_RANKS = (1_000, 200)


def wilcoxon(
    X: Expression,
    y: Labels | None = None,
    *,
    reference: Hashable | None = None,
    pair: Labels | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> GeneTests:
    """Wilcoxon's rank-sum test of each gene or, for pairs or one sample, his signed-rank test.

    The p-value is the exact chance, given the gene's ties and missing values, of a statistic
    as far from its mean. That holds while the groups' sizes multiply to at most
    20,000 (5,000 with ties), or up to 1,000 signed ranks (200 with ties). Larger samples get the
    normal approximation, corrected for ties and continuity.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression. A gene uses the samples that it has; differences of 0 are dropped.
    y : array_like of shape (n_samples,), or a column's name, optional
        Labels of two groups. Without them, each gene is tested for symmetry about 0.
    reference : label, optional
        The group that is subtracted; by default the first.
    pair : array_like of shape (n_samples,), or a column's name, optional
        Each sample's pair. A sample without a partner is left out.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        Show a bar, or call this with (done, total).

    Returns
    -------
    GeneTests
        A DataFrame with one row per gene: ``statistic`` (the standardised rank sum, positive
        where the other group is higher), ``p_value``, ``q_value`` (Benjamini–Hochberg) and ``w``,
        which is Mann and Whitney's U of the other group or the sum of the positive ranks.

    Examples
    --------
    >>> wilcoxon([[1], [2], [3], [5], [6], [7]], list("aaabbb")).round(3)
       statistic  p_value  q_value    w  n_samples
    0      1.964      0.1      0.1  9.0          6
    """
    design = simple_design(X, DesignOptions(y, reference=reference, pair=pair), two_groups=True)
    test = _signed_rank if design.codes is None else _rank_sum
    return gene_tests(design, partial(test, n_jobs=n_jobs, progress=progress))


def _rank_sum(design: SimpleDesign, n_jobs: int | None, progress: Progress) -> pd.DataFrame:
    (n0, n1), (_, offset), squares = _group_sums(design, n_jobs)
    n, u = n0 + n1, offset + n0 * n1 / 2
    tied = squares != n * (n**2 - 1) / 12
    exact = n0 * n1 <= np.take(_MOST_PRODUCT_OF_SIZES, tied.astype(int))
    z, p = _normal(offset, np.sqrt(quotient(n0 * n1 * squares, n * (n - 1))))
    exact &= ~np.isnan(z)
    size = np.minimum(n0, n1)[exact].astype(int)
    p[exact] = _exact(design.values.T[exact], size, offset[exact], n_jobs, progress)
    return usual_table(design, z, p, w=np.where(np.isnan(z), np.nan, u))


def kruskal(X: Expression, y: Labels, *, n_jobs: int | None = None) -> GeneTests:
    """The Kruskal–Wallis test of each gene, corrected for ties and referred to chi-square.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression on any scale. A gene needs a value in every group.
    y : array_like of shape (n_samples,), or a column's name
        Labels of two groups or more.
    n_jobs : int, optional
        Cores to use; by default, all.

    Returns
    -------
    GeneTests
        A DataFrame with one row per gene: ``statistic`` (H), ``p_value`` and ``q_value``
        (Benjamini–Hochberg).

    Examples
    --------
    >>> kruskal([[1], [2], [3], [4], [8], [9]], list("aabbcc")).round(3)
       statistic  p_value  q_value  n_samples
    0      4.571    0.102    0.102          6
    """

    def test(design: SimpleDesign) -> pd.DataFrame:
        counts, offsets, squares = _group_sums(design, n_jobs)
        n, df = counts.sum(axis=0), design.n_groups - 1
        h = quotient((n - 1) * quotient(offsets**2, counts).sum(axis=0), squares)
        return usual_table(design, h, f_upper(h / df, df, np.inf))

    return gene_tests(simple_design(X, DesignOptions(y)), test, signed=False)


def _group_sums(design: SimpleDesign, n_jobs: int | None) -> tuple[Floats, Floats, Floats]:
    """Groups × genes: counts, and rank sums less their means; and each gene's sum of squares."""
    members = np.eye(design.n_groups)[design.codes].T

    def sums(genes: slice) -> Floats:
        ranks = mid_ranks(design.values[:, genes].T)
        counts = members @ (ranks > 0).astype(float).T
        n = counts.sum(axis=0)
        squares = np.einsum("gs,gs->g", ranks, ranks) - n * (n + 1) ** 2 / 4
        return np.vstack([counts, members @ ranks.T - counts * (n + 1) / 2, squares])

    found = np.hstack(map_slices(sums, design.values.shape[1], len(design.values), n_jobs))
    return found[: len(members)], found[len(members) : -1], found[-1]


def _signed_rank(design: SimpleDesign, n_jobs: int | None, progress: Progress) -> pd.DataFrame:
    values = design.values.T
    magnitudes = np.where(values == 0, np.nan, np.abs(values))
    ranks = mid_ranks(magnitudes)
    n = np.count_nonzero(ranks, axis=1).astype(float)
    positive, squares = (ranks * (values > 0)).sum(axis=1), (ranks**2).sum(axis=1)
    tied = squares != n * (n + 1) * (2 * n + 1) / 6
    exact = n <= np.take(_MOST_SIGNED_RANKS, tied.astype(int))
    spread, mean = np.sqrt(squares) / 2, n * (n + 1) / 4
    if len(design.study.labels) == 1:
        spread[np.isnan(design.moments(n_jobs).mean[0])] = 0
    z, p = _normal(offset := positive - mean, spread)
    exact &= ~np.isnan(z)
    p[exact] = _exact(magnitudes[exact], None, offset[exact], n_jobs, progress)
    return usual_table(design, z, p, w=np.where(np.isnan(z), np.nan, positive))


def _normal(offset: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """z and p, from each statistic's `offset` from its mean."""
    spread = np.where(spread > 0, spread, np.nan)
    return offset / spread, np.clip(2 * special.ndtr((0.5 - np.abs(offset)) / spread), LEAST_P, 1)


def _exact(
    values: Floats, sizes: Ints | None, offset: Floats, n_jobs: int | None, progress: Progress
) -> Floats:
    """The p-values of genes × samples, for subsets of `sizes` or for signs."""
    # Doubled ranks are whole. They rise, after a 0 for each missing value.
    scores = np.sort((2 * mid_ranks(values)).astype(np.int32), axis=1)
    n = np.count_nonzero(scores, axis=1)
    doubled_mean = (n / 2 if sizes is None else sizes) * (n + 1)
    bounds = (doubled_mean[:, None] + np.outer(np.abs(offset), [-2, 2])).astype(np.int64)
    # Genes with the same ties and sizes share a null distribution, so a hash brings them together.
    factors = np.random.default_rng(0).integers(1 << 30, size=scores.shape[1])
    keys = np.einsum("gs,s->g", scores, factors) + (0 if sizes is None else sizes)
    if sizes is None:
        # Ranks 1 to n are the first of 1 to n + 1, so these go to the kernel together, by their n.
        tied = ((np.diff(scores) == 0) & (scores[:, 1:] > 0)).any(axis=1)
        keys = np.where(tied, keys, scores[:, -1] - 2 * scores.shape[1] - 1)
    order = np.argsort(keys)
    starts = np.append(np.unique(keys[order].clip(-1), return_index=True)[1], len(order))
    p = np.empty(len(order))

    def look_up(patterns: slice) -> None:
        genes = order[starts[patterns.start] : starts[patterns.stop]]
        subsets = None if sizes is None else sizes[genes]
        p[genes] = tail_chances(scores[genes], subsets, bounds[genes])

    cells = scores.shape[1] ** 2 // 4
    map_slices(look_up, len(starts) - 1, cells, n_jobs, progress=progress, description="Wilcoxon")
    return np.minimum(p, 1)
