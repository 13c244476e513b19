"""How often lists of genes appear where nothing differs, and whether power is as planned."""

import numpy as np
from harness import load, print_table, print_title
from joblib import Parallel, delayed

import microarray as ma
from microarray.differential.compare import compare_methods


def repeated(run, times, *args):
    """The outcomes of `run` under the seeds 0, 1, ..., as rows."""
    calls = (delayed(run)(np.random.default_rng(seed), *args) for seed in range(times))
    return Parallel(-1, prefer="threads")(calls)


def shuffled(rng, data, sizes, adjusted):
    chosen = rng.permutation(len(data.X))[: sum(sizes)]
    covariates = data.samples[["class"]] if adjusted else None
    y = np.repeat(np.arange(len(sizes)), sizes)
    result = compare_methods(data.X.iloc[chosen], y, covariates=covariates, rng=rng, n_jobs=1)
    return (
        result.limma.adjustment,
        len(result.genes()) > 0,
        (ma.adjust(result.limma.table["p_value"]) <= 0.05).any(),
    )


def shuffled_row(data, sizes, runs, adjusted=False):
    methods, ours, plain = zip(*repeated(shuffled, runs, data, sizes, adjusted), strict=True)
    design = " against ".join(map(str, sizes)) + (", adjusted for B or T" if adjusted else "")
    rates = f"{np.mean(ours):.1%}", f"{np.mean(plain):.1%}"
    return design, runs, " or ".join(sorted(set(methods))), *rates


def genes_of_b_and_t(rng, data):
    few = data.samples.groupby("class").sample(3, random_state=rng)
    return len(compare_methods(data.X.loc[few.index], few["class"], rng=rng, n_jobs=1).genes())


def simulated(rng, sizes, planted, shift=2.0):
    """2,000 genes of unequal spread; the first `planted` are higher in the second group."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.normal(size=(len(y), 2000)) * 0.6 * np.sqrt(5 / rng.chisquare(5, 2000))
    values[y == 1, :planted] += shift
    return values, y


def sam_outcome(rng, sizes, planted):
    found = ma.sam(*simulated(rng, sizes, planted, 1.0), rng=rng, n_jobs=1).genes().index
    return len(found) > 0, np.sum(found >= planted) / max(len(found), 1), np.sum(found < planted)


def sam_row(sizes, runs=200):
    lists = np.mean(repeated(sam_outcome, runs, sizes, 0), axis=0)[0]
    _, fdr, found = np.mean(repeated(sam_outcome, runs // 2, sizes, 200), axis=0)
    return " against ".join(map(str, sizes)), f"{lists:.1%}", f"{fdr:.3f}", f"{found:.0f}"


def share_found(rng, n, method):
    table = ma.t_test(*simulated(rng, (n, n), 100, 1.0), equal_var=True, n_jobs=1)
    return np.mean(ma.adjust(table["p_value"], method)[:100] <= 0.05)


def power_row(n, level, method):
    plan = ma.power(*simulated(np.random.default_rng(1000), (4, 4), 0), n=n, **{level: 0.05})
    found = np.mean(repeated(share_found, 100, n, method))
    return n, level.upper(), f"{plan.power:.3f}", f"{found:.3f}"


if __name__ == "__main__":
    data = load("chiaretti")
    print_title("Calibration of differential expression")
    designs = [((3, 3), 300), ((2, 6), 100), ((4, 4, 4), 100)]
    print_table(
        "Shuffled labels",
        ("Design", "Runs", "q-values", "Runs with findings", "With R's limma"),
        [
            *(shuffled_row(data, *design) for design in designs),
            shuffled_row(data, (4, 36), 40, True),
        ],
        "`compare_methods`, which gives `analyze` its list, on random samples of chiaretti. "
        "Larger designs are on [the report's page](findings_calibration.md).",
    )
    counts = repeated(genes_of_b_and_t, 100, data)
    print_table(
        "3 against 3 of B and T",
        ("Runs", "Runs with findings", "Median list"),
        [(len(counts), f"{np.mean(np.array(counts) > 0):.0%}", f"{np.median(counts):.0f} genes")],
    )
    print_table(
        "SAM's default list",
        ("Design", "Lists on noise", "FDR with planted genes", "Found of 200"),
        [sam_row(sizes) for sizes in ((10, 10), (5, 5), (4, 20), (6, 6, 6))],
        "200 matrices of noise in 2,000 genes, and 100 in which 200 genes change twofold.",
    )
    print_table(
        "Power",
        ("Samples per group", "Level 0.05", "Planned", "Simulated"),
        [power_row(n, *rate) for rate in (("fdr", "bh"), ("fwer", "bonferroni")) for n in (8, 20)],
        "Planned from a pilot of 4 against 4, for a twofold change in 5% of 2,000 genes.",
    )
