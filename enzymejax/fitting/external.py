"""Fits by an Optax optimiser or a JAXopt solver, as a check on the built-in one.

The caller brings the optimiser, so JAXopt, which is unmaintained and warns on import, is never imported.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from enzymejax.errors import InputError
from enzymejax.fitting.batch import Lanes, run_lanes, single_lane
from enzymejax.fitting.kernel import Model
from enzymejax.fitting.multistart import Optimum, Task, random_starts
from enzymejax.fitting.problem import Problem
from enzymejax.fitting.solver import EVALUATE, Stopping

STARTS, OPTAX_STEPS = 8, 5000
_FLAT = 1e-9  # a gradient this small ends an Optax run
_JAXOPT = {"tol": _FLAT, "maxiter": 200}  # its own tolerance stops early, since the loss is far below one
_CONVERGED = 1e-4  # of the loss: what the built-in solver may still gain

Residuals = Callable[[Array], Array]


def _with_optax(optimizer: Any, residuals: Residuals, start: Array, lower: Array, upper: Array) -> Array:
    """The best point on the optimiser's path, which is projected into the bounds."""
    import optax

    optimizer = optax.with_extra_args_support(optimizer)

    def loss(theta: Array) -> Array:
        return (residuals(theta) ** 2).sum()

    def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        count, _, theta, state, least, best = carry
        value, gradient = jax.value_and_grad(loss)(theta)
        gradient = jnp.where(jnp.where(gradient > 0, theta <= lower, theta >= upper), 0, gradient)
        updates, state = optimizer.update(gradient, state, theta, value=value, grad=gradient, value_fn=loss)
        moved, best = jnp.clip(theta + updates, lower, upper), jnp.where(value < least, theta, best)
        return count + 1, jnp.abs(gradient).max() > _FLAT, moved, state, jnp.fmin(value, least), best

    initial = 0, True, start, optimizer.init(start), jnp.inf, start
    return lax.while_loop(lambda carry: (carry[0] < OPTAX_STEPS) & carry[1], step, initial)[-1]


def _with_jaxopt(build: Any, residuals: Residuals, start: Array, lower: Array, upper: Array) -> Array:
    """JAXopt has no bounds, so a residual that is zero inside them pushes a parameter back."""

    def bounded(theta: Array) -> Array:
        inside = jnp.where(theta < lower, lower, jnp.where(theta > upper, upper, theta))
        return jnp.concatenate([residuals(jnp.where(lower < upper, inside, lower)), theta - inside])

    return jnp.clip(build(residual_fun=bounded).run(start).params, lower, upper)


def _runner(optimizer: Any) -> Callable[..., Array]:
    if isinstance(optimizer, tuple) and hasattr(optimizer, "init") and hasattr(optimizer, "update"):
        return partial(_with_optax, optimizer)
    solver = getattr(optimizer, "func", optimizer)  # of a functools.partial
    if "residual_fun" in getattr(solver, "__dataclass_fields__", ()):
        if not isinstance(solver, type):
            return partial(_with_jaxopt, partial(dataclasses.replace, optimizer))
        return partial(_with_jaxopt, partial(optimizer, **_JAXOPT | getattr(optimizer, "keywords", {})))
    raise InputError(
        "optimizer is an Optax optimiser, such as optax.lbfgs(), or a JAXopt least-squares solver, such as "
        f"jaxopt.LevenbergMarquardt, not {optimizer!r}."
    )


def external_optimum(
    problem: Problem, task: Task, optimizer: Any, n_starts: int | None, seed: int
) -> Optimum:
    """The best of the optimiser's runs from random starts. The task's hints are not used.

    It has converged if the built-in solver can gain next to nothing from there.
    """
    run = _runner(optimizer)
    starts = task.centre + random_starts(task.equation, n_starts or STARTS, seed)
    lanes = Lanes(task.equation, starts.clip(task.lower, task.upper), None, task.lower, task.upper)
    solve = partial(run_lanes, problem, fit_scales=problem.relative)
    with jax.enable_x64(True):
        rows, lane = jax.tree.map(jnp.asarray, single_lane(problem, lanes, problem.relative))
        one = partial(run, Model(rows, lane, problem.additive).residuals, lower=lane.lower, upper=lane.upper)
        ends = np.asarray(jax.jit(partial(lax.map, one))(lanes.starts))
    (seen,) = solve([lanes._replace(starts=ends)], EVALUATE)
    best = seen.loss.argmin()
    loss = float(seen.loss[best])
    if not np.isfinite(loss):
        raise InputError("The optimizer ended at no finite loss from any start. Try smaller steps.")
    (polished,) = solve([lanes._replace(starts=ends[[best]])], Stopping(1e-8, 50, 1e-6))
    converged = bool(loss - polished.loss[0] <= _CONVERGED * loss + 1e-16)
    return Optimum(ends[best], loss, converged, seen.gram[best], seen.rates[best])
