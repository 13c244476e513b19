import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy

import microarray as ma
from microarray.plot.style import MISSING, group_colors


@pytest.fixture
def data():
    values = 8 + np.random.default_rng(0).normal(size=(10, 30))
    values[2, 5] = np.nan
    samples = [f"$s_{k}^$" for k in range(10)]
    sheet = pd.DataFrame({"kind": [*["_a", "$b^$"] * 4, "_a", None], "age": range(10)}, samples)
    return ma.Dataset(pd.DataFrame(values, samples, [f"g{k}" for k in range(30)]), sheet)


def subplot():
    return Figure((9, 8), layout="constrained").add_subplot()


def cells_of(figure):
    return [ax.images[0] for ax in figure.axes if ax.images][-1]


def texts(labels):
    return [label.get_text() for label in labels]


def test_heat_map_cells_names_and_bars_follow_the_trees(data):
    figure = ma.plot.heatmap(data, ["kind", "age"], ax=subplot())
    figure.draw_without_rendering()
    centred = data.X - data.X.mean()
    genes, samples = ma.cluster(centred, of="genes").leaves, ma.cluster(centred).leaves
    image = cells_of(figure)
    assert_allclose(image.get_array().filled(np.nan), centred.loc[samples, genes].T)
    assert texts(image.axes.get_yticklabels()) == genes.tolist()
    assert image.norm(0) == 0.5
    assert to_hex(image.cmap.get_bad()) == MISSING.lower()
    bar = next(ax.images[0] for ax in figure.axes if ax.images).get_array()[0]
    colors = group_colors(["_a", "$b^$"])
    expected = [colors.get(kind, MISSING).lower() for kind in data.samples["kind"][samples]]
    assert [to_hex(tuple(color)) for color in bar] == expected
    legend = next(ax.get_legend() for ax in figure.axes if ax.get_legend())
    assert {"kind", "missing", "age", "4.5"} < set(texts(legend.get_texts()))
    assert not pyplot.get_fignums()


def test_a_given_tree_is_matched_by_name(data):
    tree = ma.cluster(data.X.iloc[:, ::-1], of="genes", method="single")
    names = pd.Series({"g3": "SEPT2"})
    figure = ma.plot.heatmap(data, genes=tree, samples=False, values="none", names=names)
    assert_allclose(cells_of(figure).get_array().filled(np.nan), data.X[tree.leaves].T)
    assert texts(cells_of(figure).axes.get_yticklabels()) == list(
        tree.leaves.str.replace("g3", "SEPT2")
    )
    for wrong in {"samples": tree}, {"genes": ma.cluster(data.X.add_prefix("x"), of="genes")}:
        with pytest.raises(ma.InputError, match="tree"):
            ma.plot.heatmap(data, **wrong)


def test_many_genes_are_averaged_and_none_is_skipped():
    X = np.zeros((4, 50_000))
    X[1, 12_345], X[2, :5000] = 100, np.nan
    image = cells_of(ma.plot.heatmap(X, genes=False, samples=False, values="none"))
    assert len(image.get_array()) < 1500
    assert image.get_array().max() > 1
    assert image.get_array().mask[:, 2].mean() == pytest.approx(0.1, abs=0.01)
    assert image.axes.get_ylabel().startswith("50,000 genes, averaged")


@pytest.mark.parametrize("shape", [(2, 1), (1, 3), (2, 2), (38, 50), (130, 100)])
def test_heat_map_names_do_not_overlap(shape):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=shape))
    figure = ma.plot.heatmap(X.add_prefix("AFFX-HUMRGE/M10098_").add_prefix("GSM0000", axis=0))
    figure.draw_without_rendering()
    ax = cells_of(figure).axes
    for labels, inches in zip(
        (ax.get_xticklabels(), ax.get_yticklabels()), ax.bbox.size / figure.dpi, strict=True
    ):
        assert labels and labels[0].get_fontsize() <= 72 * inches / len(labels)


def test_dendrogram_has_scipys_corners(data):
    tree = ma.cluster(data)
    ax = ma.plot.dendrogram(tree, k=2, ax=subplot())
    ax.figure.draw_without_rendering()
    peer = hierarchy.dendrogram(tree.linkage, no_plot=True)
    corners = np.column_stack([np.ravel(peer["icoord"]) / 10 - 0.5, np.ravel(peer["dcoord"])])
    ours = np.array(ax.collections[0].get_segments())[:, :2].reshape(-1, 2)
    assert_allclose(np.unique(ours.round(9), axis=0), np.unique(corners.round(9), axis=0))
    assert len(np.unique(ax.collections[0].get_colors(), axis=0)) == 2


def test_pca_draws_the_scores(data):
    found = ma.pca(data)
    ax = ma.plot.pca(data, "kind", components=(1, 3), ax=subplot())
    ax.figure.draw_without_rendering()
    assert_allclose(ax.collections[0].get_offsets(), found.scores[["PC1", "PC3"]])
    assert f"{found.explained['PC3']:.1%}" in ax.get_ylabel()
    assert len(ax.get_legend().get_texts()) == 3
    assert len(ma.plot.pca(data.X[:2]).collections[0].get_offsets()) == 2


def test_profiles_draw_each_cluster(data):
    found = ma.kmeans(data, 3, of="genes", rng=0)
    figure = ma.plot.profiles(found, data.samples["kind"], ax=subplot())
    figure.draw_without_rendering()
    lines = [ax.lines[0].get_ydata() for ax in figure.axes if ax.lines]
    assert_allclose(lines, found.centroids.iloc[:, [1, 3, 5, 7, 0, 2, 4, 6, 8, 9]])
    assert not pyplot.get_fignums()


def test_a_maps_panels_lie_as_its_units(data):
    som = ma.SOM((2, 3), topology="hexagonal").fit(ma.standardize(data).T)
    figure = ma.plot.profiles(som)
    figure.draw_without_rendering()
    lefts = [ax.get_position().x0 for ax in figure.axes if ax.lines]
    assert np.argsort(lefts).tolist() == np.argsort(som.positions_[:, 0]).tolist()


def test_consensus_is_drawn_cluster_by_cluster(data):
    found = ma.consensus(data, 2, resamples=20, rng=0)
    ax = ma.plot.consensus(found, 2, ax=subplot())
    ax.figure.draw_without_rendering()
    names = [text.replace("\\", "") for text in texts(ax.get_yticklabels())]
    assert found.labels[2][names].is_monotonic_increasing
    assert_allclose(ax.images[0].get_array(), found.matrices[2].loc[names, names])


@pytest.mark.parametrize("draw", ["profiles", "dendrogram"])
def test_the_wrong_kind_of_result(data, draw):
    with pytest.raises(ma.InputError):
        getattr(ma.plot, draw)(data)
