import numpy as np
import pytest
from numpy.testing import assert_array_equal

from microcore import simd_levels
from microcore.kmeans import hartigan


def squares(rows, labels):
    return sum(
        ((rows[labels == c] - rows[labels == c].mean(axis=0)) ** 2).sum() for c in set(labels)
    )


@pytest.mark.parametrize(("n_columns", "k"), [(1, 3), (2, 4), (7, 5), (30, 9), (3, 1), (3, 40)])
def test_no_single_move_lowers_the_sum_of_squares(n_columns, k):
    rng = np.random.default_rng(k)
    rows = rng.normal(size=(40, n_columns))
    labels, inertia = hartigan(rows, k, rng)
    assert len(set(labels)) == k
    assert inertia == pytest.approx(squares(rows, labels))
    for row in np.flatnonzero(np.bincount(labels)[labels] > 1):
        for target in range(k):
            moved = np.where(np.arange(40) == row, target, labels)
            assert squares(rows, moved) >= inertia - 1e-9


def test_on_the_sphere_each_row_is_with_the_nearest_direction():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 5))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    labels, _ = hartigan(rows, 11, rng, spherical=True)
    sums = np.eye(11)[labels].T @ rows
    assert_array_equal((rows @ sums.T / np.linalg.norm(sums, axis=1)).argmax(axis=1), labels)


def test_equal_rows_leave_a_cluster_empty():
    labels, inertia = hartigan([[1.0], [1.0], [5.0], [5.0]], 3, np.random.default_rng(0))
    assert labels[0] == labels[1] != labels[2] == labels[3]
    assert inertia == 0


@pytest.mark.parametrize("n_rows", [15, 16, 17, 1001])
def test_every_level_of_vector_instructions_gives_one_result(n_rows):
    rows = np.random.default_rng(0).normal(size=(n_rows, 7))
    fits = [hartigan(rows, 6, np.random.default_rng(1), simd=level) for level in simd_levels()]
    assert len({(labels.tobytes(), inertia) for labels, inertia in fits}) == 1


@pytest.mark.parametrize("unit", [1e-100, 1, 1e90])
def test_groups_too_close_for_single_precision_are_still_parted(unit):
    rows = unit * np.array([[0], [1e12], [1e12 + 1], [1e12 + 50], [1e12 + 51]])
    labels, _ = hartigan(rows, 3, np.random.default_rng(0))
    assert labels[0] != labels[1] == labels[2] != labels[3] == labels[4] != labels[0]
