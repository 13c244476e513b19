"""What ``microarray cluster`` computes, writes and says."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from microarray.clustering.consensus import FRACTION, consensus
from microarray.clustering.distances import CORRELATIONS
from microarray.clustering.kmeans import kmeans
from microarray.clustering.pca import pca
from microarray.clustering.scaling import GENE_SCALINGS, standardize
from microarray.clustering.tree import Tree, cluster
from microarray.clustering.tree_files import write_newick, write_treeview
from microarray.core.copies import counted_once
from microarray.core.dataset import Dataset
from microarray.core.errors import counted, listed
from microarray.core.parallel import worker_count
from microarray.plot.sizes import dendrogram_size, heatmap_size
from microarray.preprocessing.pipeline import Prepared
from microarray.report.commands.cluster_genes import chosen_genes
from microarray.report.content import Output, Picture, Run, later
from microarray.report.folder import table_files

FILES = [
    *table_files(["sample_clusters", "gene_clusters", "consensus", "kmeans_*", "som_prototypes"]),
    "samples.nwk",
    "genes.nwk",
    "clustered.cdt",
    "clustered.[ag]tr",
]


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


def run(
    prepared: Prepared,
    groups: list[str],
    gene_file: Path | None,
    set_name: str | None,
    settings: Settings,
    how: Run,
) -> Output:
    """`groups` are the sample columns to show, and `gene_file` may name the genes to use."""
    dataset, gene_set, output = prepared.dataset, None, Output("cluster")
    if copies := counted_once(dataset)[1]:
        output.lines.append(f"Copies of other arrays, and kept: {listed(copies)}.")
    if gene_file is not None:
        dataset, gene_set, said = chosen_genes(dataset, gene_file, set_name)
        output.lines.append(said)
    output.summary = {
        "preparation": prepared.steps,
        "groups": groups,
        "options": asdict(settings),
        "gene_set": gene_set,
    }
    # Trees rest on large matrix products, so here it is BLAS that gets the cores.
    with threadpool_limits(worker_count(how["n_jobs"])):
        _Steps(dataset, groups, settings, how, output).run()
    return output


class _Steps:
    """Each step adds files, columns of the two tables, and sentences to the output."""

    def __init__(
        self, dataset: Dataset, groups: list[str], settings: Settings, how: Run, output: Output
    ) -> None:
        X = dataset.X
        scaled = GENE_SCALINGS[settings.values](X.to_numpy(np.float64).T).T
        self._data = Dataset(pd.DataFrame(scaled, X.index, X.columns), genes=dataset.genes)
        self._bars = dataset.samples[groups]
        self._labels = self._bars.iloc[:, 0] if groups else None
        self._settings, self._seed, self._output = settings, how["rng"], output
        self._running: dict[str, Any] = {"n_jobs": how["n_jobs"], "progress": how["progress"]}
        self._linkage: dict[str, Any] = {"method": settings.method, "metric": settings.metric}
        self._samples, self._genes = pd.DataFrame(index=X.index), pd.DataFrame(index=X.columns)
        output.lines.append(
            f"Clustered {counted(len(X), 'sample')} × {counted(X.shape[1], 'gene')} by "
            f"{settings.method} linkage on {settings.metric} distance."
        )
        output.summary |= {"n_samples": len(X), "n_genes": X.shape[1]}

    def run(self) -> None:
        settings, data, output = self._settings, self._data, self._output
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
        self._output.pictures.append(
            Picture(
                "heatmap",
                "",
                heatmap_size(*data.X.shape[::-1], self._bars.shape[1]),
                later(
                    "heatmap",
                    data,
                    self._bars,
                    genes=genes or False,
                    samples=samples or False,
                    values=settings.values,
                    names=data.genes.get("symbol"),
                ),
            )
        )
        output.files["clustered.cdt"] = partial(write_treeview, data, genes=genes, samples=samples)
        for noun, own, known in (
            ("sample", self._samples, self._bars),
            ("gene", self._genes, data.genes),
        ):
            table = pd.concat([own, known.drop(columns=own.columns, errors="ignore")], axis=1)
            output.tables[f"{noun}_clusters"] = table.rename_axis(noun)

    def _tree(self, of: str, table: pd.DataFrame) -> Tree:
        tree = cluster(self._data, of=of, **self._linkage, **self._running)
        table["leaf"] = np.argsort(tree.order)
        self._output.files[f"{of}.nwk"] = partial(write_newick, tree)
        self._output.summary[f"undefined_{of}"] = tree.undefined
        return tree

    def _sample_clusters(self, tree: Tree) -> None:
        settings, n = self._settings, len(tree.names)
        counts = settings.clusters or tuple(range(2, min(6, n - 1) + 1))
        for k in counts:
            self._samples[f"cluster_k{k}"] = tree.cut(k).to_numpy()
        shown = counts[0] if len(counts) == 1 else None
        self._output.pictures.append(
            Picture("sample_tree", "", dendrogram_size(n), later("dendrogram", tree, k=shown))
        )
        if not settings.resamples:
            return
        if not (testable := [k for k in counts if k < int(FRACTION * n)]):
            self._output.lines.append("There are too few samples to tell how stable the tree is.")
            return
        found = consensus(
            self._data,
            testable,
            resamples=settings.resamples,
            rng=self._seed,
            **self._linkage,
            **self._running,
        )
        self._output.lines.append(
            "Sample clusters, each with its stability (1 means always together when resampled):"
        )
        for k in found.matrices:
            self._samples[f"stability_k{k}"] = found.stability[k].to_numpy()
            parts = [
                f"{size:,} ({stability:.2f})" if size > 1 else "1"
                for size, stability in found.clusters(k).itertuples(index=False)
            ]
            self._output.lines.append(f"  k = {k}: {', '.join(parts)}")
        self._output.lines.append(
            "Noise can be stable too: `microarray discover` tests for classes."
        )
        self._output.tables["consensus"] = found.table
        self._output.summary["consensus"] = found.table.to_dict("index")
        clearest = found.table["ambiguous"].idxmin()
        self._output.pictures.append(
            Picture("consensus", "", (6.5, 5.5), later("consensus", found, clearest))
        )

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
        self._output.tables["kmeans_centroids"] = found.centroids
        self._output.tables["kmeans_silhouettes"] = found.table
        self._output.summary["kmeans"] = {
            "k": found.k,
            "metric": metric,
            "silhouette": found.silhouette,
        }
        self._draw_profiles("kmeans", found)
        self._output.lines.append(repr(found).partition("\n")[0])

    def _map(self, shape: tuple[int, int]) -> None:
        from microarray.clustering.som import SOM

        rows = standardize(self._data.X).T
        varies = (rows.abs() > 0).any(axis=1).to_numpy()
        topology = "hexagonal" if self._settings.hexagonal else "rectangular"
        som = SOM(shape, topology=topology).fit(rows[varies].dropna(axis=1, how="all"))
        self._genes.loc[varies, "som_unit"] = som.labels_
        prototypes = pd.DataFrame(som.cluster_centers_, columns=som.feature_names_in_)
        self._output.tables["som_prototypes"] = prototypes.rename_axis("unit")
        self._output.summary["som"] = {
            "quantization_error": som.quantization_error_,
            "topographic_error": som.topographic_error_,
            "converged": som.converged_,
            "epochs": som.n_iter_,
        }
        self._draw_profiles("som", som)
        self._output.lines.append(
            f"The {shape[0]} × {shape[1]} map of the {varies.sum():,} genes that vary, "
            f"standardised, has a quantisation error of {som.quantization_error_:.3g} and a "
            f"topographic error of {som.topographic_error_:.1%}. It "
            f"{'converged' if som.converged_ else 'did not converge'} in {som.n_iter_} epochs."
        )

    def _draw_profiles(self, name: str, found: Any) -> None:
        from microarray.plot.clusters import profiles_size

        self._output.pictures.append(
            Picture(name, "", profiles_size(found), later("profiles", found, self._labels))
        )

    def _components(self) -> None:
        has_values = self._data.X.notna().any(axis=1).to_numpy()
        found = pca(self._data.X[has_values], 3)
        self._samples.loc[has_values, list(found.scores)] = found.scores.to_numpy()
        self._output.summary["explained_variance"] = found.explained
        self._output.pictures.append(
            Picture("pca", "", (6.5, 4.2), later("pca", found, self._labels))
        )
