"""What a study's features are called in a sentence: genes, or the probes that measure them."""

import re

import pandas as pd

from microarray.core.arrays import Bools, Ints
from microarray.core.errors import counted

_IDS = {
    "probe set": re.compile(r".+_[as]t$|TC[0-9XY]+\.[a-z]+\.\d"),  # Affymetrix
    "probe": re.compile(r"ILMN_\d|A_\d\d_P\d"),  # Illumina, Agilent
    "transcript": re.compile(r"ENS[A-Z]*T\d|[NX][MR]_\d"),
    "gene": re.compile(r"ENS[A-Z]*G\d"),
}
# Even a table of genes repeats a few symbols.
_LEAST_DISTINCT = 0.98


def feature_noun(table: pd.DataFrame) -> str:
    """What one row of a table of all features is, by its ids or by its repeated symbols."""
    ids = [str(name) for name in table.index[:: 1 + len(table) // 200]]
    for noun, pattern in _IDS.items():
        if 2 * sum(bool(pattern.match(name)) for name in ids) > len(ids):
            return noun
    symbols = _symbols(table).dropna()
    return "probe" if symbols.nunique() < _LEAST_DISTINCT * len(symbols) else "gene"


def counted_features(table: pd.DataFrame, chosen: Bools | Ints, *verb: str) -> str:
    """Count the `chosen` rows of a table of all features. `verb` is a singular and a plural.

    >>> table = pd.DataFrame({"symbol": ["CD3D", "CD3D", "CD19"]}, ["1_at", "2_at", "3_at"])
    >>> counted_features(table, [0, 1], "differs", "differ")
    '2 probe sets, of 1 gene, differ'
    """
    noun, symbols = feature_noun(table), _symbols(table).iloc[chosen]
    words = counted(len(symbols), noun)
    if noun != "gene" and 0 < (n_genes := symbols.nunique()) < len(symbols):
        words += f", of {counted(n_genes, 'gene')}{',' if verb else ''}"
    return f"{words} {verb[len(symbols) != 1]}" if verb else words


def _symbols(table: pd.DataFrame) -> pd.Series:
    """Ids that repeat are the genes' names."""
    names = table.index if table.index.has_duplicates else None
    symbols = table["symbol"] if "symbol" in table else pd.Series(names, table.index, dtype=object)
    return symbols.mask(symbols.isin(["", "---"]))
