"""Each named mechanism against its textbook equation (Segel, Enzyme Kinetics, 1975)."""

import numpy as np
import pytest

import enzymejax as ej

RANDOM = np.random.default_rng(0)
S, A, B, P, Q, X, Y = RANDOM.lognormal(size=(7, 12))
POINTS = {"S": S, "A": A, "B": B, "P": P, "Q": Q, "X": X, "Y": Y}
KEQ = 7.0


def law_of(name, reaction):
    """The rates at random parameters, and every constant by name."""
    law = ej.rate_law(reaction, ej.textbook_mechanism(name, reaction))
    assert ej.Mechanism.parse(str(law.mechanism)) == law.mechanism
    values = np.random.default_rng(1).lognormal(size=law.n_params)
    params = dict(zip(law.parameter_names, values, strict=True))
    return law(params, POINTS), law.all_constants(params)


@pytest.mark.parametrize("reversible", [False, True])
@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("michaelis-menten", lambda c: (1, 1, 1)),
        ("competitive", lambda c: (1 + X / c["K_X_E"], 1, 1)),
        ("uncompetitive", lambda c: (1, *[1 + X / c["K_X_E_S"]] * 2)),
        ("noncompetitive", lambda c: [1 + X / c["K_X_E"]] * 3),
        ("mixed", lambda c: (1 + X / c["K_X_E"], *[1 + X / c["K_X_E_S"]] * 2)),
        ("substrate-inhibition", lambda c: (1, 1 + S / c["K_S_inh_E_S"], 1)),
    ],
)
def test_one_substrate(name, factors, reversible):
    reaction = ej.Reaction("S", *(("P", KEQ) if reversible else ()), inhibitors="X")
    v, c = law_of(name, reaction)
    free, with_s, with_p = factors(c)
    s, p = S / c["K_S_E"], P / c["K_P_E"] if reversible else 0
    k = c["k_E_S_to_E_P" if reversible else "k_E_S_to_E"]
    assert v == pytest.approx(k * s * (1 - reversible * P / S / KEQ) / (free + s * with_s + p * with_p))


def test_rapid_equilibrium_bi_substrate():
    v, c = law_of("ordered-equilibrium", ej.Reaction(["A", "B"], ["P", "Q"], KEQ))
    a, b, p, q = A / c["K_A_E"], B / c["K_B_E_A"], P / c["K_P_E_Q"], Q / c["K_Q_E"]
    drive = 1 - P * Q / (A * B * KEQ)
    assert v == pytest.approx(c["k_E_A_B_to_E_P_Q"] * a * b * drive / (1 + a + a * b + q + p * q))
    v, c = law_of("random", ej.Reaction(["A", "B"]))
    Ka, Kb, alpha = c["K_A_E"], c["K_B_E"], c["K_B_E_A"] / c["K_B_E"]
    assert alpha != pytest.approx(1)
    assert v == pytest.approx(c["k_E_A_B_to_E"] * A * B / (alpha * (Ka * Kb + Kb * A + Ka * B) + A * B))


@pytest.mark.parametrize(
    ("name", "products", "Keq", "terms", "n_params"),
    [
        ("ordered", "", None, "1 A B AB", 4),
        ("theorell-chance", "", None, "1 A B AB", 4),
        ("ping-pong", "", None, "A B AB", 3),
        ("ordered", "PQ", None, "1 A B AB Q BQ", 6),
        ("theorell-chance", "PQ", None, "1 A B AB Q BQ", 5),
        ("ping-pong", "PQ", None, "A B AB", 4),
        ("ordered", "PQ", KEQ, "1 A B AB P Q PQ AP BQ ABP BPQ", 7),
        ("ping-pong", "PQ", KEQ, "A B AB P Q PQ AP BQ", 7),
        ("random", "PQ", KEQ, "1 A B AB P Q PQ", 7),
    ],
)
def test_two_substrates_have_clelands_terms(name, products, Keq, terms, n_params):
    reaction = ej.Reaction(["A", "B"], list(products), Keq)
    v, _ = law_of(name, reaction)
    columns = np.transpose([np.prod([POINTS.get(n, A**0) for n in term], axis=0) for term in terms.split()])
    denominator = (A * B - (P * Q / Keq if Keq else 0)) / v
    coefficients = np.linalg.lstsq(columns, denominator)[0]
    assert columns @ coefficients == pytest.approx(denominator, rel=1e-8)
    assert coefficients.min() > 1e-6
    assert ej.rate_law(reaction, ej.textbook_mechanism(name, reaction)).n_params == n_params


def test_mwc():
    regulators = {"X": "activator", "Y": "inhibitor"}
    v, c = law_of("mwc", ej.Reaction("S", oligomeric_state=4, allosteric_regulators=regulators))
    s, L = S / c["K_A_S_E"], c["L"] * ((1 + Y / c["K_I_Y_reg"]) / (1 + X / c["K_A_X_reg"])) ** 4
    assert v == pytest.approx(c["k_A_E_S_to_E"] * s * (1 + s) ** 3 / (L + (1 + s) ** 4))


@pytest.mark.parametrize("name", ["ordered", "ordered-equilibrium", "random", "ping-pong", "mwc"])
def test_three_substrates_are_at_rest_at_equilibrium(name):
    reaction = ej.Reaction(["A", "B", "S"], ["P", "Q", "X"], KEQ, oligomeric_state=2)
    law = ej.rate_law(reaction, ej.textbook_mechanism(name, reaction))
    params, at_rest = dict.fromkeys(law.parameter_names, 1.5), KEQ * A * B * S / (P * Q)
    assert law(params, POINTS | {"X": at_rest}) == pytest.approx(0, abs=1e-12)
    assert (law(params, POINTS | {"X": at_rest / 2}) > 0).all()


def test_spelling_is_free():
    reaction = ej.Reaction("S", inhibitors="X")
    for loose, name in [("Non-Competitive", "noncompetitive"), ("Michaelis–Menten", "michaelis_menten")]:
        assert ej.textbook_mechanism(loose, reaction) == ej.textbook_mechanism(name, reaction)


@pytest.mark.parametrize(
    ("name", "reaction", "message"),
    [
        ("competative", ej.Reaction("S"), "Did you mean 'competitive'"),
        ("competitive", ej.Reaction("S"), "Declare exactly one"),
        ("mixed", ej.Reaction("S", inhibitors=["X", "Y"]), "Declare exactly one"),
        ("michaelis menten", ej.Reaction(["A", "B"]), "one substrate"),
        ("ping-pong", ej.Reaction(["A", "B"], "P", KEQ), "as many products"),
        ("theorell-chance", ej.Reaction("S"), "two substrates"),
        ("theorell-chance", ej.Reaction(["A", "B"], ["P", "Q"], KEQ), "Use 'ordered'"),
        ("mwc", ej.Reaction("S"), "oligomeric_state"),
    ],
)
def test_unsuitable_reactions_are_refused(name, reaction, message):
    with pytest.raises(ej.InputError, match=message):
        ej.textbook_mechanism(name, reaction)
