"""Meta-analysis of the four bladder studies: speed beside metafor."""

import tempfile

from harness import (
    PUBLIC_DATA,
    SPEED_COLUMNS,
    best_time,
    microarray,
    print_table,
    print_title,
    run,
    speed_row,
    warm_up,
)

import microarray as ma

FOLDER = PUBLIC_DATA / "data" / "bladder"
NAMES = "GSE1827", "GSE37317", "GSE89", "PMID17099711.GPL8300"
FILES = {name: (FOLDER / f"{name}.tsv.gz", FOLDER / f"{name}.samples.tsv") for name in NAMES}


def read():
    return {name: ma.read(values, samples=sheet) for name, (values, sheet) in FILES.items()}


def speed(studies):
    with tempfile.TemporaryDirectory() as out:
        peer = ["Rscript", PUBLIC_DATA / "peers" / "meta.R", FOLDER, f"{out}/r.tsv"]
        command = ["meta", "--group", "summarystage"]
        for values, sheet in FILES.values():
            command += [values, "--samples", sheet]
        warm_up()
        (r, _), (ours, _) = run(*peer), microarray(*command, "--out", f"{out}/results")
    times = {
        "`ma.meta_analysis`": best_time(lambda: ma.meta_analysis(studies, "summarystage").table),
        "With reading": best_time(lambda: ma.meta_analysis(read(), "summarystage").table),
        "`microarray meta`, with its page": ours,
    }
    return [speed_row(job, time, "A loop over metafor's `rma`", r) for job, time in times.items()]


if __name__ == "__main__":
    print_title("Meta-analysis")
    note = (
        "The four bladder studies. The peer's time is that of the whole script, which reads the "
        "files and combines the 3,316 genes that all four have. We also prepare each study, and "
        "test every gene that two have."
    )
    print_table("Speed", SPEED_COLUMNS, speed(read()), note)
