"""What ``microarray cluster`` computes, writes and says."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from microarray import plot
from microarray.cli.running import Run
from microarray.clustering.consensus import FRACTION, consensus
from microarray.clustering.distances import CORRELATIONS
from microarray.clustering.kmeans import kmeans
from microarray.clustering.pca import pca
from microarray.clustering.scaling import GENE_SCALINGS, standardize
from microarray.clustering.tree import Tree, cluster
from microarray.core.dataset import Dataset
from microarray.core.errors import counted
from microarray.io.treeview import write_newick, write_treeview
from microarray.plot.clusters import profiles_size
from microarray.plot.heat_map import heatmap_size
from microarray.plot.trees import dendrogram_size
from microarray.report.folder import Results


@dataclass(frozen=True)
class Settings:
    """The command's own options."""

    of: str
    method: str
    metric: str
    values: str
    clusters: tuple[int, ...]
    resamples: int
    gene_clusters: int | None
    kmeans: tuple[int, ...]
    som: tuple[int, int] | None
    hexagonal: bool


class Job:
    """One run. Each step adds files, columns of the two tables, and sentences."""

    def __init__(
        self, dataset: Dataset, groups: list[str], settings: Settings, run: Run, results: Results
    ) -> None:
        X = dataset.X
        scaled = GENE_SCALINGS[settings.values](X.to_numpy(np.float64).T).T
        self._data = Dataset(pd.DataFrame(scaled, X.index, X.columns), genes=dataset.genes)
        self._bars = dataset.samples[groups]
        self._labels = self._bars.iloc[:, 0] if groups else None
        self._settings, self._seed, self._results = settings, run.seed, results
        self._running: dict[str, Any] = {"n_jobs": run.n_jobs, "progress": run.progress}
        self._linkage: dict[str, Any] = {"method": settings.method, "metric": settings.metric}
        self._samples, self._genes = pd.DataFrame(index=X.index), pd.DataFrame(index=X.columns)
        self._sentences = [
            f"Clustered {counted(len(X), 'sample')} × {counted(X.shape[1], 'gene')} by "
            f"{settings.method} linkage on {settings.metric} distance."
        ]
        results.summary |= {"n_samples": len(X), "n_genes": X.shape[1]}

    def run(self) -> list[str]:
        """Write all results, and return the short answer."""
        settings, data, results = self._settings, self._data, self._results
        samples = None if settings.of == "genes" else self._tree("samples", self._samples)
        genes = None if settings.of == "samples" else self._tree("genes", self._genes)
        if samples is not None:
            self._sample_clusters(samples)
        if genes is not None and settings.gene_clusters:
            self._genes["cluster"] = genes.cut(settings.gene_clusters).to_numpy()
        if settings.kmeans:
            self._kmeans()
        if settings.som:
            self._map(settings.som)
        self._components()
        self._results.draw(
            "heatmap",
            heatmap_size(*data.X.shape[::-1], self._bars.shape[1]),
            plot.heatmap,
            data,
            self._bars,
            genes=genes or False,
            samples=samples or False,
            values=settings.values,
            names=data.genes.get("symbol"),
        )
        write_treeview(data, results.path("clustered.cdt"), genes=genes, samples=samples)
        for noun, own, known in (
            ("sample", self._samples, self._bars),
            ("gene", self._genes, data.genes),
        ):
            table = pd.concat([own, known.drop(columns=own.columns, errors="ignore")], axis=1)
            results.table(f"{noun}_clusters.tsv", table.rename_axis(noun))
        return self._sentences

    def _tree(self, of: str, table: pd.DataFrame) -> Tree:
        tree = cluster(self._data, of=of, **self._linkage, **self._running)
        table["leaf"] = np.argsort(tree.order)
        write_newick(tree, self._results.path(f"{of}.nwk"))
        self._results.summary[f"undefined_{of}"] = tree.undefined
        return tree

    def _sample_clusters(self, tree: Tree) -> None:
        settings, n = self._settings, len(tree.names)
        counts = settings.clusters or tuple(range(2, min(6, n - 1) + 1))
        for k in counts:
            self._samples[f"cluster_k{k}"] = tree.cut(k).to_numpy()
        shown = counts[0] if len(counts) == 1 else None
        self._results.draw("sample_tree", dendrogram_size(n), plot.dendrogram, tree, k=shown)
        if not settings.resamples:
            return
        if not (testable := [k for k in counts if k < int(FRACTION * n)]):
            self._sentences.append("There are too few samples to tell how stable the tree is.")
            return
        found = consensus(
            self._data,
            testable,
            resamples=settings.resamples,
            rng=self._seed,
            **self._linkage,
            **self._running,
        )
        self._sentences.append(
            "Sample clusters, each with its stability (1 means always together when resampled):"
        )
        for k in found.matrices:
            self._samples[f"stability_k{k}"] = found.stability[k].to_numpy()
            parts = [
                f"{size:,} ({stability:.2f})" if size > 1 else "1"
                for size, stability in found.clusters(k).itertuples(index=False)
            ]
            self._sentences.append(f"  k = {k}: {', '.join(parts)}")
        self._sentences.append("Noise can be stable too: `microarray discover` tests for classes.")
        self._results.table("consensus.tsv", found.table)
        self._results.summary["consensus"] = found.table.to_dict("index")
        clearest = found.table["ambiguous"].idxmin()
        self._results.draw("consensus", (6.5, 5.5), plot.consensus, found, clearest)

    def _kmeans(self) -> None:
        metric = "correlation" if self._settings.metric in CORRELATIONS else "euclidean"
        found = kmeans(
            self._data,
            self._settings.kmeans,
            of="genes",
            metric=metric,
            rng=self._seed,
            **self._running,
        )
        self._genes["kmeans"] = found.labels.where(found.labels >= 0).to_numpy()
        self._results.table("kmeans_centroids.tsv", found.centroids)
        self._results.table("kmeans_silhouettes.tsv", found.table)
        self._results.summary["kmeans"] = {
            "k": found.k,
            "metric": metric,
            "silhouette": found.silhouette,
        }
        self._results.draw("kmeans", profiles_size(found), plot.profiles, found, self._labels)
        self._sentences.append(repr(found).partition("\n")[0])

    def _map(self, shape: tuple[int, int]) -> None:
        from microarray.clustering.som import SOM

        rows = standardize(self._data).T
        varies = (rows.abs() > 0).any(axis=1).to_numpy()
        topology = "hexagonal" if self._settings.hexagonal else "rectangular"
        som = SOM(shape, topology=topology).fit(rows[varies].dropna(axis=1, how="all"))
        self._genes.loc[varies, "som_unit"] = som.labels_
        prototypes = pd.DataFrame(som.cluster_centers_, columns=som.feature_names_in_)
        self._results.table("som_prototypes.tsv", prototypes.rename_axis("unit"))
        self._results.summary["som"] = {
            "quantization_error": som.quantization_error_,
            "topographic_error": som.topographic_error_,
            "converged": som.converged_,
            "epochs": som.n_iter_,
        }
        self._results.draw("som", profiles_size(som), plot.profiles, som, self._labels)
        self._sentences.append(
            f"The {shape[0]} × {shape[1]} map of the {varies.sum():,} genes that vary, "
            f"standardised, has a quantisation error of {som.quantization_error_:.3g} and a "
            f"topographic error of {som.topographic_error_:.1%}. It "
            f"{'converged' if som.converged_ else 'did not converge'} in {som.n_iter_} epochs."
        )

    def _components(self) -> None:
        has_values = self._data.X.notna().any(axis=1).to_numpy()
        found = pca(self._data.X[has_values], 3)
        self._samples.loc[has_values, list(found.scores)] = found.scores.to_numpy()
        self._results.summary["explained_variance"] = found.explained
        self._results.draw("pca", (6.5, 4.2), plot.pca, found, self._labels)
