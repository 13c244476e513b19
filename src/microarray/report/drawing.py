"""A picture as PNG and PDF, laid out once for both."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import NamedTuple

from fontTools import subset
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from microarray.plot.annotations import colors_kept
from microarray.plot.fonts import has_fallbacks
from microarray.plot.points import Points, points_of
from microarray.plot.style import colors_of
from microarray.report.content import Colored, Picture

_TYPESETTING_TABLES = ["GDEF", "GPOS", "GSUB", "MATH", "kern"]


class Image(NamedTuple):
    """A picture, or one of its variants, as the page needs it."""

    variant: str
    png: bytes
    points: Points | None


class Drawing(NamedTuple):
    """A picture's images, its own first and then its variants', and its PDF."""

    images: list[Image]
    pdf: bytes


def draw(picture: Picture, colored: Colored) -> Drawing:
    images, pdf = [], BytesIO()
    for variant, plot in (picture.variants or {"": picture.draw}).items():
        with colors_of(colored.groups), colors_kept(colored.columns):
            figure, png = _laid_out(plot, picture.size), BytesIO()
        figure.savefig(png, format="png")
        images.append(Image(variant, png.getvalue(), points_of(figure)))
        if len(images) == 1:
            # Type 42 is text that can be edited, but it can't hold most CJK fonts' outlines.
            with rc_context({"pdf.fonttype": 3 if has_fallbacks(figure) else 42}), _outlines_only():
                figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return Drawing(images, pdf.getvalue())


def _laid_out(plot: Callable[..., object], size: tuple[float, float]) -> Figure:
    figure = Figure(size, dpi=150, layout="constrained")
    FigureCanvasAgg(figure)  # so that the layout and the PNG measure each text once
    plot(ax=figure.add_subplot())
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    for ax in figure.axes:  # The solver's last bits vary from run to run, and would reach the PDF.
        ax.set_position(Bbox(ax.get_position(original=True).get_points().round(6)))
    with rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)  # With any engine, each file is drawn twice.
    return figure


@contextmanager
def _outlines_only() -> Iterator[None]:
    """Embed fonts without their rules of typesetting, since a PDF places each letter itself.

    Cutting those down to the letters in use is a quarter of a figure's time. Matplotlib has no
    setting for it, so this lengthens fontTools' own list for a while, if it has one.
    """
    dropped = getattr(subset.Options, "_drop_tables_default", [])
    dropped += _TYPESETTING_TABLES
    try:
        yield
    finally:
        del dropped[-len(_TYPESETTING_TABLES) :]
