"""A mechanism's constants, and the Haldane and Wegscheider relations that leave some of them free.

Each relation is linear in the logarithms and has whole coefficients, so it is solved exactly.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from enzymejax.errors import InputError
from enzymejax.laws.graph import Graph, build_graph, require_declared, step_rank
from enzymejax.model.mechanism import EQUAL, NONEQUAL, ONLY_A, ONLY_I, Mechanism, reachable
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import IRREVERSIBLE, Step, metabolite_of


class Constant(NamedTuple):
    """One constant of a mechanism.

    Attributes
    ----------
    kind : `Kd`, `K` (a rapid isomerisation), `kf`, `kr` or `L`.
    state : `A` or `I` where the conformations differ, else empty.
    step : the first step of its group. None for `L` and for regulators.
    metabolite : what binds, else empty.
    """

    kind: str
    state: str = ""
    step: Step | None = None
    metabolite: str = ""

    @property
    def is_rate(self) -> bool:
        """Whether it is per unit of time, and so scales with the rate."""
        return self.kind in ("kf", "kr")

    @property
    def concentration_power(self) -> int:
        """The power of concentration in its unit."""
        return {"Kd": 1, "kf": -1}.get(self.kind, 0) if self.metabolite else 0


@dataclass(frozen=True, eq=False)
class Constants:
    """Every constant as a function of the free ones: ln(all) = slopes @ ln(free) + keq_power * ln(Keq).

    Attributes
    ----------
    free : the indices of the free constants, which are the parameters.
    graphs : conformation A's graph and, with two conformations, I's.
    columns : for each graph, the index of each step's rightward and then leftward constant; -1 for none.
    """

    all: tuple[Constant, ...]
    free: tuple[int, ...]
    slopes: np.ndarray
    keq_power: np.ndarray
    graphs: tuple[Graph, ...]
    columns: tuple[list[int], ...]


def _graph(reaction: Reaction, mechanism: Mechanism, steps: frozenset[Step]) -> Graph:
    implied = reaction.Keq is None and all(group[0].arrow != IRREVERSIBLE for group in mechanism.groups)
    return build_graph(reaction, steps, implied)


def active_graph(reaction: Reaction, mechanism: Mechanism) -> Graph:
    """The graph of conformation A, which has every step."""
    return _graph(reaction, mechanism, frozenset(mechanism.steps))


@lru_cache(maxsize=1 << 12)
def _connected(steps: frozenset[Step]) -> frozenset[Step]:
    forms = reachable(steps)
    return frozenset(step for step in steps if step.left in forms)


def inactive_steps(mechanism: Mechanism) -> frozenset[Step]:
    """The steps of conformation I: those that are not `OnlyA` and are still connected to E."""
    return _connected(frozenset(s for group, tag in mechanism.tagged_groups if tag != ONLY_A for s in group))


@lru_cache(maxsize=1 << 14)
def _group_constants(step: Step, state: str, one_way: int) -> tuple[Constant | None, Constant | None]:
    """The rightward and leftward constants of a group that starts with `step`."""
    name = metabolite_of(step.ligand)
    if step.is_rapid:
        return Constant("Kd" if name else "K", state, step, name), None
    forward, reverse = Constant("kf", state, step, name), Constant("kr", state, step, name)
    return forward if one_way >= 0 else None, reverse if one_way <= 0 else None


@lru_cache(maxsize=1 << 14)
def _eagerness(reaction: Reaction, constant: Constant) -> tuple[Any, ...]:
    """The highest is derived first: reverse and chemical constants, and the free enzyme's last."""
    step = constant.step
    if step is None:
        return (0,)
    if not step.is_binding:
        runs_backwards = (constant.kind == "kr") != (constant.metabolite in reaction.products)
        level = 5 if constant.is_rate and runs_backwards else 4 if constant.kind == "K" else 1
    else:
        level = 1 if constant.kind == "kf" else 2
    return level, constant.state == "I", step_rank(reaction.metabolites, step)


def _eliminate(
    relations: list[dict[int, int]], eagerness: list[tuple[Any, ...]]
) -> dict[int, dict[int, int]]:
    """Reduce relations (column to coefficient; column -1 is Keq) so that each owns one derived column."""

    def without(row: dict[int, int], pivot: dict[int, int], column: int) -> dict[int, int]:
        if column not in row:
            return row
        mixed = {c: row.get(c, 0) * pivot[column] - pivot.get(c, 0) * row[column] for c in row | pivot}
        divisor = math.gcd(*mixed.values())
        return {c: value // divisor for c, value in mixed.items() if value}

    solved: dict[int, dict[int, int]] = {}
    for row in relations:
        for column, pivot in solved.items():
            row = without(row, pivot, column)
        if set(row) == {-1}:
            raise InputError(
                "The mechanism is thermodynamically impossible: its shared constants cancel around a "
                "turnover, which leaves nothing to agree with Keq."
            )
        if row:
            column = max(row.keys() - {-1}, key=eagerness.__getitem__)
            solved = {c: without(other, row, column) for c, other in solved.items()} | {column: row}
    return solved


def _regulator_constants(reaction: Reaction, mechanism: Mechanism) -> list[Constant]:
    ligands = [pair for site in mechanism.sites for pair in site.ligands]
    require_declared(reaction, (name for name, _ in ligands))
    states = {EQUAL: [""], NONEQUAL: ["A", "I"], ONLY_A: ["A"], ONLY_I: ["I"]}
    ligands.sort(key=lambda pair: reaction.metabolites.index(pair[0]))
    return [Constant("Kd", state, None, name) for name, tag in ligands for state in states[tag]]


@lru_cache(maxsize=1 << 12)
def solve_constants(reaction: Reaction, mechanism: Mechanism) -> Constants:
    """List the constants of a mechanism and derive those that thermodynamics fixes."""
    active = active_graph(reaction, mechanism)
    if not active.catalyses:
        raise InputError(f"The mechanism has no cycle that carries out the reaction {reaction}.")
    graphs = [active]
    if mechanism.is_allosteric:
        graphs.append(_graph(reaction, mechanism, inactive_steps(mechanism)))

    position = active.position
    groups = sorted((min(map(position.__getitem__, g)), g, tag) for g, tag in mechanism.tagged_groups)
    index: dict[Constant, int] = {}
    columns = tuple([-1] * (2 * len(graph.steps)) for graph in graphs)
    for first, group, tag in groups:
        if reaction.Keq is None and len({active.one_way[position[step]] for step in group}) > 1:
            raise InputError(f"The steps {'; '.join(map(str, group))} share constants but not a direction.")
        for graph, column, state in zip(graphs, columns, "AI", strict=False):
            places = [place for step in group if (place := graph.position.get(step)) is not None]
            pair = _group_constants(
                active.steps[first], "" if tag in ("", EQUAL) else state, active.one_way[first]
            )
            for offset, constant in zip((0, len(graph.steps)), pair, strict=True):
                for place in places if constant else ():
                    column[offset + place] = index.setdefault(constant, len(index))  # type: ignore[arg-type]
    constants = list(index)
    if mechanism.is_allosteric:
        constants += [Constant("L"), *_regulator_constants(reaction, mechanism)]

    relations = []
    for graph, column in zip(graphs, columns, strict=True):
        for cycle, turnover in graph.balanced_cycles:
            row = {-1: -turnover}
            for step, sign in cycle:
                rightward, leftward = column[step], column[len(graph.steps) + step]
                row[rightward] = row.get(rightward, 0) + (
                    -sign if constants[rightward].kind == "Kd" else sign
                )
                if leftward >= 0:
                    row[leftward] = row.get(leftward, 0) - sign
            relations.append({c: value for c, value in row.items() if value})
    solved = _eliminate(relations, [_eagerness(reaction, constant) for constant in constants])

    free = tuple(c for c in range(len(constants)) if c not in solved)
    slopes = np.eye(len(constants), len(constants) + 1)  # the last column is Keq's
    for derived, row in solved.items():
        for c, value in row.items():
            slopes[derived, c] = -value / row[derived]
    return Constants(tuple(constants), free, slopes[:, free], slopes[:, -1], tuple(graphs), columns)
