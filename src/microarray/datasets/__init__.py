"""The bundled data."""

import csv
from pathlib import Path

import pandas as pd

from microarray.core.dataset import Dataset
from microarray.core.scale import RMA, Scale

__all__ = ["chiaretti", "golub"]

GOLUB_FOLDER = Path(__file__).parent / "golub_data"
CHIARETTI_FOLDER = Path(__file__).parent / "chiaretti_data"


def chiaretti() -> Dataset:
    """A part of the leukemia study of Chiaretti et al. (2004): 50 samples × 8466 genes, in log2.

    ``samples["class"]`` is the lineage, B (30) or T (20), and ``samples["subtype"]`` adds the known
    fusions; there are also ``sex`` and ``age``. ``genes["symbol"]`` names each probe. The
    data come from Bioconductor's ALL, under Artistic-2.0 (see ``chiaretti_data/NOTICE.txt``).

    Examples
    --------
    >>> chiaretti().X.shape
    (50, 8466)
    """
    table = pd.read_csv(CHIARETTI_FOLDER / "expression.tsv.gz", sep="\t", index_col=0)
    samples = pd.read_csv(CHIARETTI_FOLDER / "samples.tsv", sep="\t", dtype={"sample": str})
    samples = samples.set_index("sample")
    X = table[samples.index].T.rename_axis("sample")
    return Dataset(X, samples, table[["symbol"]], scale=RMA)


def golub() -> Dataset:
    """The leukemia study of Golub et al. (1999): 38 samples × 3051 genes.

    ``samples["class"]`` is ALL (27) or AML (11), and ``genes["description"]`` says what each
    probe is. Values are as Dudoit et al. (2002) prepared them: logarithms, standardised within
    each array, so a difference is in an array's standard deviations and no true fold change.
    They come from Bioconductor's multtest, under the LGPL (see ``golub_data/NOTICE.txt``).

    Examples
    --------
    >>> golub().X.shape
    (38, 3051)
    """
    table = pd.read_csv(
        GOLUB_FOLDER / "expression.tsv.gz", sep="\t", index_col=0, quoting=csv.QUOTE_NONE
    )
    samples = pd.read_csv(GOLUB_FOLDER / "samples.tsv", sep="\t", index_col=0)
    X = table[samples.index].T.rename_axis("sample")
    scale = Scale("log2", "The values are logarithms, standardised within each array.", "z-score")
    return Dataset(X, samples, table[["description"]], scale=scale)
