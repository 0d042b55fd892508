"""The checkpoint file: which search it belongs to, and the results of its finished chunks.

The first line describes the search, and a line is appended for each chunk. Every line is JSON and carries
a checksum, so that a line counts either whole or not at all.
"""

import hashlib
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from enzymejax._version import __version__
from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError
from enzymejax.model.reaction import Reaction
from enzymejax.search.folder import CHECKPOINT, from_json, to_json, write_atomically, writing
from enzymejax.search.settings import SearchSettings

CHECKPOINT_VERSION = 1
_SYNC_SECONDS = 1.0
_HEAD = len('{"checksum":"0123456789abcdef","record":')


def identity(reaction: Reaction, data: Dataset, settings: SearchSettings) -> dict[str, Any]:
    """What makes two searches the same, as JSON values."""

    def digest(values: np.ndarray | None) -> str | None:
        return None if values is None else hashlib.sha256((values + 0.0).astype("<f8").tobytes()).hexdigest()

    columns = {f"the concentrations of {name}": values for name, values in data.concentrations.items()}
    measured = columns | {"the rates": data.rates, "the errors": data.sigma}
    about_data = {
        "the number of rows": data.n_rows + len(data.set_aside),
        "the groups": [data.group_names, digest(data.groups)],
        "the units": [data.concentration_unit, data.rate_unit, data.is_turnover],
        **{name: digest(values) for name, values in measured.items()},
    }
    return from_json(
        to_json({"reaction": reaction.to_dict(), "data": about_data, "settings": settings.to_dict()})
    )


def changes(saved: dict[str, Any], given: dict[str, Any]) -> list[str]:
    """A phrase for each difference between two identities."""
    found = []
    for part, owner in (("reaction", "the reaction's"), ("settings", "the setting")):
        for name, value in given[part].items():
            before, now = to_json(saved[part].get(name)), to_json(value)  # as text, so that order counts
            if before != now:
                found.append(f"{owner} {name} was {saved[part].get(name)!r} and is now {value!r}")
    if differing := [name for name, value in given["data"].items() if saved["data"].get(name) != value]:
        rows = "the number of rows"
        detail = f"{rows}, {saved['data'][rows]} and now {given['data'][rows]}"
        found.append(f"the data differ in {detail if rows in differing else ', '.join(differing)}")
    return found


def _wrapped(record: bytes) -> bytes:
    return b'{"checksum":"%s","record":%s}\n' % (hashlib.sha256(record).hexdigest()[:16].encode(), record)


def _line(record: dict[str, Any]) -> bytes:
    return _wrapped(to_json(record).encode())


def _records(path: Path) -> Iterator[tuple[bytes, dict[str, Any] | None]]:
    """Each line with its record, or with None if it is cut off or damaged."""
    try:
        with path.open("rb") as file:
            for line in file:
                record = line[_HEAD:-2]
                yield line, from_json(record) if line == _wrapped(record) else None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _checked_header(path: Path, header: dict[str, Any] | None) -> dict[str, Any]:
    if header is None or "checkpoint_version" not in header:
        raise InputError(
            f"{path} is damaged at its start, so it cannot be trusted. Delete it to start again."
        )
    if header["checkpoint_version"] > CHECKPOINT_VERSION:
        raise InputError(f"{path} was written by the newer enzymejax {header['enzymejax']}. Upgrade to that.")
    return header


class Checkpoint:
    """The checkpoint of a locked folder, created if there is none.

    Attributes
    ----------
    results : the saved result of each job, by the job's key.
    seconds, place : the `Deadline` at the last save.
    damaged : how many lines were left out.
    """

    def __init__(self, folder: Path, search: dict[str, Any]) -> None:
        self.path = folder / CHECKPOINT
        self.results: dict[str, Any] = {}
        self.seconds, self.place, self.damaged = 0.0, 0, 0
        settings = {name: value for name, value in search["settings"].items() if name != "time_limit"}
        header = {"checkpoint_version": CHECKPOINT_VERSION, "enzymejax": __version__, **search}
        header["settings"] = settings
        end = self._read(header) if self.path.exists() else 0
        if not end:
            write_atomically(self.path, _line(header))
        with writing(self.path):
            if end:
                os.truncate(self.path, end)
            self._file = self.path.open("ab", buffering=0)
        self._lock, self._synced = threading.Lock(), time.monotonic()

    def _read(self, header: dict[str, Any]) -> int:
        """Load the results, and return where the last sound line ends."""
        records = _records(self.path)
        line, saved = next(records, (b"", None))
        if saved is None and _line(header).startswith(line):  # cut off before anything worth keeping
            self.damaged = 1
            return 0
        saved = _checked_header(self.path, saved)
        found = changes(saved, header)
        if saved["enzymejax"] != __version__:
            found.append(f"enzymejax was version {saved['enzymejax']} and is now {__version__}")
        if found:
            raise InputError(
                f"{self.path.parent} holds a different, unfinished search: {'; '.join(found)}. "
                "Undo the change to continue it, or name a new folder."
            )
        end = position = len(line)
        for line, record in records:
            position += len(line)
            if record is None:
                self.damaged += 1
                continue
            self.results |= record["results"]
            self.seconds, self.place = max(self.seconds, record["seconds"]), max(self.place, record["place"])
            end = position
        return end

    def append(self, work: str, results: dict[str, Any], seconds: float, place: int) -> None:
        """Save the results of one chunk. Any thread may call this."""
        line = memoryview(_line({"work": work, "seconds": seconds, "place": place, "results": results}))
        with self._lock, writing(self.path):
            while line:
                line = line[self._file.write(line) :]
            if time.monotonic() - self._synced > _SYNC_SECONDS:  # only a power cut needs this
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def holds_a_fit(self) -> bool:
        """Whether any saved fit has a finite loss."""
        return bool(UnfinishedRun.read(self.path.parent).best_losses)

    def close(self) -> None:
        with self._lock, suppress(OSError), self._file:
            os.fsync(self._file.fileno())


class NotFinished(InputError, AttributeError):
    """Something was asked of an unfinished search that only a finished one has."""


@dataclass(frozen=True, repr=False)
class UnfinishedRun:
    """The progress of a search that is running or was stopped.

    Attributes
    ----------
    seconds : the time worked, in all attempts.
    n_fits, n_folds : the saved fits to all rows, refits included, and the saved folds.
    best_losses : the lowest loss so far at each parameter count.
    damaged : the lines of the checkpoint that are cut off or damaged, and will be redone.
    """

    folder: Path
    reaction: Reaction
    seconds: float
    n_fits: int
    n_folds: int
    best_losses: dict[int, float]
    damaged: int

    @classmethod
    def read(cls, folder: Path) -> "UnfinishedRun":
        records = (record for _, record in _records(folder / CHECKPOINT))
        header = _checked_header(folder / CHECKPOINT, next(records, None))
        counts, best, seconds = Counter[str](), dict[int, float](), 0.0
        for record in records:
            if record is None:
                counts["damaged"] += 1
                continue
            seconds = max(seconds, record["seconds"])
            for saved in record["results"].values():
                if not isinstance(saved, dict):  # the scores of folds
                    counts["folds"] += np.size(saved)
                    continue
                counts["fits"] += 1
                if saved["loss"] < best.get(n_params := len(saved["theta"]), math.inf):
                    best[n_params] = saved["loss"]
        sizes = counts["fits"], counts["folds"]
        reaction = Reaction(**header["reaction"])
        return cls(folder, reaction, seconds, *sizes, dict(sorted(best.items())), counts["damaged"])

    def __repr__(self) -> str:
        lines = [
            f"The search in {self.folder} ({self.reaction}) is unfinished: "
            f"{self.n_fits:,} fits and {self.n_folds:,} folds are saved, after {self.seconds:,.0f} s.",
            *(f"  {count:2d} parameters: loss {loss:.6g}" for count, loss in self.best_losses.items()),
        ]
        if self.damaged:
            lines.append(f"Cut off or damaged lines of {CHECKPOINT}, which will be redone: {self.damaged}.")
        return "\n".join([*lines, "If it is not running, the command that started it continues it."])

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else NotFinished(repr(self))
