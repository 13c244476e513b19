"""Plots."""

import io

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

import microarray as ma

from .clustering import correlation_distances, tree, tree_of
from .study import SCIPY, Row, filled


def drawn(draw):
    """As a PNG, since Matplotlib does its work only then."""

    def call(d):
        made = draw(d, Figure().subplots())
        (made[0] if isinstance(made, list) else made).figure.savefig(io.BytesIO(), dpi=100)

    return call


def limma_of(d):
    return d.once(ma.limma, d.X, d.y)


def dendrogram(d, ax):
    hierarchy.dendrogram(tree_of(d).linkage, ax=ax, no_labels=d.n > 200)
    return ax


def heat_map(x, ax):
    orders = (hierarchy.leaves_list(tree(correlation_distances(a))) for a in (x.T, x))
    return ax.imshow((x - np.nanmean(x, axis=0)).T[np.ix_(*orders)], aspect="auto")


# fmt: off
ROWS = [
    Row("plot.volcano", drawn(lambda d, ax: ma.plot.volcano(limma_of(d), ax=ax)), "Matplotlib",
        drawn(lambda d, ax: ax.scatter(d.x[0], d.p, 4, np.where(d.p < 0.05, 1, 0))), 1, limma_of),
    Row("plot.ma", drawn(lambda d, ax: ma.plot.ma(limma_of(d), ax=ax)), "Matplotlib",
        drawn(lambda d, ax: ax.scatter(d.x[0], d.p, 4, np.where(d.p < 0.05, 1, 0))), 1, limma_of),
    Row("plot.distributions",
        drawn(lambda d, ax: ma.plot.distributions(d.X, d.y, ax=ax)), "Matplotlib",
        drawn(lambda d, ax: ax.boxplot(filled(d.x)[:200].T, showfliers=False)["boxes"]),
        lambda d: min(1, 200 / d.n)),
    Row("plot.dendrogram", drawn(lambda d, ax: ma.plot.dendrogram(tree_of(d), ax=ax)), SCIPY,
        drawn(dendrogram), 1, tree_of),
    Row("plot.heatmap",
        drawn(lambda d, ax: ma.plot.heatmap(d.some, ax=ax)), "Matplotlib, fastcluster",
        drawn(lambda d, ax: heat_map(d.x[:, :3000], ax))),
]
# fmt: on
