"""Names along an axis, where there is room for them."""

from collections.abc import Collection

from matplotlib.axes import Axes
from matplotlib.axis import Axis

from microarray.plot.style import plain

_SMALLEST_FONT, _LONGEST_NAME = 6.0, 24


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
    size = min(9.0, 72 * inches / n_names / 1.1) if n_names else 0
    return size if size >= _SMALLEST_FONT else 0
