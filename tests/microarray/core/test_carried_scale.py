import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import microarray as ma
from microarray.core.matrix import as_matrix

RNG = np.random.default_rng(0)
GROUPS = list("aaaabbbb")
LOGS = pd.DataFrame(RNG.normal(8, 2, 400) + RNG.normal(0, 0.3, (8, 400)))
LOGS = LOGS.rename(index="s{}".format, columns="g{}".format)


def in_log10():
    return ma.Dataset(LOGS * np.log10(2), scale="log10")


def fold_changes(X):
    return ma.limma(X, GROUPS).table["log2_fold_change"]


def test_nothing_has_settled_the_scale_of_a_fresh_dataset():
    assert ma.Dataset(LOGS).scale is None
    with pytest.raises(ma.InputError, match="scale must be one of"):
        ma.Dataset(LOGS, scale="log")


def test_readers_bundled_data_and_steps_set_it(tmp_path):
    (2**LOGS).T.to_csv(tmp_path / "x.csv", index_label="gene")
    data = ma.read(tmp_path / "x.csv")
    assert (data.scale, ma.quantile_normalize(data).scale) == ("linear", "linear")
    assert ma.log2(data).scale == ma.prepare(data).dataset.scale == "log2"
    assert ma.prepare(data).recipe.apply(data).scale == ma.datasets.chiaretti().scale == "log2"


def test_it_stays_with_the_values():
    data = in_log10()
    for same in (
        data.take_samples([1]).take_genes([3]),
        data.T,
        pickle.loads(pickle.dumps(data)),
        replace(data, samples=data.samples.assign(group=GROUPS)),
        replace(data, X=data.X.iloc[::-2], samples=None),
        replace(data, X=data.X.rename(columns=str.upper), genes=None),
        ma.filter_genes(ma.remove_batch(data, list("abababab")), top=5),
    ):
        assert same.scale == "log10"
    assert_allclose(fold_changes(data), fold_changes(LOGS))


def test_it_lapses_with_its_record_when_the_values_change():
    data = replace(in_log10(), processing="log10 signal")
    changed = replace(data, X=LOGS / 2)
    assert changed.scale is changed.take_genes([1, 2]).scale is None
    assert_allclose(fold_changes(changed), fold_changes(LOGS) / 2)
    data.X.iloc[:] = LOGS
    assert data.scale is None


def test_anndata_and_h5ad_keep_it(tmp_path):
    pytest.importorskip("anndata")
    annotated = in_log10().to_anndata()
    assert annotated.uns["microarray"]["scale"] == "log10"
    assert ma.Dataset.from_anndata(annotated[2:5, 100:200]).scale == "log10"
    assert_allclose(fold_changes(annotated), fold_changes(LOGS))
    assert as_matrix(ma.log2(annotated, scale="log10")).known.name == "log2"
    assert annotated.uns["microarray"]["scale"] == "log10"
    ma.write(in_log10(), tmp_path / "x.h5ad")
    assert ma.read(tmp_path / "x.h5ad").scale == "log10"
    annotated.X = annotated.X / np.log10(2)
    assert ma.Dataset.from_anndata(annotated).scale is None
    assert_allclose(fold_changes(annotated), fold_changes(LOGS))


def test_steps_that_change_it_say_so():
    data = ma.Dataset(LOGS * np.log10(2), processing="log10 signal")
    assert ma.standardize(in_log10()).scale == "z-score"
    for ready in ma.prepare(data).dataset, ma.log2(data, scale="log10"):
        rebuilt = ma.Dataset(ready.X / 4, processing=ready.processing)
        assert_allclose(fold_changes(rebuilt), fold_changes(LOGS) / 4)


def test_scanpys_note_gives_the_base(tmp_path):
    pytest.importorskip("anndata")
    annotated = ma.Dataset(2**LOGS, scale="linear").to_anndata()
    annotated.X, annotated.uns["log1p"] = np.log1p(annotated.X), {"base": None}
    assert_allclose(fold_changes(annotated), fold_changes(np.log2(2**LOGS + 1)))
    assert as_matrix(ma.Dataset.from_anndata(annotated)).scale.name == "ln"


@pytest.mark.parametrize(
    "test",
    [
        lambda X: ma.t_test(X, GROUPS),
        lambda X: ma.tnom(X, GROUPS),
        lambda X: ma.tnom(ma.presort(X), GROUPS),
        lambda X: ma.sam(X, GROUPS, rng=0),
        lambda X: ma.sam(X, time=range(1, 9), event=[1] * 8, permutations=50, rng=0),
        lambda X: ma.cox(X, time=range(1, 9), event=[1] * 8),
    ],
)
def test_a_lower_ct_is_more_expression_in_every_gene_test(test):
    ct = ma.Dataset(35 - LOGS, scale="ct")
    pd.testing.assert_frame_equal(test(ct).table, test(LOGS - 35).table)


def test_a_stated_scale_overrides_a_carried_ct():
    stated = ma.sam(ma.Dataset(LOGS, scale="ct"), GROUPS, scale="log2", rng=0)
    assert_allclose(stated.table["statistic"], ma.sam(LOGS, GROUPS, rng=0).table["statistic"])


def test_the_log2_transformer_takes_the_carried_scale():
    assert_allclose(ma.Log2().fit_transform(in_log10()), LOGS)
    whole = (2**LOGS).round() + 1  # which would pass for counts
    assert_allclose(ma.Log2().fit_transform(ma.Dataset(whole, scale="linear")), np.log2(whole))


def test_other_values_take_a_scale_by_its_name():
    assert in_log10().with_values(LOGS, scale="log2").scale == "log2"
