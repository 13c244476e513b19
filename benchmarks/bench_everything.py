"""What a user waits for: each feature with its defaults, through its call and its command.

    python benchmarks/bench_everything.py [--samples N] [--genes N] [WORD ...]

Words choose the rows that hold them.
"""

import argparse
import tempfile
import time
import traceback
import warnings
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from harness import (
    PUBLIC_DATA,
    duration,
    microarray,
    print_table,
    print_title,
    simulated,
    times_as_fast,
    warm_up,
)
from scipy import stats
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import microarray as ma

SPIKE_IN, SWIRL = PUBLIC_DATA / "affymetrix" / "spikein", PUBLIC_DATA / "raw" / "swirl"
TIMES = {"time": "time", "event": "event"}


class Study:
    """A simulated study, in memory and as files, and its variants."""

    def __init__(self, n_samples, n_genes, folder):
        self.data, self.folder = simulated(n_samples, n_genes, folder), folder
        self.X, self.file = self.data.X, folder / "expression.tsv"
        self.x, self.y = self.X.to_numpy(), (self.data.samples["class"] == "b").to_numpy()
        rng = np.random.default_rng(0)
        self.tied = np.maximum(np.round(self.x * 4) / 4, 6)
        self.missing = self.X.mask(rng.random(self.x.shape) < 0.05)
        self.counts = ma.Dataset(self.X * 0 + rng.poisson(2**self.x), self.data.samples)
        self.scans = self._copies(SPIKE_IN, ".CEL.gz", max(2, n_samples // 10))
        self.spots = self._copies(SWIRL, ".spot.gz", max(2, n_samples // 10))
        self.others = {}
        for seed in 1, 2:
            (other := folder / f"study{seed}").mkdir()
            self.others[other.name] = simulated(n_samples, n_genes, other, seed=seed)

    def _copies(self, source, ending, count):
        (folder := self.folder / source.name).mkdir()
        for i, path in enumerate(islice(cycle(sorted(source.glob(f"*{ending}"))), count)):
            (folder / f"{i}{ending}").symlink_to(path)
        return folder

    def by_class(self, values):
        return values[self.y], values[~self.y]

    @cached_property
    def by_stage(self):
        return [part.to_numpy() for _, part in self.X.groupby(self.data.samples["stage"])]

    @cached_property
    def model(self):
        prepared, path = ma.prepare(self.data), self.folder / "model.zip"
        classifier = ma.ShrunkenCentroidsCV().fit(prepared.dataset, "class")
        ma.save_model(classifier, path, recipe=prepared.recipe)
        return path


# Each is our call, and what a user of Python would type for the same job, if anything.
# fmt: off
CALLS = {
    "`read`": (lambda d: ma.read(d.file),
        "pandas", lambda d: pd.read_csv(d.file, sep="\t", index_col=0)),
    "`write`": (lambda d: ma.write(ma.Dataset(d.X), d.folder / "ours.csv"),
        "pandas", lambda d: d.X.T.to_csv(d.folder / "peer.csv")),
    "`rma`": (lambda d: ma.rma(d.scans, SPIKE_IN / "HG_U95A.derived.CDF.gz"),),
    "`read_spots`": (lambda d: ma.read_spots(d.spots, platform=SWIRL / "fish.gal.gz"),),
    "`prepare`": (lambda d: ma.prepare(d.data, y="class"),),
    "`level`": (lambda d: ma.level(d.data),),
    "`quantile_normalize`": (lambda d: ma.quantile_normalize(d.data),),
    "`impute`, 5% missing": (lambda d: ma.impute(d.missing),),
    "`remove_batch`": (lambda d: ma.remove_batch(d.data, "batch", keep="class"),),
    "`array_quality`": (lambda d: ma.array_quality(d.data),),
    "`t_test`": (lambda d: ma.t_test(d.x, d.y),
        "SciPy", lambda d: stats.ttest_ind(*d.by_class(d.x), equal_var=False)),
    "`wilcoxon`": (lambda d: ma.wilcoxon(d.x, d.y),
        "SciPy, not exact", lambda d: stats.mannwhitneyu(*d.by_class(d.x))),
    "`wilcoxon`, tied values": (lambda d: ma.wilcoxon(d.tied, d.y),
        "SciPy, not exact", lambda d: stats.mannwhitneyu(*d.by_class(d.tied))),
    "`anova`": (lambda d: ma.anova(d.data, "stage"),
        "SciPy", lambda d: stats.f_oneway(*d.by_stage)),
    "`kruskal`": (lambda d: ma.kruskal(d.data, "stage"),
        "SciPy", lambda d: stats.kruskal(*d.by_stage)),
    "`limma`": (lambda d: ma.limma(d.data, "class").genes(),),
    "`limma`, counts": (lambda d: ma.limma(d.counts, "class", scale="counts").genes(),),
    "`limma`, a formula": (
        lambda d: ma.limma(d.data, formula="~ batch + stage", contrast="stage").genes(),),
    "`limma`, subjects": (lambda d: ma.limma(d.data, "class", subject="patient").genes(),),
    "`sam`": (lambda d: ma.sam(d.data, "class", rng=0),),
    "`max_t`": (lambda d: ma.max_t(d.data, "class", rng=0),),
    "`tnom`": (lambda d: ma.tnom(d.data, "class"),),
    "`overabundance`": (lambda d: ma.overabundance(d.data, "class", rng=0),),
    "`compare_methods`": (lambda d: ma.compare_methods(d.data, "class", rng=0),),
    "`power`": (lambda d: ma.power(d.data, "class", n=10),),
    "`meta_analysis`, two studies": (lambda d: ma.meta_analysis(d.others, "class"),),
    "`cox`": (lambda d: ma.cox(d.data, **TIMES),),
    "`log_rank`": (lambda d: ma.log_rank(d.data, "class", **TIMES, rng=0),),
    "`gene_set_test`": (lambda d: ma.gene_set_test(d.data, "class"),),
    "`over_representation`": (
        lambda d: ma.over_representation(d.X.columns[:300], universe=d.X.columns),),
    "`score_sets`": (lambda d: ma.score_sets(d.data),),
    "`pca`": (lambda d: ma.pca(d.data), "scikit-learn", lambda d: PCA(10).fit_transform(d.x)),
    "`cluster`, samples": (lambda d: ma.cluster(d.data),
        "SciPy", lambda d: linkage(d.x, "average", "correlation")),
    "`cluster`, genes": (lambda d: ma.cluster(d.data, of="genes"),),
    "`kmeans`, 4 clusters": (lambda d: ma.kmeans(d.data, 4, rng=0),
        "scikit-learn, 10 starts", lambda d: KMeans(4, n_init=10, random_state=0).fit(d.x)),
    "`SOM` of the genes": (lambda d: ma.SOM().fit(ma.standardize(d.X).T),),
    "`consensus`": (lambda d: ma.consensus(d.data, rng=0),),
    "`discover`": (lambda d: ma.discover(d.data, rng=0),),
    "`subtypes`": (lambda d: ma.subtypes(d.data, rng=0),),
    "`evaluate`, centroids": (
        lambda d: ma.evaluate(ma.ShrunkenCentroidsCV(), d.data, "class", rng=0),),
    "`evaluate`, SVM": (lambda d: ma.evaluate(ma.SVM(), d.data, "class", rng=0),),
    "`evaluate`, pairs": (lambda d: ma.evaluate(ma.TopScoringPairs(), d.data, "class", rng=0),),
    "`evaluate`, risk score": (lambda d: ma.evaluate(ma.RiskScore(), d.data, **TIMES, rng=0),),
    "`load_model` and `table`": (lambda d: ma.load_model(d.model).table(d.others["study1"]),),
}
# fmt: on
STUDY = "expression.tsv --samples samples.tsv"
COMMANDS = {
    "`info`": f"info {STUDY}",
    "`convert`": "convert expression.tsv converted.csv",
    "`analyze`": f"analyze {STUDY} --group class --out analysis",
    "`cluster`": f"cluster {STUDY} --out trees",
    "`discover`": f"discover {STUDY} --out classes",
    "`classify`": f"classify {STUDY} --group class --out classifier",
    "`classify --survival`": f"classify {STUDY} --survival time event --out risk",
    "`predict`": "predict model.zip study1/expression.tsv --out calls",
    "`meta`, two studies": "meta study1/expression.tsv study2/expression.tsv --group class "
    "--samples study1/samples.tsv --samples study2/samples.tsv --out meta",
}


def seconds(call, study):
    """The least of up to five calls: as many as fit in a fifth of a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.2:
        start = time.perf_counter()
        call(study)
        times.append(time.perf_counter() - start)
    return min(times)


def call_cell(name, study):
    ours, *peer = CALLS[name]
    own = seconds(ours, study)
    return duration(own) + (f", {times_as_fast(own, seconds(peer[1], study))}" if peer else "")


def command_cell(name, study):
    own, peak = microarray(*COMMANDS[name].split(), cwd=study.folder)
    return f"{duration(own)}, {peak:,.0f} MiB"


def cells(measure, name, studies):
    """A row that fails says so, and does not cost the others."""
    for study in studies:
        try:
            yield measure(name, study)
        except Exception:
            traceback.print_exc()
            yield "failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--samples", type=int, action="append", help="by default 30 and 300")
    parser.add_argument("--genes", type=int, default=10_000)
    options = parser.parse_args()
    sizes = options.samples or [30, 300]
    calls, commands = (
        [name for name in names if any(word in name for word in options.words)]
        for names in (CALLS, COMMANDS)
    )
    warnings.simplefilter("ignore")
    for name in ma.__all__:  # so that no call's time includes an import
        getattr(ma, name)
    titles = [f"{n:,} samples" for n in sizes]
    print_title("Each feature with its defaults")
    with tempfile.TemporaryDirectory() as scratch:
        studies = [Study(n, options.genes, Path(tempfile.mkdtemp(dir=scratch))) for n in sizes]
        for study in studies:
            _ = study.model
        peers = {name: peer[0] if peer else "" for name, (_, *peer) in CALLS.items()}
        print_table(
            "Calls",
            ("Call", "Peer", *titles),
            ((name, peers[name], *cells(call_cell, name, studies)) for name in calls),
            f"Simulated log intensities of {options.genes:,} genes, in two equal groups. Each cell "
            "has our time and, if Python has a usual call for the same job, how many times as fast "
            "we are. R's peers are on the [other pages](index.md). Our Wilcoxon p-values are exact "
            "up to a [stated size](../methods/differential.md#rank-tests), also with ties, which "
            "takes longer than SciPy's normal approximation. `rma` and `read_spots` read real "
            "arrays, a tenth as many as the samples.",
        )
        if commands:
            warm_up()
        print_table(
            "Commands",
            ("Command", *titles),
            ((name, *cells(command_cell, name, studies)) for name in commands),
            "The same studies, as files. The time is the whole process's, from its start to its "
            "exit, and the memory is the sum of its processes' peaks.",
        )


if __name__ == "__main__":
    main()
