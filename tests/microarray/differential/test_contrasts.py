"""Several contrasts of one model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from reference.differential.frozen import INCOMPLETE, SAMPLES, X, assert_equals_r

import microarray as ma
from microarray.differential.limma import moderate
from microarray.stats.design import DesignOptions, as_design
from microarray.stats.permutations import Draws

DATA = ma.Dataset(X, SAMPLES)
LACKING = ma.Dataset(
    INCOMPLETE.assign(g002=INCOMPLETE["g002"].where(SAMPLES["three"] != "u")), SAMPLES
)
PAIRS = ["v - u", "w - u", "w - v"]


@pytest.mark.parametrize(
    ("case", "data", "options"),
    [
        ("batch", DATA, {"covariates": "batch", "contrast": [*PAIRS, "(v + w)/2 - u"]}),
        ("batch", DATA, {"formula": "~ three + batch", "contrast": "pairwise"}),
        ("trend", DATA, {"trend": True, "contrast": "pairwise"}),
        ("lacking", LACKING, {"contrast": "pairwise"}),
    ],
)
def test_contrasts_treat_and_holm_equal_r(case, data, options):
    fits = ma.limma(data, "three", permutations=0, **options)
    beyond = ma.limma(data, "three", permutations=0, least_fold_change=1.5, **options)
    assert list(fits)[:3] == PAIRS
    for name, fit in fits.items():
        assert_equals_r(f"{case} {name}", fit)
        assert_equals_r(f"{case} {name} holm", fit.genes(fwer=1).reindex(X.columns))
        if fit.table["p_value"].notna().all():  # R's treat stops at a gene that lacks a group
            assert_equals_r(f"{case} {name} treat", beyond[name])
            later = fit.genes(fdr=1, fold_change=1.5).reindex(X.columns)
            assert_equals_r(f"{case} {name} treat", later)


@pytest.mark.parametrize(
    ("contrast", "names"),
    [
        ([("v", "u"), ("w", "u")], ["v - u", "w - u"]),
        ((("v", "u"), ["w", "u"], ("v", "u")), ["v - u", "w - u"]),
        (["v - u", "w - u"], ["v - u", "w - u"]),
        ([("v", "u")], ["v - u"]),
        ([{"v": 1, "u": -1}, {"w": 0.5, "v": 0.5, "u": -1}], ["v - u", "0.5 × v + 0.5 × w - u"]),
        ({"low": ("v", "u"), "high": "w - u"}, ["low", "high"]),
        ({"only": {"v": 1, "u": -1}}, ["only"]),
    ],
)
def test_ways_to_give_several(contrast, names):
    fits = ma.limma(LACKING, "three", contrast=contrast)
    assert isinstance(fits, Mapping)
    assert list(fits) == names
    assert_frame_equal(fits[names[0]].table, ma.limma(LACKING, "three", contrast=("v", "u")).table)
    assert names[-1] in repr(fits)


@pytest.mark.parametrize("contrast", [["v", "u"], {"v": 1, "u": -1}, "v - u"])
def test_a_single_contrast_stays_single(contrast):
    assert ma.limma(DATA, "three", contrast=contrast).direction == "v minus u"


def test_pairs_subtract_the_earlier_group_and_the_reference_is_first():
    fits = ma.compare_methods(DATA, "three", reference="w", contrast="pairwise", fwer=0.1, rng=0)
    assert list(fits) == ["u - w", "v - w", "v - u"]
    alone = ma.compare_methods(DATA, "three", reference="w", contrast=("v", "u"), fwer=0.1, rng=0)
    assert_frame_equal(fits["v - u"].table, alone.table)
    with pytest.raises(KeyError, match="There are 'u - w'"):
        fits["w - u"]


@pytest.mark.parametrize(
    ("y", "contrast", "message"),
    [
        ("three", [("v", "u"), ("q", "u")], "'q' is not one of the classes"),
        ("three", ["v", "q"], "'q' is not one of the classes"),
        ("three", ["v - u", "q - u"], "not 'q - u'"),
        ("three", {"a": ("v", "u"), "b": 1}, "finite numbers"),
        ("three", [], "two different labels"),
        ("three", [("v", "u")] * 301, "300 is the limit"),
        ("age", "pairwise", "taken as numeric"),
    ],
)
def test_refuses(y, contrast, message):
    with pytest.raises(ma.InputError, match=message):
        ma.limma(DATA, y, contrast=contrast)


def test_a_design_matrix_takes_several_contrasts_and_its_list_of_columns_stays_an_f():
    design = pd.get_dummies(SAMPLES["three"])
    fits = ma.limma(X, design=design, contrast=[("v", "u"), "w - u"])
    assert_frame_equal(fits["w - u"].table, ma.limma(DATA, "three", contrast=("w", "u")).table)
    assert ma.limma(X, design=design, contrast=["v", "w"]).test == "F"


def test_the_overall_test_of_a_formulas_contrasts_is_their_f():
    contrasts = [*PAIRS, "age"]
    model = as_design(
        DATA, DesignOptions(formula="~ three + age + batch", contrast=contrasts)
    ).model()
    joint = moderate(model, Draws(0, 0, 1, None)).table
    design = pd.get_dummies(SAMPLES[["three", "batch", "age"]], drop_first=True).assign(one=1)
    expected = ma.limma(X, design=design, contrast=["three_v", "three_w", "age"]).table
    assert_allclose(joint["statistic"], expected["statistic"])
    assert_allclose(joint["log2_fold_change_w - u"], expected["log2_fold_change_three_w"])
    assert model.adjusted_for == ("batch (3 levels)",)


def test_overlap_counts_each_combination_of_lists():
    y = np.repeat(list("abc"), 6)
    values = np.random.default_rng(0).normal(7, 0.1, (18, 30))
    values[y == "b", :5] += 3
    values[y == "c", 3:12] += 3
    fits = ma.limma(values, y, contrast="pairwise")
    expected = [[False, True, True, 7], [True, False, True, 3], [True, True, False, 2]]
    assert fits.overlap(fold_change=2).to_numpy().tolist() == expected
    assert fits.genes(fold_change=2).groupby("contrast").size().tolist() == [5, 9, 10]
    assert_frame_equal(fits.table.loc["c - a"], fits["c - a"].table, check_index_type=False)
    with pytest.raises(ma.InputError, match="Choose among 'b - a'"):
        ma.plot.volcano(fits)
    bars, dots = ma.plot.overlap(fits, fold_change=2).axes
    assert [bar.get_height() for bar in bars.patches] == [7, 3, 2]
    assert [t.get_text() for t in dots.get_yticklabels()] == [
        "b - a (5)",
        "c - a (9)",
        "c - b (10)",
    ]
    assert (
        ma.plot.overlap(fits, fold_change=99).axes[0].texts[0].get_text() == "No significant genes"
    )


@pytest.mark.parametrize("data", [DATA, LACKING])
def test_each_of_several_contrasts_is_what_it_is_alone(data):
    for name, result in ma.limma(data, "three", contrast="pairwise", permutations=0).items():
        alone = ma.limma(data, "three", contrast=name, permutations=0)
        assert_frame_equal(result.table, alone.table, rtol=1e-9)


def test_equal_means_have_an_effect_of_exactly_0():
    rng = np.random.default_rng(0)
    half = rng.normal(8, 1, (5, 50))
    table = ma.limma(np.vstack([half, half[::-1]]), np.arange(10) // 5).table
    assert (table["log2_fold_change"] == 0).all()


@pytest.mark.parametrize("intercept", [True, False])
def test_many_pairs_give_the_least_squares_of_their_columns(intercept):
    rng, pairs = np.random.default_rng(0), np.arange(150) // 2
    values = rng.normal(8, 1, (150, 40))
    values[:, 20:][rng.random((150, 20)) < 0.2] = np.nan
    ages, dose = rng.normal(size=(2, 150))
    design = pd.DataFrame({"one": 1.0, "dose": dose}).iloc[:, 1 - intercept :]
    fit = ma.limma(
        values, design=design, contrast="dose", pair=pairs, covariates=ages[:, None], permutations=0
    )
    assert (fit.model.absorbed[1] is not None) == intercept
    columns = np.column_stack([np.eye(75)[pairs, 1:], ages - ages.mean(), design])
    fits = fit.model.fit(1)
    for gene, y in enumerate(values.T):
        known = ~np.isnan(y)
        b, _, rank, _ = np.linalg.lstsq(columns[known], y[known], 1e-9)
        assert fit.table["log2_fold_change"][gene] == pytest.approx(b[-1])
        assert fits.residual_df[gene] == known.sum() - rank
        assert fits.residual_squares[gene] == pytest.approx(np.nansum((y - columns @ b) ** 2))
