import numpy as np
import pandas as pd
import pytest
from made_studies import made_study
from numpy.testing import assert_allclose

import microarray as ma
from microarray.core.columns import amounts, is_amount


@pytest.mark.parametrize(
    ("title", "numbers", "expected"),
    [
        ("age", [34, 47, 58, 66], True),
        ("Age of patient (y)", [3, 4, 5], True),
        ("patientAge", [3, 4, 5], True),
        ("x", [34, 47, 58, 66], True),
        (None, [0, 10, 100], True),
        (None, [0.5, 1, 2], True),
        (None, [1, 2, 3, 4], False),
        ("x", [101, 102, 105], False),
        ("x", [20190312, 20190419, 20200107], False),
        ("Batch No.", [10, 20, 70], False),
        ("age_group", [20, 40, 60], False),
        ("dose", [0, 10], False),
    ],
)
def test_amounts_are_told_from_numberings(title, numbers, expected):
    assert is_amount(pd.Series(3 * numbers, name=title)) is expected


def with_column(name, cells):
    data = made_study((6, 6))
    return ma.Dataset(data.X, data.samples.assign(**{name: cells}))


@pytest.mark.parametrize(
    "ages",
    [[34, 34, 47, 58, 58, 66, 34, 47, 47, 58, 66, 66], np.repeat([31, 45, 62, 38, 53, 67], 2)],
)
@pytest.mark.parametrize("written", [int, str, "{} years".format])
def test_ages_that_repeat_get_a_slope(ages, written):
    data = with_column("age", [written(age) for age in ages])
    fit = ma.limma(data, "group", covariates="age")
    columns = np.column_stack([np.ones(12), ages, data.samples["group"] == "ctrl"])
    assert fit.adjusted_for == ("age (numeric)",)
    assert_allclose(
        fit.table["log2_fold_change"], np.linalg.lstsq(columns, data.X, rcond=None)[0][2]
    )


@pytest.mark.parametrize("stray", [">89", "?", "3 months"])
def test_a_stray_cell_among_amounts_is_named(stray):
    data = with_column("age", [stray, *map(str, range(30, 41))])
    with pytest.raises(ma.InputError, match=r"'age' is numeric, but has '.+' for 's0'"):
        ma.limma(data, "group", covariates="age")
    rest = data.take_samples(np.arange(1, 12))
    assert ma.limma(rest, "group", covariates="age").adjusted_for == ("age (numeric)",)


@pytest.mark.parametrize("cells", [["1", "2", "2b"], ["001", "040", "300"], [1.0, 2.0, 7.0]])
def test_batches_stay_categories(cells):
    assert amounts(pd.Series(4 * cells, name="batch")) is None


def test_doses_are_a_slope_until_one_is_named():
    data = with_column("dose", [0, 10, 100] * 4)
    assert ma.limma(data, "dose").direction == "the change per unit of dose"
    assert ma.limma(data, "dose", contrast=(100, 0)).direction == "100 minus 0"


def test_discovery_names_numbered_batches():
    data = with_column("batch", np.repeat([3, 4, 1, 2], 3))
    result = ma.discover(
        ma.Dataset(data.X, data.samples[["batch"]]), n_partitions=1, replicates=0, rng=0
    )
    assert "6 of the 6 samples of" in result.associations.set_index("column")["detail"]["batch"]
