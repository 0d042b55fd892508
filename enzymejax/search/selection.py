"""The choice of a parameter count from fold scores."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

EXACT_FOLDS = 20
DRAWS = 1_000_000
_NEGLIGIBLE = 1e-3  # of a score: where a constant is on its way to a limit, folds are fitted no closer
_PERFECT = 1e-18  # a score below this is rounding error


class Comparison(NamedTuple):
    """A count against the best-predicting one. `row` is the equation that represents the count."""

    row: int
    mean_loss_diff: float
    se_paired: float
    permutation_p: float


class Selection(NamedTuple):
    """`n_min` predicts best; `n_params` is the smallest count that is not clearly worse."""

    n_params: int
    n_min: int
    comparisons: dict[int, Comparison]


def _signed_sums(values: np.ndarray) -> np.ndarray:
    """The sum under every choice of signs."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums + value, sums - value])
    return sums


def permutation_p(differences: np.ndarray, seed: int = 0) -> float:
    """The share of sign flips whose mean is at least the observed one."""
    if len(differences) <= EXACT_FOLDS:
        sums = _signed_sums(differences)
    else:  # each random byte picks the signs of eight folds
        generator = np.random.default_rng(seed)
        tables = (_signed_sums(differences[start : start + 8]) for start in range(0, len(differences), 8))
        sums = np.sum(
            [table[generator.integers(len(table), size=DRAWS, dtype=np.uint8)] for table in tables], axis=0
        )
    return float(np.mean(sums >= differences.sum() - 1e-12 * np.abs(differences).sum()))


def _compare(row: int, scores: np.ndarray, best: np.ndarray, seed: int) -> Comparison:
    if len(scores) < 2 or not np.isfinite(np.stack([scores, best])).all():
        return Comparison(row, math.nan, math.nan, math.nan)
    differences = scores - best
    if (np.abs(differences) <= _NEGLIGIBLE * best + _PERFECT).all():
        differences[:] = 0
    error = differences.std(ddof=1) / math.sqrt(len(differences))
    return Comparison(row, float(differences.mean()), float(error), permutation_p(differences, seed))


def select_count(
    counts: Sequence[int], scores: np.ndarray, se_threshold: float, perm_p_threshold: float, seed: int = 0
) -> Selection:
    """Apply the two tests to equations x folds `scores`, where `counts` has each equation's size."""
    means = scores.mean(axis=1)
    rows: dict[int, int] = {}
    for row in np.lexsort((means, counts)).tolist():
        rows.setdefault(int(counts[row]), row)
    n_min = min(rows, key=lambda count: means[rows[count]])
    comparisons = {
        count: _compare(row, scores[row], scores[rows[n_min]], seed) for count, row in rows.items()
    }
    accepted = (
        count
        for count, (_, difference, error, p) in comparisons.items()
        if count < n_min and difference <= se_threshold * error * (1 + 1e-12) and p > perm_p_threshold
    )
    return Selection(next(accepted, n_min), n_min, comparisons)
