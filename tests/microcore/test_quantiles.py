import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

from microcore.quantiles import add_quantiles, assign_quantiles


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "size"), [(1, 1), (1, 4), (2, 1), (9, 9), (7, 30), (30, 7)])
def test_against_numpy_with_ties(n, size, dtype):
    rng = np.random.default_rng(n)
    values, total = rng.integers(5, size=n).astype(dtype), np.ones(size)
    add_quantiles(np.sort(values), total)
    assert_allclose(total - 1, np.quantile(values, np.linspace(0, 1, size)), atol=1e-6)

    target = np.sort(rng.random(size))
    expected = np.quantile(target, (rankdata(values) - 1) / (n - 1) if n > 1 else [0.5])
    assign_quantiles(values, np.argsort(values), target)
    assert_allclose(values, expected, rtol=1e-6)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="one value"):
        add_quantiles(np.ones(0), np.ones(2))
    with pytest.raises(ValueError, match="one quantile"):
        assign_quantiles(np.ones(2), np.arange(2), np.ones(0))
    for order in [0, 2], [-1, 0]:
        with pytest.raises(ValueError, match="positions"):
            assign_quantiles(np.ones(2), np.array(order, np.intp), np.ones(2))
