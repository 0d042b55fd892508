"""Headers: their units, and which of them a name means."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from enzymejax.data.cells import FULL_WIDTH, label, shown
from enzymejax.data.units import concentration_unit, is_rate_unit
from enzymejax.errors import InputError, did_you_mean
from enzymejax.model.reaction import Reaction

_BRACKETED = r"\(((?:[^()]|\([^()]*\))*)\)|\[([^\[\]]*)\]"
_LAST_BRACKET = re.compile(rf"(.*?\S)\s*(?:{_BRACKETED})", re.DOTALL)
_LONGEST = 200  # anything longer is prose, and is not searched for a unit


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """A name without its case, its spacing, or the brackets that mean "concentration of"."""
    folded = re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", text).casefold())
    return folded[1:-1] if folded.startswith("[") and folded.endswith("]") else folded


def unbracketed(text: str) -> str:
    """The text without one pair of brackets around all of it."""
    match = re.fullmatch(_BRACKETED, text)
    return (match[1] or match[2] or "").strip() if match else text


def _is_known(unit: str) -> bool:
    return bool(concentration_unit(unit)) or is_rate_unit(unit)


def _is_bare_unit(text: str) -> bool:
    """Whether the end of a header is a unit. In `Rate 1 mM/s` and `Rate M (mM/s)`, 1 and M are not of it."""
    if not re.match(r"[^\W\d_]|1\s*/", text) or text == "m" or text.count("(") != text.count(")"):
        return False
    inner = _LAST_BRACKET.fullmatch(text)
    return _is_known(text) and not (inner and _is_known(inner[2] or inner[3] or ""))


class Header(NamedTuple):
    """A column's title, whole and split into a name and a unit."""

    text: str
    name: str
    unit: str | None

    @classmethod
    def of(cls, cell: Any) -> "Header":
        """Read `S (mM)` and `S [mM]`, and with a known unit also `S mM`, `S, mM`, `S/mM` and `S_mM`."""
        return cls._split(label(cell))

    @classmethod
    @lru_cache(maxsize=4096)  # every cell near the top of a file is tried as a header, and most repeat
    def _split(cls, text: str) -> "Header":
        if len(text) > _LONGEST:
            return cls(text, text, None)
        plain = text.translate(FULL_WIDTH)
        for gap in re.finditer(r"(?:\s+in\s|[\s_,/])[\s_,/]*", plain):
            name, unit = plain[: gap.start()], plain[gap.end() :]
            if name and _is_bare_unit(unit):
                return cls(text, name, unit)
        if match := _LAST_BRACKET.fullmatch(plain):
            return cls(text, match[1].rstrip(" ,/_"), (match[2] or match[3] or "").strip() or None)
        return cls(text, text, None)


class Wanted(NamedTuple):
    """A column to look for."""

    role: str  # "metabolite", or the keyword of read_data that names it
    header: str
    metabolite: str | None = None
    required: bool = True
    named: bool = False  # the user wrote this header out, so an exact match settles any doubt
    numbered: bool = False  # stands for the columns `Rate 1`, `Rate 2` and so on


def metabolite_columns(reaction: Reaction, columns: Any) -> list[Wanted]:
    """What to look for, given a mapping of header to metabolite or of metabolite to header."""
    if columns is not None and not isinstance(columns, Mapping):
        raise InputError("columns maps headers to metabolites, for example columns={'conc': 'S'}.")
    names = reaction.metabolites
    pairs = [(label(key), label(value)) for key, value in (columns or {}).items()]
    if any(value not in names for _, value in pairs) and all(key in names for key, _ in pairs):
        pairs = [(value, key) for key, value in pairs]
    header_of: dict[str, str] = {}
    for key, value in pairs:
        header, name = (value, key) if key in names and value not in names else (key, value)
        if name not in names:
            raise InputError(
                f"columns maps {key!r} to {value!r}, and neither is a metabolite of the reaction. "
                f"{did_you_mean(value, names)} For other columns see rate=, group=, sigma= and enzyme=."
            )
        if header_of.setdefault(name, header) != header:
            raise InputError(
                f"columns gives {name} two headers, {header_of[name]!r} and {header!r}. Keep one."
            )
    others = {*reaction.competitive_inhibitors, *reaction.inhibitors, *dict(reaction.allosteric_regulators)}
    optional = set(reaction.products) - others - set(header_of) if reaction.Keq is None else set()
    return [
        Wanted("metabolite", header_of.get(name, name), name, name not in optional, name in header_of)
        for name in names
    ]


def candidates(headers: Sequence[Header], wanted: Sequence[Wanted]) -> list[list[int]]:
    """For each wanted column, the positions of the headers that could be it."""
    spelled = {want.header for want in wanted}
    folded = [(fold(header.text), fold(header.name)) for header in headers]

    def matches(want: Wanted) -> list[int]:
        key = fold(want.header)
        if want.numbered:
            pattern = re.compile(re.escape(key) + r"[.#]?\d*")
            return [i for i, (_, name) in enumerate(folded) if pattern.fullmatch(name)]
        found = [
            i
            for i, header in enumerate(headers)
            # Where both Co and CO are wanted, neither takes the other's column.
            if header.text and key in folded[i]
            if want.header in _spellings(header) or not spelled & _spellings(header)
        ]
        exact = [i for i in found if headers[i].text == want.header]
        if exact and not want.named:
            return [i for i in found if folded[i][0] == key]
        return exact or found

    return [matches(want) for want in wanted]


def _spellings(header: Header) -> set[str]:
    return {header.text, header.name, unbracketed(header.name)}


def locate(place: str, headers: Sequence[Header], wanted: Sequence[Wanted]) -> list[tuple[Wanted, int]]:
    """The position of each wanted column that is there. Stops at any that is missing or in doubt."""
    found = candidates(headers, wanted)
    taken = {position for positions in found for position in positions}
    missing = [want for want, positions in zip(wanted, found, strict=True) if want.required and not positions]
    if missing:
        raise _missing(place, missing, headers, [h.text for i, h in enumerate(headers) if i not in taken])

    located: list[tuple[Wanted, int]] = []
    for want, positions in zip(wanted, found, strict=True):
        if len(positions) > 1 and not want.numbered:
            listed = " and ".join(f"{shown(headers[i].text)} (column {i + 1})" for i in positions[:4])
            distinct = len({headers[i].text for i in positions}) > 1
            raise InputError(
                f"{place} has several columns that could be {want.header!r}: {listed}. Rename or remove all "
                "but one"
                + (f", or give the exact header with {_keyword(want)}" if distinct else "")
                + (". If they all hold rates, see wide=." if want.role == "rate" else ".")
            )
        located += [(want, position) for position in positions]

    owners: dict[int, Wanted] = {}
    for want, position in located:
        if want.role == "group":  # experiments may well be told apart by a concentration
            continue
        if position in owners:
            uses = " and as ".join(use.metabolite or use.role for use in (owners[position], want))
            raise InputError(
                f"{place}: the column {shown(headers[position].text)} would be read as {uses}. "
                "Give each its own column."
            )
        owners[position] = want
    return located


def _keyword(want: Wanted) -> str:
    return f"columns={{'header': {want.metabolite!r}}}" if want.metabolite else f"{want.role}='header'"


def _missing(place: str, missing: list[Wanted], headers: Sequence[Header], unused: list[str]) -> InputError:
    present = [shown(header.text) for header in headers if header.text]
    listed = ", ".join(present[:30]) + (", ..." if len(present) > 30 else "")
    guess = did_you_mean(missing[0].header, filter(None, unused))
    if missing[0].role == "rate" and len(candidates(headers, [missing[0]._replace(numbered=True)])[0]) > 1:
        guess = "Do the numbered columns need wide='replicates' or wide='experiments'?"
    return InputError(
        f"{place} has no column {' or '.join(repr(want.header) for want in missing)}. "
        f"Its headers are: {listed or '(none)'}. {guess + ' ' if guess.endswith('?') else ''}"
        f"Add or rename the column, or name it with {_keyword(missing[0])}."
    )
