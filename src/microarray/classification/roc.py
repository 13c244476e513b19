"""ROC curves of held-out probabilities, and the area under them."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from microarray.core.arrays import Bools, Floats

_Z = special.ndtri(0.975)


class Roc(NamedTuple):
    """One class against the rest. `low` and `high` bound the AUC's 95% interval."""

    false_positive_rate: Floats
    true_positive_rate: Floats
    auc: float
    low: float
    high: float


def roc(is_target: Bools, scores: Floats, weights: Floats | None = None) -> Roc:
    """The curve of scores that should be high where `is_target`.

    The interval is Newcombe's (2006, Stat Med 25:559, method 5). It holds each AUC from which the
    observed one lies within 1.96 standard errors, and so keeps a width at an AUC of 1.

    Examples
    --------
    >>> curve = roc(np.arange(20) >= 10, np.arange(20.0))
    >>> curve.auc, round(curve.low, 2), curve.high
    (1.0, 0.8, 1.0)
    """
    from scipy import optimize
    from sklearn.metrics import auc, roc_curve  # which are slow to load

    weights = np.ones(len(scores)) if weights is None else weights
    false, true, _ = roc_curve(is_target, scores, sample_weight=weights)
    area = float(auc(false, true))
    # Kish's effective numbers of samples.
    m, n = (part.sum() ** 2 / (part @ part) for part in (weights[is_target], weights[~is_target]))

    def excess(value: float) -> float:
        shape = (1 - value) / (2 - value) + value / (1 + value)
        variance = value * (1 - value) * (1 + ((m + n) / 2 - 1) * shape) / (m * n)
        return (value - area) ** 2 - _Z**2 * variance

    inner = np.clip(area, 1e-9, 1 - 1e-9)
    low, high = (
        end if abs(end - area) < 1e-8 else optimize.brentq(excess, inner, end) for end in (0.0, 1.0)
    )
    return Roc(false, true, area, low, high)


def class_rocs(
    scores: pd.DataFrame, labels: pd.Series, weights: Floats | None = None
) -> dict[Hashable, Roc]:
    """Each class's curve against the rest; of two classes, the second's alone."""
    weights = np.ones(len(scores)) if weights is None else weights
    targets = scores.iloc[:, 1:] if scores.shape[1] == 2 else scores
    is_in = {label: (labels == label).to_numpy() for label in targets}
    return {
        label: roc(members, targets[label].to_numpy(), weights)
        for label, members in is_in.items()
        if weights[members].any() and weights[~members].any()
    }
