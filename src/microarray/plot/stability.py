"""The consensus matrix of resampled clusterings."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from microarray.clustering.consensus import Consensus
from microarray.core.errors import InputError
from microarray.plot.cells import draw_cells
from microarray.plot.fonts import any_script
from microarray.plot.frames import axes, color_key
from microarray.plot.leaf_labels import label_leaves, room_in_inches
from microarray.plot.style import MISSING, PALETTE


@any_script
def consensus(found: Consensus, k: int, *, ax: Axes | None = None) -> Axes:
    """Draw how often each two samples fell in one of k clusters. Stable clusters are solid blocks.

    Parameters
    ----------
    found : Consensus
        From `microarray.consensus`.
    k : int
        One of the numbers of clusters that were tried.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not isinstance(found, Consensus):
        raise InputError("plot.consensus takes the result of ma.consensus.")
    sizes = found.clusters(k)["size"].to_numpy()
    order = np.lexsort((-found.stability[k].to_numpy(), found.labels[k].to_numpy()))
    ax = axes(ax, (6.5, 5.5))
    inches = min(room_in_inches(ax)) - 1.5
    shares = found.matrices[k].to_numpy()[np.ix_(order, order)]
    image = draw_cells(
        ax, shares, colormaps["Blues"].with_extremes(bad=MISSING), (0, 1), shares.shape
    )
    ax.set_aspect("equal")
    for stop, size in zip(sizes.cumsum() - 0.5, sizes, strict=True):
        ax.add_patch(Rectangle((stop, stop), -size, -size, fill=False, color=PALETTE[1]))
    for axis in ax.xaxis, ax.yaxis:
        label_leaves(axis, found.labels.index[order], inches, "samples")
    ax.spines[:].set_visible(False)
    ax.set_title(f"{k} clusters, {found.resamples:,} resamples")
    key = ax.inset_axes((1.03, 0, 0.04, 1))
    color_key(image, key, label="Share of resamples in one cluster")
    return ax
