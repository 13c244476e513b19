import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from microcore.prototypes import ZeroFilled

RNG = np.random.default_rng(0)
VALUES = np.where(RNG.random((40, 11)) < 0.2, np.nan, RNG.normal(size=(40, 11)))
PROTOTYPES, LABELS = RNG.normal(size=(5, 11)), np.arange(40) % 5
SQUARES = np.nansum((VALUES[:, None] - PROTOTYPES) ** 2, axis=2)
ROWS = ZeroFilled(np.asfortranarray(VALUES), 0)


def test_distances_are_on_the_columns_that_a_row_has():
    block, squares = -2 * ROWS.values[7:] @ PROTOTYPES.T, np.square(PROTOTYPES.T, order="C")
    nearest = ROWS.nearest(block, 7, squares.sum(axis=0), squares)
    assert_array_equal(nearest, SQUARES[7:].argmin(axis=1))
    assert_allclose(block + np.nansum(VALUES[7:] ** 2, axis=1, keepdims=True), SQUARES[7:])
    assert_allclose(ROWS.residual_squares(PROTOTYPES, LABELS), SQUARES[np.arange(40), LABELS])


def test_rows_that_leave_take_all_that_they_brought():
    sums, counts = np.zeros((2, 5, 11))
    ROWS.add(np.arange(40), LABELS, 1, sums, counts)
    leaving = np.flatnonzero((LABELS == 0) | (np.arange(40) < 9))[::-1]
    ROWS.add(leaving, LABELS[leaving], -1, sums, counts)
    members = np.eye(5)[LABELS].T
    members[:, leaving] = 0
    assert_allclose(sums, members @ np.nan_to_num(VALUES))
    assert_array_equal(counts, members @ ~np.isnan(VALUES))


def test_missing_values_are_filled_with_the_mean_of_their_row():
    means = np.nanmean(VALUES, axis=1, keepdims=True)
    assert_allclose(ROWS.filled(), np.where(np.isnan(VALUES), means, VALUES))
