"""A fit in the solver's terms, with its noise level and what its design can see."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from enzymejax.errors import InputError
from enzymejax.fitting.batch import Lanes, run_lanes
from enzymejax.fitting.fit import solver_view
from enzymejax.fitting.multistart import gram_rank, ordinary_point
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.fitting.result import Fit
from enzymejax.fitting.solver import EVALUATE, POLISH
from enzymejax.identifiability.quantities import Function, Quantity, list_quantities
from enzymejax.identifiability.settings import ProfileSettings

_LEAST_LOSS = 1e-16  # exact data are given this much noise, which keeps rounding errors below the threshold
_ORDINARY_RANGE = 4.0
_LEAST_MOVE = 1e-5  # along a unit null vector
_MORE_STARTS = 5  # at each end of an interval, if the fit is loose


class NullSpace(NamedTuple):
    """The directions in which theta leaves the fitted rates unchanged, as orthonormal columns."""

    vectors: np.ndarray
    rank: int
    least_eigenvalue: float

    @classmethod
    def of(cls, gram: np.ndarray, free: np.ndarray) -> "NullSpace":
        """From J'J, among the parameters that `free` marks."""
        gram = np.nan_to_num(gram[np.ix_(free, free)], posinf=0, neginf=0)
        rank, (values, vectors) = gram_rank(gram), np.linalg.eigh((gram + gram.T) / 2)
        n_null = len(gram) - rank
        return cls(np.eye(len(free))[:, free] @ vectors[:, :n_null], rank, values[n_null] if rank else 1.0)

    def moves(self, gradients: np.ndarray) -> np.ndarray:
        """Whether a function with this gradient changes along them, by more than their rounding error."""
        tolerance = np.clip(1e-14 / self.least_eigenvalue, _LEAST_MOVE, 1e-2)
        return np.linalg.norm(gradients @ self.vectors, axis=-1) > tolerance * np.linalg.norm(
            gradients, axis=-1
        )


@dataclass(frozen=True, eq=False)
class Study:
    """What the scans and the bootstrap of one fit share.

    Attributes
    ----------
    theta, loss : the optimum. One group of relative rates is treated as absolute, so that its scale, Vmax,
        is a function of theta too; `fit_scales` is then False.
    gram : J'J at the optimum.
    lower, upper : the caller's limits, and else a box so wide that it never makes a profile rise.
    is_limited : which parameters the caller fixed or bounded.
    ordinary : a theta with no constant near zero or infinity.
    generic, null : the point at which the Jacobian's rank shows best, and the null space there.
    """

    fit: Fit
    settings: ProfileSettings
    equation: Equation
    fit_scales: bool
    theta: np.ndarray
    loss: float
    gram: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    is_limited: np.ndarray
    ordinary: np.ndarray
    generic: np.ndarray
    null: NullSpace
    residual_df: int
    quantities: list[Quantity]

    @classmethod
    def of(cls, fit: Fit, settings: ProfileSettings, functions: Mapping[str, Function]) -> "Study":
        problem, data = fit.problem, fit.data
        fit_scales = problem.relative and data.n_groups > 1
        equation, theta, lower, upper = solver_view(fit)
        is_limited = np.isin(fit.law.parameter_names, [*fit.fixed, *fit.bounds])
        shift = 0 if fit_scales or not problem.relative else _scale_shift(fit, equation, theta)
        theta, lower, upper = theta + shift, lower + shift, upper + shift
        limits = fit.bounds | {name: (value, value) for name, value in fit.fixed.items()}
        low, high = np.array([limits.get(name, (0, math.inf)) for name in fit.law.parameter_names]).T
        lower, upper = (
            lower - 2 * equation.bound * (low == 0),
            upper + 2 * equation.bound * (high == math.inf),
        )
        theta, free = theta.clip(lower, upper), lower < upper

        ordinary = ordinary_point(equation)
        if fit_scales:
            ordinary = ordinary + equation.is_rate * np.median((theta - ordinary)[equation.is_rate])
        else:
            ordinary = ordinary + _scale_shift(fit, equation, ordinary)
        random = np.random.default_rng(0).normal(size=(3 * len(theta) + 24, len(theta)))
        points = np.vstack([theta, ordinary, _towards(ordinary, theta), ordinary + random[:3]])
        lanes = Lanes(equation, points, lower=points, upper=points)
        (seen,) = run_lanes(problem, [lanes], EVALUATE, fit_scales=fit_scales)
        if not np.isfinite(seen.loss[0]):
            raise InputError("These constants give no finite cost on the data. Fit the mechanism again.")
        nulls = [NullSpace.of(gram, free) for gram in seen.gram[1:]]
        best = max(range(len(nulls)), key=lambda at: nulls[at][1:])

        n_scales = len(np.unique(data.groups[fit.fitted != 0])) if fit_scales else 0
        residual_df = data.n_rows - nulls[best].rank - n_scales
        if residual_df < 1 and data.sigma is None:
            raise InputError(
                f"The {data.n_rows} rows are all used up by the constants and scales, so the noise cannot be "
                "estimated. Add rows, or give their errors with sigma=."
            )
        # Probes lie close to the optimum, far from it, and around the ordinary point.
        probes = np.where(free, [theta + 0.3 * random, theta + 3 * random, ordinary + 2 * random], theta)
        probes = np.vstack([theta, *(part[at::3] for at, part in enumerate(probes))])
        quantities = [quantity.simplified(probes) for quantity in list_quantities(fit, equation, functions)]
        return cls(
            *(fit, settings, equation, fit_scales, theta, float(seen.loss[0]), seen.gram[0], lower, upper),
            *(is_limited, ordinary, points[1 + best], nulls[best], residual_df, quantities),
        )

    @property
    def problem(self) -> Problem:
        return self.fit.problem

    @property
    def free(self) -> np.ndarray:
        return self.lower < self.upper

    @property
    def noise_sd(self) -> float | None:
        """The noise that the residuals show; None with supplied errors."""
        if self.fit.data.sigma is not None:
            return None
        return math.sqrt(max(self.loss, _LEAST_LOSS) * self.problem.normaliser() / self.residual_df)

    @property
    def cost_per_loss(self) -> float:
        """Turns the solver's loss into half the sum of squared, standardised residuals."""
        return self.problem.normaliser() / 2 / (self.noise_sd or 1) ** 2

    @property
    def rise(self) -> float:
        """The rise in loss that ends an interval."""
        return self.settings.rise(None if self.noise_sd is None else self.residual_df) / self.cost_per_loss

    @property
    def is_loose(self) -> bool:
        """Whether the constants can move by a factor of e, other than in scale, and still fit well.

        The region below the threshold is then far from an ellipsoid, and can have several arms.
        """
        curvatures = np.linalg.eigvalsh(self.gram[np.ix_(self.free, self.free)])
        return bool((curvatures < self.rise).sum() > self.fit_scales)

    def is_better(self, loss: float, rise: float) -> bool:
        """Whether `loss` is so far below the optimum's that the ends of intervals would move."""
        return loss < self.loss - 2e-4 * rise

    def is_on_limit(self, theta: np.ndarray) -> bool:
        """Whether a parameter sits on a bound that the caller gave it."""
        gaps = np.minimum(theta - self.lower, self.upper - theta)
        return bool((gaps[self.is_limited & self.free] < 1e-6).any())

    def refitted(self, starts: np.ndarray) -> "Study":
        """The study at the best optimum that `starts` lead to; this one if that is no better."""
        lanes = Lanes(self.equation, starts, lower=self.lower, upper=self.upper)
        (found,) = run_lanes(self.problem, [lanes], POLISH, fit_scales=self.fit_scales)
        best, fit = found.loss.argmin(), self.fit
        if not self.is_better(found.loss[best], self.rise):
            return self
        values = self.quantities[0].turnovers.params(found.theta[[best]])[0]
        params = fit.within_limits(dict(zip(fit.law.parameter_names, values.tolist(), strict=True)))
        loss = float(found.loss[best])
        fit = replace(fit, params=params, loss=loss, converged=bool(found.converged[best]))
        margin = self.equation.bound * ~self.is_limited
        lower, upper = (
            np.minimum(self.lower, found.theta[best] - margin),
            np.maximum(self.upper, found.theta[best] + margin),
        )
        theta, gram = found.theta[best], found.gram[best]
        return replace(self, fit=fit, theta=theta, loss=loss, gram=gram, lower=lower, upper=upper)

    def other_starts(self, theta: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Starts from which a fit that ended at `theta` may reach another valley."""
        tamed = _towards(self.ordinary, theta)
        noise = generator.normal(0, 2, (2 + _MORE_STARTS * self.is_loose, len(theta)))
        noise *= self.equation.terms.slopes.any(axis=0)
        return np.vstack([tamed, tamed + noise[0], self.ordinary + noise[1:]])

    def compensators(self, quantity: Quantity) -> tuple[str, ...] | None:
        """The parameters that make up for a change in `quantity`; None if the Jacobian determines it."""
        gradient = quantity.gradient(self.generic) * self.free
        if not self.null.moves(gradient):
            return None
        parameters = self.quantities[: len(self.theta)]
        moves = np.array([parameter.gradient(self.generic) for parameter in parameters]) @ self.null.vectors
        # The smallest change in the reported parameters that moves the quantity and no rate.
        change = np.abs(np.linalg.pinv(moves, rtol=1e-4).T @ (gradient @ self.null.vectors))
        moved = zip(parameters, change > 1e-3 * change.max(), strict=True)
        return tuple(
            parameter.name for parameter, has_moved in moved if has_moved and parameter is not quantity
        )


def _towards(ordinary: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return theta.clip(ordinary - _ORDINARY_RANGE, ordinary + _ORDINARY_RANGE)


def _scale_shift(fit: Fit, equation: Equation, theta: np.ndarray) -> np.ndarray:
    """What to add to theta to put its rates on the scale of the measured ones."""
    params = dict(zip(fit.law.parameter_names, np.exp(theta + equation.units), strict=True))
    scale = fit.problem.scales(fit.law(params, fit.data.concentrations))[0]
    return equation.is_rate * math.log(scale if 0 < scale < math.inf else 1)
