import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from itertools import count

import numpy as np
import pytest
import small_search
from small_search import REACTION, after_each_chunk, assert_same, search, simulated, uninterrupted

import enzymejax as ej
from enzymejax.fitting.workers import Workers
from enzymejax.search import crossval, deadline, tasks
from enzymejax.search.replay import job_key
from enzymejax.search.storage import load_finished

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def interrupt(folder, after, **keywords):
    """Run until `after` chunks are saved."""
    chunks = count(1)

    def stop(jobs):
        if next(chunks) >= after:
            raise KeyboardInterrupt

    with after_each_chunk(stop), pytest.raises(KeyboardInterrupt):
        search(save_dir=folder, **keywords)


def counted(**keywords):
    """A search, and the size of each chunk that it solved."""
    sizes = []
    with after_each_chunk(lambda jobs: sizes.append(len(jobs))):
        return search(**keywords), sizes


@cache
def all_chunks():
    return counted()[1]


def saved_jobs(folder):
    lines = (folder / "checkpoint.jsonl").read_text().splitlines()[1:]
    return sum(len(json.loads(line, parse_constant=pytest.fail)["record"]["results"]) for line in lines)


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory):
    interrupt(folder := tmp_path_factory.mktemp("stopped"), len(all_chunks()) // 2)
    return folder


@pytest.fixture
def stopped(stopped_once, tmp_path):
    return shutil.copytree(stopped_once, tmp_path / "run")


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.9, 1])
def test_a_resumed_search_does_the_rest_and_ends_the_same(tmp_path, share):
    interrupt(tmp_path, int(share * len(all_chunks())))
    saved = saved_jobs(tmp_path)
    result, sizes = counted(save_dir=tmp_path)
    assert saved > 0 and saved + sum(sizes) == sum(all_chunks())
    assert_same(result, uninterrupted())
    assert_same(ej.load_result(tmp_path), result)
    assert not (tmp_path / "checkpoint.jsonl").exists()


def test_chunk_sizes_and_threads_may_change_between_attempts(tmp_path, monkeypatch):
    total = sum(all_chunks())
    with monkeypatch.context() as patch:
        patch.setattr(Workers, "lanes_per_chunk", 6)
        patch.setattr("enzymejax.fitting.workers.core_count", lambda: 3)
        interrupt(tmp_path, 7)
    saved = saved_jobs(tmp_path)
    result, sizes = counted(save_dir=tmp_path)
    assert saved + sum(sizes) == total
    assert_same(result, uninterrupted())


def test_a_chunk_is_saved_while_an_earlier_one_still_runs(monkeypatch):
    monkeypatch.setattr("enzymejax.fitting.workers.core_count", lambda: 2)
    second_saved = threading.Event()

    def work(shared, chunk):
        return chunk == 2 or second_saved.wait(20)

    assert list(Workers().solve(work, None, [1, 2], lambda *_: second_saved.set())) == [True, True]


def test_keys_ignore_last_bits_and_nothing_else():
    values = np.append(np.random.default_rng(0).normal(size=2000), [0.0, 1.0, -0.5, np.inf])
    key = job_key("fit", (values, 1e-9))
    for direction in (-np.inf, np.inf):
        nudged = np.where(np.isfinite(values), np.nextafter(values, direction), values)
        assert job_key("fit", (nudged, 1e-9)) == key
    others = [("fit", (values, 1e-10)), ("fit", (values + 1e-3, 1e-9)), ("fold", (values, 1e-9))]
    others += [("fit", (values[::-1], 1e-9)), ("fit", (values.reshape(2, -1), 1e-9))]
    assert key not in {job_key(*other) for other in others}


def test_results_of_another_effort_are_not_reused(tmp_path, monkeypatch):
    interrupt(tmp_path, len(all_chunks()))
    monkeypatch.setattr(crossval, "FOLD", crossval.FOLD._replace(tolerance=1e-2))
    result, sizes = counted(save_dir=tmp_path)
    assert 0 < sum(sizes) < sum(all_chunks())
    assert_same(result, search())


def changed(column, row, value):
    data = simulated().copy()
    data.loc[row, column] = value
    return {"data": data}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"reaction": REACTION.replace(Keq=60)}, "the reaction's Keq was 50.0 and is now 60.0"),
        ({"reaction": REACTION.replace(oligomeric_state=2)}, "oligomeric_state"),
        ({"min_beam_width": 4}, "the setting min_beam_width was 3 and is now 4"),
        (changed("Rate", 0, 0.123), "the data differ in the rates"),
        (changed("B (mM)", 0, 0.123), "the data differ in the concentrations of B"),
        (changed("group", 0, "x"), "the data differ in the groups"),
        ({"data": simulated()[1:]}, "the number of rows, 48 and now 47"),
    ],
)
def test_a_changed_search_is_refused_by_name(stopped, change, named):
    before = (stopped / "checkpoint.jsonl").read_bytes()
    with after_each_chunk(pytest.fail), pytest.raises(ej.InputError, match=named):
        search(save_dir=stopped, **change)
    assert (stopped / "checkpoint.jsonl").read_bytes() == before


def test_another_release_does_not_continue_a_search(stopped, monkeypatch):
    monkeypatch.setattr("enzymejax.search.checkpoint.__version__", "99")
    with pytest.raises(ej.InputError, match=r"enzymejax was version .* and is now 99"):
        search(save_dir=stopped)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-1],
        lambda text: text[:-40],
        lambda text: text[:30],
        lambda text: b"",
        lambda text: text[:-200] + bytes(200),
        lambda text: text.replace(b'"loss":0.', b'"loss":0.000', 1),
    ],
)
def test_a_damaged_checkpoint_is_noticed_and_not_trusted(stopped, damage, caplog):
    path = stopped / "checkpoint.jsonl"
    path.write_bytes(damage(path.read_bytes()))
    with caplog.at_level("INFO", "enzymejax"):
        interrupt(stopped, 1)
    assert "1 cut-off or damaged line" in caplog.text
    assert_same(search(save_dir=stopped), uninterrupted())


def test_a_checkpoint_that_cannot_say_whose_it_is_is_refused(stopped):
    path = stopped / "checkpoint.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"seed":0', b'"seed":1'))
    with pytest.raises(ej.InputError, match="damaged at its start"):
        search(save_dir=stopped, seed=1)


def test_an_unfinished_folder_shows_its_progress(stopped):
    run = ej.load_result(stopped)
    assert isinstance(run, ej.UnfinishedRun)
    assert (run.n_fits, run.n_folds, run.reaction) == (saved_jobs(stopped), 0, REACTION)
    assert run.best_losses[4] == pytest.approx(uninterrupted().fit.loss, rel=1e-6)
    assert f"unfinished: {run.n_fits} fits" in str(run)
    for attempt in (lambda: run.fit, lambda: load_finished(stopped)):
        with pytest.raises(ej.InputError, match="unfinished"):
            attempt()


def test_a_search_that_fitted_nothing_does_not_block_the_folder(tmp_path, monkeypatch):
    def fail(*_):
        raise ej.InputError("no law")

    with monkeypatch.context() as patch, pytest.raises(ej.InputError, match="No mechanism could be fitted"):
        patch.setattr("enzymejax.fitting.problem.Problem.equation", fail)
        search(save_dir=tmp_path, seed=5)
    assert_same(search(save_dir=tmp_path), uninterrupted())


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    """A clock on which deriving a mechanism takes a second, also in a replay, and nothing else does."""
    clock, describe = Clock(), tasks._describe

    def slow(*arguments):
        clock.now += 1
        return describe(*arguments)

    monkeypatch.setattr(deadline, "time", clock)
    monkeypatch.setattr(tasks, "_describe", slow)
    return clock


def test_replaying_does_not_use_up_the_time_limit(tmp_path, clock):
    whole, needed = search(), clock.now
    for after in (len(all_chunks()) // 3, 1, 1):
        interrupt(tmp_path / "early", after, time_limit=2 * needed)
    assert_same(search(save_dir=tmp_path / "early", time_limit=needed), whole)

    interrupt(tmp_path / "late", len(all_chunks()) - 1)
    assert_same(search(save_dir=tmp_path / "late", time_limit=0.5), whole)


def test_a_search_that_was_cut_short_resumes_to_the_same_cut(tmp_path, clock):
    cut, sizes = counted(time_limit=12)
    assert cut.cut_short and cut.counts["fitted"] < uninterrupted().counts["fitted"]
    interrupt(tmp_path / "short", len(sizes) - 1, time_limit=12)
    assert_same(search(save_dir=tmp_path / "short", time_limit=12), cut)

    with pytest.raises(ej.InputError, match=r"copy checkpoint\.jsonl"):
        search(save_dir=tmp_path / "short")
    (tmp_path / "long").mkdir()
    shutil.copy(tmp_path / "short" / "checkpoint.jsonl", tmp_path / "long")
    result, sizes = counted(save_dir=tmp_path / "long")
    assert sum(sizes) < sum(all_chunks())
    assert_same(result, uninterrupted())


@posix_only
@pytest.mark.parametrize(("room", "all_fitted"), [(100, False), (4000, False), (8000, True)])
def test_a_full_disk_leaves_a_folder_that_resumes(tmp_path, room, all_fitted):
    import resource

    if all_fitted:  # then it is result.json that does not fit
        interrupt(tmp_path, len(all_chunks()))
    expected, limits = uninterrupted(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(ej.InputError, match=r"Cannot write .* run the same command again"):
            search(save_dir=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert set(os.listdir(tmp_path)) <= {".lock", "checkpoint.jsonl"}
    result, sizes = counted(save_dir=tmp_path)
    assert room == 100 or sum(sizes) < sum(all_chunks())
    assert_same(result, expected)


def test_ctrl_c_during_garbage_collection_is_not_lost(monkeypatch):
    def pressed(phase, info):
        gc.callbacks.remove(pressed)
        raise KeyboardInterrupt

    def beam(*_):
        gc.callbacks.append(pressed)
        gc.collect()
        time.sleep(20)

    monkeypatch.setattr("enzymejax.search.identify.run_beam", beam)
    hook, handler = sys.unraisablehook, signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            search()
    finally:
        signal.signal(signal.SIGINT, handler)
    assert sys.unraisablehook is hook


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signalled_process_frees_a_folder_that_resumes(tmp_path, name):
    expected, command = uninterrupted(), [sys.executable, small_search.__file__, tmp_path, "4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert b"stalled" in process.stdout.readline()
            with pytest.raises(ej.InputError, match="Another run is using"):
                search(save_dir=tmp_path)
            assert ej.load_result(tmp_path).n_fits > 0
            process.send_signal(getattr(signal, name))
            # The stalled chunk never ends, so Ctrl-C must not wait for it.
            assert process.wait(60) == -getattr(signal, name)
        finally:
            process.kill()
    result, sizes = counted(save_dir=tmp_path)
    assert sum(sizes) < sum(all_chunks())
    assert_same(result, expected)
