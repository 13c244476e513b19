"""What a report does with many samples, with small limits."""

import numpy as np
import pandas as pd
import pytest

import microarray as ma
from microarray.report.content import Output
from microarray.report.saving import save


def test_sections_say_when_they_took_a_subsample(monkeypatch):
    for section in "clusters", "classifier":
        monkeypatch.setattr(f"microarray.report.sections.{section}._MOST_SAMPLES", 90)
    rng, subjects = np.random.default_rng(0), np.arange(200) // 2
    X = rng.normal(8, 1, (200, 40))
    X[subjects % 2 == 1, :5] += 3
    groups = pd.Series(np.array(["a", "b"])[subjects % 2]).mask(subjects == 0)
    dataset = ma.Dataset(pd.DataFrame(X), pd.DataFrame({"group": groups, "mouse": subjects}))
    analysis = ma.analyze(dataset, "group", subject="mouse", only=["clusters", "classifier"])
    tested = analysis["classifier"].labels.index.astype(int)
    assert set(np.bincount(subjects[tested])) == {0, 2}
    assert analysis["classifier"].error < 0.05
    assert "subsample of 90 samples" in analysis.sections["classifier"].answer
    assert "subsample of 9" in analysis.sections["clusters"].pictures[0].caption


def test_the_leading_components_alone_are_those_of_the_svd(monkeypatch):
    monkeypatch.setattr("microarray.clustering.pca._MOST_FOR_ALL_AXES", 0)
    for shape in (120, 300), (300, 120):
        X = np.random.default_rng(0).normal(size=shape)
        left, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
        np.testing.assert_allclose(abs(ma.pca(X, 2).scores), abs(left * lengths)[:, :2], atol=1e-7)


def test_the_classifier_of_very_many_genes_takes_the_most_variable(monkeypatch):
    monkeypatch.setattr("microarray.report.sections.classifier._MOST_GENES", 30)
    X, groups = np.random.default_rng(0).normal(8, 1, (40, 200)), np.arange(40) % 2
    X[groups == 1, -5:] += 3
    dataset = ma.Dataset(pd.DataFrame(X), pd.DataFrame({"group": np.array(["a", "b"])[groups]}))
    section = ma.analyze(dataset, "group", only="classifier").sections["classifier"]
    assert set(section.result.gene_frequency.index) == set(np.argsort(-X.var(axis=0))[:30])
    assert set(section.tables["classifier_genes"].index) <= set(range(195, 200))
    assert "The 30 most variable genes were used" in section.answer


@pytest.mark.slow
def test_work_in_blocks_gives_the_tables_of_work_at_once(monkeypatch):
    data = ma.datasets.chiaretti().take_genes(np.arange(3000))
    data.samples["patient"] = np.arange(50) // 2
    whole = ma.analyze(data, "class", subject="patient", skip="classifier").tables
    monkeypatch.setattr("microarray.stats.moments._VALUES_PER_BLOCK", 10_000)
    monkeypatch.setattr("microarray.stats.hypotheses._COLUMNS_AT_ONCE", 1)
    monkeypatch.setattr("microarray.enrichment.rotation._GENES_AT_ONCE", 100)
    monkeypatch.setattr("microarray.stats.subjects._COLUMNS_AT_ONCE", 100)
    in_blocks = ma.analyze(data, "class", subject="patient", skip="classifier").tables
    assert {"pathways", "partition_columns"} <= set(whole)
    for name, table in whole.items():
        pd.testing.assert_frame_equal(in_blocks[name], table, rtol=1e-6)


def test_a_table_is_written_alike_in_any_number_of_parts(monkeypatch, tmp_path):
    dates = pd.to_datetime(["2020-01-02 00:00", None, "2020-01-03 12:30"])
    table = pd.DataFrame({"mixed": pd.Series([1 / 3, None, "x"]), "date": dates, "n": [1, 2, 3]})
    for size in 3, 1:
        monkeypatch.setattr("microarray.report.saving._ROWS_AT_ONCE", size)
        save(Output("analyze", tables={"t": table}), tmp_path / str(size))
    lines = (tmp_path / "1" / "t.tsv").read_text().splitlines()
    assert lines == (tmp_path / "3" / "t.tsv").read_text().splitlines()
    assert lines[2:] == ["1\tNA\tNA\t2", "2\tx\t2020-01-03 12:30:00\t3"]


@pytest.mark.slow
def test_symbols_that_anndata_made_categories_are_like_any_others(tmp_path):
    data = ma.datasets.chiaretti().take_genes(np.arange(3000))
    stored = data.with_values(data.X, genes=data.genes.astype("category"))
    plain, categorical = (ma.analyze(each, "class") for each in (data, stored))
    assert categorical.answers == plain.answers
    assert categorical.save(tmp_path).is_file()
