import random
from itertools import permutations

import mass_action
import pytest
import reference

import enzymejax as ej
from enzymejax.report.words import describe_difference, describe_mechanism

PLATE = ej.Reaction(["S"], inhibitors=["I"])
BI_BI = ej.Reaction(["A", "B"], ["P", "Q"], 2.0, inhibitors=["I"])
ORDERED = "E + A <-> E(A); E(A) + B <-> E(A,B); E(A,B) <-> E(P,Q); E(Q) + P <-> E(P,Q); E + Q <-> E(Q)"
RAPID = "E + A <=> E(A); E(A) + B <=> E(A,B); E(A,B) <-> E(P,Q); E(Q) + P <=> E(P,Q); E + Q <=> E(Q)"
PING_PONG = "E + A <-> E(A); F + P <-> E(A); F + B <-> F(B); E + Q <-> F(B)"
UNI = "E + S <=> E(S); E(S) -> E"


def words(reaction, text):
    return describe_mechanism(reaction, ej.Mechanism.parse(text))


@pytest.mark.parametrize("reaction", [PLATE, ej.Reaction(["S"], ["P"], 3.0, inhibitors=["I"])])
@pytest.mark.parametrize("name", ["competitive", "uncompetitive", "non-competitive", "mixed"])
def test_inhibitors_get_their_textbook_names(reaction, name):
    assert f"; {name} inhibition by I (" in describe_mechanism(
        reaction, ej.textbook_mechanism(name, reaction)
    )


@pytest.mark.parametrize(
    ("reaction", "name", "expected"),
    [
        (PLATE, "michaelis-menten", "a Michaelis-Menten cycle; all binding at rapid equilibrium"),
        (PLATE, "substrate-inhibition", "substrate inhibition by S (binds E(S))"),
        (BI_BI, "ordered", "ordered binding, A first; ordered release, Q last; all binding at steady state"),
        (
            BI_BI,
            "random",
            "random binding; random release; all binding at rapid equilibrium; coupled binding",
        ),
        (BI_BI, "ping-pong", "a ping-pong cycle (A binds, P leaves, B binds, Q leaves)"),
        (ej.Reaction(["A", "B"]), "ping-pong", "a ping-pong cycle (A binds and reacts, B binds and reacts)"),
        (ej.Reaction(["A", "B"]), "theorell-chance", "A first; no central complex (Theorell-Chance)"),
        (ej.Reaction(["C", "A", "B"]), "ordered", "ordered binding, C then A then B"),
    ],
)
def test_textbook_mechanisms(reaction, name, expected):
    assert expected in describe_mechanism(reaction, ej.textbook_mechanism(name, reaction))


@pytest.mark.parametrize(
    ("cycle", "host", "expected"),
    [  # Cleland's dead-end patterns, where "mixed" is his "noncompetitive"
        (ORDERED, "E", "competitive against A and Q, mixed against B and P"),
        (ORDERED, "E(A)", "uncompetitive against A, P and Q, competitive against B"),
        (RAPID, "E", "competitive against A, B, P and Q"),
        (PING_PONG, "E", "competitive against A and Q, uncompetitive against B and P"),
        (PING_PONG, "F", "uncompetitive against A and Q, competitive against B and P"),
    ],
)
def test_dead_end_patterns_with_two_substrates(cycle, host, expected):
    bound = "E(A,I)" if host == "E(A)" else f"{host}(I)"
    assert f"inhibition by I, {expected} (binds {host})" in words(BI_BI, f"{cycle}; {host} + I <=> {bound}")


@pytest.mark.parametrize(
    ("reaction", "text", "expected"),
    [
        (BI_BI, f"{RAPID}; E(Q) + B <=> E(B,Q)", "Q last, with a dead-end complex of B and Q"),
        (BI_BI, f"{RAPID}; E(Q) + B <=> E(B,Q)", "separate affinities of B for E(A), and for E(Q)"),
        (
            BI_BI,
            f"{RAPID}; E + B <=> E(B)",
            "A first; ordered release, Q last, with a dead-end complex of B with",
        ),
        (BI_BI, RAPID.replace("+ B <=>", "+ B <->"), "; steady-state binding of B"),
        (
            BI_BI,
            ORDERED.replace("E(P,Q)", "F(P,Q)").replace("E(Q)", "F(Q)").replace("E + Q", "F <-> E; F + Q"),
            "an iso step",
        ),
        (PLATE, "E + I <=> E(I); E(I) + S <=> E(I,S); E(I,S) -> E(I)", "essential activation by I"),
        (
            PLATE,
            f"{UNI}; E + I <=> E(I); E(I) + S <=> E(I,S); E(I,S) -> E(I)",
            "activation or partial inhibition",
        ),
        (
            PLATE,
            "E + S <=> ES; ES -> E; ES + I <=> ESI",
            "cycle; uncompetitive inhibition by I (binds ES); all",
        ),
    ],
)
def test_written_mechanisms(reaction, text, expected):
    assert expected in words(reaction, text)


def test_a_regulator_activates_only_where_the_other_conformation_is_dead():
    reaction = ej.Reaction(["S"], oligomeric_state=4, allosteric_regulators=["X", "Y"])
    sites = "subunits 4; site 4: X @OnlyA; site 2: Y @OnlyI"
    text = words(reaction, f"E + S <=> E(S) @OnlyA; E(S) -> E @OnlyA; {sites}")
    assert "MWC allostery with 4 catalytic sites" in text
    assert "binding of S to the active conformation only" in text
    assert "allosteric activation by X" in text
    assert "allosteric inhibition by Y (binds the inactive conformation only, at 2 sites)" in text
    text = words(reaction, f"E + S <=> E(S); E(S) -> E @NonequalAI; {sites}")
    assert "catalysis in both conformations, with different constants" in text
    assert "activation" not in text


def test_differences():
    def difference(first, second):
        return describe_difference(BI_BI, ej.Mechanism.parse(first), ej.Mechanism.parse(second))

    dead_end = RAPID.replace("E(A) + B <=> E(A,B)", "{E(A) + B <=> E(A,B); E(Q) + B <=> E(B,Q)}")
    assert difference(RAPID, RAPID) == "is the same mechanism"
    assert difference(RAPID, dead_end) == "adds a dead-end complex of B and Q"
    assert difference(dead_end, RAPID) == "lacks a dead-end complex of B and Q"
    swapped = RAPID.replace("E + A <=> E(A); E(A) + B", "E + B <=> E(B); E(B) + A")
    assert difference(RAPID, swapped) == "has ordered binding, B first, instead of ordered binding, A first"


def test_every_recorded_and_random_mechanism_has_words():
    cases = [
        (reference.reaction_of(r), ej.Mechanism.from_dict(r["mechanism"])) for r in reference.records("rates")
    ]
    for reaction, mechanism in cases + [mass_action.random_case(seed)[:2] for seed in range(100)]:
        text = describe_mechanism(reaction, mechanism)
        assert "" not in text.split("; ")
        assert ("MWC" in text) == mechanism.is_allosteric
        ligands = {s.ligand for s in mechanism.steps if s.ligand not in ("", *reaction.reactants)}
        for name in ligands | {name for site in mechanism.sites for name, _ in site.ligands}:
            assert f" by {name.removesuffix(':inh')}" in text


FORMULAS = {"A": "C2H5N", "B": "C3H4O"}, {"P": "C2H2O", "Q": "C3H7N"}


@pytest.mark.parametrize(
    "reaction",
    [
        ej.Reaction(*FORMULAS, 2.0, inhibitors=["I", "B"]),
        ej.Reaction(*FORMULAS, 2.0, oligomeric_state=2, allosteric_regulators=["X", "A"]),
        ej.Reaction(["A", "B", "C"], competitive_inhibitors=["I"]),
    ],
)
def test_walks_through_the_search_space(reaction):
    rng, starts = random.Random(0), ej.init_mechanisms(reaction)
    for start in rng.sample(starts, 8):
        # In the search's own forms, the substrate side of the cycle can be read off directly.
        pure = {form.ligands for form in start.forms if set(form.ligands) <= set(reaction.substrates)}
        orders = [
            order
            for order in permutations(reaction.substrates)
            if all(tuple(sorted(order[:n])) in pure for n in range(len(order) + 1))
        ]
        if residual := max(form.residual for form in start.forms):
            opening = f"a ping-pong cycle ({residual[0][1:]} binds, {residual[1][1:]} leaves"
        elif len(orders) == 1:
            opening = f"ordered binding, {orders[0][0]} "
        else:
            opening = "random binding" if len(pure) == 2 ** len(reaction.substrates) else "partly ordered"
        mixtures = {f.ligands for f in start.forms if len({name in "PQ" for name in f.ligands}) == 2}

        mechanism = start
        for _ in range(4):
            text = describe_mechanism(reaction, mechanism)
            assert text.startswith(opening)
            assert all(f"of {a} and {b}" in text for a, b in mixtures)
            assert ("dead-end complex" in text) == bool(mixtures)
            assert ("iso step" in text) == any(form.base == "F" for form in mechanism.forms)
            assert ("steady" in text) == any(step.ligand and not step.is_rapid for step in mechanism.steps)
            assert "activation or partial" not in text
            child = rng.choice(ej.expand_mechanisms(reaction, mechanism) or [start])
            assert describe_difference(reaction, mechanism, child).startswith(
                ("has ", "adds ", "lacks ", "differs in detail: it has ", "gives the same equation, but has ")
            )
            mechanism = child
