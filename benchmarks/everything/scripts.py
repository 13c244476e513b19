"""The commands' peers: each job as a plain script. Run as ``python scripts.py JOB FOLDER``.

Each loads only the libraries that it uses.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def classes_of(table):
    return pd.read_csv(FOLDER / "samples.tsv", sep="\t", index_col=0)["class"][table.columns]


def filled(table):
    """Samples × genes, with each gene's mean for its missing values."""
    x = table.to_numpy().T
    return np.where(np.isnan(x), np.nanmean(x, axis=0), x)


def save_figures(**drawings):
    """As PNG and PDF."""
    from matplotlib.figure import Figure

    for name, draw in drawings.items():
        figure = Figure(layout="constrained")
        draw(figure.subplots())
        figure.savefig(FOLDER / f"peer_{name}.png", dpi=150)
        figure.savefig(FOLDER / f"peer_{name}.pdf", dpi=300)


def save_table(table, name):
    table.to_csv(FOLDER / f"peer_{name}.tsv", sep="\t")


def stacked(chances):
    return lambda ax: ax.stackplot(range(len(chances)), chances.T, step="mid")


def info(table):
    print(table.describe())


def convert(table):
    table.to_csv(FOLDER / "peer.csv")


def analyze(table):
    """The t-test and SAM's 1,000 permutations, with their table, workbook and six figures."""
    from scipy import special

    x, y = filled(table), (classes_of(table) == "b").to_numpy()
    n, n1, rng = len(y), y.sum(), np.random.default_rng(0)
    x -= x.mean(axis=0)
    squares, scale = (x * x).sum(axis=0), 1 / n1 + 1 / (n - n1)

    def changes_and_errors(members):
        changes = members @ x * scale
        return changes, np.sqrt((squares - changes**2 / scale).clip(0) / (n - 2) * scale)

    change, error = changes_and_errors(y)
    s0, expected = np.median(error), np.zeros(len(change))
    for _ in range(10):
        changes, errors = changes_and_errors(rng.permuted(np.tile(y, (100, 1)), axis=1))
        expected += np.sort(changes / (errors + s0)).sum(axis=0) / 1000
    p = np.nan_to_num(2 * special.stdtr(n - 2, -np.abs(change / error)), nan=1).clip(1e-300)
    order, q = np.argsort(p), np.empty(len(p))
    q[order] = np.minimum.accumulate((p[order] * len(p) / np.arange(1, len(p) + 1))[::-1])[::-1]
    columns = {"change": change, "average": table.mean(axis=1), "p": p, "q": q}
    genes = pd.DataFrame(columns | {"d": change / (error + s0)})
    save_table(genes, "genes")
    genes.to_excel(FOLDER / "peer.xlsx", engine="xlsxwriter")

    def top_genes(ax):
        figure = ax.figure
        ax.remove()
        for gene, panel in zip(order, figure.subplots(2, 6).flat, strict=False):
            panel.plot(y, x[:, gene], "o")

    save_figures(
        volcano=lambda ax: ax.plot(change, -np.log10(p), ".", rasterized=True),
        ma=lambda ax: ax.plot(genes["average"], change, ".", rasterized=True),
        sam=lambda ax: ax.plot(expected, np.sort(genes["d"]), ".", rasterized=True),
        p_values=lambda ax: ax.hist(p, 20),
        heat_map=lambda ax: ax.imshow(x[np.ix_(np.argsort(y), order[:50])].T, aspect="auto"),
        top_genes=top_genes,
    )


def cluster(table):
    """Both trees, 20 resamples, the principal components, the ordered table and four figures."""
    import fastcluster
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    def tree(distances):
        return fastcluster.linkage(squareform(distances, checks=False), "average")

    table = table.loc[table.std(axis=1).nlargest(3000).index]
    x, rng = filled(table), np.random.default_rng(0)
    x -= x.mean(axis=0)
    distances, n = 1 - np.corrcoef(x), len(x)
    samples, genes = tree(distances), tree(1 - np.corrcoef(x.T))
    together = np.zeros((5, n, n), np.int16)
    for _ in range(20):
        chosen, labels = np.sort(rng.permutation(n)[: int(0.8 * n)]), np.full(n, np.nan)
        merges = tree(distances[np.ix_(chosen, chosen)])
        for k, counts in enumerate(together, start=2):
            labels[chosen] = hierarchy.fcluster(merges, k, "maxclust")
            counts += labels[:, None] == labels
    scores = np.linalg.eigh(x @ x.T)[1][:, -2:]
    rows, columns = hierarchy.leaves_list(genes), hierarchy.leaves_list(samples)
    save_table(table.iloc[rows, columns], "clustered")
    save_figures(
        heat_map=lambda ax: ax.imshow(x.T[np.ix_(rows, columns)], aspect="auto"),
        tree=lambda ax: hierarchy.dendrogram(samples, ax=ax, no_labels=n > 200),
        consensus=lambda ax: ax.imshow(together[0][np.ix_(columns, columns)]),
        pca=lambda ax: ax.scatter(*scores.T),
    )


def classify(table):
    """Ten folds of shrunken centroids, the model's file, two tables and three figures."""
    from sklearn import impute, metrics, model_selection, neighbors, pipeline

    x, y = table.to_numpy().T, classes_of(table).to_numpy()
    centroids = neighbors.NearestCentroid(shrink_threshold=1)
    model = pipeline.make_pipeline(impute.SimpleImputer(), centroids)
    folds = min(10, len(y) // 2)
    chances = model_selection.cross_val_predict(model, x, y, cv=folds, method="predict_proba")
    (FOLDER / "peer.pickle").write_bytes(pickle.dumps(model.fit(x, y)))
    scores = pd.DataFrame(centroids.deviations_.T, table.index)
    save_table(scores[scores.any(axis=1)], "genes")
    save_table(pd.DataFrame(chances, table.columns), "predictions")
    best, calls = scores[0].abs().nlargest(30), centroids.classes_[chances.argmax(axis=1)]
    save_figures(
        confusion=lambda ax: metrics.ConfusionMatrixDisplay.from_predictions(y, calls, ax=ax),
        centroids=lambda ax: ax.barh(best.index, best),
        chances=stacked(chances),
    )


def predict(table):
    model = pickle.loads((FOLDER / "peer.pickle").read_bytes())
    chances = model.predict_proba(table.to_numpy().T)
    save_table(pd.DataFrame(chances, table.columns), "predictions")
    save_figures(chances=stacked(chances))


if __name__ == "__main__":
    FOLDER = Path(sys.argv[2])
    globals()[sys.argv[1]](pd.read_csv(FOLDER / "x.tsv", sep="\t", index_col=0))
