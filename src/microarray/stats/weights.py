"""Precision weights, matched to the samples and genes of a study."""

from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import Floats
from microarray.core.columns import finite_numbers
from microarray.core.errors import InputError
from microarray.core.labels import Study
from microarray.core.matrix import as_matrix


def as_weights(weights: Any, study: Study) -> Floats | None:
    """Samples × genes, for the labelled samples."""
    if weights is None:
        return None
    whole = study.whole
    if np.ndim(weights) < 2:
        cells = finite_numbers(study.column(weights, "weights"), "weights")[:, None]
    else:
        if isinstance(weights, pd.DataFrame):
            weights = _aligned(weights, whole.samples, whole.genes)
        cells = as_matrix(weights).values
        if cells.shape != whole.values.shape:
            raise InputError(
                f"weights must have X's shape, {whole.values.shape}, or one value per sample; "
                f"theirs is {cells.shape}."
            )
        cells = cells[study.labelled]
    if (cells < 0).any():
        raise InputError(f"weights can't be negative, but one is {np.nanmin(cells):g}.")
    return np.broadcast_to(cells, study.matrix.values.shape)


def _aligned(weights: pd.DataFrame, samples: pd.Index, genes: pd.Index) -> pd.DataFrame:
    for axis, (given, wanted) in enumerate([(weights.index, samples), (weights.columns, genes)]):
        if given.equals(wanted) or any(isinstance(i, pd.RangeIndex) for i in (given, wanted)):
            continue
        if given.has_duplicates or not wanted.isin(given).all():
            raise InputError(f"weights must name each of X's {('samples', 'genes')[axis]} once.")
        weights = weights.take(given.get_indexer(wanted), axis="columns" if axis else "index")
    return weights
