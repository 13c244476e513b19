"""Relabellings that keep the dependence between a group's samples."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from microarray.classification.folds import Split, class_counts
from microarray.core.arrays import Ints
from microarray.stats.permutations import Relabellings, Seed, relabellings


class NullLabels(NamedTuple):
    """Relabellings of units, each of which is a sample or a whole group."""

    plan: Relabellings
    units: Ints  # by sample

    def draw(self, chunk: range) -> Ints:
        """The samples' labels, a row for each relabelling."""
        return self.plan.draw(chunk)[:, self.units]

    @property
    def least_p_value(self) -> float:
        """A perfect classifier's, with which relabellings that only rename classes tie."""
        codes = self.plan.codes
        blocks = np.zeros(len(codes), dtype=np.intp)
        for number, members in enumerate(self.plan.blocks, start=1):
            blocks[members] = number
        sizes = class_counts(codes, blocks).T
        # Block 0 holds the units that never move, and a class that is there can't be renamed.
        alike = Counter(tuple(row) for row in sizes if row[0] == 0)
        return math.prod(map(math.factorial, alike.values())) / self.plan.distinct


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
