"""The two curves that follow a variance's trend with intensity."""

import numpy as np

from microarray.core.arrays import Floats
from microcore.lowess import lowess_points


def natural_spline_basis(x: Floats, knots: Floats) -> Floats:
    """Columns that span the cubic splines which are straight beyond the outer knots."""
    x, knots = ((at - knots[0]) / (knots[-1] - knots[0]) for at in (x, knots))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([np.ones_like(x), x, bends[:, :-1] - bends[:, -1:]])


def lowess(x: Floats, y: Floats, span: float, reweightings: int = 3) -> Floats:
    """Cleveland's (1979) robust local lines, at each x."""
    return np.interp(x, *lowess_points(x, y, span, reweightings))
