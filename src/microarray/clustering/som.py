"""Kohonen's self-organising map, trained in batches."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from microarray.clustering.items import row_means
from microarray.clustering.pca import principal_axes
from microarray.clustering.prototypes import Points, summary
from microarray.core.arrays import Floats, Ints
from microarray.core.dataset import Dataset, anndata_table, is_anndata
from microarray.core.errors import InputError, listed
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_choice, check_count, check_fraction

MOST_UNITS = 10_000


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A grid of prototypes in which neighbours are alike (Kohonen's batch map).

    **The rows of X are what is mapped**, as everywhere in scikit-learn. With samples × genes
    that is the samples; to map genes, pass ``ma.standardize(X).T``. NaN is missing. Training
    starts from the first two principal components, and nothing in it is random.

    Parameters
    ----------
    shape : (rows, columns)
        Of the grid. Units are numbered row by row, from 0.
    topology : {"rectangular", "hexagonal"}
        In a hexagonal grid, odd rows are shifted right by half a unit.
    epochs : int
        Passes over the data in which the radius falls. Until the map has converged, up to as
        many more follow at the final radius.
    radius : float, optional
        The width of the Gaussian neighbourhood in the first epoch, where neighbouring units
        are 1 apart. By default, a quarter of the grid's longer side.
    final_radius : float
        Its width in the last epoch. A smaller one fits closer; a larger one is smoother.
    tol : float
        The map has converged when an epoch moves at most this share of the rows to another unit.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_units, n_features)
        The units' prototypes.
    positions_ : ndarray of shape (n_units, 2)
        Their places in the grid, as x and y.
    labels_ : ndarray of shape (n_rows,)
        Each training row's nearest unit.
    means_, deviations_ : ndarray of shape (n_units, n_features)
        The mean and standard deviation of each unit's rows; NaN where it has too few.
    quantization_error_, topographic_error_ : float
        The methods of those names, on the training rows.
    converged_ : bool
        If False, raise `epochs`.
    n_iter_ : int
        The epochs that were run.

    Examples
    --------
    >>> SOM(shape=(1, 3)).fit_predict([[0], [1], [10], [11], [20], [21]]).tolist()
    [0, 0, 1, 1, 2, 2]
    """

    def __init__(
        self,
        shape: tuple[int, int] = (4, 4),
        *,
        topology: str = "rectangular",
        epochs: int = 20,
        radius: float | None = None,
        final_radius: float = 0.5,
        tol: float = 0.01,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.epochs = epochs
        self.radius = radius
        self.final_radius = final_radius
        self.tol = tol

    def fit(self, X: Expression, y: object = None) -> Self:
        """Train the map on the rows of `X`. `y` is ignored."""
        positions = grid_positions(self.shape, self.topology)
        radii, tol = self._radii(), check_fraction(self.tol, "tol")
        rows = self._checked(X, reset=True)
        origin = row_means(rows.T)[:, 0]
        if (empty := np.isnan(origin)).any():
            names = getattr(self, "feature_names_in_", np.arange(len(origin)))[empty]
            raise InputError(f"X has no value in the column {listed(names)}: leave it out.")
        points = Points(rows, origin)
        prototypes = _principal_plane(points.values, positions)
        apart = sum((line[:, None] - line) ** 2 for line in positions.T)
        labels = points.nearest(prototypes)
        for epoch, radius in enumerate(np.pad(radii, (0, len(radii)), "edge"), 1):
            pull = np.exp(apart / (-2 * radius**2))
            pull[pull < 1e-100] = 0  # Subnormal numbers are slow, and have lost their digits.
            sums, weights = pull @ points.totals(labels, len(positions))
            np.divide(sums, weights, out=prototypes, where=weights > 0)
            before, labels = labels, points.nearest(prototypes)
            self.n_iter_, self.converged_ = epoch, bool(np.mean(labels != before) <= tol)
            if self.converged_ and epoch >= len(radii):
                break

        self.positions_, self.cluster_centers_ = positions, prototypes + origin
        self._origin = origin
        self._n_features_out = len(positions)
        self.labels_ = points.nearest(self._prototypes)
        self.means_, self.deviations_, _ = summary(rows, self.labels_, len(positions))
        self.quantization_error_ = points.mean_distance(self._prototypes, self.labels_)
        self.topographic_error_ = self._share_apart(points)
        return self

    def predict(self, X: Expression) -> Ints:
        """Each row's nearest unit."""
        return self._points(X).nearest(self._prototypes)

    def fit_predict(self, X: Expression, y: object = None) -> Ints:
        """Train the map, and return `labels_`."""
        return self.fit(X).labels_

    def transform(self, X: Expression) -> Floats:
        """Each row's Euclidean distance from each unit, scaled up where the row is incomplete."""
        return self._points(X).distances(self._prototypes)

    def quantization_error(self, X: Expression) -> float:
        """The mean distance of the rows from their nearest units."""
        points, prototypes = self._points(X), self._prototypes
        return points.mean_distance(prototypes, points.nearest(prototypes))

    def topographic_error(self, X: Expression) -> float:
        """The share of rows whose two nearest units do not touch, at a side or a corner."""
        return self._share_apart(self._points(X))

    def score(self, X: Expression, y: object = None) -> float:
        """Minus the quantisation error, so that higher is better."""
        return -self.quantization_error(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _prototypes(self) -> Floats:
        return self.cluster_centers_ - self._origin

    def _points(self, X: Expression) -> Points:
        check_is_fitted(self, "cluster_centers_")
        return Points(self._checked(X, reset=False), self._origin)

    def _checked(self, X: Any, reset: bool) -> Floats:
        table = X.X if isinstance(X, Dataset) else anndata_table(X) if is_anndata(X) else X
        # scikit-learn would check a DataFrame's values column by column.
        is_frame = isinstance(table, pd.DataFrame)
        checks = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        rows = validate_data(self, table, reset=reset, skip_check_array=is_frame, **checks)
        rows = as_matrix(table).values if is_frame else rows
        if len(empty := np.flatnonzero(np.isnan(rows).all(axis=1))):
            names = table.index[empty] if hasattr(table, "columns") else empty
            raise InputError(f"X has no value in the row {listed(names)}: leave it out.")
        return rows

    def _radii(self) -> Floats:
        last = _checked_radius(self.final_radius, "final_radius")
        first = max(last, max(self.shape) / 4) if self.radius is None else self.radius
        epochs = check_count(self.epochs, "epochs", most=100_000)
        return np.geomspace(last, _checked_radius(first, "radius"), epochs)[::-1]

    def _share_apart(self, points: Points) -> float:
        firsts, seconds = points.two_nearest(self._prototypes)
        # Touching units are 1 or √2 apart, and the next nearest √3 or 2.
        steps = self.positions_[firsts] - self.positions_[seconds]
        return float(np.mean((steps**2).sum(axis=1) > 2.5))


def grid_positions(shape: tuple[int, int], topology: str) -> Floats:
    """The x and y of each unit, with neighbours 1 apart."""
    check_choice(topology, "topology", ("rectangular", "hexagonal"))
    if np.shape(shape) != (2,):
        raise InputError(f"shape must be (rows, columns), not {shape!r}.")
    rows, columns = (check_count(side, "Each side of shape") for side in shape)
    if rows * columns > MOST_UNITS:
        raise InputError(f"A map has {MOST_UNITS:,} units at most, not {rows:,} × {columns:,}.")
    y, x = np.divmod(np.arange(rows * columns, dtype=np.float64), columns)
    if topology == "hexagonal":
        x, y = x + y % 2 / 2, y * math.sqrt(3) / 2
    return np.column_stack([x, y])


def _checked_radius(radius: object, name: str) -> float:
    if not isinstance(radius, Real) or not 1e-6 <= float(radius) <= 1e6:
        raise InputError(f"{name} must be a number from 1e-6 to 1e6, not {radius!r}.")
    return float(radius)


def _principal_plane(rows: Floats, positions: Floats) -> Floats:
    """The grid on the first two components, longer side first, spread as widely as the rows."""
    squares, axes = principal_axes(rows, 2)
    spreads = positions.std(axis=0)
    places = (positions - positions.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    sides = np.argsort(-spreads.round(9), kind="stable")[: len(axes)]
    return places[:, sides] * np.sqrt(squares / len(rows)) @ axes
