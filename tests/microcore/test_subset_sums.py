import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from microcore import simd_levels
from microcore.subset_sums import subset_sum_counts, tail_chances

SCORES = st.lists(st.integers(0, 12), min_size=1, max_size=10).map(sorted)
BOUNDS = st.lists(st.tuples(st.integers(-3, 150), st.integers(-3, 150)), min_size=1, max_size=3)


@given(SCORES, st.integers(1, 3), st.none() | st.integers(0, 10), BOUNDS)
def test_matches_enumeration(scores, step, size, bounds):
    real = [step * score for score in scores if score]
    sizes = range(len(real) + 1) if size is None else [min(size, len(real))]
    sums = np.array([sum(part) for k in sizes for part in itertools.combinations(real, k)])
    expected = [np.mean(sums <= low) + np.mean(sums >= high) for low, high in bounds]
    rows = step * np.array([scores] * len(bounds))
    found = tail_chances(rows, None if size is None else sizes * len(bounds), bounds)
    assert_allclose(found, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("n", "size", "top"), [(33, 16, 9), (40, 3, 80), (41, 30, 5), (64, 32, 30)]
)
def test_two_halves_give_the_counts_of_whole_numbers_in_every_tail(n, size, top):
    scores = np.sort(2 * np.random.default_rng(n).integers(1, top, n) + 1)
    ways = Counter({(0, 0): 1})
    for score in scores.tolist():
        ways += Counter({(k + 1, s + score): w for (k, s), w in ways.items() if k < size})
    counts = {s: w for (k, s), w in ways.items() if k == size}
    cuts = range(min(counts) - 3, max(counts) + 3)
    bounds = [(cut, 10**6) for cut in cuts] + [(-1, cut) for cut in cuts]
    expected = [
        sum(w for s, w in counts.items() if s <= low or s >= high) / sum(counts.values())
        for low, high in bounds
    ]
    alone = [tail_chances([scores], [size], [pair])[0] for pair in bounds]
    assert_allclose(alone, expected, rtol=1e-13)
    for level in simd_levels():
        together = tail_chances([scores] * len(bounds), [size] * len(bounds), bounds, simd=level)
        assert_allclose(together, expected, rtol=1e-13)
        assert_array_equal(tail_chances([scores], [size], [bounds[9]], simd=level), alone[9])


@pytest.mark.parametrize(
    ("scores", "sizes"),
    [
        *[(None, [0]), ([[1.5]], [1]), ([[1]], [2]), ([[1]], [-1]), ([[-1]], [1]), ([[2, 1]], [1])],
        *[([[2**62]], [1]), ([range(9000)], [4000]), ([range(2000)], None)],
    ],
)
def test_refuses(scores, sizes):
    with pytest.raises(ValueError, match="scores"):
        tail_chances(scores, sizes, [[1, 2]])


@given(st.lists(st.integers(0, 12), max_size=10), st.integers(0, 10))
def test_counts_match_enumeration(scores, size):
    size = min(size, len(scores))
    sums = np.array([sum(subset) for subset in itertools.combinations(scores, size)])
    least, counts = subset_sum_counts(np.array(scores, dtype=int), size)
    assert least == sums.min()
    assert counts.tolist() == np.bincount(sums - least).tolist()


@pytest.mark.parametrize(
    "args",
    [(None, 0), ([1.5], 1), ([1], 2), ([1], -1), ([-1], 1), ([2**62], 1), (range(9000), 4000)],
)
def test_counts_refuse(args):
    with pytest.raises(ValueError, match=r"scores|cells"):
        subset_sum_counts(*args)


def test_signs_that_continue_the_last_genes_scores_give_what_they_give_alone():
    rng = np.random.default_rng(0)
    counts = np.array([3, 3, 4, 9, 10, 11, 30, 31, 12, 40])
    scores = 2 * (np.arange(1, 41) - (40 - counts[:, None])).clip(0)
    lows = rng.integers(scores.sum(axis=1) // 2)
    bounds = np.column_stack([lows, scores.sum(axis=1) - lows])
    alone = [tail_chances([own], None, [ends])[0] for own, ends in zip(scores, bounds, strict=True)]
    assert_array_equal(tail_chances(scores, None, bounds), alone)
