"""An equation's fits and scores on the folds."""

from collections.abc import Sequence

import numpy as np

from enzymejax.fitting.multistart import Effort, Optimum, Task, find_optima
from enzymejax.fitting.problem import Equation, Problem
from enzymejax.search.folds import Folds

FOLD = Effort(first=2, most=10, confirmations=2, tolerance=1e-9)


def fit_folds(
    problem: Problem, folds: Folds, seed: int, jobs: Sequence[tuple[Equation, int]]
) -> list[Optimum]:
    """Fit each (equation, fold) without the fold's rows.

    The starts are random. Starting from the fit to all rows would leak what only the fold determines.
    """
    tasks = [
        Task(equation, (folds.of_row != fold).astype(float), stream=100 + fold) for equation, fold in jobs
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


def score_folds(shared: tuple[Problem, Folds, int], jobs: Sequence[tuple[Equation, int]]) -> list[float]:
    """The unit of work: the score of each (equation, fold), given (problem, folds, seed)."""
    problem, folds, seed = shared
    optima = fit_folds(problem, folds, seed, jobs)
    return [
        fold_score(problem, folds, fold, optimum.rates) if np.isfinite(optimum.loss) else np.inf
        for (_, fold), optimum in zip(jobs, optima, strict=True)
    ]
