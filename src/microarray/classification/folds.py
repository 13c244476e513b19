"""Folds and permutations of the labels, which keep a subject's samples together, and batches.

Small batches are held out whole, and the others are corrected in each fold.
"""

import math
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import PredefinedSplit

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels, Study
from microarray.core.options import check_count
from microarray.stats.contingency import cross_counts
from microarray.stats.hypotheses import confounded, is_estimable
from microarray.stats.permutations import PermutationPlan, Seed, plan_permutations, stream

DEFAULT_FOLDS = 10
# A batch's effect, learned from fewer than three other samples, is mostly their noise.
LEAST_CORRECTED = 4


class Split(NamedTuple):
    train: Ints
    test: Ints


def checked_scheme(cv: Any, study: Study) -> Any:
    """`cv` as None, a number, "loo", a scikit-learn splitter, or a list of fixed splits."""
    if cv is None or (isinstance(cv, str) and cv == "loo"):
        return cv
    if isinstance(cv, Integral):
        return check_count(cv, "cv", least=2)
    if isinstance(cv, PredefinedSplit):
        cv = cv.split()
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            'cv must be a number of folds, "loo", a scikit-learn splitter or a list of '
            f"(train, test) positions, not {cv!r}."
        )
    if hasattr(cv, "split"):
        return cv
    if study.n_unlabelled:
        raise InputError("With fixed splits as cv, every sample needs a label.")
    return list(cv)


def make_splits(
    scheme: Any, codes: Ints, groups: Ints | None, root: int, repeat: int = 0, batches: Any = 0
) -> list[Split]:
    """The splits of a `checked_scheme`. They depend on nothing but the arguments."""
    if isinstance(scheme, list):
        return _checked_splits(scheme, len(codes), groups)
    if not isinstance(scheme, str) and hasattr(scheme, "split"):
        return _checked_splits(_ask_splitter(scheme, codes, groups, root), len(codes), groups)
    units = np.arange(len(codes)) if groups is None else groups
    holds = cross_counts(units, codes)
    if len(holds) < 2:
        raise InputError("All samples are in one group, so none can be held out.")
    if scheme is None:
        # With more folds than this, they would differ in their mix of classes.
        scheme = np.clip(np.count_nonzero(holds, axis=0).max(), 2, DEFAULT_FOLDS)
    n_folds = len(holds) if scheme == "loo" else min(scheme, len(holds))
    cells = cross_counts(units, codes * (np.max(batches) + 1) + batches)
    folds = _deal(cells, n_folds, stream(root, repeat))[units]
    return [Split(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(n_folds)]


def with_copies(groups: Ints | None, first: Ints) -> Ints | None:
    """Join the groups of an array's copies, or a model would be tested on what it has learned."""
    samples = np.arange(len(first))
    for copy in samples[first != samples]:
        groups = samples if groups is None else groups
        groups = np.where(groups == groups[copy], groups[first[copy]], groups)
    return None if groups is None else np.unique(groups, return_inverse=True)[1]


def check_learnable(study: Study, splits: list[Split]) -> None:
    for train, _ in splits:
        if unseen := set(range(len(study.labels))) - set(study.codes[train].tolist()):
            raise InputError(
                f"One fold has no sample of class {listed(study.labels[k] for k in unseen)} to "
                "learn from. Each class needs samples of two subjects, in different folds."
            )


def _deal(holds: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Shuffle the units, put like ones side by side, and deal them round."""
    shuffled = rng.permutation(len(holds))
    sizes = holds.sum(axis=1)[shuffled]
    shares = holds[shuffled] / sizes[:, None]
    order = shuffled[np.lexsort((sizes, *shares.T))]
    return np.argsort(order) % n_folds


def _ask_splitter(splitter: Any, codes: Ints, groups: Ints | None, root: int) -> list[Any]:
    splitter = deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = root % 2**32
    try:
        return list(splitter.split(np.empty((len(codes), 1)), codes, groups))
    except ValueError as error:
        raise InputError(f"{type(splitter).__name__} can't split these samples: {error}") from error


def _checked_splits(given: list[Any], n_samples: int, groups: Ints | None) -> list[Split]:
    positions = np.arange(n_samples)
    try:
        splits = [Split(positions[train], positions[test]) for train, test in given]
    except (IndexError, TypeError, ValueError):
        splits = []
    if not splits or any(part.ndim != 1 or part.size == 0 for split in splits for part in split):
        raise InputError(f"cv must give (train, test) positions among the {n_samples} samples.")
    for train, test in splits:
        if np.isin(test, train).any():
            raise InputError("cv puts a sample in both the training and the test part of a split.")
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise InputError(
                "cv puts samples of one group in both the training and the test part of a split. "
                "Give a number of folds, or a splitter such as StratifiedGroupKFold."
            )
    return splits


class PermutedLabels(NamedTuple):
    """Permutations of units, each of which is a sample or a whole group."""

    plan: PermutationPlan
    units: Ints  # by sample

    def draw(self, chunk: range) -> Ints:
        """The samples' labels, a row for each permutation."""
        return self.plan.draw(chunk)[:, self.units]

    @property
    def least_p_value(self) -> float:
        """A perfect classifier's, with which permutations that only rename classes tie."""
        codes = self.plan.codes
        blocks = np.zeros(len(codes), dtype=np.intp)
        for number, members in enumerate(self.plan.blocks, start=1):
            blocks[members] = number
        sizes = cross_counts(blocks, codes).T
        # Block 0 holds the units that never move, and a class that is there can't be renamed.
        alike = Counter(tuple(row) for row in sizes if row[0] == 0)
        return math.prod(map(math.factorial, alike.values())) / self.plan.distinct


def permuted_labels(
    codes: Ints,
    groups: Ints | None,
    batches: Ints,
    fixed: list[Split],
    permutations: int,
    rng: Seed,
) -> PermutedLabels:
    """Groups of one class swap labels as wholes; a group of several shuffles its own.

    Labels move only within a batch, or between groups that lie in the same batches. `fixed` splits
    may have been stratified by the real labels, which would give those an edge over shuffled ones.
    So labels then move only within a fold.
    """
    samples = np.arange(len(codes))
    groups = samples if groups is None else groups
    mixed = (np.count_nonzero(cross_counts(groups, codes), axis=1) > 1)[groups]
    _, first, units = np.unique(
        np.where(mixed, -1 - samples, groups), return_index=True, return_inverse=True
    )
    keys = [np.where(mixed, groups, -1), cross_counts(units, batches)[units] > 0]
    if any(np.ptp(groups[test]) > 0 for _, test in fixed):
        keys += [np.isin(samples, test) for _, test in fixed]
    blocks = np.unique(np.column_stack(keys)[first], axis=0, return_inverse=True)[1].ravel()
    return PermutedLabels(plan_permutations(codes[first], permutations, rng, blocks), units)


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
