"""What coarse work needs on a Dask cluster, beyond what joblib's backend does."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from distributed import Client, WorkerPlugin, get_worker
from joblib import parallel_config

from microarray.core.errors import InputError

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 120


class _Held(WorkerPlugin):
    """The scheduler gives a plugin to each worker once, also to one that joins later.

    Scattered data would be lost with the worker that holds them, and an argument would
    travel with every chunk.
    """

    def __init__(self, task: Callable[[Any], Any]) -> None:
        self.task = task


@dataclass(frozen=True)
class _StandIn:
    """Travels as a name. With one thread in the cluster, joblib calls it here instead."""

    name: str
    task: Callable[[Any], Any]

    def __call__(self, chunk: Any) -> Any:
        return self.task(chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_run_held, self.name)


@contextmanager
def held_by_workers(client: Client, task: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
    """Give `task`, with its data, to every worker, and yield a small stand-in for it."""
    name = f"microarray-{uuid.uuid4().hex}"
    client.register_plugin(_Held(task), name=name)
    try:
        yield _StandIn(name, task)
    finally:
        client.unregister_worker_plugin(name)


def _run_held(name: str, chunk: Any) -> Any:
    return get_worker().plugins[name].task(chunk)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send coarse work to the cluster whose scheduler is at `address`."""
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from None
    with (
        client,
        parallel_config("dask", client=client, wait_for_workers_timeout=_SECONDS_FOR_A_WORKER),
    ):
        yield
