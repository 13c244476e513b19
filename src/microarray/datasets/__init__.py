"""The bundled data."""

import csv
from pathlib import Path

import pandas as pd

from microarray.core.dataset import Dataset

__all__ = ["golub"]

GOLUB_FOLDER = Path(__file__).parent / "golub_data"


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
    return Dataset(table[samples.index].T.rename_axis("sample"), samples, table[["description"]])
