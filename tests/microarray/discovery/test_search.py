import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from planted_classes import misplaced, one_class
from scipy.stats import binom
from scipy.stats.contingency import association, crosstab
from sklearn.metrics import adjusted_rand_score
from tnom_oracle import exact_tail

import microarray as ma
from microarray.discovery.partitions import adjusted_rand, agreement, distinct
from microarray.discovery.search import SEARCHES, crossover, first_temperature
from microcore.tnom import SortedGenes

each_search = pytest.mark.parametrize("search", SEARCHES)


@each_search
def test_two_crossed_classes_are_found_under_a_strong_gradient(search):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(32, 1300))
    X[:, 40:] += np.outer(rng.normal(size=32), rng.normal(0, 4, 1260))
    first, second = np.arange(32) < 16, np.arange(32) % 8 < 3
    X[first, :20] += 3
    X[second, 20:40] -= 3
    found = ma.discover(X, n_partitions=2, search=search, replicates=0, rng=0)
    assert misplaced(found, first).min() == misplaced(found, second).min() == 0


def test_the_plain_score_cuts_a_gradient_instead():
    rng = np.random.default_rng(0)
    X, gradient = rng.normal(size=(32, 600)), rng.normal(size=32)
    X[:, 20:] += np.outer(gradient, rng.normal(0, 2, 580))
    X[:16, :20] += 3
    found = ma.discover(X, n_partitions=1, replicates=0, score="plain")
    assert abs(np.corrcoef(found.labels[0], gradient)[0, 1]) > 0.7
    assert found.table["separation"][0] < 0.1


@each_search
@pytest.mark.parametrize("shifts", [np.eye(3), np.eye(3)[:, :2], [[0], [1], [2]]])
def test_three_classes_are_found(search, shifts):
    """Each with its markers; one with none; and all in a row on the same genes."""
    rng = np.random.default_rng(0)
    truth, X = np.repeat([0, 1, 2], [12, 10, 8]), one_class(rng)
    effect = 4 * np.repeat(np.array(shifts)[truth], 20, axis=1)
    X[:, : effect.shape[1]] += effect
    found = ma.discover(X, n_partitions=1, n_classes=3, search=search, replicates=0, rng=0)
    assert_array_equal(found.labels[0], truth)
    assert found.firmness[0].median() > 0.6
    assert found.table["n_genes"][0] == len(found.genes(0))


def test_the_score_of_three_classes_is_the_mean_of_each_against_the_rest():
    X = one_class(np.random.default_rng(0), 18)
    found = ma.discover(X, n_partitions=1, n_classes=3, score="plain", replicates=0, rng=0)
    each = [ma.overabundance(X, found.labels[0] == c, permutations=1).surprise for c in range(3)]
    assert found.table["score"][0] == pytest.approx(np.mean(each))


def greatest_score(X, score):
    """By enumeration, from the definition."""
    every = np.array([p for p in itertools.product((0, 1), repeat=12) if 3 <= sum(p) <= 6])
    counts = SortedGenes(X.T).count_scores(every).cumsum(axis=1)
    best = 0
    for size in range(3, 7):
        own = counts[every.sum(axis=1) == size, : size + 1]
        chances = [float(exact_tail(s, size, 12 - size)) for s in range(size + 1)]
        curves = -binom.logsf(own - 1, X.shape[1], chances) / np.log(10)
        if score == "sharp":
            curves, cap = curves * (own >= 2), 0.15 * (size - 3)
            curves = (1 - cap) * curves[:, 0] + cap * curves[:, :2].max(axis=1)
        best = max(best, curves.max())
    return best


@each_search
@pytest.mark.parametrize("starts", ["data", "random"])
@pytest.mark.parametrize("score", ["sharp", "plain"])
def test_on_twelve_samples_the_maximum_is_reached(search, starts, score):
    for seed in range(3):
        X = one_class(np.random.default_rng(seed), 12, 99)  # too few genes to be levelled
        options = {"search": search, "starts": starts, "score": score, "rank_by": "score"}
        found = ma.discover(X, n_partitions=1, replicates=0, rng=seed, **options)
        assert found.table["score"][0] == pytest.approx(greatest_score(X, score))


def test_annealing_escapes_where_ascent_stops():
    gains = []
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(16, 100))
        options = {"starts": np.arange(16) % 2, "score": "plain", "replicates": 0, "rng": seed}
        ascent, annealing = (
            ma.discover(X, n_partitions=1, search=search, **options).table["score"][0]
            for search in ("ascent", "annealing")
        )
        gains.append(annealing - ascent)
    assert min(gains) >= 0
    assert np.count_nonzero(gains) >= 3


def test_temperatures_follow_the_scale_of_the_data():
    losses = np.append(np.random.default_rng(0).exponential(size=50), [0, -1, np.inf])
    heat = first_temperature(losses)
    assert np.exp(-losses[:50] / heat).sum() == pytest.approx(3, rel=0.1)
    assert first_temperature(1000 * losses) == pytest.approx(1000 * heat)


@pytest.mark.parametrize("renaming", [[1, 0], [2, 0, 1]])
def test_crossover_knows_a_mirror_image(renaming):
    rng, n_classes = np.random.default_rng(0), len(renaming)
    first = np.arange(30) % n_classes
    second = np.where(np.arange(30) < 4, (first + 1) % n_classes, first)
    children = np.array(
        [crossover(first, np.take(renaming, second), n_classes, rng) for _ in range(40)]
    )
    assert (children[:, 4:] == first[4:]).all()
    assert ((children == first) | (children == second)).all()
    assert 0.3 < np.mean(children[:, :4] == first[:4]) < 0.7


def test_partitions_are_compared_without_their_names():
    partitions = np.random.default_rng(0).integers(3, size=(4, 40))
    partitions[2] = (partitions[0] + 1) % 3
    assert distinct(partitions, 3).tolist() == [0, 1, 3]
    expected = [association(crosstab(row, partitions[0]).count) for row in partitions]
    assert_allclose(agreement(partitions, partitions[0], 3), expected)


def test_the_adjusted_rand_index_is_scikit_learns():
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=50)
    second = np.where(rng.random(50) < 0.6, first, rng.integers(5, size=50))
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))
