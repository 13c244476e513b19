import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.pipeline import make_pipeline

import microarray as ma
from microarray.classification.batch_effects import Cells, without_batches
from microarray.classification.folds import held_out_whole, permuted_labels
from microcore.centroids import fold_moments

# Each batch's samples of the two classes.
LAYOUTS = {
    "pairs": [(1, 1)] * 12,
    "uneven": [(13, 2), (2, 13)],
    "one class in some": [(8, 0), (6, 6), (0, 8)],
    "large and small": [(8, 3), (2, 7), (1, 1), (2, 0), (0, 2), (1, 2), (1, 0)],
}
MODEL = ma.ShrunkenCentroidsCV(6, cv=3)


def study(layout, seed, shift=0.0, spread=0.7):
    rng, counts = np.random.default_rng(seed), np.array(LAYOUTS[layout])
    y = np.repeat(np.tile([0, 1], len(counts)), counts.ravel())
    batch = np.repeat(np.arange(len(counts)), counts.sum(axis=1))
    X = rng.normal(size=(len(y), 60)) + rng.normal(0, spread, (len(counts), 60))[batch]
    return X + shift * np.outer(y, np.arange(60) < 10), y, batch


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_noise_is_at_chance(layout):
    results = []
    for seed in range(20):
        X, y, batch = study(layout, seed)
        test = {"cv": 3, "permutations": 4, "nested": False, "rng": seed, "n_jobs": 1}
        result = ma.evaluate(MODEL, X, y, batch=batch, **test)
        results.append([result.error, result.p_value <= 0.2])
    error, significant = np.mean(results, axis=0)
    assert error == pytest.approx(0.5, abs=0.1) and significant <= 0.35


@pytest.mark.parametrize("layout", LAYOUTS)
def test_true_classes_are_found(layout):
    X, y, batch = study(layout, 0, shift=4)
    result = ma.evaluate(MODEL, X, y, batch=batch, cv=4, permutations=19, nested=False, rng=0)
    assert result.error <= 0.08 and result.p_value <= 0.1


def test_large_effects_are_removed_after_the_logarithm():
    X, y, batch = study("uneven", 0, shift=3, spread=8)
    model = make_pipeline(ma.Log2(scale="linear", floor=1e-20), ma.SVM(C=1))
    result = ma.evaluate(model, 2**X, y, batch=batch, cv=4, permutations=4, rng=0)
    assert result.error <= 0.08 and result.p_value == 1 / 5
    assert result.uncorrected_error > result.error


def test_errors_are_averaged_over_the_cells():
    X, y, batch = study("uneven", 1)
    result = ma.evaluate(MODEL, X, y, batch=batch, rng=0)
    assert result.error == pytest.approx(result.sample_errors.groupby([y, batch]).mean().mean())
    assert result.baseline == pytest.approx(0.5)
    weights = np.where(y == batch, 1 / 13, 1 / 2)
    auc = metrics.roc_auc_score(y, result.probabilities[1], sample_weight=weights)
    assert result.roc()[1].auc == pytest.approx(auc)


def test_large_effects_are_those_of_the_training_samples():
    X, y, batch = study("uneven", 0, spread=1e5)
    train = np.arange(len(y)) % 3 > 0
    X[1, 0] = np.nan
    shifts = X - without_batches(X, y, batch, train)
    for gene in 0, 1:
        rows = train & ~np.isnan(X[:, gene])
        design = np.column_stack([np.ones(len(y)), y, batch])[rows]
        effect = np.linalg.lstsq(design, X[rows, gene])[0][2]
        assert_allclose(shifts[2:, gene], effect * (batch[2:] - batch[train].mean()))


def test_effects_are_shrunken_as_by_an_oracle_that_knows_their_spread():
    rng, y, batch = np.random.default_rng(0), *study("uneven", 0)[1:]
    true, X = rng.normal(0, 0.4, 5000), rng.normal(size=(len(y), 5000))
    X += np.outer(batch, true)
    shifts = X - without_batches(X, y, batch)
    design = np.column_stack([np.ones(len(y)), y, batch])
    plain, noise = np.linalg.lstsq(design, X)[0][2], np.linalg.inv(design.T @ design)[2, 2]
    estimates = shifts[-1] - shifts[0], plain * 0.16 / (0.16 + noise), plain
    ours, oracle, unshrunken = (np.mean((estimate - true) ** 2) for estimate in estimates)
    assert ours < 1.2 * oracle < unshrunken / 2


def test_small_batches_stay_whole_unless_a_subject_leaves_them():
    batches = np.array([0, 0, 1, 1, 2, 2, 3, 3, 3, 3])
    groups, corrected = held_out_whole(batches, np.array([0, 1, 2, 3, 4, 5, 5, 6, 7, 8]))
    assert groups.tolist() == [1, 1, 0, 0, 2, 3, 3, 4, 5, 6]
    assert corrected.tolist() == [0, 0, 0, 0, 1, 1, 2, 2, 2, 2]


def test_labels_move_only_within_batches():
    _, y, batch = study("large and small", 0)
    drawn = permuted_labels(y, None, batch, [], 50, 0).draw(range(50))
    members = np.eye(batch.max() + 1)[batch]
    assert (drawn @ members == y @ members).all() and len(np.unique(drawn, axis=0)) > 45


def test_batches_that_are_the_classes_are_refused():
    X, y, _ = study("pairs", 0)
    with pytest.raises(ma.InputError, match="confounded with the classes"):
        ma.evaluate(MODEL, X, y, batch=y + 2 * (np.arange(24) < 12))


@pytest.mark.parametrize("layout", ["pairs", "uneven"])
def test_the_report_learns_everything_inside_the_folds(layout):
    X, y, batch = study(layout, 0, shift=1)
    data = ma.Dataset(pd.DataFrame(X + 8), pd.DataFrame({"y": y, "batch": batch}), scale="log2")
    options = ma.Preparation(top=20, normalize="quantile")
    result = ma.analyze(data, "y", batch="batch", preparation=options, only="classifier")
    model = make_pipeline(
        ma.QuantileNormalizer(), ma.GeneFilter(top=20, scale="log2"), ma.ShrunkenCentroidsCV()
    )
    expected = ma.evaluate(model, data, "y", batch="batch", rng=0)
    pd.testing.assert_frame_equal(result["classifier"].table, expected.table)


def test_the_report_does_not_classify_by_genes_with_few_reads():
    rng, y = np.random.default_rng(0), np.repeat(["deep", "shallow"], 12)
    means = np.outer(np.where(y == "deep", 3, 1), np.r_[np.full(400, 500), np.full(100, 0.4)])
    data = ma.Dataset(pd.DataFrame(rng.poisson(means)), pd.DataFrame({"y": y}), scale="counts")
    result = ma.analyze(data, "y", only="classifier")["classifier"]
    assert not result.gene_frequency.iloc[400:].any()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folds_moments_from_its_cells_are_those_of_the_corrected_samples(layout):
    X, y, batch = study(layout, 0, shift=1)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = X[y == 0, 0] = X[:, 1] = np.nan
    train = np.flatnonzero(np.arange(len(y)) % 5)
    cells = Cells.of(X, y, batch, train)
    corrected = without_batches(X, y, batch, train)[train]
    expected = fold_moments(corrected.T, y[train], 2, np.full(len(train), -1), 1)
    for ours, direct in zip(cells.moments_without(cells.effects()), expected, strict=True):
        assert_allclose(ours, direct, atol=1e-12)


@pytest.mark.parametrize("floor", [20, 100])
def test_genes_at_a_floor_have_no_say_however_many_they_are(floor):
    for seed in range(5):
        X, y, batch = study("one class in some", seed, shift=2)
        floored = np.hstack([X, np.full((len(X), 140), np.log2(floor))])
        plain, padded = (
            ma.evaluate(ma.ShrunkenCentroidsCV(), values, y, batch=batch, rng=0)
            for values in (X, floored)
        )
        assert_allclose(padded.probabilities, plain.probabilities, atol=1e-6)
        assert not padded.gene_frequency.iloc[60:].any()
