"""Speed of the gene-set test."""

import tempfile
from pathlib import Path

from harness import (
    PUBLIC_DATA,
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


def leukemia():
    sheets = {"samples": FOLDER / "samples.tsv", "platform": FOLDER / "platform.tsv"}
    return ma.read(FOLDER / "expression.tsv.gz", **sheets)


def r_setup(folder):
    """Gives R each gene's brightest probe as `x`, and GO's sets of a usable size as `sets`."""
    lines = ("\t".join([name, *genes]) for name, genes in ma.read_gene_sets("go").items())
    Path(folder, "go.txt").write_text("\n".join(lines), "utf-8")
    return f"""
suppressMessages(library(limma)); set <- load_set("chiaretti")
platform <- read.delim("{(FOLDER / "platform.tsv").as_posix()}", row.names = 1)
x <- set$x[order(-rowMeans(set$x)), ]; symbols <- platform[rownames(x), "symbol"]
kept <- !is.na(symbols) & symbols != "" & !duplicated(symbols)
x <- x[kept, ]; rownames(x) <- symbols[kept]
lines <- strsplit(readLines("{Path(folder, "go.txt").as_posix()}"), "\\t")
index <- ids2indices(setNames(lapply(lines, `[`, -1), sapply(lines, `[`, 1)), rownames(x))
index <- index[lengths(index) >= 10 & lengths(index) <= 500]
sets <- lapply(index, function(rows) rownames(x)[rows])
design <- model.matrix(~ set$samples$class)
"""


def report_time(data, **options):
    with tempfile.TemporaryDirectory() as folder:
        return best_time(lambda: ma.analyze(data, "class", out=folder, **options), repeats=1)


def main():
    data = leukemia()
    job = f"{len(ma.gene_set_test(data, 'class').table):,} GO sets"
    ours = best_time(lambda: ma.gene_set_test(data, "class"))
    print_title("Gene sets")
    with tempfile.TemporaryDirectory() as folder:
        peer = r_time(r_setup(folder), "fry(x, index, design); camera(x, index, design)", repeats=1)
    print_table(
        "The test",
        SPEED_COLUMNS,
        [speed_row(job, ours, "limma's fry and camera", peer)],
        "B against T in chiaretti, 12,625 probes × 128 samples, with the sets already in memory. "
        "Our time includes limma's fit, choosing each gene's probe and matching the sets; R is "
        "given those.",
    )
    report_time(data, only=["genes", "pathways"])  # loads the libraries and the fonts
    without = report_time(data, only="genes")
    added = report_time(data, only=["genes", "pathways"]) - without
    print_table(
        "In the report",
        ("Sets", "Time that they add"),
        [(job, duration(added))],
        "What `pathways` adds to a report of `genes`, saved with its page, figures and workbook.",
    )


if __name__ == "__main__":
    main()
