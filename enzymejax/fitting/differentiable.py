"""The fitted constants as a JAX function of the data.

At an optimum the gradient g(theta, data) of the loss is zero, so d theta = -H^-1 (dg / d data) d data, with
the exact Hessian H. Nothing is differentiated through the solver's iterations.
"""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from enzymejax.errors import InputError, did_you_mean
from enzymejax.fitting.batch import Lanes, single_lane
from enzymejax.fitting.fit import solver_view
from enzymejax.fitting.kernel import Model
from enzymejax.fitting.result import Fit, reference_rate
from enzymejax.fitting.solver import POLISH, minimise

_NULL = 1e-11  # of the Hessian's largest eigenvalue


class _Refit:
    """The fit on a table of data: the rates, then each metabolite's concentrations, by row."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.problem = fit, fit.problem
        self.equation, theta, lower, upper = solver_view(fit)
        lanes = Lanes(self.equation, theta[None], None, lower, upper)
        self.rows, self.lane = single_lane(self.problem, lanes, self.problem.relative)

    def model(self, table: Array) -> Model:
        problem, (rows, lane) = self.problem, jax.tree.map(jnp.asarray, (self.rows, self.lane))
        order, n_rows = problem.order, problem.data.n_rows
        rates, x, known = table[0, order], table[1:, order], problem.concentrations[:, order]
        changes = jnp.log(jnp.where(known > 0, x / np.where(known > 0, known, 1), 1))
        points = rows.points._replace(logs=rows.points.logs.at[: len(x), :n_rows].add(changes))
        target = rows.target.at[:n_rows].set(rates if problem.additive else jnp.log(jnp.abs(rates)))
        if problem.data.sigma is not None and not problem.additive:  # the weights are (rate / sigma)^2
            weights = lane.root_weights.at[:n_rows].multiply(rates / problem.data.rates[order])
            lane = lane._replace(root_weights=weights)
        return Model(rows._replace(points=points, target=target), lane, problem.additive)

    def reported(self, theta: Array) -> Array:
        values, kcat = jnp.exp(theta + self.equation.units), self.fit.scale_k_to_kcat
        if kcat is None:
            return values
        params = dict(zip(self.fit.law.parameter_names, values, strict=True))
        factor = kcat / reference_rate(self.problem, self.fit.law, params)
        return jnp.where(self.equation.is_rate, values * factor, values)

    def __call__(self, table: Array) -> tuple[Array, Array]:
        """The constants, and their Jacobian in the table."""
        model, lane = self.model(table), self.lane
        state = minimise(lambda theta: model.linearise(theta)[0], lane.start, lane.lower, lane.upper, POLISH)
        theta = jnp.where(jnp.isfinite(state.at.cost), state.point, jnp.nan)
        gradient = jax.grad(lambda theta, table: (self.model(table).residuals(theta) ** 2).sum())
        hessian, mixed = jax.jacrev(gradient, argnums=(0, 1))(theta, table)
        free = (lane.lower < theta) & (theta < lane.upper)
        inverse = jnp.linalg.pinv(hessian * free * free[:, None], rtol=_NULL, hermitian=True) * free[:, None]
        return self.reported(theta), -jnp.tensordot(jax.jacfwd(self.reported)(theta) @ inverse, mixed, 1)


def differentiable_fit(fit: Fit) -> Callable[..., dict[str, Array]]:
    """Turn a fit into `refit(rates, concentrations=None)`, which gives `params` for other measurements.

    It works under `jax.grad`, `jacrev`, `jacfwd`, `jit` and `vmap`, and solves in float64 whatever JAX's
    setting. `rates` has an entry for each row of `fit.data`, and `concentrations` maps any of the
    metabolites to such an array. The solver starts from `fit`, and a ligand that is absent stays absent.
    """
    if not isinstance(fit, Fit) or fit.error:
        raise InputError("differentiable_fit takes a Fit that succeeded. For a search, pass result.fit.")
    solve, data = jax.jit(_Refit(fit).__call__), fit.data

    def solved(table: Array) -> tuple[Array, Array]:
        with jax.enable_x64(True):
            values, jacobian = solve(table.astype(np.float64))
            return values.astype(table.dtype), jacobian.astype(table.dtype)

    @jax.custom_jvp
    def constants(table: Array) -> Array:
        return solved(table)[0]

    @constants.defjvp
    def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        values, jacobian = solved(*primals)
        return values, (jacobian * tangents[0]).sum(axis=(1, 2))

    def refit(rates: Any, concentrations: Mapping[str, Any] | None = None) -> dict[str, Array]:
        metabolites, given = data.reaction.metabolites, {} if concentrations is None else concentrations
        for name in (name for name in given if name not in metabolites):
            raise InputError(f"Unknown metabolite {name!r}. {did_you_mean(name, metabolites)}")
        columns = [rates, *(given.get(name, data.concentrations[name]) for name in metabolites)]
        columns = [jnp.asarray(column, dtype=float) for column in columns]
        if {column.shape for column in columns} != {(data.n_rows,)}:
            raise InputError(f"Rates and concentrations need one entry for each of the {data.n_rows} rows.")
        return dict(zip(fit.law.parameter_names, constants(jnp.stack(columns)), strict=True))

    return refit
