"""``microarray info``: what a file holds."""

import shlex
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from microarray.cli.help import Grouped
from microarray.cli.reporting import echo, typed_options
from microarray.cli.source import Source, describe_groups, group_columns, reading_options
from microarray.core.arrays import Floats
from microarray.core.columns import BATCH_WORDS, SUBJECT_WORDS, head_word
from microarray.core.errors import InputError, counted, listed
from microarray.core.features import feature_noun
from microarray.core.matrix import as_matrix
from microarray.core.scale import value_range
from microarray.io.geo.accessions import ChoiceError
from microarray.io.replacing import replaced_whole
from microarray.io.write import write_sheet
from microarray.preprocessing.quality import array_quality

_FACTS = "title", "organism", "platform"


@click.command(cls=Grouped)
@reading_options
@click.option("--group", metavar="COLUMN", help="The sample column for --merge.")
@click.option(
    "--write-samples",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the sample sheet, to edit and pass back as --samples.",
)
def command(source: Source, group: str | None, write_samples: Path | None) -> None:
    """Show the shape, scale, missing cells and groups of FILE, or of a GEO accession."""
    if write_samples and write_samples.exists():
        raise InputError(f"{str(write_samples)!r} exists. Choose another name.")
    try:
        dataset = source.read()
    except ChoiceError as choices:
        echo(str(choices))
        return
    matrix = as_matrix(dataset)
    values = matrix.values
    scale, noun = matrix.scale, feature_noun(dataset.genes)
    repeats = int(matrix.genes.duplicated().sum())
    lines = [
        f"{source.file.name}: {counted(len(matrix.genes), noun)} × "
        f"{counted(len(matrix.samples), 'sample')}",
        *(f"{fact.title()}: {text}" for fact in _FACTS if (text := getattr(dataset.origin, fact))),
        f"Samples: {listed(matrix.samples, 4)}",
        f"{noun.capitalize()}s: {listed(matrix.genes, 4)}"
        + (f" ({counted(repeats, 'repeated name')})" if repeats else ""),
        f"Values: {value_range(values)}",
        f"Scale: {scale.name or 'unknown'}. {scale.reason}",
        f"Missing: {_missing(values, noun)}",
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
    answered: tuple[str, ...] = ("group", "write_samples", "refresh")
    if write_samples:
        # A sheet must name every sample, and it has the merged labels.
        whole = replace(source, where=(), refresh=False).read() if source.where else dataset
        answered += ("samples", "merge")
        with replaced_whole([write_samples]) as (draft,):
            write_sheet(whole, draft)
        lines.append(f"The sample sheet is {write_samples}.")
    # A batch or a patient is seldom what is compared.
    ranked = sorted(serving, key=lambda name: head_word(name) in BATCH_WORDS | SUBJECT_WORDS)
    chosen = group or next(iter(ranked), None)
    words = ["microarray", "analyze", *map(str, typed_options(answered))]
    words += ["--samples", str(write_samples)] if write_samples else []
    words += ["--group", chosen] if chosen else []
    echo("\n".join([*lines, f"Next: {shlex.join([*words, '--out', 'results'])}"]))


def _missing(values: Floats, noun: str) -> str:
    missing = np.isnan(values)
    if not missing.any():
        return "none"
    genes = counted(int(missing.any(axis=0).sum()), noun)
    return f"{counted(int(missing.sum()), 'cell')} ({missing.mean():.1%}), in {genes}"
