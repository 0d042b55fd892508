"""Fit given mechanisms."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enzymejax.data.dataset import Dataset
from enzymejax.data.read import as_dataset
from enzymejax.errors import InputError, require_count, require_number
from enzymejax.fitting.external import external_optimum
from enzymejax.fitting.multistart import THOROUGH, Effort, Optimum, Task, find_optima, jacobian_ranks
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.fitting.result import Fit, reported_params
from enzymejax.fitting.workers import Workers
from enzymejax.laws.law import RateLaw, rate_law, underived_law
from enzymejax.model.mechanism import Mechanism
from enzymejax.model.reaction import Reaction

MAX_STARTS = 10_000
NO_FINITE_LOSS = "No start gave a finite loss: the law is zero or unbounded on a row that has a rate."


class FitSetup(NamedTuple):
    """What the fits of one call share."""

    problem: Problem
    scale_k_to_kcat: float | None
    seed: int
    effort: Effort = THOROUGH

    @classmethod
    def of(
        cls,
        reaction: Reaction,
        data: Dataset | pd.DataFrame,
        noise: str,
        scale_k_to_kcat: float | None,
        seed: int,
        n_starts: int | None = None,
    ) -> "FitSetup":
        """Check the arguments that every kind of fit takes."""
        if scale_k_to_kcat is not None:
            scale_k_to_kcat = require_number("scale_k_to_kcat", scale_k_to_kcat, above=0)
        effort = THOROUGH
        if n_starts is not None:
            n_starts = require_count("n_starts", n_starts, 1, MAX_STARTS)
            effort = effort._replace(first=n_starts, most=n_starts)
        problem = Problem.of(as_dataset(data, reaction), noise, scale_k_to_kcat is not None)
        return cls(problem, scale_k_to_kcat, require_count("seed", seed, 0), effort)


def _failed(setup: FitSetup, law: RateLaw, error: str) -> Fit:
    return Fit(law, {}, math.inf, False, setup.problem, setup.scale_k_to_kcat, 0, error=error)


def as_fit(setup: FitSetup, law: RateLaw, equation: Equation, optimum: Optimum, rank: int) -> Fit:
    """Report an optimum that was found with the groups' scales free."""
    if not math.isfinite(optimum.loss):
        return _failed(setup, law, NO_FINITE_LOSS)
    params = reported_params(setup.problem, law, equation, optimum.theta, setup.scale_k_to_kcat)
    return Fit(law, params, optimum.loss, optimum.converged, setup.problem, setup.scale_k_to_kcat, rank)


def _solve(setup: FitSetup, equations: Sequence[Equation]) -> list[tuple[Optimum, int]]:
    optima = find_optima(setup.problem, [Task(equation) for equation in equations], setup.effort, setup.seed)
    return list(zip(optima, jacobian_ranks(setup.problem, equations, optima), strict=True))


def _fit_chunk(setup: FitSetup, laws: Sequence[RateLaw]) -> list[Fit]:
    equations: dict[int, Equation] = {}
    fits: dict[int, Fit] = {}
    for index, law in enumerate(laws):
        try:
            equations[index] = setup.problem.equation(law.mechanism)
        except InputError as error:
            fits[index] = _failed(setup, law, str(error))
    for (index, equation), solved in zip(
        equations.items(), _solve(setup, list(equations.values())), strict=True
    ):
        fits[index] = as_fit(setup, laws[index], equation, *solved)
    return [fits[index] for index in range(len(laws))]


def fit_rate_equations(
    reaction: Reaction,
    mechanisms: Iterable[Mechanism | str],
    data: Dataset | pd.DataFrame,
    *,
    scale_k_to_kcat: float | None = 1.0,
    noise: str = "log",
    seed: int = 0,
    n_starts: int | None = None,
) -> list[Fit]:
    """Fit many mechanisms in one batch. Each gets the fit that `fit_rate_equation` would give it.

    A mechanism that cannot be derived or fitted does not stop the others: its `Fit` has an infinite
    `loss` and an `error`.
    """
    setup = FitSetup.of(reaction, data, noise, scale_k_to_kcat, seed, n_starts)
    if isinstance(mechanisms, Mechanism | str):
        raise InputError("fit_rate_equations takes a list of mechanisms. For one, call fit_rate_equation.")
    laws = [underived_law(reaction, mechanism) for mechanism in mechanisms]
    workers = Workers()
    chunks = workers.chunks(laws, 2 * setup.effort.first)
    return [fit for chunk in workers.solve(_fit_chunk, setup, chunks) for fit in chunk]


def fit_rate_equation(
    reaction: Reaction,
    mechanism: Mechanism | str,
    data: Dataset | pd.DataFrame,
    *,
    scale_k_to_kcat: float | None = 1.0,
    noise: str = "log",
    seed: int = 0,
    n_starts: int | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, Sequence[float | None]] | None = None,
    optimizer: Any = None,
) -> Fit:
    """Fit one mechanism.

    Parameters
    ----------
    scale_k_to_kcat
        A number for relative rates: each group gets its own scale, and rate constants are reported so
        that kcat is this number. `None` for absolute rates.
    noise
        `"log"` fits ln(predicted / measured). `"additive"` is plain least squares on the rates. Either
        is weighted by the data's errors, if it has any.
    n_starts
        The number of random starts. By default they are added until three agree on the best loss.
    fixed, bounds
        Values, and (lower, upper) pairs, by parameter name and in the data's units. `None` leaves a side
        open. Rate constants can be held or bounded only with absolute rates.
    optimizer
        An Optax optimiser or a JAXopt least-squares solver, to check a fit. It gets `n_starts` random
        starts, 8 by default, and never the built-in solver's optimum.
    """
    law = rate_law(reaction, mechanism)
    setup = FitSetup.of(reaction, data, noise, scale_k_to_kcat, seed, n_starts)
    held, limits = _checked_limits(setup, law, fixed or {}, bounds or {})
    (fit,) = _fit_chunk(setup, [law])
    if fit.error:
        raise InputError(fit.error)
    if held or limits or optimizer is not None:
        return _refitted(setup, replace(fit, fixed=held, bounds=limits), optimizer, n_starts)
    return fit


def _checked_limits(
    setup: FitSetup, law: RateLaw, fixed: Mapping[str, Any], bounds: Mapping[str, Any]
) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
    law.require_parameters([*fixed, *bounds])
    for name in (*fixed, *bounds):
        if name in fixed and name in bounds:
            raise InputError(f"{name} is both fixed and bounded. Keep one.")
        if setup.problem.relative and law.parameters[name].is_rate:
            raise InputError(
                f"{name} is a rate constant, which relative rates cannot set. Use scale_k_to_kcat=None."
            )
    limits = {}
    for name, pair in bounds.items():
        if isinstance(pair, str) or not isinstance(pair, Iterable) or len(pair := tuple(pair)) != 2:
            raise InputError(f"The bounds of {name} are a pair (lower, upper), not {pair!r}.")
        low, high = 0.0 if pair[0] is None else pair[0], math.inf if pair[1] is None else pair[1]
        if not (isinstance(low, Real) and isinstance(high, Real) and 0 <= float(low) < float(high)):
            raise InputError(f"The bounds of {name} need 0 <= lower < upper, not {pair!r}.")
        limits[name] = float(low), float(high)
    return {name: require_number(name, value, above=0) for name, value in fixed.items()}, limits


def solver_view(fit: Fit, *, complete: bool = False) -> tuple[Equation, np.ndarray, np.ndarray, np.ndarray]:
    """A fit in the solver's terms: its equation, theta, and theta's lower and upper bounds.

    The box of the rate constants is centred on their fitted range. The caller's own limits replace it.
    """
    equation = fit.problem.equation(fit.mechanism, complete=complete)
    theta = fit.law.log_parameters(fit.params) - equation.units
    rates = theta[equation.is_rate]
    centre = equation.is_rate * (rates.min() + rates.max()) / 2
    lower, upper = np.minimum(centre - equation.bound, theta), np.maximum(centre + equation.bound, theta)
    for name, (low, high) in (
        fit.bounds | {name: (value, value) for name, value in fit.fixed.items()}
    ).items():
        at = fit.law.parameter_names.index(name)
        low, high = (math.log(value) - equation.units[at] if value else -math.inf for value in (low, high))
        lower[at] = low if low > -math.inf else min(lower[at], high - 1)
        upper[at] = high if high < math.inf else max(upper[at], low + 1)
    return equation, theta, lower, upper


def _refitted(setup: FitSetup, free: Fit, optimizer: Any, n_starts: int | None) -> Fit:
    """Fit again within the caller's limits or with their optimiser, around the free fit's rate scale."""
    problem, law = setup.problem, free.law
    equation, theta, lower, upper = solver_view(free)
    centre = equation.is_rate * np.median(theta[equation.is_rate])
    task = Task(equation, hints=[theta], centre=centre, lower=lower, upper=upper)
    if optimizer is None:
        (optimum,) = find_optima(problem, [task], setup.effort, setup.seed, fit_scales=problem.relative)
    else:
        optimum = external_optimum(problem, task, optimizer, n_starts, setup.seed)
    if problem.relative:
        params = reported_params(problem, law, equation, optimum.theta, setup.scale_k_to_kcat)
    else:
        params = dict(zip(law.parameter_names, np.exp(optimum.theta + equation.units).tolist(), strict=True))
    return replace(free, params=free.within_limits(params), loss=optimum.loss, converged=optimum.converged)
