import itertools
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import linprog

import enzymejax as ej
from enzymejax.laws.constants import active_graph
from enzymejax.laws.identity import eq_hash
from enzymejax.laws.terms import DENOMINATOR_A, derive_terms
from enzymejax.space import seeds
from enzymejax.space.allostery import inactive_taggings
from enzymejax.space.moves import MOVES, children
from enzymejax.space.starts import forward_starts

SUBSTRATES, PRODUCTS = {"A": "CX", "B": "N"}, {"P": "C", "Q": "NX"}
BI_BI = ej.Reaction(["A", "B"], ["P", "Q"], 2.0)
LDH = ej.Reaction(
    {"NADH": "C21H29N7O14P2", "Pyruvate": "C3H4O3"}, {"NAD": "C21H27N7O14P2", "Lactate": "C3H6O3"}, 2e4
)
REGULATED = ej.Reaction(
    SUBSTRATES,
    PRODUCTS,
    2.0,
    oligomeric_state=2,
    allosteric_regulators={"X": None, "A": "inhibitor", "Y": "activator"},
    competitive_inhibitors=["J"],
    inhibitors=["I", "B"],
)


def made_by(move, reaction, parent):
    return [child for name, child in children(reaction, parent) if name == move]


def hashes(reaction, mechanisms):
    return {eq_hash(reaction, mechanism) for mechanism in mechanisms}


def named(reaction, *names):
    return hashes(reaction, (ej.textbook_mechanism(name, reaction) for name in names))


def denominator(reaction, mechanism):
    terms = derive_terms(reaction, mechanism)
    rows = terms.exponents[terms.sums == DENOMINATOR_A].tolist()
    return {
        "".join(n * power for n, power in zip(reaction.metabolites, row, strict=True)) or "1" for row in rows
    }


def walk(reaction, starts, seed, depth=5):
    """Random descents, as (move, child) with one child of each move at each step."""
    generator = random.Random(seed)
    parent = generator.choice(starts)
    for _ in range(depth):
        by_move = itertools.groupby(children(reaction, parent), key=lambda pair: pair[0])
        picks = [generator.choice(list(pairs)) for _, pairs in by_move]
        picks = [p for p in picks if len(p[1].steps) < 40 and active_graph(reaction, p[1]).complexity < 338]
        if not picks:
            return
        yield from picks
        parent = generator.choice(picks)[1]


def test_ping_pong_modes():
    def residuals(mode):
        starts = ej.init_mechanisms(LDH.replace(ping_pong=mode))
        return {form.residual for start in starts for form in start.forms} - {()}

    assert residuals("none") == set()
    assert residuals("smallest_group") == {("+NADH", "-NAD")}
    assert residuals("any") == {("+NADH", "-NAD"), ("+NADH", "-Lactate")}


@pytest.mark.parametrize(("substrates", "weak_orderings"), [("A", 1), ("AB", 3), ("ABC", 13)])
def test_without_products_there_is_a_start_for_each_order(substrates, weak_orderings):
    reaction = ej.Reaction(list(substrates))
    assert len(hashes(reaction, ej.init_mechanisms(reaction))) == weak_orderings


def test_forward_starts_keep_ping_pong_and_a_products_other_roles():
    declared = ej.Reaction(SUBSTRATES, PRODUCTS, shared_catalytic_site=[("A", "P")], inhibitors="Q")
    forward, starts = forward_starts(declared)
    assert forward.metabolites == ("A", "B", "Q") and not forward.products
    assert starts[:3] == ej.init_mechanisms(forward)
    assert [denominator(forward, start) for start in starts[3:]] == [{"A", "B", "AB"}] * 2
    assert [ej.rate_law(forward, start).n_params for start in starts[3:]] == [4, 3]
    assert all("Q:inh" in str(seed) for seed in ej.seed_mechanisms(forward, starts=starts))


def test_a_plates_seeds_are_the_textbook_modes():
    plate = ej.Reaction("S", inhibitors="I")
    found = ej.seed_mechanisms(plate)
    assert len(found) == 3
    assert hashes(plate, found) == named(plate, "competitive", "uncompetitive", "noncompetitive")
    assert named(plate, "mixed") <= hashes(plate, made_by("split", plate, found[-1]))
    plate = ej.Reaction("S", inhibitors="S")
    assert ej.seed_mechanisms(plate) == [ej.textbook_mechanism("substrate-inhibition", plate)]


@pytest.mark.parametrize("products", ["P", "PQ"])
def test_reversible_seeds_hold_the_textbook_modes(products):
    reaction = ej.Reaction("S", list(products), 2.0, inhibitors="I")
    modes = named(reaction, "competitive", "uncompetitive", "noncompetitive")
    assert modes <= hashes(reaction, ej.seed_mechanisms(reaction))


def test_noncompetitive_inhibition_stays_pure_at_steady_state():
    reaction = ej.Reaction("S", "P", 2.0, inhibitors="I")
    for child in made_by("flip", reaction, ej.textbook_mechanism("noncompetitive", reaction)):
        law = ej.rate_law(reaction, child)
        params = dict(zip(law.parameter_names, itertools.count(1.5), strict=False))
        rates = law(params, {"S": np.array([0.1, 5, 30]), "P": 1.0, "I": np.array([[0.0], [3.0]])})
        assert rates[0] / rates[1] == pytest.approx(1 + 3 / params["K_I_E"])


def test_couple_gives_the_interaction_factor_that_no_split_can():
    reaction = ej.Reaction(["A", "B"])
    independent = ej.init_mechanisms(reaction)[-1]
    assert made_by("split", reaction, independent) == []
    assert made_by("couple", reaction, independent) == [ej.textbook_mechanism("random", reaction)]


def test_expansion_drops_regrouped_copies_of_the_parent():
    reaction = ej.Reaction("S", "P", 2.0, inhibitors="I", oligomeric_state=2)
    parent = ej.Mechanism.parse(
        "{E + S <=> E(S); E(I:inh) + S <=> E(I:inh,S)} @NonequalAI; E(S) <-> E(P) @OnlyA; E + P <=> E(P);"
        "{E + I:inh <=> E(I:inh); E(S) + I:inh <=> E(I:inh,S)} @OnlyA; subunits 2"
    )
    copies = made_by("split", reaction, parent)
    assert hashes(reaction, copies) == {eq_hash(reaction, parent)}
    assert not set(copies) & set(ej.expand_mechanisms(reaction, str(parent)))


def test_iso_uni_uni_and_iso_ordered_bi_bi_are_reached():
    reaction = ej.Reaction("S", "P", 2.0)
    (iso,) = made_by("iso_step", reaction, ej.init_mechanisms(reaction)[0])
    assert iso == ej.Mechanism.parse("E + S <=> E(S); E(S) <-> F(P); F + P <=> F(P); F <-> E")
    assert denominator(reaction, iso) == {"1", "S", "P", "SP"}
    assert made_by("iso_step", reaction, iso) == []

    (mechanism,) = made_by("iso_step", BI_BI, ej.textbook_mechanism("ordered-equilibrium", BI_BI))
    while flipped := made_by("flip", BI_BI, mechanism):
        mechanism = flipped[0]
    ordered = denominator(BI_BI, ej.textbook_mechanism("ordered", BI_BI))
    assert denominator(BI_BI, mechanism) == ordered | {"APQ", "ABQ", "ABPQ"}


def test_no_dead_end_bypasses_the_iso_step():
    reaction = ej.Reaction(SUBSTRATES, PRODUCTS, 2.0)
    for start in ej.init_mechanisms(reaction):
        (iso,) = made_by("iso_step", reaction, start)
        law = ej.rate_law(reaction, iso)
        assert law.n_params == ej.rate_law(reaction, start).n_params + 2
        assert law.eq_hash != eq_hash(reaction, start)


def has_positive_weights(mechanism, tags):
    """Whether some free energies make exactly the OnlyA bindings unfavourable: a linear program."""
    forms = list(mechanism.forms)
    rows = []
    for index, group in enumerate(mechanism.groups):
        for step in (step for step in group if not step.is_chemical):
            rows.append(np.zeros(len(forms) + len(tags)))
            rows[-1][[forms.index(step.right), forms.index(step.left), len(forms) + index]] = 1, -1, -1
    bounds = [(None, None)] * len(forms) + [(1, None) if tag == "OnlyA" else (0, 0) for tag in tags]
    return linprog(np.zeros(len(bounds)), A_eq=rows, b_eq=np.zeros(len(rows)), bounds=bounds).success


def test_only_a_bindings_are_those_that_a_linear_program_admits():
    parent = ej.textbook_mechanism("random", ej.Reaction(["A", "B"], "P", 2.0))
    square = ej.init_mechanisms(BI_BI)[-1]
    for mechanism in (parent, *made_by("couple", BI_BI, square)[:2]):
        choices = [("OnlyA",) if g[0].is_chemical else ("OnlyA", "EqualAI") for g in mechanism.groups]
        expected = {tags for tags in itertools.product(*choices) if has_positive_weights(mechanism, tags)}
        assert set(inactive_taggings(mechanism.groups)) == expected
        assert len(expected) < 2 ** (len(choices) - 1)


@pytest.mark.parametrize("kind", ["reversible", "irreversible", "forward", "textbook"])
def test_every_child_is_valid(kind):
    reaction = REGULATED if kind == "reversible" else REGULATED.replace(Keq=None)
    starts = ej.init_mechanisms(reaction)
    if kind in ("forward", "textbook"):
        reaction, starts = forward_starts(reaction)
    if kind == "textbook":
        starts = [ej.textbook_mechanism(n, reaction) for n in ("theorell-chance", "ping-pong", "mwc")]
    seen = set()
    regulated = ej.seed_mechanisms(
        reaction, starts=starts, optional_inhibitors=["I", "B"], optional_competitive_inhibitors="J"
    )
    for seed in range(14):
        for move, child in walk(reaction, starts if seed % 3 else regulated, seed):
            seen.add(move)
            assert ej.Mechanism.parse(str(child)) == child
            assert ej.rate_law(reaction, child).n_params > 0
            if child.is_allosteric and move in ("iso_step", "relax_tag", "couple") and kind != "textbook":
                assert has_positive_weights(child, child.tags)
    assert seen == set(MOVES) - (set() if reaction.products else {"iso_step"})


def renamed(text, table):
    return text.translate(str.maketrans(table))


def test_names_and_spelling_do_not_change_the_order():
    table = dict(zip("ABPQXYJI", "zyxwvuts", strict=True))
    other = ej.Reaction(
        {table[name]: formula for name, formula in SUBSTRATES.items()},
        {table[name]: formula for name, formula in PRODUCTS.items()},
        2.0,
        oligomeric_state=2,
        allosteric_regulators={table[name]: kind for name, kind in REGULATED.allosteric_regulators},
        competitive_inhibitors=["t"],
        inhibitors=["s", "y"],
    )

    def translated(mechanism):
        source = mechanism.to_dict()
        source["groups"] = [[renamed(step, table) for step in group[::-1]] for group in source["groups"]]
        for site in source.get("mwc", {}).get("regulatory_sites", ()):
            site["ligands"] = {table[name]: tag for name, tag in site["ligands"].items()}
        return ej.Mechanism.parse(str(ej.Mechanism.from_dict(source)))

    def some_seeds(reaction):
        optional = [name for name, _ in reaction.allosteric_regulators]
        return ej.seed_mechanisms(
            reaction, optional_allosteric_regulators=optional, optional_inhibitors=reaction.inhibitors
        )

    assert list(map(translated, some_seeds(REGULATED))) == some_seeds(other)
    for seed in range(4):
        for _, parent in list(walk(REGULATED, ej.init_mechanisms(REGULATED), seed))[::6]:
            ours = [(move, translated(child)) for move, child in children(REGULATED, parent)]
            assert ours == list(children(other, translated(parent)))


def test_the_order_of_declaration_does_not_change_the_set():
    keywords = REGULATED.to_dict()
    backwards = ej.Reaction(
        **keywords
        | {key: dict(reversed(keywords[key].items())) for key in ("substrates", "products")}
        | {"allosteric_regulators": dict(REGULATED.allosteric_regulators[::-1]), "inhibitors": ["B", "I"]}
    )
    starts = ej.init_mechanisms(REGULATED)
    assert set(starts) == set(ej.init_mechanisms(backwards))
    assert hashes(REGULATED, starts) == hashes(backwards, starts)
    for seed in range(10):
        for _, parent in walk(REGULATED, starts, seed, depth=4):
            if len(parent.groups) < 9:
                assert set(children(REGULATED, parent)) == set(children(backwards, parent))
    one, other = (ej.Reaction(["A", "B"], inhibitors=list(names)) for names in ("IJ", "JI"))
    assert set(ej.seed_mechanisms(one)) == set(ej.seed_mechanisms(other))


def test_the_order_is_the_same_in_every_process_and_needs_no_heavy_import():
    program = f"""
import sys, enzymejax as ej
reaction = ej.{REGULATED!r}
level = ej.init_mechanisms(reaction)
for _ in range(3):
    level = ej.expand_mechanisms(reaction, level[5::len(level) // 3])
    print([m.to_dict() for m in level])
assert not {{"jax", "scipy"}} & set(sys.modules)
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def test_optional_names_are_left_to_the_moves():
    reaction = ej.Reaction(
        "S", allosteric_regulators={"X": "activator"}, competitive_inhibitors="J", inhibitors="I"
    )
    found = ej.seed_mechanisms(
        reaction,
        optional_allosteric_regulators="X",
        optional_competitive_inhibitors=["J"],
        optional_inhibitors="I",
    )
    assert found == ej.init_mechanisms(reaction)
    moves = {move for move, _ in children(reaction, found[0])}
    assert moves == {"flip", "add_competitive_inhibitor", "add_inhibitor", "make_allosteric"}
    for seed in ej.seed_mechanisms(reaction):
        assert all(part in str(seed) for part in ("I:inh", "J:inh", "site 1: X @OnlyA"))


@pytest.mark.parametrize(
    ("reaction", "keywords", "message"),
    [
        (ej.Reaction("S", inhibitors="Urea"), {"optional_inhibitors": ["urea"]}, "Did you mean 'Urea'"),
        (ej.Reaction("S"), {"optional_allosteric_regulators": ["X"]}, "Declare it there"),
        (ej.Reaction("S"), {"starts": ["E + X <=> E(X); E(X) -> E"]}, "does not declare"),
        (ej.Reaction(list("ABCD")), {}, "at most 3 substrates"),
        (ej.Reaction("S", inhibitors=list("ABCDFGHIJ")), {}, "at most 8 required inhibitors"),
        (BI_BI.replace(inhibitors=list("IJK")), {}, "shared_catalytic_site.*optional_inhibitors"),
        (BI_BI.replace(allosteric_regulators=list("abcdefghijklmnopqrstuvwxyz")), {}, "its type"),
    ],
)
def test_refusals(reaction, keywords, message):
    with pytest.raises(ej.InputError, match=message):
        ej.seed_mechanisms(reaction, **keywords)


def test_the_limit_on_seeds_is_exact(monkeypatch):
    reaction = BI_BI.replace(competitive_inhibitors="I")
    monkeypatch.setattr(seeds, "MAX_SEEDS", 311)
    assert len(ej.seed_mechanisms(reaction)) == 311
    monkeypatch.setattr(seeds, "MAX_SEEDS", 310)
    with pytest.raises(ej.InputError, match="the limit is 310"):
        ej.seed_mechanisms(reaction)
