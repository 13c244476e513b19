"""The samples on their principal components."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from microarray.clustering import pca as principal_components
from microarray.clustering.pca import Components
from microarray.core.errors import InputError
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import Expression, as_matrix
from microarray.core.options import check_count
from microarray.plot.annotations import coloring
from microarray.plot.fonts import any_script
from microarray.plot.frames import axes
from microarray.plot.points import locate, name_points
from microarray.plot.style import PALETTE


@any_script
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
    colors, size = PALETTE[0] if key is None else key.colors, 36 if len(scores) <= 300 else 12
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
        ax.legend(
            [Line2D([], [], marker="o", linestyle="", color=color) for _, color in key.entries],
            [text for text, _ in key.entries],
            title=key.title,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            alignment="left",
            fontsize=9 if len(key.entries) <= 12 else 8,
            frameon=False,
        )
    return ax
