import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from public_data import public_file

import microarray as ma
from microarray.cli import main

SURVIVAL = ("months", "died")


@pytest.fixture(scope="module")
def data():
    """A hidden class, marked by 15 genes, dies early."""
    rng, hidden = np.random.default_rng(0), np.arange(40) % 2
    values = rng.normal(8, 0.5, (40, 120)) + 3 * np.outer(hidden, np.arange(120) < 15)
    X = pd.DataFrame(values + rng.normal(0, 2, 120)).rename(
        index="s{}".format, columns="g{}".format
    )
    sheet = {
        "months": rng.exponential(np.where(hidden, 3, 40)).round(1),
        "died": np.where(rng.random(40) < 0.85, "dead", "alive"),
        "arm": np.repeat(["a", "b"], 20),
        "age": rng.integers(40, 80, 40),
    }
    return ma.Dataset(X, pd.DataFrame(sheet, X.index))


def test_the_command_needs_no_group(data, tmp_path):
    data.X.T.rename_axis("gene").to_csv(tmp_path / "values.tsv", sep="\t")
    data.samples.rename_axis("sample").to_csv(tmp_path / "sheet.tsv", sep="\t")
    files = [
        tmp_path / "values.tsv",
        "--samples",
        tmp_path / "sheet.tsv",
        "--out",
        tmp_path / "out",
    ]
    options = [
        "--survival",
        *SURVIVAL,
        "--covariate",
        "age",
        "--only",
        "survival",
        "--event",
        "dead",
    ]
    done = CliRunner().invoke(main, ["analyze", *map(str, files), *options])
    assert done.exit_code == 0 and "genes are associated with survival" in done.output, done.output
    table = pd.read_csv(tmp_path / "out/survival_genes.tsv", sep="\t", index_col=0)
    expected = ma.cox(data, time="months", event="died", covariates="age")
    assert_allclose(table["log_hazard_ratio"], expected["log_hazard_ratio"], rtol=1e-6)
    assert table["significant"][:15].all() and table["significant"][15:].sum() <= 3
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "chosen on the same data" in page and "Efron B (1977)" in page
    summary = json.loads((tmp_path / "out/summary.json").read_text("utf-8"))
    assert summary["survival"]["adjusted_for"] == ["age (numeric)"]


def test_the_event_is_asked_for_and_said(data):
    sheet = data.samples.assign(CNSR=(data.samples["died"] == "alive").astype(int))
    options = {"dataset": ma.Dataset(data.X, sheet), "only": "survival"}
    with pytest.raises(ma.InputError, match="--event VALUE"):
        ma.analyze(**options, survival=("months", "CNSR"))
    stated = ma.analyze(**options, survival=("months", "CNSR"), event_value="0")
    assert stated["survival"].equals(ma.analyze(**options, survival=SURVIVAL)["survival"])
    assert "'0' counted as the event, and '1' as censored" in stated.sections["survival"].answer
    with pytest.raises(ma.InputError, match="--event needs --survival"):
        ma.analyze(data, "arm", event_value=1)


def test_groups_and_partitions_get_a_log_rank_test(data):
    analysis = ma.analyze(data, "arm", survival=SURVIVAL, fwer=0.1, only=["survival", "discovery"])
    tests, labels = analysis.tables["partition_survival"], analysis["discovery"].labels
    assert tests.index.tolist() == labels.columns.tolist() and tests["fwer"].iloc[0] < 0.01
    expected = ma.log_rank(data, labels.iloc[:, 0], time="months", event="died")
    assert tests["p_value"].iloc[0] == expected.p_value
    assert analysis.top_genes["fwer"].between(0, 0.1).sum() == 10
    assert "The groups do not differ" in analysis.sections["survival"].answer


def test_a_patient_s_samples_count_once_or_are_named(data):
    twice = data.take_samples(np.repeat(np.arange(20), 2))
    X = (twice.X + np.random.default_rng(1).normal(0, 0.4, twice.X.shape)).set_axis(data.X.index)
    twice = ma.Dataset(X, twice.samples.set_axis(X.index).assign(patient=np.arange(40) // 2))
    named = ma.analyze(twice, survival=SURVIVAL, subject="patient", only="survival")
    assert named.summary["survival"]["n"] == 20 and not named.cautions
    (caution,) = ma.analyze(twice, survival=SURVIVAL, only="survival").cautions
    assert "--subject patient" in caution.text


def test_the_section_is_there_only_if_asked_for(data):
    assert "survival" not in ma.analyze(data, skip=["data", "discovery", "clusters"]).sections
    with pytest.raises(ma.InputError, match="needs --survival"):
        ma.analyze(data, only="survival")
    with pytest.raises(ma.InputError, match="who had the event"):
        ma.analyze(data, survival=("months", "age"), only="data")


def test_outcome_is_predicted_for_held_out_patients_who_have_the_covariate(data):
    sheet = data.samples.assign(age=data.samples["age"].where(np.arange(40) > 1))
    analysis = ma.analyze(
        ma.Dataset(data.X, sheet), survival=SURVIVAL, covariates="age", only="survival"
    )
    answer, facts = analysis.answers["Can outcome be predicted?"], analysis.summary["risk_score"]
    assert answer.startswith("Yes") and "The score adds to age" in answer
    assert facts["n"] == analysis.summary["survival"]["n"] == 38 and facts["p_value"] == 0.01
    assert "Left out: 2 samples without a covariate" in analysis.sections["survival"].answer
    groups = analysis.tables["risk_scores"]["risk_group"]
    assert np.mean((groups == "high risk") == np.arange(2, 40) % 2) > 0.8
    (picture,) = analysis.sections["risk_score"].pictures
    assert picture.draw.arguments[1].tolist() == groups.tolist()


def test_shuffled_times_can_not_be_predicted(data):
    sheet = data.samples.sample(frac=1, random_state=0).set_axis(data.X.index)
    analysis = ma.analyze(ma.Dataset(data.X, sheet), survival=SURVIVAL, only="risk_score")
    assert analysis.sections["risk_score"].answer.startswith("No better than chance")
    assert not analysis.sections["risk_score"].shown


def test_the_refusal_names_the_two_columns_of_times_that_then_serve(tmp_path):
    values, sheet = (public_file(f"cases/censored-dropped/{n}.tsv") for n in ("values", "samples"))
    given = (
        f"analyze {values} --samples {sheet} --out {tmp_path} --only survival --survival".split()
    )
    both = "days_to_death,days_to_last_follow_up"
    refused = CliRunner().invoke(main, [*given, "days_to_death", "vital_status"])
    assert refused.exit_code and both in refused.output
    done = CliRunner().invoke(main, [*given, both, "vital_status"])
    assert done.exit_code == 0, done.output
    found = pd.read_csv(tmp_path / "survival_genes.tsv", sep="\t", index_col=0).loc["G001"]
    assert round(found["log_hazard_ratio"], 4) == 1.126 and f"{found['p_value']:.2g}" == "1.2e-06"
