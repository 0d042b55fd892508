"""The reaction, and what a search may assume about its enzyme."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from enzymejax.errors import InputError, did_you_mean
from enzymejax.model.mechanism import MAX_MULTIPLICITY
from enzymejax.model.steps import INHIBITOR_MARK

Formula = str | Mapping[str, int]
Reactants = str | Iterable[str] | Mapping[str, Formula | None]
Atoms = tuple[tuple[str, int], ...]

PING_PONG_MODES = ("smallest_group", "any", "none")
_ELEMENT = r"([A-Z][a-z]?)(\d*)"


@dataclass(frozen=True, init=False, repr=False)
class Reaction:
    """A reaction in which each reactant takes part once.

    Parameters
    ----------
    substrates, products
        A mapping of name to formula, or plain names. Formulas must balance, and allow ping-pong
        mechanisms. Without products, chemistry returns the free enzyme.
    Keq
        Products over substrates at equilibrium. `None` makes the reaction irreversible.
    Keq_unit
        The concentration unit in which Keq is expressed, such as `"mM"`, where the numbers of
        substrates and products differ, or the concentrations are masses.
    oligomeric_state
        Catalytic sites per oligomer, one number or several. It admits MWC mechanisms.
    allosteric_regulators
        Names, or a mapping of name to `"activator"`, `"inhibitor"` or `None`.
    competitive_inhibitors, inhibitors
        Dead-end inhibitors: competitive ones, and those whose mode is to be found.
    shared_catalytic_site
        (substrate, product) pairs that are never bound together.
    ping_pong
        `"smallest_group"` keeps the half-reactions that move the fewest atoms; `"any"`; or `"none"`.

    The attributes hold names as tuples, in the order of declaration; `allosteric_regulators` holds
    (name, type) pairs and `formulas` (name, atoms) pairs.
    """

    substrates: tuple[str, ...]
    products: tuple[str, ...]
    formulas: tuple[tuple[str, Atoms], ...]
    Keq: float | None
    Keq_unit: str | None
    oligomeric_state: tuple[int, ...]
    allosteric_regulators: tuple[tuple[str, str | None], ...]
    competitive_inhibitors: tuple[str, ...]
    inhibitors: tuple[str, ...]
    shared_catalytic_site: tuple[tuple[str, str], ...]
    ping_pong: str

    def __init__(
        self,
        substrates: Reactants,
        products: Reactants | None = (),
        Keq: float | None = None,
        *,
        Keq_unit: str | None = None,
        oligomeric_state: int | Iterable[int] | None = None,
        allosteric_regulators: str | Iterable[str] | Mapping[str, str | None] = (),
        competitive_inhibitors: str | Iterable[str] = (),
        inhibitors: str | Iterable[str] = (),
        shared_catalytic_site: Iterable[Iterable[str]] = (),
        ping_pong: str = "smallest_group",
    ) -> None:
        left, right = _named(substrates, "substrates"), _named(products, "products")
        if not left:
            raise InputError("A reaction needs at least one substrate.")
        for name in left.keys() & right.keys():
            raise InputError(f"{name} is repeated: it is both a substrate and a product.")
        if ping_pong not in PING_PONG_MODES:
            raise InputError(f"Unknown ping_pong {ping_pong!r}. {did_you_mean(ping_pong, PING_PONG_MODES)}")
        if Keq_unit is not None and (Keq is None or not isinstance(Keq_unit, str)):
            raise InputError("Keq_unit is the name of a concentration unit, such as 'mM', and needs a Keq.")
        self.__dict__.update(
            substrates=tuple(left),
            products=tuple(right),
            formulas=_balanced_formulas(left, right),
            Keq=_equilibrium_constant(Keq, bool(right)),
            Keq_unit=Keq_unit,
            oligomeric_state=_oligomeric_states(oligomeric_state),
            allosteric_regulators=_regulators(allosteric_regulators),
            competitive_inhibitors=tuple(_named(competitive_inhibitors, "competitive_inhibitors")),
            inhibitors=tuple(_named(inhibitors, "inhibitors")),
            shared_catalytic_site=_shared_sites(shared_catalytic_site, left, right),
            ping_pong=ping_pong,
        )
        for name in set(self.inhibitors) & set(self.competitive_inhibitors):
            raise InputError(f"{name} is in both inhibitors and competitive_inhibitors. Keep it in one.")

    @property
    def reactants(self) -> tuple[str, ...]:
        return self.substrates + self.products

    @cached_property
    def metabolites(self) -> tuple[str, ...]:
        """Every declared name once: reactants, inhibitors, then regulators."""
        regulators = tuple(name for name, _ in self.allosteric_regulators)
        return tuple(
            dict.fromkeys(self.reactants + self.competitive_inhibitors + self.inhibitors + regulators)
        )

    def __hash__(self) -> int:
        # Every derivation cache is keyed on the reaction, so this leaves out the long fields.
        return hash((self.metabolites, self.Keq))

    def to_dict(self) -> dict[str, Any]:
        """The keywords that build this reaction again, as JSON values."""
        atoms = {name: dict(counts) for name, counts in self.formulas}
        return {
            "substrates": {name: atoms[name] for name in self.substrates} if atoms else list(self.substrates),
            "products": {name: atoms[name] for name in self.products} if atoms else list(self.products),
            "Keq": self.Keq,
            "Keq_unit": self.Keq_unit,
            "oligomeric_state": list(self.oligomeric_state),
            "allosteric_regulators": dict(self.allosteric_regulators),
            "competitive_inhibitors": list(self.competitive_inhibitors),
            "inhibitors": list(self.inhibitors),
            "shared_catalytic_site": [list(pair) for pair in self.shared_catalytic_site],
            "ping_pong": self.ping_pong,
        }

    def replace(self, **changes: Any) -> "Reaction":
        """A copy with some keywords changed."""
        return Reaction(**{**self.to_dict(), **changes})

    def __str__(self) -> str:
        arrow = "->" if self.Keq is None else "<=>"
        return f"{' + '.join(self.substrates)} {arrow} {' + '.join(self.products) or 'products'}"

    def __repr__(self) -> str:
        return f"Reaction({', '.join(f'{key}={value!r}' for key, value in self.to_dict().items() if value)})"


def _named(value: Any, keyword: str) -> dict[str, Any]:
    """A name, names or a mapping, as a mapping with checked names."""
    if value is None:
        return {}
    if not isinstance(value, Iterable):
        raise InputError(f"{keyword} takes names, not {value!r}.")
    names = [value] if isinstance(value, str) else list(value)
    for name in names:
        if not isinstance(name, str) or not name or name != name.strip() or not name.isprintable():
            raise InputError(f"{name!r} in {keyword} is not a name. Use text without surrounding spaces.")
        if name.endswith(INHIBITOR_MARK):
            raise InputError(f"The name {name!r} ends in {INHIBITOR_MARK!r}, which the notation reserves.")
        if names.count(name) > 1:
            raise InputError(f"{name} is repeated in {keyword}. Each metabolite can take part only once.")
    return dict(value) if isinstance(value, Mapping) else dict.fromkeys(names)


def _atoms(name: str, formula: Any) -> Counter[str]:
    atoms: Counter[str] = Counter()
    if isinstance(formula, Mapping) and all(_is_count(count) for count in formula.values()):
        atoms.update({str(element): int(count) for element, count in formula.items()})
    elif isinstance(formula, str) and re.fullmatch(f"(?:{_ELEMENT})+", formula.strip()):
        for element, count in re.findall(_ELEMENT, formula):
            atoms[element] += int(count or 1)
    if not +atoms:
        raise InputError(
            f"Cannot read the formula {formula!r} of {name}. Write it like 'C3H4O3', without charges or "
            "brackets, and give formulas for all reactants or for none."
        )
    return +atoms


def _balanced_formulas(left: dict[str, Any], right: dict[str, Any]) -> tuple[tuple[str, Atoms], ...]:
    formulas = left | right
    if all(formula is None for formula in formulas.values()):
        return ()
    atoms = {name: _atoms(name, formula) for name, formula in formulas.items()}
    before, after = (sum((atoms[name] for name in side), Counter[str]()) for side in (left, right))
    if right and before != after:
        gaps = "; ".join(
            f"{element}: {before[element]} in the substrates, {after[element]} in the products"
            for element in sorted(before | after)
            if before[element] != after[element]
        )
        raise InputError(
            f"The formulas are unbalanced ({gaps}). Use neutral forms, count water with the reactant it "
            "joins, or give plain names."
        )
    return tuple((name, tuple(sorted(counts.items()))) for name, counts in atoms.items())


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def _equilibrium_constant(Keq: Any, has_products: bool) -> float | None:
    if Keq is None:
        return None
    if isinstance(Keq, bool) or not isinstance(Keq, Real) or not 0 < float(Keq) < math.inf:
        raise InputError(f"Keq must be a positive, finite number, not {Keq!r}. Leave it out if irreversible.")
    if not has_products:
        raise InputError("Keq needs products. Declare them, or leave Keq out.")
    return float(Keq)


def _oligomeric_states(value: Any) -> tuple[int, ...]:
    states = [] if value is None else list(value) if isinstance(value, Iterable) else [value]
    if not all(_is_count(state) and 1 <= state <= MAX_MULTIPLICITY for state in states):
        raise InputError(f"oligomeric_state takes whole numbers from 1 to {MAX_MULTIPLICITY}, not {value!r}.")
    return tuple(sorted({int(state) for state in states}))


def _regulators(value: Any) -> tuple[tuple[str, str | None], ...]:
    kinds = ("activator", "inhibitor", "unspecified")  # TOML has no None, hence the third word
    regulators = _named(value, "allosteric_regulators")
    for name, kind in regulators.items():
        if kind is not None and kind not in kinds:
            raise InputError(f"Unknown type {kind!r} for the regulator {name}. {did_you_mean(kind, kinds)}")
    return tuple((name, None if kind == "unspecified" else kind) for name, kind in regulators.items())


def _shared_sites(value: Any, left: dict[str, Any], right: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    pairs = []
    for pair in value if isinstance(value, Iterable) else [value]:
        names = list(pair) if isinstance(pair, list | tuple | set | frozenset) else []
        found = [name for side in (left, right) for name in side if name in names]
        if len(names) != 2 or len(found) != 2 or found[0] not in left or found[1] not in right:
            raise InputError(f"shared_catalytic_site takes (substrate, product) pairs, not {pair!r}.")
        pairs.append((found[0], found[1]))
    return tuple(dict.fromkeys(pairs))
