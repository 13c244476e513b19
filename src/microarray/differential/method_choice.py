"""Which kind of test a design can bear. Nothing here looks at an expression value."""

import math

import numpy as np

from microarray.arrays import Floats, Ints
from microarray.differential.design import Model, orthonormal
from microarray.inputs import Study
from microarray.permutations import relabellings

_MOST_SKEW = 0.16
_MOST_KURTOSIS = 0.02
# Permutations need this many times the labellings that could just reach the FDR.
_LABELLINGS_TO_SPARE = 2


def is_even(model: Model) -> bool:
    """Whether t and F keep their tails when the errors are skewed or heavy-tailed.

    An effect is a weighted sum of samples. With the weights a of unit length, the errors'
    skewness enters t's distribution in proportion to Σa³, and their kurtosis to Σa⁴ − 3/n
    (the first terms of its Edgeworth expansion). For equal groups neither is above 0.
    An F is judged by the comparison of its smallest group with its largest.
    """
    weights = model.basis[-1]
    if model.n_tested > 1:
        codes, sizes = model.study.codes, model.study.sizes
        by_size = np.argsort(sizes, kind="stable")
        sides = [(codes == k) / sizes[k] for k in by_size[[0, -1]]]
        weights = orthonormal((sides[0] - sides[1])[:, None])[0]
        if np.ptp(sizes) == 0:
            return True
    # A sample that is fitted exactly, such as one without its partner, adds nothing.
    n = np.count_nonzero((model.basis**2).sum(axis=0) < 1 - 1e-9)
    skew, kurtosis = abs(np.sum(weights**3)), np.sum(weights**4) - 3 / n
    return bool(skew <= _MOST_SKEW and kurtosis <= _MOST_KURTOSIS)


def least_p_value(study: Study, blocks: Ints | None, weights: Floats | None = None) -> float:
    """The least p-value that permuting labels can give, among the groups that have a weight."""
    inside = np.full(len(study.codes), True) if weights is None else weights[study.codes] != 0
    codes = study.codes[inside]
    blocks = np.zeros_like(codes) if blocks is None else blocks[inside]
    counts = np.zeros((len(study.labels), blocks.max() + 1), dtype=np.intp)
    np.add.at(counts, (codes, blocks), 1)
    mixed = counts[np.unique(codes)][:, np.count_nonzero(counts, axis=0) > 1]
    if not mixed.size:
        return 1.0
    # Groups of the same sizes can trade names without changing a two-sided statistic.
    alike = np.unique(mixed[mixed.any(axis=1)], axis=0, return_counts=True)[1]
    return math.prod(map(math.factorial, alike)) / relabellings(codes, 1, 0, blocks).distinct


def can_permute(least_p: float, fdr: float) -> bool:
    """Whether there are labellings enough for a permutation test to find anything."""
    return least_p * _LABELLINGS_TO_SPARE <= fdr
