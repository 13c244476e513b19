import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance
from scipy.stats import rankdata

from microcore.distances import METRICS, Rows, correlations_to_distances


def by_definition(x, y, metric):
    both = ~np.isnan(x + y)
    x, y = x[both], y[both]
    if metric in ("sqeuclidean", "manhattan"):
        total = (abs(x - y) ** (2 if metric == "sqeuclidean" else 1)).sum()
        return total / both.mean() if both.any() else np.nan
    if metric == "uncentered":
        return distance.cosine(x, y) if len(x) > 1 and x.any() and y.any() else np.nan
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan
    r = np.corrcoef(*(rankdata([x, y], axis=1) if metric == "spearman" else (x, y)))[0, 1]
    return 1 - (abs(r) if metric == "absolute" else r)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("width", [1, 5, 8, 19])
def test_distances_follow_their_definitions(metric, width):
    rng = np.random.default_rng(width)
    rows = rng.integers(4, size=(16, width)) / 10
    rows[rng.random(rows.shape) < np.linspace(-0.5, 1, 16)[:, None]] = np.nan
    strip = np.full((16, 16), np.nan)
    undefined = Rows(rows, metric).complete(strip, 0, np.zeros(16))
    upper = np.triu_indices(16, 1)
    expected = [by_definition(rows[i], rows[j], metric) for i, j in zip(*upper, strict=True)]
    assert_allclose(strip[upper], expected, atol=1e-13)
    assert undefined == np.isnan(expected).sum()


def test_only_later_cells_in_doubt_are_measured():
    strip = np.array([[-1, 0.5, 7.0, np.nan]])
    Rows([[9], [0], [1], [2], [3]], "manhattan").complete(strip, 1, np.array([0.5]))
    assert_array_equal(strip, [[-1, 1, 7, 3]])


def test_correlations_become_distances():
    for absolute, last in (False, 1.5), (True, 0.5):
        strip = np.array([[1 + 2e-16, 1 - 2e-16, np.nan, -0.5]])
        correlations_to_distances(strip, absolute)
        assert_array_equal(strip, [[0, 0, np.nan, last]])


@pytest.mark.parametrize(
    "call",
    [
        lambda rows: Rows(None, "manhattan"),
        lambda rows: Rows(np.ones((2, 0)), "manhattan"),
        lambda rows: Rows([[1]], "chebyshev"),
        lambda rows: Rows.__new__(Rows),
        lambda rows: rows.complete(None, 0, np.zeros(1)),
        lambda rows: rows.complete(np.zeros((1, 3)), 0, None),
        lambda rows: rows.complete(np.zeros((1, 4)), 0, np.zeros(1)),
        lambda rows: rows.complete(np.zeros((1, 2)), 0, np.zeros(1)),
        lambda rows: rows.complete(np.zeros((2, 3)), 2, np.zeros(2)),
        lambda rows: rows.complete(np.zeros((2, 3)), 0, np.zeros(1)),
        lambda rows: correlations_to_distances(None, False),
    ],
)
def test_bad_arguments_raise(call):
    with pytest.raises((ValueError, TypeError)):
        call(Rows(np.ones((3, 2)), "manhattan"))
