"""Least squares with missing values, for those who need only the coefficients."""

import numpy as np

from microarray.core.arrays import Floats
from microcore.least_squares import fit_rows


def least_squares(rows: Floats, design: Floats, weights: Floats | None = None) -> Floats:
    """Regress each row on the columns of `design`, without its missing values.

    Returns rows × columns. A coefficient that a row's values can't determine is 0.
    """
    if not design.size:
        return np.zeros((len(rows), design.shape[1]))
    if weights is None:
        coefficients = rows @ np.linalg.pinv(design).T
        incomplete = np.flatnonzero(np.isnan(coefficients).any(axis=1))
        coefficients[incomplete] = least_squares(rows[incomplete], design, np.ones(len(design)))
        return coefficients
    basis, weights = np.ascontiguousarray(design.T), np.broadcast_to(weights, rows.shape)
    return fit_rows(rows, basis, len(basis), weights, aliased_as_zero=True).coefficients
