import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import microarray as ma


def test_tables_must_fit_the_matrix():
    X = pd.DataFrame(np.eye(2), index=["a", "b"])
    with pytest.raises(ma.InputError, match="in X's order"):
        ma.Dataset(X, pd.DataFrame(index=["b", "a"]))


def test_taking_keeps_the_tables_in_step():
    data = ma.datasets.golub()
    part = data.take_samples(data.samples["class"] == "AML").take_genes([5, 2])
    assert_frame_equal(part.X, data.X.iloc[27:, [5, 2]])
    assert_frame_equal(part.genes, data.genes.iloc[[5, 2]])


@pytest.mark.parametrize("sparse", [False, True])
def test_to_and_from_anndata(sparse):
    pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    data = ma.datasets.golub().take_genes(range(10))
    annotated = data.to_anndata()
    if sparse:
        annotated.X = csr_matrix(annotated.X)
    back = ma.Dataset.from_anndata(annotated)
    for name in "X", "samples", "genes":
        assert_frame_equal(getattr(back, name), getattr(data, name))
    with pytest.raises(ma.InputError, match="no 'raw'"):
        ma.Dataset.from_anndata(annotated, layer="raw")


@pytest.fixture
def small():
    return ma.Dataset(pd.DataFrame(np.eye(4), list("abcd"), list("wxyz")))


@pytest.mark.parametrize("dtype", [bool, object, "boolean"])
def test_a_mask_is_matched_by_name(small, dtype):
    mask = pd.Series([True, True, False, False, True], list("dcbae"), dtype)
    assert small.take_samples(mask).X.index.tolist() == ["c", "d"]
    assert small.take_genes(mask.set_axis(list("zyxwv"))).X.columns.tolist() == ["y", "z"]
    assert small.take_samples(mask[:4].reset_index(drop=True)).X.index.tolist() == ["a", "b"]


def test_taking_by_name_or_position(small):
    assert small.take_samples(["c", "a"]).X.index.tolist() == ["c", "a"]
    assert small.take_genes([-1, 0]).X.columns.tolist() == ["z", "w"]


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        (pd.Series(True, list("abcx")), "does not name 1 sample: 'd'"),
        (pd.Series(True, list("abcdd")), "repeats"),
        ([True, False], "2 values"),
        ([4], "past the 4 samples"),
        (["q"], "No sample is called 'q'"),
    ],
)
def test_a_choice_that_does_not_fit_is_refused(small, chosen, message):
    with pytest.raises(ma.InputError, match=message):
        small.take_samples(chosen)


def test_a_notebook_shows_a_corner_with_names_as_text():
    X = pd.DataFrame(np.zeros((300, 300))).rename(columns={0: "<b>"})
    page = ma.Dataset(X, pd.DataFrame({"kind": "tumour"}, X.index))._repr_html_()
    assert "300 samples × 300 genes" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert page.count("tumour") == 5 and len(page) < 5000
