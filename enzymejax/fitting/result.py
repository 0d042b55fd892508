"""A fitted rate law."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from enzymejax._display import Displayed
from enzymejax.data.dataset import Dataset
from enzymejax.data.units import unit_text
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.laws.law import RateLaw
from enzymejax.laws.rate import Array
from enzymejax.model.mechanism import Mechanism


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed):
    """A rate law with the constants that fit a data set best.

    Attributes
    ----------
    params : the free constants by name, in the data's units. With relative rates, rate constants are
        scaled so that kcat equals `scale_k_to_kcat`.
    loss : the mean squared residual; infinite if the fit failed, and then `error` says why.
    rank : how many combinations of the parameters these data can determine.
    fixed, bounds : what the caller held or bounded.
    """

    law: RateLaw
    params: dict[str, float]
    loss: float
    converged: bool
    problem: Problem
    scale_k_to_kcat: float | None
    rank: int
    fixed: dict[str, float] = field(default_factory=dict)
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    error: str | None = None

    @property
    def mechanism(self) -> Mechanism:
        return self.law.mechanism

    @property
    def data(self) -> Dataset:
        """The rows that were fitted. `data.set_aside` lists the others."""
        return self.problem.data

    @property
    def noise(self) -> str:
        return self.problem.noise

    def predict(self, concentrations: Mapping[str, Any]) -> Array:
        """The law at these constants. With relative rates, a group's measurements are `scales` times it."""
        return self.law(self.params, concentrations)

    @cached_property
    def _row_scales(self) -> np.ndarray:
        if not self.problem.relative:
            return np.ones(self.data.n_rows)
        return self.problem.scales(self.predict(self.data.concentrations))

    @property
    def scales(self) -> dict[str, float]:
        """Each group's measured rate per predicted rate. With kcat scaled to 1, that is its Vmax."""
        first_rows = np.unique(self.data.groups, return_index=True)[1]
        return dict(zip(self.data.group_names, self._row_scales[first_rows].tolist(), strict=True))

    @cached_property
    def fitted(self) -> np.ndarray:
        """The fitted rate of each row of `data`, on its group's scale."""
        return self.predict(self.data.concentrations) * self._row_scales

    @property
    def residuals(self) -> np.ndarray:
        """ln(fitted / measured) for each row, or fitted - measured with additive noise."""
        return self.problem.residuals(self.fitted)

    @property
    def constants(self) -> dict[str, float]:
        """The parameters, and the constants that thermodynamics derives from them."""
        return {name: float(value) for name, value in self.law.all_constants(self.params).items()}

    @property
    def units(self) -> dict[str, str]:
        """The unit of each of `constants`; empty where the data do not state it. A relative rate has none."""
        units = self.data.concentration_unit, self.data.rate_unit
        return {
            name: unit_text(c.concentration_power, int(c.is_rate and not self.problem.relative), *units)
            for name, c in zip(self.law.constant_names, self.law.constants.all, strict=True)
        }

    def within_limits(self, params: Mapping[str, float]) -> dict[str, float]:
        """`params` with exactly the fixed values and bounds, which exp(log(value)) can miss by rounding."""
        bounded = {name: min(max(params[name], low), high) for name, (low, high) in self.bounds.items()}
        return {**params, **bounded, **self.fixed}

    def to_dict(self) -> dict[str, Any]:
        """JSON values for everything but the data."""
        return {
            "mechanism": self.mechanism.to_dict(),
            "params": self.params,
            "loss": self.loss,
            "converged": self.converged,
            "rank": self.rank,
            "noise": self.noise,
            "scale_k_to_kcat": self.scale_k_to_kcat,
            "fixed": self.fixed,
            "bounds": {
                name: [low, None if high == math.inf else high] for name, (low, high) in self.bounds.items()
            },
        }

    @classmethod
    def from_dict(cls, source: Mapping[str, Any], data: Dataset) -> "Fit":
        """The inverse of `to_dict`, given the data that were fitted."""
        kcat = source["scale_k_to_kcat"]
        return cls(
            RateLaw(data.reaction, Mechanism.from_dict(source["mechanism"])),
            dict(source["params"]),
            source["loss"],
            source["converged"],
            Problem(data, source["noise"], kcat is not None),
            kcat,
            source["rank"],
            dict(source["fixed"]),
            {
                name: (low, math.inf if high is None else high)
                for name, (low, high) in source["bounds"].items()
            },
        )

    def __repr__(self) -> str:
        if self.error:
            return f"Failed fit of {self.mechanism}: {self.error}"
        units, width = self.units, max(map(len, self.params))
        state = "" if self.converged else ", not converged"
        lines = [f"Fit of {self.data.n_rows} rows, loss {self.loss:.6g}{state}: {self.mechanism}"]
        lines += [
            f"  {name:<{width}}  {value:.5g} {units[name]}".rstrip() + " (fixed)" * (name in self.fixed)
            for name, value in self.params.items()
        ]
        if self.problem.relative:
            lines.append(
                f"Rates are relative: rate constants are scaled so that kcat = {self.scale_k_to_kcat:g}."
            )
        return "\n".join(lines)


def reference_rate(problem: Problem, law: RateLaw, params: Mapping[str, Any]) -> Array:
    """The rate that `scale_k_to_kcat` sets.

    It is kcat. A law with no limit has none, so there it is the rate without products at the data's
    geometric mean of every other metabolite.
    """
    if law.kcat_kind:
        return law.kcat(params)
    reaction = law.reaction
    typical = dict(zip(reaction.metabolites, np.exp(problem.log_units), strict=False))
    return law(params, typical | dict.fromkeys(reaction.products, 0.0))


def reported_params(
    problem: Problem, law: RateLaw, equation: Equation, theta: np.ndarray, scale_k_to_kcat: float | None
) -> dict[str, float]:
    """The constants at `theta` in the data's units, with the rate scale set by kcat or by the data."""
    names, values = law.parameter_names, np.exp(theta + equation.units)
    unscaled = dict(zip(names, values, strict=True))
    if scale_k_to_kcat is None:
        factor = problem.scales(law(unscaled, problem.data.concentrations))[0]
    else:
        factor = scale_k_to_kcat / reference_rate(problem, law, unscaled)
    return dict(zip(names, np.where(equation.is_rate, values * factor, values).tolist(), strict=True))
