"""A law under JAX's transformations."""

import itertools
import random
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mass_action import exact_rate, random_case

import enzymejax as ej

MICHAELIS = ej.rate_law(ej.Reaction("S"), "E + S <=> E(S); E(S) -> E")


def case_with(*features):
    return next(case for case in map(random_case, itertools.count()) if case.features >= set(features))


@pytest.mark.parametrize(
    "features, x64",
    [
        (("ping-pong", "rapid chemistry", "reversible", "MWC"), True),
        (("random", "dead end", "reversible"), True),
        (("ping-pong", "reversible", "MWC"), False),
        (("no products", "activator"), False),
    ],
)
def test_values_and_gradients_at_every_pattern_of_zeros(features, x64):
    case, rng = case_with(*features), random.Random(0)
    law = ej.rate_law(case.reaction, case.mechanism)
    params, tolerance = law.parameters_from(case.constants), 1e-7 if x64 else 2e-3
    present = np.array(list(itertools.product([1, 0], repeat=len(law.metabolites))))
    x = {
        name: column * rng.randint(1, 64) / 16
        for name, column in zip(law.metabolites, present.T, strict=True)
    }
    with jax.enable_x64(x64):
        batched = jax.jit(jax.vmap(jax.value_and_grad(law, argnums=(0, 1)), in_axes=(None, 0)))
        rates, (by_parameter, by_concentration) = jax.tree.map(np.asarray, batched(params, x))
    assert rates.dtype == (np.float64 if x64 else np.float32)
    assert rates == pytest.approx(law(params, x), rel=tolerance, abs=0)
    assert all(np.isfinite(slope).all() for slope in (*by_parameter.values(), *by_concentration.values()))

    close = {"rel": 10 * tolerance, "abs": tolerance * float(abs(rates).max())}
    for name, value in params.items():
        up, down = (law(params | {name: value * (1 + step)}, x) for step in (1e-5, -1e-5))
        assert by_parameter[name] * value == pytest.approx((up - down) / 2e-5, **close)
    # With one ligand absent, the slope in it is the one-sided slope of mass action.
    for row in np.flatnonzero((present == 0).sum(axis=1) == 1):
        at = dict.fromkeys(case.reaction.metabolites, 1) | {name: x[name][row] for name in x}
        name, step = law.metabolites[present[row].argmin()], Fraction(1, 10**12)
        slope = (exact_rate(case, at | {name: step}) - exact_rate(case, at)) / step
        assert by_concentration[name][row] == pytest.approx(float(slope), **close), name


def test_the_slope_at_zero_substrate_is_kcat_over_km():
    slope = jax.grad(lambda S: MICHAELIS({"K_S_E": 0.25, "k_E_S_to_E": 3.0}, {"S": S}))
    assert jax.jit(slope)(0.0) == pytest.approx(12, rel=1e-5)


def test_a_law_can_be_compiled_and_passed_as_an_argument():
    params, x, traces = {"K_S_E": 1.0, "k_E_S_to_E": 4.0}, {"S": jnp.array([0.0, 1.0, 3.0])}, []

    @jax.jit
    def run(law):
        traces.append(law)
        return law(params, x)

    assert jax.jit(MICHAELIS)(params, x).tolist() == pytest.approx([0, 2, 3], rel=1e-5)
    for law in (MICHAELIS, ej.rate_law(ej.Reaction("S"), "E(S) -> E; E + S <=> E(S)")):
        assert run(law).tolist() == pytest.approx([0, 2, 3], rel=1e-5)
    assert len(traces) == 1


def test_kcat_is_differentiable():
    law = ej.rate_law(ej.Reaction("S"), "E + S <-> E(S); E(S) -> F; F <-> E")
    params = dict.fromkeys(law.parameter_names, 2.0)
    slopes = jax.jit(jax.grad(law.kcat))(params)  # 1/kcat = 1/k_E_S_to_F + 1/k_F_to_E
    assert (slopes["k_E_S_to_F"], slopes["k_F_to_E"]) == pytest.approx((0.25, 0.25), rel=1e-5)
