"""Plots in a journal's column."""

import pytest
from made_studies import made_study
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import microarray as ma

DATA = made_study([5] * 4, 4, 60, ("untreated cells", "low dose, 24 h", "high dose, 24 h", "mock"))
PLOTS = {
    "distributions": lambda: (DATA, "group"),
    "pca": lambda: (DATA, "group"),
    "gene_grid": lambda: (DATA, "group"),
    "heatmap": lambda: (DATA, "group"),
    "overabundance": lambda: (ma.overabundance(DATA, "group", permutations=20, rng=0),),
    "overlap": lambda: (ma.limma(DATA, "group", contrast="pairwise"),),
}


@pytest.mark.parametrize("name", PLOTS)
def test_at_85_mm_nothing_is_cut_off_squeezed_or_tiny(name):
    figure = Figure((85 / 25.4, 2.8), layout="constrained")
    getattr(ma.plot, name)(*PLOTS[name](), ax=figure.add_subplot())
    FigureCanvasAgg(figure).draw()
    drawn = figure.get_tightbbox()
    assert drawn.x0 > -0.02 and drawn.x1 < 85 / 25.4 + 0.02
    assert drawn.y0 > -0.02 and drawn.y1 < 2.82
    assert sum(ax.bbox.width * ax.bbox.height for ax in figure.axes if ax.axison) > 0.15 * (
        figure.bbox.width * figure.bbox.height
    )
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 6
