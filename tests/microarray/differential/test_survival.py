from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from public_data import public_file

import microarray as ma
from microarray.stats.survival import survival_curve

FROZEN = Path(__file__).parents[2] / "reference/survival"
TIMES = {"time": "time", "event": "event"}


def frozen(name):
    return pd.read_csv(FROZEN / f"{name}.tsv", sep="\t")


@pytest.fixture
def data():
    values = frozen("expression").set_index("gene").T
    return ma.Dataset(values, frozen("samples").set_index("sample").set_axis(values.index))


@pytest.mark.parametrize(("name", "covariates"), [("plain", None), ("adjusted", ["age", "site"])])
def test_cox_equals_coxph(data, name, covariates):
    expected = frozen(f"cox_{name}").set_index("gene")
    table = ma.cox(data, **TIMES, covariates=covariates).loc[expected.index]
    table["likelihood_ratio"] = table["statistic"] ** 2
    assert_allclose(table[expected.columns], expected, rtol=1e-6, atol=1e-7)
    assert (np.sign(table["statistic"]) == np.sign(expected["log_hazard_ratio"])).all()
    assert table["n_samples"].tolist() == data.X[expected.index].count().tolist()


def test_cox_equals_coxph_on_rosenwald():
    files = [public_file(f"data/rosenwald/{name}") for name in ("expression.tsv.gz", "samples.tsv")]
    table = ma.cox(ma.read(files[0], samples=files[1]), **TIMES)
    expected = pd.read_csv(public_file("data/rosenwald/coxph.tsv.gz"), sep="\t")
    assert_allclose(table["log_hazard_ratio"], expected["coef"], atol=1e-6)
    assert_allclose(table["statistic"] ** 2, expected["lrt"], atol=1e-6)
    assert_allclose(table["q_value"], ma.adjust(table["p_value"]))


def test_sam_equals_samr(data):
    expected = frozen("sam")
    result = ma.sam(data.take_genes(range(120)), **TIMES, permutations=200, rng=0)
    assert_allclose(result.s0, expected["s0"][0], rtol=1e-6)
    assert_allclose(result.table["statistic"], expected["d"], rtol=1e-6)
    assert result.response == "survival" and not result.genes().empty
    assert result.genes().index.isin(expected["gene"][:20]).mean() >= 0.8


def test_log_rank_and_the_curve_equal_r(data):
    expected, test = frozen("log_rank"), ma.log_rank(data, "site", **TIMES, rng=0)
    assert_allclose(test.table[["observed", "expected"]], expected[["observed", "expected"]])
    assert_allclose([test.statistic, test.p_value], expected.loc[0, ["statistic", "p_value"]])
    assert test.df == 2 and abs(test.permutation_p_value - test.p_value) < 0.1
    time, event = (data.samples[name].to_numpy() for name in TIMES)
    assert_allclose(np.column_stack(survival_curve(time, event == 1))[1:], frozen("curve"))


def test_the_stratified_test_equals_survdiff(data):
    expected, old = frozen("stratified"), data.samples["age"] > 60
    test = ma.log_rank(data, "site", **TIMES, strata=old, rng=0)
    assert_allclose(test.table["expected"], expected["expected"])
    assert_allclose([test.statistic, test.p_value], expected.loc[0, ["statistic", "p_value"]])
    assert abs(test.permutation_p_value - test.p_value) < 0.1
    with pytest.raises(ma.InputError, match="No stratum has two groups"):
        ma.log_rank(data, "site", **TIMES, strata="site")


def test_strata_keep_a_confounder_out_of_the_log_rank_test():
    found = []
    for seed in range(200):
        rng, stage = np.random.default_rng(seed), np.arange(60) % 2
        times = {"time": rng.exponential(np.where(stage, 1, 6)), "event": rng.random(60) < 0.8}
        group = rng.random(60) < 0.2 + 0.6 * stage
        test = ma.log_rank(np.eye(60), group, **times, strata=stage, permutations=99, rng=seed)
        found.append([test.p_value <= 0.05, test.permutation_p_value <= 0.05])
    assert (abs(np.mean(found, axis=0) - 0.05) <= 0.035).all()


def test_concordance_equals_r(data):
    c, error = frozen("concordance").iloc[0]
    found = ma.concordance(data, (data.samples["age"] / 3).round(), **TIMES)
    width = np.log(found.high / (1 - found.high) * (1 - found.low) / found.low)
    assert_allclose([found.value, width / (2 * 1.959964) * c * (1 - c)], [c, error], rtol=1e-6)


def test_patients_who_lack_a_covariate_are_left_out_and_counted(data):
    sheet = data.samples.copy()
    sheet.loc[["s01", "s02"], "age"], sheet.loc["s03", "site"] = np.nan, None
    holed, rest = ma.Dataset(data.X, sheet), data.take_samples(range(3, 45))
    table = ma.cox(holed, **TIMES, covariates="age", batch="site")
    assert table.attrs["n_incomplete"] == table.attrs["n_unlabelled"] == 3
    assert_allclose(table, ma.cox(rest, **TIMES, covariates="age", batch="site"))
    test = ma.log_rank(
        holed, (sheet["age"] > 60).where(sheet["age"].notna()), **TIMES, strata="site"
    )
    expected = ma.log_rank(rest, rest.samples["age"] > 60, **TIMES, strata="site")
    assert test.statistic == expected.statistic and "Left out: 3 samples." in repr(test)


@pytest.mark.parametrize("order", [1, -1])
def test_time_may_come_from_two_columns(data, order):
    """The dead have an earlier visit too, and the living have a text for their death."""
    time, died = data.samples["time"], data.samples["event"] == 1
    sheet = data.samples.assign(
        death=time.astype(object).where(died, "[Not Applicable]"),
        visit=time.where(~died, time // 2),
    )
    table = ma.cox(ma.Dataset(data.X, sheet), time=("death", "visit")[::order], event="event")
    assert_frame_equal(table.table, ma.cox(data, **TIMES).table)


def test_a_subject_counts_once(data):
    data = data.take_genes(range(120))
    twice = data.take_samples(np.repeat(np.arange(45), 2))
    subjects = np.arange(90) // 2
    assert_frame_equal(ma.cox(twice, **TIMES, subject=subjects).table, ma.cox(data, **TIMES).table)
    once = ma.log_rank(data, "site", **TIMES).statistic
    assert ma.log_rank(twice, "site", **TIMES, subject=subjects).statistic == once
    with pytest.raises(ma.InputError, match="of one subject, but differ in their survival time"):
        ma.cox(data, **TIMES, subject="site")


def test_a_sample_without_a_time_is_left_out(data):
    sheet = data.samples.assign(time=data.samples["time"].mask(np.arange(45) < 3))
    table = ma.cox(ma.Dataset(data.X, sheet), **TIMES, covariates=sheet["age"].to_numpy())
    expected = ma.cox(data.take_samples(range(3, 45)), **TIMES, covariates="age")
    assert_frame_equal(table.table, expected.table)
    assert table.attrs["n_unlabelled"] == 3


@pytest.mark.parametrize(
    ("title", "censored", "died"),
    [
        ("status", False, True),
        ("died", 0.0, 1.0),
        ("relapse", "No", "YES"),
        ("vital status", "Alive", "Dead"),
        ("OS_STATUS", "0:LIVING", "1:DECEASED"),
        ("outcome", "no relapse", "relapse"),
        ("DFS_STATUS", "0:DiseaseFree", "1:Recurred/Progressed"),
        ("RFS_STATUS", "0:Not Recurred", "1:Recurred"),
        ("DSS_STATUS", "0:ALIVE OR DEAD TUMOR FREE", "1:DEAD WITH TUMOR"),
        ("status", "1:LIVING", "0:DECEASED"),
        ("status (0=alive)", 0, 1),
        ("relapse_free_survival_event", 0, 1),
        ("censored", "alive", "dead"),
    ],
)
def test_outcomes_as_sheets_write_them(data, title, censored, died):
    event = data.samples["event"].map({0: censored, 1: died}).rename(title)
    assert_frame_equal(ma.cox(data, time="time", event=event).table, ma.cox(data, **TIMES).table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: {"event": sheet["event"] + 1}, "holds '1', '2'.*--event VALUE"),
        (lambda sheet: {"event_value": "dead"}, "No sample has 'dead' in column 'event'"),
        (lambda sheet: {"time": sheet["time"].where(sheet["event"] == 1)}, "censored samples, and"),
        (lambda sheet: {"time": sheet["time"].where(sheet["event"] == 0)}, "with the event, and"),
        (lambda sheet: {"event": sheet["event"].replace(0, np.nan)}, "a time but no outcome"),
        (lambda sheet: {"event": sheet["event"].rename("censored")}, "censored samples or the"),
        (lambda sheet: {"event": sheet["event"] * 0}, "at least 2 events"),
        (lambda sheet: {"time": sheet["time"] - 1}, "is negative for 's"),
        (lambda sheet: {"time": "site"}, "must hold finite numbers"),
        (lambda sheet: {"batch": np.arange(45)}, "too many for"),
    ],
)
def test_what_can_not_be_fitted_is_named(data, change, message):
    with pytest.raises(ma.InputError, match=message):
        ma.cox(data, **TIMES | change(data.samples))


@pytest.mark.parametrize(
    ("title", "censored", "died"),
    [
        ("CNSR", 1, 0),
        ("censoring", 0, 1),
        ("isAlive", True, False),
        ("status (1=alive, 0=dead)", 1, 0),
        ("status (dead=0)", 1.0, 0.0),
        ("relapse_free", "yes", "no"),
        ("event-free survival", "Yes", "No"),
        ("survival", "yes", "no"),
        ("diseasefree_status", 0, 1),
        ("no_relapse", 1, 0),
        ("status", 1, 2),
        ("status", -1, 1),
        ("Status", "lebt", "verstorben"),
    ],
)
def test_a_doubtful_outcome_is_asked_for(data, title, censored, died):
    event = data.samples["event"].map({0: censored, 1: died}).rename(title)
    with pytest.raises(ma.InputError, match="--event VALUE"):
        ma.cox(data, time="time", event=event)
    for value in died, str(died).upper():
        stated = ma.cox(data, time="time", event=event, event_value=value)
        assert_frame_equal(stated.table, ma.cox(data, **TIMES).table)


def test_most_of_the_censored_may_not_be_lost_either(data):
    kept = (data.samples["event"] == 1) | (np.arange(45) < 12)
    with pytest.raises(ma.InputError, match="would bias the result"):
        ma.cox(data, event="event", time=data.samples["time"].where(kept))


@pytest.mark.parametrize("score", [np.linspace(0, 1, 45), np.arange(45) // 3])
def test_a_score_is_no_grouping(data, score):
    with pytest.raises(ma.InputError, match="too many for the log-rank test"):
        ma.log_rank(data, score, **TIMES)


def null_study(seed, n_samples, n_genes):
    """Half of the genes lie mostly on a floor, which the score test can't bear."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_genes))
    X[:, ::2] = X[:, ::2].clip(1)
    return X, {"time": rng.integers(30, size=n_samples), "event": rng.random(n_samples) < 0.6}


def test_p_values_are_uniform_under_the_null():
    X, times = null_study(0, 150, 4000)
    p = ma.cox(X, **times)["p_value"]
    assert 0.04 < (p <= 0.05).mean() < 0.065 and 0.47 < p.mean() < 0.53


@pytest.mark.slow
@pytest.mark.parametrize("n_samples", [12, 80])
def test_shuffled_times_seldom_give_a_finding(n_samples):
    found = []
    for seed in range(100):
        X, times = null_study(seed, n_samples, 400)
        sam = ma.sam(X, **times, permutations=100, rng=seed, n_jobs=1)
        test = ma.log_rank(X, np.arange(n_samples) < 3, **times, permutations=199, rng=seed)
        found.append(
            [len(ma.cox(X, **times).genes()), len(sam.genes()), test.permutation_p_value <= 0.05]
        )
    assert (np.mean(np.array(found) > 0, axis=0) <= 0.1).all()
