"""``microarray cluster``: trees, a heat map, and clusters of samples and of genes."""

import re
from pathlib import Path
from typing import Any

import click

from microarray.cli.help import Grouped
from microarray.cli.reporting import check_section_folder, deliver_section
from microarray.cli.running import out_option, run_options
from microarray.cli.source import Source, batch_option, check_group, source_options
from microarray.clustering.distances import METRICS
from microarray.clustering.hierarchical import check_method
from microarray.core.errors import InputError
from microarray.core.parallel import blas_threads, worker_count
from microarray.report.content import Run
from microarray.report.sections import MOST_CLUSTERS, TREES
from microcore.linkage import METHODS


def _counts(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...]:
    if text is None:
        return ()
    found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text.strip())
    if not found or not 2 <= int(found[1]) <= int(found[2] or found[1]) <= MOST_CLUSTERS:
        raise click.BadParameter(f"give 2 to {MOST_CLUSTERS}, or a range such as 2-8.")
    return tuple(range(int(found[1]), int(found[2] or found[1]) + 1))


def _grid(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,9})[xX×](\d{1,9})", text.strip())
    if not found or not 2 <= int(found[1]) * int(found[2]) <= MOST_CLUSTERS:
        raise click.BadParameter(f"give rows by columns, such as 4x5: 2 to {MOST_CLUSTERS} units.")
    return int(found[1]), int(found[2])


@click.command(cls=Grouped)
@source_options
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="COLUMN",
    help="A sample column to show beside the clusters. Can be repeated.",
)
@click.option(
    "--genes",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use only these genes: a list of names or symbols, or a GMT file.",
)
@click.option("--set", "set_name", metavar="NAME", help="Which set of the GMT file.")
@click.option(
    "--of",
    type=click.Choice(["both", "samples", "genes"]),
    default="both",
    show_default=True,
    help="Which trees to make. Use genes to keep a time course in order.",
)
@click.option("--method", type=click.Choice(METHODS), default="average", show_default=True)
@click.option(
    "--metric", type=click.Choice(METRICS), help="[default: correlation; for ward, euclidean]"
)
@click.option(
    "--values",
    type=click.Choice(["center", "standardize", "none"]),
    default="center",
    show_default=True,
    help="Cluster and show genes centred, as z-scores, or unchanged.",
)
@click.option(
    "-k",
    "--clusters",
    callback=_counts,
    metavar="K",
    help="Cut the sample tree into K clusters, or each of a range.  [default: 2-6]",
)
@click.option(
    "--resamples",
    type=click.IntRange(0),
    default=500,
    show_default=True,
    help="For the sample clusters' stability; 0 for none.",
)
@click.option("--gene-clusters", type=click.IntRange(1), metavar="K", help="Cut the gene tree.")
@click.option(
    "--kmeans",
    callback=_counts,
    metavar="K",
    help="k-means of the genes. Of a range such as 2-8, the best silhouette is kept.",
)
@click.option("--som", callback=_grid, metavar="RxC", help="A self-organising map of the genes.")
@click.option("--hexagonal", is_flag=True, help="Give the map a hexagonal grid.")
@batch_option
@out_option
@run_options
def command(
    source: Source, groups: tuple[str, ...], batch: str | None, out: Path, run: Run, **options: Any
) -> None:
    """Cluster samples and genes, and draw the heat map.

    The trees are also written for Java TreeView and in Newick format.
    """
    options["metric"] = options["metric"] or (
        "euclidean" if options["method"] == "ward" else "correlation"
    )
    check_method(options["method"], options["metric"])
    for name, is_lacking, problem in (
        ("set_name", not options["genes"], "--set needs a GMT file in --genes."),
        ("hexagonal", not options["som"], "--hexagonal needs --som."),
        ("clusters", options["of"] == "genes", "-k needs the tree of the samples."),
        ("gene_clusters", options["of"] == "samples", "--gene-clusters needs the gene tree."),
    ):
        if options[name] and is_lacking:
            raise InputError(problem)
    check_section_folder(TREES, out)
    dataset = source.read()
    show = tuple(dict.fromkeys(check_group(dataset, group) for group in groups))
    setting = source.setting(run, {"batch": batch}, show=show, keep_copies=True)
    # Trees rest on large matrix products, so here it is BLAS that gets the cores.
    with blas_threads(worker_count(run["n_jobs"])):
        deliver_section(TREES, setting, out, source, **options)
