"""Harrell's C: how often, of two patients, the one with the higher score has the event first."""

from collections.abc import Hashable

import numpy as np
from scipy.special import expit, logit

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.columns import finite_numbers
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.stats.survival import Z_95, Estimate, as_survival

_EVENTS_PER_BLOCK = 256


def concordance(
    X: Expression,
    score: Labels,
    *,
    time: Labels,
    event: Labels,
    event_value: Hashable | None = None,
    subject: Labels | None = None,
) -> Estimate:
    """Harrell's C (Harrell et al. 1982) of a risk score, as R's ``concordance`` gives it.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Only its samples and their sheet are used.
    score : array_like of shape (n_samples,), or a column's name
        Higher for an earlier event. It must not have been fitted to these times: for that, use
        `evaluate`. A sample without a score is left out.
    time, event, event_value, subject
        As in `cox`.

    Returns
    -------
    Estimate
        The ``value``, from 0.5 for guessing to 1, with ``low`` and ``high`` of its 95% interval.

    Examples
    --------
    >>> concordance(np.eye(5), [9, 7, 8, 2, 1], time=range(5), event=[1] * 5).value
    0.9
    """
    survival = as_survival(X, time, event, subject, event_value, covariates={"score": score})
    scores = finite_numbers(survival.study.column(score, "score"), "The score")
    scores = survival.per_subject(scores[:, None])[:, 0]
    return from_pairs(
        count_pairs(survival.time, survival.event, scores, np.zeros(len(scores), int))
    )


def count_pairs(time: Floats, event: Bools, scores: Floats, strata: Ints) -> Floats:
    """Two rows: each subject's concordant pairs, with half of the tied, and its comparable pairs.

    A pair is comparable if it lies in one stratum, and one is known to have outlived the other.
    """
    counts, events = np.zeros((2, len(time))), np.flatnonzero(event)
    for start in range(0, len(events), _EVENTS_PER_BLOCK):
        first = events[start : start + _EVENTS_PER_BLOCK, None]
        comparable = np.where(event, time > time[first], time >= time[first])
        comparable &= strata == strata[first]
        credit = comparable * (1 + np.sign(scores[first] - scores)) / 2
        for row, pairs in zip(counts, (credit, comparable), strict=True):
            row += pairs.sum(axis=0)
            row[first[:, 0]] += pairs.sum(axis=1)
    return counts


def from_pairs(counts: Floats, inflation: float = 1) -> Estimate:
    """C, with the infinitesimal jackknife's interval on the logit scale."""
    concordant, comparable = counts
    if not comparable.any():
        raise InputError("No patient is known to have outlived another, so C is not defined.")
    c = float(concordant.sum() / comparable.sum())
    if c in (0, 1):
        return Estimate(c, np.nan, np.nan)
    error = inflation * np.linalg.norm(concordant - c * comparable) / (comparable.sum() / 2)
    margin = Z_95 * error / (c * (1 - c))
    return Estimate(c, float(expit(logit(c) - margin)), float(expit(logit(c) + margin)))
