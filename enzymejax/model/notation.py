"""The text of a whole mechanism.

Entries are separated by line ends or semicolons, and `#` starts a comment:

    {E + A <=> E(A); E(B) + A <=> E(A,B)} @OnlyA    # braces share constants; @ gives a tag
    subunits 4                                      # two conformations, four catalytic sites
    site 4: X @OnlyA, Y @EqualAI                    # a regulatory site and its competing ligands
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from enzymejax.errors import InputError
from enzymejax.model.steps import NAME, QUOTED, Step, read_name, write_name

_TOKEN = re.compile(rf"{QUOTED}|#[^\n]*|.", re.DOTALL)
_TAGGED = re.compile(r"(.*?)(?:@\s*(\w+))?", re.DOTALL)
_SUBUNITS = re.compile(r"subunits\s+(\d{1,9})")
_REGULATOR = rf"({NAME})\s*@\s*(\w+)"
_SITE = re.compile(rf"site\s+(\d{{1,9}})\s*:\s*({_REGULATOR}(?:\s*,\s*{_REGULATOR})*)")


def _entries(text: str) -> Iterator[str]:
    """Split at the separators that stand outside quotes and braces."""
    entry, depth = "", 0
    for token in _TOKEN.findall(text + "\n"):
        depth += (token == "{") - (token == "}")
        if depth == 0 and token in ";\n":
            if entry.strip():
                yield entry.strip()
            entry = ""
        elif not token.startswith("#"):
            entry += token
    if depth:
        raise InputError("The braces in the mechanism do not match.")


def read(text: str) -> dict[str, Any]:
    """Turn the text into the JSON form of `Mechanism.from_dict`."""
    groups, tags, sites, subunits = [], [], [], []
    for entry in _entries(text):
        if match := _SUBUNITS.fullmatch(entry):
            subunits.append(int(match[1]))
        elif match := _SITE.fullmatch(entry):
            pairs = [(read_name(name), tag) for name, tag in re.findall(_REGULATOR, match[2])]
            if len(dict(pairs)) < len(pairs):
                raise InputError(f"The site {entry!r} names a ligand twice.")
            sites.append({"multiplicity": int(match[1]), "ligands": dict(pairs)})
        elif re.match(r"site\s", entry):
            raise InputError(f"Cannot read {entry!r}. Write a site as 'site 4: X @OnlyA, Y @OnlyI'.")
        elif match := _TAGGED.fullmatch(entry):
            steps = match[1].strip()
            groups.append(list(_entries(steps[1:-1])) if steps[:1] + steps[-1:] == "{}" else [steps])
            tags.append(match[2])
    if not (subunits or sites or any(tags)):
        return {"groups": groups}
    if len(subunits) != 1:
        raise InputError("A mechanism with tags or sites needs one entry such as 'subunits 4'.")
    mwc = {
        "catalytic_multiplicity": subunits[0],
        "group_tags": [tag or "EqualAI" for tag in tags],
        "regulatory_sites": sites,
    }
    return {"groups": groups, "mwc": mwc}


def _reading_order(step: Step) -> tuple[Any, ...]:
    return not step.ligand, len(step.left.ligands), step


def write(
    tagged_groups: Iterable[tuple[Iterable[Step], str]],
    multiplicity: int,
    sites: Iterable[tuple[int, Iterable[tuple[str, str]]]],
) -> list[str]:
    """The entries of a mechanism, in an order that does not depend on how it was written."""
    groups = [(sorted(steps, key=_reading_order), tag) for steps, tag in tagged_groups]
    lines = []
    for steps, tag in sorted(groups, key=lambda group: _reading_order(group[0][0])):
        text = "; ".join(map(str, steps))
        lines.append((f"{{{text}}}" if len(steps) > 1 else text) + (tag and f" @{tag}"))
    if multiplicity:
        lines.append(f"subunits {multiplicity}")
    return lines + sorted(
        f"site {count}: " + ", ".join(f"{write_name(name)} @{tag}" for name, tag in ligands)
        for count, ligands in sites
    )
