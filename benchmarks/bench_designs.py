"""The designs of real studies, beside R."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import SPEED_COLUMNS, best_time, load, print_table, print_title, r_time, speed_row

import microarray as ma

CHIARETTI = 'library(limma); set <- load_set("chiaretti"); s <- set$samples\n'


def subjects_row(data):
    few = data.take_genes(np.arange(1000))
    subjects = np.arange(len(few.X)) // 2
    ours = best_time(lambda: ma.limma(few, "class", subject=subjects))
    peer = r_time(
        f"{CHIARETTI}design <- model.matrix(~class, s); block <- (seq_len(nrow(s)) - 1) %/% 2",
        "duplicateCorrelation(set$x[1:1000, ], design, block = block)",
        repeats=2,
    )
    job = "Subjects: consensus, fit and table for 1,000 genes, 64 subjects of two samples"
    return speed_row(job, ours, "duplicateCorrelation alone", peer)


def formula_row(data):
    data = data.take_samples(data.samples[["sex", "age"]].notna().all(axis=1))
    options = {"formula": "~ `class` * sex + ns(age, 3)", "contrast": "class:sex"}
    ours = best_time(lambda: ma.limma(data, **options, permutations=0))
    peer = r_time(
        f"{CHIARETTI}known <- !is.na(s$sex) & !is.na(s$age); x <- set$x[, known]; s <- s[known, ]",
        "design <- model.matrix(~ class * sex + splines::ns(age, 3), s)\n"
        "topTable(eBayes(lmFit(x, design)), ncol(design), Inf, confint = TRUE)",
    )
    return speed_row("A formula with an interaction and a spline, all genes", ours, "limma", peer)


def batch_rows(data):
    batches = np.arange(len(data.X)) % 4
    setup = f"{CHIARETTI}design <- model.matrix(~class, s); batch <- (seq_len(nrow(s)) - 1) %% 4"
    peers = {
        "combat": ("sva's ComBat", "sva::ComBat(set$x, batch, design)"),
        "linear": ("removeBatchEffect", "removeBatchEffect(set$x, batch, design = design)"),
    }
    for method, (name, call) in peers.items():
        ours = best_time(partial(ma.remove_batch, data, batches, keep="class", method=method))
        peer = r_time(f'{setup}; loadNamespace("sva")', call, repeats=2)
        yield speed_row(f"Removing four batches from chiaretti, {method}", ours, name, peer)


def counts_row():
    rng = np.random.default_rng(0)
    means = np.outer(2 ** rng.normal(6, 3, 20_000), rng.uniform(0.5, 2, 48))
    counts, groups = rng.poisson(means * rng.gamma(15, 1 / 15, means.shape)), np.arange(48) // 24
    ours = best_time(lambda: ma.limma(counts.T, groups, scale="counts"))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "counts.txt"), counts, "%d")
        peer = r_time(
            f'library(edgeR); x <- as.matrix(read.table("{path.as_posix()}"))\n'
            "design <- model.matrix(~ gl(2, 24))",
            "y <- calcNormFactors(DGEList(x[filterByExpr(x, design), ]))\n"
            "topTable(eBayes(lmFit(voom(y, design), design)), 2, Inf, confint = TRUE)",
        )
    return speed_row("Made-up counts to a table, 20,000 × 48", ours, "edgeR and voom", peer)


if __name__ == "__main__":
    chiaretti = load("chiaretti")
    print_title("Designs")
    print_table(
        "Formulas and subjects",
        SPEED_COLUMNS,
        [formula_row(chiaretti), subjects_row(chiaretti)],
        "On chiaretti. The formula's cells are uneven, so it is given `permutations=0`, as R has.",
    )
    print_table("Batches and counts", SPEED_COLUMNS, [*batch_rows(chiaretti), counts_row()])
