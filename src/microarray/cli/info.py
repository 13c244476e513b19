"""``microarray info``: what a file holds."""

import click
import numpy as np

from microarray.cli.help import Grouped
from microarray.cli.source import Source, describe_groups, group_columns, reading_options
from microarray.core.arrays import Floats
from microarray.core.errors import counted, listed
from microarray.core.matrix import as_matrix
from microarray.core.scale import value_range
from microarray.preprocessing.quality import array_quality


@click.command(cls=Grouped)
@reading_options
def command(source: Source) -> None:
    """Show a file's shape, scale, missing cells and groups."""
    dataset = source.read()
    matrix = as_matrix(dataset)
    values = matrix.values
    scale = matrix.scale
    repeats = int(matrix.genes.duplicated().sum())
    lines = [
        f"{source.file.name}: {counted(len(matrix.genes), 'gene')} × "
        f"{counted(len(matrix.samples), 'sample')}",
        f"Samples: {listed(matrix.samples, 4)}",
        f"Genes: {listed(matrix.genes, 4)}"
        + (f" ({counted(repeats, 'repeated name')})" if repeats else ""),
        f"Values: {value_range(values)}",
        f"Scale: {scale.name or 'unknown'}. {scale.reason}",
        f"Missing: {_missing(values)}",
    ]
    if dataset.scans is not None:
        flags = array_quality(dataset)["outlying"]
        flagged = "; ".join(f"{name} ({why})" for name, why in flags[flags != ""].items())
        lines += [f"From scans: {dataset.scans.fit}", f"Outlying scans: {flagged or 'none'}"]
    if len(dataset.genes.columns):
        lines.append(f"Gene annotations: {listed(dataset.genes.columns, 12)}")
    serving = group_columns(dataset)
    if serving:
        lines += ["Columns that could serve as --group:", *describe_groups(dataset)]
    else:
        lines.append("No sample column could serve as --group: give a sheet with --samples.")
    if others := [name for name in dataset.samples.columns if name not in serving]:
        lines.append(f"Other sample columns: {listed(others, 20)}")
    click.echo("\n".join(lines))


def _missing(values: Floats) -> str:
    missing = np.isnan(values)
    if not missing.any():
        return "none"
    genes = counted(int(missing.any(axis=0).sum()), "gene")
    return f"{counted(int(missing.sum()), 'cell')} ({missing.mean():.1%}), in {genes}"
