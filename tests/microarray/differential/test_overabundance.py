import math
import tracemalloc

import numpy as np
import pytest
import tnom_oracle as oracle
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from public_data import load
from scipy.stats import binom

import microarray as ma


def correlated_noise(rng, n_samples, n_genes=300):
    shared = rng.normal(size=(n_samples, 4)) @ rng.normal(size=(4, n_genes))
    return shared / 2 + rng.normal(size=(n_samples, n_genes))


def test_binomial_surprise_broadcasts_and_never_underflows():
    observed, p = np.arange(1, 20)[:, None], np.array([0.01, 0.3])
    assert_allclose(ma.binomial_surprise(observed, 40, p), -np.log10(binom.sf(observed - 1, 40, p)))
    assert ma.binomial_surprise(7129, 7129, 1e-4) == pytest.approx(4 * 7129)
    assert ma.binomial_surprise(0, 5, 0) == 0
    for arguments in (1, 5, 1.5), (1, 5, -0.1), (-1, 5, 0.5), ("x", 5, 0.5):
        with pytest.raises(ma.InputError):
            ma.binomial_surprise(*arguments)


def test_table_equals_enumeration_with_missing_values():
    rng = np.random.default_rng(0)
    y = np.arange(9) < 4
    values = rng.normal(size=(25, 9)) + np.outer(np.arange(25) % 3, y)
    values[rng.random(values.shape) < 0.2] = np.nan
    values[0], values[1, :4] = 1, np.nan
    scores = np.array(
        [
            [oracle.score(row, other) if oracle.is_testable(row, other) else 99 for row in values]
            for other in [y, *oracle.labellings(9, 4)]
        ]
    )
    within = scores[:, :, None] <= np.arange(5)
    tested = within[:, scores[0] < 99]
    expected = (tested[1:].sum(axis=0) / tested[1:, :, -1:].sum(axis=0)).sum(axis=0)
    observed, n_genes = tested[0].sum(axis=0), tested.shape[1]

    table = ma.overabundance(values.T, y).table
    assert_array_equal(table["observed"], observed)
    assert_allclose(table["expected"], expected)
    assert_allclose(table["excess"], observed - expected, atol=1e-9)
    assert_allclose(table["fdr"], np.minimum(1, expected / observed))
    tails = binom.sf(observed - 1, n_genes, np.minimum(1, expected / n_genes))
    assert_allclose(table["surprise"], -np.log10(tails), atol=1e-9)
    assert_allclose(table["permuted_mean"], within[1:].sum(axis=1).mean(axis=0))


@pytest.mark.parametrize(("n_ones", "n_zeros"), [(3, 3), (4, 7), (8, 10)])
def test_exact_p_value_equals_enumeration(n_ones, n_zeros):
    n = n_ones + n_zeros
    y = np.arange(n) < n_ones
    X = correlated_noise(np.random.default_rng(n), n, 200) + y[:, None]
    scores = ma.presort(X).scores(np.vstack([y, oracle.labellings(n, n_ones)])).to_numpy()
    chances = [float(oracle.exact_tail(s, n_ones, n_zeros)) for s in range(n_ones)]
    statistic = np.max(
        [
            -binom.logsf((scores <= s).sum(axis=1) - 1, 200, chance)
            for s, chance in enumerate(chances)
            if s == 0 or chance <= 0.001
        ],
        axis=0,
    )
    result = ma.overabundance(X, y, permutations=50_000)
    assert (result.exact, result.permutations) == (True, math.comb(n, n_ones))
    assert result.p_value == pytest.approx(np.mean(statistic[1:] >= statistic[0]))


def test_exact_p_values_are_valid_whatever_the_missing_values():
    rng = np.random.default_rng(1)
    X = correlated_noise(rng, 8).round(1)
    X[rng.random(X.shape) < rng.random(300) * 0.4] = np.nan
    p = np.array([ma.overabundance(X, y, n_jobs=1).p_value for y in oracle.labellings(8, 3)])
    shares = np.array([np.mean(p <= own) for own in p])
    assert (shares <= p + 1e-12).all()
    assert np.mean(p - shares) < 0.1


def test_gaps_that_follow_the_groups_are_no_signal():
    rng, y = np.random.default_rng(11), np.arange(40) < 20
    verdicts = []
    for _ in range(40):
        X = rng.normal(size=(40, 600))
        X[2:20, :100] = np.nan
        result = ma.overabundance(X, y, permutations=99, rng=rng, n_jobs=1)
        verdicts.append(result.verdict)
    assert verdicts.count("signal") <= 4
    assert result.n_lopsided > 80
    assert "The test does not count those" in repr(result)
    X[:20, 100:130] += 2
    assert ma.overabundance(X, y, permutations=99, rng=rng).verdict == "signal"


@pytest.mark.slow
@pytest.mark.parametrize("design", ["two classes", "three classes", "missing", "batches"])
def test_verdict_is_calibrated_on_correlated_noise(design):
    rng = np.random.default_rng(2)
    y = np.arange(36) // (12 if design == "three classes" else 18)
    # Batches that go with the classes, but not wholly.
    batch = np.roll(y, 4) if design == "batches" else None
    p = []
    for _ in range(200):
        X = correlated_noise(rng, 36)
        if design == "missing":
            X[rng.random(X.shape) < rng.random(300) * 0.3] = np.nan
        if design == "batches":
            X += 3 * batch[:, None]
        p.append(ma.overabundance(X, y, permutations=99, blocks=batch, rng=rng, n_jobs=1).p_value)
    assert 0.01 <= np.mean(np.less_equal(p, 0.05)) <= 0.09


def test_a_batch_effect_fills_no_gene_list_given_blocks():
    y = np.arange(60) // 30
    batch = np.roll(y, 5)
    rng, false_shares = np.random.default_rng(3), []
    for _ in range(30):
        X = rng.normal(size=(60, 300))
        X[:, :100] += 4 * batch[:, None]
        X[:, -20:] += 6 * y[:, None]
        found = ma.overabundance(X, y, blocks=batch, permutations=999, rng=rng).genes().index
        assert set(range(280, 300)) <= set(found)
        false_shares.append(np.mean(found < 280))
    assert np.mean(false_shares) < 0.08
    assert np.mean(ma.overabundance(X, y, permutations=99).genes().index < 280) > 0.7


def test_pairs_are_enumerated():
    y, patient = np.arange(12) % 2, np.arange(12) // 2
    X = np.random.default_rng(4).normal(size=(12, 50)) + 9 * y[:, None]
    result = ma.overabundance(X, y, blocks=patient)
    assert (result.permutations, result.p_value) == (64, 2 / 64)
    with pytest.raises(ValueError, match="confounded"):
        ma.overabundance(X, y, blocks=y)


def test_several_classes_report_the_strongest():
    y = np.repeat(["a", "b", "c"], 10)
    X = np.random.default_rng(5).normal(size=(30, 400))
    X[y == "b", :30] += 4
    result = ma.overabundance(X, y, rng=0)
    assert (result.verdict, result.target, list(result.tables)) == ("signal", "b", list("abc"))
    assert set(result.genes(at="surprise")["target"]) == {"b"}
    alone = ma.overabundance(X, y, target="a", rng=0)
    assert_frame_equal(alone.table, ma.overabundance(X, y == "a", rng=0).table)


@pytest.mark.parametrize(
    ("sizes", "options", "verdict"),
    [
        ((3, 3), {}, "too few samples"),
        ((6, 6), {}, "too few samples"),
        ((4, 60), {}, "too few samples"),
        ((8, 8), {"blocks": np.arange(16) % 8}, "too few samples"),
        ((15, 15), {"permutations": 9}, "too few permutations"),
        ((15, 15), {}, "no evidence"),
    ],
)
def test_a_small_study_is_never_said_to_lack_signal(sizes, options, verdict):
    X = np.random.default_rng(6).normal(size=(sum(sizes), 200))
    result = ma.overabundance(X, np.repeat([0, 1], sizes), rng=0, **options)
    assert result.verdict == verdict
    assert ("No evidence" in repr(result)) == (verdict == "no evidence")


def test_gene_lists_follow_the_table():
    y = np.arange(30) < 14
    X = np.random.default_rng(7).normal(size=(30, 1000)) + np.outer(
        y, np.linspace(0, 1.4, 1000) ** 3
    )
    result = ma.overabundance(X, y, permutations=99, rng=0)
    table = result.table
    for genes, score in [
        (result.genes(fdr=0.1), table.index[table["fdr"] <= 0.1][-1]),
        (result.genes(bonferroni=0.05), table.index[table["expected"] <= 0.05][-1]),
        (result.genes(at="least_fdr"), table["fdr"].idxmin()),
        (result.genes(at="surprise"), result.threshold),
    ]:
        assert len(genes) == table["observed"][score] > 0
        assert genes["tnom"].is_monotonic_increasing
    with pytest.raises(ValueError, match="one of"):
        result.genes(0.05, bonferroni=0.05)


def test_a_seed_gives_one_result_on_any_cores():
    X, y = correlated_noise(np.random.default_rng(8), 30), np.arange(30) % 2
    calls = []
    one = ma.overabundance(X, y, rng=5, n_jobs=1)
    three = ma.overabundance(X, y, rng=5, n_jobs=3, progress=lambda *call: calls.append(call))
    assert one.p_value == three.p_value
    assert_frame_equal(one.table, three.table)
    assert not one.table.equals(ma.overabundance(X, y, rng=6).table)
    assert calls[-1][0] == calls[-1][1] == len(calls)


def test_memory_does_not_grow_with_permutations():
    X, y = np.random.default_rng(9).normal(size=(30, 1000)), np.arange(30) % 2
    tracemalloc.start()
    ma.overabundance(X, y, permutations=200_000, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_two_thousand_samples_keep_a_finite_surprise():
    y = np.arange(2000) % 2
    X = np.random.default_rng(10).normal(size=(2000, 20)) + 20 * y[:, None]
    result = ma.overabundance(X, y, permutations=99, rng=0)
    assert np.isfinite(result.table).all(axis=None)
    assert result.surprise == pytest.approx(20 * math.log10(math.comb(2000, 1000) // 2))
    assert result.p_value == 0.01


def test_constant_data_are_refused():
    with pytest.raises(ValueError, match="No gene can be tested"):
        ma.overabundance(np.ones((6, 5)), list("aaabbb"))


def test_golub_figures():
    table = ma.overabundance(load("golub"), "class", permutations=99).table.loc[[3, 15]]
    assert_allclose(table["p_value"], [7.81e-15, 1.51e-4], rtol=4e-3)
    assert_allclose(table["expected"], [5.57e-11, 1.08], rtol=4e-3)
    assert table["observed"].tolist() == [3, 294]


def test_hedenfalk_figures():
    data = load("hedenfalk")
    result = ma.overabundance(data, data.samples["class"].replace("sporadic", None))
    assert result.table["observed"][:3].tolist() == [18, 129, 371]
    assert result.table["expected"][:3].round(1).tolist() == [1.0, 15.0, 105.3]
    assert (result.threshold, round(result.surprise, 1)) == (2, 94.1)
    assert (result.p_value, result.n_unlabelled) == (4 / 6435, 7)


@pytest.mark.parametrize(
    ("name", "column", "kept"),
    [
        ("alon", "class", ["tumor", "normal"]),
        ("chiaretti", "molecular", ["BCR/ABL", "NEG"]),
        ("alizadeh", "class", ["ACL", "nonACL"]),
    ],
)
def test_real_signal_is_found(name, column, kept):
    labels = load(name).samples[column]
    assert ma.overabundance(load(name), labels.where(labels.isin(kept)), rng=0).p_value < 0.02


@pytest.mark.slow
def test_shuffled_real_labels_are_seldom_significant():
    alon, rng = load("alon"), np.random.default_rng(0)
    X, y = ma.presort(alon), alon.samples["class"]
    results = [
        ma.overabundance(X, rng.permutation(y), permutations=99, rng=rng, n_jobs=1)
        for _ in range(300)
    ]
    assert 0.02 <= np.mean([result.verdict == "signal" for result in results]) <= 0.08
