"""``microarray discover``: search for classes among the samples, with no labels."""

from pathlib import Path
from typing import Any

import click

from microarray.cli.help import Grouped
from microarray.cli.reporting import check_section_folder, deliver_section
from microarray.cli.running import out_option, run_options
from microarray.cli.source import Source, batch_option, check_group, show_option, source_options
from microarray.discovery.discover import MOST_PARTITIONS, MOST_REPLICATES, RANKINGS
from microarray.discovery.score import SCORES
from microarray.discovery.search import SEARCHES
from microarray.report.content import Run
from microarray.report.sections import SECTIONS


@click.command(cls=Grouped)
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
    help="What picks among local optima.  [default: strength; score with --score plain]",
)
@click.option(
    "--starts",
    default="data",
    show_default=True,
    metavar="data|random|COLUMN",
    help="Where the search starts.",
)
@click.option("--min-size", type=click.IntRange(2), help="Minimum size of a class.  [default: 3]")
@click.option(
    "--replicates",
    type=click.IntRange(0, MOST_REPLICATES),
    help="Rotations of the data for the p-values; 0 for none.  [default: up to 99]",
)
@batch_option
@show_option
@out_option
@run_options
def command(
    source: Source, batch: str | None, show: tuple[str, ...], out: Path, run: Run, **options: Any
) -> None:
    """Search for classes among the samples, and say whether there are any.

    It needs no labels. With a sample sheet, it says which column each partition follows.
    """
    check_section_folder(SECTIONS["discovery"], out)
    dataset = source.read()
    show = tuple(check_group(dataset, name, "--show") for name in show)
    if options["starts"] not in ("data", "random"):
        options["starts"] = check_group(dataset, options["starts"], "--starts")
        show += (options["starts"],)
    setting = source.setting(run, {"batch": batch}, show=show)
    deliver_section(SECTIONS["discovery"], setting, out, source, **options)
