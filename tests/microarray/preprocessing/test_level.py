import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from public_data import load
from sklearn.pipeline import Pipeline

import microarray as ma
from microarray.preprocessing.pipeline import Recipe


def study(sizes=(10, 10), n_genes=2000, seed=0):
    """Normalised arrays without a true difference, and which of them are the second group."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(sum(sizes), n_genes)) * rng.uniform(0.15, 0.45, n_genes)
    return rng.normal(8, 1.8, n_genes) + noise, np.repeat([False, True], sizes)


def found(values, second, **options):
    ready = ma.prepare(values, ma.Preparation(**options), y=second).dataset
    return np.flatnonzero(ma.limma(ready, second, permutations=0).table["q_value"] < 0.01)


DISTORTIONS = {
    "brighter": lambda x: x + 0.4,
    "wider": lambda x: 8 + 1.15 * (x - 8),
    "with a background": lambda x: np.log2(2**x + 60),
}


@pytest.mark.parametrize("name", DISTORTIONS)
def test_a_distorted_group_gives_no_false_genes(name):
    values, second = study()
    values[second, :20] += 2
    values[second] = DISTORTIONS[name](values[second])
    assert len(found(values, second, normalize="none")) > 100
    genes = found(values, second)
    assert np.sum(genes < 20) >= 18
    assert np.sum(genes >= 20) <= 3


@pytest.mark.parametrize(
    ("sizes", "shift"), [((10, 10), 0.2), ((64, 64), 0.1), ((64, 64), 0.07), ((123, 5), 0.3)]
)
def test_a_slight_shift_of_a_whole_group_is_noticed(sizes, shift):
    values, second = study(sizes)
    assert ma.prepare(values + shift * second[:, None], y=second).levelled
    assert len(found(values + shift * second[:, None], second)) <= 1


def test_level_arrays_stay_exactly_as_they_are():
    values, second = study()
    prepared = ma.prepare(values, y=second)
    assert_array_equal(prepared.dataset.X, values)
    assert not prepared.uneven


@pytest.mark.parametrize("shift", [0, 0.5])
def test_many_genes_that_rise_are_not_taken_for_brightness(shift):
    values, second = study()
    values[second, :600] += 1.5
    values[second] += shift
    prepared = ma.prepare(values, y=second)
    assert prepared.levelled == bool(shift)
    change = prepared.dataset.X[second].mean() - prepared.dataset.X[~second].mean()
    assert_allclose([change[:600].mean(), change[600:].mean()], [1.5, 0], atol=0.02)


@pytest.mark.parametrize("n_genes", [120, 2000])
@pytest.mark.parametrize("shift", [0, 0.6])
@pytest.mark.parametrize("width", [0, 0.4, 0.8, 1.2])
def test_genes_that_are_brightest_because_they_change_keep_their_change(width, shift, n_genes):
    rng, second = np.random.default_rng(1), np.arange(40) % 2 == 1
    values = (
        rng.normal(8, 0.5, (40, n_genes)) + rng.normal(0, width, n_genes) + shift * second[:, None]
    )
    values[second, : n_genes // 8] += 4
    prepared = ma.prepare(values, y=second)
    assert prepared.levelled == bool(shift)
    change = prepared.dataset.X[second].mean() - prepared.dataset.X[~second].mean()
    assert change[: n_genes // 8].min() > 3


@pytest.mark.parametrize("floor_moves", [False, True])
def test_genes_at_a_floor_do_not_come_to_differ(floor_moves):
    values, second = study()
    shift = 0.6 * second[:, None]
    values = values.clip(7) + shift if floor_moves else (values + shift).clip(7)
    assert len(found(values, second)) <= 1


def test_missing_values_stay_and_do_not_bias():
    values, second = study()
    values[second] += 1
    values[0, values[0] < 8] = values[1] = values[:, 5] = np.nan
    levelled = ma.prepare(values).dataset.X
    assert_array_equal(levelled.isna(), np.isnan(values))
    assert (levelled - levelled.mean()).mean(axis=1).abs().max() < 0.1


def test_a_small_panel_is_levelled_only_when_asked():
    values, second = study(n_genes=40)
    values[second] += 1
    prepared = ma.prepare(values)
    assert_array_equal(prepared.dataset.X, values)
    assert "--normalize level" in prepared.notes[-1]
    assert len(found(values, second, normalize="level")) == 0


def test_a_small_panel_that_shifts_as_a_whole_is_asked_about():
    values, second = study(n_genes=40)
    values[second, :24] += 3
    assert_array_equal(ma.prepare(values, y=second).dataset.X, values)
    values[second] += 1
    with pytest.raises(ma.InputError, match=r"Nearly all 40 genes .* --normalize level"):
        ma.prepare(values, y=second)
    assert len(found(values, second, normalize="none")) == 40


def test_a_stored_recipe_and_a_pipeline_repeat_it():
    values, second = study(n_genes=300)
    X = pd.DataFrame(2 ** (values + second[:, None])).rename(columns=str)
    prepared = ma.prepare(X)
    recipe = Recipe.from_json(json.loads(json.dumps(prepared.recipe.to_json(), allow_nan=False)))
    assert_allclose(recipe.apply(X.iloc[[3]] * 3).X, prepared.dataset.X.iloc[[3]])
    assert_allclose(
        Pipeline(ma.Preparation().sklearn_steps(X)).fit_transform(X), prepared.dataset.X
    )


def test_the_answer_says_so():
    values, second = study(n_genes=300)
    data = ma.Dataset(pd.DataFrame(values + second[:, None]), pd.DataFrame({"group": second}))
    analysis = ma.analyze(data, "group", only="genes")
    assert analysis.top_genes.empty
    assert "were normalised" in repr(analysis)
    assert "0 genes, against 300 with --normalize none" in analysis.sections["genes"].answer
    assert analysis.summary["preparation"][-1]["method"] == "level"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["golub", "alizadeh", "chiaretti", "khan", "hedenfalk", "bittner", "alon"]
)
def test_of_real_studies_only_the_unnormalised_are_levelled(name):
    assert ma.prepare(load(name), y="class").levelled == (name in ("bittner", "alon"))


def test_the_answer_is_silent_where_normalising_changes_little():
    values, second = study(n_genes=300)
    values[second, :40] += 3
    data = ma.Dataset(pd.DataFrame(values), pd.DataFrame({"group": second}))
    asked = ma.Preparation(normalize="level")
    analysis = ma.analyze(data, "group", only="genes", preparation=asked, fdr=0.001)
    assert "--normalize" not in analysis.sections["genes"].answer


def test_no_measured_value_is_overwritten_in_shallow_libraries():
    rng = np.random.default_rng(0)
    depths = np.geomspace(2e4, 2e6, 12)[:, None]
    reads = rng.poisson(depths * rng.lognormal(-8, 2, 400))
    values = np.log2(1 + np.where(reads, reads, np.nan) / depths * 1e6)
    values = values[:, (reads > 0).sum(axis=0) > 1]
    corrections = values - ma.level(values)
    # Every value, the least too, loses its array's smooth correction and no more.
    assert np.nanmax(abs(corrections)) < 1


def test_only_values_at_the_floor_end_at_it():
    values, second = study()
    values = (values + 0.6 * second[:, None]).clip(7)
    assert_array_equal(ma.level(values) == 7, values == 7)


def test_a_recipe_of_version_2_still_clips_to_its_floor():
    values, second = study(n_genes=300)
    X = pd.DataFrame((values + second[:, None]).clip(7)).rename(columns=str)
    prepared = ma.prepare(X)
    stored = prepared.recipe.to_json() | {"version": 2}
    del stored["level"]["clips"]
    assert prepared.dataset.X.min(axis=None) < 7
    assert_allclose(Recipe.from_json(stored).apply(X).X, prepared.dataset.X.clip(7))


@pytest.mark.parametrize("kind", ["as it is", "z-scores", "most variable", "uneven", "brighter"])
def test_modest_changes_in_one_direction_are_not_taken_for_brightness(kind):
    """Four genes in ten rise, by about as much as the noise."""
    outcomes = []
    for seed in range(3):
        rng, (values, second) = np.random.default_rng(seed), study((15, 15), seed=seed)
        true = np.arange(2000) < 800
        values[second] += true * rng.gamma(4, 0.12, 2000)
        if kind == "z-scores":
            values = (values - values.mean(axis=0)) / values.std(axis=0)
        elif kind == "most variable":
            kept = np.argsort(-values.std(axis=0))[:1400]
            values, true = values[:, kept], true[kept]
        best = true[found(values, second, normalize="none", scale="log2")].sum()
        values += {"uneven": rng.normal(0, 0.4, (30, 1)), "brighter": 0.3 * second[:, None]}.get(
            kind, 0
        )
        is_true = true[found(values, second, scale="log2")]
        outcomes.append([1 - is_true.mean(), is_true.sum() / best])
    false_share, power = np.mean(outcomes, axis=0)
    assert false_share < 0.02
    assert power > 0.95


def test_p_values_are_calibrated_although_normalisation_sees_the_groups():
    p_values = []
    for seed in range(20):
        values, second = study((5, 5), 600, seed)
        values += np.random.default_rng(seed).normal(0, 0.4, (10, 1))
        prepared = ma.prepare(values, ma.Preparation(scale="log2"), y=second)
        assert prepared.levelled
        p_values.append(ma.limma(prepared.dataset, second, permutations=0).table["p_value"])
    assert 0.04 < np.mean(np.array(p_values) < 0.05) < 0.06


def test_ratios_are_only_shifted():
    rng = np.random.default_rng(0)
    response = np.linspace(0.2, 2, 12)[:, None] * rng.normal(0, 1, 1000)
    values = response + rng.normal(0, 0.1, response.shape)
    assert_allclose((values - ma.level(values)).std(axis=1), 0, atol=1e-12)


def test_a_pipeline_decides_from_its_training_samples_and_their_groups():
    values, second = study((20, 20), 500)
    steps = Pipeline(ma.Preparation(scale="log2").sklearn_steps(values))
    assert_array_equal(steps.fit_transform(values, second), values)
    values[second] += 0.12
    assert_array_equal(steps.fit_transform(values), values)
    prepared = ma.prepare(values, y=second)
    assert prepared.levelled
    assert_allclose(steps.fit(values, second).transform(values), prepared.dataset.X)


def test_a_large_shift_is_removed_although_most_genes_change():
    values, second = study((3, 3), 1000)
    values[second] += np.random.default_rng(0).laplace(0, 2, 1000) - 0.9
    values = ma.prepare(values, ma.Preparation(scale="log2"), y=second).dataset.X
    assert abs((values[second].mean() - values[~second].mean()).median()) < 0.3


def test_labels_without_replicates_count_as_none():
    values, second = study(n_genes=300)
    values[second] += 1
    assert_array_equal(ma.Leveller().fit_transform(values, np.arange(20.0)), ma.level(values))
