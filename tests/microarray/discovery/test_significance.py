from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from planted_classes import in_classes, misplaced, one_class, planted
from scipy.stats import kurtosis, norm, rankdata

import microarray as ma
from microarray.discovery.algebra import components
from microarray.discovery.markers import separation
from microarray.discovery.score import in_sample_order, normal_scores
from microarray.discovery.significance import Rotations, listing_order
from microarray.preprocessing.level import LEAST_GENES
from microcore.tnom import SortedGenes


def with_missing(X, share, rng):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def false_alarm_rate(n_sets):
    """At a stated 25%: three replicates buy more sets, and so more power, than nineteen would.

    There are enough genes to be normalised, and need to be. Every other set has missing values.
    """
    alarms, is_brighter = 0, np.arange(20)[:, None] % 2
    for seed in range(n_sets):
        rng = np.random.default_rng(seed)
        X = one_class(rng, 20, LEAST_GENES + 20) + np.linspace(4, 12, LEAST_GENES + 20)
        X = with_missing(X + 4 * is_brighter, 0.1 * (seed % 2), rng)
        data = ma.Dataset(pd.DataFrame(X), scale="log2")
        alarms += ma.discover(data, n_partitions=1, replicates=3, rng=rng, n_jobs=1).p_value <= 0.25
    return alarms / n_sets


@pytest.fixture
def without_tables(monkeypatch):
    """They take as long as the test does, and have no part in its p-value."""
    empty = dict.fromkeys(field.name for field in fields(ma.Discovery)[:8])
    monkeypatch.setattr("microarray.discovery.discover.summarised", lambda *_: empty)


@pytest.mark.slow
def test_p_values_are_calibrated_on_one_class_with_correlated_genes(without_tables):
    assert false_alarm_rate(100) == pytest.approx(0.25, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("significance.Rotations.draw", lambda self, rng: rng.normal(size=self.missing.shape)),
        ("arrays._normalised", lambda logs: logs),
    ],
    ids=["replicates without correlation", "no normalisation"],
)
def test_the_calibration_can_fail(monkeypatch, without_tables, name, fault):
    monkeypatch.setattr(f"microarray.discovery.{name}", fault)
    assert false_alarm_rate(20) > 0.45


def test_a_rotation_keeps_the_heavy_tails_of_the_noise():
    def tails(values):
        scores = in_sample_order(*scores_of(values))
        axis = np.linalg.svd(scores, full_matrices=False)[2][0]
        return kurtosis(scores - np.outer(scores @ axis, axis), axis=1).mean()

    rng = np.random.default_rng(0)
    gradient = np.outer(rng.normal(0, 4, 300), rng.normal(size=60))
    heavy, normal = gradient + rng.standard_t(3, (300, 60)), gradient + rng.normal(size=(300, 60))
    drawn = [tails(Rotations.of(SortedGenes(values)).draw(rng)) for values in (heavy, normal)]
    assert drawn[0] - drawn[1] > 0.5 * (tails(heavy) - tails(normal)) > 0.3


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_planted_class_is_significant(missing):
    for seed in range(2):
        X, truth = planted(seed)
        X = with_missing(X, missing, np.random.default_rng(seed))
        found = ma.discover(X, n_partitions=1, replicates=19, rng=seed, n_jobs=1)
        assert found.n_significant >= 1
        assert misplaced(found, truth)[0] == 0


def test_a_strong_gradient_is_no_class_and_the_test_stops_early():
    rng = np.random.default_rng(0)
    X = np.outer(rng.normal(size=30), rng.normal(0, 3, 100)) + rng.normal(size=(30, 100))
    calls = []
    found = ma.discover(X, rng=0, progress=lambda *done: calls.append(done))
    assert found.table["surprise"].max() > 50
    assert found.verdict == "no classes"
    assert calls[-1] == (len(found.null), 99)
    assert len(found.null) < 99 and found.p_value > 0.1


def test_a_cut_without_a_gap_is_never_significant():
    """Five classes leave many such cuts, which still beat those of one class."""
    X = in_classes([14] * 5, 300)[0]
    table = ma.discover(X, n_partitions=20, replicates=19, rng=0).table
    assert set(table.query("strength <= 0")["p_value"]) == {1}
    assert table["p_value"].is_monotonic_increasing


def test_clusters_are_listed_before_hopeless_rounds_of_peeling():
    merits = np.array([3, 2, 1, 0.5, 0.2])
    assert listing_order(np.array([0.01, 0.08, 0.3, 0.01, 0.6]), merits, 3).tolist() == [
        0,
        3,
        1,
        4,
        2,
    ]
    assert listing_order(np.array([0.2, 0.3, 0.3, 0.5, 0.6]), merits, 3).tolist() == [0, 3, 4, 1, 2]
    assert listing_order(np.full(5, np.nan), merits[::-1], 3).tolist() == [4, 3, 2, 1, 0]


def test_wild_values_do_not_flatten_the_replicates_slopes():
    rng = np.random.default_rng(0)
    clean = np.outer(rng.choice([-3, 3], 300), rng.normal(size=60)) + rng.normal(size=(300, 60))
    wild = np.where(rng.random(clean.shape) < 0.1, rng.normal(0, 3, clean.shape), clean)
    slopes = [abs(Rotations.of(SortedGenes(v)).factors[:, 0]).mean() for v in (clean, wild)]
    least_squares = abs(components(in_sample_order(*scores_of(wild)))[0][:, 0]).mean()
    assert slopes[0] - slopes[1] < 0.6 * (slopes[0] - least_squares)


@pytest.mark.parametrize("shape", [(200, 30), (20, 60)])
def test_components_are_those_of_the_singular_value_decomposition(shape):
    scores = in_sample_order(*scores_of(one_class(np.random.default_rng(0), *shape[::-1]).T))
    vectors, lengths, axes = np.linalg.svd(scores, full_matrices=False)
    loadings, factors = components(scores)
    assert_allclose(abs(loadings), abs(vectors * lengths)[:, : shape[1] - 1], atol=1e-8)
    assert 1 <= len(factors) <= 3
    assert_allclose(abs(factors), abs(axes[: len(factors)]), atol=1e-8)


def scores_of(values):
    genes = SortedGenes(values)
    return genes, normal_scores(genes.cuts, genes.present)


def test_normal_scores_match_scipy_with_ties_and_missing_values():
    rng = np.random.default_rng(0)
    values = with_missing(rng.integers(6, size=(20, 15)), 0.2, rng)
    ranks = rankdata(values, axis=1, nan_policy="omit")
    expected = norm.ppf((ranks - 0.5) / np.isfinite(values).sum(axis=1, keepdims=True))
    expected = np.nan_to_num(expected - np.nanmean(expected, axis=1, keepdims=True))
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert_allclose(in_sample_order(*scores_of(values)), expected, atol=1e-12)


def test_separation_is_a_likelihood_ratio():
    rng = np.random.default_rng(0)
    first = np.arange(50) < 15
    profile = rng.normal(size=50) + 5 * first
    means = np.where(first, profile[first].mean(), profile[~first].mean())
    two = norm.logpdf(profile, means, (profile - means).std()) + np.log(np.where(first, 0.3, 0.7))
    one = norm.logpdf(profile, profile.mean(), profile.std())
    assert separation(profile[None], first, ~first) == pytest.approx(np.mean(two - one))
    gradient = norm.ppf(np.linspace(0.01, 0.99, 50))
    assert all(separation(gradient[None], gradient < cut, gradient >= cut) < 0 for cut in (-1, 0))


@pytest.mark.parametrize(("n_samples", "n_genes"), [(60, 200), (200, 30)])
@pytest.mark.parametrize("missing", [0, 0.15])
def test_a_rotation_keeps_values_missing_values_and_correlations(n_samples, n_genes, missing):
    rng = np.random.default_rng(0)
    values = with_missing(one_class(rng, n_samples, n_genes).T.round(1), missing, rng)
    replicate = Rotations.of(SortedGenes(values)).draw(rng)
    assert_array_equal(np.isnan(replicate), np.isnan(values))
    assert_array_equal(np.sort(replicate), np.sort(values))
    before, after = (in_sample_order(*scores_of(matrix)) for matrix in (values, replicate))
    assert abs(np.mean(np.sum(before * after, axis=1))) < 0.2
    pairs = np.triu_indices(n_genes, 1)
    slope = np.polyfit((before @ before.T)[pairs], (after @ after.T)[pairs], 1)[0]
    assert slope == pytest.approx(1, abs=0.08)


def one_plain_class():
    X = np.random.default_rng(0).normal(size=(30, 300))
    X[:12, :20] += 3
    return X


def test_by_default_a_plain_class_is_tested_with_fewer_replicates():
    usual, full = (ma.discover(one_plain_class(), replicates=n, rng=0) for n in (None, 99))
    assert (usual.p_value, full.p_value) == (0.025, 0.01)
    assert 39 <= len(usual.null) < len(full.null) == 99
    assert usual.n_significant == full.n_significant == 1
    assert_array_equal(usual.labels[0], full.labels[0])


def test_hopeless_rounds_are_dropped_at_the_same_replicate_on_any_number_of_cores():
    options = {"replicates": 99, "score": "plain", "rng": 0}
    one, two = (ma.discover(one_plain_class(), n_jobs=n, **options) for n in (1, 2))
    pd.testing.assert_frame_equal(one.null, two.null)
    is_dropped = one.null.isna().any()
    assert is_dropped.any() and (one.table["p_value"][is_dropped] > 0.1).all()
