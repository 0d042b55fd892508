"""A mechanism in the words of a biochemist."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, product

from enzymejax.laws.identity import eq_hash
from enzymejax.model.mechanism import EQUAL, NONEQUAL, ONLY_A, ONLY_I, Mechanism
from enzymejax.model.reaction import Reaction
from enzymejax.model.steps import IRREVERSIBLE, Form, metabolite_of
from enzymejax.report.anatomy import Anatomy, binds
from enzymejax.report.text import count, listed

# A topic and what the mechanism has there, as a noun phrase. Two mechanisms are compared topic by topic.
Fact = tuple[tuple[str, ...], str]
_MOST_FORMS = 4


def describe_mechanism(reaction: Reaction, mechanism: Mechanism) -> str:
    """The mechanism in clauses separated by semicolons, without a capital or a full stop.

    An inhibitor's mode is its pattern in initial rates: competitive changes the slope of a
    double-reciprocal plot, uncompetitive the intercept, non-competitive both alike, and mixed both.
    """
    facts = _facts(reaction, mechanism)
    order = [text for topic, text in facts.items() if topic[0] == "order"]
    if len(reaction.substrates) == 1:
        order.insert(0, "a one-substrate cycle" if mechanism.is_allosteric else "a Michaelis-Menten cycle")
    dead_ends = [text for topic, text in facts.items() if topic[0] == "dead end"]
    if len(dead_ends) > 1 and all(text.startswith(_COMPLEX) for text in dead_ends):
        dead_ends = [f"dead-end complexes {_clauses([text.removeprefix(_COMPLEX) for text in dead_ends])}"]
    rest = (text for topic, text in facts.items() if topic[0] not in ("order", "dead end"))
    return "; ".join(["; ".join(order) + (f", with {_clauses(dead_ends)}" if dead_ends else ""), *rest])


def describe_difference(reaction: Reaction, mechanism: Mechanism, other: Mechanism) -> str:
    """How `other` differs from `mechanism`, in clauses that have `other` as their subject."""
    if other == mechanism:
        return "is the same mechanism"
    old, new = _facts(reaction, mechanism), _facts(reaction, other)
    clauses = [
        f"has {text}, instead of {old[topic]}" if topic in old else f"adds {text}"
        for topic, text in new.items()
        if text != old.get(topic)
    ]
    clauses += [f"lacks {text}" for topic, text in old.items() if topic not in new]
    if clauses:
        return "; ".join(clauses)
    lines, others = mechanism.lines(), other.lines()
    changed = {"has": [x for x in others if x not in lines], "lacks": [x for x in lines if x not in others]}
    detail = " and ".join(f"{verb} {', '.join(entries)}" for verb, entries in changed.items() if entries)
    same = eq_hash(reaction, mechanism) == eq_hash(reaction, other)
    return f"{'gives the same equation, but' if same else 'differs in detail: it'} {detail}"


def _clauses(phrases: Sequence[str]) -> str:
    return listed(phrases, ", and ")


@lru_cache(maxsize=256)
def _facts(reaction: Reaction, mechanism: Mechanism) -> dict[tuple[str, ...], str]:
    anatomy = Anatomy(reaction, mechanism)
    parts = (_order, _dead_ends, _modifiers, _isomerisations, _steady_state, _affinities, _conformations)
    return dict(fact for part in parts for fact in part(anatomy))


def _order(anatomy: Anatomy) -> Iterator[Fact]:
    substrates, products = anatomy.reaction.substrates, anatomy.reaction.products
    if anatomy.is_ping_pong:
        yield ("order", "binding"), _ping_pong(anatomy)
        return
    if len(substrates) > 1:
        yield ("order", "binding"), _sequence("binding", anatomy.tiers(substrates))
    if (tiers := anatomy.tiers(products)) is None or sum(map(len, tiers)) > 1:
        yield ("order", "release"), _sequence("release", tiers)
    # The last substrate reacts as it binds, and the enzyme is not yet free.
    if any(
        step.ligand in substrates
        and step.arrow == IRREVERSIBLE
        and not binds(step)
        and set(start.form.ligands) & set(substrates)
        and not set(end.form.ligands) & set(substrates)
        for start, step, end in anatomy.moves
    ):
        yield ("order", "central"), "no central complex (Theorell-Chance)"


def _sequence(event: str, tiers: list[list[str]] | None) -> str:
    if not tiers:
        return f"partly random {event}"
    if len(tiers) == 1:
        return f"random {event}"
    if sum(map(len, tiers)) == 2:
        return f"ordered {event}, " + (
            f"{tiers[0][0]} first" if event == "binding" else f"{tiers[1][0]} last"
        )
    kind = "ordered" if max(map(len, tiers)) == 1 else "partly ordered"
    return f"{kind} {event}, " + " then ".join(map(_tier, tiers))


def _tier(names: list[str]) -> str:
    return listed(names) + " in any order" * (len(names) > 1)


def _ping_pong(anatomy: Anatomy) -> str:
    substrates = anatomy.reaction.substrates
    tiers = anatomy.tiers(anatomy.reaction.reactants)
    if tiers is None:
        return "a ping-pong cycle with alternative routes"
    emptied = {end.done for _, step, end in anatomy.moves if step.arrow == IRREVERSIBLE}
    events, done = [], frozenset[str]()
    for tier in tiers:
        entering, leaving = (
            [name for name in tier if (name in substrates) == side] for side in (True, False)
        )
        parts = [
            f"{listed(names)} {verb}{'s' * (len(names) == 1)}"
            for names, verb in ((entering, "bind"), (leaving, "leave"))
            if names
        ]
        done |= set(tier)
        reacts = done in emptied and not anatomy.reaction.products
        events.append(
            " and ".join(parts)
            + " in any order" * (len(tier) > 1)
            + f" and react{'s' * (len(tier) == 1)}" * reacts
        )
    return f"a ping-pong cycle ({', '.join(events)})"


_COMPLEX = "a dead-end complex "


def _dead_ends(anatomy: Anatomy) -> Iterator[Fact]:
    place = {name: index for index, name in enumerate(anatomy.reaction.reactants)}
    for form in anatomy.dead_ends:
        counts = Counter(sorted(form.ligands, key=lambda name: place.get(name, len(place))))
        names = [name if copies == 1 else f"{copies} {name}" for name, copies in counts.items()]
        if not names:
            text = f"an unproductive form {form}"
        elif len(form.ligands) == 1:
            text = f"{_COMPLEX}of {names[0]} with the {'modified' if form.residual else 'free'} enzyme"
        else:
            text = f"{_COMPLEX}of {listed(names)}" + " on the modified enzyme" * bool(form.residual)
        yield ("dead end", text), text


def _forms(forms: Sequence[Form]) -> str:
    return listed(forms) if len(forms) <= _MOST_FORMS else f"{len(forms)} forms"


def _modifiers(anatomy: Anatomy) -> Iterator[Fact]:
    reaction = anatomy.reaction
    for ligand, (role, patterns) in anatomy.effects():
        name, hosts = metabolite_of(ligand), anatomy.hosts(ligand)
        where = f"binds {_forms([form for forms in hosts for form in forms])}"
        where += f", with {len(hosts)} constants" * (len(hosts) > 1)
        against: dict[str, list[str]] = {}
        for reactant, mode in patterns.items():
            against.setdefault(mode, []).append(reactant)
        if role == "essential":
            text = f"essential activation by {name}"
        elif role == "modifier":
            text = f"non-essential activation or partial inhibition by {name}"
        elif name in reaction.substrates:
            text = f"substrate inhibition by {name}"
        elif name in reaction.products or not against:
            text = f"dead-end inhibition by {name}"
        elif len(against) == 1 and len(reaction.substrates) == 1 and reaction.substrates[0] in patterns:
            text = f"{patterns[reaction.substrates[0]]} inhibition by {name}"
            text += f" against {listed(patterns)}" * (len(reaction.products) > 1 and len(patterns) > 1)
        else:
            modes = (f"{mode} against {listed(names)}" for mode, names in against.items())
            text = f"inhibition by {name}, {', '.join(modes)}"
        yield ("modifier", ligand), f"{text} ({where})"
    held = [set(form.ligands) for form in anatomy.mechanism.forms]
    for pair in combinations(sorted(anatomy.modifiers, key=lambda x: _place(reaction, x)), 2):
        if all(any(ligand in ligands for ligands in held) for ligand in pair):
            how = (
                "simultaneous" if any(ligands.issuperset(pair) for ligands in held) else "mutually exclusive"
            )
            yield ("together", *pair), f"{how} binding of {listed(_role(reaction, x) for x in pair)}"


def _place(reaction: Reaction, ligand: str) -> tuple[int, str]:
    return reaction.metabolites.index(metabolite_of(ligand)), ligand


def _role(reaction: Reaction, ligand: str) -> str:
    """A ligand's name, marked where a reactant binds as an inhibitor."""
    name = metabolite_of(ligand)
    return f"inhibitory {name}" if name != ligand and name in reaction.reactants else name


def _isomerisations(anatomy: Anatomy) -> Iterator[Fact]:
    reactants = set(anatomy.reaction.reactants)
    # Between turnovers, the enzyme is free: every reactant has come and gone, or none has.
    free = {move.step for move in anatomy.moves if move.start.done in (frozenset(), reactants)}
    for step in anatomy.conversions:
        if step.is_iso and step.arrow != IRREVERSIBLE:
            left, right = anatomy.bare(step.left), anatomy.bare(step.right)
            if step in free and not left.ligands:
                text = f"an iso step between the free forms {listed(sorted(map(str, (left, right))))}"
            else:
                text = f"an isomerisation between {listed(sorted(map(str, (left, right))))}"
            yield ("iso", text), text


def _steady_state(anatomy: Anatomy) -> Iterator[Fact]:
    reaction = anatomy.reaction
    steps = [step for step in anatomy.steps if step.ligand in reaction.reactants]
    slow = []
    for event, names in (("binding", reaction.substrates), ("release", reaction.products)):
        found = []
        for name in names:
            own = [step for step in steps if step.ligand == name]
            hosts = [step.left for step in own if not step.is_rapid]
            found += [name if len(hosts) == len(own) else f"{name} (on {_forms(hosts)})"] if hosts else []
        slow += [f"{event} of {listed(found)}"] if found else []
    if not slow:
        yield ("steady",), "all binding at rapid equilibrium"
    elif not any(step.is_rapid for step in steps):
        yield ("steady",), "all binding at steady state"
    else:
        yield ("steady",), f"steady-state {' and '.join(slow)}"
    for step in anatomy.conversions:
        if step.is_rapid and step.is_chemical and not step.ligand:
            used = [
                name
                for name in reaction.substrates
                if (name in step.left.ligands) != (name in step.right.ligands)
            ]
            subject = listed(used) if used else anatomy.bare(step.left)
            yield ("rapid", str(subject)), f"rapid-equilibrium conversion of {subject}"


def _affinities(anatomy: Anatomy) -> Iterator[Fact]:
    """Where a ligand has several dissociation constants. An inhibitor's own are given with its mode."""
    reaction = anatomy.reaction
    ligands = sorted([*reaction.reactants, *anatomy.modifiers], key=lambda x: _place(reaction, x))
    coupled = set()
    for ligand in ligands:
        classes = anatomy.hosts(ligand)
        explained = [{index} for index in range(len(classes))]
        for (i, first), (j, second) in product(enumerate(classes), repeat=2):
            for other in ligands if i != j else ():
                if any(form.plus(other) in second for form in first):
                    coupled.add(frozenset((ligand, other)))
                    explained[i] |= explained[j]
                    explained = [
                        explained[i] if k in explained[i] else own for k, own in enumerate(explained)
                    ]
        if ligand in reaction.reactants and classes and len(explained[0]) < len(classes):
            hosts = listed((f"for {_forms(forms)}" for forms in classes), ", and ")
            yield ("affinity", ligand), f"separate affinities of {ligand} {hosts}"
    for pair in combinations(ligands, 2):
        if frozenset(pair) in coupled and (pair[0] in anatomy.modifiers) == (pair[1] in anatomy.modifiers):
            names = listed(_role(reaction, ligand) for ligand in pair)
            yield ("coupled", *pair), f"coupled binding of {names} (an interaction factor)"


def _conformations(anatomy: Anatomy) -> Iterator[Fact]:
    reaction, mechanism = anatomy.reaction, anatomy.mechanism
    if not mechanism.is_allosteric:
        return
    inactive = anatomy.constants.graphs[1]
    tag_of = {step: tag for group, tag in mechanism.tagged_groups for step in group}
    yield ("mwc",), f"MWC allostery with {count(mechanism.multiplicity, 'catalytic site')}"
    if not inactive.catalyses:
        yield ("catalysis",), "catalysis in the active conformation only"
    else:
        differs = any(tag_of[step] != EQUAL for step in anatomy.conversions)
        yield (
            ("catalysis",),
            f"catalysis in both conformations, with {'different' if differs else 'equal'} constants",
        )

    by_phrase: dict[str, list[str]] = {}
    for ligand in [*reaction.reactants, *anatomy.modifiers]:
        own = [step for step in anatomy.steps if step.ligand == ligand]
        shared = [step for step in own if step in inactive.position]
        if own and not shared:
            by_phrase.setdefault("binding of {} to the active conformation only", []).append(ligand)
        elif any(tag_of[step] == NONEQUAL for step in shared):
            by_phrase.setdefault("different constants for {} in the two conformations", []).append(ligand)
        if shared and any(tag_of[step] == ONLY_A for step in own):
            by_phrase.setdefault("some complexes of {} in the active conformation only", []).append(ligand)
    for phrase, ligands in by_phrase.items():
        yield ("conformation", phrase), phrase.format(listed(_role(reaction, x) for x in ligands))
    yield from _regulators(reaction, mechanism, inactive.catalyses)


def _regulators(reaction: Reaction, mechanism: Mechanism, both_catalyse: bool) -> Iterator[Fact]:
    """Where both conformations catalyse, only the constants tell whether a regulator activates."""
    actions = {
        ONLY_A: ("activation", "binds the active conformation only"),
        ONLY_I: ("inhibition", "binds the inactive conformation only"),
        NONEQUAL: ("regulation", "binds the two conformations with different affinities"),
    }
    for copies, ligands in sorted(mechanism.sites, key=lambda site: _place(reaction, site.ligands[0][0])):
        names = sorted(dict(ligands), key=lambda name: _place(reaction, name))
        sites = f", at {count(copies, 'site')}" * (copies != mechanism.multiplicity)
        for name in names:
            if (tag := dict(ligands)[name]) == EQUAL:
                action = "antagonism" if len(names) > 1 else "no regulation"
                text = f"{action} by {name} (binds both conformations alike{sites})"
            else:
                action, how = actions[tag]
                text = f"allosteric {'regulation' if both_catalyse else action} by {name} ({how}{sites})"
            yield ("regulator", name), text
        if len(names) > 1:
            yield ("site", *names), f"a regulatory site for which {listed(names)} compete"
