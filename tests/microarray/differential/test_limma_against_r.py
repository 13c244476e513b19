import numpy as np
import pandas as pd
import pytest
from reference.differential.frozen import (
    CELL_WEIGHTS,
    EVEN,
    INCOMPLETE,
    SAMPLES,
    X,
    answers,
    assert_equals_r,
)

import microarray as ma

SMALL = X.iloc[[0, 1, 2, 9, 10, 11]]
OUTLYING = pd.concat([9 * X.iloc[:, :3], EVEN.iloc[:, 3:]], axis=1)
CASES = {
    "plain": (X, "two", {}),
    "small": (SMALL, "two", {}),
    "missing": (INCOMPLETE, "two", {}),
    "batch": (X, "two", {"covariates": ["batch", "age"]}),
    "batch_missing": (INCOMPLETE, "two", {"covariates": "batch"}),
    "paired": (INCOMPLETE, "side", {"pair": "patient"}),
    "slope": (INCOMPLETE, "age", {"covariates": SAMPLES[["batch"]]}),
    "mean": (X - 8, None, {}),
    "infinite": (EVEN, "two", {}),
    "sample_weights": (X, "two", {"weights": "weight"}),
    "cell_weights": (INCOMPLETE, "two", {"covariates": ["batch"], "weights": CELL_WEIGHTS}),
    "contrast": (X, "three", {"covariates": "batch", "contrast": {"u": -1, "v": 0.5, "w": 0.5}}),
    "trend": (INCOMPLETE, "two", {"trend": True}),
    "robust": (X, "two", {"robust": True}),
    "robust_small": (SMALL, "two", {"robust": True}),
    "robust_trend": (INCOMPLETE, "two", {"robust": True, "trend": True}),
    "robust_infinite": (OUTLYING, "two", {"robust": True}),
    "f": (X, "three", {"covariates": "batch"}),
    "f_infinite": (EVEN, "three", {"covariates": "two"}),
    "f_missing": (INCOMPLETE, "three", {}),
    "treat": (X, "two", {"least_fold_change": 1.5}),
}


@pytest.mark.parametrize("case", CASES)
def test_equals_r(case):
    values, y, options = CASES[case]
    data = ma.Dataset(values, SAMPLES.loc[values.index])
    result = ma.limma(data, y, scale="log2", permutations=0, **options)
    assert_equals_r(case, result, 1e-6 if "robust" in case else 1e-8)


def test_the_infinite_cases_are_infinite():
    assert np.isinf(answers("infinite")["prior_df"]).all()
    assert 0 < np.isinf(answers("robust_infinite")["prior_df"]).mean() < 1


def test_own_design_by_column_contrast_and_list():
    design = pd.get_dummies(SAMPLES["three"]).join(pd.get_dummies(SAMPLES["batch"]).iloc[:, 1:])
    shuffled = design.iloc[::-1]
    weights = {"u": -1, "v": 0.5, "w": 0.5}
    assert_equals_r("contrast", ma.limma(X, design=shuffled, contrast=weights, permutations=0))
    assert_equals_r("f", ma.limma(X, design=shuffled.assign(u=1), contrast=["v", "w"]))
    bare = np.column_stack([np.ones(12), SAMPLES["two"] == "b"])
    assert_equals_r("missing", ma.limma(INCOMPLETE, design=bare, contrast=1))


def test_golub_equals_r():
    result = ma.limma(ma.datasets.golub(), "class")
    assert (result.prior_df, result.prior_variance) == pytest.approx((5.802035, 0.2017214), 1e-6)
    assert len(result.genes()) == 691
