"""Principal components, with missing values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.clustering.items import as_items, zero_filled
from microarray.clustering.scaling import z_scores
from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression
from microarray.core.options import check_count
from microarray.core.results import Result

# Past this size of the smaller side, iterating for a few axes beats finding all.
_LARGEST_FOR_DIRECT = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Components(Result):
    """The samples' principal components.

    Attributes
    ----------
    scores : DataFrame of shape (n_samples, n_components)
        With the columns ``PC1``, ``PC2``, ...
    explained : Series
        Each component's share of the total variance, from 0 to 1.
    loadings : DataFrame of shape (n_genes, n_components)
        Unit vectors; the largest entry of each is positive.
    """

    scores: pd.DataFrame
    explained: pd.Series
    loadings: pd.DataFrame

    def _headline(self) -> str:
        shares = ", ".join(f"{name} {share:.1%}" for name, share in self.explained[:5].items())
        return f"Principal components of {counted(len(self.scores), 'sample')}: {shares}."


def pca(X: Expression, n_components: int = 10, *, standardize: bool = False) -> Components:
    """Principal components of the samples.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression as logarithms. Missing values count as their gene's mean while the axes are
        found. An incomplete sample is then placed by least squares on the genes that it has, so
        that it is not drawn to the middle.
    n_components : int
        The most to find. There are no more than the data have dimensions.
    standardize : bool
        Give each gene a standard deviation of 1. Genes are always centred.

    Returns
    -------
    Components

    Examples
    --------
    >>> pca([[-2, 0], [2, 0], [0, 1], [0, -1]]).explained.round(2).tolist()
    [0.8, 0.2]
    """
    wanted = check_count(n_components, "n_components")
    items = as_items(X, "samples", center=True)
    values, present = zero_filled(z_scores(items.values.T).T if standardize else items.values)
    if len(empty := np.flatnonzero(~present.any(axis=1))):
        raise InputError(f"No gene has a value in {listed(items.names[empty])}: leave them out.")
    squares, axes = principal_axes(values, wanted)
    if not len(axes):
        raise InputError("The samples have no principal components: every gene is constant.")
    scores = values @ axes.T
    for sample in np.flatnonzero(~present.all(axis=1)):
        seen = axes[:, present[sample]]
        # Axis by axis, so that scores do not depend on how many were asked for.
        overlap = seen @ seen.T
        for k in np.flatnonzero(overlap.diagonal() > 1e-12):
            left = scores[sample, k] - overlap[k, :k] @ scores[sample, :k]
            scores[sample, k] = left / overlap[k, k]
    titles = [f"PC{number + 1}" for number in range(len(axes))]
    return Components(
        pd.DataFrame(scores, items.names, titles),
        pd.Series(squares / np.einsum("ij,ij", values, values), titles, name="explained"),
        pd.DataFrame(axes.T, items.columns, titles),
    )


def principal_axes(rows: Floats, most: int) -> tuple[Floats, Floats]:
    """The sums of squares along the leading axes of rows with centred columns, and the axes."""
    is_wide = rows.shape[0] < rows.shape[1]
    short = rows if is_wide else rows.T
    if len(short) > max(_LARGEST_FOR_DIRECT, 10 * most) and rows.any():
        from scipy.sparse.linalg import svds

        start = np.random.default_rng(0).normal(size=len(short))
        vectors, lengths, _ = svds(short, most, v0=start)
        squares = lengths**2
    else:
        squares, vectors = np.linalg.eigh(short @ short.T)
    leading = np.argsort(-squares)[:most]
    leading = leading[squares[leading] > 1e-12 * squares.max()]
    axes = vectors[:, leading].T @ rows if is_wide else vectors[:, leading].T
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    return squares[leading], axes * np.sign(largest) / np.linalg.norm(axes, axis=1, keepdims=True)
