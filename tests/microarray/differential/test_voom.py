from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_data import public_file

import microarray as ma
from microarray.stats.counts import TMM

REFERENCE = Path(__file__).parents[2] / "reference" / "counts_and_batches"
COLUMNS = {
    "log2_fold_change": "logFC",
    "average": "AveExpr",
    "statistic": "t",
    "p_value": "P.Value",
    "q_value": "adj.P.Val",
    "log_odds": "B",
}


def from_r(name):
    return pd.read_csv(REFERENCE / f"{name}.tsv", sep="\t")


@pytest.fixture(scope="module")
def data():
    counts = from_r("counts").T.astype(float)
    return ma.Dataset(counts, from_r("samples").set_axis(counts.index))


def null_counts(seed, sizes=(5, 5), n_genes=1000):
    """The second group is sequenced four times as deep, and no gene differs."""
    rng, second = np.random.default_rng(seed), np.repeat([False, True], sizes)
    depths = np.where(second, 4, 1) * rng.uniform(0.6, 1.6, len(second))
    means = np.outer(depths, 2 ** rng.normal(3.5, 3, n_genes))
    counts = rng.poisson(means * rng.gamma(15, 1 / 15, means.shape))
    return ma.Dataset(pd.DataFrame(counts), pd.DataFrame({"group": second}))


@pytest.mark.parametrize(("name", "covariates"), [("group", None), ("adjusted", ["batch", "age"])])
def test_filter_tmm_and_voom_equal_rs(data, name, covariates):
    result = ma.limma(data, "group", covariates=covariates, scale="counts", permutations=0)
    expected, tested = from_r(f"voom_{name}"), result.table.dropna(subset="p_value")
    assert_array_equal(tested.index, expected["row"] - 1)
    assert len(result.table) == 400 > len(tested)
    assert_allclose(tested[list(COLUMNS)], expected[list(COLUMNS.values())], rtol=1e-6)
    assert_allclose(result.model.weights[0, tested.index], expected["first_weight"], rtol=1e-6)
    kept = data.X[tested.index].to_numpy()
    assert_allclose(TMM.fit(kept)[1] / kept.sum(axis=1), from_r(f"tmm_{name}")["factor"], rtol=1e-8)


def test_tmm_equals_edgers_with_many_ties_and_zeros(data):
    counts = data.X.to_numpy()
    tmm, sizes = TMM.fit(counts)
    assert_allclose(sizes / counts.sum(axis=1), from_r("tmm_unfiltered")["factor"], rtol=1e-8)
    assert_allclose(tmm.library_sizes(counts[[4]]), sizes[4])


def test_counts_get_voom_by_default_however_they_come(data):
    stated = ma.limma(data, "group", scale="counts")
    assert "voom" in repr(stated)
    for X in data.X, np.log2(data.X + 1).round(6):
        pd.testing.assert_frame_equal(ma.limma(X, data.samples["group"]).table, stated.table)
    analysis = ma.analyze(data, "group", only="genes")
    for result in analysis["genes"], ma.compare_methods(data, "group", rng=0):
        assert_allclose(result.table["limma_t"], stated.table["statistic"])
        assert_array_equal(result.table["tnom_p_value"].isna(), stated.table["p_value"].isna())
    assert "Law et al. 2014" in analysis.methods


def test_a_filter_by_spread_leaves_the_library_sizes_alone(data):
    few = ma.analyze(data, "group", only="genes", preparation=ma.Preparation(top=60))["genes"].table
    whole = ma.limma(data, "group").table.loc[few.index]
    assert (few["log2_fold_change"] - whole["log2_fold_change"]).abs().median() < 0.05


def test_an_unlabelled_sample_has_no_say(data):
    labels = data.samples["group"].where(data.samples.index != "s12")
    expected = ma.limma(data.take_samples(range(11)), "group").table
    pd.testing.assert_frame_equal(ma.limma(data, labels).table, expected)


def test_a_missing_count_is_left_out(data):
    X = data.X.copy()
    gene = X.sum().idxmax()
    X.loc["s1", gene] = np.nan
    row = ma.limma(X, data.samples["group"], scale="counts").table.loc[gene]
    assert row["n_samples"] == 11
    assert 0 < row["p_value"] <= 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X - 1, "negative"),
        (lambda X: X.clip(upper=1), "too few"),
        (lambda X: X * 0, "no counts"),
    ],
)
def test_what_are_no_usable_counts_is_refused(data, change, message):
    with pytest.raises(ma.InputError, match=message):
        ma.limma(change(data.X), data.samples["group"], scale="counts")


@pytest.mark.slow
def test_depth_alone_gives_no_findings():
    results = [ma.limma(null_counts(seed), "group") for seed in range(60)]
    assert sum(len(result.genes()) > 0 for result in results) <= 6
    p = pd.concat([result.table["p_value"] for result in results]).dropna()
    assert 0.04 < np.mean(p < 0.05) < 0.06


def test_pasilla_gives_rs_467_genes():
    counts = ma.read(public_file("formats/pasillaGenes.expression.txt"))
    result = ma.limma(counts, counts.X.index.str.startswith("treated"))
    assert (result.table["p_value"].count(), len(result.genes())) == (7695, 467)
