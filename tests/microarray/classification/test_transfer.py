import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.pipeline import make_pipeline

import microarray as ma
from microarray.classification.evaluate import fit_classifier
from microarray.classification.transfer import _resemblance

SYMBOLS = np.array(["SEPTIN9", *(f"G{i}" for i in range(1, 300))])
Y = np.arange(24) % 2


def study(seed, chip="a", ratios=False):
    """A chip has probes of its own, and shifts each gene by an amount of its own."""
    rng, own = np.random.default_rng(seed), np.random.default_rng(ord(chip))
    shared = np.random.default_rng(99).normal(size=(3, 300))
    values = rng.normal(0, 0.4, (24, 300)) + rng.normal(0, 0.5, (24, 2)) @ shared[1:]
    values[:, :40] += np.outer(Y - 0.5, np.tile([2.5, -2.5], 20))
    values += 0 if ratios else 9 + 1.5 * shared[0] + own.normal(0, 0.7, 300)
    X = pd.DataFrame(values).rename(index="s{}".format, columns=f"{chip}{{}}_at".format)
    genes = pd.DataFrame({"symbol": SYMBOLS}, X.columns)
    kept = own.random(300) < 0.8
    return ma.Dataset(X.loc[:, kept], genes=genes[kept])


def saved(folder, data, estimator=None, **preparation):
    prepared = ma.prepare(data, ma.Preparation(**preparation))
    fitted = (estimator or ma.ShrunkenCentroidsCV(cv=3)).fit(prepared.dataset, Y)
    ma.save_model(fitted, folder / "model.zip", recipe=prepared.recipe)
    return ma.load_model(folder / "model.zip")


@pytest.mark.parametrize("collapse", [None, "max_mean"])
@pytest.mark.parametrize(
    "estimator", [None, ma.TopScoringPairs(), make_pipeline(ma.SelectGenes(k=9), ma.SVM(C=1))]
)
def test_another_platform_gets_the_pairs_and_the_same_one_the_own_rule(
    tmp_path, estimator, collapse
):
    model, other = saved(tmp_path, study(0), estimator, collapse=collapse), study(1, "b")
    by_symbol = (2**other.X).set_axis(other.genes["symbol"], axis=1)
    for new, rule in (study(1).X, "own"), (other, "pairs"), (by_symbol, "pairs"):
        table = model.table(new)
        assert_array_equal(table["predicted"], Y)
        assert (table["rule"] == rule).all()
    with pytest.warns(UserWarning, match="rule of gene pairs"):
        assert_array_equal(model.predict(2 ** study(1).X), Y)
    with pytest.raises(ma.InputError, match="both studies need gene symbols"):
        model.table(other.X)


def test_a_former_symbol_and_repeated_probes_are_matched(tmp_path):
    model, new = saved(tmp_path, study(0)), study(1, "c")
    X = new.X.set_axis(new.genes["symbol"], axis=1)
    assert "SEPTIN9" in X and "SEPTIN9" in model.transfer.genes[model.transfer.rule.genes]
    messy = pd.concat([X - 3, X], axis=1).rename(columns={"SEPTIN9": "SEPT9"})
    pd.testing.assert_frame_equal(model.table(messy), model.table(X))


def test_a_sample_gets_the_same_call_alone_as_in_any_company(tmp_path):
    model, new = saved(tmp_path, study(0)), study(1).X[:5].copy()
    new.iloc[1], new.iloc[2] = 2 ** new.iloc[1], new.iloc[2].to_numpy()[::-1]
    new.iloc[3] += np.random.default_rng(0).normal(0, 2.5, new.shape[1])
    together = model.table(new)
    assert together["rule"].fillna("none").tolist() == ["own", "pairs", "none", "pairs", "own"]
    alone = pd.concat([model.table(new.iloc[[row]]) for row in range(5)])
    pd.testing.assert_frame_equal(alone, together, check_dtype=False)


@pytest.mark.parametrize(("first", "second"), [(False, True), (True, False), (True, True)])
def test_ratios_are_refused_unless_standardised(tmp_path, first, second):
    model, new = saved(tmp_path, study(0, ratios=first)), study(1, "b", ratios=second)
    with pytest.raises(ma.InputError, match=r"ratios.*--standardize"):
        model.table(new)
    assert_array_equal(model.table(new, standardize=True)["predicted"], Y)
    with pytest.raises(ma.InputError, match="at least 10"):
        model.table(ma.Dataset(new.X[:3], genes=new.genes), standardize=True)


@pytest.mark.parametrize(
    ("chip", "ratios", "standardize"), [("a", True, False), ("b", False, False), ("b", True, True)]
)
def test_shuffled_gene_names_get_no_class(tmp_path, chip, ratios, standardize):
    model, new = saved(tmp_path, study(0, ratios=ratios)), study(1, chip, ratios)
    assert model.table(new, standardize=standardize)["predicted"].notna().all()
    shuffled = np.random.default_rng(0).permutation(new.X.to_numpy(), axis=1)
    junk = ma.Dataset(pd.DataFrame(shuffled, *new.X.axes), genes=new.genes)
    table = model.table(junk, standardize=standardize)
    assert table["predicted"].count() == (~table["unlike_training"]).sum() <= 1  # 1 in 1,000 passes


def test_standardised_samples_near_the_mean_are_no_junk(tmp_path):
    rng = np.random.default_rng(0)
    shape, weak = rng.normal(9, 2, 200), np.outer(Y, np.arange(200) < 4)
    model = saved(tmp_path, shape + weak + rng.normal(size=(24, 200)))
    table = model.table(weak + rng.normal(size=(24, 200)), standardize=True)
    assert table["predicted"].notna().all()


def test_the_p_value_for_junk_is_uniform_for_shuffled_samples_and_equals_pearson_s():
    rng = np.random.default_rng(0)
    ranks, patterns = rng.permuted(np.tile(np.arange(80.0), (1000, 1)), axis=1), rng.random((4, 80))
    assert stats.kstest(_resemblance(ranks, patterns)[0], "uniform").pvalue > 0.01
    assert_allclose(
        _resemblance(ranks[:1], patterns[:1])[::-1, 0], stats.pearsonr(ranks[0], patterns[0])
    )


def test_the_rule_is_of_what_fit_saw_even_after_a_change_or_a_pickle(tmp_path):
    values = study(0).X.to_numpy().copy()
    ma.save_model(ma.SVM(C=1).fit(values, Y), tmp_path / "first.zip")
    fitted = ma.SVM(C=1).fit(values, Y)
    values[:] = 0
    ma.save_model(pickle.loads(pickle.dumps(fitted)), tmp_path / "second.zip")
    assert (tmp_path / "first.zip").read_bytes() == (tmp_path / "second.zip").read_bytes()


def test_the_rule_s_error_keeps_a_patient_s_samples_together():
    rng, patients = np.random.default_rng(0), np.arange(80) // 2
    X = rng.normal(size=(40, 300))[patients] + rng.normal(0, 0.1, (80, 300))
    apart, together = (
        fit_classifier(ma.ShrunkenCentroids(), X, patients % 2, subject=subject, batch=None)
        for subject in (None, patients)
    )
    assert apart._transfer.rule.error < 0.2 and together._transfer.rule.error > 0.3


@pytest.mark.filterwarnings("ignore:The model has no gene names")
@pytest.mark.parametrize("first_number", [0, 1])
def test_the_same_probe_numbers_for_other_genes_are_another_platform(tmp_path, first_number):
    def numbered(data):
        numbers = np.arange(len(data.genes)) + first_number
        return ma.Dataset(data.X.set_axis(numbers, axis=1), genes=data.genes.set_axis(numbers))

    model, new = saved(tmp_path, numbered(study(0, ratios=True))), study(1, ratios=True)
    assert (model.table(numbered(new))["rule"] == "own").all()
    other = numbered(new.take_genes(np.arange(len(new.genes))[::-1]))
    with pytest.raises(ma.InputError, match="--standardize"):
        model.table(other)
    assert_array_equal(model.table(other, standardize=True)["predicted"], Y)


def test_ct_values_never_reverse_the_calls(tmp_path):
    def cycles(data, scale):
        return ma.Dataset(35 - data.X, genes=data.genes, scale=scale)

    ma.save_model(ma.TopScoringPairs().fit(cycles(study(0), "ct"), Y), tmp_path / "bare.zip")
    for model in ma.load_model(tmp_path / "bare.zip"), saved(tmp_path, study(0)):
        for new in study(1, "b"), cycles(study(1, "b"), "ct"):
            assert_array_equal(model.table(new)["predicted"], Y)
        with pytest.raises(ma.InputError, match="Reverse the signs"):
            model.table(cycles(study(1, "b"), None), standardize=True)


def test_a_sample_without_values_gets_no_class(tmp_path):
    model, new = saved(tmp_path, study(0)), study(1).X[:3].copy()
    new.iloc[1] = np.nan
    assert model.table(new)["predicted"].isna().tolist() == [False, True, False]
    with pytest.raises(ma.InputError, match="'s1'"):
        model.predict(new)


def test_the_pairs_report_their_folds():
    steps = []
    ma.TopScoringPairs(cv=3).fit(study(0), Y, progress=lambda *step: steps.append(step))
    assert steps[-1] == (3, 3)
