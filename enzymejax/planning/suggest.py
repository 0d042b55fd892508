"""The next experiment, from a search or a fit."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from enzymejax.data.dataset import default_layout
from enzymejax.errors import InputError, did_you_mean, require_count, require_number
from enzymejax.fitting.result import Fit
from enzymejax.model.mechanism import Mechanism
from enzymejax.planning.assay import typical_scale
from enzymejax.planning.design import Designer
from enzymejax.planning.evidence import Evidence, new_group_name
from enzymejax.planning.goals import CLEAR_MISFIT, Plan, pin_down, separate
from enzymejax.planning.local import points_at
from enzymejax.planning.ranges import Range, Ranges
from enzymejax.planning.rivals import contenders, fit_rivals, named_rivals
from enzymejax.planning.wording import caveat_lines, pinning_lines, separation_lines
from enzymejax.search.result import SearchResult

GOALS = ("auto", "separate", "pin_down")
MAX_POINTS = 96
PREDICTED = "predicted"
_DRAWN, _KEPT = 8192, 1024


def suggest_experiments(
    result: SearchResult | Fit,
    n: int = 8,
    ranges: Mapping[str, Range] | None = None,
    *,
    goal: str = "auto",
    rivals: Iterable[Mechanism | str] | None = None,
    min_rate: float | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The concentrations that best separate the winner from its rivals, or best pin down its constants.

    Parameters
    ----------
    result
        A search's result, or a fit, which has no rivals unless they are named.
    n
        The number of points, at most 96. They are one experiment: with relative rates, one new group.
    ranges
        `(low, high)` by metabolite, in the data's units. One number fixes a concentration, and a low of 0
        lets a ligand be absent. The default is the measured range.
    goal
        `"separate"`, `"pin_down"`, or `"auto"`: separate if the points can tell some rival from the
        winner, else pin down.
    rivals
        Mechanisms to use in place of the search's own rivals, which are `result.equivalent` and the
        finalists that predict about as well as the winner.
    min_rate
        The smallest rate that the assay can measure, in the unit of the data. The default is half the
        slowest rate of a typical group so far.

    Returns
    -------
    A row for each point, with `group`, the metabolites, and the winner's rate as `predicted`. Its `attrs`
    hold the `goal` that was pursued, a `summary` in words, and under `expected` a record for each rival
    or constant.
    """
    if not isinstance(result, SearchResult | Fit):
        raise InputError("suggest_experiments takes the result of identify_rate_equation, or a Fit.")
    fit = result.fit if isinstance(result, SearchResult) else result
    if fit.error:
        raise InputError(f"A failed fit cannot guide an experiment. {fit.error}")
    if goal not in GOALS:
        raise InputError(f"Unknown goal {goal!r}. {did_you_mean(goal, GOALS)}")
    n, seed = require_count("n", n, 1, MAX_POINTS), require_count("seed", seed, 0)
    if min_rate is not None:
        min_rate = require_number("min_rate", min_rate, above=0)
    limits = Ranges.of(fit.data, ranges)
    if fit.problem.relative and (n < 2 or not limits.varies):
        raise InputError(
            "With relative rates a new experiment has a scale of its own, so it needs two different points. "
            + ("Ask for n=2 or more." if n < 2 else "Give some metabolite a range, not one value.")
        )
    candidates: Iterable[Fit | Mechanism] = [] if rivals is None else named_rivals(fit, rivals)
    if rivals is None and isinstance(result, SearchResult):
        candidates = contenders(result)

    evidence, random = Evidence.of(fit, min_rate, seed), np.random.default_rng(seed)
    drawn = limits.draw(_DRAWN, random)
    winner = evidence.plausible(fit, drawn[:, :_KEPT])
    allowed = _measurable(evidence, limits, winner, drawn)[:, :_KEPT]
    everywhere = evidence.extended(winner, allowed)
    field = fit_rivals(fit, [] if goal == "pin_down" else candidates, everywhere, seed)
    designer = Designer(fit.law.reaction, limits, evidence.assay, allowed, n, random)

    plan: Plan | None = None
    lines = []
    if field.fits:
        others = [evidence.plausible(rival, drawn[:, :_KEPT]) for rival in field.fits]
        # A law can vanish, or have no limit, where a ligand is absent. Such a rate has no residual.
        rates = np.array([rival.predict(limits.named(allowed)) for rival in others])
        scorable = (np.isfinite(rates) & (rates != 0)).all(axis=0)
        plan = separate(evidence, designer._replace(allowed=allowed[:, scorable]), winner, others)
        clearest = max(max(row["misfit_of_rival"], row["misfit_of_winner"]) for row in plan.expected)
        if goal == "auto" and clearest < CLEAR_MISFIT:
            plan, lines = None, ["So few points within these ranges cannot tell any rival from the winner."]
    elif goal == "separate":
        raise InputError(
            "There is no rival that differs from the winner within these ranges. Give a range to a ligand "
            "that was never added, name rivals, or use the goal 'pin_down'."
        )
    if plan is not None:
        goal, lines = "separate", separation_lines(n, plan.expected)
    elif plan := pin_down(evidence, designer, winner):
        goal, lines = "pin_down", pinning_lines(n, plan.expected) + lines
    else:
        raise InputError("No point within these ranges says anything about a free constant. Widen them.")

    columns = limits.named(plan.points)
    predicted = winner.predict(columns) * typical_scale(winner)
    frame = default_layout(np.full(n, new_group_name(fit.data)), [*columns.items(), (PREDICTED, predicted)])
    unused = [name for name in fit.data.never_present if name not in (ranges or {})]
    loose = {*evidence.loose(fit), *evidence.loose(winner)}
    lines += caveat_lines(field, unused, {name: x for name, x in winner.params.items() if name in loose})
    frame.attrs = {"goal": goal, "summary": "\n".join(lines), "expected": plan.expected}
    return frame


def _measurable(evidence: Evidence, limits: Ranges, winner: Fit, drawn: np.ndarray) -> np.ndarray:
    """The drawn points at which the winner's rate could be measured."""
    assay, rates = evidence.assay, winner.predict(limits.named(drawn)) * typical_scale(winner)
    margins = assay.margins(np, points_at(winner.law.reaction, drawn), rates)
    if not (margins > 0).any():
        raise InputError(
            "No rate within these ranges could be measured: every point is a blank, is near equilibrium, or "
            f"has a rate below {assay.min_rate:.3g}. Check that the ranges are in the units of the data, "
            "widen them, or lower min_rate."
        )
    return drawn[:, margins > 0]
