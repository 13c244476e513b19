import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from microcore.rma import background, subtract_background, summarize


def mode_by_definition(x):
    """The highest of the density's values at the 16,384 points that R takes."""
    spread = min(x.std(ddof=1), np.subtract(*np.percentile(x, [75, 25])) / 1.34)
    width = 0.9 * spread * len(x) ** -0.2
    grid = np.linspace(x.min() - 3 * width, x.max() + 3 * width, 16384)
    density = sum(np.maximum(0, 1 - (grid - value) ** 2 / (5 * width**2)) for value in x)
    return grid[density.argmax()], grid[1] - grid[0]


def test_background_is_that_of_the_densities_modes():
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(100, 10, 600) + rng.exponential(50, 600)).astype(np.float32)
    mean, sd, rate = background(x)
    x = x.astype(float)
    expected, step = mode_by_definition(x[x < mode_by_definition(x)[0]])
    assert mean == pytest.approx(expected, abs=1.01 * step)
    assert sd**2 == pytest.approx(2 * np.sum((x[x < mean] - mean) ** 2) / (np.sum(x < mean) - 1))
    expected, step = mode_by_definition(x[x > mean] - mean)
    assert 1 / rate == pytest.approx(expected, abs=1.01 * step)


def test_signal_is_the_mean_of_a_truncated_normal_even_far_below_the_noise():
    values = np.array([0, 500, 690, 700, 710, 990, 1000, 1000, 1100, 60000], np.float32)
    with mpmath.workdps(40):
        scores = [(mpmath.mpf(float(value)) - 1000 - 1) / 10 for value in values]
        expected = [float(10 * (z + mpmath.npdf(z) / mpmath.ncdf(z))) for z in scores]
    subtract_background(values, 1000, 10, 0.01)
    assert_allclose(values, expected, rtol=1e-6)


def polish_by_definition(logs):
    residuals, effects, previous = logs.copy(), 0, 0
    for _ in range(10):
        effects = effects + np.median(residuals, axis=0)
        residuals -= np.median(residuals, axis=0)
        residuals -= np.median(residuals, axis=1, keepdims=True)
        total = np.abs(residuals).sum()
        if total == 0 or abs(1 - previous / total) < 0.01:
            break
        previous = total
    effects -= np.median(effects)
    limit = 1.345 * np.median(np.abs(residuals)) / 0.6745
    weights = limit / np.maximum(np.abs(residuals), limit) if limit else np.ones(logs.shape)
    errors = weights.sum(axis=1) ** -0.5
    return (logs - residuals - effects)[:, 0], effects, errors / np.median(errors)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("n_arrays", [1, 2, 7, 20, 21, 64, 201])
def test_median_polish_matches_its_definition(n_arrays, tied):
    rng = np.random.default_rng(n_arrays)
    starts = np.cumsum([0, 1, 2, 3, 11, 16, 20, 21, 22, 69], dtype=np.intp)
    logs = rng.normal(8, 1, (n_arrays, starts[-1]))
    values = (2 ** (logs.round() if tied else logs)).astype(np.float32)
    levels, effects, errors = summarize(values, starts)
    for i, probes in enumerate(map(slice, starts, starts[1:])):
        expected = polish_by_definition(np.log2(values[:, probes].astype(float)))
        assert_allclose(levels[i], expected[0], atol=1e-10)
        assert_allclose(effects[probes], expected[1], atol=1e-10)
        assert_allclose(errors[i], expected[2], atol=1e-6)
    assert_allclose(summarize(values[:1], starts, effects)[0], levels[:, :1], atol=1e-10)


def test_bad_arguments_are_refused():
    ones, starts = np.ones((2, 4), np.float32), np.array([0, 1, 4], np.intp)
    for bad in [], [0], [1, 4], [0, 5], [0, 0, 4], [0, 9, 4], [0, -(2**63), -1, 2**62, 4]:
        with pytest.raises(ValueError, match="starts"):
            summarize(ones, np.array(bad, np.intp))
    for bad in ones * 0, ones * np.nan, ones * np.inf, ones[:0]:
        with pytest.raises(ValueError, match="positive"):
            summarize(bad, starts)
    for bad in np.ones(3), np.full(4, np.nan):
        with pytest.raises(ValueError, match="known_effects"):
            summarize(ones, starts, bad)
    for bad in [], [1], [1, 1, 1], [2, 1], [1, np.nan], [1, np.inf]:
        with pytest.raises(ValueError, match="intensities"):
            background(np.array(bad, np.float32))


def test_any_intensities_give_a_background_or_a_refusal():
    rng, n_fitted = np.random.default_rng(0), 0
    for _ in range(300):
        kinds = np.array([0, 1e-45, 1e-30, 1, 1 + 1e-7, 2, 100, 1e30, 3e38], np.float32)
        x = np.sort(np.r_[rng.choice(kinds, rng.integers(9)), rng.random(rng.integers(30))])
        try:
            mean, sd, rate = background(x.astype(np.float32))
        except ValueError:
            continue
        n_fitted += 1
        assert x.min() < mean < x.max() * 1.001
        assert 0 < min(sd, rate) <= max(sd, rate) < np.inf
    assert n_fitted > 20
