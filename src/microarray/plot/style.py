"""What figures share: their colours, and users' text as plain text."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.dataset import Dataset

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#000000")
# Paul Tol's muted colours, for a study with more groups.
_MORE_COLORS = ("#332288", "#882255", "#999933", "#44AA99", "#DDCC77", "#117733", "#AA4499")
UP, DOWN = "#B2182B", "#2166AC"  # as in the heat maps
INK = "#222222"
MUTED = "#9A9A9A"
MISSING = "#BDBDBD"
HIGHLIGHT = "#7B3294"  # for findings; no group has it
GUIDE: dict[str, Any] = {"color": INK, "linewidth": 0.8}

_pinned: ContextVar[dict[Hashable, str] | None] = ContextVar("pinned_colors", default=None)


def plain(text: object, most: int = 40) -> str:
    """A user's text as a label: shortened, never typeset as mathematics, never hidden."""
    label = " ".join(str(text).encode(errors="replace").decode().split())
    if len(label) > most:
        label = f"{label[: most // 2]}…{label[-(most - most // 2 - 1) :]}"
    # A legend leaves out labels that start with an underscore.
    return ("\u200b" if label.startswith("_") else "") + label.replace("$", r"\$")


def told_apart(labels: Iterable[object], most: int) -> list[str]:
    """Groups' names; if one is longer than `most`, without the words that all begin or end with.

    >>> told_apart(["A375 cells 24h control", "A375 cells 24h drug"], most=16)
    ['control', 'drug']
    """
    names = [str(label) for label in labels]
    if max(map(len, names), default=0) <= most:
        return names
    words = [name.split() for name in names]
    for end in 0, -1:
        while len(words) > 1 and min(map(len, words)) > 1 and len({w[end] for w in words}) == 1:
            for own in words:
                del own[end]
    return [" ".join(own) for own in words]


def wrapped(text: object, width: int) -> str:
    """As `plain`, on two lines of about `width` letters where one would lose words."""
    words = " ".join(str(text).split())
    if len(words) <= width:
        return plain(words, width)
    spaces = [place for place, letter in enumerate(words) if letter == " "] or [len(words) // 2]
    cut = min(spaces, key=lambda place: abs(2 * place - len(words)))
    return f"{plain(words[:cut], width)}\n{plain(words[cut:], width)}"


def symbols_of(X: object) -> pd.Series | None:
    """The symbols of a Dataset's genes, or of a table's, if it has them."""
    if isinstance(X, pd.DataFrame):
        return X.get("symbol")
    return X.genes.get("symbol") if isinstance(X, Dataset) else None


def called(genes: pd.Index, names: pd.Series | Mapping[Any, Any] | None) -> np.ndarray:
    """Each gene's entry in `names`, such as its symbol, or the gene itself where it has none."""
    known = pd.Series(names, dtype=object)
    if not known.index.equals(genes):  # If it does, names may repeat.
        known = known.dropna().pipe(lambda s: s[~s.index.duplicated()]).reindex(genes)
    return np.where(known.isna(), genes.to_numpy(object), known.to_numpy())


def group_colors(labels: Iterable[Hashable]) -> dict[Hashable, str]:
    """A colour for each group. It follows the names alone, so it is the same in every figure."""
    names = sorted(set(labels), key=str)
    pinned = _pinned.get() or {}
    others = [name for name in names if name not in pinned]
    free = [color for color in PALETTE + _MORE_COLORS if color not in pinned.values()]
    if len(others) > len(free):
        from matplotlib import colormaps
        from matplotlib.colors import to_hex

        free = [
            to_hex(color) for color in colormaps["viridis"](np.linspace(0.05, 0.95, len(others)))
        ]
    colors = pinned | dict(zip(others, free, strict=False))
    return {name: colors[name] for name in names}


@contextmanager
def colors_of(labels: Iterable[Hashable]) -> Iterator[None]:
    """Keep each of these groups in its colour, which no group that comes later gets."""
    token = _pinned.set((_pinned.get() or {}) | group_colors(labels))
    try:
        yield
    finally:
        _pinned.reset(token)
