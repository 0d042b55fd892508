"""A law at its limits, as arrays: the rates that define kcat, and the curves that define each Km.

NumPy evaluates them on the host and JAX inside the solver, with points along the last axis.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from enzymejax.fitting.problem import Equation, Problem
from enzymejax.laws.law import RateLaw
from enzymejax.laws.rate import Array, Points, conformations, is_numerator, log_offsets, survivors
from enzymejax.laws.saturation import ABSENT, SATURATING, saturation_limit
from enzymejax.laws.terms import DENOMINATOR_A, NUMERATOR_A, Terms

SATURATED = 400.0  # a log concentration at which a curve has reached its limit
_SEARCHED = 100.0  # half-saturation is looked for within e^100 of the measured concentrations
UNINHIBITED = ", without the substrate-inhibition terms"
_EMPTY_SUM, _NO_INACTIVE_STATE = -1e4, -1e9


class Curves(NamedTuple):
    """Rates. Term t of curve c is exp(slopes[c, t] @ theta + offsets[c, t] + orders[c, t] x).

    All run one way. x is the log concentration of the varied reactant, if any. `sums` is -1 for padding.
    """

    slopes: Array
    offsets: Array
    orders: Array
    sums: Array
    log_weight: Array
    powers: Array

    def log_terms(self, theta: Array) -> Array:
        """Curves x terms x points at x = 0, for a theta of parameters x points."""
        return self.slopes @ theta + self.offsets[..., None]

    def log_rates(self, xp: Any, log_terms: Array) -> Array:
        """Curves x points."""
        member = self.sums[..., None] == xp.arange(len(self.powers))[:, None, None, None]
        masked = xp.where(member, log_terms, _EMPTY_SUM)
        peak = masked.max(axis=2)
        log_sums = peak + xp.log(xp.exp(masked - peak[:, :, None]).sum(axis=2))
        flat = log_sums.reshape(len(self.powers), -1)
        log_weight = xp.broadcast_to(self.log_weight[:, None], peak.shape[1:]).ravel()
        # A saturating inhibitor can switch the enzyme off. Its rate would underflow, so this stays in logs.
        parts = conformations(xp, xp.ones_like(flat), flat, self.powers, log_weight)
        return reduce(xp.logaddexp, (log_scale for _, log_scale in parts)).reshape(peak.shape[1:])

    def along(self, xp: Any, log_terms: Array, x: Array) -> Array:
        """One curve's log rates at x, which is concentrations x points."""
        return self.log_rates(xp, log_terms + self.orders[..., None] * x[:, None])

    def fastest(self, theta: np.ndarray) -> np.ndarray:
        """The highest log rate among the curves."""
        return self.log_rates(np, self.log_terms(theta)).max(axis=0)

    def limit(self, log_terms: np.ndarray) -> np.ndarray:
        """One curve's log rate at saturation, as a row."""
        return self.along(np, log_terms, np.full((1, log_terms.shape[-1]), SATURATED))

    def half_saturation(self, theta: np.ndarray) -> np.ndarray:
        """The lowest x at which one curve reaches half its limit."""
        terms, points = self.log_terms(theta), np.arange(theta.shape[1])
        half = self.limit(terms) - math.log(2)
        low, width = np.full(len(points), -_SEARCHED), 2 * _SEARCHED
        for steps in (32, 8, 8, 8, 8, 8, 8):
            width /= steps
            excess = self.along(np, terms, low + width * np.arange(steps + 1)[:, None]) - half
            before = np.where(excess.max(axis=0) < 0, steps - 1, (excess[1:] >= 0).argmax(axis=0))
            low = low + width * before
        below, above = excess[before, points], excess[before + 1, points]
        return low + width * np.nan_to_num(below / (below - above)).clip(0, 1)

    def is_hyperbola(self) -> bool:
        """Whether one curve has the Michaelis-Menten shape."""
        terms = self.log_terms(np.sin(np.arange(1.0, self.slopes.shape[-1] + 1) ** 2)[:, None])
        x = np.array([[SATURATED], [-20], [-5], [0], [5], [20]])
        limit, *rates = np.exp(-self.along(np, terms, x)[:, 0])
        slopes = (np.array(rates) - limit) * np.exp(x[1:, 0])  # of the double-reciprocal plot
        return bool(np.allclose(slopes[:-1], slopes[0], rtol=1e-7, atol=0))

    def padded(self, n_curves: int, n_terms: int, n_params: int) -> "Curves":
        """The same rates in larger arrays. Added curves repeat the last one."""

        def grown(array: np.ndarray, *sizes: int, fill: float = 0) -> np.ndarray:
            larger = np.full((n_curves, *sizes), fill, dtype=float)
            larger[:, *map(slice, array.shape[1:])] = array[np.arange(n_curves).clip(max=len(array) - 1)]
            return larger

        return Curves(
            grown(self.slopes, n_terms, n_params),
            grown(self.offsets, n_terms),
            grown(self.orders, n_terms),
            grown(self.sums, n_terms, fill=-1),
            grown(self.log_weight),
            self.powers,
        )


def stacked(parts: Sequence[Curves]) -> Curves:
    """Several sets of one law's curves as one."""
    n_terms, n_params = np.max([part.slopes.shape[1:] for part in parts], axis=0)
    padded = [part.padded(len(part.sums), n_terms, n_params)[:-1] for part in parts]
    return Curves._make([*map(np.concatenate, zip(*padded, strict=True)), parts[0].powers])


class Limits:
    """Builds the curves of a law, in the solver's units."""

    def __init__(self, law: RateLaw, problem: Problem, equation: Equation) -> None:
        self.law, self.reaction, self.units = law, law.reaction, equation.units
        self.typical = problem.log_units[:-1]

    def _curve(
        self, terms: Terms, orders: np.ndarray, reverse: bool, logs: np.ndarray, varied: np.ndarray
    ) -> Curves:
        points = Points.of(self.reaction, logs[:, None], orders[:, None])
        kept = survivors(np, terms.exponents, terms.sums, terms.powers, points)
        driven = is_numerator(terms.sums)[terms.slot]
        monomials = terms.exponents[terms.slot] + driven[:, None] * points.sides[int(reverse)]
        offsets = log_offsets(terms, self.reaction) + terms.slopes @ self.units + monomials @ logs
        offsets = offsets + driven * (math.log(points.reverse) if reverse else 0)
        live = (kept.backward if reverse else kept.forward)[terms.slot, 0]
        powers = self.law.terms.powers
        log_weight = kept.log_weight if len(terms.powers) == len(powers) else np.array([_NO_INACTIVE_STATE])
        by_term = (terms.slopes, offsets, monomials @ varied, terms.sums[terms.slot])
        return Curves._make([*(array[None, live] for array in by_term), log_weight, powers])

    def turnover(self, reverse: bool = False) -> Curves | None:
        """The curves whose fastest is `RateLaw.kcat`; None if there is no limit."""
        limit = saturation_limit(self.reaction, self.law.mechanism, reverse)
        if limit is None:
            return None
        zeros = np.zeros(len(self.typical))
        corners = [self._curve(limit.terms, orders, reverse, zeros, zeros) for orders in limit.orders.T]
        return stacked([corner for corner in corners if is_numerator(corner.sums).any()])

    def reference(self) -> Curves:
        """The curves whose fastest is the rate that `scale_k_to_kcat` sets."""
        orders = ABSENT * np.isin(self.reaction.metabolites, self.reaction.products)
        zeros = np.zeros(len(orders))
        return self.turnover() or self._curve(self.law.terms, orders, False, self.typical, zeros)

    def saturation_curve(self, reactant: str) -> tuple[Curves, str] | None:
        """The curve whose half-saturation is a reactant's Km, and what that means; None if it has no Km."""
        reverse = reactant in self.reaction.products
        limit = saturation_limit(self.reaction, self.law.mechanism, reverse)
        if limit is None:
            return None
        varied = np.array([name == reactant for name in self.reaction.metabolites], dtype=float)
        for corner in sorted(limit.orders.T, key=lambda orders: (orders < 0).sum()):
            for terms in (self.law.terms, _uninhibited(self.law.terms, corner)):
                curve = self._curve(terms, corner * (1 - varied), reverse, self.typical * varied, varied)
                if _saturates(curve):
                    return curve, _meaning(curve, terms is self.law.terms, (corner < SATURATING).any())
        return None


def _uninhibited(terms: Terms, corner: np.ndarray) -> Terms:
    """Conformation A without the denominator terms that outgrow the numerator."""
    present = ~terms.exponents[:, corner > 0].any(axis=1)
    balancing = terms.exponents[present & (terms.sums == NUMERATOR_A)] + (corner == SATURATING)
    within = (terms.exponents[:, None] <= balancing).all(axis=2).any(axis=1)
    keep = (terms.sums == NUMERATOR_A) | ((terms.sums == DENOMINATOR_A) & within)
    return terms.restricted(keep)._replace(powers=np.zeros(2, dtype=int))


def _saturates(curve: Curves) -> bool:
    """Whether a curve rises from nothing to a limit above zero."""
    if not (is_numerator(curve.sums).any() and DENOMINATOR_A in curve.sums):
        return False
    x = np.array([[-_SEARCHED], [SATURATED / 2], [SATURATED]])
    with np.errstate(all="ignore"):
        start, high, limit = curve.along(np, curve.log_terms(np.zeros((curve.slopes.shape[-1], 1))), x)[:, 0]
        return bool(abs(high - limit) < 1e-6 and max(start + 10, _EMPTY_SUM / 2) < limit)


def _meaning(curve: Curves, is_whole_law: bool, is_activated: bool) -> str:
    with np.errstate(all="ignore"):
        shape = "" if curve.is_hyperbola() else " (K0.5: the curve is not a hyperbola)"
    conditions = UNINHIBITED * (not is_whole_law)
    return f"concentration for half the limiting rate{shape}{conditions}" + ", activated" * bool(is_activated)
