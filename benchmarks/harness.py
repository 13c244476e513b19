"""What the benchmarks share: data, timing, memory, R, and the page that each one prints."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import cpuinfo
import numpy as np

import microarray as ma
import microcore

ROOT = Path(__file__).resolve().parents[1]
PUBLIC_DATA = Path(os.environ.get("MICROARRAY_DATA") or "public-data").resolve()


def load(name):
    """A public data set: see docs/public-data.md."""
    folder = PUBLIC_DATA / "data" / name
    return ma.read(folder / "expression.tsv.gz", samples=folder / "samples.tsv")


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


def speed_row(job, ours, peer_name, peer):
    """A row under SPEED_COLUMNS: the peer's time over ours."""
    ratio = f"{peer / ours:,.0f}×" if peer / ours >= 100 else f"{peer / ours:.3g}×"
    return job, duration(ours), peer_name, duration(peer), ratio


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
    for row in columns, ["---"] * len(columns), *rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def _output(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout
