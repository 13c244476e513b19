"""``microarray convert``: from any format that is read to one that is written."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from microarray.cli.help import Grouped
from microarray.cli.running import stage
from microarray.cli.source import Source, check_group, source_options
from microarray.core.errors import InputError, counted, listed
from microarray.core.features import feature_noun
from microarray.io.write import write
from microarray.preprocessing.pipeline import Preparation, prepare


@click.command(cls=Grouped)
@source_options
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--group", metavar="COLUMN", help="The labels for the CLS file beside a GCT file.")
@click.option("--log2", is_flag=True, help="Convert the values to log2 if needed.")
@click.option("--force", is_flag=True, help="Replace OUTPUT if it exists.")
def command(source: Source, output: Path, group: str | None, log2: bool, force: bool) -> None:
    """Write FILE as OUTPUT: .tsv, .csv, .gct (each may end in .gz) or .h5ad.

    Values are copied as they are. With --log2 or any step of preparation, they are written on
    the log2 scale.
    """
    if output.exists() and not force:
        raise InputError(f"{str(output)!r} exists. Choose another name, or pass --force.")
    dataset = source.read()
    if group is not None:
        group = check_group(dataset, group)
    if log2 or replace(source.preparation, scale=None) != Preparation():
        asked = replace(source.preparation, normalize=source.preparation.normalize or "none")
        with stage("Preparing"):
            prepared = prepare(dataset, asked)
        dataset = prepared.dataset
        for note in prepared.notes:
            click.echo(note)
    paths = write(dataset, output, group=group, progress=sys.stderr.isatty())
    n_samples, n_genes = dataset.X.shape
    features = counted(n_genes, feature_noun(dataset.genes))
    click.echo(f"Wrote {features} × {counted(n_samples, 'sample')}: {listed(paths)}")
