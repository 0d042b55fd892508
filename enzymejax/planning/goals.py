"""The two goals of a design, each with what to expect of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from enzymejax.fitting.result import Fit
from enzymejax.planning.assay import typical_scale
from enzymejax.planning.design import Designer, Questions, columns_at, misfit_cost
from enzymejax.planning.evidence import LOOSE, VAGUE, Evidence, Refit, constant_gradients
from enzymejax.planning.local import LocalLaw, local_laws, one_of, padded, points_at

CLEAR_MISFIT = 6.0  # a rise in chi-squared that is a likelihood ratio of 20
_ROUNDS = 3
_LINEAR_RANGE = 3.0  # how far, in ln(constant), a linearised law is trusted to follow
_UNSEEN = 1e-4  # information, at a thousand points, below which no experiment sees a direction


class Plan(NamedTuple):
    """Metabolites x points, and a row of expectations for each rival or constant."""

    points: np.ndarray
    expected: list[dict[str, Any]]


def _known(evidence: Evidence, law: LocalLaw, spread: float) -> np.ndarray:
    """M from the old rows, with a vague prior on the constants and next to none on the new group's scale."""
    information = evidence.information(law)
    return information + np.diag([spread**-2] * (len(information) - 2) + [1e-6, 1])


def separate(evidence: Evidence, designer: Designer, winner: Fit, rivals: Sequence[Fit]) -> Plan:
    """The points at which, whichever of the winner and a rival is right, the other one fits worst.

    Each law is linearised where it best imitates its opponent, which depends on the design. So design and
    full refits alternate, and the refits judge the designs.
    """
    fitted, truths = [*rivals, *[winner] * len(rivals)], [*[winner] * len(rivals), *rivals]

    def refit(points: np.ndarray) -> list[Refit]:
        reverse = (evidence.refit(rival, [winner], points)[0] for rival in rivals)
        return [*evidence.refit(winner, rivals, points), *reverse]

    refits, tried = refit(designer.allowed[:, designer.any_points()]), []
    for _ in range(_ROUNDS):
        both = local_laws(
            [*(each.fit for each in refits), *truths],
            [*(each.scale for each in refits), *map(typical_scale, truths)],
        )
        laws, true_laws = (LocalLaw._make(half) for half in zip(*(np.split(x, 2) for x in both), strict=True))
        known = np.stack(
            [_known(evidence, one_of(laws, index), _LINEAR_RANGE) for index in range(len(refits))]
        )
        last = np.eye(known.shape[1])[[-1] * len(refits)]
        baseline = np.array([evidence.chi_squared(fit) + 1 for fit in fitted])
        points = designer.best_points(Questions(laws, true_laws, known, last, baseline), separate=True)
        refits = refit(points)
        tried.append((np.array([each.misfit for each in refits]), points))
    misfits, points = min(tried, key=lambda attempt: misfit_cost(np, attempt[0]).sum())
    expected = [
        {"rival": str(rival.mechanism), "misfit_of_rival": of_rival, "misfit_of_winner": of_winner}
        for rival, of_rival, of_winner in zip(rivals, *misfits.reshape(2, -1).tolist(), strict=True)
    ]
    return Plan(points, expected)


def pin_down(evidence: Evidence, designer: Designer, fit: Fit) -> Plan | None:
    """The points that shrink the constants' standard errors most, or None if none can shrink any.

    Loose constants count by the factor gained, and tight ones by their variance, as in an A-optimal design.
    """
    constants = constant_gradients(fit)
    if not constants:
        return None
    laws = local_laws([fit] * len(constants), [typical_scale(fit)] * len(constants))
    known = _known(evidence, one_of(laws, 0), VAGUE)
    known[-1, :-1] = known[:-1, -1] = 0  # the residuals play no part in a variance
    targets = padded(np.array(list(constants.values())), len(constants), len(known))
    questions = Questions(laws, laws, np.stack([known] * len(targets)), targets, np.zeros(len(targets)))

    def with_points(points: np.ndarray) -> np.ndarray:
        (columns,) = columns_at(
            one_of(questions, slice(1)), evidence.assay, points_at(fit.law.reaction, points)
        )
        return known + columns.T @ columns

    strengths, directions = np.linalg.eigh(with_points(designer.allowed))
    unseen = directions[:, strengths < VAGUE**-2 + _UNSEEN]
    seen = targets - targets @ unseen @ unseen.T
    visible = np.flatnonzero(abs(seen).max(axis=1) > 1e-6)
    if not len(visible):
        return None
    points = designer.best_points(one_of(questions._replace(target=seen), visible), separate=False)

    def errors(matrix: np.ndarray) -> list[float]:
        found = np.sqrt(np.einsum("qc,cq->q", targets, np.linalg.solve(matrix, targets.T)))
        return np.where(found > LOOSE, np.inf, found).tolist()

    expected = [
        {"constant": name, "value": fit.params[name], "error_now": now, "error_after": after}
        for name, now, after in zip(constants, errors(known), errors(with_points(points)), strict=True)
    ]
    return Plan(points, expected)
