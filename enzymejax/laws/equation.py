"""The written equation of a rate law: the rate, its named parts, and its limits at zero concentrations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

from enzymejax.laws.constants import solve_constants
from enzymejax.laws.expression import (
    ONE,
    ZERO,
    Expression,
    Negate,
    Number,
    Symbol,
    add,
    divide,
    infix,
    multiply,
    plain_symbol,
    ratio,
    symbols,
)
from enzymejax.laws.factoring import Algebra, Term
from enzymejax.laws.names import constant_names, unused_name
from enzymejax.laws.polynomials import KEQ, Conformation, Define, Polynomials, relations
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import QUOTED

RATE = Symbol("v")
_SAFE_POWER = 16  # beyond this total power, the weight w may overflow a float


class Limit(NamedTuple):
    """The rate where the concentrations in `absent` are all zero."""

    absent: tuple[Symbol, ...]
    rate: Expression


@dataclass(frozen=True, eq=False)
class Equation:
    """`v = rate`, with the symbols that it uses.

    Attributes
    ----------
    parts : named sub-expressions that depend on concentrations.
    coefficients : named combinations of constants.
    relations : the constants that thermodynamics fixes, in terms of `parameters` and Keq.
    limits : where `rate` would divide by zero, what replaces it. The first that applies holds.

    An entry of `parts` or `coefficients` uses only entries that come after it.
    """

    rate: Expression
    parts: dict[Symbol, Expression]
    coefficients: dict[Symbol, Expression]
    relations: dict[Symbol, Expression]
    parameters: tuple[Symbol, ...]
    limits: tuple[Limit, ...] = ()

    @property
    def definitions(self) -> dict[Symbol, Expression]:
        """Everything that has a name, in reading order. The reverse order evaluates them."""
        return self.parts | self.coefficients | self.relations

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of all symbols but the metabolites."""
        return frozenset(symbol.name for symbol in (RATE, KEQ, *self.parameters, *self.definitions))

    def needed(self) -> dict[Symbol, Expression]:
        """The definitions that the rate depends on."""
        used = {symbol for node in (self.rate, *(x.rate for x in self.limits)) for symbol in symbols(node)}
        found = {}
        for symbol, node in self.definitions.items():
            if symbol in used:
                found[symbol] = node
                used.update(symbols(node))
        return found

    def plain(self, node: Expression) -> str:
        """An expression as plain text."""
        return infix(node, lambda symbol: plain_symbol(symbol, self.names))

    def statements(self, definitions: dict[Symbol, Expression]) -> list[str]:
        return [f"{symbol.name} = {self.plain(node)}" for symbol, node in definitions.items()]

    def one_line(self) -> str:
        """The rate, its named parts and the relations, separated by semicolons."""
        return "; ".join(self.statements({RATE: self.rate} | self.definitions))

    def lines(self, width: int = 100) -> list[str]:
        """The same for reading, with headings, and long statements broken into lines."""
        lines = _wrapped(f"v = {self.plain(self.rate)}", width)
        sections = ("where", self.parts | self.coefficients), ("fixed by thermodynamics", self.relations)
        for heading, definitions in sections:
            lines += [heading] if definitions else []
            lines += [line for text in self.statements(definitions) for line in _wrapped(f"  {text}", width)]
        return lines


def _wrapped(statement: str, width: int) -> list[str]:
    """Break each line at the outermost sign that leaves it at least a third full."""
    breaks, depth = [], 0
    for token in re.finditer(rf"{QUOTED}|[()]| [+/] |[*/]", statement):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0].strip() in "+*/":
            breaks.append((2 * depth + (len(token[0]) == 1), token.start()))
    lines, start, indent = [], 0, ""
    while len(indent) + len(statement) - start > width:
        end = start + width - len(indent)
        fitting = [(rank, -at) for rank, at in breaks if start + width // 3 < at <= end]
        if not fitting:
            break
        lines.append(indent + statement[start : (start := -min(fitting)[1])].strip(" " if indent else ""))
        indent = " " * 6
    return [*lines, indent + statement[start:].strip(" " if indent else "")]


class _Writer:
    def __init__(self, reaction: Reaction, mechanism: Mechanism) -> None:
        self.reaction, self.mechanism = reaction, mechanism
        self.constants = solve_constants(reaction, mechanism)
        self.names = constant_names(reaction, self.constants.all)
        self.algebra = Algebra(reaction.metabolites, set(reaction.metabolites) - set(reaction.reactants))
        self.taken = {RATE.name, KEQ.name, *self.names}
        self.parts: dict[Symbol, Expression] = {}
        self.coefficients: dict[Symbol, Expression] = {}
        polynomials = Polynomials(self.algebra, self.constants, self.names, self.definer(self.coefficients))
        states = "AI" if mechanism.is_allosteric else [""]
        self.conformations = [polynomials.conformation(index, state) for index, state in enumerate(states)]

    def definer(self, definitions: dict[Symbol, Expression]) -> Define:
        known: dict[Expression, Symbol] = {}

        def define(stem: str, node: Expression) -> Expression:
            if type(node) in (Symbol, Number):
                return node
            symbol = known.get(node)
            if symbol is None:
                symbol = known[node] = Symbol(unused_name(stem, self.taken))
                self.taken.add(symbol.name)
                definitions[symbol] = node
            return symbol

        return define

    def _order(self, term: Term, absent: Iterable[str]) -> int:
        powers = self.algebra.powers(self.algebra.monomial(term))
        return sum(powers.get(self.reaction.metabolites.index(name), 0) for name in absent)

    def _at_order(self, terms: list[Term], absent: tuple[str, ...], order: int) -> list[Term]:
        """The terms of one order in the absent ligands, with those ligands taken out."""
        if not absent:
            return terms
        ligands = self.algebra.ligands
        kept = (term for term in terms if self._order(term, absent) == order)
        return [term - sum(self._order(term, [name]) * ligands[name] for name in absent) for term in kept]

    def _lowest(self, terms: list[Term], absent: tuple[str, ...]) -> int:
        return min(self._order(term, absent) for term in terms) if absent else 0

    def _leading(self, terms: list[Term], absent: tuple[str, ...]) -> Expression:
        return self.algebra.factored(self._at_order(terms, absent, self._lowest(terms, absent)))

    def _flux(self, conformation: Conformation, absent: tuple[str, ...]) -> Expression:
        """The drive times the numerator."""
        algebra, reaction = self.algebra, self.reaction
        forward = [sum(algebra.ligands[name] for name in reaction.substrates)]
        backward = [sum(algebra.ligands[name] for name in reaction.products) - algebra.atom(KEQ)]
        backward = backward if reaction.Keq else []
        order = self._lowest(forward + backward, absent)
        forward, backward = (self._at_order(side, absent, order) for side in (forward, backward))
        terms = self._at_order(
            conformation.numerator, absent, self._lowest(conformation.denominator, absent) - order
        )
        if forward and backward:
            drive = add([algebra.product(forward[0]), Negate(algebra.product(backward[0]))])
            factors = [algebra.factored(terms), drive]
            return multiply(factors if len(terms) == 1 else reversed(factors))
        flux = algebra.factored([term + (forward + backward)[0] for term in terms])
        return flux if forward or flux == ZERO else Negate(flux)

    def _weight_order(self, absent: tuple[str, ...]) -> int:
        """Positive where the limit leaves only conformation A, and negative where it leaves only I."""
        shares = [
            self._lowest(c.free, absent) - self._lowest(c.denominator, absent) for c in self.conformations
        ]
        return shares[0] - shares[1]

    def _site(self, ligands: Iterable[str], state: str) -> Expression:
        constants = zip(self.constants.all, self.names, strict=True)
        bound = (
            divide(Symbol(c.metabolite, True), Symbol(name))
            for c, name in constants
            if c.step is None and c.metabolite in ligands and c.state in ("", state)
        )
        return add([ONE, *bound])

    def rate(self, absent: tuple[str, ...], define: Define) -> Expression:
        """The rate in the limit where `absent` go to zero together."""
        mechanism = self.mechanism
        if not mechanism.is_allosteric or (order := self._weight_order(absent)):
            only = self.conformations[mechanism.is_allosteric and order < 0]
            return divide(self._flux(only, absent), self._leading(only.denominator, absent))

        free = [self._leading(c.free, absent) for c in self.conformations]
        free_a, free_i = [ONE, ONE] if free[0] == free[1] else map(define, ("F_A", "F_I"), free)
        below = [self._leading(c.denominator, absent) for c in self.conformations]
        d_i, d_a = define("D" if below[0] == below[1] else "D_I", below[1]), define("D_A", below[0])
        shifts = [(multiply([free_a, d_i]), multiply([free_i, d_a]), mechanism.multiplicity)]
        for count, ligands in sorted(mechanism.sites):
            shifts.append((self._site(dict(ligands), "I"), self._site(dict(ligands), "A"), count))
        # Ratios are raised to the powers, so that large sums cancel before they can overflow.
        factors = [(divide(above, below), n) if above != ONE else (below, -n) for above, below, n in shifts]
        w = define("w", ratio([(Symbol("L"), 1), *factors]))
        v_i = define("v_I", divide(self._flux(self.conformations[1], absent), d_i))
        v_a = define("v_A", divide(self._flux(self.conformations[0], absent), d_a))
        if v_i != ZERO and sum(n for _, _, n in shifts) > _SAFE_POWER:
            return add([divide(v_a, add([ONE, w])), divide(v_i, add([ONE, divide(ONE, w)]))])
        return divide(add([v_a, multiply([w, v_i])]), add([ONE, w]))

    def limits(self) -> tuple[Limit, ...]:
        """A case for each set of absent ligands at which the formula chosen so far would divide by zero."""
        sums = [c.denominator for c in self.conformations]
        sums += [c.free for c in self.conformations if self.mechanism.is_allosteric]
        # A ligand cannot make a sum vanish if each of its terms has a twin without it.
        monomials = [set(map(self.algebra.monomial, terms)) for terms in sums]
        essential = [
            name
            for name, ligand in self.algebra.ligands.items()
            if any(
                0 not in m and self._order(t, [name]) and t - ligand not in m for m in monomials for t in m
            )
        ]
        orders: dict[tuple[str, ...], list[int]] = {(): [0] * len(sums)}
        for absent in (c for size in range(len(essential)) for c in combinations(essential, size + 1)):
            chosen = next(case for case in reversed(orders) if set(case) <= set(absent))
            if (lowest := [self._lowest(terms, absent) for terms in sums]) != orders[chosen]:
                orders[absent] = lowest
        return tuple(
            Limit(tuple(Symbol(name, True) for name in absent), self.rate(absent, lambda _, node: node))
            for absent in reversed(orders)
            if absent
        )


@lru_cache(maxsize=128)
def write_equation(reaction: Reaction, mechanism: Mechanism, limits: bool = False) -> Equation:
    """The equation of a mechanism; with `limits`, also its cases at zero concentrations."""
    writer = _Writer(reaction, mechanism)
    rate = writer.rate((), writer.definer(writer.parts))
    # A coefficient that others share was named first, and is read last.
    shared = {symbol for node in writer.coefficients.values() for symbol in symbols(node)}
    coefficients = dict(sorted(writer.coefficients.items(), key=lambda item: item[0] in shared))
    return Equation(
        rate,
        dict(reversed(writer.parts.items())),
        coefficients,
        relations(writer.constants, writer.names),
        tuple(Symbol(writer.names[index]) for index in writer.constants.free),
        writer.limits() if limits else (),
    )
