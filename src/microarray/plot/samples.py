"""The samples at a glance: each one's distribution, and their principal components."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from microarray.clustering import pca as principal_components
from microarray.clustering.pca import Components
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_choice, check_count
from microarray.plot.annotations import by_group, coloring
from microarray.plot.frames import axes, is_narrow, label_leaves, legend_above, room_in_inches
from microarray.plot.points import locate, name_points
from microarray.plot.style import INK, MUTED, PALETTE
from microarray.preprocessing.quality import MOST_NUSE, array_quality

_MEASURES = {"expression": "log2 expression", "rle": "RLE (log2)", "nuse": "NUSE"}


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
    table = array_quality(X)
    if check_choice(measure, "measure", _MEASURES) != "expression":
        if not isinstance(X, Dataset) or X.scans is None:
            raise InputError(f"{measure.upper()} needs a Dataset that was read from CEL files.")
        table = table.assign(**getattr(X.scans, measure).reindex(table.index))
    return boxes(table, None if y is None else per_sample(y, as_matrix(X)), measure, ax=ax)


def boxes(table: pd.DataFrame, y: Labels | None, measure: str, *, ax: Axes | None = None) -> Axes:
    """`distributions` from the table of `array_quality`, which is far smaller than the matrix."""
    order, key = by_group(y, as_matrix(table[["median"]]))
    table = table.iloc[order]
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

    if (flagged := (table["outlying"] != "").to_numpy()).any():
        top = table["p95"].max() + 0.05 * (table["p95"].max() - table["p5"].min())
        ax.plot(x[flagged], np.full(flagged.sum(), top), "v", color=INK, ms=5, label="Outlying")
    legend_above(ax, key.entries if key else ())
    return ax


def pca(
    X: Expression | Components,
    y: Labels | None = None,
    *,
    components: tuple[int, int] = (1, 2),
    label: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the samples on two principal components.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes), or the result of `microarray.pca`
        Expression as logarithms. Missing values are allowed.
    y : array_like of shape (n_samples,), or a column's name, optional
        Groups or a measurement to colour by. Samples without a value are grey.
    components : (int, int)
        Which components to show, counting from 1. One that the data lack is drawn as 0.
    label : int, optional
        How many samples to name, the outermost first, as far as there is room. By default all
        of up to 30 samples, and 10 of more.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if np.shape(components) != (2,):
        raise InputError(f"components must be two numbers, such as (1, 2), not {components!r}.")
    last = max(check_count(number, "Each of components") for number in components)
    if isinstance(X, Components):
        found, matrix = X, as_matrix(X.scores)
    else:
        matrix = as_matrix(X)
        found = principal_components.pca(matrix, last)
    if last > max(2, len(found.explained)):
        raise InputError(f"There is no PC{last}: the last is {found.explained.index[-1]}.")
    column = None if y is None else per_sample(y, matrix)
    key = None if column is None else coloring(column)
    titles = [f"PC{number}" for number in components]
    scores = found.scores.reindex(columns=titles, fill_value=0.0).to_numpy()

    ax = axes(ax)
    colors, size = (
        PALETTE[0] if key is None else key.colors,
        12 if len(scores) > 300 or is_narrow() else 36,
    )
    ax.scatter(scores[:, 0], scores[:, 1], s=size, c=colors, edgecolors="white", linewidths=0.4)
    x_label, y_label = (f"{t} ({found.explained.get(t, 0):.1%} of variance)" for t in titles)
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.margins(0.1)
    if label is None:
        label = len(scores) if len(scores) <= 30 else 10
    outermost = np.argsort(-np.hypot(*scores.T), kind="stable")[: check_count(label, "label", 0)]
    name_points(ax, scores[outermost], matrix.samples[outermost], scores)
    names = [str(name) for name in matrix.samples]
    if column is not None:
        names = [
            f"{n}\n{'missing' if pd.isna(v) else v}" for n, v in zip(names, column, strict=True)
        ]
    locate(ax, "samples", scores[:, 0], scores[:, 1], names)
    if key is not None:
        legend_above(ax, key.entries, key.title)
    return ax
