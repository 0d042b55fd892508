"""The best of several starts for each of many equations, exploring in float32 and finishing in float64."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from enzymejax.fitting.batch import FEW_ROWS, Lanes, run_lanes
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.fitting.solver import EVALUATE, Stopping

START_SPREAD = 2.0
_EXPLORE = Stopping(tolerance=1e-5, max_iterations=150, initial_damping=1e-2)
_SAME_OPTIMUM = 5e-4  # two starts agree when their losses are this close
_NULL_EIGENVALUE = 1e-13  # of J'J, whose entries are of order one and good to about 1e-16


class Effort(NamedTuple):
    """Use `first` starts, then more until `confirmations` of them agree on the best or `most` are spent.

    The best is then finished to `tolerance`, in at most `final_iterations`.
    """

    first: int
    most: int
    confirmations: int
    tolerance: float
    final_iterations: int = 400


THOROUGH = Effort(first=4, most=32, confirmations=3, tolerance=1e-12)


class Task(NamedTuple):
    """One optimum to find.

    Attributes
    ----------
    counts : how often each row counts; 0 holds it out.
    hints : starts to try before the random ones.
    stream : with the seed and the equation, this decides the random starts.
    centre, lower, upper : where starts and bounds lie, if not around zero.
    """

    equation: Equation
    counts: np.ndarray | float = 1.0
    hints: Sequence[np.ndarray] = ()
    stream: int = 0
    centre: np.ndarray | float = 0.0
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None


class Optimum(NamedTuple):
    """The best point found, in float64, with J'J there and the predicted rates before scaling."""

    theta: np.ndarray
    loss: float
    converged: bool
    gram: np.ndarray
    rates: np.ndarray


def random_starts(equation: Equation, count: int, seed: int, stream: int = 0) -> np.ndarray:
    """Starts that depend on nothing but the arguments. A constant that the rows cannot see stays at 0."""
    generator = np.random.default_rng([seed, int(equation.key, 16), stream])
    return generator.normal(0, START_SPREAD, (count, equation.n_params)) * equation.terms.slopes.any(axis=0)


def find_optima(
    problem: Problem, tasks: Sequence[Task], effort: Effort, seed: int, *, fit_scales: bool = True
) -> list[Optimum]:
    """Solve the tasks together. Each result is independent of the other tasks in the batch."""
    pools = [
        Lanes(
            task.equation,
            np.vstack(
                [*task.hints, task.centre + random_starts(task.equation, effort.most, seed, task.stream)]
            ),
            problem.root_weights(task.counts),
            task.lower,
            task.upper,
        )
        for task in tasks
    ]
    # With few rows float32 is no faster, and would be one more program to compile.
    dtype = np.float32 if problem.data.n_rows > FEW_ROWS else np.float64
    losses = [np.zeros(0) for _ in tasks]
    best = [pool.starts[:1] for pool in pools]
    unsettled, spent, more = list(range(len(tasks))), 0, effort.first
    while unsettled and more > 0:
        batch = [
            pools[index]._replace(starts=pools[index].starts[spent : spent + more]) for index in unsettled
        ]
        outcomes = run_lanes(problem, batch, _EXPLORE, dtype=dtype, fit_scales=fit_scales)
        for index, outcome in zip(unsettled, outcomes, strict=True):
            if outcome.loss.min() < losses[index].min(initial=np.inf):
                best[index] = outcome.theta[[outcome.loss.argmin()]]
            losses[index] = np.append(losses[index], outcome.loss)
        spent += more
        more = min(max(1, spent // 2), effort.most - spent)
        unsettled = [index for index in unsettled if _agreeing(losses[index]) < effort.confirmations]

    finish = Stopping(effort.tolerance, effort.final_iterations, initial_damping=1e-6)
    batch = [pool._replace(starts=start) for pool, start in zip(pools, best, strict=True)]
    return [
        Optimum(
            outcome.theta[0],
            float(outcome.loss[0]),
            bool(outcome.converged[0]),
            outcome.gram[0],
            outcome.rates[0],
        )
        for outcome in run_lanes(problem, batch, finish, fit_scales=fit_scales)
    ]


def _agreeing(losses: np.ndarray) -> int:
    return int((losses <= losses.min() * (1 + _SAME_OPTIMUM) + 1e-10).sum())


def gram_rank(gram: np.ndarray) -> int:
    """The numerical rank of J'J."""
    return int((np.linalg.eigvalsh((gram + gram.T) / 2) > _NULL_EIGENVALUE * max(1, gram.trace())).sum())


def jacobian_ranks(problem: Problem, equations: Sequence[Equation], optima: Sequence[Optimum]) -> list[int]:
    """How many combinations of each equation's parameters these rows can determine.

    An optimum often has a constant near zero or infinity, where its column fades. Such an equation is
    also looked at in an ordinary point, so that the rank belongs to the design and not to the noise.
    """
    ranks = [gram_rank(optimum.gram) for optimum in optima]
    doubtful = [index for index, equation in enumerate(equations) if ranks[index] < equation.n_params - 1]
    batch = [Lanes(equations[index], ordinary_point(equations[index])[None]) for index in doubtful]
    for index, outcome in zip(doubtful, run_lanes(problem, batch, EVALUATE), strict=True):
        ranks[index] = max(ranks[index], gram_rank(outcome.gram[0]))
    return [rank + (not problem.relative) for rank in ranks]


def ordinary_point(equation: Equation) -> np.ndarray:
    """A theta without special symmetry, at which the terms of each sum are about equally large."""
    sums = equation.terms.sums[equation.terms.slot]
    same_sum = sums[:, None] == np.arange(len(equation.terms.powers))
    design = np.column_stack([equation.terms.slopes, same_sum])
    ridge = np.diag([0.1] * equation.n_params + [1e-6] * same_sum.shape[1])
    balanced = np.linalg.solve(design.T @ design + ridge, -design.T @ equation.offsets)[: equation.n_params]
    return balanced + 0.5 * np.sin(np.arange(1, equation.n_params + 1) ** 2)
