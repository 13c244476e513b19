"""Principal components, with missing values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.clustering.items import as_items, centred, unit_length, z_scores
from microarray.core.arrays import Floats
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression
from microarray.core.options import check_count
from microarray.core.parallel import Progress, progress_reporter
from microarray.core.results import Result

# Beyond this many samples and genes, it is quicker to find only the axes that are wanted.
_MOST_FOR_ALL_AXES = 1000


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


def pca(
    X: Expression, n_components: int = 10, *, standardize: bool = False, progress: Progress = None
) -> Components:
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
    progress : bool or callable, optional
        Show a bar, or call this with (done, total).

    Returns
    -------
    Components

    Examples
    --------
    >>> pca([[-2, 0], [2, 0], [0, 1], [0, -1]]).explained.round(2).tolist()
    [0.8, 0.2]
    """
    wanted = check_count(n_components, "n_components")
    items = as_items(X, "samples")
    n_missing = np.isnan(items.values).sum(axis=1)
    if len(empty := np.flatnonzero(n_missing == len(items.columns))):
        raise InputError(f"No gene has a value in {listed(items.names[empty])}: leave them out.")
    with progress_reporter(progress, 1, "Principal components") as report:
        rows = centred(z_scores(items.values.T) if standardize else items.values.T, 0).T
        squares, axes = principal_axes(rows, wanted)
        report(1)
    if not len(axes):
        raise InputError("The samples have no principal components: every gene is constant.")
    scores = rows @ axes.T
    for sample in np.flatnonzero(n_missing):
        scores[sample] = _fitted(scores[sample], axes * ~np.isnan(items.values[sample]))
    titles = [f"PC{number + 1}" for number in range(len(axes))]
    return Components(
        pd.DataFrame(scores, items.names, titles),
        pd.Series(squares / np.vecdot(rows, rows).sum(), titles, name="explained"),
        pd.DataFrame(axes.T, items.columns, titles),
    )


def _fitted(products: Floats, axes: Floats) -> Floats:
    """Least squares, axis by axis, so that scores do not depend on how many were asked for."""
    overlaps, scores = axes @ axes.T, products.copy()
    for k in np.flatnonzero(overlaps.diagonal() > 1e-12):
        scores[k] = (products[k] - overlaps[k, :k] @ scores[:k]) / overlaps[k, k]
    return scores


def gram_eigenpairs(rows: Floats) -> tuple[Floats, Floats]:
    """Falling sums of squares along the principal axes, and their vectors on the shorter side."""
    short = rows if len(rows) < rows.shape[1] else rows.T
    squares, vectors = np.linalg.eigh(short @ short.T)
    return squares[::-1].clip(0), vectors[:, ::-1]


def _leading_eigenpairs(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The first of `gram_eigenpairs`, by Lanczos's method."""
    from scipy.sparse.linalg import aslinearoperator, eigsh

    short = rows if len(rows) < rows.shape[1] else rows.T
    gram = aslinearoperator(short) @ aslinearoperator(short.T)
    start = np.random.default_rng(0).normal(size=len(short))
    squares, vectors = eigsh(gram, count, v0=start, tol=1e-10)
    return squares[::-1], vectors[:, ::-1]


def principal_axes(rows: Floats, most: int) -> tuple[Floats, Floats]:
    """The sums of squares along the leading axes of rows with centred columns, and the axes."""
    if min(rows.shape) > max(_MOST_FOR_ALL_AXES, 50 * most) and rows.any():
        squares, vectors = _leading_eigenpairs(rows, most)
    else:
        squares, vectors = gram_eigenpairs(rows)
    leading = np.flatnonzero(squares[:most] > 1e-12 * squares[0])
    axes = vectors[:, leading].T @ rows if len(rows) < rows.shape[1] else vectors[:, leading].T
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    return squares[leading], unit_length(axes) * np.sign(largest)
