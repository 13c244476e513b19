"""A picture as PNG and PDF, laid out once for both."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from typing import Any

from fontTools import subset, ttLib
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from microarray.plot.annotations import colors_kept
from microarray.plot.fonts import has_fallbacks
from microarray.plot.points import points_of
from microarray.plot.style import colors_of
from microarray.report.content import Colored, Drawing, Image, Picture

_TYPESETTING_TABLES = {"GDEF", "GPOS", "GSUB", "MATH", "kern"}
_POST_WITHOUT_NAMES = bytes([0, 3, 0, 0])  # version 3 of that table


def draw(picture: Picture, colored: Colored) -> Drawing:
    images, pdf = [], BytesIO()
    variants = picture.draw if isinstance(picture.draw, dict) else {"": picture.draw}
    for variant, plot in variants.items():
        with colors_of(colored.groups), colors_kept(colored.columns):
            figure, png = _laid_out(plot, picture.size), BytesIO()
        figure.savefig(png, format="png")
        images.append(Image(variant, png.getvalue(), *points_of(figure) or ()))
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
    """Embed fonts without their rules of typesetting and their glyphs' names: a PDF needs neither.

    Reading those for each file is a quarter of a figure's time. Matplotlib has no setting for it,
    so this stands in for fontTools' loader for a while.
    """
    load_whole = subset.load_font

    def load_outlines(path: str, options: Any, *more: Any, **keywords: Any) -> Any:
        font = load_whole(path, options, *more, **keywords)
        if "glyf" in font and "post" in font:
            font.setGlyphOrder(_glyph_order(str(path), options.font_number).copy())
            header = font.getTableData("post")[4:32]
            font["post"] = ttLib.newTable("post")
            font["post"].decompile(_POST_WITHOUT_NAMES + header, font)
        for table in _TYPESETTING_TABLES & set(font.keys()):
            del font[table]
        return font

    subset.load_font = load_outlines
    try:
        yield
    finally:
        subset.load_font = load_whole


@cache
def _glyph_order(path: str, number: int) -> list[str]:
    with ttLib.TTFont(path, fontNumber=number, lazy=True) as font:
        return font.getGlyphOrder()
