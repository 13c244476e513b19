"""The one place that draws permutations of labels, with their seeds and their error rates."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import TypeAliasType

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError
from microarray.core.options import check_count
from microarray.core.parallel import Progress

Seed = TypeAliasType(
    "Seed", int | np.random.Generator | np.random.SeedSequence | np.random.RandomState | None
)

MOST_PERMUTATIONS = 100_000_000
_MOST_FOR_A_LEVEL = 100_000


class Draws(NamedTuple):
    """How many permutations or rotations are drawn, from what seed, and how they are run."""

    permutations: int
    rng: int
    n_jobs: int | None
    progress: Progress


def root_seed(rng: Seed) -> int:
    """One number, drawn from the user's `rng=`, from which all chunks' streams derive."""
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(2**31))
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError):
        raise InputError(
            f"The seed must be a whole number from 0 or a NumPy Generator, not {rng!r}."
        ) from None


def stream(root: int, *key: int) -> np.random.Generator:
    """The random numbers of one chunk, the same wherever and whenever it runs."""
    return np.random.default_rng(np.random.SeedSequence(root, spawn_key=key))


@dataclass(frozen=True, eq=False)
class PermutationPlan:
    """Rearrangements of `codes` inside blocks: all distinct ones if few, else a sample."""

    codes: Ints
    blocks: tuple[Ints, ...]  # the positions of the samples that may swap labels
    count: int  # how many are used
    distinct: int  # how many there are
    root: int

    @property
    def exact(self) -> bool:
        """Whether each permutation, the observed one included, is used once."""
        return self.count == self.distinct

    def p_value(self, as_extreme: Any) -> Any:
        """The p-value, given how many of the permutations did as well as the real labels."""
        return as_extreme / self.count if self.exact else (as_extreme + 1) / (self.count + 1)

    def chunks(self, size: int) -> list[range]:
        """Cut up the permutations. `size` decides what is drawn, so no machine may set it."""
        return [range(at, min(at + size, self.count)) for at in range(0, self.count, size)]

    def draw(self, chunk: range) -> Ints:
        """The permutations of a chunk, one per row."""
        drawn = np.tile(self.codes.astype(np.intp), (len(chunk), 1))
        if self.exact:
            ranks = np.arange(chunk.start, chunk.stop)
            for block in self.blocks:
                ranks, block_ranks = np.divmod(ranks, _arrangements(self.codes[block]))
                drawn[:, block] = _unrank(self.codes[block], block_ranks)
            return drawn
        rng = stream(self.root, chunk.start)
        for block in self.blocks:
            drawn[:, block] = rng.permuted(drawn[:, block], axis=1)
        return drawn


def plan_permutations(
    codes: Ints, permutations: int, rng: Seed, blocks: Ints | None = None
) -> PermutationPlan:
    """Plan `permutations` rearrangements of the integer `codes`, inside `blocks` if given."""
    permutations = check_count(permutations, "permutations", most=MOST_PERMUTATIONS)
    if blocks is None:
        blocks = np.zeros(len(codes), dtype=np.intp)
    members = (np.flatnonzero(blocks == block) for block in np.unique(blocks))
    mixed = tuple(block for block in members if np.ptp(codes[block]) > 0)
    if not mixed:
        raise InputError(
            "No block holds more than one class, so labels can't be permuted inside blocks: "
            "the blocks are confounded with the classes."
        )
    distinct = math.prod(_arrangements(codes[block]) for block in mixed)
    return PermutationPlan(codes, mixed, min(permutations, distinct), distinct, root_seed(rng))


def _arrangements(codes: Ints) -> int:
    ways, placed = 1, 0
    for size in np.unique(codes, return_counts=True)[1].tolist():
        placed += size
        ways *= math.comb(placed, size)
    return ways


def _unrank(codes: Ints, ranks: Ints) -> Ints:
    """The arrangements of `codes` that have the given ranks in lexicographic order."""
    levels, sizes = np.unique(codes, return_counts=True)
    # The arrangements come last in every array, since NumPy is slow along a few levels.
    left = np.repeat(sizes[:, None], len(ranks), axis=1)
    ways = np.full(len(ranks), _arrangements(codes))
    arranged = np.empty((len(codes), len(ranks)), dtype=np.intp)
    for place, level in enumerate(arranged):
        starting_with = ways * left // (len(codes) - place)
        passed = starting_with.cumsum(axis=0) <= ranks
        chosen = passed.sum(axis=0, out=level) == np.arange(len(levels))[:, None]
        ranks = ranks - (starting_with * passed).sum(axis=0)
        ways = (starting_with * chosen).sum(axis=0)
        left -= chosen
    return levels[arranged.T]


def just_below(statistic: Floats) -> Floats:
    """Bars that a permutation which ties with the real labels reaches despite rounding.

    Sums of squares cancel as the statistic grows, and the allowance grows with it.
    """
    size = np.abs(statistic)
    return size * (1 - np.minimum(1e-11 * (1 + size**2), 1e-3))


def rising_bars(by_size: Floats) -> Floats:
    """`just_below` for statistics in order of size, which rounding can't put out of order."""
    return np.maximum.accumulate(just_below(by_size))


def expected_false(
    reaching: Floats | Ints, defined: float, called: Ints, plan: PermutationPlan
) -> Floats:
    """The mean count per permutation at each gene's bar, out of `defined` null statistics.

    The real labels are one of the permutations, so it is never 0. Permutations that leave a gene
    without values in a group do not thin the null out.
    """
    total = reaching * (plan.count * len(called) / max(defined, 1))
    return total / plan.count if plan.exact else (total + called) / (plan.count + 1)


def step_down(p: Floats) -> Floats:
    """Raise each gene's family-wise p-value to those of stronger genes, which come after it."""
    return np.maximum.accumulate(p[::-1])[::-1]


def enough_permutations(usual: int, level: float) -> int:
    """No adjusted p-value is below 1 / permutations, so a strict level needs more of them."""
    return max(usual, min(math.ceil(10 / level), _MOST_FOR_A_LEVEL))
