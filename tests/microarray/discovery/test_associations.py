import numpy as np
import pandas as pd
import pytest
from planted_classes import one_class
from scipy.stats import fisher_exact, mannwhitneyu
from scipy.stats.contingency import association, crosstab

import microarray as ma
from microarray.discovery.associations import array_traits, associations

LABELS = np.repeat([0, 1], [25, 15])


def compared(labels=LABELS, **columns):
    sheet = pd.DataFrame(columns)
    return associations(labels[None], sheet, sheet[[]], root=0).set_index("column")


def test_categories_get_cramers_v_and_a_permutation_p_value():
    rng = np.random.default_rng(0)
    site, sex = rng.choice(list("abc"), 40), np.where(rng.random(40) < 0.3 + 0.3 * LABELS, "F", "M")
    links = compared(site=site, sex=sex)
    for name, column in ("site", site), ("sex", sex):
        expected = association(crosstab(LABELS, column).count)
        assert links["association"][name] == pytest.approx(expected)
    exact = fisher_exact(crosstab(LABELS, sex).count).pvalue
    assert links["p_value"]["sex"] == pytest.approx(exact, abs=0.04)


def test_numbers_get_the_rank_biserial_correlation():
    age = np.random.default_rng(0).normal(size=40) + 2 * LABELS
    u = mannwhitneyu(age[25:], age[:25]).statistic
    link = compared(age=age).loc["age"]
    assert link["association"] == pytest.approx(2 * u / (25 * 15) - 1)
    assert link["follows"]
    assert link["detail"] == "highest in class 1"


def test_a_class_may_be_several_numbered_batches_with_missing_values():
    batch = pd.array(np.repeat([1, 3, 5, 7, 8, 2, 4, 6], 5), dtype="Int64")
    batch[0] = pd.NA
    link = compared(batch=batch).loc["batch"]
    assert link["association"] == pytest.approx(1)
    assert link["detail"] == "class 1 has 15 of the 15 samples of '2', '4', '6'"


def test_the_simplest_close_column_comes_first_and_useless_ones_are_left_out():
    links = compared(
        name=[f"s{i}" for i in range(40)],
        constant="x",
        empty=np.nan,
        unrelated=np.arange(40) % 2,
        stage=[f"{label}{i % 3}" for i, label in enumerate(LABELS)],
        lineage=LABELS == 1,
        only_in_one=np.where(LABELS == 1, np.arange(40) % 2, np.nan),
    )
    assert links.index[links["follows"]].tolist() == ["lineage", "stage"]
    assert set(links.index[~links["follows"]]) == {"unrelated", "only_in_one"}


@pytest.mark.slow
def test_p_values_are_calibrated():
    rng = np.random.default_rng(0)
    p = [compared(a=rng.integers(5, size=40), b=rng.normal(size=40))["p_value"] for _ in range(100)]
    assert 0.04 <= np.mean(np.less_equal(p, 0.1)) <= 0.16


@pytest.mark.parametrize(
    ("fault", "trait"),
    [(lambda X: X + 3, "array brightness"), (lambda X: 8 + 2 * (X - 8), "array spread")],
)
def test_level_and_spread_make_no_class_and_one_that_follows_them_is_shown_up(fault, trait):
    rng = np.random.default_rng(0)
    X = one_class(rng, 40, 201) + 8 + np.linspace(-5, 5, 201)
    X[25:] = fault(X[25:])
    assert not ma.discover(X, n_partitions=1, replicates=19, rng=0).n_significant
    X[25:, ::10] += 4  # a fault that levelling does not cure
    assert ma.discover(X, n_partitions=1, replicates=0, rng=0).table["follows"][0] == trait


def test_normalised_arrays_have_no_traits():
    X = ma.quantile_normalize(one_class(np.random.default_rng(0)))
    assert array_traits(X.T, pd.RangeIndex(len(X))).columns.empty


@pytest.mark.parametrize("levels", ["ab", "aab", "acdb"])
@pytest.mark.parametrize("mislabelled", [0, 2])
def test_a_known_class_on_brighter_arrays_is_reported_as_that_class(levels, mislabelled):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(one_class(rng, 40, 201) + 8 + np.linspace(-5, 5, 201))
    X.iloc[25:] += 3 + 4 * (np.arange(201) % 10 == 0)
    kinds = np.where(LABELS == 1, levels[-1], np.resize(list(levels[:-1]), 40))
    kinds[:mislabelled] = levels[-1]
    sheet = pd.DataFrame({"age": rng.normal(size=40) + 9 * LABELS, "kind": kinds})
    found = ma.discover(ma.Dataset(X, samples=sheet), n_partitions=1, replicates=0, rng=0)
    assert found.table["follows"][0] == "kind"
    assert "array brightness" not in found.associations.query("follows")["column"].tolist()
