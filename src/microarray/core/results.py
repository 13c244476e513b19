"""How results show at the prompt and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from html import escape

import pandas as pd


class Result(ABC):
    """Base of the frozen dataclasses that analyses return; declare those with ``repr=False``."""

    @abstractmethod
    def _headline(self) -> str:
        """The finding, in a line or a few."""

    def _preview(self) -> pd.DataFrame | None:
        """The few rows that show below the headline."""
        return None

    def __repr__(self) -> str:
        rows = self._preview()
        if rows is None or rows.empty:
            return self._headline()
        return f"{self._headline()}\n{rows.to_string(float_format=_short)}"

    def _repr_html_(self) -> str:
        return as_html(self._headline(), {"": self._preview()})


def as_html(headline: str, tables: Mapping[str, pd.DataFrame | None]) -> str:
    """A headline, and those of the titled tables that hold anything."""
    parts = [f"<p>{'<br>'.join(escape(headline).splitlines())}</p>"]
    for title, rows in tables.items():
        if rows is not None and not rows.empty:
            parts += [title and f"<p><code>{title}</code></p>", rows.to_html(float_format=_short)]
    # These classes keep a notebook from typesetting a name such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _short(number: float) -> str:
    return f"{number:.4g}"
