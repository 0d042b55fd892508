"""The units of a search's work: pure functions of the setup and a chunk, which can run anywhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enzymejax.errors import InputError
from enzymejax.fitting.multistart import Effort, Task, find_optima, jacobian_ranks
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.laws.constants import active_graph, solve_constants
from enzymejax.laws.identity import eq_hash
from enzymejax.model.mechanism import Mechanism
from enzymejax.search.inheritance import Parent, inherited_start
from enzymejax.search.settings import SearchSettings
from enzymejax.space.moves import children

# Every equation is screened. Those near the top of their count get more starts, and those that go on to
# cross-validation get `THOROUGH`.
SCREEN = Effort(first=2, most=3, confirmations=2, tolerance=1e-5, final_iterations=30)
CONTEND = Effort(first=3, most=8, confirmations=3, tolerance=1e-8, final_iterations=30)


class Setup(NamedTuple):
    problem: Problem
    settings: SearchSettings


class Description(NamedTuple):
    """A derived mechanism. `dropped` names the limit that it exceeds, and `error` why it has no law."""

    n_params: int = 0
    complexity: int = 0
    eq_hash: str = ""
    equation: Equation | None = None
    hints: tuple[np.ndarray, ...] = ()
    dropped: str = ""
    error: str = ""


class FitJob(NamedTuple):
    """An equation to fit. `stream` keeps a second fit from repeating the random starts of the first."""

    equation: Equation
    hints: tuple[np.ndarray, ...]
    effort: Effort
    stream: int


class Solution(NamedTuple):
    """The outcome of a `FitJob`, as plain values."""

    theta: tuple[float, ...]
    loss: float
    converged: bool
    rank: int


def expand(setup: Setup, parents: Sequence[Mechanism]) -> list[list[tuple[str, Mechanism]]]:
    """Each parent's (move, child) pairs."""
    return [list(children(setup.problem.data.reaction, parent)) for parent in parents]


def _describe(setup: Setup, mechanism: Mechanism, parent: Parent | None) -> Description:
    problem, settings = setup
    reaction = problem.data.reaction
    n_params = complexity = 0
    try:
        complexity = active_graph(reaction, mechanism).complexity
        if complexity > settings.eq_complexity_filter:
            return Description(dropped="eq_complexity_filter")
        n_params = len(solve_constants(reaction, mechanism).free)
        if n_params > settings.max_param_count:
            return Description(n_params, dropped="max_param_count")
        equation = problem.equation(mechanism)
        hints = (inherited_start(problem, parent, mechanism, equation),) if parent else ()
        return Description(n_params, complexity, eq_hash(reaction, mechanism), equation, hints)
    except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
        return Description(n_params, complexity, error=str(error))


def describe(setup: Setup, chunk: Sequence[tuple[Mechanism, Parent | None]]) -> list[Description]:
    """Derive each mechanism, and a start from its parent."""
    return [_describe(setup, *item) for item in chunk]


def fit(setup: Setup, jobs: Sequence[FitJob]) -> list[Solution]:
    """Fit equations that share one effort."""
    problem, equations = setup.problem, [job.equation for job in jobs]
    tasks = [Task(job.equation, hints=job.hints, stream=job.stream) for job in jobs]
    optima = find_optima(problem, tasks, jobs[0].effort, setup.settings.seed)
    return [
        Solution(tuple(optimum.theta.tolist()), optimum.loss, optimum.converged, rank)
        for optimum, rank in zip(optima, jacobian_ranks(problem, equations, optima), strict=True)
    ]
