"""How precisely, and down to which rate, the next experiment will measure, judged by the data so far."""

import math
from typing import Any, NamedTuple

import numpy as np

from enzymejax.fitting.result import Fit
from enzymejax.laws.rate import Array, Points

_LEAST_NOISE = 1e-3  # so that noise-free data do not make rounding errors look measurable
_USUAL_NOISE = 0.05  # where the data leave no residuals to judge by
_FROM_EQUILIBRIUM = math.log(3)  # nearer than this, a rate hangs on Keq and on pipetting errors


class Assay(NamedTuple):
    """A new rate v has the standard error `error` * |v|^`power`, and can be measured down to `min_rate`.

    `additive` and `relative` are those of the fit.
    """

    error: float
    power: float
    min_rate: float
    additive: bool
    relative: bool

    def sigma(self, rates: Array) -> Array:
        return self.error * abs(rates) ** self.power

    def margins(self, xp: Any, points: Points, rates: Array) -> Array:
        """For each point, how far it is inside what can be measured, as a logarithm. Negative is outside."""
        ahead, behind = points.sides @ points.logs
        one_way = (points.reverse == 0) | ((points.sides @ points.orders).max(axis=0) > 0)
        distance = abs(ahead - behind - xp.log(xp.where(points.reverse == 0, 1, points.reverse)))
        large_enough = xp.log(xp.maximum(abs(rates) / self.min_rate, 1e-30))
        return xp.minimum(large_enough, xp.where(one_way, 1, distance - _FROM_EQUILIBRIUM))


def typical_scale(fit: Fit) -> float:
    """The factor on `fit.predict` that a new group is expected to have."""
    return float(np.median([scale for scale in fit.scales.values() if scale > 0] or [1.0]))


def row_errors(fit: Fit) -> np.ndarray:
    """The standard error of each measured rate: as supplied, unless the residuals scatter more."""
    problem, data = fit.problem, fit.data
    freedom = data.n_rows - fit.rank - problem.relative * data.n_groups
    variance = fit.loss * problem.normaliser() / freedom if freedom > 0 else None
    if data.sigma is not None:
        return data.sigma * math.sqrt(max(variance or 1, 1))
    unit = np.sqrt(np.mean(data.rates**2)) if problem.additive else 1.0
    error = _USUAL_NOISE * unit if variance is None else max(math.sqrt(variance), _LEAST_NOISE * unit)
    return error * (np.ones(data.n_rows) if problem.additive else np.abs(data.rates))


def _slowest(fit: Fit, rows: np.ndarray) -> float:
    """The slowest rate of a typical experiment: the median over the groups, each put on the typical scale.

    The slowest of all would mislead, because a group of slow rates was measured with more enzyme.
    """
    rates = np.abs(fit.predict(fit.data.concentrations)[rows]) * typical_scale(fit)
    slowest = np.full(fit.data.n_groups, np.inf)
    np.minimum.at(slowest, fit.data.groups[rows], rates)
    return float(np.median(slowest[np.isfinite(slowest)]))


def assay_like(fit: Fit, errors: np.ndarray, min_rate: float | None) -> Assay:
    """The assay that gave the fit's data, whose rows have these errors."""
    problem, live = fit.problem, (fit.fitted != 0) & (fit.data.rates != 0)
    rates, errors = np.log(np.abs(fit.data.rates[live])), np.log(errors[live])
    power = float(not problem.additive)
    if fit.data.sigma is not None and np.ptp(rates) > 0.5:
        power = float(np.clip(np.polyfit(rates, errors, 1)[0], 0, 1))
    if min_rate is None:
        min_rate = _slowest(fit, live) / 2
    error = math.exp(np.median(errors - power * rates))
    return Assay(error, power, min_rate, problem.additive, problem.relative)
