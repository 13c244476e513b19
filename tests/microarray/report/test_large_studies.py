"""What a report does with many samples, with small limits."""

import numpy as np
import pandas as pd

import microarray as ma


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
