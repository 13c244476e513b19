"""Speed of `score_sets`, and its agreement with GSVA's ssGSEA."""

import tempfile
from pathlib import Path

import pandas as pd
from bench_gene_sets import leukemia, r_setup
from harness import SPEED_COLUMNS, best_time, print_table, print_title, r_time, speed_row

import microarray as ma

EVERY = 20  # GSVA takes minutes for all of GO, and the same time for each set


def main():
    data = leukemia()
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "scores.csv")
        setup = f"{r_setup(folder)}library(GSVA); sets <- sets[seq(1, length(sets), {EVERY})]"
        call = f"write.csv(gsva(x, sets, method='ssgsea', verbose=FALSE), '{saved.as_posix()}')"
        peer = EVERY * r_time(setup, call, repeats=1)
        theirs = pd.read_csv(saved, index_col=0).T
    scores, ours = ma.score_sets(data).X, best_time(lambda: ma.score_sets(data))
    print_title("Gene-set scores")
    print_table(
        "Speed",
        SPEED_COLUMNS,
        [speed_row(f"{scores.shape[1]:,} GO sets", ours, "GSVA's ssGSEA", peer)],
        "chiaretti, 12,625 probes × 128 samples. R is given each gene's brightest probe and the "
        f"matched sets. It scores and writes every {EVERY}th set, and its time is scaled up.",
    )
    collapsed = ma.score_sets(ma.collapse(data)).X
    rows = []
    for name, table in ("All probes", scores), ("R's probes", collapsed):
        correlations = table.corrwith(theirs.set_axis(table.index), drop=True)
        rows.append((name, *(f"{r:.4f}" for r in correlations.quantile([0.5, 0.05]))))
    print_table(
        "Agreement",
        ("We are given", "Median", "5th percentile"),
        rows,
        "Each set's correlation with GSVA's scores, over the samples. We also match former "
        "symbols, which R's sets leave out.",
    )


if __name__ == "__main__":
    main()
