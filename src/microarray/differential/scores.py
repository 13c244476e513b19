"""Statistics alone, for ranking genes: no checks, no p-values and no permutations.

Each takes samples × genes and class codes from 0. Two classes give a signed score, the second
minus the first; more give a positive one. An untestable gene scores NaN.
"""

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.differential.sam import choose_s0
from microarray.stats.moments import effect_and_error, f_ratio, group_moments, quotient, welch_t
from microarray.stats.variance_prior import fit_prior


def t_score(values: Floats, codes: Ints) -> Floats:
    """Welch's t, or the F for more than two classes."""
    moments = group_moments(values, codes)
    return welch_t(moments)[0] if len(moments.count) == 2 else f_ratio(moments)


def f_score(values: Floats, codes: Ints) -> Floats:
    """The F of a one-way analysis of variance."""
    return f_ratio(group_moments(values, codes))


def moderated_score(values: Floats, codes: Ints) -> Floats:
    """limma's moderated t, or its moderated F for more than two classes."""
    moments = group_moments(values, codes)
    between, within = moments.between_squares, moments.squares.sum(axis=0)
    tested = between + within > 0
    squares, df = within[tested], moments.within_df[tested]
    mean_square = between[tested] / (len(moments.count) - 1)
    f = np.full(len(tested), np.nan)
    f[tested] = fit_prior(squares, df).moderated_f(mean_square, squares, df)
    return f if len(moments.count) > 2 else np.sign(moments.mean[1] - moments.mean[0]) * np.sqrt(f)


def sam_score(values: Floats, codes: Ints) -> Floats:
    """SAM's d, with s0 chosen from these genes."""
    effect, error = effect_and_error(group_moments(values, codes))
    tested = np.abs(effect) + error > 0
    s0 = choose_s0(effect[tested], error[tested])
    return np.where(tested, quotient(effect, error + s0), np.nan)
