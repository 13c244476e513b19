import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from made_studies import made_study, write_study
from public_data import public_file

import microarray as ma
import microcore
from microarray.cli import main
from microarray.cli.analyze import command


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def summary_of(out):
    return json.loads((out / "summary.json").read_text(encoding="utf-8"))


def genes_of(out):
    return pd.read_csv(out / "genes.tsv", sep="\t", index_col="gene")


def test_demo(tmp_path):
    result = run("demo", "--only", "genes", "--out", tmp_path)
    assert result.exit_code == 0
    assert "CD3D" in result.stdout
    changes = genes_of(tmp_path).set_index("symbol")["log2_fold_change"]
    assert changes["CD19"] < -1 and changes["CD3D"] > 4


@pytest.mark.slow
def test_the_recorded_command_repeats_the_run_byte_for_byte(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = write_study(tmp_path, made_study((8, 8, 3), n_genes=60, labels=("a b", "it's", "c")))
    options = ["--group", "GROUP", "--contrast", "it's", "a b", "--where", "sample!=s0", "--impute"]
    assert (
        run("analyze", *files, *options, "--seed", 4, "--jobs", 1, "--out", "first").exit_code == 0
    )
    summary = summary_of(tmp_path / "first")
    assert str(tmp_path) not in summary["invocation"]
    assert run(*shlex.split(summary["invocation"])[1:]).exit_code == 0
    assert {"genes.tsv", "tables.xlsx", "report.html", "figures/heatmap.pdf"} < set(
        summary["files"]
    )
    for name in *summary["files"], "summary.json":
        assert Path("first", name).read_bytes() == Path("results", name).read_bytes(), name
    assert (summary["n_samples"], summary["genes"]["direction"]) == (18, "it's minus a b")


def test_reference_and_covariate_reach_the_table(tmp_path):
    data = made_study()
    options = [
        "--group",
        "group",
        "--reference",
        "ctrl",
        "--covariate",
        "patient",
        "--only",
        "genes",
    ]
    run("analyze", *write_study(tmp_path, data), *options, "--out", tmp_path / "out")
    expected = ma.limma(data, "group", reference="ctrl", covariates="patient").table
    assert genes_of(tmp_path / "out")["limma_t"].tolist() == pytest.approx(
        expected["statistic"].tolist()
    )
    assert "not adjusted for patient" in summary_of(tmp_path / "out")["genes"]["notes"]["SAM"]


def test_without_a_group_the_choices_are_listed(tmp_path):
    files = write_study(tmp_path, made_study())
    result = run("analyze", *files, "--only", "genes", "--out", tmp_path / "out")
    assert result.exit_code == 0
    assert "group: ctrl (10), case (10)" in result.stderr


def edit(name, change):
    def apply(folder):
        (folder / name).write_text(change((folder / name).read_text()))

    return apply


def transpose(folder):
    made_study().X.to_csv(folder / "matrix.tsv", sep="\t")


@pytest.mark.parametrize(
    ("damage", "culprit"),
    [
        (edit("sheet.tsv", lambda text: text.replace("case", "ctrl")), "only the class 'ctrl'"),
        (edit("sheet.tsv", lambda text: text.replace("s7\t", "x7\t")), "'s7'"),
        (edit("matrix.tsv", lambda text: text.replace("\ng5\t", "\ng5\toops")), "oops"),
        (edit("matrix.tsv", lambda text: ""), "empty"),
        (transpose, "transposed"),
    ],
)
def test_bad_input_gets_one_message_and_keeps_earlier_results(tmp_path, damage, culprit):
    arguments = ["analyze", *write_study(tmp_path, made_study()), "--group", "group"]
    out = tmp_path / "out"
    out.mkdir()
    earlier = json.dumps({"format": "microarray-summary", "command": "analyze", "files": []})
    (out / "summary.json").write_text(earlier)
    damage(tmp_path)
    result = run(*arguments, "--out", out)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: ")
    assert culprit in result.stderr
    assert [path.read_text() for path in out.iterdir()] == [earlier]


def test_a_full_disk_gets_one_message(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", full)
    result = run("demo", "--only", "overabundance", "--out", tmp_path / "out")
    assert (result.exit_code, result.stderr) == (
        1,
        f"Error: No space left on device: {tmp_path / 'out'}\n",
    )
    assert not (tmp_path / "out").exists()


def analyze_shared(name, out):
    folder = public_file(f"data/{name}")
    files = folder / "expression.tsv.gz", "--samples", folder / "samples.tsv"
    run("analyze", *files, "--group", "class", "--only", "overabundance,genes", "--out", out)
    return genes_of(out)


@pytest.mark.slow
def test_golub_from_its_file(tmp_path):
    scores = analyze_shared("golub", tmp_path)["tnom"]
    assert [(scores <= limit).sum() for limit in (3, 15)] == [3, 294]
    assert summary_of(tmp_path)["simd"] == microcore.simd_level()


@pytest.mark.slow
def test_alizadeh_from_its_file(tmp_path):
    assert 86 <= (analyze_shared("alizadeh", tmp_path)["tnom_q_value"] <= 0.05).sum() <= 92


def test_help_has_every_option_once_and_the_commonest_first():
    text = run("analyze", "--help").stdout
    options = [line.split()[0] for line in text.splitlines() if line.startswith("  --")]
    assert options[:2] == ["--group", "--out"]
    assert sorted(options) == sorted(p.opts[0] for p in command.params if p.opts[0][0] == "-")
    assert text.index("Design:") < text.index("--pair") < text.index("Preparation:")
