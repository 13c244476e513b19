"""Wilcoxon's tests, exact also with ties, and the Kruskal–Wallis test."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import rankdata

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.parallel import map_slices
from microarray.differential.gene_tests import GeneTests, gene_tests, usual_table
from microarray.differential.layouts import Layout, as_layout
from microarray.stats.distributions import LEAST_P, f_upper
from microarray.stats.moments import group_moments, quotient
from microcore.subset_sums import subset_sum_counts

# Where exact p-values stop: (without ties, with them). Genes without ties share their null
# distributions, while each pattern of ties needs its own.
_MOST_PRODUCT_OF_SIZES = (20_000, 5_000)
_MOST_SIGNED_RANKS = (1_000, 200)

# From the doubled ranks and the smaller group's size: how far each possible doubled statistic
# lies from its mean, and its weight.
_Null = Callable[[Ints, int], tuple[Floats, Floats]]


def wilcoxon(
    X: Expression,
    y: Labels | None = None,
    *,
    reference: Hashable | None = None,
    pair: Labels | None = None,
    n_jobs: int | None = None,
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
    layout = as_layout(X, y, reference, pair, two_groups=True)
    test = _signed_rank if layout.codes is None else _rank_sum
    return gene_tests(layout, partial(test, n_jobs=n_jobs))


def _rank_sum(layout: Layout, n_jobs: int | None) -> pd.DataFrame:
    ranks = _ranks(layout.values, n_jobs)
    (n0, n1), n = (count := group_moments(ranks, layout.codes, n_jobs).count), count.sum(axis=0)
    u = np.nansum(ranks[layout.codes == 1], axis=0) - n1 * (n1 + 1) / 2
    squares = np.nansum((ranks - (n + 1) / 2) ** 2, axis=0)
    tied = squares != n * (n**2 - 1) / 12
    exact = n0 * n1 <= np.take(_MOST_PRODUCT_OF_SIZES, tied.astype(int))
    spread = np.sqrt(quotient(n0 * n1 * squares, n * (n - 1)))
    offset, smaller = u - n0 * n1 / 2, np.minimum(n0, n1)
    z, p = _tests(offset, spread, exact, ranks, smaller, _rank_sum_null, n_jobs)
    return usual_table(layout, z, p, w=np.where(np.isnan(z), np.nan, u))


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
    return gene_tests(as_layout(X, y), partial(_kruskal, n_jobs=n_jobs), signed=False)


def _kruskal(layout: Layout, n_jobs: int | None) -> pd.DataFrame:
    moments = group_moments(_ranks(layout.values, n_jobs), layout.codes, n_jobs)
    between, df = moments.between_squares, layout.n_groups - 1
    h = quotient((moments.count.sum(axis=0) - 1) * between, between + moments.squares.sum(axis=0))
    return usual_table(layout, h, f_upper(h / df, df, np.inf))


def _signed_rank(layout: Layout, n_jobs: int | None) -> pd.DataFrame:
    values = layout.values
    ranks = _ranks(np.where(values == 0, np.nan, np.abs(values)), n_jobs)
    n = np.count_nonzero(~np.isnan(ranks), axis=0)
    positive = np.nansum(ranks * (values > 0), axis=0)
    squares = np.nansum(ranks**2, axis=0)
    tied = squares != n * (n + 1) * (2 * n + 1) / 6
    exact = n <= np.take(_MOST_SIGNED_RANKS, tied.astype(int))
    spread = np.sqrt(squares) / 2
    spread[np.isnan(layout.moments(n_jobs).mean[0])] = 0
    z, p = _tests(positive - n * (n + 1) / 4, spread, exact, ranks, n, _signed_rank_null, n_jobs)
    return usual_table(layout, z, p, w=np.where(np.isnan(z), np.nan, positive))


def _ranks(values: Floats, n_jobs: int | None) -> Floats:
    """Mid-ranks down each gene, and NaN where a value is missing."""

    def rank(genes: slice) -> Floats:
        missing = np.isnan(part := values[:, genes].T)
        return np.where(missing, np.nan, rankdata(np.where(missing, np.inf, part), axis=1))

    return np.concatenate(map_slices(rank, values.shape[1], len(values), n_jobs)).T


def _tests(
    offset: Floats,
    spread: Floats,
    exact: Bools,
    ranks: Floats,
    sizes: Floats | Ints,
    null: _Null,
    n_jobs: int | None,
) -> tuple[Floats, Floats]:
    """z and p, from each statistic's `offset` from its mean."""
    spread = np.where(spread > 0, spread, np.nan)
    p = np.clip(2 * special.ndtr((0.5 - np.abs(offset)) / spread), LEAST_P, 1)
    doubled = np.sort(np.nan_to_num(2 * ranks.T).astype(np.int32), axis=1)
    alike = defaultdict(list)
    for gene in np.flatnonzero(exact & (spread > 0)):
        alike[sizes[gene], doubled[gene].tobytes()].append(gene)
    patterns = list(alike.values())

    def look_up(some: slice) -> None:
        for genes in patterns[some]:
            scores = doubled[genes[0]]
            distances, weights = null(scores[scores > 0], int(sizes[genes[0]]))
            order = np.argsort(-distances, kind="stable")
            as_far = weights[order].cumsum()
            reached = np.searchsorted(-distances[order], -2 * np.abs(offset[genes]), side="right")
            p[genes] = as_far[reached - 1] / as_far[-1]

    map_slices(look_up, len(patterns), len(ranks) ** 2, n_jobs, rows_per_slice=8)
    return offset / spread, p


def _rank_sum_null(doubled: Ints, size: int) -> tuple[Floats, Floats]:
    step = int(np.gcd.reduce(doubled))
    least, counts = subset_sum_counts(doubled // step, size)
    return np.abs(step * (least + np.arange(len(counts))) - size * (len(doubled) + 1.0)), counts


def _signed_rank_null(doubled: Ints, _: int) -> tuple[Floats, Floats]:
    step = int(np.gcd.reduce(doubled))
    ways = np.zeros(int(doubled.sum()) // step + 1)
    ways[0], reach = 1, 1
    for score in (doubled // step).tolist():
        ways[score : score + reach] += ways[:reach]
        reach += score
    return np.abs(step * np.arange(len(ways)) - doubled.sum() / 2), ways
