import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import microarray as ma

FROZEN = Path(__file__).parents[2] / "reference" / "designs"
X, SHEET = (pd.read_csv(FROZEN / f"{name}.csv", index_col=0) for name in ("expression", "samples"))
ANSWERS = pd.read_csv(FROZEN / "answers.csv", index_col="case")
DATA = ma.Dataset(X, SHEET)
CROSSED = "~ genotype * treatment + age"


@pytest.mark.parametrize(
    ("case", "formula", "contrast"),
    [
        ("interaction", CROSSED, "treatment : genotype"),
        ("interaction", CROSSED, "genotype[T.WT]:treatment[T.vehicle]"),
        ("interaction", CROSSED, "genotypeWT:treatmentvehicle"),
        ("interaction", CROSSED, "(WT.vehicle - WT.drug) - (KO.vehicle - KO.drug)"),
        ("main_effect", CROSSED, "treatment"),
        ("main_effect", CROSSED, (("KO", "vehicle"), ("KO", "drug"))),
        ("slope", CROSSED, "age"),
        ("slope_by_group", "~ genotype * age", "genotype:age"),
        ("levels", "~ site + genotype", "site"),
        ("levels", "~ 0 + site + genotype", "site"),
        ("levels_by_group", "~ site * genotype", "site:genotype"),
        ("spline", "~ genotype + ns(hours, 3)", "hours"),
        ("spline_by_group", "~ genotype * ns(hours, df=2)", "genotype:hours"),
        ("b_spline", "bs(age, df=4)", None),
        ("cells", CROSSED, {"WT.drug": 1, "vehicle:WT": -1}),
        ("cells", "~ 0 + genotype:treatment + age", ("WT.drug", "WT.vehicle")),
        ("cells", CROSSED, "-treatmentvehicle - genotypeWT:treatmentvehicle"),
        ("averaged", CROSSED, ("drug", "vehicle")),
        ("averaged", CROSSED, "(KO.drug + WT.drug) / 2 - 0.5 * (KO.vehicle + WT.vehicle)"),
    ],
)
def test_formulas_equal_limma(case, formula, contrast):
    table = ma.limma(DATA, formula=formula, contrast=contrast, permutations=0).table
    expected = ANSWERS.loc[case].dropna(axis=1)
    assert_allclose(table[expected.columns], expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "contrast", "words"),
    [
        (CROSSED, "treatment", "drug minus vehicle, where genotype is WT"),
        (CROSSED, ("drug", "vehicle"), "drug minus vehicle, averaged over genotype"),
        (
            CROSSED,
            "genotype:treatment",
            "the interaction of genotype and treatment: (KO minus WT) in drug, minus the same in "
            "vehicle",
        ),
        (CROSSED, "age", "the change per unit of age"),
        (
            "~ genotype * treatment * age",
            "genotype",
            "KO minus WT, where treatment is vehicle and age is 0",
        ),
        (
            "~ genotype / treatment",
            "genotypeKO:treatmentdrug",
            "drug minus vehicle, where genotype is KO",
        ),
        ("~ genotype + treatment + ns(hours, 3)", "hours", "the effect of hours (3 coefficients)"),
    ],
)
def test_effects_are_named_in_words(formula, contrast, words):
    fit = ma.limma(DATA, formula=formula, contrast=contrast, reference=["WT", "vehicle"])
    assert fit.direction == words


@pytest.mark.parametrize("y", ["genotype", "site", "hours"])
def test_an_additive_formula_is_the_covariates(y):
    fit = ma.limma(DATA, y, formula=f"~ age + {y} + treatment")
    plain = ma.limma(DATA, y, covariates=["age", "treatment"])
    assert_frame_equal(fit.table, plain.table)
    assert (fit.direction, fit.adjusted_for) == (plain.direction, plain.adjusted_for)


def test_numbered_batches_are_categories_unless_a_function_says_otherwise():
    data = ma.Dataset(X, SHEET.assign(batch=np.arange(24) % 3))
    for term, test in ("batch", "F"), ("I(batch)", "t"), ("C(hours)", "F"), ("hours", "t"):
        assert ma.limma(data, formula=f"~ {term}").test == test


def test_a_title_may_have_dots_as_in_r():
    data = ma.Dataset(X, SHEET.rename(columns={"age": "age.years"}))
    fit = ma.limma(data, formula="~ log(age.years)")
    assert_allclose(fit.table["statistic"], ma.limma(X, np.log(SHEET["age"])).table["statistic"])


def test_nothing_in_the_sheet_is_evaluated(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    labels = [code, "{1/0}:`x`"] * 12
    data = ma.Dataset(X, SHEET.assign(**{"cell type": labels, code: 1, "ns": 2}))
    expected = ma.limma(X, labels).table["statistic"]
    for formula, contrast in [
        ("~ `cell type`", None),
        ("~ C(`cell type`)", f"{labels[1]} - {labels[0]}"),
    ]:
        assert_allclose(
            ma.limma(data, formula=formula, contrast=contrast).table["statistic"], expected
        )
    with pytest.raises(ma.InputError, match="A contrast is"):
        ma.limma(data, "genotype", contrast=f"KO - {code}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ genotipe", {}, "No sample column is called 'genotipe'"),
        ("~ log(agee)", {}, "No sample column is called 'agee'"),
        ("~ genotype +* age", {}, "can't be read"),
        ("~ nope(age)", {}, "can't be evaluated"),
        ("age ~ genotype", {}, "nothing left of the ~"),
        ("~ genotype + (1 | mouse)", {}, "--subject"),
        ("~ log(hours)", {}, r"log\(hours\) is not a finite number for 's"),
        ("~ lost", {}, "'lost' has no value for 's01'"),
        ("~ genotype + one", {}, "'one' is '1' for all samples"),
        (CROSSED, {}, "one of the terms 'genotype', 'treatment', 'age', 'genotype:treatment'"),
        (CROSSED, {"contrast": "KO - wt"}, "The names are 'KO', 'WT'"),
        (CROSSED, {"contrast": "KO"}, "add up to 0"),
        (CROSSED, {"contrast": "KO * WT"}, "A contrast is"),
        (CROSSED, {"y": "site"}, "one of its columns"),
        ("~ genotype + mouse", {"contrast": "genotype"}, "'mouse' is confounded with 'genotype'"),
        ("~ genotype", {"batch": "mouse"}, "'mouse' is confounded"),
        (
            "~ genotype * arm",
            {"contrast": "genotype:arm"},
            "no sample where genotype is WT and arm is b",
        ),
        ("~ bs(hours, df=8)", {}, "distinct values"),
        (
            "~ genotype + site",
            {"contrast": "KO.west - WT.west - KO.north + WT.north"},
            "0 for every gene",
        ),
        ("~ genotype + treatment", {"subject": "genotype", "contrast": "genotype"}, "confounded"),
    ],
)
def test_a_design_that_cannot_be_fitted_names_the_cause(formula, options, message):
    sheet = SHEET.assign(lost=[None, *range(23)], one=1, arm=["a"] * 18 + ["b"] * 6)
    with pytest.raises(ma.InputError, match=message):
        ma.limma(ma.Dataset(X, sheet), formula=formula, **options)


def test_a_sum_of_groups_needs_no_formula():
    labels = ["B-ALL", "B", "2"] * 8
    fit = ma.limma(X, labels, contrast="(B-ALL + 2)/2 - B")
    assert_frame_equal(
        fit.table, ma.limma(X, labels, contrast={"B-ALL": 0.5, "2": 0.5, "B": -1}).table
    )


@pytest.mark.parametrize(
    ("case", "contrast"),
    [
        ("between", "genotype"),
        ("within", "treatment"),
        ("incomplete", "genotype"),
        ("weighted", "treatment"),
    ],
)
def test_subjects_equal_limma_at_its_consensus(case, contrast):
    cells = np.arange(X.size).reshape(X.shape)
    data = (
        ma.Dataset(X.mask(cells % 17 == 0), SHEET) if case in ("incomplete", "weighted") else DATA
    )
    options = {"formula": "~ genotype + treatment", "contrast": contrast, "subject": "mouse"}
    options["weights"] = 0.5 + (cells + 1) % 7 / 4 if case == "weighted" else None
    expected = ANSWERS.loc[case]
    consensus = expected["correlation"].iloc[0]
    assert ma.limma(data, **options).correlation == pytest.approx(consensus, abs=1e-3)
    table = ma.limma(data, correlation=consensus, **options).table
    assert_allclose(table[expected.columns[:3]], expected.iloc[:, :3], rtol=1e-7)


TYPED = ma.Dataset(
    X,
    SHEET.assign(
        dose=[0, 0, 0, 5, 10, 0, 5, 5] * 3,
        untreated=["TRUE", "TRUE", "TRUE", "FALSE", "FALSE", "TRUE", "FALSE", "FALSE"] * 3,
        flag=[True, True, True, False, False, True, False, False] * 3,
        name=list(X.index),
    ),
)
IS_UNTREATED = TYPED.samples["dose"] == 0


@pytest.mark.parametrize(
    ("term", "covariate"),
    [
        ("factor(dose == 0)", IS_UNTREATED),
        ("C(dose > 0, contr.sum)", IS_UNTREATED),
        ("I(untreated == True)", IS_UNTREATED),
        ("I(flag == TRUE)", IS_UNTREATED),
        ("ifelse(dose == 0, 'no', 'yes')", IS_UNTREATED),
        ("I((dose < 5) & (age > 0))", IS_UNTREATED),
        ("I(2 * age^2)", SHEET["age"] ** 2.0),
        ("as.numeric(dose)", TYPED.samples["dose"] * 1.0),
        ("as.factor(dose)", pd.Categorical(TYPED.samples["dose"])),
        ("C(dose, levels=[10, 5, 0])", pd.Categorical(TYPED.samples["dose"])),
    ],
)
def test_a_computed_term_is_the_covariate_that_it_spells(term, covariate):
    fit = ma.limma(TYPED, "genotype", formula=f"~ genotype + {term}", permutations=0)
    assert_frame_equal(
        fit.table, ma.limma(TYPED, "genotype", covariates=covariate, permutations=0).table
    )


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ('relevel(genotype, ref = "WT")', "genotype"),
        ("relevel(as.factor(genotype), 'WT')", "genotype"),
        ('factor(genotype, levels = c("WT", "KO"))', "genotype"),
    ],
)
def test_a_formula_may_name_the_reference_as_in_r(term, column):
    fit = ma.limma(DATA, formula=f"~ {term} + I(age^2)", contrast=term)
    plain = ma.limma(DATA, column, reference="WT", covariates=SHEET["age"] ** 2.0)
    assert fit.direction == "KO minus WT"
    assert_frame_equal(fit.table, plain.table)


def test_a_report_follows_the_tested_column_and_not_one_that_is_adjusted_for():
    formula = "~ factor(dose == 0) + age"
    analysis = ma.analyze(TYPED, formula=formula, contrast="age", only="genes")
    assert analysis["genes"].limma.adjusted_for == ("factor(dose == 0) (2 levels)",)
    assert list(analysis.setting.sides.cat.categories) == ["lower age", "higher age"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("I(treatment == 'Drug')", "is 'False' for all samples"),
        ("age:factor(dose > 10)", "is 'False' for all samples"),
        ("I(0 * age)", "for all samples"),
        ("factor(dose, levels=c(0, 5))", "lack '10'"),
        ("relevel(dose, ref=2)", "in quotes"),
        ("(1 + age | mouse)", "--subject mouse"),
        ("Error(mouse)", "--subject mouse"),
        ("I(dose > 0 & flag)", "needs brackets"),
        ("cut(age, 3)", r"may use factor\(x\)"),
        ("I(!flag)", r"may use factor\(x\)"),
        ("name", "more coefficients than samples: 25 coefficients for 24"),
        ("ns(age, 20000)", "more coefficients than samples"),
        ("bs(age, df=20000)", "more coefficients than samples"),
        ("*".join(f"factor(age > {n})" for n in range(16)), "too many terms"),
        ("(age + dose + flag)^30", "too many terms"),
    ],
)
def test_a_term_that_cannot_serve_is_refused(term, message):
    with pytest.raises(ma.InputError, match=message):
        ma.limma(TYPED, "genotype", formula=f"~ genotype + {term}")


def test_huge_designs_are_refused_before_they_are_made():
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({f"v{i}": rng.choice(["p", "q"], 2000) for i in range(16)})
    sixteen_way = ":".join(sheet)
    sheet["a"], sheet["b"] = (pd.Categorical(rng.permutation(2000) // 2) for _ in "ab")
    data = ma.Dataset(pd.DataFrame(rng.normal(8, 1, (2000, 3))), sheet)
    for formula, count in ("a * b", "1,000,000"), (sixteen_way, "65,536"):
        with pytest.raises(ma.InputError, match=f"more coefficients than samples: {count}"):
            ma.limma(data, formula=formula)
    with pytest.raises(ma.InputError, match="too long"):
        ma.limma(data, "v0", contrast=" + ".join(["p - q"] * 10_000))


@pytest.mark.parametrize(
    "options", [{"y": "genotype", "covariates": "name"}, {"design": np.eye(24, 30), "contrast": 0}]
)
def test_more_coefficients_than_samples_are_not_called_confounded(options):
    with pytest.raises(ma.InputError, match="more coefficients than samples"):
        ma.limma(TYPED, **options)


def test_batches_numbered_in_tens_leave_no_false_genes():
    rng = np.random.default_rng(0)
    group = np.repeat(["a", "b"], 12)
    codes = np.repeat([10, 20, 30, 10, 20, 30], [5, 2, 5, 1, 10, 1])
    values = rng.normal(8, 0.3, (24, 300)) + np.outer(codes == 20, rng.normal(0, 2, 300))
    fit = ma.limma(values, group, covariates={"hyb": codes}, permutations=0)
    assert (fit.adjusted_for, len(fit.genes())) == (("hyb (3 levels)",), 0)
    sloped = ma.limma(values, group, covariates={"hyb": codes * 1.0}, permutations=0)
    assert len(sloped.genes()) > 100


def test_another_thread_keeps_its_warnings_while_a_formula_runs(monkeypatch):
    inside, checked = threading.Event(), threading.Event()

    def pause(x):
        inside.set()
        assert checked.wait(60)
        return x + 0 * np.isinf(np.log(0 * x))

    monkeypatch.setattr(np, "pause", pause, raising=False)
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(1) as pool:
        before = list(warnings.filters)
        fit = pool.submit(ma.limma, DATA, formula="~ np.pause(age)")
        try:
            assert inside.wait(60)
            assert warnings.filters == before
            with pytest.raises(RuntimeWarning):
                np.log(np.zeros(1))
        finally:
            checked.set()
        fit.result()


def test_no_design_switches_off_runtime_warnings_even_for_a_moment(monkeypatch):
    """pandas does so in some calls, and overlapping threads can then leave them off for good."""

    def fit():
        formula = "~ genotype * factor(dose) + ns(hours, 2) + I(flag * age)"
        ma.limma(TYPED, formula=formula, contrast=("KO", "WT"), permutations=0)
        ma.limma(TYPED, "dose", reference=0, covariates="age", subject="mouse", permutations=0)

    fit()  # imports may set filters
    ignored = []

    def record(action, message="", category=Warning, *_, **__):
        ignored.append(action == "ignore" and issubclass(RuntimeWarning, category))

    monkeypatch.setattr(warnings, "filterwarnings", record)
    monkeypatch.setattr(warnings, "simplefilter", lambda a, c=Warning, *_: record(a, "", c))
    fit()
    assert not any(ignored)
