"""The solver on problems with known minima, and the kernel against plain autodiff of the public law."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from reference import DATA, law_and_params, needs_data, records

import enzymejax as ej
from enzymejax.fitting.batch import Lanes, pad_lanes, pad_rows, shape_of
from enzymejax.fitting.kernel import Model, solve_lanes
from enzymejax.fitting.problem import Problem
from enzymejax.fitting.solver import Linearisation, Stopping, minimise

TIGHT = Stopping(1e-14, 500, 1e-2)


def solve(residuals, start, lower=-50.0, upper=50.0):
    def linearise(x):
        r, jacobian = residuals(x), jax.jacfwd(residuals)(x)
        return Linearisation(r @ r, r @ jacobian, jacobian.T @ jacobian, None)

    with jax.enable_x64(True):
        start = jnp.asarray(start, float)
        state = minimise(
            linearise, start, 0 * start + jnp.asarray(lower), 0 * start + jnp.asarray(upper), TIGHT
        )
        return np.asarray(state.point), float(state.at.cost), bool(state.converged)


def rosenbrock(x):
    return jnp.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])


def test_rosenbrock():
    point, _, converged = solve(rosenbrock, [-1.2, 1.0])
    assert converged
    np.testing.assert_allclose(point, [1, 1], atol=1e-9)


@pytest.mark.parametrize("lower", [-2.0, 0.5], ids=["bounded", "held"])
def test_a_bound_stops_one_parameter_and_the_other_adapts(lower):
    point, cost, converged = solve(rosenbrock, [-1.2, 1.0], [lower, -2], [0.5, 2])
    assert converged
    np.testing.assert_allclose([*point, cost], [0.5, 0.25, 0.25], atol=1e-7)


def test_a_start_without_a_finite_cost_fails_at_once():
    _, cost, converged = solve(lambda x: jnp.log(x), [-1.0])
    assert cost == np.inf and not converged


@needs_data
def test_nist_mgh09_certified_values():
    table = pd.read_csv(DATA / "mgh09.csv")
    x, y = table["x"].to_numpy(), table["y"].to_numpy()

    def residuals(theta):
        b = jnp.exp(theta)
        return b[0] * (x**2 + b[1] * x) / (x**2 + b[2] * x + b[3]) - y

    point, cost, _ = solve(residuals, np.log([0.25, 0.39, 0.415, 0.39]))
    np.testing.assert_allclose(
        np.exp(point), [0.19280693458, 0.19128232873, 0.12305650693, 0.13606233068], 1e-5
    )
    assert cost == pytest.approx(3.0750560385e-4, rel=1e-9)


def noisy_problem(record, noise, relative):
    law, params = law_and_params(record)
    rng = np.random.default_rng(0)
    design = {name: np.exp(rng.normal(-3, 1, 40)) for name in law.reaction.metabolites}
    for name in law.reaction.metabolites[len(law.reaction.substrates) :]:
        design[name] *= rng.random(40) < 0.6
    frame = ej.simulate(
        law, params, design | {"group": np.arange(40) % 3}, noise=0.1, seed=0, group_scale=0.3
    )
    frame["error"] = frame["Rate"].abs() * rng.uniform(0.05, 0.2, 40)
    return law, params, Problem.of(ej.read_data(frame, law.reaction, sigma="error"), noise, relative)


@pytest.mark.parametrize("noise", ["log", "additive"])
@pytest.mark.parametrize(("index", "relative"), [(9, True), (34, True), (39, False)])
def test_kernel_agrees_with_autodiff_of_the_public_law(index, relative, noise):
    law, params, problem = noisy_problem(records("rates")[index], noise, relative)
    equation, data, n = problem.equation(law.mechanism), problem.data, law.n_params
    theta = law.log_parameters(params) - equation.units
    scales = problem.scales(law(params, data.concentrations))

    def residuals(theta, log_scales):
        named = dict(zip(law.parameter_names, jnp.exp(theta + equation.units), strict=True))
        fitted = law(named, data.concentrations) * scales * jnp.exp(log_scales)[problem.scale_groups]
        return problem.root_weights() * (
            fitted - data.rates if problem.additive else jnp.log(fitted / data.rates)
        )

    with jax.enable_x64(True):
        rows = pad_rows(problem, np.float64)
        lanes = pad_lanes(problem, rows, shape_of(equation, problem), 1, [Lanes(equation, theta[None])])
        linearise = jax.jit(lambda rows, lane: Model(rows, lane, problem.additive).linearise(lane.start)[0])
        cost, gradient, gram, _ = jax.device_get(linearise(rows, jax.tree.map(lambda x: x[0], lanes)))
        both = jax.jit(lambda *x: (residuals(*x), jax.jacfwd(residuals, (0, 1))(*x)))
        r, (by_theta, by_scale) = jax.device_get(both(theta, np.zeros(3)))
    projected = by_theta - by_scale @ np.linalg.pinv(by_scale) @ by_theta
    assert cost == pytest.approx(r @ r, rel=1e-10)
    np.testing.assert_allclose(gradient[:n], r @ projected, atol=1e-11)
    np.testing.assert_allclose(gram[:n, :n], projected.T @ projected, atol=1e-11)


def test_lanes_side_by_side_give_what_they_give_one_at_a_time():
    law, _, problem = noisy_problem(records("rates")[19], "log", True)
    equation = problem.equation(law.mechanism)
    starts = np.random.default_rng(0).normal(0, 2, (6, law.n_params))
    with jax.enable_x64(True):
        rows = pad_rows(problem, np.float64)
        lanes = pad_lanes(problem, rows, shape_of(equation, problem), 8, [Lanes(equation, starts)])
        program = jax.jit(solve_lanes, static_argnames=("width", "additive", "pin"))
        one, four = (
            jax.device_get(
                program(rows, lanes, 6, Stopping(0.0, 5, 1e-2), width=width, additive=False, pin=None)
            )
            for width in (1, 4)
        )
    np.testing.assert_allclose(four.theta[:6], one.theta[:6], atol=1e-7)
    assert len(set(one.loss[:6])) == 6
