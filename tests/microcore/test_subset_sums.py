import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from microcore.subset_sums import subset_sum_counts


@given(st.lists(st.integers(0, 12), max_size=10), st.integers(0, 10))
def test_matches_enumeration(scores, size):
    size = min(size, len(scores))
    sums = np.array([sum(subset) for subset in itertools.combinations(scores, size)])
    least, counts = subset_sum_counts(np.array(scores, dtype=int), size)
    assert least == sums.min()
    assert counts.tolist() == np.bincount(sums - least).tolist()


@pytest.mark.parametrize(
    "args",
    [(None, 0), ([1.5], 1), ([1], 2), ([1], -1), ([-1], 1), ([2**62], 1), (range(9000), 4000)],
)
def test_refuses(args):
    with pytest.raises(ValueError, match=r"scores|cells"):
        subset_sum_counts(*args)
