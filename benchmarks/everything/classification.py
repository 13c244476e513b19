"""Classifiers and their files."""

import numpy as np
from sklearn import model_selection, neighbors, svm

import microarray as ma

from .gene_tests import tnom_with_p
from .study import LEARN, NUMPY, Row, filled


def cross_validated(d, estimator):
    return model_selection.cross_val_predict(estimator, filled(d.x), d.y, cv=5)


def nearest_centroids(x, y):
    return neighbors.NearestCentroid(shrink_threshold=1).fit(x, y).predict(x)


def thresholds(d, count):
    for threshold in np.linspace(0.1, 3, count):
        cross_validated(d, neighbors.NearestCentroid(shrink_threshold=threshold))


def fit_of(d):
    return d.once(ma.ShrunkenCentroidsCV.fit, ma.ShrunkenCentroidsCV(cv=5), d.X, d.y)


def stored(model, path):
    ma.save_model(model, path)
    return ma.load_model(path)


# fmt: off
ROWS = [
    Row("SelectGenes", lambda d: ma.SelectGenes().fit(d.X, d.y), NUMPY,
        lambda d: np.argsort(tnom_with_p(d.x, d.y))),
    Row("ShrunkenCentroids", lambda d: ma.ShrunkenCentroids(1).fit(d.X, d.y).predict(d.X), LEARN,
        lambda d: nearest_centroids(filled(d.x), d.y)),
    Row("ShrunkenCentroidsCV", lambda d: ma.ShrunkenCentroidsCV(cv=5).fit(d.X, d.y), LEARN,
        lambda d: thresholds(d, 1), 1 / 30),
    Row("SVM", lambda d: ma.SVM(C=1).fit(d.X, d.y), LEARN,
        lambda d: svm.SVC(kernel="linear").fit(filled(d.x), d.y)),
    Row("evaluate", lambda d: ma.evaluate(ma.ShrunkenCentroids(1), d.X, d.y, cv=5, rng=0), LEARN,
        lambda d: thresholds(d, 1)),
    Row("save_model, load_model",
        lambda d: stored(fit_of(d), d.folder / "model.json"), before=fit_of),
]
# fmt: on
