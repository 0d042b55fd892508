"""The sums of a rate law with one readable term for each complex or monomial.

These are the King-Altman terms from which `Terms` is made, with derived constants kept by name.
"""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from enzymejax.laws.constants import Constants
from enzymejax.laws.expression import Add, Expression, Number, Symbol, ratio, symbols
from enzymejax.laws.factoring import Algebra, Term
from enzymejax.laws.king_altman import DENOMINATOR, FREE, NUMERATOR, steady_state

KEQ = Symbol("Keq")
_LONGEST_REPEATED = 4  # symbols in a sum that is written out in every coefficient

Define = Callable[[str, Expression], Expression]


class Conformation(NamedTuple):
    """The rate is drive * numerator / denominator, and free / denominator of the enzyme is E."""

    numerator: list[Term]
    denominator: list[Term]
    free: list[Term]


class _Slot(NamedTuple):
    """`term` times a sum of products of constants that have no common factor."""

    term: Term
    products: tuple[tuple[Term, ...], ...]


def relations(constants: Constants, names: tuple[str, ...]) -> dict[Symbol, Expression]:
    """Each derived constant in terms of Keq and the parameters."""
    bases = [KEQ, *(Symbol(names[index]) for index in constants.free)]
    rows = np.column_stack([constants.keq_power, constants.slopes]).tolist()
    return {
        Symbol(name): ratio(
            (base, int(power) if power.is_integer() else Fraction(power).limit_denominator(10_000))
            for base, power in zip(bases, row, strict=True)
        )
        for index, (name, row) in enumerate(zip(names, rows, strict=True))
        if index not in constants.free
    }


def _simplified(constants: Constants, powers: np.ndarray) -> np.ndarray:
    """Put in the Wegscheider relations among equilibrium constants, and any other that shortens the terms."""
    is_rate = np.array([constant.is_rate for constant in constants.all] + [False])
    for index in np.flatnonzero(powers[:, :-1].any(axis=0)).tolist():
        if index in constants.free or constants.keq_power[index] or (constants.slopes[index] % 1).any():
            continue
        change = np.zeros(powers.shape[1], dtype=int)
        change[list(constants.free)], change[index] = constants.slopes[index], -1
        changed = powers + powers[:, [index]] * change
        if not change[is_rate].any() or abs(changed).sum() <= abs(powers).sum():
            powers = changed
    return powers


class Polynomials:
    """Writes the conformations of one mechanism. `define` gives a name to a steady-state coefficient."""

    def __init__(
        self, algebra: Algebra, constants: Constants, names: tuple[str, ...], define: Define
    ) -> None:
        self._algebra, self._constants, self._define = algebra, constants, define
        self._atoms = [algebra.atom(Symbol(name)) for name in names] + [algebra.atom(KEQ)]
        self._rates = {Symbol(name) for name, c in zip(names, constants.all, strict=True) if c.is_rate}
        # Terms hold 1/Kd and 1/Keq.
        self._signs = np.array([-1 if constant.kind == "Kd" else 1 for constant in constants.all] + [-1])

    def conformation(self, index: int, state: str) -> Conformation:
        """Conformation A (0) or I (1). `state` goes into the names of its coefficients."""
        algebra, graph = self._algebra, self._constants.graphs[index]
        solved = steady_state(graph)
        placed = np.eye(len(self._atoms) + 1, len(self._atoms))[self._constants.columns[index]]
        powers = (solved.constants @ placed).astype(int) * self._signs
        powers[:, -1] = solved.keq_power
        powers = _simplified(self._constants, powers)

        monomials = [_pack(row, list(algebra.ligands.values())) for row in solved.exponents.tolist()]
        in_slot: list[Counter[tuple[int, ...]]] = [Counter() for _ in monomials]
        rows = map(tuple, (powers * self._signs).tolist())
        for slot, row, count in zip(solved.slot.tolist(), rows, solved.factor.tolist(), strict=True):
            in_slot[slot][row] += int(count)
        factors = [atom * sign for atom, sign in zip(self._atoms, self._signs.tolist(), strict=True)]
        parts = [np.flatnonzero(solved.part == part).tolist() for part in (NUMERATOR, DENOMINATOR, FREE)]

        # With one rapid-equilibrium segment the free enzyme's weight holds no constant.
        if not solved.constants[solved.part[solved.slot] == FREE].any():
            return Conformation(
                *(
                    [
                        monomials[slot] + _pack(row, factors) + algebra.atom(Number(count))
                        for slot in part
                        for row, count in in_slot[slot].items()
                    ]
                    for part in parts
                )
            )
        slots = [{monomials[slot]: self._collect(in_slot[slot], factors) for slot in part} for part in parts]
        substrates = sum(algebra.ligands[name] for name in graph.reaction.substrates)
        return self._named(slots[0], slots[1], slots[2], substrates, state)

    def _collect(self, counts: Counter[tuple[int, ...]], factors: list[Term]) -> _Slot:
        lowest = [min(column) for column in zip(*counts, strict=True)]
        varying = [i for i, column in enumerate(zip(*counts, strict=True)) if max(column) > lowest[i]]
        products = (
            tuple(factors[i] for i in varying for _ in range(row[i] - lowest[i]))
            + ((self._algebra.atom(Number(count)),) if count > 1 else ())
            for row, count in counts.items()
        )
        return _Slot(_pack(lowest, factors), tuple(sorted(products)))

    def _named(
        self,
        numerator: dict[Term, _Slot],
        denominator: dict[Term, _Slot],
        free: dict[Term, _Slot],
        substrates: Term,
        state: str,
    ) -> Conformation:
        """Divide by the constant term (for ping-pong, by the substrates' term), and name what is left."""
        algebra = self._algebra
        unit = next(monomial for monomial in (0, substrates, *denominator) if monomial in denominator)
        sums: dict[tuple[tuple[Term, ...], ...], Term] = {}

        def name(stem: str, monomial: Term) -> str:
            ligands = [s.name for base, power in algebra.factors(monomial) for s in [*symbols(base)] * power]
            return "_".join(filter(None, [stem, state, *ligands]))

        def quotient(above: _Slot, below: _Slot) -> Expression:
            if above.products == below.products:
                return algebra.product(above.term - below.term)
            for slot in (above, below):
                if slot.products not in sums:
                    node = algebra.nested(slot.products)
                    is_shared = slot.products == denominator[unit].products and len(denominator) > 2
                    if is_shared and type(node) is Add and len([*symbols(node)]) > _LONGEST_REPEATED:
                        node = self._define(name("G", 0), node)
                    sums[slot.products] = algebra.atom(node)
            return algebra.product(above.term - below.term + sums[above.products] - sums[below.products])

        # For each sum of constants, the slots that have it and the terms that they became.
        written = {denominator[unit].products: [(unit, denominator[unit], unit)]}

        def term(monomial: Term, slot: _Slot, mark: str) -> Term:
            for earlier, source, result in written.get(slot.products, ()):
                gained = algebra.powers(monomial - earlier).values()
                extra = algebra.factors(slot.term - source.term)
                if min(gained, default=0) >= 0 and not any(base in self._rates for base, _ in extra):
                    return result + monomial - earlier + slot.term - source.term
            if unit == 0 and monomial:
                constant = self._define(name("Kss" + mark, monomial), quotient(denominator[unit], slot))
                result = monomial - algebra.atom(constant)
            else:
                constant = self._define(name("C" + mark, monomial), quotient(slot, denominator[unit]))
                result = monomial + algebra.atom(constant)
            written.setdefault(slot.products, []).append((monomial, slot, result))
            return result

        below = {monomial: term(monomial, slot, "") for monomial, slot in denominator.items()}
        above = []
        for monomial, slot in numerator.items():
            if (saturated := monomial + substrates) in denominator:
                speed = self._define(name("V", monomial), quotient(slot, denominator[saturated]))
                above.append(algebra.atom(speed) + below[saturated] - substrates)
            else:
                speed = self._define(name("C_rate", monomial), quotient(slot, denominator[unit]))
                above.append(algebra.atom(speed) + monomial)
        share = [term(monomial, slot, "_free") for monomial, slot in free.items()] if state else []
        return Conformation(above, list(below.values()), share)


def _pack(powers: "list[int] | tuple[int, ...]", atoms: list[Term]) -> Term:
    return sum([power * atom for power, atom in zip(powers, atoms, strict=True) if power])
