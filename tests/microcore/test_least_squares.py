import numpy as np
import pytest
from numpy.testing import assert_allclose

from microcore.least_squares import fit_rows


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
