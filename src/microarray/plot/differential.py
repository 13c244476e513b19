"""Figures of differential expression."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from microarray.core.arrays import Bools, Floats
from microarray.core.errors import InputError, counted, listed
from microarray.core.labels import Labels, as_study
from microarray.core.matrix import Expression
from microarray.core.options import check_count, check_fraction
from microarray.differential.compare import MethodComparison
from microarray.differential.limma import Limma
from microarray.differential.sam import Sam
from microarray.differential.tnom import tnom
from microarray.plot.fonts import any_script
from microarray.plot.style import HIGHLIGHT, INK, MUTED, axes, called, group_colors, plain, wrapped

Tested = Limma | MethodComparison | pd.DataFrame

_GUIDE: dict[str, Any] = {"color": INK, "linewidth": 0.8}


@any_script
def volcano(
    result: Tested,
    *,
    fdr: float = 0.05,
    label: int = 8,
    names: pd.Series | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's p-value against its fold change.

    Parameters
    ----------
    result : Limma, MethodComparison or DataFrame
        A table needs ``log2_fold_change``, ``p_value`` and ``q_value``.
    fdr : float
        Genes with a q-value up to this are marked, unless the result has a list of its own.
    label : int
        How many of the best marked genes to name, as far as there is room.
    names : Series, optional
        What to call each gene, such as ``dataset.genes["symbol"]``.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    table = _table(result, "log2_fold_change", "p_value", "q_value")
    x = table["log2_fold_change"].to_numpy(float)
    y = -np.log10(np.maximum(table["p_value"].to_numpy(float), np.finfo(float).tiny))
    ax = axes(ax)
    found = _mark(ax, x, y, table, result, fdr)
    ax.set(xlabel=_change_label(result), ylabel="−log10 p")
    if isinstance(result, MethodComparison):
        ax.set_ylabel("−log10 p (limma)")
    # Where p-values underflow, the statistic or else the fold change tells the best apart.
    size = np.abs(table.filter(["statistic", "limma_t", "limma_f", "log2_fold_change"]).iloc[:, 0])
    best = np.flatnonzero(found)[np.lexsort((-size.to_numpy(float)[found], -y[found]))]
    best = best[: check_count(label, "label", least=0)]
    _name_points(ax, x[best], y[best], called(table.index[best], names))
    return ax


@any_script
def ma(result: Tested, *, fdr: float = 0.05, ax: Axes | None = None) -> Axes:
    """Each gene's fold change against its average expression.

    Parameters
    ----------
    result : Limma, MethodComparison or DataFrame
        A table needs ``log2_fold_change``, ``average`` and ``q_value``.
    fdr : float
        Genes with a q-value up to this are marked, unless the result has a list of its own.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    table = _table(result, "log2_fold_change", "average", "q_value")
    ax = axes(ax)
    x, y = table[["average", "log2_fold_change"]].to_numpy(float).T
    _mark(ax, x, y, table, result, fdr)
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel="Average log2 expression", ylabel=_change_label(result))
    return ax


@any_script
def p_values(result: Any, *, bins: int = 20, ax: Axes | None = None) -> Axes:
    """A histogram of p-values: flat if no gene differs, with a peak at 0 if some do.

    Parameters
    ----------
    result : array_like, or a result or table with a ``p_value``
    bins : int
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if isinstance(result, pd.DataFrame) or hasattr(result, "table"):
        result = _table(result, "p_value")["p_value"]
    p = np.asarray(result, dtype=float).ravel()
    p = p[~np.isnan(p)]
    if ((p < 0) | (p > 1)).any():
        raise InputError("p-values lie from 0 to 1.")
    ax = axes(ax)
    bins = check_count(bins, "bins")
    ax.hist(p, bins, range=(0, 1), color=MUTED, edgecolor="white", linewidth=0.5)
    ax.axhline(len(p) / bins, linestyle="--", label="If no gene differed", **_GUIDE)
    ax.set(xlabel="p-value", ylabel="Genes", xlim=(0, 1))
    _legend(ax)
    return ax


@any_script
def sam(result: Sam, *, ax: Axes | None = None) -> Axes:
    """The SAM plot: each gene's d against what permutations expect at its rank.

    Parameters
    ----------
    result : Sam
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    table = _table(result, "expected", "statistic", "significant")
    ax = axes(ax)
    x, y = table[["expected", "statistic"]].to_numpy(float).T
    _scatter(ax, x, y, table["significant"].to_numpy(), "Significant")
    ax.autoscale_view()
    ax.set_autoscale_on(False)
    ax.axline((0, 0), slope=1, **_GUIDE)
    if np.isfinite(result.cut):
        for side in (1,) if result.response == "multiclass" else (1, -1):
            band = f"Delta {result.delta:.3g}" if side > 0 else None
            ax.axline((0, side * result.delta), slope=1, linestyle="--", label=band, **_GUIDE)
            ax.axhline(side * result.cut, color=HIGHLIGHT, linewidth=0.6, linestyle=":")
    pointing = "" if result.response == "multiclass" else f"\n({wrapped(result.direction, 40)})"
    ax.set(xlabel="Expected d", ylabel=f"Observed d{pointing}")
    _legend(ax)
    return ax


@any_script
def gene(
    X: Expression,
    y: Labels,
    name: Hashable,
    *,
    target: Hashable | None = None,
    names: pd.Series | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One gene's values by group, with each median and the TNoM threshold.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
    y : array_like of shape (n_samples,), or a column's name
    name : label
        The gene; in an array, its position.
    target : label, optional
        Among more than two groups, the one to set apart; by default the gene's best.
    names : Series, optional
        As in `volcano`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    study = as_study(X, y)
    places = np.flatnonzero(study.matrix.genes.isin([name]))
    if len(places) != 1:
        genes = listed(study.matrix.genes, 3)
        raise InputError(f"X has {counted(len(places), 'gene')} called {name!r}, among {genes}.")
    values = study.matrix.values[:, places[0]]
    code = None if target is None else study.code_of(target, "target")
    split = tnom(values[:, None], study.codes, target=code).iloc[0]

    ax, colors = axes(ax, (max(4.2, 0.6 * len(study.labels)), 4.2)), group_colors(study.labels)
    ticks = []
    for place, group in enumerate(study.labels):
        own = np.sort(values[(study.codes == place) & ~np.isnan(values)])
        # Steps of the golden ratio keep neighbours in value apart, with no random numbers.
        offsets = 0.5 * ((0.5 + 0.618034 * np.arange(len(own))) % 1 - 0.5)
        ax.scatter(place + offsets, own, s=18, color=colors[group], alpha=0.8, linewidths=0)
        if len(own):
            ax.hlines(np.median(own), place - 0.32, place + 0.32, color=INK, linewidth=1.4)
        ticks.append(f"{wrapped(group, 16)}\n({len(own)})")
    if not np.isnan(split["threshold"]):
        apart = f" for {plain(study.labels[split['target']], 16)}" if "target" in split else ""
        text = f"TNoM threshold{apart}: {counted(int(split['tnom']), 'error')}"
        ax.axhline(split["threshold"], linestyle="--", label=text, **_GUIDE)
        _legend(ax)
    ax.set_xticks(range(len(ticks)), ticks)
    if len(ticks) * max(map(len, "\n".join(ticks).split("\n"))) > 36:
        ax.set_xticklabels([tick.replace("\n", " ") for tick in ticks], rotation=45, ha="right")
    ax.set(xlim=(-0.6, len(ticks) - 0.4), ylabel=plain(called([name], names)[0]))
    return ax


def _table(result: Any, *columns: str) -> pd.DataFrame:
    table = result if isinstance(result, pd.DataFrame) else getattr(result, "table", pd.DataFrame())
    if isinstance(result, MethodComparison):
        table = table.assign(**{c: result.limma.table[c].array for c in ("p_value", "average")})
    if lacking := [column for column in columns if column not in table]:
        raise InputError(f"This figure needs a result with {listed(lacking)}.")
    return table


def _change_label(result: Tested) -> str:
    direction = (
        result.attrs.get("direction") if isinstance(result, pd.DataFrame) else result.direction
    )
    return "log2 fold change" + (f"\n({wrapped(direction, 48)})" if direction else "")


def _mark(ax: Axes, x: Floats, y: Floats, table: pd.DataFrame, result: Tested, fdr: float) -> Bools:
    level, by = check_fraction(fdr, "fdr"), ""
    if isinstance(result, MethodComparison):
        level, by = result.fdr, f" by {result.method}"
    found = table["q_value"].to_numpy(float) <= level
    _scatter(ax, x, y, found, f"FDR ≤ {level:g}{by}")
    _legend(ax)
    return found


def _scatter(ax: Axes, x: Floats, y: Floats, found: Bools, title: str) -> None:
    # As pixels, thousands of points keep a vector file small.
    dots: dict[str, Any] = {"linestyle": "", "marker": "o", "mew": 0, "rasterized": True}
    size = 2.5 if len(x) > 1000 else 4
    ax.plot(x[~found], y[~found], color=MUTED, alpha=0.5, markersize=size, **dots)
    text = f"{title}: {counted(int(found.sum()), 'gene')}"
    ax.plot(x[found], y[found], color=HIGHLIGHT, alpha=0.7, markersize=size + 1, label=text, **dots)


def _legend(ax: Axes) -> None:
    """Above the axes, where it hides no point."""
    ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9, borderpad=0
    )


def _name_points(ax: Axes, x: Floats, y: Floats, names: list[Hashable]) -> None:
    """Write each name beside its point, unless it would meet another or leave the axes."""
    ax.margins(x=0.12, y=0.06)
    ax.autoscale_view()
    spots = ax.transAxes.inverted().transform(ax.transData.transform(np.column_stack([x, y])))
    width, height = (
        0.9 * np.array(ax.bbox.size) * 72 / ax.figure.dpi
    )  # in points; the layout may shrink it
    taken = [(u - 2 / width, u + 2 / width, v) for u, v in spots]
    for point, (u, v), name in zip(zip(x, y, strict=True), spots, names, strict=True):
        text = plain(name, 18)
        length = (5.2 * len(text) + 4) / width
        for side in (1, -1) if u > 0.5 else (-1, 1):
            left, right = sorted([u + side * 3 / width, u + side * length])
            clash = any(a < right and left < b and abs(v - w) < 9 / height for a, b, w in taken)
            if not clash and left >= 0 and right <= 1:
                align = {"ha": "left" if side > 0 else "right", "va": "center", "size": 8}
                ax.annotate(text, point, (4 * side, 0), textcoords="offset points", **align)  # type: ignore[arg-type]
                taken.append((left, right, v))
                break
