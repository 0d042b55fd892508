"""What Jupyter shows for a mechanism, law, fit, search result or set of profiles."""

from typing import Any

from enzymejax.errors import InputError
from enzymejax.model.mechanism import Mechanism
from enzymejax.report import model_sections as model
from enzymejax.report.markup import Html, folded, join, stylesheet, tag

_FEW_GROUPS = 6  # with more, a fit's curves are left to plot_fits


def _content(value: Any) -> Html:
    if isinstance(value, Mechanism):
        return model.scheme(value)
    if hasattr(value, "intervals"):
        return join(model.intervals(value), folded("Profiles", model.profile_curves(value)))
    if hasattr(value, "parameter_names"):
        return join(model.in_words(value), model.scheme(value), model.equation(value))
    if not hasattr(value, "finalists") and not hasattr(value, "params"):
        raise InputError(f"There is no HTML view of a {type(value).__name__}.")

    from enzymejax.report import search_sections as search
    from enzymejax.report.page import headline

    result, fit = (value, value.fit) if hasattr(value, "finalists") else (None, value)
    if fit.error:
        return join(tag("p.warning", f"The fit failed: {fit.error}"), model.scheme(fit.mechanism))
    return join(
        headline(fit, result),
        model.scheme(fit.law),
        model.equation(fit.law),
        model.constants(fit),
        fit.data.n_groups <= _FEW_GROUPS and folded("Data and fit", model.curves(fit)),
        result and folded("Cross-validation", search.selection(result)),
        result and folded("Runners-up", search.rivals(result)),
        bool(fit.data.set_aside) and folded("Rows set aside", search.set_aside(fit.data)),
    )


def to_html(value: Any) -> str:
    """An HTML fragment for a `Mechanism`, `RateLaw`, `Fit`, `SearchResult` or `IdentifiabilityResult`."""
    # The last two classes keep MathJax from reading a name with dollar signs as a formula.
    return str(tag("div.enzymejax.tex2jax_ignore.mathjax_ignore", stylesheet(), _content(value)))
