"""What every export starts from: a law, its values and units, and names that code can use."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from enzymejax.data.units import unit_text
from enzymejax.errors import InputError
from enzymejax.laws.equation import Equation, write_equation
from enzymejax.laws.expression import Symbol
from enzymejax.laws.law import RateLaw
from enzymejax.laws.names import unused_name
from enzymejax.laws.polynomials import KEQ

Params = Mapping[str, Any]


class Fitted(Protocol):
    """A `Fit`, or anything else with a law and its parameters."""

    @property
    def law(self) -> RateLaw: ...

    @property
    def params(self) -> Params: ...


class Source(NamedTuple):
    """A law to export. `params` is empty for the symbolic law, and a unit that is not known is None."""

    law: RateLaw
    params: dict[str, float]
    concentration_unit: str | None
    rate_unit: str | None

    def equation(self, limits: bool) -> Equation:
        return write_equation(self.law.reaction, self.law.mechanism, limits)

    @property
    def metabolites(self) -> list[Symbol]:
        return [Symbol(name, True) for name in self.law.metabolites]

    @property
    def values(self) -> dict[Symbol, float]:
        """The parameters, if given, and Keq."""
        Keq = self.law.reaction.Keq
        return {Symbol(name): value for name, value in self.params.items()} | ({KEQ: Keq} if Keq else {})

    @property
    def dimensions(self) -> dict[Symbol, tuple[int, int]]:
        """The powers of concentration and of the rate's unit in each constant and Keq."""
        law = self.law
        pairs = zip(law.constant_names, law.constants.all, strict=True)
        found = {Symbol(name): (c.concentration_power, int(c.is_rate)) for name, c in pairs}
        return found | {KEQ: (len(law.reaction.products) - len(law.reaction.substrates), 0)}

    def unit(self, symbol: Symbol) -> str:
        return unit_text(*self.dimensions[symbol], self.concentration_unit, self.rate_unit)


def source_of(fit: Fitted | RateLaw, params: Params | None) -> Source:
    """Check the first two arguments of an export. `params` replaces a fit's own."""
    law = getattr(fit, "law", fit)
    if not isinstance(law, RateLaw):
        raise InputError(f"Export a Fit, such as result.fit, or a RateLaw, not a {type(fit).__name__}.")
    if params is None and (error := getattr(fit, "error", None)):
        raise InputError(f"The fit failed, so it has no constants to export: {error}")
    params = getattr(fit, "params", None) if params is None else params
    data = getattr(fit, "data", None)
    is_relative = getattr(fit, "scale_k_to_kcat", None) is not None  # then the rates' unit is lost
    return Source(
        law,
        {} if params is None else {name: _value(params, name) for name in law.parameter_names},
        getattr(data, "concentration_unit", None) or law.reaction.Keq_unit,
        None if is_relative else getattr(data, "rate_unit", None),
    )


def _value(params: Params, name: str) -> float:
    try:
        if 0 < (value := float(params[name])) < math.inf:
            return value
    except KeyError:
        raise InputError(f"The parameter {name!r} is missing.") from None
    except (TypeError, ValueError):
        pass
    raise InputError(f"The parameter {name} must be one positive, finite number, not {params[name]!r}.")


def greek_name(letter: str) -> str:
    """`alpha` for α and `Delta` for Δ; empty for anything but a plain Greek letter."""
    match = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, ""))
    name = match[2].lower().replace("lamda", "lambda") if match else ""
    return name.title() if match and match[1] == "CAPITAL" else name


def identifiers(symbols: Iterable[Symbol], reserved: Iterable[str]) -> dict[Symbol, str]:
    """Distinct ASCII identifiers. Names that are already fit stay, the earlier ones first."""
    taken, found = set(reserved), {}
    stems = {}
    for symbol in symbols:
        letters = (greek_name(c) or c for c in unicodedata.normalize("NFKD", symbol.name))
        stem = re.sub(r"[^A-Za-z0-9_]", "_", "".join(c for c in letters if not unicodedata.combining(c[0])))
        stems[symbol] = stem if stem[:1].isalpha() else f"x_{stem}"
    for symbol in sorted(stems, key=lambda symbol: stems[symbol] != symbol.name or symbol.name in taken):
        found[symbol] = unused_name(stems[symbol], taken)
        taken.add(found[symbol])
    return found
