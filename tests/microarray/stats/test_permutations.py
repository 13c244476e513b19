from itertools import permutations

import numpy as np
import pytest
from scipy.stats import chisquare

from microarray.stats.permutations import plan_permutations


def drawn(plan, size):
    return np.concatenate([plan.draw(chunk) for chunk in plan.chunks(size)])


@pytest.mark.parametrize("blocks", [[0] * 7, [0, 1, 0, 1, 0, 1, 2]])
def test_enumeration_gives_each_permutation_once(blocks):
    codes, blocks = np.array([0, 0, 1, 1, 1, 5, 5]), np.array(blocks)
    orders = np.array(list(permutations(range(7))))
    expected = {tuple(codes[order]) for order in orders if (blocks[order] == blocks).all()}
    plan = plan_permutations(codes, 1000, 0, blocks)
    assert plan.exact
    assert sorted(map(tuple, drawn(plan, 16))) == sorted(expected)
    assert plan.p_value(3) == 3 / len(expected)


def test_samples_are_uniform_inside_blocks():
    codes, blocks = np.arange(40) % 2, np.arange(40) // 4
    plan = plan_permutations(codes, 6000, 0, blocks)
    permutations = drawn(plan, 500)
    assert not plan.exact
    assert plan.p_value(0) == 1 / 6001
    assert (permutations.reshape(6000, 10, 4).sum(axis=2) == 2).all()
    assert len(np.unique(permutations, axis=0)) > 5990
    counts = np.unique(permutations[:, 2:6], axis=0, return_counts=True)[1]
    pair = np.array([1, 2, 2, 1]) / 6
    assert chisquare(counts, 6000 * np.outer(pair, pair).ravel()).pvalue > 0.001


@pytest.mark.parametrize(("count", "seed"), [(0, 0), (1.5, 0), (10**12, 0), (10, -1), (10, "x")])
def test_bad_options(count, seed):
    with pytest.raises(ValueError, match="must be a whole number"):
        plan_permutations(np.arange(4) % 2, count, seed)
