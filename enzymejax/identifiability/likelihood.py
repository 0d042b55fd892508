"""Profile the constants of fits."""

import logging
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from enzymejax.errors import InputError, did_you_mean, require_count
from enzymejax.fitting.result import Fit
from enzymejax.fitting.workers import Workers
from enzymejax.identifiability.bootstrap import bootstrap_intervals, compare_groups
from enzymejax.identifiability.findings import MIN_GROUPS
from enzymejax.identifiability.holds import Hold, make_holds
from enzymejax.identifiability.profile import BOUND, CROSSING, FAILURE, Parameter, ParameterProfile
from enzymejax.identifiability.quantities import Function, Quantity
from enzymejax.identifiability.result import IdentifiabilityResult, UnknownName
from enzymejax.identifiability.scan import BETTER, WALL, Job, Side, run_scans
from enzymejax.identifiability.settings import ProfileSettings
from enzymejax.identifiability.study import Study

MIN_BOOTSTRAP, MAX_BOOTSTRAP = 40, 100_000
_MOST_RESCANS, _MOST_CROSS_CHECKS = 8, 3
_LANES_PER_SCAN = 8
_DEFAULTS = ProfileSettings()
_log = logging.getLogger("enzymejax")


@dataclass(eq=False)
class _Work:
    """One fit on its way: its first study, the current one, and the sides by name and direction."""

    given: Study
    study: Study
    names: list[str]
    holds: dict[str, Hold] = field(default_factory=dict)
    sides: dict[tuple[str, int], Side] = field(default_factory=dict)

    @property
    def better_points(self) -> list[np.ndarray]:
        return [side.points[0].theta for side in self.sides.values() if side.stop == BETTER]

    def restart(self, starts: Sequence[np.ndarray]) -> list[tuple[str, int, np.ndarray | None]]:
        """Refit from `starts`, and list the sides to scan."""
        self.study = self.study.refitted(np.array(starts))
        holds = make_holds(
            self.study, [q for q in self.study.quantities if q.name in self.names or q.index is not None]
        )
        self.holds, self.sides = {hold.quantity.name: hold for hold in holds}, {}
        return [
            (name, sign, None) for name in self.names if not self.holds[name].constant for sign in (-1, 1)
        ]

    def doubts(self) -> list[tuple[str, int, np.ndarray | None]]:
        """The sides that ended short of a good fit which another scan found, each with those fits."""
        points = [point for side in self.sides.values() for point in side.points[-2:] if point.converged]
        ceiling = self.study.loss + 1.001 * self.study.rise
        thetas = np.array([self.study.theta, *(point.theta for point in points if point.loss < ceiling)])
        doubts: list[tuple[str, int, np.ndarray | None]] = []
        for name in (name for name in self.names if (name, 1) in self.sides and not self.holds[name].frozen):
            coordinates = self.holds[name].quantity.coordinates(thetas)
            for sign in (-1, 1):
                side = self.sides[name, sign]
                past = np.nan_to_num(sign * (coordinates - side.points[-1].coordinate))
                if side.stop in (CROSSING, WALL) and past.max() > 0.01 * min(1, -past[0]) + 1e-9:
                    doubts.append((name, sign, thetas[np.argsort(-past)[: min(3, (past > 0).sum())]]))
        return doubts


def profile_likelihoods(
    fits: Iterable[Fit],
    settings: ProfileSettings = _DEFAULTS,
    pids: Iterable[str] | None = None,
    *,
    functions: Mapping[str, Function] | None = None,
    bootstrap: int = 200,
    seed: int = 0,
    workers: Workers | None = None,
) -> list[IdentifiabilityResult]:
    """`profile_likelihood` for several fits, whose scans run as one batch."""
    started = time.perf_counter()
    if isinstance(fits, Fit):
        raise InputError("profile_likelihoods takes a list of fits. For one, call profile_likelihood.")
    if not isinstance(settings, ProfileSettings):
        raise InputError(f"settings must be a ProfileSettings, not {settings!r}.")
    if not isinstance(functions or {}, Mapping):
        raise InputError(
            "functions maps a name to a function of the parameters, as {'ratio': lambda p: ...}."
        )
    if bootstrap:
        bootstrap = require_count("bootstrap", bootstrap, MIN_BOOTSTRAP, MAX_BOOTSTRAP)
    seed, workers = require_count("seed", seed, 0), workers or Workers()
    wanted = None if pids is None else [pids] if isinstance(pids, str) else list(pids)
    studies = [Study.of(_checked(fit), settings, functions or {}) for fit in fits]
    works = [_Work(study, study, _chosen(study.quantities, wanted)) for study in studies]

    starts = {work: [work.study.theta] for work in works}
    for _ in range(_MOST_RESCANS):
        _scan([(work, *side) for work in starts for side in work.restart(starts[work])], seed, workers)
        for _ in range(_MOST_CROSS_CHECKS):
            doubts = [(work, *side) for work in starts if not work.better_points for side in work.doubts()]
            if not _scan(doubts, seed, workers):
                break
        if not (starts := {work: work.better_points for work in starts if work.better_points}):
            break
    results = [_result(work, bootstrap, seed, workers) for work in works]
    for result in results:
        result.duration = time.perf_counter() - started
        if result.better_optimum:
            _log.warning("The profiles found a better optimum than the fit given; the result's fit has it.")
    return results


def profile_likelihood(
    fit: Fit,
    settings: ProfileSettings = _DEFAULTS,
    pids: Iterable[str] | None = None,
    *,
    functions: Mapping[str, Function] | None = None,
    bootstrap: int = 200,
    seed: int = 0,
    workers: Workers | None = None,
) -> IdentifiabilityResult:
    """Find which constants the data determine, and their confidence intervals.

    Each constant is held at a series of values while the others are fitted again. Its interval is the
    range in which the fit is not significantly worse.

    Parameters
    ----------
    pids
        The names to profile. By default: the parameters, kcat, each Km, kcat/Km and the derived constants.
    functions
        Further quantities by name, each a JAX function from a mapping like `fit.params` to one number.
    bootstrap
        The number of resamples of the groups, if there are at least three; 0 for none.
    seed
        Decides the resamples, and the starts from which each end of an interval is confirmed.
    workers
        Where the fits run; see `make_workers`.
    """
    options = {"functions": functions, "bootstrap": bootstrap, "seed": seed, "workers": workers}
    return profile_likelihoods([fit], settings, pids, **options)[0]  # type: ignore[arg-type]


def _checked(fit: Fit) -> Fit:
    if not isinstance(fit, Fit):
        raise InputError(f"Profiles need a Fit, not a {type(fit).__name__}. For a search, pass result.fit.")
    if fit.error:
        raise InputError(f"A failed fit has no profiles. {fit.error}")
    for name, value in fit.params.items():
        low, high = fit.bounds.get(name, (0, math.inf))
        if not (0 < value < math.inf and low <= value <= high):
            raise InputError(f"{name} is {value:g}, but must be positive and within its bounds.")
    return fit


def _chosen(quantities: Sequence[Quantity], pids: list[str] | None) -> list[str]:
    known = [quantity.name for quantity in quantities]
    if pids is None:
        return known
    if not pids:
        raise InputError("pids is empty. Name at least one parameter, or leave it out to profile all.")
    for name in (name for name in pids if name not in known):
        raise UnknownName(f"Unknown parameter {name!r}. {did_you_mean(name, known)}")
    return list(dict.fromkeys([*pids, *(q.name for q in quantities if q.kind == "function")]))


def _scan(sides: Sequence[tuple[_Work, str, int, np.ndarray | None]], seed: int, workers: Workers) -> bool:
    """Scan these sides, and say whether any of them now ends elsewhere."""
    holds = {(work, name): work.holds[name] for work, name, *_ in sides}
    place = {key: at for at, key in enumerate(holds)}
    jobs = [
        Job(place[work, name], sign, seed, work.sides.get((name, sign)), hints)
        for work, name, sign, hints in sides
    ]
    if not jobs:
        return False
    chunks = workers.solve(run_scans, list(holds.values()), workers.chunks(jobs, _LANES_PER_SCAN))
    changed = False
    for (work, name, sign, _), job, side in zip(
        sides, jobs, (s for chunk in chunks for s in chunk), strict=True
    ):
        changed |= job.earlier is None or job.earlier.points[-1].coordinate != side.points[-1].coordinate
        work.sides[name, sign] = side
    return changed


def _profile(work: _Work, hold: Hold) -> ParameterProfile:
    study, quantity = work.study, hold.quantity
    # A side that still found a better optimum in the last permitted scan has no end.
    down, up = (
        Side([hold.optimum], FAILURE) if side and side.stop == BETTER else side or Side([hold.optimum], "")
        for side in (work.sides.get((quantity.name, sign)) for sign in (-1, 1))
    )
    points = [*down.points[:0:-1], *up.points]
    partners = None if hold.constant else study.compensators(quantity)
    stop_lower, stop_upper = (BOUND if side.stop == WALL else side.stop or None for side in (down, up))
    # A wall that the caller's own bounds put up is no finding, so that side is open.
    limited_lower, limited_upper = (
        side.stop == WALL and not study.is_on_limit(side.points[-1].theta) for side in (down, up)
    )
    return ParameterProfile(
        quantity.name,
        # Rounding can leave two pinned points that are all but equal in the wrong order.
        values=np.maximum.accumulate(quantity.values(np.array([point.coordinate for point in points]))),
        costs=np.array([point.loss for point in points]) * study.cost_per_loss,
        paths=quantity.turnovers.params(np.array([point.theta for point in points])),
        converged=np.array([point.converged for point in points]),
        index_optimum=len(down.points) - 1,
        stop_lower=stop_lower,
        stop_upper=stop_upper,
        limited_lower=limited_lower,
        limited_upper=limited_upper,
        structural=partners is not None,
        compensated_by=partners or (),
        held=hold.constant,
    )


def _definition(hold: Hold) -> Parameter:
    quantity = hold.quantity
    low, high = quantity.values(np.array(hold.limits)).tolist()
    return Parameter(quantity.name, low, high, quantity.unit, quantity.kind, quantity.meaning)


def _result(work: _Work, n_bootstrap: int, seed: int, workers: Workers) -> IdentifiabilityResult:
    study, holds = work.study, work.holds
    profiles = {name: _profile(work, holds[name]) for name in work.names}
    is_parameter = {name: hold.quantity.index is not None for name, hold in holds.items()}
    resampled = {}
    if n_bootstrap and study.fit.data.n_groups >= MIN_GROUPS:
        seen = [holds[name] for name, profile in profiles.items() if not (profile.held or profile.structural)]
        resampled = bootstrap_intervals(seen, n_bootstrap, seed, workers)
    return IdentifiabilityResult(
        opid=str(study.fit.law.reaction),
        fit=study.fit,
        parameter_set=dict(work.given.fit.params),
        parameters=[_definition(hold) for name, hold in holds.items() if is_parameter[name]],
        settings=study.settings,
        cost=work.given.loss * study.cost_per_loss,
        profiles={name: profile for name, profile in profiles.items() if is_parameter[name]},
        residual_df=study.residual_df,
        noise_sd=study.noise_sd,
        quantities=[_definition(hold) for name, hold in holds.items() if not is_parameter[name]],
        quantity_profiles={name: profile for name, profile in profiles.items() if not is_parameter[name]},
        bootstrap=resampled,
        n_bootstrap=n_bootstrap if resampled else 0,
        group_test=compare_groups(study),
        settled=not work.better_points,
        seed=seed,
    )
