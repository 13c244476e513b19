"""Figures of discovered partitions, and of the searches that found them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from microarray.core.arrays import Ints
from microarray.core.errors import InputError
from microarray.discovery.result import Discovery, followed
from microarray.plot.annotations import coloring
from microarray.plot.frames import (
    axes,
    bare,
    cells_of,
    color_key,
    draw_cells,
    is_narrow,
    label_leaves,
    legend_above,
    room_in_inches,
)
from microarray.plot.heat_map import draw_legend
from microarray.plot.sizes import MOST_MARKERS, partition_size
from microarray.plot.style import HIGHLIGHT, INK, MUTED, called, plain

_MOST_ENTRIES = 7
_STEPS = {"ascent": "Moves", "annealing": "Accepted moves", "genetic": "Generations"}


def partition(
    result: Discovery, number: int = 0, *, names: pd.Series | None = None, ax: Axes | None = None
) -> Figure:
    """A partition's best genes, under each sample's firmness and the columns that it follows.

    Parameters
    ----------
    result : what `discover` returned
    number : int
        The partition, from 0.
    names : Series, optional
        What to call each gene, such as its symbol, indexed by gene.
    ax : Axes, optional
        A subplot, which the panels replace.
    """
    markers = _markers(_checked(result), number)
    labels, firmness = result.labels[number].to_numpy(), result.firmness[number].to_numpy()
    order = np.lexsort((np.where(labels == 0, -firmness, firmness), labels))
    bars = [coloring(column.iloc[order], _MOST_ENTRIES) for column in followed(result, number)]
    markers = markers.iloc[order]

    ax = axes(ax, partition_size(markers.shape[1], len(bars)))
    width, height = room_in_inches(ax)
    top_inches, bar_inches, rest = (0.3, 0.12, 1.1) if is_narrow() else (0.65, 0.2, 2.2)
    heights = [
        top_inches,
        *[bar_inches] * len(bars),
        max(height - rest - bar_inches * len(bars), 1),
    ]
    panel_at = cells_of(
        ax, len(heights), 2, height_ratios=heights, width_ratios=[max(width - 2, 1), 1.1]
    )
    top, *strips, main = (panel_at(row, 0) for row in range(len(heights)))
    _draw_firmness(top, labels[order], firmness[order])
    top.set_title(_title(result, number), loc="left", fontsize=11, pad=16, y=1)
    for strip, bar in zip(strips, bars, strict=True):
        strip.imshow([[to_rgb(color) for color in bar.colors]], aspect="auto", interpolation="none")
        strip.set(xticks=[], yticks=[0], yticklabels=[bar.title])
        strip.tick_params(length=0, labelsize=9)

    z = ((markers - markers.mean()) / markers.std()).to_numpy().T
    image = draw_cells(main, z, "RdBu_r", (-2.5, 2.5), z.shape)
    label_leaves(main.yaxis, called(markers.columns, names), heights[-1], "genes")
    label_leaves(main.xaxis, markers.index, 0.7 * width, "samples")
    for panel in *strips, main:
        panel.spines[:].set_visible(False)
        for edge in np.flatnonzero(np.diff(labels[order])):
            panel.axvline(edge + 0.5, color=INK, linewidth=1.2)

    beside = bare(panel_at(-1, 1))
    scale = beside.inset_axes((0, 0.02, 0.9, 0.03))
    color_key(image, scale, orientation="horizontal", ticks=[-2, 0, 2])
    scale.set_xlabel("z-score", fontsize=8)
    scale.tick_params(labelsize=8)
    if bars:
        draw_legend(beside, bars, heights[-1] - 0.4)
    return main.figure.figure


def search(result: Discovery, number: int = 0, *, ax: Axes | None = None) -> Axes:
    """The score over time on the way to a partition, and to the other local optima of its round.

    Parameters
    ----------
    result : what `discover` returned
    number : int
        The partition, from 0. The search for a later one goes on from the earlier local optima.
    ax : Axes, optional
    """
    evidence = _checked(result).evidence_for(number)
    ax = axes(ax)
    paths = [np.column_stack([np.arange(len(trace)), trace]) for trace in evidence.rivals]
    if paths:
        ax.add_collection(LineCollection(paths, colors=MUTED, linewidths=0.6, alpha=0.5))
        ends = np.array([path[-1] for path in paths])
        ax.plot(*ends.T, ".", color=MUTED, markersize=4, label="Other local optima")
    own = f"Partition {number}"
    ax.plot(evidence.trace, "o-", color=HIGHLIGHT, linewidth=2, markevery=[-1], label=own)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel=_STEPS[result.search], ylabel="Score (surprise)")
    legend_above(ax)
    return ax


def _checked(result: Discovery) -> Discovery:
    if not isinstance(result, Discovery):
        raise InputError(f"This plots what ma.discover returns, not {type(result).__name__}.")
    return result


def _markers(result: Discovery, number: int) -> pd.DataFrame:
    """The best genes, grouped by the class that they are highest in."""
    evidence = result.evidence_for(number)
    return evidence.markers.iloc[
        :, np.argsort(evidence.marker_classes[:MOST_MARKERS], kind="stable")
    ]


def _title(result: Discovery, number: int) -> str:
    row = result.table.iloc[number]
    tested = "not tested" if np.isnan(row["p_value"]) else f"p = {row['p_value']:.2g}"
    if number >= result.n_significant and not np.isnan(row["p_value"]):
        tested += ", not significant"
    return f"Partition {number}: {plain(row['sizes'])} samples, {tested}"


def _draw_firmness(ax: Axes, labels: Ints, firmness: np.ndarray) -> None:
    """Classes are grey, so that no colour of a known group comes to mean something else."""
    for code in np.unique(labels):
        places = np.flatnonzero(labels == code)
        edges = np.append(places, places[-1] + 1) - 0.5
        shade = (MUTED, "#555555")[code % 2]
        heights = np.nan_to_num(firmness[np.append(places, places[-1])])
        ax.fill_between(edges, heights, step="post", color=shade, linewidth=0)
        name = f"class {code}" if len(places) > len(labels) / 10 else str(code)
        ax.text(places.mean(), 1.03, name, ha="center", va="bottom", fontsize=9)
    ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=(0, 1), xticks=[], yticks=[0, 0.5, 1])
    ax.set_ylabel("Firmness", fontsize=9)
    ax.tick_params(labelsize=8)
