"""The data of make.R, and R's answers for its first genes."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
SAMPLES = pd.read_csv(HERE / "samples.csv", index_col=0)
X = pd.read_csv(HERE / "expression.csv", index_col=0).T

_sample, _gene = np.indices(X.shape) + 1
_within = X - X.groupby(SAMPLES["two"]).transform("mean")
INCOMPLETE = X.mask((_gene * 7 + _sample * 3) % 17 == 0)
EVEN = X - _within * (1 - (1 + 0.1 * np.sin(_gene[0])) / _within.std())
UNTIED = X + np.sin(_gene * _sample**2) / 100
CELL_WEIGHTS = 1 + (_gene + _sample**2) % 5


def answers(case):
    text = "".join((HERE / name).read_text() for name in ("answers.tsv", "contrasts.tsv"))
    rows = (line.split("\t") for line in text.splitlines())
    return {name: np.array(values.split(), float) for own, name, values in rows if own == case}


def assert_equals_r(case, result, rtol=1e-8):
    """Compare each frozen column or attribute with the result's."""
    table, expected = getattr(result, "table", result), answers(case)
    assert expected
    for name, values in expected.items():
        ours = np.atleast_1d(table[name] if name in table else getattr(result, name))
        ours = ours[: len(values)]
        # An interval's end can lie near 0, and SciPy 1.13's t quantiles are good to about 1e-12.
        atol = 1e-10 if name.startswith("ci_") else 1e-290
        np.testing.assert_allclose(ours, values, rtol=rtol, atol=atol, err_msg=name)
