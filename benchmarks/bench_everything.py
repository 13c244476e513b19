"""Every public function and command on three shapes, beside a peer or plain NumPy.

    python benchmarks/bench_everything.py [--cpu] [--only SECTION] [--kind KIND] [NAME ...]

Names choose the rows that start with them. --cpu counts CPU time, for a busy machine.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings

import numpy as np
from everything import (
    classification,
    clustering,
    commands,
    discovery,
    files,
    gene_tests,
    plots,
    preprocessing,
)
from everything.study import Study
from harness import duration, print_table, print_title

import microarray as ma

SHAPES = (12, 54_675), (128, 12_625), (2_000, 5_000)
KINDS = "plain", "missing", "ties"
SECTIONS = (*(str(n) for n, _ in SHAPES), "commands", "growth")
METHOD = """
Each cell has our time, and how many times as long the peer takes. Values are simulated: `missing`
lacks 5% of them, and `ties` has them floored and rounded to quarters. The NumPy peers, in
`benchmarks/everything/`, do the core of each job and check nothing. A peer that refuses missing
values gets means in their place, and a slow one is timed on a share of its job. A row without a
peer has none in Python. `rma` and `analyze` have pages of their own.

A plot is timed as far as its PNG, beside a Matplotlib script that draws the same marks, titles and
legend. A dash stands where the kind or the shape does not change what is drawn. A command's peer is
a script in `benchmarks/everything/scripts.py`, which writes the main tables and figures, but no
page or record. `cluster` gets the 3,000 most variable genes, as its peer could not hold the
distances of all, and `classify` a fixed threshold."""
GROWTH = (40, 2_000), (40, 20_000), (400, 2_000)
AREAS = files, preprocessing, gene_tests, clustering, discovery, classification, plots
FUNCTIONS = [row for area in AREAS for row in area.ROWS]
COMMANDS = commands.ROWS


def cpu_time():
    return time.process_time() + sum(os.times()[2:4])


def seconds(call, study, clock):
    """The least of up to five calls: as many as fit in a quarter of a second."""
    times = []
    while len(times) < 5 and sum(times) < 0.25:
        start = clock()
        call(study)
        times.append(clock() - start)
    return min(times)


def cell(row, study, clock):
    if not row.is_timed(study):
        return "–"
    if row.before:
        row.before(study)
    ours = seconds(row.ours, study, clock)
    if row.peer is None:
        return duration(ours)
    share = row.share(study) if callable(row.share) else row.share
    ratio = seconds(row.peer, study, clock) / share / ours
    return f"{duration(ours)}, {ratio:,.0f}×" if ratio >= 10 else f"{duration(ours)}, {ratio:.2g}×"


def time_and_memory(row, study, clock):
    if row.before:
        row.before(study)
    tracemalloc.start()
    row.ours(study)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds(row.ours, study, clock), peak


def measured(rows, studies, measure, clock):
    """Each row with its measure on each study, of which only one is in memory at a time."""
    columns = []
    for shape_and_kind in studies if rows else []:
        with tempfile.TemporaryDirectory() as folder:
            study = Study(*shape_and_kind, folder)
            if rows[0] in COMMANDS:
                _ = study.file
            columns.append([])
            for row in rows:
                try:
                    columns[-1].append(measure(row, study, clock))
                except (ma.InputError, subprocess.CalledProcessError) as error:
                    print(getattr(error, "stderr", error), file=sys.stderr)
                    columns[-1].append("refused")
                print(*shape_and_kind, row.name, columns[-1][-1], file=sys.stderr, flush=True)
    return zip(rows, *columns, strict=True)


def print_times(heading, rows, studies, titles, clock):
    found = [(row.name, row.peer_name, *own) for row, *own in measured(rows, studies, cell, clock)]
    print_table(heading, ("Call", "Peer", *titles), found)


def print_growth(rows, clock):
    def ratios(small, large):
        return (
            "" if "refused" in (small, large) else "{:.1f}, {:.1f}".format(*np.divide(large, small))
        )

    found = measured(rows, [(*shape, "both") for shape in GROWTH], time_and_memory, clock)
    print_table(
        "Growth",
        ("Call", "Ten times the genes", "Ten times the samples"),
        [(row.name, ratios(small, a), ratios(small, b)) for row, small, a, b in found],
        "The factors by which time and memory grow from {} samples × {:,} genes, with missing "
        "values and ties. Memory is the peak of what Python and NumPy allocate.".format(*GROWTH[0]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--only", action="append", choices=SECTIONS)
    parser.add_argument("--kind", action="append", choices=KINDS)
    options = parser.parse_args()
    clock = cpu_time if options.cpu else time.perf_counter
    sections, kinds = options.only or SECTIONS, options.kind or KINDS
    calls, processes = (
        [row for row in rows if row.name.startswith(tuple(options.names))]
        for rows in (FUNCTIONS, COMMANDS)
    )
    warnings.simplefilter("ignore")
    gc.freeze()  # Else a collection goes through all these libraries, and doubles some call's time.
    print_title("Every function and command")
    print(METHOD)
    for n, n_genes in SHAPES:
        if str(n) in sections:
            studies = [(n, n_genes, kind) for kind in kinds]
            print_times(f"{n:,} samples × {n_genes:,} genes", calls, studies, kinds, clock)
    if "commands" in sections:
        titles = [f"{n:,} × {n_genes:,}" for n, n_genes in SHAPES]
        studies = [(*shape, "both") for shape in SHAPES]
        print_times("Commands, with missing values and ties", processes, studies, titles, clock)
    if "growth" in sections:
        print_growth(calls, clock)


if __name__ == "__main__":
    main()
