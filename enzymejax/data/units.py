"""Units: recognising them, converting between them and printing them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from enzymejax.errors import InputError
from enzymejax.model.reaction import Reaction

Factors = dict[str, int]  # symbol -> power

KNOWN_UNITS = "M, mM, µM, nM, pM, fM, forms such as mmol/L, or mass units such as mg/mL and ppm"

_PREFIXES = {"": 0, "m": -3, "µ": -6, "n": -9, "p": -12, "f": -15}
_BASES = {"M": {"mol": 1, "L": -1}, "mol": {"mol": 1}, "g": {"g": 1}, "L": {"L": 1}}
# Symbol -> (power of ten, dimensions). No two differ in case alone, so case can be ignored.
_SYMBOLS = {p + base: (ten, dims) for p, ten in _PREFIXES.items() for base, dims in _BASES.items()}
_SYMBOLS["dL"] = (-1, _BASES["L"])
_SECONDS = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0}
_LABELS = ("ppm", "ppb", "%")  # concentrations that convert to nothing else
_SPELLINGS = (
    {symbol.casefold(): symbol for symbol in (*_SYMBOLS, *_SECONDS, *_LABELS)}
    | {f"u{base}".casefold(): f"µ{base}" for base in _BASES}
    | {"molar": "M", "millimolar": "mM", "micromolar": "µM", "nanomolar": "nM"}
    | {"sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h"}
)


def _factors(unit: str) -> Factors:
    """The symbols of a unit with their powers. Words that are not known stay as they are."""
    text = unicodedata.normalize("NFKC", unit).replace("−", "-")
    text = re.sub(r"\bdm\^?(-?)3\b", r"L^\g<1>1", text)
    factors: Counter[str] = Counter()
    for position, part in enumerate(re.split(r"/|\bper\b", text)):
        for word in re.findall(r"[^\s·⋅*()]+", part):
            raised = re.fullmatch(r"([^\W\d]+)(?:\^|(?=-))(-?\d)", word)
            symbol, power = (raised[1], int(raised[2])) if raised else (word, 1)
            if symbol != "1":
                factors[_SPELLINGS.get(symbol.casefold(), symbol)] += -power if position else power
    return dict(factors)


def _product(*terms: tuple[Factors, int]) -> Factors:
    total: Counter[str] = Counter()
    for factors, exponent in terms:
        total.update({symbol: power * exponent for symbol, power in factors.items()})
    return {symbol: power for symbol, power in total.items() if power}


def _reduce(factors: Factors) -> tuple[int, Factors, Factors]:
    """A unit as a power of ten, its dimensions in mol, g and L, and whatever else it holds."""
    known = [(*_SYMBOLS[symbol], power) for symbol, power in factors.items() if symbol in _SYMBOLS]
    return (
        sum(ten * power for ten, _, power in known),
        _product(*((dimensions, power) for _, dimensions, power in known)),
        {symbol: power for symbol, power in factors.items() if symbol not in _SYMBOLS},
    )


def _text(factors: Factors) -> str:
    def side(sign: int) -> list[str]:
        powers = {symbol: power * sign for symbol, power in factors.items() if power * sign > 0}
        return [symbol if power == 1 else f"{symbol}^{power}" for symbol, power in powers.items()]

    above, below = " ".join(side(1)), side(-1)
    if not below:
        return above
    return f"{above or 1}/{below[0] if len(below) == 1 else '(' + ' '.join(below) + ')'}"


def _shifted(values: np.ndarray, ten: int) -> np.ndarray:
    # Positive powers of ten are exact in binary and negative ones are not.
    return values * 10.0**ten if ten >= 0 else values / 10.0**-ten


def concentration_unit(text: str) -> str | None:
    """The usual spelling of a concentration unit (`"uM"` and `"µmol/l"` give `"µM"`), or None."""
    factors = _factors(text)
    ten, dimensions, rest = _reduce(factors)
    if not rest and dimensions == _BASES["M"]:
        return next((prefix + "M" for prefix, power in _PREFIXES.items() if power == ten), _text(factors))
    if (not rest and dimensions == {"g": 1, "L": -1}) or any(factors == {label: 1} for label in _LABELS):
        return _text(factors)
    return None


def _kind(unit: str) -> tuple[Factors, Factors]:
    return _reduce(_factors(unit))[1:]


def is_molar(unit: str) -> bool:
    return _kind(unit) == _kind("M")


def same_unit(first: str, second: str) -> bool:
    """Whether two texts spell one unit."""
    return _reduce(_factors(first)) == _reduce(_factors(second))


def is_rate_unit(text: str) -> bool:
    """Whether the text is known units divided by a time, such as `"nmol/min/mg"`."""
    rest = _reduce(_factors(text))[2]
    return rest.keys() <= _SECONDS.keys() and sum(rest.values()) == -1


def convert(values: np.ndarray, source: str, target: str, what: str) -> np.ndarray:
    """Concentrations or rates in another unit. `what` names them if that cannot be done."""
    ten, dimensions, rest = _reduce(_product((_factors(source), 1), (_factors(target), -1)))
    if dimensions or not rest.keys() <= _SECONDS.keys() or sum(rest.values()):
        raise InputError(f"Cannot convert {what} from {source} to {target}. Give them in units of one kind.")
    return _shifted(values, ten) * np.prod([_SECONDS[symbol] ** power for symbol, power in rest.items()])


def per_enzyme(
    values: np.ndarray, rate_unit: str | None, enzyme_unit: str | None
) -> tuple[np.ndarray, str | None]:
    """Rates already divided by the enzyme's numbers, with the units cancelled where they can be."""
    if rate_unit is None or enzyme_unit is None:
        return values, None
    factors = _product((_factors(rate_unit), 1), (_factors(enzyme_unit), -1))
    ten, dimensions, rest = _reduce(factors)
    if dimensions:
        return values, _text(factors)
    if "g" in _kind(enzyme_unit)[0]:  # a mass for each mass of enzyme is no turnover number
        rest = {"g": 1, "g_enzyme": -1} | rest
    return _shifted(values, ten), _text(rest) or None


def common_unit(reaction: Reaction, units: Sequence[str]) -> str | None:
    """The unit for all concentrations, given those that the data state, the preferred one first.

    Keq is never converted: where it has a dimension, the data go to its unit.
    """
    declared = concentration_unit(reaction.Keq_unit) if reaction.Keq_unit is not None else None
    if reaction.Keq_unit is not None and declared is None:
        raise InputError(f"Unknown Keq_unit {reaction.Keq_unit!r}. Name a concentration unit: {KNOWN_UNITS}.")
    if not units:
        return declared
    power = len(reaction.products) - len(reaction.substrates)
    if reaction.Keq is None:
        return units[0]
    # Even a Keq without a dimension changes with the molar masses.
    if _kind(units[0]) != _kind(declared or "M"):
        stated = f"Keq_unit is {declared}" if declared else "Keq is taken to be a ratio of molar ones"
        raise InputError(
            f"The concentrations are in {units[0]}, but {stated}, and molar masses are not known. Convert "
            f"the data, or give Keq as a ratio of concentrations in {units[0]} with Keq_unit={units[0]!r}."
        )
    if power == 0:
        return units[0]
    if declared is None:
        raise InputError(
            f"Keq of {reaction} has the dimension concentration^{power}, and the data are in {units[0]}. "
            "Say which concentration unit Keq is in, for example Keq_unit='M'."
        )
    return declared


def unit_text(
    concentration_power: int, rate_power: int, concentration_unit: str | None, rate_unit: str | None
) -> str:
    """The unit of a constant, such as `"mM"` or `"1/(mM s)"`; empty if it has none or it is not known."""
    if (concentration_power and not concentration_unit) or (rate_power and not rate_unit):
        return ""
    concentration, rate = concentration_unit or "", rate_unit or ""
    if (concentration_power, rate_power) in ((1, 0), (0, 1)):
        return concentration if concentration_power else rate
    symbol = f"({concentration})" if "/" in concentration else concentration
    return _text(_product(({symbol: 1}, concentration_power), (_factors(rate), rate_power)))
