"""The one rule that tells logarithms from linear values."""

import math
from typing import Literal

import numpy as np

from microarray.core.arrays import Floats
from microarray.core.errors import InputError
from microarray.core.options import check_choice

ApparentScale = Literal["linear", "ratios", "log", "unknown"]

LOG2_PER_UNIT = {"log2": 1.0, "ln": math.log2(math.e), "log10": math.log2(10)}


def apparent_scale(values: Floats) -> ApparentScale:
    """Whether values look like intensities, unlogged ratios or logarithms.

    The rule needs only to know which side of a few limits the median and the 99th
    percentile lie on, so it counts cells and sorts nothing.
    """
    present = values.size - np.count_nonzero(np.isnan(values))
    if present == 0:
        return "unknown"

    def share(cells: np.ndarray) -> float:
        return float(np.count_nonzero(cells) / present)

    negative = share(values < 0)
    if share(values > 100) > 0.01:
        return "linear" if negative < 0.4 else "unknown"
    if not any((row % 1 > 0).any() for row in values):
        return "unknown"
    if negative > 0.01 and share(values < 10) >= 0.99:
        return "log"
    if share(values >= 3) >= 0.5 and share(values <= 25) >= 0.99:
        return "log"
    if share(values > 0) == 1 and share(values >= 0.5) >= 0.5 and share(values <= 1.5) >= 0.5:
        return "ratios"
    return "unknown"


def log_base(values: Floats, scale: str | None) -> str:
    """The base to assume for fold changes: `scale`, or log2 unless the values are linear."""
    if scale is not None:
        return check_choice(scale, "scale", LOG2_PER_UNIT)
    looks = apparent_scale(values)
    if looks in ("linear", "ratios"):
        raise InputError(
            f"Fold changes need logarithms, but these values look like linear "
            f"{'intensities' if looks == 'linear' else 'ratios'} (from {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}). Take logs with ma.log2(X) or, if they are logs already, "
            'pass scale="log2", "ln" or "log10".'
        )
    return "log2"
