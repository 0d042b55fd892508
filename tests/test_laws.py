"""Rate laws against recorded rates, closed forms and mass action."""

import itertools
import math
import random
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from mass_action import exact_rate, random_case
from reference import law_and_params, records

import enzymejax as ej

UNI_UNI = ej.Reaction("S", "P", 2.0, inhibitors="I")
BI_BI = ej.Reaction(["A", "B"], ["P", "Q"], 2.0)
THREE_STEPS = "E + S <-> E(S); E(S) <-> E(P); E + P <-> E(P)"
SEEDS = range(120)


@cache
def sample(seed):
    case = random_case(seed)
    law = ej.rate_law(case.reaction, case.mechanism)
    return case, law, law.parameters_from(case.constants)


def point(case, rng, absent_share=0.0):
    names = case.reaction.metabolites
    return {name: (rng.random() >= absent_share) * rng.randint(1, 64) / 16 for name in names}


@pytest.mark.parametrize("name", ["rates", "disagreements"])
def test_recorded_rates_counts_and_kcat(name):
    for entry in records(name):
        law, params = law_and_params(entry)
        x = pd.DataFrame([point["conc"] for point in entry["points"]])
        expected = [point["rate"] for point in entry["points"]]
        assert law(params, x) == pytest.approx(expected, rel=1e-8, abs=0), law.mechanism
        assert (law.n_params, law.complexity) == (entry["n_params"], entry["complexity"]), law.mechanism
        if entry.get("kcat_is_saturating_rate"):
            # One recorded value is 2e-7 away from the limit that mass action gives.
            assert law.kcat(params) == pytest.approx(entry["kcat"], rel=1e-6), law.mechanism


def test_the_random_mechanisms_have_every_feature():
    assert set().union(*(sample(seed)[0].features for seed in SEEDS)) == {
        *("reversible", "irreversible", "no products", "ordered", "random", "ping-pong", "rapid chemistry"),
        *("iso", "dead end", "activator", "shared", "MWC"),
    }


@pytest.mark.parametrize("absent_share", [0, 0.3, 0.7])
def test_rates_are_those_of_mass_action(absent_share):
    for seed in SEEDS:
        case, law, params = sample(seed)
        x = point(case, random.Random(seed), absent_share)
        assert law(params, x) == pytest.approx(float(exact_rate(case, x)), rel=1e-10, abs=1e-16), (seed, x)


def test_derived_constants_are_the_ones_left_out():
    for case, law, params in map(sample, SEEDS):
        derived = law.all_constants(params)
        for name, (kind, state, step, _) in zip(law.constant_names, law.constants.all, strict=True):
            if step:
                group = next(i for i, steps in enumerate(law.mechanism.groups) if step in steps)
                true = case.constants["groups_I" if state == "I" else "groups"][group][kind]
                assert derived[name] == pytest.approx(float(true), rel=1e-10)


def test_any_parameters_give_zero_at_equilibrium_and_the_drives_sign():
    rng = random.Random(0)
    for case, law, _ in (entry for entry in map(sample, SEEDS) if entry[0].reaction.Keq):
        params = {name: rng.lognormvariate(0, 2) for name in law.parameter_names}
        x, reaction = point(case, rng), case.reaction
        ratio = math.prod(x[name] for name in reaction.products) / math.prod(map(x.get, reaction.substrates))
        below, at, above = law(params, x | {"A": ratio / reaction.Keq * x["A"] * np.array([0.99, 1, 1.01])})
        assert below < 0 < above and abs(at) < 1e-11 * above


def test_kcat_is_the_mass_action_rate_at_saturation():
    checked = 0
    for case, law, params in map(sample, SEEDS[:50]):
        if law.kcat_kind == "saturating":
            reaction = case.reaction
            x = dict.fromkeys(reaction.substrates, 10**20) | dict.fromkeys(
                reaction.products, Fraction(1, 10**60)
            )
            others = [name for name in law.metabolites if name not in x]
            # Only one corner is solved, so it has to be found first.
            corners = itertools.product([Fraction(1, 10**60), Fraction(10**60)], repeat=len(others))
            levels = [dict.fromkeys("IXY", 1) | x | dict(zip(others, c, strict=True)) for c in corners]
            best = max(levels, key=lambda x: law(params, {name: float(value) for name, value in x.items()}))
            assert law.kcat(params) == pytest.approx(float(exact_rate(case, best)), rel=1e-9), law.mechanism
            checked += 1
    assert checked > 25


def test_kcat_in_closed_form():
    law = ej.rate_law(UNI_UNI, THREE_STEPS)
    params = dict(zip(law.parameter_names, [2.0, 3.0, 5.0, 7.0, 11.0], strict=True))
    k = law.all_constants(params)
    forward, backward = k["k_E_S_to_E_P"], k["k_E_P_to_E_S"]
    assert law.kcat(params) == pytest.approx(forward * k["koff_P_E"] / (forward + backward + k["koff_P_E"]))
    reverse = backward * k["koff_S_E"] / (forward + backward + k["koff_S_E"])
    assert law.kcat(params, reverse=True) == pytest.approx(reverse)


def test_kcat_under_substrate_inhibition_and_without_saturation():
    inhibited = ej.rate_law(ej.Reaction("S"), "E + S <=> E(S); E(S) + S <=> E(S,S); E(S) -> E")
    assert inhibited.kcat_kind == "uninhibited"
    assert inhibited.kcat({"K_S_E": 1, "K_S_E_S": 2, "k_E_S_to_E": 7}) == pytest.approx(7)
    linear = ej.rate_law(UNI_UNI, "E + S <-> E(P); E + P <=> E(P)")
    assert linear.kcat_kind is None
    assert math.isnan(linear.kcat(dict.fromkeys(linear.parameter_names, 1.0)))


def test_without_keq_steady_state_chemistry_runs_forwards():
    law = ej.rate_law(ej.Reaction("S", "P"), "E + S <=> E(S); E(S) <-> E(P); E + P <=> E(P)")
    rate = law({"K_S_E": 2, "K_P_E": 3, "k_E_S_to_E_P": 5}, {"S": 4, "P": 9})
    assert rate == pytest.approx(5 * 2 / (1 + 2 + 3))


def test_extreme_values_do_not_overflow():
    for case, law, params in map(sample, SEEDS[:40]):
        for level in (1e-60, 1e60):
            x = {name: level * value for name, value in point(case, random.Random(0)).items()}
            assert np.isfinite(law(params, x))


def test_parameters_and_concentrations_broadcast():
    law = ej.rate_law(ej.Reaction("S"), "E + S <=> E(S); E(S) -> E")
    K, S = np.array([[1.0], [2.0]]), np.linspace(0, 5, 3000)
    assert law({"K_S_E": K, "k_E_S_to_E": 3}, {"S": S}) == pytest.approx(3 * S / (K + S))


def test_names_explain_themselves():
    law = ej.rate_law(UNI_UNI, THREE_STEPS + "; E(S) + I:inh <=> E(I:inh,S); E + S:inh <=> E(S:inh)")
    assert set(law.parameter_names) == {
        *("kon_S_E", "koff_S_E", "kon_P_E", "koff_P_E", "k_E_S_to_E_P", "K_I_E_S", "K_S_inh_E")
    }
    assert list(law.relations) == ["k_E_P_to_E_S"]


def test_names_stay_distinct():
    reaction = ej.Reaction("NAD+", "NAD-", 2.0)
    law = ej.rate_law(reaction, "E + NAD+ <=> E(NAD+); E(NAD+) <-> E(NAD-); E + NAD- <=> E(NAD-)")
    assert len(set(law.constant_names)) == 4 and all(name.isidentifier() for name in law.constant_names)


@pytest.mark.parametrize(
    "reaction, mechanism, message",
    [
        (UNI_UNI, "E + S <=> E(S); E(S) <=> E(P); E + P <=> E(P)", "impossible.*rate is infinite"),
        (BI_BI, "E + A <=> E(A); E(A) <-> E(P); E + P <=> E(P)", "impossible.*does not add up"),
        (UNI_UNI, "{E + S <-> E(S); E + P <-> E(S)}", "impossible.*shared constants cancel"),
        (ej.Reaction("S", "P"), THREE_STEPS.replace("E(S) <-> E(P)", "E(S) <=> E(P)"), "has no Keq"),
        (UNI_UNI, "E + S <=> E(S); E + P <=> E(P)", "no cycle"),
        (UNI_UNI, THREE_STEPS + "; E + J:inh <=> E(J:inh)", "'J', which the reaction does not declare"),
        (UNI_UNI, THREE_STEPS + "; subunits 2; site 2: X @OnlyA", "'X', which the reaction does not declare"),
        (UNI_UNI, "E + S <=> E(S); E(S) -> E", "has a Keq"),
        (ej.Reaction("S"), "E + S <=> E(S); E(S) -> E; E(S) -> F(S)", "not part of any turnover"),
        (ej.Reaction("S"), "E + S <=> E(S); E -> E(S)", "drive it backwards"),
        (
            ej.Reaction("S", "P"),
            "E + S <=> E(S); {E(S) <-> E(P); F <-> E}; F + P <=> E(P)",
            "not a direction",
        ),
    ],
)
def test_impossible_mechanisms_are_refused(reaction, mechanism, message):
    with pytest.raises(ej.InputError, match=message):
        ej.rate_law(reaction, mechanism)


def test_a_huge_mechanism_is_refused():
    def form(names):
        return f"E({','.join(names)})" if names else "E"

    steps = [
        f"{form(held)} + {name} <-> {form((*held, name))}"
        for side in ("ABC", "PQR")
        for size in range(3)
        for held in itertools.combinations(side, size)
        for name in sorted(set(side) - set(held))
    ]
    with pytest.raises(ej.InputError, match="above the limit of 50,000"):
        ej.rate_law(ej.Reaction(list("ABC"), list("PQR"), 1.0), "; ".join([*steps, "E(A,B,C) <-> E(P,Q,R)"]))


def test_bad_arguments_are_refused():
    law = ej.rate_law(UNI_UNI, THREE_STEPS)
    params, x = dict.fromkeys(law.parameter_names, 1.0), {"S": 1, "P": 1}
    for call, message in [
        (lambda: law(params, {"S": 1, "p": 1}), "'P' is missing. Unused: p"),
        (lambda: law({}, x), "is missing"),
        (lambda: law(params, x | {"S": -1}), "cannot be negative"),
        (lambda: law(params | {"kon_S_E": 0}, x), "must be positive"),
        (lambda: law.require_parameters(["k_E_P_to_E_S"]), "not free"),
        (lambda: law.require_parameters(["kon_S"]), "Did you mean 'kon_S_E'"),
        (lambda: law.parameters_from({"groups": []}), "hold no"),
    ]:
        with pytest.raises(ej.InputError, match=message):
            call()


def test_arguments_in_the_wrong_order_are_named():
    with pytest.raises(ej.InputError, match="not str and Reaction"):
        ej.rate_law("E + S <=> E(S); E(S) -> E", ej.Reaction(["S"]))
