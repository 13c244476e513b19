"""Standardised genes, as maps and heat maps take them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from microarray.clustering.items import centered
from microarray.core.arrays import Floats
from microarray.core.matrix import Expression, as_matrix


def standardize(X: Expression) -> pd.DataFrame:
    """Give each gene a mean of 0 and a standard deviation of 1, as R's ``scale`` does.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)

    Returns
    -------
    DataFrame of shape (n_samples, n_genes)
        A constant gene is 0, and missing values stay missing.

    Examples
    --------
    >>> standardize([[1, 7], [2, 7], [3, 7]]).to_numpy().T.tolist()
    [[-1.0, 0.0, 1.0], [0.0, 0.0, 0.0]]
    """
    matrix = as_matrix(X)
    return pd.DataFrame(z_scores(matrix.values.T).T, matrix.samples, matrix.genes, copy=False)


def z_scores(rows: Floats) -> Floats:
    """Rows with mean 0 and standard deviation 1. Constant rows are 0, and gaps stay gaps."""
    deviations = centered(rows)
    freedom = np.maximum(np.count_nonzero(~np.isnan(rows), axis=1, keepdims=True) - 1, 1)
    spread = np.sqrt(np.nansum(deviations**2, axis=1, keepdims=True) / freedom)
    return deviations / np.where(spread > 0, spread, 1)


GENE_SCALINGS: dict[str, Callable[[Floats], Floats]] = {
    "center": centered,
    "standardize": z_scores,
    "none": np.asarray,
}
