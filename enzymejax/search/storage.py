"""A finished search as files: `result.json`, which holds everything, and two tables for spreadsheets."""

import hashlib
import json
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from enzymejax.data.dataset import Dataset
from enzymejax.errors import InputError
from enzymejax.fitting.result import Fit
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.search.checkpoint import UnfinishedRun, changes, identity
from enzymejax.search.folder import (
    CHECKPOINT,
    RESULT,
    PathLike,
    as_folder,
    from_json,
    lock_folder,
    remove_partial_files,
    require_empty,
    to_csv,
    to_json,
    write_atomically,
)
from enzymejax.search.result import Finalist, SearchResult
from enzymejax.search.settings import SearchSettings

__all__ = ["is_finished", "load_finished", "load_result", "lock_folder", "save_result", "write_atomically"]

FORMAT, FORMAT_VERSION = "enzymejax result", 1


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum(document: dict[str, Any]) -> str:
    """A hash of the values, so that indenting the file does not count as editing it."""
    return _sha256(to_json({key: value for key, value in document.items() if key != "checksum"}).encode())


def _document(result: SearchResult, declared: Reaction) -> dict[str, Any]:
    finalists = [
        finalist._asdict()
        | {"fit": finalist.fit.to_dict(), "equivalent": [other.to_dict() for other in finalist.equivalent]}
        for finalist in result.finalists
    ]
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "selected": result.fit.to_dict() | {"notation": str(result.best), "eq_hash": result.winner.eq_hash},
        "reaction": declared.to_dict(),
        "settings": result.settings.to_dict(),
        "cut_short": result.cut_short,
        "counts": result.counts,
        "run": result.run,
        "fold_kind": result.fold_kind,
        "fold_names": result.fold_names,
        "finalists": finalists,
        "data": result.data.to_dict(),
        "candidates": result.candidates.to_dict("list"),
    }


def _result_from(document: dict[str, Any]) -> SearchResult:
    """The result that a checked `result.json` describes."""
    data = Dataset.from_dict(document["data"])
    fits = [Fit.from_dict(saved["fit"], data) for saved in document["finalists"]]
    finalists = tuple(
        Finalist(
            replace(fit, problem=fits[0].problem),  # one object, as in a search: caches are keyed on it
            saved["eq_hash"],
            saved["n_params"],
            tuple(saved["fold_scores"]),
            tuple(map(Mechanism.from_dict, saved["equivalent"])),
        )
        for fit, saved in zip(fits, document["finalists"], strict=True)
    )
    return SearchResult(
        SearchSettings.from_dict(document["settings"]),
        finalists,
        document["fold_kind"],
        tuple(document["fold_names"]),
        pd.DataFrame(document["candidates"]),
        document["cut_short"],
        document["counts"],
        document["run"],
    )


def write_result(result: SearchResult, folder: Path, declared: Reaction) -> None:
    """Write into a locked folder. `result.json` comes last, and marks the run as finished."""
    files = {"candidates.csv": to_csv(result.candidates), "cv_results.csv": to_csv(result.cv_results)}
    document = _document(result, declared)
    document["tables"] = {name: _sha256(text.encode()) for name, text in files.items()}
    document["checksum"] = _checksum(document)
    entries = (f"{json.dumps(key)}: {to_json(value)}" for key, value in document.items())
    files[RESULT] = "{\n" + ",\n".join(entries) + "\n}\n"
    remove_partial_files(folder)
    try:
        for name, text in files.items():
            write_atomically(folder / name, text)
    except BaseException:
        if not is_finished(folder):
            for name in files:
                (folder / name).unlink(missing_ok=True)
        raise


def _read_document(folder: Path) -> dict[str, Any]:
    """The checked contents of a folder's `result.json`."""
    path = folder / RESULT
    damaged = InputError(f"{path} is damaged or was edited. Restore it, or search again into a new folder.")
    try:
        document = from_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise damaged from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not an enzymejax result. Name another folder.")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this enzymejax reads up to version {FORMAT_VERSION}. "
            "Upgrade enzymejax."
        )
    if document.get("checksum") != _checksum(document):
        raise damaged
    for name, digest in document["tables"].items():
        table = folder / name
        if not table.is_file() or _sha256(table.read_bytes()) != digest:
            state = "was changed after it was saved" if table.exists() else "is missing"
            warnings.warn(f"{table} {state}. The tables are read from {RESULT}.", stacklevel=2)
    return document


def is_finished(folder: PathLike) -> bool:
    """Whether a folder holds a finished search."""
    return os.path.exists(as_folder(folder) / RESULT)


def finished_search(folder: Path, search: dict[str, Any]) -> SearchResult | None:
    """The result in `folder` if it is of the search with this `identity`, or None if there is work to do.

    A folder that holds anything else is refused. `Checkpoint` checks an unfinished search.
    """
    if not is_finished(folder):
        if not os.path.exists(folder / CHECKPOINT):
            require_empty(folder)
        return None
    document = _read_document(folder)
    result, limit = _result_from(document), search["settings"]["time_limit"]
    settings = replace(result.settings, time_limit=limit)
    if found := changes(identity(Reaction(**document["reaction"]), result.data, settings), search):
        raise InputError(
            f"{folder} holds a different, finished search, and is never overwritten: {'; '.join(found)}. "
            "Name a new folder."
        )
    if result.cut_short and limit != result.settings.time_limit:
        raise InputError(
            f"{folder} holds a search that was cut short by time_limit={result.settings.time_limit}, and is "
            f"never overwritten. Name a new folder. To keep the work so far, copy {CHECKPOINT} into it."
        )
    return result


def save_result(result: SearchResult, folder: PathLike) -> None:
    """Write `result.json`, `candidates.csv` and `cv_results.csv` into a new or empty folder."""
    if not isinstance(result, SearchResult):
        raise InputError(f"save_result takes the result of a search, not a {type(result).__name__}.")
    require_empty(as_folder(folder))  # before the lock, which would add a file to a stranger's folder
    with lock_folder(folder) as path:
        require_empty(path)
        write_result(result, path, result.reaction)


def load_result(folder: PathLike) -> SearchResult | UnfinishedRun:
    """Open a results folder, or its `result.json`.

    A search that is running or was stopped gives an `UnfinishedRun`, which prints its progress.
    """
    if isinstance(folder, str | Path) and Path(folder).name == RESULT:
        folder = Path(folder).parent
    path = as_folder(folder)
    if is_finished(path):
        return _result_from(_read_document(path))
    if os.path.exists(path / CHECKPOINT):
        return UnfinishedRun.read(path)
    if not os.path.exists(path):
        raise InputError(f"There is no folder {path}.")
    raise InputError(f"{path} holds no search: it has neither {RESULT} nor {CHECKPOINT}.")


def load_finished(folder: PathLike) -> SearchResult:
    """Like `load_result`, but an unfinished search is an `InputError` that tells its progress."""
    result = load_result(folder)
    if isinstance(result, UnfinishedRun):
        raise InputError(str(result))
    return result
