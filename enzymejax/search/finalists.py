"""From the candidates of a finished beam to the finalists and the table of candidates."""

import math
from collections import Counter, defaultdict
from itertools import chain, product

import numpy as np
import pandas as pd

from enzymejax.errors import InputError
from enzymejax.fitting.fit import NO_FINITE_LOSS
from enzymejax.fitting.multistart import THOROUGH
from enzymejax.fitting.result import Fit, reported_params
from enzymejax.laws.law import RateLaw
from enzymejax.model.mechanism import Mechanism
from enzymejax.search.crossval import blocks_of, score_folds
from enzymejax.search.folds import Folds
from enzymejax.search.pool import Candidate, Pool, ranked
from enzymejax.search.result import Finalist, retcode

_SAME_FIT = 1e-6


def _shortlist(pool: Pool) -> list[Candidate]:
    """The best distinct equations of each count, refitted thoroughly."""
    smallest = {}
    for candidate in pool.candidates:
        if candidate.data_class and candidate.data_class.mechanism is candidate.mechanism:
            smallest[candidate.data_class.key] = candidate  # a later one is smaller
    by_count = defaultdict(list)
    for candidate in smallest.values():
        if math.isfinite(candidate.loss):
            by_count[candidate.n_params].append(candidate)
    tops = [ranked(by_count[count])[: pool.setup.settings.n_cv_candidates] for count in sorted(by_count)]
    pool.refit(chain.from_iterable(tops), THOROUGH)
    return [candidate for top in tops for candidate in ranked(top)]


def _equivalents(pool: Pool, finalists: list[Candidate]) -> list[tuple[Mechanism, ...]]:
    everyone = sorted(pool.candidates, key=lambda c: (c.n_params, c.complexity))
    sizes, losses = np.array([(c.n_params, c.loss) for c in everyone]).T
    keys = np.array([c.data_class.key if c.data_class else "" for c in everyone])
    found = []
    for finalist in finalists:
        assert finalist.data_class is not None
        same_fit = (sizes <= finalist.n_params) & np.isclose(
            losses, finalist.loss, rtol=_SAME_FIT, atol=1e-20
        )
        alike = (everyone[index] for index in np.flatnonzero(same_fit | (keys == finalist.data_class.key)))
        found.append(tuple(other.mechanism for other in alike if other is not finalist))
    return found


def cross_validate(pool: Pool, folds: Folds) -> tuple[Finalist, ...]:
    """Shortlist, score on every fold, and report the constants."""
    (problem, settings), workers = pool.setup, pool.workers
    shortlist = _shortlist(pool)
    if not shortlist:
        reasons = Counter(candidate.error or NO_FINITE_LOSS for candidate in pool.candidates)
        raise InputError(f"No mechanism could be fitted. {reasons.most_common(1)[0][0]}")
    n_folds = len(folds.names)
    pool.progress.say(f"Cross-validating {len(shortlist)} equations on {n_folds} folds of {folds.kind}")
    equations = [problem.equation(candidate.mechanism) for candidate in shortlist]
    blocks = blocks_of(folds)
    chunks = workers.chunks(product(equations, blocks), 32)
    solved = chain.from_iterable(workers.solve(score_folds, (problem, folds, settings.seed), chunks))
    scores = np.zeros((len(shortlist), n_folds))
    for (index, block), block_scores in zip(product(range(len(shortlist)), blocks), solved, strict=True):
        scores[index, block] = block_scores
        pool.progress.working(f"{index} of {len(shortlist)} equations cross-validated")

    finalists = []
    for index, (candidate, equivalent) in enumerate(
        zip(shortlist, _equivalents(pool, shortlist), strict=True)
    ):
        assert candidate.solution is not None
        theta, loss, converged, rank = candidate.solution
        law, kcat = RateLaw(problem.data.reaction, candidate.mechanism), settings.scale_k_to_kcat
        params = reported_params(problem, law, equations[index], np.array(theta), kcat)
        fit = Fit(law, params, loss, converged, problem, kcat, rank)
        fold_scores = tuple(scores[index].tolist())
        finalists.append(Finalist(fit, candidate.eq_hash, candidate.n_params, fold_scores, equivalent))
    return tuple(finalists)


def candidate_table(pool: Pool) -> pd.DataFrame:
    """A row for each equation, shown by its smallest mechanism, and for each mechanism that failed."""
    by_equation: dict[object, list[Candidate]] = defaultdict(list)
    for candidate in pool.candidates:
        by_equation[candidate.eq_hash or candidate].append(candidate)
    rows = []
    for members in by_equation.values():
        first = min(members, key=lambda candidate: candidate.n_params)
        solution, loss = first.solution, first.loss
        rows.append(
            {
                "n_params": first.n_params,
                "loss": loss,
                "eq_hash": first.eq_hash,
                "mechanism": str(first.mechanism),
                "rank": solution.rank if solution else 0,
                "complexity": first.complexity,
                "data_class": first.data_class.key if first.data_class else "",
                "n_mechanisms": len(members),
                "move": first.move,
                "parent_hash": first.parent_hash,
                "expanded": any(member.expanded for member in members),
                "retcode": retcode(loss, bool(solution and solution.converged)),
                "error": first.error or ("" if math.isfinite(loss) else NO_FINITE_LOSS),
            }
        )
    return pd.DataFrame(rows).sort_values(["n_params", "loss"], kind="stable", ignore_index=True)
