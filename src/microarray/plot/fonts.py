"""Fonts for letters that Matplotlib's own lacks, such as Chinese, Japanese and Korean ones."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn", Axes, Figure)


def any_script(plot: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Give each text that `plot` draws the machine's fonts for its letters."""

    @wraps(plot)
    def with_fonts(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        drawn = plot(*args, **kwargs)
        for text in drawn.findobj(Text):
            if not text.get_text().isascii():
                _add_fallbacks(text)
        return drawn

    return with_fonts


def has_fallbacks(figure: Figure) -> bool:
    """Whether a text of the figure needed another font."""
    usual = len(rcParams["font.family"])
    return any(len(text.get_fontfamily()) > usual for text in figure.findobj(Text))


def _add_fallbacks(text: Text) -> None:
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    lacking = [c for c in text.get_text() if c.isprintable() and not font.get_char_index(ord(c))]
    families = [*text.get_fontfamily(), *filter(None, map(_family_with, lacking))]
    text.set_fontfamily(list(dict.fromkeys(families)))


@cache
def _family_with(letter: str) -> str | None:
    for font in _system_fonts():
        if font.get_char_index(ord(letter)):
            # Matplotlib's own list misses the fonts that were installed after its first run.
            if all(known.fname != font.fname for known in font_manager.fontManager.ttflist):
                font_manager.fontManager.addfont(str(font.fname))
            return font_manager.ttfFontProperty(font).name
    return None


@cache
def _system_fonts() -> list[FT2Font]:
    """Plain sans-serif ones first."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):
            font = FT2Font(path)
            # The last resort of macOS has a box for every letter.
            if font.scalable and not Path(path).name.startswith("LastResort"):
                fonts.append(font)
    return sorted(fonts, key=lambda f: (f.style_name != "Regular", "Sans" not in f.family_name))
