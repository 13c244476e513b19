import numpy as np
import pytest
import tnom_oracle as oracle
from numpy.testing import assert_array_equal

from microcore.flips import MOST_SAMPLES, RankedGenes
from microcore.tnom import SortedGenes


def counts_by_definition(values, labels, most):
    scores = [oracle.score(row, labels) for row in values if oracle.is_testable(row, labels)]
    return [np.count_nonzero(np.less_equal(scores, s)) for s in range(most + 1)]


@pytest.mark.parametrize("n_samples", [2, 3, 7, 16, 17])
@pytest.mark.parametrize("share", [0, 0.15, 0.5, 0.9])
def test_flips_match_the_definition_with_ties_and_gaps(n_samples, share):
    rng = np.random.default_rng(n_samples)
    labels = rng.permutation(n_samples) < share * n_samples
    values = oracle.awkward_matrix(rng, 25, labels)
    ranked = RankedGenes(SortedGenes(values))
    flips = labels ^ np.eye(n_samples, dtype=bool)
    expected = np.array([counts_by_definition(values, flip, n_samples // 2) for flip in flips])
    for most in range(n_samples // 2 + 1):
        assert_array_equal(ranked.flip_counts(labels, most), expected[:, : most + 1])


@pytest.mark.parametrize("n_samples", [33, 64, 129, 300])
@pytest.mark.parametrize("n_genes", [5, 130])
def test_flips_match_rescoring(n_samples, n_genes):
    rng = np.random.default_rng(n_samples)
    for share in 0.03, 0.3, 0.5, 0.8:
        labels = rng.random(n_samples) < share
        genes = SortedGenes(oracle.awkward_matrix(rng, n_genes, labels, levels=9))
        expected = genes.count_scores(labels ^ np.eye(n_samples, dtype=bool)).cumsum(axis=1)
        for most in 0, 3, n_samples // 8, n_samples // 2:
            counts = RankedGenes(genes).flip_counts(labels, most)
            assert_array_equal(counts, expected[:, : most + 1])


def test_counts_pass_the_range_of_16_bits():
    ranked = RankedGenes(SortedGenes(np.tile(np.arange(6.0), (70_000, 1))))
    assert ranked.flip_counts([0, 0, 0, 1, 1, 1], 0)[:, 0].tolist() == [0, 0, 70_000, 70_000, 0, 0]


def test_constant_and_empty_genes_are_untestable():
    values = [[1, 2, 3], [4, 4, 4], [np.nan] * 3, [np.nan, 5, np.nan], [6, np.nan, 7]]
    assert RankedGenes(SortedGenes(values)).testable.tolist() == [True, False, False, False, True]


@pytest.mark.parametrize("shape", [(0, 5), (3, 1), (1, MOST_SAMPLES + 1)])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(ValueError, match="samples"):
        RankedGenes(SortedGenes(np.zeros(shape)))


@pytest.mark.parametrize("genes", [None, np.eye(3)])
def test_only_sorted_genes_are_taken(genes):
    with pytest.raises(TypeError):
        RankedGenes(genes)


@pytest.mark.parametrize(
    ("labels", "most"),
    [([0, 1], 0), ([0, 1, 2, 0], 0), (None, 0), ([0, 1, 1, 0], -1), ([0, 1, 1, 0], 3)],
)
def test_bad_arguments_are_refused(labels, most):
    with pytest.raises(ValueError, match="must"):
        RankedGenes(SortedGenes(np.eye(4))).flip_counts(labels, most)
