"""The axes that plots draw in: one, or a grid in its place, with their legends and keys."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from microarray.core.errors import InputError


def axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.2)) -> Axes:
    """`ax`, or the axes of a new pyplot figure of `size` inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def bare(ax: Axes) -> Axes:
    """`ax`, with no frame, ticks or ground."""
    ax.set_axis_off()
    return ax


def legend_above(ax: Axes) -> None:
    """Above the axes, where it hides no point; in two columns if they fit."""
    longest = sorted(map(len, ax.get_legend_handles_labels()[1]))[-2:]
    columns = 2 if 0.07 * sum(longest) + 0.8 < ax.bbox.width / ax.figure.dpi else 1
    style: dict[str, Any] = {"frameon": False, "fontsize": 9, "borderpad": 0, "handletextpad": 0.4}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, columnspacing=1, **style)


def color_key(image: AxesImage, ax: Axes, **options: Any) -> Colorbar:
    """Draw the scale of an image's colours in `ax`."""
    key = ax.figure.colorbar(image, ax, **options)
    if key.solids is not None:
        # As pixels, it would cost a vector file a canvas of the whole figure's size.
        key.solids.set(rasterized=False, edgecolor="face", linewidth=0.3)
    return key


def cells_of(ax: Axes, rows: int, columns: int, **grid: Any) -> Callable[[Any, Any], Axes]:
    """Put a grid in the place of `ax`. Returns what makes the axes at a row and column."""
    place, figure = ax.get_subplotspec(), ax.get_figure()
    if place is None or figure is None:
        raise InputError("A figure with several panels needs an `ax` that is a subplot.")
    ax.remove()
    cells = place.subgridspec(rows, columns, **grid)
    return lambda row, column: axes(figure.add_subplot(cells[row, column]))


def panels(
    ax: Axes | None, rows: int, columns: int, size: tuple[float, float], **grid: Any
) -> tuple[Figure, np.ndarray[Any, Any]]:
    """A rows × columns array of axes in the place of `ax`, or in a new figure."""
    panel_at = cells_of(axes(ax, size), rows, columns, **grid)
    made = np.empty((rows, columns), dtype=object)
    for row, column in np.ndindex(rows, columns):
        made[row, column] = panel_at(row, column)
    return made[0, 0].figure.figure, made
