"""The mechanisms that textbooks name, each with no more constants than its rate equation has."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from enzymejax.errors import InputError, did_you_mean
from enzymejax.model.mechanism import NONEQUAL, ONLY_A, ONLY_I, Mechanism, Site
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import FREE_ENZYME, INHIBITOR_MARK, IRREVERSIBLE, RAPID, STEADY, Form, Step
from enzymejax.space.routes import binding, subsets

TEXTBOOK = {
    "michaelis-menten": "One substrate, bound at rapid equilibrium",
    "competitive": "Michaelis-Menten with an inhibitor that binds the free enzyme",
    "uncompetitive": "Michaelis-Menten with an inhibitor that binds the enzyme-substrate complex",
    "noncompetitive": "Michaelis-Menten with an inhibitor that binds every form equally well",
    "mixed": "Michaelis-Menten with an inhibitor that has one constant for E and another for the complexes",
    "substrate-inhibition": "Michaelis-Menten with a second substrate molecule that stops catalysis",
    "ordered": "Ordered binding and release at steady state, with one central complex",
    "ordered-equilibrium": "Ordered binding and release at rapid equilibrium",
    "random": "Random binding and release at rapid equilibrium, with interaction factors",
    "theorell-chance": "Ordered at steady state, with no central complex",
    "ping-pong": "Each substrate reacts, and its product leaves, before the next one binds",
    "mwc": "Monod-Wyman-Changeux: only the active conformation binds the reactants",
}
MAX_REACTANTS = 10


def textbook_mechanism(name: str, reaction: Reaction) -> Mechanism:
    """The mechanism that `TEXTBOOK` lists under `name`, written for `reaction`.

    Substrates bind, and products leave, in the order of declaration. Letter case, spaces, hyphens and
    underscores in `name` do not matter.
    """
    known = {_letters(key): key for key in TEXTBOOK}
    if _letters(name) not in known:
        raise InputError(f"Unknown textbook mechanism {name!r}. {did_you_mean(name, TEXTBOOK)}")
    if len(reaction.reactants) > MAX_REACTANTS:
        raise InputError(f"A textbook mechanism takes at most {MAX_REACTANTS} reactants.")
    match name := known[_letters(name)]:
        case "ordered":
            return _separate(_ordered(reaction))
        case "ordered-equilibrium":
            return _separate(_ordered_equilibrium(reaction))
        case "random":
            return _separate(_random(reaction))
        case "theorell-chance":
            return _separate(_theorell_chance(reaction))
        case "ping-pong":
            return _separate(_ping_pong(reaction))
        case "mwc":
            return _mwc(reaction)
    return _one_substrate(name, reaction)


def _letters(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).casefold()


def _separate(steps: Iterable[Step]) -> Mechanism:
    return Mechanism(tuple((step,) for step in steps))


def _in_turn(names: Sequence[str], arrow: str) -> list[Step]:
    return [binding(Form.of(names[:place]), name, arrow) for place, name in enumerate(names)]


def _chemistry(reaction: Reaction) -> Step:
    arrow = STEADY if reaction.products else IRREVERSIBLE
    return Step(Form.of(reaction.substrates), "", Form.of(reaction.products), arrow)


def _ordered_equilibrium(reaction: Reaction) -> list[Step]:
    bindings = _in_turn(reaction.substrates, RAPID) + _in_turn(reaction.products[::-1], RAPID)
    return [*bindings, _chemistry(reaction)]


def _random(reaction: Reaction) -> list[Step]:
    bindings = [
        binding(Form.of(bound), name)
        for side in (reaction.substrates, reaction.products)
        for bound in subsets(side, 0)
        for name in side
        if name not in bound
    ]
    return [*bindings, _chemistry(reaction)]


def _ordered(reaction: Reaction) -> list[Step]:
    *early, last = _in_turn(reaction.substrates, STEADY)
    if reaction.Keq is None:
        # Irreversible rates show only the Michaelis constant of the last substrate, not its two rates.
        last = last._replace(arrow=RAPID)
    if not reaction.products:
        return [*early, last, _chemistry(reaction)]
    *releases, first = _in_turn(reaction.products[::-1], STEADY)
    return [*early, last, first._replace(right=last.right), *releases]


def _theorell_chance(reaction: Reaction) -> list[Step]:
    if len(reaction.substrates) != 2 or len(reaction.products) not in (0, 2):
        raise InputError(f"theorell-chance needs two substrates, and two products or none, not {reaction}.")
    if reaction.Keq is not None:
        raise InputError(
            "A reversible theorell-chance mechanism binds one reactant and releases another in a single "
            "step, which the notation cannot express. Use 'ordered', which has it as a limit, or leave "
            "Keq out."
        )
    first, second = reaction.substrates
    uptake = binding(FREE_ENZYME, first, STEADY)
    if reaction.products:
        release = binding(FREE_ENZYME, reaction.products[-1], STEADY)
        return [uptake, Step(uptake.right, second, release.right, IRREVERSIBLE), release]
    spent = Form("F")
    return [
        uptake,
        Step(uptake.right, second, spent, IRREVERSIBLE),
        Step(spent, "", FREE_ENZYME, IRREVERSIBLE),
    ]


def _ping_pong(reaction: Reaction) -> list[Step]:
    substrates, products = reaction.substrates, reaction.products
    if len(substrates) < 2 or len(products) not in (0, len(substrates)):
        raise InputError(
            f"ping-pong needs two or more substrates, and as many products or none, not {reaction}."
        )
    modified = [
        Form.of((), [*(f"+{name}" for name in substrates[:done]), *(f"-{name}" for name in products[:done])])
        for done in range(1, len(substrates))
    ]
    halves = list(zip(substrates, pairwise([FREE_ENZYME, *modified, FREE_ENZYME]), strict=True))
    if not products:
        # Forward rates show one kcat for all half-reactions together, so only the last has a complex.
        *early, (name, (form, _)) = halves
        steps = [Step(before, substrate, after, IRREVERSIBLE) for substrate, (before, after) in early]
        return [*steps, binding(form, name), Step(form.plus(name), "", FREE_ENZYME, IRREVERSIBLE)]
    arrow = RAPID if reaction.Keq is None else STEADY
    return [
        step
        for (substrate, (before, after)), product in zip(halves, products, strict=True)
        for step in (binding(before, substrate, arrow), Step(after, product, before.plus(substrate), STEADY))
    ]


def _mwc(reaction: Reaction) -> Mechanism:
    if len(reaction.oligomeric_state) != 1:
        raise InputError("mwc needs the number of catalytic sites. Declare one oligomeric_state.")
    (state,) = reaction.oligomeric_state
    steps = _random(reaction)
    groups = tuple(tuple(step for step in steps if step.ligand == name) for name in (*reaction.reactants, ""))
    tags = {"activator": ONLY_A, "inhibitor": ONLY_I, None: NONEQUAL}
    sites = tuple(Site(state, ((name, tags[kind]),)) for name, kind in reaction.allosteric_regulators)
    return Mechanism(groups, (ONLY_A,) * len(groups), state, sites)


def _one_substrate(name: str, reaction: Reaction) -> Mechanism:
    if len(reaction.substrates) > 1:
        raise InputError(
            f"{name} is for one substrate, and the reaction has {len(reaction.substrates)}. Declare only "
            "the one that varies, or choose 'ordered', 'random' or 'ping-pong'."
        )
    *bindings, chemistry = steps = _ordered_equilibrium(reaction)
    complexes = [step.right for step in bindings]
    hosts = {
        "michaelis-menten": [],
        "competitive": [[FREE_ENZYME]],
        "uncompetitive": [[form for form in complexes if form in (chemistry.left, chemistry.right)]],
        "noncompetitive": [[FREE_ENZYME, *complexes]],
        "mixed": [[FREE_ENZYME], complexes],
        "substrate-inhibition": [[chemistry.left]],
    }[name]
    names = reaction.substrates
    if hosts and name != "substrate-inhibition":
        names = tuple(n for n in reaction.competitive_inhibitors + reaction.inhibitors if n not in names)
        if len(names) != 1:
            raise InputError(
                f"{name} inhibition needs one inhibitor other than the substrate, and the reaction has "
                f"{len(names)}. Declare exactly one in inhibitors."
            )
    dead_ends = (tuple(binding(form, names[0] + INHIBITOR_MARK) for form in forms) for forms in hosts)
    return Mechanism((*_separate(steps).groups, *dead_ends))
