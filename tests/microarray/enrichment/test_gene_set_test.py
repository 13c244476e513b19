from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import microarray as ma

REFERENCE = Path(__file__).parents[2] / "reference" / "enrichment"


def blocks(n_sets, size=15):
    return {f"set{s + 1}": [f"g{s * size + g + 1}" for g in range(size)] for s in range(n_sets)}


def frozen():
    return ma.read(REFERENCE / "values.tsv", samples=REFERENCE / "samples.tsv")


def study(values, **columns):
    X = pd.DataFrame(values, columns=[f"g{g + 1}" for g in range(values.shape[1])])
    X.index = [f"s{i}" for i in range(len(X))]
    return ma.Dataset(X, pd.DataFrame(columns, X.index))


def correlated(rng, n_samples, n_sets, size=15):
    """Genes of unequal variance, with a correlation of 0.3 inside each set."""
    shared = np.repeat(rng.normal(size=(n_samples, n_sets)), size, axis=1)
    noise = 0.3**0.5 * shared + 0.7**0.5 * rng.normal(size=shared.shape)
    return noise * np.sqrt(1 / rng.chisquare(4, n_sets * size))


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("contrast", {"y": "class", "contrast": ("b", "a")}),
        ("adjusted", {"y": "class", "contrast": ("b", "a"), "batch": "batch", "covariates": "age"}),
        ("adjusted", {"formula": "~ age + batch + class", "contrast": ("b", "a")}),
        ("slope", {"y": "age"}),
    ],
)
def test_p_values_are_simes_of_limmas_fry(case, options):
    fry = pd.read_csv(REFERENCE / "fry.tsv", sep="\t").query("case == @case").set_index("set")
    table = ma.gene_set_test(frozen(), sets=blocks(8), **options).table.loc[fry.index]
    both = fry[["plain", "standardised"]]
    assert_allclose(table["p_value"], np.minimum(2 * both.min(axis=1), both.max(axis=1)), 1e-8)
    assert_allclose(table["q_value"], stats.false_discovery_control(table["p_value"]))
    clear = fry["plain"] < 0.3
    assert table["direction"][clear].equals(fry["direction"][clear])


@pytest.mark.parametrize("n_groups", [2, 3])
def test_p_values_are_shares_of_random_rotations(n_groups):
    # With genes of one length, both sums are the same, so one p-value can be counted.
    rng, codes = np.random.default_rng(n_groups), np.arange(6) % n_groups
    values = correlated(rng, 6, 4) + 0.3 * codes[:, None]
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    sums = values.reshape(6, 4, 15).sum(axis=2)
    away_from_mean = np.linalg.svd(np.ones((1, 6)))[2][1:]
    turns = stats.ortho_group.rvs(5, 10_000, random_state=rng)
    rotated = away_from_mean.T @ turns @ away_from_mean @ sums

    def f(sums):
        return stats.f_oneway(*(sums[..., codes == k, :] for k in range(n_groups)), axis=-2)[0]

    table = ma.gene_set_test(study(values), ["abc"[c] for c in codes], blocks(4)).table
    assert_allclose(table["p_value"].sort_index(), (f(rotated) >= f(sums)).mean(axis=0), atol=0.015)


def null_design(kind, rng):
    n, n_sets = (6 if kind in ("3 v 3", "counts") else 12), 600
    values, groups = correlated(rng, n, n_sets) + 8, np.repeat(["a", "b"], n // 2)
    options, columns = {}, {}
    if kind == "three groups":
        groups = np.repeat(list("abc"), 4)
    elif kind == "missing values":
        values[rng.random(values.shape) < 0.15] = np.nan
    elif kind == "weights":
        weights = rng.uniform(0.2, 1, values.shape) * np.where(groups == "a", 1, 5)[:, None]
        values, options = 8 + (values - 8) / np.sqrt(weights), {"weights": weights}
    elif kind in ("nested subjects", "crossed subjects"):
        subjects = np.arange(n) // 2 if kind == "nested subjects" else np.arange(n) % 6
        # A subject moves a whole set, so a set's sum is more correlated than any of its genes.
        values += 0.3 * np.repeat(rng.normal(size=(6, n_sets)), 15, axis=1)[subjects]
        options, columns = {"subject": "patient"}, {"patient": [f"p{s}" for s in subjects]}
    elif kind == "subjects in one group or both":
        subjects, groups = np.arange(n) // 2, list("aaababbbbbaa")
        values += 0.3 * np.repeat(rng.normal(size=(6, n_sets)), 15, axis=1)[subjects]
        options, columns = {"subject": "patient"}, {"patient": [f"p{s}" for s in subjects]}
    elif kind == "counts":
        depth = np.array([1, 1, 2, 3, 4, 5])[:, None]
        means = depth * rng.lognormal(4, 1, values.shape[1]) * 2 ** (0.5 * (values - 8))
        values, options = rng.poisson(means).astype(float), {"scale": "counts"}
    return study(values, group=groups, **columns), blocks(n_sets), options


@pytest.mark.parametrize(
    "kind",
    [
        *("3 v 3", "three groups", "missing values", "weights"),
        *("nested subjects", "crossed subjects", "subjects in one group or both", "counts"),
    ],
)
def test_p_values_are_calibrated_where_genes_are_correlated(kind):
    data, sets, options = null_design(kind, np.random.default_rng(0))
    p = ma.gene_set_test(data, "group", sets, **options).table["p_value"]
    assert len(p) > 550
    assert 0.02 < (p <= 0.05).mean() < 0.075
    assert (p <= 0.01).mean() < 0.022
    assert 0.38 < (p <= 0.5).mean() < 0.56


def planted():
    rng = np.random.default_rng(1)
    values = 8 + rng.normal(size=(6, 600)) * np.sqrt(1 / rng.chisquare(4, 600))
    values[3:, :15] += 2
    values[3:, 15:20] -= 9
    return study(values, group=list("aaabbb"))


def test_changed_sets_and_their_drivers_are_found_at_3_against_3():
    result = ma.gene_set_test(planted(), "group", blocks(40))
    assert result.sets()["direction"].to_dict() == {"set1": "up", "set2": "down"}
    assert result.table.loc["set1", "log2_fold_change"] == pytest.approx(2, abs=0.3)
    genes = result.genes("set2")
    assert set(genes.index[:5]) == {"g16", "g17", "g18", "g19", "g20"}
    assert genes["drives"].iloc[:5].all()
    assert genes["drives"].sum() < 9
    assert result.drivers(5)["set2"] == ", ".join(genes.index[:5])
    turned = ma.gene_set_test(planted(), "group", blocks(40), reference="b")
    assert turned.sets()["direction"].to_dict() == {"set1": "down", "set2": "up"}


def test_the_order_of_samples_and_genes_does_not_matter():
    data, rng = planted(), np.random.default_rng(0)
    mixed = data.take_samples(rng.permutation(6)).take_genes(rng.permutation(600))
    pd.testing.assert_frame_equal(
        *(ma.gene_set_test(d, "group", blocks(40)).table for d in (data, mixed))
    )


def test_equal_weights_change_nothing():
    tables = [
        ma.gene_set_test(frozen(), "class", blocks(8), **options).table
        for options in ({}, {"weights": np.full((12, 120), 3.0)})
    ]
    pd.testing.assert_frame_equal(*tables, rtol=1e-6)


def test_each_of_several_contrasts_has_its_result():
    results = ma.gene_set_test(frozen(), "class", blocks(8), contrast="pairwise")
    assert list(results) == ["b - a", "c - a", "c - b"]
    alone = ma.gene_set_test(frozen(), "class", blocks(8), contrast=("c", "b"))
    pd.testing.assert_frame_equal(results["c - b"].table, alone.table)


def test_a_gene_counts_once_however_many_probes_it_has():
    data = planted()
    dim = (data.X.iloc[::-1, :1].set_axis(data.X.index) - 3).add_prefix("dim_")
    X = pd.concat([data.X.add_prefix("probe_"), dim, dim.add_prefix("both_")], axis=1)
    symbols = pd.DataFrame({"symbol": [*data.X, "g1", "g1 /// g2"]}, X.columns)
    result = ma.gene_set_test(ma.Dataset(X, data.samples, symbols), "group", blocks(40))
    plain = ma.gene_set_test(data, "group", blocks(40))
    assert_allclose(result.table["p_value"], plain.table["p_value"])
    assert result.genes("set1").loc["probe_g1", "symbol"] == "g1"


def test_no_probe_is_chosen_for_its_mean_where_the_mean_is_tested():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 3000)))
    symbols = pd.DataFrame({"symbol": [f"g{probe % 600 + 1}" for probe in X]})
    result = ma.gene_set_test(ma.Dataset(X, genes=symbols), sets=blocks(40))
    assert 0.25 < (result.table["direction"] == "up").mean() < 0.75


def test_constant_and_empty_genes_are_not_measured():
    data = planted()
    data.X["g1"], data.X["g2"] = 5.0, np.nan
    assert ma.gene_set_test(data, "group", blocks(40)).table.loc["set1", "n_genes"] == 13


def test_redundant_sets_fold_under_the_best():
    sets = blocks(40)
    sets["copy"] = sets["set1"][:12] + sets["set9"][:3]
    similar = ma.gene_set_test(planted(), "group", sets).sets()["similar_to"]
    assert similar.dropna().to_dict() == {"copy": "set1"}


@pytest.mark.parametrize(("case", "y"), [("contrast", "class"), ("slope", "age")])
def test_competitive_p_values_are_cameras(case, y):
    camera = pd.read_csv(REFERENCE / "camera.tsv", sep="\t").query("case == @case").set_index("set")
    options = {"contrast": ("b", "a")} if y == "class" else {}
    table = ma.gene_set_test(frozen(), y, blocks(8), **options).table.loc[camera.index]
    assert_allclose(table["competitive_p_value"], camera["p_value"], rtol=1e-4)


@pytest.mark.parametrize("groups", ["ab", "abc"])
def test_random_sets_are_no_findings_where_many_genes_change(groups):
    rng, codes = np.random.default_rng(0), np.arange(30) % len(groups)
    effects = rng.normal(size=3000) * (rng.random(3000) < 0.33)
    data = study(8 + 0.5 * rng.normal(size=(30, 3000)) + np.outer(codes, effects))
    sets = {i: rng.choice(data.X.columns, rng.integers(10, 60), False) for i in range(1000)}
    result = ma.gene_set_test(data, [groups[code] for code in codes], sets)
    assert (result.table["q_value"] <= 0.05).mean() > 0.3
    assert 0.01 < (result.table["competitive_p_value"] <= 0.05).mean() < 0.06
    assert len(result.sets()) <= 10


def test_a_set_that_changes_less_than_the_others_is_no_finding():
    values = np.random.default_rng(0).normal(8, 0.3, (12, 600))
    values[6:] += np.where(np.arange(600) < 15, 0.5, 2)
    result = ma.gene_set_test(study(values), list("aaaaaabbbbbb"), blocks(40))
    assert (result.table.loc["set1", ["q_value", "competitive_p_value"]] < 0.001).all()
    assert "set1" not in result.sets().index


def test_the_demos_first_sets_are_about_t_and_b_cells():
    best = ma.gene_set_test(ma.datasets.chiaretti(), "class").sets(top=5)
    assert best.index.str.contains("T cell|B cell|MHC class II|antigen processing").all()
    assert [*(best["direction"] == "up")] == [*best.index.str.contains("T cell")]
