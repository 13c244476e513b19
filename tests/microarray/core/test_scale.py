import numpy as np
import pytest
from public_data import load

from microarray.core.scale import apparent_scale, log_base

NOISE = np.random.default_rng(0).normal(size=(10, 500))


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (2 ** (8 + 2 * NOISE), "linear"),
        (1000 * NOISE, "unknown"),
        (np.round(8 + NOISE), "unknown"),
        (NOISE, "log"),
        (np.where(NOISE > 1, np.nan, 8 + NOISE), "log"),
        (2**NOISE, "ratios"),
        (50 + NOISE, "unknown"),
        (NOISE * np.nan, "unknown"),
    ],
)
def test_rule(values, scale):
    assert apparent_scale(values) == scale


@pytest.mark.parametrize(
    ("name", "scale"),
    [("golub", "linear"), ("hedenfalk", "ratios"), ("khan", "log"), ("chiaretti", "log")],
)
def test_real_data(name, scale):
    assert apparent_scale(load(name).X.to_numpy()) == scale


def test_linear_values_are_refused_unless_a_base_is_given():
    with pytest.raises(ValueError, match=r"ma\.log2"):
        log_base(2**NOISE, None)
    assert (log_base(2**NOISE, "ln"), log_base(NOISE, None)) == ("ln", "log2")
