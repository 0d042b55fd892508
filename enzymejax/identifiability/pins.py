"""Holds a quantity that is not linear in theta, with one extra residual.

The best fit under a penalty on a coordinate lies on the profile at the value that the coordinate reaches,
so a pin need not be stiff. The law's curves are passed as data, and one program serves all built-in
quantities of all laws of a size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from enzymejax.identifiability.curves import SATURATED, Curves, stacked
from enzymejax.identifiability.quantities import Function, Quantity, coordinate_of


@dataclass(frozen=True)
class LawPin:
    """The residual for built-in quantities. Its fields are the padded sizes of its arguments."""

    corners: int
    terms: int
    params: int
    sums: int

    @classmethod
    def for_all(cls, quantities: Sequence[Quantity]) -> "LawPin":
        forward, reverse, *_ = quantities[0].turnovers
        curves = [c for c in (forward, reverse, *(quantity.km_curve for quantity in quantities)) if c]
        corners, terms, params = np.max([c.slopes.shape for c in curves], axis=0).tolist()
        sizes = (max(least, 1 << (size - 1).bit_length()) for size, least in ((corners, 1), (terms, 16)))
        return cls(*sizes, params=max(15, params | 7), sums=len(forward.powers))  # type: ignore[misc]

    def pack(self, quantity: Quantity, selector: int = 0) -> np.ndarray:
        """A quantity's arguments. A lane's `pin_args` are its target and weight, then these."""
        forward, reverse, *_ = quantity.turnovers
        curves = stacked(
            [
                forward.padded(self.corners, self.terms, self.params),
                (reverse or forward).padded(self.corners, self.terms, self.params),
                (quantity.km_curve or forward).padded(
                    len((quantity.km_curve or forward).sums), self.terms, self.params
                ),
            ]
        )
        count = 2 * self.corners + 1
        head = [selector, quantity.offset, quantity.forward, quantity.reverse, quantity.km_power]
        slopes = np.pad(quantity.slopes, (0, self.params - len(quantity.slopes)))
        return np.concatenate(
            [head, slopes, *(array[:count].ravel() for array in curves[:-1]), curves.powers]
        )

    def unpack(self, theta: Array, arguments: Array) -> tuple[Array, Array, Array, Curves]:
        """Theta at this size, the seven leading numbers, the slopes, and the curves."""
        count = 2 * self.corners + 1
        by_term = (count, self.terms)
        shapes = [
            (7,),
            (self.params,),
            (*by_term, self.params),
            by_term,
            by_term,
            by_term,
            (count,),
            (self.sums,),
        ]
        parts = jnp.split(arguments, np.cumsum([math.prod(shape) for shape in shapes[:-1]]))
        head, slopes, *arrays = (part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
        theta = jnp.pad(theta, (0, max(0, self.params - len(theta))))[: self.params]
        return theta, head, slopes, Curves(*arrays)

    def __call__(self, theta: Array, arguments: Array) -> Array:
        theta, (target, weight, _, offset, forward, reverse, km_power), slopes, curves = self.unpack(
            theta, arguments
        )
        terms = curves.log_terms(theta[:, None])
        rates = curves.log_rates(jnp, terms.at[-1].add(SATURATED * curves.orders[-1, :, None]))[:, 0]
        kcats = rates[:-1].reshape(2, -1).max(axis=1)
        excess = slopes @ theta + offset + forward * kcats[0] + reverse * kcats[1] - target
        excess += jnp.where(km_power < 0, rates[-1], 0)
        # Km is on target when the rate at the concentration that the target implies is half the limit.
        km_curve = Curves._make([*(array[-1:] for array in curves[:-1]), curves.powers])
        rate = km_curve.along(jnp, terms[-1:], (-km_power * excess)[None, None])[0, 0]
        return weight * jnp.where(km_power == 0, excess, 2 * (rates[-1] - math.log(2) - rate))[None]


@dataclass(frozen=True)
class FunctionPin:
    """The residual for the caller's functions, each with its `spread`. They share one program."""

    functions: tuple[tuple[Function, float], ...]
    layout: LawPin
    names: tuple[str, ...]
    units: tuple[float, ...]
    is_rate: tuple[bool, ...]
    log_kcat: float | None

    def __call__(self, theta: Array, arguments: Array) -> Array:
        theta, (target, weight, selector, *_), _, curves = self.layout.unpack(theta, arguments)
        logs = theta[: len(self.names)] + np.array(self.units)
        if self.log_kcat is not None:
            kcat = curves.log_rates(jnp, curves.log_terms(theta[:, None]))[: self.layout.corners].max()
            logs += np.array(self.is_rate) * (self.log_kcat - kcat)
        branches = [
            lambda params, function=function, spread=spread: coordinate_of(jnp, function(params), spread)
            for function, spread in self.functions
        ]
        params = dict(zip(self.names, jnp.exp(logs), strict=True))
        return weight * (lax.switch(selector.astype(int), branches, params) - target)[None]


def pins_for(
    quantities: Sequence[Quantity], everything: Sequence[Quantity]
) -> list[tuple[LawPin | FunctionPin, np.ndarray]]:
    """Each quantity's pin and arguments. The sizes suit `everything`, so that any choice shares a program."""
    layout = LawPin.for_all(everything)
    functions = tuple((q.function, q.spread) for q in quantities if q.function)
    function_pin = FunctionPin(functions, layout, *everything[0].turnovers[2:])
    return [
        (function_pin, layout.pack(q, functions.index((q.function, q.spread))))
        if q.function
        else (layout, layout.pack(q))
        for q in quantities
    ]
