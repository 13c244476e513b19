import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microcore.relabelled import KINDS, effects_and_variances, pack, step_down_counts
from microcore.simd import simd_levels

SCORES = np.array([-1.5, 0.0, 2.0])


def by_definition(kind, x, codes):
    x, codes = x[~np.isnan(x)], codes[~np.isnan(x)]
    if kind == "signs":
        x = x * (1 - 2 * codes)
        return x.mean(), x.var(ddof=1) / len(x)
    if kind == "slope":
        line, covariance = np.polyfit(SCORES[codes], x, 1, cov=True)
        return line[0], covariance[0, 0]
    if kind == "cox":
        deaths = [
            (value, x[codes <= code]) for value, code in zip(x, codes, strict=True) if SCORES[code]
        ]
        return sum(value - risk.mean() for value, risk in deaths), sum(r.var() for _, r in deaths)
    groups = [x[codes == k] for k in np.unique(codes)]
    n, means = np.array([len(g) for g in groups]), np.array([g.mean() for g in groups])
    own = np.array([g.var(ddof=1) for g in groups])
    within, between = own @ (n - 1) / sum(n - 1), n @ (means - x.mean()) ** 2
    return {
        "pooled": (means[1] - means[0], within * sum(1 / n)),
        "welch": (means[1] - means[0], sum(own / n)),
        "anova": (np.sqrt(between / 2), within),
        "multiclass": (np.sqrt(between * n.sum() / n.prod()), within * sum(1 / n)),
    }[kind]


def case(kind, n_genes):
    rng = np.random.default_rng(n_genes)
    values = rng.normal(3, 1, (n_genes, 19))
    values[16::3, :2] = np.nan
    codes = np.arange(19) % (2 if kind in ("pooled", "welch", "signs") else 3)
    labellings = rng.permuted(np.tile(codes, (4, 1)), axis=1)
    labellings[0] = codes.max() - codes
    return values, labellings


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_genes", [1, 16, 35])
def test_matches_definition_alike_at_every_level(kind, n_genes):
    values, labellings = case(kind, n_genes)
    packed = pack(values, kind, SCORES)
    plain = effects_and_variances(packed, labellings, "plain")
    expected = [[by_definition(kind, gene, codes) for gene in values] for codes in labellings]
    assert_allclose(np.dstack(plain), expected, rtol=1e-9)
    for level in simd_levels():
        assert_array_equal(effects_and_variances(packed, labellings, level), plain)


@pytest.mark.parametrize("n_genes", [0, 1, 64, 150])
def test_step_down_counts(n_genes):
    values, labellings = case("welch", n_genes)
    values[::7, 5:] = np.nan
    packed = pack(values, "welch", genes=np.arange(n_genes)[::-1])
    effect, variance = effects_and_variances(pack(values[::-1], "welch"), labellings)
    squares, bars = effect**2 / variance, np.linspace(0, 12, n_genes)
    expected = [squares >= bars, np.fmax.accumulate(squares, axis=1) >= bars, ~np.isnan(squares)]
    for level in simd_levels():
        counts = step_down_counts(packed, labellings, bars, level)
        assert_array_equal(counts, np.sum(expected, axis=1))


def test_a_group_without_values_gives_nan():
    packed = pack(np.array([[1, 2, 4, np.nan]]), "pooled")
    assert np.isnan(effects_and_variances(packed, [[0, 0, 0, 1], [1, 1, 1, 0], [0] * 4])).all()


PACKED = pack(np.ones((3, 4)), "pooled")


@pytest.mark.parametrize(
    "call",
    [
        lambda: pack(None, "pooled"),
        lambda: pack(np.ones((3, 4)), "other"),
        lambda: pack(np.ones((3, 4)), "pooled", genes=[3]),
        lambda: effects_and_variances(None, [[0, 1, 0, 1]]),
        lambda: effects_and_variances(PACKED, None),
        lambda: effects_and_variances(PACKED, [[0, 1, 0]]),
        lambda: effects_and_variances(PACKED, [[0, 1, 0, 2]]),
        lambda: effects_and_variances(PACKED, [[0, 1, 0, -1]]),
        lambda: effects_and_variances(PACKED, np.empty((0, 4), dtype=int)),
        lambda: effects_and_variances(PACKED._replace(n_genes=99), [[0, 1, 0, 1]]),
        lambda: effects_and_variances(PACKED._replace(values=None), [[0, 1, 0, 1]]),
        lambda: effects_and_variances(PACKED._replace(values=np.ones((2, 4, 16))), [[0, 1, 0, 1]]),
        lambda: effects_and_variances(PACKED._replace(kind="slope"), [[0, 1, 0, 1]]),
        lambda: effects_and_variances(pack(np.ones((3, 0)), "pooled"), [[]]),
        lambda: step_down_counts(PACKED, [[0, 1, 0, 1]], np.ones(2)),
    ],
)
def test_refuses(call):
    with pytest.raises((TypeError, ValueError)):
        call()
