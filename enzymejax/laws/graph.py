"""The graph of one conformation: its cycles, their turnover, and its rapid-equilibrium segments.

Nothing here depends on groups or tags, so one `Graph` serves every split and tagging of a set of steps.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from enzymejax.errors import InputError, did_you_mean
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import FREE_ENZYME, IRREVERSIBLE, STEADY, Form, Step, metabolite_of


class Partition:
    """Union-find over the integers below `size`."""

    def __init__(self, size: int) -> None:
        self._parent = list(range(size))

    def find(self, item: int) -> int:
        while self._parent[item] != item:
            item = self._parent[item]
        return item

    def join(self, first: int, second: int) -> bool:
        """Unite two classes; false if they were one already."""
        first, second = sorted((self.find(first), self.find(second)))
        self._parent[second] = first
        return first != second

    def labels(self) -> list[int]:
        """Each item's class, numbered in order of first appearance."""
        numbers: dict[int, int] = {}
        return [numbers.setdefault(self.find(item), len(numbers)) for item in range(len(self._parent))]


@dataclass(frozen=True, eq=False)
class Graph:
    """Forms and steps in an order set by the reaction's declarations, never by names.

    Attributes
    ----------
    ends : each step's left and right form, as indices. Form 0 is the free enzyme.
    one_way : 0 for a reversible step; +1 or -1 for one that only runs rightwards or leftwards.
    uptake : steps x metabolites, the free metabolite that each step binds.
    cycles : steps x steps. Row i is the cycle that step i closes over a spanning tree, signed by
        direction, and zero for the tree's own steps. The tree takes rapid steps first and one-way
        steps last, so a cycle is never less reversible than the step that closes it.
    turnover : the net turnovers around each of those cycles.
    """

    reaction: Reaction
    steps: tuple[Step, ...]
    n_forms: int
    ends: list[tuple[int, int]]
    one_way: list[int]
    uptake: np.ndarray
    cycles: np.ndarray
    turnover: np.ndarray

    @cached_property
    def position(self) -> dict[Step, int]:
        return {step: index for index, step in enumerate(self.steps)}

    @cached_property
    def catalyses(self) -> bool:
        return bool(self.turnover.any())

    @cached_property
    def balanced_cycles(self) -> list[tuple[list[tuple[int, int]], int]]:
        """The cycles that obey detailed balance, as ([(step, direction)], turnover)."""
        return [
            ([(step, sign) for step, sign in enumerate(cycle) if sign], int(self.turnover[index]))
            for index, cycle in enumerate(self.cycles.tolist())
            if cycle[index] and not self.one_way[index]
        ]

    @cached_property
    def carries_flux(self) -> np.ndarray:
        """Whether a turnover can pass through each step. The other steps are at equilibrium."""
        blocks = Partition(len(self.steps))
        for closing, member in zip(*np.nonzero(self.cycles), strict=True):
            blocks.join(closing, member)
        labels = np.array(blocks.labels(), dtype=int)
        return (labels[:, None] == labels[self.turnover != 0]).any(axis=1)

    @cached_property
    def complexity(self) -> int:
        """Rapid-equilibrium segments times the spanning trees that join them (Kirchhoff's theorem)."""
        segment = self.segments([step.is_rapid for step in self.steps])
        laplacian = np.zeros((max(segment) + 1,) * 2)
        for left, right in self.ends:
            a, b = segment[left], segment[right]
            if a != b:
                laplacian[a, a] += 1
                laplacian[b, b] += 1
                laplacian[a, b] = laplacian[b, a] = laplacian[a, b] - 1
        return len(laplacian) * round(np.linalg.det(laplacian[1:, 1:]))

    def segments(self, rapid: Iterable[bool]) -> list[int]:
        """Each form's segment when the steps marked in `rapid` are at equilibrium."""
        partition = Partition(self.n_forms)
        for ends, is_rapid in zip(self.ends, rapid, strict=True):
            if is_rapid:
                partition.join(*ends)
        return partition.labels()


def paths(n_forms: int, ends: Sequence[tuple[int, int]], order: Iterable[int]) -> np.ndarray:
    """Forms x steps: the signed path to each form in the forest that takes steps greedily in `order`."""
    partition = Partition(n_forms)
    neighbours: list[list[tuple[int, int, int]]] = [[] for _ in range(n_forms)]
    for step in order:
        left, right = ends[step]
        if partition.join(left, right):
            neighbours[left].append((right, step, 1))
            neighbours[right].append((left, step, -1))
    found: dict[int, list[int]] = {}
    for root in range(n_forms):
        stack = [] if root in found else [(root, [0] * len(ends))]
        while stack:
            form, path = stack.pop()
            found[form] = path
            stack += [
                (other, [*path[:step], sign, *path[step + 1 :]])
                for other, step, sign in neighbours[form]
                if other not in found
            ]
    return np.array([found[form] for form in range(n_forms)], dtype=int).reshape(n_forms, len(ends))


@lru_cache(maxsize=1 << 14)
def step_rank(metabolites: tuple[str, ...], step: Step) -> tuple[Any, ...]:
    """Sorts steps from the free enzyme outwards, and then by the order of declaration."""
    index = {name: position for position, name in enumerate(metabolites)}

    def of_ligand(ligand: str) -> tuple[int, bool]:
        return index.get(metabolite_of(ligand), -1), ligand != metabolite_of(ligand)

    def of_form(form: Form) -> tuple[Any, ...]:
        residual = sorted((part[0], index.get(part[1:], -1)) for part in form.residual)
        ligands = sorted(map(of_ligand, form.ligands))
        return len(ligands), form.base != "E", residual, ligands, form.base

    return not step.is_binding, of_form(step.left), of_ligand(step.ligand), of_form(step.right), step


def _one_way(reaction: Reaction, step: Step, chemistry_is_irreversible: bool) -> int:
    if step.arrow == IRREVERSIBLE:
        if reaction.Keq is not None:
            raise InputError(
                f"The step {step} is irreversible, but the reaction has a Keq. Drop one of them."
            )
        return 1
    if not (chemistry_is_irreversible and step.arrow == STEADY):
        return 0

    def unreacted(ligands: Iterable[str]) -> int:
        return sum((name in reaction.substrates) - (name in reaction.products) for name in ligands)

    return int(np.sign(unreacted((*step.left.ligands, step.ligand)) - unreacted(step.right.ligands)))


def _turnover(reaction: Reaction, graph_steps: Sequence[Step], cycle: np.ndarray, one_way: bool) -> int:
    """Net turnovers around a cycle, which must take up nothing but whole reactions."""
    net = dict.fromkeys(reaction.metabolites, 0)
    members = [(step, sign) for step, sign in zip(graph_steps, cycle.tolist(), strict=True) if sign]
    for step, sign in members:
        if step.ligand:
            net[metabolite_of(step.ligand)] += sign
    count = net[reaction.substrates[0]]
    expected = dict.fromkeys(net, 0) | dict.fromkeys(reaction.substrates, count)
    # An irreversible step may give off products without naming them.
    expected |= {name: net[name] if one_way else -count for name in reaction.products}
    if net != expected:
        problem = f"does not add up to the reaction {reaction}"
    elif count and all(step.is_rapid for step, _ in members):
        problem = "turns over at rapid equilibrium, so its rate is infinite. Write '<->' for one step"
    elif count and reaction.Keq is None and not one_way:
        problem = "is reversible, but the reaction has no Keq. Give Keq, or write '->' for one step"
    else:
        return count
    listing = "; ".join(str(step) for step, _ in members)
    raise InputError(f"The mechanism is thermodynamically impossible: the cycle {listing} {problem}.")


def require_declared(reaction: Reaction, names: Iterable[str]) -> None:
    """Refuse ligands that the reaction does not know."""
    for name in sorted(set(names) - set(reaction.metabolites)):
        raise InputError(
            f"The mechanism binds {name!r}, which the reaction does not declare as a reactant, inhibitor or "
            f"regulator. {did_you_mean(name, reaction.metabolites)}"
        )


@lru_cache(maxsize=1 << 12)
def build_graph(reaction: Reaction, step_set: frozenset[Step], chemistry_is_irreversible: bool) -> Graph:
    """Analyse a set of steps that is connected to the free enzyme.

    `chemistry_is_irreversible` makes each steady-state chemical step run forwards only.
    """
    metabolites = reaction.metabolites
    steps = tuple(sorted(step_set, key=lambda step: step_rank(metabolites, step)))
    require_declared(reaction, (metabolite_of(step.ligand) for step in steps if step.ligand))
    forms = {FREE_ENZYME: 0}
    ends = [(forms.setdefault(s.left, len(forms)), forms.setdefault(s.right, len(forms))) for s in steps]
    one_way = [_one_way(reaction, step, chemistry_is_irreversible) for step in steps]
    uptake = np.zeros((len(steps), len(metabolites)), dtype=int)
    for index, step in enumerate(steps):
        if step.ligand:
            uptake[index, metabolites.index(metabolite_of(step.ligand))] = 1
    order = sorted(range(len(steps)), key=lambda index: (abs(one_way[index]), not steps[index].is_rapid))
    path = paths(len(forms), ends, order)
    cycles = path[[left for left, _ in ends]] + np.eye(len(steps), dtype=int) - path[[r for _, r in ends]]
    turnover = [
        _turnover(reaction, steps, cycle, bool(one_way[index])) if cycle[index] else 0
        for index, cycle in enumerate(cycles)
    ]
    return Graph(reaction, steps, len(forms), ends, one_way, uptake, cycles, np.array(turnover, dtype=int))
