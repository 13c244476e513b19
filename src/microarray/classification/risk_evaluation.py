"""How a risk score does on patients that it has not seen, and whether it adds to covariates."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.base import clone

from microarray.classification.folds import Split, make_splits, with_copies
from microarray.classification.pipelines import steps_of
from microarray.classification.risk_score import Ridge, risk_groups
from microarray.core.arrays import Floats, Ints
from microarray.core.copies import originals
from microarray.core.errors import InputError, counted
from microarray.core.parallel import Progress, map_chunks
from microarray.core.results import Result
from microarray.stats.concordance import count_pairs, from_pairs
from microarray.stats.permutations import PermutationPlan, plan_permutations, stream
from microarray.stats.survival import Estimate, Survival, hazard_ratio, log_rank_scores

# Each of two patients helps to predict the other, so held-out scores are not independent. Where
# genes say nothing, that up to doubles a statistic's variance (Höfling and Tibshirani 2008).
_CROSS_VALIDATED = math.sqrt(2)
_PERMUTATIONS_PER_CHUNK = 100


@dataclass(frozen=True, eq=False, repr=False)
class RiskEvaluation(Result):
    """How a `RiskScore` did on patients that it had not seen.

    Attributes
    ----------
    concordance : Estimate
        Harrell's C over the pairs of patients who were held out together. Like each estimate
        here, it has a ``value``, and ``low`` and ``high`` of its 95% interval.
    p_value : float or None
        The chance of so high a C if genes had nothing to do with outcome. None without
        permutations.
    null_concordances : ndarray
        C for each permutation.
    table : DataFrame
        By patient: ``time``, ``event``, and the held-out ``score`` and ``risk_group``, which is by
        the cut of the fold's training patients. Repeats are averaged.
    hazard_ratio, group_hazard_ratio : Estimate
        For one standard deviation of the score, and for high against low risk.
    adjusted_for : list of str
    adjusted_hazard_ratio, added_p_value : Estimate, float
        The score's in a Cox model with the covariates, and the one-sided test that it adds to
        them. None without covariates.
    n_folds, repeats, n_left_out : int
    """

    concordance: Estimate
    p_value: float | None
    null_concordances: Floats
    table: pd.DataFrame
    hazard_ratio: Estimate
    group_hazard_ratio: Estimate
    adjusted_for: list[str]
    adjusted_hazard_ratio: Estimate | None
    added_p_value: float | None
    n_folds: int
    repeats: int
    n_left_out: int

    def _headline(self) -> str:
        p = "" if self.p_value is None else f"; permutation p = {self.p_value:.2g}"
        text = (
            f"Harrell's C is {self.concordance} on {counted(len(self.table), 'held-out patient')} "
            f"with {counted(int(self.table['event'].sum()), 'event')}{p}."
        )
        if self.added_p_value is not None:
            verb = "adds" if self.added_p_value <= 0.05 else "does not add significantly"
            text += (
                f" The score {verb} to {', '.join(self.adjusted_for)}: its adjusted hazard ratio "
                f"per standard deviation is {self.adjusted_hazard_ratio}, one-sided p = "
                f"{self.added_p_value:.2g}."
            )
        left_out = f" Left out: {counted(self.n_left_out, 'sample')} with incomplete records."
        return text + left_out * (self.n_left_out > 0)


class _Job(NamedTuple):
    steps: list[Any]  # the last is the RiskScore
    survival: Survival
    strata: Ints  # by subject
    plan: PermutationPlan | None


class _Fold(NamedTuple):
    patients: Ints
    scores: Floats
    margins: Floats  # above the cut
    pairs: Floats  # as `count_pairs` gives them
    null_pairs: Floats  # their totals, for each permutation


def evaluate_risk(
    estimator: Any,
    survival: Survival,
    scheme: Any,
    repeats: int,
    permutations: int,
    root: int,
    n_jobs: int | None,
    progress: Progress,
) -> RiskEvaluation:
    """What `evaluate` does with a `RiskScore`, once it has checked the options."""
    subjects, n = survival.subjects, len(survival.time)
    if scheme == "loo":
        raise InputError("C compares patients who are held out together, so use folds, not one.")
    units = with_copies(subjects, originals(survival.study.matrix))
    codes, strata = survival.event[subjects] * 1, survival.strata[survival.first_samples]
    # Only the patients of one fold make pairs, so few folds give a steadier C.
    scheme = int(np.clip(n // 5, 2, 5)) if scheme is None else scheme
    splits = [s for k in range(repeats) for s in make_splits(scheme, codes, units, root, k)]
    plan = None
    if permutations:
        plan = plan_permutations(np.arange(n), permutations, stream(root, 0, 0), strata)
    job = _Job(list(steps_of(estimator)), survival, strata, plan)
    folds = list(map_chunks(_fold, job, splits, n_jobs, progress, "Cross-validating"))

    patients, scores, margins, pairs, _ = (np.hstack(parts) for parts in zip(*folds, strict=True))
    counts = np.array([np.bincount(patients, row) for row in pairs], float)
    concordance = from_pairs(counts, _CROSS_VALIDATED)
    concordant, comparable = sum(fold.null_pairs for fold in folds)  # type: ignore[misc]
    null = np.divide(concordant, comparable, np.full(len(comparable), 0.5), where=comparable > 0)
    as_high = np.count_nonzero(null >= concordance.value - 1e-12)
    means = pd.DataFrame({"score": scores, "margin": margins}).groupby(patients).mean()
    scores, margins = means.to_numpy().T
    return replace(
        _summary(survival, means.index, scores, margins, concordance, _CROSS_VALIDATED),
        p_value=None if plan is None else float(plan.p_value(as_high)),
        null_concordances=null,
        n_folds=len(splits) // repeats,
        repeats=repeats,
    )


def validate(survival: Survival, scores: Floats, is_high: Ints) -> RiskEvaluation:
    """Evaluate the scores of another study's model, which need no allowance for folds."""
    strata = survival.strata[survival.first_samples]
    concordance = from_pairs(count_pairs(survival.time, survival.event, scores, strata))
    return _summary(survival, slice(None), scores, is_high - 0.5, concordance, 1)


def _summary(
    survival: Survival, tested: Any, scores: Floats, margins: Any, c: Estimate, inflation: float
) -> RiskEvaluation:
    time, event = survival.time[tested], survival.event[tested]
    table = pd.DataFrame(
        {"time": time, "event": event, "score": scores, "risk_group": risk_groups(margins > 0)},
        survival.study.matrix.samples[survival.first_samples[tested]],
    )
    standard, adjusted, p = scores / (scores.std() or 1), None, None
    if survival.terms:
        adjusted, root = hazard_ratio(standard, time, event, survival.columns[tested], inflation)
        p = float(ndtr(-np.nan_to_num(root)))
    return RiskEvaluation(
        concordance=c,
        p_value=None,
        null_concordances=np.empty(0),
        table=table,
        hazard_ratio=hazard_ratio(standard, time, event, None, inflation)[0],
        group_hazard_ratio=hazard_ratio(margins > 0, time, event, None, inflation)[0],
        adjusted_for=[term.described for term in survival.terms],
        adjusted_hazard_ratio=adjusted,
        added_p_value=p,
        n_folds=1,
        repeats=1,
        n_left_out=survival.study.n_unlabelled,
    )


def _fold(job: _Job, split: Split) -> _Fold:
    """Only the last step sees outcomes, so the others serve every permutation."""
    (*steps, learner), survival = job.steps, job.survival
    values = np.ascontiguousarray(survival.study.matrix.values)
    for step in steps:
        values = np.asarray(clone(step).fit(values[split.train], None).transform(values))
    values, time, event = survival.per_subject(values), survival.time, survival.event
    train, test = (np.unique(survival.subjects[rows]) for rows in split)
    ridge = Ridge(values[train], learner.penalty)
    held_out = ridge.scaled(values[test])

    def tested(orders: Ints) -> tuple[Floats, Floats, Floats]:
        residuals = [log_rank_scores(time[rows], event[rows]) for rows in orders[:, train]]
        fits = ridge.fit(np.column_stack(residuals))
        scores = (held_out @ fits.weights).T
        pairs = [
            count_pairs(time[rows], event[rows], own, job.strata[test])
            for rows, own in zip(orders[:, test], scores, strict=True)
        ]
        return scores, np.median(fits.held_out, axis=0), np.array(pairs)

    scores, cut, pairs = tested(np.arange(len(time))[None])
    null = [np.empty((0, 2))]
    if (plan := job.plan) is not None:
        chunks = plan.chunks(_PERMUTATIONS_PER_CHUNK)
        null = [tested(plan.draw(chunk))[2].sum(axis=2) for chunk in chunks]
    return _Fold(test, scores[0], scores[0] - cut, pairs[0], np.vstack(null).T)
