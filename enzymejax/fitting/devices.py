"""The devices that run the solver, and how many lanes fit on them."""

import math
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

import jax

from enzymejax.errors import InputError, did_you_mean

Result = TypeVar("Result")
DeviceChoice = str | Iterable[Any] | Any | None

PLATFORMS = ("cpu", "gpu")
CPU_LANES, ACCELERATOR_LANES = 32, 4096  # the most in one call of the kernel
_UNKNOWN_MEMORY = 2 << 30

_ceilings: dict[Any, float] = {}  # bytes for one call, on devices that have run out of memory


class Stopped(Exception):
    """The caller no longer wants the result."""


class _Job(threading.local):
    """What the current thread is running: its last call of the kernel, and the signal to give up."""

    lanes, lane_bytes = 0, 0
    stop: threading.Event | None = None


_job = _Job()


def _default() -> Any:
    """What `jax.default_device` has set: a device, a platform or None."""
    return jax.default_device.value


def _current() -> Any:
    device = _default()
    return device if isinstance(device, jax.Device) else jax.local_devices(backend=device)[0]


def find_devices(device: DeviceChoice = None) -> list[Any]:
    """The JAX devices meant by `"cpu"`, `"gpu"`, a device or several. `None` means all that JAX would use."""
    if device is None:
        device = _default() or jax.local_devices()
    if isinstance(device, str):
        if device not in PLATFORMS:
            raise InputError(f"Unknown device {device!r}. {did_you_mean(device, PLATFORMS)}")
        try:
            return jax.local_devices(backend=device)
        except RuntimeError:
            present = ", ".join(map(device_name, jax.local_devices()))
            advice = "Install JAX with GPU support, as in pip install 'jax[cuda12]'"
            raise InputError(
                f"JAX finds no {device.upper()}, only {present}. "
                f"{advice if device == 'gpu' else 'Check JAX_PLATFORMS'}, or leave the device out."
            ) from None
    devices = list(device) if isinstance(device, Iterable) else [device]
    if not devices or not all(isinstance(one, jax.Device) for one in devices):
        raise InputError(f"device is 'cpu', 'gpu' or a list from jax.local_devices(), not {device!r}.")
    return list(dict.fromkeys(devices))


def device_name(device: Any) -> str:
    """For example `cpu:0`. A GPU's name includes its model."""
    model = "" if device.device_kind == device.platform else f" ({device.device_kind})"
    return f"{device.platform}:{device.id}{model}"


def is_accelerator(device: Any) -> bool:
    return device.platform != "cpu"


@cache  # asked once, because each new chunk size is a new program to compile
def free_bytes(device: Any) -> int:
    """The memory that JAX can still allocate on a device."""
    stats = device.memory_stats() or {}
    return stats.get("bytes_limit", _UNKNOWN_MEMORY) - stats.get("bytes_in_use", 0)


def call_size(lane_bytes: int, n_lanes: int) -> tuple[int, int]:
    """The lanes in one call of the kernel on the current device, and how many of them run side by side."""
    device = _current()
    wanted, room = CPU_LANES, _ceilings.get(device, math.inf)
    if side_by_side := is_accelerator(device):
        wanted, room = 64, min(room, free_bytes(device) / 2)
        while wanted < min(n_lanes, ACCELERATOR_LANES):
            wanted *= 8
    while wanted > 1 and wanted * lane_bytes > room:
        wanted //= 2
    _job.lanes, _job.lane_bytes = wanted, lane_bytes
    return wanted, wanted if side_by_side else 1


def check_stop() -> None:
    """Give up the current chunk if its caller has gone, as after Ctrl-C."""
    if _job.stop is not None and _job.stop.is_set():
        raise Stopped


def _is_out_of_memory(error: Exception) -> bool:
    message = str(error).lower()
    return isinstance(error, MemoryError) or "resource_exhausted" in message or "out of memory" in message


def run_on(
    device: Any, work: Callable[[], Result], say: Callable[[str], None], stop: threading.Event | None = None
) -> Result:
    """Run `work` on a device. When memory runs out, halve the lanes in a call and run it again."""
    while True:
        _job.stop, _job.lanes = stop, 0
        try:
            with jax.default_device(device):
                return work()
        except (MemoryError, RuntimeError, ValueError) as error:
            if not (_job.lanes and _is_out_of_memory(error)):
                raise
            if _job.lanes == 1:
                raise InputError(
                    f"{device_name(device)} has too little free memory for even one fit. "
                    "Free some, or choose another device."
                ) from error
            _ceilings[device] = min(_job.lanes * _job.lane_bytes / 2, _ceilings.get(device, math.inf))
            say(f"{device_name(device)} ran out of memory; going on with {_job.lanes // 2:,} fits at a time")
        finally:
            _job.stop = None
