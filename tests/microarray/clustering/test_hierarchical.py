from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linkage_oracle import assert_closest_pairs
from numpy.testing import assert_allclose, assert_array_equal
from public_data import load
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

import microarray as ma
from microarray.clustering import hierarchical
from microarray.clustering.distances import METRICS

REFERENCE = Path(__file__).parents[2] / "reference" / "clustering"
THREE = ("single", "complete", "average")
JOBS = [(method, metric) for metric in METRICS for method in THREE] + [("ward", "euclidean")]


def scipy_distances(rows, metric):
    if metric == "absolute":
        return 1 - abs(1 - pdist(rows, "correlation"))
    if metric == "spearman":
        return pdist(rankdata(rows, axis=1), "correlation")
    return pdist(rows, {"uncentered": "cosine", "manhattan": "cityblock"}.get(metric, metric))


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize(("method", "metric"), JOBS)
@pytest.mark.parametrize("shape", [(2, 5), (30, 200), (129, 40), (400, 40)])
def test_linkage_equals_scipy(method, metric, shape):
    rows = 5 + noise(*shape)
    distances, ours = scipy_distances(rows, metric), ma.linkage(rows, method, metric)
    if metric == "spearman":  # It has ties.
        assert_closest_pairs(ours, squareform(distances), method)
    else:
        assert_allclose(ours, hierarchy.linkage(distances, method), rtol=0, atol=1e-10)


@given(st.integers(2, 50), st.integers(0, 999), st.sampled_from(JOBS))
def test_ties_and_copies(n, seed, job):
    rows = np.random.default_rng(seed).integers(3, size=(n, 4))
    rows[np.ptp(rows, axis=1) == 0, 0] += 1
    assert_closest_pairs(ma.linkage(rows, *job), squareform(scipy_distances(rows, job[1])), job[0])


@pytest.mark.parametrize("method", [*THREE, "ward"])
def test_alon_with_its_duplicate_rows(method):
    genes = load("alon").X.T
    copies = genes.duplicated(keep=False).to_numpy()
    rows = genes[copies | (np.arange(len(genes)) < 280)].to_numpy()
    metric = "euclidean" if method == "ward" else "correlation"
    merges = ma.linkage(rows, method, metric)
    assert np.count_nonzero(merges[:, 2] == 0) == 9
    assert_closest_pairs(merges, squareform(pdist(rows, metric)), method)


@pytest.mark.parametrize("method", [*THREE, "ward"])
@pytest.mark.parametrize("width", [5, 100])
def test_near_equal_rows_far_from_the_rest_keep_their_digits(method, width):
    rows = 1e4 * noise(3, width)[np.arange(90) % 3] + 1e-3 * noise(90, width)
    expected = hierarchy.linkage(rows, method)
    assert_allclose(ma.linkage(rows, method, "euclidean"), expected, rtol=1e-12, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-200, 1e90])
def test_extreme_scales(scale):
    rows = noise(60, 5)
    assert_allclose(ma.linkage(rows * scale), ma.linkage(rows), atol=1e-12)
    heights = ma.linkage(rows * scale, "ward", "euclidean")[:, 2]
    assert_allclose(heights / scale, hierarchy.linkage(rows, "ward")[:, 2])


@pytest.mark.parametrize(("method", "metric"), [job for job in JOBS if job[1] != "uncentered"])
def test_missing_values_as_in_r(method, metric):
    heights = pd.read_csv(REFERENCE / "gaps_heights.csv")[f"{metric}.{method}"]
    ours = ma.linkage(pd.read_csv(REFERENCE / "gaps.csv"), method, metric)
    assert_allclose(ours[:, 2], heights, atol=1e-10, rtol=0)


def test_uncentred_distance_with_missing_values():
    rows = pd.read_csv(REFERENCE / "gaps.csv").to_numpy()

    def cosine(x, y):
        both = ~np.isnan(x + y)
        return pdist([x[both], y[both]], "cosine")[0]

    expected = hierarchy.linkage(pdist(rows, cosine), "average")
    assert_allclose(ma.linkage(rows, metric="uncentered"), expected, atol=1e-12)


def test_a_missing_value_that_hides_an_outlier_costs_no_digits():
    rows = noise(20, 12)
    rows[:10, 0], rows[10:, 0] = 1e8, np.nan
    expected = 1 - pd.DataFrame(rows.T).corr().to_numpy()
    np.fill_diagonal(expected, 0)
    assert_closest_pairs(ma.linkage(rows), expected, "average")


# The methods share the distances, which take the time, so each large matrix gets one method.
LARGE = ["alizadeh full complete", "spellman full single", "spellman genes average"]


@pytest.mark.filterwarnings("ignore:Some distances are undefined")
@pytest.mark.parametrize(
    "case",
    [
        case
        for case in pd.read_csv(REFERENCE / "public_summaries.csv").itertuples()
        if case.rows == "samples" or f"{case.set} {case.rows} {case.method}" in LARGE
    ],
    ids=lambda case: f"{case.set}-{case.rows}-{case.method}",
)
@pytest.mark.slow
def test_public_data_with_missing_values_as_in_r(case):
    X = load(case.set).X
    X = X.loc[:, X.count() >= 45] if case.rows == "full" else X
    tree = ma.cluster(X, of="samples" if case.rows == "samples" else "genes", method=case.method)
    heights = tree.linkage[:, 2]
    found = heights.sum(), heights @ heights, heights[-1]
    assert_allclose(found, [case.total, case.squares, case.top], rtol=1e-11)
    assert tree.cut(20).value_counts().max() == case.largest_of_20


@pytest.mark.parametrize("method", THREE)
@pytest.mark.parametrize("width", [4, 30])
def test_constant_rows_are_named_and_uncorrelated(method, width):
    rows = pd.DataFrame(noise(40, width), [f"g{k}" for k in range(40)])
    rows.iloc[[3, 17, 39]] = np.array([[0.1], [0.1], [0]])
    with pytest.warns(UserWarning, match="3 rows: 'g3', 'g17', 'g39'.*uncorrelated"):
        merges = ma.linkage(rows, method)
    square = 1 - rows.T.corr().fillna(0).to_numpy()
    square[[3, 17, 39]] = square[:, [3, 17, 39]] = 1
    assert_closest_pairs(merges, square, method)


def test_a_pair_that_shares_two_values_is_uncorrelated_not_perfect():
    X = pd.DataFrame({"a": [1, 2, 4, 3, None], "sparse": [None, None, 9, 2, 5]})
    with pytest.warns(UserWarning, match="1 gene: 'sparse'"):
        tree = ma.cluster(X, of="genes")
    assert tree.linkage[0, 2] == 1
    assert tree.undefined.tolist() == ["sparse"]


@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1)])
def test_a_row_without_values_is_as_far_as_unrelated_rows(metric, power):
    rows = noise(6, 3)
    unrelated = (abs(rows[:, None] - rows) ** power).sum(axis=2).mean() ** (1 / power)
    square = np.pad(squareform(scipy_distances(rows, metric)), (0, 1), constant_values=unrelated)
    with pytest.warns(UserWarning, match="1 row: '6'"):
        merges = ma.linkage(np.vstack([rows, [np.nan] * 3]), "average", metric)
    assert_closest_pairs(merges, square, "average")


@pytest.mark.parametrize("method", [*THREE, "ward"])
def test_precomputed_square_or_condensed(method):
    distances = pdist(noise(30, 4))
    expected = hierarchy.linkage(distances, method)
    distances.flags.writeable = False
    for given_as in distances, pd.DataFrame(squareform(distances)):
        assert_allclose(ma.linkage(given_as, method, "precomputed"), expected, rtol=1e-12)


def test_threads_change_nothing_and_progress_reaches_its_end():
    rows, steps = noise(600, 30), []
    rows[::7, 3] = np.nan
    for job in ("complete", "spearman"), ("single", "manhattan"):
        alone = ma.linkage(rows, *job, n_jobs=1, progress=lambda *step: steps.append(step))
        assert_array_equal(alone, ma.linkage(rows, *job, n_jobs=3))
        assert steps[-1] == (599, 599)


def test_a_matrix_that_does_not_fit_is_refused_but_other_paths_work(monkeypatch):
    monkeypatch.setattr(hierarchical, "available_bytes", lambda: 2**20)
    rows = noise(2100, 5)
    with pytest.raises(ma.InputError, match=r"0\.02 GiB.*at most 512.*single linkage"):
        ma.linkage(rows, "average", "euclidean")
    for job in ("average", "correlation"), ("single", "manhattan"), ("ward", "euclidean"):
        assert ma.linkage(rows, *job)[-1, 3] == 2100


def test_complete_linkage_is_refused_before_its_first_stage(monkeypatch):
    monkeypatch.setattr(hierarchical, "available_bytes", lambda: 2**20)
    steps = []
    with pytest.raises(ma.InputError, match="Complete linkage of these 5,000 items"):
        ma.linkage(noise(5000, 5), "complete", progress=lambda *step: steps.append(step))
    assert not steps


def test_a_container_limit_counts(monkeypatch, tmp_path):
    monkeypatch.setattr(hierarchical, "_CONTAINER_LIMIT", tmp_path / "memory.max")
    (tmp_path / "memory.max").write_text("1000000\n")
    assert hierarchical.available_bytes() < 1_000_000
    (tmp_path / "memory.max").write_text("max\n")
    assert hierarchical.available_bytes() > 1_000_000


@pytest.mark.parametrize(
    ("rows", "method", "metric", "message"),
    [
        *((np.eye(3), "ward", m, "no meaning") for m in METRICS if m != "euclidean"),
        (pdist(noise(40, 6), "correlation"), "ward", "precomputed", "square roots"),
        (np.eye(3), "median", "euclidean", "method must be"),
        (np.eye(3), "single", "cosine", "metric must be"),
        ([[1, 2, 3]], "single", "euclidean", "two or more"),
        (np.eye(2), "single", "correlation", "3 columns or more"),
        (np.ones((3, 3)), "single", "correlation", "constant"),
        ([[1], [np.inf]], "single", "euclidean", "'inf'"),
        ([[1], [1e200]], "single", "euclidean", "Rescale"),
        (np.ones((2, 3)), "single", "precomputed", "square matrix"),
        (np.ones(4), "single", "precomputed", "square matrix"),
        (np.eye(3), "single", "precomputed", "1 − r"),
        ([[0, 1], [2, 0]], "single", "precomputed", "must agree"),
        ([1, np.nan, 1], "average", "precomputed", "'0' to '2' is nan"),
        ([1, 1, np.inf], "average", "precomputed", "'1' to '2' is inf"),
        ([1, -1, 1], "single", "precomputed", "from 0 to"),
    ],
)
def test_refusals(rows, method, metric, message):
    with pytest.raises(ma.InputError, match=message):
        ma.linkage(rows, method, metric)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(300, 20), (270, 530)])
def test_several_strips_with_missing_values_equal_pandas(shape, order):
    rows = np.array(1e6 + noise(*shape), order=order)
    rows[np.random.default_rng(0).random(shape) < 0.1] = np.nan
    square = 1 - pd.DataFrame(rows.T - 1e6).corr().to_numpy()
    expected = hierarchy.linkage(squareform(square, checks=False), "average")
    assert_allclose(ma.linkage(rows, n_jobs=2), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("metric", ["correlation", "absolute"])
def test_few_long_rows_equal_scipy_at_any_thread_count(metric):
    rows = 100 + noise(40, 9001) + np.linspace(0, 3, 9001) * noise(40, 1)
    rows[7] = 3 * rows[2]
    expected = hierarchy.linkage(np.maximum(scipy_distances(rows, metric), 0), "average")
    ours = ma.linkage(rows, metric=metric, n_jobs=1)
    assert_allclose(ours, expected, rtol=0, atol=1e-13)
    assert ours[0, 2] == 0
    assert_array_equal(ma.linkage(np.asfortranarray(rows), metric=metric, n_jobs=3), ours)
    assert_allclose(ma.linkage(rows * 1e-200, metric=metric), ours, rtol=0, atol=1e-13)
    rows[5] = 0.1
    with pytest.warns(UserWarning, match="for 1 row: '?5"):
        assert ma.linkage(rows, "single", metric)[-1, 2] == 1
