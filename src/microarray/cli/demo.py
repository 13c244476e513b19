"""``microarray demo``."""

from pathlib import Path

import click

from microarray.cli.help import Grouped
from microarray.cli.reporting import finish, section_options
from microarray.cli.running import dpi_option, run_options
from microarray.datasets import chiaretti
from microarray.report.content import Run


@click.command("demo", cls=Grouped)
@click.option(
    "--out",
    default="demo-results",
    show_default=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Folder for the results.",
)
@dpi_option
@section_options
@run_options
def command(out: Path, only: list[str], skip: list[str], run: Run) -> None:
    """Run `analyze` on the bundled leukemia data: T-cell against B-cell."""
    from microarray.report.study import analyze, check_out

    check_out(out, only, skip)
    analysis = analyze(
        chiaretti(),
        "class",
        show=["subtype", "sex"],
        only=only,
        skip=skip,
        **run,
    )
    click.echo("Acute lymphoblastic leukemia of B cells and of T cells (Chiaretti et al. 2004).\n")
    finish(analysis, out, "T-cell and B-cell leukemia (Chiaretti et al. 2004)", analysis.inputs)
