import json
import logging
import os
import signal
import socket

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import microarray as ma
from microarray.cli import main
from microarray.core.parallel import map_chunks

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow  # each test waits for worker processes

X = np.random.default_rng(0).normal(size=(24, 300))
Y = np.arange(24) % 2


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


STUDIES = {
    name: ma.Dataset(pd.DataFrame(part + 8), pd.DataFrame({"class": Y[:12]}), scale="log2")
    for name, part in {"a": X[:12], "b": X[12:]}.items()
}
JOBS = {
    "meta_analysis": lambda: ma.meta_analysis(STUDIES, "class").table,
    "overabundance": lambda: ma.overabundance(X, Y, rng=0).table,
    "max_t": lambda: ma.max_t(X, Y, permutations=3000, rng=0),
    "sam": lambda: ma.sam(X, Y, rng=0).table,
    "discover": lambda: ma.discover(X, n_partitions=2, replicates=19, rng=0).table,
    "evaluate": lambda: ma.evaluate(ma.ShrunkenCentroidsCV(), X, Y, rng=0).table,
    "discover, stopping early": lambda: ma.discover(X + 3 * np.outer(Y, X[0] > 1), rng=0).null,
    "permutations, stopping early": lambda: pd.DataFrame(
        ma.evaluate(
            ma.ShrunkenCentroidsCV(), X, Y, permutations=99, nested=False, stop_early=True, rng=0
        ).null_errors
    ),
    "limma": lambda: ma.limma(X, np.arange(24) < 4, scale="log2").table,
    "pairs": lambda: pd.DataFrame(ma.TopScoringPairs(n_jobs=2).fit(X, Y).predict_proba(X)),
    "risk": lambda: ma.evaluate(ma.RiskScore(), X, (range(len(Y)), [1] * len(Y)), rng=0).table,
}


@pytest.mark.parametrize("job", JOBS)
def test_the_cluster_gives_the_local_result(client, job):
    before = tasks_run(client)
    with joblib.parallel_config("dask", client=client):
        remote = JOBS[job]()
    assert tasks_run(client) > before
    assert_frame_equal(remote, JOBS[job](), check_exact=True)


def test_shared_data_reach_each_worker_once_and_are_then_dropped(client):
    class Counted:
        def __reduce__(self):
            return np.random.default_rng, ()  # A new identity at each arrival.

    def identify(shared, chunk):
        return os.getpid(), shared.bit_generator.seed_seq.entropy

    with joblib.parallel_config("dask", client=client):
        copies = set(map_chunks(identify, Counted(), range(200), None))
    assert len(copies) == len({pid for pid, _ in copies})
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "microarray" not in json.dumps(plugins)


def test_a_worker_ended_mid_run_changes_nothing(client):
    victim = min(client.run(os.getpid).values())

    def end_worker(done, total):
        if done == 3:
            os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))

    with joblib.parallel_config("dask", client=client):
        remote = ma.overabundance(X, Y, permutations=400_000, rng=0, progress=end_worker)
    local = ma.overabundance(X, Y, permutations=400_000, rng=0)
    client.wait_for_workers(2, timeout=120)
    assert victim not in client.run(os.getpid).values()
    assert remote.p_value == local.p_value
    assert_frame_equal(remote.table, local.table, check_exact=True)


def test_the_command_line_takes_a_scheduler(client, tmp_path):
    before = tasks_run(client)
    for out, options in ("local", []), ("remote", ["--scheduler", client.scheduler.address]):
        arguments = ["demo", "--only", "overabundance", "--out", str(tmp_path / out), *options]
        assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    assert tasks_run(client) > before
    assert (tmp_path / "local/overabundance.tsv").read_bytes() == (
        tmp_path / "remote/overabundance.tsv"
    ).read_bytes()


def test_an_absent_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("microarray.core.dask_cluster._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        result = CliRunner().invoke(main, ["demo", "--out", str(tmp_path), "--scheduler", address])
    assert result.exit_code == 1
    assert f"No Dask scheduler answers at '{address}'" in result.output


def test_a_cluster_with_one_thread_in_all():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        joblib.parallel_config("dask", client=client),
    ):
        assert list(map_chunks(pow, 2, range(3), None)) == [1, 2, 4]
