"""The report: one HTML file that needs no network and runs no script."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from enzymejax.errors import InputError
from enzymejax.report import model_sections as model
from enzymejax.report import search_sections as search
from enzymejax.report.fit_plots import fit_of
from enzymejax.report.markup import Html, join, note, stylesheet, tag
from enzymejax.search.folder import PathLike, write_atomically, writing

if TYPE_CHECKING:
    from enzymejax.fitting.result import Fit
    from enzymejax.identifiability.result import IdentifiabilityResult
    from enzymejax.search.result import SearchResult

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_SAME_PROBLEM = ("mechanism", "data", "noise", "scale_k_to_kcat", "fixed", "bounds")


def headline(fit: "Fit", result: "SearchResult | None") -> Html:
    """The mechanism in words, the main figures, and any warnings."""
    searched = {"equations compared": f"{result.counts['equations']:,}"} if result else {}
    return join(
        model.in_words(fit.law),
        model.facts(model.fit_facts(fit) | searched),
        result and search.search_warnings(result),
        model.warnings_of(fit),
    )


def _page(fit: "Fit", result: "SearchResult | None", profiles: "IdentifiabilityResult | None") -> Html:
    sections = {
        "Mechanism": model.scheme(fit.law),
        "Rate equation": model.equation(fit.law),
        "Constants": model.intervals(profiles) if profiles else model.constants(fit),
        "Data and fit": model.curves(fit),
        "Cross-validation": result and search.selection(result),
        "Runners-up": result and search.rivals(result),
        f"Experiments {'predicted' if result else 'fitted'} badly": search.poor_experiments(fit, result),
        "Rows set aside": search.set_aside(fit.data),
        "Profiles": profiles and model.profile_curves(profiles),
        "Settings and versions": search.record(fit, result, profiles),
    }
    present = [(name.lower().replace(" ", "-"), name, body) for name, body in sections.items() if body]
    reaction = str(fit.law.reaction).replace(" <=> ", " ⇌ ").replace(" -> ", " → ")
    kind = "Selected rate equation" if result else "Fitted rate equation"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{kind}: {reaction}"),
        stylesheet(),
    )
    body = tag(
        "body.enzymejax",
        tag("header", note(kind), tag("h1", reaction), headline(fit, result)),
        tag("nav", (tag("a", name, href=f"#{anchor}") for anchor, name, _ in present)),
        (tag("section", tag("h2", name), content, "\n", id=anchor) for anchor, name, content in present),
    )
    return join(Html("<!DOCTYPE html>\n"), tag("html", head, body, lang="en"), "\n")


def _target(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report's file name ends in .html, as in 'report.html', and {str(path)!r} does not."
        )
    return Path(path).expanduser()


def write_report(
    result_or_fit: "SearchResult | Fit", path: PathLike, profiles: "IdentifiabilityResult | None" = None
) -> Path:
    """Write the report of a search or of one fit, and return its path.

    Parameters
    ----------
    path
        A file name that ends in `.html`. An earlier report there is replaced once the new one is complete.
    profiles
        What `profile_likelihood` returned for this fit. It adds intervals, verdicts and profile plots.
    """
    fit, path = fit_of(result_or_fit), _target(path)
    result = None if result_or_fit is fit else result_or_fit
    if profiles is not None:
        if not hasattr(profiles, "intervals"):
            raise InputError(
                f"profiles takes what profile_likelihood returns, not a {type(profiles).__name__}."
            )
        if any(getattr(profiles.fit, part) != getattr(fit, part) for part in _SAME_PROBLEM):
            raise InputError("These profiles belong to another fit. Call profile_likelihood on this one.")
        fit = profiles.fit  # the same, unless the scan found a better optimum
    page = _page(fit, result, profiles)  # type: ignore[arg-type]
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page)
    return path
