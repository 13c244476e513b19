import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from microcore.least_squares import fit_correlated_rows, fit_rows, subject_correlations


@pytest.mark.parametrize("n", [6, 8, 17])
@pytest.mark.parametrize("weighted", [False, True])
def test_matches_lstsq_with_gaps_that_alias_columns(n, weighted):
    rng = np.random.default_rng(n)
    design = np.column_stack([np.arange(n) < 2, np.ones(n), rng.normal(size=(n, 2))])
    basis = np.ascontiguousarray(np.linalg.qr(design)[0].T)
    values = rng.normal(5, 1, (80, n))
    values[rng.random(values.shape) < np.arange(80)[:, None] % 4 * 0.25] = np.nan
    weights = rng.integers(4, size=values.shape) * 1.0 if weighted else np.ones(values.shape)
    fits = fit_rows(np.asfortranarray(values), basis, 2, weights if weighted else None)
    for g, (y, w) in enumerate(zip(values, weights, strict=True)):
        used = ~np.isnan(y) & (w > 0)
        assert fits.constant[g] == (used.sum() < 2)
        full, y = (basis * np.sqrt(w)).T[used], (y * np.sqrt(w))[used]
        if used.sum() < 2:
            continue
        (b, _, rank, _), (b0, _, rank0, _) = (
            np.linalg.lstsq(a, y, 1e-9) for a in (full, full[:, :2])
        )
        left = np.sum((y - full @ b) ** 2)
        assert fits.residual_df[g] == used.sum() - rank
        assert fits.residual_squares[g] == pytest.approx(left, abs=1e-9)
        assert np.isnan(fits.tested_squares[g]) == (rank - rank0 < 2)
        if rank - rank0 == 2:
            assert_allclose(fits.coefficients[g], b[2:], rtol=1e-6)
            assert_allclose(
                fits.tested_squares[g], np.sum((y - full[:, :2] @ b0) ** 2) - left, 1e-6
            )
            assert_allclose(
                fits.last_variance[g], np.sum(np.linalg.pinv(full, 1e-9)[-1] ** 2), 1e-6
            )


def test_no_genes():
    assert fit_rows(np.empty((0, 3)), np.eye(3), 1).mean.shape == (0,)


@pytest.mark.parametrize(
    "args",
    [
        (None, np.eye(3), 1),
        (np.ones((2, 3)), None, 1),
        (np.ones((2, 4)), np.eye(3), 1),
        (np.ones((2, 3)), np.eye(3), 0),
        (np.ones((2, 3)), np.eye(3), 4),
        (np.ones((2, 0)), np.empty((0, 0)), 1),
        (np.ones((2, 3), dtype=int), np.eye(3), 1),
        (np.ones((2, 3)), np.eye(3), 1, np.ones((2, 2))),
    ],
)
def test_refuses(args):
    with pytest.raises((TypeError, ValueError)):
        fit_rows(*args)


def correlated_example(weighted):
    rng = np.random.default_rng(1)
    subjects = rng.permutation(np.repeat(np.arange(7), [1, 2, 2, 3, 3, 4, 5]))
    values = 8 + rng.normal(size=(12, 20)) + rng.normal(size=(12, 7))[:, subjects]
    values[rng.random(values.shape) < 0.1] = np.nan
    basis = np.linalg.qr(np.column_stack([np.ones(20), rng.normal(size=(20, 3))]))[0].T.copy()
    return values, basis, subjects, rng.uniform(0.5, 2, values.shape) if weighted else None


def whitened(y, basis, subjects, weights, correlation):
    """The gene's values and columns with independent errors, and what averages each subject."""
    known = ~np.isnan(y)
    same = subjects[known, None] == subjects[known]
    variances, axes = np.linalg.eigh(correlation * same + (1 - correlation) * np.eye(len(same)))
    root = axes / np.sqrt(variances) @ axes.T * (1 if weights is None else np.sqrt(weights[known]))
    return root @ y[known], root @ basis.T[known], same / same.sum(axis=0), np.log(variances).sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tested", [1, 2])
def test_correlated_fits_are_generalised_least_squares(weighted, tested):
    values, basis, subjects, weights = correlated_example(weighted)
    fits, between = fit_correlated_rows(values, basis, tested, subjects, 0.4, weights)
    for g, gene in enumerate(values):
        y, X, means, _ = whitened(gene, basis, subjects, weights[g] if weighted else None, 0.4)
        q, b = np.linalg.qr(X)[0], np.linalg.lstsq(X, y, rcond=None)[0]
        residuals, own = y - X @ b, q[:, -tested:]
        assert_allclose(fits.coefficients[g], b[-tested:])
        assert_allclose(fits.last_variance[g], np.linalg.inv(X.T @ X)[-1, -1])
        assert_allclose(fits.tested_squares[g], np.sum((y @ own) ** 2))
        assert_allclose(fits.residual_squares[g], residuals @ residuals)
        assert fits.residual_df[g] == len(y) - 4
        assert_allclose(between.squares[g], residuals @ means @ residuals)
        assert_allclose(between.df[g], np.trace(means - means @ q @ q.T))
        assert_allclose(between.share[g], np.trace(own.T @ means @ own) / tested)


@pytest.mark.parametrize("weighted", [False, True])
def test_correlations_maximise_the_restricted_likelihood(weighted):
    values, basis, subjects, weights = correlated_example(weighted)
    values[0], values[1] = 3, np.nan

    def deviance(correlation, g):
        own = weights[g] if weighted else None
        y, X, _, log_det = whitened(values[g], basis, subjects, own, correlation)
        squares = np.linalg.lstsq(X, y, rcond=None)[1][0]
        return (len(y) - 4) * np.log(squares) + log_det + np.linalg.slogdet(X.T @ X)[1]

    best = [minimize_scalar(deviance, bounds=(-0.2, 0.99), args=(g,)).x for g in range(2, 12)]
    found = subject_correlations(values, basis, subjects, -0.2, 0.99, weights)
    assert_allclose(found, [np.nan, np.nan, *best], atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_groups_give_the_fit_of_a_column_for_each(weighted):
    rng, groups = np.random.default_rng(0), np.arange(14) % 5
    design = np.column_stack([np.eye(5)[groups], rng.normal(size=14), np.arange(14) < 4])
    basis = np.ascontiguousarray(np.linalg.qr(design)[0].T)
    values = rng.normal(5, 1, (200, 14))
    values[rng.random(values.shape) < np.arange(200)[:, None] % 5 * 0.2] = np.nan
    weights = rng.integers(4, size=values.shape) * 1.0 if weighted else None
    residuals = np.empty(values.shape)
    fits = fit_rows(values, basis[5:], 1, weights, groups, residuals)
    for found, expected in zip(fits, fit_rows(values, basis, 1, weights), strict=True):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    roots = ~np.isnan(values) * np.sqrt(weights if weighted else 1)
    for y, root, left in zip(np.nan_to_num(values) * roots, roots, residuals, strict=True):
        columns = design * root[:, None]
        assert_allclose(left, y - columns @ np.linalg.lstsq(columns, y, 1e-9)[0], atol=1e-7)
