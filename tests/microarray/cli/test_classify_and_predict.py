import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from microarray.cli import main

SAMPLES = [f"s{i}" for i in range(24)]
GENES = pd.Index([f"p{i}" for i in range(60)], name="gene")
KINDS = np.tile(["normal", "tumour"], 12)


def intensities(seed, shift=3, genes=slice(4)):
    logs = np.random.default_rng(seed).normal(size=(60, 24)) / 2 + np.linspace(11, 6, 60)[:, None]
    logs[genes] += shift * (KINDS == "tumour")
    return pd.DataFrame(2**logs, GENES, SAMPLES)


def run(folder, command, table, *options):
    table.to_csv(folder / "values.tsv", sep="\t")
    sheet = pd.DataFrame({"sample": SAMPLES, "kind": KINDS, "patient": np.arange(24) // 2})
    sheet.to_csv(folder / "sheet.tsv", sep="\t", index=False)
    inputs = [folder / "values.tsv", "--samples", folder / "sheet.tsv", "--out", folder / "out"]
    return CliRunner().invoke(main, [str(word) for word in (*command, *inputs, *options)])


def classify(folder, table, options):
    return run(folder, ["classify"], table, "--group", "kind", *options.split())


def written(folder, name):
    return pd.read_csv(folder / "out" / name, sep="\t", index_col=0)


def summary(folder):
    return json.loads((folder / "out/summary.json").read_text())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    options = "--floor 70 --threshold 2 --subject patient --folds 2 --permutations 24"
    done = classify(folder, intensities(0), options)
    assert done.exit_code == 0, done.output
    assert "Yes, better than chance" in done.output
    return folder


def predict(trained, folder, table, *options):
    return run(folder, ["predict", trained / "out/model.zip"], table, *options)


def test_classify_writes_its_evaluation_and_genes(trained):
    facts = summary(trained)["evaluation"]
    assert (facts["error"], facts["baseline"], facts["p_value"]) == (0, 0.5, 1 / 25)
    assert written(trained, "predictions.tsv")["predicted"].tolist() == KINDS.tolist()
    genes = written(trained, "genes.tsv")
    assert set(genes.index) == set(GENES[:4])
    assert (genes["score_tumour"] > 0).all() and (genes["fold_frequency"] == 1).all()


@pytest.mark.parametrize(
    ("label", "said"),
    [("Tumour", "misclassifies 0 of 24"), ("cancer", "Not counted: 12 samples labelled 'cancer'")],
)
def test_no_labelled_sample_drops_out_of_a_validation_unsaid(
    trained, tmp_path, monkeypatch, label, said
):
    new = intensities(1)
    monkeypatch.setitem(globals(), "KINDS", np.where(KINDS == "tumour", label, KINDS))
    assert said in predict(trained, tmp_path, new, "--group", "kind").output


def test_one_sample_gets_the_answer_that_it_gets_among_others(trained, tmp_path):
    new = intensities(1)
    assert "misclassifies 0 of 24" in predict(trained, tmp_path, new, "--group", "kind").output
    among_others = written(tmp_path, "predictions.tsv").drop(columns="class")
    assert "s3: tumour" in predict(trained, tmp_path, new[["s3"]][::-1]).output
    pd.testing.assert_frame_equal(written(tmp_path, "predictions.tsv"), among_others.loc[["s3"]])


def test_the_page_has_each_call_the_unlike_samples_and_the_errors(trained, tmp_path):
    new = intensities(1)
    new["s0"] = new["s1"]  # a tumour, labelled normal
    new["s2"] = new["s2"].to_numpy()[::-1]
    assert predict(trained, tmp_path, new, "--group", "kind").exit_code == 0
    confusion = written(tmp_path, "confusion.tsv")
    assert confusion.columns.tolist() == ["normal", "tumour", "not classified"]
    assert confusion.to_numpy().tolist() == [[10, 1, 1], [0, 12, 0]]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    text = " ".join(html.unescape(re.sub("<.*?>", " ", page)).split())
    assert re.search(r"s0 tumour (9\d)% normal no s1 tumour \1% tumour no s2 none normal yes", text)
    assert re.search("Read this first Unlike the training samples.*?'s2'", text)
    assert tmp_path.name not in page and trained.name not in page


def test_another_platform_gets_the_pairs_and_a_validation(tmp_path):
    faint = slice(40, 44)  # The brightest genes can't rise in rank.
    options = "--method pairs --folds 2 --permutations 19"
    assert "Yes, better than" in classify(tmp_path, intensities(0, genes=faint), options).output
    trained, tmp_path = tmp_path, tmp_path / "new"
    tmp_path.mkdir()
    logs = np.log2(intensities(1, genes=faint))
    new = logs.rename({f"p{i}": f"q{i}" for i in range(20, 30)})
    output = predict(trained, tmp_path, new, "--group", "kind").output
    assert "rule of gene pairs was used" in output and "misclassifies 0 of 24" in output
    facts = summary(tmp_path)
    assert f"cross-validated error was {facts['pairs']['error']:.1%}" in output
    assert facts["rules"] == {"pairs": 24} and facts["auc"]["tumour"]["auc"] == 1
    assert "figures/roc.png" in facts["files"]
    ratios = logs - logs.to_numpy().mean(axis=1, keepdims=True)
    done = predict(trained, tmp_path, ratios)
    assert done.exit_code == 1 and "--standardize" in done.output
    assert "same mix of patients" in predict(trained, tmp_path, ratios, "--standardize").output


def test_absent_genes_are_refused(trained, tmp_path):
    new = intensities(1)
    done = predict(trained, tmp_path, new[1:])
    assert done.exit_code == 1 and "genes: 'p0'" in done.output
    assert not (tmp_path / "out").exists()
    assert (
        "lacks 1 of the model's 4" in predict(trained, tmp_path, new[1:], "--allow-absent").output
    )
    assert summary(tmp_path)["absent_genes"] == ["p0"]


def test_svm_on_collapsed_probes(tmp_path):
    symbols = pd.DataFrame({"symbol": [f"G{i // 2}" for i in range(60)]}, GENES)
    options = "--method svm --genes 2 --collapse max_mean --folds 2 --permutations 0"
    done = classify(tmp_path, symbols.join(intensities(0)), options)
    assert done.exit_code == 0, done.output
    assert written(tmp_path, "genes.tsv")["fold_frequency"].to_dict() == {"G0": 1, "G1": 1}
    (new := tmp_path / "new").mkdir()
    done = run(new, ["predict", tmp_path / "out"], intensities(1), "--group", "kind")
    assert "misclassifies 0 of 24" in done.output


def test_classify_and_analyze_say_the_same(tmp_path):
    table, options = intensities(0, shift=0.7), ["--group", "kind", "--batch", "patient"]
    assert run(tmp_path, ["classify"], table, *options).exit_code == 0
    (report := tmp_path / "report").mkdir()
    assert run(report, ["analyze"], table, *options, "--only", "classifier").exit_code == 0
    pd.testing.assert_frame_equal(*(written(own, "predictions.tsv") for own in (tmp_path, report)))
    facts = summary(tmp_path)
    assert facts["evaluation"].items() <= summary(report)["classifier"].items()
    assert {"preparation", "group", "blocks", "options", "classes", "model"} <= set(facts)


def test_no_signal_is_said_first(tmp_path):
    options = "--normalize quantile --folds 2 --permutations 19"
    assert "No better than chance" in classify(tmp_path, intensities(0, shift=0), options).output
    assert "threshold_path.png" in summary(tmp_path)["files"]


@pytest.mark.parametrize(
    "options", ["--kernel rbf", "--method svm --threshold 1", "--leave-one-out --folds 3"]
)
def test_options_that_would_be_ignored_are_refused(tmp_path, options):
    done = classify(tmp_path, intensities(0), options)
    assert done.exit_code == 1 and options.split()[-2] in done.output


def test_unlike_samples_are_named_and_another_level_is_undone(trained, tmp_path):
    new = intensities(1)
    new["s0"] = new["s0"].to_numpy()[::-1]
    new["s1"] /= 5
    output = predict(trained, tmp_path, new).output
    assert "overrides this): 's0'." in output and "brought to theirs: 's1'" in output
    table = written(tmp_path, "predictions.tsv")
    assert table.index[table["unlike_training"]].tolist() == ["s0"]
    assert table["predicted"].dropna().tolist() == KINDS[1:].tolist()


@pytest.mark.parametrize("options", ["", "--method svm", "--genes 5", "--threshold 1"])
def test_constant_genes_are_refused(tmp_path, options):
    table = intensities(0)
    done = classify(tmp_path, table * 0 + table[["s0"]].to_numpy(), options)
    assert done.exit_code == 1 and "All 60 genes are constant" in done.output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", ["--threshold 1 --most-variable 59", "--method svm --genes 3"])
def test_a_repeated_gene_name_keeps_its_own_rows(tmp_path, options):
    table = intensities(0).rename({"p30": "p0", "p2": "p1"})
    done = classify(tmp_path, table, f"{options} --folds 2 --permutations 0")
    assert done.exit_code == 0, done.output
    genes = written(tmp_path, "genes.tsv")
    assert set(genes.index[:3]) <= {"p0", "p1", "p3"} and genes["fold_frequency"].iloc[0] > 0
    (new := tmp_path / "new").mkdir()
    done = run(new, ["predict", tmp_path / "out"], table, "--group", "kind")
    assert "misclassifies 0 of 24" in done.output
