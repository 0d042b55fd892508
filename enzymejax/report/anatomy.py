"""What a mechanism does, read from its graph: its routes, dead ends, affinities and inhibition patterns."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from enzymejax.laws.constants import solve_constants
from enzymejax.laws.names import unused_name
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import FREE_ENZYME, IRREVERSIBLE, Form, Step

_FAR = 1e12  # a concentration this far above or below the constants is saturating, or a trace
_SAME = 1e-6

Done = frozenset[str]


class State(NamedTuple):
    """A point in one turnover: the form, and the reactants that have bound or left so far."""

    form: Form
    done: Done


class Move(NamedTuple):
    start: State
    step: Step
    end: State


class Effect(NamedTuple):
    """What a ligand that does not react does to the rate.

    `role` is `"essential"` (no rate without it), `"inhibitor"` (no rate when it saturates) or `"modifier"`.
    `patterns` gives an inhibitor's mode against each reactant whose initial rates it changes.
    """

    role: str
    patterns: dict[str, str]


def binds(step: Step) -> bool:
    """Whether a ligand binds without reacting, also where the complex has a name of its own, such as ES."""
    named = not (step.right.ligands or step.right.residual) and step.right != FREE_ENZYME
    return bool(step.ligand) and (not step.is_chemical or (named and step.arrow != IRREVERSIBLE))


class Anatomy:
    """Conformation A of a valid mechanism."""

    def __init__(self, reaction: Reaction, mechanism: Mechanism) -> None:
        self.reaction, self.mechanism = reaction, mechanism
        self.constants = solve_constants(reaction, mechanism)
        self.graph = self.constants.graphs[0]
        self.steps = self.graph.steps
        ligands = dict.fromkeys(step.ligand for step in self.steps if step.ligand)
        self.modifiers = [ligand for ligand in ligands if ligand not in reaction.reactants]

    @cached_property
    def conversions(self) -> list[Step]:
        """The steps of a turnover that are more than a binding: chemistry and isomerisations."""
        flowing = zip(self.steps, self.graph.carries_flux, strict=True)
        return [step for step, flux in flowing if flux and not binds(step)]

    @cached_property
    def productive(self) -> set[Form]:
        """The forms that convert, and those that are passed in filling or emptying them."""
        found = {form for step in self.conversions or self.steps for form in (step.left, step.right)}
        while more := {step.left for step in self.steps if step.right in found and binds(step)} - found:
            found |= more
        return found

    def bare(self, form: Form) -> Form:
        """A form without its inhibitors and activators."""
        return form._replace(ligands=tuple(name for name in form.ligands if name not in self.modifiers))

    @cached_property
    def dead_ends(self) -> list[Form]:
        """The forms off the catalytic routes, other than those that an inhibitor makes."""
        passed = {self.bare(form) for form in self.productive}
        passed |= {step.right for step in self.steps if step.ligand in self.modifiers}
        forms = (self.bare(form) for step in self.steps for form in (step.left, step.right))
        return [form for form in dict.fromkeys(forms) if form not in passed]

    @cached_property
    def moves(self) -> list[Move]:
        """Every move on a forward turnover, in which each reactant binds or leaves once."""
        substrates, products = set(self.reaction.substrates), set(self.reaction.products)
        exits: dict[Form, list[tuple[Step, Form]]] = {form: [] for form in self.productive}
        for step, one_way in zip(self.steps, self.graph.one_way, strict=True):
            if step.left in exits and step.right in exits:
                way = one_way or (step.ligand in substrates) - (step.ligand in products)
                exits[step.left] += [(step, step.right)] * (way >= 0)
                exits[step.right] += [(step, step.left)] * (way <= 0)

        def ends_turnover(state: State) -> bool:
            return state.form == FREE_ENZYME and state.done >= substrates

        arrivals: dict[State, list[Move]] = {State(FREE_ENZYME, frozenset()): []}
        stack = list(arrivals)
        while stack:
            state = stack.pop()
            for step, form in () if ends_turnover(state) else exits.get(state.form, ()):
                if step.ligand not in state.done:
                    end = State(form, state.done | ({step.ligand} & (substrates | products)))
                    stack += [end] * (end not in arrivals)
                    arrivals.setdefault(end, []).append(Move(state, step, end))
        stack, moves = list(filter(ends_turnover, arrivals)), []
        while stack:
            found = arrivals.pop(stack.pop(), [])
            moves += found
            stack += [move.start for move in found]
        return moves

    @cached_property
    def stages(self) -> set[Done]:
        """The sets of reactants that have bound or left at some point of a turnover."""
        return {frozenset()} | {move.end.done for move in self.moves}

    def tiers(self, names: Iterable[str]) -> list[list[str]] | None:
        """The reactants in their order, those that come in any order together; None if no such list holds."""
        names = [name for name in names if any(name in done for done in self.stages)]
        seen = {done.intersection(names) for done in self.stages}
        by_earliest: dict[int, list[str]] = {}
        for name in names:
            by_earliest.setdefault(min(len(done) for done in seen if name in done), []).append(name)
        tiers = [by_earliest[place] for place in sorted(by_earliest)]
        passed = [frozenset(name for tier in tiers[:end] for name in tier) for end in range(len(tiers) + 1)]
        between = all(
            any(a <= done <= b for a, b in zip(passed, passed[1:] or passed, strict=False)) for done in seen
        )
        return tiers if between and len(seen) == 1 + sum(2 ** len(tier) - 1 for tier in tiers) else None

    @cached_property
    def is_ping_pong(self) -> bool:
        """Whether a product leaves before the last substrate binds. An irreversible step need not name it."""
        return any(
            not end.done.issuperset(self.reaction.substrates)
            and (
                step.ligand in self.reaction.products or (step.arrow == IRREVERSIBLE and not end.form.ligands)
            )
            for _, step, end in self.moves
        )

    def hosts(self, ligand: str) -> list[list[Form]]:
        """The forms that a ligand binds, with those of one dissociation constant together."""
        constants, columns = self.constants, self.constants.columns[0]
        logs = np.column_stack([constants.slopes, constants.keq_power])
        by_value: dict[object, list[Form]] = {}
        for place, step in enumerate(self.steps):
            if step.ligand == ligand and (binds(step) or ligand in self.modifiers):
                on, off = columns[place], columns[len(self.steps) + place]
                value = logs[on] if off < 0 else logs[off] - logs[on]
                by_value.setdefault(tuple(value.round(9)), []).append(step.left)
        return list(by_value.values())

    def effects(self) -> Iterator[tuple[str, Effect]]:
        """Each modifier's effect, from the limits of the rate at arbitrary constants.

        An inhibitor changes the slope of a double-reciprocal plot if it acts at a trace of the varied
        reactant, and the intercept if it acts at saturation.
        """
        if not self.modifiers:
            return
        from enzymejax.laws.law import RateLaw

        reaction, alias = self.reaction, dict[str, str]()
        for ligand in self.modifiers:  # a substrate that also inhibits is varied in each role separately
            alias[ligand] = unused_name("modifier", [*reaction.metabolites, *alias.values()])
        law = RateLaw(
            Reaction(reaction.substrates, reaction.products, reaction.Keq, inhibitors=alias.values()),
            Mechanism(tuple(tuple(_renamed(s, alias) for s in group) for group in self.mechanism.groups)),
        )
        random = np.random.default_rng(0)
        params = {name: random.uniform(0.5, 2) for name in law.parameter_names}
        present = {name: random.uniform(0.5, 2) for name in law.reaction.metabolites}
        essential = [name for name in alias.values() if law(params, present | {name: 0.0}) == 0]
        present |= {name: 0.0 for name in alias.values() if name not in essential}
        sides = [(reaction.substrates, reaction.products)]
        sides += [(reaction.products, reaction.substrates)] * (reaction.Keq is not None)

        for ligand, name in alias.items():
            without, saturated = np.abs(law(params, present | {name: np.array([0, _FAR**2])}))
            if name in essential or saturated > _SAME * without:
                yield ligand, Effect("essential" if name in essential else "modifier", {})
                continue
            patterns = {}
            for varied, absent in ((varied, absent) for side, absent in sides for varied in side):
                grid = {varied: np.array([1 / _FAR, _FAR]), name: np.array([[0.0], [1.0]])}
                free, inhibited = law(params, present | dict.fromkeys(absent, 0.0) | grid)
                if inhibited.all() and (mode := _mode(*(free / inhibited - 1))):
                    patterns[varied] = mode
            yield ligand, Effect("inhibitor", patterns)


def _renamed(step: Step, alias: dict[str, str]) -> Step:
    left, right = (
        Form.of((alias.get(name, name) for name in form.ligands), form.residual, form.base)
        for form in (step.left, step.right)
    )
    return Step(left, alias.get(step.ligand, step.ligand), right, step.arrow)


def _mode(slope: float, intercept: float) -> str:
    if abs(slope) < _SAME:
        return "" if abs(intercept) < _SAME else "uncompetitive"
    if abs(intercept) < _SAME:
        return "competitive"
    return "non-competitive" if abs(slope - intercept) < _SAME else "mixed"
