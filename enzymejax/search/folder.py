"""Files in a results folder: the lock, atomic writes, strict JSON and CSV that stays text."""

import csv
import json
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from enzymejax.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

RESULT, CHECKPOINT = "result.json", "checkpoint.jsonl"
_LOCK, _PARTIAL = ".lock", ".partial"
_EXPENDABLE = (_LOCK, f".*{_PARTIAL}", ".DS_Store")
_NON_FINITE = "$float"
_FORMULA_STARTS = ("=", "+", "-", "@")


class WriteError(InputError, OSError):
    """A file could not be written, for example because the disk is full."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write `path` into one clear message."""
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror or error}. Put that right and run the same command again."
        ) from error


def as_folder(folder: PathLike) -> Path:
    """The path of a folder that may not exist yet."""
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise InputError(f"A results folder is given by its path, not by {folder!r}.")
    path = Path(folder).expanduser()
    if os.path.exists(path) and not path.is_dir():
        raise InputError(f"{path} is a file. Name a results folder.")
    return path


def require_empty(folder: Path) -> None:
    """Refuse a folder that holds anything which could be lost."""
    with writing(folder):
        names = sorted(os.listdir(folder)) if folder.exists() else []
    if names := [name for name in names if not any(fnmatch(name, pattern) for pattern in _EXPENDABLE)]:
        shown = ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
        raise InputError(f"{folder} is not empty ({shown}), and is never overwritten. Name a new folder.")


@contextmanager
def lock_folder(folder: PathLike) -> Iterator[Path]:
    """Create a folder if need be, and keep other runs out of it. One thread may lock it repeatedly.

    The operating system holds the lock, so it ends with the process, however that ends.
    """
    from filelock import FileLock, Timeout

    path = as_folder(folder)
    with ExitStack() as stack:
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
            locked = False
            with suppress(Timeout):
                stack.enter_context(FileLock(path.resolve() / _LOCK, timeout=0, is_singleton=True))
                locked = True
        if not locked:
            raise InputError(f"Another run is using {path}. Wait for it to end, or name another folder.")
        yield path


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write or replace a file, so that it is never seen in part. Text is written as UTF-8."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}{_PARTIAL}")
    with writing(path):
        try:
            with partial.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Clear a locked folder of what a killed `write_atomically` left."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        partial.unlink(missing_ok=True)


def _tagged(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else {_NON_FINITE: str(value)}
    if isinstance(value, dict):
        return {key: _tagged(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_tagged(entry) for entry in value]
    return _tagged(value.tolist()) if hasattr(value, "tolist") else value


def to_json(value: Any) -> str:
    """Strict JSON on one line. A number that JSON lacks is written like `{"$float": "inf"}`."""
    return json.dumps(_tagged(value), allow_nan=False, separators=(",", ":"))


def from_json(text: str | bytes) -> Any:
    """The inverse of `to_json`, with lists for tuples and arrays."""

    def untagged(entry: dict[str, Any]) -> Any:
        is_number = len(entry) == 1 and entry.get(_NON_FINITE) in ("inf", "-inf", "nan")
        return float(entry[_NON_FINITE]) if is_number else entry

    return json.loads(text, object_hook=untagged)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell


def to_csv(table: "pd.DataFrame") -> str:
    """A table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.map(_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
