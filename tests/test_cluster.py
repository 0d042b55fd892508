"""A real scheduler, and two worker processes, on loopback."""

import os
import signal
import sys
import time
from collections import Counter
from itertools import count

import cloudpickle
import jax
import pytest
from small_search import assert_same, search, uninterrupted

import enzymejax as ej
from enzymejax.search import tasks

distributed = pytest.importorskip("distributed")
cloudpickle.register_pickle_by_value(sys.modules[__name__])  # the workers cannot import this file
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(scope="module")
def client():
    uninterrupted()  # so that the workers find the programs compiled
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def plugins(client):
    names = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    return [name for on_worker in names for name in on_worker if name.startswith("enzymejax")]


def test_the_result_is_the_local_one(client, tmp_path):
    with distributed.get_task_stream(client) as stream:
        result = search(client=client, save_dir=tmp_path)
    assert_same(result, uninterrupted())
    assert result.run["devices"] == sorted(f"cpu:0 on {address}" for address in client.nthreads())
    assert {task["key"].split("-")[0] for task in stream.data} >= {"expand", "describe", "fit", "score_folds"}
    assert len({task["worker"] for task in stream.data if task["key"].startswith("fit")}) == 2
    assert not plugins(client)


def test_the_shared_value_is_one_object_on_each_worker(client):
    def append(shared, chunk):
        time.sleep(0.02)
        shared.append(chunk)
        return os.getpid(), len(shared)

    shared = []
    with ej.make_workers(client) as workers:
        seen = [*workers.prepare(append, shared, range(10)), *workers.solve(append, shared, range(10))]
        assert len(plugins(client)) == 2
    calls = Counter(pid for pid, _ in seen)
    assert len(calls) == 2
    assert sorted(seen) == sorted((pid, n + 1) for pid in calls for n in range(calls[pid]))


def test_profiles_are_the_local_ones(client):
    fit = uninterrupted().fit
    expected = ej.profile_likelihood(fit).summary_df()
    with distributed.get_task_stream(client) as stream, ej.make_workers(client) as workers:
        assert ej.profile_likelihood(fit, workers=workers).summary_df().equals(expected)
    assert [task for task in stream.data if not task["key"].startswith("_probe")]


def test_a_stopped_search_resumes_without_the_cluster(client, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("enzymejax.search.identify.candidate_table", stop)
        search(client=client, save_dir=tmp_path)
    assert not plugins(client)
    monkeypatch.setattr(tasks, "find_optima", None)  # every fit is saved
    assert_same(search(save_dir=tmp_path), uninterrupted())


def test_an_error_on_a_worker_reaches_the_caller(client):
    with ej.make_workers(client) as workers, pytest.raises(ZeroDivisionError):
        list(workers.solve(lambda shared, chunk: shared / chunk, 1, [1, 0, 2]))


def test_wrong_clients_and_devices_are_refused(client, tmp_path):
    mistakes = [("tcp://127.0.0.1:1", None, "distributed.Client"), (client, jax.local_devices(), "its own")]
    if jax.default_backend() == "cpu":
        mistakes.append((client, "gpu", "On the worker .* finds no GPU"))
    for given, device, message in mistakes:
        with pytest.raises(ej.InputError, match=message):
            search(client=given, device=device, save_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_worker_killed_in_the_middle_of_a_level_loses_nothing(client, tmp_path):
    marker, before = tmp_path / "killed", set(client.nthreads())

    def arm():
        calls, find_optima = count(), tasks.find_optima

        def dying(*arguments):
            if next(calls) == 2:
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
            return find_optima(*arguments)

        tasks.find_optima = dying

    client.run(arm)
    assert_same(search(client=client), uninterrupted())
    assert marker.exists() and len(before - set(client.nthreads())) == 1

    # The worker that replaces it gets the shared value too.
    client.wait_for_workers(2, timeout=60)
    (survivor,) = before & set(client.nthreads())
    with ej.make_workers(client) as workers:
        shared = ["kept"]
        assert list(workers.solve(lambda shared, chunk: shared, shared, [0])) == [shared]
        client.restart_workers([survivor])
        results = workers.solve(lambda shared, chunk: (time.sleep(0.02), shared)[1], shared, range(12))
        assert list(results) == [shared] * 12
