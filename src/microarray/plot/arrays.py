"""Each array's distribution."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_choice
from microarray.plot.annotations import coloring
from microarray.plot.fonts import any_script
from microarray.plot.frames import axes
from microarray.plot.leaf_labels import label_leaves, room_in_inches
from microarray.plot.style import INK, MUTED
from microarray.preprocessing.quality import MOST_NUSE, array_quality

_MEASURES = {"expression": "Log expression", "rle": "RLE (log2)", "nuse": "NUSE"}


@any_script
def distributions(
    X: Expression, y: Labels | None = None, *, measure: str = "expression", ax: Axes | None = None
) -> Axes:
    """A box for each array: its median, quartiles, and 5th and 95th percentiles.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression as logarithms. Arrays that `array_quality` flags get a mark.
    y : array_like of shape (n_samples,), or a column's name, optional
        Groups to sort and colour the arrays by.
    measure : {"expression", "rle", "nuse"}
        What the boxes show. The last two are of a `Dataset` that was read from CEL files.
    ax : Axes, optional
    """
    matrix = as_matrix(X)
    table, key = array_quality(X), None
    if check_choice(measure, "measure", _MEASURES) != "expression":
        if not isinstance(X, Dataset) or X.scans is None:
            raise InputError(f"{measure.upper()} needs a Dataset that was read from CEL files.")
        table = table.assign(**getattr(X.scans, measure).reindex(table.index))
    if y is not None:
        groups = per_sample(y, matrix)
        order = np.argsort(pd.factorize(groups, sort=True, use_na_sentinel=False)[0], kind="stable")
        table, key = table.iloc[order], coloring(groups.iloc[order])
    ax, x = axes(ax, (10, 4)), np.arange(len(table))
    colors = MUTED if key is None else key.colors
    ax.vlines(x, table["p5"], table["p95"], colors=colors, linewidth=0.8)
    sides = x[:, None] + [-0.375, 0.375, 0.375, -0.375]
    corners = np.stack([sides, table[["p25", "p25", "p75", "p75"]].to_numpy(float)], axis=-1)
    ax.add_collection(PolyCollection(list(corners), facecolors=colors, linewidths=0, zorder=1))
    ax.hlines(table["median"], x - 0.375, x + 0.375, colors=INK, linewidth=1.4)
    ax.set(xlim=(-0.7, len(table) - 0.3), ylabel=_MEASURES[measure])
    if measure != "expression":
        ax.axhline(MOST_NUSE if measure == "nuse" else 0, color=INK, linewidth=0.6, linestyle="--")
    label_leaves(ax.xaxis, table.index, room_in_inches(ax)[0] - 0.7, "samples")

    entries = [] if key is None else key.entries
    handles: list[Patch | Line2D] = [Patch(color=color) for _, color in entries]
    texts = [text for text, _ in entries]
    if (flagged := (table["outlying"] != "").to_numpy()).any():
        top = table["p95"].max() + 0.05 * (table["p95"].max() - table["p5"].min())
        handles += ax.plot(x[flagged], np.full(flagged.sum(), top), "v", color=INK, markersize=5)
        texts.append("Outlying")
    if handles:
        ax.legend(
            handles,
            texts,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=5,
            frameon=False,
            fontsize=9,
        )
    return ax
