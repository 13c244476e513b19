"""Each cluster's profile, for k-means and for a self-organising map."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from microarray.clustering.kmeans import KMeans
from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError, counted
from microarray.core.labels import Labels
from microarray.core.matrix import as_matrix
from microarray.plot.annotations import by_group
from microarray.plot.frames import axes, bare, label_leaves, legend_above, panels, room_in_inches
from microarray.plot.sizes import MOST_PANELS, profiles_size, square_grid
from microarray.plot.style import INK, MUTED

if TYPE_CHECKING:
    from microarray.clustering.som import SOM


class _Profiles(NamedTuple):
    means: Floats
    deviations: Floats
    sizes: Ints
    columns: pd.Index
    noun: str  # of the columns
    units: str
    shape: tuple[int, int]
    is_hexagonal: bool


def profiles(found: "KMeans | SOM", y: Labels | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw each cluster's mean, with a band of one standard deviation.

    Parameters
    ----------
    found : the result of `kmeans`, or a fitted `SOM`
        A map's panels lie as its units do. A panel's title is its number and its size.
    y : array_like of shape (n_columns,), optional
        For clusters of genes: the samples' groups. Samples are then sorted and coloured by it.
    ax : Axes, optional
        A subplot, whose place the panels take.

    Returns
    -------
    Figure
    """
    shown = _profiles_of(found)
    (rows, columns), n = shown.shape, len(shown.columns)
    order, key = by_group(y, as_matrix(pd.DataFrame(0.0, shown.columns, [0])))
    ax = axes(ax, profiles_size(shown.shape, n))
    width = room_in_inches(ax)[0] / columns
    figure, grid = panels(ax, 2, 1, (0, 0), height_ratios=[0.001, 1])  # the legend and the grid
    place = grid[1, 0].get_subplotspec()
    grid[1, 0].remove()
    cells = place.subgridspec(rows, 2 * columns + shown.is_hexagonal, wspace=0.02, hspace=0.02)
    spread = np.nan_to_num(shown.deviations)
    low, high = np.nanmin(shown.means - spread), np.nanmax(shown.means + spread)
    margin = 0.05 * (high - low) or 1.0
    for unit, size in enumerate(shown.sizes):
        row, column = divmod(unit, columns)
        start = 2 * column + row % 2 * shown.is_hexagonal
        panel = axes(grid[0, 0].figure.add_subplot(cells[row, start : start + 2]))
        _draw_profile(panel, shown.means[unit, order], spread[unit, order], key and key.colors)
        panel.set(xlim=(-0.5, n - 0.5), ylim=(low - margin, high + margin), xticks=[])
        panel.set_title(f"{unit}: n = {size:,}", fontsize=9 if width > 1.5 else 7, pad=2, y=1)
        panel.yaxis.set_major_locator(MaxNLocator(3))
        panel.tick_params(labelsize=8, labelleft=start == 0, left=start == 0)
        if unit + columns >= len(shown.sizes) and 0.12 * n < width - 0.5:
            label_leaves(panel.xaxis, shown.columns[order], width - 0.5, shown.noun)
    caption = f"{shown.units} (mean ± SD) across {counted(n, shown.noun)}"
    legend_above(bare(grid[0, 0]), key.entries if key else (), caption)
    return figure


def _profiles_of(found: "KMeans | SOM") -> _Profiles:
    if isinstance(found, KMeans):
        shown = _Profiles(
            found.centroids.to_numpy(),
            found.deviations.to_numpy(),
            found.sizes.to_numpy(),
            found.centroids.columns,
            "sample" if found.of == "genes" else "gene",
            "Standardised expression" if found.metric == "correlation" else "Expression",
            square_grid(found.k),
            is_hexagonal=False,
        )
    elif hasattr(found, "positions_"):
        shown = _Profiles(
            found.means_,
            found.deviations_,
            np.bincount(found.labels_, minlength=len(found.means_)),
            pd.Index(getattr(found, "feature_names_in_", range(found.n_features_in_))),
            "column",
            "Value",
            found.shape,
            found.topology == "hexagonal",
        )
    else:
        raise InputError("plot.profiles takes the result of ma.kmeans, or a fitted ma.SOM.")
    if len(shown.sizes) > MOST_PANELS:
        raise InputError(f"{len(shown.sizes):,} clusters are too many to draw; {MOST_PANELS} fit.")
    return shown


def _draw_profile(ax: Axes, means: Floats, spread: Floats, colors: list[str] | None) -> None:
    x = np.arange(len(means))
    if colors is None:
        ax.fill_between(x, means - spread, means + spread, color=MUTED, alpha=0.45, linewidth=0)
    else:
        starts = [0, *(k for k in x[1:] if colors[k] != colors[k - 1])]
        for start, stop in zip(starts, [*starts[1:], len(x)], strict=True):
            ax.axvspan(start - 0.5, stop - 0.5, color=colors[start], alpha=0.25, linewidth=0)
        ax.fill_between(x, means - spread, means + spread, color=INK, alpha=0.2, linewidth=0)
    ax.plot(x, means, color=INK, linewidth=1.2 if len(x) <= 40 else 0.7)
