"""Censored times: reading them from a sheet, Kaplan–Meier curves and the log-rank test."""

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.columns import finite_numbers, title_words, word_set
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, Study, encode, per_sample, ungrouped
from microarray.core.matrix import Expression, as_matrix
from microarray.core.results import Result
from microarray.stats.permutations import Seed, plan_permutations

_YES, _NO = word_set("1 true yes y"), word_set("0 false no n")
_EVENT = word_set(
    "event dead death died deceased dod relapse relapsed recurrence recurred progression "
    "progressed metastasis failure failed"
)
_CENSORED = word_set("censored censor alive living survived surviving ned diseasefree")
_PERMUTATIONS_PER_CHUNK = 500


@dataclass(frozen=True, eq=False)
class Survival:
    """A time and an outcome for each subject. Without subjects, each sample is one."""

    study: Study  # the samples that have both
    subjects: Ints  # by sample
    time: Floats
    event: Bools
    time_name: str

    def per_subject(self, values: Floats) -> Floats:
        """The mean of each subject's rows. Its samples are no independent replicates."""
        if len(self.time) == len(values):
            return values
        return pd.DataFrame(values).groupby(self.subjects).mean().to_numpy()

    def groups(self, y: Labels) -> tuple[Ints, tuple[Hashable, ...]]:
        """Each subject's group as a code, −1 if it has none, and the groups' labels."""
        column = per_sample(y, self.study.whole)[self.study.labelled]
        codes, labels = encode(column, "y")
        if len(self.time) == len(codes):
            return codes, labels
        return _shared(pd.Series(codes, column.index), self.subjects, "group"), labels


def as_survival(
    X: Expression, time: Labels, event: Labels, subject: Labels | None = None
) -> Survival:
    """Match times and outcomes to the samples. A sample that lacks either is left out."""
    matrix = as_matrix(X)
    times, outcomes = per_sample(time, matrix, "time"), per_sample(event, matrix, "event")
    known = ~(times.array.isna() | outcomes.array.isna())
    if not known.all():
        times, outcomes = times[known], outcomes[known]
    name = "time" if times.name is None else str(times.name)
    numbers = finite_numbers(times, f"The survival time {name!r}")
    if (numbers < 0).any():
        negative = listed(times.index[numbers < 0])
        raise InputError(f"The survival time {name!r} is negative for {negative}.")
    died = _events(outcomes)
    if died.sum() < 2:
        raise InputError(
            f"Survival needs at least 2 events, and there are {died.sum()} among the "
            f"{counted(len(died), 'sample')} with a time and an outcome."
        )
    study = ungrouped(matrix, known)
    if (given := study.block_codes(subject, "subject")) is None:
        return Survival(study, np.arange(len(died)), numbers, died, name)
    subjects, samples = pd.factorize(given)[0], study.matrix.samples
    return Survival(
        study,
        subjects,
        _shared(pd.Series(numbers, samples), subjects, "survival time"),
        _shared(pd.Series(died, samples), subjects, "outcome"),
        name,
    )


def _events(column: pd.Series) -> Bools:
    """1, yes or a word such as "dead" is an event, as is "1:DECEASED"."""
    title = "event" if column.name is None else f"Column {str(column.name)!r}"
    which, distinct = pd.factorize(np.array([*map(str, column.tolist())], object))
    cells = [re.sub(r"\.0$|^\d\s*:\s*|(?<=[a-z])\W", "", cell.casefold()) for cell in distinct]

    def among(words: frozenset[str]) -> Bools:
        return np.array([cell in words for cell in cells], bool)[which]

    is_word = among(_EVENT | _CENSORED | {f"no{word}" for word in _EVENT})
    if not (clear := is_word | among(_YES | _NO)).all():
        raise InputError(
            f"{title} must say who had the event, as 1 or 0, yes or no, dead or alive, but it is "
            f"{str(column[~clear].iloc[0])!r} for {listed(column.index[~clear][:1])}."
        )
    words = set(title_words(column.name))
    turned = bool(words & _CENSORED) and not words & _EVENT
    if turned and words & {"censor", "censored"} and not is_word.all():
        raise InputError(
            f"{title} could mark the censored samples or the events, as studies differ. Give a "
            "column such as 'event', with 1 for an event and 0 for a censored time."
        )
    return np.where(is_word, among(_EVENT), among(_NO if turned else _YES))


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
    time, event, subject
        As in `cox`.
    permutations : int
    rng : int or Generator, optional

    Examples
    --------
    >>> test = log_rank(np.eye(6), list("aaabbb"), time=range(6), event=[1] * 6)
    >>> round(test.p_value, 3), test.permutation_p_value
    (0.025, 0.1)
    """
    survival = as_survival(X, time, event, subject)
    codes, labels = survival.groups(y)
    times, died = survival.time[codes >= 0], survival.event[codes >= 0]
    if len(labels) < 2:
        raise InputError("The log-rank test needs two groups among the samples that have a time.")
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
    as_extreme = 0
    for chunk in plan.chunks(_PERMUTATIONS_PER_CHUNK):
        drawn = plan.draw(chunk)
        sums = [np.einsum("bs,s->b", drawn == code, scores) for code in range(1, len(labels))]
        sums.insert(0, scores.sum() - sum(sums))
        as_extreme += int(np.count_nonzero((1 / sizes) @ np.square(sums) >= bar))
    counts = {"n": sizes.astype(int), "observed": observed.astype(int), "expected": expected}
    return LogRank(
        pd.DataFrame(counts, pd.Index(labels, name="group")),
        statistic,
        df,
        float(chdtrc(df, statistic)) if df else 1.0,
        float(plan.p_value(as_extreme)),
    )
