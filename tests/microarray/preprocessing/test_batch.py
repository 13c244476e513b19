import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from made_studies import write_study
from numpy.testing import assert_allclose, assert_array_equal

import microarray as ma
from microarray.cli import main

REFERENCE = Path(__file__).parents[2] / "reference" / "counts_and_batches"
SAMPLES = pd.read_csv(REFERENCE / "samples.tsv", sep="\t").set_axis(
    [f"s{i + 1}" for i in range(12)]
)


def from_r(name):
    return pd.read_csv(REFERENCE / f"{name}.tsv", sep="\t").T


def confounded(seed, effect=0):
    """Two groups of 15, with four fifths of each in a batch of its own."""
    rng = np.random.default_rng(seed)
    group, batch = np.repeat([0, 1], 15), np.repeat([0, 1, 0, 1], [12, 3, 3, 12])
    values = (
        rng.normal(8, 2, 300) + rng.normal(0, 0.4, (30, 300)) + rng.normal(0, 0.7, (2, 300))[batch]
    )
    values[:, :10] += effect * group[:, None]
    sheet = pd.DataFrame({"group": np.array(["a", "b"])[group], "run": batch + 1})
    return ma.Dataset(pd.DataFrame(values), sheet)


@pytest.mark.parametrize(
    ("expected", "given", "options"),
    [
        ("linear", "logs_complete", {}),
        ("linear_missing", "logs", {"keep": ["group", "age"]}),
        ("combat", "logs_complete", {"method": "combat"}),
        ("combat_kept", "logs_complete", {"method": "combat", "keep": ["group", "age"]}),
    ],
)
def test_equals_limma_and_sva(expected, given, options):
    found = ma.remove_batch(ma.Dataset(from_r(given), SAMPLES), "batch", **options)
    assert_allclose(found.X, from_r(expected), atol=1e-7)


def test_combat_with_missing_values_equals_sva():
    X, kept = from_r("logs"), SAMPLES[["group", "age"]]
    found = ma.remove_batch(X, SAMPLES["batch"], keep=kept, method="combat")
    assert_allclose(found.iloc[:, 3:], from_r("combat_missing"), atol=1e-7)
    # sva fails on a gene that a whole batch lacks.
    assert_allclose(found.iloc[:, :2], from_r("linear_missing").iloc[:, :2], atol=1e-7)


def test_combat_with_a_batch_of_one_equals_sva():
    batch = SAMPLES["batch"].where(SAMPLES.index != "s1", "zz")
    found = ma.remove_batch(from_r("logs_complete"), batch, method="combat")
    assert_allclose(found, from_r("combat_lone"), atol=1e-7)


@pytest.mark.parametrize("method", ["linear", "combat"])
def test_one_batch_changes_nothing(method):
    X = from_r("logs").to_numpy()
    assert_array_equal(ma.remove_batch(X, ["x"] * 12, method=method), X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": "group", "keep": "group"}, "confounded with 'group'"),
        ({"batch": [None, *"aaaaabbbbbb"]}, "'s1'"),
        ({"batch": "day"}, "'day'"),
        ({"batch": list("abcdefghijkl"), "method": "combat"}, "ComBat needs"),
        ({"batch": "batch", "method": "sva"}, "method"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.remove_batch(ma.Dataset(from_r("logs"), SAMPLES), **options)


def test_unlogged_values_are_refused():
    with pytest.raises(ma.InputError, match=r"ma\.log2"):
        ma.remove_batch(2 ** from_r("logs"), SAMPLES["batch"])


@pytest.mark.parametrize(
    "use",
    [
        lambda data: ma.limma(data, "group"),
        lambda data: ma.tnom(data, "group"),
        lambda data: ma.analyze(data, "group", only="genes"),
        lambda data: ma.evaluate(ma.ShrunkenCentroids(), data, "group", permutations=0),
    ],
)
def test_a_test_on_values_that_saw_the_labels_is_warned_of(use):
    with pytest.warns(UserWarning, match="corrected with the labels"):
        use(ma.remove_batch(confounded(0), "run", keep="group"))


def test_the_report_tests_the_given_values_and_shows_corrected_ones():
    data = confounded(1, effect=2)
    analysis = ma.analyze(data, "group", batch="run", only=["data", "genes", "clusters"])
    expected = ma.limma(data, "group", batch="run").table["statistic"]
    assert_allclose(analysis["genes"].table["limma_t"], expected)
    scores = ma.pca(ma.remove_batch(data, "run"), 2).scores
    assert_allclose(analysis.tables["arrays"][scores.columns], scores, atol=1e-9)
    assert "without the groups" in analysis.methods


def test_batches_are_removed_without_any_group():
    data = confounded(2)
    first = ma.analyze(data, batch="run", only="data").tables["arrays"]["PC1"]
    assert_allclose(first.groupby(data.samples["run"]).mean(), 0, atol=1e-9)


@pytest.mark.parametrize(
    "command", [["cluster"], ["discover", "--replicates", "0", "--partitions", "1"]]
)
def test_the_commands_without_a_model_remove_batches(command, tmp_path):
    data = confounded(3)
    named = ma.Dataset(
        data.X.rename(index="s{}".format, columns="g{}".format), data.samples.rename("s{}".format)
    )
    arguments = [
        *command,
        *write_study(tmp_path, named),
        "--batch",
        "run",
        "--out",
        str(tmp_path / "out"),
    ]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["batch"] == "run"


@pytest.mark.slow
def test_a_batch_that_follows_the_groups_gives_no_findings():
    assert len(ma.limma(confounded(0), "group").genes()) > 50
    runs = [ma.analyze(confounded(seed), "group", batch="run", only="genes") for seed in range(40)]
    assert sum(not run.top_genes.empty for run in runs) <= 4
