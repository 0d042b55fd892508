"""The steady state of one conformation, by King-Altman on Cha's rapid-equilibrium segments.

Within a segment each form has a weight: a product of equilibrium constants times a monomial. A
steady-state step leaves a segment at its rate constant times the weight of its form. The amount of a
segment is the sum over spanning trees directed at it, so the denominator is a sum over trees and forms.

The net rate is a sum over directed graphs with one cycle. A cycle with n turnovers and its reverse add
up to n * forward * (1 - G^n), with G = products / (substrates * Keq). Every such pair is therefore
(substrates - products / Keq) times positive terms, and only those terms are kept.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from enzymejax.errors import InputError
from enzymejax.laws.graph import Graph, paths

NUMERATOR, DENOMINATOR, FREE = range(3)
MAX_COMPLEXITY = 50_000

Arc = tuple[int, int, int]  # source segment, target segment, turnovers


class SteadyState(NamedTuple):
    """The terms of three sums: the numerator, the denominator, and the free enzyme's share of that.

    Attributes
    ----------
    constants : terms x (2 * steps), the powers of each step's rightward and leftward constant. A rapid
        step has only the first, its equilibrium constant.
    factor, keq_power : each term's whole-number factor, and its power of Keq.
    slot : each term's row in `part` and `exponents`. Terms are sorted by it.
    part, exponents : for each slot, the sum it belongs to and its monomial.
    """

    constants: np.ndarray
    factor: np.ndarray
    keq_power: np.ndarray
    slot: np.ndarray
    part: np.ndarray
    exponents: np.ndarray


def _trees(n_segments: int, arcs: tuple[Arc, ...], root: int) -> list[dict[int, int]]:
    """Spanning trees directed at `root`, each as the arc by which every other segment is left."""
    nearest_first = [root]
    for segment in nearest_first:
        nearest_first += dict.fromkeys(a for a, b, _ in arcs if b == segment and a not in nearest_first)
    if len(nearest_first) < n_segments:
        return []
    trees: list[dict[int, int]] = [{}]
    # Farthest first: a nearer segment is then still open, so no partial tree is a dead end.
    for segment in reversed(nearest_first[1:]):
        exits = [(index, b) for index, (a, b, _) in enumerate(arcs) if a == segment]
        grown = []
        for tree in trees:
            for index, end in exits:
                while end in tree:
                    end = arcs[tree[end]][1]
                if end != segment:
                    grown.append(tree | {segment: index})
        trees = grown
    return trees


@lru_cache(maxsize=1 << 12)
def _diagrams(n_segments: int, arcs: tuple[Arc, ...]) -> tuple[np.ndarray, ...]:
    """The directed trees with their roots, and the one-cycle graphs with their turnovers, as arc lists."""
    trees, roots, loops, turnovers = [], [], [], []
    for root in range(n_segments):
        exits = [index for index, arc in enumerate(arcs) if arc[0] == root]
        for tree in _trees(n_segments, arcs, root):
            trees.append(list(tree.values()))
            roots.append(root)
            for index in exits:
                _, end, turnover = arcs[index]
                while end > root:  # count each cycle once, at its lowest segment
                    _, end, more = arcs[tree[end]]
                    turnover += more
                if end == root and turnover:
                    loops.append([*tree.values(), index])
                    turnovers.append(turnover)
    return (
        np.array(trees, dtype=int).reshape(len(trees), n_segments - 1),
        np.array(roots, dtype=int),
        np.array(loops, dtype=int).reshape(len(loops), n_segments),
        np.array(turnovers, dtype=int),
    )


def _weights(graph: Graph, rapid: list[bool], segment: np.ndarray) -> np.ndarray:
    """Forms x (constants, metabolites): each form's weight in its segment, with no negative exponent."""
    order = sorted(np.flatnonzero(rapid).tolist(), key=lambda step: not graph.steps[step].is_rapid)
    path = paths(graph.n_forms, graph.ends, order)
    exponents = path @ graph.uptake
    lowest = np.zeros_like(exponents)
    np.minimum.at(lowest, segment, exponents)
    has_reverse = np.array([not step.is_rapid for step in graph.steps], dtype=int)
    return np.hstack([path, -path * has_reverse, exponents - lowest[segment]])


@lru_cache(maxsize=1 << 11)
def steady_state(graph: Graph) -> SteadyState:
    """Solve one conformation."""
    if graph.complexity > MAX_COMPLEXITY:
        raise InputError(
            f"The mechanism's complexity is {graph.complexity:,}, above the limit of {MAX_COMPLEXITY:,}. "
            "Put more of its steps at rapid equilibrium."
        )
    n_steps, reaction = len(graph.steps), graph.reaction
    idle = ~graph.carries_flux
    for step in np.flatnonzero(idle & (np.array(graph.one_way) != 0)).tolist():
        raise InputError(f"The irreversible step {graph.steps[step]} is not part of any turnover.")
    rapid = [step.is_rapid or is_idle for step, is_idle in zip(graph.steps, idle.tolist(), strict=True)]
    segments = graph.segments(rapid)
    segment = np.array(segments)
    weight = _weights(graph, rapid, segment)

    arcs, rates = [], []
    for step, (left, right) in enumerate(graph.ends):
        for sign, source, target in () if rapid[step] else ((1, left, right), (-1, right, left)):
            if graph.one_way[step] != -sign:
                arcs.append((segments[source], segments[target], sign * int(graph.turnover[step])))
                rates.append(weight[source].copy())
                rates[-1][step if sign > 0 else n_steps + step] += 1
                rates[-1][2 * n_steps :] += graph.uptake[step] * (sign > 0)
    rate = np.array(rates, dtype=int).reshape(len(rates), weight.shape[1])
    trees, roots, loops, turnovers = _diagrams(max(segments) + 1, tuple(arcs))
    if graph.catalyses and reaction.Keq is None and (not len(loops) or turnovers.min() < 0 or 0 not in roots):
        raise InputError("The mechanism's irreversible steps trap the enzyme or drive it backwards.")

    tree, form = np.nonzero(roots[:, None] == segment)
    denominator = rate[trees].sum(axis=1)[tree] + weight[form]
    # (1 - G^n) / (1 - G) has the n terms G^0 ... G^(n-1); without a reverse reaction G is zero.
    loop, power = np.nonzero(turnovers[:, None] > np.arange(turnovers.max(initial=1) if reaction.Keq else 1))
    substrates, products = sides(reaction.metabolites, reaction.substrates, reaction.products)
    numerator = rate[loops[loop]].sum(axis=1)
    numerator[:, 2 * n_steps :] += power[:, None] * (products - substrates) - substrates

    sums = (numerator, denominator, denominator[form == 0])
    terms = np.vstack(sums)
    part = np.repeat([NUMERATOR, DENOMINATOR, FREE], [len(rows) for rows in sums])
    count, keq_power = np.ones(len(terms)), np.zeros(len(terms))
    count[: len(loop)], keq_power[: len(loop)] = turnovers[loop], -power
    exponents = terms[:, 2 * n_steps :] - terms[:, 2 * n_steps :].min(axis=0)
    order = np.lexsort((*exponents.T, exponents.sum(axis=1), part))
    keys = np.column_stack([part, exponents])[order]
    is_new = np.concatenate([[True], (keys[1:] != keys[:-1]).any(axis=1)])
    constants = terms[order, : 2 * n_steps].astype(np.int8)
    return SteadyState(
        constants, count[order], keq_power[order], np.cumsum(is_new) - 1, keys[is_new, 0], keys[is_new, 1:]
    )


@lru_cache(maxsize=64)
def sides(metabolites: tuple[str, ...], *sets: tuple[str, ...]) -> np.ndarray:
    """Sets x metabolites: 1 where the metabolite is in the set."""
    return np.array([[name in names for name in metabolites] for names in sets], dtype=int)
