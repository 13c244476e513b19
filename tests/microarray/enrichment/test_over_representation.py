from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import microarray as ma

UNIVERSE = [f"G{i}" for i in range(300)]
SETS = {
    f"set{start}": [*UNIVERSE[start : start + 20 + start // 10], "not measured"]
    for start in range(0, 250, 10)
}


def test_p_values_are_the_hypergeometric_tail_within_the_measured_genes():
    genes = UNIVERSE[5:40] + UNIVERSE[100:280:9]
    table = ma.over_representation(genes + genes[:3], SETS, universe=UNIVERSE)
    for name, row in table.iterrows():
        size, k, n = len(SETS[name]) - 1, len(set(SETS[name]) & set(genes)), len(genes)
        assert (row["n_genes"], row["overlap"]) == (size, k)
        assert row["genes"].split(", ")[:k] == [g for g in SETS[name] if g in genes]
        assert row["expected"] == pytest.approx(size * n / 300)
        ways = sum(comb(size, i) * comb(300 - size, n - i) for i in range(k, size + 1))
        assert_allclose(
            row["p_value"], [ways / comb(300, n), stats.hypergeom.sf(k - 1, 300, size, n)]
        )
    assert table["p_value"].is_monotonic_increasing
    assert_allclose(table["q_value"], stats.false_discovery_control(table["p_value"]))


def test_random_lists_are_calibrated():
    rng = np.random.default_rng(0)
    lists = (rng.choice(UNIVERSE, 60, replace=False) for _ in range(40))
    p = pd.concat(ma.over_representation(genes, SETS, universe=UNIVERSE) for genes in lists)
    assert 0.01 < (p["p_value"] <= 0.05).mean() < 0.06


def test_probes_are_matched_through_a_datasets_symbols():
    X = pd.DataFrame(np.zeros((2, 601)), columns=[f"p{i}" for i in range(601)])
    data = ma.Dataset(X, genes=pd.DataFrame({"symbol": [*UNIVERSE, *UNIVERSE, None]}, X.columns))
    expected = ma.over_representation(UNIVERSE[:15], SETS, universe=UNIVERSE)
    probes = data.genes.iloc[[*range(15), 300, 301, 600]]
    for genes in UNIVERSE[:15], probes.index, probes:
        pd.testing.assert_frame_equal(ma.over_representation(genes, SETS, universe=data), expected)


def test_genes_outside_the_universe():
    with pytest.warns(UserWarning, match="Left out 1 gene of the list"):
        table = ma.over_representation(["G1", "not measured"], SETS, universe=UNIVERSE)
    assert table["overlap"].max() == 1
    with pytest.raises(ma.InputError, match="The universe has none"):
        ma.over_representation(["g-1"], SETS, universe=UNIVERSE)
    assert (ma.over_representation([], SETS, universe=UNIVERSE)["p_value"] == 1).all()


@pytest.mark.parametrize("n_listed", [1, 150, 290, 300])
def test_tails_are_exact_where_the_list_or_a_set_is_most_of_the_universe(n_listed):
    sets = {f"{size} at {at}": UNIVERSE[at : at + size] for size in (10, 150, 295) for at in (0, 5)}
    table = ma.over_representation(UNIVERSE[:n_listed], sets, universe=UNIVERSE)
    for size, overlap, p in table[["n_genes", "overlap", "p_value"]].itertuples(index=False):
        draws = range(overlap, min(size, n_listed) + 1)
        ways = sum(comb(size, k) * comb(300 - size, n_listed - k) for k in draws)
        assert p == pytest.approx(ways / comb(300, n_listed), rel=1e-11, abs=0)


def test_repeated_padded_and_missing_names_change_nothing():
    untidy = {name: [None, *genes, f" {genes[0]} ", np.nan] for name, genes in SETS.items()}
    universe = [*UNIVERSE, " G1", "", "---", None]
    pd.testing.assert_frame_equal(
        ma.over_representation(UNIVERSE[:40], untidy, universe=universe),
        ma.over_representation(UNIVERSE[:40], SETS, universe=UNIVERSE),
    )
