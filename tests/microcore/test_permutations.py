import numpy as np
import pytest
from numpy.testing import assert_array_equal

from microcore.permutations import count_reaching


@pytest.mark.parametrize("n_bars", [0, 1, 2, 5, 700])
@pytest.mark.parametrize("n_statistics", [0, 3, 3000])
@pytest.mark.parametrize("decimals", [0, 2, 15])
def test_counts_match_the_definition(n_bars, n_statistics, decimals):
    rng = np.random.default_rng(n_bars)
    values = rng.standard_t(2, 4000).round(decimals)
    values[:200] = rng.choice([0, -0.0, np.inf, -np.inf, np.nan, 1e-310], 200)
    bars, statistics = np.sort(abs(rng.choice(values, n_bars))), rng.choice(values, n_statistics)
    assert_array_equal(count_reaching(statistics, bars), (abs(statistics) >= bars[:, None]).sum(1))


def test_falling_bars_are_refused():
    with pytest.raises(ValueError, match="never falls"):
        count_reaching([1.0], [2.0, 1.0])
