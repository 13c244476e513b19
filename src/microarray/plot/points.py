"""The points of a scatter plot: names beside them, and where they lie, for a page to point at."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text
from matplotlib.transforms import IdentityTransform

from microarray.core.arrays import Bools, Floats
from microarray.plot.style import MUTED, plain

_ANGLES = np.radians([0, 180, 35, 145, -35, -145, 90, -90, 65, 115, -65, -115])
_RINGS = (5, 13, 24, 38, 54, 72)  # in points; past the first, a line leads to the name
_ALWAYS_NAMED = 5  # Later names are left out rather than cover a point.
_DISTANCES = np.repeat(_RINGS, len(_ANGLES))
_WAYS = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_RINGS), 1))


class Points(NamedTuple):
    """Each gene's or sample's place in a figure, in the order of the data."""

    kind: str  # "genes" or "samples"
    places: Floats  # a row of x and y for each
    names: Sequence[str]  # of samples


_located: WeakKeyDictionary[Axes, Points] = WeakKeyDictionary()


def locate(ax: Axes, kind: str, x: Floats, y: Floats, names: Sequence[str] = ()) -> None:
    """Record that `ax` shows all genes, or all samples, at these values."""
    _located[ax] = Points(kind, np.column_stack([x, y]), names)


def points_of(figure: Figure) -> Points | None:
    """What was located in a figure that is laid out, as shares of it from its top left."""
    for ax in figure.axes:
        if (points := _located.get(ax)) is not None:
            shares = (ax.transData - figure.transFigure).transform(points.places)
            return points._replace(places=shares * [1, -1] + [0, 1])
    return None


def name_points(
    ax: Axes, named: Floats, names: Iterable[object], others: Floats, always: bool = False
) -> None:
    """Write names beside the `named` points, the first first, as far as there is room.

    No name meets another, leaves the axes, or, but for the first few, covers one of the `others`.
    With `always`, any name may cover them.
    """
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "in_layout": False}
    labels = [
        ax.annotate(plain(name, 18), (x, y), (0, 0), "data", "offset points", **style)
        for (x, y), name in zip(named, names, strict=True)
    ]
    ax.add_artist(_Placer(labels, others, len(labels) if always else _ALWAYS_NAMED))


class _Placer(Artist):
    """Places the labels, and draws the lines to them, when the layout has fixed the room."""

    zorder = Text.zorder - 0.1

    def __init__(self, labels: list[Annotation], others: Floats, n_always: int) -> None:
        super().__init__()
        self._labels, self._others, self._n_always = labels, others, n_always
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        corner, far_corner = self.axes.bbox.get_points()
        point, to_pixels = renderer.points_to_pixels(1), self.axes.transData.transform
        spots = to_pixels(np.reshape([label.xy for label in self._labels], (-1, 2)))
        others, taken = to_pixels(self._others), np.empty((0, 2, 2))
        leaders = []
        for rank, (label, spot) in enumerate(zip(self._labels, spots, strict=True)):
            label.set_visible(True)
            half = np.array(Text.get_window_extent(label, renderer).size) / 2 + 0.7 * point
            # Each place that the label could take, and some points of the line to it.
            ends = spot + _WAYS * _DISTANCES[:, None] * point
            centres = ends + half * _WAYS / np.abs(_WAYS).max(axis=1, keepdims=True)
            lines = np.linspace(spot, ends, 12, axis=1)[:, 1:]
            near = others[_meets(spot, 2 * half + _DISTANCES.max() * point, others, 0)]
            covered = _meets(centres, half + point, near, 0).sum(axis=1)
            blocked = (
                (centres - half < corner).any(axis=1)
                | (centres + half > far_corner).any(axis=1)
                | ((covered > 0) & (rank >= self._n_always))
                | _meets(centres, half, spots, 2 * point).any(axis=1)
                | _meets(centres, half, taken[:, 0], taken[:, 1]).any(axis=1)
            )
            crossed = _meets(lines, 0, taken[:, 0], taken[:, 1]).any(axis=(1, 2))
            best = np.argmin(np.where(blocked, np.inf, _DISTANCES + 60 * (covered + crossed)))
            label.set_visible(not blocked[best])
            if not blocked[best]:
                label.xyann = tuple((centres[best] - spot) / point)
                if _DISTANCES[best] > _DISTANCES[0]:
                    leaders.append([spot + 2 * point * _WAYS[best], ends[best]])
                line = np.stack([lines[best], np.zeros_like(lines[best])], axis=1)
                taken = np.concatenate([taken, [[centres[best], half]], line])
        style: dict[str, Any] = {"colors": MUTED, "linewidths": 0.5, "figure": self.figure}
        LineCollection(leaders, transform=IdentityTransform(), **style).draw(renderer)


def _meets(centres: Floats, half: Any, others: Floats, others_half: Any) -> Bools:
    """Whether each box meets each of the other boxes, given their centres and half sizes."""
    reach = np.broadcast_to(half + others_half, others.shape)
    across, up = (np.abs(centres[..., k, None] - others[:, k]) < reach[:, k] for k in (0, 1))
    return across & up
