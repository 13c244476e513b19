import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from microcore import simd_levels
from microcore.moments import extremes, moments_by_group, split_missing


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


@pytest.mark.parametrize("simd", simd_levels())
def test_every_level_gives_the_same_bits(simd):
    values = np.random.default_rng(0).normal(size=(37, 50))
    values[values > 1] = np.nan
    codes = np.arange(50) % 3
    assert_array_equal(moments_by_group(values, codes, simd=simd), moments_by_group(values, codes))


@pytest.mark.parametrize("simd", simd_levels())
@pytest.mark.parametrize("size", [2, 15, 16, 17, 100])
def test_extremes_are_found_in_any_place(simd, size):
    for place in range(size):
        for odd in -np.inf, -3, 7, np.inf, np.nan:
            values = np.linspace(0, 1, size)
            values[place] = odd
            expected = np.nanmin(values), np.nanmax(values), np.isnan(odd)
            assert extremes(values, simd=simd) == expected


def test_no_values_have_no_extremes():
    assert_array_equal(extremes(np.full((4, 9), np.nan)), [np.nan, np.nan, 36])
    assert_array_equal(extremes([]), [np.nan, np.nan, 0])


def test_split_missing_in_any_memory_order():
    values = np.random.default_rng(0).normal(size=(9, 14))
    values[values > 1] = np.nan
    for given in values, values.T, values[::2, ::3]:
        assert_array_equal(split_missing(given), [~np.isnan(given), np.nan_to_num(given)])
