"""Workers that take finished work from a checkpoint, and add new work to it.

A search is deterministic, so it resumes by running again with its fits looked up. Each job is known by
its content. Chunk sizes, workers and devices may therefore change between attempts.
"""

import hashlib
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from enzymejax.fitting.multistart import Effort
from enzymejax.fitting.workers import Item, Result, Workers
from enzymejax.model.mechanism import Mechanism
from enzymejax.search.checkpoint import Checkpoint
from enzymejax.search.deadline import Deadline

_GRID = 2.0**16  # arrays are rounded to 1 / this, because their last bits depend on the machine's BLAS


def _gather(value: Any, words: list[Any], arrays: list[np.ndarray]) -> None:
    if isinstance(value, np.ndarray):
        words.append(value.shape)
        arrays.append(value)
    elif isinstance(value, tuple | list):
        words.append(len(value))
        for entry in value:
            _gather(entry, words, arrays)
    elif isinstance(value, Mechanism):
        words.append(value.to_dict())
    elif isinstance(value, np.generic):
        words.append(value.item())
    elif value is None or isinstance(value, str | int | float):
        words.append(value)
    else:
        raise TypeError(f"A job that is checkpointed cannot hold a {type(value).__name__}.")


def job_key(context: str, job: Any) -> str:
    """A hash of a job made of tuples, arrays, mechanisms, numbers and text."""
    words: list[Any] = [context]
    arrays = [np.zeros(0)]
    _gather(job, words, arrays)
    # The offset keeps round numbers, zero among them, away from the edges of the grid's cells.
    cells = np.floor(np.concatenate(arrays, axis=None) * _GRID + 0.3183).astype("<f4")
    return hashlib.sha256(ascii(words).encode() + cells.tobytes()).hexdigest()[:24]


def _plain(value: Any) -> Any:
    return value._asdict() if hasattr(value, "_asdict") else value


def _reader(kind: Any) -> Callable[[Any], Any]:
    """What turns JSON values back into the annotated type."""
    if hasattr(kind, "_fields"):
        readers = [_reader(field) for field in get_type_hints(kind).values()]
        return lambda saved: kind._make(
            read(value)
            for read, value in zip(readers, saved.values() if isinstance(saved, dict) else saved, strict=True)
        )
    builders: dict[Any, Callable[[Any], Any]] = {tuple: tuple, np.ndarray: np.array}
    return builders.get(get_origin(kind) or kind, lambda saved: saved)


class Replaying(Workers):
    """Wraps other workers. What it solves maps a list of jobs to a list of results, and is annotated so."""

    def __init__(self, workers: Workers, checkpoint: Checkpoint, deadline: Deadline) -> None:
        self.workers, self.checkpoint, self.deadline = workers, checkpoint, deadline

    def __getattr__(self, name: str) -> Any:
        return getattr(self.workers, name)

    def chunks(self, items: Iterable[Item], lanes_each: int) -> Iterator[list[Item]]:
        return self.workers.chunks(items, lanes_each)

    def prepare(
        self, function: Callable[[Any, Item], Result], shared: Any, chunks: Iterable[Item]
    ) -> Iterator[Result]:
        return self.workers.prepare(function, shared, chunks)

    def solve(self, function: Any, shared: Any, chunks: Iterable[Any], finished: Any = None) -> Iterator[Any]:
        (kind,) = get_args(get_type_hints(function)["return"])
        read, saved, deadline = _reader(kind), self.checkpoint.results, self.deadline
        # A result of another layout, or made with another effort, is not the result of this job.
        efforts = [x for x in vars(sys.modules[function.__module__]).values() if isinstance(x, Effort)]
        context = repr((function.__name__, getattr(kind, "_fields", ()), efforts))
        due: deque[list[str]] = deque()  # the keys of each chunk that has not been answered
        unsaved: dict[int, list[str]] = {}

        def missing() -> Iterator[list[Any]]:
            for chunk in chunks:
                due.append(keys := [job_key(context, job) for job in chunk])
                if jobs := [job for job, key in zip(chunk, keys, strict=True) if key not in saved]:
                    unsaved[id(jobs)] = [key for key in keys if key not in saved]
                    deadline.start()
                    yield jobs

        def save(jobs: list[Any], results: list[Any]) -> None:
            by_key = dict(zip(unsaved.pop(id(jobs)), map(_plain, results), strict=True))
            self.checkpoint.append(function.__name__, by_key, deadline.seconds, deadline.place)
            if finished is not None:
                finished(jobs, results)

        def looked_up() -> Iterator[list[Any]]:
            while due and all(key in saved for key in due[0]):
                yield [read(saved[key]) for key in due.popleft()]

        for results in self.workers.solve(function, shared, missing(), save):
            yield from looked_up()
            fresh = iter(results)
            yield [read(saved[key]) if key in saved else next(fresh) for key in due.popleft()]
        yield from looked_up()
