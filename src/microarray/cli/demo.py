"""``microarray demo``."""

from pathlib import Path

import click

from microarray.cli.help import Grouped
from microarray.cli.reporting import finish, section_options
from microarray.cli.running import run_options
from microarray.datasets import golub
from microarray.report.content import Run
from microarray.report.study import analyze, check_out


@click.command("demo", cls=Grouped)
@click.option(
    "--out",
    default="demo-results",
    show_default=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Folder for the results.",
)
@section_options
@run_options
def command(out: Path, only: list[str], skip: list[str], run: Run) -> None:
    """Run `analyze` on the bundled leukemia data: AML against ALL."""
    check_out(out, only, skip)
    analysis = analyze(
        golub(),
        "class",
        only=only,
        skip=skip,
        **run,
    )
    click.echo(
        "The leukemia data of Golub et al. (1999). Their logarithms were standardised within\n"
        "each array, so a fold change here is in standard deviations.\n"
    )
    finish(analysis, out, "leukemia (Golub et al. 1999)", analysis.inputs)
