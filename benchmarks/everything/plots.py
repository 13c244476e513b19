"""Plots. A peer starts from the same result, or the same values, as ours."""

import io
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.cluster import hierarchy
from sklearn import decomposition, metrics

import microarray as ma

from .classification import fit_of
from .clustering import correlation_distances, tree, tree_of
from .gene_tests import presorted, tnom
from .study import Row, filled

GREY, LINE = "#9A9A9A", {"color": "black", "linewidth": 0.8}


def as_png(draw, d):
    """Matplotlib does its work only then."""
    figure = Figure()
    draw(d, figure.subplots())
    figure.savefig(io.BytesIO(), dpi=100)


def of_result(name, result, peer, *arguments, peer_name="Matplotlib"):
    """The row of a plot that takes a result, which is made first."""
    ours = partial(as_png, lambda d, ax: getattr(ma.plot, name)(result(d), *arguments, ax=ax))
    theirs = partial(as_png, lambda d, ax: peer(result(d), ax))
    return Row(f"plot.{name}", ours, peer_name, theirs, 1, result, is_plain)


def of_values(name, ours, peer, peer_name="Matplotlib", **more):
    """The row of a plot that takes the values. Both take (study, axes)."""
    return Row(f"plot.{name}", partial(as_png, ours), peer_name, partial(as_png, peer), **more)


def is_plain(d):
    return d.kind == "plain"


def limma_of(d):
    return d.once(ma.limma, d.X, d.y)


def sam_of(d):
    return d.once(ma.sam, d.X, d.y, permutations=20, rng=0)


def abundance_of(d):
    return d.once(ma.overabundance, d.X, d.y, permutations=99, rng=0)


def lists_of(d):
    return d.once(thirds_fitted, d)


def thirds_fitted(d):
    return {f"list {i}": ma.limma(d.X.iloc[i::3], d.y[i::3]) for i in range(3)}


def sets_of(d):
    return d.once(ma.gene_set_test, d.X, d.y, d.sets)


def k_means_of(d):
    return d.once(ma.kmeans, d.X.iloc[:, :500], 6, of="genes", rng=0)


def consensus_of(d):
    return d.once(ma.consensus, d.X.iloc[:, :500], 3, resamples=5, rng=0)


def discovery_of(d):
    return d.once(ma.discover, d.X.iloc[:, :500], n_partitions=1, replicates=0, rng=0)


def evaluation_of(d):
    return d.once(ma.evaluate, ma.ShrunkenCentroids(1), d.X.iloc[:, :500], d.y, cv=3, rng=0)


def divided(ax, *shape, **grid):
    figure = ax.figure
    ax.remove()
    return figure.subplots(*shape, **grid)


def name_ticks(set_ticks, names, most, **style):
    """Ours too names the rows or columns only where the names fit."""
    names = list(names) if len(names) <= most else []
    set_ticks(range(len(names)), names, fontsize=7, **style)


def dots(ax, x, y, found):
    ax.scatter(x[~found], y[~found], 6, GREY, alpha=0.5, linewidths=0)
    for side, which in ("Down", found & (y * x < 0)), ("Up", found & (y * x >= 0)):
        ax.scatter(x[which], y[which], 12, alpha=0.7, linewidths=0, label=f"{side}: {which.sum()}")


def legend(ax, **place):
    ax.legend(frameon=False, **place or {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2})


def volcano(fit, ax):
    table = fit.table
    x, y = table["log2_fold_change"], -np.log10(table["p_value"].clip(1e-308))
    dots(ax, x, y, found := table["q_value"] <= 0.05)
    ax.axhline(y[found].min(), linestyle="--", label="FDR 5%", **LINE)
    for gene in y.nlargest(12).index:
        ax.annotate(gene, (x[gene], y[gene]), (4, 4), textcoords="offset points", size=8)
    ax.set(xlabel="log2 fold change\n(True minus False)", ylabel="−log10 p")
    legend(ax)


def ma_plot(fit, ax):
    dots(ax, fit.table["average"], fit.table["log2_fold_change"], fit.table["q_value"] <= 0.05)
    ax.axhline(0, **LINE)
    ax.set(xlabel="Average log2 expression", ylabel="log2 fold change\n(True minus False)")
    legend(ax)


def p_values(fit, ax):
    ax.hist(fit.table["p_value"], 20, range=(0, 1), color=GREY, edgecolor="white")
    ax.axhline(len(fit.table) / 20, linestyle="--", label="If no gene differed", **LINE)
    ax.set(xlabel="p-value", ylabel="Genes", xlim=(0, 1))
    legend(ax)


def sam(found, ax):
    table = found.table
    dots(ax, table["expected"], table["statistic"], table["significant"])
    for side in -1, 0, 1:
        ax.axline((0, side * found.delta), slope=1, **LINE)
    ax.set(xlabel="Expected d", ylabel="Observed d\n(True minus False)")
    legend(ax)


def overabundance(found, ax):
    (counts, curve), table = divided(ax, 1, 2), found.table
    counts.fill_between(table.index, table["permuted_low"], table["permuted_high"], label="95%")
    for name in "permuted_mean", "expected", "observed":
        counts.plot(table[name], label=name)
    counts.set_yscale("symlog")
    curve.plot(table["surprise"])
    curve.plot(found.threshold, found.surprise, "o", label=f"Greatest: {found.surprise:.1f}")
    counts.set(ylabel="Genes with this score or better", title="True against False")
    curve.set(ylabel="Surprise (a score, not a p-value)", title=f"p = {found.p_value:.2g}")
    for panel in counts, curve:
        panel.set_xlabel("TNoM score (errors of the best threshold)")
        legend(panel, loc="upper center", bbox_to_anchor=(0.5, -0.16))


def overlap(fits, ax):
    bars, below = divided(ax, 2, 1)
    listed = np.column_stack([fit.table["q_value"] <= 0.05 for fit in fits.values()])
    member, counts = np.unique(listed[listed.any(axis=1)], axis=0, return_counts=True)
    bars.bar_label(bars.bar(range(len(counts)), counts))
    bars.set(xticks=[], ylabel="Genes")
    below.scatter(*np.indices(member.shape), c=np.where(member, "black", GREY).ravel())
    for place, own in enumerate(member):
        below.vlines(place, *np.flatnonzero(own)[[0, -1]])
    below.set(xticks=[], yticks=range(len(fits)), yticklabels=list(fits))


def strip(d, gene, ax):
    for place, own in enumerate([d.x[~d.y, gene], d.x[d.y, gene]]):
        ax.scatter(place + np.linspace(-0.25, 0.25, len(own)), own, 12, alpha=0.8, linewidths=0)
        ax.hlines(np.nanmedian(own), place - 0.3, place + 0.3)
    ax.set_xticks([0, 1], ["False", "True"])


def gene(d, ax):
    strip(d, 0, ax)
    errors = tnom(presorted(d.x[:, :1]), d.y)[0]
    ax.axhline(np.nanmedian(d.x[:, 0]), label=f"TNoM threshold: {errors} errors", **LINE)
    ax.set_ylabel(d.names[0])
    legend(ax)


def gene_grid(d, ax):
    for number, panel in enumerate(divided(ax, 2, 6).flat):
        strip(d, number, panel)
        panel.set_title(d.names[number])


def heat_map(x, genes, samples, ax, bar=None):
    """With a tree of the genes, and above it a tree of the samples or a `bar` of their groups."""
    (key, top), (side, main) = divided(ax, 2, 2, width_ratios=[1, 5], height_ratios=[1, 5])
    centred, plain = x - np.nanmean(x, axis=0), {"no_labels": True, "color_threshold": 0}
    merges = tree(correlation_distances(centred.T))
    rows = hierarchy.dendrogram(merges, ax=side, orientation="left", **plain)["leaves"]
    if bar is None:
        merges = tree(correlation_distances(centred))
        columns = hierarchy.dendrogram(merges, ax=top, **plain)["leaves"]
    else:
        columns = np.argsort(bar)
        top.imshow(bar[None, columns], aspect="auto")
        top.legend([Patch(), Patch()], ["False", "True"], title="group")
    image = main.imshow(centred.T[np.ix_(rows, columns)], aspect="auto", cmap="RdBu_r")
    name_ticks(main.set_yticks, genes[rows], 30)
    name_ticks(main.set_xticks, samples[columns], 30, rotation=90)
    main.figure.colorbar(image, key, orientation="horizontal")
    top.set_axis_off()
    side.set_axis_off()


def boxes(d, ax):
    ax.boxplot(filled(d.x)[:200].T, showfliers=False)


def pca(d, ax):
    scores = decomposition.PCA(2).fit_transform(filled(d.x))
    for label in False, True:
        ax.scatter(*scores[d.y == label].T, edgecolors="white", label=str(label))
    for place in np.argsort(-np.hypot(*scores.T))[: d.n if d.n <= 30 else 10]:
        ax.annotate(d.X.index[place], scores[place], (4, 4), textcoords="offset points", size=8)
    ax.set(xlabel="PC1 (20.0% of variance)", ylabel="PC2 (10.0% of variance)")
    legend(ax)


def dendrogram(found, ax):
    hierarchy.dendrogram(found.linkage, ax=ax, no_labels=len(found.names) > 200)


def profiles(found, ax):
    for cluster, panel in enumerate(divided(ax, 2, 3, sharey=True).flat):
        mean, spread = found.centroids.iloc[cluster], found.deviations.iloc[cluster]
        panel.fill_between(range(len(mean)), mean - spread, mean + spread, alpha=0.45)
        panel.plot(mean.to_numpy())
        panel.set_title(f"{cluster}: n = {found.sizes.iloc[cluster]}")
        name_ticks(panel.set_xticks, mean.index if cluster > 2 else [], 12, rotation=90)
    panel.figure.supxlabel("Standardised expression (mean ± SD) across samples")


def consensus(found, ax):
    order = np.argsort(found.labels[3].to_numpy())
    image = ax.imshow(found.matrices[3].to_numpy()[np.ix_(order, order)], cmap="Blues")
    name_ticks(ax.set_xticks, found.labels.index[order], 30, rotation=90)
    name_ticks(ax.set_yticks, found.labels.index[order], 30)
    ax.set_title("3 clusters, 5 resamples")
    ax.figure.colorbar(image, label="Share of resamples in one cluster")


def partition(found, ax):
    top, main = divided(ax, 2, 1, height_ratios=[1, 4])
    order = np.argsort(found.labels[0].to_numpy())
    top.bar(range(len(order)), found.firmness[0].iloc[order])
    top.set(xticks=[], ylabel="Firmness", title="Partition 0: not tested")
    markers = found.evidence[0].markers.iloc[order, :40]
    image = main.imshow(((markers - markers.mean()) / markers.std()).T, aspect="auto")
    name_ticks(main.set_yticks, markers.columns, 30)
    name_ticks(main.set_xticks, markers.index, 30, rotation=90)
    main.figure.colorbar(image, label="SD from mean")


def search(found, ax):
    for trace in found.evidence[0].rivals:
        ax.plot(trace, ".-", color=GREY, markevery=[-1])
    ax.plot([], ".", color=GREY, label="Other local optima")
    ax.plot(found.evidence[0].trace, "o-", markevery=[-1], label="Partition 0")
    ax.set(xlabel="Moves", ylabel="Score (surprise)")
    legend(ax)


def best_sets(found, most):
    rows = found.sets(top=most)
    return found.table.head(most) if rows.empty else rows


def name_sets(rows, ax):
    ax.set_yticks(range(len(rows)), rows.index)
    for place, q in enumerate(rows["q_value"]):
        ax.text(1.01, place, f"q = {q:.2g}", transform=ax.get_yaxis_transform())


def gene_sets(found, ax):
    rows = best_sets(found, 10)
    ax.hlines(range(len(rows)), 0, rows["log2_fold_change"], GREY)
    ax.axvline(0, **LINE)
    ax.scatter(rows["log2_fold_change"], range(len(rows)), rows["n_genes"], label="60 genes")
    name_sets(rows, ax)
    ax.set_xlabel("Mean log2 fold change, True minus False")
    legend(ax)


def barcode(found, ax):
    rows, z = best_sets(found, 5), np.sort(found.scores["z"])
    for row, name in enumerate(rows.index):
        ax.axhspan(row - 0.4, row + 0.4, alpha=0.1)
        ax.vlines(np.searchsorted(z, found.genes(name)["z"]), row - 0.4, row + 0.4)
    name_sets(rows, ax)
    ax.set_xlabel("All genes, from down to up (True minus False)")


def kaplan_meier(d, ax):
    for label in False, True:
        order = np.argsort(d.time[d.y == label])
        times, died = d.time[d.y == label][order], d.event[d.y == label][order]
        shares = np.cumprod(1 - died / np.arange(len(times), 0, -1))
        ax.step(times, shares, where="post", label=f"{label} ({died.sum()} of {len(died)})")
        ax.plot(times[died == 0], shares[died == 0], "|")
    ax.set(xlabel="time", ylabel="Without the event")
    legend(ax, title="Events")


def centroids(model, ax):
    shown = model.genes_.head(30)
    for panel, (label, scores) in zip(divided(ax, 1, 2), shown.items(), strict=True):
        panel.barh(range(len(shown)), scores)
        panel.axvline(0, **LINE)
        panel.set(title=str(label), xlabel="Score", yticks=[])
    panel.figure.axes[0].set_yticks(range(len(shown)), shown.index)


def threshold_path(model, ax):
    ax.plot(model.path_["error"], "o-", label="Error")
    ax.plot(model.path_["balanced_error"], "--", label="Balanced error")
    ax.axvline(model.threshold_, label=f"Chosen: {model.support_.sum()} genes")
    ax.set(xlabel="Threshold", ylabel="Cross-validated error")
    counts, marked = ax.secondary_xaxis("top"), model.path_["n_genes"].iloc[::5]
    counts.set_xticks(marked.index, marked)
    counts.set_xlabel("Genes")
    ax.legend(frameon=False)


def class_probabilities(found, ax):
    table = found.probabilities.iloc[np.argsort(found.labels.to_numpy(), kind="stable")]
    ax.stackplot(range(len(table)), table.to_numpy().T, step="mid", labels=map(str, table.columns))
    name_ticks(ax.set_xticks, table.index, 40, rotation=90)
    ax.secondary_xaxis("top").set_xticks([len(table) / 4, 3 * len(table) / 4], table.columns)
    ax.set(xlabel="Samples, by true class", ylabel="Probability")
    legend(ax)


def confusion(found, ax):
    metrics.ConfusionMatrixDisplay(found.confusion.to_numpy()).plot(ax=ax, colorbar=False)


def roc(found, ax):
    truth, chances = found.labels.to_numpy(bool), found.probabilities.iloc[:, 1]
    metrics.RocCurveDisplay.from_predictions(truth, chances, ax=ax, plot_chance_level=True)


# fmt: off
ROWS = [
    of_result("volcano", limma_of, volcano),
    of_result("ma", limma_of, ma_plot),
    of_result("p_values", limma_of, p_values),
    of_result("sam", sam_of, sam),
    of_result("overabundance", abundance_of, overabundance),
    of_result("overlap", lists_of, overlap),
    of_values("gene", lambda d, ax: ma.plot.gene(d.X, d.y, d.names[0], ax=ax), gene,
        is_timed=is_plain),
    of_values("gene_grid", lambda d, ax: ma.plot.gene_grid(d.X, d.y, ax=ax), gene_grid,
        is_timed=is_plain),
    of_values("gene_heatmap", lambda d, ax: ma.plot.gene_heatmap(d.X, d.y, ax=ax),
        lambda d, ax: heat_map(d.x[:, :50], d.names, d.X.index, ax, d.y), "SciPy, fastcluster"),
    of_values("heatmap, 3,000 genes", lambda d, ax: ma.plot.heatmap(d.some, ax=ax),
        lambda d, ax: heat_map(d.x[:, :3000], d.names, d.X.index, ax), "SciPy, fastcluster"),
    of_values("distributions", lambda d, ax: ma.plot.distributions(d.X, d.y, ax=ax), boxes,
        share=lambda d: min(1, 200 / d.n)),
    of_values("pca", lambda d, ax: ma.plot.pca(d.X, d.y, ax=ax), pca, "scikit-learn"),
    of_result("dendrogram", tree_of, dendrogram, peer_name="SciPy"),
    of_result("profiles", k_means_of, profiles),
    of_result("consensus", consensus_of, consensus, 3),
    of_result("partition", discovery_of, partition),
    of_result("search", discovery_of, search),
    of_result("gene_sets", sets_of, gene_sets),
    of_result("barcode", sets_of, barcode),
    of_values("kaplan_meier",
        lambda d, ax: ma.plot.kaplan_meier(d.X, d.y, time=d.time, event=d.event, ax=ax),
        kaplan_meier, is_timed=is_plain),
    of_result("centroids", fit_of, centroids),
    of_result("threshold_path", fit_of, threshold_path),
    of_result("class_probabilities", evaluation_of, class_probabilities),
    of_result("confusion", evaluation_of, confusion, peer_name="scikit-learn"),
    of_result("roc", evaluation_of, roc, peer_name="scikit-learn"),
]
# fmt: on
