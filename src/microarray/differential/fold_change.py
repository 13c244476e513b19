"""Group means and fold changes."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints
from microarray.core.labels import Labels, Study
from microarray.core.matrix import Expression
from microarray.core.scale import LOG2_PER_UNIT
from microarray.differential.findings import per_gene
from microarray.differential.gene_tests import GeneTests
from microarray.stats.contrasts import Contrast, group_weights, in_words, side_name
from microarray.stats.design import DesignOptions, as_design
from microarray.stats.moments import group_moments
from microarray.stats.simple_design import differences


def fold_change(
    X: Expression,
    y: Labels,
    *,
    reference: Hashable | None = None,
    contrast: Contrast | None = None,
    pair: Labels | None = None,
    scale: str | None = None,
    n_jobs: int | None = None,
) -> GeneTests:
    """Each group's mean, and their difference in log2 units.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Logarithms of expression. A gene uses the samples that it has.
    y : array_like of shape (n_samples,), or a column's name
    reference : label, optional
        The group that is subtracted; by default the first.
    contrast : tuple or mapping, optional
        ``("a", "b")`` is a minus b; a mapping gives each label's weight. Without it, more
        than two groups give ``log2_range``, the highest mean minus the lowest.
    pair : array_like of shape (n_samples,), or a column's name, optional
        With two groups, average the differences within complete pairs.
    scale : {"log2", "ln", "log10"}, optional
        The base of `X`. By default it is 2, and values that look linear are refused.
    n_jobs : int, optional
        Cores to use; by default, all.

    Returns
    -------
    DataFrame
        One row per gene: ``mean_<label>`` for each group and ``log2_fold_change``, all in log2
        units, ``higher_in`` and the ``n_samples`` used. Its ``attrs`` hold the ``direction`` and
        the ``scale`` assumed.

    Examples
    --------
    >>> fold_change([[1.5], [2.5], [4.0], [6.0]], list("aabb"), scale="log2")
       mean_a  mean_b  log2_fold_change higher_in  n_samples
    0     2.0     5.0               3.0         b          4
    """
    options = DesignOptions(y, reference=reference, contrast=contrast, pair=pair, response="groups")
    design = as_design(X, options, two_groups=pair is not None).averaged()
    study, paired = design.study, None if design.pair is None else differences(design)
    base = study.whole.scale_as(scale).log_base()
    return group_means(study, group_weights(study, contrast), base, n_jobs, paired)


def group_means(
    study: Study,
    weights: Floats | None,
    base: str,
    n_jobs: int | None,
    paired_differences: Floats | None = None,
) -> GeneTests:
    """The table of `fold_change`, for the groups' `weights` in the effect."""
    moments = group_moments(study.matrix.values, study.codes, n_jobs)
    means, used = moments.mean, moments.n_samples
    means *= LOG2_PER_UNIT[base]
    if weights is None:
        change, sides = np.ptp(means, axis=0), list(study.labels)
        higher = means.argmax(axis=0)
    else:
        if paired_differences is None:
            # The weights add up to 0. Measured from one group, equal means give exactly 0.
            first, *others = np.flatnonzero(weights)
            change = sum(weights[group] * (means[group] - means[first]) for group in others)
        else:
            paired = group_moments(paired_differences, None, n_jobs)
            change = weights[1] * LOG2_PER_UNIT[base] * paired.mean[0]
            used = 2 * paired.n_samples
        sides = [side_name(study.labels, chosen) for chosen in (weights < 0, weights > 0)]
        higher = (change > 0).view(np.int8)
    columns = {f"mean_{label}": mean for label, mean in zip(study.labels, means, strict=True)}
    effect = "log2_range" if weights is None else "log2_fold_change"
    changes = {effect: change, "higher_in": higher_in(sides, higher, change)}
    table = GeneTests(per_gene(study.matrix, columns | changes | {"n_samples": used}))
    table.attrs.update(
        direction=in_words(study.labels, weights), scale=base, n_unlabelled=study.n_unlabelled
    )
    return table


def higher_in(labels: Sequence[Hashable], highest: Ints, change: Floats) -> pd.Series:
    """The label at each position `highest`, and None where nothing changes."""
    names = np.fromiter([None, *labels], object)
    return pd.Series(names[(highest + 1) * (np.abs(change) > 0)], dtype=object)
