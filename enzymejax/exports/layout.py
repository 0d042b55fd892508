"""An equation laid out in rows of limited width, for LaTeX and MathML alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from enzymejax.exports.source import Source
from enzymejax.laws.equation import RATE, Equation
from enzymejax.laws.expression import (
    Add,
    Divide,
    Expression,
    Multiply,
    Negate,
    Number,
    Power,
    Symbol,
    children,
    multiply,
    with_children,
)
from enzymejax.laws.names import unused_name

# Widths are estimates in ems, on the wide side.
_SIGN, _BRACKETS, _SCRIPT, _GAP, INDENT = 1.4, 1.3, 0.72, 0.2, 2.0


class Name(NamedTuple):
    """A constant's letter with its scripts: `kon_S_E` is k, with on above and S,E below."""

    letter: str
    above: str
    below: str

    @classmethod
    def of(cls, name: str) -> "Name":
        if name == "Keq":
            return cls("K", "", "eq")
        head, _, rest = name.partition("_")
        return cls(head[0], head[1:], rest.replace("_to_", "→").replace("_", ","))


def _letter_width(letter: str) -> float:
    if letter in "MWmw@%" or ord(letter) >= 0x2000:  # arrows, and the scripts of East Asia
        return 1.05
    return 0.35 if letter in ",.' il" else 0.62 if letter.islower() else 0.76


def _text_width(text: str) -> float:
    return sum(map(_letter_width, text))


@lru_cache(maxsize=1 << 12)
def _symbol_width(name: str, is_metabolite: bool) -> float:
    if is_metabolite:
        return _text_width(name) + 0.9
    letter, above, below = Name.of(name)
    return _text_width(letter) + 0.1 + _SCRIPT * max(_text_width(above), _text_width(below))


def width(node: Expression) -> float:
    match node:
        case Symbol(name, is_metabolite):
            return _symbol_width(name, is_metabolite)
        case Number(value):
            return _text_width(str(value))
        case Add(terms):
            return sum(map(width, terms)) + _SIGN * (len(terms) - 1)
        case Multiply(factors):
            return sum(width(factor) + _GAP + _BRACKETS * (type(factor) is Add) for factor in factors)
        case Divide(above, below):
            return max(width(above), width(below)) + 2 * _GAP
    return width(children(node)[0]) + (_BRACKETS + 0.8 if type(node) is Power else _GAP)


class _Namer:
    """Narrows expressions by giving names to their widest parts."""

    def __init__(self, equation: Equation) -> None:
        self._taken = set(equation.names)
        self._known: dict[Expression, Symbol] = {}
        self.pending: list[tuple[Symbol, Expression]] = []

    def _name(self, node: Expression, stem: str) -> Symbol:
        if node not in self._known:
            self._known[node] = Symbol(unused_name(stem, self._taken))
            self._taken.add(self._known[node].name)
            self.pending.append((self._known[node], node))
        return self._known[node]

    def _narrower(self, node: Expression, stem: str) -> Expression:
        parts = children(node)
        if not parts:
            return node
        widest = max(parts, key=width)
        if type(node) is Add:
            return self._name(node, stem)
        if type(node) is Multiply and (not children(widest) or 3 * width(widest) < width(node)):
            half = (len(parts) - 1) // 2
            return multiply([*parts[:half], self._name(multiply(parts[half:]), "T")])
        stem = "D" if type(node) is Divide and widest is node.below and stem == "v" else "T"
        return with_children(node, lambda part: self._narrower(part, stem) if part is widest else part)

    def fitted(self, node: Expression, room: float, stem: str = "T") -> Expression:
        while width(node) > room and (narrower := self._narrower(node, stem)) != node:
            node = narrower
        return node


class Typesetter(ABC):
    """Walks the tree and breaks the rows. A subclass supplies the markup."""

    @abstractmethod
    def concentration(self, name: str) -> str: ...

    @abstractmethod
    def constant(self, name: Name) -> str: ...

    @abstractmethod
    def number(self, digits: str) -> str: ...

    @abstractmethod
    def sign(self, sign: str) -> str:
        """One of `=`, `+`, `-`, `×`, or a space between factors."""

    @abstractmethod
    def fraction(self, above: str, below: str) -> str: ...

    @abstractmethod
    def raised(self, base: str, exponent: str) -> str: ...

    @abstractmethod
    def brackets(self, inside: str) -> str: ...

    @abstractmethod
    def words(self, text: str) -> str: ...

    @abstractmethod
    def row(self, content: str, continues: bool = False) -> str: ...

    def markup(self, node: Expression, bracketed: tuple[type, ...] = ()) -> str:
        if type(node) in bracketed:
            return self.brackets(self.markup(node))
        match node:
            case Symbol(name, is_metabolite):
                return self.concentration(name) if is_metabolite else self.constant(Name.of(name))
            case Number(value):
                return self.number(str(value))
            case Add((first, *others)):
                return self.markup(first) + "".join(map(self._term, others))
            case Negate(operand):
                return self.sign("-") + self.markup(operand, (Add, Negate))
            case Multiply((first, *others)):
                return self.markup(first, (Add, Negate)) + "".join(map(self._factor, others))
            case Divide(above, below):
                return self.fraction(self.markup(above), self.markup(below))
        assert type(node) is Power
        base = self.markup(node.base, (Add, Negate, Multiply, Divide, Power))
        return self.raised(base, self.number(str(node.exponent)))

    def _term(self, term: Expression) -> str:
        return self.markup(term) if type(term) is Negate else self.sign("+") + self.markup(term)

    def _factor(self, factor: Expression, starts_row: bool = False) -> str:
        is_number = type(factor) is Number or (type(factor) is Power and type(factor.base) is Number)
        return self.sign("×" if starts_row or is_number else " ") + self.markup(factor, (Add, Negate))

    def _statement(self, symbol: Symbol, node: Expression, room: float, namer: _Namer) -> Iterator[str]:
        """The rows of `symbol = node`, followed by those of the parts that had to be named."""
        start, used = self.markup(symbol) + self.sign("="), width(symbol) + _SIGN
        if type(node) not in (Add, Multiply) or used + width(node) <= room:
            yield self.row(start + self.markup(namer.fitted(node, room - used, symbol.name)))
        else:
            is_sum, continues = type(node) is Add, False
            for position, piece in enumerate(children(node)):
                padding = _SIGN if is_sum else _SIGN + _BRACKETS
                piece = namer.fitted(piece, room - padding - (INDENT if position else used))
                starts_row = position > 0 and used + padding + width(piece) > room
                if starts_row:
                    yield self.row(start, continues)
                    start, used, continues = "", INDENT, True
                used += padding + width(piece)
                if position:
                    start += self._term(piece) if is_sum else self._factor(piece, starts_row)
                else:
                    start += self.markup(piece, (Add,))
            yield self.row(start, continues)
        named, namer.pending = namer.pending, []
        for part, definition in named:
            yield from self._statement(part, definition, room, namer)

    def _value(self, symbol: Symbol, value: float, unit: str, digits: int) -> str:
        mantissa, _, ten = f"{value:.{digits}g}".partition("e")
        text = self.markup(symbol) + self.sign("=") + self.number(mantissa)
        if ten:
            power = self.sign("-") * (int(ten) < 0) + self.number(str(abs(int(ten))))
            text += self.sign("×") + self.raised(self.number("10"), power)
        return self.row(text + (unit and self.words(f" {unit}")))

    def rows(self, source: Source, room: float, limits: bool, digits: int) -> Iterator[str]:
        """The rate, its parts, the relations, the cases at zero concentrations, and the values."""
        equation = source.equation(limits)
        namer = _Namer(equation)
        for symbol, node in ({RATE: equation.rate} | equation.parts | equation.coefficients).items():
            yield from self._statement(symbol, node, room, namer)
        if equation.relations:
            yield self.row(self.words("Fixed by thermodynamics:"))
        for symbol, node in equation.relations.items():
            yield from self._statement(symbol, node, room, namer)
        for position, limit in enumerate(equation.limits):
            absent = "".join(self.markup(symbol) + self.sign("=") for symbol in limit.absent)
            yield self.row(self.words("Otherwise, if " if position else "If ") + absent + self.number("0"))
            yield from self._statement(RATE, limit.rate, room, namer)
        if source.params:
            yield self.row(self.words("Values:"))
            for symbol, value in source.values.items():
                yield self._value(symbol, value, source.unit(symbol), digits)
