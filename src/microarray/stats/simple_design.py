"""The simple designs that the classical and the permutation tests share."""

from dataclasses import dataclass, replace

import numpy as np

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, listed
from microarray.core.labels import Labels, Study
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import refuse_options
from microarray.stats.contingency import cross_counts
from microarray.stats.contrasts import group_weights, in_words
from microarray.stats.design import Design, DesignOptions, as_design
from microarray.stats.moments import Moments, group_moments
from microarray.stats.permutations import PermutationPlan, Seed, plan_permutations
from microarray.stats.survival import Survival


@dataclass(frozen=True, eq=False)
class SimpleDesign:
    """Groups to compare or, without `codes`, values whose mean is tested against 0."""

    study: Study
    values: Floats  # samples or pairs × genes
    codes: Ints | None
    direction: str
    blocks: Ints | None = None  # what permutations stay inside
    scores: Floats | None = None  # of a numeric response: the number that each code stands for
    censored: bool = False  # if so, codes stand for times, and a score is 1 for an event

    @property
    def n_groups(self) -> int:
        return 1 if self.codes is None else len(self.study.labels)

    def moments(self, n_jobs: int | None) -> Moments:
        moments = group_moments(self.values, self.codes, n_jobs)
        if len(self.study.labels) == 1:
            moments.mean[moments.squares == 0] = np.nan  # a constant gene is not tested
        return moments

    def permutations(self, permutations: int, rng: Seed) -> "Relabellings":
        """Plan the permutations of labels, or the changes of sign."""
        if self.codes is not None:
            plan = plan_permutations(self.codes, permutations, rng, self.blocks)
            return Relabellings(plan, self.codes, signs=False)
        refuse_options(
            "Pairs and single samples are permuted by changes of sign", blocks=self.blocks
        )
        # A change of sign is a swap inside a pair.
        places = np.arange(2 * len(self.values))
        plan = plan_permutations(places % 2, permutations, rng, places // 2)
        return Relabellings(plan, np.zeros(len(self.values), dtype=np.intp), signs=True)


@dataclass(frozen=True, eq=False)
class Relabellings:
    """Permutations in the form that `microcore.relabelled` takes."""

    plan: PermutationPlan
    observed: Ints
    signs: bool

    def draw(self, chunk: range) -> Ints:
        return self.plan.draw(chunk)[:, :: 2 if self.signs else 1]


def simple_design(
    X: Expression,
    options: DesignOptions,
    *,
    two_groups: bool = False,
    slopes: bool = False,
    unpaired: bool = False,
) -> SimpleDesign:
    """Groups, paired differences, one sample or, for a test that has `slopes`, a numeric response.

    A test that is `unpaired` takes the subjects that are in both groups as blocks.
    """
    options = options if slopes else replace(options, response="groups")
    X = as_matrix(X).as_expression()
    design = as_design(X, options, two_groups=two_groups or options.pair is not None).averaged()
    study, values = design.study, design.study.matrix.values
    if options.group is None:
        refuse_options("Without y, each gene is tested against 0", pair=options.pair)
        return SimpleDesign(
            study, values, None, "the mean", None if options.blocks is None else design.blocks
        )
    if (numbers := design.response) is not None:
        refuse_options("y was taken as numeric", pair=design.pair)
        scores, codes = np.unique(numbers - numbers.mean(), return_inverse=True)
        direction = f"the change per unit of {numbers.name}"
        return SimpleDesign(study, values, codes, direction, design.blocks, scores)
    direction = in_words(study.labels, group_weights(study, None))
    if design.pair is None or unpaired:
        return SimpleDesign(study, values, study.codes, direction, design.blocks)
    return SimpleDesign(study, differences(design), None, direction, design.given_blocks)


def survival_design(survival: Survival, blocks: Labels | None) -> SimpleDesign:
    """Censored times, with codes that rise as the time falls."""
    outcomes = np.column_stack([-survival.time, survival.event])
    distinct, codes = np.unique(outcomes, axis=0, return_inverse=True)
    return SimpleDesign(
        survival.study,
        survival.per_subject(survival.study.matrix.values),
        codes.ravel(),
        "the hazard: positive where more of a gene means an earlier event",
        None if blocks is None else survival.groups(blocks)[0],
        distinct[:, 1],
        censored=True,
    )


def differences(design: Design) -> Floats:
    """Pairs × genes: the other group's value minus the reference's.

    A sample without a partner tells nothing about a paired difference, and is left out.
    """
    study, pairs = design.study, design.pairs
    assert pairs is not None
    counts = cross_counts(pairs, study.codes)
    if (crowded := counts[pairs, study.codes] > 1).any():
        raise InputError(
            "A pair holds one sample of each group, but some have several of one group: "
            f"{listed(study.matrix.samples[crowded])}. Average those, or use ma.limma."
        )
    places = np.zeros_like(counts)
    places[pairs, study.codes] = np.arange(len(pairs))
    first, second = places[counts.all(axis=1)].T
    if len(first) < 2:
        raise InputError("At least 2 pairs must have a sample in each group.")
    return study.matrix.values[second] - study.matrix.values[first]
