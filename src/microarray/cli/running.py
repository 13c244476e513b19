"""Options that say how a command runs and where it writes."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from microarray.core.parallel import waiting
from microarray.report.content import DPI, DPI_RANGE, Run

dpi_option = click.option(
    "--dpi",
    type=click.IntRange(*DPI_RANGE),
    default=DPI,
    show_default=True,
    expose_value=False,
    callback=lambda context, _, dpi: context.meta.update(dpi=dpi),
    help="Resolution of the PNG figures. Journals usually ask for 300.",
)


def out_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add --out and --dpi."""
    text = "Folder for the results. Only an earlier run's files are replaced."
    folder = click.Path(path_type=Path)
    out = click.option("--out", required=True, type=folder, metavar="DIR", help=text)
    return out(dpi_option(command))


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --seed, --jobs and --scheduler, and pass the first two to the command as `run`."""

    @click.option(
        "--seed", type=click.IntRange(0), default=0, show_default=True, help="Random seed."
    )
    @click.option("--jobs", type=click.IntRange(1), help="Cores to use.  [default: all]")
    @click.option("--scheduler", metavar="ADDRESS", help="Send long work to this Dask cluster.")
    @wraps(command)
    def with_run(*, seed: int, jobs: int | None, scheduler: str | None, **options: Any) -> None:
        with nullcontext() if scheduler is None else _cluster(scheduler):
            command(run=Run(rng=seed, n_jobs=jobs, progress=sys.stderr.isatty()), **options)

    return with_run


def stage(description: str) -> AbstractContextManager[None]:
    """On a terminal, show what goes on and for how long. Print nothing meanwhile."""
    return waiting(sys.stderr.isatty(), description)


def _cluster(address: str) -> AbstractContextManager[None]:
    if find_spec("distributed") is None:
        raise click.ClickException("--scheduler needs Dask: run `pip install distributed`.")
    from microarray.core.dask_cluster import connected

    return connected(address)
