"""The simplest mechanisms of a reaction: a topology, its dead ends, and one constant for each reactant."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from enzymejax.errors import InputError
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import IRREVERSIBLE, RAPID, STEADY, Form, Step
from enzymejax.space.routes import Chemistry, binding, chemistries, subsets, topologies

MAX_REACTANTS_A_SIDE = 3

Group = tuple[Step, ...]
Pairs = frozenset[tuple[str, str]]


def init_mechanisms(reaction: Reaction) -> list[Mechanism]:
    """The starting mechanisms: every order of binding and release, with each pattern of dead ends.

    Bindings are at rapid equilibrium and each reactant has one constant. One chemical step is at steady
    state; without products, chemistry is irreversible. Regulators and inhibitors are left to
    `seed_mechanisms`.
    """
    _require_few_reactants(reaction)
    return _starts(reaction, chemistries(reaction))


def forward_starts(reaction: Reaction) -> tuple[Reaction, list[Mechanism]]:
    """The reaction without its products, and its starting mechanisms, for data that run forwards only.

    Unlike `init_mechanisms` of that reaction, the list has the ping-pong routes that the formulas allow.
    A product that is also a regulator or an inhibitor keeps that role.
    """
    forward = reaction.replace(products=(), Keq=None, Keq_unit=None, shared_catalytic_site=())
    _require_few_reactants(forward)
    # Routes that differ only in which product leaves when have one forward rate.
    distinct: dict[tuple[tuple[str, ...], ...], Chemistry] = {}
    for chemistry in chemistries(reaction):
        stages = tuple(stage._replace(products=()) for stage in chemistry)
        distinct.setdefault(tuple(stage.substrates for stage in stages), stages)
    starts = _starts(forward, distinct.values())
    return forward, list(dict.fromkeys([*starts, *map(_with_one_limit, starts)]))


def _with_one_limit(mechanism: Mechanism) -> Mechanism:
    """The same forward rate with fewer constants, for a ping-pong mechanism.

    Forward rates see only the sum of the half-reactions' limiting times. One half keeps its complex, and
    each other half with a single substrate becomes a second-order step. With the idle constants counted,
    ping-pong would always lose to a sequential law of its size that has it as a limit.
    """
    chemical = sorted((s for s in mechanism.steps if s.is_chemical), key=lambda s: -len(s.left.ligands))
    merged = {step.left: step.right for step in chemical[1:] if len(step.left.ligands) == 1}
    groups = (
        tuple(
            Step(step.left, step.ligand, merged[step.right], IRREVERSIBLE) if step.right in merged else step
            for step in group
            if step.left not in merged
        )
        for group in mechanism.groups
    )
    return Mechanism(tuple(filter(None, groups)))


def _require_few_reactants(reaction: Reaction) -> None:
    for side, names in (("substrates", reaction.substrates), ("products", reaction.products)):
        if len(names) > MAX_REACTANTS_A_SIDE:
            raise InputError(
                f"A search takes at most {MAX_REACTANTS_A_SIDE} {side}, and the reaction has {len(names)}. "
                "Leave out those whose concentration never varies, such as water and protons, or write "
                "the mechanism yourself and fit it."
            )


def _starts(reaction: Reaction, routes: Iterable[Chemistry]) -> list[Mechanism]:
    patterns = _competition_patterns(reaction)
    starts = []
    for chemistry in routes:
        choices = _chemical_groups(reaction, chemistry)
        for forms in topologies(chemistry):
            for bindings in _binding_groups(reaction, forms, patterns):
                starts += [Mechanism(bindings + chemical) for chemical in choices]
    return starts


def _chemical_groups(reaction: Reaction, chemistry: Chemistry) -> list[tuple[Group, ...]]:
    """The chemical steps, with each in turn as the slow one."""
    places = range(len(chemistry))
    choices = [[STEADY if place == slow else RAPID for place in places] for slow in places]
    ends = [stage.ends for stage in chemistry]
    return [
        tuple((Step(left, "", right, arrow),) for (left, right), arrow in zip(ends, arrows, strict=True))
        for arrows in (choices if reaction.products else [[IRREVERSIBLE for _ in places]])
    ]


def _competition_patterns(reaction: Reaction) -> list[Pairs]:
    """The sets of competing (substrate, product) pairs that touch every reactant, the strictest first."""
    patterns = [
        frozenset(pairs)
        for pairs in subsets(product(reaction.substrates, reaction.products))
        if {name for pair in pairs for name in pair} == set(reaction.reactants)
        and set(reaction.shared_catalytic_site) <= set(pairs)
    ]
    return patterns[::-1] or [frozenset()]


def _dead_ends(reaction: Reaction, catalytic: Sequence[Form]) -> dict[Form, Pairs]:
    """Each possible dead-end form, with the (substrate, product) pairs that it holds."""
    found = {}
    for form, name in product(catalytic, reaction.reactants):
        held = {*form.ligands, name}
        substrates, products = held.intersection(reaction.substrates), held.intersection(reaction.products)
        if 0 < len(substrates) < len(reaction.substrates) and 0 < len(products) < len(reaction.products):
            found[form.plus(name)] = frozenset(product(substrates, products))
    return found


def _binding_groups(
    reaction: Reaction, catalytic: Sequence[Form], patterns: Sequence[Pairs]
) -> Iterator[tuple[Group, ...]]:
    """One topology's bindings, a group for each reactant, under each pattern that gives other dead ends."""
    dead_ends = _dead_ends(reaction, catalytic)
    # A set of dead ends is a bit mask. Catalytic forms are always there, so they need no bit.
    bit = dict.fromkeys(catalytic, 0) | {form: 1 << place for place, form in enumerate(dead_ends)}
    candidates = [
        [(step, bit[form] | bit[step.right]) for form in bit if (step := binding(form, name)).right in bit]
        for name in reaction.reactants
    ]
    excluded = (sum(bit[form] for form, pairs in dead_ends.items() if pairs & rivals) for rivals in patterns)
    for absent in dict.fromkeys(excluded):
        yield tuple(tuple([step for step, needs in steps if not needs & absent]) for steps in candidates)
