import numpy as np
import pytest
from numpy.testing import assert_allclose

import microarray as ma


def arrays(n_samples=20):
    rng = np.random.default_rng(0)
    return rng.normal(8, 2, size=2000) + rng.normal(0, 0.4, size=(n_samples, 2000))


def test_measures():
    X = arrays()
    X[0, :100] = np.nan
    table = ma.array_quality(X)
    assert_allclose(table[["p5", "median"]].T, np.nanpercentile(X, [5, 50], axis=1))
    assert_allclose(table["distance"] ** 2, np.nanmean((X - np.nanmedian(X, axis=0)) ** 2, axis=1))
    assert table["missing"][0] == pytest.approx(0.05)
    assert set(table["outlying"]) == {""}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda array: array - 1.5, "dimmer"),
        (lambda array: 8 + 1.6 * (array - 8), "wider spread"),
        (lambda array: array[::-1], "unlike the others"),
        (lambda array: array * np.nan, "many values missing"),
    ],
)
def test_a_faulty_array_alone_is_flagged(fault, reason):
    X = arrays()
    X[3] = fault(X[3])
    flags = ma.array_quality(X)["outlying"]
    assert reason in flags[3]
    assert set(flags.drop(3)) == {""}
    assert set(ma.array_quality(X[:4])["outlying"]) == {""}
