"""limma, SAM and maxT beside their peers in R, and limma beside pylimma."""

import numpy as np
import pylimma
from harness import (
    SPEED_COLUMNS,
    best_time,
    duration,
    in_new_process,
    load,
    print_table,
    print_title,
    r_time,
    samr_time,
    speed_row,
)

import microarray as ma

R_SETUP = """
suppressMessages({library(limma); library(multtest)})
set <- load_set("chiaretti"); x <- set$x; y <- 0 + (set$samples$class == "T")
design <- cbind(1, y)
"""
# Both languages blank the same cells: those whose squared position hashes to 0.
R_MISSING = "x[(seq_along(x) - 1) ^ 2 %% 1000003 %% 50 == 0] <- NA"
R_STAGES = """
kept <- set$samples$stage %in% c("B1", "B2", "B3", "B4"); x <- x[, kept]
design <- model.matrix(~0 + factor(set$samples$stage[kept]))
pairs <- combn(4, 2, function(two) (1:4 == two[2]) - (1:4 == two[1]))
"""


def with_missing(X):
    return X.mask(np.arange(X.size).reshape(X.shape) ** 2 % 1_000_003 % 50 == 0)


def limma_rows(title, X, y, r_setup):
    by_gene = np.ascontiguousarray(X.to_numpy().T)
    design = np.column_stack([np.ones(len(y)), y == "T"])

    def port():
        fit = pylimma.e_bayes(pylimma.lm_fit(by_gene, design))
        return pylimma.top_table(fit, coef=1, number=len(by_gene))

    ours = best_time(lambda: ma.limma(X, y), 30)
    in_r = r_time(r_setup, "topTable(eBayes(lmFit(x, design)), 2, Inf)", repeats=7)
    yield speed_row(title, ours, "R's lmFit, eBayes, topTable", in_r)
    yield speed_row(title, ours, "pylimma", best_time(port, 1 if X.isna().any(axis=None) else 5))


def speed_rows(X, y):
    yield from limma_rows("limma", X, y, R_SETUP)
    yield from limma_rows("limma, 2% missing", with_missing(X), y, R_SETUP + R_MISSING)
    ours = best_time(lambda: ma.sam(X, y, permutations=100, rng=0), 10)
    yield speed_row("SAM, 100 permutations", ours, "samr with its delta table", samr_time())
    ours = best_time(lambda: ma.max_t(X, y, permutations=1000, rng=0), 10)
    peer = r_time(R_SETUP, "mt.maxT(x, y, B = 1000)", repeats=1)
    yield speed_row("maxT, 1,000 permutations", ours, "mt.maxT", peer)


def contrast_rows(data):
    staged = data.take_samples(data.samples["stage"].isin(["B1", "B2", "B3", "B4"]))

    def all_pairs():
        fits = ma.limma(staged, "stage", contrast="pairwise")
        return [fit.genes() for fit in fits.values()]

    statement = """fit <- eBayes(contrasts.fit(lmFit(x, design), pairs))
for (k in 1:6) topTable(fit, k, Inf, p.value = 0.05)"""
    peer = r_time(R_SETUP + R_STAGES, statement, repeats=7)
    yield speed_row("limma, all pairs of 4 stages", best_time(all_pairs, 10), "R's limma", peer)
    ours = best_time(lambda: ma.limma(data, "class", least_fold_change=1.5), 30)
    peer = r_time(
        R_SETUP, "topTreat(treat(lmFit(x, design), fc = 1.5), 2, number = Inf)", repeats=7
    )
    yield speed_row("limma, beyond 1.5-fold", ours, "R's lmFit, treat, topTreat", peer)


def uneven_row(title, X):
    y = np.arange(len(X)) < 5
    return title, *(
        duration(best_time(lambda n=n: ma.limma(X, y, permutations=n), 3)) for n in (0, 1000)
    )


def memory_row(name):
    call = f"ma.{name}(data, 'class', permutations=100_000, rng=0)"
    seconds, _, peak = in_new_process("data = load('chiaretti')", call)
    return f"`ma.{name}`", duration(seconds), f"{peak:.0f} MiB"


if __name__ == "__main__":
    data = load("chiaretti")
    print_title("Differential expression")
    print_table(
        "Speed",
        SPEED_COLUMNS,
        [*speed_rows(data.X, data.samples["class"]), *contrast_rows(data)],
        "chiaretti: 12,625 genes, 95 B against 33 T. The best of several runs; samr, mt.maxT "
        "and pylimma with missing values run once. Our limma also checks whether the smaller group "
        "is the noisier, and for three of the six pairs of stages it takes its q-values from "
        "permutations. R does neither.",
    )
    print_table(
        "limma on uneven groups",
        ("Values", "R's q-values", "q-values from 1,000 permutations"),
        [uneven_row("Complete", data.X), uneven_row("2% missing", with_missing(data.X))],
        "5 against 123 of chiaretti's samples. R's limma has no permutations to compare with.",
    )
    print_table(
        "100,000 permutations",
        ("Call", "Time", "Peak memory"),
        [memory_row("sam"), memory_row("max_t")],
        "The peak is the whole process's, with the data read.",
    )
