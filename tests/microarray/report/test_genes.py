import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from made_studies import made_study, write_study
from numpy.testing import assert_allclose

import microarray as ma
from microarray.cli import main
from microarray.report.workbook import workbook

TESTS = ["overabundance", "genes"]


def test_a_finding_stands_without_overabundance_and_the_answers_agree():
    data = made_study(effect=0, seed=1)
    # A shift that a test of means sees, in a gene that no threshold splits cleanly.
    data.X["g0"] = np.r_[np.linspace(-0.05, 0.05, 10), [-0.06] * 2, np.linspace(4, 5, 8)] + 8
    options = {"only": TESTS, "preparation": ma.Preparation(scale="log2")}
    analysis = ma.analyze(data, "group", **options)
    genes, signal = analysis.answers.values()
    assert analysis["overabundance"].verdict == "no evidence"
    assert signal.startswith("Yes, in 1 gene")
    assert genes.startswith("1 gene differs")
    assert analysis.tables["genes"].query("significant").index.tolist() == ["g0"]


def test_a_withheld_list_is_said_to_be_so():
    data = made_study((3, 3), effect=0)
    data.X.iloc[[3, 4, 5], 0] += 7
    data.X.iloc[[0, 2, 4], 50:60] += 9
    analysis = ma.analyze(data, "group", only="genes", preparation=ma.Preparation(scale="log2"))
    summary = analysis.summary["genes"]
    assert (summary["n_significant"], summary["n_withheld"]) == (0, 1)
    assert "1 gene would differ" in summary["answer"]
    assert "withheld: 20% of permutations" in summary["answer"]


@pytest.mark.parametrize(
    ("labels", "options", "advice"),
    [
        (("vehicle", "drug"), {}, "vehicle minus drug; --reference vehicle reverses"),
        (("WT", "KO"), {}, "--reference WT "),
        (("wild type", "mutant"), {}, "--reference 'wild type' "),
        (("siCtrl_48h", "siBRCA1_48h"), {}, "--reference siCtrl_48h "),
        (("untreated", "treated"), {}, "--reference untreated "),
        (("vehicle", "low", "high"), {}, "against high; --reference vehicle "),
        (("control", "treated"), {}, None),
        (("T", "B"), {}, None),
        (("WT", "KO"), {"reference": "KO"}, None),
        (("WT", "KO"), {"contrast": ("WT", "KO")}, None),
    ],
)
def test_the_answer_says_how_to_subtract_the_control(labels, options, advice):
    data = made_study([4] * len(labels), n_genes=40, labels=labels)
    answer = ma.analyze(data, "group", only="genes", **options).summary["genes"]["answer"]
    assert advice in answer if advice else "--reference" not in answer


def test_the_number_of_samples_comes_last():
    data = made_study(n_genes=40)
    data.X.iloc[:3, 1] = np.nan
    data = ma.Dataset(data.X, data.samples, pd.DataFrame({"description": "x"}, data.X.columns))
    table = ma.analyze(data, "group", only="genes").tables["genes"]
    assert table.columns[-2:].tolist() == ["description", "n_samples"]
    assert table["n_samples"].iloc[:2].tolist() == [20, 17]


LOG2 = ma.Preparation(scale="log2", normalize="none")


def genes_of(data, **options):
    return ma.analyze(data, "group", only="genes", preparation=LOG2, **options)


@pytest.mark.parametrize(("n_groups", "n_pairs"), [(2, 0), (3, 3), (6, 15), (7, 0)])
def test_three_to_six_groups_get_all_pairs(n_groups, n_pairs):
    analysis = genes_of(made_study([3] * n_groups, 6, n_genes=40, labels=list("abcdefg")))
    assert len(analysis.contrasts) == n_pairs
    assert sum(name.startswith("genes_") for name in analysis.tables) == n_pairs
    assert ("All pairs" in analysis.methods) == bool(n_pairs)


def test_a_repeated_contrast_gives_each_a_table_and_a_volcano(tmp_path):
    data = made_study((5, 5, 5), 4, n_genes=60)
    options = ["--contrast", "case", "ctrl", "--contrast", "(case + ctrl) / 2 - other"]
    options += ["--group", "group", "--only", "genes", "--out", str(tmp_path / "out")]
    done = CliRunner().invoke(main, ["analyze", *write_study(tmp_path, data), *options])
    assert done.exit_code == 0, done.output
    summary = json.loads((tmp_path / "out/summary.json").read_text(encoding="utf-8"))
    own = summary["genes"]["contrasts"]["case - ctrl"]
    table = pd.read_csv(tmp_path / "out" / own["table"], sep="\t")
    alone = ma.limma(data, "group", contrast=("case", "ctrl"))
    assert_allclose(table["limma_t"], alone.table["statistic"], rtol=1e-8)
    assert own["n_significant"] == table["significant"].sum() == len(alone.genes())
    assert "limma_f" in pd.read_csv(tmp_path / "out/genes.tsv", sep="\t")
    drawn = {"overlap", "volcano_case_vs_ctrl", "volcano_case_+_ctrl_2_vs_other"}
    assert {f"figures/{name}.png" for name in drawn} <= set(summary["files"])


def test_any_labels_give_distinct_files_and_sheets():
    long = "patients treated for twelve weeks with a "
    labels = ("a/b", "a:b", f"{long}low dose", f"{long}high dose", "../up")
    analysis = genes_of(made_study([3] * 5, 6, n_genes=40, labels=labels))
    names = [name for name in analysis.tables if name.startswith("genes_")]
    assert len({name.casefold() for name in names}) == 10
    assert all(re.fullmatch(r"[\w+-]+", name) for name in names)
    assert len(openpyxl.load_workbook(io.BytesIO(workbook(analysis.tables))).sheetnames) == 13


def test_pairs_that_nobody_asked_for_need_an_overall_finding():
    data = made_study([6] * 6, 0, n_genes=100, labels=list("abcdef"), seed=2)
    noise = data.X["g0"] - data.X["g0"].groupby(data.samples["group"]).transform("mean")
    data.X["g0"] = 8 + noise + np.repeat([-1.15, 1.15, 0, 0, 0, 0], 6)
    unasked, asked = genes_of(data), genes_of(data, contrast="pairwise")
    assert unasked["genes"].genes().empty
    assert asked.contrasts["b - a"].genes().index.tolist() == ["g0"]
    assert "No gene is significant in the overall F test" in asked.summary["genes"]["answer"]
    assert unasked.contrasts["b - a"].genes().empty
    assert not unasked.tables["genes_b_vs_a"]["significant"].any()
    assert "b - a, 1 gene withheld" in unasked.summary["genes"]["answer"]


@pytest.mark.parametrize(("sizes", "paper"), [((10, 10), "Holm"), ((30, 6), "Westfall")])
def test_fold_change_and_fwer_decide_the_list_and_the_methods(sizes, paper):
    data = made_study(sizes, 5, n_genes=80)
    data.X.loc[data.samples["group"] == "case", "g0":"g9"] -= 3.5
    plain, strict = genes_of(data), genes_of(data, fwer=0.01, fold_change=3)
    expected = ma.limma(data, "group", scale="log2").genes(fwer=0.01, fold_change=3)
    assert strict.tables["listed_genes"].index.tolist() == expected.index.tolist()
    assert 15 <= len(expected) <= 20 < plain.summary["genes"]["n_significant"]
    assert list(strict.tables["genes"]) == [*plain.tables["genes"], "fwer"]
    assert "more than 3-fold at a family-wise error rate of 1%" in strict.summary["genes"]["answer"]
    assert paper in strict.methods
    assert "McCarthy" in strict.methods


def test_several_groups_list_the_genes_beyond_the_fold_change_in_any_pair():
    analysis = genes_of(made_study((8, 8, 8), 3.5, n_genes=60), fold_change=2)
    each = [own.table["q_value"] for own in analysis.contrasts.values()]
    assert_allclose(analysis.tables["genes"]["q_value"], (3 * np.min(each, axis=0)).clip(0, 1))
    assert 20 < analysis.summary["genes"]["n_significant"] <= 30
    with pytest.raises(ma.InputError, match="--contrast pairwise"):
        genes_of(made_study([2] * 7, labels=list("abcdefg")), fold_change=2)


def test_min_fold_points_to_the_fold_change():
    analysis = ma.analyze(
        made_study(), "group", only="genes", preparation=ma.Preparation(min_fold=2)
    )
    assert "use --fold-change 2." in analysis.summary["genes"]["answer"]
    assert "analyze's --fold-change" in " ".join(
        CliRunner().invoke(main, ["analyze", "--help"]).output.split()
    )


def test_a_contrast_with_a_withheld_gene_does_not_show_a_bare_zero():
    data = made_study((3, 3, 3), effect=0, labels=list("abc"))
    data.X.iloc[[3, 4, 5], 0] += 7
    rng = np.random.default_rng(0)
    for gene in range(10, 100, 2):  # other groupings, each with stronger genes
        data.X.iloc[:, gene : gene + 2] += 15 * rng.permutation(np.arange(9) // 3)[:, None]
    data.X.iloc[6:, 1] += 60
    analysis = genes_of(data, contrast="pairwise")
    assert analysis.contrasts["b - a"].n_withheld
    section = analysis.sections["genes"]
    assert re.search(r"b - a, \d+ genes? withheld", section.answer)
    assert section.shown[0][0].loc["b - a", "listed"].endswith("withheld")


def test_probe_sets_are_not_called_genes():
    data = ma.datasets.chiaretti()
    data.genes["symbol"] = data.genes["symbol"].str[:3]  # so that probe sets share genes
    analysis = ma.analyze(data, "class", only="genes")
    found = analysis["genes"].genes()
    words = f"{len(found):,} probe sets, of {found['symbol'].nunique():,} genes, differ at"
    assert analysis.summary["genes"]["answer"].startswith(words)


def test_a_batch_does_not_change_the_method_and_an_option_does(tmp_path):
    data = made_study((6, 30), n_genes=60)
    data.samples["day"] = ["Mon", "Tue"] * 18
    assert genes_of(data)["genes"].method == genes_of(data, batch="day")["genes"].method == "limma"
    options = ["--group", "group", "--only", "genes", "--out", str(tmp_path / "out")]
    command = ["analyze", *write_study(tmp_path, data), *options, "--method", "SAM"]
    assert "(SAM)" in CliRunner().invoke(main, command).output
    table = pd.read_csv(tmp_path / "out/genes.tsv", sep="\t")
    assert_allclose(table["q_value"], table["sam_q_value"])
    refusal = CliRunner().invoke(main, [*command, "--batch", "day"])
    assert "SAM can't adjust for day" in refusal.output


def test_a_term_of_several_levels_is_neither_up_nor_down():
    data = made_study((6, 6, 6), 5, n_genes=60)
    data.samples["sex"] = ["f", "m"] * 9
    options = {"formula": "~ group + sex", "contrast": ["group", "sex"], "preparation": LOG2}
    overview = ma.analyze(data, only="genes", **options).sections["genes"].shown[0][0]
    assert overview["up"].tolist() == ["", 0]


@pytest.mark.parametrize("levels", [np.full(200, 7.5), np.linspace(4, 12, 200)])
def test_constant_data_are_called_that(levels):
    data = made_study((4, 4))
    data = ma.Dataset(0 * data.X + levels, data.samples, scale="log2")
    with pytest.raises(ma.InputError, match="All 200 genes are constant"):
        ma.analyze(data, "group")
    for test in ma.limma, ma.sam, ma.compare_methods:
        assert "is constant" in repr(test(data, "group"))
