"""A picture as PNG and PDF, laid out once for both."""

from io import BytesIO

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from microarray.plot.annotations import colors_kept
from microarray.plot.fonts import has_fallbacks
from microarray.plot.points import points_of
from microarray.plot.style import colors_of
from microarray.report.content import DPI, Colored, Drawing, Image, Picture, Plot


def draw(picture: Picture, colored: Colored, *, owns_process: bool = False) -> Drawing:
    """Matplotlib's settings are the whole process's, so they are set only in one that is ours."""
    if owns_process:
        matplotlib.rcdefaults()
    images, file, pdf = [], BytesIO(), BytesIO()
    variants = picture.draw if isinstance(picture.draw, dict) else {"": picture.draw}
    for variant, plot in variants.items():
        with colors_of(colored.groups), colors_kept(colored.columns):
            figure, png = _laid_out(plot, picture.size), BytesIO()
        # `savefig` might crop it, which would move the points.
        FigureCanvasAgg.print_png(figure.canvas, png)  # type: ignore[arg-type]
        images.append(Image(variant, png.getvalue(), *points_of(figure) or ()))
        if len(images) == 1:
            if picture.dpi != DPI:
                figure.savefig(file, format="png", dpi=picture.dpi)
            # Type 42 is text that can be edited, but it can't hold most CJK fonts' outlines.
            if owns_process and not has_fallbacks(figure):
                matplotlib.rcParams["pdf.fonttype"] = 42
            figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return Drawing(images, file.getvalue() or images[0].png, pdf.getvalue())


def _laid_out(plot: Plot, size: tuple[float, float]) -> Figure:
    figure = Figure(size, dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)  # so that the layout and the PNG measure each text once
    plot(ax=figure.add_subplot())
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    for ax in figure.axes:  # The solver's last bits vary from run to run, and would reach the PDF.
        ax.set_position(Bbox(ax.get_position(original=True).get_points().round(6)))
    figure.set_layout_engine(None)  # With any engine, each file is drawn twice.
    return figure
