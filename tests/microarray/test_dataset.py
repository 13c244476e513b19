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
