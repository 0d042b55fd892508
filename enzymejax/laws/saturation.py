"""The turnover number: the limit of a law at saturating reactants."""

from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from enzymejax.laws.rate import Array, Points, Table, rate, tabulate
from enzymejax.laws.terms import DENOMINATOR_A, NUMERATOR_A, Terms, derive_terms
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction

# Orders in eps. What is absent stays absent, and a regulator saturates before the reactants do.
SATURATING, SATURATING_FIRST, ABSENT = -1.0, -(2.0**8), 2.0**16


class Limit(NamedTuple):
    """A law's terms at the corners where it is saturated.

    `kind` is `"saturating"` for the law's own limit. Where substrate inhibition makes that zero it is
    `"uninhibited"`: the textbook Vmax, from conformation A's terms that balance its numerator.
    `orders`, metabolites x corners, has each regulator absent or saturating.
    """

    kind: str
    reaction: Reaction
    terms: Terms
    orders: np.ndarray
    table: Table

    def corners(self, xp: Any, theta: Array) -> Array:
        """The speed at each corner, for the log parameters `theta`."""
        return xp.abs(rate(xp, self.reaction, self.terms, theta[:, None], self.table))

    def turnover(self, xp: Any, theta: Array) -> Array:
        """kcat: the speed at the best corner."""
        return self.corners(xp, theta).max()


def _uninhibited(terms: Terms, consumed: np.ndarray) -> Terms:
    balancing = terms.exponents[terms.sums == NUMERATOR_A] + consumed
    matches = (terms.exponents[:, None] == balancing).all(axis=2).any(axis=1)
    keep = (terms.sums == NUMERATOR_A) | ((terms.sums == DENOMINATOR_A) & matches)
    return terms.restricted(keep)._replace(powers=np.zeros(2, dtype=int))


@lru_cache(maxsize=256)
def saturation_limit(reaction: Reaction, mechanism: Mechanism, reverse: bool = False) -> Limit | None:
    """The limit at equal, saturating substrates without products (or the reverse); None if unbounded."""
    if reverse and reaction.Keq is None:
        return None
    terms = derive_terms(reaction, mechanism)
    consumed = np.isin(reaction.metabolites, reaction.products if reverse else reaction.substrates)
    modifies = terms.exponents.any(axis=0) & ~np.isin(reaction.metabolites, reaction.reactants)
    choices = [
        [SATURATING] if is_consumed else [ABSENT, SATURATING_FIRST] if is_modifier else [ABSENT]
        for is_consumed, is_modifier in zip(consumed, modifies, strict=True)
    ]
    orders = np.array(list(product(*choices))).T
    points = Points.of(reaction, np.zeros_like(orders), orders)
    for kind, candidate in (("saturating", terms), ("uninhibited", _uninhibited(terms, consumed))):
        table = tabulate(np, candidate.exponents, candidate.sums, candidate.powers, points)
        if table.unbounded.any() or DENOMINATOR_A not in candidate.sums:
            return None
        limit = Limit(kind, reaction, candidate, orders, table)
        if limit.turnover(np, np.zeros(terms.slopes.shape[1])) > 0:
            return limit
    return None
