import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import microarray as ma
from microarray.classification import risk_score


def study(seed, n=80, effect=1.0, n_genes=60):
    """A third of the genes follow a hidden risk, which is returned too."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=n)
    X = rng.normal(8, 1, (n, n_genes)) + np.outer(risk, np.arange(n_genes) < n_genes / 3)
    death, end = rng.exponential(np.exp(-effect * risk)), rng.exponential(3, n)
    return X, {"time": np.minimum(death, end).round(2), "event": death < end}, risk


def test_the_fit_is_the_ridge_step_with_the_least_leave_one_out_error():
    X, times, _ = study(0, n=30, effect=0.4)
    time, event = times.values()
    hazards = event / (time >= time[:, None]).sum(axis=1)
    scores = event - (time <= time[:, None]) @ hazards
    scale = X.std(axis=0, ddof=1) + np.median(X.std(axis=0, ddof=1))
    genes, response = (X - X.mean(axis=0)) / scale, scores / scores.var()

    def ridge(rows, penalty):
        own, size = genes[rows] - genes[rows].mean(axis=0), penalty * (genes**2).sum() / 30
        weights = np.linalg.solve(own.T @ own + size * np.eye(60), own.T @ response[rows])
        return weights, response[rows].mean() + (genes - genes[rows].mean(axis=0)) @ weights

    errors = {
        penalty: sum((ridge(np.arange(30) != i, penalty)[1] - response)[i] ** 2 for i in range(30))
        for penalty in 2.0 ** np.arange(-3, 8)
    }
    model = ma.RiskScore().fit(X, **times)
    assert model.penalty_ == min(errors, key=errors.get)
    assert_allclose(model.coef_, ridge(slice(None), model.penalty_)[0] / scale)


def test_one_strong_gene_is_not_drowned_by_the_others():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2000))
    y = np.column_stack([rng.exponential(np.exp(-1.2 * X[:, 7])), np.ones(300)])
    model = ma.RiskScore().fit(X[:150], y[:150])
    assert model.genes_.index[0] == 7 and model.score(X[150:], y[150:]) > 0.7
    assert 0.35 < np.mean(model.risk_group(X[150:]) == "high risk") < 0.65


def test_the_leading_components_serve_a_large_study(monkeypatch):
    X, times, _ = study(0)
    whole = ma.RiskScore().fit(X, **times)
    monkeypatch.setattr(risk_score, "_MOST_DECOMPOSED", 50)
    assert_allclose(ma.RiskScore().fit(X, **times).coef_, whole.coef_, atol=1e-9)


def test_scikit_learn_can_tune_it_and_genes_are_found_by_name():
    X, times, _ = study(0)
    X, y = pd.DataFrame(X).add_prefix("g"), pd.DataFrame(times)
    X.iloc[0, 0], X["flat"], X["empty"] = np.nan, 3.0, np.nan
    search = GridSearchCV(ma.RiskScore(), {"penalty": [1, 10]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.65 and search.best_estimator_.support_.sum() == 60
    assert_allclose(search.predict(X.iloc[:, ::-1]), search.predict(X))
    records = y[["event", "time"]].to_records(index=False)
    assert_allclose(
        ma.RiskScore(**search.best_params_).fit(X, records).predict(X), search.predict(X)
    )


def test_evaluate_scores_each_fold_with_a_model_that_never_saw_it():
    X, times, _ = study(3)
    y, splits = np.column_stack([*times.values()]), list(KFold(4).split(X))
    pipeline = make_pipeline(StandardScaler(), ma.RiskScore())
    result = ma.evaluate(pipeline, X, **times, cv=splits, permutations=99, rng=0)
    credits = []
    for train, test in splits:
        scores = pipeline.fit(X[train], y[train]).predict(X[test])
        assert_allclose(result.table["score"].iloc[test], scores)
        is_high = result.table["risk_group"].iloc[test] == "high risk"
        assert (is_high == (scores > pipeline[-1].cut_)).all()
        patients = list(zip(*y[test].T, scores, strict=True))
        credits += [
            a > b
            for s, died, a in patients
            for t, other_died, b in patients
            if died and (s < t or (s == t and not other_died))
        ]
    assert_allclose(result.concordance.value, np.mean(credits))
    assert result.p_value == 0.01 and 0.5 < result.concordance.low < result.concordance.high
    assert result.group_hazard_ratio.low > 1 and result.added_p_value is None


def test_shuffled_times_give_chance():
    results = [
        ma.evaluate(ma.RiskScore(), X, **times, cv=3, permutations=19, rng=seed, n_jobs=1)
        for seed in range(100)
        for X, times, _ in [study(seed, n=45, effect=0)]
    ]
    c, low, high = np.array([result.concordance for result in results]).T
    assert abs(c.mean() - 0.5) < 0.02 and np.mean((low < 0.5) & (high > 0.5)) >= 0.92
    assert np.mean([result.p_value <= 0.05 for result in results]) <= 0.09


def test_the_score_adds_only_what_the_covariates_lack():
    def added(seed, knows_risk):
        X, times, risk = study(seed)
        stage = risk if knows_risk else np.sin(np.arange(80))
        options = {"covariates": {"stage": stage}, "cv": 3, "rng": seed, "n_jobs": 1}
        return ma.evaluate(ma.RiskScore(), X, **times, **options).added_p_value <= 0.05

    assert np.mean([added(seed, True) for seed in range(60)]) <= 0.07
    assert np.mean([added(seed, False) for seed in range(10)]) >= 0.9


def test_neither_a_batch_nor_a_patient_s_second_sample_predicts():
    X, times, _ = study(2, effect=0)
    batch = np.arange(80) % 2
    late = times | {"time": times["time"] * np.where(batch, 20, 1)}
    assert ma.evaluate(ma.RiskScore(), X + batch[:, None], **late, rng=0).concordance.low > 0.5
    within = ma.evaluate(ma.RiskScore(), X + batch[:, None], **late, batch=batch, rng=0)
    assert within.concordance.low < 0.5
    rows = np.arange(160) // 2
    twice = {name: column[rows] for name, column in times.items()}
    noisy = X[rows] + np.random.default_rng(0).normal(0, 0.1, (160, 60))
    result = ma.evaluate(ma.RiskScore(), noisy, **twice, subject=rows, rng=0)
    assert len(result.table) == 80 and result.concordance.low < 0.5


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (ma.RiskScore(), {"cv": "loo"}, "use folds"),
        (ma.RiskScore(-1), {}, "positive number"),
        (ma.RiskScore(), {"event": None}, "needs time= and event="),
        (ma.SVM(), {}, "not a RiskScore"),
    ],
)
def test_what_can_not_be_evaluated_is_named(estimator, options, message):
    X, times, _ = study(0)
    with pytest.raises(ma.InputError, match=message):
        ma.evaluate(estimator, X, **times | options)
