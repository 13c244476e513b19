"""Reading tables and GEO files, and preparing values, beside pandas and R."""

import gzip
import os
import shutil
import subprocess
import sys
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
    load,
    print_table,
    print_title,
    r_time,
    speed_row,
)

import microarray as ma

GENES, SAMPLES = 54_675, 500
SERIES = PUBLIC_DATA / "formats" / "GSE14520-GPL571_series_matrix.txt.gz"


def make_table(path, decimals):
    """Log intensities. Rows are drawn from a pool, since formatting them all takes a minute."""
    rng = np.random.default_rng(0)
    pool = rng.normal(8, 2, (2000, SAMPLES))
    pool = pool if decimals is None else pool.round(decimals)
    rows = ["\t".join(map(repr, values)) for values in pool.tolist()]
    with path.open("w") as file:
        file.write("\t".join(["gene", *(f"S{i}" for i in range(SAMPLES))]) + "\n")
        file.writelines(f"{i}_at\t{rows[i % len(rows)]}\n" for i in range(GENES))
    return path


def gzipped(path):
    packed = path.with_suffix(".tsv.gz")
    with path.open("rb") as source, gzip.open(packed, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    return packed


def table_row(name, path):
    # Taking turns, both meet the same load from other programs.
    calls = lambda: ma.read(path), lambda: pd.read_csv(path, sep="\t", index_col=0)
    ours, peer = np.min([[best_time(call, 1) for call in calls] for _ in range(3)], axis=0)
    *_, peak = in_new_process("ma.read", f"ma.read({str(path)!r})")
    size = GENES * SAMPLES * 8 / 2**20
    return (
        name,
        duration(ours),
        duration(peer),
        f"{peer / ours:.2f}×",
        f"{peak:.0f} MiB",
        f"{peak / size:.2f}",
    )


def tables():
    with tempfile.TemporaryDirectory() as folder:
        short = make_table(Path(folder, "short.tsv"), 5)
        yield table_row("5 decimals", short)
        yield table_row("5 decimals, gzipped", gzipped(short))
        yield table_row("17 digits", make_table(Path(folder, "long.tsv"), None))


def beside_r():
    yield speed_row(
        "Series matrix GSE14520, 22,268 × 43",
        best_time(lambda: ma.read(SERIES), 3),
        "GEOquery `getGEO`",
        r_time(
            "suppressMessages(library(GEOquery))",
            f'suppressMessages(getGEO(filename = "{SERIES.as_posix()}", getGPL = FALSE))',
        ),
    )
    chiaretti, spellman = load("chiaretti"), load("spellman")
    yield speed_row(
        "Quantile normalisation, chiaretti",
        best_time(lambda: ma.quantile_normalize(chiaretti), 3),
        "limma `normalizeQuantiles`",
        r_time('x <- load_set("chiaretti")$x', "limma::normalizeQuantiles(x)"),
    )
    yield speed_row(
        "Imputation, spellman",
        best_time(lambda: ma.impute(spellman), 2),
        "`impute.knn`, all genes as candidates",
        r_time(
            'x <- load_set("spellman")$x',
            "suppressWarnings(impute::impute.knn(x, maxp = nrow(x), colmax = 1))",
            repeats=1,
        ),
    )


def with_newest_pandas():
    """Run this script again beside the newest pandas, whose parser is far faster than that of 2."""
    with tempfile.TemporaryDirectory() as folder:
        install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, "pandas"]
        subprocess.run([sys.executable, *install], check=True, stdout=sys.stderr)
        paths = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        again = [sys.executable, __file__, "--installed-pandas"]
        return subprocess.run(again, env=os.environ | {"PYTHONPATH": paths}).returncode


if __name__ == "__main__":
    if "--installed-pandas" not in sys.argv:
        sys.exit(with_newest_pandas())
    print_title("Reading and preparing")
    print_table(
        f"A table of {GENES:,} × {SAMPLES}",
        ("Numbers", "`ma.read`", "`pandas.read_csv`", "Times as fast", "Peak", "Peak / matrix"),
        tables(),
        f"With pandas {pd.__version__}. The peak is the whole process's memory, and its ratio is "
        "to the matrix's size as doubles.",
    )
    print_table("Beside R", SPEED_COLUMNS, beside_r())
