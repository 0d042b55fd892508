"""A small expression tree, which every printed and exported equation is made from."""

import json
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Symbol:
    """A constant, a named sub-expression or, with `is_metabolite`, a concentration."""

    name: str
    is_metabolite: bool = False


@dataclass(frozen=True, slots=True)
class Number:
    value: int


@dataclass(frozen=True, slots=True)
class Add:
    terms: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Negate:
    """Stands alone, or as a term of a sum."""

    operand: "Expression"


@dataclass(frozen=True, slots=True)
class Multiply:
    factors: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Divide:
    above: "Expression"
    below: "Expression"


@dataclass(frozen=True, slots=True)
class Power:
    """`exponent` is positive."""

    base: "Expression"
    exponent: int | Fraction


Expression = Symbol | Number | Add | Negate | Multiply | Divide | Power
ZERO, ONE = Number(0), Number(1)


def add(terms: Iterable[Expression]) -> Expression:
    """A flat sum without zeros."""
    flat = [part for term in terms if term != ZERO for part in (term.terms if type(term) is Add else [term])]
    return Add(tuple(flat)) if len(flat) > 1 else flat[0] if flat else ZERO


def multiply(factors: Iterable[Expression]) -> Expression:
    """A flat product without ones."""
    flat: list[Expression] = []
    for factor in factors:
        if type(factor) is Multiply:
            flat += factor.factors
        elif type(factor) is not Number or factor.value > 1:
            flat.append(factor)
        elif factor == ZERO:
            return ZERO
    return Multiply(tuple(flat)) if len(flat) > 1 else flat[0] if flat else ONE


def divide(above: Expression, below: Expression) -> Expression:
    return above if below == ONE or above == ZERO else ONE if above == below else Divide(above, below)


def power(base: Expression, exponent: int | Fraction) -> Expression:
    return base if exponent == 1 or base == ONE else Power(base, exponent)


def ratio(powers: Iterable[tuple[Expression, int | Fraction]]) -> Expression:
    """A product of powers, with the negative ones below the line."""
    above: list[Expression] = []
    below: list[Expression] = []
    for base, exponent in powers:
        if exponent:
            (above if exponent > 0 else below).append(power(base, max(exponent, -exponent)))
    return divide(multiply(above), multiply(below))


def children(node: Expression) -> tuple[Expression, ...]:
    match node:
        case Add(parts) | Multiply(parts):
            return parts
        case Negate(part) | Power(part):
            return (part,)
        case Divide(above, below):
            return above, below
    return ()


def with_children(node: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The same node over changed children."""
    match node:
        case Add(parts) | Multiply(parts):
            return type(node)(tuple(map(change, parts)))  # type: ignore[call-arg, arg-type]
        case Negate(part):
            return Negate(change(part))
        case Power(base, exponent):
            return Power(change(base), exponent)
        case Divide(above, below):
            return Divide(change(above), change(below))
    return node


def symbols(node: Expression) -> Iterator[Symbol]:
    """Every symbol from left to right, with repeats."""
    stack = [node]
    while stack:
        if type(node := stack.pop()) is Symbol:
            yield node
        else:
            stack += reversed(children(node))


def infix(node: Expression, write: Callable[[Symbol], str], raised: str = "^") -> str:
    """One line of text with the usual precedence, which is also Python if `raised` is `**`."""

    def text(node: Expression, bracketed: tuple[type, ...] = ()) -> str:
        if type(node) is Symbol:
            return write(node)
        if type(node) in bracketed:
            return f"({text(node)})"
        match node:
            case Multiply(factors):
                return "*".join([text(factor, (Add, Negate)) for factor in factors])
            case Divide(above, below):
                bar = " / " if type(below) is Add else "/"
                return text(above, (Add,)) + bar + text(below, (Add, Negate, Multiply, Divide))
            case Add((first, *others)):
                signed = [f" - {text(t)[1:]}" if type(t) is Negate else f" + {text(t)}" for t in others]
                return text(first) + "".join(signed)
            case Negate(operand):
                return "-" + text(operand, (Add, Negate))
            case Power(base, exponent):
                count = str(exponent) if exponent.denominator == 1 else f"({exponent})"
                return text(base, (Add, Negate, Multiply, Divide, Power)) + raised + count
        return str(node.value)  # type: ignore[union-attr]

    return text(node)


def plain_symbol(symbol: Symbol, taken: Container[str]) -> str:
    """A symbol in plain text. A metabolite that is not a word, or whose name is `taken`, is quoted."""
    if symbol.is_metabolite and (symbol.name in taken or not symbol.name.isidentifier()):
        return json.dumps(symbol.name, ensure_ascii=False)
    return symbol.name
