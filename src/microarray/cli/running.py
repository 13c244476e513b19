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
from microarray.report.content import Run

out_option = click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Folder for the results. Only an earlier run's files are replaced.",
)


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
