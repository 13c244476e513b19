import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_data import load

import microarray as ma
from microarray.differential.compare import compare_methods


def study(*sizes, hits=10, seed=0, n_genes=200):
    rng = np.random.default_rng(seed)
    y = np.repeat(list("abcd")[: len(sizes)], sizes)
    values = rng.normal(7, 0.3 * np.sqrt(8 / rng.chisquare(8, n_genes)), (len(y), n_genes))
    values[y == "b", :hits] += 4
    values[0, 20:40] = np.nan
    sheet = {"y": y, "age": rng.uniform(20, 70, len(y)), "pair": np.arange(len(y)) % sizes[0]}
    return ma.Dataset(pd.DataFrame(values), pd.DataFrame(sheet))


@pytest.mark.parametrize(
    ("sizes", "options", "adjustment", "noted"),
    [
        ((10, 10), {}, "BH", set()),
        ((2, 2), {}, "BH", {"SAM", "TNoM"}),
        ((3, 3), {}, "BH", {"SAM", "TNoM"}),
        ((2, 4), {}, "checked BH", {"SAM", "TNoM"}),
        ((6, 6, 6), {}, "BH", set()),
        ((8, 8), {"pair": "pair"}, "BH", {"fold change", "TNoM"}),
        ((6, 6, 6), {"pair": "pair"}, "BH", {"fold change", "SAM", "TNoM"}),
        ((8, 8, 8), {"pair": "pair", "contrast": ("b", "c")}, "BH", {"fold change", "TNoM"}),
        ((10, 10), {"covariates": ["age"]}, "BH", {"fold change", "SAM", "TNoM"}),
        ((40, 4), {}, "permutations", set()),
        ((30, 4, 30), {}, "permutations", {"SAM", "TNoM"}),
        ((30, 4, 1), {"contrast": ("b", "a")}, "permutations", {"SAM", "TNoM"}),
        (
            (40, 4),
            {"covariates": ["age"]},
            "permutations",
            {"fold change", "SAM", "TNoM"},
        ),
        ((3, 3, 40), {"contrast": ("b", "a")}, "permutations", {"SAM", "TNoM"}),
        (
            (20, 4, 20),
            {"contrast": {"b": 1, "a": -0.5, "c": -0.5}},
            "permutations",
            {"SAM", "TNoM"},
        ),
    ],
)
def test_each_design_gets_limmas_list_and_its_genes(sizes, options, adjustment, noted):
    result = compare_methods(study(*sizes), "y", rng=0, **options)
    assert (result.method, result.limma.adjustment) == ("limma", adjustment)
    assert set(result.notes) == noted
    assert set(result.genes().index[:10]) == set(range(10))
    assert len(result.genes()) <= 13
    assert (result.table["higher_in"][:10] == "b").all()
    assert not result.too_small
    assert compare_methods(study(*sizes, hits=0), "y", rng=0, **options).method == "limma"


@pytest.mark.parametrize("method", ["SAM", "TNoM"])
def test_another_method_gives_the_list_unless_it_cannot_adjust(method):
    data = study(8, 20)
    result = compare_methods(data, "y", method=method.lower(), rng=0)
    assert result.method == method
    assert_array_equal(result.table["q_value"], result.table[f"{method.lower()}_q_value"])
    assert set(range(10)) <= set(result.genes(fwer=0.05, fold_change=2).index)
    beyond = compare_methods(data, "y", unfloored=2**data.X, method=method, fold_change=2, rng=0)
    assert beyond.genes().index.sort_values().tolist() == list(range(10))
    with pytest.raises(ma.InputError, match=f"{method} can't adjust for age"):
        compare_methods(data, "y", method=method, covariates=["age"])
    with pytest.raises(ma.InputError, match="only compares groups"):
        compare_methods(data, "age", method=method)


def test_an_f_tests_range_is_not_called_a_fold_change():
    data = study(5, 5, 5)
    data.X.loc[data.samples["y"] == "b", 0] -= 10
    for result in compare_methods(data, "y", rng=0), ma.limma(data, "y"), ma.fold_change(data, "y"):
        assert "log2_fold_change" not in result.table
        assert result.table["log2_range"][0] == pytest.approx(6, abs=0.6)
    assert "range" in ma.plot.volcano(ma.limma(data, "y")).get_xlabel()


def test_columns_are_each_methods_own():
    data = study(8, 9)
    floored = ma.Dataset(data.X.clip(lower=7), data.samples)
    table = compare_methods(floored, "y", unfloored=data, reference="b", rng=0).table
    linear = ma.limma(floored, "y", reference="b").table
    assert_allclose(table[["limma_t", "q_value"]], linear[["statistic", "q_value"]])
    assert_allclose(table["log2_fold_change"], table["mean_a"] - table["mean_b"], atol=1e-12)
    assert_allclose(table["sam_d"], -ma.sam(floored, "y", permutations=1).table["statistic"])
    assert_array_equal(table["tnom"], ma.tnom(data, "y")["tnom"])


def test_a_method_that_cannot_run_says_so():
    result = compare_methods(study(30, 1, 5), "y", contrast=("b", "a"), rng=0)
    assert result.sam is None
    assert result.notes["TNoM"].startswith("It could not run.")
    assert result.table[["sam_d", "tnom"]].isna().all(axis=None)


def test_nothing_found_is_too_small_only_in_a_small_study():
    assert compare_methods(study(3, 3, hits=0), "y", rng=0).too_small
    large = compare_methods(study(10, 10, hits=0, seed=1), "y", rng=0)
    assert large.genes().empty
    assert not large.too_small


def test_one_hit():
    assert compare_methods(study(3, 3, hits=1), "y", rng=0).genes().index.tolist() == [0]


def test_a_list_that_another_split_beats_is_withheld():
    data = study(3, 3, hits=0)
    data.X.iloc[[3, 4, 5], 0] += 3
    data.X.iloc[[0, 2, 4], 50:60] += 8
    result = compare_methods(data, "y", rng=0)
    assert len(result.limma.genes()) > 0
    assert result.genes().empty
    assert "withheld" in result.reason
    assert result.n_withheld == len(result.limma.genes())


def with_on_off_genes(n, hits, n_on_off, seed):
    """log2(TPM + 0.001), where the last genes are 0 in most samples."""
    rng = np.random.default_rng(seed)
    values = rng.normal(6, 0.3, (2 * n, 400 + n_on_off))
    values[n:, :hits] += 2
    on = rng.random((2 * n, n_on_off)) < 0.3
    values[:, 400:] = np.where(on, rng.normal(3, 2, on.shape), np.log2(0.001))
    return values, np.repeat(["a", "b"], n)


@pytest.mark.parametrize(("n", "n_on_off"), [(3, 45), (3, 200), (4, 45), (4, 300), (5, 300)])
def test_on_off_genes_do_not_hide_a_list(n, n_on_off):
    for seed in range(3):
        found = compare_methods(*with_on_off_genes(n, 20, n_on_off, seed), rng=0).genes()
        assert np.count_nonzero(found.index < 20) >= 15


@pytest.mark.slow
def test_on_off_genes_alone_rarely_give_a_list():
    studies = [with_on_off_genes(4, 0, 300, seed) for seed in range(60)]
    assert np.mean([len(ma.limma(*own, trend=False).genes()) > 0 for own in studies]) > 0.3
    results = [compare_methods(*own, rng=0) for own in studies]
    assert np.mean([len(result.genes()) > 0 for result in results]) <= 0.1


@pytest.mark.parametrize("sizes", [(300, 300), (500, 30)])
def test_lists_start_with_the_strongest_where_p_values_tie(sizes):
    y = np.repeat([0, 1], sizes)
    X = np.random.default_rng(0).normal(8, 0.1, (len(y), 30))
    X[:, :4] += np.outer(y, [4, 5, 7, 6])
    results = (
        ma.limma(X, y, scale="log2"),
        ma.sam(X, y, rng=0),
        compare_methods(X, y, rng=0),
        ma.overabundance(X, y, permutations=20, rng=0),
    )
    for result in results:
        assert result.genes().index[:4].tolist() == [2, 3, 1, 0]
    assert ma.plot.volcano(results[0], label=1).texts[0].get_text() == "2"


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"covariates": ["age"]}])
def test_uneven_groups_with_skewed_errors_rarely_give_a_list(options):
    limma_lists = lists = 0
    for seed in range(20):
        data = study(37, 3, hits=0, seed=seed, n_genes=100)
        skewed = ma.Dataset(np.exp(3 * (data.X - 7)), data.samples, scale="log2")
        result = compare_methods(skewed, "y", rng=seed, n_jobs=1, **options)
        limma_lists += (ma.adjust(result.limma.table["p_value"]) <= 0.05).any()
        lists += len(result.genes()) > 0
    assert lists <= 3
    assert limma_lists > 6


@pytest.mark.slow
def test_three_against_three_of_b_and_t_usually_finds_genes():
    data = load("chiaretti")
    draws = (data.samples.groupby("class").sample(3, random_state=seed) for seed in range(10))
    found = [len(compare_methods(data.X.loc[few.index], few["class"]).genes()) for few in draws]
    assert np.count_nonzero(found) > 5
