"""One against two single-core Dask workers, and the share of the work that stays with the driver.

    python benchmarks/workers.py
    python benchmarks/workers.py --case simulated --workers 1 2 4

The scheduler and each worker are new processes on loopback, with a warm compilation cache. Each worker is
pinned to a core of its own, which needs Linux. The driver and the scheduler use whichever core is free:
with as many workers as cores they take time from the workers, and with fewer they do not.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from distributed import Client
from long_runs import Run, fresh, identical, parser_for, scratch, timed_search

import enzymejax as ej

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def drive(options: argparse.Namespace, file: Path, pids: list[int]) -> tuple[Run, list[float]]:
    """The search, and the CPU seconds that the processes `pids` (scheduler first) spent during it."""

    def spent() -> list[float]:
        return [sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids]

    with Client(scheduler_file=str(file)) as client:
        client.wait_for_workers(len(pids) - 1, timeout=300)
        ej.make_workers(client)  # the workers import JAX before the clock starts, as the driver has
        before = spent()
        run = timed_search(options, client=client, device="cpu")
        return run, [after - start for start, after in zip(before, spent(), strict=True)]


def on_cluster(options: argparse.Namespace, cores: list[int], file: Path) -> tuple[Run, list[float]]:
    with ExitStack() as stack:

        def start(*arguments: str, **keywords: Any) -> int:
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", str(file)]
            quiet = os.environ | {"DASK_LOGGING__DISTRIBUTED": "error"}
            process = stack.enter_context(subprocess.Popen(command, env=quiet, **keywords))
            stack.callback(process.kill)
            return process.pid

        pids = [start("scheduler", "--port", "0")]
        for core in cores:
            pin = partial(os.sched_setaffinity, 0, {core})
            pids.append(
                start("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0", preexec_fn=pin)
            )
        return fresh(drive, options, file, pids)


def main() -> None:
    parser = parser_for(__doc__, "ldh-tetramer")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    if not 1 <= min(options.workers) <= max(options.workers) <= len(cores):
        parser.error(f"--workers takes counts from 1 to {len(cores)}, the cores of this machine")
    with scratch() as folder:
        local = fresh(timed_search, options, device="cpu").result  # this also fills the compilation cache
        print(f"{local.counts['fitted']:,} equations, {len(cores)} cores; the target for two workers is 1.7")
        print("workers  seconds  speed-up  CPU s: workers  driver  scheduler  serial share  dominates at")
        first = None
        for index, count in enumerate(options.workers):
            run, (scheduler, *workers) = on_cluster(options, cores[:count], folder / f"cluster-{index}.json")
            first, spread, serial = first or run.seconds, sum(workers), run.cpu_seconds
            print(
                f"{count:>7}{run.seconds:>9.1f}{first / run.seconds:>10.2f}{spread:>16.1f}{serial:>8.1f}"
                f"{scheduler:>11.1f}{serial / (serial + spread):>14.1%}{spread / serial:>6.0f} workers"
            )
            if not identical(run.result, local):
                sys.exit("The result differs from the local one.")
    print("The driver dominates when each worker's part of the work takes less time than the driver's.")
    print("Every result is identical to the local one.")


if __name__ == "__main__":
    main()
