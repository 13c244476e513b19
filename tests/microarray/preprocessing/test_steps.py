from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import microarray as ma

REFERENCE = Path(__file__).parents[2] / "reference" / "files"


def from_r(name):
    return pd.read_csv(REFERENCE / f"{name}.tsv", sep="\t", header=None).to_numpy(float).T


@pytest.mark.parametrize("name", ["tied", "missing"])
def test_quantile_normalisation_equals_limma(name):
    assert_allclose(ma.quantile_normalize(from_r(name)), from_r(f"{name}_normalized"), rtol=1e-12)


def test_normalisation_ignores_an_empty_sample_and_the_cores():
    values = np.random.default_rng(0).normal(size=(40, 3000))
    found = ma.quantile_normalize(np.vstack([values, np.full(3000, np.nan)]), n_jobs=2)
    assert np.isnan(found[-1]).all()
    assert_array_equal(found[:-1], ma.quantile_normalize(values, n_jobs=1))


def test_imputation_equals_impute_knn():
    assert_allclose(ma.impute(from_r("smooth"), k=5), from_r("smooth_imputed"), atol=1e-10)


def test_imputation_without_usable_neighbours():
    nan = np.nan
    found = ma.impute([[1, 5, nan], [3, 7, nan], [nan, nan, nan]])
    assert_array_equal(found, [[1, 5, 4], [3, 7, 4], [2, 6, 4]])


def test_log2_floors_noise_and_says_so():
    with pytest.warns(UserWarning, match="raised to a floor of 4"):
        found = ma.log2([[-9, -1, 0, 2, 4, 8, 256, 512, 1024]])
    assert found.tolist() == [[2, 2, 2, 2, 2, 3, 8, 9, 10]]


def test_one_zero_does_not_floor_a_quarter_of_the_values():
    values = np.linspace(0, 5000.5, 5000)[None]
    with pytest.warns(UserWarning, match="1 value"):
        assert_array_equal(ma.log2(values)[:, 1:], np.log2(values[:, 1:]))


def test_log2_never_logs_twice():
    logs = ma.log2(np.random.default_rng(0).lognormal(6, 1, (5, 100)))
    with pytest.raises(ma.InputError, match="logarithms already"):
        ma.log2(logs)
    assert_array_equal(ma.log2(logs, scale="log2"), logs)
    assert_allclose(ma.log2(logs * np.log10(2), scale="log10"), logs)


def test_function_and_transformer_agree_on_counts():
    counts = np.array([[0, 300, 700], [0, 900, 2100]])
    assert_array_equal(ma.Log2().fit_transform(counts), ma.log2(counts, scale="counts"))
    assert ma.Log2().fit(counts).logarithm_.scale == "counts"


def test_counts_lose_their_depth():
    with pytest.warns(UserWarning, match="library size, 2,000"):
        found = ma.log2([[0, 300, 700], [0, 900, 2100]])
    assert_allclose(found, np.log2([[1, 601, 1401]] * 2))


@pytest.mark.parametrize(
    "options", [{"floor": 0}, {"floor": np.nan}, {"floor": 5, "ceiling": 5}, {"scale": "log"}]
)
def test_log2_checks_its_options(options):
    with pytest.raises(ma.InputError, match=list(options)[-1]):
        ma.log2([[100, 2000]], **options)


TABLE = pd.DataFrame(
    {
        "flat": [0.1, 0.1, 0.1],
        "narrow": [100, 200, 500],
        "wide": [100, 601, 300],
        "incomplete": [np.nan, 1000, 3000],
        "empty": np.nan,
    }
)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, list(TABLE)),
        ({"min_sd": 0}, ["narrow", "wide", "incomplete"]),
        ({"min_sd": 250}, ["wide", "incomplete"]),
        ({"min_range": 400}, ["wide", "incomplete"]),
        ({"min_fold": 5}, ["wide"]),
        ({"max_missing": 1 / 3}, ["flat", "narrow", "wide", "incomplete"]),
        ({"top": 2}, ["wide", "incomplete"]),
        ({"top": 2, "max_missing": 0}, ["narrow", "wide"]),
    ],
)
def test_filters(options, kept):
    pd.testing.assert_frame_equal(ma.filter_genes(TABLE, **options), TABLE[kept].astype(float))


def test_a_fold_is_the_same_on_any_scale():
    assert list(ma.filter_genes(np.log(TABLE), min_fold=5, scale="ln")) == ["wide"]


def test_filters_that_leave_nothing_say_so():
    with pytest.raises(ma.InputError, match="No gene has a range above 9000"):
        ma.filter_genes(TABLE, min_range=9000)


@pytest.fixture
def probes():
    X = pd.DataFrame([[1, 9, 4, 5, 6, 7, 1], [3, 9, np.nan, 5, 6, 7, 1]], columns=list("abcdefg"))
    symbols = ["B", "A", "B", None, "A /// B", "---", "B///B"]
    return ma.Dataset(X, genes=pd.DataFrame({"symbol": symbols, "probe": X.columns}, X.columns))


@pytest.mark.parametrize(
    ("method", "expected"), [("max_mean", [4, np.nan]), ("mean", [2, 2]), ("median", [1, 2])]
)
def test_collapse(probes, method, expected):
    genes = ma.collapse(probes, method=method)
    assert_array_equal(genes.X["B"], expected)
    assert genes.genes["probe"].to_dict() == {"B": "c", "A": "b"}


def test_collapse_matches_a_mapping_by_name(probes):
    assert list(ma.collapse(probes.X, probes.genes["symbol"].iloc[::-1])) == ["B", "A"]
    with pytest.raises(ma.InputError, match="--platform"):
        ma.collapse(probes.X)


STEPS = [
    ma.log2,
    ma.level,
    ma.standardize,
    ma.quantile_normalize,
    ma.impute,
    lambda X: ma.filter_genes(X, top=2),
    lambda X: ma.collapse(X, ["A", "B", "A", "C"]),
]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("kind", ["frame", "dataset", "anndata"])
def test_steps_return_their_inputs_kind_and_leave_it_alone(step, kind):
    values = np.array([[200.5, 30, 4000, 7], [100, np.nan, 900, 8], [300, 50, 2000, 9]])
    frame = pd.DataFrame(values.copy(), index=list("xyz"), columns=list("abcd"))
    X = frame if kind == "frame" else ma.Dataset(frame)
    if kind == "anndata":
        pytest.importorskip("anndata")
        X = X.to_anndata()
    result = step(X)
    assert type(result) is type(X)
    assert_array_equal(getattr(result, "X", result), step(values))
    assert_array_equal(getattr(X, "X", X), values)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "step",
    [
        ma.Log2(floor=0.1, scale="linear"),
        ma.Leveller(),
        ma.QuantileNormalizer(),
        ma.GeneFilter(top=2),
        ma.Imputer(),
    ],
)
def test_transformers_follow_scikit_learn(step):
    check_estimator(step)


@pytest.mark.parametrize("centre", [-1, 0.5, 2, 4])
@pytest.mark.parametrize("order", ["random", "rising", "periodic"])
def test_as_many_positive_values_are_floored_as_there_are_others(centre, order):
    rng = np.random.default_rng(0)
    values = rng.normal(centre, 1, 200_004)
    if order != "random":
        values.sort()
    if order == "periodic":  # every 21st value is among the lowest
        values = values.reshape(21, -1).T.ravel()
    values[rng.random(len(values)) < 0.1] = np.nan
    positive = values[values > 0]
    share = min(0.25, np.sum(values <= 0) / len(positive))
    floor = ma.Log2(scale="linear").fit(values.reshape(4, -1)).floor_
    assert floor == np.quantile(positive, share, method="lower")


def test_transformers_check_names_and_infinite_values():
    X = pd.DataFrame(np.arange(12.0).reshape(4, 3) ** 2, columns=list("abc"))
    step = ma.GeneFilter(top=1).set_output(transform="pandas")
    assert step.fit_transform(X).columns.tolist() == ["c"]
    with pytest.raises(ValueError, match="feature names"):
        step.transform(X[["b", "a", "c"]])
    with pytest.raises(ValueError, match="infinity"):
        step.transform(X.replace(4.0, -np.inf))
