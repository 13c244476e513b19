import numpy as np
import pytest
from numpy.testing import assert_allclose

from microarray.stats.hypotheses import orthonormal
from microarray.stats.least_squares import least_squares


@pytest.mark.parametrize("weighted", [False, True])
def test_each_row_is_fitted_on_the_values_that_it_has(weighted):
    rng = np.random.default_rng(0)
    design, rows = rng.normal(1, 3, (15, 3)), rng.normal(size=(20, 15))
    rows[5:][rng.random((15, 15)) < 0.2] = np.nan
    weights = rng.uniform(0.1, 4, rows.shape) if weighted else np.ones(rows.shape)
    found = least_squares(rows, design, weights if weighted else None)
    for row, roots, own in zip(rows, np.sqrt(weights), found, strict=True):
        has = ~np.isnan(row)
        assert_allclose(own, np.linalg.lstsq((design * roots[:, None])[has], (row * roots)[has])[0])


def test_a_coefficient_that_no_value_determines_is_zero():
    design = np.eye(2)[[0, 0, 1, 1]]
    found = least_squares(np.array([[1, 3, np.nan, np.nan], [np.nan] * 4]), design)
    assert_allclose(found, [[2, 0], [0, 0]])


def test_many_columns_are_made_orthonormal_without_the_aliased_ones():
    rng = np.random.default_rng(0)
    pairs = np.eye(250)[np.arange(500) // 2]
    columns = np.column_stack([np.ones(500), pairs, pairs @ rng.random(250), rng.random(500)])
    basis = orthonormal(columns)
    assert len(basis) == np.linalg.matrix_rank(columns) == 251
    np.testing.assert_allclose(basis @ basis.T, np.eye(251), atol=1e-12)
    np.testing.assert_allclose(basis.T @ (basis @ columns), columns, atol=1e-12)
