"""Censored times: reading them from a sheet, Kaplan–Meier curves and the log-rank test."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.columns import finite_numbers, word_set
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, encode, per_sample, ungrouped
from microarray.core.matrix import Expression, as_matrix
from microarray.core.results import Result
from microarray.stats.permutations import Seed, plan_permutations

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


@dataclass(frozen=True, eq=False)
class Survival:
    """A time and an outcome for each subject. Without subjects, each sample is one."""

    study: Study  # the samples that have both
    subjects: Ints  # by sample
    time: Floats
    event: Bools
    time_name: str
    coding: str  # which values of the column counted as the event, in words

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
) -> Survival:
    """Match times and outcomes to the samples. A sample that lacks either is left out."""
    matrix = as_matrix(X)
    times, outcomes = per_sample(time, matrix, "time"), per_sample(event, matrix, "event")
    name = "time" if times.name is None else str(times.name)
    has_time, has_outcome = times.notna().to_numpy(), outcomes.notna().to_numpy()
    study = ungrouped(matrix, has_time & has_outcome)
    times = times[study.labelled]
    numbers = finite_numbers(times, f"The survival time {name!r}")
    if (numbers < 0).any():
        negative = listed(times.index[numbers < 0])
        raise InputError(f"The survival time {name!r} is negative for {negative}.")
    died, coding = _events(outcomes[has_outcome], event_value)
    _check_losses(died, has_time[has_outcome], name)
    died = died[has_time[has_outcome]]
    if died.sum() < 2:
        raise InputError(
            f"Survival needs at least 2 events, and there are {died.sum()} among the "
            f"{counted(len(died), 'sample')} with a time and an outcome."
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
    return Survival(study, subjects, numbers, died, name, coding)


def _events(column: pd.Series, event_value: Hashable | None) -> tuple[Bools, str]:
    """Who had the event, and that in words. A title can raise a question, but decides nothing."""
    title = "`event`" if column.name is None else f"column {str(column.name)!r}"
    which, cells = pd.factorize(np.array([str(c).removesuffix(".0") for c in column], object))
    words = [re.sub(r"^\d\s*:|[\W_]", "", cell.casefold()) for cell in cells]
    codes = [cell.casefold().partition(":")[0].strip() for cell in cells]  # as in "1:DECEASED"
    meanings = [_WORDS.get(word, _CODES.get(code)) for word, code in zip(words, codes, strict=True)]
    ask = "Say which value is the event with --event VALUE (in Python, event_value=)."
    if event_value is not None:
        wanted = str(event_value).strip().removesuffix(".0").casefold()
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
            f"{lost.sum():,} {who}, and leaving them out would bias the result. Give one column "
            "with the time of the event or, for a censored sample, of the last follow-up."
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


def survival_curve(time: Floats, event: Bools) -> tuple[Floats, Floats]:
    """Kaplan and Meier's (1958) estimate: times from 0, and the share surviving past each.

    >>> survival_curve(np.array([1.0, 2, 3, 4]), np.array([True, False, True, False]))[1].tolist()
    [1.0, 0.75, 0.75, 0.375, 0.375]
    """
    moments, at_risk, dying = _risk_table(time, event, np.ones((len(time), 1)))
    return np.append(0, moments), np.append(1, np.cumprod(1 - dying / at_risk))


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
        From permutations of the groups. Prefer it where a group is small.
    """

    table: pd.DataFrame
    statistic: float
    df: int
    p_value: float
    permutation_p_value: float

    def _headline(self) -> str:
        return (
            f"Log-rank test: chi-squared {self.statistic:.3g} with {self.df} df, p = "
            f"{self.p_value:.2g}; by permutation, p = {self.permutation_p_value:.2g}."
        )

    def _preview(self) -> pd.DataFrame:
        return self.table


def log_rank(
    X: Expression,
    y: Labels,
    *,
    time: Labels,
    event: Labels,
    event_value: Hashable | None = None,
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
    permutations : int
    rng : int or Generator, optional

    Examples
    --------
    >>> test = log_rank(np.eye(6), list("aaabbb"), time=range(6), event=[1] * 6)
    >>> round(test.p_value, 3), test.permutation_p_value
    (0.025, 0.1)
    """
    survival = as_survival(X, time, event, subject, event_value)
    codes, labels = survival.groups(y)
    times, died = survival.time[codes >= 0], survival.event[codes >= 0]
    if len(labels) < 2:
        raise InputError("The log-rank test needs two groups among the samples that have a time.")
    if len(labels) > min(len(times) / 2, max(10, len(times) / 5)):
        raise InputError(
            f"y makes {len(labels):,} groups of {counted(len(times), 'subject')}, too many for "
            "the log-rank test. Split a score into a few groups, or test it with ma.cox."
        )
    codes, members = codes[codes >= 0], np.eye(len(labels))
    moments, at_risk, dying = _risk_table(times, died, members[codes])
    n, d = at_risk.sum(axis=1), dying.sum(axis=1)
    shares, weights = at_risk / n[:, None], d * (n - d) / np.maximum(n - 1, 1)
    observed, expected, sizes = dying.sum(axis=0), d @ shares, at_risk[0]
    variance = np.diag(weights @ shares) - (weights * shares.T) @ shares
    inverse = np.linalg.pinv(variance, rtol=1e-10, hermitian=True)
    statistic = float((observed - expected) @ inverse @ (observed - expected))
    df = round(np.trace(inverse @ variance))

    # A group's observed less expected events are the sum of these, whatever the grouping.
    scores = died - np.cumsum(d / n)[moments.searchsorted(times)]
    plan = plan_permutations(codes, permutations, rng)
    bar = ((observed - expected) ** 2 / sizes).sum() * (1 - 1e-9) - 1e-12
    as_extreme, levels = 0, np.arange(len(labels))
    for chunk in plan.chunks(_PERMUTATIONS_PER_CHUNK):
        sums = np.einsum("kbs,s->kb", plan.draw(chunk) == levels[:, None, None], scores)
        as_extreme += int(np.count_nonzero((1 / sizes) @ np.square(sums) >= bar))
    counts = {"n": sizes.astype(int), "observed": observed.astype(int), "expected": expected}
    return LogRank(
        pd.DataFrame(counts, pd.Index(labels, name="group")),
        statistic,
        df,
        float(chdtrc(df, statistic)) if df else 1.0,
        float(plan.p_value(as_extreme)),
    )
