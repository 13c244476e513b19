"""From the raw files of 60 arrays to a matrix, beside limma and preprocessCore."""

import gzip
import os
import sys
import tempfile
import warnings
from itertools import cycle
from pathlib import Path

import pandas as pd
from harness import (
    PUBLIC_DATA,
    ROOT,
    SPEED_COLUMNS,
    best_time,
    print_table,
    print_title,
    r_time,
    speed_row,
)

import microarray as ma

sys.path.append(str(ROOT / "tests"))
from raw_examples import clariom_library, saved

RAW, N_ARRAYS = PUBLIC_DATA / "raw", 60
LIMMA = "suppressMessages(library(limma))"
TWO_COLOURS = """RG <- read.maimages(files, "{}", verbose = FALSE)
RG$printer <- list(ngrid.r = 4, ngrid.c = 4, nspot.r = {}, nspot.c = 24)
normalizeWithinArrays(backgroundCorrect(RG, "normexp", offset = 50, verbose = FALSE))"""
ONE_COLOUR = """x <- read.maimages(files, "agilent", green.only = TRUE, verbose = FALSE)
x <- normalizeBetweenArrays(backgroundCorrect(x, "normexp", offset = 16, verbose = FALSE))
x <- x[x$genes$ControlType == 0, ]
avereps(x, x$genes$ProbeName)"""
NEQC = """d <- read.delim(files, row.names = 1)
neqc(as.matrix(d[c(TRUE, FALSE)]), detection.p = as.matrix(d[c(FALSE, TRUE)]))"""
RMA = """x <- sapply(files, function(f) affyio::read.celfile(f, TRUE)$INTENSITY$MEAN[p$probe_id])
x <- preprocessCore::normalize.quantiles(preprocessCore::rma.background.correct(x))
preprocessCore::subColSummarizeMedianpolishLog(x, p$transcript_cluster_id)"""


def repeated(folder, pattern, ending):
    """Unpacked, since read.maimages takes no others."""
    contents = cycle([gzip.decompress(path.read_bytes()) for path in sorted(RAW.glob(pattern))])
    return saved(folder, {f"{i}.{ending}": next(contents) for i in range(N_ARRAYS)})


def row(job, folder, peer, statement, setup=LIMMA, platform=None):
    files = f'files <- list.files("{folder.as_posix()}", full.names = TRUE)'
    ours = best_time(lambda: ma.read(folder, platform=platform), repeats=2)
    return speed_row(job, ours, peer, r_time(f"{setup}\n{files}", statement, repeats=1))


def rows(top):
    spot = repeated(top / "spot", "swirl/*.spot.gz", "spot")
    gal = RAW / "swirl/fish.gal.gz"
    yield row("Spot, 8,448 spots", spot, "limma", TWO_COLOURS.format("spot", 22), platform=gal)
    genepix = repeated(top / "gpr", "genepix/*neu*", "gpr")
    yield row("GenePix, 8,832 spots", genepix, "limma", TWO_COLOURS.format("genepix", 23))
    agilent = repeated(top / "agilent", "agilent/miRNA*", "txt")
    yield row("Agilent, one colour, 13,737 spots", agilent, "limma", ONE_COLOUR)

    six = pd.read_csv(RAW / "illumina/GSE47363_non-normalized.txt.gz", sep="\t", skiprows=4)
    table = pd.concat([six.set_index("ID_REF")] * (N_ARRAYS // 6), axis=1)
    table.columns = [f"s{i}{end}" for i in range(N_ARRAYS) for end in ("", ".Detection Pval")]
    illumina = saved(top / "illumina", {"signals.txt": table.to_csv(sep="\t")})
    yield row(f"Illumina, {len(table):,} probes", illumina, "limma", NEQC)

    layout = RAW / "clariom/Clariom_S_Human.layout.derived.tsv.gz"
    library = saved(top / "pgf", clariom_library(pd.read_csv(layout, sep="\t", dtype={0: str})))
    scans, setup = repeated(top / "cel", "clariom/*.CEL.gz", "CEL"), f'p <- read.delim("{layout}")'
    yield row("Clariom S", scans, "affyio and preprocessCore", RMA, setup, library)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    # Debian's preprocessCore can't start its threads once OpenBLAS is loaded.
    plain = (path for name in ("blas", "lapack") for path in Path("/usr/lib").glob(f"*/{name}"))
    os.environ.setdefault("R_LD_LIBRARY_PATH", ":".join(map(str, plain)))
    print_title("From other raw files to a matrix")
    with tempfile.TemporaryDirectory() as temporary:
        print_table(
            f"{N_ARRAYS} arrays",
            SPEED_COLUMNS,
            rows(Path(temporary)),
            "Real arrays, repeated. Ours is `ma.read` with its defaults, and R uses the same "
            "methods. For Clariom S, R runs the steps of oligo's `rma` with the layout in memory, "
            "while our time includes reading the PGF, CLF and MPS files.",
        )
