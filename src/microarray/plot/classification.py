"""Figures of classifiers and of their evaluation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.utils.validation import check_is_fitted

from microarray.classification.centroids import CentroidClassifier, ShrunkenCentroidsCV
from microarray.classification.evaluate import Evaluation
from microarray.classification.pipelines import steps_of
from microarray.core.errors import InputError, counted
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import as_matrix
from microarray.core.options import check_count
from microarray.plot.fonts import any_script
from microarray.plot.frames import axes, panels
from microarray.plot.sizes import centroids_size, confusion_size
from microarray.plot.style import HIGHLIGHT, INK, MUTED, called, group_colors, plain, wrapped

_MOST_NAMED_SAMPLES = 40


@any_script
def centroids(
    model: Any,
    *,
    top: int = 30,
    names: Mapping[Any, Any] | pd.Series | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The shrunken centroids: each class's score for the strongest surviving genes.

    Parameters
    ----------
    model : fitted ShrunkenCentroids or ShrunkenCentroidsCV, or a pipeline that ends in one
    top : int
        The most genes to show.
    names : mapping or Series, optional
        What to call the genes, such as their symbols.
    ax : Axes, optional
        Its place is divided among the classes.
    """
    fitted = _last_step(model, CentroidClassifier, "ShrunkenCentroids or ShrunkenCentroidsCV")
    genes = fitted.genes_
    shown = genes.head(check_count(top, "top", most=500))
    n_classes = genes.shape[1]
    figure, (row,) = panels(ax, 1, n_classes, centroids_size(n_classes, len(shown)))
    colors, reach = group_colors(genes.columns), 1.1 * shown.abs().to_numpy().max(initial=0) or 1
    for panel, (label, scores) in zip(row, shown.items(), strict=True):
        panel.barh(np.arange(len(shown)), scores, height=0.7, color=colors[label])
        panel.axvline(0, color=MUTED, linewidth=0.8)
        panel.set(xlim=(-reach, reach), ylim=(max(len(shown), 1) - 0.4, -0.6), yticks=[])
        panel.set_title(wrapped(label, 18), fontsize="medium", y=1)
        panel.set_xlabel("Score")
        panel.xaxis.set_major_locator(MaxNLocator(3, symmetric=True, prune="both"))
        panel.tick_params(labelsize="small")
        panel.tick_params(axis="y", length=0)
        panel.spines["left"].set_visible(False)
    row[0].set_yticks(range(len(shown)), [plain(name, 28) for name in called(shown.index, names)])
    if genes.empty:
        row[0].set_ylabel("No gene survives")
    elif len(shown) < len(genes):
        row[0].set_ylabel(f"The strongest {len(shown)} of {len(genes):,} genes")
    return figure


@any_script
def threshold_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Cross-validated error against threshold, with the gene counts and the choice.

    Parameters
    ----------
    model : fitted ShrunkenCentroidsCV, or a pipeline that ends in one
    ax : Axes, optional
    """
    fitted = _last_step(model, ShrunkenCentroidsCV, "ShrunkenCentroidsCV")
    path, ax = fitted.path_, axes(ax)
    ax.plot(path.index, path["error"], "o-", color=INK, markersize=3, label="Error", clip_on=False)
    ax.plot(path.index, path["balanced_error"], "--", color=MUTED, label="Balanced error")
    chosen = f"Chosen: {counted(int(fitted.support_.sum()), 'gene')}"
    ax.axvline(fitted.threshold_, color=HIGHLIGHT, linewidth=1, label=chosen)
    highest = path[["error", "balanced_error"]].to_numpy().max()
    ax.set(xlabel="Threshold", ylabel="Cross-validated error", ylim=(0, max(0.1, 1.1 * highest)))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    marked = path.iloc[np.unique(np.linspace(0, len(path) - 1, 7).round().astype(int))]
    counts = ax.secondary_xaxis("top")
    counts.set_xticks(marked.index, [f"{n:,}" for n in marked["n_genes"]])
    counts.set_xlabel("Genes")
    ax.legend(frameon=False, fontsize="small")
    return ax


@any_script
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
    sections = (called if truth is None else truth.fillna("no label")).astype(str).to_numpy()
    is_own = sections[:, None] == table.columns.map(str).to_numpy()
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
        wrong = np.flatnonzero((truth.notna() & (called.astype(str) != sections)).to_numpy()[order])
        if wrong.size:
            ax.plot(wrong + 0.5, np.full(len(wrong), 1.03), "x", color=INK, ms=4, label="Wrong")
    ax.set(xlim=(0, len(table)), ylim=(0, 1.06), xticks=[], ylabel="Probability")
    ax.set_xlabel(f"Samples, by {'predicted' if truth is None else 'true'} class")
    if len(table) <= _MOST_NAMED_SAMPLES:
        ax.vlines(edges[1:-1], 0, 1, color="white", linewidth=0.5)
        titles = [plain(name, 16) for name in table.index[order]]
        ax.set_xticks(edges[:-1] + 0.5, titles, rotation=90, fontsize="small")
    _mark_sections(ax, sections[order])
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


@any_script
def confusion(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix: counts, shaded by their share of the true class.

    Parameters
    ----------
    result : Evaluation
    ax : Axes, optional
    """
    if not isinstance(result, Evaluation):
        raise InputError(f"Give the result of ma.evaluate, not a {type(result).__name__}.")
    counts = result.confusion.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = axes(ax, confusion_size(len(counts)))
    ax.imshow(shares, cmap="Purples", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if shares[row, column] > 0.6 else INK if count else MUTED
        ax.text(column, row, f"{count:,}", ha="center", va="center", color=color)
    titles = [wrapped(label, 18) for label in result.confusion.index]
    crowded = max(map(len, titles)) * len(titles) > 24
    turn, side = (45, "right") if crowded else (0, "center")
    ax.set_xticks(range(len(titles)), titles, rotation=turn, ha=side, rotation_mode="anchor")
    ax.set_yticks(range(len(titles)), titles)
    repeated = f", over {result.repeats} repeats" if result.repeats > 1 else ""
    ax.set(xlabel=f"Predicted class{repeated}", ylabel="True class")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


@any_script
def roc(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The ROC curve of the held-out probabilities, with its AUC and the AUC's 95% interval.

    Of more than two classes, each is set against the rest.

    Parameters
    ----------
    result : Evaluation
    ax : Axes, optional
    """
    if not isinstance(result, Evaluation):
        raise InputError(f"Give the result of ma.evaluate, not a {type(result).__name__}.")
    curves, colors = result.roc(), group_colors(result.confusion.index)
    ax = axes(ax, (5.0, 4.6))
    ax.plot([0, 1], [0, 1], linestyle=":", color=MUTED, linewidth=1)
    for label, curve in curves.items():
        text = f"{plain(label, 18)}: {curve.auc:.2f} ({curve.low:.2f} to {curve.high:.2f})"
        rates = curve.false_positive_rate, curve.true_positive_rate
        ax.plot(*rates, color=colors[label], linewidth=1.8, label=text)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set(
        xlabel="False positive rate (1 − specificity)", ylabel="True positive rate (sensitivity)"
    )
    ax.legend(title="AUC (95% interval)", loc="lower right", frameon=False, fontsize="small")
    return ax


def _last_step(model: Any, kind: type, name: str) -> Any:
    last = [model, *steps_of(model)][-1]
    if not isinstance(last, kind):
        raise InputError(f"This plot needs a fitted {name}, not a {type(last).__name__}.")
    check_is_fitted(last)
    return last


def _probabilities(
    result: Evaluation | pd.DataFrame, y: Labels | None
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None]:
    """The probabilities, the predictions and the true classes."""
    if isinstance(result, Evaluation):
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
    # About 70 letters fit across the axes.
    letters = np.array([len(title) + 1 for title in titles])
    crowded = (np.diff(middles) / len(sections) * 70 < (letters[1:] + letters[:-1]) / 2).any()
    style: dict[str, Any] = {"ha": "center", "va": "bottom", "size": "small"}
    for middle, title in zip(middles, titles, strict=True):
        place, turn = (middle / len(sections), 1), 90 if crowded else 0
        ax.annotate(
            title, place, (0, 3.5), "axes fraction", "offset points", rotation=turn, **style
        )
