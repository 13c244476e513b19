"""``microarray analyze``."""

from pathlib import Path
from typing import Any

import click

from microarray.cli.help import Grouped
from microarray.cli.reporting import finish, section_options
from microarray.cli.running import out_option, run_options
from microarray.cli.source import Source, check_group, describe_groups, show_option, source_options
from microarray.core.dataset import Dataset
from microarray.core.errors import InputError
from microarray.report.content import Run


@click.command("analyze", cls=Grouped)
@click.option("--group", metavar="COLUMN", help="The sample column with the groups to compare.")
@out_option
@click.option("--reference", metavar="LABEL", help="The group to subtract.  [default: the first]")
@click.option(
    "--contrast",
    "contrasts",
    nargs=2,
    multiple=True,
    metavar="A B",
    help="Compare these two groups: A minus B.",
)
@click.option(
    "--covariate",
    "covariates",
    multiple=True,
    metavar="COLUMN",
    help="A sample column to adjust for, such as batch or age. Can be repeated.",
)
@click.option("--pair", metavar="COLUMN", help="The sample column that names each patient or pair.")
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.05,
    show_default=True,
    help="The false discovery rate of the gene list.",
)
@click.option(
    "--permutations",
    type=click.IntRange(1),
    default=10_000,
    show_default=True,
    help="For the test of overabundance.",
)
@show_option
@section_options
@source_options
@run_options
def command(
    source: Source,
    group: str | None,
    contrasts: tuple[tuple[str, str], ...],
    covariates: tuple[str, ...],
    pair: str | None,
    show: tuple[str, ...],
    out: Path,
    run: Run,
    **options: Any,
) -> None:
    """Do the whole study of FILE, and write a report.

    Is there any signal? Which genes differ? Are there other classes? Can a new sample be
    classified? Without --group, only what needs no labels is done.
    """
    from microarray.report.study import analyze, check_out

    if len(contrasts) > 1:
        raise InputError("--contrast was given twice or more. Give one, and a run to each.")
    check_out(out, options["only"], options["skip"])
    dataset = source.read()
    analysis = analyze(
        dataset,
        _group(source, dataset, group),
        contrast=contrasts[0] if contrasts else None,
        covariates=[check_group(dataset, name, "--covariate") for name in covariates],
        pair=None if pair is None else check_group(dataset, pair, "--pair"),
        show=[check_group(dataset, name, "--show") for name in show],
        preparation=source.preparation,
        **run,
        **options,
    )
    finish(analysis, out, source.file.name, source.record())


def _group(source: Source, dataset: Dataset, given: str | None) -> str | None:
    if given is not None:
        return check_group(dataset, given)
    choices = describe_groups(dataset)
    # A file of labels alone, such as a CLS, leaves nothing to choose.
    if source.samples is not None and len(choices) == dataset.samples.shape[1] == 1:
        return str(dataset.samples.columns[0])
    if choices:
        note = "Note: no groups are compared. These could serve as --group:"
        click.echo("\n".join([note, *choices]), err=True)
    return None
