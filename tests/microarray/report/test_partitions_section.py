import numpy as np
import pandas as pd
import pytest
from planted_classes import in_classes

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
