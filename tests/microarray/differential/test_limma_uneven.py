"""limma's q-values on unbalanced designs, which come from permutations."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import microarray as ma
from microarray.stats.variance_prior import fit_prior


def skewed(sizes, seed=0, n_genes=100):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return 6 + np.random.default_rng(seed).lognormal(-1, 1, (len(y), n_genes)), y


def squares_left(columns, values, weights):
    used = ~np.isnan(values)
    root = np.sqrt(weights[used])
    left, right = columns[used] * root[:, None], values[used] * root
    coefficients, _, rank, _ = np.linalg.lstsq(left, right)
    return np.sum((right - left @ coefficients) ** 2), rank


def f_by_definition(nuisance, tested, X, weights):
    """Each gene's moderated F from a fit of its own, with the prior fitted anew."""
    without, within, df = np.empty((3, X.shape[1]))
    for gene, (x, w) in enumerate(zip(X.T, weights.T, strict=True)):
        without[gene] = squares_left(nuisance, x, w)[0]
        within[gene], rank = squares_left(np.hstack([nuisance, tested]), x, w)
        df[gene] = np.count_nonzero(~np.isnan(x)) - rank
    prior = fit_prior(within, df)
    posterior = prior.variance + (within - df * prior.variance) / (df + prior.df)
    return (without - within) / tested.shape[1] / posterior


def ratio_by_definition(nuisance, tested, noise):
    """The sandwich variance of the tested coefficients, against the pooled one."""
    inverse = np.linalg.pinv(np.hstack([nuisance, tested]))[nuisance.shape[1] :]
    ratios = np.linalg.solve(inverse @ inverse.T, (inverse * noise) @ inverse.T)
    return max(1, np.linalg.eigvals(ratios).real.max())


@pytest.mark.parametrize("sizes", [(12, 2), (12, 2, 3, 4)])
@pytest.mark.parametrize("weighted", [False, True])
def test_permuted_statistics_equal_a_refit(sizes, weighted):
    X, y = skewed(sizes, n_genes=12)
    rng = np.random.default_rng(1)
    age, batch = rng.normal(size=len(y)), np.arange(len(y)) % 3 == 0
    X[:4, 0] = X[7, 1] = X[batch, 2] = np.nan
    weights = rng.uniform(0.2, 5, X.shape) if weighted else None
    fit = ma.limma(X, y, covariates={"age": age, "batch": batch}, weights=weights, scale="log2")
    nuisance = np.column_stack([np.ones(len(y)), age, batch])
    cells = weights if weighted else np.ones(X.shape)
    drawn = np.array([fit.null.codes, *(rng.permutation(fit.null.codes) for _ in range(5))])
    expected = np.array(
        [f_by_definition(nuisance, fit.null.statistic.rows[c], X, cells) for c in drawn]
    )
    expected /= [
        [ratio_by_definition(nuisance, fit.null.statistic.rows[c], fit.null.noise)] for c in drawn
    ]
    f = fit.null.statistic.moderated_f(drawn)[0]
    whole = ~np.isnan(f).any(axis=1)  # Else a gene has lost a group, and with it its df.
    assert whole.sum() > 3
    assert_allclose(f[whole], expected[whole], rtol=1e-7)
    own = fit.table["statistic"] ** (2 if fit.test == "t" else 1)
    assert_allclose(f[0], own / fit.variance_ratio, rtol=1e-7)


def test_a_fold_change_is_taken_off_before_permuting():
    X, y = skewed((14, 3), n_genes=12)
    X[y == 1] += np.linspace(-3, 3, 12)
    X[2, ::2] = np.nan
    options = {"covariates": {"age": np.sqrt(np.arange(17) % 5)}, "scale": "log2"}
    fit = ma.limma(X, y, **options)
    rest = X - np.outer(y, fit.table["log2_fold_change"].clip(-1, 1))
    ours, expected = fit.null.statistic.without(1), ma.limma(rest, y, **options).null.statistic
    assert_allclose(ours.residuals, expected.residuals, atol=1e-9)
    assert_allclose(ours.squares, expected.squares)


def test_adjusted_p_values_equal_a_count_over_all_permutations():
    X, y = skewed((9, 2), n_genes=20)
    X[y == 1, :3] += 5
    fit, ones = ma.limma(X, y, scale="log2"), np.ones(X.shape)
    splits = [np.isin(np.arange(11), two) for two in itertools.combinations(range(11), 2)]
    null = np.array([f_by_definition(ones[:, :1], split[:, None], X, ones) for split in splits])
    null /= [[ratio_by_definition(ones[:, :1], split[:, None], fit.null.noise)] for split in splits]
    real = null[-1]
    rates = np.array([np.sum(null >= f) / len(splits) / np.sum(real >= f) for f in real])
    assert_allclose(fit.table["q_value"], [min(1, rates[real <= f].min()) for f in real])
    own = np.array([np.mean(null[:, real <= f].max(axis=1) >= f) for f in real])
    assert_allclose(fit.genes(fwer=1).sort_index()["fwer"], [own[real >= f].max() for f in real])


def test_strong_genes_do_not_hide_weaker_ones_of_the_same_variance():
    y = np.repeat([0, 1], [40, 5])
    X = np.random.default_rng(0).normal(7, 0.1, (45, 200))
    X[y == 1, :30] += np.repeat([5, 0.4], 15)
    assert set(range(30)) <= set(ma.limma(X, y).genes().index)


def test_only_the_q_values_depart_from_r():
    X, y = skewed((40, 4))
    ours, plain = ma.limma(X, y, scale="log2"), ma.limma(X, y, scale="log2", permutations=0)
    assert (ours.adjustment, plain.adjustment) == ("permutations", "BH")
    assert "permutations=0" in repr(ours)
    assert_frame_equal(ours.table.drop(columns="q_value"), plain.table.drop(columns="q_value"))
    assert_allclose(plain.table["q_value"], ma.adjust(plain.table["p_value"]))
    assert_frame_equal(ours.table, ma.limma(X, y, scale="log2", n_jobs=1).table)


@pytest.mark.parametrize("contrast", [1, [1, 2]])
def test_a_design_matrix_is_judged_as_its_groups_are(contrast):
    for sizes, adjustment in ((20, 3, 20), "permutations"), ((8, 8, 8), "BH"):
        X, y = skewed(sizes)
        design = pd.get_dummies(y).to_numpy(float) + [[1, 0, 0]] * (y[:, None] > 0)
        assert ma.limma(X, design=design, contrast=contrast, scale="log2").adjustment == adjustment


def noisier_small_group(sizes, seed, sd=2):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(sizes)), sizes)
    noise = rng.normal(size=(len(y), 300)) * np.where(y == 0, sd, 1)[:, None]
    return 7 + 0.3 * noise * np.sqrt(8 / rng.chisquare(8, 300)), y


def test_the_variance_ratio_is_welchs_over_students():
    X, y = noisier_small_group((5, 20), 0)
    ratio = (4 / 5 + 1 / 20) / ((4 * 4 + 19) / 23 * (1 / 5 + 1 / 20))
    assert ma.limma(X, y, permutations=9).variance_ratio == pytest.approx(ratio, rel=0.05)
    weights = np.where(y == 0, 0.25, 1)
    assert ma.limma(X, y, permutations=9, weights=weights).variance_ratio < 1.05
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    assert ma.limma(X, y, permutations=9).variance_ratio == pytest.approx(ratio, rel=0.1)
    assert ma.limma(*noisier_small_group((9, 9), 0)).adjustment == "BH"


@pytest.mark.parametrize("sizes", [(5, 35), (10, 22), (3, 5), (5, 15, 15)])
def test_the_fdr_holds_where_the_smaller_group_is_the_noisier(sizes):
    is_true, outcomes = np.arange(300) < 30, []
    for seed in range(30):
        X, y = noisier_small_group(sizes, seed)
        fit = ma.limma(X + 2.5 * np.outer(y == 0, is_true), y, scale="log2", permutations=200)
        lists = fit.listed(), ma.adjust(fit.table["p_value"]).to_numpy() <= 0.05
        outcomes.append([*(np.mean(~is_true[found]) for found in lists), lists[0][:30].mean()])
    false_share, pooled_false_share, power = np.mean(outcomes, axis=0)
    assert false_share <= 0.1 < pooled_false_share
    assert power > 0.8


def test_a_strict_level_gets_enough_permutations():
    X, y = skewed((40, 6), n_genes=30)
    X[y == 1, :3] += 9
    fit = pickle.loads(pickle.dumps(ma.limma(X, y, scale="log2", progress=lambda *_: None)))
    assert_array_equal(np.sort(fit.genes(fdr=0.0005).index), [0, 1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(60, 3), (6, 2), (30, 3, 30)])
def test_shuffled_labels_rarely_give_a_list(sizes):
    fits = [ma.limma(*skewed(sizes, seed), scale="log2", n_jobs=1) for seed in range(150)]
    assert np.mean([(ma.adjust(fit.table["p_value"]) <= 0.05).any() for fit in fits]) > 0.15
    assert np.mean([len(fit.genes()) > 0 for fit in fits]) <= 0.1
