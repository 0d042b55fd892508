"""One side of one profile: walk outwards, solve for the crossing, and confirm it from other starts.

A scan is a generator that yields the fits it needs, so that all scans advance together as one batch.
Distances are compared through the depth of a point, sqrt((loss - best) / rise). It is 1 on the threshold,
and linear in the coordinate where the profile is a parabola.
"""

import math
import zlib
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from enzymejax.identifiability.holds import DECADE, STIFFNESS, Hold, Point, Request, solve_requests
from enzymejax.identifiability.profile import BOUND, CROSSING, FAILURE, POINT_LIMIT

Result = TypeVar("Result")
Steps = Generator[Request, list[Point], Result]

BETTER, WALL = "better", "wall"  # a lower optimum was found; the coordinate will go no further
_ON_THRESHOLD = 2e-4  # a crossing has a depth between 1 and 1 + this
_CLEARLY_LOWER = 5e-3  # of a rise
_MOST_RESTARTS, _MOST_CONTINUATIONS, _MOST_ROOT_STEPS = 12, 6, 30


class Side(NamedTuple):
    """The points from the optimum outwards, and why they end."""

    points: list[Point]
    stop: str


class Job(NamedTuple):
    """Scan one side of `holds[hold]`; or, given an `earlier` scan, try to pass its end from `hints`."""

    hold: int
    direction: int
    seed: int
    earlier: Side | None = None
    hints: np.ndarray | None = None


class _Scan:
    def __init__(self, hold: Hold, job: Job) -> None:
        self.hold, self.job, self.settings = hold, job, hold.study.settings
        self.sign, self.end = job.direction, hold.limits[job.direction > 0]
        self.points = list(job.earlier.points) if job.earlier else [hold.optimum]
        stream = [job.seed, zlib.crc32(hold.quantity.name.encode(errors="replace")), job.direction > 0]
        self.generator = np.random.default_rng(stream)

    def share(self, point: Point) -> float:
        """How much of the rise to the threshold a point has made."""
        return (point.loss - self.hold.optimum.loss) / self.hold.rise

    def depth(self, point: Point) -> float:
        return math.sqrt(max(self.share(point), 0))

    def beyond(self, point: Point, other: Point) -> float:
        return self.sign * (point.coordinate - other.coordinate)

    def penalised(self, point: Point) -> float:
        return self.share(point) + STIFFNESS * ((point.coordinate - point.target) / point.scale) ** 2

    def is_better(self, point: Point) -> bool:
        return self.hold.study.is_better(point.loss, self.hold.rise)

    def fit(self, starts: Sequence[np.ndarray], target: float, scale: float) -> Steps[Point]:
        """The best fit from `starts`. One that runs out of iterations goes on until its cost stands still."""
        best = min((yield Request(np.array(starts), target, scale)), key=self.penalised)
        for _ in range(_MOST_CONTINUATIONS):
            if best.converged or best.loss == math.inf:
                break
            (further,) = yield Request(best.theta[None], target, scale)
            settled = 0 <= self.penalised(best) - self.penalised(further) < 1e-3
            best = further._replace(converged=further.converged or (settled and self.may_settle))
        return best

    @property
    def may_settle(self) -> bool:
        """Standing still means something only after a run of the usual length."""
        return self.hold.stopping(rough=False).max_iterations >= 50

    def walk(self) -> Steps[tuple[str, Point]]:
        """Add points below the threshold. Returns why that ended, and the last point tried."""
        settings, points = self.settings, self.points
        step, least, most = (
            DECADE * x for x in (settings.initial_step, settings.min_step, settings.max_step)
        )
        allowed, factor = settings.max_cost_fraction, settings.step_factor
        while True:
            last = points[-1]
            room = self.sign * (self.end - last.coordinate)
            if room <= (1e-9 if self.hold.pin is None else 0.1):
                return BOUND, last
            if len(points) > settings.max_points:
                return POINT_LIMIT, last
            step = min(step, room)
            target = self.end if step == room else last.coordinate + self.sign * step
            trial = yield from self.fit([self.predicted(step)], target, step)
            moved, rose = self.beyond(trial, last), self.share(trial) - self.share(last)
            if self.is_better(trial):
                return BETTER, trial
            if not trial.converged:
                if step <= least:
                    return FAILURE, trial
                step = max(least, step / factor**2)
                continue
            if moved < step / 2 and self.share(trial) < 1:  # a pin too soft for the slope, or a wall
                if moved > 1e-3 * step:
                    points.append(trial)
                if step < 0.1 * math.sqrt(min(self.hold.rise, 1e-4)):
                    return WALL, trial
                step /= 20
                continue
            if rose > allowed and step > least:
                step = max(least, step / factor**3, min(step / factor, self.room_for(last, trial, last)))
                continue
            if self.share(trial) >= 1:
                return CROSSING, trial
            points.append(trial)
            grown = min(most, step * factor if rose < allowed / factor else step)
            step = max(min(least, step * factor), min(grown, self.room_for(last, trial, trial)))

    def predicted(self, step: float) -> np.ndarray:
        """Theta a step further, along the line through the last two points."""
        last, before = self.points[-1], self.points[max(0, len(self.points) - 2)]
        spacing, most = self.beyond(last, before), max(0.5, 4 * step)
        if spacing <= 0.1 * step:
            return last.theta
        return last.theta + ((last.theta - before.theta) * step / spacing).clip(-most, most)

    def room_for(self, near: Point, far: Point, start: Point) -> float:
        """The step from `start` that rises a little less than is allowed, at the slope between two points."""
        gain = self.depth(far) - self.depth(near)
        wanted = math.sqrt(self.depth(start) ** 2 + 0.85 * self.settings.max_cost_fraction) - self.depth(
            start
        )
        return wanted * self.beyond(far, near) / gain if gain > 0 else math.inf

    def crossing(self, outside: Point) -> Steps[Point]:
        """Solve for the threshold between the last point and `outside`, by secants within a bracket."""
        inside, aim = self.points[-1], 1 + _ON_THRESHOLD / 2
        older, newer = inside, outside
        scale, shortfall = abs(self.beyond(outside, inside)), 0.0
        for attempt in range(_MOST_ROOT_STEPS):
            width = self.beyond(outside, inside)
            resolution = 1e-4 * min(1.0, self.beyond(inside, self.hold.optimum))
            if self.depth(outside) <= 1 + _ON_THRESHOLD or width <= resolution:
                break
            gain = self.depth(newer) - self.depth(older)
            ahead = (aim - self.depth(newer)) / gain * self.beyond(newer, older) if gain else math.nan
            share = (self.beyond(newer, inside) + ahead) / width
            if not 0 < share < 1 or (attempt > 4 and attempt % 2):
                share = 0.5
            between = inside.theta + share * (outside.theta - inside.theta)
            starts = [between] if attempt < 3 else [inside.theta, outside.theta]
            trial = yield from self.fit(
                starts, inside.coordinate + self.sign * share * width + shortfall, scale
            )
            if not trial.converged or self.is_better(trial):
                return trial
            if self.beyond(trial, inside) <= 0 or (
                self.beyond(outside, trial) <= 0 and self.share(trial) >= 1
            ):
                scale, shortfall = scale / 4, (trial.target - trial.coordinate) / 16
                continue
            if self.beyond(outside, trial) <= 0:
                return trial  # a lower valley reaches past `outside`
            older, newer, shortfall = newer, trial, trial.target - trial.coordinate
            inside, outside = (inside, trial) if self.share(trial) >= 1 else (trial, outside)
        if self.depth(outside) > 1 + 10 * _ON_THRESHOLD and inside is not self.points[-1]:
            self.points.append(inside)  # the profile jumps here, and these two points say where
        return outside

    def rival(self, stop: str, end: Point, hints: np.ndarray | None = None) -> Steps[Point | None]:
        """A fit from other starts that gets further than the scan did; None if there is none."""
        last = self.points[-1]
        target, scale = end.target, end.scale
        if stop == WALL:
            scale = DECADE * self.settings.initial_step
            target = last.coordinate + self.sign * scale
        if hints is None:
            starts = self.hold.study.other_starts(end.theta, self.generator)
            wide = max(scale, min(1.0, abs(target - self.hold.optimum.coordinate)))
            rough = yield Request(starts, target, wide, rough=True)
            hints = np.array([last.theta, *(point.theta for point in rough if self.share(point) < 5)])
        best = yield from self.fit(list(hints), target, scale)
        if not best.converged:
            return None
        if stop == CROSSING:
            gained = self.penalised(best) < self.penalised(end) - _CLEARLY_LOWER and self.share(best) < 1
            return best if gained else None
        return best if self.beyond(best, last) > 0.05 * scale else None

    def resume(self, point: Point) -> None:
        """Go on from a point below the threshold, without those that it shows to be too high."""
        kept = [
            p for p in self.points[1:] if self.beyond(point, p) > 0 and self.share(p) < 1 - _CLEARLY_LOWER
        ]
        self.points[1:] = [*kept, point] if self.beyond(point, self.hold.optimum) > 0 else []

    def run(self) -> Steps[Side]:
        if earlier := self.job.earlier:
            stop, end = earlier.stop, self.points[-1] if earlier.stop == WALL else self.points.pop()
            rival = yield from self.rival(stop, end, self.job.hints)
            if rival is None:
                return earlier
        else:
            rival = self.hold.optimum
        for _ in range(_MOST_RESTARTS):
            if self.share(rival) >= 1 or self.is_better(rival):
                stop, end = CROSSING, rival
            else:
                self.resume(rival)
                stop, end = yield from self.walk()
            if stop == CROSSING and not self.is_better(end):
                end = yield from self.crossing(end)
                stop = CROSSING if end.converged else FAILURE
            if self.is_better(end):
                return Side([end], BETTER)
            if stop in (BOUND, POINT_LIMIT):
                return Side(self.points, stop)
            if stop == CROSSING and self.share(end) < 1:
                rival = end
                continue
            rival = None if self.hold.frozen else (yield from self.rival(stop, end))
            if rival is None:
                return Side(self.points if stop == WALL else [*self.points, end], stop)
        return Side(self.points, POINT_LIMIT)


def run_scans(
    holds: Sequence[Hold],
    jobs: Sequence[Job],
    solve: Callable[[Sequence[tuple[Hold, Request]]], list[list[Point]]] = solve_requests,
) -> list[Side]:
    """Advance the scans together, a batch of fits at a time."""
    scans = {at: _Scan(holds[job.hold], job).run() for at, job in enumerate(jobs)}
    answers: dict[int, list[Point] | None] = dict.fromkeys(scans)
    sides: dict[int, Side] = {}
    while answers:
        requests = {}
        for at, answer in answers.items():
            try:
                requests[at] = holds[jobs[at].hold], scans[at].send(answer)  # type: ignore[arg-type]
            except StopIteration as finished:
                sides[at] = finished.value
        answers = dict(zip(requests, solve(list(requests.values())), strict=True))
    return [sides[at] for at in range(len(jobs))]
