"""Standardised genes, as maps and heat maps take them."""

from collections.abc import Callable

import numpy as np

from microarray.clustering.items import centred
from microarray.core.arrays import Floats
from microarray.core.kinds import Kind, like
from microarray.core.matrix import as_matrix
from microarray.core.scale import Scale
from microcore.moments import moments_by_group


def standardize(X: Kind) -> Kind:
    """Give each gene a mean of 0 and a standard deviation of 1, as R's ``scale`` does.

    Parameters
    ----------
    X : array_like, DataFrame, Dataset or AnnData of shape (n_samples, n_genes)

    Returns
    -------
    The kind of thing that `X` is. A constant gene is 0, and missing values stay missing.

    Examples
    --------
    >>> standardize([[1, 7], [2, 7], [3, 7]]).T.tolist()
    [[-1.0, 0.0, 1.0], [0.0, 0.0, 0.0]]
    """
    return like(X, z_scores(as_matrix(X).values.T).T, scale=Scale("z-score"))  # type: ignore[arg-type]


def z_scores(rows: Floats) -> Floats:
    """Rows with mean 0 and standard deviation 1. Constant rows are 0, and NaN stays NaN."""
    counts, means, squares = moments_by_group(rows)
    return (rows - means.T) / np.where(squares > 0, np.sqrt(squares / (counts - 1).clip(1)), 1).T


GENE_SCALINGS: dict[str, Callable[[Floats], Floats]] = {
    "center": centred,
    "standardize": z_scores,
    "none": np.asarray,
}
