import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

from microarray.plot.frames import draw_cells
from microarray.plot.style import MISSING

COLORS = colormaps["RdBu_r"].with_extremes(bad=MISSING)


def pixels(draw, view):
    canvas = FigureCanvasAgg(Figure((3, 2), dpi=100))
    ax = canvas.figure.add_axes((0.1, 0.1, 0.8, 0.6), frameon=False, xticks=[], yticks=[])
    draw(ax)
    ax.set(**view)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


@pytest.mark.renders
@pytest.mark.parametrize(
    "view",
    [{}, {"xlim": (1.5, 4.5)}, {"ylim": (-0.5, 5.5), "xlim": (9.5, -2.5)}, {"xlim": (20, 30)}],
)
def test_cells_have_the_pixels_of_imshow_in_any_view(view):
    cells = np.random.default_rng(0).normal(size=(4, 8))
    cells[1, 2] = np.nan
    ours = pixels(lambda ax: draw_cells(ax, cells, "RdBu_r", (-1, 1), cells.shape), view)
    theirs = pixels(
        lambda ax: ax.imshow(cells, COLORS, vmin=-1, vmax=1, aspect="auto", interpolation="none"),
        view,
    )
    assert_array_equal(ours, theirs)
