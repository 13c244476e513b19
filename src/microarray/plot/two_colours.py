"""Two-colour arrays before and after normalisation."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.plot.frames import is_narrow, panels
from microarray.plot.style import INK, MUTED, PALETTE, plain
from microcore.lowess import lowess_points


def ma_arrays(arrays: Mapping[str, Floats], *, ax: Axes | None = None) -> Figure:
    """Each two-colour array's MA plot before and after normalisation, with a loess curve.

    Parameters
    ----------
    arrays : mapping
        Some or all of ``data.origin.ma_values``, for a `Dataset` from `read_spots`.
    ax : Axes, optional
    """
    if not isinstance(arrays, Mapping) or not arrays:
        raise InputError("MA plots need data.origin.ma_values, of raw two-colour arrays.")
    figure, grid = panels(ax, 2, len(arrays), (1 + 2.2 * len(arrays), 4.4))
    spots = np.hstack(list(arrays.values()))
    reach = 1.05 * max(1.0, np.abs(spots[1:]).max())
    for column, (name, (A, *ratios)) in zip(grid.T, arrays.items(), strict=True):
        for panel, M in zip(column, ratios, strict=True):
            panel.plot(A, M, "o", ms=1.5, mew=0, alpha=0.4, color=MUTED, rasterized=True)
            panel.axhline(0, color=INK, linewidth=0.6, linestyle="--")
            panel.plot(*lowess_points(A, M, 0.3), color=PALETTE[1], linewidth=1.5)
            panel.set(xlim=(spots[0].min() - 0.3, spots[0].max() + 0.3), ylim=(-reach, reach))
            panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            panel.tick_params(labelleft=panel in grid[:, 0], labelbottom=panel is column[1])
        column[0].set_title(
            plain(name, max(4, 48 // len(arrays)) if is_narrow() else 22), fontsize=9
        )
        column[1].set_xlabel("A")
    grid[0, 0].set_ylabel("M, before")
    grid[1, 0].set_ylabel("M, after")
    return figure
