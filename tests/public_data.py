"""The public data sets and files, which lie beside the checkout and are not part of it."""

from functools import cache
from pathlib import Path

import pandas as pd
import pytest

import microarray as ma

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared"


def public_file(name):
    """The path of ../shared/NAME; skips the test where it is absent."""
    if not (PUBLIC_DATA / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return PUBLIC_DATA / name


@cache
def load(name):
    """A set of ../shared/data, read by pandas alone so that it does not rest on our readers."""
    folder = public_file(f"data/{name}")
    X = pd.read_csv(folder / "expression.tsv.gz", sep="\t", index_col=0, dtype={"gene": str}).T
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t", dtype={"sample": str})
    return ma.Dataset(X.astype(float), sheet.set_index("sample"))
