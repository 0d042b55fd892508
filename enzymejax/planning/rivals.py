"""The mechanisms that the present data do not rule out."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from enzymejax.errors import InputError
from enzymejax.fitting.fit import fit_rate_equations
from enzymejax.fitting.problem import Problem
from enzymejax.fitting.result import Fit
from enzymejax.laws.law import rate_law
from enzymejax.model.mechanism import Mechanism
from enzymejax.search.result import SearchResult

MAX_RIVALS = 16
_STANDARD_ERRORS, _SCORE_RATIO = 2, 2


class Rivals(NamedTuple):
    """The fitted rivals, and those whose law is the winner's at every allowed point.

    `more` says whether the limit on their number left others unexamined.
    """

    fits: list[Fit]
    alike: list[Mechanism]
    more: bool


def contenders(result: SearchResult) -> Iterator[Fit | Mechanism]:
    """In turn, the mechanisms that tie with the winner and the finalists that predict about as well."""
    winner = np.array(result.winner.fold_scores)
    close = []
    for finalist in sorted(result.finalists, key=lambda finalist: (finalist.n_params, finalist.fit.loss)):
        scores = np.array(finalist.fold_scores)
        if finalist is result.winner or not np.isfinite(np.stack([scores, winner])).all():
            continue
        error = np.std(scores - winner, ddof=1) / np.sqrt(len(scores)) if len(scores) > 1 else np.inf
        if scores.mean() <= min(winner.mean() + _STANDARD_ERRORS * error, _SCORE_RATIO * winner.mean()):
            close.append(finalist.fit)
    return (
        rival for rival in chain.from_iterable(zip_longest(result.equivalent, close)) if rival is not None
    )


def named_rivals(winner: Fit, rivals: Any) -> list[Mechanism]:
    """Check the rivals that a user names."""
    given = list(rivals) if isinstance(rivals, Iterable) and not isinstance(rivals, str) else [rivals]
    mechanisms = [rival.mechanism if isinstance(rival, Fit) else rival for rival in given]
    if len(given) > MAX_RIVALS or not all(isinstance(rival, Mechanism | str) for rival in mechanisms):
        raise InputError(f"rivals takes a list of at most {MAX_RIVALS} mechanisms.")
    return [rate_law(winner.law.reaction, rival).mechanism for rival in mechanisms]


def fit_rivals(winner: Fit, candidates: Iterable[Fit | Mechanism], everywhere: Problem, seed: int) -> Rivals:
    """Fit one candidate for each law that differs on `everywhere`, the measured and the allowed points."""
    own = everywhere.equation(winner.mechanism).key
    distinct: dict[str, Fit | Mechanism] = {}
    alike, more = [], False
    for candidate in candidates:
        mechanism = candidate.mechanism if isinstance(candidate, Fit) else candidate
        key = everywhere.equation(mechanism).key
        if key == own:
            alike.append(mechanism)
        elif more := key not in distinct and len(distinct) == MAX_RIVALS:
            break
        else:
            distinct.setdefault(key, candidate)
    unfitted = [rival for rival in distinct.values() if isinstance(rival, Mechanism)]
    fitted = iter(
        fit_rate_equations(
            winner.law.reaction,
            unfitted,
            winner.data,
            scale_k_to_kcat=winner.scale_k_to_kcat,
            noise=winner.noise,
            seed=seed,
        )
    )
    fits = [rival if isinstance(rival, Fit) else next(fitted) for rival in distinct.values()]
    return Rivals([fit for fit in fits if not fit.error], alike, more)
