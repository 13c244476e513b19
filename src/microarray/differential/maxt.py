"""Westfall and Young's step-down maxT."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.core.parallel import Progress, map_chunks
from microarray.differential.gene_tests import GeneTests, design_table, gene_tests
from microarray.stats.design import DesignOptions
from microarray.stats.moments import f_ratio, pooled_t, welch_t
from microarray.stats.permutations import Seed, just_below, step_down
from microarray.stats.simple_design import Relabellings, SimpleDesign, simple_design
from microcore.relabelled import Packed, effects_and_variances, pack, step_down_counts

# A chunk's cells × permutations: well under a second of work.
_WORK_PER_CHUNK = 500_000_000
_MOST_PER_CHUNK = 250


def max_t(
    X: Expression,
    y: Labels | None = None,
    *,
    permutations: int = 10_000,
    reference: Hashable | None = None,
    equal_var: bool = False,
    pair: Labels | None = None,
    subject: Labels | None = None,
    blocks: Labels | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> GeneTests:
    """Control the family-wise error rate by permutation, allowing for the genes' correlation.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, best as logarithms. A gene uses the samples that it has.
    y : array_like of shape (n_samples,), or a column's name, optional
        Two groups give a two-sided t, and more an F. Without `y`, means are tested against 0.
    permutations : int
        If there are no more distinct permutations than this, all are used and the result is exact.
    reference : label, optional
        The group that is subtracted; by default the first.
    equal_var : bool
        Pool the two groups' variances. The default is Welch's t.
    pair : array_like of shape (n_samples,), or a column's name, optional
        Each sample's pair, for the paired t. A sample without a partner is left out.
    subject : array_like of shape (n_samples,), or a column's name, optional
        Each sample's patient or animal. Its samples are averaged within each group.
    blocks : array_like of shape (n_samples,), or a column's name, optional
        Permute labels only inside these blocks, such as batches.
    rng : int or Generator, optional
        The seed of the permutations.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    GeneTests
        A DataFrame with one row per gene: ``statistic``, its own permutation ``p_value``, and
        ``fwer``, the least family-wise level at which it is significant; ``genes()`` holds that to
        0.05. ``attrs`` hold the ``direction``, the ``permutations`` used, and whether they were
        all there are (``exact``).

    Examples
    --------
    >>> X = [[1, 4], [2, 1], [3, 6], [5, 2], [6, 7], [7, 3]]
    >>> max_t(X, list("aaabbb"))["fwer"].tolist()
    [0.1, 1.0]
    """
    design = simple_design(
        X, DesignOptions(y, reference=reference, pair=pair, subject=subject, blocks=blocks)
    )
    permuted = design.permutations(permutations, rng)
    test = partial(_max_t, permuted=permuted, equal_var=equal_var, n_jobs=n_jobs, progress=progress)
    return gene_tests(design, test)


def _max_t(
    design: SimpleDesign,
    permuted: Relabellings,
    equal_var: bool,
    n_jobs: int | None,
    progress: Progress,
) -> pd.DataFrame:
    kind = {1: "signs", 2: "pooled" if equal_var else "welch"}.get(design.n_groups, "anova")
    moments, t_of = design.moments(n_jobs), welch_t if kind == "welch" else pooled_t
    statistic = f_ratio(moments) if kind == "anova" else t_of(moments)[0]
    tested = np.flatnonzero(~np.isnan(statistic))
    rising = tested[np.argsort(np.abs(statistic[tested]), kind="stable")]
    packed = pack(design.values.T, kind, genes=rising)
    effect, variance = effects_and_variances(packed, [permuted.observed])
    bars = np.maximum(just_below(effect[0] / np.sqrt(variance[0])) - 1e-11, 0) ** 2

    plan = permuted.plan
    chunks = plan.chunks(min(_MOST_PER_CHUNK, 1 + _WORK_PER_CHUNK // design.values.size))
    counts = map_chunks(_count, (packed, permuted, bars), chunks, n_jobs, progress, "maxT")
    alone, running, defined = sum(counts, np.zeros((3, len(rising)), dtype=np.int64))
    p, fwer = np.full((2, len(statistic)), np.nan)
    # A permutation that leaves a gene too few values in a group does not count for that gene.
    p[rising] = plan.p_value(alone) / plan.p_value(defined)
    fwer[rising] = step_down(np.maximum(plan.p_value(running), p[rising]))
    table = design_table(design, {"statistic": statistic, "p_value": p, "fwer": fwer})
    table.attrs.update(permutations=plan.count, exact=plan.exact)
    return table


def _count(shared: tuple[Packed, Relabellings, Floats], chunk: range) -> Ints:
    packed, permuted, bars = shared
    return step_down_counts(packed, permuted.draw(chunk), bars)
