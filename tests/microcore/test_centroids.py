import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microcore import simd_levels
from microcore.centroids import fold_moments, path_scores


def problem(n_genes, gaps=0.0, n_samples=17):
    rng = np.random.default_rng(n_genes)
    values = rng.normal(size=(n_genes, n_samples))
    values[rng.random(values.shape) < gaps] = np.nan
    classes, folds = np.arange(n_samples) % 3, rng.integers(-1, 4, n_samples)
    classes[0] = -1
    return values, classes, folds


def moments_by_definition(row, classes, training):
    groups = [row[training & (classes == k) & ~np.isnan(row)] for k in range(3)]
    found = [group for group in groups if group.size]
    centre = np.concatenate(found).mean() if found else np.nan
    df = sum(group.size - 1 for group in found)
    squares = sum(((group - group.mean()) ** 2).sum() for group in found)
    differences = [group.mean() - centre if group.size else 0 for group in groups]
    return [centre, *differences, np.sqrt(squares / df) if df else np.nan]


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.flipud])
@pytest.mark.parametrize(("n_genes", "gaps"), [(1, 0), (63, 0.2), (64, 0), (130, 0.75)])
def test_moments_match_definition(n_genes, gaps, layout):
    values, classes, folds = problem(n_genes, gaps)
    values = layout(values)
    counts, centres, differences, deviations = fold_moments(values, classes, 3, folds, 5)
    for fold in range(5):
        expected = [moments_by_definition(row, classes, folds != fold) for row in values]
        found = np.column_stack([centres[fold], differences[fold].T, deviations[fold]])
        assert_allclose(found, expected, atol=1e-13)
    assert_array_equal(counts, [(~np.isnan(values[:, classes == k])).sum(1) for k in range(3)])


def test_a_held_out_outlier_leaves_no_trace():
    values = np.full((1, 12), 0.1)
    values[0, 5] = 1e12
    moments = fold_moments(values, np.arange(12) % 2, 2, np.arange(12) // 4, 3)
    assert moments.deviations[1, 0] == 0
    assert not moments.differences[1].any()


@pytest.mark.parametrize("thresholds", [np.linspace(0, 2, 30), [0.3], [0.1, 0.1, 0.11, 0.5, 40]])
@pytest.mark.parametrize(("n_genes", "gaps"), [(1, 0), (70, 0), (130, 0.5)])
def test_path_matches_shrinking_at_each_threshold(n_genes, gaps, thresholds):
    values, classes, folds = problem(n_genes, gaps)
    _, centres, differences, deviations = fold_moments(values, classes, 3, folds, 5)
    scales, errors = deviations + 0.5, np.random.default_rng(0).uniform(0.2, 0.5, (3, n_genes))
    errors[1, 3::7] = np.nan
    expected = np.zeros((len(thresholds), 3, len(folds)))
    for (step, k, sample), _ in np.ndenumerate(expected):
        if (fold := folds[sample]) >= 0:
            z = (values[:, sample] - centres[fold]) / scales[fold]
            d = differences[fold, k] / scales[fold] / errors[k]
            shrunk = np.sign(d) * np.maximum(np.abs(d) - thresholds[step], 0) * errors[k]
            expected[step, k, sample] = np.nansum(z**2 - (z - shrunk) ** 2) / 2
    found = path_scores(values, folds, centres, differences, scales, errors, thresholds)
    assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("simd", simd_levels())
def test_every_level_gives_the_same_bits(simd):
    values, classes, folds = problem(70, 0.1, n_samples=60)
    plain, moments = (fold_moments(values, classes, 3, folds, 4, simd=s) for s in ("plain", simd))
    for found, expected in zip(moments, plain, strict=True):
        assert_array_equal(found, expected)
    path = values, folds, *moments[1:], np.full((3, 70), 0.3), np.linspace(0, 2, 9)
    assert_array_equal(path_scores(*path, simd=simd), path_scores(*path, simd="plain"))


def test_a_far_mean_costs_no_digits():
    values, classes, folds = problem(40, n_samples=60)
    values = (values + 2.0**30) - 2.0**30
    near, far = (fold_moments(values + shift, classes, 3, folds, 4) for shift in (0, 2.0**30))
    assert_allclose(far.deviations, near.deviations, rtol=1e-6)


def valid_arguments(kernel):
    values, classes, folds = problem(5)
    if kernel is fold_moments:
        return [values, classes, 3, folds, 4]
    _, centres, differences, deviations = fold_moments(values, classes, 3, folds, 4)
    return [values, folds, centres, differences, deviations, np.ones((3, 5)), np.arange(3.0)]


@pytest.mark.parametrize("kernel", [fold_moments, path_scores])
def test_arguments_that_do_not_fit_are_refused(kernel):
    for place, good in enumerate(valid_arguments(kernel)):
        wrong = [None, "text", [], np.empty((0, 0)), np.zeros((2, 2, 2, 2)), -1]
        if np.ndim(good) == 0:
            wrong += [0, 2, 2**62]
        elif good.dtype.kind == "i":
            wrong += [good[:-1], good + 4, good - 2, good.astype(float)]
        else:
            wrong += [good[..., :-1]] if good.ndim > 1 else [good[::-1], good - 1, good * np.nan]
        for bad in wrong:
            arguments = valid_arguments(kernel)
            arguments[place] = bad
            with pytest.raises((TypeError, ValueError)):
                kernel(*arguments)


@pytest.mark.parametrize("odd", [np.inf, -np.inf, np.nan, 0, 1e308, 5e-324])
def test_odd_numbers_stay_inside_the_arrays(odd):
    for place in 0, 2, 3, 4, 5:
        arguments = valid_arguments(path_scores)
        arguments[place] = np.full_like(arguments[place], odd)
        assert path_scores(*arguments).shape == (3, 3, 17)
