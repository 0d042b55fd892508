"""An equation's fits and scores on the folds."""

from collections.abc import Sequence

import numpy as np

from enzymejax.fitting.multistart import Effort, Optimum, Task, find_optima
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.search.folds import Folds

BLOCK = Effort(first=3, most=8, confirmations=3, tolerance=1e-5, final_iterations=1)
FOLD = Effort(first=2, most=2, confirmations=1, tolerance=1e-9, final_iterations=20)
_FOLDS_PER_BLOCK = 9
_HINT_RANGE = 8.0  # a constant that a block cannot determine comes back to where the loss has a slope

Job = tuple[Equation, tuple[int, ...]]  # an equation and a block of folds


def blocks_of(folds: Folds) -> list[tuple[int, ...]]:
    """The folds, dealt into at least three blocks where there are that many."""
    n_folds = len(folds.names)
    n_blocks = min(n_folds, max(3, -(-n_folds // _FOLDS_PER_BLOCK)))
    return [tuple(range(block, n_folds, n_blocks)) for block in range(n_blocks)]


def fit_folds(problem: Problem, folds: Folds, seed: int, jobs: Sequence[Job]) -> list[Optimum]:
    """Fit each equation without each fold of its block, in the order given.

    Starting from the fit to all rows would leak what only the fold determines. Instead the equation is
    first fitted, from many random starts, without the whole block. That optimum has seen none of the
    block's folds, and each of them starts from it and from one random point.
    """

    def without(equation: Equation, held_out: tuple[int, ...], stream: int) -> Task:
        return Task(equation, np.isin(folds.of_row, held_out, invert=True).astype(float), stream=stream)

    blind = find_optima(
        problem, [without(equation, block, 100 + block[0]) for equation, block in jobs], BLOCK, seed
    )
    tasks = [
        without(equation, (fold,), 1000 + fold)._replace(
            hints=[optimum.theta.clip(-_HINT_RANGE, _HINT_RANGE)]
        )
        for (equation, block), optimum in zip(jobs, blind, strict=True)
        for fold in block
    ]
    return find_optima(problem, tasks, FOLD, seed)


def fold_score(problem: Problem, folds: Folds, fold: int, rates: np.ndarray) -> float:
    """The loss of predicted `rates` on one fold.

    A held-out group of relative rates gets its own scale. Otherwise the scale comes from the other rows,
    because centring a few points on themselves would erase the signal.
    """
    held_out = folds.of_row == fold
    own_scale = problem.relative and folds.kind != "points"
    with np.errstate(all="ignore"):
        fitted = rates * problem.scales(rates, (held_out if own_scale else ~held_out).astype(float))
        squares = (problem.precision * problem.residuals(fitted) ** 2)[held_out]
        score = squares.mean() * problem.data.n_rows / problem.normaliser()
    return float(score) if np.isfinite(score) else np.inf


def score_folds(shared: tuple[Problem, Folds, int], jobs: Sequence[Job]) -> list[list[float]]:
    """The unit of work: each job's scores on its block of folds, given (problem, folds, seed)."""
    problem, folds, seed = shared
    optima = iter(fit_folds(problem, folds, seed, jobs))
    return [
        [
            fold_score(problem, folds, fold, optimum.rates) if np.isfinite(optimum.loss) else np.inf
            for fold, optimum in zip(block, optima, strict=False)
        ]
        for _, block in jobs
    ]
