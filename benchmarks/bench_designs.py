"""The designs of real studies, beside R."""

import numpy as np
from harness import SPEED_COLUMNS, best_time, load, print_table, print_title, r_time, speed_row

import microarray as ma

CHIARETTI = 'library(limma); set <- load_set("chiaretti"); s <- set$samples\n'


def subjects_row(data):
    few = data.take_genes(np.arange(1000))
    subjects = np.arange(len(few.X)) // 2
    ours = best_time(lambda: ma.limma(few, "class", subject=subjects, permutations=0))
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


if __name__ == "__main__":
    chiaretti = load("chiaretti")
    print_title("Designs")
    print_table(
        "Formulas and subjects",
        SPEED_COLUMNS,
        [formula_row(chiaretti), subjects_row(chiaretti)],
        "On chiaretti, with Benjamini and Hochberg's q-values on both sides (`permutations=0`).",
    )
