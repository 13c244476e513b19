import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from microcore.permutations import count_reaching, shuffle_rows


@pytest.mark.parametrize("shape", [(0, 4), (3, 1), (5, 2), (40, 3), (9, 64), (9, 65), (30, 2000)])
def test_rows_are_shuffled_as_numpy_does(shape):
    rows = np.tile(np.arange(shape[1], dtype=np.intp), (shape[0], 1))
    expected = np.random.default_rng(1).permuted(rows, axis=1)
    shuffle_rows(rows, np.random.default_rng(1))
    assert_array_equal(rows, expected)


def test_all_orders_are_equally_likely():
    rows = np.tile(np.arange(5, dtype=np.intp), (60_000, 1))
    shuffle_rows(rows, np.random.default_rng(0))
    counts = np.unique(rows @ 5 ** np.arange(5), return_counts=True)[1]
    assert len(counts) == 120
    assert stats.chisquare(counts).pvalue > 0.001


def test_a_generator_of_fewer_bits_is_refused():
    with pytest.raises(ValueError, match="PCG64"):
        shuffle_rows(np.zeros((2, 5), np.intp), np.random.Generator(np.random.MT19937(0)))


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
