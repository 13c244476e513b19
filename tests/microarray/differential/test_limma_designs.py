import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from reference.differential.frozen import CELL_WEIGHTS, INCOMPLETE, SAMPLES, X

import microarray as ma
from microarray.stats.distributions import log_f_upper

SHEET = SAMPLES.assign(
    copy=SAMPLES["two"].str.upper(),
    coded=1.5 * (SAMPLES["two"] == "b"),
    number=[*range(6), *range(6)],
    years=SAMPLES["age"].round().astype(int),
    rest=SAMPLES["age"] + (SAMPLES["two"] == "b"),
    unknown=[None, *"xyxyxyxyxyx"],
)
DATA = ma.Dataset(INCOMPLETE, SHEET)


def test_a_contrast_is_exact_with_missing_values_and_a_covariate():
    result = ma.limma(DATA, "three", contrast=("w", "v"), covariates="batch")
    by_reference = ma.limma(DATA, "three", reference="v", contrast=("w", "v"), covariates="batch")
    design = pd.get_dummies(SAMPLES["three"]).assign(v=1).join(pd.get_dummies(SAMPLES["batch"]))
    coefficient = ma.limma(DATA, design=design.drop(columns="x"), contrast="w")
    assert result.direction == "w minus v"
    assert_frame_equal(result.table, by_reference.table, rtol=1e-9)
    assert_frame_equal(result.table, coefficient.table, rtol=1e-9)


def test_a_contrast_needs_only_its_own_groups():
    values = X.assign(g001=X["g001"].where(SAMPLES["three"] != "u"))
    assert ma.limma(values, SAMPLES["three"], contrast=("w", "v")).table["p_value"].notna().all()
    assert np.isnan(ma.limma(values, SAMPLES["three"]).table.loc["g001", "p_value"])
    assert ma.limma(X, list("aaaaabbbbbcd"), contrast=("b", "a")).table["p_value"].notna().all()


def test_f_test_gives_each_groups_change():
    means = INCOMPLETE.groupby(SAMPLES["three"]).mean()
    table = ma.limma(DATA, "three").table
    assert_allclose(table["log2_fold_change_w"], means.loc["w"] - means.loc["u"], atol=1e-12)
    assert_allclose(table["log2_range"], means.max() - means.min(), atol=1e-12)


def test_numbers_are_names_where_they_repeat():
    paired = ma.limma(DATA, "side", covariates=["number"])
    assert_frame_equal(paired.table, ma.limma(DATA, "side", pair="patient").table)
    assert paired.adjusted_for == ("number (6 levels)",)
    assert ma.limma(DATA, "side", covariates="years").adjusted_for == ("years (numeric)",)
    assert ma.limma(DATA, "number").test == "F"
    assert "per unit of number" in repr(ma.limma(DATA, "number", response="numeric"))


@pytest.mark.parametrize(
    "covariates",
    [
        SAMPLES["batch"].tolist(),
        SAMPLES["batch"].iloc[::-1],
        SAMPLES["batch"].to_dict(),
        [SAMPLES["batch"]],
        {"run": SAMPLES["batch"].to_numpy()},
        pd.get_dummies(SAMPLES["batch"]).to_numpy(float),
    ],
)
def test_ways_to_give_a_covariate(covariates):
    expected = ma.limma(DATA, "two", covariates="batch").table
    assert_frame_equal(ma.limma(DATA, "two", covariates=covariates).table, expected, rtol=1e-9)


def test_weights_go_by_name_and_zero_is_missing():
    weights = pd.DataFrame(CELL_WEIGHTS, X.index, X.columns)
    expected = ma.limma(DATA, "two", weights=CELL_WEIGHTS).table.drop(columns="average")
    zeroed = weights.where(INCOMPLETE.notna(), 0).iloc[::-1, ::-1]
    table = ma.limma(X, SAMPLES["two"], weights=zeroed).table
    assert_frame_equal(table.drop(columns="average"), expected)


def test_another_base_gives_the_same_table():
    natural = ma.limma(INCOMPLETE * np.log(2), SAMPLES["two"], scale="ln")
    assert_frame_equal(natural.table, ma.limma(DATA, "two").table, rtol=1e-9)


def test_unlabelled_samples_are_left_out_and_counted():
    result = ma.limma(DATA, "unknown")
    assert_frame_equal(result.table, ma.limma(INCOMPLETE.iloc[1:], SHEET["unknown"]).table)
    assert "1 sample without a label" in repr(result)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ("two", {"covariates": ["copy", "batch"]}, "'copy' is confounded with the groups"),
        ("two", {"covariates": "coded"}, "'coded' is confounded"),
        ("two", {"covariates": ["age", "rest"]}, "'rest', together with 'age', is confounded"),
        ("age", {"covariates": "age"}, "confounded with the response"),
        ("two", {"covariates": "unknown"}, "no value for 's01'"),
        ("two", {"covariates": "absent"}, "No sample column"),
        (
            "side",
            {"pair": "patient", "covariates": np.random.default_rng(0).random((12, 5))},
            "leaves none",
        ),
        ("three", {"contrast": ("u", "q")}, "'q' is not one of the classes"),
        ("three", {"contrast": "uv"}, "two different labels"),
        ("three", {"contrast": {"u": 1, "v": 1, "w": -1}}, "add up to 0"),
        ("three", {"least_fold_change": 2}, "no single effect"),
        ("age", {"reference": 3}, "taken as numeric"),
        ("two", {"response": "numeric"}, "finite numbers"),
        ("two", {"weights": -np.ones(12)}, "negative"),
        ("two", {"weights": np.ones((600, 12))}, "X's shape"),
        ("two", {"confidence": 1}, "below 1"),
        ("two", {"design": np.ones(12)}, "not both"),
        (None, {"design": np.ones((12, 2)), "contrast": 1}, "combination"),
        (None, {"design": SAMPLES[["age", "weight"]]}, "which of 'age', 'weight'"),
    ],
)
def test_refuses(y, options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.limma(DATA, y, **options)


def test_f_tail_past_underflow():
    f = np.array([3.0, 1e4, 1e9])
    tails = [mpmath.betainc(150, 5, 0, 300 / (300 + 10 * v), regularized=True) for v in f]
    assert_allclose(log_f_upper(f, 10, 300), [float(mpmath.log(p)) for p in tails], rtol=1e-10)
