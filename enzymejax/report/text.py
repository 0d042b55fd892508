"""Small pieces of plain text that the summary and the command line share."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

WIDTH = 100


def listed(words: Iterable[object], last: str = " and ") -> str:
    """`A`, `A and B`, or `A, B and C`."""
    *early, final = map(str, words)
    return f"{', '.join(early)}{last}{final}" if early else final


def count(number: int, noun: str) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def paragraph(text: str, indent: str = "  ", hanging: str = "") -> list[str]:
    """Text as indented lines, broken only at spaces."""
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table whose first row is its head. Columns that are empty below the head are left out."""
    kept = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in kept]
    lines = []
    for *cells, last in zip(*kept, strict=True):
        start = "".join(f"  {cell:<{width}}" for cell, width in zip(cells, widths, strict=False)) + "  "
        if len(start) + len(last) <= WIDTH or not last:
            lines.append((start + last).rstrip())
        elif len(start) <= WIDTH - 24:
            first, *rest = paragraph(last, " " * len(start))
            lines += [start + first.lstrip(), *rest]
        else:
            lines += [start.rstrip(), *paragraph(last, " " * 6)]
    return lines


def describe_folds(kind: str, n_folds: int) -> str:
    """How a search was cross-validated."""
    if kind == "groups":
        return f"each of {n_folds} groups is held out in turn"
    if kind == "points":
        return f"{n_folds} folds of concentration points within the one group, with replicates kept together"
    return f"{n_folds} folds, each of several whole groups"


def tallied(differences: Iterable[str]) -> list[str]:
    """A sentence for each way in which mechanisms differ. Those that read alike are counted."""
    return [
        f"One that {text}." if times == 1 else f"{times} variants, each of which {text}."
        for text, times in Counter(differences).items()
    ]
