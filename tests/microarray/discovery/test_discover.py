import pickle

import numpy as np
import pandas as pd
import pytest
from made_studies import made_study
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from planted_classes import misplaced, one_class, planted
from public_data import load, public_file

import microarray as ma


@pytest.fixture(scope="module")
def study():
    data = made_study(sizes=(18, 12), effect=3)
    return data, ma.discover(data, n_partitions=3, replicates=19, rng=0)


def test_a_planted_class_is_found_tested_and_named(study):
    data, found = study
    assert found.labels.index.equals(data.X.index)
    assert_array_equal(found.labels[0], data.samples["group"] == "case")
    assert (found.verdict, found.n_significant) == ("classes", 1)
    assert found.table["p_value"][0] == 1 / 20
    assert found.table["p_value"].is_monotonic_increasing
    assert "with group (class 1 has 12 of the 12 samples of 'case')" in found.describe(0)
    assert "fall into classes" in repr(found)
    assert_frame_equal(pickle.loads(pickle.dumps(found)).table, found.table)


@pytest.mark.parametrize(("score", "n_genes"), [("sharp", 99), ("plain", 200)])
def test_each_partition_has_the_surprise_and_genes_of_what_was_left(score, n_genes):
    """On values that are not levelled. A loose class has all genes, and peels none."""
    X = left = pd.DataFrame(planted(n_genes=n_genes)[0])
    found = ma.discover(X, n_partitions=6, score=score, replicates=0)
    assert set(found.table["kind"]) == ({"plain"} if score == "plain" else {"sharp", "loose"})
    for number, row in found.table.iterrows():
        labels, genes = found.labels[number], found.genes(number)
        own = X if row["kind"] == "loose" else left
        curve = ma.overabundance(own, labels, permutations=1).table
        assert row["surprise"] == pytest.approx(curve["surprise"][row["threshold"]])
        assert row["n_genes"] == curve["observed"][row["threshold"]] == len(genes)
        expected = ma.tnom(own, labels).query(f"tnom <= {row['threshold']}")
        assert_frame_equal(genes.sort_index(), expected[genes.columns], check_names=False)
        assert genes["tnom"].is_monotonic_increasing
        left = left if row["kind"] == "loose" else left.drop(columns=genes.index)


def test_a_class_that_many_genes_mark_loosely_is_found():
    rng, truth = np.random.default_rng(0), np.arange(60) < 25
    X = rng.normal(size=(60, 600)) + np.outer(truth, rng.choice([-0.8, 0, 0.8], 600))
    found = ma.discover(X, n_partitions=3, replicates=19, rng=0)
    assert (found.n_significant, found.table["kind"][0]) == (1, "loose")
    assert misplaced(found, truth)[0] == 0
    assert found.genes(0)["tnom"].min() > 5


@pytest.mark.slow
def test_two_classes_and_more_have_one_verdict():
    for X in planted()[0], one_class(np.random.default_rng(1)):
        two, three = (ma.discover(X, n_classes=k, replicates=19, rng=0, n_jobs=1) for k in (2, 3))
        assert (two.verdict, two.p_value) == (three.verdict, three.p_value)
        assert (three.table["p_value"] >= two.p_value).all()
        assert ("no evidence" in three.answer) == (two.verdict == "no classes")


@pytest.mark.parametrize("missing", [0, 0.15])
def test_the_plain_score_is_the_surprise_of_overabundance(missing):
    X = planted()[0].round(1)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    X[:, -1] = 5
    found = ma.discover(X, n_partitions=1, replicates=0, score="plain")
    expected = ma.overabundance(X, found.labels[0], permutations=1)
    row = found.table.iloc[0]
    assert [row["score"], row["surprise"]] == pytest.approx([expected.surprise] * 2)
    assert row["threshold"] == expected.threshold


def test_a_doubtful_sample_is_least_firm():
    X, truth = planted()
    X[0, :8] -= 4
    found = ma.discover(X, n_partitions=1, replicates=0)
    assert misplaced(found, truth)[0] <= 1
    assert found.firmness[0].idxmin() == 0
    assert found.firmness[0].median() > 0.85


def test_the_names_of_equal_classes_do_not_follow_the_order_of_samples():
    X = pd.DataFrame(planted(size=15)[0])
    found = ma.discover(X, n_partitions=1, replicates=0)
    turned = ma.discover(X.iloc[::-1, ::-1], n_partitions=1, replicates=0)
    assert_array_equal(turned.labels.sort_index(), found.labels)


@pytest.mark.parametrize("options", [{}, {"search": "annealing"}, {"starts": "random"}])
def test_a_seed_gives_one_result_on_any_cores(options):
    X = planted(n_samples=16, n_genes=60, size=6)[0]
    one, two, other = (
        ma.discover(X, n_partitions=2, replicates=4, rng=seed, n_jobs=jobs, **options)
        for seed, jobs in [(1, 1), (1, 2), (2, 1)]
    )
    assert_frame_equal(one.table, two.table)
    assert_frame_equal(one.null, two.null)
    assert not one.null.equals(other.null)


def test_asking_for_more_partitions_leaves_the_first_ones_alone(study):
    data, found = study
    fewer = ma.discover(data, n_partitions=2, replicates=19, rng=0)
    assert_frame_equal(fewer.table, found.table.head(2))


@pytest.mark.parametrize("transform", [lambda X: 200 * 2**X, lambda X: 2 ** (X / 2), np.rint])
def test_linear_and_tied_values_are_taken(transform):
    X, truth = planted()
    values = transform(X)
    values.flags.writeable = False
    assert misplaced(ma.discover(values, replicates=0), truth)[0] == 0


def test_sparse_genes_do_not_make_a_class_of_the_arrays_with_missing_values():
    X, truth = planted(n_genes=400)
    X[18:, 100:250] = np.nan
    assert misplaced(ma.discover(X, replicates=0), truth)[0] == 0


def test_min_size_holds():
    X = planted(size=4)[0]
    assert ma.discover(X, replicates=0).labels[0].sum() == 4
    assert ma.discover(X, replicates=0, min_size=9).labels.sum().min() >= 9


def test_the_search_starts_from_the_users_partition():
    data = made_study(sizes=(18, 12), effect=3)
    truth = data.samples["group"] == "case"
    data.samples["guess"] = truth.where(truth.index != "s3", True).map({True: "x", False: "y"})
    for starts in "guess", data.samples["guess"][::-1], data.samples["guess"].tolist():
        found = ma.discover(data, starts=starts, replicates=0)
        assert misplaced(found, truth)[0] == 0
        assert len(found.evidence[0].trace) == 2


@pytest.mark.parametrize(
    ("n_samples", "replicates", "verdict"),
    [
        (4, 99, "too few samples"),
        (9, 99, "too few samples"),
        (12, 19, "too few samples"),
        (19, 19, "too few samples"),
        (30, 0, "not tested"),
        (30, 5, "not tested"),
        (30, 19, "no classes"),
    ],
)
def test_verdicts_without_classes(n_samples, replicates, verdict):
    found = ma.discover(
        one_class(np.random.default_rng(1), n_samples), replicates=replicates, rng=0
    )
    assert found.verdict == verdict
    assert "listed partitions are not significant" in found.answer
    assert found.table["p_value"].isna().all() == (n_samples < 10 or replicates == 0)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("search", ["ascent", "annealing", "genetic"])
def test_there_may_be_no_partition_at_all(n_classes, search):
    found = ma.discover(np.arange(20.0)[:, None], n_classes=n_classes, search=search)
    assert found.labels.shape == (20, 0)
    assert found.table.empty
    assert repr(found) == "There is no evidence that the 20 samples form classes."
    with pytest.raises(ma.InputError, match="no partition"):
        found.genes(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_partitions": 0}, "n_partitions"),
        ({"n_classes": 1}, "n_classes"),
        ({"n_classes": 16}, "too few for 16 classes"),
        ({"min_size": 16}, "at least 16 each"),
        ({"replicates": -1}, "replicates"),
        ({"search": "best"}, "'annealing'"),
        ({"score": "capped"}, "'plain'"),
        ({"rank_by": "gap"}, "'strength'"),
        ({"starts": "tree"}, "'random'"),
        ({"starts": [0, 1, 2] * 10}, "3 classes"),
        ({"starts": [0] * 28 + [1] * 2}, "at least 3"),
        ({"starts": [0, 1, None] * 10}, "no class for '2'"),
        ({"n_jobs": 0, "replicates": 0}, "n_jobs"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.discover(planted()[0], **options)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((10, 5)), "No gene varies"),
        (np.full((10, 5), np.nan), "No gene varies"),
        (np.eye(3), "3 samples are too few"),
        (np.zeros((5001, 2)), "pass X.T"),
        (np.vstack([np.eye(9), [np.nan] * 9]), "value in '9'"),
    ],
)
def test_bad_matrices_are_refused(X, message):
    with pytest.raises(ma.InputError, match=message):
        ma.discover(X)


@pytest.mark.slow
def test_a_chance_split_of_a_few_genes_does_not_outrank_tumour_against_normal():
    data = ma.prepare(ma.read(public_file("formats/GDS507.soft.gz"))).dataset
    found = ma.discover(data, n_partitions=1, replicates=0)
    assert misplaced(found, data.samples["disease state"] == "RCC")[0] <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "column", "limits"),
    [
        ("golub", "subtype", {"AML": 2, "T-ALL": 2}),
        ("chiaretti", "class", {"T": 1}),
        ("chiaretti", "molecular", {"E2A/PBX1": 1, "ALL1/AF4": 1}),
        ("khan", "class", {"EWS": 2, "BL": 2, "RMS": 2, "NB": 2}),
    ],
)
def test_known_classes_are_found(name, column, limits):
    data = load(name)
    truth = data.samples[column][data.samples[column] != "non-SRBCT"]
    X = data.X.loc[truth.index]
    if name == "golub":
        X = X.clip(100, 16000)
        X = np.log2(X.loc[:, (X.max() / X.min() > 5) & (X.max() - X.min() > 500)])
    found = ma.discover(X, n_partitions=10, replicates=0)
    for label, limit in limits.items():
        wrong = misplaced(found, truth == label)
        assert wrong.min() <= limit and found.table["gap_p_value"][wrong.argmin()] <= 0.05, label
