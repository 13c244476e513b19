"""Principal components, with missing values."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from microarray.clustering.items import as_items
from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, counted, listed
from microarray.core.matrix import Expression
from microarray.core.options import check_count
from microarray.core.parallel import Progress, map_slices, progress_reporter
from microarray.core.results import Result
from microcore.centring import centre

# Past this size of the smaller side, iterating for a few axes beats finding all.
_LARGEST_FOR_DIRECT = 500
_SPARE_AXES = 6  # They speed the iteration, and cost little.
_MOST_BLOCKS, _KEPT_BLOCKS, _MOST_STEPS = 10, 4, 300
_DIGITS = 10  # to which each axis must be an eigenvector, as far as rounding allows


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
    by_gene, counts, _, by_gene_squares = centre(items.values.T, 0)
    if standardize:
        variances = np.where(by_gene_squares > 0, by_gene_squares / np.maximum(counts - 1, 1), 1)
        by_gene /= np.sqrt(variances)[:, None]
        by_gene_squares /= variances
    missing = np.isnan(items.values, order="C") if items.has_missing else np.empty((0, 0), bool)
    if len(empty := np.flatnonzero(missing.all(axis=1))):
        raise InputError(f"No gene has a value in {listed(items.names[empty])}: leave them out.")
    with progress_reporter(progress, _DIGITS + 1, "Principal components") as report:
        squares, axes = principal_axes(by_gene.T, wanted, report)
        if not len(axes):
            raise InputError("The samples have no principal components: every gene is constant.")
        scores, loadings = by_gene.T @ axes.T, np.ascontiguousarray(axes.T)

        def refit(some: slice) -> None:
            _refit(scores[some], loadings, missing[some])

        map_slices(refit, len(missing), len(axes) ** 2, n_jobs=1)
        report(_DIGITS + 1)
    titles = [f"PC{number + 1}" for number in range(len(axes))]
    return Components(
        pd.DataFrame(scores, items.names, titles),
        pd.Series(squares / by_gene_squares.sum(), titles, name="explained"),
        pd.DataFrame(loadings, items.columns, titles, copy=False),
    )


def _refit(scores: Floats, loadings: Floats, missing: Bools) -> None:
    """Least squares, axis by axis, so that scores do not depend on how many were asked for."""
    lost = (loadings.compress(genes, axis=0) for genes in missing)
    overlaps = np.eye(scores.shape[1]) - np.array([own.T.dot(own) for own in lost])
    # Where the missing genes carry most of an axis, that difference has lost digits.
    for sample in np.flatnonzero(overlaps.diagonal(0, 1, 2).min(axis=1) < 0.1):
        seen = loadings[~missing[sample]]
        overlaps[sample] = seen.T @ seen
    for k in range(scores.shape[1]):
        left = scores[:, k] - np.vecdot(overlaps[:, k, :k], scores[:, :k])
        np.divide(left, overlaps[:, k, k], out=scores[:, k], where=overlaps[:, k, k] > 1e-12)


def principal_axes(
    rows: Floats, most: int, report: Callable[[int], object] = lambda digits: None
) -> tuple[Floats, Floats]:
    """The sums of squares along the leading axes of rows with centred columns, and the axes."""
    is_wide = rows.shape[0] < rows.shape[1]
    short = rows if is_wide else rows.T
    is_large = len(short) > max(_LARGEST_FOR_DIRECT, 2 * _MOST_BLOCKS * (most + _SPARE_AXES))
    found = _block_lanczos(short, most, report) if is_large else None
    squares, vectors = found or np.linalg.eigh(short @ short.T)
    leading = np.argsort(-squares)[:most]
    leading = leading[squares[leading] > 1e-12 * squares.max()]
    axes = vectors[:, leading].T @ rows if is_wide else vectors[:, leading].T
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    axes *= np.sign(largest) / np.sqrt(np.vecdot(axes, axes))[:, None]
    return squares[leading], axes


def _block_lanczos(
    short: Floats, most: int, report: Callable[[int], object]
) -> tuple[Floats, Floats] | None:
    """The leading eigenpairs of ``short @ short.T``, or None if they do not settle.

    A block of vectors costs little more than one, since a step's time goes on reading the matrix.
    """
    size, digits = most + _SPARE_AXES, 0
    basis = images = np.empty((len(short), 0))
    block = np.linalg.qr(np.random.default_rng(0).normal(size=(len(short), size)))[0]
    for _ in range(_MOST_STEPS):
        basis, block = np.c_[basis, block], short @ (short.T @ block)
        images = np.c_[images, block]
        squares, mixes = np.linalg.eigh(basis.T @ images)
        vectors = basis @ mixes[:, -most:]
        leading = squares[-most:]
        scales = np.maximum(leading, max(1e-4 * leading[-1], np.finfo(float).tiny))
        residuals = (images @ mixes[:, -most:] - vectors * leading) / scales
        if (error := np.linalg.norm(residuals, axis=0).max()) <= 10.0**-_DIGITS:
            return leading, vectors
        report(digits := max(digits, int(-math.log10(error))))
        for _ in range(2):  # Once leaves rounding that the next steps would blow up.
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        if len(squares) >= _MOST_BLOCKS * size:
            kept = mixes[:, -_KEPT_BLOCKS * size :]
            basis, images = basis @ kept, images @ kept
    return None
