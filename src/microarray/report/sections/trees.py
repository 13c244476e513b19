"""Trees, a heat map and clusters with the user's own choices, for ``microarray cluster``."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from microarray.clustering.consensus import FRACTION, consensus
from microarray.clustering.distances import CORRELATIONS
from microarray.clustering.items import GENE_SCALINGS, standardize
from microarray.clustering.kmeans import kmeans
from microarray.clustering.pca import pca
from microarray.clustering.tree import Tree, cluster
from microarray.clustering.tree_files import write_newick, write_treeview
from microarray.core.copies import counted_once
from microarray.core.dataset import Dataset
from microarray.core.errors import counted, listed
from microarray.plot.sizes import dendrogram_size, heatmap_size, profiles_size, square_grid
from microarray.report.chosen_genes import chosen_genes
from microarray.report.content import Picture, Plot, Section, later
from microarray.report.setting import Setting

TABLES = ["sample_clusters", "gene_clusters", "consensus", "kmeans_*", "som_prototypes"]
FILES = ["samples.nwk", "genes.nwk", "clustered.cdt", "clustered.[ag]tr"]


def build(setting: Setting, genes: Path | None, set_name: str | None, **options: Any) -> Section:
    """`genes` may name the genes to use, and `options` are the fields of `_Clustering`."""
    dataset, section = setting.explored(), Section()
    section.summary.update(groups=setting.show, options=options, gene_set=None)
    if copies := counted_once(dataset)[1]:
        section.paragraphs.append(f"Duplicate arrays, which were kept: {listed(copies)}.")
    if genes is not None:
        dataset, section.summary["gene_set"], said = chosen_genes(dataset, genes, set_name)
        section.paragraphs.append(said)
    X = dataset.X
    scaled = GENE_SCALINGS[options["values"]](X.to_numpy(np.float64).T).T
    data = Dataset(pd.DataFrame(scaled, X.index, X.columns), genes=dataset.genes)
    _Clustering(data, dataset.samples[list(setting.show)], setting, section, **options).run()
    return section


@dataclass
class _Clustering:
    """Each step adds files, columns of the two tables, and sentences to the section."""

    data: Dataset
    bars: pd.DataFrame
    setting: Setting
    section: Section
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

    def run(self) -> None:
        X, section = self.data.X, self.section
        samples, genes = pd.DataFrame(index=X.index), pd.DataFrame(index=X.columns)
        labels = self.bars.iloc[:, 0] if self.bars.shape[1] else None
        section.paragraphs.append(
            f"Clustered {counted(len(X), 'sample')} × {counted(X.shape[1], 'gene')} by "
            f"{self.method} linkage on {self.metric} distance."
        )
        section.summary.update(n_samples=len(X), n_genes=X.shape[1])
        sample_tree = None if self.of == "genes" else self._tree("samples", samples)
        gene_tree = None if self.of == "samples" else self._tree("genes", genes)
        if sample_tree is not None:
            self._sample_clusters(sample_tree, samples)
        if gene_tree is not None and self.gene_clusters:
            genes["cluster"] = gene_tree.cut(self.gene_clusters).to_numpy()
        for name, fit in ("kmeans", self._kmeans), ("som", self._map):
            if getattr(self, name):
                found = fit(genes)
                grid = found.shape if name == "som" else square_grid(found.k)
                self._draw(name, profiles_size(grid, len(X)), later("profiles", found, labels))
        has_values = X.notna().any(axis=1).to_numpy()
        components = pca(X[has_values], 3)
        samples.loc[has_values, list(components.scores)] = components.scores.to_numpy()
        section.summary["explained_variance"] = components.explained
        self._draw("pca", (6.5, 4.2), later("pca", components, labels))
        trees = {"genes": gene_tree or False, "samples": sample_tree or False}
        names = self.data.genes.get("symbol")
        heatmap = later("heatmap", self.data, self.bars, **trees, values=self.values, names=names)
        self._draw("heatmap", heatmap_size(*X.shape[::-1], self.bars.shape[1]), heatmap)
        section.files["clustered.cdt"] = partial(
            write_treeview, self.data, genes=gene_tree, samples=sample_tree
        )
        for noun, table, known in ("sample", samples, self.bars), ("gene", genes, self.data.genes):
            table = pd.concat([table, known.drop(columns=table.columns, errors="ignore")], axis=1)
            section.tables[f"{noun}_clusters"] = table.rename_axis(noun)

    def _draw(self, name: str, size: tuple[float, float], plot: Plot) -> None:
        self.section.pictures.append(Picture(name, "", size, plot))

    def _tree(self, of: str, table: pd.DataFrame) -> Tree:
        run = self.setting.run
        running: dict[str, Any] = {"n_jobs": run["n_jobs"], "progress": run["progress"]}
        tree = cluster(self.data, of=of, method=self.method, metric=self.metric, **running)
        table["leaf"] = np.argsort(tree.order)
        self.section.files[f"{of}.nwk"] = partial(write_newick, tree)
        self.section.summary[f"undefined_{of}"] = tree.undefined
        return tree

    def _sample_clusters(self, tree: Tree, samples: pd.DataFrame) -> None:
        n, say = len(tree.names), self.section.paragraphs.append
        counts = self.clusters or tuple(range(2, min(6, n - 1) + 1))
        for k in counts:
            samples[f"cluster_k{k}"] = tree.cut(k).to_numpy()
        shown = counts[0] if len(counts) == 1 else None
        self._draw("sample_tree", dendrogram_size(n), later("dendrogram", tree, k=shown))
        if not self.resamples:
            return
        if not (testable := [k for k in counts if k < int(FRACTION * n)]):
            say("There are too few samples to assess the tree's stability.")
            return
        linkage: dict[str, Any] = {"method": self.method, "metric": self.metric}
        found = consensus(
            self.data, testable, resamples=self.resamples, **linkage, **self.setting.run
        )
        say("Sample clusters, each with its stability (1 means always together when resampled):")
        for k in found.matrices:
            samples[f"stability_k{k}"] = found.stability[k].to_numpy()
            parts = [
                f"{size:,} ({stability:.2f})" if size > 1 else "1"
                for size, stability in found.clusters(k).itertuples(index=False)
            ]
            say(f"  k = {k}: {', '.join(parts)}")
        say("Noise can be stable too: `microarray discover` tests for classes.")
        self.section.tables["consensus"] = found.table
        self.section.summary["consensus"] = found.table.to_dict("index")
        clearest = found.table["ambiguous"].idxmin()
        self._draw("consensus", (6.5, 5.5), later("consensus", found, clearest))

    def _kmeans(self, genes: pd.DataFrame) -> Any:
        metric = "correlation" if self.metric in CORRELATIONS else "euclidean"
        found = kmeans(self.data, self.kmeans, of="genes", metric=metric, **self.setting.run)
        genes["kmeans"] = found.labels.where(found.labels >= 0).to_numpy()
        self.section.tables.update(kmeans_centroids=found.centroids, kmeans_silhouettes=found.table)
        facts = {"k": found.k, "metric": metric, "silhouette": found.silhouette}
        self.section.summary["kmeans"] = facts
        self.section.paragraphs.append(repr(found).partition("\n")[0])
        return found

    def _map(self, genes: pd.DataFrame) -> Any:
        from microarray.clustering.som import SOM

        assert self.som is not None
        rows = standardize(self.data.X).T
        varies = (rows.abs() > 0).any(axis=1).to_numpy()
        topology = "hexagonal" if self.hexagonal else "rectangular"
        som = SOM(self.som, topology=topology).fit(rows[varies].dropna(axis=1, how="all"))
        genes.loc[varies, "som_unit"] = som.labels_
        prototypes = pd.DataFrame(som.cluster_centers_, columns=som.feature_names_in_)
        self.section.tables["som_prototypes"] = prototypes.rename_axis("unit")
        self.section.summary["som"] = {
            "quantization_error": som.quantization_error_,
            "topographic_error": som.topographic_error_,
            "converged": som.converged_,
            "epochs": som.n_iter_,
        }
        self.section.paragraphs.append(
            f"The {self.som[0]} × {self.som[1]} map of the {varies.sum():,} genes that vary, "
            f"standardised, has a quantisation error of {som.quantization_error_:.3g} and a "
            f"topographic error of {som.topographic_error_:.1%}. It "
            f"{'converged' if som.converged_ else 'did not converge'} in {som.n_iter_} epochs."
        )
        return som
