"""`enzymejax init`: a commented problem file, from the headers of a data file."""

import json
import os
import shlex
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from enzymejax.cli.files import new_file, user_path, write_new
from enzymejax.cli.problem import PLACEHOLDER
from enzymejax.data.dataset import GROUP
from enzymejax.data.headers import fold
from enzymejax.data.table import ColumnInfo, list_columns
from enzymejax.data.units import concentration_unit, is_rate_unit
from enzymejax.errors import InputError

_RATE_NAMES = ("v", "v0", "vo", "vi", "velocity", "activity", "initialrate", "initialvelocity")

_OTHER_CHEMISTRY = """\
# For a reversible reaction, add its products and Keq (products over substrates):
# products = ["P"]
# Keq = 100
# Formulas in place of plain names admit ping-pong mechanisms: substrates = { Pyruvate = "C3H4O3" }
# For an allosteric enzyme, with "activator", "inhibitor" or "unspecified" for each regulator:
# oligomeric_state = 4
# allosteric_regulators = { X = "activator" }"""

_OTHER_COLUMNS = """\
# sigma = "SE"          # a column of standard errors of the rates
# enzyme = "Enzyme"     # a column of enzyme concentrations; for kcat, see scale_k_to_kcat below"""

_OPTIONAL = '# optional_inhibitors = ["S"]  # inhibitors that a mechanism need not bind'

_OTHER_SETTINGS = """\
# noise = "additive"    # plain least squares; the default, "log", takes errors as proportional to the rate
# max_param_count = 12
# time_limit = 600      # seconds

# For 'enzymejax fit', which fits one mechanism without a search:
# [fit]
# mechanism = "michaelis-menten"
"""


def _quoted(text: str) -> str:
    """A TOML string, on one line, so that it is safe in a comment too."""
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in escaped)


def _choices(texts: Iterable[str]) -> str:
    return ", ".join(map(_quoted, texts))


def _rate_columns(numeric: list[ColumnInfo]) -> list[ColumnInfo]:
    """The columns that could hold rates, by the surest sign that any of them shows."""
    possible = [column for column in numeric if not concentration_unit(column.unit or "")]
    return (
        [column for column in possible if fold(column.name).rstrip("0123456789.#") == "rate"]
        or [column for column in possible if fold(column.name) in _RATE_NAMES]
        or [column for column in possible if is_rate_unit(column.unit or "")]
    )


def _reaction(names: list[str]) -> list[str]:
    if len(names) == 1:
        return [
            f"substrates = [{_quoted(names[0])}]  # the only column of concentrations",
            f"inhibitors = [{_quoted(names[0])}]  # optional (see [search]): tries substrate inhibition",
        ]
    return [
        f"# Replace each {_quoted(PLACEHOLDER)} with names from these columns: {_choices(names)}",
        f"substrates = [{_quoted(PLACEHOLDER)}]",
        f"inhibitors = [{_quoted(PLACEHOLDER)}]  # or [] for none. The search finds their mode.",
        "# To try substrate inhibition, name the substrate in inhibitors and in optional_inhibitors.",
    ]


def _rate(rates: list[ColumnInfo], numeric: list[ColumnInfo]) -> list[str]:
    if len(rates) == 1:
        return [f"rate = {_quoted(rates[0].header)}"]
    if rates:
        return [
            f"rate = [{_choices(column.header for column in rates)}]",
            f'wide = {_quoted(PLACEHOLDER)}  # "replicates", or "experiments" with a scale each',
        ]
    return [f"rate = {_quoted(PLACEHOLDER)}  # one of: {_choices(column.header for column in numeric)}"]


def _group(groups: list[str], labels: list[str]) -> list[str]:
    if groups:
        return [f"group = {_quoted(groups[0])}  # each experiment gets a scale of its own"]
    return [
        "# All rows count as one experiment. If a column tells experiments apart, name it, and each gets a",
        "# scale of its own:",
        *(f"# group = {_quoted(label)}" for label in labels or ["Experiment"]),
    ]


def _path_from(folder: Path, data: Path) -> str:
    """The data file's path as the problem file gives it: relative where the two share more than the root."""
    folder, data = folder.resolve(), data.parent.resolve() / data.name
    near = folder.parts[:2] == data.parts[:2]
    return Path(os.path.relpath(data, folder) if near else data).as_posix()


def init(args: Namespace) -> None:
    data, target = user_path(args.data), new_file(args.out)
    columns = list_columns(data, sheet=args.sheet, encoding=args.encoding)
    groups = [column.header for column in columns if fold(column.name) == GROUP]
    labels = [column.header for column in columns if not column.numeric and column.header not in groups]
    numeric = [column for column in columns if column.numeric and column.header not in groups]
    rates = _rate_columns(numeric)
    others = [column for column in numeric if column not in rates]
    names = [column.name for column in others if not is_rate_unit(column.unit or "")]
    path = _path_from(target.parent, data)
    if any("\ud800" <= letter <= "\udfff" for letter in path):
        raise InputError(f"The path of {data.name} is not UTF-8 text, which TOML needs. Rename it.")

    lines = ["[reaction]", *_reaction(names), _OTHER_CHEMISTRY, ""]
    lines += ["[data]", f"file = {_quoted(path)}  # relative to this file"]
    lines += [f"sheet = {_quoted(args.sheet)}"] if args.sheet is not None else []
    lines += [f"encoding = {_quoted(args.encoding)}"] if args.encoding != "utf-8" else []
    lines += [*_rate(rates, numeric), *_group(groups, labels), _OTHER_COLUMNS, "", "[search]"]
    lines += [f"optional_inhibitors = [{_quoted(names[0])}]" if len(names) == 1 else _OPTIONAL]
    lines += ["# scale_k_to_kcat = false  # the rates are absolute, and all experiments share one scale"]
    write_new(target, "\n".join([*lines, _OTHER_SETTINGS]))

    print(f"Wrote {target}.")
    if len(names) == 1:
        print(f"The substrate is {_quoted(names[0])}, the only column of concentrations.")
    if len(names) != 1 or len(rates) != 1:
        print(f"Open it and replace each {_quoted(PLACEHOLDER)}.")
    if labels and not groups:
        print(f"If {' or '.join(map(_quoted, labels))} tells experiments apart, set group there.")
    print(f"Next: enzymejax check {shlex.quote(str(target))}")
