"""Classifiers and their files."""

import json

import numpy as np
import pandas as pd
from sklearn import model_selection, neighbors, pipeline, preprocessing, svm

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


def stored_as_json(model, path):
    arrays = {name: getattr(model, name).tolist() for name in ("centre_", "scale_", "scores_")}
    path.write_text(json.dumps({"genes": model.genes_in_.tolist(), **arrays}))
    return {name: np.array(own) for name, own in json.loads(path.read_text()).items()}


def model_of(d):
    return d.once(stored, fit_of(d), d.folder / "kept.json")


def filled_table(d):
    return pd.DataFrame(filled(d.x), d.X.index, d.X.columns, copy=False)


def peer_model(d):
    return neighbors.NearestCentroid(shrink_threshold=1).fit(filled_table(d), d.y)


def standardised_svm(cost=1):
    return pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC(C=cost, kernel="linear"))


def one_fit_of_a_search(d):
    """A search of four costs in five folds has twenty, and a last one."""
    x, train = filled(d.x), np.arange(d.n) % 5 > 0
    return standardised_svm(10 / d.n_genes).fit(x[train], d.y[train]).predict(x[~train])


# fmt: off
ROWS = [
    Row("SelectGenes", lambda d: ma.SelectGenes().fit(d.X, d.y), NUMPY,
        lambda d: np.argsort(tnom_with_p(d.x, d.y))),
    Row("ShrunkenCentroids", lambda d: ma.ShrunkenCentroids(1).fit(d.X, d.y).predict(d.X), LEARN,
        lambda d: nearest_centroids(filled(d.x), d.y)),
    Row("ShrunkenCentroidsCV", lambda d: ma.ShrunkenCentroidsCV(cv=5).fit(d.X, d.y), LEARN,
        lambda d: thresholds(d, 1), 1 / 30),
    Row("SVM", lambda d: ma.SVM(C=1).fit(d.X, d.y), LEARN,
        lambda d: standardised_svm().fit(filled(d.x), d.y)),
    Row("SVM, tuned", lambda d: ma.SVM().fit(d.X, d.y), LEARN, one_fit_of_a_search, 1 / 21),
    Row("evaluate", lambda d: ma.evaluate(ma.ShrunkenCentroids(1), d.X, d.y, cv=5, rng=0), LEARN,
        lambda d: thresholds(d, 1)),
    Row("save_model, load_model",
        lambda d: stored(fit_of(d), d.folder / "model.json"), "json",
        lambda d: stored_as_json(fit_of(d), d.folder / "peer.json"), 1, fit_of),
    Row("Model.predict", lambda d: model_of(d).predict(d.X, allow_unlike=True), LEARN,
        lambda d: d.once(peer_model, d).predict(filled_table(d)),
        1, lambda d: (model_of(d), d.once(peer_model, d))),
]
# fmt: on
