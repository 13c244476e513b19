"""Clustering and imputation."""

import numpy as np
from scipy.cluster import hierarchy
from sklearn import cluster, decomposition

import microarray as ma

from .study import LEARN, NUMPY, PANDAS, SCIPY, Row, filled


def neighbours(x, share, k=10):
    """The nearest genes of a share of those with missing values, on the samples that both have."""
    has = (~np.isnan(x.T)).astype(float)
    genes, wanted = np.nan_to_num(x.T), np.flatnonzero(has.min(axis=1) == 0)
    squares = genes**2
    for start in range(0, int(len(wanted) * share), 200):
        rows = wanted[start : min(start + 200, int(len(wanted) * share))]
        apart = squares[rows] @ has.T + has[rows] @ squares.T - 2 * genes[rows] @ genes.T
        np.argpartition(apart / (has[rows] @ has.T), k, axis=1)


def correlation_distances(rows):
    """Pairwise complete, from matrix products."""
    if not np.isnan(rows).any():
        r = np.corrcoef(rows)
    else:
        has = (~np.isnan(rows)).astype(float)
        x = np.nan_to_num(rows - np.nanmean(rows, axis=1, keepdims=True))
        n, sums, squares = has @ has.T, x @ has.T, (x * x) @ has.T
        spread = squares - sums**2 / n
        r = (x @ x.T - sums * sums.T / n) / np.sqrt(spread * spread.T)
    return 1 - np.nan_to_num(r, posinf=0, neginf=0).clip(-1, 1)


def tree(distances, method="average"):
    import fastcluster
    from scipy.spatial.distance import squareform

    return fastcluster.linkage(squareform(distances, checks=False), method, preserve_input=False)


def consensus(x, count, ks=range(2, 7)):
    distances, rng = correlation_distances(x), np.random.default_rng(0)
    together = np.zeros((len(ks), len(x), len(x)), np.int16)
    drawn = np.zeros((len(x), len(x)), np.int16)
    for _ in range(count):
        chosen = np.sort(rng.permutation(len(x))[: int(0.8 * len(x))])
        merges, labels = tree(distances[np.ix_(chosen, chosen)]), np.full(len(x), np.nan)
        for k, counts in zip(ks, together, strict=True):
            labels[chosen] = hierarchy.fcluster(merges, k, "maxclust")
            counts += labels[:, None] == labels
        drawn += ~np.isnan(labels[:, None]) & ~np.isnan(labels)
    return together / drawn


def batch_map(rows, units=16, epochs=20):
    """A batch self-organising map with a Gaussian neighbourhood."""
    grid = np.indices((4, units // 4)).reshape(2, -1).T
    apart, codes = ((grid[:, None] - grid) ** 2).sum(axis=2), rows[:units]
    for radius in np.linspace(2, 0.5, epochs):
        nearest = ((codes**2).sum(axis=1) - 2 * rows @ codes.T).argmin(axis=1)
        weights = np.exp(-apart / (2 * radius**2))[:, nearest]
        codes = weights @ rows / weights.sum(axis=1, keepdims=True)
    return codes


def k_means(rows, k):
    return cluster.KMeans(k, n_init=10, random_state=0).fit(filled(rows))


def newick(node, names):
    if node.is_leaf():
        return names[node.id]
    sides = (f"{newick(side, names)}:{node.dist - side.dist}" for side in (node.left, node.right))
    return f"({','.join(sides)})"


def write_newick(tree, path):
    path.write_text(newick(hierarchy.to_tree(tree.linkage), tree.names.tolist()) + ";")


def gene_tree(d):
    """Of a dozen samples, which is quick to make."""
    return d.once(complete_tree, d.some[:12])


def complete_tree(X):
    return ma.cluster(X, of="genes", method="complete", metric="euclidean")


def tree_of(d):
    return d.once(ma.cluster, d.X)


# fmt: off
ROWS = [
    Row("standardize", lambda d: ma.standardize(d.X), NUMPY,
        lambda d: (d.x - np.nanmean(d.x, axis=0)) / np.nanstd(d.x, axis=0, ddof=1)),
    Row("impute", lambda d: ma.impute(d.X), NUMPY, lambda d: neighbours(d.x, 0.05), 0.05),
    Row("Imputer", lambda d: ma.Imputer().fit_transform(d.x[:, :3000]), NUMPY,
        lambda d: neighbours(d.x[:, :3000], 0.2), 0.2),
    Row("pca", lambda d: ma.pca(d.X), LEARN,
        lambda d: decomposition.PCA(10).fit_transform(filled(d.x))),
    Row("cluster, samples", lambda d: ma.cluster(d.X), "NumPy, fastcluster",
        lambda d: tree(correlation_distances(d.x))),
    Row("linkage, 3,000 genes", lambda d: ma.linkage(d.some.T, "complete"), "NumPy, fastcluster",
        lambda d: tree(correlation_distances(d.x.T[:3000]), "complete")),
    Row("consensus", lambda d: ma.consensus(d.X, range(2, 7), resamples=20, rng=0),
        "NumPy, fastcluster", lambda d: consensus(d.x, 20)),
    Row("kmeans, samples", lambda d: ma.kmeans(d.X, 4, rng=0), LEARN, lambda d: k_means(d.x, 4)),
    Row("kmeans, genes", lambda d: ma.kmeans(d.X, 8, of="genes", rng=0), LEARN,
        lambda d: k_means(d.x.T, 8)),
    Row("SOM", lambda d: ma.SOM(tol=1).fit(d.X.T), NUMPY,
        lambda d: batch_map(filled(d.x.T))),
    Row("write_newick, 3,000 genes", lambda d: ma.write_newick(gene_tree(d), d.folder / "t.nwk"),
        SCIPY, lambda d: write_newick(gene_tree(d), d.folder / "peer.nwk"), 1, gene_tree),
    Row("write_treeview",
        lambda d: ma.write_treeview(d.some, d.folder / "t.cdt", samples=tree_of(d)),
        PANDAS, lambda d: d.some.T[:300].to_csv(d.folder / "peer.tsv", sep="\t"), 0.1, tree_of),
]
# fmt: on
