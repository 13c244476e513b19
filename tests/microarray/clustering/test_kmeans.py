import multiprocessing
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import microarray as ma

TRUTH = np.repeat([0, 1, 2], [30, 20, 10])
NOISE = np.random.default_rng(0).normal(size=(60, 12))
BLOBS = 4 * np.random.default_rng(1).normal(size=(3, 12))[TRUTH] + NOISE


def test_silhouettes_choose_the_planted_k():
    found = ma.kmeans(BLOBS, range(1, 7), rng=0)
    assert_array_equal(found.labels, TRUTH)
    assert found.sizes.tolist() == [30, 20, 10]
    assert found.silhouette == pytest.approx(silhouette_score(BLOBS, TRUTH))
    assert found.table["inertia"][3] == pytest.approx(
        KMeans(3, n_init=5, random_state=0).fit(BLOBS).inertia_
    )
    assert "not well separated" not in repr(found)
    assert "not well separated" in repr(ma.kmeans(NOISE, 3, rng=0))


def test_correlation_ignores_level_and_scale():
    rows = BLOBS * np.geomspace(1, 1000, 60)[::-1, None] + 100 * NOISE[:, :1]
    found = ma.kmeans(rows.T, 3, of="genes", metric="correlation", rng=0)
    assert_array_equal(found.labels, TRUTH)
    assert found.silhouette == pytest.approx(silhouette_score(rows, TRUTH, metric="correlation"))


@pytest.mark.parametrize("metric", ["euclidean", "correlation"])
def test_each_row_is_with_its_nearest_centroid(metric):
    rows = np.random.default_rng(2).normal(size=(500, 6))
    found = ma.kmeans(rows, 7, metric=metric, starts=2, rng=0)
    assert_array_equal(cdist(rows, found.centroids, metric).argmin(axis=1), found.labels)


@pytest.mark.filterwarnings("ignore:Some distances are undefined")
def test_missing_values_are_left_out_not_filled():
    rows = pd.DataFrame(np.where(np.random.default_rng(3).random(BLOBS.shape) < 0.3, np.nan, BLOBS))
    found = ma.kmeans(rows, 3, rng=0)
    assert adjusted_rand_score(found.labels, TRUTH) == 1
    assert_allclose(found.centroids, rows.groupby(TRUTH).mean())
    assert_allclose(found.deviations, rows.groupby(TRUTH).std())


def test_a_constant_row_is_named_and_in_no_cluster():
    with pytest.warns(UserWarning, match="1 sample with constant.*'60'"):
        found = ma.kmeans(np.vstack([BLOBS, np.full(12, 0.1)]), 3, metric="correlation", rng=0)
    assert found.labels.tolist() == [*TRUTH, -1]


def test_a_seed_gives_one_result_at_any_thread_count():
    one, two = (ma.kmeans(NOISE, [4, 5], rng=7, n_jobs=jobs) for jobs in (1, 2))
    assert one.labels.equals(two.labels) and one.table.equals(two.table)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_works_after_a_fork():
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    ma.kmeans(rows, 3, starts=1, n_jobs=1)
    child = multiprocessing.get_context("fork").Process(
        target=ma.kmeans, args=(rows, 3), kwargs={"starts": 1, "n_jobs": 1}
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("k", [0, 61, 2.5, [], "3", range(2, 10**12)])
def test_bad_k(k):
    with pytest.raises(ma.InputError, match="k must"):
        ma.kmeans(BLOBS, k)


def test_more_clusters_than_distinct_rows():
    with pytest.raises(ma.InputError, match="only 2 distinct samples"):
        ma.kmeans(BLOBS[[0, 1, 0, 1]], 3)
