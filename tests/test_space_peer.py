"""Our lists against those that EnzymeRates.jl recorded."""

from collections import Counter

import pytest
import reference

import enzymejax as ej
from enzymejax.laws.constants import solve_constants
from enzymejax.space.moves import children

RENAMED_MOVES = {"re_to_ss": "flip", "split_group": "split"}


def entries(section, listed=None):
    found = [e for e in reference.enumeration()[section] if listed in (None, "mechanisms" in e)]
    return pytest.mark.parametrize("entry", found, ids=[e["id"] for e in found])


def n_params(reaction, mechanism):
    return len(solve_constants(reaction, mechanism).free)


def assert_contains(reaction, ours, records):
    """The very mechanisms are there, and so their rate functions are."""
    assert len(set(ours)) == len(ours)
    own = {mechanism: mechanism for mechanism in ours}
    for record in records:
        assert n_params(reaction, own[ej.Mechanism.from_dict(record["mechanism"])]) == record["n_params"]


@entries("initial", listed=True)
def test_starts_contain_the_peers(entry):
    reaction = reference.reaction_of(entry)
    starts = ej.init_mechanisms(reaction)
    assert_contains(reaction, starts, entry["mechanisms"])
    # The peer makes one of a ping-pong route's two chemical steps slow, and we each in turn.
    ping_pong = sum(any(form.residual for form in start.forms) for start in starts)
    assert len(starts) - ping_pong // 2 == entry["count"]


@pytest.mark.parametrize(("name", "count"), [("uni-uni", 1), ("uni-bi", 3), ("bi-bi", 55), ("LDH", 83)])
def test_counts(name, count):
    entry = next(e for e in reference.enumeration()["initial"] if e["id"] == name)
    assert len(ej.init_mechanisms(reference.reaction_of(entry))) == count


@entries("seeds", listed=True)
def test_seeds_contain_the_peers(entry):
    reaction = reference.reaction_of(entry)
    assert_contains(reaction, ej.seed_mechanisms(reaction), entry["mechanisms"])


@entries("seeds", listed=False)
def test_pkm2_seeds_from_the_peers_starts_have_its_counts(entry):
    reaction = reference.reaction_of(entry)
    # The peer's slow step is the alphabetically first, which leaves the free enzyme's side.
    starts = [
        start
        for start in ej.init_mechanisms(reaction)
        if not any(step.left.residual and not step.is_rapid for step in start.steps)
    ]
    seeds = ej.seed_mechanisms(reaction, starts=starts)
    assert len(seeds) == entry["count"]
    assert set(seeds) < set(ej.seed_mechanisms(reaction))
    if recorded := entry.get("peer_count_by_n_params"):
        # The recorded counts are too high where the peer does not share an EqualAI constant.
        ours = sorted(n_params(reaction, seed) for seed in seeds)
        theirs = sorted(map(int, Counter(recorded).elements()))
        assert ours[0] == theirs[0] and all(a <= b for a, b in zip(ours, theirs, strict=True))


@entries("expansions")
def test_each_move_makes_exactly_the_peers_children(entry):
    reaction = reference.reaction_of(entry, oligomeric_state=entry["reaction"]["catalytic_multiplicities"])
    parent = ej.Mechanism.from_dict(entry["parent"]["mechanism"])
    found = list(children(reaction, parent))
    expanded = ej.expand_mechanisms(reaction, [parent])
    for move, records in entry["children"].items():
        ours = {child for name, child in found if name == RENAMED_MOVES.get(move, move)}
        assert ours == {ej.Mechanism.from_dict(record["mechanism"]) for record in records}
        assert_contains(reaction, expanded, records)
