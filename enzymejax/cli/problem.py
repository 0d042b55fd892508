"""The problem file. Its keys are the keywords of the Python functions, and reading it needs no JAX."""

import ast
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any

from enzymejax.cli.files import user_path
from enzymejax.data.dataset import Dataset
from enzymejax.data.read import read_data
from enzymejax.errors import InputError, did_you_mean
from enzymejax.identifiability.settings import ProfileSettings
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import IRREVERSIBLE, RAPID
from enzymejax.search.settings import SearchSettings
from enzymejax.space.starts import forward_starts
from enzymejax.space.textbook import TEXTBOOK, textbook_mechanism

PLACEHOLDER = "?"  # what `init` leaves for the user to decide
MAX_BYTES = 1 << 20
# TOML has no None, so these take false or "none".
_NULLABLE = ("Keq", "oligomeric_state", "group", "scale_k_to_kcat", "time_limit")
_OPTIONS = {"save_dir": "--out", "client": "--scheduler"}
_PYTHON_ONLY = ("functions", "workers")

Table = dict[str, Any]


def _keywords(module: str, function: str) -> list[str]:
    """A function's keyword-only arguments, read from its source because importing it would load JAX."""
    spec: Any = find_spec(f"enzymejax.{module}")
    body = ast.parse(spec.loader.get_source(spec.name)).body
    (found,) = (node for node in body if isinstance(node, ast.FunctionDef) and node.name == function)
    return [
        argument.arg for argument in found.args.kwonlyargs if argument.arg not in (*_OPTIONS, *_PYTHON_ONLY)
    ]


def _fields(settings: Any) -> list[str]:
    return [field.name for field in fields(settings)]


def _settings(kind: Any, table: Table) -> Any:
    return kind(**{key: table[key] for key in _fields(kind) if key in table})


@cache
def known_keys() -> dict[str, list[str]]:
    """The keys of each table."""
    return {
        "reaction": list(signature(Reaction).parameters),
        "data": [
            "file",
            *(key for key in signature(read_data).parameters if key not in ("source", "reaction")),
        ],
        "search": [*_fields(SearchSettings), *_keywords("search.identify", "identify_rate_equation")],
        "profile": [
            *_fields(ProfileSettings),
            *_keywords("identifiability.likelihood", "profile_likelihood"),
        ],
        "fit": ["mechanism", *_keywords("fitting.fit", "fit_rate_equation")],
    }


def _parse(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(
                f"{path} is longer than the {MAX_BYTES:,} characters that a problem file can have."
            )
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot open the problem file {path}: {error.strerror}.") from None
    except UnicodeError:
        cause = "is not UTF-8 text. Save it as UTF-8."
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = f"is not valid TOML: {error}. Text needs quotes, and in a path write / for \\."
    if path.suffix.lower() != ".toml":
        cause = "is not a problem file. If it holds data, 'enzymejax init' writes a problem file for it."
    raise InputError(f"{path} {cause}")


def _unknown(key: str, table: str | None, known: Mapping[str, list[str]]) -> InputError:
    homes = [name for name, keys in known.items() if key in keys]
    if key in _OPTIONS:
        advice = f"Give {_OPTIONS[key]} on the command line."
    elif homes:
        advice = f"It belongs under [{homes[0]}]."
    else:
        advice = did_you_mean(key, known[table] if table else known)
    what = f"key {key!r} in [{table}]" if table else f"{'key' if homes else 'table'} {key!r}"
    return InputError(f"Unknown {what}. {advice}")


def _or_none(value: Any) -> Any:
    return None if value is False or (isinstance(value, str) and value.casefold() == "none") else value


def _checked(document: Table) -> dict[str, Table]:
    known = known_keys()
    for name, table in document.items():
        if name not in known:
            raise _unknown(name, None, known)
        if not isinstance(table, dict):
            raise InputError(
                f"{name} must be a table: write [{name}] once, with its keys on the lines below."
            )
        for key in (key for key in table if key not in known[name]):
            raise _unknown(key, name, known)
    tables = {name: dict(document.get(name, {})) for name in known}
    undecided = [
        key
        for table in tables.values()
        for key, value in table.items()
        if PLACEHOLDER in (value if isinstance(value, list) else [value])
    ]
    if undecided:
        raise InputError(
            f'Replace the "{PLACEHOLDER}" in {" and ".join(undecided)}, as the comments there say.'
        )
    for name, key in (("reaction", "substrates"), ("data", "file")):
        if key not in tables[name]:
            raise InputError(f"[{name}] needs the key {key}. 'enzymejax init' writes a file to start from.")
    for name, key, kind, example in (
        ("data", "file", str, '"rates.csv"'),
        ("search", "show_progress", bool, "true or false"),
        ("search", "device", str, '"cpu" or "gpu"'),
        ("profile", "reoptimize", bool, "true or false"),
        ("profile", "optimizer_kwargs", dict, "{ max_iterations = 200 }"),
        ("fit", "mechanism", str | list | dict, "a textbook name, or steps in the arrow notation"),
        ("fit", "fixed", dict, "{ K_S_E = 0.5 }"),
        ("fit", "bounds", dict, "{ K_S_E = [0.1, inf] }"),
    ):
        if key in tables[name] and not isinstance(tables[name][key], kind):
            raise InputError(f"{key} in [{name}] takes a value such as {example}, not {tables[name][key]!r}.")
    for table in tables.values():
        table.update({key: _or_none(table[key]) for key in _NULLABLE if key in table})
    if isinstance(kinds := tables["reaction"].get("allosteric_regulators"), dict):
        tables["reaction"]["allosteric_regulators"] = {name: _or_none(kind) for name, kind in kinds.items()}
    return tables


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@dataclass(frozen=True)
class ProblemFile:
    """A problem file whose keys, reaction and settings have been checked."""

    path: Path
    tables: dict[str, Table]
    reaction: Reaction
    settings: SearchSettings
    profile_settings: ProfileSettings

    @classmethod
    def read(cls, name: str) -> "ProblemFile":
        path = user_path(name)
        document = _parse(path)
        with _about(path):
            tables = _checked(document)
            settings = (
                _settings(SearchSettings, tables["search"]),
                _settings(ProfileSettings, tables["profile"]),
            )
            return cls(path, tables, Reaction(**tables["reaction"]), *settings)

    @property
    def data_path(self) -> Path:
        return user_path(self.tables["data"]["file"], self.path.parent)

    def data(self) -> Dataset:
        keywords = {key: value for key, value in self.tables["data"].items() if key != "file"}
        return read_data(self.data_path, self.reaction, **keywords)

    def profile_keywords(self) -> Table:
        """The keywords of `profile_likelihood`."""
        others = {
            key: value for key, value in self.tables["profile"].items() if key not in _fields(ProfileSettings)
        }
        return {"settings": self.profile_settings, **others}

    def fit_keywords(self) -> Table:
        """The keywords of `fit_rate_equation`. Those that a search has too default to the search's."""
        shared = {key: value for key, value in self.tables["search"].items() if key in known_keys()["fit"]}
        return shared | {key: value for key, value in self.tables["fit"].items() if key != "mechanism"}

    def mechanism(self, data: Dataset, given: str | None = None) -> tuple[Reaction, Mechanism]:
        """The mechanism to fit, and its reaction: without products if neither data nor steps have any."""
        source = self.tables["fit"].get("mechanism") if given is None else given
        if source is None:
            raise InputError(
                f"Name a mechanism with --mechanism, or with mechanism under [fit] in {self.path}. Write its "
                f"steps, or choose from: {', '.join(TEXTBOOK)}."
            )
        reaction = self.reaction
        forward = forward_starts(reaction)[0] if data.forward_only and reaction.products else reaction
        if isinstance(source, dict):
            mechanism = Mechanism.from_dict(source)
        elif isinstance(source, list) or any(sign in source for sign in (RAPID, IRREVERSIBLE, "+")):
            mechanism = Mechanism.parse("\n".join(map(str, source)) if isinstance(source, list) else source)
        else:
            return forward, textbook_mechanism(source, forward)
        named = {step.ligand for step in mechanism.steps}.union(*(form.ligands for form in mechanism.forms))
        return (forward if named.isdisjoint(reaction.products) else reaction), mechanism
