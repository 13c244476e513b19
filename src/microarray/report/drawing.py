"""A picture as PNG and PDF, laid out once for both."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from microarray.plot.fonts import has_fallbacks
from microarray.plot.points import Points, points_of
from microarray.report.content import Picture


class Image(NamedTuple):
    """A picture, or one of its variants, as the page needs it."""

    variant: str
    png: bytes
    points: Points | None


def write_picture(picture: Picture, folder: Path) -> list[Image]:
    """Write the picture's two files. The images are those of the picture and of its variants."""
    images = []
    for variant, draw in (picture.variants or {"": picture.draw}).items():
        figure, png = _laid_out(draw, picture.size), BytesIO()
        figure.savefig(png, format="png")
        images.append(Image(variant, png.getvalue(), points_of(figure)))
        if len(images) == 1:
            (folder / f"{picture.name}.png").write_bytes(png.getvalue())
            # Type 42 is text that can be edited, but it can't hold most CJK fonts' outlines.
            with rc_context({"pdf.fonttype": 3 if has_fallbacks(figure) else 42}):
                pdf = folder / f"{picture.name}.pdf"
                figure.savefig(pdf, dpi=300, metadata={"CreationDate": None})
    return images


def _laid_out(draw: Callable[..., object], size: tuple[float, float]) -> Figure:
    figure = Figure(size, dpi=150, layout="constrained")
    draw(ax=figure.add_subplot())
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    with rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)  # With any engine, each file is drawn twice.
    return figure
