import math

import numpy as np
import pytest
import tnom_oracle as oracle
from numpy.testing import assert_allclose

from microcore.tnom import SortedGenes
from microcore.tnom_null import log_cdf, log_cdf_with_gaps, log_p_values


def log_of(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator) if fraction else -np.inf


@pytest.mark.parametrize(("n_ones", "n_zeros"), [(1, 1), (1, 6), (3, 3), (4, 7), (6, 6), (8, 2)])
@pytest.mark.parametrize("levels", [None, 2, 5])
def test_null_equals_enumeration(n_ones, n_zeros, levels):
    n = n_ones + n_zeros
    row = np.arange(n) if levels is None else np.random.default_rng(n).integers(levels, size=n)
    row = np.sort(row).astype(float)
    scores = np.array([oracle.score(row, y) for y in oracle.labellings(n, n_ones)])
    cuts = None if levels is None else np.append(np.diff(row) > 0, True)
    expected = [np.mean(scores <= s) for s in range(min(n_ones, n_zeros) + 1)]
    assert_allclose(np.exp(log_cdf(n_ones, n_zeros, cuts)), expected, rtol=1e-12)


@pytest.mark.parametrize(("n_ones", "n_zeros"), [(47, 25), (200, 200), (700, 1300)])
def test_tails_match_whole_number_arithmetic(n_ones, n_zeros):
    computed = log_cdf(n_ones, n_zeros)
    least = min(n_ones, n_zeros)
    for score in 0, least // 3, least - 12, least - 1:
        expected = log_of(oracle.exact_tail(score, n_ones, n_zeros))
        assert computed[score] == pytest.approx(expected, abs=1e-9)


def test_tied_tails_stay_exact_past_the_range_of_a_double():
    cuts = np.random.default_rng(0).random(1300) < 0.5
    computed = log_cdf(600, 700, cuts)
    assert computed[5] < -745
    for score in 0, 5, 300, 590, 599:
        expected = log_of(oracle.exact_tail(score, 600, 700, cuts))
        assert computed[score] == pytest.approx(expected, abs=1e-9)


def test_ten_thousand_samples():
    computed = log_cdf(5000, 5000)
    assert computed[0] == pytest.approx(math.log(2) - math.log(math.comb(10_000, 5000)), abs=1e-9)
    assert np.isfinite(computed).all()
    assert (np.diff(computed) > -1e-9).all()


@pytest.mark.parametrize("present", range(11))
def test_gaps_average_over_the_splits(present):
    row = np.where(np.arange(10) < present, np.arange(10), np.nan)
    labellings = oracle.labellings(10, 4)
    scores = np.array(
        [oracle.score(row, y) if oracle.is_testable(row, y) else 99 for y in labellings]
    )
    expected = [np.mean(scores <= s) for s in range(5)]
    assert_allclose(np.exp(log_cdf_with_gaps(4, 6, present)), expected, rtol=1e-12)
    assert_allclose(np.exp(log_cdf_with_gaps(4, 6, present, most=1)), expected[:2], rtol=1e-12)


def test_gaps_in_a_large_study_drop_no_term_that_counts():
    computed = log_cdf_with_gaps(150, 250, 300)
    for score in 0, 40, 100:
        terms = [
            math.log(math.comb(150, ones) * math.comb(250, 300 - ones))
            + log_cdf(ones, 300 - ones)[min(score, ones)]
            for ones in range(50, 151)
        ]
        expected = np.logaddexp.reduce(terms) - math.log(math.comb(400, 300))
        assert computed[score] == pytest.approx(expected, abs=1e-9)


def test_large_tied_genes_get_the_safe_tie_free_figure():
    labels = np.arange(1200) % 2
    row = np.random.default_rng(0).integers(6, size=1200) + labels
    genes = SortedGenes([row])
    scan = genes.scan(labels)
    assert scan.log_p[0] == log_cdf(600, 600)[scan.score[0]]
    assert scan.log_p[0] >= log_of(oracle.exact_tail(scan.score[0], 600, 600, genes.cuts[0]))


ONE = np.ones(1, np.int32)


@pytest.mark.parametrize(
    "call",
    [
        lambda: log_cdf(-1, 3),
        lambda: log_cdf(2**62, 2**62),
        lambda: log_cdf(2, 2, [1, 1]),
        lambda: log_cdf_with_gaps(2, 2, 5),
        lambda: log_p_values(ONE, ONE, 9 * ONE, np.ones((1, 4), np.uint8)),
        lambda: log_p_values(ONE, ONE, ONE, np.ones((2, 4), np.uint8)),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(ValueError):
        call()
