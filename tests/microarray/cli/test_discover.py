import json

import pandas as pd
from click.testing import CliRunner
from made_studies import made_study, write_study

import microarray as ma
from microarray.cli import main


def run(*arguments):
    return CliRunner().invoke(main, ["discover", *map(str, arguments)], catch_exceptions=False)


def test_it_finds_the_class_and_names_the_column(tmp_path):
    data, out = made_study(sizes=(18, 12), effect=3), tmp_path / "out"
    done = run(*write_study(tmp_path, data), "--partitions", 2, "--replicates", 19, "--out", out)
    assert "1 of 2 partitions" in done.output
    assert "It is associated with group" in done.output
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["verdict"], summary["partitions"][0]["p_value"]) == ("classes", 0.05)
    assert {"partition_1.png", "search.pdf", "partition_genes.tsv"} <= set(summary["files"])
    samples = pd.read_csv(out / "partition_samples.tsv", sep="\t", index_col="sample")
    assert (samples["partition_0"] == (data.samples["group"] == "case")).all()


def test_it_needs_no_sheet_and_says_when_samples_are_too_few(tmp_path):
    matrix = write_study(tmp_path, made_study(sizes=(3, 3)))[0]
    done = run(matrix, "--partitions", 1, "--out", tmp_path / "out")
    assert "6 samples are too few to tell" in done.output


def test_it_writes_empty_tables_when_nothing_is_found(tmp_path):
    matrix = write_study(tmp_path, ma.Dataset(made_study().X.iloc[:, :1]))[0]
    done = run(matrix, "--out", tmp_path / "out")
    assert "no evidence" in done.output
    assert pd.read_csv(tmp_path / "out" / "partitions.tsv", sep="\t").empty


def test_a_refusal_leaves_nothing_behind(tmp_path):
    files = write_study(tmp_path, made_study())
    for option, message in (["--classes", 11], "too few"), (["--starts", "batch"], "batch"):
        done = run(*files, *option, "--out", tmp_path / "out")
        assert done.exit_code == 1
        assert message in done.output
    assert not (tmp_path / "out").exists()
