from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_data import load
from scipy.special import softmax
from sklearn.model_selection import PredefinedSplit, RepeatedKFold, ShuffleSplit

import microarray as ma


def pamr(name):
    return pd.read_csv(Path(__file__).parents[2] / f"reference/classification/{name}.tsv", sep="\t")


def made_up():
    table = pamr("made_up")
    return table.iloc[:, 2:], table["class"], table["fold"]


def khan():
    data = load("khan")
    y, train = data.samples["class"], data.samples["set"] == "train"
    test = ~train & (y != "non-SRBCT")
    return data.X[train], y[train], data.X[test], y[test]


@pytest.mark.parametrize(("threshold", "n_genes", "errors"), [(4.34, 43, 0), (0, 2308, 5)])
def test_khan_gives_the_published_result(threshold, n_genes, errors):
    X, y, new, truth = khan()
    model = ma.ShrunkenCentroids(threshold).fit(X, y)
    assert (len(model.genes_), (model.predict(new) != truth).sum()) == (n_genes, errors)


def test_khan_equals_pamr_along_the_path():
    X, y, new, _ = khan()
    path, expected = ma.ShrunkenCentroidsCV().fit(X, y).path_, pamr("khan_path")
    assert_allclose(path.index, expected["threshold"], atol=1e-10)
    assert_array_equal(path["n_genes"], expected["n_genes"])
    for step, rows in pamr("khan_test").groupby("step"):
        model = ma.ShrunkenCentroids(path.index[step]).fit(X, y)
        assert ((np.flatnonzero(model.support_) + 1) ** 2).sum() == expected["checksum"][step]
        assert_array_equal(model.predict(new), rows["predicted"])
        assert_allclose(model.predict_proba(new), rows[model.classes_], rtol=0, atol=1e-10)


def test_centroids_and_scores_equal_pamr():
    X, y, _ = made_up()
    model = ma.ShrunkenCentroids(pamr("path")["threshold"][2]).fit(X, y)
    expected = pamr("centroids").set_index(X.columns)
    assert_allclose(model.centroids_.T, expected.iloc[:, :3], atol=1e-10)
    scores = expected.iloc[:, 3:]
    strength = scores.abs().max(axis=1).sort_values(ascending=False)
    assert model.genes_.index.tolist() == strength.index[strength > 0].tolist()
    assert_allclose(model.genes_, scores.loc[model.genes_.index], atol=1e-10)


@pytest.mark.parametrize("priors", [[2, 3, 5], {"c": 0.5, "a": 0.2, "b": 0.3}])
def test_priors_equal_pamr(priors):
    X, y, _ = made_up()
    for step, rows in pamr("with_priors").groupby("step"):
        model = ma.ShrunkenCentroids(pamr("path")["threshold"][step], priors=priors).fit(X, y)
        new = X.iloc[[0, 1, 14, 15, 28, 29]]
        assert_allclose(model.predict_proba(new), rows[["a", "b", "c"]], atol=1e-10)
        assert_array_equal(model.predict(new), rows["predicted"])


def test_cross_validated_path_equals_pamr():
    X, y, fold = made_up()
    path = ma.ShrunkenCentroidsCV(8, cv=PredefinedSplit(fold)).fit(X, y).path_.reset_index()
    expected = pamr("path")
    expected.loc[0, "n_genes"] -= 1  # By a rounding error, pamr counts the constant gene.
    assert_allclose(path[expected.columns][:-1], expected[:-1], atol=1e-10)
    assert path.iloc[-1].tolist()[1:] == pytest.approx([0, 16 / 30, 2 / 3])


def log_likelihoods(X, y, new, threshold, counts):
    """The definition, in pandas, which skips gaps. `counts` sets the standard errors."""
    means = X.groupby(y).mean()
    within = (X - means.loc[y].to_numpy()).pow(2).sum() / (X.count() - means.count())
    scale = within**0.5 + (within**0.5).median()
    error = (1 / counts - 1 / counts.sum()) ** 0.5
    d = ((means - X.mean()) / scale / error).fillna(0)
    shrunk = X.mean() + (np.sign(d) * (d.abs() - threshold).clip(lower=0) * error).fillna(0) * scale
    distances = [((new - row) / scale).pow(2).sum(axis=1) for _, row in shrunk.iterrows()]
    return -np.column_stack(distances) / 2


@pytest.mark.parametrize("threshold", [0, 1.5])
def test_gaps_follow_the_definition(planted, threshold):
    X, y = planted((9, 7, 4), shift=1.5, missing=0.25)
    X.loc[y == "c", "g0"] = X["g5"] = np.nan
    new, _ = planted((3, 3, 3), shift=1.5, missing=0.4, seed=1)
    scores = log_likelihoods(X, y, new, threshold, X.groupby(y).count()) + np.log([9, 7, 4])
    model = ma.ShrunkenCentroids(threshold).fit(X, y)
    assert_allclose(model.predict_proba(new), softmax(scores, axis=1), atol=1e-12)
    assert_allclose(np.exp(model.predict_log_proba(new)), model.predict_proba(new))
    assert "g5" not in model.genes_.index
    assert_allclose(model.predict_proba(new.iloc[:1] * np.nan), [model.priors_])


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ShuffleSplit(3, train_size=20, test_size=5, random_state=0),
    ],
)
def test_any_splits_give_the_errors_of_refitting(planted, cv):
    X, y = planted((12, 10, 8), shift=1, missing=0.1)
    path = ma.ShrunkenCentroidsCV([0, 0.4, 1.3], cv=cv).fit(X, y).path_
    for threshold, error in path["error"].items():
        wrong = []
        for train, test in cv.split(X):
            parts = X.iloc[train], y.iloc[train], X.iloc[test]
            scores = log_likelihoods(*parts, threshold, X.groupby(y).count()) + np.log([12, 10, 8])
            wrong += list(np.array(list("abc"))[scores.argmax(axis=1)] != y.iloc[test])
        assert error == pytest.approx(np.mean(wrong))


def test_leave_one_out_does_not_depend_on_how_folds_share_passes(planted):
    X, y = planted((40, 35), shift=0.8)
    everyone = np.arange(len(y))
    backwards = [(np.delete(everyone, i), [i]) for i in everyone[::-1]]
    one, other = (ma.ShrunkenCentroidsCV(cv=cv).fit(X, y).path_ for cv in ("loo", backwards))
    pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_is_the_fewest_genes_among_the_best(planted, seed):
    X, y = planted((12, 9), shift=1.5, seed=seed)
    model = ma.ShrunkenCentroidsCV().fit(X, y)
    best = model.path_[model.path_["error"] == model.path_["error"].min()]
    assert len(model.genes_) == best["n_genes"].min() == best["n_genes"][model.threshold_]
    plain = ma.ShrunkenCentroids(model.threshold_).fit(X, y)
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))


def test_equal_priors_choose_by_the_balanced_error(planted):
    model = ma.ShrunkenCentroidsCV(priors="equal").fit(*planted((40, 5), shift=0.8))
    errors = model.path_["balanced_error"]
    assert model.threshold_ == errors.index[errors <= errors.min() + 1e-12].max()


@pytest.mark.parametrize("seed", range(10))
def test_clear_classes_never_get_a_model_without_genes(planted, seed):
    X, y = planted((2, 2), shift=8, seed=seed)
    assert ma.ShrunkenCentroidsCV().fit(X, y).score(X, y) == 1


def test_replicates_of_a_patient_do_not_flatter_the_path(planted):
    X, y = planted((15, 15), n_genes=300, shift=0)
    X, y, patients = np.repeat(X.to_numpy(), 3, axis=0), np.repeat(y, 3), np.repeat(range(30), 3)
    assert ma.ShrunkenCentroidsCV().fit(X, y).path_["error"].iloc[0] < 0.1
    assert ma.ShrunkenCentroidsCV().fit(X, y, patients).path_["error"].iloc[0] > 0.3


def test_mostly_constant_genes(planted):
    X, y = planted()
    X.iloc[:, 6:] = 0.1
    X["g7"] = (y == "a") * 1.0
    model = ma.ShrunkenCentroids().fit(X, y)
    assert set(model.genes_.index) == {"g0", "g1", "g2", "g3", "g4", "g5", "g7"}
    assert model.score(X, y) == 1
    with pytest.raises(ma.InputError, match="All 40 genes are constant"):
        ma.ShrunkenCentroidsCV().fit(X * 0, y)


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        (ma.ShrunkenCentroids(-1), "threshold"),
        (ma.ShrunkenCentroids(np.nan), "threshold"),
        (ma.ShrunkenCentroids(priors=[1, 0]), "priors"),
        (ma.ShrunkenCentroids(priors={"a": 1}), "'a', 'b'"),
        (ma.ShrunkenCentroids(priors="flat"), "priors"),
        (ma.ShrunkenCentroidsCV(1), "thresholds"),
        (ma.ShrunkenCentroidsCV([1, -1]), "thresholds"),
        (ma.ShrunkenCentroidsCV(cv=1), "cv"),
        (ma.ShrunkenCentroidsCV(cv="ten"), "cv"),
    ],
)
def test_bad_options_are_named(planted, model, culprit):
    with pytest.raises(ma.InputError, match=culprit):
        model.fit(*planted())
