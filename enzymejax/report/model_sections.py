"""The parts of a page that show one law: its mechanism, equation, constants, curves and profiles."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from enzymejax.exports.mathml import to_mathml
from enzymejax.model.mechanism import Mechanism
from enzymejax.report.fit_plots import choose_panels, draw_panels, plot_residuals
from enzymejax.report.markup import Html, folded, join, note, number, symbol, table, tag
from enzymejax.report.pictures import picture
from enzymejax.report.scheme import can_draw, plot_scheme
from enzymejax.report.scheme_layout import numbered_groups
from enzymejax.report.summary import at_bounds, describe_scales
from enzymejax.report.text import count
from enzymejax.report.words import describe_mechanism

if TYPE_CHECKING:
    from enzymejax.fitting.result import Fit
    from enzymejax.identifiability.result import IdentifiabilityResult
    from enzymejax.laws.constants import Constant
    from enzymejax.laws.law import RateLaw

_PANELS_PER_PICTURE = 4  # a printed page breaks between pictures
_FIRST_ROWS, _MOST_ROWS = 12, 1000  # of an equation
_MEANINGS = {
    "Kd": "dissociation constant",
    "K": "equilibrium constant",
    "kf": "forward rate constant",
    "kr": "reverse rate constant",
}


def in_words(law: "RateLaw") -> Html:
    """One sentence, or a list where that would be long."""
    text = describe_mechanism(law.reaction, law.mechanism)
    if len(text) <= 240:
        return tag("p.lead", text[0].upper(), text[1:], ".")
    return tag("ul", (tag("li", clause) for clause in (text[0].upper() + text[1:]).split("; ")))


def facts(entries: dict[str, Any]) -> Html:
    """A row of figures, each over its name."""
    return tag("div.facts", (tag("div", tag("b", value), name) for name, value in entries.items()))


def fit_facts(fit: "Fit") -> dict[str, Any]:
    data, size = fit.data, math.sqrt(min(fit.loss, 100))
    counts = {"parameter": len(fit.params), "rate": data.n_rows, "experiment": data.n_groups}
    return {noun + "s" * (value != 1): f"{value:,}" for noun, value in counts.items()} | {
        "typical misfit": f"{number(100 * (size if fit.problem.additive else math.expm1(size)), 2)}%",
        "loss": number(fit.loss, 4),
    }


def warnings_of(fit: "Fit") -> Html:
    """What a reader must know before using the constants."""
    found, free = at_bounds(fit), len(fit.params) - len(fit.fixed) - fit.problem.relative
    if not fit.converged:
        found.append("The fit did not converge, so these may not be the best constants.")
    if fit.rank < free:
        found.append(
            f"This design determines only {count(fit.rank, 'combination')} of the {free} free parameters, "
            "so other values of some constants fit equally well."
        )
    return join(tag("p.warning", text) for text in found)


def scheme(subject: "Mechanism | RateLaw") -> Html:
    """The drawn scheme, above its notation."""
    mechanism = subject if isinstance(subject, Mechanism) else subject.mechanism
    notation = tag("pre", "\n".join(mechanism.lines()))
    if not can_draw(mechanism):
        return join(note(f"With {len(mechanism.forms)} forms, the scheme is too large to draw."), notation)
    drawn = picture(partial(plot_scheme, subject), f"The scheme of {mechanism}")
    return join(drawn, folded("The mechanism in arrow notation", notation))


def equation(law: "RateLaw") -> Html:
    """The typeset equation. Each row is an element of its own, so that a printed page can end after it."""
    start, *rows, end = to_mathml(law, width=50).split("\n")
    lines = [Html(start + row + end) for row in rows[:_MOST_ROWS]]
    first = _FIRST_ROWS if len(lines) > 2 * _FIRST_ROWS else len(lines)
    Keq, unit = law.reaction.Keq, law.reaction.Keq_unit
    return join(
        tag("div.wide", tag("div.equation", lines[:first])),
        len(lines) > first and folded(f"{len(lines) - first} more lines", tag("div.wide", lines[first:])),
        len(rows) > len(lines) and note(f"{len(lines):,} of {len(rows):,} lines are here. to_latex has all."),
        Keq and note(symbol("Keq"), f" = {number(Keq, 6)}", unit and f", with concentrations in {unit}", "."),
    )


def _meanings(law: "RateLaw") -> dict[str, str]:
    """Each constant's place in the scheme."""
    groups = enumerate(numbered_groups(law.mechanism, law.reaction), 1)
    numbers = {step: number for number, (steps, _) in groups for step in steps}

    def meaning(constant: "Constant") -> str:
        kind, state, step, metabolite = constant
        if step is not None:
            words = {"kf": "on-rate", "kr": "off-rate"} if step.is_binding else {}
            text = f"step {numbers[step]}, {(_MEANINGS | words)[kind]}"
        else:
            text = f"{metabolite} at its regulatory site" if metabolite else "I / A without ligands"
        return text + (state and f", in {state}")

    return dict(zip(law.constant_names, map(meaning, law.constants.all), strict=True))


def _interval(lower: float, upper: float, digits: int) -> str:
    if math.isnan(lower) or math.isnan(upper):
        return f"above {number(lower)}" if lower > 0 else f"below {number(upper)}" if upper > 0 else ""
    return f"{number(lower, digits)} to {number(upper, digits)}"


def verdict(text: str, grade: str = "") -> Html:
    """`text` behind a dot whose colour is `good`, `weak`, `poor` or none."""
    return tag("span.verdict" + (grade and f".{grade}"), text)


def _grade(text: str) -> str:
    return {"determined": "good", "only": "weak", "fixed": "", "fixed,": ""}.get(text.split()[0], "poor")


def _published(name: str) -> Html:
    """A name such as `Km_S` or `kcat/Km_S`, with subscripts. Whatever follows `Km_` is a metabolite."""
    first, *ratio = [name] if name.startswith("Km_") else name.split("/", 1)

    def part(text: str) -> Html:
        return join(tag("i", text[0]), tag("sub", text[1:].replace("_", ",", 1)))

    return tag("span.symbol", part(first), (("/", part(below)) for below in ratio), title=name)


def intervals(profiles: "IdentifiabilityResult") -> Html:
    """The constants and published quantities, with their intervals and verdicts."""
    meanings, rows = _meanings(profiles.fit.law), []
    quoted = profiles.intervals()
    for row in quoted.to_dict("records"):
        name, value, lower, upper = (row[key] for key in ("name", "value", "lower", "upper"))
        # A narrow interval gets the digits that it needs.
        digits = (
            min(8, max(3, 1 - math.floor(math.log10((upper - lower) / upper)))) if upper > lower >= 0 else 3
        )
        meaning = meanings.get(name, row["meaning"]) + " (derived)" * (row["kind"] == "derived")
        shown = {"function": join, "published": _published}.get(row["kind"], symbol)(name)
        judged = verdict(row["verdict"], _grade(row["verdict"]))
        rows.append(
            (
                shown,
                number(value, digits),
                _interval(lower, upper, digits),
                row["unit"],
                judged,
                tag("span.note", meaning),
            )
        )
    units, unprofiled = profiles.fit.units, verdict("not profiled")
    for name, value in profiles.fit.constants.items():
        if name not in profiles.all_profiles:
            rows.append(
                (symbol(name), number(value), "", units[name], unprofiled, tag("span.note", meanings[name]))
            )
    level = f"{100 * profiles.settings.alpha:g}% interval"
    header = ("Constant", "Value", level, "Unit", "Verdict", "Meaning")
    is_urgent = profiles.better_optimum or not profiles.settled or profiles.leads_with_bootstrap
    notes = profiles.notes
    return join(
        (tag("p.warning", text) for text in notes[:is_urgent]),
        table(header, rows, ("Value", level)),
        note(" ".join([*notes[is_urgent:], _unit_note(profiles.fit, "Vmax" in profiles.all_profiles)])),
    )


def _unit_note(fit: "Fit", has_vmax: bool = False) -> str:
    """What turns the values into measured concentrations and rates."""
    sentences = describe_scales(fit, has_vmax)
    if not fit.data.concentration_unit:
        sentences.append("The data name no unit, so the constants are in whichever they use.")
    return " ".join(sentences)


def constants(fit: "Fit") -> Html:
    """The constants, where there are no profiles."""
    meanings, units = _meanings(fit.law), fit.units
    values = fit.params | fit.constants
    origins = dict.fromkeys(values, "thermodynamics") | dict.fromkeys(fit.params, "fitted")
    origins |= dict.fromkeys(fit.fixed, "fixed")
    rows = [(symbol(n), number(value, 4), units[n], origins[n], meanings[n]) for n, value in values.items()]
    scale = fit.problem.relative and (
        f"Rates are relative, so rate constants are scaled to {'kcat' if fit.law.kcat_kind else 'a rate'} "
        f"= {fit.scale_k_to_kcat:g}. "
    )
    return join(
        table(("Constant", "Value", "Unit", "Source", "Meaning"), rows, ("Value",)),
        note(scale, _unit_note(fit), " These values have no intervals yet: profile_likelihood finds them."),
    )


def curves(fit: "Fit") -> Html:
    """Every experiment with its fitted curves, and then the residuals."""
    panels, remark = choose_panels(fit)
    pictures = []
    for start in range(0, len(panels), _PANELS_PER_PICTURE):
        part = panels[start : start + _PANELS_PER_PICTURE]
        names = ", ".join(dict.fromkeys(fit.data.group_names[panel.group] for panel in part))
        pictures.append(
            picture(partial(draw_panels, fit, part, len(panels)), f"Measured and fitted rates: {names}")
        )
    own_scale = fit.problem.relative and fit.data.n_groups > 1 and ", on each experiment's own scale"
    return join(
        note("Points are measured and lines are the fitted equation", own_scale, ". ", remark),
        pictures,
        tag("h3", "Residuals"),
        picture(partial(plot_residuals, fit), "The residuals of the fit"),
    )


def profile_curves(profiles: "IdentifiabilityResult") -> Html:
    from enzymejax.report.profile_plots import plot_profiles

    return join(
        note(
            "Each curve is the lowest cost with one parameter held at a value. The shaded interval ends "
            "where the curve meets the dashed threshold.",
            profiles.leads_with_bootstrap and " The table of constants has the wider, bootstrap intervals.",
        ),
        picture(partial(plot_profiles, profiles), "The profile likelihood of each constant"),
    )
