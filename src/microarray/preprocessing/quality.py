"""Arrays that stand apart from the others."""

from itertools import compress

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.copies import originals
from microarray.core.dataset import Dataset
from microarray.core.matrix import Expression, as_matrix
from microarray.core.scans import PERCENTILES
from microarray.stats.moments import in_blocks, medians, quantiles
from microcore.moments import moments_by_group

LEAST_SAMPLES = 5

# The customary limit for a z-score made of the median and the median absolute deviation.
_FAR = 3.5
_MAD_TO_SD = 1.4826
# The customary limits for a scan's median NUSE and RLE.
MOST_NUSE, _MOST_RLE = 1.05, 0.15


def array_quality(X: Expression) -> pd.DataFrame:
    """Summarise each array, and flag those that stand apart. Nothing is removed.

    An array is flagged when a measure is far out among the arrays (a robust z-score past 3.5)
    and the difference is also large enough to matter: normalised arrays are so alike that the
    first rule alone would flag trifles. With fewer than five arrays only copies are flagged.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression as logarithms.

    Returns
    -------
    DataFrame
        By sample: the percentiles ``p5``, ``p25``, ``median``, ``p75`` and ``p95``; the share
        ``missing``; ``distance``, the root mean square difference from the array of each gene's
        median; and ``outlying``, the reasons for a flag or "". Data that were read from CEL files
        also get the median and interquartile range of RLE and NUSE (Bolstad et al. 2005), by
        which even one of three scans can be flagged.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(8, 500))
    >>> X[2] += 1
    >>> array_quality(X)["outlying"].tolist()[1:4]
    ['', 'brighter', '']
    """
    matrix = as_matrix(X)
    percentiles = quantiles(matrix.values, [share / 100 for share in PERCENTILES.values()])
    table = pd.DataFrame(percentiles, matrix.samples, list(PERCENTILES))
    table["missing"] = np.isnan(matrix.values).sum(axis=1) / len(matrix.genes)
    table["distance"] = _distances(matrix.values)
    spread = table["p75"] - table["p25"]
    flags = {
        "brighter": _far_above(table["median"], spread.median() / 4),
        "dimmer": _far_above(-table["median"], spread.median() / 4),
        "wider spread": _far_above(spread, spread.median() / 3),
        "narrower spread": _far_above(-spread, spread.median() / 4),
        "unlike the others": _far_above(table["distance"], table["distance"].median() / 2),
        "many values missing": _far_above(table["missing"], 0.2),
    }
    if isinstance(X, Dataset) and X.scans is not None:
        for name, boxes in ("rle", X.scans.rle), ("nuse", X.scans.nuse):
            own = boxes.reindex(matrix.samples)
            table[f"{name}_median"], table[f"{name}_iqr"] = own["median"], own["p75"] - own["p25"]
        flags["high NUSE"] = (table["nuse_median"] > MOST_NUSE).to_numpy()
        flags["RLE off centre"] = (table["rle_median"].abs() > _MOST_RLE).to_numpy()
        flags["wide RLE"] = _far_above(table["rle_iqr"], table["rle_iqr"].median())
    first = originals(matrix)
    for original in np.unique(first[first != np.arange(len(first))]):
        is_later = np.arange(len(first)) > original
        flags[f"copy of {matrix.samples[original]}"] = (first == original) & is_later
    table["outlying"] = [
        ", ".join(compress(flags, row)) for row in zip(*flags.values(), strict=True)
    ]
    return table


def unlike_the_others(values: Floats) -> Bools:
    """The rows of samples × genes that `array_quality` flags as such."""
    distances = pd.Series(_distances(values))
    return _far_above(distances, distances.median() / 2)


def _distances(values: Floats) -> Floats:
    typical = medians(values, axis=0)
    parts = [moments_by_group(rows - typical)[:, 0] for rows in in_blocks(values)]
    count, mean, squares = np.hstack(parts)
    return np.sqrt(mean**2 + squares / np.maximum(count, 1))


def _far_above(measure: pd.Series, matters: float) -> Bools:
    excess = measure - measure.median()
    limit = max(_FAR * _MAD_TO_SD * excess.abs().median(), matters)
    return (excess > limit).to_numpy() & (len(measure) >= LEAST_SAMPLES)
