"""Moves on the two conformations of an MWC enzyme and on its regulatory sites."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from enzymejax.laws.graph import paths
from enzymejax.model.mechanism import EQUAL, NONEQUAL, ONLY_A, ONLY_I, Mechanism, Site
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import IRREVERSIBLE, Form
from enzymejax.space.regroup import Groups

Ligands = tuple[tuple[str, str], ...]
Vector = tuple[int, ...]

# The one-sided tags that a regulator of each declared type may carry.
EXCLUSIVE_TAGS = {"activator": (ONLY_A,), "inhibitor": (ONLY_I,), None: (ONLY_A, ONLY_I)}
# Ligands of opposite conformations do not compete, so they have the same rate at one site as at two.
_NEVER_MEET = {frozenset([ONLY_A]), frozenset([ONLY_I])}


def oligomeric_states(reaction: Reaction) -> tuple[int, ...]:
    """The multiplicities to try: none if nothing allosteric is declared."""
    return reaction.oligomeric_state or ((1,) if reaction.allosteric_regulators else ())


class _Balance(NamedTuple):
    """What detailed balance allows of a set of groups. Sets of groups are bit masks.

    A binding that is absent from conformation I is the limit of a dissociation constant that grows without
    bound. Around a cycle of bindings such growth must cancel, so the `OnlyA` groups need positive weights
    whose signed sum is zero around each cycle. `smallest` lists the minimal sets that have such weights;
    the others are their unions.
    """

    chemical: int
    smallest: tuple[int, ...]

    def allows(self, only_a: int) -> bool:
        covered = 0
        for members in self.smallest:
            if members & only_a == members:
                covered |= members
        return covered == only_a


def _mask(flags: Iterable[object]) -> int:
    return sum(1 << place for place, flag in enumerate(flags) if flag)


@lru_cache(maxsize=1 << 12)
def _balance(groups: Groups) -> _Balance:
    chemical = [group[0].is_chemical or group[0].arrow == IRREVERSIBLE for group in groups]
    steps = [(step, index) for index, group in enumerate(groups) if not chemical[index] for step in group]
    forms: dict[Form, int] = {}
    ends = [(forms.setdefault(s.left, len(forms)), forms.setdefault(s.right, len(forms))) for s, _ in steps]
    member = np.eye(len(groups), dtype=int)[[index for _, index in steps]]
    potential = paths(len(forms), ends, range(len(ends))) @ member
    cycles = potential[[left for left, _ in ends]] + member - potential[[right for _, right in ends]]
    binding = tuple(i for i, group in enumerate(groups) if not chemical[i] and group[0].ligand)
    rows = frozenset(tuple(row) for row in cycles.tolist() if any(row))
    return _Balance(_mask(chemical), _smallest_balanced_sets(len(groups), binding, rows))


@lru_cache(maxsize=1 << 12)
def _smallest_balanced_sets(size: int, candidates: Vector, cycles: frozenset[Vector]) -> tuple[int, ...]:
    """The supports of the extreme rays of {w >= 0: cycles @ w = 0}, by the double description method."""
    rays = {1 << index: tuple(int(place == index) for place in range(size)) for index in candidates}
    for cycle in sorted(cycles):
        excess = {members: sum(map(int.__mul__, cycle, ray)) for members, ray in rays.items()}
        kept = {members: ray for members, ray in rays.items() if not excess[members]}
        for up, down in product((m for m in rays if excess[m] > 0), (m for m in rays if excess[m] < 0)):
            mixed = [excess[up] * b - excess[down] * a for a, b in zip(rays[up], rays[down], strict=True)]
            kept[up | down] = tuple(weight // math.gcd(*mixed) for weight in mixed)
        rays = {m: ray for m, ray in kept.items() if not any(o != m and o & m == o for o in kept)}
    return tuple(sorted(rays))


def inactive_taggings(groups: Groups) -> Iterator[tuple[str, ...]]:
    """Each way to tag groups so that conformation I does no chemistry. The first has no `OnlyA` binding."""
    balance, unions = _balance(groups), {0}
    for members in balance.smallest:
        unions |= {members | union for union in unions}
    for union in sorted(unions):
        only_a = union | balance.chemical
        yield tuple([ONLY_A if only_a >> place & 1 else EQUAL for place in range(len(groups))])


def make_allosteric(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """A second conformation that does no chemistry, and differs in some bindings or in one regulator."""
    for state in () if parent.is_allosteric else oligomeric_states(reaction):
        taggings = inactive_taggings(parent.groups)
        same_bindings = Mechanism(parent.groups, next(taggings), state)
        for tags in taggings:
            yield Mechanism(parent.groups, tags, state)
        for name, kind in reaction.allosteric_regulators:
            for tag in EXCLUSIVE_TAGS[kind]:
                yield _with_sites(same_bindings, (), Site(state, ((name, tag),)))


def _with_sites(parent: Mechanism, removed: tuple[Site, ...], added: Site) -> Mechanism:
    sites = (*(site for site in parent.sites if site not in removed), added)
    return Mechanism(parent.groups, parent.tags, parent.multiplicity, sites)


def _declared_order(reaction: Reaction, ligands: Ligands) -> list[tuple[str, str]]:
    return sorted(ligands, key=lambda pair: reaction.metabolites.index(pair[0]))


def _retagged(ligands: Ligands, name: str, tag: str) -> Ligands:
    return tuple((other, tag if other == name else own) for other, own in ligands)


@lru_cache(maxsize=1 << 12)
def _shared_site(regulators: tuple[tuple[str, str | None], ...], first: Ligands, second: Ligands) -> Ligands:
    """The ligands of one site that holds both sets; empty if that is pointless or contradicts a type."""
    if {frozenset(tag for _, tag in side) for side in (first, second)} == _NEVER_MEET:
        return ()
    ligands = tuple(sorted(first + second))
    kind = dict(regulators).get
    kinds = [kind(name) for name, _ in ligands]
    # An `EqualAI` ligand acts by displacing its neighbours, so against their type.
    contradicts = any(tag == EQUAL and kind(name) and kinds.count(kind(name)) > 1 for name, tag in ligands)
    return () if contradicts or all(tag == EQUAL for _, tag in ligands) else ligands


def add_allosteric_regulator(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """One more regulator, at a site of its own or at an existing one."""
    bound = {name for site in parent.sites for name, _ in site.ligands}
    for name, kind in reaction.allosteric_regulators if parent.is_allosteric else ():
        for tag in () if name in bound else (*EXCLUSIVE_TAGS[kind], NONEQUAL, EQUAL):
            if tag != EQUAL:
                yield _with_sites(parent, (), Site(parent.multiplicity, ((name, tag),)))
            for site in parent.sites:
                if ligands := _shared_site(reaction.allosteric_regulators, site.ligands, ((name, tag),)):
                    yield _with_sites(parent, (site,), Site(site.multiplicity, ligands))


def relax_tag(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """One binding group, one regulator, or all chemistry gets its own constants in conformation I."""
    if not parent.is_allosteric:
        return
    balance = _balance(parent.groups)
    only_a = _mask(tag == ONLY_A for tag in parent.tags) & ~balance.chemical
    singles = (1 << place for place in range(len(parent.tags)) if not balance.chemical >> place & 1)
    choices = [member for member in singles if balance.allows(only_a & ~member)]
    for members in choices if only_a else [*choices, balance.chemical]:
        tags = tuple([NONEQUAL if members >> place & 1 else tag for place, tag in enumerate(parent.tags)])
        if tags != parent.tags:
            yield Mechanism(parent.groups, tags, parent.multiplicity, parent.sites)
    for site in parent.sites:
        for name, tag in _declared_order(reaction, site.ligands):
            if tag != NONEQUAL:
                relaxed = Site(site.multiplicity, _retagged(site.ligands, name, NONEQUAL))
                yield _with_sites(parent, (site,), relaxed)


def merge_sites(reaction: Reaction, parent: Mechanism) -> Iterator[Mechanism]:
    """The ligands of two sites compete for one, with their tags or with one of them as `EqualAI`."""
    for first, second in combinations(parent.sites, 2):
        if first.multiplicity != second.multiplicity:
            continue
        both = _declared_order(reaction, first.ligands + second.ligands)
        for name in ("", *(name for name, tag in both if tag != EQUAL)):
            sides = (_retagged(site.ligands, name, EQUAL) for site in (first, second))
            if ligands := _shared_site(reaction.allosteric_regulators, *sides):
                yield _with_sites(parent, (first, second), Site(first.multiplicity, ligands))
