"""Differences between experiments: a test for them, and intervals that allow for them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from enzymejax.fitting.batch import Lanes, run_lanes
from enzymejax.fitting.solver import EVALUATE, Stopping
from enzymejax.fitting.workers import Workers
from enzymejax.identifiability.findings import BootstrapInterval, GroupTest
from enzymejax.identifiability.holds import DECADE, Hold
from enzymejax.identifiability.study import NullSpace, Study

_REFIT = Stopping(tolerance=1e-7, max_iterations=200, initial_damping=1e-4)
_RUNAWAY = 4 * DECADE  # an end this far from the fitted value is on its way to zero or infinity
_STEP = 1e-5


def _jacobian(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """The standardised residuals and their Jacobian, with each group's scale at its best."""
    fit, problem = study.fit, study.problem

    def residuals(changes: dict[str, float]) -> np.ndarray:
        rates = fit.law(fit.params | changes, fit.data.concentrations)
        fitted = rates * problem.scales(rates) if problem.relative else rates
        return problem.residuals(fitted) * np.sqrt(problem.precision)

    at_optimum = residuals({})
    moved = [
        residuals({name: x * math.exp(_STEP)}) for name, x in fit.params.items() if name not in fit.fixed
    ]
    return at_optimum, (np.reshape(moved, (-1, len(at_optimum))) - at_optimum).T / _STEP


def compare_groups(study: Study) -> GroupTest | None:
    """Test whether the residuals of each group pull the constants further than independent noise would.

    With Q an orthonormal basis of the Jacobian's columns, the statistic is the sum over groups of
    |Q_g' r_g|^2, divided by the noise variance. That is the trace of the cluster-robust covariance over the
    ordinary one. Its mean and variance under independent Gaussian noise are known exactly, as for the
    Durbin-Watson statistic, and a scaled chi-squared with those moments gives the p-value.
    """
    data, df = study.fit.data, study.residual_df
    if data.n_groups < 2 or df < 2 or not study.free.any():
        return None
    residuals, jacobian = _jacobian(study)
    basis, sizes, _ = np.linalg.svd(jacobian, full_matrices=False)
    basis = basis[:, : min(study.null.rank, (sizes > 1e-4 * sizes.max()).sum())]
    residuals = residuals - basis @ (residuals @ basis)  # a pull against a bound is common to all groups
    members = np.split(np.argsort(data.groups, kind="stable"), np.cumsum(np.bincount(data.groups))[:-1])
    shares = np.array([basis[rows].T @ basis[rows] for rows in members])
    squares = shares @ shares
    first = np.einsum("gii->", shares - squares)
    second = np.einsum("gii->", squares - 2 * squares @ shares) + (squares.sum(axis=0) ** 2).sum()
    variance = 2 * (df * second - first**2) / (df + 2)
    if min(first, variance) < 1e-6 or study.loss < 1e-16:
        return None
    pull = (
        sum(((residuals[rows] @ basis[rows]) ** 2).sum() for rows in members) * df / (residuals @ residuals)
    )
    return GroupTest(float(pull / first), float(chdtrc(2 * first**2 / variance, 2 * first * pull / variance)))


def _resample(shared: tuple[Sequence[Hold], np.ndarray, int], replicates: Sequence[int]) -> np.ndarray:
    """Replicates x quantities: each coordinate, or NaN where the groups that were drawn cannot see it."""
    holds, gradients, seed = shared
    study = holds[0].study
    problem, n_groups = study.problem, study.fit.data.n_groups
    draws = (
        np.random.default_rng([seed, replicate]).integers(n_groups, size=n_groups) for replicate in replicates
    )
    weights = np.array(
        [problem.root_weights(np.bincount(drawn, minlength=n_groups)[problem.data.groups]) for drawn in draws]
    )
    starts, generic = (np.tile(theta, (len(weights), 1)) for theta in (study.theta, study.generic))
    lanes = Lanes(study.equation, starts, weights, study.lower, study.upper)
    (found,) = run_lanes(problem, [lanes], _REFIT, fit_scales=study.fit_scales)
    lanes = Lanes(study.equation, generic, weights, generic, generic)
    (seen,) = run_lanes(problem, [lanes], EVALUATE, fit_scales=study.fit_scales)
    blind = np.array([NullSpace.of(gram, study.free).moves(gradients) for gram in seen.gram])
    coordinates = np.array([hold.quantity.coordinates(found.theta) for hold in holds]).T
    return np.where(blind | ~np.isfinite(found.loss)[:, None], np.nan, coordinates)


def bootstrap_intervals(
    holds: Sequence[Hold], count: int, seed: int, workers: Workers
) -> dict[str, BootstrapInterval]:
    """Refit one study to `count` resamples of its groups, drawn with replacement.

    Percentile intervals from few groups are too narrow, by the factor that turns the normal quantile into
    Student's and a variance over n into one over n - 1. They are stretched by that factor. A resample that
    cannot see a quantity counts against both ends.
    """
    if not holds:
        return {}
    study = holds[0].study
    n_groups, level = study.fit.data.n_groups, (1 + study.settings.alpha) / 2
    gradients = np.array([hold.quantity.gradient(study.generic) * study.free for hold in holds])
    chunks = workers.chunks(range(count), 2)
    samples = np.vstack(list(workers.solve(_resample, (holds, gradients, seed), chunks)))
    # The quantile that the profiles use, so that simultaneous intervals are widened as well.
    quantile = math.sqrt(2 * study.settings.rise(n_groups - 1))
    stretch = math.sqrt(n_groups / (n_groups - 1)) * quantile / ndtri(level)

    def end(hold: Hold, moves: np.ndarray, sign: int) -> float | None:
        reach = np.quantile(np.nan_to_num(sign * moves, nan=np.inf, posinf=np.inf), level, method="higher")
        coordinate = np.clip(hold.optimum.coordinate + sign * stretch * max(reach, 0), *hold.limits)
        return (
            float(hold.quantity.values(coordinate))
            if reach < _RUNAWAY and coordinate not in hold.limits
            else None
        )

    intervals = {}
    for hold, column in zip(holds, samples.T, strict=True):
        moves = column - hold.optimum.coordinate
        intervals[hold.quantity.name] = BootstrapInterval(
            end(hold, moves, -1), end(hold, moves, 1), float(np.isnan(moves).mean())
        )
    return intervals
