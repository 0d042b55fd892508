"""The one exception for a user's mistake, and the checks that many arguments share."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """A sentence that suggests the known word nearest to `word`, or else lists them all."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(str(word).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_folded.values()) or '(nothing)'}."


def require_count(name: str, value: object, least: int, most: float = math.inf) -> int:
    """`value` as an int, if it is a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def require_number(
    name: str, value: object, *, above: float = -math.inf, least: float = -math.inf, most: float = math.inf
) -> float:
    """`value` as a float, if it is a finite number in the range."""
    number = math.nan if isinstance(value, bool) or not isinstance(value, Real) else float(value)
    if not (math.isfinite(number) and above < number and least <= number <= most):
        limits = (("above", above), ("of at least", least), ("at most", most))
        span = " and".join(f" {words} {limit:g}" for words, limit in limits if math.isfinite(limit))
        raise InputError(f"{name} must be a finite number{span}, not {value!r}.")
    return number
