"""Relabellings that keep the dependence between a group's samples."""

from typing import NamedTuple

import numpy as np

from microarray.arrays import Ints
from microarray.classification.folds import Split, class_counts
from microarray.permutations import Relabellings, Seed, relabellings


class NullLabels(NamedTuple):
    """Relabellings of units, each of which is a sample or a whole group."""

    plan: Relabellings
    units: Ints  # by sample

    def draw(self, chunk: range) -> Ints:
        """The samples' labels, a row for each relabelling."""
        return self.plan.draw(chunk)[:, self.units]


def null_labels(
    codes: Ints, groups: Ints | None, fixed: list[Split], permutations: int, rng: Seed
) -> NullLabels:
    """Groups of one class swap labels as wholes; a group of several shuffles its own.

    `fixed` splits may have been stratified by the real labels, which would give those an edge
    over shuffled ones. So labels then move only within a fold.
    """
    samples = np.arange(len(codes))
    groups = samples if groups is None else groups
    mixed = (np.count_nonzero(class_counts(codes, groups), axis=1) > 1)[groups]
    _, first, units = np.unique(
        np.where(mixed, -1 - samples, groups), return_index=True, return_inverse=True
    )
    keys = [np.where(mixed, groups, -1)]
    if any(np.ptp(groups[test]) > 0 for _, test in fixed):
        keys += [np.isin(samples, test) for _, test in fixed]
    blocks = np.unique(np.column_stack(keys)[first], axis=0, return_inverse=True)[1].ravel()
    return NullLabels(relabellings(codes[first], permutations, rng, blocks), units)
