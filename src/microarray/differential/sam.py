"""SAM: significance analysis of microarrays (Tusher, Tibshirani and Chu 2001)."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, counted
from microarray.core.features import feature_noun
from microarray.core.labels import Labels
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_fraction, refuse_options
from microarray.core.parallel import Progress, map_chunks
from microarray.core.results import Result
from microarray.core.scale import LOG2_PER_UNIT
from microarray.differential.findings import NONE_TESTED, Criterion, GeneResult, check_ratio
from microarray.differential.gene_tests import beyond_fold_change, design_table
from microarray.stats.design import DesignOptions, Response
from microarray.stats.moments import effect_and_error, group_moments, medians, quotient
from microarray.stats.permutations import Seed, enough_permutations, expected_false, rising_bars
from microarray.stats.simple_design import (
    Relabellings,
    SimpleDesign,
    simple_design,
    survival_design,
)
from microarray.stats.survival import as_survival
from microcore.permutations import count_reaching
from microcore.relabelled import Packed, effects_and_variances, pack

_PERMUTATIONS = 1000
_DELTA_ROWS = 50
_FEW_PERMUTATIONS = 40
_STATISTICS_PER_CHUNK = 320_000
_LEAST_PER_CHUNK, _MOST_PER_CHUNK = 8, 1000
# Each response's name in `microcore.relabelled`, where it has another.
_KINDS = {"two-class": "pooled", "paired": "signs", "one-class": "signs"}
_KINDS |= {"quantitative": "slope", "survival": "cox"}
_CANDIDATES = np.linspace(0, 1, 21)
_WINDOWS = 100
# With fewer genes the windows are too thin to compare, and samr takes the 5th percentile.
_LEAST_GENES = 500


@dataclass(frozen=True, eq=False, repr=False)
class Sam(GeneResult, Result):
    """The result of `sam`.

    Attributes
    ----------
    table : DataFrame
        One row per gene: ``statistic`` (d), the ``expected`` order statistic at its rank,
        ``q_value``, ``significant`` and the ``n_samples`` used.
    s0 : float
        What is added to each standard error.
    delta, cut : float
        The chosen distance from the expected line, and the least size of d that it calls.
        Both are infinite if no list holds the FDR that was asked for.
    fdr : float
        The estimated FDR of the significant genes; NaN if there are none.
    delta_table : DataFrame
        By ``delta``: the ``cut``, the genes ``called``, the mean ``false_calls`` and the ``fdr``.
    pi0 : float
        SAM's estimate of the share of unchanged genes. It is not multiplied into any FDR.
    response : {"two-class", "paired", "one-class", "multiclass", "quantitative", "survival"}
    direction : str
        What a positive d means, such as "AML minus ALL".
    permutations : int
        The permutations used; ``exact`` says whether they are all that there are.
    n_unlabelled : int
        Samples that were left out for want of a label.
    """

    table: pd.DataFrame
    s0: float
    delta: float
    cut: float
    fdr: float
    delta_table: pd.DataFrame
    pi0: float
    response: str
    direction: str
    permutations: int
    exact: bool
    n_unlabelled: int
    _level: float
    _fwer: Floats
    _run: "_Job"

    def _own_criterion(self) -> Criterion:
        return Criterion(level=self._level)

    def selection(self, *given: float | None) -> tuple[pd.DataFrame, Criterion, Bools]:
        if all(part is None for part in given):  # A list of a given delta has no criterion.
            return self.table, self._own_criterion(), self.table["significant"].to_numpy()
        table, criterion, chosen = super().selection(*given)
        return table.assign(significant=chosen), criterion, chosen

    def _tested(self, criterion: Criterion) -> pd.DataFrame:
        run, plan = self._run, self._run.permuted.plan
        needed = min(enough_permutations(_PERMUTATIONS, criterion.level), plan.distinct)
        if needed > max(_PERMUTATIONS, plan.count):
            run = run._replace(permuted=replace(run.permuted, plan=replace(plan, count=needed)))

        def test(design: SimpleDesign) -> pd.DataFrame:
            is_done = run is self._run and design is run.design
            result = self if is_done else _sam(run._replace(design=design), self.s0, self._level)
            family_wise = {"fwer": result._fwer} if criterion.error_rate == "FWER" else {}
            return result.table.assign(**family_wise)

        if criterion.fold_change is None:
            return test(run.design)
        return beyond_fold_change(run.design, test, criterion.fold_change, run.scale)

    def _headline(self) -> str:
        if self.table["q_value"].isna().all():
            return NONE_TESTED
        tested = counted(int(self.table["q_value"].count()), f"tested {feature_noun(self.table)}")
        level = "" if math.isnan(self.fdr) else f" at delta {self.delta:.3g} (FDR {self.fdr:.2g})"
        if self.exact and self.permutations < _FEW_PERMUTATIONS and math.isnan(self.fdr):
            level = ": there are too few samples to tell"
        left_out = f"\nLeft out: {counted(self.n_unlabelled, 'sample')} without a label."
        return (
            f"SAM, {self.response}: {len(self.genes()):,} of {tested} are significant{level}.\n"
            f"d follows {self.direction}; s0 is {self.s0:.3g}; "
            f"{'all ' if self.exact else ''}{counted(self.permutations, 'permutation')} used."
            f"{left_out if self.n_unlabelled else ''}"
        )

    def _preview(self) -> pd.DataFrame:
        return self.genes().head(5).drop(columns="n_samples")


def sam(
    X: Expression,
    y: Labels | None = None,
    *,
    fdr: float | None = None,
    delta: float | None = None,
    permutations: int = _PERMUTATIONS,
    reference: Hashable | None = None,
    pair: Labels | None = None,
    subject: Labels | None = None,
    blocks: Labels | None = None,
    time: Labels | None = None,
    event: Labels | None = None,
    event_value: Hashable | None = None,
    response: Response = "auto",
    s0: float | None = None,
    fold_change_filter: float | None = None,
    scale: str | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Sam:
    """Call the genes whose regularised t stands out from what permuted labels give.

    The statistic and s0 are samr's. The list is stricter, so that it holds its FDR: the cut is
    the same on both sides, and false calls are the permutations' mean count.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression, best as logarithms. A gene uses the samples that it has.
    y : array_like of shape (n_samples,), or a column's name, optional
        Two groups, more, or a numeric response. Without it, means are tested against 0.
    fdr, delta : float, optional
        Choose the longest list that holds this FDR (by default 0.05), or the list of this delta.
    permutations : int
        If there are no more distinct permutations than this, all are used.
    reference : label, optional
        The group that is subtracted; by default the first.
    pair : array_like of shape (n_samples,), or a column's name, optional
        Each sample's pair. A sample without a partner is left out.
    subject : array_like of shape (n_samples,), or a column's name, optional
        Each sample's patient or animal. Its samples are averaged within each group.
    blocks : array_like of shape (n_samples,), or a column's name, optional
        Permute labels only inside these blocks, such as batches.
    time, event, event_value : optional
        Censored times in place of `y`, as in `cox`. d is then Cox's score over its deviation.
    response : {"auto", "groups", "numeric"}
        By default, `y` is numeric if it holds amounts, such as doses, rather than a numbering.
    s0 : float, optional
        By default it is chosen so that the spread of d does not depend on the standard error.
    fold_change_filter : float, optional
        As in samr, call only genes whose estimate reaches this ratio; the permutations' must too.
        To test the fold change instead, use ``genes(fold_change=)``.
    scale : {"log2", "ln", "log10"}, optional
        The base of `X`, for fold changes. By default it is 2, and linear values are refused.
    rng : int or Generator, optional
        The seed of the permutations.
    n_jobs : int, optional
        Cores to use; by default, all.
    progress : bool or callable, optional
        True for a bar, or a function of (done, total).

    Returns
    -------
    Sam

    Examples
    --------
    >>> import microarray as ma
    >>> result = sam(ma.datasets.golub(), "class", permutations=100, rng=0)
    >>> result.direction, result.genes().index[0]
    ('AML minus ALL', 'M27891_at')
    """
    if fdr is not None:
        refuse_options("`fdr` chooses the list", delta=delta)
    level = check_fraction(0.05 if fdr is None else fdr, "fdr")
    for name, size in ("delta", delta), ("s0", s0):
        if size is not None and not (isinstance(size, Real) and float(size) >= 0):
            raise InputError(f"{name} must be a number of at least 0, not {size!r}.")
    X = as_matrix(X).as_expression(scale)
    if time is None and event is None:
        options = DesignOptions(
            y, reference=reference, pair=pair, subject=subject, blocks=blocks, response=response
        )
        design = simple_design(X, options, slopes=True)
    elif time is None or event is None:
        raise InputError("Survival needs both `time` and `event`.")
    else:
        refuse_options("The response is survival", y=y, reference=reference, pair=pair)
        design = survival_design(as_survival(X, time, event, subject, event_value), blocks)
    least = 0.0
    if fold_change_filter is not None:
        if (name := _response_name(design)) in ("multiclass", "quantitative", "survival"):
            raise InputError(f"A {name} response has no fold change for `fold_change_filter`.")
        least = math.log2(check_ratio(fold_change_filter, "fold_change_filter")) * (1 - 1e-12)
        least /= LOG2_PER_UNIT[design.study.whole.scale_as(scale).log_base()]
    run = _Job(design, design.permutations(permutations, rng), least, scale, n_jobs)
    return _sam(run, s0, level, delta, progress)


class _Job(NamedTuple):
    """What it takes to run SAM again for another list."""

    design: SimpleDesign
    permuted: Relabellings
    least_effect: float
    scale: str | None
    n_jobs: int | None


def _sam(
    run: _Job, s0: float | None, level: float, delta: float | None = None, progress: Progress = None
) -> Sam:
    design, plan, name = run.design, run.permuted.plan, _response_name(run.design)
    pack_genes = partial(pack, design.values.T, _KINDS.get(name, name), design.scores)
    if design.scores is None:
        effect, error = effect_and_error(design.moments(run.n_jobs))
    else:
        varies = group_moments(design.values, None, run.n_jobs).squares[0] > 0
        effects, variances = effects_and_variances(pack_genes(), [run.permuted.observed])
        effect, error = effects[0] * varies, np.sqrt(variances[0]) * varies
    tested = np.flatnonzero(np.abs(effect) + error > 0)
    s0 = choose_s0(effect[tested], error[tested]) if s0 is None else float(s0)
    genes, pi0 = _against_permutations(pack_genes(tested), run, s0, progress)

    deltas, curve = _lists(genes, signed=name != "multiclass")
    if delta is None:
        delta = min(curve.index[(curve["fdr"] <= level).to_numpy()], default=math.inf)
    chosen = curve[curve.index >= delta].head(1)
    q = curve["fdr"].fillna(1).cummin().to_numpy()[np.searchsorted(curve.index, deltas)]
    d, expected, q_values, fwer = columns = np.full((4, len(effect)), np.nan)
    rates = np.where(genes["eligible"], [q, genes["fwer"]], 1)
    columns[:, tested] = quotient(effect, error + s0)[tested], genes["expected"], *rates
    significant = np.zeros(len(effect), dtype=bool)
    significant[tested] = (deltas >= delta) & genes["eligible"]
    named = {"statistic": d, "expected": expected, "q_value": q_values, "significant": significant}
    return Sam(
        design_table(design, named),
        s0,
        float(delta),
        min(chosen["cut"], default=math.inf),
        min(chosen["fdr"], default=math.nan),
        _on_a_grid(curve, delta),
        pi0,
        name,
        design.direction,
        plan.count,
        plan.exact,
        design.study.n_unlabelled,
        level,
        fwer,
        run,
    )


def _response_name(design: SimpleDesign) -> str:
    if design.scores is not None:
        return "survival" if design.censored else "quantitative"
    if design.codes is None:
        return "one-class" if len(design.study.labels) == 1 else "paired"
    return "two-class" if design.n_groups == 2 else "multiclass"


def _lists(genes: dict[str, Any], signed: bool) -> tuple[Floats, pd.DataFrame]:
    """The greatest delta that calls each gene, and a row for each distinct list, longest first.

    Going out from 0, the first gene that lies delta beyond the expected line sets the cut.
    """
    size = np.abs(d := genes["d"])
    beyond = (d - genes["expected"]) * (np.sign(d) if signed else 1)
    rising = np.lexsort((-beyond, size))
    deltas = np.empty(len(size))
    deltas[rising] = np.maximum.accumulate(beyond[rising])
    distinct, starts = np.unique(deltas[rising], return_index=True)
    first = rising[starts]
    called, false = genes["called"][first], genes["false_calls"][first]
    fdr = np.where(called > 0, np.minimum(quotient(false, called), 1), np.nan)
    columns = {"cut": size[first], "called": called, "false_calls": false, "fdr": fdr}
    return deltas, pd.DataFrame(columns, index=pd.Index(distinct, name="delta"))


def _on_a_grid(curve: pd.DataFrame, chosen: float) -> pd.DataFrame:
    """The lists at deltas that are closer together near 0, where the lists change fastest."""
    if curve.empty or curve.index[-1] < 0:
        return curve.head(0)
    grid = curve.index[-1] * np.linspace(0, 1, _DELTA_ROWS) ** 2
    grid = np.unique(np.append(grid, chosen if chosen <= grid[-1] else 0))
    return curve.iloc[curve.index.searchsorted(grid)].set_axis(pd.Index(grid, name="delta"))


def _against_permutations(
    packed: Packed, run: _Job, s0: float, progress: Progress
) -> tuple[dict[str, Any], float]:
    """Columns by gene, whose counts are of a cut at the gene's own d; and π₀."""
    m, plan = packed.n_genes, run.permuted.plan
    effect, d = (rows[0] for rows in _scores(packed, run.permuted.observed[None], s0))
    eligible, by_size = np.abs(effect) >= run.least_effect, np.argsort(np.abs(d))
    bars, back = rising_bars(d[by_size]), np.argsort(by_size)
    size = int(np.clip(_STATISTICS_PER_CHUNK // max(m, 1), _LEAST_PER_CHUNK, _MOST_PER_CHUNK))
    job = packed, run.permuted, s0, run.least_effect, bars
    parts = map_chunks(_permute, job, plan.chunks(size), run.n_jobs, progress, "SAM")
    ordered, reaching, maxima_reaching, defined = sum(parts, np.zeros((4, m)))
    ordered /= plan.count
    # Equal statistics share the mean of their places, so that the genes' order is immaterial.
    _, which, ties = np.unique(d, return_inverse=True, return_counts=True)
    called = count_reaching(d[eligible], bars)
    genes = {
        "d": d,
        "expected": (np.bincount(np.sort(which), ordered) / ties)[which],
        "eligible": eligible,
        "called": called[back],
        "false_calls": expected_false(reaching, defined.sum(), called, plan)[back],
        "fwer": plan.p_value(maxima_reaching)[back],
    }
    if not m:
        return genes, np.nan
    # π₀ is twice the share of genes that lie in the null's quiet half.
    low, middle, high = np.quantile(ordered, [0.25, 0.5, 0.75])
    is_quiet = d <= middle if packed.kind == "multiclass" else (d >= low) & (d <= high)
    return genes, min(1.0, 2 * float(is_quiet.mean()))


def _scores(packed: Packed, permutations: Ints, s0: float) -> tuple[Floats, Floats]:
    effect, variance = effects_and_variances(packed, permutations)
    return effect, effect / (np.sqrt(variance, out=variance) + s0)


def _permute(job: tuple[Packed, Relabellings, float, float, Floats], chunk: range) -> Floats:
    """Totals of the order statistics, the scores and maxima at each bar, and defined scores."""
    packed, permuted, s0, least_effect, bars = job
    effect, d = _scores(packed, permuted.draw(chunk), s0)
    undefined = np.isnan(d)
    large = d[~undefined & (np.abs(effect) >= least_effect)] if least_effect else None
    d[undefined] = 0
    d.sort(axis=1)
    if large is None:  # counting is quicker in order
        reaching = count_reaching(d, bars) - (bars == 0) * np.count_nonzero(undefined)
    else:
        reaching = count_reaching(large, bars)
    maxima = count_reaching(np.maximum(-d[:, :1], d[:, -1:]), bars)
    return np.stack([d.sum(axis=0), reaching, maxima, len(d) - undefined.sum(axis=0)])


def choose_s0(effect: Floats, error: Floats) -> float:
    """The percentile of `error` at which the spread of d depends least on `error`."""
    if not error.any():
        return 0.0
    order = np.argsort(error)
    effect, error = effect[order], error[order]
    edges = np.unique(np.quantile(error, np.linspace(0, 1, _WINDOWS + 1)))
    if len(error) < _LEAST_GENES or len(edges) < 3:
        return float(np.quantile(error, 0.05) or np.quantile(error[error > 0], 0.05))

    offsets = np.quantile(error, _CANDIDATES)
    offsets[0] = 0
    scores = quotient(effect, error + offsets[:, None])
    windows = np.split(scores, np.searchsorted(error, edges[1:-1], side="right"), axis=1)
    with np.errstate(invalid="ignore"):
        spreads = np.array([_median_deviation(window) for window in windows if window.size])
        variation = spreads.std(axis=0) / spreads.mean(axis=0)
    best = np.where(np.isnan(variation), np.inf, variation).argmin()
    return float(np.quantile(error[error > 0], _CANDIDATES[best]))


def _median_deviation(rows: Floats) -> Floats:
    return medians(np.abs(rows - medians(rows, 1)[:, None]), 1)
