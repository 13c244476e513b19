"""The one place that splits work over cores, and reports its progress."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import islice, takewhile
from threading import Event, Thread, current_thread, main_thread
from typing import Any, TypeVar

from typing_extensions import TypeAliasType

from microarray.core.errors import InputError

Shared = TypeVar("Shared")
Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

Progress = TypeAliasType("Progress", bool | Callable[[int, int], object] | None)
"""True for a bar on standard error, or a function that is called with (done, total)."""

# Starting threads costs 0.25 ms, about what a kernel takes for this many cells.
_LEAST_CELLS_FOR_THREADS = 100_000
# A slice's temporary arrays stay in the cache.
_CELLS_PER_SLICE = 100_000
_CHUNKS_PER_WORKER = 8
BLAS_VARIABLES = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"


def worker_count(n_jobs: int | None) -> int:
    """The threads to use: None or −1 is every core that the process may use, −2 all but one."""
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    from joblib import cpu_count  # which knows of affinity masks and of containers' quotas

    return max(1, int(cpu_count()) + 1 + (n_jobs or -1))


def map_slices(
    work: Callable[[slice], Result],
    n_rows: int,
    cells_per_row: int,
    n_jobs: int | None,
    *,
    rows_per_slice: int | None = None,
    progress: Progress = None,
    description: str = "",
) -> list[Result]:
    """Fine work: call `work`, which should release the GIL, on consecutive slices of rows.

    The slices do not depend on `n_jobs`. The pool lives for one call, so it survives a fork.
    """
    step = rows_per_slice or max(1, _CELLS_PER_SLICE // max(1, cells_per_row))
    slices = [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
    is_large = len(slices) > 1 and n_rows * cells_per_row >= _LEAST_CELLS_FOR_THREADS
    # Asking for the cores takes longer than a small job, but a wrong `n_jobs` is always refused.
    threads = min(worker_count(1 if n_jobs is None and not is_large else n_jobs), len(slices))
    pool, results = ThreadPoolExecutor(threads) if is_large and threads > 1 else None, []
    try:
        with progress_reporter(progress, len(slices), description) as report:
            for result in (pool.map if pool else map)(work, slices):
                results.append(result)
                report(len(results))
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
    return results


def map_chunks(
    work: Callable[[Shared, Chunk], Result],
    shared: Shared,
    chunks: Sequence[Chunk],
    n_jobs: int | None,
    progress: Progress = None,
    description: str = "",
) -> Generator[Result, None, None]:
    """Coarse work: yield ``work(shared, chunk)`` for each chunk, in order, through joblib.

    A cluster may take it, so `work` is a module-level function that uses one core, `shared`
    holds all that is large, and each chunk carries its own seed. Stop reading to stop early.
    """
    from joblib import delayed

    threads = min(worker_count(n_jobs), max(1, len(chunks)))
    stopped = False
    with (
        progress_reporter(progress, len(chunks), description) as report,
        _bound(work, shared) as task,
        blas_threads() if len(chunks) > 1 else nullcontext(),
    ):
        tasks = (delayed(task)(chunk) for chunk in takewhile(lambda _: not stopped, chunks))
        results = _results(tasks, threads)
        for done, result in enumerate(results, start=1):
            try:
                report(done)
                yield result
            except (GeneratorExit, Exception):
                # Let the few chunks under way end: joblib warns about abandoned ones.
                stopped = True
                deque(results, maxlen=0)
                raise


def _results(tasks: Iterator[Any], n_jobs: int) -> Iterator[Any]:
    from joblib import Parallel
    from joblib.parallel import get_active_backend

    if get_active_backend(prefer="threads")[0].supports_return_generator:
        yield from Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)
        return
    # Such a backend, as "multiprocessing", returns only whole lists.
    with Parallel(n_jobs) as parallel:
        while batch := list(islice(tasks, _CHUNKS_PER_WORKER * n_jobs)):
            yield from parallel(batch)


def _bound(
    work: Callable[[Shared, Chunk], Result], shared: Shared
) -> AbstractContextManager[Callable[[Chunk], Result]]:
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    if type(backend).__name__ != "DaskDistributedBackend":
        return nullcontext(partial(work, shared))
    from microarray.core.dask_cluster import held_by_workers

    return held_by_workers(backend.client, partial(work, shared))


@contextmanager
def blas_threads(count: int = 1) -> Iterator[None]:
    """Hold BLAS to `count` threads: beside ours, its own would spin on the same cores.

    The limit is the whole process's. Another thread that sets one meanwhile would take ours for
    the original, and put it back for good. So a program with threads of its own is left alone.
    """
    is_alone = all(thread.daemon or thread is main_thread() for thread in threading.enumerate())
    libraries = _blas(len(sys.modules)) if is_alone and current_thread() is main_thread() else []
    before = {blas: blas.num_threads for blas in libraries if blas.num_threads != count}
    for blas in before:
        blas.set_num_threads(count)
    held = {blas: blas.num_threads for blas in before}
    try:
        yield
    finally:
        for blas, original in before.items():
            if blas.num_threads == held[blas]:  # Otherwise someone has chosen anew.
                blas.set_num_threads(original)


@lru_cache(1)
def _blas(_n_modules: int) -> list[Any]:
    """The libraries that are loaded. They are looked for again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def progress_reporter(
    progress: Progress, total: int, description: str
) -> Iterator[Callable[[int], object]]:
    """Turn a `progress=` argument into a function of the amount done."""
    if callable(progress):
        yield lambda done: progress(done, total)
    elif progress:
        from tqdm.auto import tqdm

        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(total=total, desc=description, bar_format=layout, leave=False, delay=0.5) as bar:
            yield lambda done: bar.update(done - bar.n)
    else:
        yield lambda done: None


@contextmanager
def waiting(progress: Progress, description: str) -> Iterator[None]:
    """For work of unknown length: where there would be a bar, show its name and a running clock."""
    if callable(progress) or not progress:
        yield
        return
    from tqdm.auto import tqdm

    def tick() -> None:
        while not ended.wait(0.5):
            line.refresh()

    ended, clock = Event(), Thread(target=tick, daemon=True)
    with tqdm(desc=description, bar_format="{desc}: {elapsed}", leave=False) as line:
        clock.start()
        try:
            yield
        finally:
            ended.set()
            clock.join()
