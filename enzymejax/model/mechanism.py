"""A mechanism: groups of steps that share constants, optionally in two MWC conformations."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from enzymejax._display import Displayed
from enzymejax.errors import InputError, did_you_mean
from enzymejax.model import notation
from enzymejax.model.steps import FREE_ENZYME, Form, Step

EQUAL, NONEQUAL, ONLY_A, ONLY_I = "EqualAI", "NonequalAI", "OnlyA", "OnlyI"
MAX_MULTIPLICITY = 64


class Site(NamedTuple):
    """A regulatory site: its copies per oligomer, and its competing (ligand, tag) pairs, sorted."""

    multiplicity: int
    ligands: tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Mechanism(Displayed):
    """Steps between enzyme forms, in groups that share their constants.

    Two mechanisms are equal, and print alike, whatever the order of their groups, steps and sites.
    `groups` and `to_dict` keep the written order, because per-group constants run parallel to it.
    `parse` and `from_dict` check their input; the constructor, which enumeration uses, does not.

    Attributes
    ----------
    groups : the steps, in groups.
    tags : with two conformations, each group's `EqualAI`, `NonequalAI` or `OnlyA`; otherwise empty.
    multiplicity : with two conformations, the catalytic sites per oligomer; otherwise 0.
    sites : the regulatory sites.
    """

    groups: tuple[tuple[Step, ...], ...]
    tags: tuple[str, ...] = ()
    multiplicity: int = 0
    sites: tuple[Site, ...] = ()

    @property
    def is_allosteric(self) -> bool:
        return self.multiplicity > 0

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for group in self.groups for step in group)

    @property
    def forms(self) -> frozenset[Form]:
        return frozenset(form for step in self.steps for form in (step.left, step.right))

    @property
    def tagged_groups(self) -> list[tuple[tuple[Step, ...], str]]:
        """Each group with its tag, which is empty with one conformation."""
        return list(zip(self.groups, self.tags or [""] * len(self.groups), strict=True))

    def _key(self) -> tuple[Any, ...]:
        groups = frozenset((frozenset(group), tag) for group, tag in self.tagged_groups)
        return groups, self.multiplicity, tuple(sorted(self.sites))

    @cached_property
    def _hash(self) -> int:
        return hash(self._key())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mechanism) and self._hash == other._hash and self._key() == other._key()

    def __reduce__(self) -> tuple[Any, ...]:
        # String hashes differ between processes, so the cached one must not travel to a worker.
        return Mechanism, (self.groups, self.tags, self.multiplicity, self.sites)

    def lines(self) -> list[str]:
        """The notation, a line for each group or site."""
        return notation.write(self.tagged_groups, self.multiplicity, self.sites)

    def __str__(self) -> str:
        return "; ".join(self.lines())

    def __repr__(self) -> str:
        return f"Mechanism.parse({str(self)!r})"

    @classmethod
    def parse(cls, text: str) -> "Mechanism":
        """Read the arrow notation, for example `E + S <=> E(S); E(S) <-> E(P); E + P <=> E(P)`."""
        return cls.from_dict(notation.read(text))

    @classmethod
    def from_dict(cls, source: Mapping[str, Any]) -> "Mechanism":
        """Read the JSON form that `to_dict` writes."""
        try:
            _check_keys(source, "groups", "mwc")
            groups = tuple(tuple(map(Step.parse, _listed(group))) for group in _listed(source["groups"]))
            if mwc := source.get("mwc"):
                _check_keys(mwc, "catalytic_multiplicity", "group_tags", "regulatory_sites")
                sites = tuple(
                    Site(site["multiplicity"], tuple(sorted(site["ligands"].items())))
                    for site in mwc.get("regulatory_sites", ())
                )
                mechanism = cls(groups, tuple(mwc["group_tags"]), mwc["catalytic_multiplicity"], sites)
                _check_conformations(mechanism)
            else:
                mechanism = cls(groups)
        except KeyError as error:
            raise InputError(f"The mechanism lacks the key {error}.") from None
        except (TypeError, AttributeError) as error:
            raise InputError(f"The mechanism is not in the JSON form: {error}.") from None
        _check_steps(mechanism)
        return mechanism

    def to_dict(self) -> dict[str, Any]:
        """The JSON form: `groups`, and `mwc` with two conformations."""
        result: dict[str, Any] = {"groups": [[str(step) for step in group] for group in self.groups]}
        if self.is_allosteric:
            result["mwc"] = {
                "catalytic_multiplicity": self.multiplicity,
                "group_tags": list(self.tags),
                "regulatory_sites": [
                    {"multiplicity": site.multiplicity, "ligands": dict(site.ligands)} for site in self.sites
                ],
            }
        return result


def reachable(steps: Iterable[Step]) -> set[Form]:
    """The forms that `steps` connect to the free enzyme."""
    neighbours: dict[Form, list[Form]] = {}
    for step in steps:
        neighbours.setdefault(step.left, []).append(step.right)
        neighbours.setdefault(step.right, []).append(step.left)
    found, stack = {FREE_ENZYME}, [FREE_ENZYME]
    while stack:
        fresh = set(neighbours.get(stack.pop(), ())) - found
        found |= fresh
        stack += fresh
    return found


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        raise TypeError(f"{value!r} should be inside a list")
    return value


def _check_keys(source: Mapping[str, Any], *known: str) -> None:
    for key in source.keys() - set(known):
        raise InputError(f"Unknown key {key!r} in the mechanism. {did_you_mean(key, known)}")


def _check_steps(mechanism: Mechanism) -> None:
    if not mechanism.groups or not all(mechanism.groups):
        raise InputError("A mechanism needs steps, and each group needs at least one.")
    for group in mechanism.groups:
        if len({(step.arrow, bool(step.ligand)) for step in group}) > 1:
            raise InputError(
                f"The steps {'; '.join(map(str, group))} cannot share constants: they need the same arrow, "
                "and all or none must bind a ligand."
            )
    seen = Counter((frozenset((step.left, step.right)), step.ligand) for step in mechanism.steps)
    for step in mechanism.steps:
        if step.left == step.right:
            raise InputError(f"The step {step} leads from a form to itself.")
        if seen[frozenset((step.left, step.right)), step.ligand] > 1:
            raise InputError(f"The step {step} is written more than once.")
    if FREE_ENZYME not in mechanism.forms:
        raise InputError("The mechanism has no free enzyme. Call that form E.")
    if apart := mechanism.forms - reachable(mechanism.steps):
        names = ", ".join(sorted(map(str, apart)))
        raise InputError(f"The mechanism is disconnected: no steps lead from E to {names}.")


def _check_conformations(mechanism: Mechanism) -> None:
    if len(mechanism.tags) != len(mechanism.groups):
        raise InputError(f"There are {len(mechanism.groups)} groups but {len(mechanism.tags)} group tags.")
    for count in (mechanism.multiplicity, *(site.multiplicity for site in mechanism.sites)):
        if type(count) is not int or not 1 <= count <= MAX_MULTIPLICITY:
            raise InputError(f"A multiplicity is a whole number from 1 to {MAX_MULTIPLICITY}, not {count!r}.")
    if not all(site.ligands for site in mechanism.sites):
        raise InputError("A regulatory site needs at least one ligand.")
    site_tags = [tag for site in mechanism.sites for _, tag in site.ligands]
    for owner, tags, known in (
        ("group", mechanism.tags, (EQUAL, NONEQUAL, ONLY_A)),
        ("regulator", site_tags, (EQUAL, NONEQUAL, ONLY_A, ONLY_I)),
    ):
        for tag in set(tags) - set(known):
            raise InputError(f"{tag!r} is not a tag for a {owner}. {did_you_mean(tag, known)}")
    names = Counter(name for site in mechanism.sites for name, _ in site.ligands)
    for name in (name for name, count in names.items() if count > 1):
        raise InputError(f"{name} binds more than one regulatory site. A regulator has one site.")
