"""What the present data say about a law, and what they would say with the new points added."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from enzymejax.data.dataset import Dataset
from enzymejax.fitting.batch import Lanes, run_lanes
from enzymejax.fitting.fit import solver_view
from enzymejax.fitting.multistart import ordinary_point, random_starts
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.fitting.result import Fit, reference_rate, reported_params
from enzymejax.fitting.solver import Stopping
from enzymejax.planning.assay import Assay, assay_like, row_errors, typical_scale
from enzymejax.planning.local import LocalLaw, evaluate, local_laws, one_of, points_at

VAGUE = 10.0  # the standard deviation of ln(constant) that stands for knowing nothing
LOOSE = 2.0  # a constant with a larger standard error of its logarithm is not determined
_WIDTHS = (3.0, 6.0, 12.0)  # how far, in the logarithm, a loose constant may lie from an ordinary value
_RANDOM_STARTS = 4
_STOPPING = Stopping(tolerance=1e-8, max_iterations=150, initial_damping=1e-3)


class Refit(NamedTuple):
    """A law fitted to old and new rows: its constants, the new group's scale, and the rise in chi-squared."""

    fit: Fit
    scale: float
    misfit: float


@dataclass(frozen=True)
class Evidence:
    """The measured rows, each with its standard error, and the assay that will measure the new ones."""

    problem: Problem
    assay: Assay
    seed: int

    @classmethod
    def of(cls, winner: Fit, min_rate: float | None, seed: int) -> "Evidence":
        """Judge the noise by the winner's residuals."""
        errors = row_errors(winner)
        problem = replace(winner.problem, data=replace(winner.data, sigma=errors))
        return cls(problem, assay_like(winner, errors, min_rate), seed)

    def chi_squared(self, fit: Fit) -> float:
        return float(self.problem.precision @ fit.residuals**2)

    def information(self, law: LocalLaw) -> np.ndarray:
        """X'X of the measured rows, with their groups' scales projected out.

        X has the standardised residuals in its last column. Before them come their derivatives in
        ln(parameter), and a column of zeros for the scale of the new group.
        """
        problem = self.problem
        rates, slopes = evaluate(law, points_at(problem.data.reaction, problem.concentrations))
        scales = problem.scales(rates) if problem.relative else 1.0
        weights = np.sqrt(problem.precision)
        per_rate = weights * (scales if problem.additive else 1 / rates)
        columns, along = per_rate[:, None] * slopes, per_rate * rates
        if problem.relative:
            groups = problem.scale_groups
            overlap = np.zeros((problem.data.n_groups, columns.shape[1]))
            np.add.at(overlap, groups, along[:, None] * columns)
            size = np.bincount(groups, along**2)[:, None]
            columns -= along[:, None] * (overlap / np.where(size > 0, size, 1))[groups]
        columns = np.column_stack([columns, 0 * along, weights * problem.residuals(rates * scales)])
        return columns.T @ columns

    def loose(self, fit: Fit) -> list[str]:
        """The parameters that the measured rows leave undetermined."""
        size = fit.law.n_params
        gram = self.information(one_of(local_laws([fit], [1.0]), 0))[:size, :size]
        covariance = np.linalg.inv(gram + np.eye(size) / VAGUE**2)
        return [name for name, row in constant_gradients(fit).items() if row @ covariance @ row > LOOSE**2]

    def plausible(self, fit: Fit, allowed: np.ndarray) -> Fit:
        """The fit with its undetermined constants at values that matter among the `allowed` points.

        A solver leaves such a constant where it started, or near zero or infinity. A design for that
        value would be a design for an accident. The result fits within one unit of chi-squared.
        """
        loose = np.isin(fit.law.parameter_names, self.loose(fit))
        if not loose.any():
            return fit
        equation, theta, lower, upper = solver_view(replace(fit, problem=self.problem))
        ordinary = np.clip(self._ordinary(fit, allowed) - equation.units, lower, upper)
        batch = [
            Lanes(
                equation,
                np.where(loose, [ordinary, np.clip(theta, ordinary - width, ordinary + width)], theta),
                lower=np.where(loose, np.maximum(lower, ordinary - width), lower),
                upper=np.where(loose, np.minimum(upper, ordinary + width), upper),
            )
            for width in _WIDTHS
        ]
        enough = (self.chi_squared(fit) + 1) / self.problem.normaliser()
        for outcome in run_lanes(self.problem, batch, _STOPPING, fit_scales=self.problem.relative):
            for found in outcome.theta[outcome.loss <= enough]:
                return _moved(fit, self.problem, equation, found)
        return fit

    def _ordinary(self, fit: Fit, allowed: np.ndarray) -> np.ndarray:
        """ln(parameters) at which the law's terms are comparable at the `allowed` points."""
        law, measured = fit.law, fit.data.concentrations
        there = Problem(self._new_rows(allowed, np.ones(allowed.shape[1])))
        equation = there.equation(fit.mechanism, complete=True)
        theta = ordinary_point(equation) + equation.units
        rates = law(dict(zip(law.parameter_names, np.exp(theta), strict=True)), measured)
        live = rates != 0
        return theta + equation.is_rate * np.log(np.median(fit.predict(measured)[live] / rates[live]))

    def _new_rows(self, points: np.ndarray, rates: np.ndarray) -> Dataset:
        reaction, zeros = self.problem.data.reaction, np.zeros(len(rates), int)
        return Dataset(
            reaction=reaction,
            concentrations=dict(zip(reaction.metabolites, points, strict=True)),
            rates=rates,
            groups=zeros,
            group_names=(new_group_name(self.problem.data),),
            rows=zeros,
        )

    def extended(self, truth: Fit, points: np.ndarray) -> Problem:
        """The problem with the truth's rates at `points` added, as a group of their own."""
        old = self.problem.data
        rates = truth.predict(dict(zip(old.reaction.metabolites, points, strict=True))) * typical_scale(truth)
        new = self._new_rows(points, rates)
        assert old.sigma is not None
        both = replace(
            old,
            concentrations={
                name: np.append(x, new.concentrations[name]) for name, x in old.concentrations.items()
            },
            rates=np.append(old.rates, rates),
            groups=np.append(old.groups, new.groups + old.n_groups),
            group_names=old.group_names + new.group_names,
            rows=np.append(old.rows, new.rows),
            sigma=np.append(old.sigma, self.assay.sigma(rates)),
        )
        return replace(self.problem, data=both)

    def refit(self, truth: Fit, fits: Sequence[Fit], points: np.ndarray) -> list[Refit]:
        """Let each of `fits` do its best on the measured rows and on the truth's rates at `points`."""
        problem, batch = self.extended(truth, points), []
        for fit in fits:
            equation, theta, lower, upper = solver_view(replace(fit, problem=problem))
            starts = np.vstack([theta, theta + random_starts(equation, _RANDOM_STARTS, self.seed)])
            batch.append(Lanes(equation, np.clip(starts, lower, upper), lower=lower, upper=upper))
        outcomes, refits = run_lanes(problem, batch, _STOPPING, fit_scales=problem.relative), []
        for fit, lanes, outcome in zip(fits, batch, outcomes, strict=True):
            chi_squared = outcome.loss * problem.normaliser()
            best = int(np.argmax(chi_squared <= chi_squared.min() + 1e-3))  # its own start, if no worse
            moved = _moved(fit, problem, lanes.equation, outcome.theta[best])
            scale = replace(moved, problem=problem).scales[new_group_name(self.problem.data)]
            misfit = max(float(chi_squared[best]) - self.chi_squared(fit), 0.0)
            refits.append(Refit(moved, scale or typical_scale(moved), misfit))
        return refits


def constant_gradients(fit: Fit) -> dict[str, np.ndarray]:
    """The gradient of ln(constant) in ln(parameters). With relative rates, rate constants are over kcat."""
    law, step = fit.law, 1e-4
    gradients = np.diag([float(name not in fit.fixed) for name in law.parameter_names])
    if fit.problem.relative:

        def log_kcat(name: str, by: float) -> float:
            moved = fit.params | {name: fit.params[name] * math.exp(by)}
            return math.log(reference_rate(fit.problem, law, moved))

        of_kcat = [
            (log_kcat(name, step) - log_kcat(name, -step)) / (2 * step) for name in law.parameter_names
        ]
        gradients -= np.outer([constant.is_rate for constant in law.parameters.values()], of_kcat @ gradients)
    return {
        name: row for name, row in zip(law.parameter_names, gradients, strict=True) if abs(row).max() > 1e-6
    }


def _moved(fit: Fit, problem: Problem, equation: Equation, theta: np.ndarray) -> Fit:
    """The fit with the constants of a solver's `theta`."""
    if problem.relative:
        return replace(fit, params=reported_params(problem, fit.law, equation, theta, fit.scale_k_to_kcat))
    values = np.exp(theta + equation.units).tolist()
    return replace(fit, params=dict(zip(fit.law.parameter_names, values, strict=True)))


def new_group_name(data: Dataset) -> str:
    """A name that no group of the data has."""
    taken = {*data.group_names, *(record.group for record in data.set_aside)}
    names = ("suggested" + f" {number}" * (number > 1) for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
