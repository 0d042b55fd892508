"""Moves that keep the forms: flipping groups to steady state, and dividing groups."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import Any

from enzymejax.laws.constants import solve_constants
from enzymejax.laws.graph import Partition
from enzymejax.model.mechanism import NONEQUAL, Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import STEADY, Form, Step

Groups = tuple[tuple[Step, ...], ...]


def with_groups(parent: Mechanism, groups: Groups, tags: tuple[str, ...]) -> Mechanism:
    """`parent` with other groups. The tags are ignored where it has one conformation."""
    return Mechanism(groups, tags if parent.multiplicity else (), parent.multiplicity, parent.sites)


def flip(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """A rapid-equilibrium group goes to steady state, with its copies beside a bystanding inhibitor."""
    for groups in _flipped(reaction.reactants, parent.groups):
        yield with_groups(parent, groups, parent.tags)


@lru_cache(maxsize=1 << 14)
def _uninhibited(reactants: tuple[str, ...], step: Step) -> Step:
    def bare(form: Form) -> Form:
        return form._replace(ligands=tuple(ligand for ligand in form.ligands if ligand in reactants))

    return Step(bare(step.left), step.ligand, bare(step.right))


@lru_cache(maxsize=1 << 14)
def _slowed(group: tuple[Step, ...]) -> tuple[Step, ...]:
    return tuple(step._replace(arrow=STEADY) for step in group)


@lru_cache(maxsize=1 << 10)
def _flipped(reactants: tuple[str, ...], groups: Groups) -> list[Groups]:
    together = Partition(len(groups))
    owner: dict[Step, int] = {}
    rapid = [i for i, group in enumerate(groups) if group[0].is_rapid and group[0].ligand in ("", *reactants)]
    for index in rapid:
        for step in groups[index]:
            together.join(index, owner.setdefault(_uninhibited(reactants, step), index))
    labels = together.labels()
    return [
        tuple(_slowed(group) if own == label else group for group, own in zip(groups, labels, strict=True))
        for label in dict.fromkeys(labels[index] for index in rapid)
    ]


def split(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """One step leaves its group."""
    for step in _separable(parent.groups, NONEQUAL in parent.tags):
        yield from _divided(reaction, parent, {step})


@lru_cache(maxsize=1 << 10)
def _separable(groups: Groups, keep_all: bool) -> list[Step]:
    """The steps worth splitting off: not those that a square of bindings plainly ties to their group.

    A `NonequalAI` step may be free in conformation I although it is tied in A, hence `keep_all`.
    """
    group_of = {(s.left, s.ligand): (i, s) for i, group in enumerate(groups) for s in group if s.is_binding}
    ligands = {ligand for _, ligand in group_of}
    tied = set()
    for (form, name), (index, step) in () if keep_all else group_of.items():
        for other in ligands - {name} if step.is_rapid else ():
            if (near := group_of.get((form, other))) and (far := group_of.get((step.right, other))):
                opposite = group_of.get((near[1].right, name))
                if opposite and opposite[0] == index and near[0] == far[0]:
                    tied |= {step, opposite[1]}
    # Either step of a pair leaves the same two groups.
    return [s for group in groups for s in (group if len(group) > 2 else group[1:]) if s not in tied]


def couple(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """Two ligands get an interaction factor: the bindings of each beside the other split off together."""
    coupled = (child for steps in _interactions(parent.groups) for child in _divided(reaction, parent, steps))
    yield from dict.fromkeys(coupled)


@lru_cache(maxsize=1 << 10)
def _interactions(groups: Groups) -> list[set[Step]]:
    bindings = [step for group in groups for step in group if step.ligand]
    beside: dict[tuple[str, str], set[Step]] = {}
    for step in bindings:
        for held in step.left.ligands:
            beside.setdefault((step.ligand, held), set()).add(step)
    found = []
    for first, second in combinations(dict.fromkeys(step.ligand for step in bindings), 2):
        steps = beside.get((first, second), set()) | beside.get((second, first), set())
        cuts = [
            (n, len(group) - n) for group in groups if 0 < (n := len(steps.intersection(group))) < len(group)
        ]
        if len(cuts) > 1 or (cuts and min(cuts[0]) > 1):  # anything less is a split
            found.append(steps)
    return found


def _divided(reaction: Reaction, parent: Mechanism, leaving: set[Step]) -> Iterator[Mechanism]:
    """The child in which `leaving` have left their groups, unless detailed balance puts them back."""
    parts = [
        (part, tag)
        for group, tag in parent.tagged_groups
        for leaves in (False, True)
        if (part := tuple([step for step in group if (step in leaving) == leaves]))
    ]
    child = _merge_tied(reaction, with_groups(parent, *zip(*parts, strict=True)))
    if child != parent:
        yield child


def _merge_tied(reaction: Reaction, mechanism: Mechanism) -> Mechanism:
    """Unite the groups of one ligand and tag whose dissociation constants detailed balance makes equal."""
    constants = solve_constants(reaction, mechanism)
    values = list(zip(map(tuple, constants.slopes.tolist()), constants.keq_power.tolist(), strict=True))
    merged: dict[Any, tuple[tuple[Step, ...], str]] = {}
    for index, (group, tag) in enumerate(mechanism.tagged_groups):
        key: Any = index
        if group[0].ligand and group[0].is_rapid:
            key = group[0].ligand, tag
            for state in range(2 if tag == NONEQUAL else 1):
                position, columns = constants.graphs[state].position, constants.columns[state]
                key += (next((values[columns[position[s]]] for s in group if s in position), None),)
        merged[key] = (merged[key][0] + group if key in merged else group), tag
    if len(merged) == len(mechanism.groups):
        return mechanism
    return with_groups(mechanism, *zip(*merged.values(), strict=True))
