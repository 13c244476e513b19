"""The linear algebra on genes × samples that the searches and their tests share."""

import numpy as np

from microarray.clustering.items import row_means, zero_filled
from microarray.core.arrays import Bools, Floats, Ints


def centred(values: Floats) -> Floats:
    """Each row less its mean, with 0 for a missing value."""
    return zero_filled(values - row_means(values))[0]


def unit_length(rows: Floats) -> Floats:
    """Each row at length 1, or at 0 if it was."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(np.finfo(float).tiny)


def precision(rows: Floats) -> Floats:
    """The ridged inverse of the samples' covariance, for regressing each sample on the others."""
    n_genes, n = rows.shape
    products = rows.T @ rows
    covariance = products / (np.median(products.diagonal()) + 1e-100)
    # The constant leaves each gene's mean free.
    return np.linalg.inv(covariance + (0.05 + n / n_genes) * np.eye(n) + 1e3)


def factor_count(lengths: Floats, n_genes: int, n_samples: int) -> int:
    """How many singular values of unit rows independent genes can't reach (Marchenko–Pastur)."""
    return int(np.count_nonzero(lengths > 1 + np.sqrt(n_genes / (n_samples - 1))))


def random_frame(n_samples: int, n_axes: int, rng: np.random.Generator) -> Floats:
    """Orthonormal columns that sum to 0, with all orientations equally likely."""
    noise = rng.standard_normal((n_samples, n_axes))
    frame, triangle = np.linalg.qr(noise - noise.mean(axis=0))
    return frame * np.sign(np.diag(triangle))


def nearest_class(rows: Floats, classes: Bools) -> Ints:
    """Each sample's nearest class mean, from genes × samples and classes × samples, or stacks."""
    means = (classes / classes.sum(axis=-1, keepdims=True)) @ rows.swapaxes(-1, -2)
    return ((means**2).sum(axis=-1, keepdims=True) - 2 * means @ rows).argmin(axis=-2)
