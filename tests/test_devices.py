import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from small_search import assert_same, search, uninterrupted

import enzymejax as ej
from enzymejax.fitting import batch, devices
from enzymejax.fitting.workers import Workers

OUT_OF_MEMORY = "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1073741824 bytes."
SEVERAL_DEVICES = """
import json, jax
from enzymejax.fitting import batch
from small_search import search

used, program = set(), batch._program
def watched(*arguments, **static):
    outcome = program(*arguments, **static)
    used.update(device.id for device in outcome.loss.devices())
    return outcome
batch._program = watched

for device in (None, jax.local_devices()[1:2]):
    used.clear()
    result = search(device=device)
    print(json.dumps([result.run["devices"], sorted(used), result.cv_results.to_csv()]))
"""


@pytest.fixture(autouse=True)
def forget_ceilings(monkeypatch):
    monkeypatch.setattr(devices, "_ceilings", {})


@pytest.fixture
def as_accelerator(monkeypatch):
    uninterrupted()
    monkeypatch.setattr(devices, "is_accelerator", lambda device: True)


def watch_calls(monkeypatch, most=np.inf):
    """Record each kernel call's (lanes, width). More than `most` lanes run out of memory."""
    calls, program = [], batch._program

    def watched(rows, lanes, *arguments, **static):
        calls.append((len(lanes.start), static["width"]))
        if len(lanes.start) > most:
            raise jax.errors.JaxRuntimeError(OUT_OF_MEMORY)
        return program(rows, lanes, *arguments, **static)

    monkeypatch.setattr(batch, "_program", watched)
    return calls


def test_several_devices_share_the_work_and_agree():
    expected = uninterrupted().cv_results.to_csv()
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    command, here = [sys.executable, "-c", SEVERAL_DEVICES], Path(__file__).parent
    output = subprocess.run(command, env=environment, cwd=here, stdout=subprocess.PIPE, check=True).stdout
    everywhere, on_one = map(json.loads, output.splitlines())
    assert everywhere == [["cpu:0", "cpu:1", "cpu:2"], [0, 1, 2], expected]
    assert on_one == [["cpu:1"], [1], expected]


def test_the_log_and_the_result_name_the_devices(caplog):
    with caplog.at_level("INFO", "enzymejax"):
        assert search(device="cpu", max_param_count=4).run["devices"] == ["cpu:0"]
    assert "Running on cpu:0" in caplog.text


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="this machine has an accelerator")
def test_a_missing_gpu_is_an_error():
    with pytest.raises(ej.InputError, match="JAX finds no GPU, only cpu:0"):
        search(device="gpu")


@pytest.mark.parametrize(("device", "message"), [("GPU", "Did you mean 'gpu'"), ([], "list"), (0, "list")])
def test_other_devices_are_refused(device, message):
    with pytest.raises(ej.InputError, match=message):
        ej.make_workers(device=device)


def test_the_side_by_side_path_agrees(as_accelerator, monkeypatch):
    monkeypatch.setattr(devices, "free_bytes", lambda device: 16 << 20)
    calls, expected = watch_calls(monkeypatch), uninterrupted()
    result = search()
    assert calls and all(1 < width == lanes < 64 for lanes, width in calls)
    assert result.best == expected.best
    assert result.fit.params == pytest.approx(expected.fit.params, rel=1e-5)
    assert result.winner.fold_scores == pytest.approx(expected.winner.fold_scores, rel=1e-4)
    ours, theirs = (r.candidates.groupby("n_params")["loss"].min() for r in (result, expected))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_calls_are_sized_by_free_memory_and_by_the_work(as_accelerator, monkeypatch):
    megabyte = 1 << 20
    for free, n_lanes, size in [(80_000, 10_000, 4096), (80_000, 100, 512), (1000, 10_000, 256), (1, 9, 1)]:
        monkeypatch.setattr(devices, "free_bytes", lambda device, free=free: free * megabyte)
        assert devices.call_size(megabyte, n_lanes) == (size, size)


def test_accelerators_get_a_level_at_once_in_equal_shares(as_accelerator):
    workers = Workers()
    assert [len(chunk) for chunk in workers.chunks(range(2000), 2)] == [2000]
    workers.count = 4
    assert [len(chunk) for chunk in workers.chunks(range(3000), 2)] == [750] * 4


def test_chunks_keep_every_item_in_order():
    random, workers = np.random.default_rng(0), Workers()
    for n_items, lanes, workers.count, workers.accelerated in random.integers(
        [0, 1, 1, 0], [300, 200, 9, 2], (50, 4)
    ).tolist():
        chunks = list(workers.chunks(iter(range(n_items)), lanes))
        assert [item for chunk in chunks for item in chunk] == list(range(n_items))
        assert all(chunk and (len(chunk) - 1) * lanes < workers.lanes_per_chunk for chunk in chunks)


def test_running_out_of_memory_shrinks_the_calls_and_goes_on(monkeypatch, caplog):
    expected, calls = uninterrupted(), watch_calls(monkeypatch, most=10)
    with caplog.at_level("INFO", "enzymejax"):
        assert_same(search(), expected)
    assert (calls[0][0], calls[-1][0]) == (devices.CPU_LANES, 8)
    assert "ran out of memory; going on with 8 fits at a time" in caplog.text


def test_no_memory_at_all_is_one_clear_error(monkeypatch):
    watch_calls(monkeypatch, most=0)
    with pytest.raises(ej.InputError, match="too little free memory for even one fit"):
        search()


def test_other_failures_are_not_retried():
    def broken(shared, chunk):
        devices.call_size(1, 1)
        raise RuntimeError("broken")

    with pytest.raises(RuntimeError, match="broken"):
        list(Workers().solve(broken, None, [1]))
    assert not devices._ceilings


def test_closing_stops_work_that_nobody_reads():
    def endless(shared, chunk):
        while chunk:
            time.sleep(0.01)
            devices.check_stop()

    with ej.make_workers() as workers:
        results = workers.solve(endless, None, range(100))
        next(results)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("enzymejax")]
