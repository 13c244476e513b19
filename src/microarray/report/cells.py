"""Values as a person reads them in a table."""

from typing import Any

import pandas as pd

_LONGEST_TEXT = 120
_LEAST_WHOLE = 999.5  # From here, three digits would need an exponent.


def cells(column: pd.Series) -> list[str]:
    """Numbers get three significant digits, and what is missing is empty."""
    missing = column.isna().tolist()
    return ["" if gone else _cell(v) for v, gone in zip(column.tolist(), missing, strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if _LEAST_WHOLE <= abs(value) < 1e7 else f"{value:.3g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
