"""Each sample's class probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from microarray.classification.evaluation import Evaluation
from microarray.core.errors import InputError
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import as_matrix
from microarray.core.names import label_text
from microarray.plot.frames import axes, is_narrow
from microarray.plot.style import INK, group_colors, plain, wrapped

_MOST_NAMED_SAMPLES = 40


def class_probabilities(
    result: Evaluation | pd.DataFrame, y: Labels | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each sample's class probabilities, as a stacked bar. Crosses mark wrong predictions.

    Parameters
    ----------
    result : Evaluation, or DataFrame of shape (n_samples, n_classes)
    y : array_like of shape (n_samples,), optional
        The true classes of a DataFrame's samples. Without them, samples are set out by prediction.
    ax : Axes, optional
    """
    table, called, truth = _probabilities(result, y)
    labels = (called if truth is None else truth).tolist()
    sections = np.array(["no label" if pd.isna(x) else label_text(x) for x in labels], object)
    is_own = sections[:, None] == table.columns.map(label_text).to_numpy()
    order = np.lexsort((-(table.to_numpy() * is_own).sum(axis=1), sections))
    ax, edges = axes(ax, (7.5, 3.8)), np.arange(len(table) + 1)
    colors, bottom = group_colors(table.columns), np.zeros(len(table))
    for label, column in table.iloc[order].items():
        top = bottom + column.to_numpy()
        ends = np.append(bottom, bottom[-1]), np.append(top, top[-1])
        style: dict[str, Any] = {
            "color": colors[label],
            "linewidth": 0,
            "label": wrapped(label, 24),
        }
        ax.fill_between(edges, *ends, step="post", **style)
        bottom = top
    if truth is not None:
        is_wrong = truth.notna() & (called.map(label_text) != sections)
        wrong = np.flatnonzero(is_wrong.to_numpy()[order])
        if wrong.size:
            ax.plot(
                wrong + 0.5, np.full(len(wrong), 1.03), "x", color=INK, ms=4, label="Misclassified"
            )
    ax.set(xlim=(0, len(table)), ylim=(0, 1.06), xticks=[], ylabel="Probability")
    ax.set_xlabel(f"Samples, by {'predicted' if truth is None else 'true'} class")
    if len(table) <= _MOST_NAMED_SAMPLES / (1 + is_narrow()):
        ax.vlines(edges[1:-1], 0, 1, color="white", linewidth=0.5)
        titles = [plain(name, 16) for name in table.index[order]]
        ax.set_xticks(edges[:-1] + 0.5, titles, rotation=90, fontsize="small")
    _mark_sections(ax, sections[order])
    size = 6 if is_narrow() else 8
    ax.legend(frameon=False, fontsize=size, handlelength=1, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _probabilities(
    result: Any, y: Labels | None
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None]:
    """The probabilities, the predictions and the true classes."""
    # Naming the class would load scikit-learn, which a table has no need of.
    if not isinstance(result, pd.DataFrame) and hasattr(result, "probabilities"):
        if result.probabilities is None:
            raise InputError("This classifier gives no probabilities. Plot the confusion matrix.")
        return result.probabilities, result.predictions, result.labels.astype(object)
    matrix = as_matrix(result)
    if (matrix.values < 0).any() or not np.allclose(matrix.values.sum(axis=1), 1, atol=0.02):
        raise InputError("Give probabilities, samples × classes, that add up to 1 in each row.")
    table = pd.DataFrame(matrix.values, matrix.samples, matrix.genes)
    return table, table.idxmax(axis=1), None if y is None else per_sample(y, matrix).astype(object)


def _mark_sections(ax: Axes, sections: np.ndarray[Any, Any]) -> None:
    names, starts, sizes = np.unique(sections, return_index=True, return_counts=True)
    ax.vlines(starts[1:], 0, 1.06, color=INK, linewidth=1)
    titles, middles = [plain(name, 24) for name in names], starts + sizes / 2
    letters = np.array([len(title) + 1 for title in titles])
    crowded = (
        np.diff(middles) / len(sections) * (30 if is_narrow() else 70)
        < (letters[1:] + letters[:-1]) / 2
    ).any()
    style: dict[str, Any] = {"ha": "center", "va": "bottom", "size": "small"}
    for middle, title in zip(middles, titles, strict=True):
        place, turn = (middle / len(sections), 1), 90 if crowded else 0
        ax.annotate(
            title, place, (0, 3.5), "axes fraction", "offset points", rotation=turn, **style
        )
