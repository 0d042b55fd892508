"""The rate function, for NumPy and JAX alike. The public law and the solver both evaluate this.

Slots run along the first axis and points along the last.

Limits are taken exactly. Each concentration is c * eps^order as eps goes to zero: order 1 for an absent
ligand, negative for a saturating one. Each sum then keeps its terms of lowest order.
"""

import math
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from enzymejax.laws.king_altman import sides
from enzymejax.laws.terms import DENOMINATOR_A, DENOMINATOR_I, NUMERATOR_A, NUMERATOR_I, Terms
from enzymejax.model.reaction import Reaction

Array = Any  # a NumPy or JAX array, as `xp` is

_NO_TERM = 1e6
_LOG_EPSILON = -1e4


class Points(NamedTuple):
    """Where a law is evaluated.

    Attributes
    ----------
    logs, orders : metabolites x points, ln(c) and the order in eps.
    sides : 2 x metabolites, marking the substrates and the products.
    reverse : 1 / Keq, or 0 if irreversible.
    """

    logs: Array
    orders: Array
    sides: Array
    reverse: Array

    @classmethod
    def of(cls, reaction: Reaction, logs: Array, orders: Array) -> "Points":
        # Without a reverse reaction the products' side weighs nothing, so it repeats the substrates'.
        products = reaction.products if reaction.Keq else reaction.substrates
        marks = sides(reaction.metabolites, reaction.substrates, products)
        return cls(logs, orders, marks, 1 / reaction.Keq if reaction.Keq else 0.0)


class Table(NamedTuple):
    """The parameter-free part of a law: slot s at point r is factors[s, r] * exp(logs[s, r]).

    A numerator's factors hold the drive. `log_weight` is what the limit adds to ln(w), and `unbounded`
    marks the points at which a numerator outgrows its denominator.
    """

    logs: Array
    factors: Array
    log_weight: Array
    unbounded: Array


class Survivors(NamedTuple):
    """Slots x points: which slots a limit keeps. A numerator's answer can differ between the directions."""

    forward: Array
    backward: Array
    log_weight: Array
    unbounded: Array


def is_numerator(sums: Array) -> Array:
    return (sums == NUMERATOR_A) | (sums == NUMERATOR_I)


def survivors(
    xp: Any, exponents: Array, sums: Array, powers: Array, points: Points, epsilons: Array | None = None
) -> Survivors:
    """Take the limit, which depends only on `points.orders`.

    `epsilons`, metabolites x points, holds the concentrations that are zero. They add nothing to the
    value, but give it the right first derivative in them.
    """
    member = sums == xp.arange(len(powers))[:, None]
    orders = exponents @ points.orders
    lowest = xp.where(member[:, :, None], orders, _NO_TERM).min(axis=1)
    driven = is_numerator(sums)
    excess = orders - lowest[sums + driven]  # a numerator is measured against the denominator after it
    forward, backward = (exponents + driven[:, None] * side for side in points.sides)
    ahead, behind = (excess + driven[:, None] * side for side in points.sides @ points.orders)

    def kept(order: Array, monomials: Array) -> Array:
        return order == 0 if epsilons is None else (order == 0) + (order == 1) * (monomials @ epsilons)

    log_weight = _LOG_EPSILON * (powers @ xp.where(lowest < _NO_TERM, lowest, 0))
    unbounded = (xp.minimum(ahead, behind) < 0).any(axis=0)
    return Survivors(kept(ahead, forward), kept(behind, backward), log_weight, unbounded)


def drive_factors(xp: Any, sums: Array, forward: Array, backward: Array, points: Points) -> Array:
    """Slots x points: the drive for a surviving numerator slot, 1 for another survivor, else 0."""
    substrates, products = xp.exp(points.sides @ points.logs)
    drive = substrates * forward - points.reverse * products * backward
    return xp.where(is_numerator(sums)[:, None], drive, forward)


def tabulate(
    xp: Any, exponents: Array, sums: Array, powers: Array, points: Points, epsilons: Array | None = None
) -> Table:
    """Evaluate the monomials. See `survivors` for `epsilons`."""
    kept = survivors(xp, exponents, sums, powers, points, epsilons)
    factors = drive_factors(xp, sums, kept.forward, kept.backward, points)
    return Table(exponents @ points.logs, factors, kept.log_weight, kept.unbounded)


def conformations(
    xp: Any, sums: Array, log_scales: Array, powers: Array, log_weight: Array
) -> list[tuple[Array, Array]]:
    """Each conformation's part of the rate, as (ratio, log scale). Sum k is sums[k] * exp(log_scales[k])."""

    def part(numerator: int, denominator: int, log_share: Array) -> tuple[Array, Array]:
        log_scale = log_scales[numerator] - log_scales[denominator] + log_share
        return sums[numerator] / sums[denominator], log_scale

    if len(powers) == 2:
        return [part(NUMERATOR_A, DENOMINATOR_A, 0.0)]
    log_w = log_weight + powers @ (xp.log(xp.where(powers[:, None] == 0, 1.0, sums)) + log_scales)
    log_total = xp.logaddexp(0.0, log_w)
    return [part(NUMERATOR_A, DENOMINATOR_A, -log_total), part(NUMERATOR_I, DENOMINATOR_I, log_w - log_total)]


def blend(xp: Any, sums: Array, log_scales: Array, powers: Array, log_weight: Array) -> Array:
    """The rate from its sums."""
    parts = conformations(xp, sums, log_scales, powers, log_weight)
    return reduce(add, (ratio * xp.exp(log_scale) for ratio, log_scale in parts))


def log_offsets(terms: Terms, reaction: Reaction) -> np.ndarray:
    """The logarithm of each term's parameter-free factor."""
    return np.log(terms.factor) + terms.keq_power * math.log(reaction.Keq or 1)


def rate(xp: Any, reaction: Reaction, terms: Terms, theta: Array, table: Table) -> Array:
    """The rate at each point, safe from overflow. `theta` is parameters x points, or parameters x 1."""
    slot, sums, powers = terms.slot, terms.sums, terms.powers
    log_terms = terms.slopes @ theta + log_offsets(terms, reaction)[:, None]
    in_slot = (slot == xp.arange(len(sums))[:, None])[:, :, None]
    peak = xp.where(in_slot, log_terms, -xp.inf).max(axis=1)
    logs = table.logs + peak + xp.log(in_slot[:, :, 0].astype(peak.dtype) @ xp.exp(log_terms - peak[slot]))
    member = sums == xp.arange(len(powers))[:, None]
    live = member[:, :, None] & (table.factors != 0)
    # A sum that vanishes at a point still needs a scale there, for its derivative.
    scales = xp.where(live | (member[:, :, None] & ~live.any(axis=1, keepdims=True)), logs, -_NO_TERM).max(
        axis=1
    )
    # Slots that are dropped may dwarf the others. The cap keeps 0 * inf out.
    cap = xp.log(xp.finfo(logs.dtype).max) / 2
    values = member.astype(logs.dtype) @ (table.factors * xp.exp(xp.minimum(logs - scales[sums], cap)))
    return blend(xp, values, scales, powers, table.log_weight)
