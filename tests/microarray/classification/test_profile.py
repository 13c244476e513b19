import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import microarray as ma

MODELS = {
    "centroids": ma.ShrunkenCentroids(1),
    "tuned": ma.ShrunkenCentroidsCV(cv=3),
    "svm": ma.SVM(C=1),
    "selected": make_pipeline(ma.SelectGenes(k=3), ma.SVM("rbf", C=1, gamma=0.1)),
}


def logs(n_samples, seed, n_genes=200, noise=0.3):
    y = np.arange(n_samples) % 2
    values = np.random.default_rng(seed).normal(0, noise, (n_samples, n_genes))
    values += np.random.default_rng(99).normal(9, 1.5, n_genes)
    values[:, :5] += 2 * y[:, None]
    return pd.DataFrame(values).rename(index="s{}".format, columns="g{}".format), y


def saved(estimator, X, y, folder, preparation=None):
    recipe = None
    if preparation:
        prepared = ma.prepare(ma.Dataset(X), preparation)
        X, recipe = prepared.dataset.X, prepared.recipe
    ma.save_model(clone(estimator).fit(X, y), folder / "model.zip", recipe=recipe)
    return ma.load_model(folder / "model.zip")


@pytest.mark.parametrize("preparation", [None, ma.Preparation(normalize="quantile")])
@pytest.mark.parametrize("kind", MODELS)
def test_samples_with_shuffled_genes_get_no_class(tmp_path, kind, preparation):
    model, (new, y) = saved(MODELS[kind], *logs(12, 0), tmp_path, preparation), logs(8, 1)
    new.iloc[4:] = np.random.default_rng(0).permuted(new[4:].to_numpy(), axis=1)
    table = model.table(new.iloc[:, ::-1])
    assert table["unlike_training"].tolist() == [False] * 4 + [True] * 4
    assert table["predicted"].dropna().tolist() == y[:4].tolist()
    with pytest.raises(ma.InputError, match="'s4', 's5', 's6', 's7' are unlike"):
        model.predict(new)
    assert model.table(new, allow_unlike=True)["predicted"].notna().all()


@pytest.mark.parametrize("n_genes", [12, 30, 2000])
def test_samples_like_the_training_samples_pass(tmp_path, n_genes):
    model = saved(MODELS["centroids"], *logs(10, 0, n_genes), tmp_path, ma.Preparation())
    new, _ = logs(200, 1, n_genes)
    new = new.mask(np.random.default_rng(0).random(new.shape) < 0.05)
    assert model.table(new)["unlike_training"].mean() <= 0.01


def test_noisy_genes_show_a_shuffle_by_its_correlation(tmp_path):
    model = saved(MODELS["svm"], *logs(20, 0, noise=1.5), tmp_path)
    new, _ = logs(20, 1, noise=1.5)
    new.iloc[10:] = np.random.default_rng(0).permuted(new[10:].to_numpy(), axis=1)
    assert model.table(new)["unlike_training"].tolist() == [False] * 10 + [True] * 10


@pytest.mark.parametrize("factor", [1 / 5, 1 / 2, 3])
@pytest.mark.parametrize("kind", MODELS)
def test_another_scaling_target_gives_the_same_calls(tmp_path, kind, factor):
    X, y = logs(16, 0, n_genes=30)
    model = saved(MODELS[kind], 2**X, y, tmp_path, ma.Preparation(floor=50))
    table = model.table(2**X * factor)
    assert_array_equal(table["predicted"], y)
    assert_allclose(table["level_shift"], np.log2(factor), atol=0.4)


def test_logarithms_on_another_level(tmp_path):
    X, y = logs(16, 0)
    with_recipe = saved(MODELS["svm"], X / 3, y, tmp_path, ma.Preparation(scale="log10"))
    assert_array_equal(with_recipe.predict(X / 3 - 0.5), y)
    assert (saved(MODELS["svm"], X, y, tmp_path).table(X - 2)["rule"] == "pairs").all()


def test_a_model_of_unlogged_values_tells_another_level(tmp_path):
    X, y = logs(24, 0, n_genes=40, noise=1)
    table = saved(MODELS["centroids"], 2**X, y, tmp_path).table(pd.concat([2**X, 2**X / 8]))
    assert table["rule"].tolist() == ["own"] * 24 + ["pairs"] * 24


def test_a_pickle_holds_no_training_values():
    X, y = logs(12, 0)
    assert X.to_numpy()[3, 7].tobytes() not in pickle.dumps(ma.ShrunkenCentroids().fit(X, y))
