"""``microarray discover``: search for classes among the samples, with no labels."""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from microarray.cli.running import Run, out_option, run_options
from microarray.cli.source import Source, check_group, show_option, source_options
from microarray.discovery.partitions import MOST_PARTITIONS, MOST_REPLICATES, RANKINGS, discover
from microarray.discovery.result import Discovery
from microarray.discovery.scoring import SCORES
from microarray.discovery.searches import SEARCHES
from microarray.plot import discovery as plot
from microarray.report.folder import Results, check_folder, file_patterns, results_folder
from microarray.report.privacy import shareable
from microarray.report.sections import SECTIONS
from microarray.report.sections.partitions import partition_tables


@click.command()
@source_options
@click.option(
    "--partitions",
    "n_partitions",
    type=click.IntRange(1, MOST_PARTITIONS),
    default=5,
    show_default=True,
    help="How many to look for.",
)
@click.option(
    "--classes",
    "n_classes",
    type=click.IntRange(2),
    default=2,
    show_default=True,
    help="Classes in each partition.",
)
@click.option("--search", type=click.Choice(list(SEARCHES)), default="ascent", show_default=True)
@click.option(
    "--score",
    type=click.Choice(SCORES),
    default="sharp",
    show_default=True,
    help="Count only thresholds with few errors, or all.",
)
@click.option(
    "--rank-by",
    type=click.Choice(RANKINGS),
    help="What picks among the summits.  [default: strength; score with --score plain]",
)
@click.option(
    "--starts",
    default="data",
    show_default=True,
    metavar="data|random|COLUMN",
    help="Where the search starts.",
)
@click.option("--min-size", type=click.IntRange(2), help="Least size of a class.  [default: 3]")
@click.option(
    "--replicates",
    type=click.IntRange(0, MOST_REPLICATES),
    default=99,
    show_default=True,
    help="Rotations of the data for the p-values; 0 for none.",
)
@show_option
@out_option
@run_options
def command(source: Source, show: tuple[str, ...], out: Path, run: Run, **options: Any) -> None:
    """Search for classes among the samples, and say whether there are any.

    It needs no labels. With a sample sheet, it says which column each partition follows.
    """
    files = file_patterns(SECTIONS["discovery"].tables, "partition_[0-9]* search")
    check_folder(out, "discover", files)
    prepared = source.load(source.distinct())
    dataset = prepared.dataset
    named = [check_group(dataset, name, "--show") for name in show]
    if options["starts"] not in ("data", "random"):
        options["starts"] = check_group(dataset, options["starts"], "--starts")
        named.append(options["starts"])
    found = discover(dataset, **options, rng=run.seed, n_jobs=run.n_jobs, progress=run.progress)
    with results_folder(out, "discover") as results:
        for name, table in partition_tables(found, dataset.genes).items():
            results.table(f"{name}.tsv", table)
        _write_figures(results, shareable(found, dataset, named), dataset.genes.get("symbol"))
        results.summary |= {
            "seed": run.seed,
            "input": source.record(),
            "preparation": prepared.steps,
            "options": options,
            "verdict": found.verdict,
            "n_significant": found.n_significant,
            "replicates_run": len(found.null),
            "partitions": found.table.reset_index().to_dict("records"),
        }
    click.echo("\n".join([found.answer, *map(found.describe, found.table.index)]))
    click.echo(f"The tables and figures are in {out}.")


def _write_figures(results: Results, found: Discovery, symbols: pd.Series | None) -> None:
    for number in found.table.index:
        size = plot.partition_size(found, number)
        results.draw(f"partition_{number}", size, plot.partition, found, number, names=symbols)
    if len(found.table):
        results.draw("search", (6, 4.2), plot.search, found)
