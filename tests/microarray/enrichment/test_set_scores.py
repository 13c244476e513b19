from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import microarray as ma

REFERENCE = Path(__file__).parents[2] / "reference" / "enrichment"
SETS = {f"set{s + 1}": [f"g{15 * s + g + 1}" for g in range(15)] for s in range(8)}


def frozen():
    return ma.read(REFERENCE / "values.tsv", samples=REFERENCE / "samples.tsv")


def test_scores_are_gsvas_over_the_number_of_genes():
    gsva = pd.read_csv(REFERENCE / "ssgsea.tsv", sep="\t", index_col=0).T
    assert len(gsva) > 1
    assert_allclose(120 * ma.score_sets(frozen(), SETS).X.loc[gsva.index], gsva, atol=1e-9)


def test_a_score_depends_only_on_the_order_within_its_sample():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(260, 240)).round(1)).add_prefix("probe")
    X = X.mask(rng.random(X.shape) < 0.1)
    symbols = pd.DataFrame({"symbol": [f"g{g % 120 + 1}" for g in range(240)]}, X.columns)
    together = ma.score_sets(ma.Dataset(X, genes=symbols), SETS).X
    for sample in 0, 259:
        highest = X.loc[sample].groupby(symbols["symbol"]).max().dropna()
        alone = ma.score_sets(2 ** highest.to_frame().T, SETS).X
        assert_allclose(alone.iloc[0], together.loc[sample])


def test_a_lower_ct_is_more_expression():
    cycles = ma.Dataset(35 - frozen().X, scale="ct")
    assert_allclose(ma.score_sets(cycles, SETS).X, ma.score_sets(frozen(), SETS).X)


def test_a_set_without_values_has_no_score():
    data = frozen()
    data.X.iloc[0, :15] = np.nan
    assert np.argwhere(ma.score_sets(data, SETS).X.isna()).tolist() == [[0, 0]]


def test_limma_cox_and_the_heat_map_take_the_scores():
    scores = ma.score_sets(frozen(), SETS)
    means = scores.X.groupby(scores.samples["class"]).mean()
    effects = ma.limma(scores, "class", contrast=("b", "a")).table["log2_fold_change"]
    assert_allclose(effects, means.loc["b"] - means.loc["a"])
    assert ma.cox(scores, time="age", event=[1] * 12)["p_value"].notna().all()
    assert ma.plot.heatmap(scores, "class").axes
    assert ma.prepare(scores, ma.Preparation(normalize="none")).dataset.X.equals(scores.X)
