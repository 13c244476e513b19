"""How often the gene-set test finds sets where there are none, and how many where there are."""

import warnings

import numpy as np
import pandas as pd
from harness import PUBLIC_DATA, print_table, print_title

import microarray as ma

FOLDER = PUBLIC_DATA / "data" / "chiaretti"
RUNS = 200
rng = np.random.default_rng(0)


def drawn(data, first, second, sizes):
    """Random samples of two pools as the groups a and b. One pool twice gives a null."""
    a = rng.choice(first, sizes[0], replace=False)
    b = rng.choice(np.setdiff1d(second, a), sizes[1], replace=False)
    return data.take_samples(np.r_[a, b]), np.repeat(["a", "b"], sizes)


def n_found(table):
    return int((table["q_value"] <= 0.05).sum())


def null_row(name, sizes, draw, sets, **options):
    rotation, counting = [], []
    for run in range(RUNS):
        data, groups = draw(sizes)
        rotation.append(n_found(ma.gene_set_test(data, groups, sets, **options).table))
        if run < RUNS // 4:
            fit = ma.limma(data, groups, permutations=0, **options)
            best = fit.table.nsmallest(200, "p_value")
            counting.append(n_found(ma.over_representation(best, sets, universe=data)))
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


def main():
    warnings.simplefilter("ignore", UserWarning)
    leukemia = ma.read(
        FOLDER / "expression.tsv.gz",
        samples=FOLDER / "samples.tsv",
        platform=FOLDER / "platform.tsv",
    )
    b, t = (np.flatnonzero(leukemia.samples["class"] == name) for name in "BT")
    liver = ma.read(PUBLIC_DATA / "formats" / "GSE14520-GPL571_series_matrix.txt.gz")
    tumours = np.flatnonzero(liver.samples["Tissue"] == "Liver Tumor Tissue")
    modules = correlated_sets(liver.X.drop(liver.X.index[tumours]))
    blocks = {f"block {k}": [f"g{g}" for g in range(25 * k, 25 * k + 25)] for k in range(200)}

    def of_b(sizes):
        return drawn(leukemia, b, b, sizes)

    def of_tumours(sizes):
        return drawn(liver, tumours, tumours, sizes)

    even = (10, 10), (3, 3)
    print_title("Calibration of the gene-set test")
    print_table(
        "No true difference",
        ("Data", "Groups", "`gene_set_test`", "Counting limma's first 200 genes"),
        [
            *(null_row("chiaretti, B samples", n, of_b, "reactome") for n in (*even, (5, 90))),
            *(null_row("GSE14520, tumours", n, of_tumours, modules) for n in even),
            *(null_row("Simulated counts", n, counts, blocks, scale="counts") for n in even),
        ],
        f"The share of {RUNS} random splits with any set at q ≤ 0.05 ({RUNS // 4} for counting, "
        "which is `over_representation` put to a use that it is not for). chiaretti has Reactome's "
        "sets. GSE14520's file has no symbols, so its sets are 300 modules of 50 probes that are "
        f"correlated in its other samples. The counts: {counts.__doc__[0].lower()}"
        f"{counts.__doc__[1:]} The blocks are the sets.",
    )
    rows = []
    for sizes in even:
        found = [n_found(ma.gene_set_test(*drawn(leukemia, b, t, sizes)).table) for _ in range(100)]
        rows.append((f"{sizes[0]} v {sizes[1]}", *np.percentile(found, [25, 50, 75]).round()))
    print_table(
        "B against T",
        ("Groups", "Lower quartile", "Median", "Upper quartile"),
        [(name, *map(int, numbers)) for name, *numbers in rows],
        "Reactome sets at q ≤ 0.05 in 100 random subsets of chiaretti.",
    )
    table = ma.gene_set_test(leukemia, "class").table
    print_table(
        "All 128 samples",
        ("Set", "T minus B", "Standout", "q"),
        [
            (name, row["direction"], f"{row['standout']:.1f}", f"{row['q_value']:.1g}")
            for name, row in table.head(5).iterrows()
        ],
        f"The first five of {n_found(table):,} findings among {len(table):,} sets.",
    )


if __name__ == "__main__":
    main()
