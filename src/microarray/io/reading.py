"""From a file to a Dataset."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microarray.dataset import Dataset

FORMATS = ("table",)


def read(
    path: Any, *, samples: Any = None, platform: Any = None, format: Any = None, **_: Any
) -> Dataset:
    """Read a genes × samples table."""
    sep = "," if ".csv" in Path(path).suffixes else "\t"
    table = pd.read_csv(path, sep=sep, index_col=0, converters={0: str})
    numbers = table.select_dtypes("number")
    values = np.ascontiguousarray(numbers, dtype=float).T
    X = pd.DataFrame(
        values, numbers.columns.rename("sample"), table.index.rename("gene"), copy=False
    )
    sheet = None
    if samples is not None:
        sheet = pd.read_csv(
            samples, sep="," if ".csv" in Path(samples).suffixes else "\t", converters={0: str}
        )
        sheet = sheet.set_index(sheet.columns[0]).loc[X.index]
    return Dataset(X, sheet, table.drop(columns=numbers.columns))
