"""Linkage beside SciPy and fastcluster, and the map beside kohonen and MiniSom."""

import tempfile
from functools import partial
from pathlib import Path

import fastcluster
import numpy as np
from harness import (
    SPEED_COLUMNS,
    best_time,
    duration,
    load,
    print_table,
    print_title,
    r_time,
    speed_row,
)
from minisom import MiniSom
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.cluster import KMeans

import microarray as ma

SIDE, EPOCHS, FINAL_RADIUS = 10, 10, 0.5


def by_product(genes):
    unit = genes - genes.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    distances = squareform(unit @ unit.T, checks=False)
    return np.subtract(1, distances, out=distances)


def gene_trees(genes):
    """The peer's distances are timed once, since they are the same for each method."""
    scipy_distances = best_time(lambda: pdist(genes, "correlation"), 1)
    numpy_distances = best_time(lambda: by_product(genes), 2)
    distances, rows, largest_gap = by_product(genes), [], 0.0
    for method in "average", "complete", "single":
        trees = []

        def theirs(method=method, trees=trees):
            trees.append(fastcluster.linkage(distances, method))

        peer = best_time(theirs, 1)
        ours = best_time(lambda method=method: ma.linkage(genes, method), 4)
        gaps = ma.linkage(genes, method)[:, 2] - trees[0][:, 2]
        largest_gap = max(largest_gap, abs(gaps).max())
        rows.append(speed_row(method, ours, "pdist + fastcluster", scipy_distances + peer))
        rows.append(speed_row(method, ours, "NumPy product + fastcluster", numpy_distances + peer))
    note = f"On correlation. Heights differ from fastcluster's by at most {largest_gap:.1e}."
    print_table("All 12,625 genes of chiaretti", SPEED_COLUMNS, rows, note)


def sample_trees(samples):
    rows = []
    jobs = [(method, "correlation") for method in ("average", "complete", "single")]
    for method, metric in *jobs, ("ward", "euclidean"):
        ours = best_time(lambda job=(method, metric): ma.linkage(samples, *job), 10)
        peer = best_time(lambda job=(method, metric): hierarchy.linkage(samples, *job), 10)
        rows.append(speed_row(f"{method}, {metric}", ours, "SciPy", peer))
    print_table("Its 128 samples", SPEED_COLUMNS, rows)


def k_means(genes):
    """Taller matrices are chiaretti's genes in one dozen of its samples after another."""
    tall, rows = np.vstack([genes[:, first : first + 12] for first in range(0, 60, 12)]), []
    for n_genes, k in (22_283, 8), (22_283, 30), (54_675, 8):
        x = ma.standardize(tall[:n_genes].T).T
        run = partial(ma.kmeans, x.T, k, of="genes", rng=0)
        ours, inertia, settings = best_time(run, 3), run().table["inertia"][k], []
        for algorithm in "lloyd", "elkan":
            peer = KMeans(k, n_init=10, algorithm=algorithm, random_state=0)
            settings.append((best_time(partial(peer.fit, x), 2), algorithm, peer.inertia_))
        seconds, algorithm, theirs = min(settings)
        row = speed_row(f"{n_genes:,} × 12, k = {k}", ours, f"scikit-learn, {algorithm}", seconds)
        rows.append((*row, f"{inertia / theirs:.5f}"))
    note = "Ten starts each, and the faster of the peer's algorithms. Ours includes silhouettes."
    print_table("k-means of genes", (*SPEED_COLUMNS, "Inertia / peer's"), rows, note)


def kohonen_map():
    with tempfile.TemporaryDirectory() as folder:
        codes = Path(folder, "codes.txt").as_posix()
        seconds = r_time(
            'library(kohonen); set.seed(1); z <- t(scale(t(load_set("chiaretti")$x)))\n'
            f'grid <- somgrid({SIDE}, {SIDE}, "rectangular", "gaussian")',
            f'fit <- som(z, grid, rlen = {EPOCHS}, mode = "batch", '
            f"radius = c({SIDE / 4}, {FINAL_RADIUS}))\n"
            f'write(t(getCodes(fit)), "{codes}", ncolumns = ncol(z))',
            repeats=2,
        )
        return seconds, np.loadtxt(codes)


def minisom_map(rows):
    """MiniSom's radius falls to a third of where it starts."""
    som = MiniSom(SIDE, SIDE, rows.shape[1], sigma=3 * FINAL_RADIUS, random_seed=1)

    def train():
        som.pca_weights_init(rows)
        som.train(rows, EPOCHS, random_order=True, use_epochs=True)

    return best_time(train, 1), som.get_weights().reshape(SIDE * SIDE, -1)


def maps(rows):
    som = ma.SOM((SIDE, SIDE), epochs=EPOCHS, final_radius=FINAL_RADIUS, tol=1)  # No more epochs.
    ours = best_time(lambda: som.fit(rows), 10)
    peers = {"kohonen, batch": kohonen_map(), "MiniSom": minisom_map(rows)}
    speeds = [speed_row("training", ours, name, t) for name, (t, _) in peers.items()]
    title = f"A {SIDE} × {SIDE} map of its standardised genes, {EPOCHS} epochs"
    default = best_time(lambda: ma.SOM((SIDE, SIDE)).fit(rows))
    note = (
        "Each has a Gaussian neighbourhood that ends at 0.5. `tol=1` holds ours to the peers' "
        f"epochs. By default it trains on until it settles, which takes {duration(default)}."
    )
    print_table(title, SPEED_COLUMNS, speeds, note)

    prototypes = {"ours": som.cluster_centers_} | {name: peer[1] for name, peer in peers.items()}
    errors = {name: cdist(rows, own).min(axis=1).mean() for name, own in prototypes.items()}
    excess = errors["ours"] / min(errors[name] for name in peers) - 1
    note = f"Against the better peer ours is {excess:+.2%}."
    rows = [(name, f"{error:.4f}") for name, error in errors.items()]
    print_table("The maps' quantisation errors", ("Map", "Mean distance"), rows, note)


if __name__ == "__main__":
    chiaretti = load("chiaretti")
    print_title("Clustering")
    gene_trees(np.ascontiguousarray(chiaretti.X.T))
    k_means(chiaretti.X.to_numpy().T)
    sample_trees(np.ascontiguousarray(chiaretti.X))
    maps(np.ascontiguousarray(ma.standardize(chiaretti).X.T))
