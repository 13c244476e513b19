from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy

import microarray as ma
from microarray.clustering.consensus import consensus_of

NOISE = np.random.default_rng(0).normal(size=(30, 50))


def test_consensus_approaches_that_of_all_subsets():
    rows, together, drawn = NOISE[:8], np.zeros((8, 8)), np.zeros((8, 8))
    for subset in map(list, combinations(range(8), 6)):
        merges = hierarchy.linkage(rows[subset], "average", "correlation")
        labels = hierarchy.fcluster(merges, 3, "maxclust")
        together[np.ix_(subset, subset)] += labels[:, None] == labels
        drawn[np.ix_(subset, subset)] += 1
    found = ma.consensus(rows, 3, resamples=3000, rng=0)
    assert_allclose(found.matrices[3], together / drawn, atol=0.04)
    labels, shares = found.labels[3].to_numpy(), found.matrices[3].to_numpy()
    largest = np.flatnonzero(labels == np.bincount(labels).argmax())
    pairs = [shares[pair] for pair in combinations(largest, 2)]
    assert found.clusters(3)["stability"][labels[largest[0]]] == pytest.approx(np.mean(pairs))


def test_planted_classes_are_stable_and_noise_is_not():
    planted = NOISE + 2 * np.random.default_rng(1).normal(size=(3, 50))[np.arange(30) % 3]
    found = ma.consensus(planted, resamples=100, rng=0)
    assert found.table.index.tolist() == [2, 3, 4, 5, 6]
    assert found.table.loc[3].tolist() == [0, 10]
    assert found.labels[3].equals(ma.cluster(planted).cut(3).rename(3))
    assert ma.consensus(NOISE, 3, resamples=100, rng=0).table["ambiguous"][3] > 0.4


def test_a_seed_gives_one_result_at_any_thread_count():
    rows = np.random.default_rng(0).normal(size=(200, 5))
    one, two = (ma.consensus(rows, 2, resamples=50, rng=1, n_jobs=jobs) for jobs in (1, 2))
    assert one.matrices[2].equals(two.matrices[2])


@pytest.mark.parametrize(
    ("n", "options"), [(3, {}), (30, {"fraction": 1}), (30, {"k": 24}), (30, {"method": "ward"})]
)
def test_refusals(n, options):
    with pytest.raises(ma.InputError):
        ma.consensus(NOISE[:n], **options)


def test_tallies_of_many_samples_resamples_and_clusters_follow_the_definition():
    rng = np.random.default_rng(0)
    labels = np.where(rng.random((70, 140)) < 0.8, -1, rng.integers(11, size=(70, 140)))
    whole = np.arange(140) % 11
    found = consensus_of(labels[:, None], [whole], [11], pd.RangeIndex(140))
    both = (labels[:, :, None] >= 0) & (labels[:, None] >= 0)
    together = pd.DataFrame((both & (labels[:, :, None] == labels[:, None])).sum(axis=0))
    expected = together / both.sum(axis=0)
    assert expected.isna().any(axis=None)
    pd.testing.assert_frame_equal(found.matrices[11], expected)
    pairs = expected.mask(np.eye(140, dtype=bool))
    stability = pairs.where(whole[:, None] == whole).mean(axis=1)
    np.testing.assert_allclose(found.stability[11], stability)
    n_ambiguous = ((pairs > 0.1) & (pairs < 0.9)).to_numpy().sum()
    assert found.table["ambiguous"][11] == pytest.approx(n_ambiguous / pairs.count().sum())
