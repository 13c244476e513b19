import numpy as np
import pandas as pd
import pytest
from planted_classes import along_gradient, in_classes

import microarray as ma


def study(sizes, **columns):
    X, truth = in_classes(sizes, n_genes=120)
    X = pd.DataFrame(X + 8).rename(index="s{}".format, columns="g{}".format)
    return X, pd.DataFrame({name: np.take(own, truth) for name, own in columns.items()}, X.index)


@pytest.mark.slow
def test_subtypes_come_with_their_figures_and_markers(tmp_path):
    analysis = ma.analyze(ma.Dataset(*study([14, 10, 8], kind=list("abc"))), only=["discovery"])
    assert analysis.summary["discovery"]["subtypes"] == {
        "k": 3,
        "sizes": [14, 10, 8],
        "follows": "kind",
    }
    assert analysis.tables["subtypes"]["subtype"].tolist() == [0] * 14 + [1] * 10 + [2] * 8
    assert set(analysis.tables["subtype_genes"]["subtype"]) == {0, 1, 2}
    analysis.save(tmp_path / "out")
    assert len(list((tmp_path / "out" / "figures").glob("subtype_*.png"))) == 2


def test_a_batch_is_listed_under_quality_and_not_as_a_class():
    analysis = ma.analyze(
        ma.Dataset(*study([14, 10], scan_date=["May", "June"])), only=["discovery"]
    )
    (caution,) = analysis.cautions
    assert caution.kind == "technical partitions" and "'scan_date'" in caution.text
    assert analysis.summary["discovery"]["technical"] == [0]
    assert analysis.summary["discovery"]["subtypes"] is None
    assert analysis.answers["Are there other classes?"].startswith("No classes")


@pytest.mark.parametrize("only", [["data", "discovery"], ["discovery"]])
def test_an_odd_array_is_named_once(only):
    X, sheet = study([20])
    X.iloc[7] += np.random.default_rng(0).normal(0, 4, 120)
    analysis = ma.analyze(ma.Dataset(X, sheet), only=only)
    assert repr(analysis).count("'s7'") == 1
    assert analysis.tables["partition_samples"].query("odd").index.tolist() == ["s7"]


def discovered(X, sheet, *group, **options):
    analysis = ma.analyze(ma.Dataset(X, sheet), *group, only=["discovery"], **options)
    return analysis.answers["Are there other classes?"], analysis.summary["discovery"]


def test_classes_that_repeat_the_groups_are_not_new():
    X, sheet = study([14, 10, 8], kind=list("abc"), coarse=list("aab"))
    assert discovered(X, sheet, "kind")[0] == "No new classes: the samples cluster by your groups."
    assert "fall into classes" in discovered(X, sheet, "coarse")[0]


def test_classes_are_kept_though_they_follow_a_batch_that_was_removed():
    X, sheet = study([20, 20])
    sheet["batch"] = np.repeat(list("abab"), [16, 4, 4, 16])
    sheet["scan_date"] = sheet["batch"].map({"a": "May", "b": "June"})
    X += np.outer(sheet["batch"] == "a", np.random.default_rng(0).normal(size=120))
    answer, summary = discovered(X, sheet, batch="batch")
    assert "fall into classes" in answer and summary["technical"] == []
    assert "20 + 20" in [summary["partitions"][number]["sizes"] for number in summary["classes"]]


def test_a_batch_that_shifts_a_gradient_is_removed_and_makes_no_classes():
    rng, batch = np.random.default_rng(0), np.arange(30) % 2
    X = np.outer(rng.normal(size=30) + 6 * batch, rng.normal(0, 0.3, 120))
    X = pd.DataFrame(X + rng.normal(8, 0.5, X.shape))
    assert discovered(X, pd.DataFrame({"day": batch}), batch="day")[1]["n_significant"] == 0


def test_a_gradient_gets_no_subtypes():
    X = ma.quantile_normalize(along_gradient(40) + 8)  # so that no trait of the arrays follows it
    answer, summary = discovered(pd.DataFrame(X), None)
    assert "may be a continuum" in answer and "classes" not in answer
    assert (summary["verdict"], summary["subtypes"]) == ("possible gradient", None)


def test_the_answer_says_which_split_was_tested_against_survival():
    X, sheet = study([14, 10], months=[1, 30], died=[1, 1])
    sheet["months"] += np.arange(24) / 10
    answer, summary = discovered(X, sheet, survival=("months", "died"))
    assert "partition 0 (14 against 10 patients)" in answer
    assert "The subtypes differ in survival" in answer and answer.count("14 against 10") == 2
    assert summary["subtype_survival"]["permutation_p_value"] < 0.01


def test_a_partition_that_repeats_the_groups_is_drawn_only_without_them():
    data = ma.Dataset(*study((15, 15), group=["a", "b"]))
    for group, expected in ("group", False), (None, True):
        section = ma.analyze(data, group, only="discovery").sections["discovery"]
        assert ("partition_0" in [picture.name for picture in section.pictures]) == expected
