"""How often the gene-set test finds sets where there are none, and how many where there are."""

import warnings

import numpy as np
import pandas as pd
from bench_gene_sets import leukemia as read_leukemia
from harness import PUBLIC_DATA, print_table, print_title

import microarray as ma

RUNS, PLANTED_RUNS = 100, 40
rng = np.random.default_rng(0)


def drawn(data, first, second, sizes):
    """Random samples of two pools as the groups a and b. One pool twice gives a null."""
    a = rng.choice(first, sizes[0], replace=False)
    b = rng.choice(np.setdiff1d(second, a), sizes[1], replace=False)
    return data.take_samples(np.r_[a, b]), np.repeat(["a", "b"], sizes)


def planted_row(data, pool, size, shift, share, is_independent=False):
    """How often a GO set is found if a share of its genes is shifted in a random group."""
    sets, n_changes, n_listed = ma.read_gene_sets("go"), 0, 0
    names = ma.score_sets(data.take_samples([0]), max_size=100).X.columns
    for name in rng.choice(names, PLANTED_RUNS):
        part, groups = drawn(data, pool, pool, (size, size))
        values, genes = part.X.to_numpy(copy=True), part.genes["symbol"].isin(sets[name]).to_numpy()
        if is_independent:
            values = rng.permuted(values, axis=0)
        values[size:, genes] += shift * (rng.random(genes.sum()) < share)
        part = part.with_values(pd.DataFrame(values, part.X.index, part.X.columns))
        result = ma.gene_set_test(part, groups)
        n_changes += result.table.loc[name, "q_value"] <= 0.05
        n_listed += name in result.sets().index
    genes = "Made independent" if is_independent else "As measured"
    return genes, f"{size} v {size}", f"{shift} in {share:.0%}", n_changes, n_listed


def random_row(name, data, group, sizes):
    genes = data.genes["symbol"].dropna().unique()
    sets = {i: rng.choice(genes, rng.integers(*sizes), replace=False) for i in range(5000)}
    result = ma.gene_set_test(data, group, sets)
    shares = (result.table["q_value"] <= 0.05).mean(), len(result.sets()) / len(result.table)
    return name, f"{sizes[0]} to {sizes[1]}", *(f"{share:.1%}" for share in shares)


def null_row(name, sizes, draw, sets, **options):
    rotation, counting = [], []
    for run in range(RUNS):
        data, groups = draw(sizes)
        rotation.append(len(ma.gene_set_test(data, groups, sets, **options).sets()))
        if run < RUNS // 10:
            fit = ma.limma(data, groups, permutations=0, **options)
            best = fit.table.nsmallest(200, "p_value")
            counted = ma.over_representation(best, sets, universe=data)
            counting.append((counted["q_value"] <= 0.05).sum())
    shares = (f"{np.mean(np.array(counts) > 0):.1%}" for counts in (rotation, counting))
    return name, f"{sizes[0]} v {sizes[1]}", *shares


def correlated_sets(X):
    """Each of 300 random probes with the 49 that follow it most closely."""
    z = ((X - X.mean()) / X.std()).to_numpy()
    seeds = rng.choice(X.shape[1], 300, replace=False)
    return {f"near {seed}": X.columns[np.argsort(-z.T @ z[:, seed])[:50]] for seed in seeds}


def counts(sizes):
    """Negative-binomial counts at depths from 1 to 4, correlated inside blocks of 25 genes."""
    n, n_genes = sum(sizes), 5000
    shared = np.repeat(rng.normal(0, 0.2, (n, n_genes // 25)), 25, axis=1)
    means = rng.uniform(1, 4, (n, 1)) * rng.lognormal(3.5, 1.5, n_genes) * np.exp(shared)
    values = rng.poisson(means * rng.gamma(10, 0.1, means.shape))
    return pd.DataFrame(values).add_prefix("g"), np.repeat(["a", "b"], sizes)


def without_a_difference(leukemia):
    b = np.flatnonzero(leukemia.samples["class"] == "B")
    liver = ma.read(PUBLIC_DATA / "formats" / "GSE14520-GPL571_series_matrix.txt.gz")
    tumours = np.flatnonzero(liver.samples["Tissue"] == "Liver Tumor Tissue")
    modules = correlated_sets(liver.X.drop(liver.X.index[tumours]))
    blocks = {f"block {k}": [f"g{g}" for g in range(25 * k, 25 * k + 25)] for k in range(200)}

    def of_b(sizes):
        return drawn(leukemia, b, b, sizes)

    def of_tumours(sizes):
        return drawn(liver, tumours, tumours, sizes)

    even = (10, 10), (3, 3)
    print_table(
        "No true difference",
        ("Data", "Groups", "`gene_set_test`", "Counting limma's first 200 genes"),
        [
            *(null_row("chiaretti, B samples", n, of_b, "go") for n in even),
            *(null_row("GSE14520, tumours", n, of_tumours, modules) for n in even),
            *(null_row("Simulated counts", n, counts, blocks, scale="counts") for n in even),
        ],
        f"The share of {RUNS} random splits with any set listed at FDR 0.05 ({RUNS // 10} for "
        "counting, which is `over_representation` put to a use that it is not for). "
        "chiaretti has GO's sets. "
        "GSE14520's file has no symbols, so its sets are 300 modules of 50 probes that are "
        f"correlated in its other samples. The counts: {counts.__doc__[0].lower()}"
        f"{counts.__doc__[1:]} The blocks are the sets.",
    )


def with_a_difference(leukemia):
    kidney = ma.prepare(ma.read(PUBLIC_DATA / "formats" / "GDS507.soft.gz")).dataset
    studies = ("chiaretti, T v B", leukemia, "class"), ("GDS507", kidney, "disease state")
    print_table(
        "Random sets in a real comparison",
        ("Comparison", "Genes in a set", "Pass the rotation test", "Are listed"),
        [random_row(*study, sizes) for study in studies for sizes in ((10, 15), (10, 200))],
        "The shares of 5,000 sets of random genes, at FDR 0.05.",
    )
    demo = ma.datasets.chiaretti()
    pool = np.flatnonzero(demo.samples["class"] == "B")
    effects = (3, 1.5, 1), (10, 0.3, 1), (10, 0.6, 0.5), (10, 0.25, 1, True)
    print_table(
        "A planted set",
        ("Genes", "Groups", "log2 shift", "Passes the rotation test", "Is listed"),
        [planted_row(demo, pool, *effect) for effect in effects],
        f"Of {PLANTED_RUNS} runs on random B samples of the demo. In each, one GO set of 10 to 100 "
        "genes is shifted, and all of GO is tested. Genes are made independent by shuffling each.",
    )
    result = ma.gene_set_test(demo, "class")
    print_table(
        "The demo",
        ("Set", "T minus B", "q", "Competitive p"),
        [
            (name, row["direction"], f"{row['q_value']:.1g}", f"{row['competitive_p_value']:.1g}")
            for name, row in result.sets(top=5).iterrows()
        ],
        f"The first five of {len(result.sets()):,} findings among {len(result.table):,} sets, "
        "without redundant ones.",
    )


def main():
    warnings.simplefilter("ignore", UserWarning)
    print_title("Calibration of the gene-set test")
    for tables in without_a_difference, with_a_difference:
        rng.bit_generator.state = np.random.default_rng(0).bit_generator.state
        tables(read_leukemia())


if __name__ == "__main__":
    main()
