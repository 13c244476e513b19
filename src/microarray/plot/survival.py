"""Kaplan–Meier curves."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import chdtrc

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.plot.fonts import any_script
from microarray.plot.frames import axes, panels
from microarray.plot.style import DOWN, INK, UP, called, group_colors, plain, told_apart
from microarray.stats.survival import (
    Survival,
    as_survival,
    hazard_ratio,
    log_rank_statistic,
    survival_curve,
)

_MOST_BANDS, _MOST_ROWS_AT_RISK = 4, 8
_SMALL = 8  # points


def kaplan_meier(
    X: Expression,
    y: Labels | None = None,
    *,
    time: Labels,
    event: Labels,
    event_value: Hashable | None = None,
    gene: Hashable | None = None,
    subject: Labels | None = None,
    names: pd.Series | None = None,
    note: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Survival curves with 95% bands, numbers at risk and the log-rank test's p-value.

    A tick marks a censored time. Two groups also get their hazard ratio, from a Cox model. Bands
    are drawn for up to four groups, and numbers at risk for up to eight.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
    y : array_like of shape (n_samples,), or a column's name, optional
        A curve for each group.
    time, event, event_value, subject
        As in `cox`.
    gene : label, optional
        In place of `y`: a curve for the samples above this gene's median, and one for the rest.
    names : Series, optional
        What to call the gene, as in `volcano`.
    note : str, optional
        What to write in place of the p-value and the hazard ratio; "" for nothing.
    ax : Axes, optional
    """
    if y is not None and gene is not None:
        raise InputError("Give `y` or `gene` to split the samples by, not both.")
    survival, ax = as_survival(X, time, event, subject, event_value), axes(ax, (5.4, 4.0))
    colors: dict[Hashable, str]
    title = "" if gene is None else plain(called(pd.Index([gene]), names)[0])
    if gene is not None:
        codes, colors = _halves(survival, gene), {"lower half": DOWN, "upper half": UP}
    elif y is not None:
        codes, labels = survival.groups(y)
        known = group_colors(labels) | {"low risk": DOWN, "high risk": UP}
        colors = {label: known[label] for label in labels}
    else:
        codes, colors = np.zeros(len(survival.time), dtype=np.intp), {"all": INK}
    if not (used := codes >= 0).any():
        raise InputError("No sample has both a group and a survival time.")
    present, codes = np.unique(codes[used], return_inverse=True)
    times, died = survival.time[used], survival.event[used]
    labels, shades = zip(*([*colors.items()][code] for code in present), strict=True)
    texts = [plain(text, 16) for text in told_apart(labels, 16)]
    for code, (text, color) in enumerate(zip(texts, shades, strict=True)):
        own = codes == code
        steps, shares, low, high = survival_curve(times[own], died[own])
        ax.step(steps, shares, where="post", color=color, linewidth=1.5, label=text)
        censored = np.unique(times[own & ~died])
        at = steps.searchsorted(censored, side="right") - 1
        ax.plot(censored, shares[at], "|", color=color, markersize=5, markeredgewidth=0.8)
        if len(texts) <= _MOST_BANDS:
            ax.fill_between(steps, low, high, step="post", color=color, alpha=0.13, linewidth=0)
    ax.set(xlabel=plain(survival.time_name, 48), ylabel="Survival probability", ylim=(0, 1.03))
    ax.set_xlim(0, 1.03 * times.max() or 1)
    # Above the axes, the text hides no curve.
    note = _test(times, died, codes, texts) if note is None else note
    ax.annotate(note, (0, 1), (0, 4), "axes fraction", "offset points", fontsize=_SMALL)
    ax.set_title(title, fontsize="medium", pad=8 + 1.2 * _SMALL * len(note.splitlines()))
    if len(texts) > 1:
        column = plain(y, 24) if isinstance(y, str) else None
        ax.legend(frameon=False, fontsize=_SMALL, title=column, title_fontsize=_SMALL)
    if len(texts) <= _MOST_ROWS_AT_RISK:
        _numbers_at_risk(ax, [times[codes == code] for code in range(len(texts))], texts, shades)
    return ax


def _test(time: Floats, event: Bools, codes: Ints, groups: list[str]) -> str:
    _, statistic, df = log_rank_statistic(time, event, codes, np.zeros_like(codes))
    text = f"Log-rank p = {chdtrc(df, statistic):.2g}" if df else ""
    if df and len(groups) == 2 and np.isfinite((ratio := hazard_ratio(codes, time, event)[0]).low):
        text += f"\nHazard ratio {ratio},\n{groups[1]} against {groups[0]}"
    return text


def _numbers_at_risk(ax: Axes, times: list[Floats], groups: list[str], colors: Any) -> None:
    """A row for each group below the axis, with a number under each tick."""
    end = ax.get_xlim()[1]
    ticks = [t for t in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end) if t <= end]
    ax.set_xticks(ticks)
    place: dict[str, Any] = {"textcoords": "offset points", "fontsize": _SMALL, "va": "top"}
    place["xycoords"] = ax.get_xaxis_transform(), ax.xaxis.label
    ax.annotate("At risk", (0, 0), (-14, -2), ha="right", weight="bold", **place)
    for row, (own, group, color) in enumerate(zip(times, groups, colors, strict=True), start=1):
        down = -2 - 1.3 * _SMALL * row
        ax.annotate(group, (0, 0), (-14, down), ha="right", color=color, **place)
        for tick in ticks:
            ax.annotate(f"{np.sum(own >= tick):,}", (tick, 0), (0, down), ha="center", **place)


def kaplan_meier_row(data: Dataset, *, ax: Axes, **times: Any) -> None:
    """A panel of `kaplan_meier` for each gene of `data`."""
    for place, panel in enumerate(panels(ax, 1, len(data.genes), (10.0, 4.0))[1][0]):
        one = data.take_genes([place])  # by position, since names may repeat
        any_script(kaplan_meier)(
            one, gene=one.genes.index[0], names=one.genes.get("symbol"), ax=panel, **times
        )


def _halves(survival: Survival, gene: Hashable) -> np.ndarray:
    places = survival.study.matrix.places_of([gene])
    values = pd.Series(survival.per_subject(survival.study.matrix.values[:, places])[:, 0])
    middle = values.median()
    upper = values > middle if values.max() > middle else values >= middle
    return np.where(values.isna(), -1, upper)
