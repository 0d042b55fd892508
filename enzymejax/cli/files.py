"""Paths that a user gives, and files that a command writes there."""

import os
from pathlib import Path

from enzymejax.errors import InputError
from enzymejax.search.folder import writing


def user_path(name: str | Path, start: Path = Path()) -> Path:
    """A path from `start`, with `~` expanded where it names a home folder."""
    if not str(name) or "\0" in str(name):
        raise InputError(f"{str(name)!r} is not a path.")
    path = start / os.path.expanduser(name)
    return path.absolute() if str(path).startswith("~") else path


def new_file(name: str | Path) -> Path:
    """The path of a file that does not exist yet, in a folder that does."""
    path = user_path(name)
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is never overwritten. Name a new file with --out.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")
    return path


def write_new(name: str | Path, text: str) -> None:
    """Write UTF-8 text, never over an existing file."""
    path, content = new_file(name), text.encode()
    with writing(path), path.open("xb") as file:
        file.write(content)
