"""Fits with one quantity held, as lanes of the batched solver.

A quantity that is linear in theta becomes one of the solver's coordinates by a change of basis, and equal
bounds hold it. That needs no program but the fit's own. Any other quantity takes a pin.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from enzymejax.fitting.batch import Lanes, run_lanes
from enzymejax.fitting.kernel import Pin
from enzymejax.fitting.problem import Equation
from enzymejax.fitting.solver import Stopping
from enzymejax.identifiability.pins import pins_for
from enzymejax.identifiability.profile import Identifiability
from enzymejax.identifiability.quantities import Quantity
from enzymejax.identifiability.study import Study

DECADE = math.log(10)
STIFFNESS = 25.0  # missing a target by `Request.scale` costs this many rises
_REACH, _LEAST_REACH = 8 * DECADE, 2 * DECADE  # beyond the ordinary value, and beyond the fitted one


class Request(NamedTuple):
    """Fits from each row of `starts`, with the coordinate held at `target`. `rough` ones start far away."""

    starts: np.ndarray
    target: float
    scale: float
    rough: bool = False


class Point(NamedTuple):
    """One such fit. A pinned coordinate falls a little short of the target."""

    coordinate: float
    loss: float
    theta: np.ndarray
    converged: bool = True
    target: float = math.nan
    scale: float = math.nan


@dataclass(frozen=True, eq=False)
class Hold:
    """How one quantity of a study is held.

    Attributes
    ----------
    limits : the range of the coordinate that is scanned.
    constant : why it cannot move at all, if so.
    pivot, basis : the solver's coordinate that stands for it; theta is `basis` @ those coordinates.
    frozen : whether the other parameters stay at the optimum.
    """

    study: Study
    quantity: Quantity
    optimum: Point
    rise: float
    limits: tuple[float, float]
    equation: Equation
    lower: np.ndarray
    upper: np.ndarray
    frozen: bool
    constant: Identifiability | None = None
    pivot: int | None = None
    basis: np.ndarray | None = None
    pin: Pin | None = None
    pin_args: np.ndarray | None = None

    @property
    def fit_scales(self) -> bool:
        return self.study.problem.relative if self.frozen else self.study.fit_scales

    def weight(self, scale: float) -> float:
        return math.sqrt(STIFFNESS * self.rise) / scale

    def stopping(self, rough: bool) -> Stopping:
        """In powers of ten, so that the lanes of similar fits run together."""

        def rounded(value: float) -> float:
            return 10.0 ** math.floor(math.log10(value))

        share = min(1.0, self.rise / max(self.study.loss, self.rise))
        if rough:
            return Stopping(rounded(1e-2 * share), 40, 1e-2)
        usual = Stopping(rounded(1e-5 * share), 100, rounded(min(1e-4, 0.1 * self.rise)))
        return usual._replace(**self.study.settings.optimizer_kwargs)

    def lanes(self, request: Request) -> Lanes:
        starts = request.starts.clip(self.lower, self.upper)
        if self.pin_args is not None:
            arguments = np.concatenate([[request.target, self.weight(request.scale)], self.pin_args])
            return Lanes(self.equation, starts, None, self.lower, self.upper, arguments)
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[self.pivot] = upper[self.pivot] = starts[:, self.pivot] = request.target - self.quantity.offset
        return Lanes(self.equation, starts, None, lower, upper)

    def points(
        self, request: Request, thetas: np.ndarray, losses: np.ndarray, converged: np.ndarray
    ) -> list[Point]:
        """What the solver found for `lanes(request)`."""
        if self.basis is None:
            coordinates = self.quantity.coordinates(thetas)
        else:
            thetas, coordinates = thetas @ self.basis.T, np.full(len(thetas), request.target)
        usable = np.isfinite(coordinates) & np.isfinite(losses)
        found = (
            np.where(usable, coordinates, request.target),
            np.where(usable, losses, np.inf),
            thetas,
            converged & usable,
        )
        return [Point(*point, request.target, request.scale) for point in zip(*found, strict=True)]  # type: ignore[call-arg]


def make_holds(study: Study, quantities: Sequence[Quantity]) -> list[Hold]:
    holds = [_hold(study, quantity) for quantity in quantities]
    pinned = [at for at, hold in enumerate(holds) if hold.pivot is None and not hold.constant]
    pins = pins_for([holds[at].quantity for at in pinned], study.quantities)
    for at, (pin, arguments) in zip(pinned, pins, strict=True):
        holds[at] = replace(holds[at], pin=pin, pin_args=arguments)
    return holds


def _hold(study: Study, quantity: Quantity) -> Hold:
    theta, equation, slopes = study.theta, study.equation, quantity.slopes
    frozen = quantity.index is not None and not study.settings.reoptimize
    movable = study.free & ((np.arange(len(theta)) == quantity.index) | (not frozen))
    lower, upper = np.where(movable, study.lower, theta), np.where(movable, study.upper, theta)
    fitted, ordinary = quantity.coordinates(np.array([theta, study.ordinary]))
    reach = _REACH * (2 if (equation.bound[slopes != 0] > equation.bound.min()).any() else 1)
    limits = (
        np.fmin(ordinary - reach, fitted - _LEAST_REACH),
        np.fmax(ordinary + reach, fitted + _LEAST_REACH),
    )
    hold = Hold(
        study, quantity, Point(fitted, study.loss, theta), study.rise, limits, equation, lower, upper, frozen
    )
    if not quantity.is_linear:
        return hold

    involved = movable & (slopes != 0)
    if not involved.any():
        is_kcat = math.isclose(fitted, quantity.turnovers.log_kcat or 0, abs_tol=1e-8)
        by_convention = quantity.per_kcat and (is_kcat or not study.fit.fixed)
        constant = Identifiability.CONVENTION if by_convention else Identifiability.FIXED
        return replace(hold, constant=constant, limits=(fitted, fitted))
    # The pivot loses its own bounds, so it must be a parameter that the caller left alone, or the only one.
    candidates = involved & ~study.is_limited
    if not candidates.any():
        extremes = np.sort([slopes * lower, slopes * upper], axis=0).sum(axis=1) + quantity.offset
        hold = replace(hold, limits=(max(extremes[0], limits[0]), min(extremes[1], limits[1])))
        if involved.sum() > 1:
            return hold
        candidates = involved
    pivot = int((np.abs(slopes) * candidates).argmax())
    basis = np.eye(len(theta))
    basis[pivot] = -slopes / slopes[pivot]
    basis[pivot, pivot] = 1 / slopes[pivot]
    terms = equation.terms._replace(slopes=equation.terms.slopes @ basis)
    return replace(hold, pivot=pivot, basis=basis, equation=equation._replace(terms=terms))


def solve_requests(requests: Sequence[tuple[Hold, Request]]) -> list[list[Point]]:
    """Answer requests, in as few batches as their data and programs allow."""
    batches: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for at, (hold, request) in enumerate(requests):
        batches[hold.study.problem, hold.stopping(request.rough), hold.fit_scales, hold.pin].append(at)
    answers: list[list[Point]] = [[] for _ in requests]
    for (problem, stopping, fit_scales, pin), members in batches.items():
        batch = [requests[at][0].lanes(requests[at][1]) for at in members]
        outcomes = run_lanes(problem, batch, stopping, fit_scales=fit_scales, pin=pin)
        for at, outcome in zip(members, outcomes, strict=True):
            hold, request = requests[at]
            answers[at] = hold.points(request, outcome.theta, outcome.loss, outcome.converged)
    return answers
