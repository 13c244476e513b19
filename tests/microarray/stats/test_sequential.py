from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from microarray.stats.sequential import SequentialTest


def test_p_values_never_fall_and_stop_at_the_tenth_good_draw():
    as_good = np.zeros((99, 4), dtype=bool)
    as_good[:3, 1] = as_good[1::2, 2] = True
    assert_allclose(SequentialTest(99).p_values(as_good), [0.01, 0.04, 0.5, 0.5])


def test_draws_after_an_unbeaten_start_do_not_count():
    as_good = np.arange(99) >= 39
    assert SequentialTest(99, ends_unbeaten=True).p_value(as_good) == 0.025
    assert SequentialTest(99).p_value(as_good) == pytest.approx(10 / 49)


@pytest.mark.parametrize("planned", [9, 39, 45, 99])
@pytest.mark.parametrize("ends_unbeaten", [False, True])
def test_each_p_value_is_the_exact_chance_of_one_as_small(planned, ends_unbeaten):
    """Under the null, a draw is as good with the chance that Laplace's rule of succession gives."""
    test, chances = SequentialTest(planned, ends_unbeaten), Counter()
    runs = {0: ([], Fraction(1))}  # by the count of good draws: one such run, and all runs' chance
    for drawn in range(planned):
        longer = {}
        for good, (run, chance) in runs.items():
            share = Fraction(good + 1, drawn + 2)
            for is_good, step in (True, share), (False, 1 - share):
                draws = np.array([*run, is_good])
                if drawn + 1 == planned or test.has_ended(draws[:, None]):
                    chances[round(test.p_value(draws), 12)] += chance * step
                else:
                    known = longer.get(good + is_good, (0, 0))[1]
                    longer[good + is_good] = draws, known + chance * step
        runs = longer
    p_values = sorted(chances)
    assert_allclose(np.cumsum([float(chances[p]) for p in p_values]), p_values)


def test_it_goes_on_while_a_finding_before_any_hopeless_one_is_in_doubt():
    test = SequentialTest(99, ends_unbeaten=True)
    unbeaten, doubtful, hopeless = (np.arange(39) < count for count in (0, 2, 10))
    assert test.has_ended(np.column_stack([unbeaten, hopeless, doubtful]))
    assert not test.has_ended(np.column_stack([unbeaten, doubtful, hopeless]))
    assert not test.has_ended(unbeaten[:38, None])
