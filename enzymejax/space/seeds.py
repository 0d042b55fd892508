"""The simplest mechanisms that bind every required inhibitor and regulator."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from enzymejax.errors import InputError, did_you_mean
from enzymejax.model.mechanism import Mechanism, Site
from enzymejax.model.reaction import Reaction
from enzymejax.space.allostery import EXCLUSIVE_TAGS, inactive_taggings, oligomeric_states
from enzymejax.space.inhibitors import bound_inhibitors, with_inhibitor
from enzymejax.space.moves import checked, in_declared_order
from enzymejax.space.starts import init_mechanisms

MAX_SEEDS = 200_000
MAX_REQUIRED_INHIBITORS = 8
_SAMPLE_SIZE = 48
_SAMPLING_MARGIN = 1.25


def seed_mechanisms(
    reaction: Reaction,
    *,
    optional_allosteric_regulators: Iterable[str] = (),
    optional_competitive_inhibitors: Iterable[str] = (),
    optional_inhibitors: Iterable[str] = (),
    starts: Iterable[Mechanism | str] | None = None,
) -> list[Mechanism]:
    """The mechanisms from which a search sets out.

    Each starting mechanism gets every placement of the required inhibitors. If an allosteric regulator is
    required, it also gets a second conformation, and a site for each such regulator.

    Parameters
    ----------
    optional_allosteric_regulators, optional_competitive_inhibitors, optional_inhibitors
        Declared names that the seeds leave out, for the moves to add later. All others are required.
    starts
        Mechanisms to use in place of `init_mechanisms(reaction)`.

    Raises `InputError` where there would be more than `MAX_SEEDS`.
    """
    declared = [name for name, _ in reaction.allosteric_regulators]
    regulators = _required("allosteric_regulators", declared, optional_allosteric_regulators)
    inhibitors = [
        *_required(
            "competitive_inhibitors", reaction.competitive_inhibitors, optional_competitive_inhibitors
        ),
        *_required("inhibitors", reaction.inhibitors, optional_inhibitors),
    ]
    if len(inhibitors) > MAX_REQUIRED_INHIBITORS:
        raise InputError(
            f"A search takes at most {MAX_REQUIRED_INHIBITORS} required inhibitors, not {len(inhibitors)}. "
            "Name some in optional_inhibitors or optional_competitive_inhibitors, or search each one's "
            "data alone."
        )
    if starts is None:
        level = init_mechanisms(reaction)
    else:
        level = list(dict.fromkeys(in_declared_order(reaction, start) for start in checked(reaction, starts)))

    # Where an inhibitor can bind depends on those that came before it, so they come in every order.
    for done in range(len(inhibitors) + 1):
        per_mechanism = _seeds_per_mechanism(reaction, level, inhibitors, regulators)
        estimate = per_mechanism * len(level) / math.comb(len(inhibitors), done)
        if estimate > MAX_SEEDS * _SAMPLING_MARGIN:
            raise _too_many(reaction, f"some {float(f'{estimate:.2g}'):,.0f} or more", inhibitors, regulators)
        if done < len(inhibitors):
            grown = (child for parent in level for child in _with_one_more(reaction, parent, inhibitors))
            level = _bounded(reaction, grown, inhibitors, regulators)
    if not regulators and len(level) <= MAX_SEEDS:
        return level
    seeds = (seed for mechanism in level for seed in _regulated(reaction, mechanism, regulators))
    return _bounded(reaction, seeds, inhibitors, regulators)


def _required(keyword: str, declared: Sequence[str], optional: Iterable[str] | None) -> list[str]:
    if not isinstance(optional, Iterable | None):
        raise InputError(f"optional_{keyword} takes names, not {optional!r}.")
    names = [optional] if isinstance(optional, str) else list(optional or ())
    for name in (name for name in names if name not in declared):
        hint = did_you_mean(name, declared) if declared else "Declare it there first."
        raise InputError(f"{name!r} in optional_{keyword} is not one of the reaction's {keyword}. {hint}")
    return [name for name in declared if name not in names]


def _with_one_more(reaction: Reaction, parent: Mechanism, inhibitors: list[str]) -> list[Mechanism]:
    bound = bound_inhibitors(reaction, parent.groups)
    missing = [name for name in inhibitors if name not in bound]
    return [c for name in missing for c in with_inhibitor(reaction, parent, name)] if missing else [parent]


def _choices(
    reaction: Reaction, mechanism: Mechanism, regulators: list[str]
) -> tuple[Sequence[int], list[tuple[str, ...]], list[list[tuple[str, str]]]]:
    """The oligomeric states, the taggings, and each missing regulator's (name, tag) pairs."""
    bound = {name for site in mechanism.sites for name, _ in site.ligands}
    ligands = [
        [(name, tag) for tag in EXCLUSIVE_TAGS[kind]]
        for name, kind in reaction.allosteric_regulators
        if name in regulators and name not in bound
    ]
    if mechanism.is_allosteric or not ligands:
        return [mechanism.multiplicity], [mechanism.tags], ligands
    return oligomeric_states(reaction), list(inactive_taggings(mechanism.groups)), ligands


def _regulated(reaction: Reaction, mechanism: Mechanism, regulators: list[str]) -> Iterator[Mechanism]:
    states, taggings, ligands = _choices(reaction, mechanism, regulators)
    for state, pairs in product(states, product(*ligands)):
        sites = (*mechanism.sites, *(Site(state, (pair,)) for pair in pairs))
        for tags in taggings:
            yield Mechanism(mechanism.groups, tags, state, sites)


def _seeds_per_mechanism(
    reaction: Reaction, level: list[Mechanism], inhibitors: list[str], regulators: list[str]
) -> float:
    """Knuth's estimate: multiply the numbers of choices along a few random paths, and take the mean."""
    generator = random.Random(0)
    counts = []
    for mechanism in generator.choices(level, k=_SAMPLE_SIZE) if level else ():
        count = 1
        for name in inhibitors:
            if count <= MAX_SEEDS and (placed := with_inhibitor(reaction, mechanism, name)):
                count *= len(placed)
                mechanism = generator.choice(placed)
        states, taggings, ligands = _choices(reaction, mechanism, regulators)
        counts.append(count * len(states) * len(taggings) * math.prod(map(len, ligands)))
    return sum(counts) / _SAMPLE_SIZE


def _bounded(
    reaction: Reaction, mechanisms: Iterable[Mechanism], inhibitors: list[str], regulators: list[str]
) -> list[Mechanism]:
    """The distinct mechanisms, unless there are too many."""
    found: dict[Mechanism, None] = {}
    for mechanism in mechanisms:
        found[mechanism] = None
        if len(found) > MAX_SEEDS:
            raise _too_many(reaction, "too many", inhibitors, regulators)
    return list(found)


def _too_many(reaction: Reaction, amount: str, inhibitors: list[str], regulators: list[str]) -> InputError:
    has_pairs = min(len(reaction.substrates), len(reaction.products)) > 1
    untyped = any(name in regulators and kind is None for name, kind in reaction.allosteric_regulators)
    remedies = {
        "declare the substrates and products that compete (shared_catalytic_site)": has_pairs,
        "set ping_pong='none'": has_pairs and reaction.formulas and reaction.ping_pong != "none",
        "give each allosteric regulator its type, 'activator' or 'inhibitor'": untyped,
        "give one oligomeric_state": regulators and len(reaction.oligomeric_state) > 1,
        "name regulators in optional_allosteric_regulators": regulators,
        "move inhibitors known to compete to competitive_inhibitors": set(inhibitors)
        & {*reaction.inhibitors},
        "name inhibitors in optional_inhibitors or optional_competitive_inhibitors": inhibitors,
        "leave out reactants whose concentration never varies": len(reaction.reactants) > 2,
    }
    advice = "; ".join(remedy for remedy, applies in remedies.items() if applies)
    return InputError(
        f"This reaction has {amount} starting mechanisms, and the limit is {MAX_SEEDS:,}. "
        f"To narrow the search: {advice}."
    )
