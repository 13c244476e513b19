import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import microarray as ma
from microarray.core.labels import as_study
from microarray.core.matrix import as_matrix

VALUES = np.arange(18.0).reshape(6, 3)
FRAME = pd.DataFrame(VALUES, index=list("uvwxyz"), columns=["g1", "g2", "g3"])
LABELS = pd.Series(list("bbbaaa"), index=FRAME.index, name="group")


@pytest.mark.parametrize(
    "X",
    [
        VALUES.tolist(),
        VALUES.astype(np.float16),
        VALUES.astype(">i4"),
        np.asfortranarray(VALUES),
        np.repeat(VALUES, 2, axis=1)[:, ::2],
        FRAME.astype("Int64"),
        FRAME.astype(object),
        sparse.csr_array(VALUES),
        ma.Dataset(FRAME),
    ],
)
def test_any_real_matrix(X):
    assert_array_equal(as_matrix(X).by_gene, VALUES.T)


def test_input_is_neither_copied_nor_writable(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    for X in VALUES, np.load(tmp_path / "x.npy", mmap_mode="r"):
        values = as_matrix(X).values
        assert np.shares_memory(values, X)
        assert not values.flags.writeable
    assert VALUES.flags.writeable


@pytest.mark.parametrize(
    "X", [np.ma.masked_equal(VALUES, 4), FRAME.astype("Float64").mask(FRAME == 4)]
)
def test_masked_cells_are_missing(X):
    assert_array_equal(as_matrix(X).values, np.where(VALUES == 4, np.nan, VALUES))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME.replace(4, -np.inf), "Gene 'g2' in sample 'v' is '-inf'"),
        (FRAME.astype(object).where(FRAME != 4, "7.1O3"), "Gene 'g2' in sample 'v' is '7.1O3'"),
        (VALUES + 1j, "real numbers"),
        ([1, 2, 3], "shape"),
        (np.empty((4, 0)), "shape"),
        ([[1, 2], [3]], "differ in length"),
    ],
)
def test_bad_matrices(X, message):
    with pytest.raises(ma.InputError, match=message):
        as_matrix(X)


@pytest.mark.parametrize(
    "y",
    [
        LABELS[::-1],
        LABELS[::-1].to_frame(),
        LABELS[::-1].to_dict(),
        pd.concat([pd.Series({"spare": "c"}), LABELS]),
        LABELS.reset_index(drop=True),
        ["b ", " b", "b", "a", "a", "a"],
        "group",
    ],
)
def test_labels_reach_their_samples(y):
    study = as_study(ma.Dataset(FRAME, LABELS.to_frame()), y)
    assert (study.labels, study.codes.tolist()) == (("a", "b"), [1, 1, 1, 0, 0, 0])


def test_row_numbers_are_names_where_they_match():
    y = LABELS.reset_index(drop=True)
    assert as_study(pd.DataFrame(VALUES)[::-1], y).codes.tolist() == [0, 0, 0, 1, 1, 1]


def test_an_array_has_no_names_so_labels_go_by_position():
    shuffled = LABELS.reset_index(drop=True)[::-1]
    assert as_study(VALUES, shuffled).codes.tolist() == [0, 0, 0, 1, 1, 1]


def test_reference_comes_first():
    assert as_study(FRAME, pd.Categorical(LABELS, ["unused", "b", "a"])).labels == ("b", "a")
    study = as_study(FRAME, [1, 1, 2, 2, 10, 10], reference="2")
    assert (study.labels, study.codes.tolist()) == ((2, 1, 10), [1, 1, 0, 0, 2, 2])


def test_unlabelled_samples_are_left_out_of_other_columns_too():
    study = as_study(FRAME, ["a", None, "a", "b", " ", "b"])
    assert (study.n_unlabelled, study.matrix.samples.tolist()) == (2, list("uwxz"))
    assert study.block_codes([5, None, 6, 5, None, 6]).tolist() == [0, 1, 0, 1]
    with pytest.raises(ma.InputError, match="no value for 'u'"):
        study.block_codes([None, 1, 1, 1, 1, 1])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (FRAME, ["a"] * 6, "only the class 'a'"),
        (FRAME, ["a"] * 3 + [None] * 3, "only the class 'a', and no label for"),
        (FRAME, list("aaaaab"), "Class 'b' of y has only 1 sample, 'z'"),
        (FRAME, LABELS.drop("w"), "does not name 1 sample: 'w'"),
        (FRAME.T, LABELS, r"pass X\.T"),
        (VALUES.T, list(LABELS), r"pass X\.T"),
        (FRAME, list("aaAbbb"), "differ only in letter case"),
        (FRAME, pd.concat([LABELS, LABELS[:1]]), "repeats the sample 'u'"),
        (FRAME, "group", "only if X is a Dataset"),
        (ma.Dataset(FRAME, LABELS.to_frame()), "class", "The columns are 'group'"),
        (FRAME, np.zeros((6, 2)), "one dimension"),
    ],
)
def test_bad_labels(X, y, message):
    with pytest.raises(ma.InputError, match=message):
        as_study(X, y)
