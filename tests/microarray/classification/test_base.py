import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import microarray as ma

CLASSIFIERS = [
    ma.ShrunkenCentroids(2),
    ma.ShrunkenCentroidsCV(),
    ma.SVM(C=1),
    make_pipeline(ma.SelectGenes(k=6), ma.SVM("rbf", C=1, gamma=0.1)),
]
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda m: type(m).__name__)


@pytest.mark.parametrize(
    "estimator",
    [
        ma.ShrunkenCentroids(),
        ma.ShrunkenCentroidsCV(),
        ma.TopScoringPairs(cv=2),
        ma.SVM(C=[0.1, 1], cv=2),
        ma.SVM("poly", C=1, gamma=0.5, degree=2),
        ma.SVM("rbf", C=1, gamma=0.5),
        *(ma.SelectGenes(by, k=2) for by in ("tnom", "t", "moderated_t", "sam", "f")),
    ],
    ids=repr,
)
def test_scikit_learn_s_checks(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    ("classifier", "option"),
    [(ma.ShrunkenCentroids(), "threshold"), (ma.ShrunkenCentroidsCV(), "cv"), (ma.SVM(), "C")],
)
def test_pipeline_search_and_pickle(planted, classifier, option):
    X, y = planted()
    pipeline = make_pipeline(StandardScaler(), ma.SelectGenes(), classifier)
    grid = {"selectgenes__k": [4, 8], f"{pipeline.steps[-1][0]}__{option}": [2, 3]}
    pipeline.set_output(transform="pandas")
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise").fit(X, y)
    assert search.best_score_ > 0.95
    assert set(search.best_estimator_[-1].genes_in_) <= set(X.columns)
    copy = pickle.loads(pickle.dumps(search))
    assert_array_equal(copy.decision_function(X), search.decision_function(X))


@each_classifier
@pytest.mark.parametrize("numbered", [False, True])
def test_genes_are_matched_by_name(planted, model, numbered):
    X, y = planted()
    if numbered:
        X.columns = np.arange(40) * 3 + 100
    model = clone(model).fit(X, y)
    shuffled = X.sample(frac=1, axis=1, random_state=0).assign(spare=1.0)
    assert_array_equal(model.decision_function(shuffled), model.decision_function(X))
    assert model.predict(shuffled.iloc[3]).tolist() == [y.iloc[3]]
    with pytest.raises(ma.InputError, match=f"lack .*'{X.columns[3]}'"):
        model.predict(X.drop(columns=X.columns[:6]))


def test_only_surviving_genes_are_needed(planted):
    X, y = planted()
    model = ma.ShrunkenCentroids(2).fit(X, y)
    assert len(model.genes_) < 10
    assert_array_equal(model.predict_proba(X[model.genes_.index]), model.predict_proba(X))


def test_repeated_names_match_only_in_the_training_order(planted):
    X, y = planted()
    X = X.rename(columns={"g1": "g0"})
    model = ma.ShrunkenCentroids().fit(X, y)
    assert model.score(X, y) == 1
    with pytest.raises(ma.InputError, match="repeat 'g0'"):
        model.predict(X.iloc[:, ::-1])


def test_matching_by_position_is_said(planted):
    X, y = planted()
    with pytest.warns(UserWarning, match="X has no gene names"):
        assert ma.ShrunkenCentroids().fit(X, y).score(X.to_numpy(), y) == 1


@each_classifier
def test_labels_are_matched_by_name(planted, model):
    X, y = planted()
    expected = clone(model).fit(X, y).decision_function(X)
    fitted = clone(model).fit(X, y.sample(frac=1, random_state=0))
    assert_array_equal(fitted.decision_function(X), expected)
    assert fitted.score(X, y[::-1]) == 1


def test_an_index_that_a_step_dropped_does_not_reorder_labels(planted):
    X, y = (part.reset_index(drop=True).sample(frac=1, random_state=0) for part in planted())
    assert_array_equal(make_pipeline(StandardScaler(), ma.SVM()).fit(X, y).predict(X), y)


def test_dataset_with_a_categorical_and_unlabelled_samples(planted):
    X, y = planted()
    sheet = pd.DataFrame({"kind": pd.Categorical(y.mask(y.index == "s0"), ["b", "a"])})
    data = ma.Dataset(X, sheet.set_index(X.index))
    model = ma.ShrunkenCentroids().fit(data, "kind")
    assert model.classes_.tolist() == ["a", "b"]
    assert_array_equal(model.scores_, ma.ShrunkenCentroids().fit(X[1:], y).scores_)
    assert model.score(data, "kind") == 1


@each_classifier
def test_fitting_changes_neither_input_nor_global_seed(planted, model):
    X, y = planted(missing=0.1)
    before, state = X.copy(), np.random.get_state()[1:3]  # noqa: NPY002
    clone(model).fit(X, y).predict(X)
    pd.testing.assert_frame_equal(X, before)
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_an_infinite_value_is_named(planted):
    X, y = planted()
    X.loc["s2", "g3"] = np.inf
    with pytest.raises(ma.InputError, match="'g3' in sample 's2'"):
        ma.SVM().fit(X, y)
