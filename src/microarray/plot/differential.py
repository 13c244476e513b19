"""Figures of differential expression."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from microarray.core.arrays import Bools, Floats, Ints
from microarray.core.errors import InputError, listed
from microarray.core.gene_names import find_genes
from microarray.core.options import check_count
from microarray.differential.compare import MethodComparison
from microarray.differential.findings import Contrasts, Criterion, GeneResult
from microarray.differential.sam import Sam
from microarray.plot.frames import axes, is_narrow, legend_above, panels
from microarray.plot.points import locate, name_points
from microarray.plot.style import (
    DOWN,
    GUIDE,
    HIGHLIGHT,
    INK,
    MUTED,
    UP,
    called,
    plain,
    symbols_of,
    told_apart,
    wrapped,
)

Tested = GeneResult | pd.DataFrame

_MOST_AS_VECTORS = 1000


def volcano(
    result: Tested,
    *,
    fdr: float | None = None,
    fwer: float | None = None,
    fold_change: float | None = None,
    label: int | str | Sequence[Hashable] = 12,
    names: pd.Series | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's p-value against its fold change, with the findings in two colours.

    The dashed lines are the cut-offs: no finding lies below the level one, or between the others.

    Parameters
    ----------
    result : Limma, MethodComparison, the result of `cox`, or DataFrame
        A table needs ``log2_fold_change``, ``p_value`` and ``q_value``.
    fdr, fwer, fold_change : float, optional
        The findings are those of ``result.genes`` with these.
    label : int, or list of probes or symbols
        How many of the best findings to name, as far as there is room, or which genes. A symbol
        names its most significant probe.
    names : Series, optional
        What to call each gene; by default, the result's symbols.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    table, criterion, found = _listed(result, "p_value", fdr, fwer, fold_change)
    x = table[_effect(result)].to_numpy(float)
    y = -np.log10(np.maximum(table["p_value"].to_numpy(float), np.finfo(float).tiny))
    ax, rule = axes(ax), str(criterion)
    _mark(ax, x, y, found & (x < 0), found & (x >= 0), result)
    ax.set(xlabel=_change_label(result), ylabel="−log10 p")
    ax.margins(x=0.12, y=0.1)
    if isinstance(result, MethodComparison):
        ax.set_ylabel("−log10 p (limma)")
    if found.any():
        ax.axhline(y[found].min(), linestyle="--", label=rule, **GUIDE)
    else:
        ax.plot([], [], " ", label=f"None at {rule}")
    if criterion.fold_change is not None:
        for side in (-1, 1) if _has_sign(result) else (1,):
            ax.axvline(side * np.log2(criterion.fold_change), linestyle="--", **GUIDE)
    legend_above(ax)
    # Where p-values underflow, the statistic or else the fold change tells the best apart.
    size = np.abs(table.filter(["statistic", "limma_t", "limma_f", _effect(result)]).iloc[:, 0])
    best: Ints = np.flatnonzero(found)[np.lexsort((-size.to_numpy(float)[found], -y[found]))]
    names = symbols_of(table) if names is None else names
    if is_chosen := np.iterable(label):
        best = _chosen([label] if isinstance(label, str) else list(label), table.index, names, y)
    else:
        best = best[: check_count(label, "label", least=0)]
    points = np.column_stack([x, y])
    name_points(ax, points[best], called(table.index, names)[best], points, is_chosen)
    return ax


def _chosen(genes: list[Hashable], probes: pd.Index, names: pd.Series | None, y: Floats) -> Ints:
    found = [own[~np.isnan(y[own])] for own in find_genes(genes, probes, called(probes, names))]
    if absent := [gene for gene, own in zip(genes, found, strict=True) if not len(own)]:
        raise InputError(f"No tested gene is called {listed(absent)}.")
    return pd.unique(np.array([own[y[own].argmax()] for own in found], np.intp))


def ma(
    result: Tested,
    *,
    fdr: float | None = None,
    fwer: float | None = None,
    fold_change: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's fold change against its average expression, with the findings in two colours.

    Parameters
    ----------
    result : Limma, MethodComparison or DataFrame
        A table needs ``log2_fold_change``, ``average`` and ``q_value``.
    fdr, fwer, fold_change : float, optional
        As in `volcano`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    table, _, found = _listed(result, "average", fdr, fwer, fold_change)
    ax = axes(ax)
    x, y = table[["average", _effect(result)]].to_numpy(float).T
    _mark(ax, x, y, found & (y < 0), found & (y >= 0), result)
    legend_above(ax)
    ax.axhline(0, **GUIDE)
    ax.set(xlabel="Average log2 expression", ylabel=_change_label(result))
    return ax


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
    ax.axhline(len(p) / bins, linestyle="--", label="If no gene differed", **GUIDE)
    ax.set(xlabel="p-value", ylabel="Genes", xlim=(0, 1))
    legend_above(ax)
    return ax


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
    _scatter(ax, x, y, [(table["significant"].to_numpy(), HIGHLIGHT, "Significant")])
    ax.autoscale_view()
    ax.set_autoscale_on(False)
    ax.axline((0, 0), slope=1, **GUIDE)
    if np.isfinite(result.cut):
        for side in (1,) if result.response == "multiclass" else (1, -1):
            band = f"Delta {result.delta:.3g}" if side > 0 else None
            ax.axline((0, side * result.delta), slope=1, linestyle="--", label=band, **GUIDE)
            ax.axhline(side * result.cut, color=HIGHLIGHT, linewidth=0.6, linestyle=":")
    pointing = "" if result.response == "multiclass" else f"\n({wrapped(result.direction, 40)})"
    ax.set(xlabel="Expected d", ylabel=f"Observed d{pointing}")
    legend_above(ax)
    return ax


def _table(result: Any, *columns: str) -> pd.DataFrame:
    if isinstance(result, Mapping):
        raise InputError(f"This figure shows one contrast. Choose among {listed(result)}.")
    table = result if isinstance(result, pd.DataFrame) else getattr(result, "table", pd.DataFrame())
    if "p_value" in columns and "limma_p_value" in table:
        table = table.assign(p_value=table["limma_p_value"].array)
    if lacking := [column for column in columns if column not in table]:
        raise InputError(f"This figure needs a result with {listed(lacking)}.")
    return table


def _listed(
    result: Tested, needed: str, *given: float | None
) -> tuple[pd.DataFrame, Criterion, Bools]:
    """As ``result.selection``. A bare table can only be read at a level."""
    if isinstance(result, GeneResult):
        table, criterion, found = result.selection(*given)
    else:
        criterion = Criterion().given(*given)
        if criterion.fold_change is not None:
            raise InputError("A table can't be tested for a fold change. Give the result itself.")
        table = _table(result, _effect(result), criterion.column)
        found = criterion.is_met(table)
    if isinstance(result, MethodComparison):
        table = table.assign(average=result.limma.table["average"].array)
    return _table(table, _effect(result), needed), criterion, found


def _effect(result: Any) -> str:
    others = (name for name in ("log_hazard_ratio", "log2_range") if name in _table(result))
    return next(others, "log2_fold_change")


def _change_label(result: Any) -> str:
    if _effect(result) == "log_hazard_ratio":
        return "log hazard ratio\n(above 0: higher expression, higher risk)"
    if not _has_sign(result):
        return "log2 range (highest minus lowest)"
    is_table = isinstance(result, pd.DataFrame)
    direction = result.attrs.get("direction") if is_table else getattr(result, "direction", None)
    return "log2 fold change" + (f"\n({wrapped(direction, 48)})" if direction else "")


def _has_sign(result: Any) -> bool:
    return _effect(result) != "log2_range"


def _mark(ax: Axes, x: Floats, y: Floats, down: Bools, up: Bools, result: Tested) -> None:
    sides = (
        ["Lower risk", "Higher risk"] if _effect(result) == "log_hazard_ratio" else ["Down", "Up"]
    )
    if isinstance(result, MethodComparison) and len(groups := result.sides.cat.categories) == 2:
        sides = [f"Higher in {plain(group, 24)}" for group in told_apart(groups, 24)]
    marked = [(down, DOWN, sides[0]), (up, UP, sides[1])]
    _scatter(ax, x, y, marked if _has_sign(result) else [(down | up, HIGHLIGHT, "Significant")])
    locate(ax, "genes", x, y)


def _scatter(ax: Axes, x: Floats, y: Floats, marked: list[tuple[Bools, str, str]]) -> None:
    # As pixels, thousands of points keep a vector file small.
    dense = len(x) > _MOST_AS_VECTORS
    dots: dict[str, Any] = {"linestyle": "", "marker": "o", "mew": 0, "rasterized": dense}
    size, rest = 2.5 if dense else 4, ~np.any([which for which, _, _ in marked], axis=0)
    ax.plot(x[rest], y[rest], color=MUTED, alpha=0.5, markersize=size, **dots)
    for which, color, title in marked:
        text = f"{title}: {np.count_nonzero(which):,}"
        ax.plot(x[which], y[which], color=color, alpha=0.7, ms=size + 1, label=text, **dots)


def overlap(
    results: Mapping[str, GeneResult],
    *,
    fdr: float | None = None,
    fwer: float | None = None,
    fold_change: float | None = None,
    most: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """An UpSet plot: each bar counts the genes that are in just the lists dotted below it.

    Parameters
    ----------
    results : mapping of names to per-gene results
        Such as what `limma` returns for several contrasts. All have the same genes.
    fdr, fwer, fold_change : float, optional
        As in each result's ``genes``.
    most : int
        How many of the commonest combinations to show.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    if not isinstance(results, Mapping) or not results:
        raise InputError("This figure needs a mapping of names to per-gene results.")
    table = Contrasts(dict(results)).overlap(fdr, fwer=fwer, fold_change=fold_change)
    member, counts = table.iloc[:, :-1].to_numpy(bool), table.iloc[:, -1].to_numpy()
    most = min(check_count(most, "most"), 6 if is_narrow() else most)
    sizes, left_out = counts @ member, counts[most:].sum()
    member, counts = member[:most], counts[:most]
    n_lists, places = len(results), np.arange(len(counts))

    heights = [2.4, 0.1 + 0.22 * n_lists]
    figure, cells = panels(ax, 2, 1, (8, 0.4 + sum(heights)), height_ratios=heights, hspace=0)
    bars, dots = cells[:, 0]
    limits = -0.7, max(len(counts), 6) - 0.3
    bars.bar_label(bars.bar(places, counts, 0.7, color=HIGHLIGHT), fmt="{:,.0f}", size=8)
    bars.set(xticks=[], xlim=limits, ylabel="Genes", ylim=(0, 1.12 * counts.max(initial=1)))
    bars.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if left_out or not len(counts):
        note = f"{left_out:,} in other combinations" if left_out else "No significant genes"
        bars.text(1, 1, note, transform=bars.transAxes, ha="right", va="bottom", size=9)

    columns, rows = np.indices(member.shape)
    shades = np.where(member, INK, "#E2E2E2").ravel()
    dots.scatter(columns, rows, 20 if is_narrow() else 45, shades, linewidths=0)
    for place, own in enumerate(member):
        dots.vlines(place, *np.flatnonzero(own)[[0, -1]], color=INK, linewidth=1.4)
    names = [f"{plain(name)} ({size:,})" for name, size in zip(results, sizes, strict=True)]
    dots.set_yticks(range(n_lists), names, size=9)
    dots.set(xticks=[], xlim=limits, ylim=(n_lists - 0.4, -0.6))
    dots.tick_params(length=0)
    dots.spines[:].set_visible(False)
    return figure
