import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import microarray as ma

X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 40)), list("abcdefghijkl"))


def test_samples_or_genes_with_their_names():
    samples, genes = ma.cluster(ma.Dataset(X)), ma.cluster(X, of="genes")
    assert_allclose(samples.linkage, hierarchy.linkage(X, "average", "correlation"))
    assert_allclose(genes.linkage, hierarchy.linkage(X.T, "average", "correlation"))
    assert_array_equal(genes.order, hierarchy.leaves_list(genes.linkage))
    assert samples.leaves.tolist() == X.index[hierarchy.leaves_list(samples.linkage)].tolist()
    assert "12 samples" in repr(samples)


def test_center_takes_off_the_genes_levels():
    assert_allclose(ma.cluster(X + np.arange(40), center=True).linkage, ma.linkage(X - X.mean()))


def test_cuts_equal_scipy_and_count_from_the_left():
    tree = ma.cluster(X, of="genes")
    for k in 1, 2, 7, 39, 40:
        labels, height = tree.cut(k), tree.linkage[39 - k, 2] if k < 40 else 0
        assert (
            adjusted_rand_score(labels, hierarchy.fcluster(tree.linkage, height, "distance")) == 1
        )
        assert labels.equals(tree.cut(height=height))
        assert labels.iloc[tree.order].is_monotonic_increasing and labels.max() == k - 1


def test_a_cut_gives_k_clusters_though_merges_tie():
    assert ma.cluster(np.eye(6), metric="euclidean").cut(4).nunique() == 4


@pytest.mark.parametrize(
    "options", [{}, {"k": 2, "height": 1}, {"k": 0}, {"k": 13}, {"k": 0.5}, {"height": np.nan}]
)
def test_bad_cuts(options):
    with pytest.raises(ma.InputError):
        ma.cluster(X).cut(**options)


def test_newick_quotes_names_and_gives_branch_lengths():
    table = pd.DataFrame([[0], [1], [5]], ["a_1", "it's (x)", "B-2"])
    tree = ma.cluster(table, method="single", metric="euclidean")
    assert tree.newick() == "(B-2:4.0,('a_1':1.0,'it''s (x)':1.0):3.0);"


def test_a_tree_deeper_than_the_stack():
    n = 5000
    tree = ma.cluster(np.arange(n)[:, None] ** 2, method="single", metric="euclidean")
    assert tree.linkage[:, 3].tolist() == list(range(2, n + 1))
    assert re.findall(r"[(,](\d+):", tree.newick()) == list(map(str, tree.order))
    assert tree.cut(2).value_counts().tolist() == [n - 1, 1]
    assert ma.plot.dendrogram(tree, k=3).get_xlabel() == "5,000 samples"
