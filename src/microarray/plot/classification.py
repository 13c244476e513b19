"""Figures of classifiers and of their evaluation.

A report draws from plain tables, since a model would have its drawing process load scikit-learn.
"""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from microarray.classification.evaluation import Evaluation
from microarray.classification.roc import Roc, class_rocs
from microarray.core.errors import InputError, counted
from microarray.core.labels import Labels, per_sample
from microarray.core.matrix import as_matrix
from microarray.core.options import check_count
from microarray.plot.fonts import any_script
from microarray.plot.frames import axes, is_narrow, panels
from microarray.plot.sizes import centroids_size, confusion_size
from microarray.plot.style import HIGHLIGHT, INK, MUTED, called, group_colors, plain, wrapped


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
    genes = _centroid_model(model, tuned=False).genes_
    return centroid_bars(genes, check_count(top, "top", most=500), names, ax=ax)


@any_script
def centroid_bars(genes: pd.DataFrame, top: int, names: Any, *, ax: Axes | None) -> Figure:
    shown = genes.head(top)
    n_classes = genes.shape[1]
    figure, (row,) = panels(ax, 1, n_classes, centroids_size(n_classes, len(shown)))
    colors, reach = group_colors(genes.columns), 1.1 * shown.abs().to_numpy().max(initial=0) or 1
    for panel, (label, scores) in zip(row, shown.items(), strict=True):
        panel.barh(np.arange(len(shown)), scores, height=0.7, color=colors[label])
        panel.axvline(0, color=MUTED, linewidth=0.8)
        panel.set(xlim=(-reach, reach), ylim=(max(len(shown), 1) - 0.4, -0.6), yticks=[])
        panel.set_title(wrapped(label, 9 if is_narrow() else 18), fontsize="medium", y=1)
        panel.set_xlabel("Score")
        panel.xaxis.set_major_locator(
            MaxNLocator(2 if is_narrow() else 3, symmetric=True, integer=True)
        )
        panel.tick_params(labelsize="small")
        panel.tick_params(axis="y", length=0)
        panel.spines["left"].set_visible(False)
    row[0].set_yticks(range(len(shown)), [plain(name, 28) for name in called(shown.index, names)])
    if genes.empty:
        row[0].set_ylabel("No gene survives")
    elif len(shown) < len(genes):
        row[0].set_ylabel(f"The strongest {len(shown)} of {len(genes):,} genes")
    return figure


def threshold_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Cross-validated error against threshold, with the gene counts and the choice.

    Parameters
    ----------
    model : fitted ShrunkenCentroidsCV, or a pipeline that ends in one
    ax : Axes, optional
    """
    fitted = _centroid_model(model, tuned=True)
    return path_errors(fitted.path_, fitted.threshold_, int(fitted.support_.sum()), ax=ax)


def path_errors(path: pd.DataFrame, threshold: float, n_genes: int, *, ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.plot(path.index, path["error"], "o-", color=INK, markersize=3, label="Error", clip_on=False)
    ax.plot(path.index, path["balanced_error"], "--", color=MUTED, label="Balanced error")
    chosen = f"Chosen: {counted(n_genes, 'gene')}"
    ax.axvline(threshold, color=HIGHLIGHT, linewidth=1, label=chosen)
    highest = path[["error", "balanced_error"]].to_numpy().max()
    ax.set(xlabel="Threshold", ylabel="Cross-validated error", ylim=(0, max(0.1, 1.1 * highest)))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    marked = path.iloc[np.unique(np.linspace(0, len(path) - 1, 7).round().astype(int))]
    counts = ax.secondary_xaxis("top")
    counts.set_xticks(marked.index, [f"{n:,}" for n in marked["n_genes"]])
    counts.set_xlabel("Genes")
    ax.legend(frameon=False, fontsize="small")
    return ax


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


def roc(
    result: Evaluation | pd.DataFrame, y: Labels | None = None, *, ax: Axes | None = None
) -> Axes:
    """The ROC curve of the held-out probabilities, with its AUC and the AUC's 95% interval.

    Of more than two classes, each is set against the rest.

    Parameters
    ----------
    result : Evaluation, or DataFrame of shape (n_samples, n_classes)
    y : array_like of shape (n_samples,), optional
        The true classes of a DataFrame's samples.
    ax : Axes, optional
    """
    if isinstance(result, Evaluation):
        return roc_curves(result.roc(), result.confusion.index, ax=ax)
    if isinstance(result, pd.DataFrame) and y is not None:
        labels = per_sample(y, as_matrix(result))
        known = labels.notna().to_numpy()
        return roc_curves(class_rocs(result[known], labels[known]), result.columns, ax=ax)
    raise InputError(f"Give the result of ma.evaluate, not a {type(result).__name__}.")


@any_script
def roc_curves(
    curves: Mapping[Hashable, Roc], classes: Iterable[Hashable], *, ax: Axes | None
) -> Axes:
    ax, colors = axes(ax, (5.0, 4.6)), group_colors(classes)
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


def _centroid_model(model: Any, tuned: bool) -> Any:
    from sklearn.utils.validation import check_is_fitted

    from microarray.classification.centroids import CentroidClassifier, ShrunkenCentroidsCV
    from microarray.classification.pipelines import steps_of

    last = [model, *steps_of(model)][-1]
    if not isinstance(last, ShrunkenCentroidsCV if tuned else CentroidClassifier):
        name = "ShrunkenCentroidsCV" if tuned else "ShrunkenCentroids or ShrunkenCentroidsCV"
        raise InputError(f"This plot needs a fitted {name}, not a {type(last).__name__}.")
    check_is_fitted(last)
    return last
