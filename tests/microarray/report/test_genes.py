import numpy as np
import pandas as pd
import pytest
from made_studies import made_study

import microarray as ma

TESTS = ["overabundance", "genes"]


def test_a_finding_stands_without_overabundance_and_the_answers_agree():
    data = made_study(effect=0, seed=1)
    # A shift that a test of means sees, in a gene that no threshold splits cleanly.
    data.X["g0"] = np.r_[np.linspace(-0.05, 0.05, 10), [-0.06] * 2, np.linspace(4, 5, 8)] + 8
    options = {"only": TESTS, "preparation": ma.Preparation(scale="log2")}
    analysis = ma.analyze(data, "group", **options)
    signal, genes = analysis.answers.values()
    assert analysis["overabundance"].verdict == "no evidence"
    assert signal.startswith("There is in 1 gene")
    assert genes.startswith("1 gene differs")
    assert analysis.tables["genes"].query("significant").index.tolist() == ["g0"]


def test_a_withheld_list_is_said_to_be_so():
    data = made_study((3, 3), effect=0)
    data.X.iloc[[3, 4, 5], 0] += 7
    data.X.iloc[[0, 2, 4], 50:60] += 9
    analysis = ma.analyze(data, "group", only="genes", preparation=ma.Preparation(scale="log2"))
    summary = analysis.summary["genes"]
    assert (summary["n_significant"], summary["n_withheld"]) == (0, 1)
    assert "1 gene would pass" in summary["answer"]
    assert "withheld: 20% of shuffled labels" in summary["answer"]


@pytest.mark.parametrize(
    ("labels", "options", "advice"),
    [
        (("vehicle", "drug"), {}, "vehicle minus drug; --reference vehicle turns"),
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
