"""Every public function and command on three shapes, beside a peer or plain NumPy.

    python benchmarks/bench_everything.py [--cpu] [--only SECTION] [--kind KIND] [NAME ...]

Names choose the rows that start with them. --cpu counts CPU time, for a busy machine.
"""

import argparse
import io
import math
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import baselines as plain
import numpy as np
import pandas as pd
import pylimma
from harness import duration, print_table, print_title
from matplotlib.figure import Figure
from scipy import sparse, stats
from scipy.cluster import hierarchy
from sklearn import cluster, decomposition, model_selection, neighbors, svm

import microarray as ma

SHAPES = (12, 54_675), (128, 12_625), (2_000, 5_000)
KINDS = "plain", "missing", "ties"
REACTOME = Path(ma.__file__).parent / "enrichment" / "collections" / "reactome.gmt.gz"
SECTIONS = (*(str(n) for n, _ in SHAPES), "commands", "growth")
METHOD = """
Each cell has our time, and how many times as long the peer takes. Values are simulated: `missing`
lacks 5% of them, and `ties` has them floored and rounded to quarters. The NumPy peers, in
`benchmarks/baselines.py`, do the core of each job and check nothing. A peer that refuses missing
values gets means in their place, and a slow one is timed on a share of its job. A row without a
peer has none in Python. `rma` and `analyze` have pages of their own."""
GROWTH = (40, 2_000), (40, 20_000), (400, 2_000)


class Study:
    """Simulated log intensities with modules of genes, and all that the calls take."""

    def __init__(self, n, n_genes, kind, folder):
        rng, self.n, self.n_genes = np.random.default_rng(n), n, n_genes
        self.y, self.uneven, self.three = (
            np.arange(n) % 2 == 1,
            np.arange(n) % 4 == 1,
            np.r_[:n] % 3,
        )
        self.batch, self.age = np.arange(n) * 2 // n, rng.normal(50, 10, n)
        self.time, self.event = rng.exponential(30, n).round(1) + 1, (np.arange(n) % 5 > 0) * 1
        loadings = rng.normal(size=(n_genes, 10)) * (rng.random((n_genes, 10)) < 0.1)
        x = rng.normal(size=(n_genes, n)) + loadings @ rng.normal(size=(10, n))
        x[::20] += 2 * self.y
        x = (x * rng.lognormal(-1, 0.4, (n_genes, 1)) + rng.normal(8, 1.5, (n_genes, 1))).round(5)
        if kind in ("missing", "both"):
            x[rng.random(x.shape) < 0.05] = np.nan
        if kind in ("ties", "both"):
            x = np.maximum(np.round(x * 4) / 4, 6)
        self.x, self.names = x.T, np.array([f"{i}_at" for i in range(n_genes)], object)
        self.X = pd.DataFrame(self.x, [f"S{i}" for i in range(n)], self.names, copy=False)
        self.symbols = np.array([f"G{i}" for i in rng.integers(n_genes // 2, size=n_genes)], object)
        self.sheet = pd.DataFrame({"class": np.where(self.y, "b", "a")}, self.X.index)
        self.data = ma.Dataset(self.X, self.sheet)
        self.sets = {f"set {i}": rng.choice(self.names, 60, False).tolist() for i in range(500)}
        self.pair, self.p, self.folder = np.arange(n) // 2, rng.random(n_genes), Path(folder)
        self.some = self.X.iloc[:, :3000]
        self.made = {}

    def once(self, function, *arguments, **options):
        """A result that is the input of what is timed."""
        if function not in self.made:
            self.made[function] = function(*arguments, **options)
        return self.made[function]

    @cached_property
    def file(self):
        ma.write(ma.Dataset(self.X), self.folder / "x.tsv")
        (self.folder / "x.tsv.samples.tsv").unlink(missing_ok=True)
        self.sheet.to_csv(self.folder / "samples.tsv", sep="\t", index_label="sample")
        return self.folder / "x.tsv"

    @cached_property
    def membership(self):
        columns = self.X.columns.get_indexer(np.ravel(list(self.sets.values())))
        starts, shape = np.arange(0, len(columns) + 1, 60), (len(self.sets), self.n_genes)
        return sparse.csr_array((np.ones(len(columns)), columns, starts), shape)


class Row(NamedTuple):
    name: str
    ours: Callable
    peer_name: str = ""
    peer: Callable | None = None
    share: float | Callable = 1  # of the job that the peer is given; its time is scaled up
    before: Callable | None = None  # makes the inputs, untimed


def pylimma_share(d):
    """It fits a gene with missing values on its own."""
    return min(0.1, 4 / d.n) if np.isnan(d.x[:9]).any() else 1


def pylimma_table(d):
    fit = pylimma.e_bayes(
        pylimma.lm_fit(first(d, pylimma_share(d)).T, np.column_stack([np.ones(d.n), d.y]))
    )
    return pylimma.top_table(fit, coef=1, number=d.n_genes)


def tied_share(d):
    """Genes without ties share their null distributions, and so do those of few samples."""
    is_tied = len(np.unique(d.x[:, 1::20][:, :9])) < d.n * 4
    return 10 / d.n_genes if 50 < d.n < 140 and is_tied else 1


def first(d, share):
    return d.x[:, : round(d.n_genes * share)]


def methods_by_numpy(d):
    plain.permuted_fits(d.x, d.uneven, d.age, 1000)
    plain.sam(d.x, d.uneven, min(1000, math.comb(d.n, d.n // 4)))
    plain.tnom(plain.presorted(d.x), d.uneven)


def scans(d, count):
    genes = d.once(plain.presorted, d.x)
    return [np.bincount(plain.tnom(genes, y).clip(0)) for y in plain.shuffles(d.y, count)]


def cross_validated(d, estimator):
    return model_selection.cross_val_predict(estimator, plain.filled(d.x), d.y, cv=5)


def nearest_centroids(x, y):
    return neighbors.NearestCentroid(shrink_threshold=1).fit(x, y).predict(x)


def dendrogram(d, ax):
    hierarchy.dendrogram(tree_of(d).linkage, ax=ax, no_labels=d.n > 200)
    return ax


def thresholds(d, count):
    for threshold in np.linspace(0.1, 3, count):
        cross_validated(d, neighbors.NearestCentroid(shrink_threshold=threshold))


def drawn(draw):
    """As a PNG, since Matplotlib does its work only then."""

    def call(d):
        made = draw(d, Figure().subplots())
        (made[0] if isinstance(made, list) else made).figure.savefig(io.BytesIO(), dpi=100)

    return call


def limma_of(d):
    return d.once(ma.limma, d.X, d.y)


def tree_of(d):
    return d.once(ma.cluster, d.X)


def fit_of(d):
    return d.once(ma.ShrunkenCentroidsCV.fit, ma.ShrunkenCentroidsCV(cv=5), d.X, d.y)


def k_means(rows, k):
    return cluster.KMeans(k, n_init=10, random_state=0).fit(plain.filled(rows))


def command(words):
    def call(d):
        given = [word.format(file=d.file, folder=d.folder) for word in words.split()]
        subprocess.run(
            [sys.executable, "-m", "microarray", *given], capture_output=True, check=True
        )

    return call


def script(last_line):
    def call(d):
        text = f"""import pandas as pd
folder, table = {str(d.folder)!r}, pd.read_csv({str(d.file)!r}, sep="\\t", index_col=0)
{last_line}"""
        subprocess.run([sys.executable, "-c", text], capture_output=True, check=True)

    return call


CLASSES = "--samples {folder}/samples.tsv --group class"
NUMPY, SCIPY, PANDAS, LEARN = "NumPy", "SciPy", "pandas", "scikit-learn"
# fmt: off
FUNCTIONS = [
    Row("read", lambda d: ma.read(d.file), PANDAS,
        lambda d: pd.read_csv(d.file, sep="\t", index_col=0), before=lambda d: d.file),
    Row("write", lambda d: ma.write(d.data, d.folder / "out.tsv"), PANDAS,
        lambda d: d.X.T[: d.n_genes // 20].to_csv(d.folder / "peer.tsv", sep="\t"), 1 / 20),
    Row("read_gene_sets", lambda d: ma.read_gene_sets(REACTOME)),
    Row("log2", lambda d: ma.log2(d.X, scale="linear"), NUMPY, lambda d: np.log2(d.X.clip(1))),
    Row("standardize", lambda d: ma.standardize(d.X), NUMPY,
        lambda d: (d.x - np.nanmean(d.x, axis=0)) / np.nanstd(d.x, axis=0, ddof=1)),
    Row("level", lambda d: ma.level(d.X), NUMPY, lambda d: plain.quality(d.x)),
    Row("quantile_normalize", lambda d: ma.quantile_normalize(d.X), NUMPY,
        lambda d: plain.quantile_normalize(d.x)),
    Row("filter_genes", lambda d: ma.filter_genes(d.X, top=1000), PANDAS,
        lambda d: d.X[d.X.std().nlargest(1000).index]),
    Row("collapse", lambda d: ma.collapse(d.X, d.symbols), PANDAS,
        lambda d: d.X[d.X.mean().groupby(d.symbols).idxmax()]),
    Row("impute", lambda d: ma.impute(d.X), NUMPY, lambda d: plain.neighbours(d.x, 0.05), 0.05),
    Row("remove_batch", lambda d: ma.remove_batch(d.X, d.batch), PANDAS,
        lambda d: d.X - d.X.groupby(d.batch).transform("mean") + d.X.mean()),
    Row("remove_batch, combat", lambda d: ma.remove_batch(d.X, d.batch, method="combat")),
    Row("array_quality", lambda d: ma.array_quality(d.X), NUMPY, lambda d: plain.quality(d.x)),
    Row("prepare", lambda d: ma.prepare(d.data), NUMPY, lambda d: plain.quality(d.x)),
    Row("fold_change", lambda d: ma.fold_change(d.X, d.y, scale="log2"), PANDAS,
        lambda d: d.X.groupby(d.y).mean().diff()),
    Row("t_test", lambda d: ma.t_test(d.X, d.y), NUMPY, lambda d: plain.t_test(d.x, d.y)),
    Row("anova", lambda d: ma.anova(d.X, d.three), NUMPY, lambda d: plain.anova(d.x, d.three)),
    Row("wilcoxon", lambda d: ma.wilcoxon(d.X, d.y), NUMPY,
        lambda d: plain.exact_rank_sums(first(d, tied_share(d)), d.y), tied_share),
    Row("wilcoxon, paired", lambda d: ma.wilcoxon(d.X, d.y, pair=d.pair), NUMPY,
        lambda d: plain.exact_signed_ranks(d.x[1::2] - d.x[::2])),
    Row("kruskal", lambda d: ma.kruskal(d.X, d.three), NUMPY,
        lambda d: plain.anova(plain.ranks(d.x), d.three)),
    Row("limma", lambda d: ma.limma(d.X, d.y), "pylimma", pylimma_table, pylimma_share),
    Row("tnom", lambda d: ma.tnom(d.X, d.y), NUMPY, lambda d: plain.tnom_with_p(d.x, d.y)),
    Row("presort", lambda d: ma.presort(d.X), NUMPY, lambda d: plain.presorted(d.x)),
    Row("overabundance", lambda d: ma.overabundance(d.X, d.y, permutations=900, rng=0), NUMPY,
        lambda d: scans(d, 3), 1 / 300, lambda d: scans(d, 0)),
    Row("max_t", lambda d: ma.max_t(d.X, d.y, permutations=400, rng=0), NUMPY,
        lambda d: plain.max_t(d.x, d.y, 400)),
    Row("sam", lambda d: ma.sam(d.X, d.y, permutations=400, rng=0), NUMPY,
        lambda d: plain.sam(d.x, d.y, 400)),
    Row("compare_methods, uneven with a covariate",
        lambda d: ma.compare_methods(d.X, d.uneven, covariates=d.age[:, None], rng=0), NUMPY,
        methods_by_numpy),
    Row("cox", lambda d: ma.cox(d.X, time=d.time, event=d.event), NUMPY,
        lambda d: plain.cox(first(d, 0.2), d.time, d.event), 0.2),
    Row("log_rank", lambda d: ma.log_rank(d.X, d.y, time=d.time, event=d.event, rng=0), NUMPY,
        lambda d: plain.log_rank(d.y, d.time, d.event, 9999)),
    Row("power",
        lambda d: ma.power(d.X, d.y, scale="log2"), NUMPY, lambda d: plain.power(d.x, d.y)),
    Row("adjust", lambda d: ma.adjust(d.p), SCIPY, lambda d: stats.false_discovery_control(d.p)),
    Row("binomial_surprise",
        lambda d: ma.binomial_surprise(np.arange(999), d.n_genes, d.p[:999] / 50),
        SCIPY, lambda d: stats.binom.logsf(np.arange(999) - 1, d.n_genes, d.p[:999] / 50)),
    Row("gene_set_test", lambda d: ma.gene_set_test(d.X, d.y, d.sets), NUMPY,
        lambda d: plain.set_scores(d.x, d.y, d.membership, 200), 1 / 5, lambda d: d.membership),
    Row("over_representation",
        lambda d: ma.over_representation(d.names[:300], d.sets, universe=d.names),
        SCIPY, lambda d: enriched(set(d.names[:300]), d.sets.values(), set(d.names))),
    Row("pca", lambda d: ma.pca(d.X), LEARN,
        lambda d: decomposition.PCA(10).fit_transform(plain.filled(d.x))),
    Row("cluster, samples", lambda d: ma.cluster(d.X), "NumPy, fastcluster",
        lambda d: plain.tree(plain.correlation_distances(d.x))),
    Row("linkage, 3,000 genes", lambda d: ma.linkage(d.some.T, "complete"), "NumPy, fastcluster",
        lambda d: plain.tree(plain.correlation_distances(d.x.T[:3000]), "complete")),
    Row("consensus", lambda d: ma.consensus(d.X, range(2, 7), resamples=20, rng=0),
        "NumPy, fastcluster", lambda d: plain.consensus(d.x, 20)),
    Row("kmeans, samples", lambda d: ma.kmeans(d.X, 4, rng=0), LEARN, lambda d: k_means(d.x, 4)),
    Row("kmeans, genes", lambda d: ma.kmeans(d.X, 8, of="genes", rng=0), LEARN,
        lambda d: k_means(d.x.T, 8)),
    Row("SOM", lambda d: ma.SOM(tol=1).fit(d.X.T), NUMPY,
        lambda d: plain.batch_map(plain.filled(d.x.T))),
    Row("discover", lambda d: ma.discover(d.X, n_partitions=1, replicates=0, rng=0)),
    Row("subtypes", lambda d: ma.subtypes(d.X, 3, replicates=19, resamples=10, rng=0)),
    Row("SelectGenes", lambda d: ma.SelectGenes().fit(d.X, d.y), NUMPY,
        lambda d: np.argsort(plain.tnom_with_p(d.x, d.y))),
    Row("ShrunkenCentroids", lambda d: ma.ShrunkenCentroids(1).fit(d.X, d.y).predict(d.X), LEARN,
        lambda d: nearest_centroids(plain.filled(d.x), d.y)),
    Row("ShrunkenCentroidsCV", lambda d: ma.ShrunkenCentroidsCV(cv=5).fit(d.X, d.y), LEARN,
        lambda d: thresholds(d, 1), 1 / 30),
    Row("SVM", lambda d: ma.SVM(C=1).fit(d.X, d.y), LEARN,
        lambda d: svm.SVC(kernel="linear").fit(plain.filled(d.x), d.y)),
    Row("evaluate", lambda d: ma.evaluate(ma.ShrunkenCentroids(1), d.X, d.y, cv=5, rng=0), LEARN,
        lambda d: thresholds(d, 1)),
    Row("save_model, load_model",
        lambda d: stored(fit_of(d), d.folder / "model.json"), before=fit_of),
    Row("write_newick", lambda d: ma.write_newick(tree_of(d), d.folder / "t.nwk"), before=tree_of),
    Row("write_treeview",
        lambda d: ma.write_treeview(d.some, d.folder / "t.cdt", samples=tree_of(d)),
        PANDAS, lambda d: d.some.T[:300].to_csv(d.folder / "peer.tsv", sep="\t"), 0.1, tree_of),
    Row("plot.volcano", drawn(lambda d, ax: ma.plot.volcano(limma_of(d), ax=ax)), "Matplotlib",
        drawn(lambda d, ax: ax.scatter(d.x[0], d.p, 4, np.where(d.p < 0.05, 1, 0))), 1, limma_of),
    Row("plot.ma", drawn(lambda d, ax: ma.plot.ma(limma_of(d), ax=ax)), "Matplotlib",
        drawn(lambda d, ax: ax.scatter(d.x[0], d.p, 4, np.where(d.p < 0.05, 1, 0))), 1, limma_of),
    Row("plot.distributions",
        drawn(lambda d, ax: ma.plot.distributions(d.X, d.y, ax=ax)), "Matplotlib",
        drawn(lambda d, ax: ax.boxplot(plain.filled(d.x)[:200].T, showfliers=False)["boxes"]),
        lambda d: min(1, 200 / d.n)),
    Row("plot.dendrogram", drawn(lambda d, ax: ma.plot.dendrogram(tree_of(d), ax=ax)), SCIPY,
        drawn(dendrogram), 1, tree_of),
    Row("plot.heatmap",
        drawn(lambda d, ax: ma.plot.heatmap(d.some, ax=ax)), "Matplotlib, fastcluster",
        drawn(lambda d, ax: heat_map(d.x[:, :3000], ax))),
]
COMMANDS = [
    Row("microarray info", command("info {file}"), PANDAS, script("print(table.describe())")),
    Row("microarray convert", command("convert {file} {folder}/out.csv --force"), PANDAS,
        script("table.to_csv(folder + '/peer.csv')")),
    Row("microarray cluster", command("cluster {file} --resamples 20 --out {folder}/tree")),
    Row("microarray discover",
        command("discover {file} --replicates 0 --partitions 1 --out {folder}/found")),
    Row("microarray classify",
        command(f"classify {{file}} {CLASSES} --permutations 0 --out {{folder}}/model")),
    Row("microarray predict", command("predict {folder}/model {file} --out {folder}/calls")),
]
# fmt: on


def enriched(genes, sets, universe):
    sets = [universe.intersection(own) for own in sets]
    overlaps = np.array([len(genes & own) for own in sets])
    p = stats.hypergeom.sf(overlaps - 1, len(universe), list(map(len, sets)), len(genes))
    return plain.adjusted(p)


def stored(model, path):
    ma.save_model(model, path)
    return ma.load_model(path)


def heat_map(x, ax):
    orders = (hierarchy.leaves_list(plain.tree(plain.correlation_distances(a))) for a in (x.T, x))
    return ax.imshow((x - np.nanmean(x, axis=0)).T[np.ix_(*orders)], aspect="auto")


def cpu_time():
    return time.process_time() + sum(os.times()[2:4])


def seconds(call, study, clock):
    """The least of up to five calls: as many as fit in a quarter of a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.25:
        start = clock()
        call(study)
        times.append(clock() - start)
    return min(times)


def cell(row, study, clock):
    if row.before:
        row.before(study)
    ours = seconds(row.ours, study, clock)
    if row.peer is None:
        return duration(ours)
    share = row.share(study) if callable(row.share) else row.share
    ratio = seconds(row.peer, study, clock) / share / ours
    return f"{duration(ours)}, {ratio:,.0f}×" if ratio >= 10 else f"{duration(ours)}, {ratio:.2g}×"


def time_and_memory(row, study, clock):
    if row.before:
        row.before(study)
    tracemalloc.start()
    row.ours(study)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds(row.ours, study, clock), peak


def measured(rows, studies, measure, clock):
    """Each row with its measure on each study, of which only one is in memory at a time."""
    columns = []
    for shape_and_kind in studies if rows else []:
        with tempfile.TemporaryDirectory() as folder:
            study = Study(*shape_and_kind, folder)
            if rows[0] in COMMANDS:
                _ = study.file
            columns.append([])
            for row in rows:
                try:
                    columns[-1].append(measure(row, study, clock))
                except (ma.InputError, subprocess.CalledProcessError) as error:
                    print(getattr(error, "stderr", error), file=sys.stderr)
                    columns[-1].append("refused")
                print(*shape_and_kind, row.name, columns[-1][-1], file=sys.stderr, flush=True)
    return zip(rows, *columns, strict=True)


def print_times(heading, rows, studies, titles, clock):
    found = [(row.name, row.peer_name, *own) for row, *own in measured(rows, studies, cell, clock)]
    print_table(heading, ("Call", "Peer", *titles), found)


def print_growth(rows, clock):
    def ratios(small, large):
        return (
            "" if "refused" in (small, large) else "{:.1f}, {:.1f}".format(*np.divide(large, small))
        )

    found = measured(rows, [(*shape, "both") for shape in GROWTH], time_and_memory, clock)
    print_table(
        "Growth",
        ("Call", "Ten times the genes", "Ten times the samples"),
        [(row.name, ratios(small, a), ratios(small, b)) for row, small, a, b in found],
        "The factors by which time and memory grow from {} samples × {:,} genes, with missing "
        "values and ties. Memory is the peak of what Python and NumPy allocate.".format(*GROWTH[0]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--only", action="append", choices=SECTIONS)
    parser.add_argument("--kind", action="append", choices=KINDS)
    options = parser.parse_args()
    clock = cpu_time if options.cpu else time.perf_counter
    sections, kinds = options.only or SECTIONS, options.kind or KINDS
    functions, commands = (
        [row for row in rows if row.name.startswith(tuple(options.names))]
        for rows in (FUNCTIONS, COMMANDS)
    )
    warnings.simplefilter("ignore")
    print_title("Every function and command")
    print(METHOD)
    for n, n_genes in SHAPES:
        if str(n) in sections:
            studies = [(n, n_genes, kind) for kind in kinds]
            print_times(f"{n:,} samples × {n_genes:,} genes", functions, studies, kinds, clock)
    if "commands" in sections:
        titles = [f"{n:,} × {n_genes:,}" for n, n_genes in SHAPES]
        studies = [(*shape, "both") for shape in SHAPES]
        print_times("Commands, with missing values and ties", commands, studies, titles, clock)
    if "growth" in sections:
        print_growth(functions, clock)


if __name__ == "__main__":
    main()
