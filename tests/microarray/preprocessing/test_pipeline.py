import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_data import load
from sklearn.pipeline import Pipeline

import microarray as ma
from microarray.core.scale import UnknownScaleError
from microarray.preprocessing.pipeline import Preparation, Recipe, prepare

EVERYTHING = Preparation(
    floor=50, ceiling=9000, normalize="quantile", collapse="mean", min_fold=2, top=40, impute=True
)


def like(data, values):
    return ma.Dataset(pd.DataFrame(values, data.X.index, data.X.columns), data.samples, data.genes)


@pytest.fixture
def raw():
    rng = np.random.default_rng(0)
    values = np.exp2(rng.normal(9, 2, 200) + rng.normal(0, 0.5, (12, 200))) - 40
    values[rng.random(values.shape) < 0.03] = np.nan
    X = pd.DataFrame(values, [f"S{i}" for i in range(12)], [f"p{i}" for i in range(200)])
    return ma.Dataset(
        X, genes=pd.DataFrame({"symbol": [f"G{i // 2}" for i in range(200)]}, X.columns)
    )


def test_by_default_only_logs_are_taken_and_only_once(raw):
    once = prepare(raw)
    floor = once.steps[1]["floor"]
    assert_array_equal(once.dataset.X, np.log2(raw.X.clip(lower=floor)))
    assert_array_equal(once.unfloored.X, raw.X)
    assert once.unfloored_units == "linear"
    twice = prepare(once.dataset)
    assert_array_equal(twice.dataset.X, once.dataset.X)
    assert [step["step"] for step in twice.steps] == ["scale"]


@pytest.mark.parametrize("kind", [lambda d: d.X, lambda d: d.X.to_numpy(), ma.Dataset.to_anndata])
def test_any_kind_of_thing_can_be_prepared(raw, kind):
    pytest.importorskip("anndata")
    assert_array_equal(prepare(kind(raw)).dataset.X, prepare(raw).dataset.X)


def test_an_unclear_scale_is_asked_for(raw):
    unclear = like(raw, np.random.default_rng(0).integers(0, 12, raw.X.shape))
    with pytest.raises(UnknownScaleError, match="--scale"):
        prepare(unclear)
    assert_allclose(prepare(unclear, Preparation(scale="ln")).dataset.X, unclear.X / np.log(2))


def test_the_whole_equals_its_steps(raw):
    logs = ma.quantile_normalize(ma.log2(raw, floor=50, ceiling=9000))
    expected = ma.impute(ma.filter_genes(ma.collapse(logs, method="mean"), min_fold=2, top=40))
    prepared = prepare(raw, EVERYTHING)
    pd.testing.assert_frame_equal(prepared.dataset.X, expected.X)
    assert prepared.unfloored.X.columns.equals(expected.X.columns)
    steps = [step["step"] for step in json.loads(json.dumps(prepared.steps))]
    assert steps == ["scale", "log2", "normalize", "collapse", "filter", "impute"]


@pytest.mark.parametrize("options", [Preparation(), EVERYTHING])
def test_a_stored_recipe_treats_one_sample_as_training_did(raw, options):
    prepared = prepare(raw, options)
    recipe = Recipe.from_json(json.loads(json.dumps(prepared.recipe.to_json(), allow_nan=False)))
    for row in range(12):
        alone = recipe.apply(raw.take_samples([row]).take_genes(np.arange(200)[::-1]))
        assert_allclose(alone.X, prepared.dataset.X.iloc[[row]])
        assert alone.X.columns.equals(prepared.dataset.X.columns)


def test_pipeline_and_recipe_agree_on_new_samples(raw):
    training, new = raw.take_samples(range(8)), raw.take_samples(range(8, 12))
    pipeline = Pipeline(EVERYTHING.sklearn_steps(raw)).fit(training.X)
    expected = prepare(training, EVERYTHING).recipe.apply(new).X
    assert_allclose(pipeline.transform(new.X), expected)
    assert pipeline.get_feature_names_out().tolist() == expected.columns.tolist()


def test_another_scale_is_refused(raw):
    logs = prepare(raw).dataset
    for training, new in (raw, logs), (logs, raw), (logs, like(logs, logs.X * np.log(2))):
        with pytest.raises(ma.InputError, match=r"'S3' .* another scale"):
            prepare(training).recipe.apply(new.take_samples([3]))


def test_absent_genes(raw):
    with pytest.warns(UserWarning, match="lack 1 training gene: 'p0'"):
        assert prepare(raw).recipe.apply(raw.take_genes(range(1, 200))).X["p0"].isna().all()
    with pytest.raises(ma.InputError, match="too many"):
        prepare(raw, EVERYTHING).recipe.apply(raw.take_genes(range(100)))


def test_repeated_genes_are_not_matched_by_guess(raw):
    repeated = ma.Dataset(raw.X.rename(columns={"p1": "p0"}))
    recipe = prepare(repeated).recipe
    assert recipe.apply(repeated).X.shape == raw.X.shape
    with pytest.raises(ma.InputError, match="'p0' are repeated"):
        recipe.apply(repeated.take_genes(np.arange(200)[::-1]))


@pytest.mark.parametrize(
    "damage",
    [{"version": 4}, {"kept": [10**6]}, {"kept": []}, {"target": [1]}, {"logarithm": None}],
)
def test_a_damaged_recipe_is_refused(raw, damage):
    with pytest.raises(ma.InputError, match="can't be read"):
        Recipe.from_json(prepare(raw, EVERYTHING).recipe.to_json() | damage)


def test_golubs_filter_keeps_the_published_3571_genes():
    options = Preparation(floor=100, ceiling=16000, min_fold=5, min_range=500)
    assert prepare(load("golub"), options).dataset.X.shape == (72, 3571)


@pytest.mark.parametrize(
    "name", ["golub", "khan", "hedenfalk", "alon", "alizadeh", "spellman", "bittner", "chiaretti"]
)
def test_real_samples_pass_for_their_own_studys_scale_and_no_other(name):
    data = load(name)
    first = np.arange(len(data.X)) < len(data.X) / 2
    prepared, rest = prepare(data.take_samples(first)), data.take_samples(~first)
    logs = prepared.recipe.apply(rest)
    other = logs if prepared.scale == "linear" else like(rest, np.exp2(rest.X))
    with pytest.raises(ma.InputError, match="another scale"):
        prepared.recipe.apply(other)
