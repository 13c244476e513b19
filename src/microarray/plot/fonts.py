"""Fonts for letters that Matplotlib's own lacks, such as Chinese, Japanese and Korean ones."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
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
        for text in _texts(drawn):
            if not text.get_text().isascii():
                _add_fallbacks(text)
        return drawn

    return with_fonts


def has_fallbacks(figure: Figure) -> bool:
    """Whether a text of the figure needed another font."""
    return any(len(t.get_fontfamily()) > len(rcParams["font.family"]) for t in _texts(figure))


def _texts(artist: Artist) -> Iterator[Text]:
    """As ``findobj(Text)``, which would make every tick, even of an axis that is hidden."""
    if isinstance(artist, Text):
        yield artist
    elif isinstance(artist, Axis):
        yield artist.label
        for tick in artist.majorTicks:
            yield from (tick.label1, tick.label2)
    else:
        for child in artist.get_children():
            yield from _texts(child)


def _add_fallbacks(text: Text) -> None:
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    lacking = [c for c in text.get_text() if c.isprintable() and not font.get_char_index(ord(c))]
    families = [*text.get_fontfamily(), *filter(None, map(_family_with, lacking))]
    text.set_fontfamily(list(dict.fromkeys(families)))


@cache
def _family_with(letter: str) -> str | None:
    for font in _system_fonts():
        if font.get_char_index(ord(letter)):
            return _registered(str(font.fname))
    return None


@cache
def _registered(path: str) -> str:
    # Matplotlib's own list misses the fonts that were installed after its first run.
    font_manager.fontManager.addfont(path)
    return font_manager.ttfFontProperty(FT2Font(path)).name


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
