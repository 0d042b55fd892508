"""A rate law as arrays: a few sums of positive terms, each a product of constants times a monomial."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from enzymejax.laws.constants import Constant, Constants, solve_constants
from enzymejax.laws.king_altman import FREE, steady_state
from enzymejax.model.mechanism import EQUAL, Mechanism
from enzymejax.model.reaction import Reaction

# The sums of a law, in order. A plain law has the first two. Regulatory sites follow FREE_I.
NUMERATOR_A, DENOMINATOR_A, NUMERATOR_I, DENOMINATOR_I, FREE_A, FREE_I = range(6)
_SUMS_OF = (np.array([NUMERATOR_A, DENOMINATOR_A, FREE_A]), np.array([NUMERATOR_I, DENOMINATOR_I, FREE_I]))


class Terms(NamedTuple):
    """The arrays of one law.

    With theta the logarithms of the parameters, term t is

        exp(slopes[t] @ theta) * factor[t] * Keq^keq_power[t] * prod(concentrations^exponents[slot[t]])

    and belongs to the sum `sums[slot[t]]`. With drive = substrates - products / Keq,

        v = drive * (NUMERATOR_A / DENOMINATOR_A + w * NUMERATOR_I / DENOMINATOR_I) / (1 + w)
        w = prod(sum_k^powers[k])

    where w = 0 for a plain law. The terms of FREE_A carry L^(1 / multiplicity).

    Attributes
    ----------
    slopes : terms x parameters.
    slot : for each term, its row in `sums` and `exponents`. Terms are sorted by it.
    exponents : slots x `reaction.metabolites`.
    """

    slopes: np.ndarray
    factor: np.ndarray
    keq_power: np.ndarray
    slot: np.ndarray
    sums: np.ndarray
    exponents: np.ndarray
    powers: np.ndarray

    def restricted(self, keep: np.ndarray) -> "Terms":
        """Only the slots that `keep` marks."""
        rows = keep[self.slot]
        return Terms(
            self.slopes[rows],
            self.factor[rows],
            self.keq_power[rows],
            (np.cumsum(keep) - 1)[self.slot[rows]],
            self.sums[keep],
            self.exponents[keep],
            self.powers,
        )


def _site_sums(mechanism: Mechanism, constants: Constants) -> list[tuple[int, list[int]]]:
    """Each sum 1 + [X]/K + ... that is not just 1: its power in w, and the indices of its constants."""
    sums = []
    for site in mechanism.sites:
        for state, sign in (("A", -1), ("I", 1)):
            bound = [Constant("Kd", "" if tag == EQUAL else state, None, name) for name, tag in site.ligands]
            if members := sorted(constants.all.index(c) for c in bound if c in constants.all):
                sums.append((sign * site.multiplicity, members))
    return sorted(sums, key=lambda entry: entry[::-1])


@lru_cache(maxsize=1 << 10)
def derive_terms(reaction: Reaction, mechanism: Mechanism) -> Terms:
    """The terms of a mechanism's rate law, in its free constants."""
    constants = solve_constants(reaction, mechanism)
    # Each constant as it multiplies a term (so 1/Kd), in the parameters and Keq. Index -1 is no constant.
    factors = np.zeros((len(constants.all) + 1, len(constants.free) + 1))
    factors[:-1, :-1], factors[:-1, -1] = constants.slopes, constants.keq_power
    factors[[index for index, constant in enumerate(constants.all) if constant.kind == "Kd"]] *= -1

    blocks: list[tuple[np.ndarray, ...]] = []
    n_slots, n = 0, mechanism.multiplicity
    for graph, columns, sums in zip(constants.graphs, constants.columns, _SUMS_OF, strict=False):
        state = steady_state(graph)
        slopes = state.constants @ factors[columns]
        slopes[:, -1] += state.keq_power
        if n and not blocks:
            slopes[state.part[state.slot] == FREE] += factors[constants.all.index(Constant("L"))] / n
        blocks.append((slopes, state.factor, state.slot + n_slots, sums[state.part], state.exponents))
        n_slots += len(state.part)
    powers = [0, -n, 0, n, n, -n] if n else [0, 0]
    unit = np.eye(len(reaction.metabolites) + 1, len(reaction.metabolites), dtype=int)
    for power, members in _site_sums(mechanism, constants):
        size = len(members) + 1
        bound = unit[[-1, *(reaction.metabolites.index(constants.all[c].metabolite) for c in members)]]
        blocks.append(
            (
                factors[[-1, *members]],
                np.ones(size),
                np.arange(size) + n_slots,
                np.full(size, len(powers)),
                bound,
            )
        )
        powers.append(power)
        n_slots += size
    slopes, count, slot, sums, exponents = (np.concatenate(arrays) for arrays in zip(*blocks, strict=True))
    terms = Terms(slopes[:, :-1], count, slopes[:, -1], slot, sums, exponents, np.array(powers))
    return terms if n else terms.restricted(sums != FREE_A)
