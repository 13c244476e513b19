"""What the benchmarks share: data, timing, memory, R, and the page that each one prints."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path

import cpuinfo
import numpy as np
import pandas as pd
import psutil

import microarray as ma
import microcore

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_DATA = Path(os.environ.get("MICROARRAY_DATA") or "public-data").resolve()
# As when installed, each program chooses its threads, and Python's modules are compiled only once.
_AS_INSTALLED = {"PYTHONPYCACHEPREFIX": str(ROOT / "build" / "bytecode")} | {
    name: text
    for name, text in os.environ.items()
    if not name.endswith(("_NUM_THREADS", "DONTWRITEBYTECODE"))
}


def load(name):
    """A public data set: see docs/public-data.md."""
    folder = PUBLIC_DATA / "data" / name
    return ma.read(folder / "expression.tsv.gz", samples=folder / "samples.tsv")


def go_symbols():
    """In the sets' order, so that the first genes, which are made to differ, fill some sets."""
    return [*dict.fromkeys(gene for genes in ma.read_gene_sets("go").values() for gene in genes)]


def simulated(n_samples, n_genes, folder, n_smaller=None, seed=0):
    """Log intensities of human genes, with modules and two classes. It is also put in `folder`."""
    rng, order = np.random.default_rng(seed), np.arange(n_samples)
    in_b = order < (n_smaller or n_samples // 2)
    loadings = rng.normal(size=(n_genes, 10)) * (rng.random((n_genes, 10)) < 0.1)
    x = rng.normal(size=(n_genes, n_samples)) + loadings @ rng.normal(size=(10, n_samples))
    x[: n_genes // 20] += np.outer(rng.normal(0, 2, n_genes // 20), in_b)
    risk = np.exp(x[-1] / 2)
    platform = np.random.default_rng(0)  # which all studies share
    x = x * platform.lognormal(-1, 0.4, (n_genes, 1)) + platform.normal(8, 1.5, (n_genes, 1))
    X = pd.DataFrame(x.round(4), go_symbols()[:n_genes], [f"S{i}" for i in order])
    sheet = {
        "class": np.where(in_b, "b", "a"),
        "stage": np.array(["I", "II", "III"])[order % 3],
        "batch": np.array(["early", "late"])[order % 2],
        "patient": [f"P{i}" for i in order // 2 + in_b * n_samples],
        "time": (rng.exponential(30 / risk) + 1).round(1),
        "event": (order % 5 > 0) * 1,
    }
    samples = pd.DataFrame(sheet, X.columns)
    X.to_csv(folder / "expression.tsv", sep="\t", index_label="gene")
    samples.to_csv(folder / "samples.tsv", sep="\t", index_label="sample")
    return ma.Dataset(X.T, samples)


def run(*command, cwd=None):
    """A program's seconds from start to exit, and the sum of its processes' peak MiB."""
    peaks, ended, words = {}, threading.Event(), list(map(str, command))

    def watch():
        while not ended.wait(0.1):
            with suppress(psutil.Error, OSError):
                for member in parent, *parent.children(recursive=True):
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    if peak := re.search(r"VmHWM:\s*(\d+)", status):
                        peaks[member.pid] = int(peak[1]) / 1024

    start = time.perf_counter()
    process = subprocess.Popen(words, cwd=cwd, env=_AS_INSTALLED, stdout=subprocess.DEVNULL)
    parent = psutil.Process(process.pid)
    (watcher := threading.Thread(target=watch)).start()
    status, seconds = process.wait(), time.perf_counter() - start
    ended.set()
    watcher.join()
    if status:
        raise subprocess.CalledProcessError(status, words)
    return seconds, sum(peaks.values())


def microarray(*words, cwd=None):
    """As `run`, for our command."""
    return run(sys.executable, "-m", "microarray", *words, cwd=cwd)


def warm_up():
    """A small study, untimed, which compiles the modules and lists the fonts."""
    with tempfile.TemporaryDirectory() as folder:
        simulated(24, 1000, Path(folder))
        words = "analyze expression.tsv --samples samples.tsv --group class --jobs 1 --out results"
        microarray(*words.split(), cwd=folder)


def best_time(call, repeats=5):
    """The least wall time of `repeats` calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def in_new_process(setup, statement):
    """Seconds for `statement`, and the whole process's peak MiB after `setup` and at the end."""
    script = f"""
import re, time, pathlib
import numpy as np, microarray as ma
from harness import load
def peak():
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\\s*(\\d+)", status)[1]) / 1024
{setup}
before, start = peak(), time.perf_counter()
{statement}
print(time.perf_counter() - start, before, peak())
"""
    printed = _output([sys.executable, "-c", script], cwd=Path(__file__).parent)
    return tuple(float(word) for word in printed.splitlines()[-1].split())


def r_time(setup, statement, repeats=3, rscript="Rscript"):
    """The least wall time of `statement` in R. `load_set(name)` gives `$x` and `$samples`."""
    script = f"""
load_set <- function(name) {{
  folder <- file.path("{PUBLIC_DATA.as_posix()}", "data", name)
  x <- read.delim(file.path(folder, "expression.tsv.gz"), row.names = 1, check.names = FALSE)
  list(x = as.matrix(x), samples = read.delim(file.path(folder, "samples.tsv")))
}}
{setup}
times <- replicate({repeats}, system.time({{ {statement} }})[["elapsed"]])
cat("\\n", min(times), "\\n")
"""
    return float(_output([rscript, "-"], input=script).split()[-1])


def samr_time():
    """samr with its delta table on chiaretti at 100 permutations; a yardstick."""
    return r_time(
        'suppressMessages(library(samr)); set <- load_set("chiaretti")\n'
        "data <- list(x = set$x, y = 1 + (set$samples$class == 'T'), logged2 = TRUE,\n"
        "  geneid = rownames(set$x), genenames = rownames(set$x))",
        'fit <- samr(data, resp.type = "Two class unpaired", nperms = 100, random.seed = 1)\n'
        "samr.compute.delta.table(fit)",
        repeats=1,
    )


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def times_as_fast(ours, peer):
    return f"{peer / ours:,.0f}×" if peer / ours >= 100 else f"{peer / ours:.3g}×"


def speed_row(job, ours, peer_name, peer):
    """A row under SPEED_COLUMNS."""
    return job, duration(ours), peer_name, duration(peer), times_as_fast(ours, peer)


SPEED_COLUMNS = ("Job", "Ours", "Peer", "Peer's time", "Times as fast")


def print_title(title):
    """Start the page with its command and hardware."""
    script = Path(sys.argv[0]).resolve().relative_to(ROOT).as_posix()
    print(
        f"# {title}\n\nMade by `python {script}` on {len(os.sched_getaffinity(0))} cores "
        f"({cpuinfo.get_cpu_info()['brand_raw']}, {microcore.simd_level()}), "
        f"with Python {platform.python_version()} and NumPy {np.__version__}."
    )


def print_table(heading, columns, rows, note=""):
    """Add a section: a heading, how it was measured, and a table."""
    print(f"\n## {heading}\n" + (f"\n{note}\n" if note else ""))
    for row in chain([columns, ["---"] * len(columns)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def _output(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout
