"""t-tests and the analysis of variance, for all genes at once."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.differential.gene_tests import GeneTests, gene_tests, usual_table
from microarray.stats.design import DesignOptions
from microarray.stats.distributions import f_upper, t_two_sided
from microarray.stats.moments import f_ratio, pooled_t, welch_t
from microarray.stats.simple_design import SimpleDesign, simple_design


def t_test(
    X: Expression,
    y: Labels | None = None,
    *,
    reference: Hashable | None = None,
    equal_var: bool = False,
    pair: Labels | None = None,
    n_jobs: int | None = None,
) -> GeneTests:
    """A two-sided t-test of each gene: Welch's, pooled, paired or one-sample.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, best as logarithms. A gene uses the samples that it has.
    y : array_like of shape (n_samples,), or a column's name, optional
        Labels of two groups. Without them, each gene's mean is tested against 0.
    reference : label, optional
        The group that is subtracted; by default the first.
    equal_var : bool
        Pool the groups' variances. The default is Welch's test.
    pair : array_like of shape (n_samples,), or a column's name, optional
        Each sample's pair, for the paired test. A sample without a partner is left out.
    n_jobs : int, optional
        Cores to use; by default, all.

    Returns
    -------
    GeneTests
        A DataFrame with one row per gene: ``statistic``, ``p_value``, ``q_value``
        (Benjamini–Hochberg) and ``df``.
        ``attrs["direction"]`` says which way the statistic points.

    Examples
    --------
    >>> t_test([[1], [2], [3], [5], [6], [7]], list("aaabbb")).round(3)
       statistic  p_value  q_value   df  n_samples
    0      4.899    0.008    0.008  4.0          6
    """

    def test(design: SimpleDesign) -> pd.DataFrame:
        moments = design.moments(n_jobs)
        t, df = pooled_t(moments) if equal_var or design.codes is None else welch_t(moments)
        return usual_table(design, t, t_two_sided(t, df), df=np.where(np.isnan(t), np.nan, df))

    options = DesignOptions(y, reference=reference, pair=pair)
    return gene_tests(simple_design(X, options, two_groups=True), test)


def anova(X: Expression, y: Labels, *, n_jobs: int | None = None) -> GeneTests:
    """A one-way analysis of variance of each gene.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, best as logarithms. A gene needs a value in every group.
    y : array_like of shape (n_samples,), or a column's name
        Labels of two groups or more.
    n_jobs : int, optional
        Cores to use; by default, all.

    Returns
    -------
    GeneTests
        A DataFrame with one row per gene: ``statistic`` (F), ``p_value`` and ``q_value``
        (Benjamini–Hochberg).

    Examples
    --------
    >>> anova([[1], [2], [3], [4], [8], [9]], list("aabbcc")).round(3)
       statistic  p_value  q_value  n_samples
    0       52.0    0.005    0.005          6
    """

    def test(design: SimpleDesign) -> pd.DataFrame:
        moments = design.moments(n_jobs)
        f, df = f_ratio(moments), np.maximum(moments.within_df, 1)
        return usual_table(design, f, f_upper(f, design.n_groups - 1, df))

    return gene_tests(simple_design(X, DesignOptions(y)), test, signed=False)
