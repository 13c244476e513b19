"""Kaplan–Meier curves."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.core.labels import Labels
from microarray.core.matrix import Expression
from microarray.plot.fonts import any_script
from microarray.plot.frames import axes, panels
from microarray.plot.style import INK, MUTED, called, group_colors, plain
from microarray.stats.survival import Survival, as_survival, survival_curve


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
    ax: Axes | None = None,
) -> Axes:
    """The share still without the event over time. A tick marks a censored time.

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
    ax : Axes, optional
    """
    if y is not None and gene is not None:
        raise InputError("Give `y` or `gene` to split the samples by, not both.")
    survival, ax = as_survival(X, time, event, subject, event_value), axes(ax, (5.4, 4.0))
    colors: dict[Hashable, str]
    if gene is not None:
        codes, colors = _halves(survival, gene), {"lower half": MUTED, "upper half": INK}
        ax.set_title(plain(called(pd.Index([gene]), names)[0]), fontsize="medium")
    elif y is not None:
        codes, labels = survival.groups(y)
        known = group_colors(labels)
        colors = {label: known[label] for label in labels}
    else:
        codes, colors = np.zeros(len(survival.time), dtype=np.intp), {"all": INK}
    for code, (label, color) in enumerate(colors.items()):
        times, died = survival.time[codes == code], survival.event[codes == code]
        if not len(times):
            continue
        steps, shares = survival_curve(times, died)
        text = f"{plain(label, 24)} ({died.sum():,} of {len(times):,})"
        ax.step(steps, shares, where="post", color=color, linewidth=1.5, label=text)
        censored = np.unique(times[~died])
        at = steps.searchsorted(censored, side="right") - 1
        ax.plot(censored, shares[at], "|", color=color, markersize=5, markeredgewidth=0.8)
    ax.set(xlabel=plain(survival.time_name), ylabel="Survival probability", ylim=(0, 1.03))
    ax.set_xlim(left=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize="small", title="Events", title_fontsize="small")
    return ax


def kaplan_meier_row(data: Dataset, *, ax: Axes, **times: Any) -> None:
    """A panel of `kaplan_meier` for each gene of `data`."""
    for place, panel in enumerate(panels(ax, 1, len(data.genes), (10.0, 3.4))[1][0]):
        one = data.take_genes([place])  # by position, since names may repeat
        any_script(kaplan_meier)(
            one, gene=one.genes.index[0], names=one.genes.get("symbol"), ax=panel, **times
        )
        panel.label_outer()


def _halves(survival: Survival, gene: Hashable) -> np.ndarray:
    places = survival.study.matrix.places_of([gene])
    values = pd.Series(survival.per_subject(survival.study.matrix.values[:, places])[:, 0])
    middle = values.median()
    upper = values > middle if values.max() > middle else values >= middle
    return np.where(values.isna(), -1, upper)
