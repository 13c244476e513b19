"""The whole `microarray analyze` process beside an R script, and its page for a whole array."""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median_low

import numpy as np
import pandas as pd
from harness import (
    PUBLIC_DATA,
    SPEED_COLUMNS,
    best_time,
    duration,
    microarray,
    print_table,
    print_title,
    run,
    simulated,
    speed_row,
    warm_up,
)
from playwright.sync_api import sync_playwright

CHIARETTI = PUBLIC_DATA / "data" / "chiaretti"
TURNS = 5
READING = """
import sys
import microarray as ma
out, expression, samples, *platform = sys.argv[1:]
data = ma.read(expression, samples=samples, platform=platform[0] if platform else None)
"""
METHOD = """
Each time is that of a whole process, from its start to its exit. All jobs, ours and R's, take
turns, and the median of five runs counts. Memory is the sum of the
peaks of our processes. [study.R](../public-data.md) does what `--only data,genes,clusters` does:
box plots, PCA, limma, samr, a heat map and k-means, with each figure as PNG and PDF. It has no test
of overabundance, pathways, class discovery, classifier, workbook or page. With limma alone, it
stops after the table of genes."""


def analyze(out, expression, samples, *options):
    words = expression, "--samples", samples, "--group", "class", "--out", out, *options
    return microarray("analyze", *words)


def side_by_side(title, note, scratch, expression, samples, platform=None):
    def out():
        return tempfile.mkdtemp(dir=scratch)

    def in_r(*options):
        script = PUBLIC_DATA / "peers" / "study.R"
        return run("Rscript", script, expression, samples, "class", out(), *options)

    def script(source):
        return run(sys.executable, "-c", source, out(), *files, *symbols)

    def row(job, ours, peer_name, peer):
        return *speed_row(job, ours[0], peer_name, peer[0]), f"{ours[1]:.0f} MiB"

    files, symbols = (expression, samples), [platform] if platform else []
    jobs = (
        lambda: analyze(out(), *files, *(f"--platform={path}" for path in symbols)),
        in_r,
        lambda: analyze(out(), *files, "--only", "data,genes,clusters"),
        lambda: analyze(out(), *files, "--only", "genes"),
        lambda: in_r("limma"),
        lambda: script(f"{READING}ma.analyze(data, 'class').save(out)"),
        lambda: script(f"{READING}ma.analyze(data, 'class', out=out)"),
    )
    turns = [[job() for job in jobs] for _ in range(TURNS)]
    whole, peer, same, genes, limma, saved, with_out = map(median_low, zip(*turns, strict=True))
    rows = [
        row("Every section, with pathways (the default)", whole, "study.R", peer),
        row("`--only data,genes,clusters`", same, "study.R", peer),
        row("`--only genes`", genes, "study.R, limma alone", limma),
        row("`ma.analyze(...).save()` in a script", saved, "study.R", peer),
        row("`ma.analyze(..., out=)` in a script", with_out, "study.R", peer),
    ]
    ratios = " and ".join(f"{own[0] / whole[0]:.2f}" for own in (saved, with_out))
    note += f" The two scripts take {ratios} times as long as the command."
    print_table(title, (*SPEED_COLUMNS, "Our memory"), rows, note)


def whole_array(folder, n_genes=54_675, n_samples=40):
    """Noise with 500 planted genes, and the annotation of a real array in length."""
    rng = np.random.default_rng(0)
    values = rng.normal(8, 1, size=(n_genes, n_samples))
    values[:500, : n_samples // 2] += 1.5
    words = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 9)) for _ in range(5000)]
    probes = [f"{200000 + i}_at" for i in range(n_genes)]
    table = pd.DataFrame(values.round(4), probes).add_prefix("S")
    samples = pd.DataFrame({"class": np.repeat(["a", "b"], n_samples // 2)}, table.columns)
    table.insert(0, "symbol", [f"{words[i % 50][:4].upper()}{i}" for i in range(n_genes)])
    table.insert(1, "description", [" ".join(row) for row in rng.choice(words, (n_genes, 6))])
    table.to_csv(folder / "x.tsv", sep="\t", index_label="gene")
    samples.to_csv(folder / "s.tsv", sep="\t", index_label="sample")
    return folder / "x.tsv", folder / "s.tsv"


def browser_rows(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        actions = {
            "Open, until the table is live": lambda: (
                page.goto(path.as_uri()),
                page.wait_for_selector("#chosen-name:not(:empty)"),
            ),
            "Sort by a number": lambda: page.click("#gene-table th:has-text('log2')"),
            "Sort by text": lambda: page.click("#gene-table th:has-text('Description')"),
            "Search": lambda: page.fill("#search", "2345"),
            "Choose a dot": lambda: page.click("#figure-volcano .plot"),
        }
        return [(name, duration(best_time(action, 1))) for name, action in actions.items()]


def print_whole_array(folder, **size):
    seconds, peak = analyze(folder / "whole", *whole_array(folder, **size))
    megabytes = (page := folder / "whole" / "report.html").stat().st_size / 1e6
    print_table(
        "54,675 genes × 40 samples",
        ("Measure", "Ours"),
        [
            ("The default", f"{duration(seconds)}, {peak:.0f} MiB"),
            ("Size of the page", f"{megabytes:.1f} MB"),
            *browser_rows(page),
        ],
        "Made-up values, symbols and descriptions. The page is used in headless Chromium.",
    )


if __name__ == "__main__":
    print_title("The whole command")
    print(METHOD)
    warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = (CHIARETTI / name for name in ("expression.tsv.gz", "samples.tsv", "platform.tsv"))
        note = "12,625 probe sets in 95 and 33 samples. The default is given their gene symbols."
        side_by_side("Chiaretti", note, folder, *files)
        simulated(80, 18_000, folder, n_smaller=15)
        note = "Simulated: 18,000 genes in 65 and 15 samples, so limma's list needs permutations."
        files = folder / "expression.tsv", folder / "samples.tsv"
        side_by_side("Unequal groups", note, folder, *files)
        print_whole_array(folder)
