import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microcore.moments import moments_by_group


@pytest.mark.parametrize("n_genes", [1, 16, 37])
def test_matches_pandas_in_either_memory_order(n_genes):
    rng = np.random.default_rng(n_genes)
    values = np.where(rng.random((n_genes, 12)) < 0.4, np.nan, rng.normal(size=(n_genes, 12)))
    codes = np.arange(12) % 4 - 1
    groups = pd.DataFrame(values.T[codes >= 0]).groupby(codes[codes >= 0])
    squares = (groups.var(ddof=0) * groups.count()).fillna(0)
    found = moments_by_group(values, codes)
    assert_allclose(found, [groups.count(), groups.mean(), squares], atol=1e-14)
    assert_array_equal(moments_by_group(np.asfortranarray(values), codes), found)


def test_a_constant_gene_has_no_rounding_error():
    assert moments_by_group([[0.1] * 7 + [np.nan]]).ravel().tolist() == [7, 0.1, 0]
