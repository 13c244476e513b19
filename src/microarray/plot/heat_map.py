"""The clustered heat map."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from microarray.clustering.items import GENE_SCALINGS
from microarray.clustering.tree import Tree, check_tree, cluster
from microarray.core.arrays import ArrayLike, Floats, Ints
from microarray.core.errors import InputError
from microarray.core.matrix import Expression, Matrix, as_matrix
from microarray.core.options import check_choice
from microarray.plot.annotations import (
    Annotations,
    Coloring,
    annotation_columns,
    coloring,
    colors_kept,
)
from microarray.plot.frames import (
    axes,
    bare,
    cells_of,
    color_key,
    draw_cells,
    is_narrow,
    label_leaves,
    names_length,
    room_in_inches,
)
from microarray.plot.sizes import BAR_INCHES, LEGEND_INCHES, TREE_INCHES, heatmap_size
from microarray.plot.style import called, symbols_of
from microarray.plot.trees import draw_tree
from microcore.moments import split_missing

_KEY_TITLES = {"center": "Centred", "standardize": "z-score", "none": "Value"}
# More rows or columns than a figure has pixels are averaged, so that none is skipped.
_CELLS_PER_INCH = 150
_KEY_INCHES = 0.6


def heatmap(
    X: Expression,
    annotations: Annotations | None = None,
    *,
    genes: Tree | bool = True,
    samples: Tree | bool = True,
    values: str = "center",
    limit: float | None = None,
    names: pd.Series | ArrayLike | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw genes by samples, in the order of their trees.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_genes)
        Expression as logarithms. Missing cells are grey. Where there are more genes than
        pixels, neighbours in the tree are averaged.
    annotations : optional
        Bars above the samples: a column's name or several, labels, or a DataFrame.
    genes, samples : Tree or bool
        A tree from `cluster`; True for average linkage on the correlation of the values
        shown; or False to keep the order of `X`.
    values : {"center", "standardize", "none"}
        Show genes centred, as z-scores, or unchanged (for log ratios).
    limit : float, optional
        The colours run from −limit, blue, through white to +limit, red. By default they cover
        98% of the cells.
    names : Series or array_like, optional
        What to call the genes, by default a Dataset's symbols.
    ax : Axes, optional
        A subplot, whose place the panels take.

    Returns
    -------
    Figure
    """
    matrix = as_matrix(X)
    check_choice(values, "values", GENE_SCALINGS)
    if limit is not None and not 0 < limit < math.inf:
        raise InputError(f"limit must be a number above 0, not {limit!r}.")
    with colors_kept(known := annotation_columns(annotations, matrix)):
        bars = [coloring(column) for column in known]
    gene_names = _gene_names(symbols_of(X) if names is None else names, matrix)
    shown = GENE_SCALINGS[values](matrix.values.T)
    table = pd.DataFrame(shown.T, matrix.samples, matrix.genes, copy=False)
    gene_tree, rows = _arranged(genes, table, "genes")
    sample_tree, columns = _arranged(samples, table, "samples")

    ax = axes(ax, heatmap_size(len(rows), len(columns), len(bars)))
    width, height = room_in_inches(ax)
    side, top = min(TREE_INCHES, width / 6), min(TREE_INCHES, height / 6)
    if sample_tree is None:
        top = min(top, _KEY_INCHES)
    scale = 0.7 if is_narrow() else 1
    strip, legend = scale * BAR_INCHES * len(bars), scale * LEGEND_INCHES if bars else 0.01
    down = max(height - top - strip - names_length(matrix.samples, width), height / 4)
    beside = max(names_length(gene_names, down), names_length([b.title for b in bars], height))
    across = max(width - side - beside - legend, width / 4)
    panel_at = cells_of(
        ax,
        3,
        3,
        width_ratios=[side, across, legend],
        height_ratios=[top, strip or 0.01, down],
        wspace=0,
        hspace=0,
    )
    if bars:
        _draw_bars(panel_at(1, 1), bars, columns)
        draw_legend(bare(panel_at(slice(None), 2)), bars, top + strip + down)
    main = panel_at(2, 1)

    cells = _averaged(_averaged(shown[rows], down)[:, columns].T, across).T
    image = _draw_values(main, cells, shown.shape, limit)
    averaged = f", averaged in {len(cells):,} rows" if len(cells) < len(rows) else ""
    label_leaves(main.yaxis, gene_names[rows], down, "genes" + averaged)
    label_leaves(main.xaxis, matrix.samples[columns], across, "samples")
    if gene_tree is not None:
        draw_tree(bare(panel_at(2, 0)), gene_tree, sideways=True)
    if sample_tree is not None:
        draw_tree(bare(panel_at(0, 1)), sample_tree)
    _draw_key(bare(panel_at(0, 0)), image, _KEY_TITLES[values])
    return main.figure.figure


def _gene_names(names: pd.Series | ArrayLike | None, matrix: Matrix) -> np.ndarray:
    if names is not None and not isinstance(names, pd.Series):
        if np.shape(names) != matrix.genes.shape:
            raise InputError(
                f"names must hold one name for each of the {len(matrix.genes):,} genes."
            )
        names = pd.Series(np.asarray(names, object), matrix.genes)
    return called(matrix.genes, names)


def _arranged(tree: Tree | bool, table: pd.DataFrame, of: str) -> tuple[Tree | None, Ints]:
    """The tree of the genes or the samples, and their positions in its order."""
    names, others = table.axes[::-1] if of == "genes" else table.axes
    if tree is False or len(names) < 2:
        return None, np.arange(len(names))
    if tree is True:
        tree = cluster(table, of=of, metric="correlation" if len(others) > 2 else "euclidean")
    return tree, check_tree(tree).order_in(names, of)


def _averaged(rows: Floats, inches: float) -> Floats:
    """Means of consecutive rows, no more than fit. Mostly missing ones are missing."""
    most = max(1, int(inches * _CELLS_PER_INCH))
    if len(rows) <= most:
        return rows
    edges = np.linspace(0, len(rows), most + 1).round().astype(int)
    present, values = split_missing(rows)
    counts = np.add.reduceat(present, edges[:-1])
    enough = 2 * counts >= np.diff(edges)[:, None]
    return np.add.reduceat(values, edges[:-1]) / np.where(enough, counts, np.nan)


def _draw_values(ax: Axes, cells: Floats, shape: tuple[int, ...], limit: float | None) -> AxesImage:
    if limit is None:
        sizes = np.abs(cells[np.abs(cells) > 0])
        limit = float(f"{np.quantile(sizes, 0.98):.2g}") if sizes.size else 1.0
    ax.yaxis.tick_right()
    ax.yaxis.set_label_position("right")
    return draw_cells(ax, cells, "RdBu_r", (-limit, limit), shape)


def _draw_key(ax: Axes, image: AxesImage, title: str) -> None:
    place = ax.inset_axes((0, 0.5, 0.92, 0.16))
    key = color_key(image, place, orientation="horizontal", extend="both")
    limit = image.get_clim()[1]
    key.set_ticks([-limit, limit], labels=[f"−{limit:g}", f"{limit:g}"], fontsize=8)
    place.set_title(title, fontsize=8, y=1)


def _draw_bars(ax: Axes, bars: list[Coloring], columns: Ints) -> None:
    colors = np.stack([to_rgba_array(bar.colors)[columns] for bar in bars])
    ax.imshow(colors, aspect="auto", interpolation="none")
    ax.hlines(np.arange(1, len(bars)) - 0.5, -0.5, len(columns) - 0.5, "white", linewidth=1.5)
    ax.spines[:].set_visible(False)
    ax.set_xticks([])
    ax.set_yticks(range(len(bars)), [bar.title for bar in bars], fontsize=8)
    ax.yaxis.tick_right()
    ax.tick_params(length=0)


def draw_legend(ax: Axes, bars: list[Coloring], inches: float) -> None:
    """Each bar's title and colours, in as many columns as it takes to fit a height."""
    entries: list[tuple[str, str | None]] = []
    for bar in bars:
        entries += [(bar.title, None), *bar.entries] if bar.title else bar.entries
    size = 6 if is_narrow() else 8
    legend = ax.legend(
        [Patch(color=color or "none") for _, color in entries],
        [text for text, _ in entries],
        loc="upper left",
        ncols=math.ceil(len(entries) * size / 47 / inches),
        fontsize=size,
        frameon=False,
        handlelength=1,
        borderpad=0,
        labelspacing=0.4,
    )
    for text, (_, color) in zip(legend.get_texts(), entries, strict=True):
        text.set_fontweight("normal" if color else "bold")
