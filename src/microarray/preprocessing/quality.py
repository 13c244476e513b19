"""Arrays that stand apart from the others."""

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats
from microarray.core.copies import originals
from microarray.core.matrix import Expression, as_matrix

LEAST_SAMPLES = 5

_PERCENTILES = {"p5": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}
# The customary limit for a z-score made of the median and the median absolute deviation.
_FAR = 3.5
_MAD_TO_SD = 1.4826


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
        median; and ``outlying``, the reasons for a flag or "".

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(8, 500))
    >>> X[2] += 1
    >>> array_quality(X)["outlying"].tolist()[1:4]
    ['', 'brighter', '']
    """
    matrix = as_matrix(X)
    typical = pd.DataFrame(matrix.values, copy=False).median().to_numpy()
    table = pd.DataFrame(
        [_measures(array, typical) for array in matrix.values],
        matrix.samples,
        [*_PERCENTILES, "missing", "distance"],
    )
    spread, distance = table["p75"] - table["p25"], table["distance"]
    flags = {
        "brighter": _far_above(table["median"], spread.median() / 4),
        "dimmer": _far_above(-table["median"], spread.median() / 4),
        "wider spread": _far_above(spread, spread.median() / 3),
        "narrower spread": _far_above(-spread, spread.median() / 4),
        "unlike the others": _far_above(distance, distance.median() / 2),
        "many values missing": _far_above(table["missing"], 0.2),
    }
    first = originals(matrix)
    for original in np.unique(first[first != np.arange(len(first))]):
        is_later = np.arange(len(first)) > original
        flags[f"copy of {matrix.samples[original]}"] = (first == original) & is_later
    table["outlying"] = [
        ", ".join(reason for reason, flagged in flags.items() if flagged[row])
        for row in range(len(table))
    ]
    return table


def _measures(array: Floats, typical: Floats) -> list[float]:
    present = ~np.isnan(array)
    if not present.any():
        return [*[np.nan] * len(_PERCENTILES), 1.0, np.nan]
    percentiles = np.percentile(array[present], list(_PERCENTILES.values()))
    return [*percentiles, 1 - present.mean(), np.sqrt(np.mean((array - typical)[present] ** 2))]


def _far_above(measure: pd.Series, matters: float) -> Bools:
    excess = measure - measure.median()
    limit = max(_FAR * _MAD_TO_SD * excess.abs().median(), matters)
    return (excess > limit).to_numpy() & (len(measure) >= LEAST_SAMPLES)
