"""The children of a mechanism: every move, applied in every possible way."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from enzymejax.laws.constants import active_graph, solve_constants
from enzymejax.laws.graph import step_rank
from enzymejax.laws.identity import eq_hash
from enzymejax.laws.king_altman import MAX_COMPLEXITY
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.space.allostery import add_allosteric_regulator, make_allosteric, merge_sites, relax_tag
from enzymejax.space.inhibitors import add_competitive_inhibitor, add_inhibitor
from enzymejax.space.iso import iso_step
from enzymejax.space.regroup import Groups, couple, flip, split

MOVES = {
    "flip": flip,
    "split": split,
    "couple": couple,
    "add_competitive_inhibitor": add_competitive_inhibitor,
    "add_inhibitor": add_inhibitor,
    "make_allosteric": make_allosteric,
    "add_allosteric_regulator": add_allosteric_regulator,
    "relax_tag": relax_tag,
    "merge_sites": merge_sites,
    "iso_step": iso_step,
}
# A child of these moves that has its parent's `eq_hash` is a mere copy, and should be discarded.
REGROUPING_MOVES = frozenset({"split", "couple"})


@lru_cache(maxsize=1 << 10)
def _sorted_groups(metabolites: tuple[str, ...], groups: Groups) -> tuple[Groups, list[int]]:
    ranked = [sorted(step_rank(metabolites, step) for step in group) for group in groups]
    order = sorted(range(len(groups)), key=ranked.__getitem__)
    return tuple(tuple(rank[-1] for rank in ranked[index]) for index in order), order


def in_declared_order(reaction: Reaction, mechanism: Mechanism) -> Mechanism:
    """An equal mechanism whose steps, groups and sites follow the declarations, however it was written."""
    groups, order = _sorted_groups(reaction.metabolites, mechanism.groups)
    place = reaction.metabolites.index
    sites = sorted(mechanism.sites, key=lambda site: min(place(name) for name, _ in site.ligands))
    tags = mechanism.tags and tuple(mechanism.tags[index] for index in order)
    return Mechanism(groups, tags, mechanism.multiplicity, tuple(sites))


def children(reaction: Reaction, parent: Mechanism) -> Iterator[tuple[str, Mechanism]]:
    """Each child of a valid mechanism, with the name of its move.

    No rate law is derived. The caller discards children that are too complex, and those of
    `REGROUPING_MOVES` that have the parent's `eq_hash`.
    """
    parent = in_declared_order(reaction, parent)
    for name, move in MOVES.items():
        for child in move(reaction, parent):
            yield name, child


def expand_mechanisms(reaction: Reaction, mechanisms: Iterable[Mechanism | str]) -> list[Mechanism]:
    """The structurally distinct mechanisms that are one move away from any of `mechanisms`.

    A split or coupled child with its parent's rate function is left out, and so is a child too complex
    for `rate_law`. Different children can still share an `eq_hash`.
    """
    found: dict[Mechanism, None] = {}
    for parent in checked(reaction, mechanisms):
        for move, child in children(reaction, parent):
            if child in found or active_graph(reaction, child).complexity > MAX_COMPLEXITY:
                continue
            if move not in REGROUPING_MOVES or eq_hash(reaction, child) != eq_hash(reaction, parent):
                found[child] = None
    return list(found)


def checked(reaction: Reaction, mechanisms: Iterable[Mechanism | str]) -> Iterator[Mechanism]:
    """A user's mechanisms, one or several, each read if it is text and refused if it does not suit."""
    for given in [mechanisms] if isinstance(mechanisms, Mechanism | str) else mechanisms:
        mechanism = Mechanism.parse(given) if isinstance(given, str) else given
        solve_constants(reaction, mechanism)
        yield mechanism
