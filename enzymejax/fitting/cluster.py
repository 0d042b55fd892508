"""The same chunks of work on a Dask cluster.

The shared value travels as a worker plugin, so each worker gets it once and holds one object, and a worker
that joins later gets it too. Tasks then depend on nothing: Dask gives each to the next idle worker, and
runs it again elsewhere if that worker dies. Chunks and results travel as bytes, which Dask need not walk.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from distributed import Client, WorkerPlugin, get_worker, wait
from distributed.protocol.pickle import dumps

from enzymejax._version import __version__
from enzymejax.errors import InputError, did_you_mean
from enzymejax.fitting import devices
from enzymejax.fitting.workers import Item, Result, Say, Workers

_KEPT = 4  # shared values on the workers at a time
_IN_FLIGHT = 3  # tasks for each worker thread, so that none waits for the driver


class _Shared(WorkerPlugin):
    def __init__(self, value: Any) -> None:
        self.value = value


def _device(platform: str | None, version: str) -> tuple[Any, str]:
    """On a worker: its device, and a name for that."""
    worker = get_worker()
    if version != __version__:
        raise InputError(
            f"The worker {worker.address} has enzymejax {__version__}, not {version}. Install the same one."
        )
    try:
        device = devices.find_devices(platform)[0]
    except InputError as error:
        raise InputError(f"On the worker {worker.address}: {error}") from None
    return device, f"{devices.device_name(device)} on {worker.address}"


def _probe(platform: str | None, version: str) -> tuple[str, bool]:
    device, name = _device(platform, version)
    return name, devices.is_accelerator(device)


def _run(platform: str | None, version: str, plugin: str, payload: bytes) -> bytes:
    function, chunk = pickle.loads(payload)
    device, name = _device(platform, version)
    shared: Any = get_worker().plugins[plugin]
    lines: list[str] = []
    result = devices.run_on(device, partial(function, shared.value, chunk), lines.append)
    return dumps((result, name, lines))


class ClusterWorkers(Workers):
    """Runs chunks on the workers of a Dask client. Each uses the first device that it sees."""

    lanes_per_chunk = 192  # each task costs the driver and the scheduler several milliseconds

    def __init__(self, client: Client, device: devices.DeviceChoice, say: Say) -> None:
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError(f"client takes a connected, synchronous distributed.Client, not {client!r}.")
        if not (device is None or isinstance(device, str)):
            raise InputError("With a client, device is 'cpu' or 'gpu': each worker uses its own.")
        if device is not None and device not in devices.PLATFORMS:
            raise InputError(f"Unknown device {device!r}. {did_you_mean(device, devices.PLATFORMS)}")
        self.client, self.say, self._where = client, say, (device, __version__)
        self._plugins: dict[int, tuple[str, Any]] = {}  # the value is kept so that its id is not reused
        self._maps = WeakSet()
        addresses = [[address] for address in client.nthreads()]
        if not addresses:  # a waiting task is also what makes an adaptive cluster start a worker
            say("Waiting for the first Dask worker")
        probe = partial(client.submit, _probe, *self._where, pure=False)
        futures = [probe(workers=address, allow_other_workers=True) for address in addresses]
        probes = set(client.gather(futures or [probe()]))
        self.device_names = sorted(name for name, _ in probes)
        self.accelerated = any(accelerated for _, accelerated in probes)
        if self.accelerated:
            self.lanes_per_chunk = devices.ACCELERATOR_LANES
        self._recount()

    def _recount(self) -> None:
        self.count = max(1, sum(self.client.nthreads().values()))

    def close(self) -> None:
        super().close()
        while self._plugins:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        name, _ = self._plugins.pop(next(iter(self._plugins)))
        if self.client.status == "running":
            with suppress(OSError, KeyError, ValueError):  # the scheduler or a worker has gone
                self.client.unregister_worker_plugin(name)

    def _share(self, shared: Any) -> str:
        """The name under which every worker holds `shared`."""
        entry = self._plugins.pop(id(shared), None)
        if entry is None:
            if len(self._plugins) == _KEPT:
                self._forget_oldest()
            entry = f"enzymejax-{uuid4().hex}", shared
            self.client.register_plugin(_Shared(shared), name=entry[0])
        self._plugins[id(shared)] = entry
        return entry[0]

    def _map(
        self,
        function: Callable[[Any, Item], Result],
        shared: Any,
        chunks: Iterable[Item],
        finished: Callable[[Item, Result], None] | None,
        priority: int,
    ) -> Iterator[Result]:
        plugin = self._share(shared)

        def run(chunk: Item, stop: Event) -> Result:
            key, payload = f"{getattr(function, '__name__', 'chunk')}-{uuid4().hex}", dumps((function, chunk))
            future = self.client.submit(_run, *self._where, plugin, payload, key=key, priority=priority)
            try:
                while not future.done():
                    if stop.is_set():
                        raise devices.Stopped
                    with suppress(TimeoutError):
                        wait(future, timeout=0.25)
                result, name, lines = pickle.loads(future.result())
            finally:
                future.release()
            if name not in self.device_names:
                self.device_names = list(dict.fromkeys([*self.device_names, name]))
                lines.insert(0, f"Also using {name}")
            for line in lines:
                self.say(line)
            return result

        self._recount()
        return self._in_threads(run, chunks, _IN_FLIGHT * self.count, 2 * _IN_FLIGHT * self.count, finished)

    def prepare(
        self, function: Callable[[Any, Item], Result], shared: Any, chunks: Iterable[Item]
    ) -> Iterator[Result]:
        return self._map(function, shared, chunks, None, priority=1)  # first, because fits wait for it

    def solve(
        self,
        function: Callable[[Any, Item], Result],
        shared: Any,
        chunks: Iterable[Item],
        finished: Callable[[Item, Result], None] | None = None,
    ) -> Iterator[Result]:
        return self._map(function, shared, chunks, finished, priority=0)
