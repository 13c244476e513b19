"""The public data sets and files, in the folder that MICROARRAY_DATA names."""

import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import microarray as ma

PUBLIC_DATA = Path(os.environ.get("MICROARRAY_DATA") or "public-data").resolve()


def public_file(name):
    """The path of a public file. Skips the test where it is absent."""
    if not (PUBLIC_DATA / name).exists():
        pytest.skip(f"$MICROARRAY_DATA/{name} is absent: see docs/public-data.md")
    return PUBLIC_DATA / name


@cache
def load(name):
    """A data set, read by pandas alone so that it does not rest on our readers."""
    folder = public_file(f"data/{name}")
    X = pd.read_csv(folder / "expression.tsv.gz", sep="\t", index_col=0, dtype={"gene": str}).T
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t", dtype={"sample": str})
    return ma.Dataset(X.astype(float), sheet.set_index("sample"))
