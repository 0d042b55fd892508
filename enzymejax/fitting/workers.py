"""Where chunks of work run."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from queue import SimpleQueue
from threading import Event
from typing import Any, Self, TypeVar
from weakref import WeakSet

from enzymejax.errors import InputError
from enzymejax.fitting import devices
from enzymejax.fitting.devices import DeviceChoice

Item = TypeVar("Item")
Result = TypeVar("Result")
Say = Callable[[str], None]

_MOST_THREADS = 8  # beyond this, the Python between kernel calls is what takes the time
_log = logging.getLogger("enzymejax").info


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _map_in_order(
    run: Callable[[Item, Event], Result],
    chunks: Iterable[Item],
    threads: int,
    ahead: int,
    finished: Callable[[Item, Result], None] | None,
) -> Generator[Result, None, None]:
    """Run chunks in threads, drawing at most `ahead` beyond the result that is due.

    The event that `run` gets is set when the results are no longer wanted.
    """
    stop = Event()

    def job(chunk: Item) -> Result:
        result = run(chunk, stop)
        if finished is not None:
            finished(chunk, result)
        return result

    pool = ThreadPoolExecutor(threads, thread_name_prefix="enzymejax")
    running: deque[Future[Result]] = deque()
    try:
        for chunk in chunks:
            running.append(pool.submit(job, chunk))
            while running and (running[0].done() or len(running) > ahead):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


class Workers:
    """Runs pure functions of (shared value, chunk) on this machine's devices. See `make_workers`.

    XLA releases the interpreter lock, so threads spread the solver: one for each accelerator, or else one
    for each core. Results never depend on the chunking or on the workers.
    """

    lanes_per_chunk = 64

    def __init__(self, device: DeviceChoice = None, say: Say = _log) -> None:
        found = devices.find_devices(device)
        self.say, self.device_names = say, [devices.device_name(one) for one in found]
        self.accelerated = any(map(devices.is_accelerator, found))
        self.count = len(found) if self.accelerated else max(len(found), min(core_count(), _MOST_THREADS))
        if self.accelerated:
            self.lanes_per_chunk = devices.ACCELERATOR_LANES
        self._maps: WeakSet[Generator[Any, None, None]] = WeakSet()
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for one in islice(cycle(found), self.count):
            self._idle.put(one)

    def __str__(self) -> str:
        return f"{', '.join(self.device_names)}, with {self.count} thread{'s' * (self.count != 1)}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop unfinished work, and free what other machines hold. The workers can be used again."""
        for results in list(self._maps):
            results.close()

    def _in_threads(self, *arguments: Any) -> Iterator[Any]:
        """`_map_in_order`, such that `close` stops it even if a traceback keeps it alive."""
        self._maps.add(results := _map_in_order(*arguments))
        return results

    def prepare(
        self, function: Callable[[Any, Item], Result], shared: Any, chunks: Iterable[Item]
    ) -> Iterator[Result]:
        """Map work that is all Python, lazily and in order. Threads would only queue for the lock."""
        return (function(shared, chunk) for chunk in chunks)

    def solve(
        self,
        function: Callable[[Any, Item], Result],
        shared: Any,
        chunks: Iterable[Item],
        finished: Callable[[Item, Result], None] | None = None,
    ) -> Iterator[Result]:
        """Map work that runs the solver, in order. Chunks are drawn only a little ahead of the results.

        `finished` gets each chunk and its result as soon as there is one, in any order and in any thread.
        """

        def run(chunk: Item, stop: Event) -> Result:
            device = self._idle.get()
            try:
                return devices.run_on(device, partial(function, shared, chunk), self.say, stop)
            finally:
                self._idle.put(device)

        ahead = (2 if self.accelerated else 8) * self.count
        return self._in_threads(run, chunks, self.count, ahead, finished)

    def chunks(self, items: Iterable[Item], lanes_each: int) -> Iterator[list[Item]]:
        """Group items into chunks of at most about `lanes_per_chunk` lanes. The last ones are shared out."""
        size = -(-self.lanes_per_chunk // lanes_each)
        # An accelerator's chunk can hold a whole level, so a level is gathered first and then shared out.
        gathered, items = size * (self.count if self.accelerated else 1), iter(items)
        while taken := list(islice(items, gathered)):
            step = size if len(taken) == gathered else -(-len(taken) // self.count)
            yield from (taken[start : start + step] for start in range(0, len(taken), step))


def make_workers(client: Any = None, device: DeviceChoice = None, *, say: Say = _log) -> Workers:
    """The workers that `identify_rate_equation` uses, for `profile_likelihood(fit, workers=...)`.

    Use them in a `with` block, which frees the data that a cluster holds for them.

    Parameters
    ----------
    client
        A Dask `Client`. Without one, everything runs in this process.
    device
        `"cpu"`, `"gpu"` or, without a client, a list of JAX devices. By default, all local devices of
        JAX's default backend.
    say
        Gets the lines for the log.
    """
    if client is None:
        return Workers(device, say)
    try:
        from enzymejax.fitting.cluster import ClusterWorkers
    except ModuleNotFoundError as error:
        raise InputError(f"A client needs Dask ({error}). Run: pip install distributed") from None
    return ClusterWorkers(client, device, say)
