"""What can be profiled, each as a function of the solver's theta.

A scan moves along a quantity's coordinate, which is its logarithm. A caller's function that can be zero or
negative uses asinh(value / spread) instead.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np

from enzymejax.data.units import unit_text
from enzymejax.errors import InputError
from enzymejax.fitting.problem import Equation
from enzymejax.fitting.result import Fit
from enzymejax.identifiability.curves import UNINHIBITED, Curves, Limits
from enzymejax.laws.rate import Array
from enzymejax.laws.saturation import saturation_limit

Function = Callable[[Mapping[str, Any]], Any]

_STEP = 1e-3  # of central differences


class Turnovers(NamedTuple):
    """What turns theta into reported constants. `log_kcat` is None with absolute rates."""

    forward: Curves
    reverse: Curves | None
    names: tuple[str, ...]
    units: tuple[float, ...]
    is_rate: tuple[bool, ...]
    log_kcat: float | None

    def params(self, thetas: np.ndarray) -> np.ndarray:
        """Points x parameters as `Fit.params` has them."""
        shift = 0 if self.log_kcat is None else self.log_kcat - self.forward.fastest(thetas.T)[:, None]
        return np.exp(thetas + self.units + np.array(self.is_rate) * shift)


@dataclass(frozen=True, eq=False)
class Quantity:
    """A coordinate: slopes @ theta + offset, plus multiples of ln kcat, ln reverse kcat and ln Km.

    A negative `km_power` is for kcat/Km, and also adds ln of the limit of `km_curve`. With `function`, the
    coordinate is that function's instead.

    Attributes
    ----------
    per_kcat : whether it is relative to kcat, whose value is a convention.
    index : which parameter it is, if it is one.
    """

    name: str
    unit: str
    kind: str
    turnovers: Turnovers
    slopes: np.ndarray
    offset: float = 0.0
    forward: float = 0.0
    reverse: float = 0.0
    km_power: float = 0.0
    km_curve: Curves | None = None
    function: Function | None = None
    spread: float = 0.0
    per_kcat: bool = False
    index: int | None = None
    meaning: str = ""

    @property
    def is_linear(self) -> bool:
        return not (self.forward or self.reverse or self.km_power or self.function)

    def coordinates(self, thetas: np.ndarray) -> np.ndarray:
        """The coordinate at each row of `thetas`."""
        with np.errstate(all="ignore"):
            if self.function:
                return coordinate_of(np, self._evaluate(self.function, thetas), self.spread)
            total = thetas @ self.slopes + self.offset
            for power, curves in (
                (self.forward, self.turnovers.forward),
                (self.reverse, self.turnovers.reverse),
            ):
                if power and curves:
                    total = total + power * curves.fastest(thetas.T)
            if self.km_curve:
                total = total + self.km_power * self.km_curve.half_saturation(thetas.T)
            if self.km_curve and self.km_power < 0:
                total = total + self.km_curve.limit(self.km_curve.log_terms(thetas.T))[0]
            return total

    def _evaluate(self, function: Function, thetas: np.ndarray) -> np.ndarray:
        names, rows = self.turnovers.names, self.turnovers.params(thetas)
        with jax.enable_x64(True):
            return np.array([float(function(dict(zip(names, row, strict=True)))) for row in rows])

    def values(self, coordinates: Array) -> np.ndarray:
        return self.spread * np.sinh(coordinates) if self.spread else np.exp(coordinates)

    def gradient(self, theta: np.ndarray) -> np.ndarray:
        """The coordinate's gradient at one theta."""
        if self.is_linear:
            return self.slopes
        steps = _STEP * np.eye(len(theta))
        ahead, behind = self.coordinates(np.vstack([theta + steps, theta - steps])).reshape(2, -1)
        return (ahead - behind) / (2 * _STEP)

    def simplified(self, probes: np.ndarray) -> "Quantity":
        """The same quantity in linear form, if it is linear over `probes`, whose first row is the optimum."""
        if self.is_linear:
            return self
        if self.function:
            self = self._with_spread(self.function, probes)
        moves, coordinates = probes - probes[0], self.coordinates(probes)
        if not np.isfinite(coordinates).all():
            return self
        slopes = np.linalg.lstsq(moves, coordinates - coordinates[0])[0].round(10)
        if np.abs(moves @ slopes + coordinates[0] - coordinates).max() > 1e-8:
            return self
        offset = coordinates[0] - probes[0] @ slopes
        linear: dict[str, Any] = {
            "forward": 0,
            "reverse": 0,
            "km_power": 0,
            "km_curve": None,
            "function": None,
        }
        return replace(self, slopes=slopes, offset=offset, **linear)

    def _with_spread(self, function: Function, probes: np.ndarray) -> "Quantity":
        with np.errstate(all="ignore"):
            values = self._evaluate(function, probes)
        if not (values <= 0).any():
            return self
        changes = np.abs(values - values[0])
        changes = changes[changes > 0]
        return replace(self, spread=float(np.quantile(changes, 0.1, method="lower")) if len(changes) else 1.0)


def coordinate_of(xp: Any, values: Array, spread: float) -> Array:
    return xp.arcsinh(values / spread) if spread else xp.log(values)


def list_quantities(fit: Fit, equation: Equation, functions: Mapping[str, Function]) -> list[Quantity]:
    """The parameters first, then the published quantities, the derived constants and `functions`."""
    law, constants, data, kcat = fit.law, fit.law.constants, fit.data, fit.scale_k_to_kcat
    limits, zeros = Limits(law, fit.problem, equation), np.zeros(law.n_params)
    turnovers = Turnovers(
        limits.reference(),
        limits.turnover(reverse=True),
        law.parameter_names,
        tuple(equation.units.tolist()),
        tuple(equation.is_rate.tolist()),
        None if kcat is None else math.log(kcat),
    )

    def quantity(
        name: str, kind: str, powers: tuple[int, int], *, measured: bool = False, **parts: Any
    ) -> Quantity:
        """`powers` are those of concentration and of rate in its unit."""
        per_kcat = bool(kcat and powers[1] and not measured)
        unit = unit_text(powers[0], 0 if per_kcat else powers[1], data.concentration_unit, data.rate_unit)
        made = Quantity(name, unit, kind, turnovers, parts.pop("slopes", zeros), **parts)
        if kcat and per_kcat:
            return replace(made, forward=made.forward - 1, offset=made.offset + math.log(kcat), per_kcat=True)
        return made

    def constant(at: int) -> Quantity:
        about, slopes, is_free = constants.all[at], constants.slopes[at], at in constants.free
        return quantity(
            law.constant_names[at],
            "parameter" if is_free else "derived",
            (about.concentration_power, int(about.is_rate)),
            slopes=slopes,
            offset=slopes @ equation.units + constants.keq_power[at] * math.log(law.reaction.Keq or 1),
            index=constants.free.index(at) if is_free else None,
        )

    found = [
        *map(constant, constants.free),
        *_published(fit, limits, turnovers, quantity),
        *(constant(at) for at in range(len(constants.all)) if at not in constants.free),
    ]
    for name, function in functions.items():
        _check_function(fit, name, function, [known.name for known in found])
        found.append(quantity(name, "function", (0, 0), function=function, per_kcat=bool(kcat)))
    return found


def _published(
    fit: Fit, limits: Limits, turnovers: Turnovers, quantity: Callable[..., Quantity]
) -> Iterator[Quantity]:
    reaction = fit.law.reaction
    has_vmax = fit.problem.relative and fit.data.n_groups == 1
    directions = [("", "forward", reaction.substrates)] if fit.law.kcat_kind else []
    directions += [("_reverse", "reverse", reaction.products)] if turnovers.reverse else []
    for suffix, direction, reactants in directions:
        tops: dict[str, dict[str, Any]] = {f"Vmax{suffix}": {"measured": True}} if has_vmax else {}
        tops[f"kcat{suffix}"] = {}
        limit = saturation_limit(reaction, fit.mechanism, direction == "reverse")
        rate = f"limiting {direction} rate"
        proviso = UNINHIBITED * bool(limit and limit.kind == "uninhibited")
        for name, parts in tops.items():
            parts[direction] = 1
            where = "on the scale of the measured rates" if "measured" in parts else "per catalytic site"
            yield quantity(name, "published", (0, 1), meaning=f"{rate} {where}{proviso}", **parts)
        for reactant in reactants:
            if found := limits.saturation_curve(reactant):
                curve, meaning = found
                unit, km = limits.typical[reaction.metabolites.index(reactant)], f"Km_{reactant}"
                yield quantity(
                    km, "published", (1, 0), offset=unit, km_power=1, km_curve=curve, meaning=meaning
                )
                ratio = {
                    "offset": -unit,
                    "km_power": -1,
                    "km_curve": curve,
                    "meaning": "specificity constant, under the conditions of Km",
                }
                yield quantity(f"kcat{suffix}/{km}", "published", (-1, 1), **ratio)
                if has_vmax:
                    ratio["meaning"] = "initial slope on the scale of the measured rates"
                    yield quantity(f"Vmax{suffix}/{km}", "published", (-1, 1), measured=True, **ratio)


def _check_function(fit: Fit, name: str, function: Function, taken: list[str]) -> None:
    if not isinstance(name, str) or not callable(function):
        raise InputError(
            "functions maps a name to a function of the parameters, as {'ratio': lambda p: ...}."
        )
    if name in taken:
        raise InputError(f"{name} is already the name of a constant. Give the function another name.")
    try:
        with jax.enable_x64(True), np.errstate(all="ignore"):
            shape = jax.eval_shape(function, fit.params).shape
            value = function({key: np.float64(x) for key, x in fit.params.items()})
    except KeyError as error:
        raise InputError(
            f"The function {name!r} asks for {error}. It gets: {', '.join(fit.params)}."
        ) from error
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"The function {name!r} must turn a mapping of the parameters into one number, using jax.numpy "
            f"rather than NumPy or math. {str(error).splitlines()[0]}"
        ) from error
    if shape or not np.isfinite(value):
        raise InputError(f"The function {name!r} must return one finite number, not {value}.")
