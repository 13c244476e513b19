"""A picture as PNG and PDF, laid out once for both."""

from io import BytesIO
from pathlib import Path
from typing import cast

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL.Image import frombuffer

from microarray.plot.annotations import colors_kept
from microarray.plot.fonts import has_fallbacks
from microarray.plot.points import points_of
from microarray.plot.style import colors_of
from microarray.report.content import DPI, Colored, Drawing, Image, Picture, Plot

_SMALL_FONTS = {
    weight: str(Path(__file__).with_name("font_data") / name)
    for weight, name in (("normal", "DejaVuSans.ttf"), ("bold", "DejaVuSans-Bold.ttf"))
}


def draw(picture: Picture, colored: Colored, *, owns_process: bool = False) -> Drawing:
    """Matplotlib's settings are the whole process's, so they are set only in one that is ours."""
    if owns_process:
        matplotlib.rcdefaults()
        # Hinted text is narrower than a PDF has it, whose long names would then be cut off.
        matplotlib.rcParams["text.hinting"] = "none"
    images, file, pdf = [], BytesIO(), BytesIO()
    variants = picture.draw if isinstance(picture.draw, dict) else {"": picture.draw}
    for variant, plot in variants.items():
        with colors_of(colored.groups), colors_kept(colored.columns):
            figure = _laid_out(plot, picture.size)
        images.append(Image(variant, _png(figure), *points_of(figure) or ()))
        if len(images) == 1:
            if picture.dpi != DPI:
                figure.savefig(file, format="png", dpi=picture.dpi)
            # Type 42 is text that can be edited, but it can't hold most CJK fonts' outlines.
            if owns_process and not has_fallbacks(figure):
                matplotlib.rcParams["pdf.fonttype"] = 42
                _use_smaller_font(figure)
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


def _png(figure: Figure) -> bytes:
    """Twice as fast as `savefig`, which might also crop the figure and so move the points."""
    pixels, size = cast(FigureCanvasAgg, figure.canvas).print_to_buffer()
    image, file = frombuffer("RGBA", size, pixels).convert("RGB"), BytesIO()
    image.save(file, "png", dpi=(DPI, DPI), compress_level=3)
    return file.getvalue()


def _use_smaller_font(figure: Figure) -> None:
    """The same letters from a small file. To embed them from the whole font takes 0.1 s a PDF."""
    letters = set(map(chr, get_font(_SMALL_FONTS["normal"]).get_charmap())) | {"\n"}
    for text in figure.findobj(Text):
        font = _SMALL_FONTS.get(str(text.get_fontweight()))
        is_covered = text.get_text() and letters.issuperset(text.get_text())
        if font and is_covered and text.get_fontstyle() == "normal":
            text.get_fontproperties().set_file(font)
