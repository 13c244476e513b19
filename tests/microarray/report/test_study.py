import json
import re
from fnmatch import fnmatch

import numpy as np
import openpyxl
import pandas as pd
import pytest
from made_studies import made_study
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import imread
from pandas.testing import assert_frame_equal

import microarray as ma
from microarray.plot.style import colors_of, group_colors
from microarray.report import workbook as workbook_module
from microarray.report.folder import table_files
from microarray.report.sections import SECTIONS

TESTS = ["overabundance", "genes"]


def test_sections_are_the_functions_own_results():
    data = made_study()
    analysis = ma.analyze(data, group="group", rng=3)
    order = "genes pathways data overabundance clusters discovery classifier"
    assert list(analysis.sections) == order.split()
    assert_frame_equal(
        analysis["overabundance"].table, ma.overabundance(data, "group", rng=3).table
    )
    assert_frame_equal(analysis["genes"].limma.table, ma.limma(data, "group").table)
    genes, _, signal, classes, classifier = analysis.answers.values()
    assert signal.startswith("There is signal")
    found = analysis["genes"].genes()["higher_in"].value_counts()
    assert f"{found['case']} higher in case, {found['ctrl']} higher in ctrl" in genes
    assert found["case"] >= 20
    assert classes.startswith("No new classes")
    assert classifier.startswith("Yes")
    assert genes in repr(analysis)


def test_a_three_group_report_opens_with_volcanoes_and_is_short(tmp_path):
    data = ma.datasets.chiaretti()
    rows = (
        data.samples.reset_index().groupby("subtype").head(10).query("subtype != 'B with BCR/ABL'")
    )
    data = data.take_samples(rows.index).take_genes(np.arange(0, len(data.genes), 10))
    analysis = ma.analyze(data, "subtype", permutations=200, out=tmp_path)
    assert all(section.has_details for section in analysis.sections.values())
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    for tag in "script", "style", "table", "select", "details":
        text = re.sub(f"<{tag}.*?</{tag}>", " ", text, flags=re.DOTALL)
    assert all(name.startswith("volcano_") for name in re.findall('id="figure-(.*?)"', text)[:3])
    assert 'id="figure-volcano"' not in text
    assert 300 < len(re.sub("<.*?>", " ", text).split()) <= 1500


@pytest.mark.parametrize("formula", [None, "~ sex + hours + I(hours^2)"])
def test_the_curve_of_a_time_course_is_the_fitted_model(formula):
    data = made_study((6, 6), n_genes=40)
    hours, is_male = np.tile([0.0, 2, 5, 9, 12, 24], 2), np.arange(12) % 3 == 0
    data.samples["hours"], data.samples["sex"] = hours, np.where(is_male, "m", "f")
    data.X["g35"] += hours + 3 * is_male
    options = {"formula": formula} if formula else {"covariates": "sex"}
    log2 = ma.Preparation(scale="log2", normalize="none")
    analysis = ma.analyze(data, "hours", only="genes", preparation=log2, **options)
    (picture,) = (p for p in analysis.sections["genes"].pictures if p.name == "top_genes")
    panel = picture.draw(Figure().add_subplot()).axes[0]
    assert (panel.get_title(), panel.get_xlabel(), picture.folded) == ("g35", "hours", False)
    powers = np.arange(3 if formula else 2)
    columns = np.column_stack([hours[:, None] ** powers, is_male - is_male.mean()])
    x, y = panel.lines[1].get_data()
    assert y == pytest.approx(
        x[:, None] ** powers @ np.linalg.lstsq(columns, data.X["g35"])[0][:-1]
    )


@pytest.mark.renders
def test_dpi_sets_the_files_resolution_and_leaves_the_page_light(tmp_path):
    analysis = ma.analyze(made_study(effect=0), "group", only="genes")
    pages = [analysis.save(tmp_path / str(dpi), dpi=dpi) for dpi in (150, 300)]
    assert pages[0].read_bytes() == pages[1].read_bytes()
    assert imread(tmp_path / "300/figures/volcano.png").shape[:2] == (1200, 1620)


def test_three_against_three_is_too_small_but_may_list_genes(tmp_path):
    analysis = ma.analyze(made_study((3, 3), effect=6), "group", out=tmp_path)
    genes, _, signal, classes, classifier = analysis.answers.values()
    assert all(text.startswith("Too few samples") for text in (signal, classes, classifier))
    assert "genes differ" in genes
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "No evidence" not in page
    assert re.findall('<section id="(.*?)"', page) == ["genes", "data", "clusters", "methods"]
    assert page.lower().count("too few samples") == repr(analysis).count("Too few samples") == 1
    assert not {"sam", "overabundance", "roc"} & {p.stem for p in tmp_path.glob("figures/*")}
    (plan, _), *_ = analysis.sections["genes"].folded
    expected = ma.power(analysis.setting.dataset, "group", fold_change=2, n=20).power
    assert plan.loc[20, "2-fold"] == f"{expected:.0%}"


def test_the_folder_has_the_list_first_and_the_figures_apart(tmp_path):
    analysis = ma.analyze(made_study(), "group", only="genes", out=tmp_path)
    found = analysis["genes"].genes().index.tolist()
    assert pd.read_csv(tmp_path / "listed_genes.tsv", sep="\t")["gene"].tolist() == found
    first = pd.read_excel(tmp_path / "tables.xlsx")
    assert first["gene"].tolist() == found
    assert {path.suffix for path in tmp_path.iterdir()} == {"", ".tsv", ".xlsx", ".json", ".html"}


@pytest.mark.renders
def test_text_in_a_pdf_is_text(tmp_path):
    ma.analyze(made_study(), "group", only="overabundance", permutations=99, out=tmp_path)
    assert b"/CIDFontType2" in (tmp_path / "figures/overabundance.pdf").read_bytes()
    assert (tmp_path / "figures/overabundance.png").read_bytes().startswith(b"\x89PNG")


def test_pairs_show_what_differences_between_patients_hide():
    data = made_study((14, 14), effect=2)
    patients = np.random.default_rng(0).normal(0, 30, size=(14, 200))
    data.X[:] += np.vstack([patients, patients])
    options = {"only": TESTS, "preparation": ma.Preparation(scale="log2")}
    assert ma.analyze(data, "group", **options).top_genes.empty
    paired = ma.analyze(data, "group", pair="patient", **options)
    assert paired.summary["genes"]["n_significant"] >= 25
    assert paired.summary["overabundance"]["blocks"] == ["patient"]
    assert "No evidence" not in repr(paired)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((8, 8, 8), {"group": "group"}),
        ((8, 8, 1), {"group": "group", "contrast": ("case", "ctrl")}),
        ((2, 2), {"group": "group"}),
        ((6, 6), {"group": "group", "pair": "patient"}),
        ((8, 8), {}),
        ((1,), {}),
    ],
)
def test_every_design_gets_a_report(tmp_path, sizes, options):
    data = made_study(sizes, n_genes=60)
    data.X.iloc[::3, 5::7] = np.nan
    data.X["g1"], data.X["g2"] = 8.0, np.nan
    data = ma.Dataset(data.X.rename(columns={"g4": "g3"}), data.samples)
    ma.analyze(data, **options, permutations=200, out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert summary["genes"]["status"] == ("done" if options else "not applicable")
    for name in *TESTS, "clusters", "discovery", "classifier":
        assert summary[name]["status"] == "done" or summary[name]["reason"]
    written = [p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*") if p.is_file()]
    assert sorted(written) == sorted([*summary["files"], "summary.json"])
    # A table that its section's TABLES omit would be refused only after the analysis.
    known = [name for heading in SECTIONS.values() for name in table_files(heading.load().TABLES)]
    for name in written:
        assert not name.endswith(".tsv") or any(fnmatch(name, pattern) for pattern in known)


def test_linear_values_are_logged_but_tnom_sees_no_floor():
    data = made_study()
    raw = ma.Dataset(2**data.X - 200, data.samples)
    genes = ma.analyze(raw, "group", only="genes").tables["genes"]
    assert genes["tnom"].tolist() == ma.tnom(data, "group")["tnom"].tolist()
    assert genes["log2_fold_change"].abs().max() < 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "nope"}, "No sample column is called 'nope'"),
        ({"group": "group", "only": "volcano"}, "must be one of"),
        ({"group": "group", "only": "data", "skip": "data"}, "nothing to do"),
        ({"group": "group", "only": "data", "covariates": "group"}, "confounded"),
        ({"group": "group", "reference": "x"}, "not one of the classes"),
        ({"pair": "patient"}, "needs a group"),
        ({"group": ["a", "b"] * 10}, "names of sample columns"),
    ],
)
def test_a_faulty_design_is_refused(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.analyze(made_study(), **options)


def test_a_group_keeps_its_colour_in_a_contrast():
    analysis = ma.analyze(made_study((8, 8, 8)), "group", contrast=("other", "case"), only="genes")
    (picture,) = [p for p in analysis.sections["genes"].pictures if p.name == "top_genes"]
    with colors_of(["ctrl", "case", "other"]):
        ax = picture.draw(ax=Figure().add_subplot()).axes[0]
    drawn = {to_hex(points.get_color()) for points in ax.lines}
    colors = group_colors(["ctrl", "case", "other"])
    assert drawn == {colors["case"].lower(), colors["other"].lower()}


def test_a_group_keeps_its_colour_among_the_labels_of_another_column():
    groups = group_colors(["ALL", "AML"])
    with colors_of(groups):
        subtypes = group_colors(["AML", "B-ALL", "T-ALL"])
        assert len(set(group_colors(range(8)).values()) - set(groups.values())) == 8
    assert subtypes["AML"] == groups["AML"]
    assert len({*groups.values(), *subtypes.values()}) == 4


@pytest.mark.parametrize(("sizes", "adjustment"), [((10, 10), "BH"), ((5, 40), "permutations")])
def test_methods_cite_the_correction_only_where_it_made_the_list(sizes, adjustment):
    section = ma.analyze(made_study(sizes), "group", only="genes").sections["genes"]
    assert (section.result.method, section.result.limma.adjustment) == ("limma", adjustment)
    assert ("Benjamini" in section.methods) == (adjustment == "BH")


def test_workbook_keeps_names_as_text_and_splits_long_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_module, "_ROWS_PER_SHEET", 3)
    names = pd.Index(["SEPT2", "=1+1", "01005", "http://a.invalid"], name="gene")
    table = pd.DataFrame({"p": [1e-300, np.nan, np.inf, 0.5], "ok": [True] * 4}, names)
    (tmp_path / "t.xlsx").write_bytes(workbook_module.workbook({"genes": table}))
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    rows = [row for sheet in book for row in sheet.iter_rows(min_row=2)]
    assert [(row[0].value, row[0].data_type) for row in rows] == [(name, "s") for name in names]
    assert [row[1].value for row in rows] == [1e-300, None, "inf", 0.5]
    assert all(row[2].value is True for row in rows)


def test_notebook_view_escapes_names():
    analysis = ma.analyze(made_study(labels=("<b>a", "<i>b")), "group", only=TESTS)
    for result in analysis, analysis["genes"], analysis["overabundance"]:
        assert "&lt;i&gt;b" in result._repr_html_()
        assert "<i>" not in result._repr_html_()


def test_an_odd_array_is_named_before_the_answers():
    data = made_study()
    data.X.iloc[3] += np.random.default_rng(0).normal(0, 3, size=200)
    cautions = ma.analyze(data, "group", only="data").cautions
    assert any(caution.kind == "outlying" and "'s3'" in caution.text for caution in cautions)
