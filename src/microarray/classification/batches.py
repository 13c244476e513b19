"""Batches in cross-validation: small ones are held out whole, and the others are corrected."""

from typing import Any

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.labels import Labels, Study
from microarray.stats.contingency import cross_counts
from microarray.stats.hypotheses import confounded, is_estimable
from microarray.stats.least_squares import least_squares

# A batch's effect, learned from fewer than three other samples, is mostly their noise.
LEAST_CORRECTED = 4


def batch_codes(study: Study, batch: Labels | None) -> Ints:
    """Each sample's batch, as a number. Without `batch`, all samples are of one."""
    if (batches := study.block_codes(batch, "batch")) is None:
        return np.zeros_like(study.codes)
    if not is_estimable(_members(study.codes)[:, 1:], _members(batches)):
        raise confounded(batch if isinstance(batch, str) else "batch", [], "the classes")
    return batches


def held_out_whole(batches: Ints, groups: Ints | None) -> tuple[Ints | None, Ints]:
    """The groups of samples that stay in one fold, and the batches that are left to correct.

    The small batches become groups, and together count as one batch. Those that share a subject
    with another batch do not, or all samples could be chained into one group.
    """
    units = np.arange(len(batches)) if groups is None else groups
    meets = cross_counts(units, batches) > 0
    is_whole = (np.bincount(batches) < LEAST_CORRECTED) & ~meets[meets.sum(axis=1) > 1].any(axis=0)
    if not (whole := is_whole[batches]).any() or not batches.any():
        return groups, batches
    joined, pooled = np.where(whole, -1 - batches, units), np.where(whole, -1, batches)
    return np.unique(joined, return_inverse=True)[1], np.unique(pooled, return_inverse=True)[1]


def without_batches(values: Any, codes: Ints, batches: Ints, train: Any = slice(None)) -> Any:
    """Remove from all samples the batch effects that the `train` rows show beside their classes.

    A batch that has no training sample stays as it is.
    """
    if not batches.any():
        return values
    members = _members(batches)
    fitted = least_squares(
        np.asarray(values)[train].T, np.hstack([_members(codes), members])[train]
    )
    shares = members[train].mean(axis=0)
    return values - ((members - shares) * (shares[batches, None] > 0)) @ fitted.T[-len(shares) :]


def sample_weights(codes: Ints, batches: Ints) -> Floats:
    """Weights that give every batch the study's mix of classes, so that its own mix is no help.

    A batch counts by its pairs of samples of different classes, as in Mantel and Haenszel's test.

    >>> sample_weights(np.array([0, 0, 0, 1, 0, 1, 1, 1]), np.repeat([0, 1], 4)).round(1).tolist()
    [0.7, 0.7, 0.7, 2.0, 2.0, 0.7, 0.7, 0.7]
    """
    if not batches.any():
        return np.ones(len(codes))
    counts = cross_counts(batches, codes)
    sizes, mix = counts.sum(axis=1), (counts > 0) * counts.sum(axis=0)
    information = sizes - (counts**2).sum(axis=1) / np.maximum(sizes, 1)
    per_batch = information / np.maximum(mix.sum(axis=1), 1)
    weights = per_batch[batches] * mix[batches, codes] / counts[batches, codes]
    return weights / weights.mean() if weights.any() else np.ones(len(codes))


def _members(codes: Ints) -> Floats:
    return np.eye(codes.max() + 1)[codes]
