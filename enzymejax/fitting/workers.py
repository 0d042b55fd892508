"""Where chunks of work run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond this, the Python between kernel calls is what takes the time


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Runs pure functions of (shared value, chunk) in this process.

    XLA releases the interpreter lock, so threads spread the solver over the cores. Results never depend
    on the chunking or on the workers.
    """

    lanes_per_chunk = 128

    def __init__(self) -> None:
        self.count = min(core_count(), _MOST_THREADS)

    def prepare(
        self, function: Callable[[Any, Item], Result], shared: Any, chunks: Iterable[Item]
    ) -> Iterator[Result]:
        """Map work that is all Python, lazily and in order. Threads would only queue for the lock."""
        return (function(shared, chunk) for chunk in chunks)

    def solve(
        self, function: Callable[[Any, Item], Result], shared: Any, chunks: Iterable[Item]
    ) -> Iterator[Result]:
        """Map work that runs the solver, in order. Chunks are drawn only a little ahead of the results."""
        pool = ThreadPoolExecutor(self.count, thread_name_prefix="enzymejax")
        running: deque[Future[Result]] = deque()
        try:
            for chunk in chunks:
                running.append(pool.submit(function, shared, chunk))
                while running and (running[0].done() or len(running) > 8 * self.count):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def chunks(self, items: Iterable[Item], lanes_each: int) -> Iterator[list[Item]]:
        """Group items into chunks of about `lanes_per_chunk` lanes."""
        chunk: list[Item] = []
        for item in items:
            chunk.append(item)
            if len(chunk) * lanes_each >= self.lanes_per_chunk:
                yield chunk
                chunk = []
        if chunk:
            yield chunk
