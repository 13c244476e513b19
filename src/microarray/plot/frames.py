"""The axes that plots draw in, singly or in a grid, with their labels, keys and coloured cells."""

import textwrap
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from functools import wraps
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox, IdentityTransform

from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.plot.style import MISSING, plain

_SMALLEST_FONT, _LONGEST_NAME = 6.0, 24
_NARROW_INCHES = 3.8  # A journal's column is 3.35.
_narrow = ContextVar("narrow", default=False)


def any_size(plot: Callable[..., Any]) -> Callable[..., Any]:
    """Where `ax` is narrow, set what `plot` draws in a journal's small type."""

    @wraps(plot)
    def fitted(*args: Any, ax: Axes | None = None, **kwargs: Any) -> Any:
        if ax is None or room_in_inches(ax)[0] > _NARROW_INCHES:
            return plot(*args, ax=ax, **kwargs)
        figure, token = ax.figure.figure, _narrow.set(True)
        others = set(figure.axes) - {ax}
        try:
            drawn = plot(*args, ax=ax, **kwargs)
        finally:
            _narrow.reset(token)
        for panel in set(figure.axes) - others:
            _shrink(panel)
        return drawn

    return fitted


def _shrink(ax: Axes) -> None:
    for text in ax.findobj(Text):
        size = float(text.get_fontsize())
        text.set_fontsize(min(size, 7 if size > 9 else _SMALLEST_FONT))
    for panel in ax, *ax.child_axes:
        panel.tick_params(labelsize=_SMALLEST_FONT, pad=1.5)
    for line in ax.get_children():
        if isinstance(line, Line2D):
            line.set_markersize(0.7 * line.get_markersize())
    width, height = room_in_inches(ax)
    for text, inches in (ax.title, width), (ax.xaxis.label, width), (ax.yaxis.label, 1.2 * height):
        lines = (textwrap.fill(line, int(9 + 10 * inches)) for line in text.get_text().split("\n"))
        text.set_text("\n".join(lines))


def is_narrow() -> bool:
    """Whether the plot that is being drawn has only about a column's width."""
    return _narrow.get()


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
    ax.set(xticks=[], yticks=[])  # Hidden ones would still be made.
    return ax


def legend_above(ax: Axes, groups: Iterable[tuple[str, str]] = (), title: str = "") -> None:
    """Above the axes, in as many columns as fit: the groups' names and colours, then its labels."""
    handles = [Line2D([], [], marker="o", ls="", color=color, label=name) for name, color in groups]
    if not (entries := [*handles, *ax.get_legend_handles_labels()[0]]) and not title:
        return
    size = _SMALLEST_FONT if is_narrow() else 9
    letters = 0.8 * room_in_inches(ax)[0] * 72 / (0.56 * size)
    widths = np.cumsum(sorted((len(str(entry.get_label())) + 4 for entry in entries), reverse=True))
    style: dict[str, Any] = {"frameon": False, "fontsize": size, "title_fontsize": size}
    style |= {"borderpad": 0, "handletextpad": 0.4, "handlelength": 1.4, "columnspacing": 1}
    style |= {"loc": "lower left", "bbox_to_anchor": (0, 1), "alignment": "left"}
    ax.legend(handles=entries, title=title, ncols=max(1, np.sum(widths <= letters)), **style)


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
    made = np.array([[panel_at(row, column) for column in range(columns)] for row in range(rows)])
    return made[0, 0].figure.figure, made


def room_in_inches(ax: Axes) -> tuple[float, float]:
    """The width and height of the part of the figure that is set aside for `ax`."""
    # Until the layout is made, the box has Matplotlib's wide default margins.
    growth = 1.25 if ax.figure.get_constrained_layout() else 1.1
    box = ax.get_window_extent()
    return growth * box.width / ax.figure.dpi, growth * box.height / ax.figure.dpi


def label_leaves(axis: Axis, names: Collection[object], inches: float, noun: str) -> None:
    """Name the places 0, 1, ... if that is legible in `inches`; else only count them."""
    if not (size := _font_size(len(names), inches)):
        axis.set_ticks([])
        axis.set_label_text(f"{len(names):,} {noun}")
        return
    turn = 90 if axis is axis.axes.xaxis else 0
    axis.set_tick_params(length=0, tick1On=False, tick2On=False, labelsize=size, labelrotation=turn)
    axis.set_ticks(range(len(names)), [plain(name, _LONGEST_NAME) for name in names])


def names_length(names: Collection[object], inches: float) -> float:
    """About how many inches `label_leaves` takes up beside an axis of `inches`."""
    size = _font_size(len(names), inches)
    letters = max(len(plain(name, _LONGEST_NAME)) for name in names) if size else 0
    return 0.25 + 0.62 * letters * size / 72


def _font_size(n_names: int, inches: float) -> float:
    """0 where names would be too small to read."""
    size = (
        min(_SMALLEST_FONT if is_narrow() else 9.0, 72 * inches / n_names / 1.1) if n_names else 0
    )
    return size if size >= _SMALLEST_FONT else 0


def draw_cells(
    ax: Axes, cells: Floats, colors: str, limits: tuple[float, float], shape: tuple[int, ...]
) -> AxesImage:
    """As ``imshow``, over the places 0, 1, ... of `shape` rows and columns."""
    cmap = colormaps[colors].with_extremes(bad=MISSING)
    image = _Cells(ax, cmap=cmap, norm=Normalize(*limits), interpolation="none", origin="upper")
    image.set_data(cells)
    ax.spines[:].set_visible(False)
    ax.add_image(image)
    image.set_extent((-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5))
    return image


class _Cells(AxesImage):
    """Colours only the cells that are seen, which saves a large heat map 0.2 s and 100 MiB."""

    def make_image(self, renderer: Any, magnification: float = 1.0, unsampled: bool = False) -> Any:
        is_plain = self.get_interpolation() == "none" and self.get_alpha() is None
        if unsampled or not is_plain or not self.get_transform().is_separable:
            return super().make_image(renderer, magnification, unsampled)
        left, right, bottom, top = self.get_extent()
        whole = Bbox([[left, top], [right, bottom]]).transformed(self.get_transform())
        if (seen := Bbox.intersection(whole, self.axes.bbox)) is None:
            return None, 0, 0, None
        (x0, y0), (x1, y1) = np.round(seen.get_points() * magnification)
        if x0 == x1 or y0 == y1:
            return None, 0, 0, None
        n_rows, n_columns = self.get_size()

        def cells_at(start: float, stop: float, edges: Floats, count: int) -> Any:
            shares = ((np.arange(start, stop) + 0.5) / magnification - edges[0]) / np.diff(edges)
            return (shares * count).astype(int).clip(0, count - 1)

        # Only the cells that a pixel shows are coloured.
        rows, down = np.unique(cells_at(y0, y1, whole.intervaly, n_rows), return_inverse=True)
        columns, across = np.unique(
            cells_at(x0, x1, whole.intervalx, n_columns), return_inverse=True
        )
        colors = self.to_rgba(np.ma.asarray(self.get_array())[np.ix_(rows, columns)], bytes=True)
        pixels = colors.take(across, axis=1).take(down, axis=0)
        return pixels, x0 / magnification, y0 / magnification, IdentityTransform()
