"""How several lists of genes overlap."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from microarray.core.errors import InputError
from microarray.core.options import check_count
from microarray.differential.contrasts import overlaps
from microarray.differential.findings import GeneResult
from microarray.plot.fonts import any_script
from microarray.plot.frames import panels
from microarray.plot.style import HIGHLIGHT, INK, plain


@any_script
def overlap(
    results: Mapping[str, GeneResult],
    *,
    fdr: float | None = None,
    fwer: float | None = None,
    fold_change: float | None = None,
    most: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """An UpSet plot: each bar counts the genes that are in just the lists dotted below it.

    Parameters
    ----------
    results : mapping of names to per-gene results
        Such as what `limma` returns for several contrasts. All have the same genes.
    fdr, fwer, fold_change : float, optional
        As in each result's ``genes``.
    most : int
        How many of the commonest combinations to show.
    ax : Axes, optional

    Returns
    -------
    Figure
    """
    if not isinstance(results, Mapping) or not results:
        raise InputError("This figure needs a mapping of names to per-gene results.")
    table = overlaps(results, fdr, fwer, fold_change)
    member, counts = table.iloc[:, :-1].to_numpy(bool), table.iloc[:, -1].to_numpy()
    sizes, left_out = counts @ member, counts[check_count(most, "most") :].sum()
    member, counts = member[:most], counts[:most]
    n_lists, places = len(results), np.arange(len(counts))

    heights = [2.4, 0.1 + 0.22 * n_lists]
    figure, cells = panels(ax, 2, 1, (8, 0.4 + sum(heights)), height_ratios=heights, hspace=0)
    bars, dots = cells[:, 0]
    limits = -0.7, max(len(counts), 6) - 0.3
    bars.bar_label(bars.bar(places, counts, 0.7, color=HIGHLIGHT), fmt="{:,.0f}", size=8)
    bars.set(xticks=[], xlim=limits, ylabel="Genes", ylim=(0, 1.12 * counts.max(initial=1)))
    bars.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if left_out or not len(counts):
        note = f"Rarer combinations hold {left_out:,} more" if left_out else "No list has a gene"
        bars.text(1, 1, note, transform=bars.transAxes, ha="right", va="top", size=9)

    columns, rows = np.indices(member.shape)
    dots.scatter(columns, rows, s=45, c=np.where(member, INK, "#E2E2E2").ravel(), linewidths=0)
    for place, own in enumerate(member):
        dots.vlines(place, *np.flatnonzero(own)[[0, -1]], color=INK, linewidth=1.4)
    names = [f"{plain(name)} ({size:,})" for name, size in zip(results, sizes, strict=True)]
    dots.set_yticks(range(n_lists), names, size=9)
    dots.set(xticks=[], xlim=limits, ylim=(n_lists - 0.4, -0.6))
    dots.tick_params(length=0)
    dots.spines[:].set_visible(False)
    return figure
