import multiprocessing
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import microarray as ma
from microarray.core.parallel import (
    map_chunks,
    map_slices,
    waiting,
    worker_count,
)


def test_slices_cover_the_rows_in_order():
    slices = map_slices(lambda rows: rows, 1001, 1000, 3)
    assert [row for rows in slices for row in range(1001)[rows]] == list(range(1001))


def test_stopping_early_is_quiet_and_saves_work():
    started = []

    def work(gate, chunk):
        started.append(chunk)
        gate.wait(0 if chunk < 2 else 0.05)
        return chunk

    with warnings.catch_warnings(action="error"):
        results = map_chunks(work, threading.Event(), range(500), 2)
        assert [next(results), next(results)] == [0, 1]
        results.close()
    assert len(started) < 100


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_bad_core_counts(n_jobs):
    with pytest.raises(ma.InputError, match="n_jobs"):
        worker_count(n_jobs)


def study(seed=0):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 4000)), np.arange(30) % 2
    return (
        ma.overabundance(X, y, permutations=5000, rng=seed).p_value,
        ma.tnom(X, y)["p_value"].sum(),
        ma.max_t(X, y, permutations=300, rng=seed)["fwer"].min(),
        ma.linkage(X.T[:600])[:, 2].sum(),
        ma.discover(X[:, :200], n_partitions=1, replicates=3, rng=seed).table["surprise"].sum(),
    )


def test_calls_from_several_threads():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(study, range(3))) == [study(seed) for seed in range(3)]


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_after_a_fork():
    expected, context = study(), multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(study()), daemon=True)
    child.start()
    assert queue.get(timeout=120) == expected
    child.join()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.slow
def test_ctrl_c_ends_a_job_that_would_take_hours(n_jobs):
    code = f"""
import signal, numpy as np, microarray as ma
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(200, 20_000))
ma.overabundance(X, np.arange(200) % 2, permutations=10**8, n_jobs={n_jobs},
                 progress=lambda done, total: print(done, flush=True))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "sequential"])
def test_backends_that_return_only_lists(backend):
    with joblib.parallel_config(backend):
        assert list(map_chunks(pow, 2, range(40), 2)) == [2**n for n in range(40)]


def test_a_wait_shows_a_running_clock_only_where_a_bar_would_be(capsys):
    for silent in None, False, print:
        with waiting(silent, "Reading"):
            pass
    assert capsys.readouterr() == ("", "")
    shown = ""
    with waiting(True, "Reading"):
        for _ in range(200):
            if (shown := shown + capsys.readouterr().err).count("Reading: 00:") > 1:
                break
            time.sleep(0.05)
    assert shown.count("Reading: 00:") > 1


def blas_limits(*_):
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2):
        if blas_limits() != {2}:
            pytest.skip("this BLAS takes no limit")
        yield


@pytest.mark.parametrize("order", ["ours host ours host", "host ours host ours"])
@pytest.mark.parametrize("limit", [1, 3])
def test_a_hosts_thread_may_limit_blas_while_a_call_runs(two_blas_threads, order, limit):
    """Each enters at its first turn, and leaves at its second."""
    ours, hosts = map_chunks(pow, 2, range(3), 2), []
    with ThreadPoolExecutor(1) as host:
        host.submit(int).result()
        for turn, who in enumerate(order.split()):
            if who == "ours":
                next(ours) if turn < 2 else ours.close()
            elif turn < 2:
                hosts.append(host.submit(threadpool_limits, limit).result())
            else:
                host.submit(hosts[0].restore_original_limits).result()
    assert blas_limits() == {2}


@pytest.mark.slow
def test_a_program_with_one_thread_gets_one_blas_thread_for_the_call_alone():
    code = """
import numpy, scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits
from microarray.core.parallel import map_chunks

def limits(*_):
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}

threadpool_limits(2)
before = limits()
assert all(seen <= {1} for seen in map_chunks(limits, None, range(3), 2))
assert limits() == before
for _ in map_chunks(limits, None, range(3), 2):
    threadpool_limits(3)
    chosen = limits()
assert limits() == chosen
"""
    subprocess.run([sys.executable, "-c", code], check=True)
