"""What a data set keeps of the raw scans that it was made from."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats, Ints

PERCENTILES = {"p5": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}
_STORED = {"starts": "<i4", "cells": "<i4", "quantiles": "<f8", "effects": "<f8"}


@dataclass(frozen=True, eq=False, repr=False)
class RmaFit:
    """What RMA learned from a study's scans, and needs to treat a further one alike."""

    chip: str
    size: tuple[int, int]  # columns, rows
    probe_sets: list[str]
    starts: Ints  # of each set among the probes, and the end of the last
    cells: Ints  # each probe's place in a scan
    quantiles: Floats
    effects: Floats

    def store(self) -> dict[str, Any]:
        """In JSON's types, with the long arrays in Base64. Stored names are a format."""
        arrays = {
            name: b64encode(getattr(self, name).astype(dtype).tobytes()).decode()
            for name, dtype in _STORED.items()
        }
        return {"chip": self.chip, "size": list(self.size), "probe_sets": self.probe_sets, **arrays}

    @classmethod
    def restore(cls, stored: Any) -> "RmaFit":
        """The fit that `store` described. Whatever does not fit raises."""
        sets, (cols, rows) = [str(name) for name in stored["probe_sets"]], map(int, stored["size"])
        starts, cells, quantiles, effects = (
            np.frombuffer(b64decode(stored[name]), dtype).astype(float if "f" in dtype else np.intp)
            for name, dtype in _STORED.items()
        )
        if not (
            len(starts) == len(sets) + 1
            and starts[0] == 0
            and starts[-1] == len(cells) == len(quantiles) == len(effects)
            and np.diff(starts).min() > 0
            and 0 <= cells.min() <= cells.max() < cols * rows
            and 1e-30 < quantiles.min() <= quantiles.max() < 1e30
            and np.abs(effects).max() < 1000
        ):
            raise ValueError("its probes, quantiles or probe effects are damaged")
        return cls(str(stored["chip"]), (cols, rows), sets, starts, cells, quantiles, effects)

    def __repr__(self) -> str:
        return f"RMA fit: {len(self.probe_sets):,} probe sets of {self.chip or 'a chip'}"


@dataclass(frozen=True, eq=False)
class Scans:
    """Where a data set's values came from.

    Attributes
    ----------
    paths : tuple of Path
        The CEL files, folders or archives.
    fit : RmaFit
    rle, nuse : DataFrame
        By sample, percentiles over the probe sets of the relative log expression and of the
        normalised unscaled standard error.
    """

    paths: tuple[Path, ...]
    fit: RmaFit
    rle: pd.DataFrame
    nuse: pd.DataFrame
