"""The compiled program: residuals and their Jacobian from padded arrays, and the solver over lanes.

An equation is data here, so one program serves every equation of a padded shape. A lane is one run of
the solver: an equation, a start, bounds and row weights. Search fits, folds, profile points and
bootstrap replicates differ only in those.

Each group's scale is not a parameter. For a given theta its best value is known in closed form, and the
Jacobian is projected off the direction in which that scale moves the residuals (variable projection).
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from enzymejax.fitting.solver import Linearisation, Stopping, minimise
from enzymejax.laws.rate import Points, blend, drive_factors

# Extra residuals from (theta, the lane's `pin_args`). A profile holds a function of theta with one.
Pin = Callable[[Array, Array], Array]


class Rows(NamedTuple):
    """The data, which all lanes share.

    Attributes
    ----------
    pattern : which ligands each row lacks, as a column of a lane's `forward` and `backward`.
    target : ln|rate| with log noise, the rate with additive noise.
    group : the rows that share a scale. `free_scale` has 1 for a group whose scale is fitted, else 0.
    """

    points: Points
    pattern: Any
    target: Any
    group: Any
    free_scale: Any


class Lane(NamedTuple):
    """One run of the solver. The first fields are those of `Terms` and `Survivors`, padded.

    Residuals are multiplied by `root_weights`, which are normalised so that the cost is the loss.
    """

    slopes: Any
    offsets: Any
    slot: Any
    sums: Any
    exponents: Any
    powers: Any
    forward: Any
    backward: Any
    log_weight: Any
    root_weights: Any
    lower: Any
    upper: Any
    start: Any
    pin_args: Any


class Outcome(NamedTuple):
    """Where lanes ended. `loss` and `gram` (J'J) leave the pin out; `rates` lack the groups' scales."""

    theta: Any
    loss: Any
    converged: Any
    iterations: Any
    gram: Any
    rates: Any


class Model:
    """One lane's equation on the rows. Building it evaluates the monomials, once for all iterations."""

    def __init__(self, rows: Rows, lane: Lane, additive: bool) -> None:
        self.rows, self.lane, self.additive = rows, lane, additive
        self.member = lane.sums == jnp.arange(len(lane.powers))[:, None]
        self.term_sums = lane.sums[lane.slot]
        forward, backward = lane.forward[:, rows.pattern], lane.backward[:, rows.pattern]
        factors = drive_factors(jnp, lane.sums, forward, backward, rows.points)
        self.table = jnp.where(factors == 0, 0, factors * jnp.exp(lane.exponents @ rows.points.logs))
        self.log_weight = lane.log_weight[rows.pattern]

    def _by_group(self, values: Array) -> Array:
        return jax.ops.segment_sum(
            values, self.rows.group, len(self.rows.free_scale), indices_are_sorted=True
        )

    def _by_slot(self, values: Array) -> Array:
        return jax.ops.segment_sum(values, self.lane.slot, len(self.lane.sums))

    def _share(self, direction: Array) -> Array:
        """For each group, 1 / |direction|^2 if its scale is fitted, else 0."""
        size = self._by_group(direction**2)
        return self.rows.free_scale * (size > 0) / jnp.where(size > 0, size, 1)

    def _terms(self, theta: Array) -> tuple[Array, Array]:
        """The terms, each divided by the largest of its sum, and the logarithms of those divisors."""
        logs = self.lane.slopes @ theta + self.lane.offsets
        member = self.term_sums == jnp.arange(len(self.lane.powers))[:, None]
        log_scales = lax.stop_gradient(jnp.where(member, logs, -1e3).max(axis=1))
        return jnp.exp(logs - log_scales[self.term_sums]), log_scales

    def _rates(self, sums: Array, log_scales: Array) -> Array:
        return blend(jnp, sums, log_scales[:, None], self.lane.powers, self.log_weight)

    def _compare(self, rates: Array) -> tuple[Array, Array, Array]:
        """Weighted residuals, their slope in the rate, and the direction in which a scale moves them."""
        weights, target, group = self.lane.root_weights, self.rows.target, self.rows.group
        rates = jnp.where(weights > 0, rates, 1)
        if self.additive:
            best = self._by_group(weights * rates * (weights * target)) * self._share(weights * rates)
            slope = weights * jnp.where(self.rows.free_scale > 0, jnp.maximum(best, 0), 1)[group]
            return slope * rates - weights * target, slope, slope * rates
        raw = jnp.log(jnp.abs(rates)) - target
        means = self._by_group(weights**2 * raw) * self._share(weights)
        return weights * (raw - means[group]), weights / rates, weights

    def residuals(self, theta: Array) -> Array:
        """The weighted residuals, whose squares add up to the loss. JAX can differentiate this."""
        terms, log_scales = self._terms(theta)
        sums = (self.member * self._by_slot(terms)) @ self.table
        return self._compare(self._rates(sums, log_scales))[0]

    def linearise(self, theta: Array) -> tuple[Linearisation, Array]:
        """The Gauss-Newton model of the loss, and the rates.

        The chain rule is applied in three stages, so that the work on rows is two matrix products:
        parameters to slots (forward mode), slots to sums (linear), and sums to rates (reverse mode, in
        one pass because the rows are independent).
        """
        terms, log_scales = self._terms(theta)
        tangents = self._by_slot(terms[:, None] * jnp.column_stack([self.lane.slopes, jnp.ones_like(terms)]))
        sums = (self.member * tangents[:, -1]) @ self.table
        rates, pull_back = jax.vjp(lambda sums: self._rates(sums, log_scales), sums)
        residuals, slope, direction = self._compare(rates)
        by_sum = jnp.where(self.lane.root_weights > 0, pull_back(slope)[0], 0)
        # The branch is always taken. It makes XLA store by_sum, and not compute it again for every slot.
        by_sum = lax.cond(self.lane.slot[0] >= 0, lambda: by_sum, lambda: sums)
        # The barriers keep each transpose out of its product, which XLA then runs about twice as fast.
        jacobian = lax.optimization_barrier(tangents[:, :-1].T) @ (self.table * by_sum[self.lane.sums])
        by_row = lax.optimization_barrier(jacobian.T)
        along = self._by_group(direction[:, None] * by_row) * self._share(direction)[:, None]
        projected = by_row - direction[:, None] * along[self.rows.group]
        products = jacobian @ jnp.column_stack([projected, residuals])
        return Linearisation(residuals @ residuals, products[:, -1], products[:, :-1], None), rates


def _solve_lane(rows: Rows, stopping: Stopping, additive: bool, pin: Pin | None, lane: Lane) -> Outcome:
    model = Model(rows, lane, additive)

    @jax.jit  # traced once, although the solver also asks for its shapes
    def linearise(theta: Array) -> Linearisation:
        (cost, gradient, gram, _), rates = model.linearise(theta)
        extra = cost, gram, rates
        if pin is None:
            return Linearisation(cost, gradient, gram, extra)
        jacobian, held = jax.jacrev(lambda theta: (pin(theta, lane.pin_args),) * 2, has_aux=True)(theta)
        return Linearisation(
            cost + held @ held, gradient + held @ jacobian, gram + jacobian.T @ jacobian, extra
        )

    state = minimise(linearise, lane.start, lane.lower, lane.upper, stopping)
    loss, gram, rates = state.at.extra
    loss = jnp.where(jnp.isfinite(state.at.cost), loss, jnp.inf)
    return Outcome(state.point, loss, state.converged, state.iterations, gram, rates)


def solve_lanes(
    rows: Rows, lanes: Lane, count: Array, stopping: Stopping, *, width: int, additive: bool, pin: Pin | None
) -> Outcome:
    """Solve the first `count` lanes, `width` at a time under `vmap`.

    A vmapped loop waits for its slowest lane. A CPU is therefore fastest with one lane at a time, in
    cache, and an accelerator with all of them.
    """
    solve = partial(_solve_lane, rows, stopping, additive, pin)
    n_lanes, n_params = lanes.start.shape
    real = partial(jnp.zeros, dtype=lanes.start.dtype)
    blank = Outcome(
        real((n_lanes, n_params)),
        real(n_lanes),
        jnp.zeros(n_lanes, bool),
        jnp.zeros(n_lanes, jnp.int32),
        real((n_lanes, n_params, n_params)),
        real((n_lanes, len(rows.target))),
    )

    def block(index: Array, outcome: Outcome) -> Outcome:
        taken = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, index * width, width), lanes)
        if width > 1:
            solved = jax.vmap(solve)(taken)
        else:  # the same as vmap, without its cost in tracing and in masking each iteration
            solved = jax.tree.map(lambda x: x[None], solve(jax.tree.map(lambda x: x[0], taken)))
        return jax.tree.map(
            lambda x, new: lax.dynamic_update_slice_in_dim(x, new, index * width, 0), outcome, solved
        )

    with jax.default_matmul_precision("highest"):  # a GPU would otherwise round float32 to ten bits
        return lax.fori_loop(0, -(-count // width), block, blank)
