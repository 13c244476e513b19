"""The two curves that follow a variance's trend with intensity."""

import numpy as np

from microarray.core.arrays import Floats


def natural_spline_basis(x: Floats, knots: Floats) -> Floats:
    """Columns that span the cubic splines which are straight beyond the outer knots."""
    x, knots = ((at - knots[0]) / (knots[-1] - knots[0]) for at in (x, knots))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([np.ones_like(x), x, bends[:, :-1] - bends[:, -1:]])


def lowess(x: Floats, y: Floats, span: float, reweightings: int = 3) -> Floats:
    """Cleveland's (1979) robust local lines, at each x.

    As in his program, lines are fitted about every 1% of the range and joined up, and weights
    within a thousandth of either end of their range are rounded to it.
    """
    order = np.argsort(x, kind="stable")
    xs, ys = x[order], y[order]
    neighbours = max(2, int(span * len(x) + 1e-7))
    anchors = _anchors(xs)
    trust = np.ones(len(x))
    for _ in range(reweightings + 1):
        heights = [_local_line(xs, ys, trust, at, neighbours) for at in anchors]
        misses = np.abs(ys - np.interp(xs, xs[anchors], heights))
        limit = 6 * np.median(misses)
        if limit <= 1e-7 * misses.mean():
            break
        trust = _taper(misses, limit, 2)
    return np.interp(x, xs[anchors], heights)


def _anchors(xs: Floats) -> list[int]:
    anchors, step = [0], 0.01 * (xs[-1] - xs[0])
    while xs[anchors[-1]] < xs[-1]:
        here = xs[anchors[-1]]
        next_value, beyond_step = np.searchsorted(xs, [here, here + step], side="right")
        anchors.append(int(max(next_value, beyond_step - 1)))
    return anchors


def _local_line(xs: Floats, ys: Floats, trust: Floats, at: int, neighbours: int) -> float:
    distance = np.abs(xs - xs[at])
    radius = np.partition(distance, neighbours - 1)[neighbours - 1]
    near = distance <= radius
    weights = _taper(distance[near], radius, 3) * trust[near]
    if not weights.any():
        return ys[at]
    weights /= weights.sum()
    centre = (weights * xs[near]).sum()
    offsets = xs[near] - centre
    spread = (weights * offsets**2).sum()
    if np.sqrt(spread) > 0.001 * (xs[-1] - xs[0]):
        weights *= 1 + (xs[at] - centre) * offsets / spread
    return (weights * ys[near]).sum()


def _taper(distance: Floats, limit: float, power: int) -> Floats:
    share = distance / limit if limit else distance
    return np.where(share <= 0.001, 1, np.where(share > 0.999, 0, (1 - share**power) ** power))
