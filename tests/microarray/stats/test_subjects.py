import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import microarray as ma
from microarray.stats.design import DesignOptions, as_design


def study(seed, sizes, n_genes=300):
    """Noise whose correlation within subjects differs from gene to gene."""
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    spread = np.sqrt(1 / rng.chisquare(5, (2, n_genes)))
    own = rng.normal(size=(len(sizes), n_genes))[subjects] * spread[0]
    values = 8 + own + rng.normal(size=own.shape) * spread[1]
    return values, np.where(subjects < len(sizes) / 2, "a", "b"), subjects


def means(values, subjects):
    return pd.DataFrame(values).groupby(subjects).mean().to_numpy()


def test_a_balanced_nested_design_is_the_test_of_the_subjects_means():
    values, groups, subjects = study(0, [3] * 6)
    fit, expected = (
        ma.limma(values, groups, subject=subjects),
        ma.limma(means(values, subjects), groups[::3]),
    )
    columns = ["log2_fold_change", "ci_low", "statistic", "p_value", "df"]
    assert_allclose(fit.table[columns], expected.table[columns], rtol=1e-7)
    assert 0.3 < fit.correlation < 0.7


def test_a_balanced_crossed_design_is_the_paired_test():
    values, _, subjects = study(1, [2] * 7)
    fit, paired = (ma.limma(values, [0, 1] * 7, **{name: subjects}) for name in ("subject", "pair"))
    assert_allclose(fit.table["p_value"], paired.table["p_value"], rtol=1e-7)


def test_pairs_that_lie_inside_the_groups_are_subjects():
    values, groups, subjects = study(2, [3] * 4)
    with pytest.warns(UserWarning, match="treated as subjects"):
        fit = ma.limma(values, groups, pair=subjects)
    pd.testing.assert_frame_equal(fit.table, ma.limma(values, groups, subject=subjects).table)


def test_subjects_of_one_sample_change_nothing():
    values, groups, subjects = study(3, [1] * 8)
    fit = ma.limma(values, groups, subject=subjects)
    pd.testing.assert_frame_equal(fit.table, ma.limma(values, groups).table)


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ([4, 4], {}, "two or more in a group"),
        (
            [3] * 3,
            {"covariates": {"age": [30.5] * 3 + [41.5] * 6, "x": np.arange(9.0)}},
            "confounded",
        ),
        ([3] * 4, {"correlation": -0.6}, "between -0.5 and 1"),
    ],
)
def test_too_few_subjects_are_refused(sizes, options, message):
    values, groups, subjects = study(4, sizes)
    with pytest.raises(ma.InputError, match=message):
        ma.limma(values, groups, subject=subjects, **options)


def test_permutations_move_whole_subjects():
    values, groups, subjects = study(5, [1, 3, 2, 4, 2, 2, 3, 1], 40)
    own, labels = means(values, subjects), list("aaaabbbb")
    result = ma.max_t(values, groups, subject=subjects)
    assert result.attrs["permutations"] == 70
    pd.testing.assert_frame_equal(result, ma.max_t(own, labels))
    pd.testing.assert_frame_equal(
        ma.sam(values, groups, subject=subjects).table, ma.sam(own, labels).table
    )
    assert (
        ma.overabundance(values, groups, subject=subjects).p_value
        == ma.overabundance(own, labels).p_value
    )


def test_a_subject_in_both_groups_swaps_only_its_own_labels():
    values, _, subjects = study(6, [2, 2, 2, 1, 1, 2], 10)
    result = ma.max_t(values, list("ababababbb"), subject=subjects)
    assert result.attrs["permutations"] == 2**3 * 3


@pytest.mark.parametrize(
    ("groups", "n_rows", "n_coefficients"),
    [(list("aaaaaabbbbbb"), 6, 2), (list("ab") * 6, 12, 7), (list("abababaabbbb"), 12, 2)],
)
def test_the_independent_model_has_the_same_effect(groups, n_rows, n_coefficients):
    values, _, subjects = study(7, [2] * 6)
    model = as_design(values, DesignOptions(groups, subject=subjects)).model()
    plain = model.independent
    assert plain.basis.shape == (n_coefficients, n_rows)
    assert_allclose(
        *(own.fit(1).coefficients @ own.to_effects for own in (model, plain)), atol=1e-9
    )


@pytest.mark.parametrize("sizes", [[3] * 4, [1, 2, 5, 3, 2, 4]])
@pytest.mark.parametrize("crossed", [False, True])
def test_p_values_are_uniform_under_the_null(sizes, crossed):
    values, groups, subjects = study(8, sizes, 10_000)
    groups = np.arange(len(groups)) % 2 if crossed else groups
    p = ma.limma(values, groups, subject=subjects, permutations=0).table["p_value"]
    assert stats.kstest(p, "uniform").statistic < 0.025
    assert np.sum(p < 0.001) < 22


def test_the_far_tail_holds_where_only_some_subjects_are_in_both_groups():
    values, _, subjects = study(9, [2] * 5 + [1] * 4, 100_000)
    p = ma.limma(values, list("ab" * 7), subject=subjects, permutations=0).table["p_value"]
    assert 40 < np.sum(p < 0.001) < 120


@pytest.mark.slow
@pytest.mark.parametrize("scale", ["log2", "counts"])
def test_two_subjects_in_a_group_rarely_give_a_list(scale):
    def lists_genes(seed):
        values, groups, subjects = study(seed, [3] * 4, 500)
        if scale == "counts":
            rng = np.random.default_rng(seed + 1000)
            depths = rng.uniform(0.4, 3, (12, 1))
            values = rng.poisson(2 ** (0.6 * values + rng.normal(2, 2, 500)) * depths)
        return len(ma.limma(values, groups, subject=subjects, scale=scale).genes()) > 0

    assert sum(map(lists_genes, range(100))) <= 10


@pytest.mark.parametrize("seed", range(6))
def test_three_subjects_a_group_keep_their_list_if_their_samples_are_unequal_in_number(seed):
    rng, subjects = np.random.default_rng(seed), np.repeat(np.arange(6), [2, 3, 3, 1, 2, 3])
    values = rng.normal(8, 0.5, (6, 200))[subjects] + rng.normal(0, 0.15, (14, 200))
    groups = subjects > 2
    values[groups, :20] += 4
    found = ma.compare_methods(values, groups, subject=subjects).genes()
    assert len(found) >= 18
