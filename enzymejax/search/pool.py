"""Every mechanism that a search has met, with each class of equations fitted once."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from enzymejax.fitting.multistart import Effort
from enzymejax.fitting.workers import Workers
from enzymejax.model.mechanism import Mechanism
from enzymejax.search import tasks
from enzymejax.search.deadline import Deadline
from enzymejax.search.inheritance import Parent
from enzymejax.search.progress import Progress
from enzymejax.search.tasks import SCREEN, Description, FitJob, Setup, Solution
from enzymejax.space.moves import REGROUPING_MOVES


@dataclass(eq=False)
class DataClass:
    """Mechanisms whose laws are the same on these rows. `mechanism`, the smallest, is fitted for all."""

    key: str
    mechanism: Mechanism
    n_params: int
    solution: Solution | None = None
    efforts: list[Effort] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Candidate:
    """A mechanism in the search. One that could not be derived has an `error` and no class."""

    mechanism: Mechanism
    n_params: int
    complexity: int
    eq_hash: str
    data_class: DataClass | None
    move: str
    parent_hash: str
    error: str
    expanded: bool = False

    @property
    def solution(self) -> Solution | None:
        return self.data_class.solution if self.data_class else None

    @property
    def loss(self) -> float:
        solution = self.solution
        return solution.loss if solution else math.inf


Origins = Sequence[tuple[str, Candidate | None]]  # the (move, parent) pairs that gave one mechanism


def ranked(candidates: Iterable[Candidate], tolerance: float = 1e-6) -> list[Candidate]:
    """By loss. Losses that differ only by the solver's tolerance tie, and the simpler mechanism leads.

    Remaining ties keep the given order, so neither rounding nor the metabolites' names decide anything.
    """
    candidates = list(candidates)
    level, levels = -math.inf, {}
    for loss in sorted(candidate.loss for candidate in candidates):
        level = levels[loss] = level if loss <= level * (1 + tolerance) + 1e-20 else loss
    return sorted(candidates, key=lambda c: (levels[c.loss], c.complexity, sum(map(len, c.mechanism.groups))))


class Pool:
    """Turns mechanisms into fitted candidates, and remembers them."""

    def __init__(
        self, setup: Setup, workers: Workers, progress: Progress, deadline: Deadline | None = None
    ) -> None:
        self.setup, self.workers, self.progress = setup, workers, progress
        self.candidates: list[Candidate] = []
        self.dropped: Counter[str] = Counter()
        self.cut_short = False
        self._seen: set[Mechanism] = set()
        self._classes: dict[str, DataClass] = {}
        self._deadline = deadline or Deadline(setup.settings.time_limit)

    def out_of_time(self) -> bool:
        """Whether the time limit has passed. Ask only when there is work left, since it marks the result."""
        self.cut_short = self.cut_short or self._deadline.passed()
        return self.cut_short

    def add_seeds(self, seeds: Iterable[Mechanism]) -> list[Candidate]:
        return self._add({seed: [("seed", None)] for seed in seeds})

    def add_children(self, parents: Sequence[Candidate]) -> list[Candidate]:
        """Expand `parents`, best first, and fit the children that are new."""
        chunks = self.workers.chunks([parent.mechanism for parent in parents], 16)
        broods = chain.from_iterable(self.workers.prepare(tasks.expand, self.setup, chunks))
        found: dict[Mechanism, list[tuple[str, Candidate | None]]] = {}
        for parent, brood in zip(parents, broods, strict=True):
            if brood and self.out_of_time():
                break
            parent.expanded = True
            for move, child in brood:
                if child not in self._seen:
                    found.setdefault(child, []).append((move, parent))
        return self._add(found)

    def refit(self, candidates: Iterable[Candidate], effort: Effort) -> None:
        """Spend `effort` on the classes of `candidates`, unless it has been spent. No loss gets worse."""
        classes = dict.fromkeys(
            c.data_class for c in candidates if c.data_class and effort not in c.data_class.efforts
        )
        chunks = self.workers.chunks([(data_class.mechanism, None) for data_class in classes], 8)
        descriptions = chain.from_iterable(self.workers.prepare(tasks.describe, self.setup, chunks))
        self._fit(zip(classes, descriptions, strict=True), effort)

    def _add(self, found: Mapping[Mechanism, Origins]) -> list[Candidate]:
        first = len(self.candidates)
        self._fit(self._register(found), SCREEN)
        return self.candidates[first:]

    def _register(self, found: Mapping[Mechanism, Origins]) -> Iterator[tuple[DataClass, Description]]:
        """Record each mechanism as a candidate, and yield the classes that need a fit."""
        items = ((mechanism, _as_parent(origins[0][1])) for mechanism, origins in found.items())
        descriptions = chain.from_iterable(
            self.workers.prepare(tasks.describe, self.setup, self.workers.chunks(items, 4))
        )
        for (mechanism, origins), described in zip(found.items(), descriptions, strict=True):
            if self._classes and self.out_of_time():
                return
            # A split that changes nothing would fill the beam with copies of its parent.
            useful = [
                (move, parent.eq_hash if parent else "")
                for move, parent in origins
                if not (parent and move in REGROUPING_MOVES and parent.eq_hash == described.eq_hash)
            ]
            if not useful:
                continue
            self._seen.add(mechanism)
            if described.dropped:
                self.dropped[described.dropped] += 1
                continue
            n_params, data_class = described.n_params, None
            if described.equation is not None:
                key = described.equation.key
                data_class = self._classes.get(key)
                if data_class is None or n_params < data_class.n_params:
                    data_class = self._classes[key] = DataClass(key, mechanism, n_params)
                    yield data_class, described
            self.candidates.append(
                Candidate(
                    mechanism,
                    n_params,
                    described.complexity,
                    described.eq_hash,
                    data_class,
                    *useful[0],
                    described.error,
                )
            )

    def _fit(self, work: Iterable[tuple[DataClass, Description]], effort: Effort) -> None:
        waiting: deque[DataClass] = deque()

        def jobs() -> Iterator[FitJob]:
            for data_class, described in work:
                assert described.equation is not None
                waiting.append(data_class)
                hints = (np.array(data_class.solution.theta),) if data_class.solution else described.hints
                yield FitJob(described.equation, hints, effort, len(data_class.efforts))

        chunks = self.workers.chunks(jobs(), effort.first)
        for solution in chain.from_iterable(self.workers.solve(tasks.fit, self.setup, chunks)):
            data_class = waiting.popleft()
            if data_class.solution is None:
                self.progress.fitted()
            if data_class.solution is None or solution.loss <= data_class.solution.loss:
                data_class.solution = solution
            data_class.efforts.append(effort)


def _as_parent(candidate: Candidate | None) -> Parent | None:
    if candidate is None or candidate.data_class is None or candidate.solution is None:
        return None
    return Parent(candidate.data_class.mechanism, candidate.solution.theta)
