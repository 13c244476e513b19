"""The simple designs that the classical and the permutation tests share."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.labels import Labels, Study, as_study
from microarray.core.matrix import Expression
from microarray.stats.moments import Moments, group_moments
from microarray.stats.permutations import Relabellings, Seed, relabellings
from microarray.stats.responses import (
    differences,
    group_weights,
    in_words,
    one_sample,
    refuse_options,
    ungrouped,
)


@dataclass(frozen=True, eq=False)
class Layout:
    """Groups to compare or, without `codes`, values whose mean is tested against 0."""

    study: Study
    values: Floats  # samples or pairs × genes
    codes: Ints | None
    direction: str

    @property
    def n_groups(self) -> int:
        return 1 if self.codes is None else len(self.study.labels)

    def moments(self, n_jobs: int | None) -> Moments:
        moments = group_moments(self.values, self.codes, n_jobs)
        if len(self.study.labels) == 1:
            moments.mean[moments.squares == 0] = np.nan  # a constant gene is not tested
        return moments

    def shuffles(self, permutations: int, rng: Seed, blocks: Labels | None) -> "Shuffles":
        """Plan the permutations of labels, or the changes of sign."""
        if self.codes is not None:
            block_codes = self.study.block_codes(blocks)
            plan = relabellings(self.codes, permutations, rng, block_codes)
            return Shuffles(plan, self.codes, signs=False)
        refuse_options("Pairs and single samples are permuted by changes of sign", blocks=blocks)
        # A change of sign is a swap inside a pair.
        places = np.arange(2 * len(self.values))
        plan = relabellings(places % 2, permutations, rng, places // 2)
        return Shuffles(plan, np.zeros(len(self.values), dtype=np.intp), signs=True)


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Labellings in the form that `microcore.relabelled` takes."""

    plan: Relabellings
    observed: Ints
    signs: bool

    def draw(self, chunk: range) -> Ints:
        return self.plan.draw(chunk)[:, :: 2 if self.signs else 1]


def as_layout(
    X: Expression,
    y: Labels | None,
    reference: Hashable | None = None,
    pair: Labels | None = None,
    *,
    two_groups: bool = False,
) -> Layout:
    """Groups, paired differences or, without `y`, one sample."""
    if y is None:
        matrix = one_sample(X, reference=reference, pair=pair)
        return Layout(ungrouped(matrix), matrix.values, None, "the mean")
    study = as_study(X, y, reference=reference, two_groups=two_groups or pair is not None)
    direction = in_words(study.labels, group_weights(study, None))
    if pair is not None:
        return Layout(study, differences(study, pair), None, direction)
    return Layout(study, study.matrix.values, study.codes, direction)


def just_below(statistic: Floats) -> Floats:
    """Bars that a relabelling which ties with the real labels reaches despite rounding.

    Sums of squares cancel as the statistic grows, and the allowance grows with it.
    """
    size = np.abs(statistic)
    return size * (1 - np.minimum(1e-11 * (1 + size**2), 1e-3))
