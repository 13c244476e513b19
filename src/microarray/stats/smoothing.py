"""The two curves that follow a variance's trend with intensity."""

import math

import numpy as np

from microarray.core.arrays import Floats


def natural_spline_basis(x: Floats, knots: Floats) -> Floats:
    """Columns that span the cubic splines which are straight beyond the outer knots."""
    x, knots = ((at - knots[0]) / (knots[-1] - knots[0]) for at in (x, knots))
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([np.ones_like(x), x, bends[:, :-1] - bends[:, -1:]])


def lowess(x: Floats, y: Floats, span: float, reweightings: int = 3) -> Floats:
    """Cleveland's (1979) robust local lines, at each x."""
    return np.interp(x, *lowess_points(x, y, span, reweightings))


def lowess_points(
    x: Floats, y: Floats, span: float, reweightings: int = 3
) -> tuple[Floats, Floats]:
    """The points between which `lowess` runs straight.

    As in Cleveland's program, lines are fitted about every 1% of the range, and weights
    within a thousandth of either end of their range are rounded to it.
    """
    order = np.argsort(x, kind="stable")
    xs, ys = x[order], y[order]
    anchors = _anchors(xs)
    windows = _windows(xs, anchors, max(2, int(span * len(x) + 1e-7)))
    centred = xs - xs.mean()
    powers = np.array([np.ones_like(xs), centred, centred**2, ys, centred * ys])
    trust = np.ones(len(x))
    for _ in range(reweightings + 1):
        trusted = powers * trust
        sums = np.array([trusted[:, near] @ weights for near, weights in windows]).T
        heights = _local_lines(sums, centred[anchors], ys[anchors], xs[-1] - xs[0])
        misses = np.abs(ys - np.interp(xs, xs[anchors], heights))
        limit = 6 * np.median(misses)
        if limit <= 1e-7 * misses.mean():
            break
        trust = _taper(misses, limit, 2)
    return xs[anchors], heights


def _anchors(xs: Floats) -> list[int]:
    anchors, step = [0], 0.01 * (xs[-1] - xs[0])
    while xs[anchors[-1]] < xs[-1]:
        here = xs[anchors[-1]]
        next_value, beyond_step = np.searchsorted(xs, [here, here + step], side="right")
        anchors.append(int(max(next_value, beyond_step - 1)))
    return anchors


def _windows(xs: Floats, anchors: list[int], neighbours: int) -> list[tuple[slice, Floats]]:
    """Each anchor's nearest points, with their tricube weights."""
    lows, highs = xs[: len(xs) - neighbours + 1], xs[neighbours - 1 :]
    windows = []
    for at in xs[anchors]:
        radius = np.maximum(at - lows, highs - at).min()
        near = slice(xs.searchsorted(at - radius), xs.searchsorted(at + radius, "right"))
        windows.append((near, _taper(np.abs(xs[near] - at), radius, 3)))
    return windows


def _local_lines(sums: Floats, x: Floats, y: Floats, width: float) -> Floats:
    """The lines' heights at `x`, from the weighted sums of 1, x, x², y and xy; `y` if none."""
    weighed = sums[0] > 0
    centre, square, mean, product = sums[1:] / np.where(weighed, sums[0], 1)
    spread = square - centre**2
    slope = (product - centre * mean) / np.where(spread > (0.001 * width) ** 2, spread, np.inf)
    return np.where(weighed, mean + slope * (x - centre), y)


def _taper(distance: Floats, limit: float, power: int) -> Floats:
    share = distance / limit if limit else distance
    # Products, as NumPy's power is slow.
    weights = math.prod([1 - math.prod([share] * power)] * power)
    return np.where(share <= 0.001, 1, np.where(share > 0.999, 0, weights))
