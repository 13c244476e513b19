import itertools

import numpy as np
import pytest
import tnom_oracle as oracle
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom

from microcore.flips import RankedGenes
from microcore.landscape import Landscape
from microcore.tnom import SortedGenes


class Problem:
    """Awkward genes and a made-up null, with the score by its definition."""

    def __init__(self, n_samples, n_classes=2, share=0.3, least_genes=1, n_genes=40):
        self.rng = np.random.default_rng(n_samples)
        self.truth = self.rng.permutation(n_samples) % n_classes
        self.values = np.concatenate(
            [oracle.awkward_matrix(self.rng, n_genes, self.truth == c) for c in range(n_classes)]
        )
        self.genes = SortedGenes(self.values)
        ranked = RankedGenes(self.genes)
        asked = self.rng.random(len(self.values)) < 0.8
        self.used = asked & ranked.testable
        self.caps = share * np.arange(n_samples // 2 + 1)
        shape = len(self.caps), int(np.ceil(self.caps[-1])) + 1
        self.p = np.geomspace(1e-4, 0.9, shape[1]) * self.rng.uniform(0.98, 1, (shape[0], 1))
        self.n_classes, self.least_genes = n_classes, least_genes
        self.landscape = Landscape(
            ranked, asked, self.caps, np.log(self.p), n_classes, 2, least_genes
        )

    def term(self, in_class):
        size = min(in_class.sum(), (~in_class).sum())
        tnom = self.genes.scores([in_class])[0][self.used]
        counts = np.array([np.sum((tnom >= 0) & (tnom <= s)) for s in range(self.p.shape[1])])
        curve = -binom.logsf(counts - 1, self.used.sum(), self.p[size]) / np.log(10)
        best = np.maximum.accumulate(curve * (counts >= self.least_genes))
        return np.interp(self.caps[size], np.arange(len(best)), best)

    def score(self, labels):
        if np.bincount(labels, minlength=self.n_classes).min() < 2:
            return -np.inf
        return np.mean([self.term(labels == c) for c in range(self.n_classes)])

    def moves(self, labels):
        own = np.arange(len(labels))
        return np.array(
            [
                [self.score(np.where(own == i, c, labels)) for c in range(self.n_classes)]
                for i in own
            ]
        )

    def starts(self, count):
        return self.rng.permuted(np.tile(self.truth, (count, 1)), axis=1)


@pytest.mark.parametrize("arguments", [(5,), (12, 2, 1), (21, 2, 0.15, 3), (7, 3), (14, 4, 0.5)])
def test_scores_and_moves_match_the_definition(arguments):
    problem = Problem(*arguments)
    partitions = [problem.truth, *problem.starts(2)]
    expected = [problem.score(labels) for labels in partitions]
    assert_allclose(problem.landscape.scores(partitions), expected, atol=1e-9)
    for labels in partitions:
        assert_allclose(problem.landscape.moves(labels), problem.moves(labels), atol=1e-9)


@pytest.mark.parametrize("arguments", [(15,), (40, 2, 0.4), (260, 2, 1), (45, 3, 0.8)])
def test_a_climb_takes_the_best_move_at_each_step(arguments):
    """The climb carries bounds from step to step, while `moves` starts afresh each time."""
    problem = Problem(*arguments)
    landscape, n = problem.landscape, len(problem.truth)
    starts = np.where(problem.rng.random((3, n)) < 0.3, problem.starts(3), problem.truth)
    optima, traces = landscape.climb(starts)
    assert max(map(len, traces)) > min(n // 8, 15)
    for labels, optimum, trace in zip(starts, optima, traces, strict=True):
        expected = [landscape.scores([labels])[0]]
        while (moves := landscape.moves(labels)).max() > expected[-1] * (1 + 1e-12):
            sample, target = np.unravel_index(moves.argmax(), moves.shape)
            labels[sample] = target
            expected.append(moves.max())
        assert_allclose(trace, expected)
        assert_array_equal(optimum, labels)


@pytest.mark.parametrize("arguments", [(30, 2, 0.2), (90, 2, 0.3), (24, 3)])
def test_bounds_stay_true_on_a_long_random_walk(arguments):
    problem = Problem(*arguments)
    n, k, steps = len(problem.truth), problem.n_classes, 500
    best, trace = problem.landscape.anneal(problem.truth, [1e30] * steps, np.random.default_rng(0))
    rng, path = np.random.default_rng(0), [problem.truth]
    for sample, shift in zip(rng.integers(n, size=steps), rng.integers(1, k, steps), strict=True):
        labels = path[-1].copy()
        if np.sum(labels == labels[sample]) > 2:
            labels[sample] = (labels[sample] + shift) % k
        path.append(labels)
    assert_allclose(trace, problem.landscape.scores(path), atol=1e-9)
    assert problem.landscape.scores([best])[0] == pytest.approx(trace.max())


def test_annealing_visits_partitions_as_boltzmann_says():
    """That holds just if a move is accepted with probability min(1, exp(gain / T))."""
    problem = Problem(6, n_genes=8)
    every = [p for p in itertools.product((0, 1), repeat=6) if 2 <= sum(p) <= 4]
    scores = problem.landscape.scores(every)
    heat = np.ptp(scores) / 3
    trace = problem.landscape.anneal(every[0], [heat] * 200_000, problem.rng)[1]
    weights = np.exp(scores / heat)
    assert trace.mean() == pytest.approx(np.average(scores, weights=weights), abs=0.04 * heat)
    assert trace.mean() > scores.mean() + 0.3 * heat


def test_cold_annealing_never_loses():
    problem = Problem(20, share=1)
    trace = problem.landscape.anneal(problem.starts(1)[0], np.zeros(300), problem.rng)[1]
    assert np.diff(trace).min() >= 0
    assert trace[-1] > trace[0]


def test_nothing_to_do_is_no_error():
    ranked = RankedGenes(SortedGenes(np.eye(4)))
    landscape = Landscape(ranked, [False] * 4, [0, 0, 0], np.zeros((3, 1)))
    assert landscape.scores([[0, 0, 1, 1]]).tolist() == [0]
    assert landscape.climb(np.empty((0, 4)))[1] == []
    assert landscape.anneal([0, 0, 1, 1], [], np.random.default_rng(0))[1].tolist() == [0]


@pytest.mark.parametrize(
    "wrong",
    [
        {"ranked": None},
        {"used": [True]},
        {"caps": [0, 1]},
        {"caps": [0, 1, 3]},
        {"caps": [0, np.nan, 1]},
        {"caps": [0, -1, 1]},
        {"log_p": np.zeros((3, 1))},
        {"log_p": np.full((3, 2), np.nan)},
        {"log_p": np.ones((3, 2))},
        {"n_classes": 1},
        {"n_classes": 33},
        {"least_size": 0},
        {"least_size": 3},
    ],
)
def test_a_bad_landscape_is_refused(wrong):
    ranked = RankedGenes(SortedGenes(np.eye(4)))
    good = {"ranked": ranked, "used": [True] * 4, "caps": [0, 0, 1], "log_p": -np.ones((3, 2))}
    Landscape(**good)
    with pytest.raises((ValueError, TypeError)):
        Landscape(**good | wrong)


@pytest.mark.parametrize("labels", [None, [0, 1], [0, 0, 0, 0, 1], [0, 0, 1, 1, 2], [0.5] * 5])
def test_a_bad_partition_is_refused(labels):
    landscape = Problem(5).landscape
    for call in landscape.scores, landscape.climb:
        with pytest.raises(ValueError, match="partition"):
            call([labels])
    with pytest.raises(ValueError, match="partition"):
        landscape.moves(labels)


@pytest.mark.parametrize("temperatures", [[-1], [np.nan], [np.inf], 1, [[1]]])
def test_bad_temperatures_are_refused(temperatures):
    problem = Problem(5)
    with pytest.raises(ValueError, match="temperatures"):
        problem.landscape.anneal(problem.truth, temperatures, problem.rng)
