"""Large studies: the search on a subsample, with small limits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import microarray as ma
from microarray.core.subsample import subsample


def study(n=240):
    """Three classes, on arrays of unequal brightness and with some values missing."""
    rng = np.random.default_rng(0)
    classes = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    X = rng.normal(size=(n, 150)) + rng.normal(8, 2, 150) + rng.normal(0, 2, (n, 1))
    X[classes == 1, :15] += 4
    X[classes == 2, 15:30] += 4
    X[rng.random(X.shape) < 0.005] = np.nan
    sheet = pd.DataFrame({"kind": np.array(list("abc"))[classes]})
    return ma.Dataset(pd.DataFrame(X), sheet, scale="log2"), classes


def test_a_subsample_keeps_subjects_whole_and_rare_groups():
    subjects, groups = np.arange(3000) // 3, (np.arange(3000) < 12).astype(int)
    chosen = subsample(3000, 300, groups, subjects)
    assert 300 <= chosen.sum() <= 312
    assert chosen[:12].all()
    assert set(np.bincount(subjects, chosen)) == {0, 3}


def test_classes_of_a_subsample_are_given_to_all():
    dataset, classes = study()
    found = ma.subtypes(dataset, max_samples=60, replicates=19, resamples=5, rng=0)
    assert adjusted_rand_score(found.labels, classes) == 1
    assert found.table["size"].tolist() == np.bincount(classes).tolist()
    assert found.confidence.min() > 0.5
    assert found.follows == "kind"
    assert "subsample of 60 samples" in repr(found)
    partitions = found.discovery
    first = partitions.labels[0]
    assert max(adjusted_rand_score(first, classes == code) for code in range(3)) == 1
    assert partitions.table["sizes"][0] == " + ".join(map(str, np.bincount(first)))
    assert partitions.firmness[0].min() > 0.5
    ma.plot.partition(partitions)
    ma.plot.consensus(found.consensus, found.k)


def test_the_test_is_that_of_the_subsample_alone():
    X = np.random.default_rng(1).normal(size=(200, 60))
    found = ma.discover(X, max_samples=30, replicates=19, rng=0)
    alone = ma.discover(X[subsample(200, 30)], replicates=19, rng=0)
    assert found.table["p_value"].tolist() == alone.table["p_value"].tolist()
    assert (len(found.labels), found.n_searched, alone.subsample_note) == (200, 30, "")


def test_a_stated_size_is_searched_in_all_samples():
    dataset, _ = study(60)
    assert ma.discover(dataset, max_samples=20, min_size=12, replicates=0).n_searched == 60


def test_an_empty_sample_is_refused_though_not_searched():
    X = np.random.default_rng(0).normal(size=(60, 30))
    X[subsample(60, 20).argmin()] = np.nan
    with pytest.raises(ma.InputError, match="Leave that sample out"):
        ma.discover(X, max_samples=20)
