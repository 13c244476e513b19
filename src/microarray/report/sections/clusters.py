"""The clustered heat map, and clusters of genes."""

from typing import Any

import numpy as np
import pandas as pd

from microarray.clustering.kmeans import WEAK_SILHOUETTE, kmeans
from microarray.core.errors import InputError
from microarray.core.subsample import subsample
from microarray.plot.sizes import heatmap_size, profiles_size, square_grid
from microarray.report.content import WIDE, Picture, Section, annotated, later, not_applicable
from microarray.report.setting import Setting
from microarray.stats.moments import group_moments
from microcore.distances import LEAST_SHARED

TABLES = ["gene_clusters", "cluster_pathways"]
_MOST_GENES = 2000
_MOST_SAMPLES = 1000  # in the heat map, which has about as many pixels across
_CLUSTER_COUNTS = range(2, 9)


def build(setting: Setting) -> Section:
    X = (dataset := setting.explored()).X
    moments = group_moments(X.to_numpy(float))
    spread = moments.pooled_variance
    # A gene with many missing values would seem variable by chance, and has few pairs to correlate.
    usable = np.flatnonzero((spread > 0) & (moments.count[0] >= max(LEAST_SHARED, 0.7 * len(X))))
    if len(usable) < 2 * _CLUSTER_COUNTS.start:
        return not_applicable(
            f"Too few genes to cluster: only {len(usable)} vary over {LEAST_SHARED} samples or "
            "more and have few missing values."
        )
    chosen = np.sort(usable[np.argsort(-spread[usable], kind="stable")[:_MOST_GENES]])
    shown, labels = dataset.take_genes(chosen), setting.labels
    try:
        counts = [k for k in _CLUSTER_COUNTS if 2 * k <= len(chosen)]
        found = kmeans(shown, counts, of="genes", metric="correlation", starts=3, **setting.run)
    except InputError as error:
        return not_applicable(f"The genes can't be clustered. {error}")

    which = f"the {len(chosen):,} most variable genes"
    apart = "overlap" if found.silhouette <= WEAK_SILHOUETTE else "are well separated"
    bars = [] if labels is None else [labels]
    named: list[Any] = [setting.options.batch, *setting.options.covariate_names, *setting.show]
    bars += [shown.samples[name] for name in dict.fromkeys(named) if name]
    drawn = subsample(len(X), _MOST_SAMPLES, None if labels is None else pd.factorize(labels)[0])
    annotations = pd.concat(bars, axis=1).iloc[drawn] if bars else None
    width, height = heatmap_size(len(chosen), int(drawn.sum()), len(bars))
    note = (
        "" if drawn.all() else f" The heat map has a random subsample of {drawn.sum():,} samples."
    )
    shown = shown.take_samples(drawn)
    return Section(
        answer=f"By k-means, {which} form {found.k} clusters, which {apart} (mean silhouette "
        f"{found.silhouette:z.2f}). Clustering is descriptive: it gives clusters on any data.",
        pictures=[
            Picture(
                "heatmap",
                "Hierarchical clustering of genes (rows) and samples, without using the groups. "
                f"Missing values are grey.{note}",
                (min(width, WIDE[0]), height),  # The page would shrink a wider one's text.
                later("heatmap", shown, annotations, names=shown.genes.get("symbol")),
            ),
            Picture(
                "gene_clusters",
                "Mean expression of each gene cluster, with a band of one standard deviation.",
                profiles_size(square_grid(found.k), len(X)),
                later("profiles", found, labels),
                folded=True,
            ),
        ],
        tables={"gene_clusters": annotated(found.labels.to_frame("cluster"), shown.genes)},
        summary={
            "n_genes": len(chosen),
            "k": found.k,
            "sizes": found.sizes.to_numpy(),
            "silhouette": found.silhouette,
        },
        methods=(
            f"The samples and {which} were clustered by average linkage on Pearson correlation "
            "(Eisen et al. 1998), and the genes also by k-means, with k chosen by the mean "
            f"silhouette (Rousseeuw 1987).{note}"
        ),
        result=found,
    )
