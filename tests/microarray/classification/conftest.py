import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def planted():
    """Makes samples × genes and labels, with each class raised in three genes of its own."""

    def make(sizes=(12, 12), n_genes=40, shift=3.0, missing=0.0, seed=0):
        rng = np.random.default_rng(seed)
        codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        values = rng.normal(size=(len(codes), n_genes))
        values += 7 + shift * (np.arange(n_genes) // 3 == codes[:, None])
        values[rng.random(values.shape) < missing] = np.nan
        samples = [f"s{i}" for i in range(len(codes))]
        X = pd.DataFrame(values, samples, [f"g{i}" for i in range(n_genes)])
        return X, pd.Series(np.array(list("abcdef"))[codes], samples)

    return make
