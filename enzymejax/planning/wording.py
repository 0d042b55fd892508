"""What a design is for and what to expect of it, in words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from enzymejax.planning.goals import CLEAR_MISFIT
from enzymejax.planning.rivals import MAX_RIVALS, Rivals

Expected = Sequence[Mapping[str, Any]]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _clear(expected: Expected, key: str) -> list[float]:
    return [row[key] for row in expected if row[key] >= CLEAR_MISFIT]


def separation_lines(n: int, expected: Expected) -> list[str]:
    """The purpose of a design that separates, and the outcome under each assumption."""

    def rise(misfits: list[float]) -> str:
        ends = dict.fromkeys(f"{float(f'{end:.2g}'):,.0f}" for end in (min(misfits), max(misfits)))
        return f"chi-squared rises by about {' to '.join(ends)}"

    lines = [f"{_count(n, 'point')} to separate the winner from {_count(len(expected), 'rival')}."]
    if misfits := _clear(expected, "misfit_of_rival"):
        which = "the rival" if len(expected) == 1 else f"{len(misfits)} of them"
        lines.append(f"If the winner is right, {which} should fit clearly worse: {rise(misfits)}.")
    if misfits := _clear(expected, "misfit_of_winner"):
        which = "the rival" if len(expected) == 1 else "one of them"
        cases = f" in {len(misfits)} of the {len(expected)} cases" * (len(expected) > 1)
        lines.append(f"If {which} is right, the winner should fit clearly worse{cases}: {rise(misfits)}.")
    if close := sum(max(row["misfit_of_rival"], row["misfit_of_winner"]) < CLEAR_MISFIT for row in expected):
        lines.append(f"{_count(close, 'rival')} will stay too close to call.")
    return lines


def pinning_lines(n: int, expected: Expected) -> list[str]:
    """The purpose of a design that pins down, and each constant's standard error, loosest first."""

    def error(value: float) -> str:
        if value == math.inf:
            return "undetermined"
        return f"{100 * value:.2g}%" if value < 0.5 else f"a factor of {math.exp(value):.2g}"

    width = max(len(row["constant"]) for row in expected)
    return [f"{_count(n, 'point')} to pin down the constants. Standard errors, now and after:"] + [
        f"  {row['constant']:<{width}}  {error(row['error_now'])} -> {error(row['error_after'])}"
        for row in sorted(expected, key=lambda row: -row["error_now"])
    ]


def caveat_lines(rivals: Rivals, unused: Sequence[str], assumed: Mapping[str, float]) -> list[str]:
    """What the design leaves out, and what it takes for granted."""
    lines = []
    if rivals.alike:
        others = _count(len(rivals.alike), "other mechanism")
        lines.append(f"Within these ranges, the winner's equation is also that of {others}.")
    if rivals.more:
        lines.append(f"Only the {MAX_RIVALS} simplest rivals were examined.")
    if unused:
        lines.append(f"Never added, and absent here too unless given a range: {', '.join(unused)}.")
    if assumed:
        values = ", ".join(f"{name} = {value:.3g}" for name, value in assumed.items())
        lines.append(f"The data leave some constants open, so the predicted rates assume {values}.")
    return lines
