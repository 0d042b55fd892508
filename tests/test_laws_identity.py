"""eq_hash names a family of rate functions, however it is spelled."""

import itertools
import random

import numpy as np
from mass_action import random_case
from scipy.optimize import least_squares

import enzymejax as ej

BI_BI = ej.Reaction(["A", "B"], ["P", "Q"], 2.0)


def test_the_order_of_steps_and_declarations_does_not_matter():
    for seed in range(80):
        case, rng = random_case(seed), random.Random(seed)
        law, reaction = ej.rate_law(case.reaction, case.mechanism), case.reaction
        lines = case.mechanism.lines()
        rng.shuffle(lines)
        turned = reaction.replace(
            substrates=reaction.substrates[::-1],
            products=reaction.products[::-1],
            allosteric_regulators=["Y", "X"],
        )
        other = ej.rate_law(turned, "\n".join(lines))
        assert (other.eq_hash, other.n_params) == (law.eq_hash, law.n_params), seed


def rapid_bi_bi(rng):
    """A rapid-equilibrium mechanism with some of the routes to each complex, and some shared constants."""
    steps = {name: [f"E + {name} <=> E({name})"] for name in "ABPQ"}
    for pair in ["AB", "PQ", *rng.sample(["AQ", "BP"], rng.randint(0, 1))]:
        for first, second in rng.choice([[pair], [pair[::-1]], [pair, pair[::-1]]]):
            steps[second].append(f"E({first}) + {second} <=> E({first},{second})")
    groups = [
        g for own in steps.values() for g in ([own] if rng.random() < 0.5 else [[step] for step in own])
    ]
    return ej.rate_law(BI_BI, ej.Mechanism.from_dict({"groups": [*groups, ["E(A,B) <-> E(P,Q)"]]}))


def family(law):
    """From rates alone: drive / v is a polynomial, and the logarithms of its coefficients span a subspace."""
    rng = np.random.default_rng(0)
    x = dict(zip("ABPQ", rng.uniform(0.2, 3, (4, 40)), strict=True))
    pairs = [x[a] * x[b] for a, b in itertools.combinations("ABPQ", 2)]
    params = {name: rng.uniform(0.5, 2, (16, 1)) for name in law.parameter_names}
    inverse = (x["A"] * x["B"] - x["P"] * x["Q"] / 2) / law(params, x)
    coefficients = np.linalg.lstsq(np.column_stack([np.ones(40), *x.values(), *pairs]), inverse.T)[0].T
    logs = np.log(np.where(coefficients > 1e-8, coefficients, 1.0))
    return tuple((np.linalg.pinv(logs, rcond=1e-7) @ logs).round(5).ravel())


def test_hashes_are_equal_exactly_where_the_families_are():
    laws = {rapid_bi_bi(random.Random(seed)) for seed in range(150)}
    hashes, families = [law.eq_hash for law in laws], [family(law) for law in laws]
    assert len(set(hashes)) == len(set(families)) == len(set(zip(hashes, families, strict=True)))
    assert 10 < len(set(hashes)) < len(laws) / 2


def test_a_split_that_thermodynamics_ties_back_is_the_same_equation():
    rest = "{E + A <=> E(A); E(B) + A <=> E(A,B)}; E(A,B) <-> E(P,Q); E + Q <=> E(Q); E(Q) + P <=> E(P,Q);"
    split = "E + B <=> E(B); E(A) + B <=> E(A,B)"
    assert ej.rate_law(BI_BI, rest + split).eq_hash == ej.rate_law(BI_BI, f"{rest}{{{split}}}").eq_hash


def test_mechanisms_with_one_hash_fit_each_other():
    reaction, rng, by_hash = (
        ej.Reaction("S", "P", 2.0, allosteric_regulators="X"),
        np.random.default_rng(0),
        {},
    )
    tags = ("EqualAI", "NonequalAI", "OnlyA")
    for s, c, p, x, n in itertools.product(tags, tags, tags, ("OnlyA", "OnlyI"), (2, 4)):
        text = f"E + S <=> E(S) @{s}; E(S) <-> E(P) @{c}; E + P <=> E(P) @{p}; subunits {n}; site 2: X @{x}"
        law = ej.rate_law(reaction, text)
        by_hash.setdefault(law.eq_hash, []).append(law)
    x = dict(zip("SPX", rng.lognormal(0, 1, (3, 40)), strict=True))

    def misfit(law, rates):
        def residuals(theta):
            return np.log(law(dict(zip(law.parameter_names, np.exp(theta), strict=True)), x) / rates)

        return least_squares(residuals, np.zeros(law.n_params), bounds=(-20, 20), max_nfev=60).cost

    twins = [laws for laws in by_hash.values() if len(laws) > 1]
    assert 5 < len(twins) < len(by_hash)
    for first, *_, last in twins:
        assert misfit(last, first({name: rng.uniform(0.7, 1.4) for name in first.parameter_names}, x)) < 1e-9


def test_different_rates_have_different_hashes():
    """Two laws of one family respond to the same ligands and saturate alike."""
    seen = {}
    for case in map(random_case, range(200)):
        law = ej.rate_law(case.reaction, case.mechanism)
        traits = law.metabolites, law.kcat_kind, law.mechanism.multiplicity, law.reaction.Keq is None
        assert seen.setdefault(law.eq_hash, traits) == traits
    assert len(seen) > 150
