"""Adjustment of p-values for the number of genes tested."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from microarray.core.arrays import ArrayLike, Floats
from microarray.core.errors import InputError
from microarray.core.options import check_choice

_LAMBDAS = np.arange(1, 20) / 20
_SMOOTHER_DF = 3
_LEAST_TESTS_FOR_PI0 = 100


def adjust(p: ArrayLike | pd.Series | pd.DataFrame, method: str = "bh") -> Any:
    """Adjust p-values for multiple testing. All that are given make one family.

    Parameters
    ----------
    p : array_like
        A NaN stays NaN, and does not count as a test.
    method : {"bh", "by", "storey", "bonferroni", "holm"}
        The last two control the family-wise error rate. The others control the false
        discovery rate: Benjamini and Hochberg's; Benjamini and Yekutieli's, which holds under
        any dependence; and Storey's q-value, which allows for the share of true nulls.

    Returns
    -------
    ndarray, Series or DataFrame
        In the shape, and with the labels, of `p`.

    Examples
    --------
    >>> adjust([0.01, float("nan"), 0.04], "holm").tolist()
    [0.02, nan, 0.04]
    """
    adjusted_by = _METHODS[check_choice(method, "method", _METHODS)]
    labelled = isinstance(p, pd.Series | pd.DataFrame)
    try:
        values = p.to_numpy(float, na_value=np.nan) if labelled else np.asarray(p, dtype=float)  # type: ignore[union-attr]
    except (TypeError, ValueError):
        raise InputError("p must hold numbers from 0 to 1, with NaN where there is none.") from None
    if (outside := (values < 0) | (values > 1)).any():
        raise InputError(f"p-values lie from 0 to 1, but one is {values[outside].flat[0]:g}.")
    tested = ~np.isnan(values)
    adjusted = np.full(values.shape, np.nan)
    adjusted[tested] = np.minimum(adjusted_by(values[tested]), 1)
    if isinstance(p, pd.DataFrame):
        return pd.DataFrame(adjusted, p.index, p.columns)
    return pd.Series(adjusted, p.index, name=p.name) if isinstance(p, pd.Series) else adjusted[()]


def benjamini_hochberg(p: Floats) -> Floats:
    """q-values for a vector of p-values. A NaN stays NaN and is not counted as a test."""
    tested = np.flatnonzero(~np.isnan(p))
    falling = tested[np.argsort(p[tested])[::-1]]
    q = np.full(len(p), np.nan)
    q[falling] = np.minimum.accumulate(p[falling] * (len(tested) / np.arange(len(tested), 0, -1)))
    return q


def null_share(p: Floats) -> float:
    """Storey and Tibshirani's (2003) pi0; the safe value 1 where p-values can't support it."""
    if len(p) < _LEAST_TESTS_FOR_PI0 or p.max() < _LAMBDAS[-1]:
        return 1.0
    estimates = (1 - np.searchsorted(np.sort(p), _LAMBDAS) / len(p)) / (1 - _LAMBDAS)
    smoothed = _smoothing_spline(estimates, _SMOOTHER_DF)[-1]
    return float(smoothed) if 0 < smoothed < 1 else 1.0


def _smoothing_spline(y: Floats, df: float) -> Floats:
    """Reinsch's cubic smoothing spline through evenly spaced points, with a given trace."""
    inner = len(y) - 2
    bends = np.diff(np.eye(len(y)), 2, axis=0)
    overlaps = (4 * np.eye(inner) + np.eye(inner, k=1) + np.eye(inner, k=-1)) / 6
    roughness, shapes = np.linalg.eigh(bends.T @ np.linalg.solve(overlaps, bends))
    kept = 1 / (1 + np.geomspace(1, 1e5, 2000)[:, None] * roughness)
    traces = kept.sum(axis=1)
    shrinkage = [np.interp(-df, -traces, column) for column in kept.T]
    return shapes @ (shrinkage * (y @ shapes))


def _holm(p: Floats) -> Floats:
    rising = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[rising] = np.maximum.accumulate(p[rising] * np.arange(len(p), 0, -1))
    return adjusted


_METHODS: dict[str, Callable[[Floats], Floats]] = {
    "bh": benjamini_hochberg,
    "by": lambda p: benjamini_hochberg(p) * np.sum(1 / np.arange(1, len(p) + 1)),
    "storey": lambda p: benjamini_hochberg(p) * null_share(p),
    "bonferroni": lambda p: p * len(p),
    "holm": _holm,
}
