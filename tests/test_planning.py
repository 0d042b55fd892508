from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest

import enzymejax as ej
from enzymejax.planning.local import evaluate, local_laws, one_of, points_at

PLAIN = ej.Reaction(["S"])
INHIBITED = ej.Reaction(["S"], inhibitors=["I"])
SERIES = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20]


def grid(**columns):
    return pd.DataFrame(product(*columns.values()), columns=list(columns))


def fitted(reaction, name, design, *, params=None, error=0.05, added=0.0, **keywords):
    law = ej.rate_law(reaction, ej.textbook_mechanism(name, reaction))
    params = dict.fromkeys(law.parameter_names, 1.5) | (params or {})
    data = ej.simulate(law, params, design, noise=error, additive_noise=added, seed=1)
    return ej.fit_rate_equation(reaction, law.mechanism, data, **keywords)


def chi_squared(fit):
    return float(np.sum(fit.residuals**2))


def with_rates(fit, frame):
    new = frame.rename(columns={"predicted": "Rate"})
    return pd.concat([fit.data.to_frame(), new])


@pytest.fixture(scope="module")
def plain():
    return fitted(PLAIN, "michaelis-menten", grid(S=SERIES * 2))


@pytest.fixture(scope="module")
def never_inhibited():
    law = ej.rate_law(INHIBITED, ej.textbook_mechanism("uncompetitive", INHIBITED))
    params = dict.fromkeys(law.parameter_names, 1.5)
    data = ej.simulate(law, params, grid(S=SERIES * 3, I=[0]), noise=0.05, seed=1)
    return law, params, ej.identify_rate_equation(INHIBITED, data, max_param_count=4, show_progress=False)


def test_local_laws_have_the_laws_rates_and_slopes():
    reaction = ej.Reaction(["A", "B"], ["P", "Q"], 3.0, oligomeric_state=4, allosteric_regulators=["R"])
    random = np.random.default_rng(0)
    x = np.exp(random.normal(0, 2, (5, 300))) * (random.random((5, 300)) > 0.3)
    named, fits = dict(zip(reaction.metabolites, x, strict=True)), []
    for name in ("ordered", "ping-pong", "mwc"):
        law = ej.rate_law(reaction, ej.textbook_mechanism(name, reaction))
        params = {name: np.exp(random.normal()) for name in law.parameter_names}
        fits.append(ej.Fit(law, params, 0.0, True, None, None, 0))
    laws = local_laws(fits, [2.0] * 3)
    for index, fit in enumerate(fits):
        rates, slopes = evaluate(one_of(laws, index), points_at(reaction, x))
        np.testing.assert_allclose(rates, 2 * fit.predict(named), rtol=1e-10)
        for column, (name, value) in enumerate(fit.params.items()):
            up, down = (fit.law(fit.params | {name: value * np.exp(by)}, named) for by in (1e-5, -1e-5))
            np.testing.assert_allclose(slopes[:, column], (up - down) / 1e-5, atol=1e-7)


def test_an_unknown_scale_puts_half_the_points_at_each_end(plain):
    # d ln v / d ln K = -K / (K + S) is monotonic, and only its spread within the group is information.
    frame = ej.suggest_experiments(plain, 6, {"S": (0.2, 50)})
    assert list(frame) == ["group", "S", "predicted"]
    assert frame["S"].tolist() == [0.2] * 3 + [50] * 3
    assert frame.attrs["goal"] == "pin_down"
    np.testing.assert_allclose(frame["predicted"], plain.predict(frame) * plain.scales["all"])

    K, old = plain.params["K_S_E"], plain.data.concentrations["S"]
    spreads = [len(s) * np.var(K / (K + s)) for s in (old, frame["S"])]
    noise = np.sqrt(chi_squared(plain) / (len(old) - 2))
    (row,) = frame.attrs["expected"]
    assert row["error_now"] == pytest.approx(noise / np.sqrt(spreads[0]), rel=1e-3)
    assert row["error_after"] == pytest.approx(noise / np.sqrt(sum(spreads)), rel=1e-3)
    assert not jax.config.jax_enable_x64


def test_additive_noise_finds_the_interior_optimum_of_a_brute_force_search():
    keywords = {"noise": "additive", "scale_k_to_kcat": None}
    fit = fitted(PLAIN, "michaelis-menten", grid(S=[5, 10, 20] * 2), error=0, added=0.02, **keywords)
    frame = ej.suggest_experiments(fit, 1, {"S": (0.01, 20)}, min_rate=1e-3)
    K, V = fit.params.values()
    noise = np.sqrt(chi_squared(fit) / 4)

    def cost(new):
        s = np.append(fit.data.concentrations["S"], new)
        jacobian = np.column_stack([-K / (K + s), np.ones_like(s)]) * (V * s / (K + s) / noise)[:, None]
        return np.log1p(np.diag(np.linalg.inv(jacobian.T @ jacobian)) / 0.1**2).sum()

    best = min(np.geomspace(0.01, 20, 2000), key=cost)
    assert 0.1 < best < 5
    assert frame["S"][0] == pytest.approx(best, rel=0.01)


def test_supplied_errors_set_the_expected_precision(plain):
    def error_after(share):
        frame = plain.data.to_frame().assign(sigma=lambda rows: share * rows["Rate"])
        fit = ej.fit_rate_equation(PLAIN, plain.mechanism, ej.read_data(frame, PLAIN, sigma="sigma"))
        return ej.suggest_experiments(fit).attrs["expected"][0]["error_after"]

    assert error_after(0.4) == pytest.approx(2 * error_after(0.2), rel=1e-3)


def test_data_far_below_saturation_ask_for_more_substrate():
    fit = fitted(PLAIN, "michaelis-menten", grid(S=[1e-4, 2e-4, 4e-4] * 3), scale_k_to_kcat=None)
    frame = ej.suggest_experiments(fit, 4, {"S": (1e-4, 10)})
    assert frame["S"].max() == 10
    assert all(row["error_now"] == np.inf and row["error_after"] < 0.1 for row in frame.attrs["expected"])


def test_a_fixed_constant_is_not_pinned_down():
    fit = fitted(INHIBITED, "competitive", grid(S=SERIES, I=[0, 2]), fixed={"K_S_E": 1.5})
    assert [row["constant"] for row in ej.suggest_experiments(fit).attrs["expected"]] == ["K_I_E"]


def test_mechanisms_that_tie_are_separated_once_the_ligand_may_be_added(never_inhibited):
    law, params, result = never_inhibited
    without = ej.suggest_experiments(result)
    assert without.attrs["goal"] == "pin_down" and not without["I"].any()
    assert "unless given a range: I" in without.attrs["summary"]

    frame = ej.suggest_experiments(result, ranges={"I": (0, 10)})
    assert frame.attrs["goal"] == "separate"
    assert str(law.mechanism) in [str(result.best), *(row["rival"] for row in frame.attrs["expected"])]
    assert frame["S"].between(0.1, 20).all() and frame["I"].between(0, 10).all()
    data = pd.concat([result.data.to_frame(), ej.simulate(law, params, frame, noise=0.05, seed=2)])
    modes = [ej.textbook_mechanism(name, INHIBITED) for name in ("competitive", "noncompetitive")]
    true, *others = ej.fit_rate_equations(INHIBITED, [law.mechanism, *modes], data)
    assert all(other.loss > 3 * true.loss for other in others)
    assert ej.suggest_experiments(result, ranges={"I": (0, 10)}, goal="pin_down").attrs["goal"] == "pin_down"


@pytest.mark.parametrize(("noise", "kcat"), [("log", 1.0), ("log", None), ("additive", 1.0)])
def test_the_promised_misfit_is_that_of_a_refit_and_beats_random_points(noise, kcat):
    keywords = {"noise": noise, "scale_k_to_kcat": kcat}
    fit = fitted(INHIBITED, "competitive", grid(S=[0.05, 0.1, 0.2, 1], I=[0, 0.3, 1]), **keywords)
    rival = ej.textbook_mechanism("noncompetitive", INHIBITED)
    frame = ej.suggest_experiments(fit, ranges={"S": (0.05, 20)}, rivals=[rival])
    before = chi_squared(ej.fit_rate_equation(INHIBITED, rival, fit.data, **keywords))

    def misfit(design):
        after = chi_squared(ej.fit_rate_equation(INHIBITED, rival, with_rates(fit, design), **keywords))
        return (after - before) / (chi_squared(fit) / (12 - 3))

    achieved, random = misfit(frame), np.random.default_rng(0)
    assert frame.attrs["expected"][0]["misfit_of_rival"] == pytest.approx(achieved, rel=1e-3)
    for _ in range(5):
        other = frame.assign(S=np.exp(random.uniform(-3, 3, 8)), I=random.choice([0, 0.3, 1], 8))
        assert misfit(other.assign(predicted=fit.predict(other) * fit.scales["all"])) < achieved


def test_a_rival_that_contains_the_winner_can_only_prove_the_winner_wrong(never_inhibited):
    fit = ej.fit_rate_equation(
        INHIBITED, ej.textbook_mechanism("competitive", INHIBITED), never_inhibited[2].data
    )
    mixed = ej.textbook_mechanism("mixed", INHIBITED)
    (row,) = ej.suggest_experiments(fit, ranges={"I": (0, 10)}, rivals=[mixed]).attrs["expected"]
    assert row["misfit_of_rival"] < 0.1 and row["misfit_of_winner"] > 100


def test_every_point_can_be_measured():
    reaction = ej.Reaction(["S"], ["P"], 2.0)
    design = pd.concat([grid(S=SERIES, P=[0]), grid(S=[0], P=SERIES)])
    fit = fitted(reaction, "ordered", design)
    for seed in range(3):
        frame = ej.suggest_experiments(fit, 12, {"S": (0, 5), "P": (0.5, 40)}, seed=seed)
        assert (frame["predicted"].abs() > 0.49 * np.abs(fit.fitted).min()).all()
        ratio = frame["P"] / frame["S"] / 2
        assert not ratio.between(0.34, 2.9).any()
    with pytest.raises(ej.InputError, match="near equilibrium"):
        ej.suggest_experiments(fit, ranges={"S": (1, 1.2), "P": (2, 2.2)})
    assert ej.suggest_experiments(fit, min_rate=0.3)["predicted"].abs().min() > 0.297


def test_the_unit_does_not_matter_and_a_second_round_is_a_new_group():
    fit = fitted(INHIBITED, "mixed", grid(S=SERIES, I=[0, 1]))
    frame = ej.suggest_experiments(fit, ranges={"I": (0, 5), "S": 3})
    assert set(frame["S"]) == {3}
    assert frame.equals(ej.suggest_experiments(fit, ranges={"I": (0, 5), "S": 3}))

    molar = fit.data.to_frame().assign(S=lambda rows: rows["S"] / 1e6, I=lambda rows: rows["I"] / 1e6)
    same = ej.fit_rate_equation(INHIBITED, fit.mechanism, molar)
    other = ej.suggest_experiments(same, ranges={"I": (0, 5e-6), "S": 3e-6})
    np.testing.assert_allclose(other["I"] * 1e6, frame["I"], rtol=0.02)

    again = ej.suggest_experiments(ej.fit_rate_equation(INHIBITED, fit.mechanism, with_rates(fit, frame)))
    assert (set(frame["group"]), set(again["group"])) == ({"suggested"}, {"suggested 2"})


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"n": 97}, "from 1 to 96"),
        ({"n": 2.5}, "whole number"),
        ({"n": 1}, "n=2 or more"),
        ({"ranges": [(0, 1)]}, "maps names"),
        ({"ranges": {"s": (0, 1)}}, "Did you mean 'S'"),
        ({"ranges": {"S": (2, 1)}}, r"Write it as \(1, 2\)"),
        ({"ranges": {"S": (-1, 1)}}, "at least 0"),
        ({"ranges": {"S": (1, np.inf)}}, "finite"),
        ({"ranges": {"S": "1"}}, "finite number"),
        ({"ranges": {"S": (1, 2, 3)}}, r"is \(low, high\)"),
        ({"ranges": {"S": 1}}, "a range, not one value"),
        ({"ranges": {"S": (1e-7, 1e-5)}}, "units of the data"),
        ({"goal": "pin"}, "Unknown goal"),
        ({"goal": "separate"}, "no rival"),
        ({"rivals": [3]}, "list of at most"),
        ({"min_rate": 0}, "min_rate"),
    ],
)
def test_mistakes_are_named(plain, keywords, message):
    with pytest.raises(ej.InputError, match=message):
        ej.suggest_experiments(plain, **keywords)


def test_only_results_and_fits_are_taken(plain):
    with pytest.raises(ej.InputError, match="or a Fit"):
        ej.suggest_experiments(plain.law)
