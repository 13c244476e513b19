"""One gene's effect in each study of a meta-analysis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from microarray.core.errors import InputError
from microarray.core.gene_names import find_genes
from microarray.differential.meta import MetaAnalysis
from microarray.plot.frames import axes
from microarray.plot.sizes import forest_size
from microarray.plot.style import GUIDE, HIGHLIGHT, INK, plain, wrapped


def forest(result: MetaAnalysis, gene: str, *, ax: Axes | None = None) -> Figure:
    """A gene's effect in each study and combined, with 95% intervals. Area shows weight."""
    (places,) = find_genes([gene], result.table.index, None)
    if not len(places) or np.isnan((row := result.table.iloc[places[0]])["effect"]):
        raise InputError(f"The gene {gene!r} was not tested: too few of the studies have it.")
    effects, variances = result.effects.iloc[places[0]], result.variances.iloc[places[0]]
    rows, weights = np.arange(n := len(effects)), 1 / (variances + row["tau2"])
    ax = axes(ax, forest_size(n))
    ax.axvline(0, **GUIDE, linestyle=":")
    ax.errorbar(effects, rows, xerr=special.ndtri(0.975) * variances**0.5, fmt="none", color=INK)
    ax.scatter(effects, rows, 70 * weights / weights.max(), INK, marker="s")
    corners = row[["ci_low", "effect", "ci_high", "effect"]].to_numpy(float)
    ax.fill(corners, n + np.array([0, 0.3, 0, -0.3]), color=HIGHLIGHT)
    names = [
        plain(name, 20) + ("\n(not measured)" * bool(np.isnan(g))) for name, g in effects.items()
    ]
    ax.set_yticks([*rows, n], [*names, "Combined"], fontsize="small")
    ax.set(ylim=(n + 0.7, -0.7), xlabel=f"Hedges' g\n{wrapped(result.direction, 30)}")
    ax.set_title(f"{plain(row.name, 20)}, q = {row['q_value']:.2g}", fontsize="medium")
    return ax.figure.figure
