"""HTML from plain values. Text is escaped unless it is `Html`, which only this module's callers make."""

import math
from collections.abc import Container, Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any

from enzymejax.exports.layout import Name

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_VOID = ("img", "meta", "br")


class Html(str):
    """Finished markup."""


def join(*parts: Any) -> Html:
    """Markup, text and collections of either, one after another. `None` and `False` are left out."""

    def written(part: Any) -> str:
        if isinstance(part, Html):
            return part
        if isinstance(part, Iterable) and not isinstance(part, str):
            return join(*part)
        return "" if part is None or part is False else escape(str(part))

    return Html("".join(map(written, parts)))


def tag(name: str, /, *content: Any, **attributes: Any) -> Html:
    """An element. `name` may carry classes, as in `"p.note"`."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>" + ("" if name in _VOID else f"{join(*content)}</{name}>"))


def table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], numeric: Container[str] = (), marked: int = -1
) -> Html:
    """A table without its empty columns. Those named in `numeric` align right; row `marked` stands out."""
    rows = list(rows)
    used = [column for column in range(len(header)) if any(row[column] != "" for row in rows)]

    def cells(kind: str, row: Sequence[Any]) -> list[Html]:
        return [tag(kind + ".number" * (header[column] in numeric), row[column]) for column in used]

    body = (tag("tr" + ".marked" * (index == marked), cells("td", row)) for index, row in enumerate(rows))
    return tag("div.wide", tag("table", tag("thead", tag("tr", cells("th", header))), tag("tbody", body)))


def note(*content: Any) -> Html:
    return tag("p.note", *content)


def symbol(name: str) -> Html:
    """A constant, written as in the typeset equation. Its name in Python is the tooltip."""
    letter, above, below = Name.of(name)
    scripts = above and tag("sup", above), below and tag("sub", below)
    return tag("span.symbol", tag("i", letter), scripts, title=name)


def number(value: float, digits: int = 3) -> str:
    """A number as plain text, with a power of ten if it is very small or large."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else "−∞" if value < 0 else "∞"
    rounded = float(f"{value:.{digits}g}") + 0.0
    if rounded == 0 or 1e-4 <= abs(rounded) < 1e5:
        return f"{rounded:.12g}".replace("-", "−")
    mantissa, _, ten = f"{abs(rounded):.{digits - 1}e}".partition("e")
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):.12g}×"
    return f"{'−' * (rounded < 0)}{factor}10{str(int(ten)).translate(_SUPERSCRIPTS)}"


def folded(title: str, content: Any, is_open: bool = False) -> Html:
    """Content that a click shows or hides."""
    return tag("details", tag("summary", title), content, **({"open": ""} if is_open else {}))


def stylesheet() -> Html:
    return tag("style", Html(files(__package__).joinpath("style.css").read_text(encoding="utf-8")))
