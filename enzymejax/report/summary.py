"""A result or a fit as plain text, for a terminal of 100 columns."""

import math
from collections import defaultdict
from itertools import dropwhile
from typing import TYPE_CHECKING

import numpy as np

from enzymejax.data.signs import row_list
from enzymejax.errors import InputError
from enzymejax.fitting.result import Fit
from enzymejax.laws.equation import write_equation
from enzymejax.model.steps import IRREVERSIBLE, RAPID, STEADY
from enzymejax.report.text import WIDTH, columns, count, describe_folds, listed, paragraph, tallied
from enzymejax.report.words import describe_difference, describe_mechanism
from enzymejax.search.result import SearchResult

if TYPE_CHECKING:
    from enzymejax.identifiability.result import IdentifiabilityResult

Section = tuple[str, list[str]]
_MOST_EQUATION_LINES = 24
_MOST_EQUIVALENTS = 5
_MOST_SCALES = 8
SAME_SCORE = 1e-4  # as a share of the score: a smaller mean difference is worded as none
_ARROWS = {RAPID: "rapid equilibrium", STEADY: "steady state", IRREVERSIBLE: "irreversible"}


def summarise(result: SearchResult | Fit, profiles: "IdentifiabilityResult | None" = None) -> str:
    """The mechanism, its equation and constants, and for a search why it was chosen.

    With the `profiles` of the selected fit, the constants get intervals and verdicts.
    """
    if not isinstance(result, SearchResult | Fit):
        raise InputError(f"summarise takes a search's result or a Fit, not a {type(result).__name__}.")
    search = result if isinstance(result, SearchResult) else None
    fit = result.fit if isinstance(result, SearchResult) else result
    if fit.error:
        return repr(fit)
    if profiles is not None:
        if (profiles.fit.mechanism, profiles.fit.data) != (fit.mechanism, fit.data):
            raise InputError("These profiles belong to another fit. Profile the one that is summarised.")
        fit = profiles.fit  # a scan can find a better optimum
    sections = [_headline(fit, search), _steps(fit), _equation(fit), _constants(fit, profiles)]
    sections += [_choice(search), _equivalents(search)] if search else []
    sections += [_data(fit)] + ([_effort(search)] if search else [])
    return "\n\n".join("\n".join([*paragraph(title, ""), *lines]) for title, lines in sections if lines)


def _headline(fit: Fit, search: SearchResult | None) -> Section:
    reaction = fit.law.reaction
    words = describe_mechanism(reaction, fit.mechanism)
    size = f"{count(fit.law.n_params, 'parameter')}, loss {fit.loss:.4g}"
    if fit.noise == "log" and fit.data.sigma is None:
        size += f" (the fit misses a typical rate by {100 * math.expm1(math.sqrt(min(fit.loss, 100))):.1f}%)"
    lines = paragraph(f"{words[0].upper()}{words[1:]}.") + paragraph(f"{size}.")
    if not fit.converged:
        lines += paragraph("The fit did not converge, so its constants are provisional.")
    if search and search.cut_short:
        lines += paragraph(
            "The time limit cut the search short: a better mechanism may not have been reached."
        )
    return f"{'Selected' if search else 'Fitted'} mechanism for {reaction}", lines


def _steps(fit: Fit) -> Section:
    mechanism = fit.mechanism
    key = [
        f"{arrow} {name}" for arrow, name in _ARROWS.items() if arrow in {s.arrow for s in mechanism.steps}
    ]
    key += ["steps in braces share constants"] * any(len(group) > 1 for group in mechanism.groups)
    lines = []
    for entry in mechanism.lines():
        first, *rest = entry.split("; ")
        lines.append(f"  {first}")
        for step in rest:
            fits = len(lines[-1]) + len(step) + 3 <= WIDTH
            lines[-1:] = [f"{lines[-1]}; {step}"] if fits else [f"{lines[-1]};", f"   {step}"]
    return f"Steps ({', '.join(key)})", lines


def _equation(fit: Fit) -> Section:
    law = fit.law
    lines = [f"  {line}" for line in write_equation(law.reaction, law.mechanism).lines(WIDTH - 2)]
    if len(lines) > _MOST_EQUATION_LINES:
        relations = list(dropwhile(lambda line: line.strip() != "fixed by thermodynamics", lines))
        lines = paragraph(f"It takes {len(lines)} lines: see the report, an export, or print(fit.law).")
        lines += relations[:_MOST_EQUATION_LINES] + ["    ..."] * (len(relations) > _MOST_EQUATION_LINES)
    return "Equation" + (f", with Keq = {law.reaction.Keq:g}" if law.reaction.Keq else ""), lines


def _interval(lower: float, upper: float) -> str:
    if math.isnan(lower):
        return "" if math.isnan(upper) else f"below {upper:.4g}"
    return f"above {lower:.4g}" if math.isnan(upper) else f"{lower:.4g} to {upper:.4g}"


def _constants(fit: Fit, profiles: "IdentifiabilityResult | None") -> Section:
    units, rows, notes = fit.units, {}, []
    if profiles is not None:
        for row in profiles.intervals().to_dict("records"):
            interval = _interval(row["lower"], row["upper"])
            rows[row["name"]] = [f"{row['value']:.4g}", row["unit"], interval, row["verdict"]]
        notes = profiles.notes
    elif fit.problem.relative:
        reference = "kcat" if fit.law.kcat_kind else "the rate at the data's mean concentrations"
        notes = [
            f"Rates are relative, so rate constants are scaled to make {reference} {fit.scale_k_to_kcat:g}."
        ]
    for name, value in fit.constants.items():
        remark = "fixed, not fitted" if name in fit.fixed else "" if name in fit.params else "derived"
        rows.setdefault(name, [f"{value:.4g}", units[name], "", remark])

    level = "" if profiles is None else f"{100 * profiles.settings.alpha:g}% interval"
    table = columns([["", "value", "unit", level, ""], *([name, *cells] for name, cells in rows.items())])
    notes = [*at_bounds(fit), *notes, *describe_scales(fit, "Vmax" in rows), _rank(fit)]
    return "Constants", table + _bullets(notes)


def at_bounds(fit: Fit) -> list[str]:
    """A warning for each constant that one of the user's bounds holds back."""
    return [
        f"{name} is at its bound of {bound:.4g}, so the bound sets this value, and not the data."
        for name, bounds in fit.bounds.items()
        for bound in bounds
        if name not in fit.fixed and math.isclose(fit.params[name], bound, rel_tol=1e-6)
    ]


def describe_scales(fit: Fit, has_vmax: bool) -> list[str]:
    """What turns the law's relative rate into a measured one."""
    if fit.scale_k_to_kcat is None:
        return []
    advice = (
        "The rates are per enzyme, so they can give kcat itself: set scale_k_to_kcat to false (None in "
        "Python) to fit them as absolute."
    )
    return [_scales(fit, fit.scale_k_to_kcat, has_vmax)] + [advice] * fit.data.is_turnover


def _scales(fit: Fit, kcat: float, has_vmax: bool) -> str:
    unit = f" {fit.data.rate_unit}" if fit.data.rate_unit else ""
    if fit.data.n_groups > 1:
        text = "Each group of rates has a scale of its own, which multiplies v."
        if fit.law.kcat_kind and fit.data.n_groups <= _MOST_SCALES:
            each = (f"{x * kcat:.4g}{unit} in “{name}”" for name, x in fit.scales.items())
            text += f" The fitted {'forward ' * bool(fit.law.reaction.Keq)}Vmax is {listed(each)}."
        return text
    (scale,) = fit.scales.values()
    vmax = f"The fitted Vmax is {scale * kcat:.4g}{unit}. " * bool(fit.law.kcat_kind and not has_vmax)
    return f"{vmax}Measured rates are {scale:.4g}{unit} times v."


def _rank(fit: Fit) -> str:
    size = fit.law.n_params - fit.problem.relative
    subject = count(size, "parameter") + " besides the scale of the rates" * fit.problem.relative
    subject += ", counting the fixed" * bool(fit.fixed)
    if fit.rank >= size:
        return f"The Jacobian has full rank: this design can determine the {subject}."
    return f"The Jacobian has rank {fit.rank}: this design can determine only that many of the {subject}."


def best_size(search: SearchResult) -> int:
    """The parameter count that predicts best. A lead over the selected one that is only rounding is none."""
    chosen, best, comparisons = search.selection
    selected = comparisons[chosen]
    score = np.mean(search.finalists[selected.row].fold_scores)
    return chosen if selected.mean_loss_diff <= SAME_SCORE * score else best


def _choice(search: SearchResult) -> Section:
    (chosen, _, comparisons), best = search.selection, best_size(search)
    rows = [["parameters", "loss", "CV score", ""]]
    for size, comparison in comparisons.items():
        loss = min(finalist.fit.loss for finalist in search.finalists if finalist.n_params == size)
        marks = ["selected"] * (size == chosen) + ["predicts best"] * (size == best)
        score = np.mean(search.finalists[comparison.row].fold_scores)
        rows.append([str(size), f"{loss:.4g}", f"{score:.4g}", ", ".join(marks)])

    settings = search.settings
    limits = f"{settings.se_threshold:g} standard error{'s' * (settings.se_threshold != 1)}"
    limits = f"within {limits}, and p above {settings.perm_p_threshold:g}"
    if len(comparisons) == 1:
        why = f"Every mechanism that was fitted has {count(chosen, 'parameter')}."
    elif chosen == best:
        why = f"{chosen} parameters predict held-out data best"
        why += f", and no smaller count comes close ({limits})." if chosen > min(comparisons) else "."
    else:
        _, difference, error, p = comparisons[chosen]
        why = (
            f"{best} parameters predict held-out data best, and {chosen} is the smallest count that comes "
            f"close ({limits}): it is worse by {difference:.2g}, with a standard error of {error:.2g} and "
            f"p={p:.2g}."
        )
    notes = [why, f"Cross-validation (CV): {describe_folds(search.fold_kind, len(search.fold_names))}."]
    if chosen == settings.max_param_count and search.counts["max_param_count"]:
        notes.append("The selected count is max_param_count, so a larger mechanism may predict better.")
    for rival in [f for f in search.finalists if f.n_params == chosen and f is not search.winner]:
        if rival.fit.mechanism not in search.equivalent:
            difference_in_words = describe_difference(search.reaction, search.best, rival.fit.mechanism)
            notes.append(f"The next best of this size (loss {rival.fit.loss:.4g}) {difference_in_words}.")
            break
    return f"Why {count(chosen, 'parameter')}", columns(rows) + _bullets(notes)


def _bullets(notes: list[str]) -> list[str]:
    lines = []
    for note in notes:
        first, *rest = paragraph(note, " " * 4)
        lines += [f"  - {first.lstrip()}", *rest]
    return lines


def _equivalents(search: SearchResult) -> Section:
    others = search.equivalent
    notes = tallied(
        describe_difference(search.reaction, search.best, other) for other in others[:_MOST_EQUIVALENTS]
    )
    if len(others) > _MOST_EQUIVALENTS:
        notes.append(f"{len(others) - _MOST_EQUIVALENTS:,} more, listed in result.equivalent.")
    return f"These data cannot tell it from {count(len(others), 'other mechanism')}", _bullets(notes)


def _data(fit: Fit) -> Section:
    data = fit.data
    weights = ", weighted by their errors" * (data.sigma is not None)
    kind = "relative" if fit.problem.relative else "absolute"
    lines = paragraph(
        f"{count(data.n_rows, 'row')} in {count(data.n_groups, 'group')}: {kind} rates with {fit.noise} "
        f"noise{weights}."
        + (f" Never varied: {listed(data.never_varied)}." if data.never_varied else "")
        + f" Set aside: {count(len(data.set_aside), 'row')}." * bool(data.set_aside)
    )
    by_reason = defaultdict(list)
    for record in data.set_aside:
        by_reason[record.reason].append(record.row)
    notes = [f"{row_list(np.array(rows), len(rows))}: {reason}" for reason, rows in by_reason.items()]
    return "Data", lines + _bullets(notes)


def _effort(search: SearchResult) -> Section:
    counts = search.counts
    dropped = [
        f"{counts[key]:,} over {key}" for key in ("max_param_count", "eq_complexity_filter") if counts[key]
    ]
    return "Search", paragraph(
        f"{count(counts['mechanisms'], 'mechanism')} with {count(counts['equations'], 'distinct equation')}; "
        f"{counts['failed']:,} failed" + (f"; dropped: {listed(dropped)}." if dropped else ".")
    )
