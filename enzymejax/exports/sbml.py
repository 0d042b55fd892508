"""A rate law as a model of one reaction in SBML Level 3 Version 2."""

import math
from collections.abc import Mapping
from fractions import Fraction
from html import escape
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from enzymejax.data.units import concentration_unit as known_unit
from enzymejax.data.units import convert, is_molar
from enzymejax.errors import InputError, did_you_mean
from enzymejax.exports.source import Fitted, Params, Source, identifiers, source_of
from enzymejax.laws.expression import (
    ZERO,
    Add,
    Divide,
    Expression,
    Multiply,
    Negate,
    Number,
    Power,
    Symbol,
    children,
    with_children,
)
from enzymejax.laws.law import RateLaw

ENZYME, COMPARTMENT = Symbol("enzyme"), Symbol("compartment")
# Besides the model's own names, words that simulators' formula parsers know.
_RESERVED = ("model", "reaction", "time", "pi", "exponentiale", "avogadro", "true", "false", "inf", "nan")
_SECONDS = {"s": 1, "min": 60, "h": 3600}

Dimension = tuple[int | Fraction, int | Fraction]  # the powers of concentration and of the rate's unit


class _Units(NamedTuple):
    """The model's units; None where they are not known.

    Attributes
    ----------
    molar, seconds : the units of concentration in M, and of time in s.
    per_volume : whether the law's rate is a concentration per time, and not a turnover.
    factor : what takes the law's rate to these units.
    """

    molar: float | None = None
    seconds: int | None = None
    per_volume: bool = False
    factor: float = 1.0


def _ratio(source: str | None, target: str) -> float | None:
    try:
        return float(convert(np.ones(1), source, target, "")[0]) if source else None
    except InputError:
        return None


def _units(source: Source) -> _Units:
    molar = _ratio(source.concentration_unit, "M")
    for per_volume, amount in ((False, "1"), *[(True, source.concentration_unit)] * bool(molar)):
        for time, seconds in _SECONDS.items():
            factor = _ratio(source.rate_unit, f"{amount}/{time}")
            if factor and round(math.log10(factor), 9).is_integer():
                return _Units(molar, seconds, per_volume, factor)
    return _Units(molar)


def _dimension(node: Expression, known: Mapping[Symbol, Dimension]) -> Dimension:
    if type(node) is Symbol:
        return known[node]
    parts = children(node)[:1] if type(node) is Add else children(node)
    weights = (
        [node.exponent] if type(node) is Power else [1, -1] if type(node) is Divide else [1] * len(parts)
    )
    found = [(weight, _dimension(part, known)) for weight, part in zip(weights, parts, strict=True)]
    return sum(weight * d[0] for weight, d in found), sum(weight * d[1] for weight, d in found)


class _Builder:
    def __init__(self, libsbml: Any, source: Source) -> None:
        self.sbml, self.source, self.units = libsbml, source, _units(source)
        self.equation = source.equation(limits=True)
        self.document = libsbml.SBMLDocument(3, 2)
        self.model = self.document.createModel("model")
        reaction = source.law.reaction
        present = {*reaction.reactants, *source.law.metabolites}
        self.species = [Symbol(name, True) for name in reaction.metabolites if name in present]
        self.derived = self.equation.coefficients | self.equation.relations
        self.ids = identifiers([ENZYME, COMPARTMENT, *source.values, *self.species, *self.derived], _RESERVED)

    def _define_unit(self, name: str, *parts: tuple[str, float, float]) -> str:
        """A product of (kind, size, power), defined on first use."""
        if self.model.getUnitDefinition(name) is None:
            definition = self.model.createUnitDefinition()
            definition.setId(name)
            for kind, size, exponent in (part for part in parts if part[2]):
                unit, ten = definition.createUnit(), round(math.log10(size), 9)
                unit.setKind(self.sbml.UnitKind_forName(kind))
                unit.setExponent(float(exponent))
                unit.setScale(int(ten) if ten.is_integer() else 0)
                unit.setMultiplier(1.0 if ten.is_integer() else float(size))
        return name

    def unit(self, dimension: Dimension) -> str:
        """The identifier of a unit; empty if it is not known."""
        molar, seconds, per_volume, _ = self.units
        amount, per_time = dimension[0] + per_volume * dimension[1], dimension[1]
        if (amount and not molar) or (per_time and not seconds):
            return ""
        words = [
            f"{'per_' * (power < 0)}{word}{str(abs(power)).replace('/', 'over') * (abs(power) != 1)}"
            for word, power in (("concentration", amount), ("time", -per_time))
            if power
        ]
        parts = ("mole", molar or 1, amount), ("litre", 1, -amount), ("second", seconds or 1, -per_time)
        return self._define_unit("_".join(words), *parts) if words else "dimensionless"  # type: ignore[arg-type]

    def _apply(self, kind: int, *arguments: Any) -> Any:
        node = self.sbml.ASTNode(kind)
        for argument in arguments:
            node.addChild(argument)
        return node

    def _number(self, value: int | Fraction, unit: str = "dimensionless") -> Any:
        node = self.sbml.ASTNode()
        node.setValue(*((int(value),) if value.denominator == 1 else (value.numerator, value.denominator)))
        if unit:
            node.setUnits(unit)
        return node

    def math(self, node: Expression) -> Any:
        """An expression for libSBML. Parts with concentrations may be 0/0, so they are written out."""
        sbml = self.sbml
        match node:
            case Symbol() if node in self.equation.parts:
                return self.math(self.equation.parts[node])
            case Symbol():
                name = sbml.ASTNode(sbml.AST_NAME)
                name.setName(self.ids[node])
                return name
            case Number(value):
                return self._number(value)
            case Power(base, exponent):
                return self._apply(sbml.AST_FUNCTION_POWER, self.math(base), self._number(exponent))
        kinds = {
            Add: sbml.AST_PLUS,
            Negate: sbml.AST_MINUS,
            Multiply: sbml.AST_TIMES,
            Divide: sbml.AST_DIVIDE,
        }
        return self._apply(kinds[type(node)], *map(self.math, children(node)))

    def _identify(self, element: Any, symbol: Symbol) -> Any:
        element.setId(self.ids[symbol])
        element.setName(symbol.name.replace("&", "&amp;"))  # libSBML passes entities through
        return element

    def _parameter(self, symbol: Symbol, dimension: Dimension, value: float | None) -> None:
        parameter = self._identify(self.model.createParameter(), symbol)
        parameter.setConstant(value is not None)
        if value is not None:
            parameter.setValue(value)
        if unit := self.unit(dimension):
            parameter.setUnits(unit)

    def add_species(self, concentrations: Mapping[str, float]) -> None:
        model, (molar, seconds, _, _) = self.model, self.units
        model.setVolumeUnits("litre")
        if molar:
            model.setSubstanceUnits(self._define_unit("substance", ("mole", molar, 1)))
            model.setExtentUnits("substance")
        if seconds:
            model.setTimeUnits(self._define_unit("time", ("second", seconds, 1)))
        compartment = self._identify(model.createCompartment(), COMPARTMENT)
        compartment.initDefaults()
        compartment.setSize(1.0)
        for symbol in self.species:
            species = self._identify(model.createSpecies(), symbol)
            species.setCompartment(self.ids[COMPARTMENT])
            species.setInitialConcentration(float(concentrations.get(symbol.name, 0.0)))
            species.setHasOnlySubstanceUnits(False)
            species.setBoundaryCondition(False)
            species.setConstant(False)

    def add_constants(self, enzyme: float) -> None:
        """The parameters, and a rule for each constant that follows from them."""
        dimensions: dict[Symbol, Dimension] = dict(self.source.dimensions)
        self._parameter(ENZYME, (0 if self.units.per_volume else 1, 0), float(enzyme))
        for symbol, value in self.source.values.items():
            self._parameter(symbol, dimensions[symbol], value * self.units.factor ** dimensions[symbol][1])
        for symbol, node in reversed(self.derived.items()):
            dimensions[symbol] = _dimension(node, dimensions)
            self._parameter(symbol, dimensions[symbol], None)
            rule = self.model.createAssignmentRule()
            rule.setVariable(self.ids[symbol])
            rule.setMath(self.math(node))

    def _written_out(self, node: Expression) -> Expression:
        """In the parameters alone: libRoadRunner cannot compile two branches that use one assignment rule."""
        if type(node) is Symbol and node in self.derived:
            return self._written_out(self.derived[node])
        return with_children(node, self._written_out)

    def _rate(self) -> Any:
        sbml, pieces = self.sbml, []
        for limit in self.equation.limits:
            tests = [
                self._apply(sbml.AST_RELATIONAL_EQ, self.math(symbol), self._number(0, self.unit((1, 0))))
                for symbol in limit.absent
            ]
            rate = self._written_out(limit.rate)
            value = self._number(0, self.unit((0, 1))) if rate == ZERO else self.math(rate)
            pieces += [value, self._apply(sbml.AST_LOGICAL_AND, *tests) if len(tests) > 1 else tests[0]]
        regular = self.math(self.equation.rate)
        return self._apply(sbml.AST_FUNCTION_PIECEWISE, *pieces, regular) if pieces else regular

    def add_reaction(self) -> None:
        law, element = self.source.law, self.model.createReaction()
        element.setId("reaction")
        element.setReversible(law.reaction.Keq is not None)
        for symbol in self.species:
            if symbol.name in law.reaction.reactants:
                is_substrate = symbol.name in law.reaction.substrates
                reference = element.createReactant() if is_substrate else element.createProduct()
                reference.setStoichiometry(1.0)
                reference.setConstant(True)
            else:
                reference = element.createModifier()
            reference.setSpecies(self.ids[symbol])
        flux = self._apply(self.sbml.AST_TIMES, self.math(COMPARTMENT), self.math(ENZYME), self._rate())
        element.createKineticLaw().setMath(flux)

        if self.units.per_volume:
            meaning = "the amount of enzyme relative to the assay's"
        elif self.units.seconds:
            meaning = "the concentration of catalytic sites"
        else:
            unit = self.source.rate_unit or "an unstated unit"
            meaning = f"the factor that turns the law's rate, in {unit}, into concentration per time"
        notes = [f"Mechanism: {law.mechanism}", f"The parameter enzyme is {meaning}."]
        paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
        element.setNotes(f'<body xmlns="http://www.w3.org/1999/xhtml">{paragraphs}</body>')


def to_sbml(
    fit: Fitted | RateLaw,
    params: Params | None = None,
    *,
    enzyme: float = 1.0,
    concentrations: Mapping[str, float] | None = None,
    concentration_unit: str | None = None,
    rate_unit: str | None = None,
) -> str:
    """The XML of a model in which one reaction runs at `compartment * enzyme * v` in one litre.

    Parameters
    ----------
    fit, params
        A fit, or a law with its parameters.
    enzyme
        The concentration of catalytic sites, if the law's rate is a turnover. Otherwise it is a plain
        factor, such as the Vmax of a fit to relative rates.
    concentrations
        Initial concentrations by name; zero for the others.
    concentration_unit, rate_unit
        The units that the parameters are in, where no data state them.
    """
    try:
        import libsbml
    except ImportError:
        raise InputError(
            "SBML export needs python-libsbml. Install it with: pip install python-libsbml"
        ) from None
    source = source_of(fit, params)
    if not source.params:
        raise InputError("An SBML model needs values. Export a fit, or pass params with the law.")
    for key, given in (("concentration_unit", concentration_unit), ("rate_unit", rate_unit)):
        if given and (stated := getattr(source, key)) and _ratio(given, stated) != 1:
            raise InputError(
                f"The law is already in {stated}, and {key}={given!r} converts nothing. Leave it out."
            )
    source = source._replace(
        concentration_unit=concentration_unit or source.concentration_unit,
        rate_unit=rate_unit or source.rate_unit,
    )
    reaction, unit = source.law.reaction, known_unit(source.concentration_unit or "")
    if unit and not is_molar(unit) and max(len(reaction.substrates), len(reaction.products)) > 1:
        raise InputError(
            f"An SBML reaction changes all its species by the same amount, which is wrong in {unit}. "
            "Fit molar concentrations, or use another export."
        )
    concentrations, known = dict(concentrations or {}), reaction.metabolites
    for name in concentrations.keys() - set(known):
        raise InputError(f"Unknown metabolite {name!r} in concentrations. {did_you_mean(name, known)}")
    for name, value in (("enzyme", enzyme), *concentrations.items()):
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise InputError(f"{name} must be a finite number that is not negative, not {value!r}.")

    builder = _Builder(libsbml, source)
    builder.add_species(concentrations)
    builder.add_constants(enzyme)
    builder.add_reaction()
    return libsbml.writeSBMLToString(builder.document)
