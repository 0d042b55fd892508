"""Bounded Levenberg-Marquardt for one lane, as a pure function. Callers batch and compile it.

The parameters are logarithms, so the damping is the same in every direction. Each step solves

    (H + diag(damping + |g| / MAX_STEP)) step = -g

over the parameters that no bound holds, where g and H are the Gauss-Newton gradient and matrix of half
the cost. The |g| term is the curvature that Gauss-Newton misses where a constant runs to zero or infinity
and the cost flattens exponentially; it keeps such a direction from swamping the step.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

MAX_STEP = 2.0


class Linearisation(NamedTuple):
    """A sum of squares at a point, J'r and J'J, and whatever else the caller wants at the optimum."""

    cost: Array
    gradient: Array
    gram: Array
    extra: Any


class Stopping(NamedTuple):
    """A lane has converged when two steps running promise less than `tolerance` times the cost."""

    tolerance: Any
    max_iterations: Any
    initial_damping: Any


EVALUATE = Stopping(tolerance=0.0, max_iterations=1, initial_damping=1.0)
POLISH = Stopping(tolerance=1e-12, max_iterations=400, initial_damping=1e-6)


class State(NamedTuple):
    """`point` is the best so far, `at` its linearisation and `trial` the next point to try."""

    point: Array
    at: Linearisation
    trial: Array
    promised: Array
    damping: Array
    quiet_steps: Array
    iterations: Array

    @property
    def converged(self) -> Array:
        return (self.quiet_steps >= 2) & jnp.isfinite(self.at.cost)


def _solve_positive(matrix: Array, right: Array) -> Array:
    """Gauss-Jordan elimination. At these sizes it is as fast as LAPACK and needs no import of SciPy."""
    rows = jnp.arange(len(right))[:, None]

    def eliminate(pivot: Array, system: Array) -> Array:
        row = system[pivot] / system[pivot, pivot]
        return jnp.where(rows == pivot, row, system - system[:, pivot, None] * row)

    return lax.fori_loop(0, len(right), eliminate, jnp.column_stack([matrix, right]))[:, -1]


def _propose(
    point: Array, at: Linearisation, damping: Array, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """The next trial, and the fall in cost that the linear model promises there."""
    held = jnp.where(at.gradient > 0, point <= lower, point >= upper) | (lower == upper)
    gradient = jnp.where(held, 0, at.gradient)
    gram = jnp.where(held | held[:, None], 0, at.gram)
    step = -_solve_positive(gram + jnp.diag(damping + jnp.abs(gradient) / MAX_STEP), gradient)
    step = step / jnp.maximum(1, jnp.abs(step).max() / MAX_STEP)
    trial = jnp.clip(point + step, lower, upper)
    step = trial - point
    return trial, -(step * (2 * gradient + (gram * step).sum(axis=1))).sum()


def minimise(
    linearise: Callable[[Array], Linearisation], start: Array, lower: Array, upper: Array, stopping: Stopping
) -> State:
    """Minimise a sum of squares of order one within bounds. Equal bounds hold a parameter fixed.

    `linearise` is called in one place, so that it is compiled once: the first pass through the loop
    evaluates the start. A start with no finite cost ends at once, with an infinite cost.
    """
    epsilon = float(jnp.finfo(start.dtype).eps)

    def step(state: State) -> State:
        tried = linearise(state.trial)
        first = state.iterations == 0
        fall = state.at.cost - tried.cost
        accepted = (fall > 0) & jnp.isfinite(tried.gram.sum())
        gain = fall / state.promised
        change = jnp.where(gain > 0.75, 0.2, jnp.where(gain > 0.25, 0.7, 2.0))
        damping = state.damping * jnp.where(first, 1.0, jnp.where(accepted, change, 5.0))
        # A rejected step shows the curvature that the model missed, which is the damping it needed.
        missed = (
            jnp.fmin(state.promised - fall, 20 * state.promised) / ((state.trial - state.point) ** 2).sum()
        )
        damping = jnp.maximum(damping, jnp.where(~accepted & (missed < jnp.inf), missed, 0))
        damping = jnp.maximum(damping, 2 * epsilon)
        point, at = jax.tree.map(
            lambda new, old: jnp.where(accepted, new, old), (state.trial, tried), (state.point, state.at)
        )
        trial, promised = _propose(point, at, damping, lower, upper)
        quiet = jnp.abs(promised) <= stopping.tolerance * at.cost + (10 * epsilon) ** 2
        return State(
            point, at, trial, promised, damping, (state.quiet_steps + 1) * quiet, state.iterations + 1
        )

    def running(state: State) -> Array:
        return (state.quiet_steps < 2) & (state.iterations < stopping.max_iterations)

    start = jnp.clip(start, lower, upper)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(linearise, start))
    one, zero = jnp.ones((), start.dtype), jnp.zeros((), jnp.int32)
    initial = State(
        start, blank._replace(cost=one * jnp.inf), start, one, one * stopping.initial_damping, zero, zero
    )
    return lax.while_loop(running, step, initial)
