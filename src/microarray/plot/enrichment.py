"""Figures of a gene-set test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from microarray.core.errors import InputError
from microarray.core.labels import Labels, as_study
from microarray.core.matrix import Expression
from microarray.enrichment.gene_set_test import GeneSetTest
from microarray.plot.frames import axes, color_key, draw_cells, is_narrow, legend_above
from microarray.plot.sizes import sets_size
from microarray.plot.style import HIGHLIGHT, INK, MUTED, wrapped

_MOST_ROWS = 100


def gene_sets(
    result: GeneSetTest, *, fdr: float = 0.05, top: int = 10, ax: Axes | None = None
) -> Figure:
    """A dot for each of the best sets: its genes' mean change, and how many they are.

    Redundant sets are left out. Where no set is significant, the best are hollow.
    """
    rows, is_found = _best(result, fdr, top)
    ax = axes(ax, sets_size(len(rows)))
    has_effect = "log2_fold_change" in rows
    x, y = rows["log2_fold_change" if has_effect else "standout"], np.arange(len(rows))
    color = HIGHLIGHT if is_found else MUTED
    ax.hlines(y, 0, x, color=MUTED, linewidth=0.8, zorder=1)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.scatter(x, y, _area(rows["n_genes"]), color if is_found else "white", edgecolors=color)
    ax.margins(x=0.08)
    _name_rows(ax, rows)
    effect = f"Mean log2 fold change, {wrapped(result.direction, 50)}"
    ax.set_xlabel(effect if has_effect else "Competitive t, against the other genes")
    for n in sorted({int(rows["n_genes"].min()), int(rows["n_genes"].max())}):
        ax.plot([], [], "o", ms=_area(n) ** 0.5, color=MUTED, label=f"{n} genes")
    legend_above(ax)
    return ax.figure.figure


def barcode(
    result: GeneSetTest,
    names: str | Sequence[str] | None = None,
    *,
    fdr: float = 0.05,
    ax: Axes | None = None,
) -> Figure:
    """Where each set's genes stand when all genes are ranked; by default, the best five sets'.

    The genes that drive a set are coloured.
    """
    if names is None:
        names = list(_best(result, fdr, 5)[0].index)
    if not (names := [names] if isinstance(names, str) else list(names)):
        raise InputError("Name at least one set.")
    z = np.sort(result.scores["z"])
    ax = axes(ax, sets_size(len(names)))
    for row, name in enumerate(names):
        genes = result.genes(name)
        colors = np.where(genes["drives"], HIGHLIGHT, MUTED).tolist()
        ax.axhspan(row - 0.38, row + 0.38, color=MUTED, alpha=0.12, linewidth=0)
        ax.vlines(np.searchsorted(z, genes["z"]) + 1, row - 0.38, row + 0.38, colors, linewidth=1)
    _name_rows(ax, result.table.loc[names])
    ax.set_xlim(-0.005 * len(z), 1.005 * len(z))
    ends = (
        "least to most different" if "differs" in set(result.table["direction"]) else "down to up"
    )
    ax.set_xlabel(f"All genes, from {ends} ({wrapped(result.direction, 40)})")
    return ax.figure.figure


def set_scores(scores: Expression, y: Labels, *, ax: Axes | None = None) -> Figure:
    """A heat map of some sets of `score_sets`, standardised, with the samples set out by group."""
    study = as_study(scores, y, least_size=1)
    table = pd.DataFrame(study.matrix.values[np.argsort(study.codes, kind="stable")])
    if table.shape[1] > _MOST_ROWS:
        raise InputError(f"At most {_MOST_ROWS} sets can be drawn. Choose some with take_genes.")
    ax = axes(ax, sets_size(table.shape[1]))
    cells = ((table - table.mean()) / table.std()).to_numpy().T
    image = draw_cells(ax, cells, "RdBu_r", (-2.5, 2.5), cells.shape)
    color_key(image, ax.inset_axes((1.02, 0, 0.025, 1)), label="Score (z)")
    ends = np.bincount(study.codes).cumsum() - 0.5
    ax.vlines(ends[:-1], -0.5, len(cells) - 0.5, color=INK, linewidth=1.5)
    middles = (ends + np.append(-0.5, ends[:-1])) / 2
    labels, turn = [wrapped(label, 14) for label in study.labels], 90 * is_narrow()
    ax.set_xticks(middles, labels, fontsize="small", rotation=turn)
    names = _names(study.matrix.genes)
    ax.set_yticks(range(len(names)), names, fontsize="small")
    ax.tick_params(length=0)
    return ax.figure.figure


def _best(result: GeneSetTest, fdr: float, most: int) -> tuple[pd.DataFrame, bool]:
    found = result.sets(fdr, top=most)
    return (result.table.head(most), False) if found.empty else (found, True)


def _name_rows(ax: Axes, rows: pd.DataFrame) -> None:
    places = np.arange(len(rows))
    ax.set_yticks(places, _names(rows.index), fontsize="small")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    for place, q in enumerate(rows["q_value"]):
        beside = ax.get_yaxis_transform()
        ax.text(
            1.01,
            place,
            f"q = {q:.{2 - is_narrow()}g}",
            transform=beside,
            va="center",
            fontsize="small",
        )


def _names(sets: pd.Index) -> list[str]:
    return [wrapped(name, 28 if is_narrow() else 48) for name in sets]


def _area(n_genes: pd.Series | int) -> pd.Series | float:
    return (4 if is_narrow() else 14) * n_genes**0.5
