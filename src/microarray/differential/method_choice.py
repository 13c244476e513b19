"""Whether limma's p-values hold on a design, and whether it can be permuted."""

import math

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microarray.differential.limma_permutations import distinct_rows
from microarray.stats.linear_model import LinearModel
from microarray.stats.moments import quotient
from microarray.stats.permutations import plan_permutations

_MOST_SKEW = 0.16
_MOST_KURTOSIS = 0.02
# Up to this much more variance than pooling gives, p = 0.001 is less than twice too small.
MOST_VARIANCE_RATIO = 1.1
_REWEIGHTINGS = 5
# Permutations give the q-values if they can reach half of the usual FDR.
PERMUTABLE_P = 0.025


def noise_to_permute(model: LinearModel, genes: Bools) -> Floats | None:
    """The samples' variances, if the design needs permutations; None if its p-values hold."""
    is_balanced, plain = _is_balanced(model), model.independent
    if is_balanced and not np.ptp(model.study.sizes):
        return None
    variances = _sample_variances(plain, genes)
    holds = np.mean(plain.basis[-plain.n_tested :] ** 2 @ variances) <= MOST_VARIANCE_RATIO
    return None if is_balanced and holds else variances


def _sample_variances(model: LinearModel, genes: Bools) -> Floats:
    """Each sample's variance against the pooled one, if it is the same multiple in all genes."""
    basis, values = model.basis, model.study.matrix.values[:, genes]
    weights = ~np.isnan(values) * (1.0 if model.weights is None else model.weights[:, genes])
    weights = np.nan_to_num(weights / np.nanmax(weights, axis=0))
    values = np.where(weights > 0, values, np.nanmean(values, axis=0))
    fitted = basis.T @ (basis @ values)
    for _ in range(_REWEIGHTINGS if weights.min() < 1 else 0):  # towards the weighted fit
        fitted += basis.T @ (basis @ (weights * (values - fitted)))
    squares, df = weights * (values - fitted) ** 2, 1 - (basis**2).sum(axis=0)
    # The df are those of a complete gene, so the emptier genes are left out.
    n_present = np.count_nonzero(weights, axis=0)
    used = (weights > 0) & (n_present >= np.median(n_present)) & (df > 1e-9)[:, None]
    used &= squares.any(axis=0)
    variances = np.ones(len(df))
    for _ in range(2):  # the second time, noisy samples no longer set each gene's scale
        scales = np.nan_to_num(quotient(df @ used, 1 / variances @ squares), posinf=0)
        variances = quotient(squares * used @ scales, df * used.sum(axis=1))
        variances = np.where(variances > 1e-9, variances, 1)
    return variances * (df.sum() / (df @ variances))


def _is_balanced(model: LinearModel) -> bool:
    """Whether t and F keep their tails when the errors are skewed or heavy-tailed.

    An effect is a weighted sum of samples. With the weights a of unit length, the errors'
    skewness enters t's distribution in proportion to Σa³, and their kurtosis to Σa⁴ − 3/n
    (the first terms of its Edgeworth expansion). For equal groups neither is above 0.
    """
    model = model.independent
    weights = model.basis[-1]
    # A sample that is fitted exactly, such as one without its partner, adds nothing.
    n = np.count_nonzero((model.basis**2).sum(axis=0) < 1 - 1e-9)
    if model.n_tested > 1:
        weights = _least_balanced_comparison(model)
        weights /= np.linalg.norm(weights)
        n = np.count_nonzero(np.abs(weights) > 1e-9)
    skew, kurtosis = abs(np.sum(weights**3)), np.sum(weights**4) - 3 / n
    return bool(skew <= _MOST_SKEW and kurtosis <= _MOST_KURTOSIS)


def _least_balanced_comparison(model: LinearModel) -> Floats:
    """The samples' weights in the comparison of an F's smallest group with its largest."""
    codes, sizes = model.study.codes, model.study.sizes
    if len(sizes) > 1:
        smallest, largest = np.argsort(sizes, kind="stable")[[0, -1]]
        return (codes == smallest) / sizes[smallest] - (codes == largest) / sizes[largest]
    # Where no groups are named, a sample's leverage tells how small its group is.
    tested = model.basis[-model.n_tested :]
    leverage = (tested**2).sum(axis=0)
    own = tested[:, leverage.argmax()]
    other = np.where(own @ tested < 1e-9, leverage, np.inf).argmin()
    return (own - tested[:, other]) @ tested


def least_p_of(model: LinearModel) -> float:
    """The least p-value that permuting the model's groups, or its tested columns, can give."""
    grouped = len(model.study.labels) > 1
    return least_p_value(model.study.codes if grouped else distinct_rows(model)[1], model.blocks)


def least_p_value(codes: Ints, blocks: Ints | None, weights: Floats | None = None) -> float:
    """The least p-value that permuting labels can give, among the groups that have a weight."""
    inside = np.full(len(codes), True) if weights is None else weights[codes] != 0
    codes = codes[inside]
    blocks = np.zeros_like(codes) if blocks is None else blocks[inside]
    counts = np.zeros((codes.max() + 1, blocks.max() + 1), dtype=np.intp)
    np.add.at(counts, (codes, blocks), 1)
    mixed = counts[np.unique(codes)][:, np.count_nonzero(counts, axis=0) > 1]
    if not mixed.size:
        return 1.0
    # Groups of the same sizes can trade names without changing a two-sided statistic.
    alike = np.unique(mixed[mixed.any(axis=1)], axis=0, return_counts=True)[1]
    return math.prod(map(math.factorial, alike)) / plan_permutations(codes, 1, 0, blocks).distinct
