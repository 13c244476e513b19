import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from microarray.classification.folds import make_splits, permuted_labels


@given(st.lists(st.integers(2, 25), min_size=2, max_size=5), st.integers(2, 12), st.integers(0, 99))
def test_folds_are_stratified_and_test_each_sample_once(sizes, n_folds, seed):
    codes = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    splits = make_splits(n_folds, codes, None, seed)
    assert len(splits) == min(n_folds, len(codes))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(codes)))
    counts = np.array([np.bincount(codes[test], minlength=len(sizes)) for _, test in splits])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@given(st.integers(0, 999), st.sampled_from([None, 2, 5, "loo"]))
def test_groups_stay_whole_and_both_classes_can_be_learned(seed, scheme):
    rng = np.random.default_rng(seed)
    groups = np.r_[np.arange(8), rng.integers(8, size=10)]
    codes = np.r_[1, 1, 0, 0, rng.random(14) < 0.1].astype(int)
    for train, test in make_splits(scheme, codes, groups, seed):
        assert not set(groups[train]) & set(groups[test])
        assert len(train) + len(test) == 18
        assert set(codes[train]) == {0, 1}


def test_patients_of_one_class_swap_whole_and_pairs_swap_inside():
    groups = np.array([0, 0, 0, 1, 1, 2, 3, 3, 4, 4])
    codes = np.array([0, 0, 0, 1, 1, 1, 0, 1, 1, 0])
    null = permuted_labels(codes, groups, 0 * codes, [], 1000, 0)
    drawn = null.draw(range(null.plan.count))
    assert len(np.unique(drawn, axis=0)) == len(drawn) == 3 * 2 * 2
    assert (drawn[:, [0, 0, 3]] == drawn[:, [1, 2, 4]]).all()
    assert (drawn[:, [6, 8]] != drawn[:, [7, 9]]).all()


def test_fixed_splits_keep_their_mix_of_classes():
    codes = np.repeat([0, 1], 9)
    splits = make_splits(3, codes, None, 0)
    drawn = permuted_labels(codes, None, 0 * codes, splits, 50, 0).draw(range(50))
    assert all((drawn[:, test].sum(axis=1) == 3).all() for _, test in splits)
    assert len(np.unique(drawn, axis=0)) > 40


@pytest.mark.parametrize(
    ("codes", "groups", "least"),
    [
        ([0, 0, 0, 1, 1, 1], None, 2 / 20),
        ([0, 0, 0, 1, 1, 1, 1], None, 1 / 35),
        ([0, 0, 1, 1, 2, 2], None, 6 / 90),
        ([0, 1] * 5, np.arange(10) // 2, 2 / 32),
    ],
)
def test_least_p_value(codes, groups, least):
    codes = np.array(codes)
    assert permuted_labels(codes, groups, 0 * codes, [], 9, 0).least_p_value == pytest.approx(least)
