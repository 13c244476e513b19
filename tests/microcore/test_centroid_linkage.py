import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linkage_oracle import assert_closest_pairs
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from microcore.centroid_linkage import centroid_merges
from microcore.linkage import linkage_matrix

JOBS = [
    ("average", "cosine"),
    ("complete", "cosine"),
    ("complete", "euclidean"),
    ("ward", "euclidean"),
]


def unit(rows):
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def merged(rows, method, metric):
    return linkage_matrix(
        *centroid_merges(unit(rows) if metric == "cosine" else rows, method, metric)
    )


def shapes(n):
    rng = np.random.default_rng(n)
    angles = np.cumsum(np.linspace(1, 2, n)) / n
    return {
        "noise": rng.normal(size=(n, 11)),
        "chain": np.column_stack([np.cos(angles), np.sin(angles)]),
        "star": 1 + np.linspace(0.01, 1, n)[:, None] * rng.normal(size=(n, 60)),
        "tight": rng.normal(size=(3, 9))[np.arange(n) % 3] + 1e-4 * rng.normal(size=(n, 9)),
    }


@pytest.mark.parametrize(("method", "metric"), JOBS)
@pytest.mark.parametrize("n", [2, 17, 18, 256, 257, 530])
def test_heights_equal_scipy(method, metric, n):
    for rows in shapes(n).values():
        pairs, heights = centroid_merges(unit(rows), method, metric)
        expected = hierarchy.linkage(unit(rows), method, metric)[:, 2]
        if len(pairs) == n - 1:
            assert_allclose(np.sort(heights), expected, rtol=1e-11, atol=1e-14)
        else:  # Complete linkage may stop early.
            assert method == "complete" and len(pairs) > n // 2
            assert abs(heights[:, None] - expected).min(axis=1).max() < 1e-12


def test_rows_that_single_precision_cannot_tell_apart():
    rows = 1 + 1e-9 * np.random.default_rng(0).normal(size=(300, 5))
    expected = hierarchy.linkage(rows - 1, "ward")
    assert_allclose(merged(rows, "ward", "euclidean"), expected, rtol=1e-6)


@given(st.integers(2, 70), st.integers(1, 3), st.integers(0, 999), st.sampled_from(JOBS))
def test_ties_copies_and_rows_of_zeros(n, reach, seed, job):
    rows = np.random.default_rng(seed).integers(-reach, reach + 1, size=(n, 3)).astype(float)
    square = squareform(pdist(rows)) if job[1] == "euclidean" else 1 - unit(rows) @ unit(rows).T
    np.fill_diagonal(square, 0)
    assert_closest_pairs(merged(rows, *job), square, job[0])


def test_searches_stay_linear_in_number_where_all_share_one_nearest(monkeypatch):
    """Each item is nearest to the growing middle, so each merge spoils every search."""
    n, searched, matmul = 300, [], np.matmul
    rows = unit(
        np.column_stack([np.ones(n), np.diag(np.linspace(0, 0.5, n) + 0.1 * (np.arange(n) > 0))])
    )

    def counting(queries, *others, **options):
        searched.append(len(queries))
        return matmul(queries, *others, **options)

    monkeypatch.setattr(np, "matmul", counting)
    merges = merged(rows, "average", "cosine")
    assert merges[:, 3].tolist() == list(range(2, n + 1))
    assert n <= sum(searched) < 10 * n


@pytest.mark.parametrize(("method", "metric"), JOBS)
def test_threads_change_nothing(method, metric):
    rows = unit(np.random.default_rng(0).integers(-2, 3, size=(700, 6)))
    alone, together = (centroid_merges(rows, method, metric, threads=count) for count in (1, 3))
    assert (alone[0] == together[0]).all() and (alone[1] == together[1]).all()


def test_until_stops_early_and_the_input_is_kept():
    rows = np.random.default_rng(0).normal(size=(400, 5))
    before = rows.copy()
    pairs, _ = centroid_merges(rows, "ward", "euclidean", until=200)
    assert 200 <= len(pairs) < 399
    assert (rows == before).all()


@pytest.mark.parametrize(
    ("rows", "method", "metric"),
    [
        (None, "ward", "euclidean"),
        (np.ones((1, 3)), "ward", "euclidean"),
        (np.ones((3, 0)), "ward", "euclidean"),
        ([[1], [np.nan]], "ward", "euclidean"),
        ([[1], [1e30]], "ward", "euclidean"),
        ([[1], [2]], "average", "cosine"),
        ([[1], [1]], "ward", "cosine"),
        ([[1], [1]], None, None),
    ],
)
def test_bad_arguments_raise(rows, method, metric):
    with pytest.raises(ValueError):
        centroid_merges(rows, method, metric)
