"""What checkpoints cost, and whether a killed search resumes to the same result.

    python benchmarks/checkpoint.py
    python benchmarks/checkpoint.py --kills 20 --case simulated --max-param-count 8

The cost is measured twice: as the difference between whole searches, which is noisy, and as the time
inside the code that saves. Each search runs in a new process with a warm compilation cache. The files go
to the temporary folder, so set TMPDIR to measure another disk.
"""

import argparse
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from long_runs import Run, fresh, identical, parser_for, scratch, timed_search

from enzymejax.fitting import devices
from enzymejax.fitting.workers import Workers
from enzymejax.search import checkpoint, identify, replay
from enzymejax.search.folder import CHECKPOINT
from enzymejax.search.storage import is_finished


def saving_search(options: argparse.Namespace, folder: Path) -> tuple[Run, float, float]:
    """A search with `save_dir`, and the seconds spent on its checkpoint and on its result."""
    during: list[float] = []
    after: list[float] = []

    def timed(function: Callable[..., Any], spans: list[float], clock: Callable[[], float]) -> Any:
        def wrapper(*arguments: Any) -> Any:
            start = clock()
            value = function(*arguments)
            spans.append(clock() - start)
            return value

        return wrapper

    replay.job_key = timed(replay.job_key, during, time.thread_time)  # without waits for other threads
    checkpoint.Checkpoint.append = timed(checkpoint.Checkpoint.append, during, time.perf_counter)
    identify.write_result = timed(identify.write_result, after, time.perf_counter)
    return timed_search(options, save_dir=folder), sum(during), sum(after)


def measure_cost(options: argparse.Namespace, folder: Path) -> bool:
    plain, saving = [], []
    for repeat in range(options.repeats):
        plain.append(fresh(timed_search, options))
        saving.append(fresh(saving_search, options, folder / f"cost-{repeat}"))
    runs, during, after = zip(*saving, strict=True)
    without, with_folder = (median(run.seconds for run in group) for group in (plain, runs))
    print(f"{plain[0].result.counts['fitted']:,} equations; medians of {options.repeats}; the target is 3%")
    for label, group in (("without save_dir", plain), ("with save_dir", runs)):
        print(f"{label:<28}{', '.join(f'{run.seconds:.2f}' for run in group)} s")
    print(f"{'difference':<28}{with_folder / without - 1:+.1%}")
    before_writing = median(run.seconds - spent for run, _, spent in saving)
    print(f"{'before the result is written':<28} {before_writing / without - 1:+.1%}")
    for label, spans in (("inside the checkpoint code", during), ("writing the result", after)):
        print(f"{label:<28}{median(spans):.3f} s, {median(spans) / without:.1%}")
    return all(identical(run.result, plain[0].result) for run in runs)


def victim(options: argparse.Namespace, folder: Path, begun: Any, ready: Any) -> None:
    """A search that counts the chunks it begins."""
    run_on = devices.run_on

    def counting(*arguments: Any) -> Any:
        with begun.get_lock():
            begun.value += 1
        return run_on(*arguments)

    devices.run_on = counting
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with suppress(KeyboardInterrupt):
        ready.set()
        timed_search(options, save_dir=folder)


def kill_and_resume(options: argparse.Namespace, folder: Path) -> bool:
    expected, context = fresh(timed_search, options), multiprocessing.get_context("spawn")
    moments = np.random.default_rng(options.seed).uniform(0, expected.seconds, options.kills)
    print(f"{expected.result.counts['fitted']:,} equations in {expected.seconds:.1f} s on {Workers()}")
    print(f"{'signal':<9}{'at s':>7}{'exit s':>8}{'chunks saved':>14}{'lost':>6}  result")
    passed = True
    for index, moment in enumerate(moments):
        sent, run = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)[index % 3], folder / f"kill-{index}"
        begun, ready = context.Value("i", 0), context.Event()
        process = context.Process(target=victim, args=(options, run, begun, ready))
        process.start()
        if not ready.wait(600):
            sys.exit("The search did not start.")
        time.sleep(moment)
        start = time.perf_counter()
        os.kill(process.pid, sent)
        process.join()
        delay, n_begun, path = time.perf_counter() - start, begun.get_obj().value, run / CHECKPOINT
        saved = n_begun if is_finished(run) else path.read_bytes().count(b"\n") - 1 if path.exists() else 0
        same = identical(timed_search(options, save_dir=run).result, expected.result)
        verdict = "identical" if same else "DIFFERENT"
        print(f"{sent.name:<9}{moment:>7.2f}{delay:>8.2f}{saved:>14}{n_begun - saved:>6}  {verdict}")
        passed &= same and n_begun - saved <= Workers().count
    return passed


def main() -> None:
    parser = parser_for(__doc__, "ldh")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--kills", type=int, default=0, help="kill this many searches instead of timing")
    parser.add_argument("--seed", type=int, default=0, help="of the moments of the kills")
    options = parser.parse_args()
    with scratch() as folder:
        fresh(timed_search, options)  # fills the compilation cache
        if not (kill_and_resume if options.kills else measure_cost)(options, folder):
            sys.exit("A result differed, or more than one chunk a thread was lost.")


if __name__ == "__main__":
    main()
