"""Censored times: reading them from a sheet, Kaplan–Meier curves and the log-rank test."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.columns import finite_numbers, word_set
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, encode, per_sample, ungrouped
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.names import is_numbering, label_text
from microarray.core.results import Result
from microarray.stats.covariates import (
    Covariate,
    Covariates,
    as_categories,
    as_covariates,
    combined,
    named_covariates,
)
from microarray.stats.permutations import Seed, plan_permutations
from microcore.cox import fit_cox

_EVENT = word_set(
    "event dead death died deceased dod relapse relapsed recurrence recurred progression "
    "progressed metastasis failure failed"
)
_CENSORED = word_set("censored censor alive living survived surviving ned diseasefree")
_WORDS = dict.fromkeys(_EVENT, True) | dict.fromkeys(
    [*_CENSORED, *(negation + word for word in _EVENT for negation in ("no", "not"))], False
)
_CODES = dict.fromkeys(word_set("1 true yes y"), True) | dict.fromkeys(
    word_set("0 false no n"), False
)
# Under such a title, 1 may mark those without the event; but not where it says that 0 does.
_DOUBT = r"cens|cnsr|alive|living|surviv|free|remission|\b(ned|no|not|non|without|0)\b"
_AGREES = (
    r"0 ?[=:] ?(alive|living|censored|no)\b|(alive|living|censored|no) ?= ?0|0/1|1/0"
    r"|(free\W?)?survival\W?event$"
)
_PERMUTATIONS_PER_CHUNK = 500
Z_95 = ndtri(0.975)


@dataclass(frozen=True, eq=False)
class Survival:
    """A time and an outcome for each subject. Without subjects, each sample is one."""

    study: Study  # the samples that have both, and every covariate
    subjects: Ints  # by sample
    time: Floats
    event: Bools
    time_name: str
    coding: str  # which values of the column counted as the event, in words
    terms: list[Covariate]  # the strata, then the covariates
    strata: Ints  # by sample
    n_incomplete: int  # samples that are left out for lack of a covariate or a stratum

    @property
    def columns(self) -> Floats:
        """The `terms` as subjects × coefficients, if there are enough events to fit them."""
        columns = np.hstack([np.empty((len(self.subjects), 0)), *(t.columns for t in self.terms)])
        if columns.shape[1] + 1 >= (n_events := int(self.event.sum())):
            raise InputError(
                f"Expression and {', '.join(term.described for term in self.terms)} take "
                f"{counted(columns.shape[1] + 1, 'coefficient')}, too many for "
                f"{counted(n_events, 'event')}. Adjust for less."
            )
        return self.per_subject(columns)

    @property
    def first_samples(self) -> Ints:
        """The position of each subject's first sample."""
        return np.unique(self.subjects, return_index=True)[1]

    @property
    def left_out(self) -> str:
        """A sentence on the samples that are not used; empty if all are."""
        lacks = {"a time or an outcome": self.study.n_unlabelled - self.n_incomplete}
        lacks["a covariate"] = self.n_incomplete
        parts = [f"{counted(n, 'sample')} without {what}" for what, n in lacks.items() if n]
        return f"Left out: {' and '.join(parts)}." if parts else ""

    def per_subject(self, values: Floats) -> Floats:
        """The mean of each subject's rows. Its samples are no independent replicates."""
        if len(self.time) == len(values):
            return values
        return pd.DataFrame(values).groupby(self.subjects).mean().to_numpy()

    def groups(self, y: Labels) -> tuple[Ints, tuple[Hashable, ...]]:
        """Each subject's group as a code, −1 if it has none, and the groups' labels."""
        column = per_sample(y, self.study.whole)[self.study.labelled]
        codes, labels = encode(column, "y")
        return _shared(pd.Series(codes, column.index), self.subjects, "group"), labels


def as_survival(
    X: Expression,
    time: Labels,
    event: Labels,
    subject: Labels | None = None,
    event_value: Hashable | None = None,
    *,
    covariates: Covariates | None = None,
    batch: Labels | None = None,
    strata: Covariates | None = None,
) -> Survival:
    """Match times, outcomes and covariates to the samples. A sample that lacks one is left out."""
    matrix = as_matrix(X)
    outcomes = per_sample(event, matrix, "event")
    has_outcome, died = outcomes.notna().to_numpy(), np.zeros(len(outcomes), bool)
    died[has_outcome], coding = _events(outcomes[has_outcome], event_value)
    times = _times(time, matrix, died, has_outcome & ~died)
    name, has_time = "time" if times.name is None else str(times.name), times.notna().to_numpy()
    _check_losses(died[has_outcome], has_time[has_outcome], name)
    layers = named_covariates(strata, len(died)) | ({} if batch is None else {"batch": batch})
    timed = ungrouped(matrix, has_time & has_outcome)
    study = _complete(timed, [*layers.values(), *named_covariates(covariates, len(died)).values()])
    times, died = times[study.labelled], died[study.labelled]
    numbers = finite_numbers(times, f"The survival time {name!r}")
    if (numbers < 0).any():
        negative = listed(times.index[numbers < 0])
        raise InputError(f"The survival time {name!r} is negative for {negative}.")
    if died.sum() < 2:
        raise InputError(
            f"Survival needs at least 2 events, and there are {died.sum()} among the "
            f"{counted(len(died), 'sample')} with a time, an outcome and any covariates."
        )
    if died.all() and (blank := has_time & ~has_outcome).any():
        raise InputError(
            f"No sample is censored, and {listed(matrix.samples[blank])} have a time but no "
            "outcome. Mark them as censored, or remove their times to leave them out."
        )
    given = study.block_codes(subject, "subject")
    subjects = np.arange(len(died)) if given is None else pd.factorize(given)[0]
    numbers = _shared(pd.Series(numbers, times.index), subjects, "survival time")
    died = _shared(pd.Series(died, times.index), subjects, "outcome")
    terms = [*filter(None, (as_categories(study, layer, "batch") for layer in layers.values()))]
    codes = combined(study.codes, *(term.codes for term in terms))
    assert codes is not None
    terms += as_covariates(study, covariates)
    n_incomplete = study.n_unlabelled - timed.n_unlabelled
    return Survival(study, subjects, numbers, died, name, coding, terms, codes, n_incomplete)


def _times(time: Any, matrix: Matrix, died: Bools, censored: Bools) -> pd.Series:
    """Of two columns, in either order, the censored take the one that more of them have."""
    if not (isinstance(time, tuple | list) and [*map(type, time)] == [str, str]):
        return per_sample(time, matrix, "time")
    of_event, of_follow_up = sorted(
        (per_sample(name, matrix, "time") for name in time),
        key=lambda column: pd.to_numeric(column[censored], errors="coerce").count(),
    )
    return of_event.astype(object).where(died, of_follow_up).rename(" or ".join(time))


def _complete(study: Study, variables: list[Any]) -> Study:
    """The study without the samples that lack one of the `variables`."""
    kept = study.labelled.copy()
    for values in variables:
        # By name, the samples without a time need no value.
        by_name = isinstance(values, pd.Series) and not is_numbering(values.index)
        if by_name and study.whole.named:
            kept[study.labelled] &= per_sample(values, study.matrix, "covariate").notna().to_numpy()
        else:
            kept &= per_sample(values, study.whole, "covariate").notna().to_numpy()
    return study if (kept == study.labelled).all() else ungrouped(study.whole, kept)


def _events(column: pd.Series, event_value: Hashable | None) -> tuple[Bools, str]:
    """Who had the event, and that in words. A title can raise a question, but decides nothing."""
    title = "`event`" if column.name is None else f"column {str(column.name)!r}"
    which, cells = pd.factorize(np.array([*map(label_text, column)], object))
    words = [re.sub(r"^\d\s*:|[\W_]", "", cell.casefold()) for cell in cells]
    codes = [cell.casefold().partition(":")[0].strip() for cell in cells]  # as in "1:DECEASED"
    meanings = [_WORDS.get(word, _CODES.get(code)) for word, code in zip(words, codes, strict=True)]
    ask = "Say which value is the event with --event VALUE (in Python, event_value=)."
    if event_value is not None:
        wanted = label_text(str(event_value).strip()).casefold()
        meanings = [wanted in (cell.casefold(), *cell.casefold().split(":")) for cell in cells]
        if not any(meanings):
            raise InputError(f"No sample has {str(event_value)!r} in {title}: {listed(cells)}.")
    elif None in meanings:
        raise InputError(
            f"It is not clear who had the event: {title} holds {listed(sorted(cells))}, not 1 or "
            f"0, yes or no, dead or alive. {ask}"
        )
    elif any(cell.casefold() in _CODES for cell in cells) and _casts_doubt(column.name):
        raise InputError(
            f"By its title, {title} could mark the censored samples or the events. It holds "
            f"{listed(sorted(cells))}. {ask}"
        )
    is_event = np.array(meanings, bool)
    censored = "" if is_event.all() else f", and {listed(cells[~is_event])} as censored"
    return is_event[which], f"In {title}, {listed(cells[is_event])} counted as the event{censored}."


def _casts_doubt(title: Hashable) -> bool:
    return bool(re.search(_DOUBT, re.sub(_AGREES, "", str(title).casefold().replace("_", " "))))


def _check_losses(died: Bools, has_time: Bools, name: str) -> None:
    """Times that are missing for one outcome, as the days to death of the living, bias all."""
    if has_time.all() or died.all() or not died.any():
        return
    gap = has_time[died].mean() - has_time[~died].mean()
    standard_error = np.sqrt(has_time.var() / (len(died) * died.var()))
    if abs(gap) > np.clip(3 * standard_error, 0.1, 0.9):
        lost, who = (~died, "censored samples") if gap > 0 else (died, "samples with the event")
        raise InputError(
            f"The survival time {name!r} is missing for {(lost & ~has_time).sum():,} of the "
            f"{lost.sum():,} {who}, and leaving them out would bias the result. If the times of "
            "the event and of the last follow-up are in two columns, name both, as in --survival "
            "days_to_death,days_to_last_follow_up vital_status (in Python, time=(first, second))."
        )


def _shared(values: pd.Series, subjects: Ints, what: str) -> np.ndarray:
    own = values.to_numpy()[np.unique(subjects, return_index=True)[1]]
    if len(differing := subjects[own[subjects] != values.to_numpy()]):
        samples = listed(values.index[subjects == differing[0]])
        raise InputError(f"The samples {samples} are of one subject, but differ in their {what}.")
    return own


def _risk_table(time: Floats, event: Bools, members: Floats) -> tuple[Floats, Floats, Floats]:
    """The distinct times, and at each those at risk and the events in each column of `members`."""
    moments, places = np.unique(time, return_inverse=True)
    leaving, dying = np.zeros((2, len(moments), members.shape[1]))
    np.add.at(leaving, places, members)
    np.add.at(dying, places[event], members[event])
    return moments, leaving[::-1].cumsum(axis=0)[::-1], dying


class Curve(NamedTuple):
    """The share surviving past each time from 0, with its pointwise 95% band."""

    time: Floats
    surviving: Floats
    low: Floats
    high: Floats


def survival_curve(time: Floats, event: Bools) -> Curve:
    """Kaplan and Meier's (1958) estimate. Greenwood's band is on the log scale, as ``survfit``'s.

    >>> survival_curve(np.array([1.0, 2, 3, 4]), np.array([True, False, True, False]))[1].tolist()
    [1.0, 0.75, 0.75, 0.375, 0.375]
    """
    moments, n, d = _risk_table(time, event, np.ones((len(time), 1)))
    surviving = np.append(1, np.cumprod(1 - d / n))
    variance = np.append(0, np.cumsum(d / n / np.where(n > d, n - d, np.nan)))
    factor = np.exp(Z_95 * np.sqrt(variance))
    low, high = surviving / factor, np.minimum(surviving * factor, 1)
    return Curve(np.append(0, moments), surviving, low, high)


def log_rank_scores(time: Floats, event: Bools) -> Floats:
    """Each subject's observed less expected events: the martingale residuals of no model."""
    places = np.unique(time, return_inverse=True)[1]
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    return event - np.cumsum(np.bincount(places, event) / at_risk)[places]


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        bounds = f"95% CI {self.low:.2f} to {self.high:.2f}"
        return f"{self.value:.2f} ({'no interval' if np.isnan(self.low) else bounds})"


def hazard_ratio(
    values: Any, time: Floats, event: Bools, columns: Floats | None = None, inflation: float = 1
) -> tuple[Estimate, float]:
    """That of one unit of `values` beside the `columns`, and the likelihood ratio's signed root.

    `inflation` multiplies the standard error.
    """
    fit = fit_cox(np.array([values], float), time, event, None if columns is None else columns.T)
    margins = np.array([0, -1, 1]) * Z_95 * inflation * fit.standard_error
    root = np.copysign(np.sqrt(fit.likelihood_ratio), fit.coefficient).item() / inflation
    return Estimate(*np.exp(np.minimum(fit.coefficient + margins, 700)).tolist()), root


@dataclass(frozen=True, eq=False, repr=False)
class LogRank(Result):
    """The result of `log_rank`.

    Attributes
    ----------
    table : DataFrame
        By group: its size ``n``, and its ``observed`` and ``expected`` events.
    statistic, df, p_value : float, int, float
        The chi-squared test, as R's ``survdiff`` gives it.
    permutation_p_value : float
        From permutations of the groups within the strata. Prefer it where a group is small.
    n_left_out : int
        The samples without a time, an outcome, a group or a stratum.
    """

    table: pd.DataFrame
    statistic: float
    df: int
    p_value: float
    permutation_p_value: float
    n_left_out: int

    def _headline(self) -> str:
        return (
            f"Log-rank test: chi-squared {self.statistic:.3g} with {self.df} df, p = "
            f"{self.p_value:.2g}; by permutation, p = {self.permutation_p_value:.2g}."
        ) + f" Left out: {counted(self.n_left_out, 'sample')}." * (self.n_left_out > 0)

    def _preview(self) -> pd.DataFrame:
        return self.table


def log_rank(
    X: Expression,
    y: Labels,
    *,
    time: Labels,
    event: Labels,
    event_value: Hashable | None = None,
    strata: Covariates | None = None,
    subject: Labels | None = None,
    permutations: int = 9_999,
    rng: Seed = None,
) -> LogRank:
    """Test whether groups differ in survival (Mantel 1966).

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Only its samples and their sheet are used.
    y : array_like of shape (n_samples,), or a column's name
        Two groups or more, which were not chosen by the times.
    time, event, event_value, subject
        As in `cox`.
    strata : array_like of shape (n_samples,), or the names of columns, optional
        Groups are compared only within these, such as stages or hospitals.
    permutations : int
    rng : int or Generator, optional

    Examples
    --------
    >>> test = log_rank(np.eye(6), list("aaabbb"), time=range(6), event=[1] * 6)
    >>> round(test.p_value, 3), test.permutation_p_value
    (0.025, 0.1)
    """
    survival = as_survival(X, time, event, subject, event_value, strata=strata)
    codes, labels = survival.groups(y)
    has_group = codes >= 0
    times, died = survival.time[has_group], survival.event[has_group]
    if len(labels) < 2:
        raise InputError("The log-rank test needs two groups among the samples that have a time.")
    if len(labels) > min(len(times) / 2, max(10, len(times) / 5)):
        raise InputError(
            f"y makes {len(labels):,} groups of {counted(len(times), 'subject')}, too many for "
            "the log-rank test. Split a score into a few groups, or test it with ma.cox."
        )
    strata, codes = survival.strata[survival.first_samples][has_group], codes[has_group]
    n_left_out = survival.study.n_unlabelled + int(np.sum(~has_group[survival.subjects]))
    sizes, observed = np.bincount(codes), np.bincount(codes, died)
    scores, statistic, df = log_rank_statistic(times, died, codes, strata)
    expected = observed - np.bincount(codes, scores)
    if not df and strata.any():
        raise InputError("No stratum has two groups at risk at an event, so none can be compared.")
    plan = plan_permutations(codes, permutations, rng, strata)
    bar = ((observed - expected) ** 2 / sizes).sum() * (1 - 1e-9) - 1e-12
    as_extreme, levels = 0, np.arange(len(labels))
    for chunk in plan.chunks(_PERMUTATIONS_PER_CHUNK):
        sums = np.einsum("kbs,s->kb", plan.draw(chunk) == levels[:, None, None], scores)
        as_extreme += int(np.count_nonzero((1 / sizes) @ np.square(sums) >= bar))
    counts = {"n": sizes, "observed": observed.astype(int), "expected": expected}
    return LogRank(
        pd.DataFrame(counts, pd.Index(labels, name="group")),
        statistic,
        df,
        float(chdtrc(df, statistic)) if df else 1.0,
        float(plan.p_value(as_extreme)),
        n_left_out,
    )


def log_rank_statistic(
    time: Floats, event: Bools, codes: Ints, strata: Ints
) -> tuple[Floats, float, int]:
    """The subjects' `log_rank_scores` within their strata, and the groups' chi-squared and df."""
    members = np.eye(codes.max() + 1)[codes]
    scores, variance = np.empty(len(time)), np.zeros((codes.max() + 1,) * 2)
    for rows in pd.Series(strata).groupby(strata).indices.values():
        scores[rows] = log_rank_scores(time[rows], event[rows])
        _, at_risk, dying = _risk_table(time[rows], event[rows], members[rows])
        n, d = at_risk.sum(axis=1), dying.sum(axis=1)
        shares, weights = at_risk / n[:, None], d * (n - d) / np.maximum(n - 1, 1)
        variance += np.diag(weights @ shares) - (weights * shares.T) @ shares
    inverse, excess = np.linalg.pinv(variance, rtol=1e-10, hermitian=True), scores @ members
    return scores, float(excess @ inverse @ excess), round(np.trace(inverse @ variance))
