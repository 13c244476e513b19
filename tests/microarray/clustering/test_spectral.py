import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.cluster import spectral_clustering
from sklearn.metrics import adjusted_rand_score

from microarray.clustering.spectral import Graph


def test_affinities_eigenvalues_and_cuts_follow_their_definitions():
    rows = np.random.default_rng(0).normal(size=(30, 8))
    graph, distances = Graph(rows @ rows.T, 4), cdist(rows, rows)
    scales = np.sort(distances)[:, 7]
    affinities = np.exp(-4 * distances**2 / np.outer(scales, scales)) - np.eye(30)
    assert_allclose(graph.affinities, affinities, atol=1e-10)
    walk = np.linalg.eigvals(affinities / affinities.sum(axis=1, keepdims=True))
    assert_allclose(graph.eigenvalues, np.sort(walk.real)[:-5:-1], atol=1e-8)
    crossing = affinities[:9, 9:].sum()
    expected = crossing / affinities[:9].sum() + crossing / affinities[9:].sum()
    assert graph.cuts(np.arange(30)[None] < 9) == pytest.approx([expected])


@pytest.mark.parametrize("largest", [80, 450])
def test_a_large_wide_class_is_kept_whole_as_by_scikit_learn(largest):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [largest, 10, 10])
    rows = rng.normal(size=(len(truth), 30)) + 8 * np.eye(30)[truth]
    rows[:largest, -1] *= 4
    graph = Graph(rows @ rows.T, 3)
    theirs = spectral_clustering(graph.affinities, n_clusters=3, random_state=0)
    assert adjusted_rand_score(graph.clusters(3), truth) == adjusted_rand_score(theirs, truth) == 1


def test_a_further_cut_is_of_what_the_earlier_ones_leave_whole():
    rows = np.random.default_rng(0).normal(size=(40, 10))
    rows[:20, 0] += 50
    graph, places = Graph(rows @ rows.T, 2), np.arange(40)
    half, whole, rest = places < 10, places < 20, places >= 20
    sides = np.array([half, whole, rest])
    order, cuts = graph.ranked_cuts(sides, 0.75)
    within = Graph(rows[:20] @ rows[:20].T, 2).cuts(half[None, :20])[0]
    assert order.tolist() == [1, 2, 0]
    assert cuts == pytest.approx([0, 0, within], abs=1e-6)
    assert graph.cuts(sides)[0] < 0.8 * within
