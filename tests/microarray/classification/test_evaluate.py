import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import microarray as ma


@pytest.mark.parametrize(
    ("cv", "theirs"), [(StratifiedKFold(4), StratifiedKFold(4)), ("loo", LeaveOneOut())]
)
def test_equals_scikit_learn(planted, cv, theirs):
    X, y = planted((14, 9, 5), shift=1.2)
    model = make_pipeline(SelectKBest(k=5), GaussianNB())
    result = ma.evaluate(model, X, y, cv=cv)
    called = cross_val_predict(model, X.to_numpy(), y, cv=theirs)
    assert result.predictions.to_dict() == dict(zip(X.index, called, strict=True))
    assert result.error == pytest.approx(1 - metrics.accuracy_score(y, called))
    assert result.balanced_error == pytest.approx(1 - metrics.balanced_accuracy_score(y, called))
    assert (result.baseline, result.p_value) == (0.5, None)
    assert_array_equal(result.confusion, metrics.confusion_matrix(y, called))
    chances = cross_val_predict(model, X.to_numpy(), y, cv=theirs, method="predict_proba")
    assert_allclose(result.table.iloc[:, 3:], chances)
    values = X.to_numpy()
    chosen = [
        SelectKBest(k=5).fit(values[a], y.iloc[a]).get_support() for a, _ in theirs.split(X, y)
    ]
    assert_allclose(result.gene_frequency, np.mean(chosen, axis=0))
    assert not hasattr(model[-1], "classes_")


@pytest.mark.parametrize(
    "model",
    [
        ma.ShrunkenCentroids(1),
        ma.ShrunkenCentroidsCV(),
        *(
            ma.SVM(kernel, C=[1, 10], gamma=0.002, degree=2, cv=2)
            for kernel in ("linear", "poly", "rbf")
        ),
        *(
            make_pipeline(ma.SelectGenes(by, k=10), ma.SVM(C=1))
            for by in ("tnom", "t", "moderated_t", "sam", "f")
        ),
    ],
)
@pytest.mark.slow
def test_shuffled_labels_are_at_chance(planted, model):
    errors = [
        ma.evaluate(
            model, *planted((20, 20), 500, shift=0, seed=seed), cv=4, rng=seed, n_jobs=1
        ).error
        for seed in range(10)
    ]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.09)


def test_genes_chosen_outside_the_folds_would_fail_that_test(planted):
    X, y = planted((20, 20), 500, shift=0)
    assert ma.evaluate(ma.SVM(C=1), ma.SelectGenes(k=10).fit_transform(X, y), y, rng=0).error < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize("design", ["independent", "replicates", "pairs"])
def test_p_values_are_uniform_under_the_null(design, nested):
    model = ma.ShrunkenCentroids() if nested else ma.ShrunkenCentroidsCV(4, cv=3)
    p_values = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        groups = None if design == "independent" else np.arange(24) // 2
        X = rng.normal(size=(24, 20))
        X += 0 if groups is None else 3 * rng.normal(size=(12, 20))[groups]
        y = np.arange(24) % 2 if design == "pairs" else np.arange(24) // 12
        options = {"cv": 2, "subject": groups, "permutations": 4, "rng": seed, "n_jobs": 1}
        p_values.append(ma.evaluate(model, X, y, nested=nested, **options).p_value)
    assert 0.05 <= np.mean(np.array(p_values) <= 0.2) <= 0.32
    assert 0.5 <= np.mean(p_values) <= 0.8


def test_the_path_s_test_leaves_the_errors_nested(planted):
    (X, y), model = planted(shift=1.5), ma.ShrunkenCentroidsCV(cv=3)
    result = ma.evaluate(model, X, y, cv=3, permutations=19, nested=False, rng=0)
    assert result.error == ma.evaluate(model, X, y, cv=3, rng=0).error
    assert result.tested_error == model.fit(X, y).path_["balanced_error"].min()
    assert result.p_value == 1 / 20
    with pytest.raises(ma.InputError, match="needs a ShrunkenCentroidsCV"):
        ma.evaluate(ma.SVM(), X, y, nested=False)


def test_real_classes_get_the_least_p_value(planted):
    result = ma.evaluate(
        ma.ShrunkenCentroidsCV(), *planted(missing=0.1), cv=3, permutations=24, rng=0
    )
    assert (result.p_value, result.exact, result.too_few_samples) == (1 / 25, False, False)
    assert (result.gene_frequency.iloc[6:] == 0).all() and result.gene_frequency.max() > 0.5


@pytest.mark.parametrize("model", [ma.ShrunkenCentroidsCV(), ma.SVM(C=[1, 2], cv=2)])
@pytest.mark.parametrize(("paired", "p_value"), [(False, 2 / 20), (True, 2 / 8)])
def test_three_against_three(planted, model, paired, p_value):
    X, y = planted((3, 3), n_genes=8, shift=20)
    groups = y.groupby(y).cumcount() if paired else None
    result = ma.evaluate(model, X, y, groups=groups, permutations=99, rng=0, n_jobs=1)
    assert (result.error, result.n_folds, result.exact) == (0, 3, True)
    assert result.p_value == pytest.approx(p_value)
    assert "too few samples" in repr(result)


def test_a_patient_s_replicates_stay_in_one_fold(planted):
    X, y = planted((15, 15), n_genes=300, shift=0)
    X, y, patients = np.repeat(X.to_numpy(), 3, axis=0), np.repeat(y, 3), np.repeat(range(30), 3)
    noisy = X + np.random.default_rng(1).normal(0, 0.1, X.shape)  # exact copies stay together
    assert ma.evaluate(ma.ShrunkenCentroids(), noisy, y, rng=0).error < 0.1
    assert ma.evaluate(ma.ShrunkenCentroids(), X, y, groups=patients, rng=0).error > 0.3
    with pytest.raises(ma.InputError, match="one group in both"), pytest.warns(UserWarning):
        ma.evaluate(ma.SVM(), X, y, groups=patients, cv=KFold(shuffle=True))


def test_groups_reach_the_tuning_inside(planted):
    seen = []

    class Recording(GroupKFold):
        def split(self, X, y, groups):
            seen.append(np.bincount(groups))
            return super().split(X, y, groups)

    for model in (
        make_pipeline(ma.SelectGenes(), ma.ShrunkenCentroidsCV(cv=Recording(2))),
        GridSearchCV(ma.ShrunkenCentroids(), {"threshold": [0, 1]}, cv=Recording(2)),
    ):
        seen.clear()
        ma.evaluate(model, *planted((24, 24)), groups=np.arange(48) // 2, cv=2, rng=0)
        assert seen and set(np.concatenate(seen)) <= {0, 2}


def test_a_seed_fixes_everything_at_any_n_jobs(planted):
    X, y = planted(shift=0.7)
    options = {"cv": KFold(2, shuffle=True), "permutations": 3}
    one, two, other = (
        ma.evaluate(ExtraTreesClassifier(3), X, y, rng=rng, n_jobs=n_jobs, **options)
        for rng, n_jobs in [(5, 1), (5, 2), (6, 1)]
    )
    pd.testing.assert_frame_equal(one.table, two.table)
    assert_array_equal(one.null_errors, two.null_errors)
    assert not one.table.equals(other.table)


def test_repeats_draw_new_folds_and_progress_counts_fits(planted):
    calls = []
    options = {"cv": 3, "repeats": 5, "permutations": 2, "progress": lambda *c: calls.append(c)}
    result = ma.evaluate(ma.ShrunkenCentroids(), *planted(shift=0.7), rng=0, **options)
    assert result.confusion.to_numpy().sum() == 5 * 24
    assert result.sample_errors.mean() == pytest.approx(result.error)
    assert result.sample_errors.between(0.1, 0.9).any()
    assert_array_equal(result.predictions != result.labels, result.sample_errors > 0.5)
    assert calls == sorted(calls) and calls[-1] == (45, 45)


def test_genes_are_followed_through_a_pipeline(planted):
    X, y = planted(shift=6)
    for steps in (
        [StandardScaler(), ma.SelectGenes(k=6), PCA(2), ma.ShrunkenCentroids(2)],
        [ma.GeneFilter(top=10), ma.SelectGenes(k=6), GaussianNB()],
        [
            make_column_transformer(
                ("passthrough", X.columns[:6]), verbose_feature_names_out=False
            ),
            ma.SVM(C=1),
        ],
    ):
        frequency = ma.evaluate(make_pipeline(*steps), X, y, cv=2, rng=0).gene_frequency
        assert frequency.to_dict() == {f"g{i}": float(i < 6) for i in range(40)}


def test_a_dataset_with_a_class_smaller_than_the_folds(planted):
    X, y = planted((20, 15, 2), shift=8)
    data = ma.Dataset(X, y.mask(y.index == y.index[y == "a"][0]).to_frame("kind"))
    result = ma.evaluate(ma.ShrunkenCentroidsCV(), data, "kind", rng=0)
    assert (result.n_folds, result.n_unlabelled) == (10, 1)
    assert result.confusion.sum(axis=1).to_dict() == {"a": 19, "b": 15, "c": 2}


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((9, 1), {}, "Class 'b' of y has only 1 sample"),
        ((2, 2), {}, "fold that trains on 2 samples"),
        ((9, 9), {"groups": [0] * 18}, "All samples are in one group"),
        ((9, 9), {"cv": [([0], [1])]}, "no sample of class"),
        ((9, 9), {"cv": [(range(18), [1])]}, "both the training and the test"),
        ((9, 9), {"cv": [([0, 1], [18])]}, "positions among the 18"),
        ((9, 9), {"cv": StratifiedKFold(10)}, "StratifiedKFold can't split"),
        ((9, 9), {"cv": "loo", "repeats": 2}, "repeats needs"),
        ((9, 9), {"permutations": -1}, "permutations must"),
    ],
)
def test_bad_designs_are_named(planted, sizes, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.evaluate(ma.ShrunkenCentroids(), *planted(sizes), **options)


@pytest.mark.parametrize("estimator", [LinearRegression(), ma.SVM, ma.SelectGenes(), "svm"])
def test_only_classifiers_are_taken(planted, estimator):
    with pytest.raises(ma.InputError, match="must be a scikit-learn classifier"):
        ma.evaluate(estimator, *planted())


def test_repeated_gene_and_sample_names(planted):
    X, y = planted(shift=6)
    X = X.rename(columns={"g1": "g0"}, index={"s1": "s0"})
    result = ma.evaluate(ma.ShrunkenCentroids(3), X, y.to_numpy(), cv=2, rng=0)
    assert result.gene_frequency.index.equals(X.columns) and result.table.index.equals(X.index)
    assert result.gene_frequency.tolist() == [1] * 6 + [0] * 34


def test_a_class_needs_two_subjects(planted):
    X, y = planted()
    with pytest.raises(ma.InputError, match=r"no sample of class 'b'.*two subjects"):
        ma.evaluate(ma.SVM(), X, y, subject=np.where(y == "b", -1, np.arange(len(y))))


@pytest.mark.parametrize(("shift", "count"), [(3, 39), (0, None)])
def test_permutations_can_stop_once_the_answer_is_plain(shift, count):
    y = np.arange(30) % 2
    X = np.random.default_rng(0).normal(size=(30, 50)) + shift * np.outer(y, np.arange(50) < 5)
    options = {"permutations": 99, "nested": False, "rng": 0}
    early, full = (
        ma.evaluate(ma.ShrunkenCentroidsCV(), X, y, stop_early=stop, **options)
        for stop in (True, False)
    )
    drawn = len(early.null_errors)
    assert early.null_errors.tolist() == full.null_errors[:drawn].tolist()
    if count:
        assert (drawn, early.p_value, full.p_value) == (count, 0.025, 0.01)
    else:
        assert np.sum(early.null_errors <= early.tested_error + 1e-12) == 10
        assert early.p_value == pytest.approx(10 / drawn, abs=1e-3)


def test_a_full_enumeration_does_not_stop_early():
    y = np.arange(8) % 2
    X = np.random.default_rng(0).normal(size=(8, 50)) + 9 * y[:, None]
    options = {"permutations": 99, "nested": False, "stop_early": True, "rng": 0}
    result = ma.evaluate(ma.ShrunkenCentroidsCV(), X, y, **options)
    assert result.exact and len(result.null_errors) == 70
