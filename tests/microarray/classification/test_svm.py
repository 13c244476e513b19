import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import microarray as ma


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("sizes", [(18, 9), (12, 9, 7, 5)])
@pytest.mark.parametrize(("priors", "class_weight"), [(None, None), ("equal", "balanced")])
def test_equals_scaler_and_svc(planted, kernel, sizes, priors, class_weight):
    (X, y), (new, _) = planted(sizes, shift=1), planted(sizes, shift=1, seed=1)
    options = {"C": 0.02 if kernel == "linear" else 0.8, "gamma": 0.02, "degree": 3}
    ours = ma.SVM(kernel, priors=priors, **options).fit(X, y)
    machine = SVC(kernel=kernel, coef0=1, class_weight=class_weight, break_ties=True, **options)
    theirs = make_pipeline(StandardScaler(), machine).fit(X, y)
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-6)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_array_equal(ours.support_samples_, machine.support_)
    assert_allclose(ours.support_vectors_, machine.support_vectors_, atol=1e-12)
    if kernel == "linear":
        assert_allclose(ours.coef_, machine.coef_ * (1 if len(sizes) == 2 else -1), atol=1e-6)
    else:
        assert not hasattr(ours, "weights_")


def test_tuning_equals_a_grid_search(planted):
    X, y = planted((12, 12, 12), shift=1.2)
    grid, cv = {"C": [0.1, 1, 10], "gamma": [0.002, 0.05]}, StratifiedKFold(4)
    ours = ma.SVM("rbf", cv=cv, n_jobs=2, **grid).fit(X, y)
    theirs = GridSearchCV(SVC(break_ties=True), grid, cv=cv).fit(
        StandardScaler().fit_transform(X), y
    )
    errors = ours.tuning_.set_index(["C", "gamma"])["error"]
    assert_allclose(errors.sort_index(), 1 - theirs.cv_results_["mean_test_score"])
    assert errors[ours.C_, ours.gamma_] == errors.min() < errors.max()


def test_weights_point_to_the_class_named_first(planted):
    weights = ma.SVM().fit(*planted((10, 10, 10))).weights_
    assert weights.columns.tolist() == ["b vs a", "c vs a", "c vs b"]
    assert set(weights["c vs a"].nlargest(3).index) == {"g6", "g7", "g8"}
    assert set(weights["c vs a"].nsmallest(3).index) == {"g0", "g1", "g2"}


def test_a_gap_counts_as_the_training_mean_and_a_constant_gene_for_nothing(planted):
    (X, y), (new, _) = planted(missing=0.1), planted(missing=0.2, seed=1)
    X["g20"], X["g21"] = 0.1, np.nan
    model = ma.SVM().fit(X, y)
    filled = new.fillna(X.mean()).drop(columns=["g20", "g21"])
    assert_allclose(model.decision_function(new), model.decision_function(filled), atol=1e-12)


def test_support_samples_count_unlabelled_rows(planted):
    X, y = planted()
    rows = ma.SVM().fit(X, y.mask(y.index == "s0")).support_samples_
    assert_array_equal(rows, ma.SVM().fit(X[1:], y).support_samples_ + 1)


@pytest.mark.parametrize(
    "options", [{"kernel": "sigmoid"}, {"C": 0}, {"C": []}, {"gamma": "scale"}, {"degree": 2.5}]
)
def test_bad_options_are_named(planted, options):
    with pytest.raises(ma.InputError, match=f"{next(iter(options))} must"):
        ma.SVM(**options).fit(*planted())


def test_too_many_samples_are_refused():
    with pytest.raises(ma.InputError, match="20,000 samples at most"):
        ma.SVM().fit(np.arange(20_001)[:, None], np.arange(20_001) % 2)
