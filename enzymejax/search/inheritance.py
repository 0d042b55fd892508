"""A start for a child mechanism that imitates its parent's optimum."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from enzymejax.fitting.problem import Equation, Problem
from enzymejax.laws.constants import solve_constants
from enzymejax.model.mechanism import Mechanism

# In log units. What a move adds starts small, but not so small that the loss is flat in it.
_FAST, _WEAK = 1.5, 1.5


class Parent(NamedTuple):
    """A fitted mechanism, with theta in the solver's units."""

    mechanism: Mechanism
    theta: tuple[float, ...]


@lru_cache(maxsize=256)
def _known(problem: Problem, parent: Parent) -> tuple[dict[Any, float], float]:
    """The parent's log constants by (kind, conformation, step or regulator), and a fast rate constant."""
    reaction = problem.data.reaction
    constants = solve_constants(reaction, parent.mechanism)
    units = problem.units_of(constants.all)
    free = np.array(parent.theta) + units[list(constants.free)]
    logs = constants.slopes @ free + constants.keq_power * np.log(reaction.Keq or 1) - units
    group_of = {step: group for group in parent.mechanism.groups for step in group}
    known = {
        (kind, state, site): value
        for (kind, state, step, name), value in zip(constants.all, logs.tolist(), strict=True)
        for site in ([member[:3] for member in group_of[step]] if step else [name])
    }
    rates = [
        value
        for index, value in zip(constants.free, parent.theta, strict=True)
        if constants.all[index].is_rate
    ]
    return known, float(np.median(rates)) + _FAST


def inherited_start(problem: Problem, parent: Parent, child: Mechanism, equation: Equation) -> np.ndarray:
    """The parent's constants where the child shares them. A step that was rapid starts fast."""
    known, fast = _known(problem, parent)
    constants = solve_constants(problem.data.reaction, child)

    def guess(kind: str, state: str, site: Any) -> float:
        for source in (state, "", "A", "I"):
            if (kind, source, site) in known:
                return known[kind, source, site]
            if (log_kd := known.get(("Kd", source, site))) is not None:
                return fast + (max(0, -log_kd) if kind == "kf" else max(0, log_kd))
            if (log_k := known.get(("K", source, site))) is not None:
                return fast + (max(0, log_k) if kind == "kf" else max(0, -log_k))
        return {"Kd": _WEAK, "K": 0.0, "L": -_WEAK}.get(kind, fast)

    free = (constants.all[index] for index in constants.free)
    start = np.array([guess(kind, state, step[:3] if step else name) for kind, state, step, name in free])
    # A constant that ran off to a limit in the parent gets a second chance.
    start -= equation.is_rate * (fast - _FAST)
    return np.clip(start, -equation.bound / 2, equation.bound / 2) * equation.terms.slopes.any(axis=0)
