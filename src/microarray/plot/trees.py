"""Dendrograms, drawn without recursion, and how stable their clusters are."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle

from microarray.clustering.consensus import Consensus
from microarray.clustering.tree import Tree, check_tree, leftmost_places
from microarray.core.arrays import Floats, Ints
from microarray.core.errors import InputError
from microarray.plot.frames import axes, color_key, draw_cells, label_leaves, room_in_inches
from microarray.plot.sizes import dendrogram_size
from microarray.plot.style import INK, PALETTE

# Merges that span less of the width than this would only print as a black band.
_FINEST_SHARE = 1 / 400


def dendrogram(
    tree: Tree, *, k: int | None = None, height: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a tree. Leaves are named where the names fit.

    Parameters
    ----------
    tree : Tree
        From `cluster`. In a large tree, branches too narrow to see are drawn as one pale line.
    k, height : optional
        Colour the clusters of this cut.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    n = len(check_tree(tree).names)
    labels = None if k is None and height is None else tree.cut(k, height=height).to_numpy()
    ax = axes(ax, dendrogram_size(n))
    draw_tree(ax, tree, labels=labels)
    ax.spines["bottom"].set_visible(False)
    ax.set_ylabel(f"{tree.method.capitalize()} linkage, {tree.metric} distance")
    label_leaves(ax.xaxis, tree.leaves, room_in_inches(ax)[0] - 0.8, tree.of)
    return ax


def draw_tree(ax: Axes, tree: Tree, *, sideways: bool = False, labels: Ints | None = None) -> None:
    """Leaves lie at 0, 1, ...: along the bottom or, `sideways`, down the right side."""
    n, top = len(tree.names), 1.02 * tree.linkage[-1, 2] or 1.0
    is_drawn = np.r_[np.zeros(n, bool), tree.linkage[:, 3] > n * _FINEST_SHARE]
    places = _node_places(tree.linkage)
    heights = np.where(is_drawn, np.r_[np.zeros(n), tree.linkage[:, 2]], 0)
    nodes = np.flatnonzero(is_drawn)
    children = tree.linkage[nodes - n, :2].astype(int)
    x, y = places[children], heights[children]
    # Each branch goes up from a child, and then across to its parent.
    across = np.stack([x, x, np.broadcast_to(places[nodes, None], x.shape)], axis=-1)
    level = np.broadcast_to(heights[nodes, None], y.shape)
    up = np.stack([y, level, level], axis=-1)
    branches = np.stack([up, across] if sideways else [across, up], axis=-1).reshape(-1, 3, 2)
    ends = children.ravel()
    colors = to_rgba_array([INK] * len(ends) if labels is None else _colors(tree, labels, ends))
    colors[~is_drawn[ends] & (n * _FINEST_SHARE > 1), 3] = 0.25  # so that the trunk stands out
    width = 1.0 if n <= 60 else 0.7 if n <= 200 else 0.4
    ax.add_collection(LineCollection(list(branches), colors=colors, linewidths=width))
    if sideways:
        ax.set(xlim=(top, 0), ylim=(n - 0.5, -0.5))
    else:
        ax.set(xlim=(-0.5, n - 0.5), ylim=(0, top))


def _node_places(merges: Floats) -> Floats:
    """A merge lies midway between its parts."""
    n = len(merges) + 1
    places = leftmost_places(merges)[:n].astype(float).tolist()
    for left, right in merges[:, :2].astype(int).tolist():
        places.append((places[left] + places[right]) / 2)
    return np.array(places)


def _colors(tree: Tree, labels: Ints, nodes: Ints) -> list[str]:
    first = leftmost_places(tree.linkage)[nodes]
    last = first + np.r_[np.ones(len(labels)), tree.linkage[:, 3]][nodes].astype(int) - 1
    in_order, colors = labels[tree.order], PALETTE[:6]  # The last two are too pale and too dark.
    return [
        colors[a % len(colors)] if a == b else INK
        for a, b in zip(in_order[first], in_order[last], strict=True)
    ]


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
    image = draw_cells(ax, shares, "Blues", (0, 1), shares.shape)
    ax.set_aspect("equal")
    for stop, size in zip(sizes.cumsum() - 0.5, sizes, strict=True):
        ax.add_patch(Rectangle((stop, stop), -size, -size, fill=False, color=PALETTE[1]))
    for axis in ax.xaxis, ax.yaxis:
        label_leaves(axis, found.labels.index[order], inches, "samples")
    ax.set_title(f"{k} clusters, {found.resamples:,} resamples")
    key = ax.inset_axes((1.03, 0, 0.04, 1))
    color_key(image, key, label="Consensus")
    return ax
