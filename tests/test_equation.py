"""Equations read as a textbook's do. Their values are checked with the exports."""

import subprocess
import sys

import pytest
from mass_action import random_case

import enzymejax as ej

ONE_WAY = ej.Reaction("S", inhibitors="I", allosteric_regulators="X")
BI_BI = ej.Reaction(["A", "B"], ["P", "Q"], 2.0)
MICHAELIS = "E + S <=> E(S); E(S) -> E"


@pytest.mark.parametrize(
    "inhibition, denominator",
    [
        ("", "(1 + S/K_S_E)"),
        ("E + I <=> E(I)", "(1 + S/K_S_E + I/K_I_E)"),
        ("E(S) + I <=> E(I,S)", "(1 + S/K_S_E*(1 + I/K_I_E_S))"),
        ("{E + I <=> E(I); E(S) + I <=> E(I,S)}", "((1 + S/K_S_E)*(1 + I/K_I_E))"),
        ("E + I <=> E(I); E(S) + I <=> E(I,S)", "(1 + S/K_S_E*(1 + I/K_I_E_S) + I/K_I_E)"),
        ("E(S) + S <=> E(S,S)", "(1 + S/K_S_E + S^2/(K_S_E*K_S_E_S))"),
    ],
)
def test_inhibition_patterns(inhibition, denominator):
    equation = ej.rate_law(ONE_WAY, f"{MICHAELIS}; {inhibition}").equation
    assert equation.replace(" / ", "/") == f"v = k_E_S_to_E*S/K_S_E/{denominator}"


def test_briggs_haldane():
    assert ej.rate_law(ONE_WAY, "E + S <-> E(S); E(S) -> E").equation == (
        "v = k_E_S_to_E*S/Kss_S / (1 + S/Kss_S); Kss_S = (koff_S_E + k_E_S_to_E)/kon_S_E"
    )


def test_the_drive_leads_and_the_haldane_relation_is_shown():
    law = ej.rate_law(ej.Reaction("S", "P", 2.0), "E + S <=> E(S); E(S) <-> E(P); E + P <=> E(P)")
    assert str(law).splitlines() == [
        "v = k_E_S_to_E_P/K_S_E*(S - P/Keq) / (1 + S/K_S_E + P/K_P_E)",
        "fixed by thermodynamics",
        "  k_E_P_to_E_S = K_P_E*k_E_S_to_E_P/(Keq*K_S_E)",
    ]


def test_independent_sites_are_a_product_even_when_thermodynamics_ties_them():
    law = ej.rate_law(
        BI_BI,
        "{E + A <=> E(A); E(B) + A <=> E(A,B)}; E + B <=> E(B); E(A) + B <=> E(A,B); E(A,B) <-> E(P,Q);"
        "E + Q <=> E(Q); E(Q) + P <=> E(P,Q)",
    )
    assert "((1 + A/K_A_E)*(1 + B/K_B_E) + Q/K_Q_E + P*Q/(K_Q_E*K_P_E_Q))" in law.equation
    assert law.relations["K_B_E_A"] == "K_B_E"


def test_ping_pong_has_clelands_form():
    law = ej.rate_law(ej.Reaction(["A", "B"]), "E + A <-> E(A); E(A) -> F; F + B <-> F(B); F(B) -> E")
    assert law.equation.startswith("v = V*A*B / (C_A*A + C_B*B + A*B); ")


def test_mwc_is_not_expanded():
    law = ej.rate_law(ONE_WAY, "E + S <=> E(S) @NonequalAI; E(S) -> E; subunits 4; site 2: X @OnlyI")
    statements = law.equation.split("; ")
    assert statements[0] == "v = (v_A + w*v_I) / (1 + w)"
    assert {"w = L*(D_I/D_A)^4*(1 + X/K_I_X_reg)^2", "D_A = 1 + S/K_A_S_E"} <= set(statements)


def test_a_metabolite_is_quoted_where_it_could_be_misread():
    law = ej.rate_law(ej.Reaction("v", "NAD+", 2.0), "E + v <-> E(v); E + NAD+ <-> E(v)")
    assert '("v" - "NAD+"/Keq)' in law.equation


def test_the_readable_form_is_the_same_equation_in_short_lines():
    for case in map(random_case, range(60)):
        law = ej.rate_law(case.reaction, case.mechanism)
        lines = [line for line in str(law).splitlines() if line not in ("where", "fixed by thermodynamics")]
        assert "".join(lines).replace(" ", "") == law.equation.replace(" ", "").replace(";", "")
        assert max(map(len, lines)) <= 100
        assert all(name in law.equation for name in law.relations)


def test_writing_an_equation_needs_neither_sympy_nor_jax():
    code = "import sys, enzymejax.laws.equation; sys.exit(bool({'jax', 'sympy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
