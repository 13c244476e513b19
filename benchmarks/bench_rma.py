"""From CEL files to a matrix, beside R's makecdfenv and affy."""

import gzip
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import (
    PUBLIC_DATA,
    SPEED_COLUMNS,
    best_time,
    duration,
    in_new_process,
    print_table,
    print_title,
    speed_row,
)

import microarray as ma
from microarray.io.affymetrix import layout

SPIKE_IN = PUBLIC_DATA / "affymetrix" / "spikein"
SCANS = sorted(SPIKE_IN.glob("*.CEL.gz"))
# Debian's preprocessCore can't start its threads once OpenBLAS is loaded.
PLAIN_BLAS = ":".join(
    str(path) for n in ("blas", "lapack") for path in Path("/usr/lib").glob(f"*/{n}")
)


def in_r(cdf, out):
    """The seconds of each step."""
    printed = subprocess.run(
        ["Rscript", PUBLIC_DATA / "peers" / "rma.R", cdf, out, *SCANS],
        env={"R_LD_LIBRARY_PATH": PLAIN_BLAS, **os.environ},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return {name: float(seconds) for name, seconds in map(str.split, printed.splitlines()[-2:])}


def six_arrays(folder, cdf):
    runs = [in_r(cdf, folder / "r.tsv") for _ in range(2)]
    peer = {step: min(run[step] for run in runs) for step in runs[0]}
    ours = ma.rma(SCANS, cdf).X.T
    theirs = pd.read_csv(folder / "r.tsv", sep="\t", index_col=0).loc[ours.index]
    whole, reading = best_time(lambda: ma.rma(SCANS, cdf)), best_time(lambda: layout.read(cdf))
    print_table(
        "Six arrays",
        SPEED_COLUMNS,
        [
            speed_row(
                "Files to matrix, with reading the layout",
                whole,
                "`just.rma`, without",
                peer["rma"],
            ),
            speed_row("Reading the layout", reading, "`make.cdf.env`", peer["layout"]),
            speed_row("Both", whole, "Both", sum(peer.values())),
        ],
        "The spike-in study's gzipped text CEL files, of 640 × 640 cells, and a text CDF of "
        f"{len(ours):,} probe sets. R's values, written to 6 decimals, differ from ours by at "
        f"most {np.abs(ours.to_numpy() - theirs.to_numpy()).max():.1g}.",
    )


def many_arrays(folder, cdf):
    n_probes, rows = len(layout.read(cdf).x), []
    for n_arrays in 25, 50, 100, 200:
        scans = folder / str(n_arrays)
        scans.mkdir()
        for i in range(n_arrays):
            (scans / f"{i}.CEL.gz").symlink_to(SCANS[i % len(SCANS)])
        seconds, before, peak = in_new_process("ma.rma", f"ma.rma({str(scans)!r}, {str(cdf)!r})")
        size = 4 * n_probes * n_arrays / 2**20
        times = duration(seconds), duration(seconds / n_arrays)
        memory = (f"{mib:.0f} MiB" for mib in (size, peak - before, peak))
        rows.append((n_arrays, *times, *memory))
    print_table(
        "Many arrays",
        ("Arrays", "Time", "For each", "Probes as float32", "Memory taken", "Whole process"),
        rows,
        "The same six files, each under many names, in a new process. Memory is the peak.",
    )


if __name__ == "__main__":
    print_title("From CEL files to a matrix")
    with tempfile.TemporaryDirectory() as name:
        unpacked = Path(name, "HG_U95A.CDF")  # as R needs it
        unpacked.write_bytes(gzip.decompress((SPIKE_IN / "HG_U95A.derived.CDF.gz").read_bytes()))
        six_arrays(Path(name), unpacked)
        many_arrays(Path(name), unpacked)
