"""Moves that add a dead-end inhibitor. A placement is the set of forms that it binds, with one constant."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product

from enzymejax.model.mechanism import EQUAL, Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import INHIBITOR_MARK, IRREVERSIBLE, Step, metabolite_of
from enzymejax.space.regroup import Groups, with_groups
from enzymejax.space.routes import binding, subsets


def add_competitive_inhibitor(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """One of `competitive_inhibitors` competes with some substrates, some products and any inhibitors."""
    for name in reaction.competitive_inhibitors:
        yield from with_inhibitor(reaction, parent, name)


def add_inhibitor(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """One of `inhibitors` binds competitively, uncompetitively or non-competitively."""
    for name in reaction.inhibitors:
        yield from with_inhibitor(reaction, parent, name)


def with_inhibitor(reaction: Reaction, parent: Mechanism, name: str) -> list[Mechanism]:
    """`parent` with each placement of one declared inhibitor; nothing if it binds that one already."""
    tags = (*parent.tags, EQUAL)
    return [with_groups(parent, groups, tags) for groups in _inhibited(reaction, parent.groups, name)]


def bound_inhibitors(reaction: Reaction, groups: Groups) -> list[str]:
    """The metabolites that bind without reacting."""
    ligands = dict.fromkeys(step.ligand for group in groups for step in group)
    return [metabolite_of(ligand) for ligand in ligands if ligand and ligand not in reaction.reactants]


class _Forms:
    """The forms of a mechanism, with sets of them as bit masks."""

    def __init__(self, groups: Groups) -> None:
        self.steps = [step for group in groups for step in group]
        forms = dict.fromkeys(form for step in self.steps for form in (step.left, step.right))
        self.bit = {form: 1 << place for place, form in enumerate(forms)}
        self.all = (1 << len(forms)) - 1
        self._binding: dict[str, int] = {}
        self._holding: dict[str, int] = {}
        for step in self.steps:
            name = metabolite_of(step.ligand)
            self._binding[name] = self._binding.get(name, 0) | self.bit[step.left]
        for form, bit in self.bit.items():
            for name in map(metabolite_of, form.ligands):
                self._holding[name] = self._holding.get(name, 0) | bit

    def binding(self, *names: str) -> int:
        """The forms that can bind one of `names`."""
        return _union(self._binding.get(name, 0) for name in names)

    def holding(self, *names: str) -> int:
        """The forms that hold one of `names`, as a reactant or as an inhibitor."""
        return _union(self._holding.get(name, 0) for name in names)

    def filled(self, names: tuple[str, ...]) -> int:
        """The forms that hold all of `names`; none if there are no names."""
        return self.all & ~_union(~self.holding(name) for name in names) if names else 0


def _union(masks: Iterable[int]) -> int:
    result = 0
    for mask in masks:
        result |= mask
    return result


def _competitive(reaction: Reaction, forms: _Forms, present: list[str]) -> Iterator[int]:
    full = forms.filled(reaction.substrates) | forms.filled(reaction.products)
    sides = [subsets(reaction.substrates), subsets(reaction.products, min(len(reaction.products), 1))]
    masks = [[(forms.binding(*s), forms.holding(*s)) for s in side] for side in (*sides, subsets(present, 0))]
    for (a, held_a), (b, held_b), (c, held_c) in product(*masks):
        yield (a | b | c) & ~(held_a | held_b | held_c | full)


def _not_competitive(reaction: Reaction, forms: _Forms, present: list[str]) -> Iterator[int]:
    """Uncompetitive, then non-competitive: against the whole reaction, and against each reactant."""
    central = _union(
        forms.bit[form]
        for step in forms.steps
        if step.is_chemical
        for form in ((step.left,) if step.arrow == IRREVERSIBLE else (step.left, step.right))
    )
    uncompetitive = [central, *map(forms.holding, reaction.reactants)]
    noncompetitive = [forms.all, *(forms.holding(name) | forms.binding(name) for name in reaction.reactants)]
    for rivals, hosts in product(subsets(present, 0), uncompetitive + noncompetitive):
        yield hosts & ~forms.holding(*rivals)


@lru_cache(maxsize=1 << 14)
def _mirrored(step: Step, ligand: str) -> Step:
    return Step(step.left.plus(ligand), step.ligand, step.right.plus(ligand), step.arrow)


@lru_cache(maxsize=1 << 9)
def _inhibited(reaction: Reaction, groups: Groups, name: str) -> list[Groups]:
    present = bound_inhibitors(reaction, groups)
    if name in present:
        return []
    forms, ligand = _Forms(groups), name + INHIBITOR_MARK
    placements = [(hosts, True) for hosts in _competitive(reaction, forms, present)]
    if name in reaction.inhibitors:
        placements += [(hosts, False) for hosts in _not_competitive(reaction, forms, present)]
        # A reactant that binds as a dead end where it also binds to react only rescales its constants.
        placements = [(hosts & ~forms.binding(name), mirror) for hosts, mirror in placements]

    bindings = [(binding(form, ligand), bit) for form, bit in forms.bit.items()]
    mirrors = [[(_mirrored(s, ligand), forms.bit[s.left] | forms.bit[s.right]) for s in g] for g in groups]
    found: dict[tuple[int, bool], Groups] = {}
    for hosts, mirror in dict.fromkeys(placements):
        if hosts:
            within = hosts if mirror else 0
            copies = [tuple([step for step, ends in steps if ends & within == ends]) for steps in mirrors]
            found[hosts, any(copies)] = (
                *(group + copy for group, copy in zip(groups, copies, strict=True)),
                tuple([step for step, bit in bindings if bit & hosts]),
            )
    return list(found.values())
