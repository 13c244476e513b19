import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from made_studies import made_study, write_study

import microarray as ma
from microarray.cli import main
from microarray.report.confounding import confounders

GROUPS = pd.Series(["tumor"] * 10 + ["normal"] * 10)


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("source", ["DFCI"] * 10 + ["CALGB"] * 10),
        ("batch", np.repeat([1, 2, 3, 4], 5)),
        ("batch", [1] * 8 + [2] * 2 + [1] * 2 + [2] * 8),
        ("scan_date", [f"2019-03-{day:02} 10:30" for day in range(1, 21)]),
        ("age", np.arange(40, 60)),
    ],
)
def test_a_column_that_the_groups_follow_is_crossed_with_them(title, cells):
    (caution,) = confounders(GROUPS, pd.DataFrame({title: cells}))
    assert repr(title) in caution.text and caution.table is None
    (caution,) = confounders(GROUPS, pd.DataFrame({title: cells}), show=[title])
    assert caution.table.sum().to_dict() == {"normal": 10, "tumor": 10}
    assert (caution.table.sum(axis=1) >= 5).all()


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("batch", [1, 2] * 10),
        ("title", [f"array {i}" for i in range(20)]),
        ("mrn", np.arange(5000, 5020)),
        ("patient", np.repeat(list("abcde"), 4)),
        ("subtype", np.repeat(["basal", "luminal", "healthy"], [5, 5, 10])),
        ("tissue", ["Tumour of the liver"] * 10 + ["normal liver"] * 10),
        ("fab", ["M1", "M2"] * 5 + [None] * 10),
    ],
)
def test_other_columns_raise_no_alarm(title, cells):
    assert confounders(GROUPS, pd.DataFrame({title: cells})) == []


def run(tmp_path, data, *options):
    arguments = [*write_study(tmp_path, data), "--group", "group", "--out", str(tmp_path / "out")]
    return CliRunner().invoke(main, ["analyze", *arguments, "--only", "genes", *options])


def test_confounding_is_said_first(tmp_path):
    data = made_study()
    data = ma.Dataset(data.X, data.samples.assign(source=["<b>"] * 10 + ["Lyon"] * 10))
    said = run(tmp_path, data, "--show", "source").stdout
    assert said.index("confounded with 'source'") < said.index("Which genes differ?")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.index("confounded with") < page.index('class="answers"')
    assert "<th>&lt;b&gt;</th>" in page
    summary = json.loads((tmp_path / "out/summary.json").read_text(encoding="utf-8"))
    assert summary["cautions"][0]["column"] == "source"
    assert "'source'" in summary["genes"]["answer"]


def test_a_group_of_one_is_left_out():
    data = made_study((6, 1, 6))
    with pytest.warns(UserWarning, match=r"group of one sample.*case \(s6\)"):
        analysis = ma.analyze(data, "group", only=["data", "genes"])
    rest = ma.analyze(data.take_samples(np.arange(13) != 6), "group", only="genes")
    assert "case (s6)" in analysis.description
    pd.testing.assert_frame_equal(analysis.tables["genes"], rest.tables["genes"])
    with pytest.raises(ma.InputError, match="only 1 sample"):
        ma.analyze(data, "group", reference="case")


def test_no_refusal_advises_dropping_the_subjects(tmp_path):
    data = made_study((6, 6))
    data = ma.Dataset(data.X, data.samples.assign(patient=np.repeat(list("abcd"), 3)))
    result = run(tmp_path, data, "--covariate", "patient")
    assert result.exit_code == 1
    assert "subjects" in result.output
    assert "Leave it out" not in result.output


@pytest.mark.parametrize(("n_shared", "is_said"), [(4, True), (16, False)])
def test_a_batch_that_leaves_few_samples_to_compare_is_said(n_shared, is_said):
    data, alone = made_study(), (20 - n_shared) // 2
    data.samples["site"] = np.repeat(["a", "both", "b"], [alone, n_shared, alone])
    cautions = ma.analyze(data, "group", batch="site", only="data").cautions
    assert any(f"Only {n_shared} of the 20 samples" in own.text for own in cautions) == is_said
