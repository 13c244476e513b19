"""What holds for every test alike."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import microarray as ma

TESTS = {
    "welch": ma.t_test,
    "pooled": partial(ma.t_test, equal_var=True),
    "wilcoxon": ma.wilcoxon,
    "limma": partial(ma.limma, scale="log2"),
    "robust": partial(ma.limma, scale="log2", robust=True, trend=True),
    "max_t": partial(ma.max_t, permutations=300, rng=0),
    "sam": partial(ma.sam, permutations=300, rng=0),
}
UNSIGNED = {"anova": ma.anova, "kruskal": ma.kruskal}
SAMPLES = [f"s{i}" for i in range(10)]
Y = pd.Series(list("aaaaabbbbb"), SAMPLES)
PAIR = pd.Series([*range(5), *range(5)], SAMPLES)


def run(name, *args, **options):
    result = (TESTS | UNSIGNED)[name](*args, **options)
    return getattr(result, "table", result)


def evidence(table):
    return table.filter(["p_value", "q_value", "fwer", "log_odds"])


def study(n_genes=80):
    rng = np.random.default_rng(0)
    values = rng.normal(7, rng.lognormal(-1, 0.5, n_genes), (10, n_genes))
    values[5:, 0] += 9
    values[1, 3::4] = np.nan
    return pd.DataFrame(values, SAMPLES).add_prefix("g")


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("options", [{}, {"pair": PAIR}])
def test_order_changes_nothing_and_the_reference_only_signs(name, options):
    table = run(name, study(), Y, **options)
    reordered = run(name, study().sample(frac=1, random_state=1), Y, **options)
    swapped = run(name, study(), Y, reference="b", **options)
    assert table["statistic"].iloc[0] > 0
    for other, sign in (reordered, 1), (swapped, -1):
        assert_allclose(sign * other["statistic"], table["statistic"], rtol=1e-7)
        assert_allclose(evidence(other), evidence(table), rtol=1e-7)


@pytest.mark.parametrize("name", TESTS | UNSIGNED)
def test_the_last_column_counts_the_samples_used(name):
    table = run(name, study(), Y.mask(Y.index == "s9"))
    assert table.columns[-1] == "n_samples"
    assert table["n_samples"].iloc[2:4].tolist() == [9, 8]


@pytest.mark.parametrize("test", [ma.t_test, partial(ma.fold_change, scale="log2")])
def test_a_sample_without_its_partner_is_not_counted(test):
    assert test(study(), Y, pair=PAIR)["n_samples"].iloc[2:4].tolist() == [10, 8]


@pytest.mark.parametrize("name", TESTS | UNSIGNED)
def test_untestable_genes_get_nan_and_change_no_other(name):
    padded = study().assign(flat=7.1, gone=np.nan, half=study()["g1"].where(Y == "a"))
    table, alone = run(name, padded, Y), run(name, study(), Y)
    assert table.index.equals(padded.columns)
    assert evidence(table.iloc[-3:]).isna().all(axis=None)
    assert_allclose(evidence(table.iloc[:-3]), evidence(alone), rtol=1e-9)
    nothing = run(name, padded.iloc[:, -3:], Y)
    assert nothing.columns.equals(table.columns)
    assert nothing["statistic"].isna().all()


@pytest.mark.parametrize("name", TESTS | UNSIGNED)
@pytest.mark.parametrize("n_genes", [1, 2, 3, 12])
def test_a_few_genes_give_the_usual_table(name, n_genes):
    table = run(name, study(n_genes), Y)
    assert table.columns.equals(run(name, study(), Y).columns)
    assert evidence(table).notna().all(axis=None)


@pytest.mark.parametrize("name", TESTS | UNSIGNED)
def test_a_split_without_noise_is_the_best_gene(name):
    table = run(name, study().assign(g0=np.where(Y == "a", 3.3, 12.1)), Y)
    assert table["statistic"].abs().idxmax() == "g0"
    assert 0 < evidence(table).iloc[0, 0] < 0.01


NOISE = np.random.default_rng(0).normal(size=(36, 4000))
NOISE *= np.sqrt(5 / np.random.default_rng(1).chisquare(5, 4000))
NOISE[np.random.default_rng(2).random(NOISE.shape) < 0.03] = np.nan
TWO, THREE, PAIRS = np.arange(36) % 2, np.arange(36) % 3, np.arange(36) // 2
WITH_P = [name for name in TESTS if name != "sam"]


@pytest.mark.parametrize(
    ("name", "y", "options"),
    [
        *((name, TWO, {}) for name in WITH_P),
        *((name, TWO, {"pair": PAIRS}) for name in ("welch", "wilcoxon", "limma", "max_t")),
        *((name, None, {}) for name in ("welch", "wilcoxon", "limma", "max_t")),
        *((name, THREE, {}) for name in ("anova", "kruskal", "limma", "robust", "max_t")),
        ("limma", THREE, {"contrast": (2, 1), "covariates": np.sqrt(PAIRS)}),
        ("limma", np.sqrt(PAIRS), {}),
    ],
)
def test_p_values_are_calibrated_on_noise(name, y, options):
    p = run(name, NOISE, y, **options)["p_value"]
    for level in 0.01, 0.05, 0.5:
        allowance = 3.5 * np.sqrt(level * (1 - level) / len(p))
        assert 0.85 * level - allowance < np.mean(p <= level) < level + allowance
