"""How often each design lists genes where nothing differs."""

from functools import partial

import numpy as np
import pandas as pd
from harness import load, print_table, print_title

import microarray as ma

N_GENES = 1000


def shares(run, runs, *args):
    """The share of the seeds 0, 1, ... under which each of `run`'s results lists a gene."""
    lists = [
        [len(result.genes()) > 0 for result in run(np.random.default_rng(seed), *args)]
        for seed in range(runs)
    ]
    return [f"{share:.1%}" for share in np.mean(lists, axis=0)]


def made_noise(rng, subjects):
    spread = np.sqrt(1 / rng.chisquare(5, (2, N_GENES)))
    own = rng.normal(size=(subjects.max() + 1, N_GENES))[subjects] * spread[0]
    return 8 + own + rng.normal(size=own.shape) * spread[1]


def made_counts(rng, subjects):
    means = 2 ** (0.6 * made_noise(rng, subjects) + rng.normal(2, 2, N_GENES))
    return rng.poisson(means * rng.uniform(0.4, 3, (len(subjects), 1)))


def real_noise(arrays):
    """A patient's array is the subject's, and half of another array is each sample's own."""

    def noise(rng, subjects):
        drawn = arrays[rng.permutation(len(arrays))][:, rng.permutation(arrays.shape[1])[:N_GENES]]
        return drawn[subjects] + 0.5 * (drawn - drawn.mean(axis=0))[-len(subjects) :]

    return noise


def with_subjects(rng, noise, sizes, groups):
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    values, groups = noise(rng, subjects), list(groups)
    scale = "counts" if noise is made_counts else "log2"
    limma = partial(ma.limma, values, groups, scale=scale, n_jobs=1)
    fit = limma(subject=subjects, rng=rng)
    as_r = limma(subject=subjects, correlation=fit.correlation, permutations=0)
    return fit, as_r, limma(permutations=0)


def with_formula(rng, arrays, sizes, formula, contrast):
    cells = np.repeat(np.arange(4), sizes)
    hours = rng.permutation(np.resize([0, 2, 6, 12, 24, 48], len(cells)))
    sheet = pd.DataFrame({"genotype": cells // 2, "treatment": cells % 2, "hours": hours})
    values = arrays[rng.permutation(len(arrays))[: len(cells)]]
    values = values[:, rng.permutation(arrays.shape[1])[:N_GENES]]
    values[:, :200] += sheet[["genotype"]].to_numpy()
    values[:, 100:300] += sheet[["treatment"]].to_numpy()
    data = ma.Dataset(pd.DataFrame(values), sheet)
    return [ma.limma(data, formula=formula, contrast=contrast, rng=rng, n_jobs=1)]


def print_subjects(arrays, runs=200):
    designs = {
        "2 against 2 subjects, 3 samples each": ([3] * 4, "a" * 6 + "b" * 6),
        "5 against 5 subjects, 2 samples each": ([2] * 10, "a" * 10 + "b" * 10),
        "3 against 3 subjects, 1 to 5 samples": ([1, 2, 5, 3, 2, 4], "a" * 8 + "b" * 9),
        "4 against 20 subjects, 2 samples each": ([2] * 24, "a" * 8 + "b" * 40),
        "5 subjects in both groups, 4 in one": ([2] * 5 + [1] * 4, "ab" * 7),
        "3 subjects in both groups, 6 twice in one": ([2] * 9, "ab" * 3 + "aabb" * 3),
    }
    noises = {"made": made_noise, "counts": made_counts, "real": real_noise(arrays)}
    print_table(
        "Subjects",
        ("Design", "Noise", "`subject=`", "One correlation, as in R", "Subjects ignored"),
        [
            (name, kind, *shares(with_subjects, runs, noise, *design))
            for name, design in designs.items()
            for kind, noise in noises.items()
        ],
        f"Of {runs} runs on {N_GENES:,} genes, those with a list at FDR 0.05. Made noise is "
        "normal, with each gene's own variances between and within subjects; the counts are "
        "Poisson around it, at depths that differ up to 7.5-fold. Real noise takes a "
        "subject from one of chiaretti's B samples, and adds half of another to each sample.",
    )


def print_formulas(arrays, runs=200):
    crossed = "~ genotype * treatment", "genotype:treatment"
    designs = {
        "An interaction, 4 samples in each cell": (4, *crossed),
        "An interaction, cells of 3, 20, 20 and 20": ([3, 20, 20, 20], *crossed),
        "A spline in time, 24 samples": (6, "~ genotype + treatment + ns(hours, 3)", "hours"),
        "A slope in time, 24 samples": (6, "~ genotype + treatment + hours", "hours"),
    }
    print_table(
        "Formulas",
        ("Design", "Runs with a list"),
        [(name, *shares(with_formula, runs, arrays, *design)) for name, design in designs.items()],
        f"{runs} runs on {N_GENES:,} genes of random B samples of chiaretti, to which both main "
        "effects were added.",
    )


def with_batches(rng, arrays, size):
    groups, most = np.repeat([0, 1], size), round(0.8 * size)
    batches = np.repeat([0, 1, 0, 1], [most, size - most, size - most, most])
    values = arrays[rng.permutation(len(arrays))[: 2 * size]]
    values = values[:, rng.permutation(arrays.shape[1])[:N_GENES]]
    values += rng.normal(0, 0.3, (2, N_GENES))[batches]
    corrected = ma.remove_batch(values, batches, keep=groups, method="combat")
    return [
        ma.limma(values, groups, batch=batches, rng=rng, n_jobs=1),
        *(ma.limma(X, groups, n_jobs=1) for X in (corrected, values)),
    ]


def with_counts(rng, sizes):
    groups = np.repeat([0, 1], sizes)
    depths = np.where(groups, 4, 1) * rng.uniform(0.6, 1.6, len(groups))
    means = np.outer(depths, 2 ** rng.normal(3.5, 3, N_GENES))
    shapes = rng.chisquare(10, N_GENES) * 1.5
    counts = rng.poisson(means * rng.gamma(shapes, 1 / shapes, means.shape))
    logs = np.log2(1 + counts / (depths / depths.mean())[:, None])
    return [
        ma.limma(X, groups, scale=scale, rng=rng, n_jobs=1)
        for X, scale in ((counts, "counts"), (logs, "log2"))
    ]


def print_batches(arrays, runs=200):
    print_table(
        "Batches",
        ("Groups", "`batch=`", "Tested after ComBat with the groups", "Batches ignored"),
        [(f"{n} against {n}", *shares(with_batches, runs, arrays, n)) for n in (5, 15, 45)],
        f"{runs} runs on {N_GENES:,} genes of random B samples of chiaretti. Four fifths of each "
        "group are in a batch of its own, which moves each gene by a normal amount (SD 0.3).",
    )


def print_counts(runs=100):
    print_table(
        "Counts",
        ("Groups", "Filter, TMM and voom", "Logarithms of scaled counts"),
        [
            ("{} against {}".format(*n), *shares(with_counts, runs, n))
            for n in ((3, 3), (8, 8), (24, 24), (4, 20))
        ],
        f"{runs} runs on {N_GENES:,} genes with negative binomial counts. The second group is "
        "sequenced four times as deep.",
    )


if __name__ == "__main__":
    chiaretti = load("chiaretti")
    b_samples = chiaretti.X[chiaretti.samples["class"] == "B"].to_numpy()
    print_title("Calibration of the designs")
    print_subjects(b_samples)
    print_formulas(b_samples)
    print_batches(b_samples)
    print_counts()
