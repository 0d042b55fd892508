"""Reactions, mechanisms and the arrow notation."""

import json
import pickle
import random
import re

import pytest
from mass_action import random_case
from reference import reaction_of, records

import enzymejax as ej

STEPS = "E + S <=> E(S); E(S) <-> E(P); E + P <=> E(P)"


def mechanisms():
    recorded = [ej.Mechanism.from_dict(entry["mechanism"]) for entry in records("rates")]
    return recorded + [random_case(seed).mechanism for seed in range(60)]


def test_text_json_and_pickle_round_trip():
    for mechanism in mechanisms():
        copies = (
            ej.Mechanism.parse(str(mechanism)),
            ej.Mechanism.from_dict(json.loads(json.dumps(mechanism.to_dict()))),
            eval(repr(mechanism), {"Mechanism": ej.Mechanism}),
            pickle.loads(pickle.dumps(mechanism)),
        )
        assert {(copy, str(copy)) for copy in copies} == {(mechanism, str(mechanism))}


def test_the_written_order_does_not_matter():
    rng = random.Random(0)
    for mechanism in mechanisms():
        lines = mechanism.lines()
        shuffled = ej.Mechanism.parse("\n".join(rng.sample(lines, len(lines))))
        assert (shuffled, hash(shuffled), str(shuffled)) == (mechanism, hash(mechanism), str(mechanism))


def test_spellings_of_one_mechanism():
    text = """
        E+S<=>E( S )   # binding; rapid
        E(S) <-> E(P);
        E(P) <=> E + "P"
    """
    assert ej.Mechanism.parse(text) == ej.Mechanism.parse(STEPS)


def test_arrows_groups_and_tags_tell_mechanisms_apart():
    texts = [
        STEPS,
        STEPS.replace("E + S <=>", "E + S <->"),
        "{E + S <=> E(S); E + P <=> E(P)}; E(S) <-> E(P)",
        STEPS + "; subunits 2",
        STEPS + "; subunits 4",
        STEPS + " @OnlyA; subunits 4",
        STEPS + "; subunits 4; site 4: X @OnlyA, Y @OnlyI",
        STEPS + "; subunits 4; site 4: X @OnlyA; site 4: Y @OnlyI",
    ]
    assert len(set(map(ej.Mechanism.parse, texts))) == len(texts)


@pytest.mark.parametrize(
    "name", ["NAD+", "2-PG", "α-KG", "F1,6BP", 'a "b"; {c} # @OnlyA', "x <=> \\", "site", "E"]
)
def test_any_name_can_be_written(name):
    x = json.dumps(name)
    mechanism = ej.Mechanism.parse(
        f"E + {x} <=> E({x}); E({x}) <-> E[+{x}]; E[+{x}] -> E; E + {x}:inh <=> E({x}:inh);"
        f"subunits 2; site 2: {x} @OnlyA"
    )
    assert {step.ligand for step in mechanism.steps} == {"", name, f"{name}:inh"}
    assert ej.Mechanism.parse(str(mechanism)) == mechanism


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "needs steps"),
        ("E + S = E(S)", "Cannot read the step 'E + S = E(S)'"),
        ("E + S <-> E + P", "two free metabolites"),
        ("E + S <=> E(S); E(S) -> E + P", "names a product"),
        ('E + "\\q" <=> E(S)', "invalid escape"),
        ("{" + STEPS, "braces"),
        ("{" + STEPS + "}", "cannot share constants"),
        (STEPS + "; E <-> E", "to itself"),
        (STEPS + "; E(S) <-> E + S", "more than once"),
        (STEPS.replace("E", "F"), "no free enzyme"),
        (STEPS + "; F + S <=> F(S)", "disconnected: no steps lead from E to F, F(S)"),
        (STEPS + " @OnlyA", "'subunits 4'"),
        (STEPS + " @onlya; subunits 2", "Did you mean 'OnlyA'"),
        (STEPS + " @OnlyI; subunits 2", "not a tag for a group"),
        (STEPS + "; subunits 65", "from 1 to 64"),
        (STEPS + "; subunits 0", "from 1 to 64"),
        (STEPS + "; subunits 2; site 2: X", "Write a site as"),
        (STEPS + "; subunits 2; site 2: X @OnlyA, X @OnlyI", "names a ligand twice"),
        (STEPS + "; subunits 2; site 2: X @OnlyA; site 1: X @OnlyI", "more than one regulatory site"),
    ],
)
def test_bad_notation_is_refused(text, message):
    with pytest.raises(ej.InputError, match=re.escape(message)):
        ej.Mechanism.parse(text)


ONE_GROUP = {"groups": [["E + S <=> E(S)"]]}
MWC = {"catalytic_multiplicity": 2, "group_tags": ["OnlyA"]}


@pytest.mark.parametrize(
    "source, message",
    [
        ({}, "lacks the key 'groups'"),
        ({"group": []}, "Did you mean 'groups'"),
        ({"groups": ["E + S <=> E(S)"]}, "inside a list"),
        (ONE_GROUP | {"mwc": MWC | {"group_tags": []}}, "1 groups but 0 group tags"),
        (ONE_GROUP | {"mwc": MWC | {"regulatory_sites": [{"multiplicity": 2, "ligands": {}}]}}, "one ligand"),
    ],
)
def test_bad_json_is_refused(source, message):
    with pytest.raises(ej.InputError, match=message):
        ej.Mechanism.from_dict(source)


def test_reactions_round_trip():
    for reaction in {reaction_of(entry) for entry in records("rates")}:
        assert ej.Reaction(**json.loads(json.dumps(reaction.to_dict()))) == reaction
        assert eval(repr(reaction), {"Reaction": ej.Reaction}) == reaction
        assert pickle.loads(pickle.dumps(reaction)) == reaction


def test_a_metabolite_may_have_several_roles():
    reaction = ej.Reaction(["F6P", "ATP"], "FBP", allosteric_regulators={"ATP": "inhibitor", "AMP": None})
    assert reaction.metabolites == ("F6P", "ATP", "FBP", "AMP")
    assert str(reaction) == "F6P + ATP -> FBP"


@pytest.mark.parametrize(
    "keywords, message",
    [
        (
            {"substrates": {"S": "C3H4O3"}, "products": {"P": "C3H6O3"}},
            "unbalanced (H: 4 in the substrates, 6",
        ),
        ({"substrates": {"S": "C3H3O3-"}, "products": {"P": "C3H3O3"}}, "Cannot read the formula"),
        ({"substrates": {"S": "CH4"}}, "for all reactants or for none"),
        ({"substrates": ["S", "S"]}, "S is repeated in substrates"),
        ({"products": ["S"]}, "both a substrate and a product"),
        ({"substrates": []}, "at least one substrate"),
        ({"substrates": 3}, "takes names"),
        ({"substrates": ["S "]}, "is not a name"),
        ({"substrates": ["a\nb"]}, "is not a name"),
        ({"inhibitors": ["I:inh"]}, "reserves"),
        *(({"Keq": Keq}, "positive, finite") for Keq in (0, -1, float("nan"), float("inf"), "2", True)),
        ({"products": [], "Keq": 2}, "Keq needs products"),
        ({"Keq_unit": "mM"}, "needs a Keq"),
        *(({"oligomeric_state": n}, "whole numbers from 1 to 64") for n in (0, 2.5, [2, 65], "4")),
        ({"allosteric_regulators": {"X": "activater"}}, "Did you mean 'activator'"),
        ({"inhibitors": "I", "competitive_inhibitors": "I"}, "Keep it in one"),
        ({"shared_catalytic_site": [("S", "X")]}, "(substrate, product) pairs"),
        ({"ping_pong": "anny"}, "Did you mean 'any'"),
    ],
)
def test_bad_reactions_are_refused(keywords, message):
    with pytest.raises(ej.InputError, match=re.escape(message)):
        ej.Reaction(**{"substrates": "S", "products": "P"} | keywords)
