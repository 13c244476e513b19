"""The whole default run of `microarray analyze`, and its page for a whole array."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import (
    PUBLIC_DATA,
    best_time,
    duration,
    in_new_process,
    print_table,
    print_title,
    samr_time,
)
from playwright.sync_api import sync_playwright

import microarray as ma


def analyze(*arguments):
    """Seconds and peak MiB of the command, imports and all."""
    words = ["analyze", *map(str, arguments), "--group", "class"]
    statement = f"from microarray.cli import main; main({words!r}, standalone_mode=False)"
    seconds, _, peak = in_new_process("", statement)
    return seconds, peak


def whole_array(folder, n_genes=54_675, n_samples=40):
    """Noise with 500 planted genes, and the annotation of a real array in length."""
    rng = np.random.default_rng(0)
    values = rng.normal(8, 1, size=(n_genes, n_samples))
    values[:500, : n_samples // 2] += 1.5
    words = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 9)) for _ in range(5000)]
    table = pd.DataFrame(values.round(4), [f"{200000 + i}_at" for i in range(n_genes)]).add_prefix(
        "S"
    )
    samples = pd.DataFrame({"class": np.repeat(["a", "b"], n_samples // 2)}, table.columns)
    table.insert(0, "symbol", [f"{rng.choice(words[:50])[:4].upper()}{i}" for i in range(n_genes)])
    table.insert(1, "description", [" ".join(row) for row in rng.choice(words, (n_genes, 6))])
    table.to_csv(folder / "x.tsv", sep="\t", index_label="gene")
    samples.to_csv(folder / "s.tsv", sep="\t", index_label="sample")
    assert ma.read(folder / "x.tsv").genes.shape == (n_genes, 2)
    return folder / "x.tsv", "--samples", folder / "s.tsv"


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


if __name__ == "__main__":
    print_title("The report")
    with tempfile.TemporaryDirectory() as scratch:
        folder, chiaretti = Path(scratch), PUBLIC_DATA / "data" / "chiaretti"
        files = chiaretti / "expression.tsv.gz", "--samples", chiaretti / "samples.tsv"
        (seconds, peak), peer = analyze(*files, "--out", folder / "a"), samr_time()
        print_table(
            "The default run on chiaretti",
            ("Measure", "Ours", "samr", "Ours / samr"),
            [
                (
                    "Time",
                    duration(seconds),
                    duration(peer),
                    f"{seconds / peer:.2f}",
                ),
                ("Peak memory", f"{peak:.0f} MiB", "", ""),
            ],
            "From the file to the saved report, all sections. The yardstick is `samr` with its "
            "delta table at 100 permutations.",
        )
        seconds, peak = analyze(*whole_array(folder), "--out", folder / "b")
        size = (page := folder / "b" / "report.html").stat().st_size / 1e6
        print_table(
            "54,675 genes × 40 samples",
            ("Measure", "Ours"),
            [
                ("The run", f"{duration(seconds)}, {peak:.0f} MiB"),
                ("Size of the page", f"{size:.1f} MB"),
                *browser_rows(page),
            ],
            "Made-up values, symbols and descriptions. The page is used in headless Chromium.",
        )
