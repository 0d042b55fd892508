"""Profile intervals against R, closed forms, a scan by SciPy, and cases built to give each class."""

from dataclasses import replace
from functools import cache

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from reference import DATA, needs_data
from scipy import optimize, stats

import enzymejax as ej
from enzymejax import Identifiability as Class

UNI = ej.Reaction(["S"])
MICHAELIS_MENTEN = "E + S <=> E(S); E(S) -> E"
K, KCAT = "K_S_E", "k_E_S_to_E"
ABSOLUTE = {"scale_k_to_kcat": None}


def plate(s=(0.1, 30), groups=1, noise=0.05, seed=0):
    design = {"S": np.tile(np.geomspace(*s, 12), groups), "group": np.repeat(np.arange(groups), 12)}
    return ej.simulate(
        ej.rate_law(UNI, MICHAELIS_MENTEN), {K: 2.0, KCAT: 70.0}, design, noise=noise, seed=seed
    )


@cache
def ordinary():
    return ej.profile_likelihood(ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, plate(), **ABSOLUTE))


def ends(result, name):
    return result.profile(name).ci_lower, result.profile(name).ci_upper


@needs_data
def test_puromycin_has_the_intervals_that_r_gives():
    table = pd.read_csv(DATA / "puromycin.csv").query("state == 'treated'")
    data = ej.read_data(table, UNI, rate="rate", columns={"conc": "S"})
    result = ej.profile_likelihood(
        ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, noise="additive", **ABSOLUTE)
    )
    assert result.residual_df == 10 and result.noise_sd == pytest.approx(10.93, rel=1e-3)
    for names, expected in (((KCAT, "kcat"), (197.30, 229.29)), ((K, "Km_S"), (0.046925, 0.086160))):
        for name in names:
            assert ends(result, name) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("supplied", [True, False])
@pytest.mark.parametrize("decades", [0.001, 0.003, 0.03, 0.3, 1.0])
def test_widths_are_exact_on_a_linear_gaussian_problem(decades, supplied):
    # Far below K, ln v = ln kcat - ln K + ln S, and far above it ln v = ln kcat: a linear model.
    s, error = np.repeat([1e-9, 1e9], 8), decades * np.log(10)
    sd = 2 * error  # gives ln K that standard error
    noise = np.tile([1, -1], 8) * sd * np.sqrt(14 / 16)
    table = pd.DataFrame({"S": s, "Rate": s / (1 + s) * np.exp(noise)}).eval(f"error = Rate * {sd}")
    data = ej.read_data(table, UNI, sigma="error" if supplied else None)
    result = ej.profile_likelihood(ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, **ABSOLUTE))
    quantile = stats.norm.ppf(0.975) if supplied else stats.t.ppf(0.975, 14)
    for name, expected in ((K, error), (KCAT, error / 2**0.5), ("kcat/Km_S", error / 2**0.5)):
        np.testing.assert_allclose(
            np.log(ends(result, name)), np.array([-1, 1]) * quantile * expected, rtol=1e-3
        )


def test_simultaneous_intervals_use_the_f_threshold():
    result = ej.profile_likelihood(ordinary().fit, ej.ProfileSettings(alpha=0.9, degrees_of_freedom=2))
    assert result.threshold / result.cost_min == pytest.approx(1 + 2 * stats.f.ppf(0.9, 2, 10) / 10)
    assert ej.cost_threshold(1.0) == pytest.approx(2.9207, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_ends_of_nonlinear_quantities_lie_on_the_threshold(seed):
    """At each end, SciPy's constrained optimum of a hand-written law has the threshold's cost."""
    law = ej.rate_law(UNI, "E + S <=> E(S); E(S) <-> F(S); F(S) -> E")
    data, names = plate(seed=seed), law.parameter_names
    fixed = {name: 20.0 for name in names if name == "k_F_S_to_E_S"} | {"k_F_S_to_E": 100.0}
    fit = ej.fit_rate_equation(UNI, law.mechanism, data, fixed=fixed, **ABSOLUTE)
    result = ej.profile_likelihood(fit, functions={"at 5": lambda p: law(p, {"S": 5.0})})

    def published(x):
        kd, forward = np.exp(x)
        kcat, km = 100 * forward / (forward + 120), kd * 120 / (forward + 120)
        return {"kcat": kcat, "Km_S": km, "kcat/Km_S": kcat / km, "at 5": kcat * 5 / (km + 5)}

    def rss(x):
        found = published(x)
        return (np.log(found["kcat"] * data["S"] / (found["Km_S"] + data["S"]) / data["Rate"]) ** 2).sum()

    best = np.log([fit.params[K], fit.params["k_E_S_to_F_S"]])
    for name, value in published(best).items():
        assert result.profile(name).value_optimum == pytest.approx(value)
        for end in ends(result, name):
            held = {"type": "eq", "fun": lambda x, name=name, end=end: np.log(published(x)[name] / end)}
            least = optimize.minimize(rss, best, constraints=held, tol=1e-12).fun
            assert least / rss(best) - 1 == pytest.approx(stats.f.ppf(0.95, 1, 10) / 10, rel=2e-3)


def test_without_saturation_there_are_only_lower_limits():
    data = plate(s=(0.001, 0.01))
    result = ej.profile_likelihood(ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, **ABSOLUTE))
    for name in (K, KCAT):
        profile = result.profile(name)
        assert profile.identifiability is Class.NON_IDENTIFIABLE_UPPER
        assert (profile.stop_lower, profile.stop_upper) == ("crossing", "bound")
    lower, upper = ends(result, "kcat/Km_S")
    assert 30 < lower < 35 < upper < 40


def test_a_hidden_isomerisation_is_structural_and_names_its_partners():
    hidden = "E + S <-> E(S); E(S) <-> F(S); F(S) -> E"
    result = ej.profile_likelihood(ej.fit_rate_equation(UNI, hidden, plate(), **ABSOLUTE))
    for name, profile in result.profiles.items():
        assert profile.identifiability is Class.STRUCTURAL
        assert profile.compensated_by and set(profile.compensated_by) <= set(result.pids) - {name}
    for name in ("kcat", "Km_S", "kcat/Km_S"):
        assert ends(result, name) == pytest.approx(ends(ordinary(), name), rel=1e-3)
    # The hidden step must still be faster than kcat.
    assert result.profile("k_F_S_to_E").ci_lower == pytest.approx(ends(ordinary(), "kcat")[0], rel=1e-2)


def test_a_start_off_the_optimum_is_refitted_and_scanned_again():
    fit = ordinary().fit
    result = ej.profile_likelihood(replace(fit, params={K: 9.0, KCAT: 40.0}))
    assert result.better_optimum and not ordinary().better_optimum
    assert "better optimum" in result.report()
    assert result.fit.params == pytest.approx(fit.params, rel=1e-6)
    assert ends(result, K) == pytest.approx(ends(ordinary(), K), rel=1e-3)


def test_running_out_of_points_is_no_verdict():
    settings = ej.ProfileSettings(initial_step=1e-4, min_step=1e-4, max_step=1e-4, max_points=3)
    result = ej.profile_likelihood(ordinary().fit, settings, [K])
    profile = result.profile(K)
    assert (profile.stop_lower, profile.stop_upper, profile.identifiability) == ("point_limit",) * 2 + (None,)
    assert "ran out of points" in result.intervals()["verdict"][0]


def test_kcat_of_relative_rates_is_a_convention():
    result = ej.profile_likelihood(ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, plate(groups=3)))
    assert result.residual_df == 36 - 1 - 3
    for name in (KCAT, "kcat"):
        assert result.profile(name).identifiability is Class.CONVENTION and ends(result, name) == (None, None)
    assert ends(result, "kcat/Km_S") == pytest.approx([1 / end for end in ends(result, K)[::-1]], rel=1e-3)


def test_one_group_of_relative_rates_has_a_vmax():
    result = ej.profile_likelihood(ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, plate()))
    assert ends(result, "Vmax") == pytest.approx(ends(ordinary(), KCAT), rel=1e-3)


def test_both_directions_and_the_haldane_constant():
    reaction = ej.Reaction(["S"], ["P"], Keq=3)
    law = ej.rate_law(reaction, "E + S <=> E(S); E(S) <-> E(P); E + P <=> E(P)")
    x = np.geomspace(0.1, 30, 10)
    design = {"S": [*x, *0 * x], "P": [*0 * x, *x]}
    data = ej.simulate(law, {K: 2.0, "K_P_E": 5.0, "k_E_S_to_E_P": 70.0}, design, noise=0.05, seed=0)
    result = ej.profile_likelihood(ej.fit_rate_equation(reaction, law.mechanism, data, **ABSOLUTE))
    lower, upper = ends(result, "k_E_P_to_E_S")
    assert lower < 70 * 5 / (2 * 3) < upper < 1.2 * lower
    assert ends(result, "kcat_reverse") == pytest.approx((lower, upper), rel=1e-3)
    assert ends(result, "Km_P") == pytest.approx(ends(result, "K_P_E"), rel=1e-3)
    forward = np.array(ends(result, "kcat/Km_S"))
    assert ends(result, "kcat_reverse/Km_P") == pytest.approx(forward / 3, rel=1e-3)


def test_a_function_that_changes_sign():
    result = ej.profile_likelihood(ordinary().fit, pids=[K], functions={"log": lambda p: jnp.log(p[K] / 2)})
    assert ends(result, "log") == pytest.approx(np.log(np.array(ends(result, K)) / 2), abs=1e-4)


def test_frozen_parameters_narrow_the_interval():
    frozen = ej.profile_likelihood(ordinary().fit, ej.ProfileSettings(reoptimize=False), [K])
    (lower, upper), (wide_lower, wide_upper) = ends(frozen, K), ends(ordinary(), K)
    assert wide_lower < lower < upper < wide_upper
    assert np.ptp(frozen.profile(K).paths[:, 1]) < 1e-9


def test_a_batch_gives_each_fit_its_own_profiles():
    fits = [ordinary().fit, ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, plate(seed=1), **ABSOLUTE)]
    for fit, result in zip(fits, ej.profile_likelihoods(fits), strict=True):
        pd.testing.assert_frame_equal(result.summary_df(), ej.profile_likelihood(fit).summary_df())


def test_json_round_trip_and_plots(tmp_path):
    path = ordinary().to_json(tmp_path / "profiles.json")
    for source in (path, ordinary().to_json()):
        loaded = ej.IdentifiabilityResult.from_json(source)
        pd.testing.assert_frame_equal(loaded.summary_df(), ordinary().summary_df())
        pd.testing.assert_frame_equal(loaded.intervals(), ordinary().intervals())
    written = ej.plot_all(loaded, tmp_path / "plots")
    assert [path.name for path in written[:3]] == ["profiles.svg", f"profile_{K}.svg", f"profile_{KCAT}.svg"]
    assert all("<svg" in path.read_text(encoding="utf-8") for path in written)


@pytest.mark.parametrize(
    ("costs", "converged", "expected"),
    [
        ([3, 1, 0, 1, 3], True, Class.IDENTIFIABLE),
        ([1, 1, 0, 1, 3], True, Class.NON_IDENTIFIABLE_LOWER),
        ([3, 1, 0, 1, 1], True, Class.NON_IDENTIFIABLE_UPPER),
        ([1, 1, 0, 1, 1], True, Class.NON_IDENTIFIABLE),
        ([0.01, 0, 0, 0, 0.01], True, Class.STRUCTURAL),
        ([3, 1, 0, 1, 3], False, None),
    ],
)
def test_classes_of_a_given_profile(costs, converged, expected):
    flags = [converged, True, True, True, True]
    profile = ej.ParameterProfile("x", [0.01, 0.1, 1, 10, 100], costs, np.ones((5, 1)), flags, 2)
    assert profile.evaluate(threshold=2, flatness_cost=0.1) is expected
    assert profile.ci_upper == (pytest.approx(10**1.5) if costs[-1] == 3 else None)


@pytest.mark.parametrize(
    "keywords",
    [{"alpha": 1}, {"degrees_of_freedom": 0}, {"min_step": 0.5}, {"step_factor": 1}, {"max_points": 0}],
)
def test_invalid_settings(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        ej.ProfileSettings(**keywords)


def test_invalid_names():
    with pytest.raises(KeyError, match="Did you mean"):
        ej.profile_likelihood(ordinary().fit, pids=["K_S"])
    with pytest.raises(ValueError, match="empty"):
        ej.profile_likelihood(ordinary().fit, pids=[])


def pooled(spread, seed, n_groups=12):
    """Experiments whose ln K differ with the standard deviation `spread`."""
    data, rng = plate(groups=n_groups, seed=seed), np.random.default_rng(seed)
    own = np.exp(spread * rng.normal(size=n_groups))
    data["Rate"] *= (2 + data["S"]) / (2 * own[data["group"].astype(int)] + data["S"])
    return ej.profile_likelihood(ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data)), np.log(own)


@pytest.mark.parametrize("seed", range(3))
def test_experiments_that_disagree_get_the_wider_interval(seed):
    result, logs = pooled(0.5, seed)
    row = result.intervals().set_index("name").loc[K]
    assert result.leads_with_bootstrap and row["method"] == "bootstrap over groups"
    assert "experiments disagree" in result.notes[0]
    between = 2 * stats.t.ppf(0.975, 11) * stats.sem(logs)
    assert np.log(row["upper"] / row["lower"]) == pytest.approx(between, rel=0.25)
    assert np.diff(np.log(ends(result, K))) < 0.6 * between


@pytest.mark.parametrize("seed", range(3))
def test_experiments_that_agree_keep_the_profile(seed):
    result, _ = pooled(0, seed)
    row = result.intervals().set_index("name").loc[K]
    assert not result.leads_with_bootstrap and (row["lower"], row["upper"]) == ends(result, K)


def test_half_saturation_of_an_enzyme_that_an_inhibitor_can_switch_off():
    reaction = ej.Reaction(["S"], oligomeric_state=4, allosteric_regulators={"X": "inhibitor"})
    law = ej.rate_law(reaction, ej.textbook_mechanism("mwc", reaction))
    params = dict.fromkeys(law.parameter_names, 1.0) | {"L": 50.0}
    design = {"S": np.tile(np.geomspace(0.3, 30, 12), 3), "X": np.repeat([0, 1, 4], 12)}
    data = ej.simulate(law, params, design, noise=0.05, seed=0)
    result = ej.profile_likelihood(ej.fit_rate_equation(reaction, law.mechanism, data, **ABSOLUTE))
    half = optimize.brentq(lambda s: s * (1 + s) ** 3 / ((1 + s) ** 4 + 50) - 0.5, 0.1, 100)
    lower, upper = ends(result, "Km_S")
    assert lower < half < upper < 1.3 * lower


def test_an_interval_takes_in_a_second_valley():
    reaction = ej.Reaction(["S"], oligomeric_state=4, allosteric_regulators=["X"])
    text = "E + S <=> E(S) @NonequalAI; E(S) -> E @OnlyA; subunits 4; site 4: X @NonequalAI"
    law, name = ej.rate_law(reaction, text), "K_I_X_reg"
    params = dict(zip(law.parameter_names, [1, 1.3, 1, 2, 0.4, 0.3], strict=True))
    design = {"S": np.tile(np.geomspace(0.1, 30, 8), 3), "X": np.repeat([0, 0.5, 5], 8)}
    data = ej.simulate(law, params, design, noise=0.08, seed=5)
    result = ej.profile_likelihood(ej.fit_rate_equation(reaction, text, data), pids=["K_A_X_reg", name])
    held = ej.fit_rate_equation(reaction, text, data, fixed={name: ends(result, name)[1]}, n_starts=50)
    assert held.loss / result.fit.loss == pytest.approx(result.threshold / result.cost_min, rel=1e-3)


def test_the_callers_bounds_are_no_finding():
    reaction = ej.Reaction(["S"], oligomeric_state=4)
    law = ej.rate_law(reaction, ej.textbook_mechanism("mwc", reaction))
    design = {"S": np.tile(np.geomspace(0.3, 30, 12), 4), "group": np.repeat(range(4), 12)}
    data = ej.simulate(law, dict.fromkeys(law.parameter_names, 1.0) | {"L": 50.0}, design, noise=0.05, seed=0)
    bounds = {"K_A_S_E": (0.5, 1), "L": (10, 20)}
    result = ej.profile_likelihood(ej.fit_rate_equation(reaction, law.mechanism, data, bounds=bounds))
    assert result.profile("Km_S").identifiability is Class.NON_IDENTIFIABLE_UPPER
    assert not result.group_test.groups_disagree


def test_kcat_says_when_it_leaves_out_substrate_inhibition():
    reaction = ej.Reaction(["S"], inhibitors=["S"])
    fit = ej.fit_rate_equation(reaction, ej.textbook_mechanism("substrate-inhibition", reaction), plate())
    assert "substrate-inhibition" in ej.profile_likelihood(fit, pids=["Vmax"]).parameter("Vmax").meaning
    assert "substrate-inhibition" not in ordinary().parameter("kcat").meaning


def test_the_specificity_constant_is_that_without_an_activator():
    reaction = ej.Reaction(["S"], allosteric_regulators={"X": "activator"})
    mechanism = "E + S <=> E(S) @EqualAI; E(S) -> E @OnlyA; subunits 1; site 1: X @OnlyA"
    law = ej.rate_law(reaction, mechanism)
    design = {"S": np.tile(np.geomspace(0.1, 30, 8), 3), "X": np.repeat([0, 2, 30], 8)}
    data = ej.simulate(law, dict.fromkeys(law.parameter_names, 3.0), design, noise=0.02, seed=0)
    fit = ej.fit_rate_equation(reaction, mechanism, data, **ABSOLUTE)
    result = ej.profile_likelihood(fit, functions={"slope": lambda p: 1e9 * law(p, {"S": 1e-9, "X": 0.0})})
    assert ends(result, "kcat/Km_S") == pytest.approx(ends(result, "slope"), rel=1e-4)
    assert result.profile("kcat/Km_S").value_optimum == pytest.approx(1 / 4, rel=0.05)
