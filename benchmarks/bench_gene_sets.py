"""Speed of the gene-set test."""

import tempfile

from harness import (
    PUBLIC_DATA,
    ROOT,
    SPEED_COLUMNS,
    best_time,
    duration,
    print_table,
    print_title,
    r_time,
    speed_row,
)

import microarray as ma

FOLDER = PUBLIC_DATA / "data" / "chiaretti"
REACTOME = ROOT / "src/microarray/enrichment/collections/reactome.gmt.gz"
GO = PUBLIC_DATA / "gene_sets" / "go_bp_10to500.symbols.gmt.gz"

R_SETUP = f"""
suppressMessages(library(limma)); set <- load_set("chiaretti")
platform <- read.delim("{(FOLDER / "platform.tsv").as_posix()}", row.names = 1)
x <- set$x[order(-rowMeans(set$x)), ]; symbols <- platform[rownames(x), "symbol"]
kept <- !is.na(symbols) & symbols != "" & !duplicated(symbols); x <- x[kept, ]
lines <- strsplit(readLines("{REACTOME.as_posix()}"), "\\t")
index <- ids2indices(setNames(lapply(lines, `[`, -(1:2)), sapply(lines, `[`, 1)), symbols[kept])
index <- index[lengths(index) >= 10 & lengths(index) <= 500]
design <- model.matrix(~ set$samples$class)
"""


def report_time(data, **options):
    with tempfile.TemporaryDirectory() as folder:
        return best_time(lambda: ma.analyze(data, "class", out=folder, **options), repeats=1)


def main():
    data = ma.read(
        FOLDER / "expression.tsv.gz",
        samples=FOLDER / "samples.tsv",
        platform=FOLDER / "platform.tsv",
    )
    n_sets = len(ma.gene_set_test(data, "class", "reactome").table)
    ours = best_time(lambda: ma.gene_set_test(data, "class", "reactome"))
    job = f"{n_sets:,} Reactome sets"
    print_title("Gene sets")
    print_table(
        "The test",
        SPEED_COLUMNS,
        [
            speed_row(job, ours, name, r_time(R_SETUP, call, repeats=1))
            for name, call in [
                ("limma's romer, 999 rotations", "romer(x, index, design, nrot = 999)"),
                ("limma's fry", "fry(x, index, design)"),
            ]
        ],
        "B against T in chiaretti, 12,625 probes × 128 samples, with the sets already in memory. "
        "Our time includes limma's fit, choosing each gene's probe and matching the sets; R is "
        "given those.",
    )
    pathways = {"only": ["genes", "pathways"], "gene_sets": GO}
    report_time(data, **pathways)  # loads the libraries and the fonts
    without = report_time(data, only="genes")
    added = {
        name: report_time(data, **pathways | {"gene_sets": sets}) - without
        for name, sets in [("Reactome, the default", None), ("6,482 GO sets", GO)]
    }
    whole = report_time(data, skip="pathways")
    print_table(
        "In the report",
        ("Sets", "Time that they add", "Of the report without pathways"),
        [
            (name, duration(time), f"{time / whole:.0%} of {duration(whole)}")
            for name, time in added.items()
        ],
        "The same study, saved with its page, figures and workbook. The sets' time, from reading "
        "their file on, is what `pathways` adds to a report of `genes`.",
    )


if __name__ == "__main__":
    main()
