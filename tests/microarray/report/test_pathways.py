import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import microarray as ma
from microarray.cli import main

SYMBOLS = [f"GENE{i}" for i in range(300)]
SETS = {f"set {s}": SYMBOLS[15 * s : 15 * s + 15] for s in range(20)}
SETS["<b>copy</b>"] = SYMBOLS[3:18]


def study(shift=2.0, symbols=SYMBOLS):
    X = pd.DataFrame(np.random.default_rng(0).normal(8, 0.5, (8, 300)), list("abcdefgh"))
    X.iloc[4:, :15] += shift
    X.iloc[4:, 150:165] -= shift
    X = X.add_prefix("probe")
    genes = None if symbols is None else pd.DataFrame({"symbol": symbols}, X.columns)
    return ma.Dataset(X, pd.DataFrame({"group": list("xxxxyyyy")}, X.index), genes)


def test_the_command_writes_what_the_function_gives(tmp_path):
    ma.write(study(), tmp_path / "values.tsv")
    lines = ("\t".join([name, "na", *genes]) for name, genes in SETS.items())
    (tmp_path / "mine.gmt").write_text("\n".join(lines))
    options = [
        "--group",
        "group",
        "--normalize",
        "none",
        "--only",
        "pathways",
        "--gene-sets",
        tmp_path / "mine.gmt",
    ]
    words = ["analyze", tmp_path / "values.tsv", *options, "--out", tmp_path / "out"]
    done = CliRunner().invoke(main, list(map(str, words)))
    assert "3 of the 21 sets of mine.gmt are significant" in done.output

    table = pd.read_csv(tmp_path / "out/pathways.tsv", sep="\t", index_col=0)
    expected = ma.gene_set_test(study(), "group", SETS).table
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False)
    assert table["similar_to"].dropna().to_dict() == {"<b>copy</b>": "set 0"}
    summary = json.loads((tmp_path / "out/summary.json").read_text())["pathways"]
    assert (summary["n_matched"], summary["n_significant"], summary["n_distinct"]) == (300, 3, 2)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<summary>1</summary><div>&lt;b&gt;copy" in page
    assert str(tmp_path) not in page


@pytest.mark.parametrize(
    ("data", "sets", "answer"),
    [
        (study(shift=0), SETS, "None of the 21 sets"),
        (study(symbols=None), None, "the genes have no symbols"),
        (study(symbols=None), SETS, "Only 0 of the 300 genes"),
        (study(symbols=[name.lower() for name in SYMBOLS]), SETS, "--ignore-case"),
    ],
)
def test_an_answer_without_findings_says_why(data, sets, answer):
    section = ma.analyze(data, "group", only="pathways", gene_sets=sets).sections["pathways"]
    assert answer in section.answer
    assert not section.pictures


def test_a_mouse_study_needs_no_option_and_is_told_how_it_was_matched():
    mouse = study(symbols=[name.capitalize() for name in SYMBOLS])
    analysis = ma.analyze(mouse, "group", only="pathways", gene_sets=SETS)
    assert "set 0 (up)" in analysis.sections["pathways"].answer
    assert "by name" in analysis.sections["pathways"].answer
    assert "by name" in analysis.methods


def test_the_scores_figure_sets_the_samples_out_by_group():
    data = study().take_samples([0, 4, 1, 5, 2, 6, 3, 7])
    scores = ma.score_sets(data, SETS).take_genes(["set 0", "set 10"])
    cells = ma.plot.set_scores(scores, "group").axes[0].images[0].get_array()
    assert np.sign(cells).tolist() == [[-1] * 4 + [1] * 4, [1] * 4 + [-1] * 4]


def test_a_faulty_file_is_refused_before_the_work():
    with pytest.raises(ma.InputError, match="no file 'kegg'"):
        ma.analyze(study(), "group", only="data", gene_sets="kegg")


def test_clusters_are_described_without_p_values():
    data = study(shift=0)
    data.X.iloc[:, :30] += 3 * np.tile([1.0, -1], 4)[:, None]
    analysis = ma.analyze(data, only=["pathways", "clusters"], gene_sets=SETS)
    described = analysis.tables["cluster_pathways"]
    assert {"set 0", "set 1"} <= set(described["set"])
    assert not {"p_value", "q_value"} & set(described)


def test_the_figures_show_the_findings_without_their_copies():
    result = ma.gene_set_test(study(), "group", SETS)
    dots, bars = Figure().add_subplot(), Figure().add_subplot()
    ma.plot.gene_sets(result, ax=dots)
    names = [label.get_text() for label in dots.get_yticklabels()]
    assert sorted(names) == ["set 0", "set 10"]
    x = dots.collections[-1].get_offsets()[:, 0]
    np.testing.assert_allclose(x, result.table.loc[names, "log2_fold_change"])
    ma.plot.barcode(result, "set 0", ax=bars)
    assert sorted(line[0, 0] for line in bars.collections[0].get_segments()) == [*range(286, 301)]


def test_each_of_several_contrasts_has_its_sets():
    data = study()
    data.samples["group"] = list("wwxxyyyy")
    analysis = ma.analyze(data, "group", only="pathways", gene_sets=SETS)
    assert set(analysis.tables["pathways"]["direction"]) == {"differs"}
    assert analysis.summary["pathways"]["n_by_contrast"] == {"x - w": 0, "y - w": 3, "y - x": 3}
    answer = analysis.sections["pathways"].answer
    assert "x - w: no set. y - w: " in answer
    assert "set 10 (down)" in answer
    assert analysis.tables["pathways_by_contrast"].loc[("y - w", "set 10"), "direction"] == "down"


@pytest.mark.slow
def test_a_significant_partition_is_described():
    X = pd.DataFrame(np.random.default_rng(0).normal(8, 0.5, (24, 300)), columns=SYMBOLS)
    X += np.random.default_rng(1).normal(0, 2, 300)
    X.iloc[12:, :30] += 3
    analysis = ma.analyze(X, only=["pathways", "discovery"], gene_sets=SETS)
    assert set(analysis.tables["partition_pathways"].loc[[0], "set"]) == {"set 0", "set 1"}
