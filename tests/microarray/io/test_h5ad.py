import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import microarray as ma

anndata = pytest.importorskip("anndata")
h5py = pytest.importorskip("h5py")

VALUES = np.arange(12.0).reshape(4, 3)


def test_a_file_from_before_anndata_0_7(tmp_path):
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        file["X"] = VALUES
        rows = [(b"a", 1), (b"b", 1), (b"c", 0), (b"d", 0)]
        file["obs"] = np.array(rows, [("index", "S1"), ("group", "i1")])
        file["var"] = np.array([(b"x",), (b"y",), (b"z",)], [("index", "S1")])
        file["uns/group_categories"] = np.array([b"ko", b"wt"])
    data = ma.read(tmp_path / "old.h5ad")
    assert_array_equal(data.X, VALUES)
    assert data.samples["group"].to_dict() == {"a": "wt", "b": "wt", "c": "ko", "d": "ko"}


def test_every_kind_of_column_is_written(tmp_path):
    kept = {
        "whole": pd.array([1, None, 3, 4], "Int64"),
        "flag": pd.array([True, None, False, True], "boolean"),
        "batch": pd.Categorical([10, 2, None, 2], [10, 2], ordered=True),
    }
    changed = {
        "dose": pd.array([0.5, None, 1, 2], "Float64"),
        "text": pd.array(["a", None, "b", "a"], "string"),
        "mixed": [1, None, "1", "b"],
        "day": pd.to_datetime(["2020-01-02", None, "2020-01-03", "2020-01-02"]),
        "empty": [None] * 4,
    }
    X = pd.DataFrame(VALUES, list("abcd"), list("xyz"))
    sheet = pd.DataFrame(kept | changed, X.index)
    back = ma.read(*ma.write(ma.Dataset(X, sheet), tmp_path / "a.h5ad")).samples
    pd.testing.assert_frame_equal(back[list(kept)], sheet[list(kept)], check_names=False)
    assert back[list(changed)].iloc[0, :4].tolist() == [0.5, "a", "1", "2020-01-02"]
    assert back[list(changed)].iloc[1].isna().all()


def test_a_backed_sparse_anndata(tmp_path):
    obs = pd.DataFrame({"class": list("aabb")}, list("abcd"))
    anndata.AnnData(sparse.csr_matrix(VALUES), obs).write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    assert_array_equal(ma.Dataset.from_anndata(backed).X, VALUES)
    assert ma.tnom(backed, "class")["tnom"].tolist() == [0, 0, 0]
    backed.file.close()


@pytest.mark.filterwarnings("ignore:.*copy_on_write")
def test_the_values_can_be_changed_under_copy_on_write(tmp_path):
    ma.write(ma.datasets.golub(), tmp_path / "x.h5ad")
    with pd.option_context("mode.copy_on_write", True):
        values = ma.read(tmp_path / "x.h5ad").X
        values.iloc[0, 0] = 1.5
    assert values.iloc[0, 0] == 1.5
