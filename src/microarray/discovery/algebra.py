"""The linear algebra on genes × samples that the searches and their tests share."""

import numpy as np

from microarray.clustering.pca import gram_eigenpairs
from microarray.core.arrays import Bools, Floats, Ints


def precision(rows: Floats) -> Floats:
    """The ridged inverse of the samples' covariance, for regressing each sample on the others."""
    n_genes, n = rows.shape
    products = rows.T @ rows
    covariance = products / (np.median(products.diagonal()) + 1e-100)
    # The constant leaves each gene's mean free.
    return np.linalg.inv(covariance + (0.05 + n / n_genes) * np.eye(n) + 1e3)


def components(rows: Floats) -> tuple[Floats, Floats]:
    """Genes × principal axes of centred rows of length 1; and the axes that are factors, as rows.

    A factor is longer than independent genes could make it (Marchenko and Pastur 1967).
    """
    n_genes, n = rows.shape
    squares, vectors = gram_eigenpairs(rows)
    loadings = (vectors * np.sqrt(squares) if n_genes < n else rows @ vectors)[:, : n - 1]
    # LAPACK's signs differ by system, and a seed is to give the same rotations on all.
    loadings = loadings * np.where((loadings * abs(loadings)).sum(axis=0) < 0, -1, 1)
    count = np.count_nonzero(squares > (1 + np.sqrt(n_genes / (n - 1))) ** 2)
    return loadings, loadings[:, :count].T @ rows / squares[:count, None]


def random_frame(n_samples: int, n_axes: int, rng: np.random.Generator) -> Floats:
    """Orthonormal columns that sum to 0, with all orientations equally likely."""
    noise = rng.standard_normal((n_samples, n_axes))
    frame, triangle = np.linalg.qr(noise - noise.mean(axis=0))
    return frame * np.sign(np.diag(triangle))


def nearest_class(rows: Floats, classes: Bools) -> Ints:
    """Each sample's nearest class mean, from genes × samples and classes × samples, or stacks."""
    means = (classes / classes.sum(axis=-1, keepdims=True)) @ rows.swapaxes(-1, -2)
    return ((means**2).sum(axis=-1, keepdims=True) - 2 * means @ rows).argmin(axis=-2)
