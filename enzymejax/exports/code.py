"""A rate law as a SymPy expression, and as the source of a NumPy function."""

import keyword
from typing import TYPE_CHECKING, Any

from enzymejax.errors import InputError
from enzymejax.exports.source import Fitted, Params, identifiers, source_of
from enzymejax.laws.equation import RATE
from enzymejax.laws.expression import Add, Divide, Expression, Multiply, Negate, Number, Power, Symbol, infix
from enzymejax.laws.law import RateLaw
from enzymejax.laws.polynomials import KEQ

if TYPE_CHECKING:
    import sympy

_RESERVED = (*keyword.kwlist, "np", "float")


def to_sympy(fit: Fitted | RateLaw, params: Params | None = None, *, limits: bool = True) -> "sympy.Expr":
    """The rate as one SymPy expression.

    With a fit or `params`, the only symbols are the metabolites. A bare law also has its parameters and
    `Keq`. Symbols carry their own names, except that a metabolite named like a parameter or `Keq` is put in
    square brackets. Where the formula is 0/0 at zero concentrations, the result is a `Piecewise` that holds
    the limits; `limits=False` gives the bare formula.
    """
    import sympy

    source = source_of(fit, params)
    equation = source.equation(limits)
    known: dict[Symbol, Any] = {symbol: sympy.Symbol(symbol.name) for symbol in (KEQ, *equation.parameters)}
    constants = {symbol.name for symbol in known}
    taken = constants | set(source.law.metabolites)
    for symbol in source.metabolites:
        name = symbol.name
        while name in (constants if name == symbol.name else taken):
            name = f"[{name}]"
        known[symbol] = sympy.Symbol(name)
    if source.params:
        known |= {symbol: sympy.Float(value) for symbol, value in source.values.items()}

    def convert(node: Expression) -> Any:
        match node:
            case Number(value):
                return sympy.Integer(value)
            case Add(terms):
                return sympy.Add(*map(convert, terms))
            case Negate(operand):
                return -convert(operand)
            case Multiply(factors):
                return sympy.Mul(*map(convert, factors))
            case Divide(above, below):
                return convert(above) / convert(below)
            case Power(base, exponent):
                return convert(base) ** sympy.Rational(exponent)
        return known[node]

    for symbol, node in reversed(equation.needed().items()):
        known[symbol] = convert(node)
    cases = [
        (convert(limit.rate), sympy.And(*(sympy.Eq(known[symbol], 0) for symbol in limit.absent)))
        for limit in equation.limits
    ]
    return sympy.Piecewise(*cases, (convert(equation.rate), True))


def to_numpy(fit: Fitted | RateLaw, params: Params | None = None, *, name: str = "rate") -> str:
    """The source of a module with one function, which needs nothing but NumPy.

    Its arguments are the concentrations in the order of `law.metabolites` and then, by keyword, the
    parameters and `Keq`, with the fitted values as defaults. All of them broadcast. A name that Python
    cannot use is changed, and a comment gives the original.
    """
    if not (isinstance(name, str) and name.isidentifier()) or name in _RESERVED:
        raise InputError(f"{name!r} cannot name a Python function. Choose a word such as 'rate'.")
    source = source_of(fit, params)
    equation, values, law = source.equation(limits=True), source.values, source.law
    constants = list(dict.fromkeys([*equation.parameters, *values]))
    needed = equation.needed()
    names = identifiers([*constants, *source.metabolites, RATE, *needed], _RESERVED)

    def code(node: Expression) -> str:
        return infix(node, names.__getitem__, "**")

    def argument(symbol: Symbol) -> str:
        default = f"={values[symbol]!r}" if symbol in values else ""
        unit = source.concentration_unit if symbol.is_metabolite else source.unit(symbol)
        notes = ", ".join(filter(None, [repr(symbol.name) * (names[symbol] != symbol.name), unit]))
        return f"    {names[symbol]}{default}," + (notes and f"  # {_printable(notes)}")

    steps = [
        f"{names[symbol]} = {code(node)}"
        for symbol, node in reversed(({RATE: equation.rate} | needed).items())
    ]
    for limit in reversed(equation.limits):
        absent = " & ".join(f"({names[symbol]} == 0)" for symbol in limit.absent)
        steps.append(f"{names[RATE]} = np.where({absent}, {code(limit.rate)}, {names[RATE]})")
    if equation.limits or law.mechanism.is_allosteric:
        steps = [
            "# Zero concentrations and extreme weights give the rate's limit.",
            'with np.errstate(divide="ignore", invalid="ignore", over="ignore"):',
            *(f"    {step}" for step in steps),
        ]
    header = [
        str(law.reaction),
        *law.mechanism.lines(),
        *[f"Rates in {source.rate_unit}"] * bool(source.rate_unit),
    ]
    lines = [
        '"""A rate law, written by enzymejax."""',
        "",
        "import numpy as np",
        "",
        "",
        *(f"# {_printable(line)}" for line in header),
        f"def {name}(",
        *map(argument, source.metabolites),
        "    *,",
        *map(argument, constants),
        "):",
        '    """The net forward rate. Arguments are numbers or NumPy arrays, which broadcast."""',
        *(f"    {names[x]} = np.asarray({names[x]}, dtype=float)" for x in source.metabolites),
        *(f"    {step}" for step in steps),
        f"    return {names[RATE]}[()]",
    ]
    return "\n".join(lines) + "\n"


def _printable(text: str) -> str:
    """Text that cannot end a comment."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
