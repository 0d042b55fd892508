"""The one exception for a user's mistake."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """A sentence that suggests the known word nearest to `word`, or else lists them all."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(str(word).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_folded.values()) or '(nothing)'}."
