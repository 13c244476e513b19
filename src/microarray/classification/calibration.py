"""Temperature scaling (Guo et al. 2017): one factor that makes scores honest log-probabilities."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from microarray.core.arrays import Floats, Ints

_LEAST_LOG_FACTOR = -20.0


def calibration_factor(scores: Floats, codes: Ints, weights: Floats | None = None) -> float:
    """The factor, at most 1, under which held-out `scores` make the true classes likeliest.

    It changes no call. As in Platt's method (1999), each label is doubted by 1 / (n + 2), so that
    a study without errors does not claim certainty. The doubt goes to the strongest other class.
    """
    rows, doubt = np.arange(len(codes)), 1 / (len(codes) + 2)
    others = np.where(np.arange(scores.shape[1]) == codes[:, None], -np.inf, scores)
    target = (1 - doubt) * scores[rows, codes] + doubt * others.max(axis=1)

    def slope(log_factor: float) -> float:
        expected = np.vecdot(softmax(np.exp(log_factor) * scores, axis=1), scores)
        return float(np.average(expected - target, weights=weights))

    if slope(0) <= 0:
        return 1.0
    if slope(_LEAST_LOG_FACTOR) >= 0:  # The scores are no better than guessing.
        return float(np.exp(_LEAST_LOG_FACTOR))
    return float(np.exp(brentq(slope, _LEAST_LOG_FACTOR, 0, xtol=1e-6)))
