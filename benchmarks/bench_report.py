"""The whole `microarray analyze` process beside an R script, and its page for a whole array."""

import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import PUBLIC_DATA, best_time, duration, print_table, print_title, speed_row
from playwright.sync_api import sync_playwright

import microarray as ma

ROUNDS = 2
CHIARETTI = PUBLIC_DATA / "data" / "chiaretti"
EXPRESSION, SAMPLES = CHIARETTI / "expression.tsv.gz", CHIARETTI / "samples.tsv"
# Each program chooses its threads as it does when installed.
ENVIRONMENT = {name: text for name, text in os.environ.items() if not name.endswith("_NUM_THREADS")}


def run(*command):
    """A command's seconds from start to exit, and the sum of its processes' peak MiB."""
    peaks, ended, start = {}, threading.Event(), time.perf_counter()
    process = psutil.Popen(list(map(str, command)), env=ENVIRONMENT, stdout=subprocess.DEVNULL)

    def watch():
        while not ended.wait(0.1):
            with suppress(psutil.Error, OSError):
                for member in process, *process.children(recursive=True):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    if peak := re.search(r"VmHWM:\s*(\d+)", status):
                        peaks[member.pid] = int(peak[1]) / 1024

    (watcher := threading.Thread(target=watch)).start()
    _, status = os.waitpid(process.pid, 0)
    seconds = time.perf_counter() - start
    ended.set()
    watcher.join()
    if status:
        sys.exit(f"{command} failed.")
    return seconds, sum(peaks.values())


def analyze(out, *options, expression=EXPRESSION, samples=SAMPLES):
    words = expression, "--samples", samples, "--group", "class", "--out", out, *options
    return run(sys.executable, "-m", "microarray", "analyze", *words)


def study_in_r(out, *options):
    script = PUBLIC_DATA / "peers" / "study.R"
    return run("Rscript", script, EXPRESSION, SAMPLES, "class", out, *options)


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
    return {"expression": folder / "x.tsv", "samples": folder / "s.tsv"}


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
    print_title("The whole command")
    compileall.compile_dir(Path(ma.__file__).parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        jobs = {
            "Every section (the default)": (analyze,),
            "study.R": (study_in_r,),
            "`--only data,genes,clusters`": (analyze, "--only", "data,genes,clusters"),
            "`--only genes`": (analyze, "--only", "genes"),
            "study.R, limma alone": (study_in_r, "limma"),
            "Every section, with pathways": (analyze, "--platform", CHIARETTI / "platform.tsv"),
        }
        runs = {name: [] for name in jobs}
        for turn in range(ROUNDS):
            for number, (name, (call, *options)) in enumerate(jobs.items()):
                runs[name].append(call(folder / f"{turn}-{number}", *options))
        times = {name: min(seconds for seconds, _ in done) for name, done in runs.items()}
        rows = []
        for name in (name for name, job in jobs.items() if job[0] is analyze):
            peer = "study.R, limma alone" if name == "`--only genes`" else "study.R"
            peak = f"{max(peak for _, peak in runs[name]):.0f} MiB"
            rows.append((*speed_row(name, times[name], peer, times[peer]), peak))
        print_table(
            "`microarray analyze` on chiaretti",
            ("Job", "Ours", "Peer", "Peer's time", "Times as fast", "Our memory"),
            rows,
            "12,625 genes × 128 samples. Each time is that of a whole process, from its start to "
            f"its exit: the best of {ROUNDS}, taken in turns. Memory is the sum of the peaks of "
            "the command's processes. [study.R](../public-data.md) does what `--only "
            "data,genes,clusters` does: box plots, PCA, limma, samr, a heat map and k-means, with "
            "each figure as PNG and PDF. It has no test of overabundance, class discovery, "
            "classifier, workbook or page. With limma alone, it stops after the table of genes. "
            "Pathways need the gene symbols of `--platform`.",
        )
        seconds, peak = analyze(folder / "whole", **whole_array(folder))
        size = (page := folder / "whole" / "report.html").stat().st_size / 1e6
        print_table(
            "54,675 genes × 40 samples",
            ("Measure", "Ours"),
            [
                ("Every section", f"{duration(seconds)}, {peak:.0f} MiB"),
                ("Over chiaretti's time", f"{seconds / times['Every section (the default)']:.2f}×"),
                ("Size of the page", f"{size:.1f} MB"),
                *browser_rows(page),
            ],
            "Made-up values, symbols and descriptions. The page is used in headless Chromium.",
        )
