"""Fits against the peer's losses, published values and simulated truths."""

import jax
import numpy as np
import pandas as pd
import pytest
from reference import DATA, law_and_params, needs_data, reaction_of, records

import enzymejax as ej

UNI = ej.Reaction(["S"])
MICHAELIS_MENTEN = "E + S <=> E(S); E(S) -> E"


def plate(groups=1, noise=0.0, **keywords):
    design = {"S": np.tile(np.geomspace(0.1, 30, 10), groups), "group": np.repeat(np.arange(groups), 10)}
    law = ej.rate_law(UNI, MICHAELIS_MENTEN)
    return ej.simulate(law, {"K_S_E": 2.0, "k_E_S_to_E": 70.0}, design, noise=noise, seed=0, **keywords)


@needs_data
@pytest.mark.parametrize("dataset", ["LDH", "PKM2"])
def test_every_recorded_fit_is_matched_or_beaten(dataset):
    recorded = [record for record in records("fits") if record["dataset"] == dataset]
    reaction = reaction_of(recorded[-1])
    data = ej.read_data(DATA / f"{dataset.lower()}.csv", reaction, group=["Article", "Fig"])
    fits = ej.fit_rate_equations(reaction, [ej.Mechanism.from_dict(r["mechanism"]) for r in recorded], data)
    for record, fit in zip(recorded, fits, strict=True):
        assert fit.loss <= record["loss"] * 1.001, record["id"]
        # The reported constants, through the public law, give the reported loss.
        logs = pd.Series(np.log(fit.predict(data.concentrations) / data.rates))
        assert ((logs - logs.groupby(data.groups).transform("mean")) ** 2).mean() == pytest.approx(fit.loss)
        assert fit.law.kcat(fit.params) == pytest.approx(1)


@needs_data
@pytest.mark.parametrize(("state", "vm", "k"), [("treated", 212.7, 0.06412), ("untreated", 160.3, 0.04771)])
def test_puromycin_as_r_fits_it(state, vm, k):
    table = pd.read_csv(DATA / "puromycin.csv").query("state == @state")
    data = ej.read_data(table, UNI, rate="rate", columns={"conc": "S"})
    fit = ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, noise="additive", scale_k_to_kcat=None)
    assert fit.params == pytest.approx({"K_S_E": k, "k_E_S_to_E": vm}, rel=2e-4)


@pytest.mark.parametrize("noise", ["log", "additive"])
def test_absolute_rates_give_the_true_constants(noise):
    fit = ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, plate(), noise=noise, scale_k_to_kcat=None)
    assert fit.converged and fit.rank == 2
    assert fit.params == pytest.approx({"K_S_E": 2.0, "k_E_S_to_E": 70.0}, rel=1e-9)


@pytest.mark.parametrize("noise", ["log", "additive"])
def test_relative_rates_ignore_each_groups_scale(noise):
    data = plate(groups=3)
    data["Rate"] *= np.repeat([1, 10, 0.5], 10)
    fit = ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, noise=noise, scale_k_to_kcat=7)
    assert fit.params == pytest.approx({"K_S_E": 2.0, "k_E_S_to_E": 7.0}, rel=1e-9)
    assert list(fit.scales.values()) == pytest.approx([10, 100, 5])
    assert fit.rank == 1


def test_the_additive_loss_does_not_depend_on_the_rates_unit():
    data = plate(noise=0.1)
    a, b = (
        ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data.assign(Rate=data["Rate"] * factor), noise="additive")
        for factor in (1, 1e-12)
    )
    assert [a.loss, b.loss] == pytest.approx([np.mean(a.residuals**2) / np.mean(data["Rate"] ** 2)] * 2)


def test_errors_weight_the_rows():
    data = plate()
    data["error"] = 0.01 * data["Rate"]
    data.loc[3, ["Rate", "error"]] = 3 * data.loc[3, "Rate"], 1e6
    fit = ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, ej.read_data(data, UNI, sigma="error"))
    assert fit.params["K_S_E"] == pytest.approx(2, rel=1e-6)


@pytest.mark.parametrize("index", [4, 9, 18, 24, 25, 38])
def test_noise_free_rates_of_textbook_mechanisms_are_reproduced(index):
    law, params = law_and_params(records("rates")[index])
    rng = np.random.default_rng(index)
    design = {name: np.exp(rng.normal(0, 1.5, 100)) for name in law.reaction.metabolites}
    data = ej.simulate(law, params, design, noise=0, seed=0)
    fit = ej.fit_rate_equation(law.reaction, law.mechanism, data, scale_k_to_kcat=None)
    np.testing.assert_allclose(fit.fitted, data["Rate"], rtol=2e-4)


def test_rank_counts_what_the_data_determine():
    hidden_step = "E + S <-> E(S); E(S) -> E"
    fit = ej.fit_rate_equation(UNI, hidden_step, plate(noise=0.05), scale_k_to_kcat=None)
    assert (fit.law.n_params, fit.rank) == (3, 2)


def test_fixed_values_and_bounds():
    data, absolute = plate(), {"scale_k_to_kcat": None}
    held = ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, fixed={"K_S_E": 3.0}, **absolute)
    best_k = np.exp(np.mean(np.log(data["Rate"] * (3 + data["S"]) / data["S"])))
    assert held.params == pytest.approx({"K_S_E": 3.0, "k_E_S_to_E": best_k})
    bounded = ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, bounds={"K_S_E": (3, None)}, **absolute)
    assert bounded.params == pytest.approx(held.params)
    with pytest.raises(ej.InputError, match="scale_k_to_kcat=None"):
        ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, fixed={"k_E_S_to_E": 3.0})
    with pytest.raises(ej.InputError, match="Did you mean 'K_S_E'"):
        ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, data, fixed={"K_S": 3.0})


def test_a_failed_candidate_does_not_stop_the_batch():
    reaction = ej.Reaction(["S"], inhibitors=["X"])
    needs_x = "E + X:inh <=> E(X:inh); E(X:inh) + S <=> E(S,X:inh); E(S,X:inh) -> E(X:inh)"
    no_cycle = "E + S <=> E(S)"
    data = plate(noise=0.05).assign(X=0.0)
    zero, good, broken = ej.fit_rate_equations(reaction, [needs_x, MICHAELIS_MENTEN, no_cycle], data)
    assert zero.loss == broken.loss == np.inf and "finite loss" in zero.error and "no cycle" in broken.error
    assert good.error is None
    assert good.params == ej.fit_rate_equation(reaction, MICHAELIS_MENTEN, data).params


def test_jax_settings_are_left_alone():
    before = jax.config.jax_enable_x64
    ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, plate())
    assert jax.config.jax_enable_x64 == before


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"noise": "aditive"}, "additive"), ({"scale_k_to_kcat": 0}, "above 0"), ({"seed": -1}, "seed")],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(ej.InputError, match=message):
        ej.fit_rate_equation(UNI, MICHAELIS_MENTEN, plate(), **keywords)
