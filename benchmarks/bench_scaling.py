"""Time and memory of the whole `analyze` command on large simulated studies. It takes minutes.

Arguments such as ``5000x20000:batch`` run those cases alone.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import go_symbols, print_table, print_title

import microarray as ma

CASES = [
    *(f"{n}x20000" for n in (1000, 5000, 10_000)),
    *(f"5000x20000:{kind}" for kind in ("counts", "batch", "subject", "subject in both groups")),
    "100x450000",
]


def study(n_samples, n_genes, kind):
    """Unequal groups, a hidden class, five gradients, six batches, and two samples a subject."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((n_samples, n_genes)) * rng.uniform(0.3, 0.8, n_genes)
    values += rng.normal(7, 1.5, n_genes)
    values += rng.standard_normal((n_samples, 5)) @ rng.normal(0, 0.08, (5, n_genes))
    subjects, some = np.arange(n_samples) // 2, n_genes // 20
    treated, hidden = rng.random(n_samples)[subjects] < 0.35, rng.random(n_samples) < 0.3
    if kind == "subject in both groups":
        treated = np.arange(n_samples) % 2 == 1
    values[treated, :some] += 0.6
    values[hidden, some : 2 * some] += 1.2
    values = rng.poisson(2**values).astype(float) if kind == "counts" else values
    sheet = pd.DataFrame(
        {"group": np.where(treated, "treated", "control"), "subject": subjects},
        [f"s{number}" for number in range(n_samples)],
    ).assign(batch=rng.choice(list("abcdef"), n_samples))
    probes = [f"g{number}" for number in range(n_genes)]
    genes = pd.DataFrame({"symbol": np.resize(np.array(go_symbols(), object), n_genes)}, probes)
    return ma.Dataset(pd.DataFrame(values, sheet.index, probes, copy=False), sheet, genes)


def measured(command):
    """Wall and processor seconds, and the peak bytes of all its processes together."""
    start, before, peak = time.perf_counter(), os.times(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            family = process, *process.children()
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    if process.returncode:
        sys.exit("The command failed.")
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]), peak


def row(case):
    shape, _, kind = case.partition(":")
    n_samples, n_genes = map(int, shape.split("x"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.h5ad")
        ma.write(study(n_samples, n_genes, kind), path)
        options = ["--group", "group", "--out", Path(folder, "results")]
        column = kind.partition(" ")[0]
        options += [f"--{column}", column] if column in ("batch", "subject") else []
        wall, cpu, peak = measured([sys.executable, "-m", "microarray", "analyze", path, *options])
    figures = f"{wall:.0f} s", f"{cpu:.0f} s", f"{peak / 1e9:.2f} GB"
    times = f"{peak / (8 * n_samples * n_genes):.1f}"
    return f"{n_genes:,} × {n_samples:,}", kind or "plain", *figures, times


def main():
    print_title("Large studies")
    columns = "Genes × samples", "Study", "Wall", "Processor", "Peak memory", "Times the matrix"
    note = (
        "`microarray analyze` with its defaults, from an h5ad file to the report, once. Memory is "
        "that of all its processes. The genes have human symbols, so pathways are tested too."
    )
    print_table("The whole command", columns, (row(case) for case in sys.argv[1:] or CASES), note)


if __name__ == "__main__":
    main()
