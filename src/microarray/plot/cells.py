"""A matrix as coloured cells."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.image import AxesImage
from matplotlib.transforms import Bbox, IdentityTransform

from microarray.core.arrays import Floats
from microarray.plot.style import MISSING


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
