import pickle

import numpy as np
import pytest
import tnom_oracle as oracle
from numpy.testing import assert_allclose, assert_array_equal

from microcore import simd_levels
from microcore.tnom import SortedGenes

every_level = pytest.mark.parametrize("simd", simd_levels())


def batch_by_definition(values, labellings):
    return np.array(
        [
            [oracle.score(row, y) if oracle.is_testable(row, y) else -1 for row in values]
            for y in labellings
        ]
    )


@every_level
def test_batches_give_the_enumerated_scores_and_p_values(simd):
    labellings = oracle.labellings(9, 4)
    values = oracle.awkward_matrix(np.random.default_rng(0), 70, labellings[17])
    genes = SortedGenes(values)
    scores = genes.scores(labellings, simd=simd)
    assert_array_equal(scores, batch_by_definition(values, labellings))
    complete = ~np.isnan(values).any(axis=1) & (scores[17] >= 0)
    p = np.exp(genes.scan(labellings[17]).log_p)
    assert_allclose(p[complete], (scores <= scores[17]).mean(axis=0)[complete], rtol=1e-12)


@pytest.mark.parametrize("n_samples", [2, 3, 33, 126, 127, 128, 129, 254, 255, 256, 257, 2000])
def test_scores_at_the_edges_of_integer_types(n_samples):
    rng = np.random.default_rng(n_samples)
    first = np.arange(n_samples)
    # Lopsided classes take the walk to both ends of its range.
    labellings = np.array([rng.permutation(first) % 2 == 0, first == 0, first != 0, first < 0])
    values = oracle.awkward_matrix(rng, 12, labellings[0])
    values[5], values[6] = first, -first
    expected = batch_by_definition(values, labellings)
    genes = SortedGenes(values)
    for simd in simd_levels():
        assert_array_equal(genes.scores(labellings, simd=simd), expected, err_msg=simd)
    for y in labellings:
        assert_array_equal(genes.scan(y).score, [oracle.score(row, y) for row in values])


@pytest.mark.parametrize("n_samples", [32_767, 32_768, 70_000])
def test_batches_past_sixteen_bits(n_samples):
    position = np.arange(n_samples)
    labellings = np.array([position >= n_samples // 2, position % 2 == 0, position > 0])
    genes = SortedGenes([position, position // 2])
    for simd in simd_levels():
        assert genes.scores(labellings, simd=simd)[:, 0].tolist() == [0, (n_samples - 1) // 2, 0]
        assert_array_equal(
            genes.scores(labellings, simd=simd), [genes.scan(y).score for y in labellings]
        )


@every_level
@pytest.mark.parametrize("n_labellings", [0, 1, 63, 64, 65, 129, 257, 2049])
@pytest.mark.parametrize("n_samples", [20, 300])
def test_batches_fill_any_number_of_lanes(simd, n_labellings, n_samples):
    rng = np.random.default_rng(n_labellings)
    values = oracle.awkward_matrix(rng, 131, np.arange(n_samples) % 2)
    labellings = rng.random((n_labellings, n_samples)) < 0.4
    genes = SortedGenes(values)
    scores, counts = genes.scores(labellings, simd=simd), genes.count_scores(labellings, simd=simd)
    assert scores.shape == (n_labellings, 131)
    assert_array_equal(scores, genes.scores(labellings, simd="plain"))
    assert_array_equal(counts, (scores[:, :, None] == np.arange(n_samples // 2 + 1)).sum(axis=1))
    for y, own in zip(labellings[-2:], scores[-2:], strict=True):
        scan = genes.scan(y)
        assert_array_equal(own, np.where(np.isnan(scan.log_p), -1, scan.score))


@pytest.mark.parametrize("seed", range(6))
def test_scan_equals_enumeration_with_ties_and_gaps(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(10) < 2 + seed
    values = oracle.awkward_matrix(rng, 30, labels, levels=3)
    scan = SortedGenes(values).scan(labels)
    assert_allclose(np.exp(scan.log_p), [oracle.p_value(row, labels) for row in values], rtol=1e-12)
    for row, score, threshold, higher in zip(values, *scan[:3], strict=True):
        present = ~np.isnan(row)
        assert np.isnan(threshold) == (higher == -1)
        if higher == -1:
            assert score == min(labels[present].sum(), (~labels[present]).sum())
        else:
            assert ((row > threshold) != (labels == higher))[present].sum() == score


def test_threshold_separates_neighbouring_and_huge_doubles():
    largest = np.finfo(float).max
    values = np.array([[1, np.nextafter(1, 2)], [largest / 1.5, largest], [0, 5e-324]])
    threshold = SortedGenes(values).scan([0, 1]).threshold
    assert ((values[:, 0] <= threshold) & (threshold < values[:, 1])).all()


def test_survives_pickling():
    genes = pickle.loads(pickle.dumps(SortedGenes([[3, 1, np.nan, 2]])))
    assert genes.order.tolist() == [[1, 3, 0, 2]]


def test_no_genes():
    genes = SortedGenes(np.empty((0, 4)))
    assert genes.scan([0, 1, 0, 1]).score.shape == (0,)
    assert genes.count_scores([[0, 1, 0, 1]]).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize("labels", [None, [0, 1], [0, 1, 2], [0, 1, 0.5], [[0, 1, 1]], "011"])
def test_bad_labels_are_refused(labels):
    genes = SortedGenes([[1, 2, 3]])
    with pytest.raises(ValueError, match="labels"):
        genes.scan(labels)
    with pytest.raises(ValueError, match="labels"):
        genes.scores([labels])
