"""Gradients of a fit against refits to moved data, and fits by other optimisers."""

import subprocess
import sys
import warnings
from functools import partial

import jax
import numpy as np
import optax
import pytest

import enzymejax as ej

REACTION = ej.Reaction(["S"], inhibitors=["I"])
LAW = ej.rate_law(REACTION, ej.textbook_mechanism("competitive", REACTION))


def table():
    design = {"S": np.tile(np.geomspace(0.2, 20, 6), 3), "I": np.repeat([0, 2, 8], 6), "group": [0, 1] * 9}
    rates = ej.simulate(LAW, {"K_S_E": 1.5, "K_I_E": 3.0, "k_E_S_to_E": 40}, design, noise=0.15, seed=0)
    return rates.assign(error=1 + 0.05 * rates["Rate"])


def fitted(rates, sigma=None, **keywords):
    return ej.fit_rate_equation(
        REACTION, LAW.mechanism, ej.read_data(rates, REACTION, sigma=sigma), **keywords
    )


@pytest.mark.parametrize(
    "keywords",
    [{"sigma": "error"}, {"noise": "additive", "scale_k_to_kcat": None, "fixed": {"K_I_E": 2.0}}],
)
def test_gradients_match_refits(keywords):
    rates, row = table(), 8
    fit = fitted(rates, **keywords)
    refit = ej.differentiable_fit(fit)
    gradients = jax.jit(jax.jacrev(lambda v, s: refit(v, {"S": s}), argnums=(0, 1)))(
        fit.data.rates, fit.data.concentrations["S"]
    )
    for at, column in enumerate(["Rate", "S"]):
        step = 1e-2 * rates[column][row] * (rates.index == row)
        up, down = (fitted(rates.assign(**{column: rates[column] + x}), **keywords) for x in (step, -step))
        for name in fit.params:
            slope = (up.params[name] - down.params[name]) / (2 * step[row])
            assert gradients[name][at][row] == pytest.approx(slope, rel=2e-3, abs=1e-7)


def test_the_differentiable_fit_solves_for_new_rates():
    rates = table()
    refit = ej.differentiable_fit(fitted(rates))
    others = rates["Rate"].to_numpy() * np.exp(np.random.default_rng(1).normal(0, 0.2, (2, len(rates))))
    found = jax.vmap(refit)(others)
    for at, other in enumerate(others):
        expected = fitted(rates.assign(Rate=other)).params
        assert {name: float(x[at]) for name, x in found.items()} == pytest.approx(expected, rel=1e-5)
    with pytest.raises(ej.InputError, match="each of the 18 rows"):
        refit(others[0, 1:])


def jaxopt_class(name):
    with warnings.catch_warnings(action="ignore"):
        import jaxopt
    return getattr(jaxopt, name)


def jaxopt_solver(name):
    return partial(jaxopt_class(name), maxiter=100, materialize_jac=True, solver="cholesky")


@pytest.mark.parametrize(
    ("make", "keywords"),
    [
        (optax.lbfgs, {}),
        (partial(optax.adam, 0.05), {"noise": "additive", "bounds": {"K_I_E": (5, None)}}),
        (partial(jaxopt_solver, "LevenbergMarquardt"), {"scale_k_to_kcat": None, "fixed": {"K_I_E": 2.0}}),
    ],
)
def test_other_optimisers_find_the_same_fit(make, keywords):
    ours, theirs = fitted(table(), **keywords), fitted(table(), optimizer=make(), **keywords)
    assert theirs.converged and theirs.loss == pytest.approx(ours.loss, rel=1e-6)
    assert theirs.params == pytest.approx(ours.params, rel=1e-3)


def test_a_plain_jaxopt_class_runs_to_the_optimum():
    theirs = fitted(table(), optimizer=jaxopt_class("LevenbergMarquardt"), n_starts=2)
    assert theirs.params == pytest.approx(fitted(table()).params, rel=1e-5)


def test_an_optimiser_that_stalls_is_not_rescued():
    stalled = fitted(table(), optimizer=optax.sgd(1e-9), n_starts=1)
    assert not stalled.converged and stalled.loss > 2 * fitted(table()).loss
    with pytest.raises(ej.InputError, match="Optax optimiser"):
        fitted(table(), optimizer="adam")


def test_jaxopt_is_not_imported_with_the_package():
    code = "import sys, enzymejax as ej; [getattr(ej, x) for x in ej.__all__]; print('jaxopt' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
