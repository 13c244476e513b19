"""The linear algebra on genes × samples that the searches and their tests share."""

import numpy as np

from microarray.core.arrays import Bools, Floats, Ints
from microcore.centring import centre


def centred(values: Floats) -> Floats:
    """Each row less its mean, with 0 for a missing value."""
    return centre(values, 0)[0] if values.size else values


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


def components(rows: Floats) -> tuple[Floats, Floats]:
    """Genes × principal axes of centred rows of length 1; and the axes that are factors, as rows.

    A factor is longer than independent genes could make it (Marchenko and Pastur 1967).
    """
    n_genes, n = rows.shape
    if n_genes < n:
        squares, vectors = np.linalg.eigh(rows @ rows.T)
        loadings = vectors * np.sqrt(squares.clip(0))
    else:
        squares, vectors = np.linalg.eigh(rows.T @ rows)
        loadings = rows @ vectors
    squares, loadings = squares[::-1], loadings[:, ::-1][:, : n - 1]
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
