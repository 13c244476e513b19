"""The values of chosen genes, by group."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted
from microarray.core.labels import Labels, Study, as_study
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_count
from microarray.differential.tnom import tnom
from microarray.plot.annotations import Annotations, annotation_columns, coloring
from microarray.plot.fonts import any_script
from microarray.plot.frames import (
    axes,
    bare,
    cells_of,
    is_narrow,
    legend_above,
    panels,
    room_in_inches,
)
from microarray.plot.heat_map import heatmap
from microarray.plot.sizes import gene_grid_size, grid_shape
from microarray.plot.style import (
    GUIDE,
    INK,
    called,
    group_colors,
    plain,
    told_apart,
    wrapped,
)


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
        A probe, or a symbol for its probe with the highest mean; in an array, a position.
    target : label, optional
        Among more than two groups, the one to set apart; by default the gene's best.
    names : Series, optional
        What to call each gene; by default, a Dataset's symbols.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    study = _as_study(X, y)
    places = study.matrix.places_of([name])
    values = study.matrix.values[:, places[0]]
    code = None if target is None else study.code_of(target, "target")
    split = tnom(values[:, None], study.codes, target=code).iloc[0]

    ax = axes(ax, (max(4.2, 0.6 * len(study.labels)), 4.2))
    _draw_values(ax, values, study, size=4.2)
    if not np.isnan(split["threshold"]):
        apart = f" for {plain(study.labels[split['target']], 16)}" if "target" in split else ""
        text = f"TNoM threshold{apart}: {counted(int(split['tnom']), 'error')}"
        ax.axhline(split["threshold"], linestyle="--", label=text, **GUIDE)
        legend_above(ax)
    sizes = np.bincount(study.codes[~np.isnan(values)], minlength=len(study.labels))
    ticks = [f"{wrapped(label, 16)}\n({n})" for label, n in zip(study.labels, sizes, strict=True)]
    _name_groups(ax, ticks, letters=36)
    ax.set_ylabel(plain(_titles(study.matrix, places, names)[0]))
    return ax


def gene_grid(
    X: Expression,
    y: Labels,
    genes: Any = None,
    *,
    top: int = 12,
    names: pd.Series | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A panel for each of the first genes: its values by group, with each median.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression as log2.
    y : array_like of shape (n_samples,), or a column's name
    genes : result, table or list of probes or symbols, optional
        Best first. A result, such as limma's, gives its findings. By default, the genes of `X`.
    top : int
        The most genes to show.
    names : Series, optional
        What to call each gene; by default, a Dataset's symbols.
    ax : Axes, optional
        A subplot, whose place the panels take.

    Returns
    -------
    Figure
    """
    study = _as_study(X, y, least_size=1)
    places = _first(genes, check_count(top, "top", most=100), study.matrix)
    ax, labels = axes(ax, gene_grid_size(len(places), study.labels)), study.labels
    columns = grid_shape(len(places), len(labels))[1]
    letters = 11 * room_in_inches(ax)[0] / columns - 4
    grid = _grid(ax, _titles(study.matrix, places, names), len(labels), labels * is_narrow())
    for number, (place, panel) in enumerate(zip(places, grid, strict=True)):
        _draw_values(panel, study.matrix.values[:, place], study, size=3.5)
        is_named = number + columns >= len(places) and not is_narrow()
        ticks = [wrapped(label, 18) if is_named else "" for label in told_apart(labels, 18)]
        _name_groups(panel, ticks, letters)
        if is_named and all(str(label)[:1].isdigit() for label in labels):  # such as doses
            panel.set_xlabel(plain(_title(y)), fontsize=9)
    return panel.figure.figure


@any_script
def fitted_curves(
    values: pd.DataFrame,
    x: pd.Series,
    groups: pd.Series,
    curves: Mapping[Hashable, pd.DataFrame],
    *,
    ax: Axes,
) -> Figure:
    """A panel for each gene: its values against a time or a dose, with each group's curve."""
    grid = _grid(ax, values.columns, 3, list(curves) if len(curves) > 1 else [])
    for number, panel in enumerate(grid):
        for label, color in group_colors(curves).items():
            own = (groups == label).to_numpy()
            panel.plot(x[own], values.iloc[own, number], "o", ms=3.5, c=color, alpha=0.8, mew=0)
            panel.plot(curves[label][number], color=color)
    for panel in grid[-grid_shape(len(grid), 3)[1] :]:
        panel.set_xlabel(plain(x.name), fontsize=9)
    return panel.figure.figure


def _grid(
    ax: Axes, titles: Collection[object], n_groups: int, legend: Sequence[Hashable]
) -> list[Axes]:
    """A titled panel for each gene, below a legend of any groups."""
    if legend:
        above, ax = panels(ax, 2, 1, (0, 0), height_ratios=[0.001, 1])[1][:, 0]
        legend_above(bare(above), coloring(pd.Series(legend, dtype=object)).entries)
    rows, columns = grid_shape(len(titles), n_groups)
    panel_at = cells_of(ax, rows, columns)
    grid = [panel_at(*divmod(number, columns)) for number in range(len(titles))]
    for panel, title in zip(grid, titles, strict=True):
        panel.set_title(plain(title, 22), fontsize=9 if is_narrow() else 10, y=1, pad=3)
        panel.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        panel.tick_params(labelsize=8)
    for panel in [grid[(rows - 1) // 2 * columns]] if is_narrow() else grid[::columns]:
        panel.set_ylabel("log2 expression", fontsize=8)
    return grid


def gene_heatmap(
    X: Expression,
    y: Labels,
    genes: Any = None,
    *,
    top: int = 50,
    annotations: Annotations | None = None,
    names: pd.Series | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A heat map of the first genes as z-scores, with the samples set out by group.

    Parameters
    ----------
    X, y, genes, top, names, ax
        As in `gene_grid`. Samples without a group are left out.
    annotations : optional
        Further bars above the samples, as in `heatmap`.

    Returns
    -------
    Figure
    """
    study = _as_study(X, y, least_size=1)
    places = _first(genes, check_count(top, "top"), study.matrix)
    order, samples = np.argsort(study.codes, kind="stable"), study.matrix.samples
    bars = [pd.Series([study.labels[code] for code in study.codes], name=_title(y), dtype=object)]
    further = annotation_columns(annotations, study.whole)
    bars += [column[study.labelled].reset_index(drop=True) for column in further]
    values = pd.DataFrame(study.matrix.values[:, places], samples, study.matrix.genes[places])
    return heatmap(
        values.iloc[order],
        pd.concat(bars, axis=1).set_axis(samples).iloc[order],
        samples=False,
        values="standardize",
        names=_titles(study.matrix, places, names),
        ax=ax,
    )


def _title(y: Labels) -> Hashable:
    return y if isinstance(y, str) else getattr(y, "name", None) or "group"


def _first(genes: Any, top: int, matrix: Matrix) -> Ints:
    if genes is None:
        return np.arange(len(matrix.genes))[:top]
    if callable(getattr(genes, "genes", None)):
        genes = genes.genes()
    wanted = [genes] if isinstance(genes, str) else genes
    wanted = list(wanted.index if isinstance(wanted, pd.DataFrame) else wanted)
    if not wanted:
        raise InputError("The list has no genes, so there is nothing to draw.")
    return matrix.places_of(wanted[:top])


def _titles(matrix: Matrix, places: Ints, names: pd.Series | None) -> np.ndarray:
    if names is None and matrix.symbols is not None:
        names = pd.Series(matrix.symbols, matrix.genes)
    return called(matrix.genes, names)[places]


def _draw_values(ax: Axes, values: Floats, study: Study, size: float) -> None:
    colors, medians = group_colors(study.labels), np.full(len(study.labels), np.nan)
    for place, group in enumerate(study.labels):
        own = np.sort(values[(study.codes == place) & ~np.isnan(values)])
        # Steps of the golden ratio keep neighbours in value apart, with no random numbers.
        offsets = 0.5 * ((0.5 + 0.618034 * np.arange(len(own))) % 1 - 0.5)
        ax.plot(place + offsets, own, "o", ms=size, color=colors[group], alpha=0.8, mew=0)
        if len(own):
            medians[place] = np.median(own)
    places = np.arange(len(medians))
    ax.hlines(medians, places - 0.32, places + 0.32, color=INK, linewidth=1.4)
    ax.set_xlim(-0.6, len(study.labels) - 0.4)


def _name_groups(ax: Axes, ticks: list[str], letters: float) -> None:
    """Slanted, if more than `letters` would stand side by side."""
    ax.set_xticks(range(len(ticks)), ticks)
    if len(ticks) * max(map(len, "\n".join(ticks).split("\n"))) > letters:
        flat = [tick.replace("\n", " ") for tick in ticks]
        ax.set_xticklabels(flat, rotation=45, ha="right", rotation_mode="anchor")


def _as_study(X: Expression, y: Labels, least_size: int = 2) -> Study:
    """A figure, unlike a test, may show values that were corrected with the labels."""
    return as_study(replace(as_matrix(X), processing=""), y, least_size=least_size)
