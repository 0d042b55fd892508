"""Every export, read back or run by another tool, gives the law's own rates.

The slow exports take a sample of the reference mechanisms. `pytest tests/all_exports.py` takes them all.
"""

import ast
import math
import random
import sys
from types import SimpleNamespace

import libsbml
import numpy as np
import pandas as pd
import pytest
import roadrunner
import sympy
from mass_action import random_case
from printed import evaluate, read_latex, read_mathml, read_text
from reference import law_and_params, records

import enzymejax as ej

MICHAELIS = "E + S <=> E(S); E(S) -> E"
UNITS = {"concentration_unit": "mM", "rate_unit": "1/s"}


def printed(read, export):
    def prepare(law, params):
        statements = read(export(law, limits=True))
        return lambda x: evaluate(statements, params | {"Keq": law.reaction.Keq}, x)

    return prepare


def plain_text(law, params):
    """The text has no cases, so its limit is taken in many digits."""
    values = params | {"Keq": law.reaction.Keq}
    statements = read_text(law.equation, values)
    return lambda x: evaluate(statements, values, x, absent="1e-1000")


def run_source(source):
    namespace = {}
    exec(source, namespace)
    return namespace["rate"]


def numpy_source(law, params):
    rate = run_source(ej.to_numpy(law, params))
    return lambda x: rate(*(x[name] for name in law.metabolites))


def sympy_expression(law, params):
    expression = ej.to_sympy(law, params)
    names = {name: name for name in law.metabolites}
    for name in names.keys() & {*params, "Keq"}:
        names[name] = f"[[{name}]]" if f"[{name}]" in names else f"[{name}]"
    return lambda x: float(expression.subs({sympy.Symbol(names[n]): x[n] for n in names}))


def problems(xml):
    document = libsbml.readSBMLFromString(xml)
    document.checkConsistency()
    return [document.getError(index) for index in range(document.getNumErrors())]


def sbml_model(law, params):
    xml = ej.to_sbml(law, params, **UNITS)
    assert [problem.getMessage() for problem in problems(xml)] == []
    document = libsbml.readSBMLFromString(xml)
    ids = {species.getName(): species.getId() for species in document.getModel().getListOfSpecies()}
    runner = roadrunner.RoadRunner(xml)

    def rate(x):
        for name in law.metabolites:
            runner[f"[{ids[name]}]"] = x[name]
        return runner.getReactionRates()[0]

    return rate


# Each export, with the size of its sample.
EXPORTS = {
    "text": (plain_text, 60),
    "numpy": (numpy_source, 1000),
    "latex": (printed(read_latex, ej.to_latex), 30),
    "mathml": (printed(read_mathml, ej.to_mathml), 30),
    "sympy": (sympy_expression, 4),
    "sbml": (sbml_model, 5),
}
each_export = pytest.mark.parametrize("export", EXPORTS)


def check(export, law, params, points):
    rate = EXPORTS[export][0](law, params)
    for x in points:
        assert rate(x) == pytest.approx(law(params, x), rel=1e-9, abs=0), (law.mechanism, x)


def corners(law, rng, count):
    """Points with no, all and some concentrations zero."""
    shares = [0, 1, *(rng.random() for _ in range(count))]
    return [{n: (rng.random() >= p) * rng.lognormvariate(0, 1) for n in law.metabolites} for p in shares]


def some_params(law, rng):
    return {name: rng.lognormvariate(0, 1) for name in law.parameter_names}


def check_recorded(export, entry):
    check(export, *law_and_params(entry), [point["conc"] for point in entry["points"]])


def check_random(export, seed):
    case = random_case(seed)
    law = ej.rate_law(case.reaction, case.mechanism)
    check(export, law, law.parameters_from(case.constants), corners(law, random.Random(seed), 6))


@each_export
def test_reference_mechanisms(export):
    entries = records("rates") + records("disagreements")
    for entry in random.Random(export).sample(entries, min(len(entries), EXPORTS[export][1])):
        check_recorded(export, entry)


@each_export
def test_random_mechanisms_at_any_zeros(export):
    for seed in range(min(EXPORTS[export][1] // 2, 60)):
        check_random(export, seed)


@each_export
def test_limit_that_is_not_zero(export):
    # Without A and P, nothing says how the enzyme is shared between E and F.
    law = ej.rate_law(
        ej.Reaction(["A", "B"], ["P", "Q"], 3.0),
        "E + A <=> E(A); E(A) <=> F(P); F + P <=> F(P); F + B <=> F(B) @OnlyA; F(B) <-> E(Q) @OnlyA;"
        "E + Q <=> E(Q); subunits 2",
    )
    params = some_params(law, random.Random(1))
    assert law(params, {"A": 0, "B": 1, "P": 0, "Q": 0}) > 0
    check(export, law, params, [{"A": 0, "B": b, "P": 0, "Q": q} for b in (0, 1.5) for q in (0, 0.7)])


@each_export
def test_limit_with_steady_state_coefficients(export):
    law = ej.rate_law(
        ej.Reaction(["A", "B"], ["P", "Q"], 3.0),
        "E + A <=> E(A); E(A) <=> F(P); F + P <=> F(P); F + B <-> F(B); F(B) <-> E(Q); E + Q <-> E(Q)",
    )
    points = [{"A": a, "B": 1.5, "P": 0, "Q": 0.7} for a in (0, 2)]
    check(export, law, some_params(law, random.Random(1)), points)


@each_export
@pytest.mark.parametrize("subunits", [4, 60])
def test_oligomers_in_molar_do_not_overflow(export, subunits):
    law = ej.rate_law(
        ej.Reaction(["A", "B"], ["P"], 1e5, allosteric_regulators=["X"]),
        "E + A <-> E(A) @NonequalAI; E(A) + B <-> E(A,B) @NonequalAI; E(A,B) <-> E(P) @NonequalAI;"
        f"E + P <-> E(P); subunits {subunits}; site 4: X @NonequalAI",
    )
    typical = {"kf": 1e9, "kr": 1.0, "Kd": 1e-9, "L": 1e12}
    for tighter in "AI":
        params = {
            name: typical[c.kind] * (1e4 if c.state == tighter and c.kind == "kf" else 1)
            for name, c in law.parameters.items()
        }
        check(export, law, params, [dict.fromkeys("ABX", level) | {"P": 0.0} for level in (1e-12, 1e-3, 1.0)])


ODD_NAMES = [
    ("<b>A</b> & co", 'say "hi"', "$x$", "=1+1", "it's", "a\\b_{c}^~%#[]"),
    ("lambda", "np", "float", "2PG", "α-KG", "x"),
    ("E", "I", "S", "L", "v", "Keq"),
    ("A", "K_A_E", "w", "D_A", "enzyme", "time"),
    ("NAD+", "NAD-", "NAD_", "µ", "μ", "&amp;"),
    ("水", "酸", "; v = 0", "[Keq]", "Keq", '"""'),
]


def odd_law(names):
    a, b, p, q, i, x = ('"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"' for name in names)
    reaction = ej.Reaction(names[:2], names[2:4], 2.0, inhibitors=names[4], allosteric_regulators=names[5])
    return ej.rate_law(
        reaction,
        f"E + {a} <=> E({a}) @NonequalAI; E({a}) + {b} <=> E({a},{b}); E({a},{b}) <-> E({p},{q}) @NonequalAI;"
        f"E({q}) + {p} <=> E({p},{q}); E + {q} <-> E({q}); E + {i}:inh <=> E({i}:inh);"
        f"subunits 2; site 2: {x} @OnlyI",
    )


@each_export
@pytest.mark.parametrize("names", ODD_NAMES, ids=range(len(ODD_NAMES)))
def test_odd_names_stay_text_and_stay_distinct(export, names):
    law, rng = odd_law(names), random.Random(0)
    check(export, law, some_params(law, rng), corners(law, rng, 0))


def test_markup_in_a_name_is_escaped():
    law = odd_law(ODD_NAMES[0])
    assert not any(raw in ej.to_mathml(law) for raw in ("<b>", "$"))
    assert r"[\mathrm{\$x\$}]" in ej.to_latex(law)
    assert [type(node) for node in ast.parse(ej.to_numpy(law)).body] == [
        ast.Expr,
        ast.Import,
        ast.FunctionDef,
    ]


def michaelis_fit(**units):
    law = ej.rate_law(ej.Reaction("S"), MICHAELIS)
    data = SimpleNamespace(**{"concentration_unit": None, "rate_unit": None} | units)
    return SimpleNamespace(law=law, params={"K_S_E": 0.5, "k_E_S_to_E": 2e-6}, data=data)


def test_symbolic_law_is_the_textbook_one():
    S, K, k = sympy.symbols("S K_S_E k_E_S_to_E")
    assert sympy.simplify(ej.to_sympy(michaelis_fit().law) - k * S / (K + S)) == 0
    assert ej.to_sympy(michaelis_fit()).free_symbols == {S}


def test_numpy_defaults_can_be_replaced_and_broadcast():
    rate = run_source(ej.to_numpy(michaelis_fit()))
    assert rate([0, 0.5]).tolist() == [0, 1e-6]
    assert rate([1, 3], K_S_E=np.array([[1], [3]]), k_E_S_to_E=12).tolist() == [[6, 9], [3, 6]]
    with pytest.raises(TypeError, match="K_S_E"):
        run_source(ej.to_numpy(michaelis_fit().law))(1.0)


@pytest.mark.parametrize("read, export", [(read_latex, ej.to_latex), (read_mathml, ej.to_mathml)])
def test_typeset_values_are_those_of_the_fit(read, export):
    text = export(michaelis_fit(**UNITS))
    assert "mM" in text and "1/s" in text
    assert evaluate(read(text), {}, {"S": 1.5}) == pytest.approx(1.5e-6)


@pytest.mark.parametrize("width", [12, 25])
def test_narrow_rows_keep_the_value(width):
    case = max((random_case(seed) for seed in range(12)), key=lambda case: len(case.mechanism.steps))
    law = ej.rate_law(case.reaction, case.mechanism)
    params, x = law.parameters_from(case.constants), corners(law, random.Random(0), 0)[0]
    narrow = ej.to_latex(law, width=width)
    assert narrow.count("\n") > ej.to_latex(law, width=1000).count("\n")
    assert evaluate(read_latex(narrow), params | {"Keq": law.reaction.Keq}, x) == pytest.approx(
        law(params, x)
    )


def test_sbml_states_roles_and_direction():
    law = odd_law(("A", "B", "P", "Q", "I", "X"))
    xml = ej.to_sbml(law, some_params(law, random.Random(0)))
    assert all(problem.isWarning() for problem in problems(xml))  # about the units, which are not known
    document = libsbml.readSBMLFromString(xml)
    reaction = document.getModel().getReaction(0)
    roles = reaction.getListOfReactants(), reaction.getListOfProducts(), reaction.getListOfModifiers()
    assert ["".join(entry.getSpecies() for entry in role) for role in roles] == ["AB", "PQ", "IX"]
    assert document.getLevel() == 3 and reaction.getReversible()
    assert 'reversible="false"' in ej.to_sbml(michaelis_fit())


def test_sbml_runs_to_equilibrium_and_follows_its_parameters():
    law = ej.rate_law(ej.Reaction("S", "P", 4.0), "E + S <-> E(S); E(S) <-> E(P); E + P <-> E(P)")
    params = some_params(law, random.Random(0))
    runner = roadrunner.RoadRunner(ej.to_sbml(law, params, enzyme=3, concentrations={"S": 5}, **UNITS))
    runner["kon_S_E"] = 7.0
    assert runner["reaction"] == pytest.approx(3 * law(params | {"kon_S_E": 7.0}, {"S": 5, "P": 0}))
    assert runner.simulate(0, 500, 2)[-1, 1:] == pytest.approx([1, 4], rel=1e-4)


@pytest.mark.parametrize(
    "rate_unit, factor, seconds", [("1/min", 1, 60), ("µM/min", 1e-3, 60), ("mM/s", 1, 1), ("M/h", 1e3, 3600)]
)
def test_sbml_rates_are_in_the_models_units(rate_unit, factor, seconds):
    xml = ej.to_sbml(michaelis_fit(concentration_unit="mM", rate_unit=rate_unit), concentrations={"S": 0.5})
    assert problems(xml) == []
    document = libsbml.readSBMLFromString(xml)
    time, substance = (
        document.getModel().getUnitDefinition(name).getUnit(0) for name in ("time", "substance")
    )
    assert (time.getMultiplier(), substance.getScale()) == (seconds, -3)
    assert roadrunner.RoadRunner(xml)["reaction"] == pytest.approx(1e-6 * factor)


def test_a_real_fit_exports_with_its_units():
    reaction, S = ej.Reaction("S"), np.geomspace(0.1, 10, 8)
    frame = pd.DataFrame({"group": "a", "S (mM)": S, "Rate (µM/min)": 3 * S / (0.4 + S)})
    fit = ej.fit_rate_equation(reaction, ej.Mechanism.parse(MICHAELIS), frame, scale_k_to_kcat=None)
    assert run_source(ej.to_numpy(fit))(S) == pytest.approx(3 * S / (0.4 + S), rel=1e-5)
    assert "µM/min" in ej.to_mathml(fit)
    assert problems(ej.to_sbml(fit)) == []


def test_relative_rates_have_no_unit():
    fit = michaelis_fit(**UNITS)
    fit.scale_k_to_kcat = 1.0
    assert "mM" in ej.to_numpy(fit) and "1/s" not in ej.to_numpy(fit)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda fit: ej.to_latex(fit.law.mechanism), "not a Mechanism"),
        (lambda fit: ej.to_numpy(fit.law, {"K_S_E": 1}), "'k_E_S_to_E' is missing"),
        (lambda fit: ej.to_sympy(fit, fit.params | {"K_S_E": math.nan}), "positive, finite"),
        (lambda fit: ej.to_numpy(fit, name="my rate"), "cannot name"),
        (lambda fit: ej.to_sbml(fit.law), "needs values"),
        (lambda fit: ej.to_sbml(fit, concentrations={"s": 1}), "Did you mean 'S'"),
        (lambda fit: ej.to_sbml(fit, enzyme=-1), "not negative"),
        (lambda fit: ej.to_sbml(fit, concentration_unit="M"), "already in mM"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ej.InputError, match=message):
        call(michaelis_fit(**UNITS))


def test_missing_libsbml_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "libsbml", None)
    with pytest.raises(ej.InputError, match="pip install python-libsbml"):
        ej.to_sbml(michaelis_fit())


def test_sbml_refuses_a_stoichiometry_in_masses():
    pytest.importorskip("libsbml")
    law = ej.rate_law(ej.Reaction(["A", "B"]), "E + A <=> E(A); E(A) + B <=> E(A,B); E(A,B) -> E")
    with pytest.raises(ej.InputError, match="wrong in mg/mL"):
        ej.to_sbml(law, dict.fromkeys(law.parameter_names, 1.0), concentration_unit="mg/mL")
