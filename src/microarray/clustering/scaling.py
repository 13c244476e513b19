"""Standardised genes, as maps and heat maps take them."""

from collections.abc import Callable

import numpy as np

from microarray.clustering.items import centered
from microarray.core.arrays import Floats
from microarray.core.kinds import Kind, like
from microarray.core.matrix import as_matrix
from microcore.centring import centre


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
    return like(X, z_scores(as_matrix(X).values.T).T)  # type: ignore[arg-type]


def z_scores(rows: Floats) -> Floats:
    """Rows with mean 0 and standard deviation 1. Constant rows are 0, and NaN stays NaN."""
    scores, counts, _, squares = centre(rows)
    scores /= np.where(squares > 0, np.sqrt(squares / np.maximum(counts - 1, 1)), 1)[:, None]
    return scores


GENE_SCALINGS: dict[str, Callable[[Floats], Floats]] = {
    "center": centered,
    "standardize": z_scores,
    "none": np.asarray,
}
