import json
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import microarray as ma
from microarray.classification.model_file import VERSION

KEPT = Path(__file__).parents[2] / "reference/classification"
MODELS = [
    ma.ShrunkenCentroids(1, priors={"a": 1, "b": 2, "c": 3}),
    ma.ShrunkenCentroidsCV(cv=KFold(3)),
    ma.SVM(C=np.array([0.1, 1])),
    ma.SVM("poly", cv=2),
    ma.TopScoringPairs(cv=2),
    make_pipeline(ma.SelectGenes(k=20), ma.SelectGenes("f", k=9), ma.SVM("rbf", cv=2)),
    GridSearchCV(ma.ShrunkenCentroids(), {"threshold": [1, 2]}, cv=2),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


def saved(estimator, path, **options):
    ma.save_model(estimator, path, **options)
    return ma.load_model(path)


@pytest.mark.slow
def test_a_new_process_predicts_identically(planted, tmp_path):
    (X, y), (new, _) = planted((8, 8, 8), missing=0.05), planted((3, 3, 3), missing=0.05, seed=1)
    fitted = [clone(model).fit(X, y) for model in MODELS]
    for number, model in enumerate(fitted):
        ma.save_model(model, tmp_path / f"{number}.zip")
    new.to_pickle(tmp_path / "new.pkl")
    script = (
        "import microarray as ma, numpy as np, pandas as pd\n"
        "new = pd.read_pickle('new.pkl').iloc[:, ::-1]\n"
        f"models = [ma.load_model(f'{{n}}.zip') for n in range({len(MODELS)})]\n"
        "np.save('scores', [model.decision_function(new) for model in models])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "scores.npy"), [m.decision_function(new) for m in fitted])


@pytest.mark.parametrize("model", MODELS[:6], ids=range(6))
def test_a_loaded_model_saves_to_the_same_bytes_and_can_be_refitted(planted, path, model):
    X, y = planted((8, 8, 8))
    loaded = saved(clone(model).fit(X, y), path)
    first = path.read_bytes()
    ma.save_model(loaded, path)
    assert path.read_bytes() == first
    assert clone(loaded.estimator).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("labels", [[False, True], [3, 10], [1.0, 2.0], ["=é", "b\n$"]])
@pytest.mark.parametrize("genes", [None, np.arange(40) + 100])
def test_labels_and_genes_keep_their_type(planted, path, labels, genes):
    X, y = planted()
    X = X.to_numpy() if genes is None else X.set_axis(genes, axis=1)
    y = np.array(labels)[(y == "b").astype(int)]
    model = saved(make_pipeline(ma.SelectGenes(k=6), ma.ShrunkenCentroids()).fit(X, y), path)
    assert repr(model.predict(X).tolist()) == repr(y.tolist())
    assert model.genes.tolist() == list(range(6) if genes is None else genes[:6])


def test_models_of_every_version_still_open():
    for version in range(1, VERSION + 1):
        folder = KEPT / f"models_v{version}"
        new = pd.read_csv(folder / "new_samples.tsv", sep="\t", index_col=0)
        files = list(folder.glob("*.zip"))
        assert len(files) >= 6
        for file in files:
            expected = pd.read_csv(file.with_suffix(".tsv"), sep="\t", index_col=0)
            found = ma.load_model(file).table(new)
            found = found.astype(dict.fromkeys(found.select_dtypes("category"), object))
            pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("version", range(2, VERSION + 1))
def test_models_of_raw_scans_still_open(version):
    folder = KEPT / f"models_v{version}/rma"
    model = ma.load_model(folder / "model.zip")
    found = model.table(ma.rma(folder / "new.CEL", model.recipe.rma))
    expected = pd.read_csv(folder / "model.tsv", sep="\t", index_col=0)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9, atol=1e-12)


def test_one_new_sample_is_prepared_as_the_training_samples_were(planted, path):
    logs, y = planted(n_genes=200)
    raw = ma.Dataset(2**logs)
    prepared = ma.prepare(raw, ma.Preparation(floor=60, normalize="quantile", top=50))
    estimator = ma.ShrunkenCentroids(2).fit(prepared.dataset, y)
    model = saved(estimator, path, recipe=prepared.recipe)
    one = model.decision_function(raw.X.iloc[[5], ::-1])
    assert one == pytest.approx(estimator.decision_function(prepared.dataset)[5])
    assert (model.table(logs)["rule"] == "pairs").all()
    with pytest.raises(ma.InputError, match="not fitted on the genes"):
        ma.save_model(ma.SVM(C=1).fit(logs, y), path, recipe=prepared.recipe)


def test_another_scale_is_refused_where_genes_are_too_few_to_rank(planted, path):
    logs, y = planted(n_genes=9)
    for training, new in (logs, 2**logs), (2**logs, logs):
        with pytest.raises(ma.InputError, match="another scale"):
            saved(ma.ShrunkenCentroids().fit(training, y), path).predict(new)


@pytest.mark.filterwarnings("ignore:The new samples lack")
@pytest.mark.parametrize("preparation", [None, ma.Preparation(), ma.Preparation(impute=True)])
def test_absent_genes_are_refused_unless_allowed(planted, path, preparation):
    X, y = planted()
    recipe = preparation and ma.prepare(ma.Dataset(X), preparation).recipe
    model = saved(ma.ShrunkenCentroids(2).fit(X, y), path, recipe=recipe)
    new = X.drop(columns=["g1", "g30"])
    assert model.absent_genes(new).tolist() == ["g1"]
    with pytest.raises(ma.InputError, match=r"lack 1 of the model's 6 genes: 'g1'"):
        model.predict(new)
    table = model.table(new, allow_absent=True)
    assert_array_equal(table["predicted"], y)
    assert (table["missing_genes"] == 1).all()
    with pytest.raises(ma.InputError, match="none of the model's genes"):
        model.predict(X.add_prefix("other_"), allow_absent=True)


@pytest.mark.parametrize("preparation", [None, ma.Preparation(impute=True)])
def test_a_sample_without_values_gets_no_prediction(planted, path, preparation):
    X, y = planted()
    recipe = preparation and ma.prepare(ma.Dataset(X), preparation).recipe
    model = saved(ma.SVM(C=1).fit(X, y), path, recipe=recipe)
    X.iloc[0] = np.nan
    assert model.table(X)["predicted"].isna().tolist() == [True] + [False] * 23


def test_a_failed_save_leaves_the_earlier_file(planted, path, monkeypatch):
    X, y = planted()
    path.write_text("earlier")
    with pytest.raises(ma.InputError, match="StandardScaler can't be saved"):
        ma.save_model(make_pipeline(StandardScaler(), ma.SVM(C=1)).fit(X, y), path)

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "writestr", full_disk)
    with pytest.raises(OSError, match="No space"):
        ma.save_model(ma.SVM(C=1).fit(X, y), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_other_files_are_refused_with_a_reason(planted, path):
    ma.save_model(ma.ShrunkenCentroids().fit(*planted()), path)
    whole, members = path.read_bytes(), members_of(path)
    newer = json.dumps(json.loads(members["model.json"]) | {"format_version": VERSION + 1})
    for write, reason in [
        (lambda: path.write_text("gene\ts1\n"), "not a zip"),
        (lambda: path.write_bytes(whole[:-30]), "not a zip"),
        (lambda: path.write_bytes(whole.replace(b'"g1"', b'"h1"')), "CRC"),
        (lambda: repack(path, {"sheet.xml": ""}), "no model.json"),
        (lambda: repack(path, members, zipfile.ZIP_DEFLATED), "compression"),
        (lambda: repack(path, members | {"model.json": newer}), "Upgrade"),
        (lambda: repack(path, members | {"0/scale": bytes(8 * 40)}), "positive"),
        (lambda: repack(path, members | {"0/scores": bytes(8 * 40)}), "reshape"),
    ]:
        write()
        with pytest.raises(ma.InputError, match=reason):
            ma.load_model(path)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(2, len(value))):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("model", [MODELS[1], make_pipeline(ma.SelectGenes(k=9), ma.SVM(C=1))])
@pytest.mark.slow
def test_any_damaged_field_is_refused_or_harmless(planted, path, model):
    X, y = planted((8, 8, 8))
    expected = saved(clone(model).fit(X, y), path).decision_function(X)
    members = members_of(path)
    for *parents, last in list(places(json.loads(members["model.json"])))[1:]:
        for wrong in None, 10**12, "text", [[]]:
            holder = header = json.loads(members["model.json"])
            for key in parents:
                holder = holder[key]
            holder[last] = wrong
            repack(path, members | {"model.json": json.dumps(header)})
            with suppress(ma.InputError):
                loaded = ma.load_model(path)
                if not {"genes", "options"} & {*parents, last}:
                    assert_array_equal(loaded.decision_function(X), expected)
