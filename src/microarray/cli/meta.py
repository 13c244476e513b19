"""``microarray meta``: one comparison over several studies."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from microarray.cli.help import Grouped
from microarray.cli.reporting import deliver
from microarray.cli.running import out_option, run_options
from microarray.cli.source import Command, Source, check_group, file_or_accession, merged
from microarray.core.errors import InputError
from microarray.core.scale import SCALES
from microarray.io.text import named
from microarray.preprocessing.pipeline import NORMALIZATIONS, Preparation
from microarray.report.content import Run
from microarray.report.folder import check_folder

_NONE = "-"


def _each(
    flag: str, text: str, kind: Any = None, metavar: str | None = None
) -> Callable[[Command], Command]:
    return click.option(flag, multiple=True, type=kind, metavar=metavar, help=text)


@click.command(cls=Grouped)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@_each("--group", "The sample column with the groups.", metavar="COLUMN")
@_each("--samples", "A sample sheet.", click.Path(path_type=Path), "FILE")
@_each("--platform", "An annotation with gene symbols.", click.Path(path_type=Path), "FILE|GPL")
@_each("--subject", "The patient, for repeated measures.", metavar="COLUMN")
@_each("--scale", "What the values are.", click.Choice([*SCALES, _NONE]))
@_each("--normalize", "Between-array normalisation.", click.Choice([*NORMALIZATIONS, _NONE]))
@click.option("--merge", multiple=True, metavar="NEW=OLD,OLD", help="Relabel, in every study.")
@click.option("--reference", metavar="LABEL", help="The group to subtract.  [default: the first]")
@click.option("--contrast", nargs=2, metavar="A B", help="Of more than two groups, test A minus B.")
@click.option(
    "--method",
    type=click.Choice(["moderated", "dl"]),
    default="moderated",
    help="dl is DerSimonian and Laird's z test, as in metafor.  [default: moderated]",
)
@click.option(
    "--min-studies",
    default=2,
    show_default=True,
    help="Test genes measured in at least this many studies.",
)
@click.option("--fdr", type=click.FloatRange(0, 1, min_open=True), default=0.05, show_default=True)
@click.option("--refresh", is_flag=True, help="Download again what is in the cache.")
@out_option
@run_options
def command(
    files: tuple[Path, ...],
    merge: tuple[str, ...],
    fdr: float,
    refresh: bool,
    out: Path,
    run: Run,
    **options: Any,
) -> None:
    """Compare two groups in each of FILES, files or GEO accessions, and combine the effects.

    Give --group, --samples, --platform, --subject, --scale and --normalize either once for all
    studies, or once for each in their order, with - for a study that needs none.
    """
    from microarray.report import meta

    check_folder(out, "meta", meta.FILES)
    each = {}
    for name in "group", "samples", "platform", "subject", "scale", "normalize":
        given = [None if str(value) == _NONE else value for value in options.pop(name)] or [None]
        if len(given) not in (1, len(files)):
            raise InputError(f"Give --{name} once, or once for each of the {len(files)} studies.")
        each[name] = given if given[1:] else given * len(files)
    if len(set(files)) < max(2, len(files)):
        raise InputError("A meta-analysis needs two or more studies, each named once.")
    names = [file.name.partition(".")[0] for file in files]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, start=1)]
    studies, groups, subjects, preparations, inputs = {}, {}, {}, {}, {}
    for name, file, *given in zip(names, files, *each.values(), strict=True):
        group, samples, platform, subject, scale, normalize = given
        preparations[name] = Preparation(scale=scale, normalize=normalize)
        given_files = file_or_accession(file), samples, (platform,) if platform else ()
        source = Source(*given_files, refresh=refresh, preparation=preparations[name])
        data, inputs[name] = source.read(), source.record()
        with named(name):
            groups[name] = group = check_group(data, group)
            subjects[name] = subject and check_group(data, subject, "--subject")
            studies[name] = merged(data, group, merge, all_present=False) if merge else data
    running: dict[str, Any] = {"n_jobs": run["n_jobs"], "progress": run["progress"]}
    result = meta.meta_analysis(
        studies, groups, subject=subjects, preparation=preparations, **options, **running
    )
    sources = [f"{file}." for data in studies.values() for file in data.origin.downloads]
    checksums = {f"{n}: {role}": f for n, its in inputs.items() for role, f in its["files"].items()}
    record = {"files": checksums, "studies": inputs}
    deliver(meta.output_of(result, fdr, sources), out, ", ".join(names), record)
    click.echo(f"The report is {out / 'report.html'}, and the tables are in its folder.")
