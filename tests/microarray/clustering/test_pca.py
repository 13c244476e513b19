import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import microarray as ma


@pytest.mark.parametrize("shape", [(10, 200), (200, 10)])
def test_pca_equals_scikit_learn(shape):
    rng = np.random.default_rng(0)
    X = 7 + rng.normal(size=shape) + rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    found, peer = ma.pca(X, 3), PCA(3, svd_solver="full").fit(X)
    assert_allclose(found.scores, peer.transform(X), atol=1e-8)
    assert_allclose(found.explained, peer.explained_variance_ratio_)
    assert_allclose(found.loadings.T, peer.components_, atol=1e-10)


def test_standardised_genes_with_missing_values_and_constants():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 5)))
    X.iloc[2, 1], X[5] = np.nan, 0.1
    expected = ((X - X.mean()) / X.std()).assign(constant=0.0).drop(columns=5)
    assert_allclose(ma.standardize(X), expected)
    assert_allclose(ma.pca(X, standardize=True).scores, ma.pca(expected).scores, atol=1e-12)


def test_a_sample_with_missing_values_is_not_drawn_to_the_middle():
    rng = np.random.default_rng(0)
    X = np.outer(np.arange(40) % 2 - 0.5, rng.normal(size=300)) + 0.05 * rng.normal(size=(40, 300))
    X[0, :200] = np.nan
    scores = ma.pca(X).scores["PC1"]
    assert scores[0] == pytest.approx(scores[2], rel=0.05)
    assert_allclose(ma.pca(X, 1).scores["PC1"], scores)


def test_there_are_no_more_components_than_dimensions():
    assert ma.pca(np.eye(3, 8)).explained.sum() == pytest.approx(1)
    assert list(ma.pca(np.eye(3, 8)).scores) == ["PC1", "PC2"]


@pytest.mark.parametrize("X", [np.ones((3, 3)), [[1, 2], [3, 1], [np.nan, np.nan]], [[1, 2]]])
def test_refusals(X):
    with pytest.raises(ma.InputError):
        ma.pca(X)


HARD_SPECTRA = {
    "noise": lambda rng: rng.normal(size=(52, 60)),
    "rank 2": lambda rng: rng.normal(size=(52, 2)) @ rng.normal(size=(2, 60)),
    "rank 20": lambda rng: np.pad(rng.normal(size=(60, 20)), [(0, 0), (0, 32)]),
    "equal axes": lambda rng: np.eye(52, 60),
    "tiny": lambda rng: 1e-90 * rng.normal(size=(52, 30)) @ rng.normal(size=(30, 60)),
    "huge": lambda rng: 1e90 * rng.normal(size=(52, 30)) @ rng.normal(size=(30, 60)),
}


@pytest.mark.parametrize("kind", HARD_SPECTRA)
def test_hard_spectra_equal_the_full_decomposition(kind):
    X = HARD_SPECTRA[kind](np.random.default_rng(0))
    calls = []
    found = ma.pca(X, progress=lambda *call: calls.append(call))
    centred = X - X.mean(axis=0)
    squares = np.linalg.svd(centred, compute_uv=False)[: 2 if kind == "rank 2" else 10] ** 2
    assert_allclose(found.explained, squares / (centred**2).sum(), rtol=1e-11)
    assert_allclose(centred.T @ found.scores / squares, found.loadings, atol=1e-10)
    assert calls == sorted(calls) and calls[-1][0] == calls[-1][1]


def test_incomplete_samples_are_placed_by_least_squares_axis_by_axis():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 50))
    X[rng.random(X.shape) < np.linspace(0, 0.93, 30)[:, None]] = np.nan
    found = ma.pca(X, 3)
    for values, scores in zip(X - np.nanmean(X, axis=0), found.scores.to_numpy(), strict=True):
        left, axes = values[~np.isnan(values)], found.loadings.to_numpy()[~np.isnan(values)]
        for axis, score in zip(axes.T, scores, strict=True):
            assert score == pytest.approx(left @ axis / (axis @ axis), rel=1e-9)
            left = left - score * axis
